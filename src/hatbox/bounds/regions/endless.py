"""Telling a far maximum from a rise without end."""

from collections.abc import Sequence

import numpy as np

from hatbox.bounds.regions.values import Values, witness
from hatbox.bounds.supremum import LOG_NEGLIGIBLE, Supremum
from hatbox.graph.nodes import Node

# Points on the way out to a far maximum, and one past it, as shares of its distance.
_LADDER = 2.0 ** np.array([-10, -7, -4, 6])


@np.errstate(all="ignore")
def with_endless_rise(
    found: Supremum,
    root: Node,
    density: Node,
    variables: Sequence[Node],
    sides: Sequence[tuple[float, float]],
    discrete: bool,
    log_mass: float,
) -> Supremum:
    """Make a supremum infinite if h climbs steadily out of the density's mass, to where its terms cancel.

    The best point is then only the last that floats could tell, as for ``x**0.1 * exp(-x) / exp(-x)``.
    """
    if not np.isfinite(found.low):
        return found
    (low, high), x = np.array(sides, float).T, np.array(found.point)
    start = np.clip(0.0, low, high)
    end = np.where(x > start, high, low)
    ray = np.where(np.isinf(end)[:, None], start[:, None] + (x - start)[:, None] * _LADDER, x[:, None])
    ray = np.floor(ray) if discrete else ray
    if not (np.isinf(end).any() and np.isfinite(ray).all()):
        return found
    heights = Values(density, variables).at(ray)[1]
    if not heights[1] < heights[0] < log_mass + LOG_NEGLIGIBLE:
        return found
    values = witness(root, variables).at(ray)
    earlier, later = np.diff(values[:, :-1].mean(axis=0))
    if later > max(0.7 * earlier, 1e-3) and not values[1, -1] < found.low:
        return Supremum(np.inf, np.inf, tuple(np.where(np.isinf(end), end, x).tolist()))
    return found
