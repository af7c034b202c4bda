"""A hat for a density of any shape, by interval bisection in compiled code.

The cell with most mass under its hat is cut in two, until the proven mass under the density is comparable. The inputs
may be one row, or a whole box of parameters.
"""

import math
from typing import Any

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.envelope.outline import record
from hatbox.family import hats, slopes
from hatbox.family import terms as sums
from hatbox.family.balls import BallWriter
from hatbox.family.enclosing import SpanWriter
from hatbox.family.forms import Form
from hatbox.family.hats import DONE, LOG_NEGLIGIBLE, NOISE, PENDING, PIECE, POWER, STATE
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
    reach,
    run,
    stack,
)
from hatbox.family.terms import Terms
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, variable
from hatbox.graph.special.common import unknown
from hatbox.jit import lean_kernel, step

CELL, TAIL, VALIDITY = range(POINT + 1, POINT + 4)

# A cell from `left` to `right`, with enclosures of the log-density at both, and the logs of masses `over` and `under`
# the density. The cell with the greatest `urgency` is cut next.
RECORD = record(
    left="f8", right="f8", left_low="f8", left_high="f8", right_low="f8", right_high="f8",
    over="f8", under="f8", urgency="f8",
)  # fmt: skip
_MOST_CELLS = 512
_MOST_ATTEMPTS = 20_000
# A row's hat is good enough when no cell has more than this many times the greatest proven mass.
_LOG_EXCESS = math.log(2.0)
# With no cells left it may be this much looser, which still keeps the mass beyond reach below 1e-9.
_LOG_WORST_EXCESS = 8.0
_LEAST_SQUEEZED = 2e-3
_WAVES = frozenset({op.sin, op.cos, op.tan, op.floor})


def recipe(form: Form, with_offsets: bool, linear: bool) -> Recipe:
    """An offset subtracted from each basis changes only the constant, and can tighten the enclosure over a box."""
    t, weights, slack = form.t, form.terms.values(), sums.least(form.varying_slacks)
    offsets = [variable(f"the offset {i}") for i in range(len(weights) if with_offsets else 0)]
    shifted = {basis - offset: weight for basis, offset, weight in zip(form.terms, offsets, weights, strict=False)}
    smooth, shift = sums.join(shifted or form.terms), sums.join(dict(zip(offsets, weights, strict=False)))
    careful = op.either(smooth, form.across_zeros - shift) if form.across_zeros else smooth
    cell = [op.where(form.support, careful, -np.inf), slopes.first(form.smooth, t) + op.jump(form.support)]
    tail = _tail(form, shifted or form.terms, linear)
    point = Routine([op.where(form.support, smooth, -np.inf)], BallWriter)
    return Recipe([point, *[Routine(each, SpanWriter) for each in (cell, tail, [slack])]], slack, offsets, shift)


def _tail(form: Form, terms: Terms, linear: bool) -> list[Node]:
    """For half-lines: the terms that wave for ever, the others, their slope, and in x their slope against log|x|."""
    t, edge = form.t, op.jump(form.support)
    if all(end.op is CONSTANT and abs(end.payload) < np.inf for end in form.ends):
        return [sums.ZERO]
    waving = {each: terms[each] for each in terms if not _WAVES.isdisjoint(n.op for n in sums.dependents(each, t))}
    rest = sums.join({each: terms[each] for each in terms if each not in waving})
    slope = slopes.first(rest, t) if waving else form.far_slope or unknown(t)
    return [sums.join(waving), rest, slope + edge, slopes.against_log(rest, t) + edge if linear else unknown(t)]


@lean_kernel
def draw(code: Ints, key: int, start: int, rows: Floats, report: Floats) -> int:
    """Draw for each pending row for which a hat is found. Return how many rows are not done."""
    work, cells, pieces = stack(code[WORK_SIZE], np.float64), stack(_MOST_CELLS, RECORD), stack(_MOST_CELLS, PIECE)
    work[:] = 0.0
    left, count = 0, -1
    for i in range(report.shape[1]):
        if report[STATE, i] == PENDING:
            if not load(rows, i, work) or count < 0:
                count = refine(code, work, cells, pieces, False)
            for attempt in range(_MOST_ATTEMPTS if count else 0):
                t, level = hats.point_under(code, pieces, count, key, start + i, attempt)
                if hats.decide(code, work, t, level, report, i):
                    break
        left += report[STATE, i] != DONE
    return left


@lean_kernel
def refine(code: Ints, work: Floats, cells: Any, pieces: Any, is_box: bool) -> int:
    """Build a hat, and return its number of pieces, or 0 on failure. A box gets all the pieces there is room for."""
    if not prepare(code, work):
        return 0
    whole = cells[0]
    whole.left, whole.right = work[FIRST], work[LAST]
    whole.left_low, whole.left_high = _value(code, work, whole.left)
    whole.right_low, whole.right_high = _value(code, work, whole.right)
    _assess(code, work, whole, pieces[0])
    count = 1
    while True:
        worst = best = 0
        for k in range(1, count):
            worst = k if cells[k].urgency > cells[worst].urgency else worst
            best = k if cells[k].under > cells[best].under else best
        urgency, goal = cells[worst].urgency, -np.inf if is_box else cells[best].under + _LOG_EXCESS
        if urgency <= goal or count == len(cells):
            break
        if not _split(code, work, cells[worst], cells[count], pieces[worst], pieces[count]):
            return 0
        count += 1
    if not (urgency < cells[best].under + _LOG_WORST_EXCESS and (is_box or _is_resolved(code, cells[best]))):
        return 0
    return count if _weigh(cells, pieces, count, cells[best].under) > _LEAST_SQUEEZED else 0


@step
def _value(code: Ints, work: Floats, t: float) -> tuple[float, float]:
    return hats.enclose(code, work, t) if abs(t) < np.inf else (-np.inf, np.inf)


@step
def _split(code: Ints, work: Floats, cell: Any, new: Any, piece: Any, new_piece: Any) -> bool:
    middle, (lowest, highest) = hats.cut(cell.left, cell.right), reach(code)
    if code[DISCRETE]:
        middle = max(min(np.floor(middle), cell.right - 1), cell.left)
    divisible = cell.left < cell.right if code[DISCRETE] else cell.left < middle < cell.right
    if not (divisible and lowest < middle < highest):
        return False
    new.right, new.right_low, new.right_high = cell.right, cell.right_low, cell.right_high
    cell.right, new.left = middle, middle + code[DISCRETE]
    cell.right_low, cell.right_high = new.left_low, new.left_high = _value(code, work, middle)
    if code[DISCRETE]:
        new.left_low, new.left_high = _value(code, work, new.left)
    _assess(code, work, cell, piece)
    _assess(code, work, new, new_piece)
    return True


@lean_kernel
def _assess(code: Ints, work: Floats, cell: Any, piece: Any) -> None:
    """Bound a cell by its plain enclosure and by the mean value theorem, and give it a piece of the hat."""
    run(code[CELL], work, cell.left, cell.right)
    low, high, least, most = work[0], work[1], work[2], work[3]
    length = cell.right - cell.left
    rise, fall = most * length if most > 0 else 0.0, -least * length if least < 0 else 0.0
    high = _lesser(high, _climbed(cell.left_high, rise), _climbed(cell.right_high, fall))
    low = -_lesser(-low, _climbed(-cell.left_low, fall), _climbed(-cell.right_low, rise))
    log_width = math.log(hats.shape(piece, cell.left, cell.right, high, 0.0, code[DISCRETE]))
    cell.over = high + log_width if high > -np.inf else high
    cell.under = low + log_width if length < np.inf else -np.inf
    if most * length < -2 and cell.left_high < np.inf:
        _slope_down(code, cell, piece, cell.left, cell.right, cell.left_high, -most)
    elif least * length > 2 and cell.right_high < np.inf:
        _slope_down(code, cell, piece, cell.right, cell.left, cell.right_high, least)
    elif length == np.inf and high > -np.inf:
        _half_line(code, work, cell, piece)
    settled = length == 0 and high < np.inf
    cell.urgency = -np.inf if settled else cell.over + max(hats.log_share_beyond(code, piece) - LOG_NEGLIGIBLE, 0.0)
    if not work[WHOLE] >= 0:
        run(code[VALIDITY], work, cell.left, cell.right)
        cell.urgency = cell.urgency if work[0] >= 0 else np.inf


@step
def _slope_down(code: Ints, cell: Any, piece: Any, top: float, far: float, height: float, rate: float) -> None:
    cell.over = height + math.log(hats.shape(piece, top, far, height, rate, code[DISCRETE]))


@step
def _half_line(code: Ints, work: Floats, cell: Any, piece: Any) -> None:
    """Bound a tail by an exponential or a power law, if its slope allows. Waves count with their greatest value."""
    top, far = (cell.left, cell.right) if cell.right == np.inf else (cell.right, cell.left)
    if abs(top) == np.inf:
        return
    run(code[TAIL], work, top, top)
    height = work[3]
    run(code[TAIL], work, cell.left, cell.right)
    height = hats.raised(height + work[1], abs(height) + abs(work[1]))
    rate, power = -work[5] if far > 0 else work[4], min(-work[7], 1e3)
    start = math.copysign(1.0, far) * top - code[DISCRETE]
    if rate > 0 and height < np.inf:
        _slope_down(code, cell, piece, top, far, height, rate)
    elif power > 1 and start > 0 and height < np.inf:
        piece.top, piece.far, piece.rate, piece.fall = math.copysign(start, far), far, power, POWER
        piece.height = _climbed(height, power * math.log(abs(top) / start))
        cell.over = piece.height + math.log(start / (power - 1))


@step
def _climbed(height: float, climb: float) -> float:
    return hats.raised(height + climb, abs(height) + climb)


@step
def _lesser(a: float, b: float, c: float) -> float:
    """NaN, from infinities of both signs, means that a bound does not apply."""
    a = b if b < a else a
    return c if c < a else a


@step
def _is_resolved(code: Ints, cell: Any) -> bool:
    noise = max(cell.left_high - cell.left_low, cell.right_high - cell.right_low)
    return bool(noise < NOISE and hats.resolves(code, cell.left, cell.right - cell.left))


@step
def _weigh(cells: Any, pieces: Any, count: int, unit: float) -> float:
    """Share out the hat's mass, and return the share of it that is proven to lie under the density."""
    total = proven = 0.0
    for k in range(count):
        piece, mass = pieces[k], math.exp(cells[k].over - unit)
        flat = piece.rate == 0 and mass > 0
        piece.squeezed = math.exp(cells[k].under - cells[k].over) * (1 - 1e-12) if flat else 0.0
        piece.start, piece.end, total = total, total + mass, total + mass
        proven += mass * piece.squeezed if flat else math.exp(cells[k].under - unit)
    return proven / total
