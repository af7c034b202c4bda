"""Metropolis, importance sampling, and the table that compares every method."""

import math
import struct

import numpy as np
import pytest
from fit import assert_fits, assert_fits_discrete, failures
from scipy import signal, stats

import hatbox as hb
from hatbox.methods.chains import Chains

LINE = -np.inf, np.inf


def normal(x):
    return np.exp(-x * x / 2)


def last_states(*arguments, **options):
    """The ends of separate chains are independent, so the usual checks of fit apply."""
    return hb.metropolis(*arguments, 8192, chains=4096, rng=1, **options).chains[:, -1]


@pytest.mark.parametrize("law", [stats.beta(2, 5), stats.norm(50, 1e-3), stats.gamma(3)])
def test_metropolis_reaches_the_target(law):
    assert_fits(last_states(law, None), law.cdf)


def test_chains_that_are_too_short_would_be_caught():
    assert failures(stats.norm.cdf(last_states(normal, LINE, burn_in=3, step=1, start=2)))


def test_metropolis_on_integers():
    assert_fits_discrete(last_states(stats.poisson(20), None), stats.poisson(20).cdf)


def test_tuning_learns_scales_and_correlations():
    law = stats.multivariate_normal([0, 0], [[1, 0.009], [0.009, 1e-4]])
    run = hb.metropolis(law, None, 50_000, rng=2)
    assert run.draws.shape == (50_000, 2)
    assert 0.25 < run.acceptance < 0.45 and run.r_hat < 1.05 and 4000 < run.effective_size < 10_000
    assert run.step[0] / run.step[1] == pytest.approx(100, rel=0.2)
    assert run.guarantee == "none" and "not independent exact draws" in repr(run)


def test_metropolis_takes_a_black_box_and_repeats():
    box = lambda x: normal(struct.unpack("d", struct.pack("d", x))[0])
    first, again = (hb.metropolis(f, LINE, 1000, burn_in=100, rng=3).draws for f in (normal, box))
    np.testing.assert_allclose(first, again)


def test_chains_in_separate_modes_are_flagged():
    run = hb.metropolis(lambda x: normal(x - 30) + normal(x + 30), LINE, 10_000, step=2, rng=4)
    assert run.r_hat > 2 and run.effective_size < 50


def test_effective_size_of_a_known_process():
    """The bounds are over five standard errors wide."""
    x = signal.lfilter([1], [1, -0.8], np.random.default_rng(5).normal(size=(20, 20_100)))[:, 100:]
    run = Chains(x, x.ravel(), 1.0, 1.0, 0)
    np.testing.assert_allclose(run.autocorrelation[:4], 0.8 ** np.arange(4), atol=0.015)
    assert run.effective_size == pytest.approx(x.size * 0.2 / 1.8, rel=0.1)


@pytest.mark.parametrize(
    ("f", "options", "cause"),
    [
        (normal, {"step": 0}, "step"),
        (normal, {"start": 5}, "start"),
        (normal, {"chains": 0}, "chains"),
        (normal, {"burn_in": -1}, "burn_in"),
        (lambda x: x - 0.5, {}, "negative"),
        (lambda x: np.sqrt(x - 0.5), {}, "NaN"),
        (lambda x: 0 * x, {}, "zero"),
    ],
)
def test_metropolis_refuses_bad_input(f, options, cause):
    with pytest.raises(hb.HatboxError, match=cause):
        hb.metropolis(f, (0, 1), 100, rng=6, **options)


def test_importance_weights_and_their_summaries():
    """The bounds are five standard errors wide, for a false alarm of under 1e-6 each."""
    run = hb.importance(normal, stats.norm(0, 2), 100_000, rng=7)
    np.testing.assert_allclose(run.log_weights, -(run.draws**2) / 2 - stats.norm.logpdf(run.draws, 0, 2))
    assert run.weights.sum() == pytest.approx(1)
    assert run.normalizer == pytest.approx(math.sqrt(2 * math.pi), rel=5 * run.relative_error)
    assert run.effective_size == pytest.approx(100_000 * math.sqrt(7) / 4, rel=0.01)
    assert run.guarantee == "none" and "not independent exact draws" in repr(run)
    np.testing.assert_array_equal(hb.importance(normal, stats.norm(0, 2), 50, rng=7).draws, run.draws[:50])


def test_importance_in_logarithms_and_several_dimensions():
    run = hb.importance(lambda x, y: -(x * x + y * y) / 2 - 1e4, [stats.cauchy()] * 2, 50_000, log=True, rng=8)
    assert run.log_normalizer == pytest.approx(math.log(2 * math.pi) - 1e4, abs=5 * run.relative_error)


def test_importance_refuses_a_proposal_that_misses_mass():
    with pytest.raises(hb.EnvelopeError, match="misses part"):
        hb.importance(normal, stats.uniform(), 100)


def test_compare_gives_figures_or_reasons():
    table = hb.compare(stats.gamma(0.5), proposal=stats.gamma(0.5, scale=2), n=20_000, rng=9)
    assert {name for name, row in table.items() if row.guarantee == "proven"} == {"Sampler", "Rejection", "Ziggurat"}
    assert table["Inversion"].guarantee.startswith("approximate")
    assert "pole" in table["RatioOfUniforms"].reason and table["RatioOfUniforms"].reason in str(table)
    assert table["Rejection"].acceptance == pytest.approx(0.5**0.5, abs=0.05)
    assert abs(table["Sampler"].autocorrelation) < 0.1 < table["metropolis"].autocorrelation
    assert all(row.reason or row.effective_draws_per_second > 0 for row in table.values())


def test_compare_in_two_dimensions_escapes_its_page():
    def f(x, y):
        return np.exp(-x * x - y)

    f.__name__ = "<script>&"
    table = hb.compare(f, [LINE, (0, 1)], n=1000, rng=10)
    assert [name for name, row in table.items() if not row.reason] == [
        "Sampler",
        "Rejection",
        "metropolis",
        "importance",
    ]
    page = table._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;&amp;" in page and page.count("<tr>") == 8


def test_compare_takes_weights():
    table = hb.compare([1, 2, 3], (5, 7), n=1000, rng=11)
    assert [name for name, row in table.items() if row.reason] == ["RatioOfUniforms", "Ziggurat"]


def test_compare_refuses_what_no_method_takes():
    with pytest.raises(hb.HatboxError, match="negative"):
        hb.compare("x - 0.5", (0, 1))
