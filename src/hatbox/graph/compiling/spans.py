"""Interval arithmetic on one interval at a time, or *span*. It rounds by the steps of `intervals.rounding`.

Branches are few and cheap to compute on both sides, so that a loop over these steps vectorises.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy import inf

from hatbox.graph.compiling import exponentials
from hatbox.graph.compiling.scalars import for_scalars
from hatbox.graph.special.common import Hump
from hatbox.intervals import elementary
from hatbox.intervals.rounding import ELEMENTARY, add_ends, divide_ends, multiply_ends, pad_ends
from hatbox.intervals.shapes import Enclosure, Even, Monotone, Wave
from hatbox.jit import step

Span: TypeAlias = tuple[float, float]
Unary: TypeAlias = Callable[[Span], Span]

ENTIRE = -inf, inf
ONE = 1.0, 1.0
_EXCESS_ERROR = elementary.EXP_OF_DIFFERENCE.relative


@step
def add(a: Span, b: Span) -> Span:
    return add_ends(a[0], a[1], b[0], b[1])


@step
def multiply(a: Span, b: Span) -> Span:
    return multiply_ends(a[0], a[1], b[0], b[1])


@step
def divide(a: Span, b: Span) -> Span:
    return divide_ends(a[0], a[1], b[0], b[1])


@step
def negate(x: Span) -> Span:
    return -x[1], -x[0]


@step
def absolute(x: Span) -> Span:
    return max(x[0], -x[1], 0.0), max(x[1], -x[0])


@step
def hull(a: Span, b: Span) -> Span:
    return min(a[0], b[0]), max(a[1], b[1])


@step
def meet(a: Span, b: Span) -> Span:
    return min(max(b[0], a[0]), a[1]), min(max(b[1], a[0]), a[1])


@step
def maximum(a: Span, b: Span) -> Span:
    return max(a[0], b[0]), max(a[1], b[1])


@step
def where(condition: Span, a: Span, b: Span) -> Span:
    return a if condition[0] > 0 else b if condition[1] <= 0 else hull(a, b)


@step
def mix(weight: Span, a: Span, b: Span) -> Span:
    """``weight * a + (1 - weight) * b`` is linear in the weight, and so extreme at its ends."""
    return hull(_mixed((weight[0], weight[0]), a, b), _mixed((weight[1], weight[1]), a, b))


@step
def _mixed(weight: Span, a: Span, b: Span) -> Span:
    return add(multiply(weight, a), multiply(add(ONE, negate(weight)), b))


@step
def logaddexp(a: Span, b: Span) -> Span:
    low, high = pad_ends(_excess(a[0], b[0]), _excess(a[1], b[1]), _EXCESS_ERROR, 0.0)
    return add(maximum(a, b), (max(low, 0.0), min(high, 0.7) if min(a[1], b[1]) > -inf else 0.0))


@step
def _excess(a: float, b: float) -> float:
    return exponentials.log1p(exponentials.exp(-abs(a - b)))


def from_shape(shape: Enclosure) -> Unary | None:
    """The counterpart of an enclosure that follows from the shape of a function, or None for any other."""
    if isinstance(shape, Even) and (right_half := from_shape(shape.right_half)):
        return step(lambda x: right_half(absolute(x)))
    if isinstance(shape, Monotone):
        return monotone(shape)
    return hump(shape) if isinstance(shape, Hump) else _wave(shape) if isinstance(shape, Wave) else None


def monotone(shape: Monotone) -> Unary:
    value, start, stop, rising = for_scalars(shape.function), float(shape.low), float(shape.high), shape.rising
    (relative, slack), pins = shape.accuracy, np.array(shape.pins)

    @step
    def enclose(x: Span) -> Span:
        first, last = min(max(x[0], start), stop), min(max(x[1], start), stop)
        if not rising:
            first, last = last, first
        at_first = value(first)
        low, high = pad_ends(at_first, at_first if first == last else value(last), relative, slack)
        for i in range(len(pins)):
            low = max(low, pins[i, 1]) if (first if rising else -first) >= pins[i, 0] else low
            high = min(high, pins[i, 2]) if (last if rising else -last) <= pins[i, 0] else high
        return low, high

    return enclose


def hump(shape: Hump) -> Unary:
    value, turn, (relative, slack) = for_scalars(shape.function), shape.turn, shape.accuracy

    @step
    def enclose(x: Span) -> Span:
        first, last = max(x[0], 0.0), max(x[1], 0.0)
        at_first = value(first)
        at_last = at_first if first == last else value(last)
        if at_first != at_first or at_last != at_last:
            return ENTIRE
        at_turn = value(turn) if first < turn < last else at_first
        return pad_ends(min(at_first, at_turn, at_last), max(at_first, at_turn, at_last), relative, slack)

    return enclose


def _wave(shape: Wave) -> Unary:
    value, slope, (relative, slack) = for_scalars(shape.function), for_scalars(shape.slope), ELEMENTARY

    @step
    def enclose(x: Span) -> Span:
        if not x[1] - x[0] < 3.14:
            return -1.0, 1.0
        least = most = value(x[0])
        if x[0] < x[1]:
            other, starts_rising, ends_rising = value(x[1]), slope(x[0]) > 0, slope(x[1]) > 0
            least = -1.0 if ends_rising and not starts_rising else min(least, other)
            most = 1.0 if starts_rising and not ends_rising else max(most, other)
        low, high = pad_ends(least, most, relative, slack)
        return max(low, -1.0) if least else 0.0, min(high, 1.0) if most else 0.0

    return enclose
