"""Sampler from end to end. Each fit fails a right sampler once in a million; see fit.py."""

import math
import pickle

import numpy as np
import pytest
from densities import POSITIVE, REAL, UNIT
from fit import assert_fits, assert_fits_discrete, assert_share, failures
from scipy import special, stats

import hatbox as hb

N = 400_000


@pytest.mark.parametrize(
    ("f", "law"),
    [
        ("x*(1-x)^4", stats.beta(2, 5)),
        (lambda x: np.exp(-(((x - 1e6) / 1e-2) ** 2) / 2), stats.norm(1e6, 1e-2)),
        (lambda x: np.exp(-x * x / 2), stats.truncnorm(40, np.inf)),
        (lambda x: 1 / (1 + x * x), stats.cauchy()),
        (lambda x: x**-1.2, stats.pareto(0.2)),
        (lambda x: x**-0.9 * np.exp(-x), stats.gamma(0.1)),
        (lambda x: 1 / np.sqrt(x * (1 - x)), stats.arcsine()),
        (lambda x: np.exp(-(np.log(x) ** 2) / 50) / x, stats.lognorm(5)),
    ],
)
def test_draws_fit(f, law):
    assert_fits(hb.sample(f, law.support(), N, rng=1), law.cdf)


def test_the_fit_notices_a_density_that_is_slightly_off():
    assert failures(stats.beta(2, 5).cdf(hb.sample("x*(1-x)^4.1", UNIT, N, rng=1)))


@pytest.mark.parametrize(
    ("f", "law"),
    [
        (lambda k: k * np.log(1e9) - special.gammaln(k + 1), stats.poisson(1e9)),
        (lambda k: k * np.log(3.0) - special.gammaln(k + 1), stats.poisson(3)),
        (lambda k: -abs(k) / 50, stats.dlaplace(1 / 50)),
    ],
)
def test_discrete_draws_fit(f, law):
    draws = hb.sample(f, law.support(), N, rng=1, log=True, discrete=True)
    assert draws.dtype == np.int64
    assert_fits_discrete(draws, law.cdf)


def test_a_posterior_over_data_fits():
    data = np.random.default_rng(1).normal(5, 2, 3000)
    draws = hb.sample(lambda mean: -np.sum((data - mean) ** 2) / 8, REAL, N, rng=1, log=True)
    assert_fits(draws, stats.norm(data.mean(), 2 / math.sqrt(3000)).cdf)


def test_mass_that_floats_cannot_resolve_lands_on_the_nearest_float():
    draws = hb.sample(lambda x: (1 - x) ** -0.9, UNIT, N, rng=1)
    gap = 2.0**-53
    assert_share(draws == 1, (gap / 2) ** 0.1)
    assert_share(draws == 1 - gap, (1.5 * gap) ** 0.1 - (gap / 2) ** 0.1)


def test_mass_below_the_smallest_float_lands_on_zero():
    draws = hb.sample(lambda x: x**-0.999 * np.exp(-x), POSITIVE, N, rng=1)
    assert_share(draws == 0, math.exp(-1075 * math.log(2) * 0.001) / math.gamma(1.001))
    for x in 1e-315, 1e-280, 1e-100, 1e-3:
        assert_share(draws < x, special.gammainc(0.001, x))


@pytest.mark.parametrize("log", [False, True])
def test_weights_count_from_the_lower_end(log):
    weights = np.array([1.0, 4, 2, 1])
    sampler = hb.Sampler(np.log(weights) - 1e4 if log else weights, (-2, 1), log=log)
    assert sampler.log_normalizer == pytest.approx([np.log(8) - 1e4 * log] * 2)
    assert_fits_discrete(sampler.sample(N, rng=1), stats.rv_discrete(values=(range(-2, 2), weights / 8)).cdf)


def test_a_sampler_is_a_snapshot_that_pickles():
    data = np.linspace(0, 1, 500)
    sampler = hb.Sampler(lambda x: np.sum(np.exp(-((x - data) ** 2))) / np.sqrt(abs(x - 0.5)), REAL)
    before = sampler.sample(N, rng=1)
    data += 10
    assert np.array_equal(sampler.sample(N, rng=1), before)
    assert np.array_equal(pickle.loads(pickle.dumps(sampler)).sample(N, rng=1), before)


def test_a_long_chain_of_operations_needs_no_recursion():
    def f(x):
        y = x
        for _ in range(1500):
            y = 0.999 * y + 0.001
        return y

    sampler = pickle.loads(pickle.dumps(hb.Sampler(f, UNIT)))
    assert sampler.log_normalizer[0] <= np.log(f(0.5)) <= sampler.log_normalizer[1]


def test_what_a_sampler_says_of_itself():
    sampler = hb.Sampler("x*(1-x)^4", UNIT)
    assert (sampler.guarantee, sampler.support()) == ("proven", (0, 1))
    assert repr(sampler).startswith("<Sampler of x*(1-x)^4 on (0, 1): proven table, acceptance >= 0.999")
    measured = sampler.measure(10**6, rng=1)
    low, high = measured.acceptance_interval(1 - 1e-6)
    assert low <= measured.expected_acceptance[1] and measured.expected_acceptance[0] <= high
    assert measured.evaluations < 1e-3 * measured.draws


def test_numpy_error_settings_do_not_matter():
    with np.errstate(all="raise"):
        draws = hb.sample(lambda x: x**-0.999 * np.exp(-x), POSITIVE, N, rng=1)
    assert np.array_equal(draws, hb.sample(lambda x: x**-0.999 * np.exp(-x), POSITIVE, N, rng=1))
