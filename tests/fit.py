"""Goodness-of-fit checks for every test of a sampler.

A check runs several tests and fails a right sampler with a probability of at most FALSE_ALARM, by Bonferroni's bound.
tests/engine/test_fit.py shows that each of them catches the fault that it is there for.
"""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-6


def p_values(u):
    """The p-value of each test that `u` is a sequence of independent uniform numbers."""
    u = np.ravel(u)
    assert ((u >= 0) & (u <= 1)).all(), "the distribution function gave values outside [0, 1]"
    n = len(u)
    bins, side = int(np.clip(n // 200, 2, 1000)), int(np.clip(np.sqrt(n / 200), 2, 32))
    coarse = _bin(u[: n // 2 * 2], side)
    found = {
        "Kolmogorov-Smirnov": stats.ks_1samp(u, lambda x: x, method="asymp").pvalue,
        "equal bins": stats.chisquare(np.bincount(_bin(u, bins), minlength=bins)).pvalue,
        "neighbouring pairs": stats.chisquare(np.bincount(coarse[::2] * side + coarse[1::2], minlength=side**2)).pvalue,
    }
    for power in range(2, int(np.log10(n)) + 2):
        share = 10.0**-power
        for name, count in ("lower", np.count_nonzero(u < share)), ("upper", np.count_nonzero(u > 1 - share)):
            found[f"{name} tail 1e-{power}"] = binomial_p_value(count, n, share)
    return found


def binomial_p_value(count, n, share):
    """Two-sided, for `count` successes in n trials."""
    return 2 * min(stats.binom.cdf(count, n, share), stats.binom.sf(count - 1, n, share))


def failures(u):
    """The tests of uniformity that `u` fails, with their p-values."""
    found = p_values(u)
    return {name: p for name, p in found.items() if not p >= FALSE_ALARM / len(found)}


def assert_fits(draws, cdf):
    """Check draws against a continuous distribution function."""
    failed = failures(cdf(draws))
    assert not failed, f"the draws do not fit: {failed}"


def assert_fits_discrete(draws, cdf):
    """Check integer draws, by spreading each evenly over its jump of the distribution function."""
    values, which = np.unique(np.ravel(draws), return_inverse=True)
    below, upto = cdf(values - 1), cdf(values)
    assert (upto > below).all(), f"{values[upto <= below][:5]} were drawn, but have no probability"
    jitter = np.random.default_rng(0).random(len(which))
    assert_fits(which, lambda i: np.clip(below[i] + jitter * (upto - below)[i], 0, 1))


def assert_share(hits, share):
    """Check how many of some independent events came true."""
    count, n = np.count_nonzero(hits), np.size(hits)
    assert binomial_p_value(count, n, share) >= FALSE_ALARM, f"{count} of {n}, where {share * n:.1f} were expected"


def _bin(u, bins):
    return np.minimum((u * bins).astype(np.int64), bins - 1)
