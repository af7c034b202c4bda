"""Each audit that right draws pass has a false-alarm rate of 1e-3."""

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hatbox as hb

matplotlib.use("Agg")
import matplotlib.pyplot as plt

PLANE = [(-np.inf, np.inf)] * 2


@pytest.fixture(scope="module")
def banana():
    return hb.Sampler(lambda x, y: -(x**2 + (y - x**2) ** 2) / 2, PLANE, log=True)


def bent(n, rng):
    x, noise = rng.normal(size=(2, n))
    return np.column_stack([x, x**2 + noise])


def test_the_density_is_as_accurate_as_it_says(banana):
    x = np.random.default_rng(1).normal(size=(3, 4, 2))
    exact = stats.norm.pdf(x[..., 0]) * stats.norm.pdf(x[..., 1] - x[..., 0] ** 2)
    assert banana.integration_error < 0.01
    assert_allclose(banana.pdf(x), exact, rtol=banana.integration_error)
    assert banana.pdf([np.inf, 0]) == 0
    with pytest.raises(hb.HatboxError, match="2 coordinates"):
        banana.pdf([1, 2, 3])


def test_the_rest_refuse(banana):
    for method, arguments in [("cdf", [0]), ("icdf", [0]), ("mean", []), ("truncate", [0, 1]), ("to_scipy", [])]:
        with pytest.raises(hb.HatboxError, match=f"{method} needs a density of one variable"):
            getattr(banana, method)(*arguments)


def test_an_audit_sees_the_joint_law(banana):
    rng = np.random.default_rng(1)
    x = bent(5000, rng)
    assert hb.goodness_of_fit(x, banana)
    assert hb.goodness_of_fit(x.round(1), banana).passed
    assert hb.goodness_of_fit(rng.permuted(x, axis=0), banana).checks["joint"].p_value < 1e-6
    assert hb.goodness_of_fit(x + 0.15, banana).checks["marginals"].p_value < 1e-6
    assert hb.goodness_of_fit(np.repeat(x, 2, axis=0), banana).checks["order"].p_value < 1e-6


def test_false_alarms_are_no_more_frequent_than_stated(banana):
    rng = np.random.default_rng(1)
    p = np.array([hb.goodness_of_fit(bent(200, rng), banana).p_value for _ in range(60)])
    for level in 0.001, 0.1:
        assert stats.binom.sf((p < level).sum() - 1, len(p), level) > 1e-4


def test_a_corner_plot(banana):
    axes = banana.plot(n=5000)
    axes[0, 0].figure.canvas.draw()
    assert [ax.get_visible() for ax in axes.flat] == [True, False, True, True]
    assert axes[0, 0].get_xlim() == axes[1, 0].get_xlim()
    assert axes[1, 1].get_xlim() == axes[1, 0].get_ylim()
    with pytest.raises(hb.HatboxError, match="2 by 2"):
        banana.plot(axes[0, 0])
    plt.close("all")
