"""Fast quantiles: a polynomial in u on each of some thousands of equal slots.

The idea is that of Derflinger, Hörmann and Leydold, "Random variate generation by numerical inversion when only the
density is known", ACM TOMACS 20 (2010). Equal slots need no search. One whose polynomial fails its test, in a tail or
across a jump, is left to Newton's method.
"""

import math

import numpy as np

from hatbox.arrays import Floats
from hatbox.jit import lean_kernel
from hatbox.quadrature import chebyshev
from hatbox.quadrature.cumulative import Cumulative, fill_offsets, solve_missing

#: The error in u that a polynomial may add, and the same as a share of the nearer tail.
U_ERROR = 1e-11
_TAIL_ERROR = 1e-10
_TERMS = 7  # with the base, a slot fills one cache line
_SLOT_COUNTS = 2**11, 2**13, 2**16
_TOLERATED_FAILURES = 0.03
# Within this share of a slot from an integer, a polynomial cannot tell on which side the quantile lies.
_UNDECIDED = 1e-5


def tabulate_slots(table: Cumulative, noise: float) -> Floats:
    """A row for each slot: a base, which is NaN if the slot failed, and the polynomial to add to it.

    A polynomial need not follow the table more closely than the table's own `noise`.
    """
    for count in _SLOT_COUNTS:
        slots = _fit(table, count, noise)
        # Steps between integers stay, however many slots there are.
        if table.discrete or np.isnan(slots[:, 0]).mean() < _TOLERATED_FAILURES:
            break
    return slots


def _fit(table: Cumulative, count: int, noise: float) -> Floats:
    z = chebyshev.lobatto(2 * _TERMS - 1)  # nodes, with a test point between each two
    u = (np.arange(count)[:, None] + z) / count
    base = _offsets(table, u[:, _TERMS - 1 : _TERMS], np.zeros(count))[0]
    base = np.floor(base) if table.discrete else base
    offsets = _offsets(table, u, base)
    series = chebyshev.interpolate(offsets[::2])
    slopes = np.diff(offsets, axis=0) / np.diff(z)[:, None] * count
    error = np.abs(chebyshev.basis(z[1::2], _TERMS) @ series - offsets[1::2]).max(axis=0)
    allowed = np.minimum(U_ERROR, max(_TAIL_ERROR, noise) * np.minimum(u[:, 0], 1 - u[:, -1]))
    # An error in x is the largest error in u where the slope is least.
    passed = (error < allowed / 2 * slopes.min(axis=0)) & (slopes.max(axis=0) < 2 * slopes.min(axis=0))
    return np.ascontiguousarray(np.vstack([np.where(passed, base, np.nan), chebyshev.powers(series)]).T)


def _offsets(table: Cumulative, u: Floats, base: Floats) -> Floats:
    out = np.empty(u.size)
    fill_offsets(table, u.ravel(), np.repeat(base, u.shape[1]), out)
    return out.reshape(u.shape).T


def fill_quantiles(table: Cumulative, slots: Floats, p: Floats, upper: bool, out: Floats) -> float:
    """Return the least positive p that no slot could answer, as none does in a far tail."""
    return solve_missing(table, p, upper, out) if _look_up(slots, table.discrete, p, upper, out) else 1.0


@lean_kernel
def _look_up(slots: Floats, discrete: bool, p: Floats, upper: bool, out: Floats) -> bool:
    """Write NaN where the slot has no answer, and say whether any had none."""
    count, missing = len(slots), False
    for n in range(len(p)):
        u = 1 - p[n] if upper else p[n]
        u = u if 0 < u < 1 else 0.0  # the first slot always fails
        slot = np.uint32(u * count)
        z, row = u * count - slot, slots[slot]
        # Estrin's scheme, whose products need not wait for each other.
        low, high = row[1] + row[2] * z + (row[3] + row[4] * z) * (z * z), row[5] + row[6] * z + row[7] * (z * z)
        offset = low + high * ((z * z) * (z * z))
        if discrete:
            offset = np.floor(offset) if abs(offset - np.rint(offset)) > _UNDECIDED * row[2] else math.nan
        out[n] = x = row[0] + offset
        missing |= math.isnan(x)
    return missing
