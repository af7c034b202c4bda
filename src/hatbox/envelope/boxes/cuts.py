"""Ways to cut boxes, whose edges have the shape (2, d, boxes) and may be infinite."""

import numpy as np

from hatbox.arrays import Floats, Ints

# Sides are cut no further out than this.
_FARTHEST = 2.0**1000
# Shells this thin still show that a tail as heavy as Cauchy's has next to no mass, in up to six dimensions.
_RADII = np.append(2.0 ** np.array([3, 5, 8, 12]), 2.0 ** np.geomspace(16, 1000, 36).round())


def middle(low: Floats, high: Floats) -> Floats:
    """A point that halves a side: evenly, or in the logarithm where it spans many binades beyond 1."""
    sign = np.where(-low > high, -1.0, 1.0)
    near, far = np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)
    start = np.maximum(near, 1.0)
    outward = np.minimum(np.maximum(2 * start, start**1.5), _FARTHEST)
    geometric = np.where(near < 0, 0.0, np.where(far == np.inf, outward, np.sqrt(start) * np.sqrt(far)))
    point: Floats = np.where(far > 16 * np.maximum(np.abs(near), 1.0), sign * geometric, low / 2 + high / 2)
    return np.clip(np.where(np.isfinite(point), point, 0.0), low, high)


def halves(edges: Floats, axis: Ints, at: Floats) -> Floats:
    """Cut each box across one axis. The lower parts come first."""
    lower, upper, each = edges.copy(), edges.copy(), np.arange(len(axis))
    lower[1, axis, each] = upper[0, axis, each] = at
    return np.concatenate([lower, upper], axis=-1)


def clipped(edges: Floats, limits: Floats) -> Floats:
    """The parts of the boxes that lie within limits of shape (2, d)."""
    edges = np.clip(edges, *limits[..., None])
    return edges[..., (edges[0] < edges[1]).all(axis=0)]


def orthants(whole: Floats) -> Floats:
    """Cut each side that is the whole line at zero, as no plane falls both ways."""
    edges = whole[..., None]
    for side in np.flatnonzero(np.isinf(whole).all(axis=0)):
        lower, upper = edges.copy(), edges.copy()
        lower[1, side] = upper[0, side] = 0.0
        edges = np.concatenate([lower, upper], axis=-1)
    return edges


def shells(whole: Floats) -> Floats:
    """Cut a box into a core and the slabs of ever larger shells around it, along its infinite sides."""
    centre, infinite = np.clip(0.0, *whole), np.isinf(whole)
    steps = np.append(_RADII, np.inf)[:, None, None] * np.maximum(1.0, np.abs(centre) * 2.0**-20) * [[-1], [1]]
    nested = np.where(infinite, centre + steps, whole)
    parts = [nested[0]]
    for inner, outer in zip(nested[:-1], nested[1:].copy(), strict=True):
        for end, side in np.argwhere(inner != outer):
            parts.append(outer.copy())
            parts[-1][1 - end, side] = outer[end, side] = inner[end, side]
    return np.stack(parts, axis=-1)
