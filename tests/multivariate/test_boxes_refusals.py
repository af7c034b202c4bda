"""What boxes refuse, and the estimated boxes of a black box."""

import re

import numpy as np
import pytest
from fit import assert_fits

import hatbox as hb
from hatbox.distribution import Distribution
from hatbox.envelope.boxes import search
from hatbox.structure.boxes import plan_boxes, plan_estimated_boxes
from hatbox.tracing.density import Density

PLANE, SQUARE = [(-np.inf, np.inf)] * 2, [(0, 1)] * 2


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(search, "MOST_BOXES", 60_000)


def plan(f, domain):
    density = Density.of(f, domain)
    return plan_boxes(density.trace(), density.variables, density.domain, is_log=False)


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda x, y: np.sin(4 * x * y), "negative"),
        (lambda x, y: 1 - 2 * np.exp(-((x - 0.618) ** 2 + (y - 0.3) ** 2) / 1e-12), "negative"),
        (lambda x, y: np.sqrt(1 - x * x - y * y), "NaN"),
        (lambda x, y: np.sqrt(x + y - 1e-9), "NaN"),
    ],
)
def test_an_invalid_density_is_refused_with_a_witness(f, cause):
    with pytest.raises(hb.HatboxError, match=cause) as caught:
        plan(f, SQUARE)
    witness = map(float, re.search(r"x = \((.*?)\)", str(caught.value))[1].split(","))
    with np.errstate(invalid="ignore"):
        assert not f(*witness) >= 0


@pytest.mark.parametrize(
    ("f", "domain", "cause"),
    [
        (lambda x, y: np.where(x + y > 3, 1.0, 0.0), SQUARE, "zero everywhere"),
        (lambda x, y: np.where(x + y < 0.5, np.inf, 1.0), SQUARE, r"\+inf"),
        (lambda x, y: 1 / (1 + x * x + y * y), PLANE, "not appear to be integrable"),
        (lambda x, y: np.exp(-((y - x * x) ** 2)), PLANE, "integrable"),
        (lambda x, y: 1 / (x * x + y * y), SQUARE, "integrable"),
        (lambda x, y: (y > 20 * x) / (x * x + y * y), [(-1, 1)] * 2, "integrable"),
        (lambda x, y: 1 / (x * (1 + x * y)), SQUARE, "not appear to be integrable"),
        (lambda x, y: abs(np.sin(x) - y**3) ** -0.5, SQUARE, "pole along a curve"),
        (
            lambda *x: np.exp(-1e14 * (sum(t * t for t in x) - 1) ** 2),
            [(-2, 2)] * 4,
            "estimated acceptance.*metropolis",
        ),
        (lambda *x: np.cos(sum(x)) ** 2, [(0, 1)] * 40, "at most 32"),
    ],
)
def test_refusals_name_their_cause(f, domain, cause):
    with pytest.raises(hb.HatboxError, match=cause):
        plan(f, domain)


@pytest.mark.parametrize(
    ("f", "domain"),
    [
        (lambda x, y: np.exp(-((x - 15) ** 2) / 2 - (y - x) ** 2) / x, [(0, np.inf), PLANE[0]]),
        (lambda x, y: np.exp(-((x - 10) ** 2) - (y - 10) ** 2) / (x + y) ** 2, [(0, np.inf)] * 2),
        (lambda x, y: 1 + x * y + 1e-40 / (1 - x), SQUARE),
        (lambda x, y: np.exp(-((x - y) ** 2) - y * y) + 1e-40 / (1 + x * x + y * y), PLANE),
        (lambda x, y: np.exp(-((x - y) ** 2) - y * y) + 1e-40 * np.exp(-y * y) / (1 + abs(x)), PLANE),
        (lambda x, y: np.exp(-200 * ((x - 0.7) ** 2 + (y - 0.7) ** 2)) / (x * x + y * y) ** 1.5, [(-1, 1)] * 2),
    ],
)
def test_a_divergence_is_refused_however_faint(f, domain):
    with pytest.raises(hb.HatboxError, match="not appear to be integrable"):
        plan(f, domain)


def test_a_square_that_only_touches_zero_is_valid():
    least, most = plan(lambda x, y: x * x - 2 * x * y + y * y, SQUARE).log_normalizer
    assert least < np.log(1 / 6) < most < least + 0.1


def test_a_black_box_is_drawn_under_estimated_boxes():
    found = plan_estimated_boxes(Density.of(lambda x, y: np.where(y < x, x, 0.0), SQUARE))
    x, y = Distribution(found, "f").sample(50_000, rng=1).T
    assert found.guarantee == "estimated"
    assert_fits(np.column_stack([x**3, y / x]), lambda u: u)


def test_a_violated_estimate_returns_no_draws():
    spiked = lambda x, y: 1 + x + 50 * ((np.abs(x - 0.3141) < 1e-3) & (np.abs(y - 0.5) < 0.4))
    with pytest.raises(hb.EnvelopeError, match="violated"):
        Distribution(plan_estimated_boxes(Density.of(spiked, SQUARE)), "f").sample(10**6, rng=1)


def test_an_estimate_needs_finite_ends():
    with pytest.raises(hb.UnprovableError, match="finite ends"):
        plan_estimated_boxes(Density.of(lambda x, y: np.exp(-x * x - y * y), PLANE))
