"""Functions as their authors write them, beside PINV on the same function; discrete laws; and set-up against data."""

import math
import warnings
from types import SimpleNamespace

import numpy as np
from numpy import inf
from scipy import interpolate, special, stats
from scipy.stats import sampling
from timing import duration, header, row, seconds

import hatbox as hb

RNG = np.random.default_rng(1)
WAITS = np.append(RNG.normal(2, 0.3, 100), RNG.normal(4.3, 0.4, 150))
RESIDUALS = RNG.standard_t(3, 1000)
PEAK = 2 * np.sum(np.log1p(RESIDUALS**2 / 3))
GRID = np.linspace(0, 5, 40)
EFFICIENCY = interpolate.PchipInterpolator(GRID, special.expit(4 * (GRID - 1)))


def tailed_peak(x):
    if x < -1.5:
        return math.exp(1.125 + 1.5 * x)
    return math.exp(-x * x / 2)


def interference(s):
    return abs(1 / (s - 1 + 0.1j) + 0.4j / (s - 1.6 + 0.05j)) ** 2


def posterior(centre):
    """Scaled to about 1 at its mode, as PINV needs."""
    return -2 * np.sum(np.log1p((RESIDUALS - centre) ** 2 / 3)) + PEAK


# For each: the function, its domain, and whether it is a log-density.
DENSITIES = {
    "`math` and `if`": (tailed_peak, (-20, 8), False),
    "`np.where`": (lambda m: np.where(m < 1, m**-1.3, m**-2.3), (0.1, 100), False),
    "Complex amplitudes": (interference, (0.2, 3), False),
    "`np.interp`": (lambda x: np.interp(x, GRID, 1.1 + np.sin(GRID**2)), (0, 5), False),
    "Spline times exponential": (lambda x: EFFICIENCY(x) * np.exp(-x), (0, 5), False),
    "Bessel function": (lambda x: x * np.exp(-((x - 2) ** 2) / 2) * special.i0e(2 * x), (0, inf), False),
    "Voigt profile": (lambda x: special.voigt_profile(x, 1, 0.2), (-inf, inf), False),
    "`scipy.stats` mixture": (lambda x: stats.norm.pdf(x, 3, 0.4) + stats.gamma.pdf(x, 2.5), (0, inf), False),
    "`gaussian_kde`, 250 points": (stats.gaussian_kde(WAITS), (0, 7), False),
    "Posterior, 1000 points": (posterior, (-0.3, 0.3), True),
}


def compare(f, domain, log):
    law = SimpleNamespace(**{"logpdf" if log else "pdf": lambda x: float(np.squeeze(f(x)))})

    def build_pinv():
        return sampling.NumericalInversePolynomial(law, domain=domain, random_state=RNG)

    ours, pinv = hb.Sampler(f, domain, log=log), build_pinv()
    set_ups = np.array([seconds(lambda: hb.Sampler(f, domain, log=log)), seconds(build_pinv, 2)])
    draws = {
        n: np.array([seconds(lambda n=n: ours.sample(n, rng=RNG, workers=1)), seconds(lambda n=n: pinv.rvs(n))])
        for n in (10**3, 10**6)
    }
    ratios = [theirs / mine for mine, theirs in (set_ups + draws[10**3], set_ups + draws[10**6], draws[10**6])]
    return *(1e3 * set_ups), 1e3 * draws[10**6][0], *ratios


def main():
    warnings.simplefilter("ignore")
    print("The last three columns are PINV's time over hatbox's, on one core.")
    header("Density", "Set-up, ms", "PINV's", "ns a draw", "Set-up + 1e3 draws", "Set-up + 1e6 draws", "1e6 draws")
    results = []
    for name, case in DENSITIES.items():
        results.append(compare(*case))
        row(name, *results[-1])
    row("**Median**", *np.median(results, axis=0))

    header("Weights", "ns a draw", "DiscreteAliasUrn", "Ratio")
    for count in 10**3, 10**6:
        weights = RNG.exponential(size=count)
        ours, urn = hb.Sampler(weights), sampling.DiscreteAliasUrn(weights, random_state=RNG)
        mine, theirs = seconds(lambda s=ours: s.sample(10**6, rng=RNG, workers=1)), seconds(lambda s=urn: s.rvs(10**6))
        row(f"{count:,}", 1e3 * mine, 1e3 * theirs, theirs / mine)

    header("Observations in a Student-t posterior", "Set-up", "ns a draw")
    for count in 10**3, 10**4, 10**5:

        def build(data=RNG.standard_t(3, count)):  # noqa: B008
            return hb.Sampler(lambda m: -2 * np.sum(np.log1p((data - m) ** 2 / 3)), (-inf, inf), log=True)

        each = seconds(lambda s=build(): s.sample(10**7, rng=RNG, workers=1))  # noqa: B008
        row(f"{count:,}", duration(seconds(build, 2)), 1e2 * each)


if __name__ == "__main__":
    main()
