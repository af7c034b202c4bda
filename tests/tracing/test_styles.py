"""Every style of code traces to a graph that computes what the function computes."""

import numpy as np
import pytest
from tracing.fields import SAMPLED
from tracing.styles import STYLES

import hatbox as hb
from hatbox.graph.program import Program
from hatbox.tracing.density import Density


@pytest.mark.parametrize("name", STYLES)
def test_graph_agrees_with_function(name):
    f, domain, options = STYLES[name]
    density = Density.of(f, domain, **options)
    root = density.trace()
    low, high = np.array(density.domain.sides, dtype=float).T
    low = np.where(np.isinf(low), -4, low)
    points = np.random.default_rng(0).uniform(low, np.where(np.isinf(high), low + 8, high), (60, len(low)))
    points = np.round(points) if density.domain.discrete else points
    traced = Program([root], density.variables).values(*points.T)[0][0]
    np.testing.assert_allclose(traced, density.evaluate(points), rtol=1e-9, atol=1e-12, equal_nan=False)
    density.verify(root, points[:16])


@pytest.mark.parametrize(
    "name",
    [
        "interpolates_by_hand",
        "interpolates_evenly",
        "pchip",
        "huber_loop",
        "cleans_up",
        "catches_domain_error",
        *SAMPLED,
    ],
)
def test_graph_can_be_bounded(name):
    f, domain, options = STYLES[name]
    x = np.linspace(*domain, 4801)
    values = Density.of(f, domain).evaluate(x[1:] / 2 + x[:-1] / 2)
    integral = np.sum(np.exp(values) if options.get("log") else values) * (x[1] - x[0])
    low, high = hb.Sampler(f, domain, **options).log_normalizer
    assert low - 1e-3 < np.log(integral) < high + 1e-3
