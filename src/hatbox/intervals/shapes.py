"""Enclosures of a function that follow from facts about its shape."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from hatbox.arrays import Floats
from hatbox.intervals.arithmetic import absolute, negate
from hatbox.intervals.rounding import ELEMENTARY, Accuracy, Interval, pad, widen

Function = Callable[[Floats], Floats]
Enclosure = Callable[[Interval], Interval]


class Monotone:
    """A function that only rises or only falls.

    `pins` maps arguments to known values or limits. It must hold both ends of the function's domain, to which
    arguments are clipped, and they tell which way the function runs. Multiples of a half are exact, and any other
    value is taken to have been rounded.
    """

    def __init__(self, function: Function, pins: Mapping[float, float], accuracy: Accuracy = ELEMENTARY) -> None:
        self.function, self.accuracy = function, accuracy
        self.low, self.high = min(pins), max(pins)
        self.rising = pins[self.low] < pins[self.high]
        self.pins = np.array([(at if self.rising else -at, *_bracket(value)) for at, value in pins.items()], float)

    def __call__(self, x: Interval) -> Interval:
        if self.low > -np.inf:
            x = np.maximum(x, self.low)
        if self.high < np.inf:
            x = np.minimum(x, self.high)
        if self.rising:
            return widen(self.function(x), self.accuracy, x, self.pins)
        return widen(self.function(x[::-1]), self.accuracy, negate(x), self.pins)


def _bracket(value: float) -> tuple[float, float]:
    exact = math.isinf(value) or value % 0.5 == 0
    return (value, value) if exact else (math.nextafter(value, -math.inf), math.nextafter(value, math.inf))


@dataclass(frozen=True)
class Even:
    """A function of the absolute value alone."""

    right_half: Enclosure

    def __call__(self, x: Interval) -> Interval:
        return self.right_half(absolute(x))


@dataclass(frozen=True)
class Wave:
    """A sinusoid. Turning points are found from the sign of the slope, which stays reliable for huge arguments."""

    function: Function
    slope: Function

    def __call__(self, x: Interval) -> Interval:
        ends, slopes = self.function(x), self.slope(x)
        ends = np.array([np.minimum(ends[0], ends[1]), np.maximum(ends[0], ends[1])])
        # A sinusoid rounds to zero only where it is zero.
        y = np.where(ends == 0, 0.0, pad(ends.copy(), ELEMENTARY))
        long = ~(x[1] - x[0] < 3.14)
        rising = slopes > 0
        y[0][long | (rising[1] & ~rising[0])] = -1.0
        y[1][long | (rising[0] & ~rising[1])] = 1.0
        return np.minimum(np.maximum(y, -1.0), 1.0)
