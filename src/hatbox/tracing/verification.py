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
_HUGE, _TINY = 1e290, 1e-290


def verify(caller: Caller, root: Node, variables: Sequence[Node], points: Floats, log: bool) -> None:
    traced = Program([root], variables).values(*points.T)[0][0].tolist()
    floor = TOLERANCE if log else 0.0
    for i, (point, expected) in enumerate(zip(points.tolist(), traced, strict=True)):
        try:
            actual = caller.value(point)
        except HatboxError as error:
            arithmetic = isinstance(error.__cause__, (*FLOAT_ERRORS, ValueError))
            if arithmetic and _leaves_floats(root, variables, point, error.__cause__):
                continue
            raise
        if i == 0 and not _same(actual, again := caller.value(point)):
            raise HatboxError(
                f"the density returns {actual!r} and then {again!r} at {caller.describe(point)}; "
                "it must depend on its arguments alone, with no randomness or hidden state"
            )
        close = math.isclose(actual, expected, rel_tol=1e-12 if log else TOLERANCE, abs_tol=floor)
        if not (close or _same(actual, expected) or _is_rounding(actual, root, variables, point, log)):
            raise UnprovableError(
                f"the density returns {actual!r} at {caller.describe(point)}, but the formula traced from it gives "
                f"{expected!r}. It may keep state between calls, catch exceptions, or test its argument's type. "
                "Write it as a plain formula, or pass allow_estimate=True to use an estimated envelope"
            )


def _same(a: float, b: float) -> bool:
    return a == b or (a != a and b != b)


def _is_rounding(actual: float, root: Node, variables: Sequence[Node], point: Sequence[float], log: bool) -> bool:
    """Whether float arithmetic can account for the function's value."""
    cell = [iv.blur(iv.point(x), 0 if float(x).is_integer() else 2) for x in point]
    low, high = Program([root], variables, blurred=True).enclose(*cell)[0].ravel().tolist()
    slack = _WIDTHS * (high - low) + (TOLERANCE if log else _TINY + TOLERANCE * abs(high))
    if low - slack <= actual <= high + slack:
        return True
    if log and actual < math.log(_TINY) and high < math.log(_TINY) and actual > -750:
        return True  # the logarithm of a subnormal number
    lost = not math.isfinite(actual) or (actual == 0 and not log)
    return lost and ((actual == -math.inf and log and high < math.log(_TINY)) or _leaves_floats(root, variables, point))


def _leaves_floats(root: Node, variables: Sequence[Node], point: Sequence[float], error: object = None) -> bool:
    """Whether some step at this point overflows, underflows, or meets a pole or 0/0."""
    steps = [node for node in walk([root]) if node.args and node.op is not op.where]
    steps = [node for node in steps if node.op not in (op.add, op.negative, op.positive, op.zero)] or [root]
    with np.errstate(all="ignore"):
        for low, high in Program(steps, variables).enclose(*map(iv.point, point)):
            size = np.maximum(abs(low), abs(high))
            if np.any((size > _HUGE) | ((size < _TINY) & (low < high))):
                return not isinstance(error, ValueError) or "math" in str(error) or "expected a" in str(error)
    return False
