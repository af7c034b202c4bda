"""The tests of an audit. Most take the cdf of the draws, in order, which should be independent uniform numbers."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from hatbox.arrays import Bools, Floats
from hatbox.distribution import Distribution

_LAGS = 10
_WAVES = np.array([2, 6, 16])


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
    distances = np.abs(ordered - (np.arange(n) + 0.5) / n) + 0.5 / n
    worst = distances.argmax()
    finding = f"off by {distances[worst]:.2g} at x = {target.icdf(ordered[worst]):.5g}"
    return Check(min(2 * math.exp(-2 * n * distances[worst] ** 2), 1.0), finding)


def shape(u: Floats) -> Check:
    """Neyman's smooth test, in a basis of cosines. It is the quickest to see a broad, shallow fault."""
    n, counts = len(u), _WAVES[len(u) >= 20 * _WAVES]
    amplitudes = np.array([2 * np.cos(np.pi * k * u).mean() for k in range(1, counts[-1] + 1)])
    p = stats.chi2.sf(np.cumsum(n * amplitudes**2 / 2)[counts - 1], counts)
    departure = np.linalg.norm(amplitudes[: counts[p.argmin()]]) / math.sqrt(2)
    return Check(min(float(p.min()) * len(p), 1.0), f"smooth departures from the density of about {departure:.1%}")


def histogram(ordered: Floats, target: Distribution) -> Check:
    n = len(ordered)
    bins = int(np.clip(2 * n**0.4, 2, n // 25))
    counts = np.diff(np.searchsorted(ordered, np.arange(1, bins) / bins), prepend=0, append=n)
    worst = np.abs(counts - n / bins).argmax()
    low, high = target.icdf(np.array([worst, worst + 1]) / bins)
    finding = f"{counts[worst]:,} draws from {low:.5g} to {high:.5g}, where {n / bins:,.0f} are expected"
    return Check(float(stats.chisquare(counts).pvalue), finding)


def tails(ordered: Floats, target: Distribution) -> Check:
    """Count the draws in ever smaller tails, down to those that should be empty. The other checks barely see them."""
    n = len(ordered)
    shares = np.append(np.geomspace(0.02, 2 / n, math.ceil(math.log2(1 + n / 100))), [1e-3 / n, 1e-6 / n])
    low, high = np.searchsorted(ordered, shares), n - np.searchsorted(ordered, 1 - shares, side="right")
    counts, chances = np.array([low, high, low + high]), np.array([shares, shares, 2 * shares])
    p = 2 * np.minimum(stats.binom.cdf(counts, n, chances), stats.binom.sf(counts - 1, n, chances))
    side, worst = np.unravel_index(p.argmin(), p.shape)
    below, above = f"below {target.icdf(shares[worst]):.5g}", f"above {target.iccdf(shares[worst]):.5g}"
    place, expected = [below, above, f"{below} or {above}"][side], n * chances[side, worst]
    finding = f"{counts[side, worst]:,} draws {place}, where {expected:.4g} are expected"
    return Check(min(float(p.min()) * p.size, 1.0), finding)


def repeats(ordered: Floats) -> Check:
    """Draws that all but coincide, as from a grid, a short period or a chain that stays put."""
    n = len(ordered)
    close = max(1 / n**2, 1e-13)
    count, share = np.count_nonzero(np.diff(ordered) < close), -math.expm1(n * math.log1p(-close))
    finding = f"{count:,} near ties, where chance would give {(n - 1) * share:.2g}"
    return Check(float(stats.binom.sf(count - 1, n - 1, share)), finding)


def order(u: Floats) -> Check:
    """Autocorrelation of each column's ranks, and of their distance from the median. It ignores any other fault."""
    n, lags = len(u), np.arange(1, min(_LAGS, len(u) // 25) + 1)
    centred = stats.rankdata(u, axis=0) - (n + 1) / 2
    series = np.concatenate([centred, np.abs(centred) - np.abs(centred).mean(axis=0)], axis=1)
    series = np.nan_to_num(series / np.sqrt(np.square(series).sum(axis=0)))
    correlations = np.array([np.einsum("ij,ij->j", series[:-lag], series[lag:]) for lag in lags])
    lag, column = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
    worst, kind = correlations[lag, column], "ranks" if column < u.shape[1] else "distances from the median"
    p = 2 * stats.norm.sf(abs(worst + 1 / n) * math.sqrt(n))
    return Check(min(float(p) * correlations.size, 1.0), f"{kind} have a correlation of {worst:.2g} at lag {lags[lag]}")


def two_samples(views: dict[str, Floats], n: int) -> Check:
    """Smirnov's test on each view, whose first n values are of the draws and the rest of exact ones."""
    tests = {name: stats.ks_2samp(values[:n], values[n:], method="asymp") for name, values in views.items()}
    name = min(tests, key=lambda each: tests[each].pvalue)
    return Check(
        min(float(tests[name].pvalue) * len(tests), 1.0), f"the cdf of {name} is off by {tests[name].statistic:.2g}"
    )
