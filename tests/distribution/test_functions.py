"""Distribution functions, quantiles and moments, against SciPy's closed forms."""

import pickle
from functools import cache

import numpy as np
import pytest
from fit import assert_fits
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import hatbox as hb
from hatbox.quadrature.panels import Integrand

INF = np.inf
REAL, POSITIVE, UNIT = (-INF, INF), (0, INF), (0, 1)

CONTINUOUS = {
    "normal": (lambda x: np.exp(-x * x / 2), REAL, stats.norm()),
    "beta": (lambda x: x * (1 - x) ** 4, UNIT, stats.beta(2, 5)),
    "cauchy": (lambda x: 1 / (1 + x * x), REAL, stats.cauchy()),
    "poles": (lambda x: 1 / np.sqrt(x * (1 - x)), UNIT, stats.beta(0.5, 0.5)),
    "lognormal": (lambda x: np.exp(-(np.log(x) ** 2) / 50) / x, POSITIVE, stats.lognorm(5)),
    "kink": (lambda x: np.exp(-abs(x - 0.3)), REAL, stats.laplace(0.3)),
    "tiny": (lambda x: np.exp(-x * 1e30), POSITIVE, stats.expon(scale=1e-30)),
    "pareto": (lambda x: x**-3.5, (1, INF), stats.pareto(2.5)),
}
DISCRETE = {
    "few": (lambda k: k * np.log(3) - special.gammaln(k + 1), (0, INF), stats.poisson(3)),
    "wide": (lambda k: k * np.log1p(-(2.0**-23)), (1, INF), stats.geom(2.0**-23)),
    "two tails": (lambda k: -abs(k) / 300, REAL, stats.dlaplace(1 / 300)),
    "flat": (lambda k: 0 * k, (-5, 10**9), stats.randint(-5, 10**9 + 1)),
}
U = np.random.default_rng(0).random(20_000)
TAILS = 10.0 ** -np.arange(1, 100, 0.7)


@cache
def build(name):
    f, domain, exact = (CONTINUOUS | DISCRETE)[name]
    return hb.Sampler(f, domain, log=name in DISCRETE, discrete=name in DISCRETE), exact


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_laws_match_closed_forms(name):
    s, exact = build(name)
    x = exact.ppf(U)
    assert_allclose(s.cdf(x), exact.cdf(x), rtol=0, atol=1e-12)
    assert_allclose(s.ccdf(x), exact.sf(x), rtol=0, atol=1e-12)
    assert_allclose(s.pdf(x), exact.pdf(x), rtol=1e-11)
    assert_allclose(exact.cdf(s.icdf(U)), U, rtol=0, atol=2e-11)
    assert_allclose(exact.sf(s.iccdf(U)), U, rtol=0, atol=2e-11)
    assert (np.diff(s.icdf(np.sort(U))) >= 0).all()
    assert s.integration_error < 1e-11
    assert_allclose([s.mean(), s.variance()], exact.stats(), rtol=1e-10, atol=1e-12 * exact.isf(0.25))


@pytest.mark.parametrize("name", ["normal", "cauchy", "lognormal", "kink", "tiny", "pareto", "beta"])
def test_tails_keep_their_relative_accuracy(name):
    s, exact = build(name)
    if name not in ("pareto", "beta"):
        assert_allclose(exact.cdf(s.icdf(TAILS)), TAILS, rtol=1e-9)
        assert_allclose(exact.sf(s.iccdf(TAILS)), TAILS, rtol=1e-9)
    for x, ours, theirs in (s.icdf(TAILS[:7]), s.cdf, exact.cdf), (s.iccdf(TAILS[:40]), s.ccdf, exact.sf):
        assert_allclose(ours(x), theirs(x), rtol=1e-9)


def test_the_deepest_tail():
    s, _ = build("normal")
    assert_allclose(s.ccdf(37.0), special.ndtr(-37.0), rtol=1e-10)
    assert_allclose(s.logpdf(100.0), stats.norm.logpdf(100.0), rtol=1e-14)


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_laws_match_closed_forms(name):
    s, exact = build(name)
    k = s.icdf(U)
    assert_allclose(s.cdf(k + 0.5), exact.cdf(k), rtol=0, atol=1e-12)
    assert_allclose(s.ccdf(k), exact.sf(k), rtol=0, atol=1e-12)
    assert_allclose(s.pmf(k), exact.pmf(k), rtol=1e-11)
    assert ((exact.cdf(k - 1) < U + 2e-11) & (exact.cdf(k) > U - 2e-11)).all()
    assert_array_equal(s.icdf(s.cdf(k)), k)
    assert_array_equal(s.iccdf(s.ccdf(k)), k)
    assert_allclose([s.mean(), s.variance()], exact.stats(), rtol=1e-9, atol=1e-9)
    assert s.pmf(1.5) == 0


def test_a_light_discrete_tail_keeps_its_relative_accuracy():
    (s, exact), k = build("few"), np.arange(200)
    assert_allclose(s.ccdf(k), exact.sf(k), rtol=1e-9)
    assert_array_equal(s.iccdf(s.ccdf(k)), k)


def test_a_heavy_discrete_tail_counts_the_mass_beyond_int64():
    s, k = hb.Sampler(lambda k: k**-1.5, (1, INF), discrete=True), np.floor(np.geomspace(1, 1e18, 50))
    assert_allclose(s.ccdf(k), special.zeta(1.5, k + 1) / special.zeta(1.5), rtol=1e-9)


def test_mass_nearer_to_a_pole_than_floats_resolve():
    x = np.geomspace(1e-312, 1, 100)
    for sign in 1, -1:
        s = hb.Sampler(lambda x: abs(x) ** -0.999, sorted([0, sign]))
        assert_allclose((s.cdf if sign > 0 else s.ccdf)(sign * x), x**0.001, rtol=1e-10)
        assert 0.4746 < (s.cdf if sign > 0 else s.ccdf)(sign * 5e-324) < 0.4752  # all that rounds to the least float
        assert s.icdf(0.5 - sign * 0.1) == 0
        assert_allclose(s.mean(), sign / 1001, rtol=1e-10)
    s, x = hb.Sampler(lambda x: (1 - x) ** -0.99, UNIT), 1 - np.geomspace(2e-16, 1, 50)
    assert_allclose(s.ccdf(x), (1 - x) ** 0.01, rtol=1e-10)
    assert s.icdf(0.9) == 1


def test_jumps_and_gaps():
    s = hb.Sampler(lambda x: np.floor(x * 1.1) % 3, (0, 30 / 1.1))
    steps = np.append(0, np.cumsum(np.arange(30) % 3)) / 30
    assert_allclose(s.cdf(U * 27), np.interp(U * 27 * 1.1, np.arange(31), steps), rtol=0, atol=1e-11)
    assert (s.pdf(s.icdf(U)) > 0).all()


@pytest.mark.parametrize("width", [1e-4, 1e-7])
def test_a_light_bump_with_no_shoulders_is_found(width):
    s = hb.Sampler(lambda x: np.exp(-x) + 1e-9 / width * np.maximum(1 - ((x - 0.31) / width) ** 2, 0) ** 3, POSITIVE)
    assert_allclose(s.ccdf(0.5), np.exp(-0.5) / (1 + 1e-9 * 32 / 35), rtol=0, atol=1e-12)


@pytest.mark.parametrize("share", [0.5, 1e-5, 3e-9])
def test_no_needle_is_lost(share):
    height = share / (1 - share) / 1e-9 / np.sqrt(2 * np.pi)
    s = hb.Sampler(lambda x: 1 + height * np.exp(-0.5 * ((x - 0.31) / 1e-9) ** 2), UNIT)
    assert_allclose(s.cdf(0.5), (1 - share) / 2 + share, rtol=0, atol=1e-11)


def test_a_light_far_mode_counts_in_the_moments():
    s = hb.Sampler(lambda x: np.exp(-x * x / 2) + 1e-20 * np.exp(-((x - 1e10) ** 2) / 2), REAL)
    assert_allclose([s.ccdf(100), s.variance()], [1e-20, 2], rtol=1e-9)


def test_a_mode_where_floats_are_coarse():
    s, z = hb.Sampler(lambda x: -((x - 1e9) ** 2) / 2, REAL, log=True), np.arange(-6, 6, 1 / 64)
    assert_allclose(s.cdf(1e9 + z), special.ndtr(z), rtol=1e-10)
    assert_allclose(s.variance(), 1, rtol=1e-10)


@pytest.mark.parametrize(
    ("f", "domain", "options", "mean", "variance"),
    [
        ("x^-2", (1, INF), {}, INF, INF),
        ("x^-2", (-INF, -1), {}, -INF, INF),
        ("x^-3", (1, INF), {}, 2, INF),
        ("x^-2.001", (1, INF), {}, 1001, INF),
        ("(2 + x^2)^-1.5", REAL, {}, 0, INF),
        ("exp(-x) + 1e-200 / (1 + x^2)", POSITIVE, {}, INF, INF),
        ("exp(-x) + 1e-30 / (x^2 * log(x))", (2, INF), {}, np.nan, np.nan),
        ("x^-2", (1, INF), {"discrete": True}, INF, INF),
        ("x^-3", (1, INF), {"discrete": True}, special.zeta(2) / special.zeta(3), INF),
    ],
)
def test_a_moment_that_does_not_exist_is_never_finite(f, domain, options, mean, variance):
    s = hb.Sampler(f, domain, **options)
    assert_allclose([s.mean(), s.variance()], [mean, variance], rtol=1e-8, atol=1e-12)


def opaque(f):
    return lambda x: f(float(repr(float(x))))


def test_an_estimated_envelope():
    s = hb.Sampler(opaque(lambda x: (3 + x * x) ** -2), REAL, allow_estimate=True)
    assert s.guarantee == "estimated"
    assert_allclose(stats.t(3).cdf(s.icdf(U)), U, rtol=0, atol=2e-11)
    assert_allclose([s.mean(), s.variance(), s.pdf(1)], [0, 3, stats.t(3).pdf(1)], rtol=1e-7, atol=1e-9)
    assert s.truncate(1, 2).guarantee == "estimated"
    assert np.isnan(hb.Sampler(opaque(lambda x: 1 / (1 + x * x)), REAL, allow_estimate=True).mean())


def test_the_error_estimate_owns_up_to_noise():
    s = hb.Sampler(lambda k: k * np.log(1e9) - special.gammaln(k + 1), (0, INF), log=True, discrete=True)
    k = 1e9 + np.arange(-1e5, 1e5, 1000)
    assert np.abs(s.cdf(k) - stats.poisson(1e9).cdf(k)).max() < s.integration_error < 1e-5


@pytest.mark.parametrize("log_rate", [14, 20])
def test_terms_that_cancel_leave_a_discrete_cdf_accurate(log_rate):
    s = hb.Inversion(lambda k: k * log_rate - special.gammaln(k + 1), (0, INF), log=True, discrete=True)
    rate = np.exp(log_rate)
    k = np.floor(np.arange(rate - 9 * rate**0.5, rate + 9 * rate**0.5))
    upto = np.cumsum(np.exp(-np.cumsum(np.log1p((k - rate) / rate))))
    assert np.abs(s.cdf(k) - upto / upto[-1]).max() < s.u_error <= 1e-10


def test_terms_that_cancel_leave_a_continuous_cdf_accurate():
    s, x = hb.Inversion("1e8 * cos(x - 0.6)", (-3, 3), log=True), np.linspace(0.5995, 0.6005, 101)
    z = 2e4 * np.sin((x - 0.6) / 2)
    assert_allclose(s.cdf(x), special.ndtr(z) - z * stats.norm.pdf(z) / 8e8, rtol=0, atol=1e-12)


def test_a_jump_is_placed_between_floats():
    s = hb.Sampler(lambda x: 1 + np.where(abs(x - 2.7) < 5e-9, 1e9, 0), (0, 10))
    assert_allclose(s.cdf([2, 2.7, 3]), np.array([2, 7.7, 13]) / 20, rtol=0, atol=1e-10)
    assert s.integration_error < 1e-10


def test_far_tails_are_integrated_only_when_asked_for():
    s = hb.Sampler("exp(-x)", POSITIVE)
    near = s.ccdf([-1, 0, 20, INF]), s.iccdf([0, 1e-9, 1])
    assert "_deep_table" not in vars(s._law)
    assert_allclose([s.ccdf(600), s.iccdf(1e-200)], [np.exp(-600), 200 * np.log(10)], rtol=1e-9)
    assert_array_equal(s.ccdf([-1, 0, 20, INF, 600])[:4], near[0])
    assert_array_equal(s.iccdf([0, 1e-9, 1, 1e-200])[:3], near[1])


def test_the_error_estimate_owns_up_to_coarse_floats():
    s, z = hb.Sampler(lambda x: -((x - 1e14) ** 2) / 2, REAL, log=True), np.arange(-6, 6, 1 / 64)
    assert np.abs(s.cdf(1e14 + z) - special.ndtr(z)).max() < s.integration_error < 1e-4


def test_weights():
    s = hb.Sampler([0, 1, 0, 2, 1], (10, 14))
    assert_allclose(s.pmf([9, 10, 11, 13, 13.5, 15]), [0, 0, 0.25, 0.5, 0, 0])
    assert_allclose(s.cdf([-INF, 10, 11.5, 12, 13, 14, np.nan]), [0, 0, 0.25, 0.25, 0.75, 1, np.nan])
    assert_array_equal(s.icdf([0.1, 0.25, 0.26, 1, 2]), [11, 11, 13, 14, np.nan])
    assert_array_equal(s.iccdf([0.1, 0.25, 0.75]), [14, 13, 11])
    assert_allclose([s.mean(), s.variance()], [12.75, 1.1875])
    assert_allclose(s.truncate(11.5, 20).pmf([11, 13, 14]), [0, 2 / 3, 1 / 3])
    assert_allclose(hb.Sampler([1, 1e-200]).ccdf(0), 1e-200)
    with pytest.raises(hb.HatboxError, match="nearer to 0"):
        hb.Sampler([1, 2], (2**62, 2**62 + 1)).cdf(0)


@pytest.mark.parametrize("name", ["beta", "normal", "few"])
def test_ends_and_shapes(name):
    s, _ = build(name)
    assert_array_equal(s.cdf([-INF, INF, np.nan]), [0, 1, np.nan])
    assert_array_equal(s.ccdf([-INF, INF]), [1, 0])
    assert_array_equal(s.icdf([0, 1, -0.1, 1.1, np.nan]), [*s.support(), np.nan, np.nan, np.nan])
    density = s.pmf if name == "few" else s.pdf
    assert_array_equal(density([-INF, INF, np.nan]), [0, 0, np.nan])
    for method in density, s.cdf, s.icdf:
        assert isinstance(method(0.5), float)
        assert method(np.zeros((2, 0, 3))).shape == (2, 0, 3)
        assert method(np.broadcast_to(0.5, (4, 3)).T).shape == (3, 4)
        for bad in "0.5", None, 1j, [[1], [1, 2]]:
            with pytest.raises(hb.HatboxError, match="real number"):
                method(bad)


def test_the_density_at_a_removable_singularity_is_its_limit():
    assert_allclose(hb.Sampler(lambda x: x / np.expm1(x), POSITIVE).pdf(0), 6 / np.pi**2)


def test_pdf_and_pmf_point_to_each_other():
    with pytest.raises(hb.HatboxError, match="Use pmf"):
        build("few")[0].pdf(1)
    with pytest.raises(hb.HatboxError, match="Use pdf"):
        build("beta")[0].pmf(1)


def test_a_far_tail_gets_a_fresh_proof():
    tail = build("normal")[0].truncate(100)
    assert isinstance(tail, hb.Distribution)
    assert (tail.guarantee, tail.support()) == ("proven", (100, INF))
    assert tail.measure(10_000, rng=1).acceptance > 0.99
    assert_fits(tail.sample(50_000, rng=2), stats.truncnorm(100, INF).cdf)
    assert_allclose(tail.truncate(high=100.01).mean(), stats.truncnorm(100, 100.01).mean(), rtol=1e-11)


@pytest.mark.parametrize("method", [hb.Ziggurat, hb.RatioOfUniforms, lambda f: hb.Rejection(f, stats.cauchy())])
def test_the_classic_methods_are_distributions_too(method):
    s = method(stats.norm())
    assert_allclose([s.cdf(1), s.pdf(1), s.variance()], [special.ndtr(1), stats.norm.pdf(1), 1], rtol=1e-11)
    assert s.truncate(40).guarantee == "proven"
    assert_allclose(s.truncate(0).to_scipy().mean(), np.sqrt(2 / np.pi))


def test_a_discrete_truncation_includes_both_ends():
    s = build("few")[0]
    assert set(s.truncate(0.5, 3).sample(1000, rng=1)) == {1, 2, 3}
    assert s.truncate(4, 4).sample(rng=1) == 4


@pytest.mark.parametrize(("low", "high"), [(2, 3), (1, 2), (0.6, 0.4), (np.nan, 1), ("a", 1)])
def test_truncation_refuses_ends_that_leave_nothing(low, high):
    with pytest.raises(hb.HatboxError, match="domain"):
        build("beta")[0].truncate(low, high)


def test_a_sampler_is_a_snapshot_that_integrates_only_when_asked():
    data = np.array([2.0])
    s = hb.Sampler(lambda x: np.exp(-data[0] * x), POSITIVE)
    s.sample(10)
    assert "_law" not in vars(s)
    data[0] = 5
    assert_allclose(pickle.loads(pickle.dumps(s)).truncate(1).mean(), 1.5)
    assert s.icdf(0.3) == pickle.loads(pickle.dumps(s)).icdf(0.3)


def test_a_long_table_is_integrated_without_evaluating_every_row(monkeypatch):
    x, y = np.linspace(-3, 7, 20_001), np.random.default_rng(0).random(20_001)
    y[::50] = 0
    s, fitted, fit = hb.Sampler(lambda t: np.interp(t, x, y), (-3, 7)), [], Integrand.fit
    monkeypatch.setattr(Integrand, "fit", lambda self, *cells: fitted.append(len(cells[1])) or fit(self, *cells))
    areas = np.append(0, np.cumsum(y[1:] + y[:-1]))
    assert_allclose(s.cdf(x), areas / areas[-1], rtol=1e-9, atol=1e-12)
    assert_allclose(s.cdf(x[:-1] / 2 + x[1:] / 2), (areas[:-1] + (3 * y[:-1] + y[1:]) / 4) / areas[-1], rtol=1e-9)
    assert sum(fitted) < len(x) / 4  # only those near the ends, whose tails need relative accuracy
