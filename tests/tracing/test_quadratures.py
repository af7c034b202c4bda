"""Functions that are traced as quadratures or splines agree with the oracle, far beyond where SciPy's do."""

import math

import numpy as np
import pytest
from flint import arb, ctx
from scipy import special, stats

import hatbox as hb
from hatbox.graph.program import Program
from hatbox.tracing.density import Density

inf = math.inf


def traced(f, domain, points):
    density = Density.of(f, domain)
    return Program([density.trace()], density.variables).values(points)[0][0]


def assert_close_on_any_domain(f, widest, points, exact):
    with ctx.workprec(1500):
        expected = [float(exact(arb(point))) for point in points]
    for domain in widest, (min(points), max(points)):
        np.testing.assert_allclose(traced(f, domain, points), expected, rtol=1e-11, atol=1e-290)


@pytest.mark.parametrize(
    "shapes", [(0.5, 0.5, 11.5), (1, 1, 2), (4, 1, 5), (2, 1, 1.9), (-2.5, 0.003, 0.01), (7, 30, 9), (12, 40.5, 90)]
)
def test_hyp2f1(shapes):
    points = [-1e100, -1e9, -30.0, -1.0, -1e-9, 0.0, 0.4, 0.99, 1 - 1e-14]
    assert_close_on_any_domain(
        lambda z: special.hyp2f1(*shapes, z), (-inf, 1), points, lambda z: z.hypgeom_2f1(*shapes)
    )


@pytest.mark.parametrize("shapes", [(1.5, 3), (0.003, 4.5), (1, 1.01), (40, 95.5)])
def test_hyp1f1(shapes):
    points = [-1e25, -1e9, -300.0, -1.0, 0.0, 1e-9, 7.0, 500.0]
    assert_close_on_any_domain(
        lambda x: special.hyp1f1(*shapes, x), (-inf, inf), points, lambda x: x.hypgeom_1f1(*shapes)
    )


@pytest.mark.parametrize("v", [0.5, 3.3, 50, 150])
def test_hyp0f1(v):
    points = [-500.0, -1.0000001, -1.0, -0.99, -1e-3, -1e-300, 0.0, 1e-9, 7.0, 500.0]
    assert_close_on_any_domain(lambda z: special.hyp0f1(v, z), (-inf, inf), points, lambda z: z.hypgeom_0f1(v))


def test_heavy_tail_of_hyp1f1_does_not_wait_for_scipy():
    low, high = hb.Sampler(lambda x: np.exp(-x) * special.hyp1f1(1.5, 3, x), (0, inf)).log_normalizer
    assert low <= math.log(4) <= high


def test_spence():
    points = np.array([0, 1e-20, 0.3, 1, 1 + 1e-9, 5, 1e8, 1e200])
    np.testing.assert_allclose(traced(special.spence, (0, inf), points), special.spence(points), rtol=1e-13)


def test_landau():
    points = np.concatenate([np.linspace(-5.1, 10, 2000), np.geomspace(10, 1e100, 300)])
    logarithms = traced(lambda x: stats.landau.logpdf(x), (-inf, inf), points)
    np.testing.assert_allclose(logarithms, np.log(stats.landau.pdf(points)), rtol=0, atol=1e-10)


def test_pole_of_hyp2f1_is_kept():
    with pytest.raises(hb.HatboxError, match="not integrable"):
        hb.Sampler(lambda x: special.hyp2f1(2, 1, 1.9, x), (0, 1))


@pytest.mark.parametrize("f", [lambda x: special.hyp2f1(3, 4, 2, x), lambda x: special.hyp1f1(3, 2, x)])
def test_parameters_without_an_integral_are_refused(f):
    with pytest.raises(hb.UnprovableError, match=r"hyp.f1\(a, b"):
        hb.Sampler(f, (0, 0.5))


@pytest.mark.parametrize("f", [lambda x: special.hyp2f1(1, 1, 5000, x), lambda x: special.hyp0f1(400, -x)])
def test_parameters_that_would_lose_accuracy_are_refused(f):
    with pytest.raises(hb.UnprovableError, match=r"no larger than 2000|from 0.5 to 150"):
        hb.Sampler(f, (0, 0.5))
