"""Outward rounding. No other module decides how far to round.

Sums, products and quotients are rounded only when they are inexact, which error-free transformations reveal. So
``1 - 1`` is exactly zero, and signs at the edge of a domain can be proven. Library functions are padded by a stated
`Accuracy` instead.
"""

import sys
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np

from hatbox.arrays import Floats
from hatbox.jit import kernel, lean_kernel, step

Interval: TypeAlias = Floats

EPSILON = sys.float_info.epsilon
LARGEST = sys.float_info.max
SMALLEST = 5e-324
# Below this the rounding error of a product may itself underflow, and so hide.
_FAINT = 2.0**-960
_ADD, _MULTIPLY, _DIVIDE = range(3)


class Accuracy(NamedTuple):
    """The error that a library function is assumed never to exceed: ``relative * abs(result) + absolute``."""

    relative: float
    absolute: float = 0.0


ELEMENTARY = Accuracy(8 * EPSILON)


def add(a: Interval, b: Interval) -> Interval:
    return _combined(_ADD, a, b)


def multiply(a: Interval, b: Interval) -> Interval:
    """Enclose the product, where an exact zero times anything is zero."""
    return _combined(_MULTIPLY, a, b)


def divide(a: Interval, b: Interval) -> Interval:
    """Enclose the quotient at every non-zero value of `b`."""
    return _combined(_DIVIDE, a, b)


def matrix_product(a: Interval, b: Interval) -> Interval:
    """Enclose the product of matrices of shapes (2, m, k) and (2, k, n)."""
    return _matrix_product(np.ascontiguousarray(a), np.ascontiguousarray(b))


def total(x: Interval) -> Interval:
    """Enclose the sum over the data axis, to a few units in the last place however long that is."""
    return _total(np.ascontiguousarray(x))


def widen(y: Interval, accuracy: Accuracy, x: Interval, pins: Floats) -> Interval:
    """Pad, in place, the values `y` that an increasing function took at the ends of `x`.

    Each row of `pins` is an argument, then a lower and an upper bound on the value there. Padding never crosses one.
    """
    y = np.ascontiguousarray(y)
    _widen(y.reshape(2, -1), accuracy.relative, accuracy.absolute, np.ascontiguousarray(x).reshape(2, -1), pins)
    return y


_NO_PINS = np.empty((0, 3))


def pad(y: Interval, accuracy: Accuracy) -> Interval:
    """Pad `y` in place."""
    return widen(y, accuracy, y, _NO_PINS)


def _combined(kind: int, a: Interval, b: Interval) -> Interval:
    """Broadcast and flatten, so that the arithmetic runs in one loop that vectorises."""
    (_, rows, cells), (_, other_rows, other_cells) = a.shape, b.shape
    out = np.empty((2, rows if other_rows == 1 else other_rows, cells if other_cells == 1 else other_cells))
    _combine(kind, _spread(a, out.shape), _spread(b, out.shape), out.ravel())
    return out


def _spread(a: Interval, shape: tuple[int, ...]) -> Floats:
    if a.shape != shape:
        a, narrow = np.empty(shape), a
        a[...] = narrow
    return a.ravel()


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def fused(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c`` with a single rounding."""
    return a(a, b, c), lambda _context, builder, _signature, operands: builder.fma(*operands)


@step
def _below(value: float) -> float:
    """A float one or two places below `value`, and not below zero unless `value` is."""
    lower = min(value, LARGEST) - (min(abs(value), LARGEST) * EPSILON + SMALLEST)
    return max(lower, 0.0) if np.copysign(1.0, value) > 0 else lower


@step
def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum, and exactly what rounding took from it. It serves floats and arrays."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@step
def _sum_down(a: float, b: float) -> float:
    total, error = two_sum(a, b)
    exact = (error >= 0) | (abs(a) == np.inf) | (abs(b) == np.inf)
    return total if exact else _below(total)


@step
def _known_ends(low: float, high: float) -> tuple[float, float]:
    """Where a sum has inf - inf at one end only, a true infinity has met a finite number of unknown size, and wins."""
    return (
        low if low == low else high if high == high else -np.inf,
        high if high == high else low if low == low else np.inf,
    )


@step
def _product_down(a: float, b: float) -> float:
    product = a * b
    exact = ((fused(a, b, -product) >= 0) & (abs(product) > _FAINT)) | (abs(a) == np.inf) | (abs(b) == np.inf)
    rounded = product if exact else _below(product)
    return 0.0 if (a == 0) | (b == 0) else rounded


@step
def _quotient_down(a: float, b: float) -> float:
    """For ``b >= 0``."""
    quotient = a / abs(b)
    exact = (fused(-quotient, b, a) >= 0) & (min(abs(a), abs(quotient)) > _FAINT)
    rounded = quotient if exact | (abs(a) == np.inf) | (b == np.inf) | (b == 0) else _below(quotient)
    return 0.0 if a == 0 else rounded if quotient == quotient else -np.inf


@step
def add_ends(p: float, q: float, r: float, s: float) -> tuple[float, float]:
    """[p, q] plus [r, s]. This and the next three steps serve compiled code that holds one interval at a time."""
    return _known_ends(_sum_down(p, r), -_sum_down(-q, -s))


@step
def pad_ends(low: float, high: float, relative: float, absolute: float) -> tuple[float, float]:
    absolute += 4 * SMALLEST
    least, most = min(low, LARGEST), max(high, -LARGEST)
    return (
        least - (abs(least) * relative + absolute) if low == low else -np.inf,
        most + (abs(most) * relative + absolute) if high == high else np.inf,
    )


@step
def multiply_ends(p: float, q: float, r: float, s: float) -> tuple[float, float]:
    low = min(_product_down(p, r if p >= 0 else s), _product_down(q, r if q >= 0 else s))
    return low, -min(_product_down(-p, s if p >= 0 else r), _product_down(-q, s if q >= 0 else r))


@step
def divide_ends(p: float, q: float, r: float, s: float) -> tuple[float, float]:
    if r < 0:
        p, q, r, s = -q, -p, -s, -r
    known = ((r >= 0) & (s > 0)) | ((p == 0) & (q == 0) & (r < s))
    low, high = _quotient_down(p, s if p >= 0 else r), -_quotient_down(-q, r if q >= 0 else s)
    return low if known else -np.inf, high if known else np.inf


@lean_kernel
def _combine(kind: int, a: Floats, b: Floats, out: Floats) -> None:
    """The lower ends fill the first half of each array. Unsigned indices spare Numba the test for negative ones."""
    n = np.uint64(len(out) // 2)
    if kind == _ADD:
        for i in range(n):
            out[i], out[n + i] = add_ends(a[i], a[n + i], b[i], b[n + i])
    elif kind == _MULTIPLY:
        for i in range(n):
            out[i], out[n + i] = multiply_ends(a[i], a[n + i], b[i], b[n + i])
    else:
        for i in range(n):
            out[i], out[n + i] = divide_ends(a[i], a[n + i], b[i], b[n + i])


@kernel
def _matrix_product(a: Interval, b: Interval) -> Interval:
    out = np.zeros((2, a.shape[1], b.shape[2]))
    for row in range(a.shape[1]):
        low, high = out[0, row], out[1, row]
        for k in range(a.shape[2]):
            p, q, b_low, b_high = a[0, row, k], a[1, row, k], b[0, k], b[1, k]
            if p == q == 0:
                continue
            for i in range(len(low)):
                least, most = multiply_ends(p, q, b_low[i], b_high[i])
                low[i], high[i] = _sum_down(low[i], least), -_sum_down(-high[i], -most)
        for i in range(len(low)):
            low[i], high[i] = low[i] if low[i] == low[i] else -np.inf, high[i] if high[i] == high[i] else np.inf
    return out


@step
def _total_down(terms: Floats, sign: float) -> float:
    """A lower bound on `sign` times the sum: the rounded sum, plus its errors, less the error of adding those."""
    total = errors = sizes = 0.0
    for term in terms:
        total, error = two_sum(total, sign * term)
        errors, sizes = errors + error, sizes + abs(error)
    if np.isfinite(errors):
        return _sum_down(total, errors - 2 * len(terms) * EPSILON * sizes)
    total = 0.0
    for term in terms:
        total = _sum_down(total, sign * term)
    return total


@step
def total_ends(lows: Floats, highs: Floats) -> tuple[float, float]:
    return _known_ends(_total_down(lows, 1.0), -_total_down(highs, -1.0))


@kernel
def _total(x: Interval) -> Interval:
    out = np.empty((2, 1, x.shape[2]))
    for cell in range(x.shape[2]):
        out[0, 0, cell], out[1, 0, cell] = total_ends(x[0, :, cell], x[1, :, cell])
    return out


@lean_kernel
def _widen(y: Floats, relative: float, absolute: float, x: Floats, pins: Floats) -> None:
    for i in range(y.shape[1]):
        y[0, i], y[1, i] = pad_ends(y[0, i], y[1, i], relative, absolute)
    for pin in range(len(pins)):
        at, least, most = pins[pin, 0], pins[pin, 1], pins[pin, 2]
        for i in range(y.shape[1]):
            y[0, i] = max(y[0, i], least if x[0, i] >= at else -np.inf)
            y[1, i] = min(y[1, i], most if x[1, i] <= at else np.inf)
