"""Envelopes refined further for compiled loops, and the example that draws in one."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from fit import assert_fits, assert_fits_discrete, binomial_p_value
from scipy import integrate, stats

import hatbox as hb
from hatbox.engine.drawing import Drawing
from hatbox.engine.tabled import TableSource
from hatbox.envelope.table import tabulate
from hatbox.envelope.tightening import tightened


@pytest.mark.parametrize(
    ("f", "domain", "discrete", "law"),
    [
        (lambda x: (x * (1 - x)) ** -0.5, (0, 1), False, stats.arcsine()),
        (lambda k: 0.999**k, (1, np.inf), True, stats.geom(0.001)),
    ],
)
def test_the_gap_narrows_and_the_law_stays(f, domain, discrete, law):
    envelope = hb.Sampler(f, domain, discrete=discrete)._plan.envelope
    tight = tightened(envelope)
    table = tabulate(tight.bands)
    before, after = (
        1 - b.squeeze.sum(0) @ (b.right - b.left) / (b.hat.sum(0) @ (b.right - b.left))
        for b in (envelope.bands, tight.bands)
    )
    assert after < before / 20
    draws = Drawing(TableSource(table, tight.accept)).sample(300_000, rng=1)
    (assert_fits_discrete if discrete else assert_fits)(draws, law.cdf)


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
