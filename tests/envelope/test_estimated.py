"""Black boxes: refused by default, and drawn under a checked estimate on request."""

import math

import numpy as np
import pytest
from fit import assert_fits, assert_fits_discrete
from scipy import integrate, stats

import hatbox as hb


def opaque(f):
    """The same function, by way of a solver that cannot be traced."""
    return lambda x: integrate.fixed_quad(np.ones_like, 0, 1, n=1)[0] * f(float(np.format_float_scientific(x)))


def test_a_solver_is_named_and_an_estimate_offered():
    def f(x):
        return integrate.quad(lambda t: math.exp(-t * t), 0, x)[0]

    with pytest.raises(hb.UnprovableError, match=r"quad.*allow_estimate=True"):
        hb.Sampler(f, (0, 1))
    assert hb.Sampler(f, (0, 1), allow_estimate=True).guarantee == "estimated"


def test_what_can_be_proven_is_proven_even_when_an_estimate_is_allowed():
    assert hb.Sampler(lambda x: x, (0, 1), allow_estimate=True).guarantee == "proven"


@pytest.mark.parametrize(
    ("f", "law"),
    [
        (lambda x: math.exp(-((x - 300) ** 2) / 2), stats.norm(300)),
        (lambda x: math.exp(-((x - 1000) ** 2) / 2), stats.norm(1000)),
        (lambda x: math.exp(-x / 1e-20), stats.expon(scale=1e-20)),
        (lambda x: 1 / (1 + x * x), stats.cauchy()),
        (lambda x: x**-0.5 * math.exp(-x), stats.gamma(0.5)),
        (lambda x: 1 - abs(x - 0.5) * 2, stats.triang(0.5)),
    ],
)
def test_draws_fit_and_the_function_is_rarely_called(f, law):
    sampler = hb.Sampler(opaque(f), law.support(), allow_estimate=True)
    assert sampler.guarantee == "estimated"
    assert_fits(sampler.sample(200_000, rng=1), law.cdf)
    assert sampler.measure(200_000, rng=1).evaluations < 2000


def test_discrete_draws_fit():
    f = opaque(lambda k: math.exp(k * math.log(40) - math.lgamma(k + 1)))
    draws = hb.sample(f, (0, np.inf), 200_000, rng=1, discrete=True, allow_estimate=True)
    assert_fits_discrete(draws, stats.poisson(40).cdf)


def test_a_violated_estimate_returns_no_draws():
    height = [1.0]
    sampler = hb.Sampler(opaque(lambda x: height[0] * math.exp(-x)), (0, 5), allow_estimate=True)
    height[0] = 1.1
    with pytest.raises(hb.EnvelopeError, match="violated at x = "):
        sampler.sample(100_000, rng=1)


@pytest.mark.parametrize(
    ("f", "domain", "cause"),
    [
        (lambda x: 1 / x, (0, 1), "integrable"),
        (lambda x: 1 / (1 + x), (0, np.inf), "integrable"),
        (lambda x: x - 0.5, (0, 1), "negative"),
        (lambda x: 0.0, (0, np.inf), "zero"),
    ],
)
def test_bad_black_boxes_are_refused(f, domain, cause):
    with pytest.raises(hb.HatboxError, match=cause):
        hb.Sampler(opaque(f), domain, allow_estimate=True)
