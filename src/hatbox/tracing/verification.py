"""Comparing a graph with the function that it was traced from.

The points that are given lie where the graph has its mass. But a wrong graph may have none where the function does, or
be wrong only in a narrow branch, so there is a second look: across the domain, and between the function's thresholds.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, walk
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.tracing.calling import Caller, inside, is_arithmetic

Point = list[float]

#: Relative, and for a log-density absolute. It leaves room for single precision and for SciPy's own error.
TOLERANCE = 2e-6
# The function may take other steps than the graph does, and round that much worse.
_WIDTHS = 16
# Relative, for a value that was evidently computed in single precision.
_SINGLE = 2e-5
# Beyond this, exact integer arithmetic that has left the range of floats may take minutes.
_COSTLY = 10_000
_HUGE, _TINY = 1e290, 1e-290
_LOG_SMALLEST = -750.0
_MOST_BRANCH_POINTS = 24
# Relative to a typical value. Further out, libraries lose their accuracy and a difference is no evidence.
_NEGLIGIBLE = 1e-6


class Hints(NamedTuple):
    """What a trace has learnt about where to compare."""

    #: For each variable, the numbers with which the function compares it.
    thresholds: Sequence[set[float]] = ()
    #: Truth values for where the function is too slow to call.
    slow: Sequence[Node] = ()


@dataclass
class Verifier:
    caller: Caller
    root: Node
    variables: Sequence[Node]
    log: bool
    hints: Hints
    #: Whether the function is known to take arrays, so that one call can clear all the points.
    vectorised: bool

    def verify(self, given: Floats) -> None:
        if not (massive := given.tolist()):
            return
        elsewhere = self._across_domain(massive[0])
        points = [*massive, *self._in_branches(massive[0]), *elsewhere]
        array = np.array(points)
        traced = Program([self.root], self.variables).values(*array.T)[0][0].tolist()
        at_once = self.caller.on_arrays(array) if self.vectorised else None
        if at_once is not None and all(map(self._agree, at_once.tolist(), traced)):
            return
        least = self._negligible(traced[: len(massive)])
        is_steady = False
        for i, (point, expected) in enumerate(zip(points, traced, strict=True)):
            # A point across the domain at which the graph has mass would add nothing to those given.
            if i < len(massive) or (
                i < len(points) - len(elsewhere) if expected > least else self._exceeds(point, least)
            ):
                actual = self._check(point, expected)
                is_steady = is_steady or (actual is not None and self._check_repeats(point, actual))

    def _negligible(self, values: list[float]) -> float:
        typical = sorted(-math.inf if math.isnan(value) else value for value in values)[len(values) // 2]
        return typical + math.log(_NEGLIGIBLE) if self.log else typical * _NEGLIGIBLE

    def _across_domain(self, base: Point) -> list[Point]:
        """Points with the parameters of `base`."""
        d = self.caller.domain.dimension
        return [point[:d] + base[d:] for point in self.caller.spread]

    def _in_branches(self, base: Point) -> list[Point]:
        """Move `base` along each coordinate into each stretch between thresholds, and onto special whole numbers."""
        domain = self.caller.domain
        moves: list[tuple[int, float]] = []
        for i, ((low, high), cuts) in enumerate(zip(domain.sides, self.hints.thresholds, strict=False)):
            inner = sorted(cut for cut in cuts if low < cut < high)
            places = [inside(*ends) for ends in itertools.pairwise([low, *inner, high])] if inner else []
            if domain.discrete:
                whole = {round(place) for place in (*places, *inner, 0, 1, low) if abs(place) <= _COSTLY}
                places = sorted(place for place in whole if low <= place <= high)
            moves += [(i, place) for place in places]
        return [[*base[:i], place, *base[i + 1 :]] for i, place in moves[:: len(moves) // _MOST_BRANCH_POINTS + 1]]

    def _is_costly(self, point: Point) -> bool:
        if self.hints.slow and np.any(Program(self.hints.slow, self.variables).values(*np.array([point]).T)):
            return True
        return self.caller.domain.discrete and max(map(abs, point)) > _COSTLY and self._leaves_floats(point)

    def _exceeds(self, point: Point, least: float) -> bool:
        try:
            return not self._is_costly(point) and least < self.caller.value(point) < math.inf
        except HatboxError:
            return False

    def _check(self, point: Point, expected: float) -> float | None:
        """Raise unless the function bears the graph out at a point. Return its value, if it gave one."""
        if self._is_costly(point):
            return None
        try:
            actual = self.caller.value(point)
        except HatboxError as error:
            # Where the graph is undefined too, the two agree. Whether that matters is for the bounds to say.
            if math.isnan(expected) or (is_arithmetic(error.__cause__) and self._may_fail(point, expected)):
                return None
            raise
        if not (self._agree(actual, expected) or self._is_rounding(actual, point)):
            self._check_repeats(point, actual)
            if not math.isclose(self.caller.value_on_floats(point), expected, rel_tol=1e-9):
                raise _mismatch(actual, expected, self.caller.describe(point))
        return actual

    def _check_repeats(self, point: Point, value: float) -> bool:
        """Call the function again, and return whether the value was one that would have shown a change."""
        if not _same(value, again := self.caller.value(point)):
            raise unsteady(f"returns {value!r} and then {again!r} at {self.caller.describe(point)}")
        return value != 0 and math.isfinite(value)

    def _agree(self, actual: float, expected: float) -> bool:
        relative, absolute = (1e-12, TOLERANCE) if self.log else (TOLERANCE, 0.0)
        return math.isclose(actual, expected, rel_tol=relative, abs_tol=absolute) or _same(actual, expected)

    def _is_rounding(self, actual: float, point: Point) -> bool:
        """Whether float arithmetic can account for the function's value."""
        cell = [iv.blur(iv.point(x), 0 if float(x).is_integer() else 2) for x in point]
        low, high = Program([self.root], self.variables, blurred=True).enclose(*cell)[0].ravel().tolist()
        slack = _WIDTHS * (high - low) + (TOLERANCE if self.log else _TINY + TOLERANCE * abs(high))
        if abs(actual) < 1e38 and float(np.float32(actual)) == actual and not actual.is_integer():
            slack += _SINGLE * abs(actual)
        if low - slack <= actual <= high + slack:
            return True
        # The logarithm of a number that is subnormal, or has underflowed.
        if self.log and high < math.log(_TINY) and (_LOG_SMALLEST < actual < math.log(_TINY) or actual == -math.inf):
            return True
        lost = not math.isfinite(actual) or (actual == 0 and not self.log)
        return lost and self._leaves_floats(point)

    def _may_fail(self, point: Point, value: float) -> bool:
        # The graph has log(exp(u)) as u, so there the value alone tells of the underflow.
        return abs(value) > math.log(_HUGE) or self._leaves_floats(point)

    def _leaves_floats(self, point: Point) -> bool:
        """Whether some step at this point overflows, underflows, or meets a pole or 0/0."""
        harmless = op.where, op.add, op.negative, op.positive, op.zero
        steps = [node for node in walk([self.root]) if node.args and node.op not in harmless] or [self.root]
        for low, high in Program(steps, self.variables).enclose(*map(iv.point, point)):
            size = np.maximum(abs(low), abs(high))
            if np.any((size > _HUGE) | ((size < _TINY) & (low < high))):
                return True
        return False


def unsteady(evidence: str) -> UnprovableError:
    return UnprovableError(
        f"the density {evidence}. It must depend on its arguments alone, with no randomness or hidden state: draw any "
        "random numbers once, outside it. If its value is steady all the same, pass allow_estimate=True"
    )


def _mismatch(actual: float, expected: float, place: str) -> HatboxError:
    if math.isnan(actual):
        return HatboxError(f"the density returns NaN at {place}; mend the function, or narrow the domain")
    return UnprovableError(
        f"the density returns {actual!r} at {place}, but the formula traced from it gives {expected!r}. It may keep "
        "state between calls, catch exceptions, test its argument's type, or change an array that has another name. "
        "Write it as a plain formula, or pass allow_estimate=True to use an estimated envelope"
    )


def _same(a: float, b: float) -> bool:
    return a == b or (a != a and b != b)
