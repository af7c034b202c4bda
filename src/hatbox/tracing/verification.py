"""Comparing a graph with the function that it was traced from."""

import math
from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Floats
from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, walk
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.tracing.calling import FLOAT_ERRORS, Caller

#: Relative, and for a log-density absolute. It leaves room for single precision and for SciPy's own error.
TOLERANCE = 2e-6
# The function may take other steps than the graph does, and round that much worse.
_WIDTHS = 16
# Relative, for a value that was evidently computed in single precision.
_SINGLE = 2e-5
# Beyond this, exact integer arithmetic that has left the range of floats may take minutes.
_COSTLY = 10_000
_HUGE, _TINY = 1e290, 1e-290


def verify(caller: Caller, root: Node, variables: Sequence[Node], points: Floats, log: bool) -> None:
    traced = Program([root], variables).values(*points.T)[0][0].tolist()
    floor = TOLERANCE if log else 0.0
    repeated = False
    for point, expected in zip(points.tolist(), traced, strict=True):
        if caller.domain.discrete and max(map(abs, point)) > _COSTLY and _leaves_floats(root, variables, point):
            continue
        try:
            actual = caller.value(point)
        except HatboxError as error:
            # Where the graph is undefined too, the two agree. Whether that matters is for the bounds to say.
            if math.isnan(expected) or (
                _is_arithmetic(error.__cause__) and _may_fail(root, variables, point, expected)
            ):
                continue
            raise
        if not repeated:
            repeated = _check_repeats(caller, point, actual)
        close = math.isclose(actual, expected, rel_tol=1e-12 if log else TOLERANCE, abs_tol=floor)
        if not (close or _same(actual, expected) or _is_rounding(actual, root, variables, point, log)):
            _check_repeats(caller, point, actual)
            if not math.isclose(caller.value_on_floats(point), expected, rel_tol=1e-9):
                raise _mismatch(actual, expected, caller.describe(point))


def _check_repeats(caller: Caller, point: Sequence[float], value: float) -> bool:
    """Call the function again, and return whether the value was one that would have shown a change."""
    if not _same(value, again := caller.value(point)):
        raise unsteady(f"returns {value!r} and then {again!r} at {caller.describe(point)}")
    return value != 0 and math.isfinite(value)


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
        "state between calls, catch exceptions, or test its argument's type. Write it as a plain formula, or pass "
        "allow_estimate=True to use an estimated envelope"
    )


def _is_arithmetic(error: BaseException | None) -> bool:
    """Whether Python's floats raised this, as math.log does for a number that underflowed."""
    from_math = isinstance(error, ValueError) and str(error).startswith(("math domain", "expected a"))
    return from_math or isinstance(error, FLOAT_ERRORS)


def _same(a: float, b: float) -> bool:
    return a == b or (a != a and b != b)


def _is_rounding(actual: float, root: Node, variables: Sequence[Node], point: Sequence[float], log: bool) -> bool:
    """Whether float arithmetic can account for the function's value."""
    cell = [iv.blur(iv.point(x), 0 if float(x).is_integer() else 2) for x in point]
    low, high = Program([root], variables, blurred=True).enclose(*cell)[0].ravel().tolist()
    slack = _WIDTHS * (high - low) + (TOLERANCE if log else _TINY + TOLERANCE * abs(high))
    if abs(actual) < 1e38 and float(np.float32(actual)) == actual and not actual.is_integer():
        slack += _SINGLE * abs(actual)
    if low - slack <= actual <= high + slack:
        return True
    if log and actual < math.log(_TINY) and high < math.log(_TINY) and actual > -750:
        return True  # the logarithm of a subnormal number
    lost = not math.isfinite(actual) or (actual == 0 and not log)
    return lost and ((actual == -math.inf and log and high < math.log(_TINY)) or _leaves_floats(root, variables, point))


def _may_fail(root: Node, variables: Sequence[Node], point: Sequence[float], value: float) -> bool:
    # The graph has log(exp(u)) as u, so there the value alone tells of the underflow.
    return abs(value) > math.log(_HUGE) or _leaves_floats(root, variables, point)


def _leaves_floats(root: Node, variables: Sequence[Node], point: Sequence[float]) -> bool:
    """Whether some step at this point overflows, underflows, or meets a pole or 0/0."""
    steps = [node for node in walk([root]) if node.args and node.op is not op.where]
    steps = [node for node in steps if node.op not in (op.add, op.negative, op.positive, op.zero)] or [root]
    with np.errstate(all="ignore"):
        for low, high in Program(steps, variables).enclose(*map(iv.point, point)):
            size = np.maximum(abs(low), abs(high))
            if np.any((size > _HUGE) | ((size < _TINY) & (low < high))):
                return True
    return False
