"""A function of one variable, seen through a coordinate in which it can be bounded."""

import contextlib
from functools import cached_property

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.centring import CentredProgram, delicate_sums
from hatbox.bounds.lines import Survey
from hatbox.bounds.slopes import log_slope
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.far_field import collect_far_terms
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.nodes import Node, walk
from hatbox.graph.program import Program
from hatbox.graph.sums import hoist_sums
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.wide import Wide

#: The enclosure of a logarithm at a single point is suspected of overflow or underflow when it is wider than this.
LOOSE = 1e-3
_MANY_CELLS = 4000


class Chart:
    """The function `root` of `variable`, which stands for t = x - origin."""

    direction = 0.0

    def __init__(self, root: Node, variable: Node, origin: float = 0.0) -> None:
        self.root, self.variable, self.origin = root, variable, origin
        self._programs: dict[tuple[int, bool], Program] = {}
        self._centred: dict[int, CentredProgram] = {}
        self._surveyed = 0

    def position(self, t: float) -> float:
        """The x at a coordinate."""
        return self.origin + float(t)

    @property
    def cost(self) -> int:
        return self._program(0, False).cost

    def enclose(self, t: Interval, order: int = 0, wide: bool = False) -> list[Floats]:
        """Enclose the function and its derivatives up to `order`, each with shape (2, cells)."""
        program = self._program(order, wide)
        return [y[:, 0] for y in (program.enclose_wide(Wide(t)) if wide else program.enclose(t))]

    def enclose_logarithmic(self, directions: Floats, s: Interval, order: int, wide: bool = True) -> list[Floats]:
        """Enclose the log-density of s, where t = direction * exp(s), and at order 1 its slope."""
        if wide:
            program = self._wide_log_slope if order else self._program(0, True)
            enclosures = program.enclose_wide(Wide.from_log(directions, s))
        else:
            enclosures = self._log_slope.enclose(iv.multiply(iv.point(directions), elementary.exp(s)))
        return [iv.add(y, jacobian)[:, 0] for y, jacobian in zip(enclosures, [s, iv.ONE], strict=False)]

    def survey(self, points: Floats, order: int = 1, wide: bool = False) -> tuple[Survey, Floats | None]:
        """Survey the cells between ``points[0]`` and ``points[1]``. At order 2, also enclose the curvature."""
        first, last = points
        # Neighbours share a point, which is evaluated once.
        alone = np.append(last[:-1] != first[1:], True)
        (at_points,) = self.enclose(iv.point(np.concatenate([first, last[alone]])), 0, wide)
        following = np.where(alone, len(first) - 1 + np.cumsum(alone), np.arange(1, len(first) + 1))
        values, slopes, *curvature = self._enclose_cells(points[:, None], order, wide)
        return Survey(at_points[:, : len(first)], at_points[:, following], values, slopes), next(iter(curvature), None)

    def _enclose_cells(self, t: Interval, order: int, wide: bool) -> list[Floats]:
        """Once a function has needed many cells, it is worth treating its sums with more care."""
        self._surveyed += t.shape[-1]
        if wide or self.direction or self._surveyed < _MANY_CELLS or not self._sums:
            return self.enclose(t, order, wide)
        if order not in self._centred:
            self._centred[order] = CentredProgram(self._program(order, False).roots, self.variable, self._sums)
        return [y[:, 0] for y in self._centred[order].enclose(t)]

    @cached_property
    def _sums(self) -> list[Node]:
        return delicate_sums(self._program(0, False).roots[0], self.variable)

    def values(self, t: Floats) -> Floats:
        """The function at points: its value in floats, moved into its enclosure where floats overflow or cancel."""
        if self._trusts_floats:
            with contextlib.suppress(FloatingPointError):
                (quick,) = self._program(0, False).values(t, strict=True)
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

    @cached_property
    def _trusts_floats(self) -> bool:
        """Whether the enclosure knows no better formula than floats do, short of overflow and underflow."""
        return not self.direction and not any(node.op in (op.anchored, op.either) for node in walk([self._far_root]))

    def _floats(self, t: Floats) -> Floats:
        y: Floats = self._program(0, False).values(t)[0][0]
        return y

    @cached_property
    def _log_slope(self) -> Program:
        t, slope = self.variable, self._program(1, False).roots[1]
        return Program([self.root, op.either(log_slope(self.root, t), t * slope)], [t])

    @cached_property
    def _wide_log_slope(self) -> Program:
        return self._widened(self._log_slope)

    @cached_property
    def _far_root(self) -> Node:
        return collect_far_terms(self.root, self.variable)

    def _widened(self, program: Program) -> Program:
        return Program([with_magnitudes(root) for root in (self._far_root, *program.roots[1:])], [self.variable])

    def _derivatives(self, order: int) -> list[Node]:
        roots = [self.root]
        for _ in range(order):
            roots.append(differentiate(roots[-1], self.variable))
        return [hoist_sums(root) for root in roots]

    def _program(self, order: int, wide: bool) -> Program:
        if (order, wide) not in self._programs:
            self._programs[order, wide] = (
                self._widened(self._program(order, False))
                if wide
                else Program(self._derivatives(order), [self.variable])
            )
        return self._programs[order, wide]


class LogChart(Chart):
    """The log-density of s, where x = origin + direction * exp(s), from that of x. It reaches where floats cannot."""

    def __init__(self, linear: Chart, direction: float) -> None:
        super().__init__(linear.root, linear.variable, linear.origin)
        self.direction, self._linear = direction, linear

    def position(self, t: float) -> float:
        return self.origin + self.direction * float(np.exp(t))

    def enclose(self, t: Interval, order: int = 0, wide: bool = True) -> list[Floats]:
        return self._linear.enclose_logarithmic(np.full(t.shape[-1], self.direction), t, order)

    def _floats(self, t: Floats) -> Floats:
        return self._linear._floats(self.direction * np.exp(t)) + t
