"""A traced density of one variable on its domain, and the charts through which its logarithm is bounded."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from hatbox.bounds.anchoring import anchor
from hatbox.bounds.asymptotics import Approach, with_series
from hatbox.bounds.cells import reach
from hatbox.bounds.charts import Chart
from hatbox.envelope.refinement import Budget
from hatbox.graph import operations as op
from hatbox.graph.far_field import nest_powers
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import Node, walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv

MOST_CELLS = 500_000  # plus four for each row of a table in the formula
MOST_WORK = 3 * 10**8  # cells times the operations for one, unless that leaves fewer than _FEWEST_CELLS
_FEWEST_CELLS = 1500
_WORK_OF_A_ROUND = 400_000


@dataclass(frozen=True)
class Problem:
    root: Node
    x: Node
    low: float
    high: float
    is_log: bool
    discrete: bool
    #: The origins whose charts also get a series about them. That is slow, and few densities need it.
    series_at: frozenset[float] = frozenset()

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The part of the domain that the output type can hold."""
        return reach(self.low, self.high, self.discrete)

    @cached_property
    def plain(self) -> Chart:
        """The chart whose coordinate is x itself."""
        log_density = self._log_form(self.root, self.low, self.high)
        return Chart(nest_powers(log_density, self.x) if math.isinf(self.high - self.low) else log_density, self.x)

    def chart_at(self, origin: float, low: float, high: float) -> Chart:
        """A chart that is accurate however near `origin`, for coordinates from `low` to `high`."""
        local = anchor(self.root, self.x, origin)
        log_density = self.plain.root if local is self.root and not origin else self._log_form(local, low, high)
        for end in (low, high) if origin in self.series_at else ():
            if end and low <= 0 <= high:
                unit = math.copysign(abs(origin) or min(abs(end), 1.0), end)
                log_density = with_series(log_density, self.plain.root, self.x, Approach(origin, unit, outward=-1.0))
        return self.plain if log_density is self.plain.root and not origin else Chart(log_density, self.x, origin)

    def main_chart(self, origins: Collection[float]) -> Chart:
        """The chart for all that lies outside those at any other `origins` than zero."""
        return self.chart_at(0.0, self.low, self.high) if 0.0 in origins else self.plain

    @cached_property
    def budget(self) -> Budget:
        cost = max(self.plain.cost, 1)
        rows = sum(len(node.payload.breaks) for node in walk([self.root]) if node.op is op.piecewise)
        total = min(MOST_CELLS + 4 * rows, max(MOST_WORK // cost, _FEWEST_CELLS))
        return Budget(min(max(_WORK_OF_A_ROUND // cost, 16), 1024), total)

    def _log_form(self, root: Node, low: float, high: float) -> Node:
        return log_form(root, Ranges({self.x: iv.span(low, high)}), is_log=self.is_log)
