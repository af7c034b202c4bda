"""From a Taylor model to a hat and a squeeze on each box, rounding included."""

from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.taylor.sweep import Expansion
from hatbox.envelope.boxes import sides
from hatbox.envelope.boxes.landscape import Boxes, Landscape, is_open
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval

# The draws from an infinite side end where its hat has fallen this far, to within exp(-_DEPTH) of its mass.
_DEPTH = 64.0


class Hat(NamedTuple):
    """The plane with `slope` that reaches `peak` at the highest corner of its box."""

    slope: Floats
    peak: Floats
    log_mass: Floats

    def or_lighter(self, other: "Hat") -> "Hat":
        lighter = other.log_mass < self.log_mass
        return Hat(*[np.where(lighter, new, old) for new, old in zip(other, self, strict=True)])


def hat_of(land: Landscape, edges: Floats, slope: Floats, peak: Floats) -> Hat:
    lengths = np.minimum(sides.log_length(edges[1] - edges[0], np.abs(slope)), np.where(slope, np.inf, land.log_span))
    log_mass = np.where(np.isinf(peak), peak, peak + lengths.sum(axis=0))
    return Hat(slope, peak, np.where(log_mass == log_mass, log_mass, np.inf))


def plane_of(model: Expansion, edges: Floats, point: Floats) -> tuple[Floats, Floats]:
    """Pick slopes from their enclosures, in such a way that the difference is bounded on an infinite side."""
    slope = np.where(edges[0] == -np.inf, model.slopes[0], model.slopes[1])
    corner = sides.high_corner(edges[0], edges[1], slope)
    rounding = _dot(iv.subtract(model.slopes, _exactly(slope)), iv.subtract(edges, _exactly(point)))
    climb = _dot(_exactly(slope), iv.subtract(_exactly(corner), _exactly(point)))
    return slope, iv.add(_exactly(model.offset[1]), iv.add(rounding, climb))[1, 0]


def inherited_peak(parents: Boxes, edges: Floats) -> Floats:
    old, new = parents.corner, sides.high_corner(edges[0], edges[1], parents.slope)
    fall = _dot(_exactly(parents.slope), iv.subtract(_exactly(new), _exactly(old)))
    return np.where(parents.peak < np.inf, iv.add(_exactly(parents.peak), fall)[1, 0], np.inf)


def squeeze_under(
    model: Expansion, edges: Floats, point: Floats, hat: Hat, corner: Floats, squares: Floats
) -> tuple[Floats, Floats]:
    """How far below the hat the model's lower bound may lie or, if that is closer, the plain range's."""
    skew, infinite = iv.subtract(_exactly(hat.slope), model.slopes), edges[1] - edges[0] == np.inf
    # On an infinite side, |t| <= 1 + t**2.
    spill = np.where(infinite, np.abs(skew).max(axis=0), 0.0)
    steps = np.where(infinite, [[[-1.0]], [[1.0]]], iv.subtract(edges, _exactly(point)))
    above = iv.add(_dot(skew, steps), _dot(_exactly(hat.slope), iv.subtract(_exactly(point), _exactly(corner))))
    gap = iv.add(iv.subtract(_exactly(hat.peak), _exactly(model.offset[0])), above)[1, 0]
    sag = (model.sag + spill) * (1 + 1e-12)
    level_gap = iv.subtract(_exactly(hat.peak), _exactly(model.range[0]))[1, 0]
    sloped = np.isfinite(model.offset[0]) & (gap + (sag * squares).sum(axis=0) < level_gap)
    usable = np.isfinite(hat.peak) & ~is_open(edges, hat.slope)
    return np.where(usable, np.maximum(np.where(sloped, gap, level_gap), 0.0), np.inf), np.where(sloped, sag, 0.0)


def log_mass_beyond(land: Landscape, edges: Floats, hat: Hat, corner: Floats) -> Floats:
    depth = _DEPTH / np.abs(hat.slope)
    body = np.array([np.fmax(edges[0], corner - depth), np.fmin(edges[1], corner + depth)])
    trimmed = (body != edges).any(axis=(0, 1))
    share = np.where(land.overflows(body), 0.0, np.where(trimmed, np.log(len(corner)) - _DEPTH, -np.inf))
    return np.where(share > -np.inf, hat.log_mass + share, -np.inf)


def _exactly(x: Floats) -> Interval:
    return np.array([x, x]).reshape(2, -1, x.shape[-1])


def _dot(a: Interval, b: Interval) -> Interval:
    return iv.total(iv.multiply(a, b))
