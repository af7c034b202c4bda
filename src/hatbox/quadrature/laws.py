"""A law of one variable in numbers, made from an envelope or from a vector of weights."""

from functools import cached_property
from typing import Protocol

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.envelope import Envelope
from hatbox.envelope.refinement import log_sum
from hatbox.intervals.rounding import EPSILON
from hatbox.quadrature import adaptive, cumulative, quantiles
from hatbox.quadrature.cumulative import Cumulative
from hatbox.quadrature.moments import moment
from hatbox.quadrature.panels import Integrand, Panels
from hatbox.quadrature.rounding import steadied, with_jumps_placed
from hatbox.quadrature.tails import beyond

# The errors of many panels are of either sign, and add up as a random walk. This many of its deviations are reported.
_DEVIATIONS = 3.0
# Tails keep their relative accuracy down to the first of these at once, and down to the second when asked to.
_SHALLOW, _DEEPEST = 1e-10, 1e-300


class Law(Protocol):
    #: The logarithm of the integral or sum of the density.
    log_normalizer: float
    #: An estimate of the largest error of the distribution function.
    error: float
    #: The same for the normaliser, as a share of it.
    normalizer_error: float

    def probabilities(self, x: Floats, upper: bool) -> Floats:
        """The cdf or, if `upper`, the ccdf."""

    def quantiles(self, p: Floats, upper: bool) -> Floats:
        """The inverse of `probabilities`."""

    @property
    def mean(self) -> float: ...

    @property
    def variance(self) -> float: ...


class Integrated:
    """The law of the density behind an envelope."""

    @np.errstate(all="ignore")
    def __init__(self, envelope: Envelope, ends: tuple[float, float]) -> None:
        self._integrand = integrand = Integrand(envelope)
        self._ends, self._omitted = ends, envelope.omitted.fraction
        panels = adaptive.resolve(integrand, integrand.first_panels(_SHALLOW * adaptive.TAIL_ERROR), _SHALLOW)
        self._panels, factor_error = steadied(integrand, with_jumps_placed(integrand, panels))
        outside, doubts = self._outside(_SHALLOW)
        self._log_total = log_sum(np.append(self._panels.log_mass, outside))
        self.log_normalizer = self._log_total + envelope.bands.log_scale
        walk = np.exp(log_sum(2 * np.append(self._panels.log_error, doubts)) / 2 - self._log_total)
        self.error = float(_DEVIATIONS * walk + 1000 * EPSILON)
        self.normalizer_error = self.error + _DEVIATIONS * factor_error + EPSILON * abs(self.log_normalizer) / 8
        self.table = self._tabulate(self._panels, outside)

    def _outside(self, deepest: float) -> tuple[Floats, Floats]:
        """The logarithms of the masses before the first panel and after the last, and of their errors."""
        if self._omitted < deepest * adaptive.TAIL_ERROR:
            return np.full(2, -np.inf), np.full(2, -np.inf)
        # An extrapolation that fails, or exceeds what the envelope leaves room for, gives way to the envelope's figure.
        masses, doubts = np.array([beyond(self._integrand, end) for end in self._ends]).T
        masses = np.fmin(masses, log_sum(self._panels.log_mass) + np.log(2 * self._omitted))
        return masses, np.fmin(doubts, masses)

    def _tabulate(self, panels: Panels, outside: Floats) -> Cumulative:
        shares = np.exp(outside - self._log_total)
        return cumulative.tabulate(self._integrand, panels, self._log_total, shares, self._ends)

    @cached_property
    @np.errstate(all="ignore")
    def _deep_table(self) -> Cumulative:
        """It has many times the panels, and answers only for tails below _SHALLOW."""
        panels = adaptive.resolve(self._integrand, self._panels, _DEEPEST, share=0.25)
        return self._tabulate(panels, self._outside(_DEEPEST)[0])

    @cached_property
    @np.errstate(all="ignore")
    def slots(self) -> Floats:
        return quantiles.tabulate_slots(self.table, self.error)

    def probabilities(self, x: Floats, upper: bool, gaps: Floats | None = None) -> Floats:
        """With `gaps`, at ``x + gaps / 2``: where a continuous draw stops being rounded to x."""
        out = np.empty(len(x))
        if cumulative.fill_probabilities(self.table, x, gaps, upper, out) < _SHALLOW:
            far = np.flatnonzero(out < _SHALLOW)
            again = np.empty(len(far))
            cumulative.fill_probabilities(self._deep_table, x[far], None if gaps is None else gaps[far], upper, again)
            out[far] = again
        return out

    def quantiles(self, p: Floats, upper: bool) -> Floats:
        out = np.empty(len(p))
        if quantiles.fill_quantiles(self.table, self.slots, p, upper, out) < _SHALLOW:
            far = np.flatnonzero(p < _SHALLOW)
            cumulative.solve_missing(self._deep_table, p[far], upper, again := np.full(len(far), np.nan))
            out[far] = again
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
        cumulative.solve_missing(self.table, np.array([0.5]), False, median := np.array([np.nan]))
        return float(median[0])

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
        self.error = self.normalizer_error = EPSILON * (4 + abs(self.log_normalizer) + len(log_weights) ** 0.5)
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
