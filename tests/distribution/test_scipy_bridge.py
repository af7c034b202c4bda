import numpy as np
from fit import assert_fits
from numpy.testing import assert_allclose
from scipy import stats

import hatbox as hb


def test_a_continuous_sampler_works_in_scipy():
    beta, exact, x = hb.Sampler("x*(1-x)^4", (0, 1)).to_scipy(), stats.beta(2, 5), np.linspace(0.05, 0.95, 7)
    assert beta.support() == (0, 1)
    assert_allclose([beta.pdf(x), beta.cdf(x), beta.icdf(x)], [exact.pdf(x), exact.cdf(x), exact.ppf(x)], rtol=1e-9)
    assert_allclose([beta.mean(), beta.variance(), beta.skewness()], exact.stats("mvs"), rtol=1e-8)
    assert_allclose((2 * beta + 1).mean(), 11 / 7)
    assert_allclose(stats.truncate(beta, 0.5, 1).cdf(0.7), 1 - exact.sf(0.7) / exact.sf(0.5))
    assert np.shape(beta.sample()) == ()

    mixture = stats.Mixture([beta, stats.Normal()], weights=[0.7, 0.3])
    assert_fits(mixture.sample(20_000, rng=1), lambda x: 0.7 * exact.cdf(x) + 0.3 * stats.norm.cdf(x))


def test_a_discrete_sampler_works_in_scipy():
    geometric, k = hb.Sampler("0.5^x", (1, np.inf), discrete=True).to_scipy(), np.arange(1, 9)
    assert_allclose([geometric.pmf(k), geometric.ccdf(k)], [0.5**k, 0.5**k])
    assert_allclose([geometric.mean(), geometric.icdf(0.8)], [2, 3])
    assert geometric.sample((2, 3), rng=1).shape == (2, 3)


def test_scipy_does_not_invent_missing_moments():
    cauchy = hb.Sampler("1/(1+x^2)", (-np.inf, np.inf)).to_scipy()
    assert np.isnan([cauchy.mean(), cauchy.variance()]).all()
