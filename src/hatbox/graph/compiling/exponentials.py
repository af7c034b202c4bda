"""The exponential and the logarithm, in a form that LLVM vectorises. It cannot do that with calls to the C library.

Both reduce the argument by a multiple of log(2) and sum a series (Cody and Waite, "Software Manual for the Elementary
Functions", 1980). They are well within `rounding.ELEMENTARY`.
"""

import math

import numpy as np
from numpy import inf, nan

from hatbox.intervals.rounding import fused
from hatbox.jit import step

# log(2) in two parts. The first is so short that its product with any exponent is exact.
_LOG_2, _LOG_2_REST = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds a float to a whole number, and leaves that number in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS, _ROOT_HALF_BITS = (int(np.float64(each).view(np.int64)) for each in (_ROUNDER, math.sqrt(0.5)))
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_ARCTANH_SERIES = 2 / np.arange(21, 1, -2)


@step
def exp(x: float) -> float:
    clipped = 710.0 if x > 710 else -746.0 if x < -746 else x
    k = fused(clipped, 1 / _LOG_2, _ROUNDER) - _ROUNDER
    r = fused(k, -_LOG_2_REST, fused(k, -_LOG_2, clipped))
    # 2**k comes in two factors, since it may itself overflow or be subnormal.
    half = fused(k, 0.5, _ROUNDER)
    rest = k - (half - _ROUNDER) + _ROUNDER
    first = np.int64((np.float64(half).view(np.int64) + 1023) << 52).view(np.float64)
    second = np.int64((np.float64(rest).view(np.int64) + 1023) << 52).view(np.float64)
    odd = even = 0.0
    for i in range(0, len(_EXP_SERIES), 2):
        odd, even = fused(odd, r * r, _EXP_SERIES[i]), fused(even, r * r, _EXP_SERIES[i + 1])
    return float(fused(odd, r, even) * first * second)


@step
def log(x: float) -> float:
    # x = m * 2**k, with m between the square roots of 1/2 and of 2.
    subnormal = x < 2.0**-1022
    bits = np.float64(x * 2.0**54 if subnormal else x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    m = np.int64(bits - (exponent << 52)).view(np.float64)
    k = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - (_ROUNDER + 54 if subnormal else _ROUNDER)
    s, series = (m - 1) / (m + 1), 0.0
    for i in range(len(_ARCTANH_SERIES)):
        series = fused(series, s * s, _ARCTANH_SERIES[i])
    y = fused(k, _LOG_2, fused(s, fused(series, s * s, 2.0), k * _LOG_2_REST))
    return float(y if (x > 0) & (x < inf) else -inf if x == 0 else inf if x == inf else nan)


@step
def log1p(x: float) -> float:
    total = 1 + x
    return log(total) + ((x - (total - 1)) / total if (total > 0) & (total < inf) else 0.0)


@step
def logaddexp(a: float, b: float) -> float:
    return max(a, b) + log1p(exp(0.0 if a == b else -abs(a - b)))
