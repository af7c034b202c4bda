"""Proposals from a table of boxes. Each step is a loop over a batch, which LLVM turns into vector code."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy import float64, int64, uint64

from hatbox.arrays import Floats, Ints
from hatbox.engine.bits import LANES, ROUNDS, SPARE, mix, pack, unit
from hatbox.engine.lanes import WORD, Lanes, emitted
from hatbox.envelope.boxes.table import CORNER, GAP, LENGTH, PART, PEAK, PER_BOX, PER_SIDE, POINT, SAG, SHARE
from hatbox.jit import kernel, step

# Not a power of two, at which the rows of a batch would share their places in the cache.
_BATCH = 224
_LOG_2 = float(np.log(2.0))
_SQRT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))
_SERIES = tuple(2 / k for k in range(1, 20, 2))  # of 2 * arctanh(s) / s
# Covers the rounding of the hat's height at a proposal.
_SLACK = 1e-12


@step
def fall(v: float) -> float:
    """``-log1p(-v)`` for 0 <= v < 1, to a few units in the last place. Unlike the library's, it vectorises."""
    bits = float64(1 - v).view(int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    short = v if exponent == 0 else 1 - int64(bits - (exponent << 52)).view(float64)
    s = short / (2 - short)
    # Two short chains of arithmetic overlap, where one long one would wait.
    square, even, odd = s * s, _SERIES[-2], _SERIES[-1]
    for k in range(len(_SERIES) - 4, -1, -2):
        even, odd = even * (square * square) + _SERIES[k], odd * (square * square) + _SERIES[k + 1]
    return s * (even + square * odd) - exponent * _LOG_2


@emitted(types.none)
def _make_words(
    builder: ir.IRBuilder, key: ir.Value, block: ir.Value, draws: ir.Value, attempts: ir.Value,
    first: ir.Value, second: ir.Value, i: ir.Value,
) -> None:  # fmt: skip
    """`bits.philox` for the LANES entries from i on."""
    index, attempt = (Lanes.load(builder, builder.gep(each, [i]), 0) for each in (draws, attempts))
    counter = index, index >> 32, attempt, Lanes.repeat(builder, block)
    for word, row in zip(pack(mix(counter, Lanes.repeat(builder, key), 0, ROUNDS)), (first, second), strict=True):
        word.store(builder.gep(row, [i]), 0)


@emitted(types.none)
def _transpose(
    builder: ir.IRBuilder, rows: ir.Value, starts: ir.Value, part: ir.Value, fields: ir.Value, i: ir.Value
) -> None:
    """Copy one part, of PART numbers, from the rows of LANES boxes to the columns of `fields` from i on."""
    places = [builder.add(builder.load(builder.gep(starts, [builder.add(i, WORD(k))])), part) for k in range(LANES)]
    corner = builder.gep(fields, [builder.add(builder.mul(part, WORD(PART * _BATCH)), i)])
    for field, lanes in enumerate(Lanes.gather(builder, rows, places, PART)):
        lanes.store(corner, field * _BATCH // LANES)


@kernel
def propose(
    key: int, draws: Ints, attempts: Ints, out: Floats, undecided: Ints, heights: Floats,
    slot_bits: int, aliases: Any, rows: Floats, placement: Floats,
) -> int:  # fmt: skip
    """Make the given attempt at each draw, and write the point into its row of `out`.

    List the rows that the squeeze does not accept, and return how many there are. Each gets three logarithms: of the
    height that the density has to reach, of the hat, and of the squeeze.
    """
    d, listed = out.shape[1], 0
    counters, words = np.zeros((2, _BATCH), np.int64), np.empty((d + 2 + d % 2, _BATCH), np.uint64)
    fields, z, scratch = np.empty((rows.shape[1], _BATCH)), np.empty((d, _BATCH)), np.empty(_BATCH)
    for start in range(0, len(draws), _BATCH):
        n = min(_BATCH, len(draws) - start)
        _fill_words(n, key, draws[start:], attempts[start:], counters, words)
        _choose_boxes(n, words[0], slot_bits, aliases, rows, fields)
        locate(n, d, words, fields, placement, z, scratch, out[start:])
        listed += squeeze(n, start, words[1], fields[PEAK], fields[GAP], undecided[listed:], heights[listed:])
    return listed


@step
def _fill_words(n: int, key: int, draws: Ints, attempts: Ints, counters: Ints, words: Any) -> None:
    for i in range(n):
        counters[0, i], counters[1, i] = draws[i], attempts[i]
    for block in range(len(words) // 2):
        index, attempt, first, second = counters[0], counters[1], words[2 * block], words[2 * block + 1]
        for i in range(0, n, LANES):
            _make_words(key, block + 1, index, attempt, first, second, i)


@step
def _choose_boxes(n: int, words: Any, slot_bits: int, aliases: Any, rows: Floats, fields: Floats) -> None:
    """By the alias method. Each box's row becomes a column of `fields`."""
    bits, shift, parts = uint64(slot_bits), uint64(64 - slot_bits), rows.shape[1] // PART
    for i in range(n + -n % LANES):
        slot = words[i] >> shift
        entry = aliases[slot]
        # A mask, as a branch here would be mispredicted.
        own = uint64(0) - uint64(words[i] << bits < entry << bits)
        words[i] = ((slot & own) | (entry >> shift & ~own)) * uint64(parts)
    for i in range(0, n, LANES):
        for part in range(parts):
            _transpose(rows, words, part, fields, i)


@step
def locate(n: int, d: int, words: Any, fields: Floats, placement: Floats, z: Floats, y: Floats, out: Floats) -> None:
    """Write a point under the hat of each chosen box."""
    for side in range(d):
        _invert(n, words[2 + side], fields[PER_BOX + PER_SIDE * side :], z[side], fields[PEAK], fields[GAP])
    for side in range(d):
        _place(n, placement[side], z, y, out, side)


@step
def _invert(n: int, words: Any, fields: Floats, z: Floats, hat: Floats, gap: Floats) -> None:
    """Invert the hat along one side. Bring the hat's height, and its gap above the squeeze, up to date."""
    corner, length, share, point, sag = fields[CORNER], fields[LENGTH], fields[SHARE], fields[POINT], fields[SAG]
    for i in range(n):
        z[i] = fall(unit(words[i], SPARE) * share[i])
    for i in range(n):
        hat[i] -= z[i]
        z[i] = corner[i] + length[i] * (z[i] / share[i])
    for i in range(n):
        gap[i] += sag[i] * (z[i] - point[i]) * (z[i] - point[i])


@step
def _place(n: int, placement: Floats, z: Floats, y: Floats, out: Floats, side: int) -> None:
    for i in range(n):
        y[i] = placement[len(z)]
    for other in range(len(z)):
        factor, column = placement[other], z[other]
        if factor != 0:
            for i in range(n):
                y[i] += factor * column[i]
    for i in range(n):
        out[i, side] = y[i]


@step
def squeeze(n: int, start: int, words: Any, hat: Floats, gap: Floats, rows: Ints, heights: Floats) -> int:
    """List the proposals that lie above the squeeze. As fall(u) >= u, most need no logarithm."""
    listed = 0
    for i in range(n):
        u = unit(words[i], SPARE)
        if not (u > gap[i] + _SLACK or fall(u) > gap[i] + _SLACK):
            rows[listed] = start + i
            heights[listed, 0], heights[listed, 1], heights[listed, 2] = hat[i] - fall(u), hat[i], hat[i] - gap[i]
            listed += 1
    return listed
