"""The first attempt at a run of draws, in vectors. Nearly all the time of a large request is spent here.

Philox is one long chain of dependent multiplications. Cut into three passes over a small buffer, the chains are short
enough for the processor to overlap them. The first pass shares its loop with the table look-ups for the block before,
which need other parts of the core.
"""

from typing import Any

from llvmlite import ir
from numba import types

from hatbox.engine.bits import LANES, ROUNDS, State, mix, pack, unit_terms
from hatbox.engine.lanes import FLOAT, WORD, Lanes, emitted, on_stack
from hatbox.jit import step

GROUP = 2 * LANES  # the draws that one vector of counters serves
RUN = 2**13  # the most draws in one sweep
_BLOCK = 8  # groups in the buffer, each with four vectors of state
_CUTS = 5, 8  # the rounds at which the passes meet


@step
def sweep(
    key: int, draw: int, groups: int, slot_bits: int, slots: Any, origins: Any, bases: Any, aliases: Any,
    out: Any, i: int, slow: Any,
) -> int:  # fmt: skip
    """Place whole groups of draws at `out[i:]`. They start at a multiple of GROUP and cross no multiple of RUN.

    Lists the groups that hit slow slots, each as ``group << GROUP | a bit for each draw``, and returns how many.
    """
    buffer = _buffer()
    high, taken = draw >> 32, slot_bits if slot_bits > 12 else 12
    size = groups if groups < _BLOCK else _BLOCK
    for g in range(size):
        _begin(buffer, g, key, draw + g * GROUP, high)
    done = listed = 0
    while size:
        for g in range(size):
            _continue(buffer, g, key)
        for g in range(size):
            _finish(buffer, g, key)
        for g in range(size):
            missed = _place(buffer, g, slot_bits, taken, slots, origins, bases, aliases, out, i + (done + g) * GROUP)
            slow[listed] = (done + g) << GROUP | missed
            listed += missed != 0
            _begin(buffer, g, key, draw + (done + g + _BLOCK) * GROUP, high)
        done += size
        size = groups - done if groups - done < _BLOCK else _BLOCK
    return listed


@emitted(types.CPointer(types.int64))
def slow_list(builder: ir.IRBuilder) -> ir.Value:
    """Room for what one sweep lists."""
    return on_stack(builder, RUN // GROUP)


@emitted(types.CPointer(types.uint64))
def _buffer(builder: ir.IRBuilder) -> ir.Value:
    return on_stack(builder, 4 * LANES * _BLOCK)


@emitted(types.none)
def _begin(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value, key: ir.Value, low: ir.Value, high: ir.Value) -> None:
    zero = Lanes.repeat(builder, WORD(0))
    counter = Lanes.count(builder, low), Lanes.repeat(builder, high), zero, zero
    _save(builder, buffer, g, mix(counter, Lanes.repeat(builder, key), 0, _CUTS[0]))


@emitted(types.none)
def _continue(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value, key: ir.Value) -> None:
    _save(builder, buffer, g, mix(_state(builder, buffer, g), Lanes.repeat(builder, key), *_CUTS))


@emitted(types.none)
def _finish(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value, key: ir.Value) -> None:
    _save(builder, buffer, g, pack(mix(_state(builder, buffer, g), Lanes.repeat(builder, key), _CUTS[1], ROUNDS)))


@emitted(types.int64)
def _place(
    builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value, slot_bits: ir.Value, taken: ir.Value,
    slots: ir.Value, origins: ir.Value, bases: ir.Value, aliases: ir.Value, out: ir.Value, i: ir.Value,
) -> ir.Value:  # fmt: skip
    """`propose.place` for one group. Returns a bit for each draw that hit a slow slot."""
    group, shift, missed = _group(builder, buffer, g), builder.sub(WORD(64), slot_bits), WORD(0)
    for half in range(2):
        # The words are read as scalars first. Otherwise LLVM takes the vector apart, which costs more.
        rows = [builder.lshr(builder.load(builder.gep(group, [WORD(half * LANES + n)])), shift) for n in range(LANES)]
        words = Lanes.load(builder, group, half)
        if aliases is not None:
            (alias,) = Lanes.gather(builder, aliases, rows, 1)
            x = ((words << slot_bits).if_below(alias << slot_bits, words, alias) >> shift) + builder.load(bases)
        else:
            left, width = Lanes.gather(builder, slots, rows, 2)
            number, offset = unit_terms(words, Lanes.repeat(builder, taken))
            x = left + width * (number.view(FLOAT) - offset.view(FLOAT))
            missed = builder.or_(missed, builder.shl(width.signs(), WORD(half * LANES)))
            if bases is not None:
                x = Lanes.gather(builder, bases, rows, 1)[0] + x.truncated()
            elif origins is not None:
                x = Lanes.gather(builder, origins, rows, 1)[0] + x
        x.store(builder.gep(out, [i]), half)
    return missed


def _group(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value) -> ir.Value:
    return builder.gep(buffer, [builder.mul(g, WORD(4 * LANES))])


def _state(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value) -> State:
    c0, c1, c2, c3 = (Lanes.load(builder, _group(builder, buffer, g), row) for row in range(4))
    return c0, c1, c2, c3


def _save(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value, vectors: tuple[Lanes, ...]) -> None:
    for row, vector in enumerate(vectors):
        vector.store(_group(builder, buffer, g), row)
