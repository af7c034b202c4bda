"""One attempt at one draw from a table. These steps are shared by every back end."""

import math
from typing import Any

from numpy import float64, int64, uint64

from hatbox.engine.bits import SPARE, Word, philox, unit
from hatbox.engine.budget import MAX_ATTEMPTS
from hatbox.envelope.outline import MAX_INTEGERS, height_at
from hatbox.jit import step

# A draw that is not yet settled waits in a queue, as a row of int64. The last two are the bits of floats.
INDEX, ATTEMPT, BAND, T, HEIGHT = FIELDS = range(5)
ACCEPTED, REJECTED, UNDECIDED = range(3)


@step
def product(a: float, b: float) -> float:
    """A product that is rounded before anything is added to it. A GPU would otherwise fuse the two operations."""
    return a * b


@step
def place(word: Word, slot_bits: int, slots: Any, origins: Any, bases: Any, aliases: Any, out: Any, i: int) -> bool:
    """Write the point that a leading word picks, and say whether it is in a rectangle, and so final.

    The word's top bits are the slot, the others the position. Numba drops the branches for arrays that are None.
    """
    bits = uint64(slot_bits)
    slot, final = word >> (uint64(64) - bits), True
    if aliases is not None:
        chosen = slot if word << bits < aliases[slot] << bits else aliases[slot] >> (uint64(64) - bits)
        out[i] = bases[0] + int64(chosen)
    if slots is not None:
        t = slots[slot, 0] + product(slots[slot, 1], unit(word, bits if bits > SPARE else SPARE))
        final = slots[slot, 1] >= 0
        if bases is not None:
            out[i] = bases[slot if len(bases) > 1 else uint64(0)] + int64(t)
        elif origins is not None:
            out[i] = origins[slot] + t
        else:
            out[i] = t
    return final


@step
def resume(
    key: int, draw: int, attempt: int, layout: Any, remainder: Any, out: Any, i: int
) -> tuple[bool, int, int, float, float]:
    """Make attempts at a draw until the bands do not reject one. Attempt 0 is known to have picked a slow slot.

    Returns whether the draw is final, the attempt, and the band, t and height at which the density has to be tested.
    Each attempt starts again from the top. The true mass of the pieces is unknown, so retrying there would be biased.
    """
    slot_bits, slots, origins, bases, aliases = layout
    guide_shift, guide, pieces, cells, starts, finer_cells = remainder
    while attempt < MAX_ATTEMPTS:
        for_slot, for_piece = philox(key, draw, attempt, 0)
        if attempt and place(for_slot, slot_bits, slots, origins, bases, aliases, out, i):
            return True, attempt, -1, 0.0, 0.0
        p = guide[for_piece >> uint64(guide_shift)]
        while pieces[p].end < for_piece:
            p += 1
        verdict, band, t, height = _propose(pieces[p], cells, bases, key, draw, attempt, out, i)
        if verdict == UNDECIDED:
            verdict = _screened(starts, finer_cells, band, t, height)
        if verdict != REJECTED:
            return verdict == ACCEPTED, attempt, band, t, height
        attempt += 1
    return False, attempt, -1, 0.0, 0.0


@step
def enqueue(queue: Any, row: int, i: int, attempt: int, band: int, t: float, height: float) -> None:
    queue[row, INDEX], queue[row, ATTEMPT], queue[row, BAND] = i, attempt, band
    queue[row, T], queue[row, HEIGHT] = float64(t).view(int64), float64(height).view(int64)


@step
def _propose(
    piece: Any, cells: Any, bases: Any, key: int, draw: int, attempt: int, out: Any, i: int
) -> tuple[int, int, float, float]:
    """Write a uniform point of a piece. Returns the bands' verdict on it, and its band, t and height."""
    if piece.cell < 0:
        return REJECTED, -1, 0.0, 0.0
    cell = cells[piece.cell]

    across, up = philox(key, draw, attempt, 1)
    u, width = unit(across, SPARE), piece.right - piece.left
    count = offset = uint64(0)
    if bases is not None:  # noqa: SIM102, as Numba drops only a branch that tests nothing else
        if width > 2 * MAX_INTEGERS:
            count = uint64(_last_before(piece.right) - int64(piece.left) + 1)
            offset = _below(count, key, draw, attempt)
            u = (offset + 0.5) / width

    # A box of the trapezoid's mean height has its area. Turning the corner that sticks out fills the one left empty.
    room0 = height_at(cell, cell.hat0, cell.hat1, piece.left) - piece.floor
    room1 = height_at(cell, cell.hat0, cell.hat1, piece.right) - piece.floor
    mean = 0.5 * room0 + 0.5 * room1
    rise = mean * unit(up, SPARE)
    turned = rise > room0 * (1 - u) + room1 * u
    if turned:
        u, rise = 1 - u, mean + (mean - rise)
    height = piece.floor + rise

    if bases is not None:
        base = float(math.floor(piece.left))
        if count:
            whole = int64(count - uint64(1) - offset if turned else offset)
        else:
            whole = int64(piece.left - base + product(width, u))
            whole -= whole >= piece.right - base  # by rounding
        out[i] = int64(base) + whole
        t = float(int64(base) + whole)
        # Over [k, k + 1), the smoothed lines touch the bands at one end or the other.
        along, one = (base - cell.left + whole) / (cell.right - cell.left), 1 / (cell.right - cell.left)
        squeeze = cell.squeeze0 * (1 - along) + cell.squeeze1 * along + max(cell.squeeze1 - cell.squeeze0, 0.0) * one
        if height > cell.hat0 * (1 - along) + cell.hat1 * along + min(cell.hat1 - cell.hat0, 0.0) * one:
            return REJECTED, cell.band, t, height
    else:
        t = piece.left + product(width, u)
        out[i] = cell.origin + (cell.direction * math.exp(t) if cell.direction else t)
        squeeze = height_at(cell, cell.squeeze0, cell.squeeze1, piece.left) * (1 - u)
        squeeze += height_at(cell, cell.squeeze0, cell.squeeze1, piece.right) * u
    return ACCEPTED if height <= squeeze else UNDECIDED, cell.band, t, height


@step
def _screened(starts: Any, cells: Any, band: int, t: float, height: float) -> int:
    """The verdict of a `Screen` on a proposal that the bands have left open."""
    if band + 1 >= len(starts):
        return UNDECIDED
    low, high = starts[band], starts[band + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if cells[middle].left <= t else (low, middle)
    cell = cells[low]
    if not cell.left <= t <= cell.right:
        return UNDECIDED
    if height < height_at(cell, cell.squeeze0, cell.squeeze1, t):
        return ACCEPTED
    return REJECTED if height > height_at(cell, cell.hat0, cell.hat1, t) else UNDECIDED


@step
def _below(count: Word, key: int, draw: int, attempt: int) -> Word:
    """An exactly uniform integer below `count`, which is at most about 2**62, so that most words serve."""
    block = 2
    while True:
        word = philox(key, draw, attempt, block)[0]
        if word - word % count <= ~count:
            return word % count
        block += 1


@step
def _last_before(edge: float) -> Any:
    """The integer before an edge, which may be 2**63."""
    return int64(edge) - 1 if edge < 2.0**63 else int64(2**63 - 1)
