"""Densities that are level on ellipsoids. The false-alarm rate is that of `fit` for each check."""

import numpy as np
import pytest
from fit import assert_fits
from scipy import special, stats

import hatbox as hb

LINE = (-np.inf, np.inf)
METHOD = "radius and direction"


def direction_uniforms(z):
    """Of the first and the last coordinate."""
    half = (z.shape[1] - 1) / 2
    return stats.beta(half, half).cdf((z[:, [0, -1]] / np.linalg.norm(z, axis=1, keepdims=True) + 1) / 2).T


@pytest.mark.parametrize("d", [3, 40])
def test_a_multivariate_t(d):
    rng = np.random.default_rng(d)
    root, mean = np.eye(d) + np.tril(rng.normal(0, 0.2, (d, d)), -1), rng.normal(0, 100, d)
    precision = np.linalg.inv(root @ root.T)
    sampler = hb.Sampler(lambda x: (1 + (x - mean) @ precision @ (x - mean) / 3) ** (-(3 + d) / 2), [LINE] * d)
    assert METHOD in repr(sampler)
    draws = sampler.sample(50_000, rng=1)
    z = np.linalg.solve(root, (draws - mean).T).T
    for u in stats.f(d, 3).cdf((z * z).sum(axis=1) / d), *direction_uniforms(z):
        assert_fits(u, lambda u: u)
    assert sampler.logpdf(draws[:5]) == pytest.approx(stats.multivariate_t(mean, root @ root.T, 3).logpdf(draws[:5]))


def test_a_ball_that_touches_the_sides_of_its_domain():
    sampler = hb.Sampler(lambda x: 1.0 if x @ x <= 1 else 0.0, [(-1, 1)] * 10)
    assert METHOD in repr(sampler)
    low, high = sampler.log_normalizer
    assert low < np.log(np.pi**5 / 120) < high < low + 0.01
    draws = sampler.sample(50_000, rng=2)
    for u in np.linalg.norm(draws, axis=1) ** 10, *direction_uniforms(draws):
        assert_fits(u, lambda u: u)


def test_a_cusp_off_the_origin():
    def f(x, y, z):
        m = np.sqrt((x - 0.1) ** 2 + (y / 0.8) ** 2 + ((z + 7.3) / 0.6) ** 2)
        return 1 / (m * (1 + m) ** 3)

    sampler = hb.Sampler(f, [LINE] * 3)
    assert METHOD in repr(sampler)
    assert sampler.log_normalizer[0] < np.log(2 * np.pi * 0.48) < sampler.log_normalizer[1]
    m = np.linalg.norm((sampler.sample(50_000, rng=3) - [0.1, 0, -7.3]) / [1, 0.8, 0.6], axis=1)
    assert_fits(m, lambda m: (m / (1 + m)) ** 2)


def test_a_core_far_smaller_than_the_unit():
    sampler = hb.Sampler(lambda x, y, z: (1e-36 + (x - 1e-9) ** 2 + y * y + z * z) ** -2.5, [LINE] * 3)
    assert METHOD in repr(sampler)
    r = np.linalg.norm(sampler.sample(50_000, rng=4) - [1e-9, 0, 0], axis=1) / 1e-18
    assert_fits(r, lambda r: (r * r / (1 + r * r)) ** 1.5)


@pytest.mark.parametrize(
    ("f", "side"),
    [
        (lambda x, y, z: 1.0 * (x * x + y * y + z * z < 1), (-0.9, 1)),
        (lambda x, y, z: 1.0 * (x * x + y * y + z * z < 1), (0, 1)),
        (lambda x, y, z: special.expit(x * x + y * y - z * z), (-1, 1)),
        (lambda x, y, z: (1 + x * x + y * y + z * z) ** -4 * (2 + np.tanh(x)), LINE),
    ],
)
def test_look_alikes_get_boxes(f, side, monkeypatch):
    monkeypatch.setattr("hatbox.envelope.boxes.search.MOST_BOXES", 10_000)
    assert "boxes" in repr(hb.Sampler(f, [side] * 3))


@pytest.mark.parametrize(
    ("f", "side", "is_log"),
    [
        (lambda x: np.sqrt(1 - x @ x), (-1, 1), False),
        (lambda x: np.log(1 - x @ x), (-1, 1), True),
        (lambda x: (2 + np.sqrt(x @ x - 1) ** 2) ** -4, LINE, False),
    ],
)
def test_a_nan_is_refused_wherever_it_lies(f, side, is_log):
    with pytest.raises(hb.HatboxError, match="NaN"):
        hb.Sampler(f, [side] * 3, log=is_log)


def test_a_pole_on_a_rim_just_beyond_the_sides_keeps_its_mass():
    sampler = hb.Sampler(lambda x: (1 + 1e-13 - x @ x) ** -0.9 if x @ x < 1 + 1e-13 else 0.0, [(-1, 1)] * 3)
    assert sampler.log_normalizer[0] < np.log(2 * np.pi * special.beta(1.5, 0.1)) < sampler.log_normalizer[1]
