"""Arithmetic, comparisons and reductions on intervals."""

from collections.abc import Callable
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Bools
from hatbox.intervals.rounding import EPSILON, Interval, add, divide, multiply, total

__all__ = ["Interval", "add", "divide", "multiply", "total"]


def span(low: ArrayLike, high: ArrayLike) -> Interval:
    """One interval per cell, from ends of equal shape."""
    return np.array([low, high], dtype=float).reshape(2, 1, -1)


def point(x: ArrayLike) -> Interval:
    return span(x, x)


ENTIRE = span(-np.inf, np.inf)
ZERO = point(0.0)
ONE = point(1.0)
_OUTWARD = span(-1.0, 1.0)


def blur(x: Interval, ulps: float) -> Interval:
    """Widen by a few units in the last place. Zeros and infinities stay as they are."""
    return x * (1 + ulps * EPSILON * _OUTWARD * np.sign(x))


def is_point(x: Interval) -> Bools:
    return cast(Bools, x[0] == x[1])


def holds_zero(x: Interval) -> Bools:
    return cast(Bools, (x[0] <= 0) & (x[1] >= 0))


def negate(x: Interval) -> Interval:
    return -x[::-1]


def subtract(a: Interval, b: Interval) -> Interval:
    return add(a, negate(b))


def absolute(x: Interval) -> Interval:
    larger = np.maximum(x, negate(x))
    return np.maximum(larger, 0.0, out=larger)


def hull(a: Interval, b: Interval) -> Interval:
    return np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])])


def meet(a: Interval, b: Interval) -> Interval:
    """Intersect two enclosures of one number. Where it is undefined they may be disjoint, and `a` prevails."""
    return cast(Interval, np.minimum(np.maximum(b, a[0]), a[1]))


def sign(x: Interval) -> Interval:
    """Enclose -1 or +1, whichever is the sign of `x`. Zero counts as either."""
    is_plus = x >= 0
    is_plus[1] = is_plus[0] | (x[1] > 0)
    return np.where(is_plus, 1.0, -1.0)


def positive(x: Interval) -> Interval:
    return (x > 0).astype(float)


def zero(x: Interval) -> Interval:
    possible = holds_zero(x)
    return np.array([possible & is_point(x), possible], dtype=float)


def where(condition: Interval, a: Interval, b: Interval) -> Interval:
    return np.where(condition[0] > 0, a, np.where(condition[1] <= 0, b, hull(a, b)))


def jump(level: Interval) -> Interval:
    """Enclose the slope of a step function from its values: zero where it is level, and unknown where it is not."""
    return np.where(is_point(level), ZERO, ENTIRE)


def mix(weight: Interval, a: Interval, b: Interval) -> Interval:
    """Enclose ``weight * a + (1 - weight) * b``, which is linear in the weight and so extreme at its ends."""
    ends = weight[:1].repeat(2, axis=0), weight[1:].repeat(2, axis=0)
    lightest, heaviest = (add(multiply(w, a), multiply(add(ONE, -w), b)) for w in ends)
    return hull(lightest, heaviest)


def fold(combine: Callable[[Interval, Interval], Interval], x: Interval) -> Interval:
    """Reduce the data axis pairwise, so that rounding grows with the logarithm of its length."""
    while (rows := x.shape[1]) > 1:
        half = rows // 2
        paired = combine(x[:, :half], x[:, half : 2 * half])
        x = np.concatenate([paired, x[:, -1:]], axis=1) if rows % 2 else paired
    return x


def greatest(x: Interval) -> Interval:
    return cast(Interval, np.max(x, axis=1, keepdims=True))


def average(weights: Interval, x: Interval) -> Interval:
    """Enclose a weighted mean along the data axis, given that the weights are non-negative and sum to one."""
    counted = np.where(weights[1] > 0, x, ENTIRE[::-1])
    extremes = np.array([counted[0].min(axis=0, keepdims=True), counted[1].max(axis=0, keepdims=True)])
    return meet(total(multiply(weights, x)), extremes)
