"""Intervals that keep their meaning through overflow and underflow.

Beside its value, a `Wide` encloses the logarithm of its absolute value. That tells which of two overflowed terms
dominates a sum, and what ``x**50 * exp(-x)`` is at 1e300. Each rule below takes the plain enclosure of its result,
then its arguments.
"""

import numpy as np

from hatbox.arrays import Floats
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval

_NON_NEGATIVE = iv.span(0.0, np.inf)
_NON_POSITIVE = iv.span(-np.inf, 0.0)


class Wide:
    """An enclosure of a number, and one of its `magnitude`, log|number|, which by default follows from the first."""

    __slots__ = ("_magnitude", "value")

    def __init__(self, value: Interval, magnitude: Interval | None = None) -> None:
        self.value, self._magnitude = value, magnitude

    @property
    def magnitude(self) -> Interval:
        if self._magnitude is None:
            self._magnitude = _log_size(self.value)
        return self._magnitude

    @classmethod
    def of(cls, value: Interval, magnitude: Interval) -> "Wide":
        """Combine what is known of a number's value and of its magnitude, tightening each by the other."""
        size = elementary.exp(magnitude)
        value = iv.meet(value, size if value.min() >= 0 else iv.multiply(iv.sign(value), size))
        return cls(value, iv.meet(_log_size(value), magnitude))

    @classmethod
    def from_log(cls, sign: Floats, magnitude: Interval) -> "Wide":
        return cls.of(iv.multiply(iv.point(sign), _NON_NEGATIVE), magnitude)

    def cells(self, chosen: slice) -> "Wide":
        return Wide(self.value[..., chosen], self.magnitude[..., chosen])


def _log_size(x: Interval) -> Interval:
    return elementary.log(iv.absolute(x))


def is_saturated(x: Interval) -> bool:
    """Whether any end has reached the limits of float64, so that magnitudes may have something to add."""
    size = np.abs(x)
    return bool(size.min() < 1e-300 or size.max() > 1e300)


def add(y: Interval, a: Wide, b: Wide) -> Wide:
    if min(a.value.min(), b.value.min()) >= 0:
        return Wide.of(y, elementary.logaddexp(a.magnitude, b.magnitude))
    first = a.magnitude[0] >= b.magnitude[0]
    lead, other = np.where(first, a.magnitude, b.magnitude), np.where(first, b.magnitude, a.magnitude)
    sign_a, sign_b = iv.sign(a.value), iv.sign(b.value)
    # a + b = lead * (1 + other / lead), as long as the lead is not zero.
    factor = iv.add(iv.ONE, iv.multiply(iv.multiply(sign_a, sign_b), elementary.exp(iv.subtract(other, lead))))
    factor = np.where(lead[0] > -np.inf, factor, iv.ENTIRE)
    magnitude = np.where(lead[0] > -np.inf, iv.add(lead, _log_size(factor)), iv.ENTIRE)
    magnitude[1] = np.minimum(magnitude[1], elementary.logaddexp(lead, other)[1])
    sign = iv.multiply(np.where(first, sign_a, sign_b), iv.sign(factor))
    return Wide.of(iv.meet(y, iv.multiply(sign, _NON_NEGATIVE)), magnitude)


def multiply(y: Interval, a: Wide, b: Wide) -> Wide:
    magnitude = iv.add(a.magnitude, b.magnitude)
    # A factor that may be zero prevails even over a true infinity, as in the exponent of 0**0.
    magnitude[0] = np.where(np.minimum(a.magnitude[0], b.magnitude[0]) == -np.inf, -np.inf, magnitude[0])
    return Wide.of(y, magnitude)


def divide(y: Interval, a: Wide, b: Wide) -> Wide:
    return Wide.of(y, iv.subtract(a.magnitude, b.magnitude))


def same_size(y: Interval, x: Wide) -> Wide:
    return Wide(y, x.magnitude)


def power(exponent: float, y: Interval, x: Wide) -> Wide:
    return Wide.of(y, iv.multiply(iv.point(exponent), x.magnitude))


def raised(y: Interval, base: Wide, exponent: Wide) -> Wide:
    return Wide.of(y, iv.multiply(exponent.value, base.magnitude))


def exp(y: Interval, x: Wide) -> Wide:
    return Wide(y, x.value)


def log(y: Interval, x: Wide) -> Wide:
    return Wide(iv.meet(y, x.magnitude))


def log1p(y: Interval, x: Wide) -> Wide:
    return log(y, add(iv.add(iv.ONE, x.value), Wide(iv.ONE), x))


def arcsinh(y: Interval, x: Wide) -> Wide:
    """Far out, both arcsinh and arccosh are log(2x), to within much less than this allows."""
    far = iv.multiply(iv.sign(x.value), iv.add(x.magnitude, iv.span(0.69314718055994, 0.69314718055995)))
    return Wide(np.where(x.magnitude[0] > 20, iv.meet(y, far), y))


def somewhere(y: Interval, x: Wide) -> Wide:
    return Wide.of(y, iv.add(x.magnitude, _NON_POSITIVE))


def between(y: Interval, a: Wide, b: Wide) -> Wide:
    magnitude = iv.hull(a.magnitude, b.magnitude)
    magnitude[0] = np.where((y[0] < 0) & (y[1] > 0), -np.inf, magnitude[0])
    return Wide.of(y, magnitude)


def floor(y: Interval, x: Wide) -> Wide:
    return add(y, x, Wide(iv.span(-1.0, 0.0)))


def positive(y: Interval, x: Wide) -> Wide:
    return Wide(np.where((x.value[0] >= 0) & (x.magnitude[0] > -np.inf), 1.0, y))


def zero(y: Interval, x: Wide) -> Wide:
    return Wide(np.where(x.magnitude[0] > -np.inf, 0.0, y))


def where(y: Interval, condition: Wide, a: Wide, b: Wide) -> Wide:
    return Wide.of(y, iv.where(condition.value, a.magnitude, b.magnitude))


def maximum(y: Interval, a: Wide, b: Wide) -> Wide:
    opposite = same_size(iv.negate(b.value), b)
    lead = add(iv.add(a.value, opposite.value), a, opposite).value
    first = np.array([lead[0] >= 0, (lead[1] > 0) | (lead[0] >= 0)], dtype=float)
    return where(y, Wide(first), a, b)


def logaddexp(y: Interval, a: Wide, b: Wide) -> Wide:
    return add(y, maximum(np.maximum(a.value, b.value), a, b), Wide(iv.span(0.0, 0.7)))


def total(y: Interval, x: Wide) -> Wide:
    parts = []
    for direction, value in (1.0, x.value), (-1.0, iv.negate(x.value)):
        sizes = np.where([(value[0] >= 0) & (value[1] > 0), value[1] > 0], x.magnitude, -np.inf)
        parts.append(Wide.from_log(np.array(direction), elementary.logsumexp(sizes)))
    return add(y, *parts)


def meet(y: Interval, a: Wide, b: Wide) -> Wide:
    return Wide.of(y, iv.meet(a.magnitude, b.magnitude))


def with_magnitude(y: Interval, x: Wide, magnitude: Wide) -> Wide:
    return Wide.of(y, iv.meet(x.magnitude, magnitude.value))


def anchored(fixed: tuple[int, float], y: Interval, plain: Wide, t: Wide, coefficient: Wide) -> Wide:
    order, slack = fixed[0], iv.span(-fixed[1], fixed[1])
    taylor = iv.add(iv.multiply(iv.point(order), t.magnitude), coefficient.magnitude)
    return Wide.of(y, iv.meet(taylor, add(iv.add(plain.value, slack), plain, Wide(slack)).magnitude))
