"""A traced log-density over its whole domain: one chart for most of it, and a local one around each singular point."""

from collections.abc import Collection

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds import parabolas
from hatbox.bounds.cells import last_points
from hatbox.bounds.charts import LOOSE, Chart
from hatbox.bounds.lines import Survey, trapezoids
from hatbox.envelope.bands import Bands
from hatbox.envelope.refinement import GUESS, HAT, TOLERANCE, Cells

#: From this many operations per evaluation, a density gets parabolas to stand in for it.
COSTLY = 400
# The gap allowed between the parabolas of one cell, as a share of the whole mass.
_PARABOLA_TOLERANCE = 2e-8
_NANOSECONDS_PER_OPERATION = 10.0


def stretches(low: float, high: float, origins: Collection[float]) -> list[tuple[float, float, float]]:
    """Share out a domain, as (origin, low, high) in each chart's coordinate. Origin 0 takes all that is left.

    A local chart stays within a factor of two of its origin, so that its ends convert exactly.
    """
    points = sorted(origin for origin in origins if origin)
    found, reached = [], low
    for origin, following in zip(points, [*points[1:], np.inf], strict=False):
        start = max(reached, origin - abs(origin) / 2)
        stop = min(high, origin + abs(origin) / 2, origin / 2 + following / 2)
        found += [(0.0, reached, start), (origin, start - origin, stop - origin)]
        reached = stop
    return [each for each in [*found, (0.0, reached, high)] if each[1] < each[2]]


class Atlas:
    """Bounds cells for refinement, and afterwards tests the proposals that fall between hat and squeeze."""

    def __init__(self, charts: list[Chart], discrete: bool) -> None:
        self.charts, self.discrete = charts, discrete
        self.costly = charts[0].cost > COSTLY
        self.cost = _NANOSECONDS_PER_OPERATION * charts[0].cost
        self._parabolas = np.empty((8, 0))

    def add(self, chart: Chart) -> int:
        """Return the new chart's index."""
        self.charts.append(chart)
        return len(self.charts) - 1

    def assess(self, chart: int, edges: Floats, log_reference: float | None = None) -> Cells:
        """Bound cells in plain intervals, then in wide ones where those overflowed and it might matter."""
        cells, loose = self._assess(chart, edges, wide=False)
        if loose.any() and not self.charts[chart].direction:
            # A sliver is weighed as an end instead.
            loose &= self.discrete | edges.all(axis=0)
            loose &= cells.log_excess > (cells.log_total(GUESS) if log_reference is None else log_reference) - 3
            if loose.any():
                return Cells.join([cells.take(~loose), self._assess(chart, edges[:, loose], wide=True)[0]])
        return cells

    def _assess(self, chart: int, edges: Floats, wide: bool) -> tuple[Cells, Bools]:
        points = last_points(edges, self.discrete)
        survey = self.charts[chart].survey(points, 2 if self.costly and chart == 0 else 1, wide)
        cells = self._cells(chart, edges, survey)
        if self.costly:
            fitted = parabolas.fit(points, survey)
            excess = cells.log_masses[HAT] + np.log(parabolas.gap(fitted) / _PARABOLA_TOLERANCE)
            cells = cells._replace(parabola=fitted, log_excess=np.fmin(excess, cells.log_excess))
        return cells, survey.looseness > LOOSE

    def _cells(self, chart: int, edges: Floats, survey: Survey) -> Cells:
        first, last = last_points(edges, self.discrete)
        lines = trapezoids(survey, last - first)
        return Cells.of(edges, chart, lines, np.array([survey.first, survey.last]))

    def adopt_parabolas(self, cells: Cells) -> Cells:
        """Keep the parabolas of refined cells. Return the cells, ready to be refined further by `assess_parabolas`."""
        cells = cells.in_order()
        fitted = ~np.isnan(cells.parabola[0])
        self._parabolas = cells.parabola[:, fitted]
        if not fitted.any():
            return cells
        return Cells.join(
            [
                cells.take(~fitted)._replace(
                    parabola=np.empty((0, (~fitted).sum())), log_excess=np.full((~fitted).sum(), -np.inf)
                ),
                self.assess_parabolas(0, cells.edges[:, fitted]),
            ]
        )

    def assess_parabolas(self, chart: int, edges: Floats, log_reference: float | None = None) -> Cells:
        """Bound cells that lie within those of the parabolas, without evaluating the density."""
        parabola = self._parabolas[:, self._parabola_at(edges[0])]
        first, last = (parabolas.enclose(parabola, t) for t in last_points(edges, self.discrete))
        unknown = np.array([[-np.inf], [np.inf]])
        cells = self._cells(chart, edges, Survey(first, last, unknown, unknown, parabolas.curvature(parabola)))
        floor = cells.log_masses[HAT] + np.log(parabolas.gap(parabola) / TOLERANCE)
        return cells._replace(log_excess=np.where(cells.log_excess > floor + 1, cells.log_excess, -np.inf))

    def _parabola_at(self, t: Floats) -> Ints:
        return np.searchsorted(self._parabolas[0], t, side="right") - 1

    def log_density(self, chart: Ints, t: Floats) -> Floats:
        if len(self.charts) == 1:
            return self.charts[0].values(t)
        values = np.empty(len(t))
        for index in np.flatnonzero(np.bincount(chart)):
            values[chart == index] = self.charts[index].values(t[chart == index])
        return values

    def reaches(self, bands: Bands, cell: Ints, t: Floats, log_height: Floats) -> Bools:
        chart = bands.chart[cell]
        if not self._parabolas.size:
            return log_height < self.log_density(chart, t)
        parabola = self._parabolas[:, self._parabola_at(t)]
        covered = (chart == 0) & (parabola[0] <= t) & (t <= parabola[1])
        low, high = np.where(covered, parabolas.enclose(parabola, t), [[-np.inf], [np.inf]])
        if (unsure := (low <= log_height) & (log_height < high)).any():
            low[unsure] = self.log_density(chart[unsure], t[unsure])
        reached: Bools = log_height < low
        return reached
