"""Boxes: hat >= f >= squeeze, draws fit known laws under fine and coarse hats, and streams repeat.

Each law comes with its Rosenblatt transform, which maps exact draws to independent uniform numbers, so the joint law is
tested. The false-alarm rate is that of `fit` for each check.
"""

import pickle
from typing import NamedTuple

import numpy as np
import pytest
from fit import assert_fits, failures
from scipy import special, stats

from hatbox.distribution import Distribution
from hatbox.engine.boxes import judge
from hatbox.engine.boxes.source import first_proposals
from hatbox.engine.boxes.steps import fall
from hatbox.envelope.boxes import search
from hatbox.envelope.boxes.table import GAP, PER_SIDE
from hatbox.structure.boxes import plan_boxes
from hatbox.tracing.density import Density

LINE, HALF, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
NORMAL = stats.norm.cdf
DATA = np.random.default_rng(0).normal(5, 2, 30)


class Law(NamedTuple):
    f: object
    domain: list
    log_z: float
    uniforms: object
    log: bool = False


def angle(x, y):
    return np.arctan2(y, x) / (2 * np.pi) + 0.5


def mean_and_scale(mu, sigma):
    return np.sum(-0.5 * ((DATA - mu) / sigma) ** 2 - np.log(sigma))


def two_modes(x, y):
    return np.exp(-(x**2 + y**2) / 2) + 100 * np.exp(-50 * ((x - 40) ** 2 + (y + 7) ** 2))


def two_modes_uniforms(x, y):
    far = x > 20
    return [(NORMAL(x) + NORMAL(10 * (x - 40))) / 2, NORMAL(np.where(far, 10 * (y + 7), y))]


def ball_uniforms(*x):
    r = np.linalg.norm(x, axis=0)
    return [r**5, stats.beta(2, 2).cdf((x[0] / r + 1) / 2), angle(x[1], x[2])]


LAWS = {
    "thin ridge": Law(
        lambda x, y: np.exp(-0.5 * x**2 - 0.5 * ((y - x**2) / 1e-6) ** 2),
        [LINE] * 2,
        np.log(2e-6 * np.pi),
        lambda x, y: [NORMAL(x), NORMAL((y - x**2) / 1e-6)],
    ),
    "funnel": Law(
        lambda v, x, y: -v * v / 18 - v - 0.5 * x * x * np.exp(-v) + stats.norm.logpdf(y / np.exp(v / 2)),
        [LINE] * 3,
        np.log(6 * np.pi),
        lambda v, x, y: [NORMAL(v / 3), NORMAL(x * np.exp(-v / 2)), NORMAL(y * np.exp(-v / 2))],
        log=True,
    ),
    "ring": Law(
        lambda x, y: np.exp(-0.5 * ((x * x + y * y - 9) / 0.3) ** 2),
        [LINE] * 2,
        np.log(np.pi * 0.3 * np.sqrt(2 * np.pi)),
        lambda x, y: [NORMAL((x * x + y * y - 9) / 0.3), angle(x, y)],
    ),
    "two modes": Law(two_modes, [LINE] * 2, np.log(4 * np.pi), two_modes_uniforms),
    "heavy tails, expanded": Law(
        lambda x, y: (1 + x * x + 2 * x * y + 2 * y * y) ** -1.5,
        [LINE] * 2,
        np.log(2 * np.pi),
        lambda x, y: [(1 + (x + y) ** 2 + y**2) ** -0.5, angle(x + y, y)],
    ),
    "poles on a simplex": Law(
        lambda a, b: a**-0.5 * b**0.5 * (1 - a - b) ** -0.3 if a + b < 1 else 0.0,
        [UNIT] * 2,
        special.gammaln([0.5, 1.5, 0.7]).sum() - special.gammaln(2.7),
        lambda a, b: [stats.beta(0.5, 2.2).cdf(a), stats.beta(1.5, 0.7).cdf(b / (1 - a))],
    ),
    "pole at a point": Law(
        lambda x, y: np.exp(-np.hypot(x, y)) / np.hypot(x, y),
        [LINE] * 2,
        np.log(2 * np.pi),
        lambda x, y: [np.exp(-np.hypot(x, y)), angle(x, y)],
    ),
    "pole along a line": Law(
        lambda x, y: abs(x - y) ** -0.6 * np.exp(-abs(x - y) - y),
        [LINE, HALF],
        np.log(2 * special.gamma(0.4)),
        lambda x, y: [stats.dgamma(0.4).cdf(x - y), np.exp(-y)],
    ),
    "pole along a rim": Law(
        lambda x, y: (1 - x * x - y * y) ** -0.5 if x * x + y * y < 1 else 0.0,
        [(-1, 1), UNIT],
        np.log(np.pi),
        lambda x, y: [np.sqrt(np.abs(1 - x * x - y * y)), np.arctan2(y, x) / np.pi],
    ),
    "mean and scale": Law(
        mean_and_scale,
        [LINE, HALF],
        np.log(np.sqrt(2 * np.pi / 30) / 2) + special.gammaln(14) - 14 * np.log(15 * DATA.var()),
        lambda mu, s: [stats.chi2(28).cdf(30 * DATA.var() / s**2), NORMAL((mu - DATA.mean()) * np.sqrt(30) / s)],
        log=True,
    ),
    "ball": Law(lambda *x: float(sum(t * t for t in x) <= 1), [(-1, 1)] * 5, np.log(8 * np.pi**2 / 15), ball_uniforms),
    "corner": Law(lambda x, y: x * np.exp(-x * (1 + y)), [HALF, HALF], 0.0, lambda x, y: [np.exp(-x), np.exp(-x * y)]),
}


def plan(f, domain, log=False):
    density = Density.of(f, domain, log=log)
    return plan_boxes(density.trace(), density.variables, density.domain, is_log=log)


def regression(d, rows=120):
    rng = np.random.default_rng(d)
    design = np.column_stack([np.ones(rows), rng.normal(size=(rows, d - 1))])
    outcome = rng.random(rows) < special.expit(design @ rng.normal(0, 0.5, d))

    def log_posterior(*beta):
        eta = design @ np.array(beta)
        return np.sum(outcome * eta - np.logaddexp(0, eta)) - np.dot(beta, beta) / 50

    return plan(log_posterior, [LINE] * d, log=True)


def gaps(table):
    return table.rows[:, PER_SIDE * len(table.placement) + GAP]


def assert_between_squeeze_and_hat(source, n=20_000):
    """With the squeeze lowered by a known amount, every proposal is listed with its bounds."""
    table = source.table._replace(rows=source.table.rows.copy())
    gaps(table)[:] += 1e3
    _, listed, points, heights = first_proposals(table, 7, 0, n)
    assert len(listed) == n
    low, high = source.judge.chart.limits
    values = np.where(((low <= points) & (points <= high)).all(axis=1), source.judge.log_density(points), -np.inf)
    assert (values <= heights[:, 1] + 1e-9).all()
    assert (values >= heights[:, 2] + 1e3 - 1e-9).all()


def check(law, found, n):
    assert found.log_normalizer[0] <= law.log_z <= found.log_normalizer[1]
    assert_between_squeeze_and_hat(found.source)
    sampler = Distribution(found, "f")
    assert_fits(np.column_stack(law.uniforms(*sampler.sample(n, rng=1).T)), lambda u: u)
    work = sampler.measure(n // 4, rng=2)
    least, most = work.acceptance_interval(1 - 1e-6)
    assert least <= np.exp(law.log_z - found.log_hat_mass) <= most
    return work


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(search, "MOST_BOXES", 120_000)


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("name", LAWS)
def test_draws_fit(name):
    law = LAWS[name]
    found = plan(law.f, law.domain, law.log)
    assert found.guarantee == "proven"
    assert found.omitted.fraction < 1e-9
    assert check(law, found, 100_000).acceptance > 0.6


@pytest.mark.parametrize("name", ["thin ridge", "funnel", "ring", "poles on a simplex", "ball"])
def test_draws_fit_under_a_coarse_hat(name, monkeypatch):
    monkeypatch.setattr(search.Trial, "finished", property(lambda trial: trial.partition.waste < 0.9))
    law = LAWS[name]
    assert check(law, plan(law.f, law.domain, law.log), 100_000).acceptance < 0.9


def test_the_fit_catches_a_squeeze_that_is_too_high(monkeypatch):
    monkeypatch.setattr(search.Trial, "finished", property(lambda trial: trial.partition.waste < 0.9))
    law = LAWS["ring"]
    found = plan(law.f, law.domain)
    gaps(found.source.table)[:] = np.minimum(gaps(found.source.table), 3.0)
    assert failures(np.column_stack(law.uniforms(*Distribution(found, "f").sample(100_000, rng=1).T)))


@pytest.mark.parametrize(("d", "acceptance"), [(2, 0.99), (3, 0.98), (4, 0.95)])
def test_a_logistic_posterior_is_tightly_bounded_over_the_whole_space(d, acceptance):
    found = regression(d)
    assert_between_squeeze_and_hat(found.source, 3000)
    work = Distribution(found, "f").measure(50_000, rng=3)
    assert found.method == "whitened boxes"
    assert found.omitted.proven
    assert work.acceptance > acceptance
    assert work.evaluations < 0.1 * work.draws


def test_draws_depend_only_on_the_seed_and_the_index(monkeypatch):
    monkeypatch.setattr(search.Trial, "finished", property(lambda trial: trial.partition.waste < 0.9))
    law = LAWS["ring"]
    source = plan(law.f, law.domain).source
    whole = np.empty((3000, 2))
    counts = source.fill(5, 0, whole)
    for other in source, pickle.loads(pickle.dumps(source)), plan(law.f, law.domain).source:
        parts = np.empty_like(whole)
        found = [other.fill(5, a, parts[a:b]) for a, b in [(0, 1), (1, 8), (8, 700), (700, 3000)]]
        assert np.array_equal(parts, whole)
        assert tuple(np.sum(found, axis=0)) == counts


def test_compiling_changes_no_draw(monkeypatch):
    plain = Distribution(regression(2), "f").sample(50_000, rng=4)
    monkeypatch.setattr(judge, "_COMPILING", -np.inf)
    found = regression(2)
    assert np.array_equal(Distribution(found, "f").sample(50_000, rng=4), plain)
    assert type(found.source.judge._floats).__name__ == "CompiledProgram"


def test_a_density_that_underflows_everywhere_is_drawn_exactly():
    found = plan(lambda x, y: np.exp(-1000 - x) * (y < x), [HALF, HALF])
    law = Law(None, None, -1000.0, lambda x, y: [stats.gamma(2).cdf(x), y / x])
    check(law, found, 50_000)


def test_the_kernels_logarithm_is_accurate():
    v = np.concatenate(
        [np.geomspace(1e-300, 0.5, 400), np.linspace(0.01, 0.99, 400), 1 - np.geomspace(2e-16, 0.5, 200)]
    )
    assert [fall(each) for each in v] == pytest.approx(-np.log1p(-v), rel=2e-15, abs=0)
