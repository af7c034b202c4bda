"""A hat for a density of any shape, by interval bisection.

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
from hatbox.family.forms import Form
from hatbox.family.hats import LOG_NEGLIGIBLE, NOISE
from hatbox.family.routines import (
    CARRIED,
    DISCRETE,
    FOURTH,
    NO_ROWS,
    POINT,
    SLOPE,
    THIRD,
    VALUE,
    Recipe,
    T,
    numbered,
    prepare,
    reach,
    stack,
)
from hatbox.family.terms import Terms
from hatbox.graph import operations as op
from hatbox.graph.compiling.loops import OWNER, run
from hatbox.graph.nodes import CONSTANT, Node, variable
from hatbox.graph.special.common import unknown
from hatbox.jit import lean_kernel, step

CELL, TAIL = POINT + 1, POINT + 2
_LEFT, _RIGHT = numbered(0, 2)

# A cell from `left` to `right`, with enclosures of the log-density at both, and the logs of masses `over` and `under`
# the density. The cell with the greatest `urgency` is cut next.
RECORD = record(
    left="f8", right="f8", left_low="f8", left_high="f8", right_low="f8", right_high="f8",
    over="f8", under="f8", urgency="f8",
)  # fmt: skip
# A cell's piece of the hat, as `hats` describes it. It owns the stretch from `start` to `end` of the hat's mass, and
# the share `squeezed` of that is proven to lie under the density. With k pieces, the search for a share between i / k
# and (i + 1) / k of the mass starts at the `guide` of piece i.
PIECE = record(top="f8", far="f8", height="f8", rate="f8", fall="f8", start="f8", end="f8", squeezed="f8", guide="i8")
#: As a piece's `fall`, this says that it is a power law on a half-line: its `rate` is per unit of log|t|.
POWER = -1.0
# A row's hat is good enough when no cell has more than this many times the greatest proven mass.
_LOG_EXCESS = math.log(5.0)
# With no cells left it may be this much looser, which still keeps the mass beyond reach below 1e-9.
_LOG_WORST_EXCESS = 8.0
# A hat is of use if this share of its mass is proven to lie under the density.
_LEAST_PROVEN, _LEAST_PROVEN_IN_BOX = 2e-3, 0.1
_WAVES = frozenset({op.sin, op.cos, op.tan, op.floor})


def recipe(form: Form, with_offsets: bool) -> Recipe:
    """An offset subtracted from each basis changes only the constant, and can tighten the enclosure over a box."""
    weights = form.terms.values()
    offsets = [variable(f"the offset {i}") for i in range(len(weights) if with_offsets else 0)]
    shifted = {basis - offset: weight for basis, offset, weight in zip(form.terms, offsets, weights, strict=False)}
    smooth, shift = sums.join(shifted or form.terms), sums.join(dict(zip(offsets, weights, strict=False)))
    careful = op.either(smooth, form.across_zeros - shift) if form.across_zeros else smooth
    value, slope = op.where(form.support, careful, -np.inf), slopes.first(form.smooth, form.t) + op.jump(form.support)
    cell = [value, slope, sums.least(form.varying_slacks)]
    return Recipe([[value], cell, _tail(form, shifted or form.terms)], offsets=offsets, shift=shift)


def _tail(form: Form, terms: Terms) -> list[Node]:
    """For half-lines: the terms that do not wave for ever, their slope, that against log|x|, and the waves."""
    t, edge = form.t, op.jump(form.support)
    if all(end.op is CONSTANT and abs(end.payload) < np.inf for end in form.ends):
        return [sums.ZERO]
    waving = {each: terms[each] for each in terms if not _WAVES.isdisjoint(n.op for n in sums.dependents(each, t))}
    rest = sums.join({each: terms[each] for each in terms if each not in waving})
    slope = slopes.first(rest, t) if waving else form.far_slope or unknown(t)
    return [
        rest,
        slope + edge,
        unknown(t) if form.logarithmic else slopes.against_log(rest, t) + edge,
        sums.join(waving),
    ]


@lean_kernel
def refine(code: Ints, work: Floats, rows: int, cells: Any, pieces: Any, counts: Ints, room: int, is_box: bool) -> None:
    """Build a hat for each row of the batch, and count its pieces, or 0 on failure.

    Each row has `room` cells and pieces, one row after another. A box uses them all.
    """
    # The cells that this round has made, on either side of each cut, and each row's greatest proven mass.
    lefts, rights, proven = stack(rows, np.int64), stack(rows, np.int64), stack(rows, np.float64)
    for row in range(rows):
        counts[row], proven[row] = 0, -np.inf
    count = prepare(code, work, rows, CARRIED)
    for j in range(count):
        row = int(work[OWNER, j])
        counts[row], lefts[j] = 1, row * room
        cells[lefts[j]].left, cells[lefts[j]].right = work[T, j], work[T + 1, j]
    _evaluate(code, work, count, cells, lefts, room, _LEFT)
    _evaluate(code, work, count, cells, lefts, room, _RIGHT)
    _assess(code, work, count, cells, pieces, lefts, room, proven)
    while count:
        live, count = count, NO_ROWS
        for j in range(live):
            row = lefts[j] // room
            first, end = row * room, row * room + counts[row]
            worst, urgency = _most_urgent(cells, first, end)
            if counts[row] == room or urgency <= (-np.inf if is_box else proven[row] + _LOG_EXCESS):
                counts[row] *= _finish(code, cells, pieces, first, end, urgency, is_box)
            elif _split(code, cells[worst], cells[end]):
                lefts[count], rights[count], counts[row] = worst, end, counts[row] + 1
                count += 1
            else:
                counts[row] = 0
        _evaluate(code, work, count, cells, lefts, room, _RIGHT)
        if code[DISCRETE]:
            _evaluate(code, work, count, cells, rights, room, _LEFT)
        else:
            for j in range(count):
                cell, new = cells[lefts[j]], cells[rights[j]]
                new.left_low, new.left_high = cell.right_low, cell.right_high
        _assess(code, work, count, cells, pieces, lefts, room, proven)
        _assess(code, work, count, cells, pieces, rights, room, proven)


@step
def _ask(work: Floats, j: int, row: int, low: float, high: float) -> None:
    work[OWNER, j], work[T, j], work[T + 1, j] = row, low, high


@step
def _most_urgent(cells: Any, first: int, end: int) -> tuple[int, float]:
    worst, urgency = first, cells[first].urgency
    for k in range(first + 1, end):
        worst, urgency = (k, cells[k].urgency) if cells[k].urgency > urgency else (worst, urgency)
    return worst, urgency


@step
def _split(code: Ints, cell: Any, new: Any) -> bool:
    """Give the right part of a cell to a new one, if it can be cut."""
    middle, (lowest, highest) = hats.cut(cell.left, cell.right), reach(code)
    if code[DISCRETE]:
        middle = max(min(np.floor(middle), cell.right - 1), cell.left)
    divisible = cell.left < cell.right if code[DISCRETE] else cell.left < middle < cell.right
    new.right, new.right_low, new.right_high = cell.right, cell.right_low, cell.right_high
    cell.right, new.left = middle, middle + code[DISCRETE]
    return bool(divisible and lowest < middle < highest)


@lean_kernel
def _evaluate(code: Ints, work: Floats, count: int, cells: Any, chosen: Ints, room: int, end: int) -> None:
    """Enclose the log-density at one end of each chosen cell."""
    for j in range(count):
        t = cells[chosen[j]].left if end == _LEFT else cells[chosen[j]].right
        _ask(work, j, chosen[j] // room, t, t)
    run(code, work, code[POINT], count)
    for j in range(count):
        cell = cells[chosen[j]]
        value = (work[VALUE, j], work[VALUE + 1, j]) if abs(work[T, j]) < np.inf else (-np.inf, np.inf)
        if end == _LEFT:
            cell.left_low, cell.left_high = value
        else:
            cell.right_low, cell.right_high = value


@lean_kernel
def _assess(
    code: Ints, work: Floats, count: int, cells: Any, pieces: Any, chosen: Ints, room: int, proven: Floats
) -> None:
    """Give each chosen cell its masses, its urgency and its piece of the hat."""
    for j in range(count):
        _ask(work, j, chosen[j] // room, cells[chosen[j]].left, cells[chosen[j]].right)
    run(code, work, code[CELL], count)
    tails, unbounded = stack(count, np.int64), NO_ROWS
    for j in range(count):
        cell, row = cells[chosen[j]], int(work[OWNER, j])
        if _bound(code, work, j, cell, pieces[chosen[j]]):
            tails[unbounded], unbounded = chosen[j], unbounded + 1
        proven[row] = max(proven[row], cell.under)
        cell.urgency = -np.inf if work[THIRD, j] >= 0 else np.inf  # until the density is proven to be defined
    _bound_tails(code, work, unbounded, cells, pieces, tails, room)
    for j in range(count):
        cell = cells[chosen[j]]
        if cell.urgency < 0 and (cell.left < cell.right or cell.over == np.inf):
            cell.urgency = cell.over + max(_log_share_beyond(pieces[chosen[j]], reach(code)) - LOG_NEGLIGIBLE, 0.0)


@step
def _bound(code: Ints, work: Floats, j: int, cell: Any, piece: Any) -> bool:
    """Bound a cell by its plain enclosure and by the mean value theorem. Say whether it is a tail that needs more."""
    least, most, length = work[SLOPE, j], work[SLOPE + 1, j], cell.right - cell.left
    rise, fall = most * length if most > 0 else 0.0, -least * length if least < 0 else 0.0
    high = _lesser(work[VALUE + 1, j], _climbed(cell.left_high, rise), _climbed(cell.right_high, fall))
    low = -_lesser(-work[VALUE, j], _climbed(-cell.left_low, fall), _climbed(-cell.right_low, rise))
    log_width = math.log(length + code[DISCRETE])
    piece.top, piece.far, piece.height, piece.rate, piece.fall = cell.left, cell.right, high, 0.0, 0.0
    cell.over = high + log_width if high > -np.inf else high
    cell.under = low + log_width if length < np.inf else -np.inf
    if most * length < -2 and cell.left_high < np.inf:
        _slope_down(code, cell, piece, cell.left, cell.right, cell.left_high, -most)
    elif least * length > 2 and cell.right_high < np.inf:
        _slope_down(code, cell, piece, cell.right, cell.left, cell.right_high, least)
    else:
        return bool((cell.left == -np.inf) != (cell.right == np.inf) and high > -np.inf)
    return False


@step
def _slope_down(code: Ints, cell: Any, piece: Any, top: float, far: float, height: float, rate: float) -> None:
    piece.rate, piece.fall, mass = hats.shape(abs(far - top) + code[DISCRETE], rate, code[DISCRETE])
    piece.top, piece.far, piece.height, cell.over = top, far, height, height + math.log(mass)


@step
def _log_share_beyond(piece: Any, limits: tuple[float, float]) -> float:
    if piece.fall == POWER:
        return float((1 - piece.rate) * math.log(limits[1] / abs(piece.top)))
    return hats.log_share_beyond(piece.top, piece.far, piece.rate, limits)


@step
def _bound_tails(code: Ints, work: Floats, count: int, cells: Any, pieces: Any, chosen: Ints, room: int) -> None:
    """Bound half-lines by an exponential or a power law, where the slope allows. Waves count at their greatest."""
    heights = stack(count, np.float64)
    for j in range(count):
        top, _ = _top_and_far(cells[chosen[j]])
        _ask(work, j, chosen[j] // room, top, top)
    run(code, work, code[TAIL], count)
    for j in range(count):
        heights[j], work[T, j], work[T + 1, j] = work[VALUE + 1, j], cells[chosen[j]].left, cells[chosen[j]].right
    run(code, work, code[TAIL], count)
    for j in range(count):
        cell, piece, crest = cells[chosen[j]], pieces[chosen[j]], work[FOURTH + 1, j]
        (top, far), height = _top_and_far(cell), hats.raised(heights[j] + crest, abs(heights[j]) + abs(crest))
        rate, power = -work[SLOPE + 1, j] if far > 0 else work[SLOPE, j], min(-work[THIRD + 1, j], 1e3)
        start = math.copysign(1.0, far) * top - code[DISCRETE]
        if rate > 0 and height < np.inf:
            _slope_down(code, cell, piece, top, far, height, rate)
        elif power > 1 and start > 0 and height < np.inf:
            piece.top, piece.far, piece.rate, piece.fall = math.copysign(start, far), far, power, POWER
            piece.height = _climbed(height, power * math.log(abs(top) / start))
            cell.over = piece.height + math.log(start / (power - 1))


@step
def _top_and_far(half_line: Any) -> tuple[float, float]:
    return (half_line.left, half_line.right) if half_line.right == np.inf else (half_line.right, half_line.left)


@step
def _climbed(height: float, climb: float) -> float:
    return hats.raised(height + climb, abs(height) + climb)


@step
def _lesser(a: float, b: float, c: float) -> float:
    """NaN, from infinities of both signs, means that a bound does not apply."""
    a = b if b < a else a
    return c if c < a else a


@step
def _finish(code: Ints, cells: Any, pieces: Any, first: int, end: int, urgency: float, is_box: bool) -> bool:
    """Share out the mass of a hat, and say whether it is of use."""
    best = first
    for k in range(first + 1, end):
        best = k if cells[k].under > cells[best].under else best
    unit = cells[best].under
    if not (urgency < unit + _LOG_WORST_EXCESS and (is_box or _is_resolved(code, cells[best]))):
        return False
    total = proven = 0.0
    for k in range(first, end):
        piece, over, under = pieces[k], math.exp(cells[k].over - unit), math.exp(cells[k].under - unit)
        piece.squeezed = min(under / over, 1.0) * (1 - 1e-12) if piece.rate == 0 and over > 0 else 0.0
        piece.start, piece.end, total, proven = total, total + over, total + over, proven + under
    chosen, stride = first, total / (end - first) * (1 - 1e-12)
    for k in range(end - first):
        while chosen < end - 1 and pieces[chosen].end < k * stride:
            chosen += 1
        pieces[first + k].guide = chosen - first
    return proven > total * (_LEAST_PROVEN_IN_BOX if is_box else _LEAST_PROVEN)


@step
def _is_resolved(code: Ints, cell: Any) -> bool:
    noise = max(cell.left_high - cell.left_low, cell.right_high - cell.right_low)
    return bool(noise < NOISE and hats.resolves(cell.left, cell.right - cell.left, code[DISCRETE]))
