"""The test of proposals against a traced log-density of several variables."""

import threading
from contextlib import suppress
from typing import Any

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.nodes import constant, substitute
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.wide import Wide
from hatbox.jit import lean_kernel

# Loading the compiled loops, or compiling them the first time ever, is worth so many operations on single numbers.
_COMPILING = 1e8
# Two evaluations of one graph in floats differ by less than this, relative to the size of the result.
_MARGIN = 1e-7
# Stands for the -inf of a branch that has no mass, which unlike that of an underflow needs no second look.
_RULED_OUT = -1e290


class GraphJudge:
    """A `Judge`. Floats settle all but the closest calls, so that it does not matter whether they are compiled."""

    def __init__(self, chart: Chart) -> None:
        self.chart, self._limits = chart, np.ascontiguousarray(chart.limits)
        self._program = Program([chart.root], chart.variables)
        # Far out in a stretched chart, a condition such as x > 0 itself underflows.
        marks = {} if chart.is_stretched else {constant(-np.inf): constant(_RULED_OUT)}
        self._marked = substitute(chart.root, marks)
        self._floats: Any = Program([self._marked], chart.variables)
        self.cost = 1.5 * self._program.cost
        self._work_before_compiling = _COMPILING
        self._compiling = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphJudge, (self.chart,)

    def reaches(self, points: Floats, heights: Floats) -> Bools:
        if not len(points):
            return np.zeros(0, bool)
        self._compile_if_due(len(points))
        columns, log_heights = np.ascontiguousarray(points.T), np.ascontiguousarray(heights[:, 0])
        values = self._floats.values(*columns)[0][0]
        reached, doubts = np.empty(len(values), bool), np.empty(len(values), np.int64)
        if count := _compare(values, log_heights, columns, self._limits, reached, doubts):
            doubts = doubts[:count]
            reached[doubts] = self._reaches_exactly(points[doubts], log_heights[doubts])
        return reached

    def _reaches_exactly(self, points: Floats, log_heights: Floats) -> Bools:
        reached: Bools = self._program.enclose(*map(iv.point, points.T))[0][1, 0] > log_heights
        if reached.any():
            reached[reached] = self.log_density(points[reached]) > log_heights[reached]
        return reached

    def log_density(self, points: Floats) -> Floats:
        """The log-density at each row, right to within rounding even where floats overflow or cancel."""
        with np.errstate(all="ignore"):
            cells = [iv.point(x) for x in points.T]
            y = self._program.enclose(*cells)[0][:, 0]
            if (loose := y[1] - y[0] > 1e-3).any():
                wide = Program([with_magnitudes(self.chart.root)], self.chart.variables)
                y[:, loose] = wide.enclose_wide(*[Wide(x[..., loose]) for x in cells])[0][:, 0]
            floats = np.fmin(np.fmax(self._program.values(*points.T)[0][0], y[0]), y[1])
            values: Floats = np.where(y[1] - y[0] > 1e-3, floats, y[0] / 2 + y[1] / 2)
            return values

    def _compile_if_due(self, points: int) -> None:
        """Change to machine code once enough time has gone into evaluating."""
        self._work_before_compiling -= points * self._program.cost
        if self._work_before_compiling < 0 and self._compiling.acquire(blocking=False):
            from hatbox.graph.compiling import CompiledProgram, UncompilableError

            with suppress(UncompilableError):
                self._floats = CompiledProgram([self._marked], self.chart.variables)


@lean_kernel
def _compare(values: Floats, heights: Floats, columns: Floats, limits: Floats, reached: Bools, doubts: Ints) -> int:
    """Find which values reach their heights at points within the limits. List those that floats cannot settle."""
    count = 0
    for i in range(len(values)):
        value, height, inside = values[i], heights[i], True
        for side in range(len(columns)):
            inside &= (limits[0, side] <= columns[side, i]) & (columns[side, i] <= limits[1, side])
        # So low, the condition that ruled a point out may itself have underflowed.
        is_deep = (value < _RULED_OUT / 1e9) & (height < -600)
        is_clear = (abs(value - height) > _MARGIN * (1 + abs(height))) & (abs(value) < np.inf) & ~is_deep
        reached[i], doubts[count] = inside & (height < value), i
        count += inside & ~is_clear
    return count
