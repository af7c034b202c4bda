"""Proposals from a table of boxes. Each step is a loop over a batch, which LLVM turns into vector code."""

from typing import Any

import numpy as np
from numpy import float64, int64, uint64

from hatbox.arrays import Floats, Ints
from hatbox.engine.bits import SPARE, philox, unit
from hatbox.envelope.boxes.table import CORNER, GAP, LENGTH, PEAK, PER_BOX, PER_SIDE, POINT, SAG, SHARE
from hatbox.jit import kernel, step

# Not a power of two, at which the rows of a batch would share their places in the cache.
_BATCH = 224
_LOG_2 = float(np.log(2.0))
_SQRT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))
_SERIES = tuple(2 / k for k in range(19, 0, -2))
# Covers the rounding of the hat's height at a proposal.
_SLACK = 1e-12


@step
def fall(v: float) -> float:
    """``-log1p(-v)`` for 0 <= v < 1, to a few units in the last place. Unlike the library's, it vectorises."""
    bits = float64(1 - v).view(int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    short = v if exponent == 0 else 1 - int64(bits - (exponent << 52)).view(float64)
    s = short / (2 - short)
    series = 0.0
    for coefficient in _SERIES:
        series = series * (s * s) + coefficient
    return s * series - exponent * _LOG_2  # type: ignore[no-any-return]


@step
def _fill_words(n: int, key: int, draws: Ints, attempts: Ints, block: int, first: Any, second: Any) -> None:
    for i in range(n):
        first[i], second[i] = philox(key, draws[i], attempts[i], block + 1)


@kernel
def propose(
    key: int, draws: Ints, attempts: Ints, out: Floats, undecided: Ints, heights: Floats,
    slot_bits: int, aliases: Any, rows: Floats, placement: Floats,
) -> int:  # fmt: skip
    """Make the given attempt at each draw, and write the point into its row of `out`.

    List the rows that the squeeze does not accept, each with the log-height that the density has to reach. Return how
    many there are.
    """
    d, listed = out.shape[1], 0
    words = np.empty((d + 2 + d % 2, _BATCH), np.uint64)
    fields, z = np.empty((rows.shape[1], _BATCH)), np.empty((d, _BATCH))
    room, height, scratch = np.empty(_BATCH), np.empty(_BATCH), np.empty(_BATCH)
    for start in range(0, len(draws), _BATCH):
        n = min(_BATCH, len(draws) - start)
        for block in range(len(words) // 2):
            _fill_words(n, key, draws[start:], attempts[start:], block, words[2 * block], words[2 * block + 1])
        _choose_boxes(n, words[0], slot_bits, aliases, rows, fields)
        _start_heights(n, words[1], fields[PEAK], fields[GAP], height, room)
        for side in range(d):
            _invert(n, words[2 + side], fields[PER_BOX + PER_SIDE * side :], z[side], height, room)
        for side in range(d):
            _place(n, placement[side], z, scratch, out[start:], side)
        listed += _list_undecided(n, start, room, height, undecided[listed:], heights[listed:])
    return listed


@step
def _choose_boxes(n: int, words: Any, slot_bits: int, aliases: Any, rows: Floats, fields: Floats) -> None:
    """By the alias method. Each box's row becomes a column of `fields`."""
    bits, shift = uint64(slot_bits), uint64(64 - slot_bits)
    for i in range(n):
        slot = words[i] >> shift
        words[i] = slot if words[i] << bits < aliases[slot] << bits else aliases[slot] >> shift
    for i in range(n):
        box = words[i]
        for field in range(rows.shape[1]):
            fields[field, i] = rows[box, field]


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
def _list_undecided(n: int, start: int, room: Floats, height: Floats, rows: Ints, heights: Floats) -> int:
    listed = 0
    for i in range(n):
        if not room[i] > _SLACK:
            rows[listed], heights[listed] = start + i, height[i]
            listed += 1
    return listed


@step
def _start_heights(n: int, words: Any, peak: Floats, gap: Floats, height: Floats, room: Floats) -> None:
    for i in range(n):
        depth = fall(unit(words[i], SPARE))
        height[i], room[i] = peak[i] - depth, depth - gap[i]


@step
def _invert(n: int, words: Any, fields: Floats, z: Floats, height: Floats, room: Floats) -> None:
    """Invert the hat along one side."""
    corner, length, share, point, sag = fields[CORNER], fields[LENGTH], fields[SHARE], fields[POINT], fields[SAG]
    for i in range(n):
        z[i] = fall(unit(words[i], SPARE) * share[i])
    for i in range(n):
        height[i] -= z[i]
        z[i] = corner[i] + length[i] * (z[i] / share[i])
    for i in range(n):
        room[i] -= sag[i] * (z[i] - point[i]) * (z[i] - point[i])
