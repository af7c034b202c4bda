"""The ratio of uniforms and the ziggurat, and what every method that throws darts shares."""

import math
import pickle

import numpy as np
import pytest
from fit import FALSE_ALARM, assert_fits, assert_share
from scipy import stats

import hatbox as hb
from hatbox.methods import ziggurat
from hatbox.methods.bounding import bins
from hatbox.methods.uniforms import fill_uniform

BOUNDED = {
    "normal": stats.norm(),
    "falling": stats.expon(),
    "rising": stats.beta(3, 1),
    "skewed": stats.lognorm(1.5),
    "flat": stats.uniform(0.1, 0.7),
    "heavy": stats.cauchy(),
    "far and narrow": stats.norm(1e6, 1e-3),
    "huge": stats.gamma(3, scale=1e200),
}
UNBOUNDED = {"pole": stats.gamma(0.5), "inner pole": stats.dgamma(0.5, loc=0.3), "very heavy": stats.t(0.5)}


def check(sampler, law, n=200_000):
    assert sampler.guarantee == "proven"
    assert_fits(sampler.sample(n, rng=1), law.cdf)
    run = sampler.measure(n, rng=2)
    low, high = run.acceptance_interval(1 - FALSE_ALARM)
    assert low <= run.expected_acceptance[1] and run.expected_acceptance[0] <= high
    return run


@pytest.mark.parametrize("name", BOUNDED)
def test_ratio_of_uniforms_fits(name):
    check(hb.RatioOfUniforms(BOUNDED[name]), BOUNDED[name])


@pytest.mark.parametrize("name", BOUNDED)
def test_the_rectangle_covers_the_density(name):
    law = BOUNDED[name]
    x = law.ppf(np.linspace(1e-6, 1 - 1e-6, 100_000))
    assert (hb.RatioOfUniforms(law).log_hat(x) >= law.logpdf(x)).all()


def test_the_rectangle_is_the_smallest():
    least, most = hb.RatioOfUniforms("exp(-x^2/2)", (-np.inf, np.inf)).measure(1).expected_acceptance
    assert least == pytest.approx(math.sqrt(math.pi * math.e) / 4, rel=3e-3) == most


@pytest.mark.parametrize(("name", "reason"), [("pole", "pole"), ("inner pole", "pole"), ("very heavy", "heavier")])
def test_without_a_rectangle(name, reason):
    with pytest.raises(hb.EnvelopeError, match=reason):
        hb.RatioOfUniforms(UNBOUNDED[name])


@pytest.mark.parametrize("name", BOUNDED | UNBOUNDED)
def test_ziggurat_fits(name):
    law = (BOUNDED | UNBOUNDED)[name]
    sampler = hb.Ziggurat(law)
    assert check(sampler, law).acceptance > 0.99
    assert sampler._source.table.slow_share < 0.02


def test_the_tail_of_the_ziggurat_is_exact():
    draws = np.abs(hb.Ziggurat(stats.norm()).sample(10**7, rng=3))
    assert_share(draws > 3.7, 2 * stats.norm.sf(3.7))
    assert_fits(draws[draws > 3.7], stats.truncnorm(3.7, np.inf).cdf)


def test_the_ziggurat_gives_a_pole_its_mass():
    assert_share(hb.Ziggurat(stats.beta(1, 0.1)).sample(200_000, rng=4) == 1, 2.0 ** (-54 * 0.1))


def test_the_ziggurat_stacks_layers_between_jumps():
    sampler = hb.Ziggurat(lambda x: np.piecewise(x, [x < 1, (x >= 1) & (x < 2), x >= 2], [3, 2, 1]), (0, 3))
    assert sampler._source.table.slow_share < 0.02
    assert_fits(sampler.sample(200_000, rng=6), lambda x: np.interp(x, range(4), [0, 3 / 6, 5 / 6, 1]))


def test_coarse_tables_are_exact_too(monkeypatch):
    """Here a fault in the overhangs, the tail or the evaluations would touch a large share of the draws."""
    monkeypatch.setattr(ziggurat, "SLOT_BITS", 3)
    monkeypatch.setattr(ziggurat, "_STEPS", 1)
    monkeypatch.setattr(bins, "_MOST_BINS", 4)
    layered = hb.Ziggurat(stats.gamma(2))
    assert 0.2 < layered._source.table.slow_share < 0.8
    check(layered, stats.gamma(2), 10**6)
    assert check(hb.RatioOfUniforms(stats.gamma(2)), stats.gamma(2), 10**6).evaluations > 10**4


def test_what_the_relatives_refuse():
    for f in "exp(-x^2) + exp(-(x - 5)^2)", lambda x: 1.0 * (abs(abs(x) - 3) < 1):
        with pytest.raises(hb.HatboxError, match="not unimodal"):
            hb.Ziggurat(f, (-np.inf, np.inf))
    for method in hb.Ziggurat, hb.RatioOfUniforms:
        with pytest.raises(hb.HatboxError, match="one continuous variable"):
            method(stats.poisson(3))
        with pytest.raises(hb.HatboxError, match="negative"):
            method("x - 0.5", (0, 1))


def test_uniform_streams():
    whole, part = np.empty(200_000), np.empty(21)
    fill_uniform(7, 0, whole)
    assert_fits(whole, stats.uniform.cdf)
    for start in 0, 5, 31:
        fill_uniform(7, start, part)
        np.testing.assert_array_equal(part, whole[start : start + 21])
    fill_uniform(7, 2**32, part)
    assert not np.isin(part, whole).any()


@pytest.mark.parametrize(
    "build",
    [
        lambda: hb.RatioOfUniforms(stats.norm()),
        lambda: hb.Ziggurat(stats.norm()),
        lambda: hb.Rejection(stats.norm(), stats.cauchy()),
        lambda: hb.Rejection("x * y", [stats.uniform()] * 2, domain=[(0, 1)] * 2),
        lambda: hb.Rejection(stats.multivariate_normal([0, 0]), stats.multivariate_t([0, 0], df=3)),
    ],
    ids=["ratio", "ziggurat", "rejection", "list", "foreign"],
)
def test_draw_i_depends_only_on_the_seed_and_i(build):
    sampler, n = build(), 200_000
    draws = sampler.sample(n, rng=5, workers=1)
    assert len(np.unique(draws)) == draws.size
    np.testing.assert_array_equal(sampler.sample(n, rng=5, workers=3), draws)
    np.testing.assert_array_equal(np.concatenate(list(sampler.batches(n, rng=5, size=30_011))), draws)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(sampler)).sample(1001, rng=5), draws[:1001])
    np.testing.assert_array_equal(sampler.sample(rng=5), draws[0])
    assert len(sampler.sample(0)) == 0
    assert not np.isin(sampler.sample(100, rng=6), draws).any()


@pytest.mark.parametrize("method", [hb.RatioOfUniforms, hb.Ziggurat, lambda law: hb.Rejection(law, stats.cauchy())])
def test_each_is_a_distribution(method):
    sampler, x = method(stats.norm(1, 2)), np.array([-1.0, 2.5])
    assert sampler.log_normalizer[0] <= 0 <= sampler.log_normalizer[1]
    np.testing.assert_allclose([sampler.pdf(x), sampler.cdf(x)], [stats.norm.pdf(x, 1, 2), stats.norm.cdf(x, 1, 2)])
    assert sampler.sample(3, rng=1, dtype=np.float32).dtype == np.float32
