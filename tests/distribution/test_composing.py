"""A sampler's density as part of another density."""

import struct

import numpy as np
import pytest
from fit import assert_fits
from scipy import stats

import hatbox as hb

REAL = -np.inf, np.inf
DATA = np.array([0.1, 0.5, 2.0])


@pytest.fixture(scope="module")
def normal():
    return hb.Sampler("exp(-x^2/2)", REAL)


def test_a_mixture_of_samplers_keeps_their_weights_and_supports(normal):
    beta = hb.Sampler("sqrt(x) * (1 - x)", (0, 1))
    mixture = hb.Sampler(lambda x: 0.3 * normal.pdf(x) + 0.7 * beta.pdf(x - 2), REAL)
    assert mixture.guarantee == "proven"
    assert_fits(mixture.sample(100_000, rng=1), lambda x: 0.3 * stats.norm.cdf(x) + 0.7 * stats.beta.cdf(x - 2, 1.5, 2))


def test_the_data_of_a_sampler_stay_apart_from_as_many_points():
    posterior = hb.Sampler(lambda m: -np.sum((DATA - m) ** 2) / 2, REAL, log=True)
    shift = hb.Sampler(lambda t: posterior.logpdf(DATA**2 + t).sum(), REAL, log=True)
    assert (shift.mean(), shift.variance()) == pytest.approx((np.mean(DATA - DATA**2), 1 / 9))


def test_a_discrete_sampler_has_no_mass_between_or_beyond_its_integers():
    die = hb.Sampler([1, 0, 2, 0, 0, 3])
    both = hb.Sampler(lambda k: die.pmf(k) + die.pmf(k / 2), REAL, discrete=True)
    np.testing.assert_allclose(both.pmf(np.arange(-1, 12)) * 12, [0, 2, 0, 2, 0, 2, 3, 0, 0, 0, 0, 3, 0], atol=1e-9)


def test_what_scipy_makes_of_a_sampler_is_proven(normal):
    moved = hb.Sampler(2 * normal.to_scipy() + 1)
    assert (moved.guarantee, moved.mean(), moved.variance()) == ("proven", pytest.approx(1), pytest.approx(4))


def test_what_has_no_formula_is_named(normal):
    estimated = hb.Sampler(lambda x: struct.unpack("d", struct.pack("d", x))[0], (0, 1), allow_estimate=True)
    plane = hb.Sampler("exp(-x^2 - y^2)", [REAL] * 2)
    for f, name in (normal.cdf, "cdf"), (estimated.pdf, "pdf"), (lambda x: plane.logpdf([x, 0]) + 9, "logpdf"):
        with pytest.raises(hb.UnprovableError, match=rf"RandomVariable\.{name}"):
            hb.Sampler(f, (0, 1))


def test_a_sampler_is_not_itself_a_density(normal):
    with pytest.raises(hb.HatboxError, match="pass its pdf"):
        hb.Sampler(normal, REAL)
