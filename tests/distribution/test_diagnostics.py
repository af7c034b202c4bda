"""Each test that right draws pass has a false-alarm rate of 1e-3."""

import numpy as np
import pytest
from scipy import stats

import hatbox as hb
from hatbox.engine.measurement import Measurement

REAL = (-np.inf, np.inf)


@pytest.fixture(scope="module")
def beta():
    return hb.Sampler("x*(1-x)^4", (0, 1))


@pytest.fixture(scope="module")
def normal():
    return hb.Sampler("exp(-x^2/2)", REAL)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def failed(fit):
    assert not fit
    return min(fit.checks, key=lambda name: fit.checks[name].p_value)


@pytest.mark.parametrize("kind", ["small", "large", "rounded", "discrete"])
def test_false_alarms_are_no_more_frequent_than_stated(kind, normal, rng):
    target = hb.Sampler(stats.poisson(2)) if kind == "discrete" else normal
    draw = {
        "small": lambda: rng.normal(size=50),
        "large": lambda: rng.normal(size=2000),
        "rounded": lambda: rng.normal(size=500).round(1),
        "discrete": lambda: rng.poisson(2, 500),
    }[kind]
    p = np.array([hb.goodness_of_fit(draw(), target).p_value for _ in range(200)])
    for level in 0.001, 0.01, 0.1:
        assert stats.binom.sf((p < level).sum() - 1, len(p), level) > 1e-4
    assert (p < 0.1).sum() > 3  # nor is it vacuous


def test_the_tutorial_sampler_with_too_small_an_m_is_caught(beta, rng):
    for _ in range(20):
        x, u = rng.random((2, 22_000))
        fit = hb.goodness_of_fit(x[2.0 * u < stats.beta.pdf(x, 2, 5)][:10_000], beta)
        assert fit.draws == 10_000
        assert not fit.passed
    assert "DO NOT FIT" in repr(fit)
    assert hb.goodness_of_fit(rng.beta(2, 5, 10_000), "x*(1-x)^4", (0, 1))


def test_each_fault_is_named(normal, rng):
    x = rng.normal(size=50_000)
    audit = lambda draws: failed(hb.goodness_of_fit(draws, normal))
    assert audit(x + 0.05) == "shape"
    assert hb.goodness_of_fit(x + 0.05, normal).checks["cdf"].p_value < 1e-6
    assert audit(x[abs(x) < 3.3]) == "tails"
    assert audit(np.append(x, 9.0)) == "tails"
    assert audit(np.append(x, x[:50])) == "repeats"
    assert audit((x + 0.05 * np.roll(x, 3)) / np.hypot(1, 0.05)) == "order"
    assert audit(np.sort(abs(x)) * np.sign(x)) == "order"
    assert audit(x[np.sin(40 * x) < 0.98]) == "histogram"
    assert audit(np.append(x, np.nan)) == "support"
    assert not hb.goodness_of_fit(np.zeros(100), "exp(-1e6*x^2)", REAL)


def test_one_impossible_draw_fails(rng):
    gapped = hb.Sampler(lambda x: np.where(abs(x) > 0.1, 1.0, 0.0), (-1, 1))
    for stray in 0.05, 0.0999, 1.5:
        fit = hb.goodness_of_fit(np.insert(gapped.sample(1000, rng=rng), 700, stray), gapped)
        assert failed(fit) == "support"
        assert f"{stray} at index 700" in fit.checks["support"].finding
    for stray in 1, 0.5, 3:
        assert failed(hb.goodness_of_fit(np.append(2 * rng.integers(2, size=1000), stray), [1, 0, 1])) == "support"


@pytest.mark.parametrize(
    ("store", "options", "rounding"),
    [
        (lambda x: x.astype(np.float32), {}, "float32"),
        (lambda x: x.round(2), {}, "2 decimals"),
        (lambda x: x.round(2).astype(np.float32), {}, "2 decimals"),
        (lambda x: np.char.mod("%.2g", x).astype(float), {}, "2 significant digits"),
        (lambda x: np.char.mod("%g", x).astype(float), {}, "6 significant digits"),
        (lambda x: (x * 8).round() / 8, {"resolution": 1 / 8}, "multiples of 0.125"),
    ],
)
def test_rounding_is_allowed_for_but_hides_no_fault(store, options, rounding, beta, rng):
    fit = hb.goodness_of_fit(store(rng.beta(2, 5, 50_000)), beta, **options)
    assert fit.passed
    assert fit.rounding == rounding
    assert not hb.goodness_of_fit(store(rng.beta(2.1, 5, 50_000)), beta, **options)


@pytest.mark.parametrize("f", ["(1-x)^-0.95", "x^-0.999"])
def test_draws_that_round_to_a_pole_pass(f):
    s = hb.Sampler(f, (0, 1))
    assert hb.goodness_of_fit(s.sample(300_000, rng=1), s)


def test_a_domain_truncates_a_sampler(normal, rng):
    assert hb.goodness_of_fit(abs(rng.normal(size=1000)), normal, (0, np.inf))


@pytest.mark.parametrize(
    ("draws", "options", "words"),
    [([0.5] * 10, {}, "at least 50"), ("draws.csv", {}, "real number"), ([0.5] * 99, {"resolution": -1}, "positive")],
)
def test_bad_arguments(draws, options, words, beta):
    with pytest.raises(hb.HatboxError, match=words):
        hb.goodness_of_fit(draws, beta, **options)


def test_a_measurement_reads_as_a_report():
    assert repr(Measurement(1000, 2500, 2500, 2e-5, (0.4066, 0.4069))).splitlines() == [
        "1,000 draws from 2,500 proposals in 20 us",
        "  acceptance   0.4 (95% interval 0.38096 to 0.41934; in theory 0.4066 to 0.4069)",
        "  evaluations  2.5 a draw",
        "  time         20 ns a draw",
    ]


def test_masked_draws_are_not_audited_as_if_they_were_there():
    draws = np.ma.masked_greater(np.random.default_rng(1).random(1000), 0.5)
    with pytest.raises(hb.HatboxError, match="masked"):
        hb.goodness_of_fit(draws, "1", (0, 1))
