"""Proven envelopes enclose the density and its integral, and are tight."""

import functools

import flint
import numpy as np
import pytest
from densities import CASES, REAL
from scipy import integrate, stats

from hatbox.bounds.cells import last_points
from hatbox.envelope.proven import prove
from hatbox.tracing.density import Density

DATA = np.random.default_rng(1).standard_t(3, 400)


def envelope_of(f, domain, *, log=False, discrete=False):
    density = Density.of(f, domain, log=log, discrete=discrete)
    return prove(density.trace(), density.variables[0], *density.domain.sides[0], is_log=log, discrete=discrete)


@functools.cache
def envelope_named(name):
    case = CASES[name]
    return envelope_of(case.f, case.domain, discrete=case.discrete)


def random_points(bands, n):
    """Points spread over the cells alike, whatever their mass, with the logarithms of squeeze and hat there."""
    rng = np.random.default_rng(2)
    cell = rng.integers(len(bands.left), size=n)
    first, last = last_points(np.array([bands.left[cell], bands.right[cell]]), bands.discrete)
    t = np.clip(first + (last - first) * rng.random(n), first, last)
    t = np.round(t) if bands.discrete else t
    with np.errstate(all="ignore"):
        along = np.nan_to_num((t - first) / (last - first))
        lines = (line[0, cell] * (1 - along) + line[1, cell] * along for line in (bands.squeeze, bands.hat))
        squeeze, hat = (np.log(heights) + bands.log_scale for heights in lines)
    visible = hat > bands.log_scale - 690  # below that, the heights underflow
    return cell[visible], t[visible], squeeze[visible], hat[visible]


@pytest.mark.parametrize("name", CASES)
def test_the_integral_is_enclosed_closely(name):
    low, high = envelope_named(name).log_normalizer
    assert low - 1e-8 <= np.log(CASES[name].total) <= high + 1e-8
    assert high - low < 0.02


@pytest.mark.parametrize("name", CASES)
def test_the_density_lies_between_squeeze_and_hat(name):
    envelope = envelope_named(name)
    cell, t, squeeze, hat = random_points(envelope.bands, 3000)
    y = envelope.target.log_density(envelope.bands.chart[cell], t)
    assert len(y) > 100
    rounding = {"far tail": 1e-7, "expanded fourth power": 1e-3}.get(name, 1e-12)  # of y itself, where terms cancel
    assert ((squeeze - rounding <= y) & (y <= hat + rounding)).all()


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("normal", lambda x: (-x * x / 2).exp()),
        ("Cauchy", lambda x: 1 / (1 + x * x)),
        ("inf times zero", lambda x: x**50 * (-x).exp()),
        ("Planck", lambda x: x**3 / x.expm1()),
        ("third order", lambda x: (x - x.sin()) / x**3),
        ("poles that cancel", lambda x: x.coth() - 1 / x),
        ("of powers", lambda x: x**-0.5 - (x + 1) ** -0.5),
        ("from a root", lambda x: 1 - x / (1 + x * x).sqrt()),
        ("one minus a power", lambda x: 1 - (1 - (-x).exp()) ** 5),
        ("expanded fourth power", lambda x: (x - 1) ** 4),
        ("arctangent", lambda x: 1 - x * (1 / x).atan()),
        ("logarithms", lambda x: (x + 1).log() - x.log() - 1 / (x + 1)),
        ("grating on the whole line", lambda x: ((3 * x).sin() / x.sin() * (x / 3).sin() / x) ** 2),
        ("at one", lambda x: (1 - x**3) ** -0.9),
        ("half the mass below 1e-300", lambda x: x**-0.999 * (-x).exp()),
    ],
)
def test_the_bands_hold_in_exact_arithmetic(name, exact):
    bands = envelope_named(name).bands
    with flint.ctx.workprec(4000):
        for cell, t, squeeze, hat in zip(*random_points(bands, 200), strict=True):
            origin, direction = (float(each[bands.chart[cell]]) for each in (bands.origin, bands.direction))
            t = flint.arb(float(t))
            y = exact(origin + direction * t.exp()).log() + t if direction else exact(origin + t).log()
            assert float(squeeze) <= y <= float(hat)


def test_a_costly_density_is_tested_against_parabolas_that_agree_with_it():
    def posterior(centre):
        return -2 * np.sum(np.log1p((DATA - centre) ** 2 / 3))

    envelope = envelope_of(posterior, REAL, log=True)
    cell, t, squeeze, hat = random_points(envelope.bands, 2000)
    y = np.array([posterior(each) for each in t])
    assert envelope.target.costly
    assert ((squeeze <= y) & (y <= hat)).all()
    for offset in -1e-3, -1e-9, 1e-9, 1e-3:
        accepted = envelope.accept(cell, t, np.exp(y + offset - envelope.bands.log_scale))
        assert (accepted == (offset < 0))[y > envelope.bands.log_scale - 690].all()


def test_a_peak_keeps_its_shape_where_huge_terms_cancel():
    mean = 1e15
    envelope = envelope_of(lambda k: stats.poisson.logpmf(k, mean), (0, np.inf), log=True, discrete=True)
    k = mean + np.round(np.arange(-4, 5) * mean**0.5)
    with flint.ctx.workprec(200):
        exact = [float(each * flint.arb(np.log(mean)) - mean - (each + 1).lgamma()) for each in map(flint.arb, k)]
    error = envelope.log_density(k) - exact
    assert np.ptp(error) < 1e-5
    assert np.abs(error).max() < np.diff(envelope.log_normalizer) / 2


def test_rounding_of_a_few_percent_is_not_left_in_the_bulk():
    envelope = envelope_of(lambda x: 3e14 * (np.log(x) - x + 1), (0, np.inf), log=True)
    x = 1 + np.linspace(-1e-7, 1e-7, 101)
    assert np.ptp(envelope.log_density(x) + 1.5e14 * (x - 1) ** 2) < 1e-5


def test_only_the_huge_terms_of_a_peak_are_expanded():
    envelope = envelope_of(lambda k: stats.binom.logpmf(k, 10**15, 1e-14), (0, 10**15), log=True, discrete=True)
    k = np.arange(30.0)
    assert np.ptp(envelope.log_density(k) - stats.poisson.logpmf(k, 10)) < 1e-9


def test_terms_that_cancel_across_a_sum_over_data_are_bounded_in_the_tail():
    counts = np.array([0, 3, 4, 9, 11, 25])

    def posterior(size):
        return np.sum(stats.nbinom.logpmf(counts, size, size / (size + 9))) - 2 * np.log1p(size)

    low, high = envelope_of(posterior, (0, np.inf), log=True).log_normalizer
    assert (
        low < np.log(integrate.quad(lambda size: np.exp(posterior(size)), 0, np.inf, epsabs=0)[0]) < high < low + 0.01
    )


def test_the_mass_beyond_the_floats_is_bounded_where_the_slope_shows():
    omitted = envelope_of(lambda x: x**-1.05, (1, np.inf)).omitted
    assert omitted.proven
    assert omitted.fraction == pytest.approx(np.finfo(float).max ** -0.05, rel=0.01, abs=0)


def test_the_mass_beyond_the_floats_is_estimated_where_the_tail_oscillates():
    omitted = envelope_named("shifted sinc").omitted
    assert not omitted.proven
    assert 0 < omitted.fraction < 1e-200
