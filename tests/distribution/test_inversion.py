import pickle

import numpy as np
import pytest
from fit import assert_fits, assert_fits_discrete
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from scipy.stats import qmc

import hatbox as hb

REAL = (-np.inf, np.inf)


@pytest.fixture(scope="module")
def normal():
    return hb.Inversion(lambda x: -x * x / 2, REAL, log=True)


@pytest.mark.parametrize(
    ("f", "domain", "cdf"),
    [
        ("exp(-x^2/2)", REAL, special.ndtr),
        ("x^-0.9 * exp(-x)", (0, np.inf), stats.gamma(0.1).cdf),
        ("1/(1+x^2)", REAL, stats.cauchy.cdf),
        ("exp(-x^2/2) + exp(-(x-1000)^2/2)", REAL, lambda x: (special.ndtr(x) + special.ndtr(x - 1000)) / 2),
        ("1 + sin(100*x)", (0, 1), lambda x: (100 * x + 1 - np.cos(100 * x)) / (101 - np.cos(100))),
    ],
)
def test_the_error_in_u_is_as_stated(f, domain, cdf):
    s, u = hb.Inversion(f, domain), qmc.Sobol(1, rng=1).random(2**18)[:, 0]
    assert np.abs(cdf(s.sample(2**18, rng=qmc.Sobol(1, rng=1))) - u).max() <= s.u_error <= 1e-10


def test_random_draws_fit_and_repeat(normal):
    draws = normal.sample(300_000, rng=1, workers=2)
    assert_fits(draws, special.ndtr)
    assert_array_equal(pickle.loads(pickle.dumps(normal)).sample(9000, rng=1), draws[:9000])
    assert_array_equal(np.concatenate(list(normal.batches(30_000, rng=1, size=4999))), draws[:30_000])
    assert normal.sample(rng=1) == draws[0]
    assert normal.measure(1000).acceptance == 1


def test_one_seed_gives_common_random_numbers(normal):
    exponential = hb.Inversion("exp(-x)", (0, np.inf)).sample(1000, rng=5)
    assert_allclose(-np.expm1(-exponential), special.ndtr(normal.sample(1000, rng=5)), rtol=0, atol=1e-10)


def test_a_qmc_engine_is_advanced_and_adds_its_axis(normal):
    engine = qmc.Halton(3, scramble=False)
    draws = normal.sample((2, 4), rng=engine, dtype=np.float32)
    assert (draws.shape, draws.dtype, engine.num_generated) == ((2, 4, 3), np.float32, 8)
    assert np.isfinite(draws).all()
    out = np.empty(16)
    assert normal.sample(rng=qmc.Halton(1, scramble=False), out=out) is out
    assert_allclose(out[1:4], special.ndtri([0.5, 0.25, 0.75]), atol=1e-10)


def test_discrete_inversion():
    draws = hb.Inversion(stats.poisson(30)).sample(50_000, rng=1)
    assert draws.dtype == np.int64
    assert_fits_discrete(draws, stats.poisson(30).cdf)


def test_a_truncated_inversion_still_inverts(normal):
    draws = normal.truncate(40).sample(4, rng=qmc.Halton(1, scramble=False))
    assert_allclose(draws[1], stats.truncnorm(40, np.inf).median(), rtol=1e-12)


def test_an_error_that_cannot_be_reached_is_refused():
    noisy = lambda x: 1e10 * (np.log(x) - x) + (x > 1)
    with pytest.raises(hb.HatboxError, match="larger tolerance"):
        hb.Inversion(noisy, (0, np.inf), log=True)
    assert 1e-10 < hb.Inversion(noisy, (0, np.inf), log=True, tolerance=1e-5).u_error <= 1e-5


def test_bad_arguments():
    with pytest.raises(hb.HatboxError, match="tolerance"):
        hb.Inversion("x", (0, 1), tolerance=1e-16)
    with pytest.raises(hb.HatboxError, match="one variable"):
        hb.Inversion(lambda x, y: x * y, [(0, 1), (0, 1)])


def test_draws_keep_their_accuracy_in_the_farthest_tail(normal):
    class Extremes(qmc.Halton):
        def _random(self, n=1, *, workers=1):
            return np.array([[2.0**-53], [1e-12], [1 - 2.0**-53]])

    assert np.allclose(normal.sample(3, rng=Extremes(1)), stats.norm.ppf(Extremes(1).random(3).ravel()), rtol=1e-9)


def test_weights():
    assert hb.Inversion([0, 1, 0], (5, 7)).sample(4, rng=1).tolist() == [6] * 4
