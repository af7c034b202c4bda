"""The atlas of a density that is costly to evaluate, such as a posterior over many observations.

Two parabolas bound each cell. They then stand in for the density, both to cut finer lines and to test proposals.
"""

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds import parabolas
from hatbox.bounds.cells import last_points
from hatbox.bounds.charts import Chart
from hatbox.bounds.lines import Survey
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.bands import Bands
from hatbox.envelope.refinement import HAT, TOLERANCE, Budget, Cells, refine

#: From this many operations per evaluation, a density is costly.
COSTLY = 400
# The gap allowed between the parabolas of one cell, as a share of the whole mass.
_PARABOLA_TOLERANCE = 2e-8
_BUDGET = Budget(round=1024, total=500_000)
_UNKNOWN = np.array([[-np.inf], [np.inf]])


def atlas_of(charts: list[Chart], discrete: bool) -> Atlas:
    return (CostlyAtlas if charts[0].cost > COSTLY else Atlas)(charts, discrete)


class CostlyAtlas(Atlas):
    costly = True

    def __init__(self, charts: list[Chart], discrete: bool) -> None:
        super().__init__(charts, discrete)
        self._parabolas = np.empty((parabolas.ROWS, 0))

    def _assess(self, chart: int, edges: Floats, wide: bool) -> tuple[Cells, Survey]:
        points = last_points(edges, self.discrete)
        survey = self.charts[chart].survey(points, 2 if chart == 0 else 1, wide)
        cells, fitted = self._cells(chart, edges, survey), parabolas.fit(points, survey)
        excess = cells.log_masses[HAT] + np.log(parabolas.gap(fitted) / _PARABOLA_TOLERANCE)
        return cells._replace(parabola=fitted, log_excess=np.fmin(excess, cells.log_excess)), survey

    def finished(self, cells: Cells) -> Cells:
        """Keep the parabolas of the cells, and refine the lines between them without evaluating the density."""
        cells = cells.in_order()
        fitted = ~np.isnan(cells.parabola[0])
        self._parabolas = cells.parabola[:, fitted]
        if not fitted.any():
            return cells
        rest = cells.take(~fitted)
        rest = rest._replace(parabola=np.empty((0, rest.size)), log_excess=np.full(rest.size, -np.inf))
        cells = Cells.join([rest, self._assess_by_parabolas(0, cells.edges[:, fitted])])
        return refine(cells, self._assess_by_parabolas, _BUDGET, self.discrete)

    def _assess_by_parabolas(self, chart: int, edges: Floats, log_reference: float | None = None) -> Cells:
        parabola = self._parabola_at(edges[0])
        first, last = (parabolas.enclose(parabola, t) for t in last_points(edges, self.discrete))
        cells = self._cells(chart, edges, Survey(first, last, _UNKNOWN, _UNKNOWN, parabola[parabolas.CURVATURE]))
        # No splitting can close the gap between the parabolas themselves.
        floor = cells.log_masses[HAT] + np.log(parabolas.gap(parabola) / TOLERANCE)
        return cells._replace(log_excess=np.where(cells.log_excess > floor + 1, cells.log_excess, -np.inf))

    def _parabola_at(self, t: Floats) -> Floats:
        return self._parabolas[:, np.searchsorted(self._parabolas[0], t, side="right") - 1]

    def reaches(self, bands: Bands, cell: Ints, t: Floats, log_height: Floats) -> Bools:
        if not self._parabolas.size:
            return super().reaches(bands, cell, t, log_height)
        chart, parabola = bands.chart[cell], self._parabola_at(t)
        start, stop = parabola[parabolas.ENDS]
        low, high = np.where((chart == 0) & (start <= t) & (t <= stop), parabolas.enclose(parabola, t), _UNKNOWN)
        if (unsure := (low <= log_height) & (log_height < high)).any():
            low[unsure] = self.log_density(chart[unsure], t[unsure])
        reached: Bools = log_height < low
        return reached
