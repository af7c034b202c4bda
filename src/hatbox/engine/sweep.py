"""The first attempt at a run of draws, in vectors. Nearly all the time of a large request is spent here.

Philox is one long chain of dependent multiplications. Cut into three passes over a small buffer, the chains are short
enough for the processor to overlap them. The first pass shares its loop with the table look-ups for the block before,
which need other parts of the core.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hatbox.engine.bits import LANES, ROUNDS, State, mix, pack, unit_terms
from hatbox.engine.lanes import FLOAT, WORD, Lanes, emitted, on_stack
from hatbox.jit import step

GROUP = 2 * LANES  # the draws that one vector of counters serves
RUN = 2**13  # the most draws in one sweep
_BLOCK = 8  # groups in the buffer, each with four vectors of state
_CUTS = ROUNDS // 2, ROUNDS - 2  # the rounds at which the passes meet


@step
def sweep(
    key: int, draw: int, groups: int, slot_bits: int, slots: Any, origins: Any, bases: Any, aliases: Any,
    slow_slots: int, out: Any, i: int, slow: Any,
) -> int:  # fmt: skip
    """Place whole groups of draws at `out[i:]`. They start at a multiple of GROUP and cross no multiple of RUN.

    Lists the groups that hit slow slots, each as ``group << GROUP | a bit for each draw``, and returns how many.
    """
    buffer = _buffer()
    high, taken = draw >> 32, slot_bits if slot_bits > 12 else 12
    last_slow_word = (slow_slots << (64 - slot_bits)) - 1
    size = groups if groups < _BLOCK else _BLOCK
    for g in range(size):
        _begin(buffer, g, key, draw + g * GROUP, high)
    done = listed = 0
    while size:
        for g in range(size):
            _continue(buffer, g, key)
        for g in range(size):
            missed = _finish(buffer, g, key, slots, last_slow_word)
            if missed:
                slow[listed] = (done + g) << GROUP | missed
                listed += 1
        for g in range(size):
            _place(buffer, g, slot_bits, taken, slots, origins, bases, aliases, out, i + (done + g) * GROUP)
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


@emitted(types.int64)
def _finish(
    builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value, key: ir.Value, slots: ir.Value, last_slow_word: ir.Value
) -> ir.Value:
    """Complete a group's words. Returns a bit for each draw whose word picks a slow slot."""
    early, late = pack(mix(_state(builder, buffer, g), Lanes.repeat(builder, key), _CUTS[1], ROUNDS))
    _save(builder, buffer, g, (early, late))
    missed = cgutils.alloca_once_value(builder, WORD(0))
    if slots is not None:
        # Whether there are any is far cheaper to find than which, and the top half of a word decides it.
        any_slow = builder.icmp_unsigned("!=", early.least_halves(late).at_most(last_slow_word), WORD(0))
        with builder.if_then(any_slow, likely=False):
            both = builder.or_(early.at_most(last_slow_word), builder.shl(late.at_most(last_slow_word), WORD(LANES)))
            builder.store(both, missed)
    return builder.load(missed)


@emitted(types.none)
def _place(
    builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value, slot_bits: ir.Value, taken: ir.Value,
    slots: ir.Value, origins: ir.Value, bases: ir.Value, aliases: ir.Value, out: ir.Value, i: ir.Value,
) -> None:  # fmt: skip
    """`propose.place` for one group."""
    group, shift = _group(builder, buffer, g), builder.sub(WORD(64), slot_bits)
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
            if bases is not None:
                x = Lanes.gather(builder, bases, rows, 1)[0] + x.truncated()
            elif origins is not None:
                x = Lanes.gather(builder, origins, rows, 1)[0] + x
        x.store(builder.gep(out, [i]), half)


def _group(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value) -> ir.Value:
    return builder.gep(buffer, [builder.mul(g, WORD(4 * LANES))])


def _state(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value) -> State:
    c0, c1, c2, c3 = (Lanes.load(builder, _group(builder, buffer, g), row) for row in range(4))
    return c0, c1, c2, c3


def _save(builder: ir.IRBuilder, buffer: ir.Value, g: ir.Value, vectors: tuple[Lanes, ...]) -> None:
    for row, vector in enumerate(vectors):
        vector.store(_group(builder, buffer, g), row)
