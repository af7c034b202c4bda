"""Screens, which must spare the density and change no draw, and the example that relies on one in a compiled loop."""

import pickle
import runpy
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from fit import binomial_p_value
from scipy import integrate

import hatbox as hb
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.screen import extend_screen
from hatbox.envelope.table import tabulate


@pytest.mark.parametrize(
    ("f", "domain", "discrete"),
    [
        (lambda x: (x * (1 - x)) ** -0.5, (0, 1), False),
        (lambda x: x**-0.999 * np.exp(-x), (0, np.inf), False),
        (lambda x: np.sinc(x) ** 2 * (x < 2.5), (-9, 9), False),
        (lambda k: 0.999**k, (1, np.inf), True),
        (lambda k: k**-1.5, (1, 2**62), True),
    ],
)
def test_a_screen_spares_the_density_and_changes_no_draw(f, domain, discrete):
    envelope = hb.Sampler(f, domain, discrete=discrete)._plan.envelope
    loose = tabulate(replace(envelope.bands, hat=envelope.bands.hat * 1.3, squeeze=envelope.bands.squeeze * 0.7))
    plain = TableSource(loose, envelope.accept)
    screened = TableSource(loose, envelope.accept, extend_screen=partial(extend_screen, envelope))
    screened.complete_screen()
    expected, draws = np.empty((2, 300_000), plain.dtype)
    before, after = plain.fill(1, 0, expected), screened.fill(1, 0, draws)
    np.testing.assert_array_equal(draws, expected)
    assert after.proposals == before.proposals
    assert after.evaluations < 30 < 100_000 < before.evaluations


def test_a_screen_is_built_only_once_it_has_been_paid_for():
    sampler = hb.Sampler("exp(-x^2/2)", (-9, 9))
    source, first = sampler._source, sampler.sample(10**5, rng=1)
    at_first = source.open_share
    for seed in range(500):
        sampler.sample(10**4, rng=seed)
    assert source.open_share < at_first / 20
    np.testing.assert_array_equal(sampler.sample(10**5, rng=1), first)


@pytest.mark.parametrize("centre", [1e5, 1e6])
def test_a_screen_gives_the_verdicts_of_floats_that_cancel(centre):
    """Arithmetic is exact at the round ends of cells, so the bounds there are tighter than floats are in between."""
    sampler = hb.Sampler(lambda x: -(x * x - 2 * centre * x + centre**2), (0, np.inf), log=True)
    sampler._source.complete_screen()
    envelope, cells = sampler._plan.envelope, sampler._source._screen.cells
    cells, along = cells[abs(cells["left"] - centre) < 3], np.random.default_rng(1).random((50, 1))
    t = cells["left"] + (cells["right"] - cells["left"]) * along
    heights = np.exp(envelope.log_density(t.ravel()) - envelope.bands.log_scale).reshape(t.shape)
    assert (heights >= cells["squeeze0"] * (1 - along) + cells["squeeze1"] * along).all()
    assert (heights <= cells["hat0"] * (1 - along) + cells["hat1"] * along).all()


def test_a_large_screen_takes_little_memory_and_changes_no_draw_at_any_stage():
    sampler = hb.Sampler("2 + sin(300*x)", (0, 10))
    source, expected = sampler._source, sampler.sample(10**5, rng=1)
    shares = [source.open_share]
    tracemalloc.start()
    while source._add_stage():
        shares.append(source.open_share)
        assert np.array_equal(sampler.sample(10**5, rng=1), expected)
        if len(shares) == 5:
            half_built = pickle.dumps(sampler)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert shares[-1] < shares[0] / 20

    copy = pickle.loads(half_built)
    copy._source.complete_screen()
    assert copy._source.open_share == source.open_share


def test_photon_transport_agrees_with_quadrature():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "photon_transport.py"))
    density, path, k, depth = (example[name] for name in ("klein_nishina", "mean_free_path", "ENERGY", "THICKNESS"))
    first = path.py_func(k)

    def reflected(z, cosine):
        second = path.py_func(k / (1 + k * (1 - cosine)))
        return density(cosine) * np.exp(-z / first + z / (cosine * second)) / first

    share = integrate.dblquad(reflected, -1, 0, 0, depth, epsabs=1e-6)[0] / integrate.quad(density, -1, 1)[0]
    counts = example["transport"](10**6, np.random.default_rng(1))
    assert binomial_p_value(counts[2], 10**6, share) > 1e-6
