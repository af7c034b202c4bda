"""Posteriors of shapes and scales, and other densities whose terms nearly cancel far out, against quadrature.

The false-alarm rate is that of `fit` for each check.
"""

import numpy as np
import pytest
from fit import assert_fits
from scipy import integrate, special, stats

import hatbox as hb
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.envelope.boxes.charts.majorants import majorant
from hatbox.envelope.boxes.charts.stretching import stretched
from hatbox.envelope.boxes.proven import guard
from hatbox.graph.program import Program
from hatbox.tracing.density import Density

LINE, HALF, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
RNG = np.random.default_rng(0)
TIMES, SHARES, TRIALS = 1e4 * RNG.gamma(3, 2, 25), RNG.beta(2, 5, 25), RNG.integers(5, 20, 12)
HITS = RNG.binomial(TRIALS, RNG.beta(1, 3, 12))


def gamma(shape, scale):
    return stats.gamma.logpdf(TIMES, shape, scale=scale).sum(axis=-1, keepdims=True) - np.log(scale)


def beta(a, b):
    return stats.beta.logpdf(SHARES, a, b).sum(axis=-1, keepdims=True)


def weibull(shape, scale):
    return stats.weibull_min.logpdf(TIMES, shape, scale=scale).sum(axis=-1, keepdims=True) - np.log(scale)


def beta_binomial(a, b):
    likelihood = special.betaln(a + HITS, b + TRIALS - HITS) - special.betaln(a, b)
    return likelihood.sum(axis=-1, keepdims=True) - 2.5 * np.log(a + b) - (a + b) / 1000


def negative_binomial(mean, size):
    return stats.nbinom.logpmf(HITS, size, size / (size + mean)).sum(axis=-1, keepdims=True) - mean / 20 - size / 10


def inverse_gamma(shape, scale):
    return stats.invgamma.logpdf(SHARES, shape, scale=scale).sum(axis=-1, keepdims=True)


def laplace(centre, scale):
    return stats.laplace.logpdf(SHARES, centre, scale).sum(axis=-1, keepdims=True) - np.log(centre) ** 2


def gumbel_copula(u, v):
    x, y = -np.log(u), -np.log(v)
    r = np.sqrt(x * x + y * y)
    return x + y - r + np.log(x * y * (r + 1) / r**3)


def gaussian_copula(u, v):
    a, b = special.ndtri(u), special.ndtri(v)
    return -(0.36 * (a * a + b * b) - 1.2 * a * b) / 1.28


CASES = dict.fromkeys([gamma, inverse_gamma, laplace, beta, weibull, beta_binomial, negative_binomial], HALF)
CASES |= dict.fromkeys([gumbel_copula, gaussian_copula], UNIT)


@pytest.mark.parametrize("f", CASES, ids=lambda f: f.__name__)
def test_draws_fit_the_marginals_that_quadrature_gives(f):
    sampler = hb.Sampler(lambda x, y: np.sum(f(x, y)), [CASES[f]] * 2, log=True)
    assert sampler.omitted.fraction < 1e-12
    assert sampler.measure(10_000, rng=1).acceptance > 0.9
    forward, back = (np.log, np.exp) if CASES[f] == HALF else (special.logit, special.expit)
    draws = forward(sampler.sample(20_000, rng=2))
    grid = np.linspace(draws.min(axis=0) - 0.5, draws.max(axis=0) + 0.5, 400)
    x, y = back(np.meshgrid(*grid.T, indexing="ij"))
    slopes = x * y if CASES[f] == HALF else x * y * (1 - x) * (1 - y)
    weights = np.exp(f(x[..., None], y[..., None])[..., 0] - sampler.log_normalizer[1]) * slopes
    for k in 0, 1:
        cdf = integrate.cumulative_simpson(integrate.simpson(weights, grid[:, 1 - k], axis=1 - k), x=grid[:, k])
        assert sampler.log_normalizer[0] - sampler.log_normalizer[1] < np.log(cdf[-1]) < 0
        assert_fits(np.interp(draws[:, k], grid[1:, k], cdf / cdf[-1]), lambda u: u)


def covariance(s, t, r):
    return -30 * np.log(s * t) - 15 * np.log(1 - r * r) - (16 / s**2 - 24 * r / (s * t) + 40 / t**2) / (1 - r * r)


@pytest.mark.parametrize(
    ("f", "domain"),
    [(gamma, [HALF] * 2), (beta, [HALF] * 2), (gumbel_copula, [UNIT] * 2), (covariance, [HALF, HALF, (-1, 1)])],
)
@np.errstate(all="ignore")
def test_a_majorant_encloses_the_density(f, domain):
    density = Density.of(lambda *x: np.sum(f(*x)), domain, log=True)
    chart = stretched(guard(density.trace(), density.variables, np.array(domain, float).T, is_log=True)[0])
    above = majorant(chart, np.ones(len(domain)))
    points = np.random.default_rng(1).normal(0, np.geomspace(0.1, 30, 3000), (len(domain), 3000))
    boxes = np.array([points, points])
    exact = Program([chart.root], chart.variables).enclose(*boxes.swapaxes(0, 1)[:, :, None])[0][:, 0]
    rough = TaylorModel(above, chart.variables).enclose(boxes)
    assert (rough[0] <= exact[1]).all()
    assert (rough[1] >= exact[0]).all()


def test_a_second_mode_far_from_the_first_is_kept():
    def f(x, s):
        return np.exp(-((x / s) ** 2) / 2 - s) + np.exp(-((x - 1e5) ** 2) / 2 - (np.log(s) + 20) ** 2 / 2) / s

    x, _ = hb.sample(f, [LINE, HALF], 20_000, rng=3).T
    assert stats.binomtest(int((x > 1e4).sum()), len(x), 1 / (1 + (2 * np.pi) ** -0.5)).pvalue > 1e-6


def test_an_improper_posterior_is_refused(monkeypatch):
    monkeypatch.setattr("hatbox.envelope.boxes.search.MOST_BOXES", 30_000)
    with pytest.raises(hb.HatboxError, match="integrable"):
        hb.Sampler(lambda a, b: np.sum(beta_binomial(a, b)) + (a + b) / 1000 + np.log(a + b), [HALF] * 2, log=True)


def test_weighted_gamma_functions_cancel_exactly():
    counts, weights = np.array([1.0, 2, 5, 7, 3]), 1.3 * np.array([0.1, 0.2, 0.3, 0.7, 0.11])

    def f(a, b):
        rising = np.sum(weights * (special.gammaln(a + counts) - special.gammaln(a)))
        return rising - (weights @ counts) * np.log1p(a) - b

    density = Density.of(f, [HALF] * 2, log=True)
    with np.errstate(all="ignore"):
        chart = stretched(guard(density.trace(), density.variables, np.array([HALF] * 2).T, is_log=True)[0])
        (value,) = Program([chart.root], chart.variables).values(np.array([100.0]), np.zeros(1))
    assert value.item() == pytest.approx(100 - 1)


@pytest.mark.parametrize("side", [(-1e13, 1e13), (-1e13, np.inf), (-1e13, 0)])
def test_a_far_end_costs_the_draws_no_digits(side):
    x, _ = hb.sample(lambda x, y: np.exp(-abs(x) * (1 + y) - y) / np.sqrt(y), [side, HALF], 2000, rng=4).T
    assert len(np.unique(x)) == len(x)


def test_a_small_term_beside_a_pole_is_kept():
    sampler = hb.Sampler(lambda x, y: (x - 0.3 + 1e-17) ** -0.9 * (1 + (x - 0.3) * y), [(0.3, 1.3), UNIT])
    assert sampler.log_normalizer[0] < np.log(10 * (1 - 1e-17**0.1) + 0.5 / 1.1) < sampler.log_normalizer[1]


def test_a_mode_very_far_from_zero_keeps_its_weight():
    def bell(x, y):
        return np.exp(-x * x - y * y - x * y)

    low, high = hb.Sampler(lambda x, y: bell(x, y) + 3 * bell(x - 1e14, y), [LINE] * 2).log_normalizer
    assert low < np.log(4 * np.pi / np.sqrt(0.75)) < high
