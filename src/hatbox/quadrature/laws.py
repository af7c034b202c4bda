"""A law of one variable in numbers, made from an envelope or from a vector of weights."""

from functools import cached_property
from typing import Protocol

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.envelope import Envelope
from hatbox.envelope.refinement import log_sum
from hatbox.quadrature import adaptive, cumulative, quantiles
from hatbox.quadrature.moments import moment
from hatbox.quadrature.panels import Integrand
from hatbox.quadrature.tails import beyond

# The errors of many panels are of either sign, and add up as a random walk. This many of its deviations are reported.
_DEVIATIONS = 3.0


class Law(Protocol):
    #: The logarithm of the integral or sum of the density.
    log_normalizer: float
    #: An estimate of the largest error of the distribution function.
    error: float

    def probabilities(self, x: Floats, upper: bool) -> Floats:
        """The cdf or, if `upper`, the ccdf."""

    def quantiles(self, p: Floats, upper: bool) -> Floats:
        """The inverse of `probabilities`."""

    @property
    def mean(self) -> float: ...

    @property
    def variance(self) -> float: ...


class Integrated:
    """The law of the density behind an envelope. Its tails keep their relative accuracy down to the `deepest`."""

    @np.errstate(all="ignore")
    def __init__(self, envelope: Envelope, ends: tuple[float, float], deepest: float = adaptive.DEEPEST_TAIL) -> None:
        self._integrand, self._ends = Integrand(envelope), ends
        self._panels = adaptive.resolve(self._integrand, deepest)
        inside = log_sum(self._panels.log_mass)
        # An extrapolation that fails, or exceeds what the envelope leaves room for, gives way to the envelope's figure.
        outside, doubts = np.array([beyond(self._integrand, end) for end in ends]).T
        outside = np.fmin(outside, inside + np.log(2 * envelope.omitted.fraction))
        self._log_total = log_sum(np.append(outside, inside))
        self.log_normalizer = self._log_total + envelope.bands.log_scale
        walk = np.exp(log_sum(2 * np.append(self._panels.log_error, np.fmin(doubts, outside))) / 2 - self._log_total)
        self.error = float(_DEVIATIONS * walk + np.finfo(float).eps * (1000 + abs(self.log_normalizer) / 8))
        self.table = cumulative.tabulate(
            self._integrand, self._panels, self._log_total, np.exp(outside - self._log_total), ends
        )

    @cached_property
    @np.errstate(all="ignore")
    def slots(self) -> Floats:
        return quantiles.tabulate_slots(self.table, self.error)

    def probabilities(self, x: Floats, upper: bool, gaps: Floats | None = None) -> Floats:
        """With `gaps`, at ``x + gaps / 2``: where a continuous draw stops being rounded to x."""
        out = np.empty(len(x))
        cumulative.fill_probabilities(self.table, x, gaps, upper, out)
        return out

    def quantiles(self, p: Floats, upper: bool) -> Floats:
        out = np.empty(len(p))
        quantiles.fill_quantiles(self.table, self.slots, p, upper, out)
        return out

    @property
    def mean(self) -> float:
        return self._median + self._shift

    @cached_property
    def variance(self) -> float:
        if not np.isfinite(self._shift):
            return abs(self._shift)
        # The mean is within a standard deviation of the median, so little cancels.
        second = self._moment(2)
        return second if np.isinf(second) else second - self._shift * self._shift

    @cached_property
    def _median(self) -> float:
        return float(self.quantiles(np.array([0.5]), False)[0])

    @cached_property
    def _shift(self) -> float:
        return self._moment(1)

    @np.errstate(all="ignore")
    def _moment(self, power: int) -> float:
        return moment(self._integrand, self._panels, self._ends, self._log_total, self._median, power)


class Enumerated:
    """The law of the integers from `first` on, given the logarithm of each one's weight."""

    @np.errstate(under="ignore")
    def __init__(self, log_weights: Floats, first: float) -> None:
        self._first, self.log_normalizer = first, log_sum(log_weights)
        weights = np.exp(log_weights - log_weights.max())
        self._masses = weights / weights.sum()
        self.error = float(np.finfo(float).eps * (4 + abs(self.log_normalizer) + len(log_weights) ** 0.5))
        below = np.append(0.0, np.cumsum(weights)) / weights.sum()
        above = np.append(np.cumsum(weights[::-1])[::-1], 0.0) / weights.sum()
        # Entry i is the value at first + i - 1. Each tail is summed from its own end.
        self._cdf = np.maximum.accumulate(np.where(below < above, below, 1 - above))
        self._minus_ccdf = np.maximum.accumulate(np.where(below < above, below - 1, -above))

    def probabilities(self, x: Floats, upper: bool) -> Floats:
        index = np.nan_to_num(np.clip(np.floor(x) - self._first + 1, 0, len(self._masses))).astype(np.int64)
        return np.where(np.isnan(x), x, np.abs((self._minus_ccdf if upper else self._cdf)[index]))

    def quantiles(self, p: Floats, upper: bool) -> Floats:
        index = np.searchsorted(self._minus_ccdf[1:], -p) if upper else np.searchsorted(self._cdf[1:], p)
        index[p == (0 if upper else 1)] = len(self._masses) - 1
        return np.where((p >= 0) & (p <= 1), float(self._first) + index, np.nan)

    @property
    def mean(self) -> float:
        return self._first + self._mean_index

    @cached_property
    def variance(self) -> float:
        return float(self._masses @ (np.arange(len(self._masses)) - self._mean_index) ** 2)

    @cached_property
    def _mean_index(self) -> float:
        return float(self._masses @ np.arange(len(self._masses)))
