"""A traced log-density over its whole domain: one chart for most of it, and a local one around each singular point."""

from collections.abc import Collection

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds.cells import last_points
from hatbox.bounds.charts import LOOSE, Chart
from hatbox.bounds.lines import Survey, trapezoids
from hatbox.envelope.bands import Bands
from hatbox.envelope.refinement import GUESS, Cells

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

    #: Whether evaluations are worth avoiding at any price: see `envelope.costly`.
    costly = False

    def __init__(self, charts: list[Chart], discrete: bool) -> None:
        self.charts, self.discrete = charts, discrete
        self.cost = _NANOSECONDS_PER_OPERATION * charts[0].cost

    def add(self, chart: Chart) -> int:
        """Return the new chart's index."""
        self.charts.append(chart)
        return len(self.charts) - 1

    def position(self, cells: Cells, index: int) -> float:
        """The x in the middle of one cell."""
        return self.charts[int(cells.chart[index])].position(np.sum(cells.edges[:, index] / 2))

    def assess(self, chart: int, edges: Floats, log_reference: float | None = None) -> Cells:
        """Bound cells in plain intervals, then in wide ones where those overflowed and it might matter."""
        cells, survey = self._assess(chart, edges, wide=False)
        loose = survey.looseness > LOOSE
        if loose.any() and not self.charts[chart].direction:
            # A sliver is weighed as an end instead.
            loose &= self.discrete | edges.all(axis=0)
            loose &= cells.log_excess > (cells.log_total(GUESS) if log_reference is None else log_reference) - 3
            if loose.any():
                return Cells.join([cells.take(~loose), self._assess(chart, edges[:, loose], wide=True)[0]])
        return cells

    def _assess(self, chart: int, edges: Floats, wide: bool) -> tuple[Cells, Survey]:
        survey = self.charts[chart].survey(last_points(edges, self.discrete), wide=wide)
        return self._cells(chart, edges, survey), survey

    def _cells(self, chart: int, edges: Floats, survey: Survey) -> Cells:
        first, last = last_points(edges, self.discrete)
        return Cells.of(edges, chart, trapezoids(survey, last - first), np.array([survey.first, survey.last]))

    def finished(self, cells: Cells) -> Cells:
        """The cells to make an envelope of, given those that refinement ended with."""
        return cells

    def log_density(self, chart: Ints, t: Floats) -> Floats:
        if len(self.charts) == 1:
            return self.charts[0].values(t)
        values = np.empty(len(t))
        for index in np.flatnonzero(np.bincount(chart)):
            values[chart == index] = self.charts[index].values(t[chart == index])
        return values

    def reaches(self, bands: Bands, cell: Ints, t: Floats, log_height: Floats) -> Bools:
        return log_height < self.log_density(bands.chart[cell], t)
