"""Cutting the float line into cells.

Cells are cut evenly in the bit patterns of their ends: geometrically across binades, evenly within one. A few rounds
thus reach any location and scale. No cell straddles zero. A discrete cell holds the integers ``left <= k < right``.
"""

import math

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.errors import HatboxError
from hatbox.intervals.rounding import LARGEST

#: Nearer than this to the origin of a chart, a density's height might not fit in a float.
SLIVER = 2.0**-900
#: Beyond this, even a modest multiple of x overflows.
BRINK = 2.0**1000
#: Up to this size, every integer is a float.
EXACT = 2.0**53

_POWERS = np.concatenate(
    [np.arange(0, 4, 1 / 8), np.arange(4, 16), np.arange(16, 64, 6), 2.0 ** np.arange(6, 9.9, 0.5)]
)
_MAGNITUDES = np.unique(2.0 ** np.concatenate([-_POWERS, _POWERS]))
_FAR = np.array([SLIVER, BRINK])


def reach(low: float, high: float, discrete: bool) -> tuple[float, float]:
    """The part of a domain that the output type can hold, as the outer edges of its cells."""
    if discrete:
        low, high = max(low, -(2**63)), min(high + 1, 2**63)
        # Beyond 2**53 an end may not be a float. Rounding it inward drops less than 2**-40 of the integers.
        if max(abs(low), abs(high)) > max(EXACT, (high - low) * 2**12):
            raise HatboxError(
                f"The domain ({low}, {high - 1}) lies too far from zero for floats to tell its integers apart. "
                "Sample the distance from its lower end instead."
            )
        start, stop = float(low), float(high)
        start = start if start >= low else math.nextafter(start, stop)
        return start, stop if stop <= high else math.nextafter(stop, start)
    return max(low, -LARGEST), min(high, LARGEST)


def cover(low: float, high: float, discrete: bool, coarseness: int = 1) -> Floats:
    """First cells, with shape (2, cells), from `low` to `high`: finest near 1, and even across a moderate span."""
    magnitudes = np.concatenate([_MAGNITUDES[::coarseness], _FAR])
    even = np.linspace(low, high, 64 // coarseness + 1) if high - low < 1e18 else np.empty(0)
    inner = np.concatenate([magnitudes, -magnitudes, even, [0.0]])
    if discrete:
        inner = np.floor(np.append(inner, [1.0, 2.0]))
    edges = np.unique(np.concatenate([inner[(inner > low) & (inner < high)], [low, high]])) + 0.0
    return np.array([edges[:-1], edges[1:]])


def last_points(edges: Floats, discrete: bool) -> Floats:
    """The first and the last point of each cell. Where the last integer is not a float, the edge stands for it."""
    if not discrete:
        return edges
    return np.array([edges[0], np.where((edges[1] > EXACT) | (edges[1] <= -EXACT), edges[1], edges[1] - 1)])


def divisible(edges: Floats, discrete: bool) -> Bools:
    left, right = edges
    roomy: Bools = np.nextafter(left, np.inf) < right
    return roomy & (right - left > 1) if discrete else roomy


def split(edges: Floats, pieces: Ints, discrete: bool) -> tuple[Floats, Ints]:
    """Cut each cell into at most so many pieces. Return their edges, in order, and the index of each one's parent."""
    parent = np.repeat(np.arange(len(pieces)), pieces)
    last = np.cumsum(pieces) - 1
    fraction = (np.arange(len(parent)) - (last + 1 - pieces)[parent]) / pieces[parent]
    start, stop = np.abs(edges).view(np.int64)
    left = (start[parent] + ((stop - start)[parent] * fraction).astype(np.int64)).view(np.float64)
    left = np.where(edges[0, parent] < 0, -left, left)
    if discrete:
        width = edges[1] - edges[0]
        short = (width <= 4 * pieces)[parent]
        left = np.floor(np.where(short, edges[0, parent] + np.round(width[parent] * fraction), left))
    right = np.append(left[1:], 0.0)
    right[last] = edges[1]
    kept = left < right
    return np.array([left[kept], right[kept]]), parent[kept]
