"""A region of one variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds import cells
from hatbox.bounds.charts import LOOSE, Chart, LogChart
from hatbox.bounds.lines import Survey, extremes
from hatbox.bounds.regions.values import DUST, INSIDE, ROUND, Values, is_dust, witness
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST

_ROUND_WORK = 400_000  # operations that cost about as much as the overhead of a round
_DEEPEST_LOG = -(2.0**32)
# A rise of h by more than this, over the last stretch that floats reach, shows that it has no limit.
_STILL_RISING = 1e-2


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
    def _values(self) -> Values:
        return witness(self.chart.root, [self.chart.variable])

    def cover(self) -> Floats:
        return cells.cover(self.low, self.high, self.discrete, coarseness=2)

    def best(self, edges: Floats) -> tuple[float, tuple[float, ...]]:
        t = edges[0] * (1 - INSIDE) + edges[1] * INSIDE
        t = np.floor(t) if self.discrete else t
        reached = self._values.at(t[None])[0]
        if not self.discrete:
            reached[is_dust(*edges)] = -np.inf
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
        return cells.divisible(edges, True) if self.discrete else ~is_dust(*edges)

    def is_blurred(self, edges: Floats) -> Bools:
        return np.asarray(edges[1] - edges[0] <= DUST * abs(self.chart.origin))

    def split(self, edges: Floats) -> Floats:
        pieces = np.full(edges.shape[1], np.clip(min(ROUND, _ROUND_WORK // max(self.cost, 1)) // edges.shape[1], 3, 64))
        return cells.split(edges, pieces, self.discrete)[0]


def _logarithms(near: Floats, far: Floats) -> Floats:
    return iv.blur(np.fmax(np.log([near, far]), _DEEPEST_LOG)[:, None], 4)[:, 0]
