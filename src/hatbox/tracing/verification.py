"""Comparing a graph with the function that it was traced from.

The caller chooses points where the graph has its mass. But a wrong graph may have none where the function does, or be
wrong only in a narrow branch, so there is a second look: across the domain, and between the function's thresholds.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Floats
from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, walk
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.tracing.calling import Caller, inside, is_arithmetic

#: Relative, and for a log-density absolute. It leaves room for single precision and for SciPy's own error.
TOLERANCE = 2e-6
# The function may take other steps than the graph does, and round that much worse.
_WIDTHS = 16
# Relative, for a value that was evidently computed in single precision.
_SINGLE = 2e-5
# Beyond this, exact integer arithmetic that has left the range of floats may take minutes.
_COSTLY = 10_000
_HUGE, _TINY = 1e290, 1e-290
_MOST_EXTRA_POINTS = 24
# Relative to a typical value. Further out, libraries lose their accuracy and a difference is no evidence.
_NEGLIGIBLE = 1e-6


def verify(
    caller: Caller, root: Node, variables: Sequence[Node], points: Floats, log: bool, thresholds: Sequence[set[float]]
) -> None:
    if not len(points):
        return
    spread, branching = _spread(caller, points[0]), _between(thresholds, caller, points[0])
    candidates = np.array([*points, *spread, *branching])
    traced = Program([root], variables).values(*candidates.T)[0][0]
    count = len(points)
    _compare(caller, root, variables, points, traced[:count].tolist(), log)
    typical = sorted(np.fmax(traced[:count], -np.inf).tolist())[count // 2]
    least = typical + math.log(_NEGLIGIBLE) if log else typical * _NEGLIGIBLE
    # Where the graph has mass, a point that is in no branch of its own adds nothing to the first ones.
    telling = [
        i
        for i in range(count, len(candidates))
        if (i >= count + len(spread) if traced[i] > least else _exceeds(caller, candidates[i].tolist(), least))
    ]
    if telling:
        _compare(caller, root, variables, candidates[telling], traced[telling].tolist(), log)


def _spread(caller: Caller, base: Floats) -> list[list[float]]:
    """Points across the domain, with the parameters of `base`."""
    d = caller.domain.dimension
    return [point[:d] + base[d:].tolist() for point in caller.probes(caller.domain.sides)]


def _between(thresholds: Sequence[set[float]], caller: Caller, base: Floats) -> list[list[float]]:
    """Move `base` along each coordinate into each stretch between its thresholds, and onto special whole numbers."""
    moves: list[tuple[int, float]] = []
    for i, ((low, high), cuts) in enumerate(zip(caller.domain.sides, thresholds, strict=False)):
        inner = sorted(cut for cut in cuts if low < cut < high)
        places = [inside(*ends) for ends in itertools.pairwise([low, *inner, high])] if inner else []
        if caller.domain.discrete:
            whole = {round(place) for place in (*places, *inner, 0, 1, low) if abs(place) <= _COSTLY}
            places = sorted(place for place in whole if low <= place <= high)
        moves += [(i, place) for place in places]
    point = base.tolist()
    return [[*point[:i], place, *point[i + 1 :]] for i, place in moves[:: len(moves) // _MOST_EXTRA_POINTS + 1]]


def _exceeds(caller: Caller, point: Sequence[float], least: float) -> bool:
    if caller.domain.discrete and max(map(abs, point)) > _COSTLY:
        return False
    try:
        return least < caller.value(point) < math.inf
    except HatboxError:
        return False


def _compare(
    caller: Caller, root: Node, variables: Sequence[Node], points: Floats, traced: list[float], log: bool
) -> None:
    floor = TOLERANCE if log else 0.0
    repeated = False
    for point, expected in zip(points.tolist(), traced, strict=True):
        if caller.domain.discrete and max(map(abs, point)) > _COSTLY and _leaves_floats(root, variables, point):
            continue
        try:
            actual = caller.value(point)
        except HatboxError as error:
            # Where the graph is undefined too, the two agree. Whether that matters is for the bounds to say.
            if math.isnan(expected) or (is_arithmetic(error.__cause__) and _may_fail(root, variables, point, expected)):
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
        "state between calls, catch exceptions, test its argument's type, or change an array that has another name. "
        "Write it as a plain formula, or pass allow_estimate=True to use an estimated envelope"
    )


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
