"""One attempt at one draw from a table. These steps are shared by every back end."""

import math
from typing import Any

from numpy import int64, uint64

from hatbox.engine.bits import Word, philox, unit
from hatbox.envelope.outline import MAX_INTEGERS, height_at
from hatbox.jit import step

ACCEPTED, REJECTED, UNDECIDED = range(3)


@step
def place(word: Word, slot_bits: int, slots: Any, origins: Any, lattice: Any, out: Any, i: int) -> None:
    """Write the point of a rectangle that a leading word picks: its top bits are the slot, the others the position.

    Numba drops the branches for arrays that are None.
    """
    slot = word >> uint64(64 - slot_bits)
    t = slots[slot, 0] + slots[slot, 1] * unit(word << uint64(slot_bits))
    if lattice is not None:
        out[i] = lattice[slot, 0] + lattice[slot, 1] * int64(t)
    elif origins is not None:
        out[i] = origins[slot] + t
    else:
        out[i] = t


@step
def propose(
    key: int, draw: int, attempt: int, piece: Any, cell: Any, lattice: Any, out: Any, i: int
) -> tuple[int, float, float]:
    """Write a uniform point of a piece, and return what the bands say of it, its t and its height."""
    across, up = philox(key, uint64(draw), attempt, 1)
    u, width = unit(across), piece.right - piece.left
    if lattice is not None and width > 2 * MAX_INTEGERS:
        count = uint64(_last_before(piece.right) - int64(piece.left) + 1)
        offset = _below(count, key, draw, attempt)
        u = (offset + 0.5) / width

    # A box of the trapezoid's mean height has its area. Turning the corner that sticks out fills the one left empty.
    room0 = height_at(cell, cell.hat0, cell.hat1, piece.left) - piece.floor
    room1 = height_at(cell, cell.hat0, cell.hat1, piece.right) - piece.floor
    mean = 0.5 * room0 + 0.5 * room1
    rise = mean * unit(up)
    turned = rise > room0 * (1 - u) + room1 * u
    if turned:
        u, rise = 1 - u, mean + (mean - rise)
    height = piece.floor + rise

    if lattice is not None:
        base = piece.left // 1
        if width > 2 * MAX_INTEGERS:
            whole = int64(count - uint64(1) - offset if turned else offset)
        else:
            whole = int64(piece.left - base + width * u)
            whole -= whole >= piece.right - base  # by rounding
        out[i] = int64(base) + whole
        t = float(int64(base) + whole)
        # Over [k, k + 1), the smoothed lines touch the bands at one end or the other.
        along, one = (base - cell.left + whole) / (cell.right - cell.left), 1 / (cell.right - cell.left)
        squeeze = cell.squeeze0 * (1 - along) + cell.squeeze1 * along + max(cell.squeeze1 - cell.squeeze0, 0.0) * one
        if height > cell.hat0 * (1 - along) + cell.hat1 * along + min(cell.hat1 - cell.hat0, 0.0) * one:
            return REJECTED, t, height
    else:
        t = piece.left + width * u
        out[i] = cell.origin + (cell.direction * math.exp(t) if cell.direction else t)
        squeeze = height_at(cell, cell.squeeze0, cell.squeeze1, piece.left) * (1 - u)
        squeeze += height_at(cell, cell.squeeze0, cell.squeeze1, piece.right) * u
    return ACCEPTED if height <= squeeze else UNDECIDED, t, height


@step
def _below(count: Word, key: int, draw: int, attempt: int) -> Word:
    """An exactly uniform integer below `count`, which is at most about 2**62, so that most words serve."""
    block = 2
    while True:
        word = philox(key, uint64(draw), attempt, block)[0]
        if word - word % count <= ~count:
            return word % count
        block += 1


@step
def _last_before(edge: float) -> Any:
    """The integer before an edge, which may be 2**63."""
    return int64(edge) - 1 if edge < 2.0**63 else int64(2**63 - 1)
