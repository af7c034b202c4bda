"""Adaptive rejection sampling, with a fresh hat for each row.

Gilks and Wild, "Adaptive rejection sampling for Gibbs sampling", Applied Statistics 41 (1992).

Intervals first prove that the row's log-density is concave on its whole domain. Every tangent then lies above it. The
search for good points runs in floats and affects only speed; the tangents themselves are enclosed in intervals.
"""

import math
from typing import Any

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.envelope.outline import record
from hatbox.family import hats, slopes
from hatbox.family import terms as sums
from hatbox.family.balls import BallWriter
from hatbox.family.forms import Form
from hatbox.family.hats import DONE, LOG_NEGLIGIBLE, NOISE, PENDING, PIECE, STATE, cut
from hatbox.family.routines import (
    DISCRETE,
    FIRST,
    LAST,
    POINT,
    WHOLE,
    WORK_SIZE,
    Recipe,
    Routine,
    load,
    prepare,
    run,
    stack,
)
from hatbox.family.terms import ONE, least
from hatbox.graph.compiling import Writer
from hatbox.graph.nodes import Node, constant
from hatbox.graph.operations import exp
from hatbox.jit import lean_kernel, step

TANGENT, GUIDE = POINT + 1, POINT + 2

# At `place` the log-density is at most `value`, and its slope lies between `least` and `most`.
_LINE = record(place="f8", value="f8", least="f8", most="f8")
_MOST_LINES = 16
_MOST_STEPS = 200
_MOST_ATTEMPTS = 200
# A new tangent costs as much as a few attempts, so the first rejections add none.
_PATIENCE = 3
# A tangent's slope times its distance from the mode is best at 1. Between these the acceptance has a fixed lower bound.
_FLATTEST, _STEEPEST = 0.3, 3.0


def recipe(form: Form) -> Recipe:
    derivatives = [form.smooth]
    for _ in range(3):
        derivatives.append(slopes.derivative(derivatives[-1], form.t))
    point, tangent = Routine(derivatives[:1], BallWriter), Routine(derivatives[:2], BallWriter)
    guide = Routine([*derivatives[1:], constant(_is_solvable(derivatives[2], form.t))], Writer)
    return Recipe([point, tangent, guide], whole=concavity(form))


def _is_solvable(curvature: Node, t: Node) -> bool:
    """Whether it is a constant or an exponential, as that of a normal or a gamma density. One step finds that mode."""
    basis, *others = sums.collect(curvature, t) or [ONE]
    return not others and (basis is ONE or (basis.op is exp and sums.linear_slope(basis.args[0], t) is not None))


def concavity(form: Form) -> Node:
    """A slack that is not negative where the log-density is finite and concave."""
    return least([-slopes.second(form.smooth, form.t), *form.varying_slacks, form.support - 1])


@lean_kernel
def draw(code: Ints, key: int, start: int, rows: Floats, report: Floats) -> int:
    """Draw for each pending row that is log-concave. Return how many rows are not done."""
    work, lines, pieces = stack(code[WORK_SIZE], np.float64), stack(_MOST_LINES, _LINE), stack(_MOST_LINES, PIECE)
    left = count = 0
    for i in range(report.shape[1]):
        if report[STATE, i] == PENDING:
            if not (load(rows, i, work) and count):
                count = _first_lines(code, work, lines)
                count = count if count and _build(code, work, lines, count, pieces) else 0
            if count and _adapt(code, work, lines, count, pieces, key, start + i, report, i):
                count = 0  # the same row may come next, and must not profit from these rejections
        left += report[STATE, i] != DONE
    return left


@step
def _adapt(
    code: Ints, work: Floats, lines: Any, count: int, pieces: Any, key: int, index: int, report: Floats, i: int
) -> bool:
    """Make attempts, adding a tangent at each rejected point. Return whether the hat has changed."""
    for attempt in range(_MOST_ATTEMPTS):
        t, level = hats.point_under(code, pieces, count, key, index, attempt)
        if hats.decide(code, work, t, level, report, i):
            return attempt > _PATIENCE
        if attempt >= _PATIENCE and count < _MOST_LINES and _touch(code, work, t, lines[count]):
            count = _insert(lines, count)
            if not _build(code, work, lines, count, pieces):
                break
    return True


@step
def _insert(lines: Any, count: int) -> int:
    """Move the line after the last into its place."""
    for k in range(count, 0, -1):
        a, b = lines[k - 1], lines[k]
        if a.place > b.place:
            a.place, a.value, a.least, a.most, b.place, b.value, b.least, b.most = (
                b.place, b.value, b.least, b.most, a.place, a.value, a.least, a.most,
            )  # fmt: skip
    return count + 1


@step
def _touch(code: Ints, work: Floats, t: float, line: Any) -> bool:
    """Enclose the tangent at t, and say whether it is of any use."""
    run(code[TANGENT], work, t, t)
    line.place, line.value, line.least, line.most = t, work[1], work[2], work[3]
    return bool(work[1] - work[0] < NOISE and work[3] - work[2] < np.inf)


@step
def _first_lines(code: Ints, work: Floats, lines: Any) -> int:
    """Prove the row concave, and find a tangent on each side of its mode. Return how many, or 0 on failure."""
    if not (prepare(code, work) and work[WHOLE] >= 0):
        return 0
    first, last = work[FIRST], work[LAST]
    if first == last:
        return int(_touch(code, work, first, lines[0]))
    mode, scale = _find_mode(code, work)
    count = 0
    for direction, room in (-1.0, mode - first), (1.0, last - mode):
        if room != 0:
            if not _flank(code, work, mode, direction, scale, room, lines[count]):
                return 0
            count += 1
    return count


@step
def _find_mode(code: Ints, work: Floats) -> tuple[float, float]:
    """A point near the mode, and a guess at the scale there. Each step solves ``slope = a + b * exp(k * t)``."""
    first, last = low, high = work[FIRST], work[LAST]
    t, rise, fall = cut(low, high), np.inf, np.inf
    for count in range(_MOST_STEPS):
        run(code[GUIDE], work, t, t)
        slope, bend, third, is_solvable = work[0], abs(work[1]), work[2], work[3]
        if slope == 0 or slope * slope < 0.1 * bend < np.inf or (t == last if slope > 0 else t == first):
            return t, 1 / (abs(slope) + math.sqrt(bend))
        if slope > 0:
            low, rise = t, slope
        else:
            high, fall = t, -slope
        if (high - low) * max(rise, fall) < 1:
            return t, 1 / min(rise, fall)
        # The curvature at the solution, over that here, less 1.
        move, growth = slope / bend, -third * slope / (bend * bend)
        if abs(growth) > 1e-3 and growth > -1:
            move = math.log(1 + growth) * (-bend / third)
        following = min(max(t + move, first), last)
        is_close = abs(growth) < 0.05 and slope * slope < 25 * bend
        if low < following < high and (is_close or (is_solvable and -0.999999 < growth < 1e9)):
            return following, 1 / math.sqrt(bend * (1 + growth))
        untried = (following == first and rise == np.inf) or (following == last and fall == np.inf)
        trusted = (low < following < high or untried) and following != t and (count < 6 or count % 2 == 1)
        t = following if trusted and abs(following) < np.inf else cut(low, high)
        if not low <= t <= high or abs(t) == np.inf:
            break
    return t, 1.0


@step
def _flank(code: Ints, work: Floats, mode: float, direction: float, distance: float, room: float, line: Any) -> bool:
    """Find a tangent on one side that is neither too flat nor too steep."""
    distance = min(distance if 0 < distance < np.inf else 1.0, room / 2)
    too_near, too_far, stride = 0.0, np.inf, 2.0
    for _ in range(_MOST_STEPS // 4):
        useful = _touch(code, work, mode + direction * distance, line)
        steepness = -direction * line.least * distance
        if useful and steepness <= _STEEPEST and (steepness >= _FLATTEST or distance == room / 2):
            return hats.resolves(code, mode, distance)
        if useful and steepness < _FLATTEST:
            too_near = distance
        elif useful and distance < 1.2 * too_near:  # a kink lies between the two
            return hats.resolves(code, mode, distance)
        else:
            too_far = distance
        if too_near > 0 and too_far < np.inf:
            distance = math.sqrt(too_near) * math.sqrt(too_far) if too_far > 1.1 * too_near else too_far
        else:
            distance, stride = min(distance * stride if too_near else distance / stride, room / 2), min(stride**2, 1e30)
    return False


@lean_kernel
def _build(code: Ints, work: Floats, lines: Any, count: int, pieces: Any) -> bool:
    """Give each tangent a piece of the domain, and say whether the hat is finite. Any division would be valid."""
    discrete, left, highest = code[DISCRETE], work[FIRST], -np.inf
    for k in range(count):
        line, right = lines[k], work[LAST]
        if k < count - 1:
            right = _crossing(line, lines[k + 1])
            right = np.floor(right) if discrete else right
        # One bound on the slope holds on each side. The shorter side pays for the difference.
        behind, ahead = line.place - left, right - line.place
        slope = line.most if ahead > behind else line.least
        allowance = (line.most - line.least) * max(min(behind, ahead), 0.0)
        top, far = (left, right) if slope < 0 else (right, left)
        climb = slope * (top - line.place)
        height = hats.raised(line.value + allowance + climb, abs(line.value) + abs(climb))
        extent = hats.shape(pieces[k], top, far, height, abs(slope), discrete)
        if not (extent < np.inf and height < np.inf and hats.log_share_beyond(code, pieces[k]) < LOG_NEGLIGIBLE):
            return False
        pieces[k].end = extent if left <= right else 0.0
        highest = max(highest, height) if left <= right else highest
        left = max(left, right + discrete)
    total = 0.0
    for k in range(count):
        piece = pieces[k]
        mass = piece.end * (math.exp(piece.height - highest) if piece.height < highest else 1.0)
        piece.start, piece.end, total = total, total + mass, total + mass
    return 0 < total < np.inf


@step
def _crossing(a: Any, b: Any) -> float:
    width = b.place - a.place
    offset = (b.value - a.value - b.least * width) / (a.least - b.least)
    return float(min(a.place + offset, b.place) if offset > 0 else a.place)
