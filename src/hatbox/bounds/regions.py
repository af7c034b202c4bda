"""The regions in which a supremum is sought: stretches of one variable, and boxes of several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds import cells
from hatbox.bounds.charts import LOOSE, Chart, LogChart
from hatbox.bounds.lines import Survey, extremes
from hatbox.bounds.supremum import LOG_NEGLIGIBLE, Supremum
from hatbox.graph.derivatives import differentiate
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import EPSILON, LARGEST
from hatbox.intervals.wide import Wide

_DUST = 16 * EPSILON
_ROUND, _ROUND_WORK = 1024, 400_000  # cells, and operations, that cost about as much as a round's overhead
_PASSES = 5  # over a graph and its gradient, roughly, that it takes to bound, weigh and split a box
_DEEPEST_LOG = -(2.0**32)
# An unremarkable point of a cell. Its ends and its middle are where steps and isolated exceptions tend to lie.
_INSIDE = 0.381966
# A rise of h by more than this, over the last stretch that floats reach, shows that it has no limit.
_STILL_RISING = 1e-2
# Points on the way out to a far maximum, and one past it, as shares of its distance.
_LADDER = 2.0 ** np.array([-10, -7, -4, 6])


class _Values:
    """Enclosures of a graph on boxes of shape (2, variables, boxes), in wide intervals where plain ones overflow."""

    def __init__(self, root: Node, variables: Sequence[Node], blurred: bool = False) -> None:
        self.plain = Program([root], variables, blurred=blurred)

    @cached_property
    def _wide(self) -> Program:
        return Program([with_magnitudes(self.plain.roots[0])], self.plain.variables, blurred=self.plain.blurred)

    def __call__(self, boxes: Floats, widest: float = np.inf) -> Floats:
        values: Floats = self.plain.enclose(*_sides(boxes))[0][:, 0]
        if (overflowed := (values[1] == np.inf) | (values[1] - values[0] > widest)).any():
            values[:, overflowed] = self._wide.enclose_wide(*map(Wide, _sides(boxes[..., overflowed])))[0][:, 0]
        return values

    def at(self, points: Floats) -> Floats:
        return self(np.array([points, points]), widest=1.0)


def _sides(boxes: Floats) -> list[Floats]:
    return [boxes[:, [i]] for i in range(boxes.shape[1])]


def _witness(root: Node, variables: Sequence[Node]) -> _Values:
    """Lower bounds allow for rounded constants. Otherwise ``x / (1 / 3) - 3 * x`` would grow without limit."""
    return _Values(root, variables, blurred=True)


def _is_dust(left: Floats, right: Floats) -> Bools:
    return right - left <= np.maximum(_DUST * np.maximum(-left, right), 1e-320)


def _ceilings(chart: Chart, points: Floats) -> Floats:
    """Upper bounds on a chart's function from ``points[0]`` to ``points[1]``, in wide intervals where floats fail."""
    survey, length = chart.survey(points), points[1] - points[0]
    ceilings: Floats = extremes(survey, length)[1]
    if (loose := (ceilings == np.inf) | (survey.looseness > LOOSE)).any():
        ceilings[loose] = extremes(chart.survey(points[:, loose], wide=True), length[loose])[1]
    return ceilings


@dataclass(frozen=True)
class Stretch:
    """A region of one variable, from `low` to `high` in the coordinate of the charts of h and of the log-density."""

    chart: Chart
    density: Chart
    low: float
    high: float
    discrete: bool

    @property
    def cost(self) -> int:
        return self.chart.cost

    @cached_property
    def _values(self) -> _Values:
        return _witness(self.chart.root, [self.chart.variable])

    def cover(self) -> Floats:
        return cells.cover(self.low, self.high, self.discrete, coarseness=2)

    def best(self, edges: Floats) -> tuple[float, tuple[float, ...]]:
        t = edges[0] * (1 - _INSIDE) + edges[1] * _INSIDE
        t = np.floor(t) if self.discrete else t
        reached = self._values.at(t[None])[0]
        if not self.discrete:
            reached[_is_dust(*edges)] = -np.inf
        i = int(np.argmax(reached))
        if not self.discrete and self._is_still_rising(t[i], reached[i], edges[:, i]):
            return np.inf, (self.chart.origin if abs(t[i]) < 1 else np.sign(t[i]) * np.inf,)
        return reached[i], (self.chart.position(t[i]),)

    def _is_still_rising(self, t: float, value: float, ends: Floats) -> bool:
        outermost = abs(ends.sum()) == cells.SLIVER or (np.abs(ends).max() == LARGEST and np.abs(ends).min() < 1e305)
        if not outermost:
            return False
        nearer = self._values.at(np.array([[np.sign(t) * abs(t) ** 0.9]]))[1, 0]
        return bool(value > nearer + _STILL_RISING > -np.inf)

    def ceilings(self, edges: Floats, enough: float) -> Floats:
        ceilings = _ceilings(self.chart, cells.last_points(edges, self.discrete))
        # Where powers of t cancel, at a shared pole or in equal tails, the slope against log|t| shows it.
        if not self.discrete:
            for direction in -1.0, 1.0:
                near, far = np.sort(direction * edges, axis=0)
                if (broad := (near >= 0) & (far > 1.01 * near) & (ceilings > enough)).any():
                    ceilings[broad] = np.fmin(ceilings[broad], self._by_log_slope(direction, near[broad], far[broad]))
        return ceilings

    def _by_log_slope(self, direction: float, near: Floats, far: Floats) -> Floats:
        s = _logarithms(near, far)
        survey = LogChart(self.chart, direction).survey(s)
        # That chart adds s, for the change of variable.
        first, last, slopes = (
            iv.subtract(y[:, None], iv.point(extra))[:, 0]
            for y, extra in [(survey.first, s[0]), (survey.last, s[1]), (survey.slopes, 1.0)]
        )
        ceilings: Floats = extremes(Survey(first, last, iv.ENTIRE[:, 0], slopes), s[1] - s[0])[1]
        return ceilings

    def log_masses(self, edges: Floats) -> Floats:
        points = cells.last_points(edges, self.discrete)
        masses: Floats = _ceilings(self.density, points) + np.log(edges[1] - edges[0])
        for i in np.flatnonzero((masses == np.inf) & (edges == 0).any(axis=0) & (not self.discrete)):
            s = _logarithms(np.zeros(1), np.abs(edges[:, [i]].sum(axis=0)))
            chart = LogChart(self.density, float(np.sign(edges[:, i].sum())))
            masses[i] = _ceilings(chart, s)[0] + np.log(-_DEEPEST_LOG)
        return masses

    def divisible(self, edges: Floats) -> Bools:
        return cells.divisible(edges, True) if self.discrete else ~_is_dust(*edges)

    def is_blurred(self, edges: Floats) -> Bools:
        return np.asarray(edges[1] - edges[0] <= _DUST * abs(self.chart.origin))

    def split(self, edges: Floats) -> Floats:
        pieces = np.full(
            edges.shape[1], np.clip(min(_ROUND, _ROUND_WORK // max(self.cost, 1)) // edges.shape[1], 3, 64)
        )
        return cells.split(edges, pieces, self.discrete)[0]


def _logarithms(near: Floats, far: Floats) -> Floats:
    return iv.blur(np.fmax(np.log([near, far]), _DEEPEST_LOG)[:, None], 4)[:, 0]


class _Slopes:
    """A graph of several variables and its gradient, enclosed on boxes of shape (2, variables, boxes)."""

    def __init__(self, root: Node, variables: Sequence[Node]) -> None:
        self.natural = _Values(root, variables)
        self.gradient = Program([differentiate(root, x) for x in variables], variables)

    def slopes(self, boxes: Floats) -> Floats:
        return np.concatenate(self.gradient.enclose(*_sides(boxes)), axis=1)

    def ceilings(self, boxes: Floats) -> Floats:
        """The mean value theorem, from the centre that makes it tightest (Baumann, BIT 28, 1988)."""
        slopes = self.slopes(boxes)
        share = np.nan_to_num(np.clip(slopes[1] / (slopes[1] - slopes[0]), 0, 1), nan=0.5)
        centre = np.clip(boxes[0] * (1 - share) + boxes[1] * share, *boxes)
        centres = np.array([centre, centre])
        rise = iv.total(iv.multiply(slopes, iv.subtract(boxes, centres)))
        bound = iv.add(self.natural(centres)[:, None], rise)[1, 0]
        ceilings: Floats = np.fmin(self.natural(boxes)[1], np.where(bound > -np.inf, bound, np.inf))
        return ceilings


class Box:
    """A region of several variables, given the graphs of h and of the log-density."""

    def __init__(
        self, root: Node, density: Node, variables: Sequence[Node], sides: Sequence[tuple[float, float]], discrete: bool
    ) -> None:
        self._h, self._density, self.discrete = _Slopes(root, variables), _Slopes(density, variables), discrete
        self._whole = np.array([cells.reach(*side, discrete) for side in sides], float).T[..., None]
        self._values = _witness(root, variables)
        self.cost = _PASSES * (self._h.natural.plain.cost + self._h.gradient.cost)

    def cover(self) -> Floats:
        return self._whole

    def best(self, edges: Floats) -> tuple[float, tuple[float, ...]]:
        x = self._between(edges, _INSIDE)
        reached = self._values.at(x)[0]
        if not self.discrete:
            reached[_is_dust(*edges).any(axis=0)] = -np.inf
        return reached.max(), tuple(x[:, np.argmax(reached)].tolist())

    def ceilings(self, edges: Floats, enough: float) -> Floats:
        return self._h.ceilings(cells.last_points(edges, self.discrete))

    def log_masses(self, edges: Floats) -> Floats:
        log_volumes: Floats = np.log(edges[1] / 2 - edges[0] / 2).sum(axis=0) + len(edges[0]) * np.log(2)
        return self._density.ceilings(cells.last_points(edges, self.discrete)) + log_volumes

    def split(self, edges: Floats) -> Floats:
        edges = self._halve(edges)
        while 0 < edges.shape[-1] < _ROUND // 4 and self.divisible(edges).all():
            edges = self._halve(edges)
        return edges

    def divisible(self, edges: Floats) -> Bools:
        sides = self._divisible_sides(edges)
        return np.asarray(sides.any(axis=0) if self.discrete else sides.all(axis=0))

    def is_blurred(self, edges: Floats) -> Bools:
        return np.zeros(edges.shape[-1], bool)

    def _divisible_sides(self, edges: Floats) -> Bools:
        return cells.divisible(edges, True) if self.discrete else ~_is_dust(*edges)

    def _halve(self, edges: Floats) -> Floats:
        """Cut each box across the side that adds most to its bound or, where that is unknown, the longest."""
        slopes = self._h.slopes(cells.last_points(edges, self.discrete))
        smear = (slopes[1] - slopes[0] + 1e-3 * np.abs(slopes).max(axis=0)) * (edges[1] - edges[0])
        lengths = np.arcsinh(edges[1]) - np.arcsinh(edges[0])
        known = (smear < np.inf).all(axis=0) & (smear > 0).any(axis=0) & (lengths < 4).all(axis=0)
        side = np.argmax(np.where(self._divisible_sides(edges), np.where(known, smear, lengths), -1.0), axis=0)
        box = np.arange(edges.shape[-1])
        ends = edges[:, side, box]
        lower, upper = edges.copy(), edges.copy()
        cut = np.where((ends[0] < 0) & (ends[1] > 0), 0.0, self._between(ends, 0.5))
        lower[1, side, box] = upper[0, side, box] = np.maximum(cut, ends[0] + 1) if self.discrete else cut
        return np.concatenate([lower, upper], axis=-1)

    def _between(self, edges: Floats, share: float) -> Floats:
        """Points of cells: by an even scale across a short one, and by a logarithmic scale across a long one."""
        first, last = np.arcsinh(edges)
        x: Floats = np.where(
            last - first > 1, np.sinh(first + (last - first) * share), edges[0] * (1 - share) + edges[1] * share
        )
        return np.floor(x) if self.discrete else x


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
    heights = _Values(density, variables).at(ray)[1]
    if not heights[1] < heights[0] < log_mass + LOG_NEGLIGIBLE:
        return found
    values = _witness(root, variables).at(ray)
    earlier, later = np.diff(values[:, :-1].mean(axis=0))
    if later > max(0.7 * earlier, 1e-3) and not values[1, -1] < found.low:
        return Supremum(np.inf, np.inf, tuple(np.where(np.isinf(end), end, x).tolist()))
    return found
