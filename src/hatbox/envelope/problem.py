"""A traced density of one variable on its domain, and the charts through which its logarithm is bounded."""

import math
from dataclasses import dataclass
from functools import cached_property

from hatbox.bounds.anchoring import anchor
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
        if local is self.root and not origin:
            return self.plain
        return Chart(self._log_form(local, low, high), self.x, origin)

    @cached_property
    def budget(self) -> Budget:
        cost = max(self.plain.cost, 1)
        rows = sum(len(node.payload.breaks) for node in walk([self.root]) if node.op is op.piecewise)
        total = min(MOST_CELLS + 4 * rows, max(MOST_WORK // cost, _FEWEST_CELLS))
        return Budget(min(max(_WORK_OF_A_ROUND // cost, 16), 1024), total)

    def _log_form(self, root: Node, low: float, high: float) -> Node:
        return log_form(root, Ranges({self.x: iv.span(low, high)}), is_log=self.is_log)
