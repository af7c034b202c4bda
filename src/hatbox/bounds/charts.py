"""A function of one variable, seen through a coordinate in which it can be bounded."""

import contextlib

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.lines import Survey
from hatbox.bounds.programs import Programs
from hatbox.graph.nodes import Node
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.wide import Wide

#: The enclosure of a logarithm at a single point is suspected of overflow or underflow when it is wider than this.
LOOSE = 1e-3
# On so few cells a second pass through the graph costs more than slopes that nobody needs.
_FEW_CELLS = 48


class Chart:
    """The function `root` of `variable`, which stands for t = x - origin."""

    direction = 0.0

    def __init__(self, root: Node, variable: Node, origin: float = 0.0) -> None:
        self.root, self.variable, self.origin = root, variable, origin
        self.programs = Programs(root, variable)

    def position(self, t: float) -> float:
        """The x at a coordinate."""
        return self.origin + float(t)

    @property
    def cost(self) -> int:
        """The operations on single numbers in one evaluation."""
        return self.programs.up_to(0).cost

    def enclose(self, t: Interval, order: int = 0, wide: bool = False) -> list[Floats]:
        """Enclose the function and its derivatives up to `order`, each with shape (2, cells)."""
        program = self.programs.up_to(order)
        return [y[:, 0] for y in (self.programs.widened(program).enclose_wide(Wide(t)) if wide else program.enclose(t))]

    def survey(self, points: Floats, order: int = 1, wide: bool = False) -> Survey:
        """Survey the cells between ``points[0]`` and ``points[1]``. At order 2, also enclose the curvature."""
        count = points.shape[1]
        if count * max(self.cost // 100, 1) <= _FEW_CELLS:
            ends = points.reshape(1, -1).repeat(2, axis=0)
            values, *derivatives = self.enclose(np.hstack([points, ends])[:, None], order, wide)
            throughout = (each[:, :count] for each in (values, *derivatives))
            return Survey(values[:, count : 2 * count], values[:, 2 * count :], *throughout)
        return Survey(*self._enclose_ends(points, wide), *self.enclose(points[:, None], order, wide))

    def _enclose_ends(self, points: Floats, wide: bool) -> tuple[Floats, Floats]:
        """Enclose the function at the first and the last point of each cell, once where neighbours share one."""
        first, last = points
        alone = np.ones(len(first), bool)
        alone[:-1] = last[:-1] != first[1:]
        (values,) = self.enclose(iv.point(np.concatenate([first, last[alone]])), 0, wide)
        at_last = values[:, 1 : len(first) + 1].copy()
        at_last[:, alone] = values[:, len(first) :]
        return values[:, : len(first)], at_last

    def values(self, t: Floats) -> Floats:
        """The function at points: its value in floats, moved into its enclosure where floats overflow or cancel."""
        if not self.direction and self.programs.has_one_formula:
            with contextlib.suppress(FloatingPointError):
                (quick,) = self.programs.up_to(0).values(t, strict=True)
                if np.isfinite(quick).all():
                    return quick[0, :]
        with np.errstate(all="ignore"):
            (y,) = self.enclose(iv.point(t))
            if (loose := y[1] - y[0] > LOOSE).any():
                (y[:, loose],) = self.enclose(iv.point(t[loose]), wide=True)
            floats = self._floats(t)
            # A float outside a finite enclosure has no correct digits to offer. If rounding leaves a step undecided,
            # or sends a logarithm to -inf, the enclosure is loose and floats settle the matter.
            stray = ~((y[0] <= floats) & (floats <= y[1])) & (y[1] - y[0] < np.inf)
            settled: Floats = np.where(stray, y[0] / 2 + y[1] / 2, np.fmin(np.fmax(floats, y[0]), y[1]))
        return settled

    def _floats(self, t: Floats) -> Floats:
        y: Floats = self.programs.up_to(0).values(t)[0][0]
        return y


class LogChart(Chart):
    """The log-density of s, where x = origin + direction * exp(s), from that of x. It reaches where floats cannot."""

    def __init__(self, linear: Chart, direction: float) -> None:
        super().__init__(linear.root, linear.variable, linear.origin)
        self.direction, self.programs = direction, linear.programs

    def position(self, t: float) -> float:
        return self.origin + self.direction * float(np.exp(t))

    def enclose(self, t: Interval, order: int = 0, wide: bool = True) -> list[Floats]:
        return enclose_logarithmic(self, np.full(t.shape[-1], self.direction), t, order)

    def _floats(self, t: Floats) -> Floats:
        return super()._floats(self.direction * np.exp(t)) + t


def enclose_logarithmic(chart: Chart, directions: Floats, s: Interval, order: int) -> list[Floats]:
    """Enclose the log-density of s, where a linear chart's t is ``direction * exp(s)``, and at order 1 its slope."""
    program = chart.programs.widened(chart.programs.log_slope if order else chart.programs.up_to(0))
    enclosures = program.enclose_wide(Wide.from_log(directions, s))
    return [iv.add(y, jacobian)[:, 0] for y, jacobian in zip(enclosures, [s, iv.ONE], strict=False)]
