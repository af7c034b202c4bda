"""Asymptotic series with interval coefficients.

A series encloses a function of y, for every y from some start on, as a sum of terms ``c * y**p * log(y)**q``. Each
coefficient c is some number in an interval, and may vary with y, so the last term holds the remainder too. A
coefficient may have a row for each datum.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from hatbox.arrays import Floats
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval

#: The p and q of a term. Of two orders, the one that compares as greater grows faster.
Order: TypeAlias = tuple[float, float]
LEVEL: Order = (0.0, 0.0)
LOGARITHMIC: Order = (0.0, 1.0)

_MOST_TERMS = 8
# Coefficients that cancel to within this share of their size differ by rounding alone, and count as equal.
_ROUNDING = 1e-13


class Series:
    """The sum of `terms`, for ``y >= start > 1``. They are kept from the leading one down."""

    def __init__(self, start: float, terms: Iterable[tuple[Order, Interval]]) -> None:
        self.start = start
        self.terms = _collected(terms)
        while len(self.terms) > _MOST_TERMS:
            (order, coefficient), last = self.terms.popitem(), next(reversed(self.terms))
            self.terms[last] = iv.add(self.terms[last], iv.multiply(coefficient, self._range_of(_over(order, last))))

    def constant(self, value: Interval) -> "Series":
        return Series(self.start, [(LEVEL, value)])

    @property
    def order(self) -> Order:
        """That of the leading term. Zero has the lowest of all."""
        return next(iter(self.terms), (-math.inf, 0.0))

    def __add__(self, other: "Series") -> "Series":
        return Series(self.start, [*self.terms.items(), *other.terms.items()])

    def __mul__(self, other: "Series") -> "Series":
        pairs = ((a, b) for a in self.terms.items() for b in other.terms.items())
        return Series(self.start, [(_tidy(p + r, q + s), iv.multiply(a, b)) for ((p, q), a), ((r, s), b) in pairs])

    def times(self, factor: Interval, order: Order = LEVEL) -> "Series":
        return self * Series(self.start, [(_tidy(*order), factor)])

    def factored(self) -> tuple[Order, "Series"]:
        """The leading order, and what multiplies it."""
        order = self.order if self.terms else LEVEL
        return order, self.times(iv.ONE, _over(LEVEL, order))

    def without(self, order: Order) -> "Series":
        return Series(self.start, [term for term in self.terms.items() if term[0] != order])

    def total(self, rows: int) -> "Series":
        """The sum over a data axis of so many rows."""
        terms = ((order, iv.total(np.broadcast_to(each, (2, rows, 1)).copy())) for order, each in self.terms.items())
        return Series(self.start, terms)

    def range(self) -> Interval:
        order, rest = self.factored()
        total = iv.ZERO
        for each, coefficient in rest.terms.items():
            total = iv.add(total, iv.multiply(coefficient, self._range_of(each)))
        return iv.multiply(total, self._range_of(order))

    def polynomial(self, coefficients: Sequence[Interval]) -> "Series":
        """A polynomial in this series, with the constant coefficient first."""
        total = self.constant(iv.ZERO)
        for coefficient in reversed(coefficients):
            total = total * self + self.constant(coefficient)
        return total

    def _range_of(self, order: Order) -> Interval:
        if order == LEVEL:
            return iv.ONE
        if order > LEVEL:
            return iv.divide(iv.ONE, self._range_of(_over(LEVEL, order)))
        p, q = order
        highest_at = max(math.log(self.start), -q / p if p else 0.0)  # as a value of log(y)
        return iv.span(0.0, np.exp(p * highest_at + q * math.log(highest_at)) * (1 + 1e-12) + 1e-300)


def _collected(terms: Iterable[tuple[Order, Interval]]) -> dict[Order, Interval]:
    sums: dict[Order, Interval] = {}
    sizes: dict[Order, Floats] = {}
    for order, coefficient in terms:
        sums[order] = iv.add(sums[order], coefficient) if order in sums else coefficient
        sizes[order] = np.maximum(sizes.get(order, 0.0), np.abs(coefficient).min(axis=0))
    return {order: sums[order] for order in sorted(sums, reverse=True) if not _is_zero(sums[order], sizes[order])}


def _is_zero(coefficient: Interval, size: Floats) -> bool:
    if not iv.holds_zero(coefficient).all():
        return False
    return bool(np.all((coefficient[1] - coefficient[0] <= _ROUNDING * size) & (size < math.inf)))


def _over(a: Order, b: Order) -> Order:
    return _tidy(a[0] - b[0], a[1] - b[1])


def _tidy(p: float, q: float) -> Order:
    """Exponents are rounded constants like any other: three thirds are one."""
    return round(p, 14) + 0.0, round(q, 14) + 0.0
