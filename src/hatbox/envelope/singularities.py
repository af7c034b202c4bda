"""Finding the points at which floats are too coarse for a density, so that each can get a local chart."""

import math
from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds.cells import SLIVER, divisible
from hatbox.bounds.charts import Chart
from hatbox.envelope.refinement import Cells
from hatbox.graph.nodes import CONSTANT, Node, walk
from hatbox.intervals import arithmetic as iv

# Cells this close together, relative to their place, surround a single point.
_SPOT = 1e-3
# With more decimal places than this, a number too often lies beside a singular point by chance.
_SHORT = 10


def obvious(chart: Chart, low: float, high: float) -> set[float]:
    """Those of zero and the ends of the domain beside which the density has no finite bound."""
    gaps = [(low, low, np.nextafter(low, high)), (high, np.nextafter(high, low), high)]
    gaps = [gap for gap in gaps if 0 < abs(gap[0]) < 1e300]
    gaps += [
        (0.0, *side)
        for side in [(max(low, -SLIVER), 0.0), (0.0, min(high, SLIVER))]
        if low <= side[0] < side[1] <= high
    ]
    if not gaps:
        return set()
    points, left, right = np.array(gaps).T
    return set(points[chart.enclose(iv.span(left, right))[0][1] == np.inf].tolist())


def found_in(cells: Cells, charts: Sequence[Chart]) -> set[float]:
    """The points at which refinement got stuck, with no finite bound or with a large gap between adjacent floats."""
    stuck = cells.unbounded
    if not stuck.any():
        stuck = cells.log_excess > cells.log_reference() + 4
        if not stuck.any():
            return set()
        stuck &= ~divisible(cells.edges, discrete=False)
    found = set()
    for index in np.unique(cells.chart[stuck]):
        chart, edges = charts[index], np.sort(cells.edges[:, stuck & (cells.chart == index)])
        for group in np.split(edges, _partings(edges)[:1000], axis=1):
            if not chart.direction and group[1, -1] - group[0, 0] < _SPOT * abs(group[0, 0]):
                found.add(_centre(chart, np.unique(group)))
    return found


def _partings(edges: Floats) -> Ints:
    """Where sorted cells fall into groups. Rounding frays the rim of a group, so a gap must be wider than one."""
    gaps = edges[0, 1:] - edges[1, :-1]
    apart = np.flatnonzero(gaps > 1e-9 * np.abs(edges[0, 1:]))
    while True:
        widths = edges[1, np.append(apart, -1)] - edges[0, np.append(0, apart + 1)]
        reach = np.minimum(np.maximum(widths[:-1], widths[1:]), 1e-6 * np.abs(edges[1, apart]))
        if (clear := gaps[apart] > reach).all():
            return apart + 1
        apart = apart[clear]


def nearest_to(cells: Cells, noisy: Bools, charts: Sequence[Chart], low: float, high: float) -> set[float]:
    """Where terms probably cancel: at an end of the domain or a point that the noise clings to, or else at zero."""
    worst = cells.heaviest(noisy)
    left, right = cells.edges[:, worst]
    x = charts[cells.chart[worst]].position(left)
    end = min(low, high, key=lambda end: abs(end - x))
    if _SPOT < abs(end) < 1e300 and abs(end - x) < _SPOT * abs(end):
        return {end}
    return {_tidy(x) if right - left <= math.ulp(x) else 0.0}


def snapped(points: set[float], root: Node) -> set[float]:
    """Move each point to the constant of the formula that lies right beside it, if there is one."""
    constants = [node.payload for node in walk([root]) if node.op is CONSTANT and node.rows == 1] if points else []

    def snap(point: float) -> float:
        signed = (math.copysign(each, point) for each in constants)
        beside = [each for each in signed if abs(each - point) <= 2 * math.ulp(point)]
        return min(beside, key=lambda each: abs(each - point), default=point)

    return set(map(snap, points))


def _centre(chart: Chart, points: Floats) -> float:
    """Among the points at which the density is largest, a short decimal or else the middle one."""
    highest = chart.enclose(iv.point(points))[0][1]
    low, high = (chart.position(t) for t in points[highest == highest.max()][[0, -1]])
    middle = low / 2 + high / 2
    roundings = (float(f"{middle:.{digits}e}") for digits in range(_SHORT + 1))
    return _tidy(next((x for x in roundings if low <= x <= high), middle))


def _tidy(x: float) -> float:
    """A short decimal right beside `x`, if there is one, is the constant that the formula has there."""
    short = float(f"{x:.{_SHORT}e}")
    return short if abs(short - x) <= min(2 * math.ulp(x), 1.0) else x
