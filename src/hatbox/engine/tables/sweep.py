"""The first attempt at a run of draws, in vectors. Nearly all the time of a large request is spent here."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros

from hatbox.engine.bits import LANES, RUN, SPARE, seeded, sfc64
from hatbox.engine.lanes import WORD, Lanes, emitted, on_stack
from hatbox.engine.tables.propose import ATTEMPT, INDEX, place
from hatbox.jit import step


@step
def sweep(key: int, draw: int, count: int, layout: Any, out: Any, i: int, queue: Any, waiting: int) -> int:
    """Place `count` draws of one run at `out[i:]`. Those in slow slots join the queue, whose new length is returned."""
    slot_bits, slots, origins, bases, aliases = layout
    words, marks, skipped = _room_for_words(), _cleared_marks(), draw % RUN
    _write_words(words, key, draw - skipped, (skipped + count + LANES - 1) // LANES)
    whole, shared = count - count % LANES, _is_shared(bases)
    for j in range(0, whole, LANES):
        _place(words, skipped, j, slot_bits, slots, origins, bases, shared, aliases, out, i, marks)
    for j in range(whole, count):
        if not place(words[skipped + j], slot_bits, slots, origins, bases, aliases, out, i + j):
            marks[j >> 6] |= 1 << (j & 63)
    for n in range((count + 63) >> 6):
        slow = marks[n]
        while slow:
            queue[waiting, INDEX], queue[waiting, ATTEMPT] = i + 64 * n + trailing_zeros(slow), 0
            waiting += 1
            slow ^= 1 << trailing_zeros(slow)
    return waiting


@step
def _is_shared(bases: Any) -> bool:
    if bases is None:
        return False
    return len(bases) == 1


@emitted(types.CPointer(types.uint64))
def _room_for_words(builder: ir.IRBuilder) -> ir.Value:
    return on_stack(builder, RUN)


@emitted(types.CPointer(types.int64))
def _cleared_marks(builder: ir.IRBuilder) -> ir.Value:
    """A bit for each draw of a run, to be set if it is slow. Branching on each at once would stall the look-ups."""
    marks = on_stack(builder, RUN // 64)
    cgutils.memset(builder, marks, WORD(RUN // 8), 0)
    return marks


@emitted(types.none)
def _write_words(builder: ir.IRBuilder, words: ir.Value, key: ir.Value, first: ir.Value, steps: ir.Value) -> None:
    """Write the words of a run, as far as `steps` of each of its streams."""
    state = seeded(Lanes.repeat(builder, key), Lanes.count(builder, first))
    variables = [cgutils.alloca_once_value(builder, part.vector) for part in state]
    with cgutils.for_range(builder, steps) as loop:
        a, b, c, count = (Lanes(builder, builder.load(variable)) for variable in variables)
        word, state = sfc64((a, b, c, count))
        word.store(builder.gep(words, [builder.mul(loop.index, WORD(LANES))]), 0)
        for variable, part in zip(variables, state, strict=True):
            builder.store(part.vector, variable)


@emitted(types.none)
def _place(
    builder: ir.IRBuilder, buffer: ir.Value, skipped: ir.Value, j: ir.Value, slot_bits: ir.Value,
    slots: ir.Value, origins: ir.Value, bases: ir.Value, shared: ir.Value, aliases: ir.Value,
    out: ir.Value, i: ir.Value, marks: ir.Value,
) -> None:  # fmt: skip
    """`propose.place` for the LANES draws from the j-th on."""
    first, target = builder.gep(buffer, [builder.add(skipped, j)]), builder.gep(out, [builder.add(i, j)])
    shift = builder.sub(WORD(64), slot_bits)
    # The words are read as scalars first. Otherwise LLVM takes the vector apart, which costs more.
    rows = [builder.lshr(builder.load(builder.gep(first, [WORD(n)])), shift) for n in range(LANES)]
    words = Lanes.load(builder, first, 0)
    if aliases is not None:
        (alias,) = Lanes.gather(builder, aliases, rows, 1)
        x = (words << slot_bits).if_below(alias << slot_bits, words, alias) >> shift
    else:
        left, width = Lanes.gather(builder, slots, rows, 2)
        taken = builder.select(builder.icmp_signed(">", slot_bits, WORD(int(SPARE))), slot_bits, WORD(int(SPARE)))
        x = left + width * words.unit(taken)
        x = x if bases is None else x.truncated()
        slow = width.signs()
        builder.store(slow, builder.gep(builder.bitcast(marks, slow.type.as_pointer()), [builder.udiv(j, WORD(LANES))]))
    if bases is None:
        (x if origins is None else x + Lanes.gather(builder, origins, rows, 1)[0]).store(target, 0)
        return
    with builder.if_else(shared) as (one_base, many_bases):
        with one_base:
            (x + builder.load(bases)).store(target, 0)
        with many_bases:
            (x + Lanes.gather(builder, bases, rows, 1)[0]).store(target, 0)
