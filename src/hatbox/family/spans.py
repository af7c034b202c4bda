"""Interval arithmetic on single intervals, for compiled code. It rounds by the steps of `hatbox.intervals`."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from numpy import inf

from hatbox.arrays import Floats
from hatbox.graph.scalars import for_scalars
from hatbox.intervals.rounding import (
    ELEMENTARY,
    Accuracy,
    add_ends,
    divide_ends,
    multiply_ends,
    pad_ends,
)
from hatbox.jit import lean_kernel

Span: TypeAlias = tuple[float, float]
Unary: TypeAlias = Callable[[Span], Span]

ENTIRE = -inf, inf
ONE = 1.0, 1.0
ELEMENTARY_ERROR = ELEMENTARY.relative


@lean_kernel
def add(a: Span, b: Span) -> Span:
    return add_ends(a[0], a[1], b[0], b[1])


@lean_kernel
def multiply(a: Span, b: Span) -> Span:
    return multiply_ends(a[0], a[1], b[0], b[1])


@lean_kernel
def divide(a: Span, b: Span) -> Span:
    return divide_ends(a[0], a[1], b[0], b[1])


@lean_kernel
def padded(low: float, high: float, relative: float, absolute: float) -> Span:
    """The values of a library function, widened by its accuracy."""
    return pad_ends(low, high, relative, absolute)


def negate(x: Span) -> Span:
    return -x[1], -x[0]


def absolute(x: Span) -> Span:
    return max(x[0], -x[1], 0.0), max(x[1], -x[0])


def square(x: Span) -> Span:
    size = absolute(x)
    return multiply(size, size)


def hull(a: Span, b: Span) -> Span:
    return min(a[0], b[0]), max(a[1], b[1])


def meet(a: Span, b: Span) -> Span:
    return min(max(b[0], a[0]), a[1]), min(max(b[1], a[0]), a[1])


def maximum(a: Span, b: Span) -> Span:
    return max(a[0], b[0]), max(a[1], b[1])


def where(condition: Span, a: Span, b: Span) -> Span:
    return a if condition[0] > 0 else b if condition[1] <= 0 else hull(a, b)


def mix(weight: Span, a: Span, b: Span) -> Span:
    """``weight * a + (1 - weight) * b`` is linear in the weight, and so extreme at its ends."""
    return hull(_mixed((weight[0], weight[0]), a, b), _mixed((weight[1], weight[1]), a, b))


def _mixed(weight: Span, a: Span, b: Span) -> Span:
    return add(multiply(weight, a), multiply(add(ONE, negate(weight)), b))


def logaddexp(a: Span, b: Span) -> Span:
    return add(maximum(a, b), (_excess(a[0], b[0])[0], _excess(a[1], b[1])[1]))


def _excess(a: float, b: float) -> Span:
    if min(a, b) == -inf:
        return 0.0, 0.0
    excess = math.log1p(math.exp(-abs(a - b)))
    # The rounding of a difference of up to 745 is magnified that much by the exponential.
    low, high = padded(excess, excess, 100 * ELEMENTARY_ERROR, 0.0)
    return max(low, 0.0), min(high, 0.7)


def monotone(function: Callable[..., Any], domain: Span, rising: bool, accuracy: Accuracy, pins: Floats) -> Unary:
    """Enclose a function that only rises or only falls. The arguments are those of `intervals.shapes.Monotone`."""
    value, (start, stop), (relative, slack) = for_scalars(function), map(float, domain), accuracy
    known = tuple(map(tuple, pins.tolist()))

    def enclose(x: Span) -> Span:
        first, last = min(max(x[0], start), stop), min(max(x[1], start), stop)
        if not rising:
            first, last = last, first
        at_first = value(first)
        low, high = padded(at_first, at_first if first == last else value(last), relative, slack)
        for at, least, most in known:
            low = max(low, least) if (first if rising else -first) >= at else low
            high = min(high, most) if (last if rising else -last) <= at else high
        return low, high

    return for_scalars(enclose)  # type: ignore[no-any-return]


def hump(function: Callable[..., Any], turn: float, accuracy: Accuracy) -> Unary:
    """Enclose a function on [0, inf] that falls as far as `turn`, and rises from there."""
    value, (relative, slack) = for_scalars(function), accuracy

    def enclose(x: Span) -> Span:
        first, last = max(x[0], 0.0), max(x[1], 0.0)
        at_first = value(first)
        at_last = at_first if first == last else value(last)
        if at_first != at_first or at_last != at_last:
            return ENTIRE
        lowest = value(turn) if first < turn < last else min(at_first, at_last)
        return padded(lowest, max(at_first, at_last), relative, slack)

    return for_scalars(enclose)  # type: ignore[no-any-return]


def wave(function: Callable[..., Any], slope: Callable[..., Any]) -> Unary:
    """Enclose a sinusoid, as `intervals.shapes.Wave` does."""
    value, slope = for_scalars(function), for_scalars(slope)

    def enclose(x: Span) -> Span:
        if not x[1] - x[0] < 3.14:
            return -1.0, 1.0
        least = most = value(x[0])
        if x[0] < x[1]:
            other, starts_rising, ends_rising = value(x[1]), slope(x[0]) > 0, slope(x[1]) > 0
            least = -1.0 if ends_rising and not starts_rising else min(least, other)
            most = 1.0 if starts_rising and not ends_rising else max(most, other)
        low, high = padded(least, most, ELEMENTARY_ERROR, 0.0)
        return max(low, -1.0) if least else 0.0, min(high, 1.0) if most else 0.0

    return for_scalars(enclose)  # type: ignore[no-any-return]
