"""The tests of an audit. Most take the cdf of the draws, in order, which should be independent uniform numbers."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import special

from hatbox.arrays import Bools, Floats, Ints
from hatbox.distribution import Distribution

_LAGS = 10
_WAVES = np.array([2, 6, 16])
# The smooth test takes each draw at the middle of one of so many bins. The cosines are exactly orthogonal there too.
_FINE_BINS = 512
_COSINES = np.cos(np.pi * np.outer(np.arange(1, _WAVES[-1] + 1), np.arange(_FINE_BINS) + 0.5) / _FINE_BINS)


class Check(NamedTuple):
    p_value: float
    #: The worst thing that the check saw.
    finding: str


def support(x: Floats, stray: Bools) -> Check:
    if not stray.any():
        return Check(1.0, "every draw is possible")
    return Check(0.0, f"{stray.sum():,} of the draws cannot occur, such as {x[stray][0]} at index {stray.argmax()}")


def largest_distance(ordered: Floats, target: Distribution) -> Check:
    """Kolmogorov's statistic. Massart's form of the Dvoretzky-Kiefer-Wolfowitz inequality bounds its p-value."""
    n = len(ordered)
    distances = np.abs(n * ordered - np.arange(0.5, n))
    worst = distances.argmax()
    distance = (distances[worst] + 0.5) / n
    finding = f"off by {distance:.2g} at x = {target.icdf(ordered[worst]):.5g}"
    return Check(min(2 * math.exp(-2 * n * distance**2), 1.0), finding)


def shape(ordered: Floats) -> Check:
    """Neyman's smooth test, in a basis of cosines. It is the quickest to see a broad, shallow fault."""
    n, counts = len(ordered), _WAVES[len(ordered) >= 20 * _WAVES]
    amplitudes = 2 / n * (_COSINES @ _binned(ordered, _FINE_BINS))
    p = special.chdtrc(counts, np.cumsum(n * amplitudes**2 / 2)[counts - 1])
    departure = np.linalg.norm(amplitudes[: counts[p.argmin()]]) / math.sqrt(2)
    return Check(min(float(p.min()) * len(p), 1.0), f"smooth departures from the density of about {departure:.1%}")


def histogram(ordered: Floats, target: Distribution) -> Check:
    n = len(ordered)
    bins = min(int(2 * n**0.4), n // 25)
    counts = _binned(ordered, bins)
    worst = np.abs(counts - n / bins).argmax()
    low, high = target.icdf(np.array([worst, worst + 1]) / bins)
    finding = f"{counts[worst]:,} draws from {low:.5g} to {high:.5g}, where {n / bins:,.0f} are expected"
    return Check(float(special.chdtrc(bins - 1, np.sum((counts - n / bins) ** 2) * bins / n)), finding)


def _binned(ordered: Floats, bins: int) -> Ints:
    ends = np.searchsorted(ordered, np.arange(bins + 1) / bins)
    ends[0], ends[-1] = 0, len(ordered)
    return np.diff(ends)


def tails(ordered: Floats, target: Distribution) -> Check:
    """Count the draws in ever smaller tails, down to those that should be empty. The other checks barely see them."""
    n = len(ordered)
    steps = math.ceil(math.log2(1 + n / 100))
    shares = np.append(0.02 * (100 / n) ** (np.arange(steps) / max(steps - 1, 1)), [1e-3 / n, 1e-6 / n])
    low, high = np.searchsorted(ordered, shares), n - np.searchsorted(ordered, 1 - shares, side="right")
    counts, chances = np.array([low, high, low + high]), np.array([shares, shares, 2 * shares])
    p = 2 * np.minimum(_at_least(n - counts, n, 1 - chances), _at_least(counts, n, chances))
    side, worst = np.unravel_index(p.argmin(), p.shape)
    below, above = f"below {target.icdf(shares[worst]):.5g}", f"above {target.iccdf(shares[worst]):.5g}"
    place, expected = [below, above, f"{below} or {above}"][side], n * chances[side, worst]
    finding = f"{counts[side, worst]:,} draws {place}, where {expected:.4g} are expected"
    return Check(min(float(p.min()) * p.size, 1.0), finding)


def repeats(ordered: Floats) -> Check:
    """Draws that all but coincide, as from a grid, a short period or a chain that stays put."""
    n = len(ordered)
    close = max(1 / n**2, 1e-13)
    count, share = int(np.count_nonzero(np.diff(ordered) < close)), -math.expm1(n * math.log1p(-close))
    finding = f"{count:,} near ties, where chance would give {(n - 1) * share:.2g}"
    return Check(float(_at_least(count, n - 1, share)), finding)


def _at_least(counts: Ints | int, trials: int, chances: Floats | float) -> Floats:
    """The upper tail of the binomial law."""
    return np.where(counts > 0, special.betainc(counts, trials + 1 - counts, chances), 1.0)


def order(ranks: Floats) -> Check:
    """Autocorrelation of each row of ranks, and of their distance from the median. It ignores any other fault."""
    n = ranks.shape[1]
    lags, distances = range(1, min(_LAGS, n // 25) + 1), np.abs(ranks - ranks.mean(axis=1, keepdims=True))
    correlations = np.nan_to_num([autocorrelations(series, lags) for series in (ranks, distances)])
    kind, lag, _ = place = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
    worst, name = correlations[place], "distances from the median" if kind else "ranks"
    p = 2 * special.ndtr(-abs(worst + 1 / n) * math.sqrt(n))
    return Check(min(float(p) * correlations.size, 1.0), f"{name} have a correlation of {worst:.2g} at lag {lags[lag]}")


def autocorrelations(series: Floats, lags: Iterable[int]) -> Floats:
    """For each lag, that of each row."""
    centred = series - series.mean(axis=1, keepdims=True)
    sums = np.array([np.vecdot(centred[:, :-lag], centred[:, lag:]) for lag in lags])
    correlations: Floats = sums / np.vecdot(centred, centred)
    return correlations


def two_samples(views: dict[str, Floats], n: int) -> Check:
    """Smirnov's test on each view, whose first n values are of the draws and the rest of exact ones."""
    from scipy.stats import ks_2samp

    tests = {name: ks_2samp(values[:n], values[n:], method="asymp") for name, values in views.items()}
    name = min(tests, key=lambda each: tests[each].pvalue)
    return Check(
        min(float(tests[name].pvalue) * len(tests), 1.0), f"the cdf of {name} is off by {tests[name].statistic:.2g}"
    )
