"""Enclosures of powers, exponentials and logarithms, on which other enclosures build."""

from functools import lru_cache

import numpy as np
from numpy import inf

from hatbox.intervals.arithmetic import ENTIRE, ONE, absolute, fold, hull, is_point, negate, sign
from hatbox.intervals.rounding import ELEMENTARY, EPSILON, Accuracy, Interval, add, divide, multiply, pad
from hatbox.intervals.shapes import Monotone

exp = Monotone(np.exp, {-inf: 0, 0: 1, inf: inf})
log = Monotone(np.log, {0: -inf, 1: 0, inf: inf})
sqrt = Monotone(np.sqrt, {0: 0, 1: 1, inf: inf}, Accuracy(2 * EPSILON))
# The rounding of a difference of up to 745 is magnified that much by the exponential.
EXP_OF_DIFFERENCE = Accuracy(800 * EPSILON)


def power(exponent: float, x: Interval) -> Interval:
    """Enclose a constant power. Unless it is whole, negative bases are left out."""
    if exponent == 0.5:
        return sqrt(x)
    if not exponent.is_integer():
        return _positive_power(exponent)(x)
    if exponent < 0:
        return divide(ONE, power(-exponent, x))
    if exponent == 1:
        return x
    if exponent % 2:
        return multiply(x, power(exponent - 1, x))
    if exponent > 8:
        return _positive_power(exponent)(absolute(x))
    root = absolute(x) if exponent == 2 else power(exponent / 2, absolute(x))
    return multiply(root, root)


@lru_cache
def _positive_power(exponent: float) -> Monotone:
    pins = {0.0: 0.0, 1.0: 1.0, inf: inf} if exponent > 0 else {0.0: inf, 1.0: 1.0, inf: 0.0}
    return Monotone(lambda base: np.power(base, exponent), pins)


def raised(base: Interval, exponent: Interval) -> Interval:
    """Enclose a variable power. A negative base counts only with a whole exponent."""
    size = exp(multiply(exponent, log(absolute(base))))
    if np.all(base[0] >= 0):
        return size
    odd = np.where(exponent[0] % 2 == 1, sign(base), ONE)
    signed = np.where(is_point(exponent), multiply(size, odd), hull(size, negate(size)))
    return np.where(base[0] >= 0, size, signed)


def logaddexp(a: Interval, b: Interval) -> Interval:
    smaller, larger = np.minimum(a, b), np.maximum(a, b)
    excess = pad(np.log1p(np.exp(smaller - larger)), EXP_OF_DIFFERENCE)
    return add(larger, np.where(smaller == -inf, 0.0, np.minimum(np.maximum(excess, 0.0), 0.7)))


def logsumexp(x: Interval) -> Interval:
    return fold(logaddexp, x)


def tan(x: Interval) -> Interval:
    ends = np.tan(x)
    # On a stretch much shorter than a period, a pole shows as a fall from one end to the other.
    smooth = (x[1] - x[0] < 1.5) & ((ends[0] <= 0) | (ends[1] >= 0))
    return np.where(smooth, np.where(ends == 0, 0.0, pad(ends.copy(), ELEMENTARY)), ENTIRE)
