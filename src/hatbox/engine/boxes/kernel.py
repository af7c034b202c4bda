"""Proposals from a table of boxes, in vectors.

Each stage runs over a whole batch, so that the processor can overlap its long chains of arithmetic. The stages meet in
a buffer with a column for each proposal. An attempt's words are those of Philox from block 1 on: one for the box, one
for the height, and one for each side.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float64, int64, uint64

from hatbox.arrays import Bools, Floats, Ints
from hatbox.engine.bits import LANES
from hatbox.engine.boxes.steps import SLACK, along_side, fall, is_squeezed
from hatbox.engine.lanes import FLOAT, WORD, Lanes, emitted, on_stack
from hatbox.envelope.boxes.table import GAP, MOST_SIDES, PEAK, PER_SIDE, SAGS
from hatbox.jit import lean_kernel, step

_LOW = 2**32 - 1
# Not a power of two, at which the rows of the buffer would share their places in the cache.
_BATCH = 15 * LANES
# Where the rows of the buffer start. A word gives way to a uniform number, a coordinate, or the place of a box in the
# table, counted in sides.
_DRAW, _FALLEN, _GAP, _BOX, _HEIGHT, _SIDES = range(0, 6 * _BATCH, _BATCH)


@lean_kernel
def propose(
    key: int, start: int, draws: Ints, rows: Ints, attempt: int, most_attempts: int,
    out: Floats, listed_rows: Ints, listed: Floats,
    slot_bits: int, aliases: Any, boxes: Floats, placement: Floats, limits: Floats,
) -> tuple[int, int, int]:  # fmt: skip
    """Make attempts at some `rows` of `out`, which are the draws ``start + draws``, until the squeeze accepts one.

    Those that it does not accept are listed, each as a column: the point, then the logarithms of the height that the
    density has to reach, of the hat, and of the squeeze. Returns how many attempts were made, where the columns of the
    last begin, and where they end.
    """
    buffer, d = _buffer(), out.shape[1]
    made = begin = end = 0
    while len(rows) and made < most_attempts and end + len(rows) <= len(listed_rows):
        begin = end
        for first in range(0, len(rows), _BATCH):
            n = min(_BATCH, len(rows) - first)
            batch = rows[first : first + n]
            for i in range(n):
                buffer[_DRAW + i] = int64(start + draws[uint64(batch[i])]).view(float64)
            _fill_buffer(buffer, n, d, key, attempt + made, slot_bits, aliases, boxes, boxes.shape[1], placement)
            for side in range(d):
                low, high = limits[0, side], limits[1, side]  # rounding can carry a point just past them
                for i in range(n):
                    out[uint64(batch[i]), side] = min(max(buffer[_SIDES + side * _BATCH + i], low), high)
            end = _list_undecided(buffer, d, boxes, batch, listed_rows, listed, end)
        rows, made = listed_rows[begin:end], made + 1
    return made, begin, end


@step
def _list_undecided(buffer: Any, d: int, boxes: Floats, rows: Ints, listed_rows: Ints, listed: Floats, end: int) -> int:
    n = len(rows)
    for group in range(0, n, 64):
        marks = _marks(buffer, group, min(n - group, 64))
        while marks:
            i = group + trailing_zeros(marks)
            marks &= marks - 1
            u, gap = buffer[_HEIGHT + i], buffer[_GAP + i]
            if i < n and not is_squeezed(u, gap):
                hat = boxes.flat[PER_SIDE * (float64(buffer[_BOX + i]).view(int64) + d) + PEAK] - buffer[_FALLEN + i]
                for side in range(d):
                    listed[side, end] = buffer[_SIDES + side * _BATCH + i]
                listed[d, end], listed[d + 1, end], listed[d + 2, end] = hat - fall(u), hat, hat - gap
                listed_rows[end] = rows[i]
                end += 1
    return end


@lean_kernel
def settle(
    reached: Bools, last: int, listed_rows: Ints, listed: Floats, limits: Floats, out: Floats, done: Bools
) -> tuple[int, int, int]:
    """Give each row the first of its listed points at which the density `reached` the height, and mark it `done`.

    Rows that fail from column `last` on move to the front of the list. Returns their number, and those of the
    evaluations and rejections. Attempts after an accepted one do not count, so that counts do not depend on batches.
    """
    waiting = evaluations = rejections = 0
    for k in range(len(reached)):
        row = listed_rows[k]
        if done[row]:
            continue
        evaluations += 1
        if reached[k]:
            done[row] = True
            for side in range(out.shape[1]):
                out[row, side] = min(max(listed[side, k], limits[0, side]), limits[1, side])
        else:
            rejections += 1
            listed_rows[waiting] = row
            waiting += k >= last
    return waiting, evaluations, rejections


@emitted(types.CPointer(types.float64))
def _buffer(builder: ir.IRBuilder) -> ir.Value:
    return on_stack(builder, _SIDES + MOST_SIDES * _BATCH, FLOAT)


class _Group:
    """LANES columns of the buffer, in code that is being compiled."""

    def __init__(self, builder: ir.IRBuilder, buffer: ir.Value, column: ir.Value) -> None:
        self.builder, self._first = builder, builder.gep(buffer, [column])

    def __getitem__(self, row: int | ir.Value) -> Lanes:
        return Lanes.load(self.builder, self._at(row), 0)

    def __setitem__(self, row: int | ir.Value, lanes: Lanes) -> None:
        lanes.view(FLOAT).store(self._at(row), 0)

    def words(self, row: int) -> list[ir.Value]:
        """As scalars, for addresses. Taking a vector apart would cost more."""
        return [self.builder.bitcast(self.builder.load(self._at(row + n)), WORD) for n in range(LANES)]

    def uniforms(self, row: int | ir.Value) -> Lanes:
        return self[row].view(WORD).unit()

    def _at(self, row: int | ir.Value) -> ir.Value:
        return self.builder.gep(self._first, [WORD(row) if isinstance(row, int) else row])


@emitted(types.none)
def _fill_buffer(
    builder: ir.IRBuilder, buffer: ir.Value, n: ir.Value, d: ir.Value, key: ir.Value, attempt: ir.Value,
    slot_bits: ir.Value, aliases: ir.Value, boxes: ir.Value, width: ir.Value, placement: ir.Value,
) -> None:  # fmt: skip
    """Make a proposal for each of the first n draws in the buffer. Spare lanes work on whatever it holds."""

    def groups() -> Iterator[_Group]:
        with cgutils.for_range_slice(builder, WORD(0), n, WORD(LANES)) as (column, _):
            yield _Group(builder, buffer, column)

    def plus(base: int | ir.Value, count: ir.Value, size: int) -> ir.Value:
        return builder.add(WORD(base) if isinstance(base, int) else base, builder.mul(count, WORD(size)))

    def fields(group: _Group, column: ir.Value, count: int) -> list[Lanes]:
        rows = [builder.mul(start, WORD(PER_SIDE // count)) for start in group.words(_BOX)]
        return Lanes.gather(builder, builder.gep(boxes, [column]), rows, count)

    with cgutils.for_range(builder, builder.udiv(builder.add(d, WORD(3)), WORD(2))) as block:
        for group in groups():
            words = group[_DRAW].view(WORD).philox(key, attempt, builder.add(block.index, WORD(1)))
            group[plus(_BOX, block.index, 2 * _BATCH)], group[plus(_HEIGHT, block.index, 2 * _BATCH)] = words
    for group in groups():
        sides_in_a_row = builder.and_(builder.udiv(width, WORD(PER_SIDE)), WORD(_LOW))
        group[_BOX] = (_chosen_boxes(group, slot_bits, aliases) & _LOW) * sides_in_a_row
        group[_HEIGHT] = group.uniforms(_HEIGHT)
    for group in groups():
        (group[_GAP],), group[_FALLEN] = fields(group, plus(GAP, d, PER_SIDE), 1), Lanes.repeat(builder, FLOAT(0))
    with cgutils.for_range(builder, d) as side:
        row, sag = plus(_SIDES, side.index, _BATCH), builder.add(plus(SAGS, d, PER_SIDE), side.index)
        first = plus(0, side.index, PER_SIDE)
        for group in groups():
            group[row] = group.uniforms(row) * fields(group, builder.add(first, WORD(2)), 1)[0]
        for group in groups():
            group[row] = fall(group[row])
        for group in groups():
            group[_FALLEN] += group[row]
            group[row], sagged = along_side(group[row], *fields(group, first, PER_SIDE), *fields(group, sag, 1))
            group[_GAP] += sagged
    # The placement is lower triangular, so it can be applied in place from the last side back.
    with cgutils.for_range(builder, d) as count:
        last = builder.sub(builder.sub(d, WORD(1)), count.index)
        factors, row = builder.gep(placement, [builder.mul(last, builder.add(d, WORD(1)))]), plus(_SIDES, last, _BATCH)
        diagonal, centre = (builder.load(builder.gep(factors, [k])) for k in (last, d))
        for group in groups():
            group[row] = group[row] * diagonal + centre
        with cgutils.for_range(builder, last) as other:
            factor = builder.load(builder.gep(factors, [other.index]))
            with builder.if_then(builder.fcmp_ordered("!=", factor, FLOAT(0))):
                for group in groups():
                    group[row] += group[plus(_SIDES, other.index, _BATCH)] * factor


def _chosen_boxes(group: _Group, slot_bits: ir.Value, aliases: ir.Value) -> Lanes:
    builder, words = group.builder, group[_BOX].view(WORD)
    shift = builder.sub(WORD(64), slot_bits)
    (alias,) = Lanes.gather(builder, aliases, [builder.lshr(word, shift) for word in group.words(_BOX)], 1)
    chosen: Lanes = (words << slot_bits).if_below(alias << slot_bits, words, alias) >> shift
    return chosen


@emitted(types.int64)
def _marks(builder: ir.IRBuilder, buffer: ir.Value, first: ir.Value, n: ir.Value) -> ir.Value:
    """A bit for each of up to 64 proposals that `is_squeezed` may not accept."""
    marks = cgutils.alloca_once_value(builder, WORD(0))
    with cgutils.for_range_slice(builder, WORD(0), n, WORD(LANES)) as (column, _):
        group = _Group(builder, buffer, builder.add(first, column))
        # As words, a NaN of either sign is above every height.
        u, gap = group[_HEIGHT].view(WORD), (group[_GAP] + 2 * SLACK).view(WORD)
        signs = builder.zext(u.if_below(gap, u | 2**63, u).signs(), WORD)
        builder.store(builder.or_(builder.load(marks), builder.shl(signs, column)), marks)
    return builder.load(marks)
