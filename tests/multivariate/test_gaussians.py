"""Gaussians, whole and truncated. Each check of fit has a false-alarm rate of 1e-6; see fit.py."""

import math
from fractions import Fraction

import flint
import numpy as np
import pytest
from fit import assert_fits, failures
from scipy import integrate, special, stats

import hatbox as hb
from hatbox.domain import Domain
from hatbox.engine.gaussians import truncated_normal
from hatbox.graph.logarithms import log_form
from hatbox.graph.program import Ranges
from hatbox.graph.quadratic import read_quadratic
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.doubled import Doubled, contract, reciprocal
from hatbox.structure.gaussians import tilting
from hatbox.structure.gaussians.plans import plan_gaussian
from hatbox.tracing.density import Density

inf = np.inf
LINE = (-inf, inf)
RNG = np.random.default_rng(0)
MEAN, ROOT = RNG.normal(size=9), np.tril(RNG.normal(size=(9, 9))) / 2 + 2 * np.eye(9)
COVARIANCE = ROOT @ ROOT.T
PRECISION, WHITE = np.linalg.inv(COVARIANCE), np.linalg.inv(ROOT)
DESIGN = np.linalg.qr(RNG.normal(size=(40, 9)))[0] @ WHITE
OBSERVED = DESIGN @ MEAN


def assert_standard(z):
    assert_fits(z, stats.norm.cdf)
    assert_fits(np.sum(z**2, axis=1), stats.chi2(z.shape[1]).cdf)


def quadratic_of(f, domain):
    density = Density.of(f, domain, log=True)
    ranges = Ranges({x: iv.span(*side) for x, side in zip(density.variables, domain, strict=True)})
    return read_quadratic(log_form(density.trace(), ranges, is_log=True), density.variables, domain)


STYLES = {
    "matrix": lambda x: -0.5 * (x - MEAN) @ PRECISION @ (x - MEAN),
    "natural parameters": lambda x: x @ PRECISION @ MEAN - np.einsum("i,ij,j", x, PRECISION, x) / 2,
    "solve": lambda x: -np.dot(x - MEAN, np.linalg.solve(COVARIANCE, x - MEAN)) / 2,
    "expanded": lambda x: sum(PRECISION[i, j] * x[i] * (MEAN[j] - x[j] / 2) for i in range(9) for j in range(9)),
    "scipy": stats.multivariate_normal(MEAN, COVARIANCE).logpdf,
    "logarithm of scipy": lambda x: np.log(stats.multivariate_normal.pdf(x, MEAN, COVARIANCE)),
    "norm": lambda x: -2 * (np.linalg.norm(WHITE @ (x - MEAN)) / 2) ** 2,
    "regression": lambda x: np.sum(stats.norm.logpdf(OBSERVED, DESIGN @ x)),
    "loop over data": lambda x: -sum((y - row @ x) ** 2 for y, row in zip(OBSERVED, DESIGN, strict=True)) / 2,
    "likelihood": lambda x: np.log(np.prod(np.exp(-0.5 * (OBSERVED - DESIGN @ x) ** 2))),
    "about a mean": lambda x: -20 * (np.var(DESIGN @ x - OBSERVED) + np.mean(DESIGN @ x - OBSERVED) ** 2),
}


@pytest.mark.parametrize("style", STYLES)
def test_one_gaussian_written_many_ways(style):
    sampler = hb.Sampler(STYLES[style], [LINE] * 9, log=True)
    assert "proven Gaussian" in repr(sampler)
    assert_standard((sampler.sample(10_000, rng=1) - MEAN) @ WHITE.T)
    law = stats.multivariate_normal(MEAN, COVARIANCE)
    assert sampler.log_normalizer == pytest.approx([STYLES[style](MEAN) - law.logpdf(MEAN)] * 2, abs=1e-9)
    assert sampler.logpdf(MEAN + 1) == pytest.approx(law.logpdf(MEAN + 1))


@pytest.mark.parametrize(
    "f",
    [
        lambda x, y: -(x * x + x * y + y * y) - 1e-30 * x**4,
        lambda x, y: -(x * x + x * y + y * y) + np.where(abs(x - 7) < 1e-9, 50, 0),
        lambda x, y: -(x * x + x * abs(y) + y * y),
        lambda x, y: np.where(x + y > 0, -(x * x + x * y + y * y), -inf),
        lambda x, y: np.where(abs(x) > 1, -(x * x + x * y + y * y), -inf),
        lambda x, y: np.where(x > 0, -(x * x + x * y + y * y), inf),
        lambda x, y: -(x * x + x * y + y * y) / x,
    ],
)
def test_look_alikes_are_not_taken_for_gaussians(f):
    assert quadratic_of(f, [LINE] * 2) is None


def test_huge_terms_that_cancel():
    m = 2.0**30  # every coefficient is exact, and the terms reach 1e18
    sampler = hb.Sampler(lambda x, y: -x * x + x * y - y * y + m * x + m * y - m * m, [LINE] * 2, log=True)
    x, y = (sampler.sample(50_000, rng=2) - m).T
    assert_standard(np.column_stack([x + y, (x - y) * 3**0.5]) / 2**0.5)
    low, high = sampler.log_normalizer
    assert low <= math.log(2 * math.pi / 3**0.5) <= high < low + 1e-9


def test_a_precision_that_is_singular_in_floats():
    sampler = hb.Sampler(lambda x, y: -(((x - y) / 1e-9) ** 2) / 2 - (x + y) ** 2 / 2, [LINE] * 2, log=True)
    x, y = sampler.sample(50_000, rng=3).T
    assert_standard(np.column_stack([(x - y) / 1e-9, x + y]))
    assert sampler.log_normalizer[0] <= math.log(math.pi * 1e-9) <= sampler.log_normalizer[1]


def test_a_random_walk_of_300_steps():
    sampler = hb.Sampler(lambda x: -(x[0] ** 2 + np.sum(np.diff(x) ** 2)) / 2, [LINE] * 300, log=True)
    assert_standard(np.diff(sampler.sample(1000, rng=4), prepend=0))


@pytest.mark.parametrize(
    ("f", "domain"),
    [
        (lambda x, y: -((x - y) ** 2), [LINE] * 2),
        (lambda x, y: -((x - 0.1 * y) ** 2) / 3, [LINE] * 2),
        (lambda x, y: -(x * x + 3 * x * y + y * y), [LINE] * 2),
        (lambda x, y: -(x * x - 3 * x * y + y * y), [(0, inf)] * 2),
        (lambda x, y: -((x - y) ** 2), [(0, inf)] * 2),
        (lambda x, y, z: -((x - y + z) ** 2), [LINE, LINE, (0, 1)]),
    ],
)
def test_forms_that_do_not_fall_are_refused(f, domain):
    with pytest.raises(hb.HatboxError, match="not integrable"):
        hb.Sampler(f, domain, log=True)


def test_an_indefinite_form_that_falls_on_its_orthant_is_left_to_other_methods():
    domain = [(0, inf)] * 2
    assert plan_gaussian(quadratic_of(lambda x, y: -(x * x + 3 * x * y + y * y), domain), Domain.parse(domain)) is None


def test_a_negative_gaussian_is_refused():
    with pytest.raises(hb.HatboxError, match="negative"):
        hb.Sampler(lambda x, y: -np.exp(-(x * x + x * y + y * y)), [LINE] * 2)


def log_interval(low, high):
    """The logarithm of the standard normal's mass between two points."""
    low, high = np.where(low + high > 0, [-high, -low], [low, high]) if np.isfinite([low, high]).any() else (low, high)
    return special.log_ndtr(high) + np.log(-np.expm1(special.log_ndtr(low) - special.log_ndtr(high)))


def pair_as_uniforms(draws, rho, box):
    """Rosenblatt's transformation for a standard pair in a box, and the logarithm of its unnormalised mass."""
    (x, y), (low, high), spread = draws.T, box[1], math.sqrt(1 - rho**2)
    given = lambda x, high: log_interval((low - rho * x) / spread, (high - rho * x) / spread)
    grid = np.linspace(*np.clip([x.min() - 2 * np.ptp(x), x.max() + 2 * np.ptp(x)], *box[0]), 100_001)
    logs = given(grid, high) - grid**2 / 2
    mass = integrate.cumulative_trapezoid(np.exp(logs - logs.max()), grid, initial=0)
    uniforms = np.column_stack([np.interp(x, grid, mass / mass[-1]), np.exp(given(x, y) - given(x, high))])
    return uniforms, math.log(mass[-1] * spread * math.sqrt(2 * math.pi)) + logs.max()


def without_boxes(f, box):
    """The sampler that Gaussian methods give, which in two dimensions boxes may displace."""
    return hb.Distribution(plan_gaussian(quadratic_of(f, box), Domain.parse(box)), "pair")


def pair(rho):
    return lambda x, y: -(x * x - 2 * rho * x * y + y * y) / (2 * (1 - rho**2))


@pytest.mark.parametrize(
    ("rho", "box"),
    [
        (0.6, [(-2, 3), (-1, inf)]),
        (-0.7, [(0, inf), (0, inf)]),
        (0.9, [(3, inf), (3, inf)]),
        (0.8, [LINE, (4, 5)]),
        (-0.5, [(40, inf), (-inf, -30)]),
        (0.95, [(1000, inf), (-inf, 0)]),
        (0.5, [(5, 5 + 1e-7), (-1, 1)]),
        (0.999, [(2, 6), (2, 6)]),
    ],
)
def test_pairs_in_boxes(rho, box):
    sampler = without_boxes(pair(rho), box)
    uniforms, log_mass = pair_as_uniforms(sampler.sample(50_000, rng=5), rho, box)
    assert not failures(uniforms)
    low, high = sampler.log_normalizer
    assert low - 1e-6 <= log_mass <= high + 1e-6
    point = sampler.sample(rng=0)
    assert sampler.logpdf(point) == pytest.approx(pair(rho)(*point) - log_mass, abs=5e-3)


def test_the_check_catches_a_wrong_tangent(monkeypatch):
    def skewed(*arguments, tilt=tilting.tilt):
        frame, hat = tilt(*arguments)
        return frame, hat._replace(offset=hat.offset + np.array([0, 0.15]), margin=0.009)

    monkeypatch.setattr(tilting, "tilt", skewed)
    with pytest.raises(hb.EnvelopeError, match="above its hat"):
        without_boxes(pair(0.9), [(3, inf)] * 2).sample(50_000, rng=5)


def test_the_check_catches_a_wrong_correlation():
    box = [(3, inf)] * 2
    assert failures(pair_as_uniforms(without_boxes(pair(0.88), box).sample(50_000, rng=5), 0.9, box)[0])


def test_a_corner_a_billion_deviations_from_the_mean_keeps_its_resolution():
    f = lambda x, y: -((x + 1e9) ** 2) - (x + 1e9) * (y + 1e9) - (y + 1e9) ** 2
    assert_fits(hb.Sampler(f, [(0, inf)] * 2, log=True).sample(50_000, rng=6), stats.expon(scale=1 / 3e9).cdf)


def test_conditions_in_the_formula_narrow_the_box():
    def f(x, y):
        return np.log(np.exp(pair(0.7)(x, y)) * (abs(y - 1) <= 2)) if 2 * x > 1 else -inf

    sampler = without_boxes(f, [LINE] * 2)
    assert not failures(pair_as_uniforms(sampler.sample(50_000, rng=7), 0.7, [(0.5, inf), (-1, 3)])[0])
    assert sampler.pdf([0.0, 0.0]) == 0


@pytest.mark.parametrize(
    ("side", "method"),
    [((-4, 4), "truncated Gaussian"), ((-2, 2), "boxes"), ((3, 6), "boxes"), ((500, inf), "tilting")],
)
def test_the_quickest_method_is_chosen_for_a_pair(side, method):
    sampler = hb.Sampler(pair(0.5), [side] * 2, log=True)
    assert method in repr(sampler)
    assert not failures(pair_as_uniforms(sampler.sample(20_000, rng=10), 0.5, [side] * 2)[0])


@pytest.mark.parametrize("d", [5, 40])
def test_an_equicorrelated_orthant(d):
    """With correlation one half, x is z[1:] - z[0] over root 2, and the orthant is where z[0] is the least."""
    sampler = hb.Sampler(stats.multivariate_normal(np.zeros(d), (np.eye(d) + 1) / 2), [(0, inf)] * d)
    assert sampler.log_normalizer[0] <= -math.log(d + 1) <= sampler.log_normalizer[1]
    x, z = sampler.sample(10_000, rng=8), np.sort(np.random.default_rng(8).normal(size=(100_000, d + 1)))
    for statistic in np.min, np.max, np.mean:
        assert stats.ks_2samp(statistic(x, 1), statistic(z[:, 1:] - z[:, :1], 1) / 2**0.5).pvalue > 1e-6 / 3


INTERVALS = [(-inf, inf), (-1, 2), (-0.4, inf), (-1.2, 1.2), (-1, 1), (0, 1e-9), (3, 3.004), (3, 3.02), (-inf, -6)]
INTERVALS += [(-0.019, 0.02), (19.9, 20.1), (20.1, 20.11), (37, inf), (1e5, inf), (1e5, 1e5 + 1e-6), (-45, 50)]


@pytest.mark.parametrize(("low", "high"), INTERVALS)
def test_the_mass_and_mean_of_a_cut_normal(low, high):
    with flint.ctx.workprec(300):
        a, b = (flint.arb(float(np.clip(end, -2e5, 2e5))) for end in sorted([low, high], reverse=low + high < 0))
        sign, peak = (-1, -min(high, 0.0)) if low + high < 0 else (1, max(low, 0.0))
        a, b, root = sign * a, sign * b, flint.arb(2).sqrt()
        mass = ((a / root).erfc() - (b / root).erfc()) * (flint.arb.pi() / 2).sqrt()
        offset = sign * float(((-a * a / 2).exp() - (-b * b / 2).exp()) / mass - peak)
        log_mass = float(mass.log() + flint.arb(peak) ** 2 / 2)
    cut = tilting.cut_normals(np.zeros(1), low, high)
    assert truncated_normal.log_mass(0.0, low, high) == pytest.approx(log_mass, rel=0, abs=1e-11)
    assert cut.log_mass[0] == pytest.approx(log_mass, rel=0, abs=1e-11)
    assert cut.offset[0] == pytest.approx(offset, rel=1e-11, abs=1e-16)


def test_doubled_numbers_keep_within_their_errors():
    rng = np.random.default_rng(9)
    a, b = rng.normal(size=(2, 30, 3)) * 10.0 ** rng.integers(-8, 8, (2, 30, 3))
    found = contract(Doubled(a).times(reciprocal(7.0)), Doubled(b).plus(Doubled(a)))
    for i, j in np.ndindex(3, 3):
        exact = sum(
            Fraction(x) / 7 * (Fraction(y) + Fraction(z)) for x, y, z in zip(a[:, i], b[:, j], a[:, j], strict=True)
        )
        assert (
            abs(Fraction(found.high[i, j]) + Fraction(found.low[i, j]) - exact)
            <= found.error[i, j]
            < 1e-24 * abs(exact)
        )
