"""Numbers of twice the usual precision, each with a bound on its error.

A number is the unevaluated sum of two floats (Dekker, "A floating-point technique for extending the available
precision", Numerische Mathematik 18, 1971). Overflow gives NaN.
"""

from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.intervals.rounding import two_sum
from hatbox.jit import lean_kernel, step

_SPLITTER = 2.0**27 + 1
# Bounds the error of one operation, relative to the size of its operands, with room for rounding in the bounds.
_ROUNDING = 2.0**-102
_UNDERFLOW = 1e-320
_STEPS_PER_CALL = 2**26  # so that Ctrl-C is heard


class Doubled(NamedTuple):
    """``high + low``, give or take `error`. The fields are floats, or arrays that broadcast together."""

    high: Any
    low: Any = 0.0
    error: Any = 0.0

    def plus(self, other: "Doubled") -> "Doubled":
        error = self.error + other.error + _ROUNDING * (abs(self.high) + abs(other.high))
        return Doubled(*_add(self.high, self.low, other.high, other.low), error)

    def times(self, other: "Doubled") -> "Doubled":
        a, b = abs(self.high), abs(other.high)
        error = a * other.error + (b + other.error) * self.error + _ROUNDING * a * b + _UNDERFLOW * ((a > 0) & (b > 0))
        return Doubled(*_multiply(self.high, self.low, other.high, other.low), error)

    def negated(self) -> "Doubled":
        return Doubled(-self.high, -self.low, self.error)

    def transposed(self) -> "Doubled":
        return Doubled(*[np.transpose(field) for field in self])

    def total(self) -> "Doubled":
        """The sum of a vector, taken in pairs."""
        fields = np.array(np.broadcast_arrays(*self))
        while fields.shape[1] > 1:
            half = fields.shape[1] // 2
            pairs = Doubled(*fields[:, :half]).plus(Doubled(*fields[:, half : 2 * half]))
            fields = np.hstack([pairs, fields[:, 2 * half :]])
        return Doubled(*fields[:, 0].tolist())


def reciprocal(x: Any) -> Doubled:
    high = np.divide(1.0, x)
    product, rest = _multiply(high, 0.0, x, 0.0)
    return Doubled(high, ((1 - product) - rest) * high, _ROUNDING * abs(high))


def contract(a: Doubled, b: Doubled) -> Doubled:
    """The matrix product ``a.T @ b``. Zeros in `a` cost nothing."""
    a, b = (Doubled(*[np.array(np.broadcast_to(field, x.high.shape), order="C") for field in x]) for x in (a, b))
    high, low = np.zeros((2, a.high.shape[1], b.high.shape[1]))
    rows = max(_STEPS_PER_CALL // high.size, 1)
    for start in range(0, len(a.high), rows):
        part = slice(start, start + rows)
        _accumulate(a.high[part], a.low[part], b.high[part], b.low[part], high, low)
    size, other = abs(a.high), abs(b.high)
    steps = np.count_nonzero(size, axis=0) + 1
    error = (a.error + _ROUNDING * steps * size).T @ (other + b.error) + size.T @ b.error
    return Doubled(high, low, error + _UNDERFLOW * (high != 0) * steps[:, None])


@lean_kernel
def _accumulate(a: Floats, a_low: Floats, b: Floats, b_low: Floats, high: Floats, low: Floats) -> None:
    for i in range(a.shape[1]):
        for k in range(a.shape[0]):
            x, x_low = a[k, i], a_low[k, i]
            if x != 0:
                for j in range(b.shape[1]):
                    product, rest = _multiply(x, x_low, b[k, j], b_low[k, j])
                    high[i, j], low[i, j] = _add(high[i, j], low[i, j], product, rest)


@step
def _add(a: Any, a_low: Any, b: Any, b_low: Any) -> tuple[Any, Any]:
    total, rest = two_sum(a, b)
    return two_sum(total, rest + (a_low + b_low))


@step
def _multiply(a: Any, a_low: Any, b: Any, b_low: Any) -> tuple[Any, Any]:
    scaled_a, scaled_b, product = _SPLITTER * a, _SPLITTER * b, a * b
    a1, b1 = scaled_a - (scaled_a - a), scaled_b - (scaled_b - b)
    a2, b2 = a - a1, b - b1
    rest = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
    return two_sum(product, rest + (a * b_low + a_low * b))
