"""Separable densities. Each check of fit has a false-alarm rate of 1e-6; see fit.py."""

import math
import pickle

import numpy as np
import pytest
from fit import assert_fits, assert_fits_discrete, assert_share, failures
from scipy import special, stats

import hatbox as hb
from hatbox.engine import product
from hatbox.graph.factors import separate
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.tracing.density import Density

LINE, HALF, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
A, B = np.random.default_rng(0).normal(size=(2, 30))


def tree_of_branches(x, y):
    left = np.exp(x) if x < 0 else 1 / (1 + x**2)
    right = y**2 if y < 0 else np.sin(y) ** 2
    return left * right


def early_returns(x, y, z):
    if x < 0 or not 0 < y < 1:
        return -np.inf
    if z <= 0:
        return -np.inf
    return -x + math.log(y) + 2 * math.log(z) - z


def looped(v):
    density = 1.0
    for i, x in enumerate(v):
        density *= 1 + np.sin((i + 1) * x)
    return density


# (density, dimension, log, the blocks)
APART = [(0,), (1,)]
STYLES = {
    "product": (lambda x, y: np.sin(x) * np.cos(y), 2, False, APART),
    "quotient": (lambda x, y: -3 * x / (1 + y**2) / 7, 2, False, APART),
    "exponential of a sum": (lambda x, y: np.exp(-(abs(x) + y**4) / 3 - 1000), 2, False, APART),
    "power of ten": (lambda x, y: 10 ** (-abs(x) - y**4), 2, False, APART),
    "root of a product": (lambda x, y: np.sqrt(np.cosh(x) * y), 2, False, APART),
    "logarithm of a product": (lambda x, y: 2 * np.log(np.cosh(x) * y * np.exp(-y)), 2, True, APART),
    "common factor": (lambda x, y: x * np.cos(y) + np.exp(x) * np.cos(y), 2, False, APART),
    "data": (lambda x, y: -np.sum(np.abs(A - x) + B**2 * np.log1p(y**2) + y), 2, True, APART),
    "columns of data": (lambda v: -np.sum(np.abs(np.column_stack([A, B]) - v)), 2, True, APART),
    "likelihood": (lambda x, y: np.prod(stats.cauchy.pdf(A, x) * stats.norm.pdf(B, y)), 2, False, APART),
    "norm": (lambda v: np.log(v[0]) - (np.linalg.norm(v) / 3) ** 2, 2, True, APART),
    "phase": (lambda x, y: abs(x * np.exp(1j * x * y) / (y + 2j)) ** 2, 2, False, APART),
    "indicators": (lambda x, y: (x > 0) * (abs(y) < 1) * x * y**2, 2, False, APART),
    "and": (lambda x, y: np.where((x > 0) & (y > 0), np.sqrt(x) * y, 0), 2, False, APART),
    "or": (lambda x, y: np.where((x < 0) | (y < 0), 0, np.sqrt(x * y)), 2, False, APART),
    "not or": (lambda x, y: 1.0 * ~((x < 0) | (y < 0)), 2, False, APART),
    "cube": (lambda v: float(np.max(np.abs(v)) <= 1), 3, False, [(0,), (1,), (2,)]),
    "all": (lambda v: np.prod(v) * np.all(v > 0), 3, False, [(0,), (1,), (2,)]),
    "early returns": (early_returns, 3, True, [(0,), (1,), (2,)]),
    "tree of branches": (tree_of_branches, 2, False, APART),
    "loop": (looped, 12, False, [(i,) for i in range(12)]),
    "unused": (lambda x, y, z: np.exp(-abs(y)), 3, False, [(0,), (1,), (2,)]),
    "constant": (lambda x, y: 2.5, 2, False, APART),
    "pairs": (lambda a, b, c, d: -abs(a - c) - abs(b * d) - abs(a), 4, True, [(0, 2), (1, 3)]),
    "triangle": (lambda x, y, z: x * y * z if x + z < 1 and y > 0 else 0, 3, False, [(0, 2), (1,)]),
    "sum": (lambda x, y: x**2 + y**2, 2, False, [(0, 1)]),
    "product in the logarithm": (lambda x, y: x * y, 2, True, [(0, 1)]),
    "cross": (lambda x, y: 1.0 * ((abs(x) < 1) | (abs(y) < 1)), 2, False, [(0, 1)]),
    "outside a cube": (lambda v: float(np.max(np.abs(v)) > 1), 2, False, [(0, 1)]),
    "one minus a product": (lambda x, y: 1 - x * y, 2, False, [(0, 1)]),
}


@pytest.mark.parametrize("style", STYLES)
def test_blocks_are_found_and_make_up_the_whole(style):
    f, d, log, expected = STYLES[style]
    density = Density.of(f, [LINE] * d, log=log)
    root, variables = density.trace(), density.variables
    ranges = Ranges(dict.fromkeys(variables, iv.ENTIRE))
    blocks, _ = separate(root, variables, ranges, is_log=log, presume=True)
    assert [block.coordinates for block in blocks] == expected
    points = np.random.default_rng(1).uniform(-2, 2, (d, 500))
    whole, *parts = Program([root, *[block.root for block in blocks]], variables).values(*points)
    np.testing.assert_allclose((np.sum if log else np.prod)(parts, axis=0), whole, rtol=1e-11, atol=1e-11 * log)


def assert_independent(uniforms):
    """Rows laid end to end are one uniform sequence, whose neighbours include each pair of adjacent columns."""
    assert not failures(uniforms)
    assert not failures(uniforms.ravel()[1:])
    assert not failures(uniforms.sum(axis=1) % 1)


def test_each_factor_has_its_law_and_they_are_independent():
    sampler = hb.Sampler(lambda a, b, c, d: a * np.exp(-b) * c / (1 + d * d), [UNIT, HALF, UNIT, LINE])
    x = sampler.sample(100_000, rng=1)
    laws = stats.beta(2, 1), stats.expon, stats.beta(2, 1), stats.cauchy
    assert_independent(np.column_stack([law.cdf(column) for law, column in zip(laws, x.T, strict=True)]))
    low, high = sampler.log_normalizer
    assert low <= math.log(math.pi / 4) <= high < low + 0.05
    assert "product (4 x table)" in repr(sampler)
    np.testing.assert_allclose(sampler.pdf([0.5, 1, 0.25, 2]), 0.5 / math.e * 0.25 / 5 * 4 / math.pi, rtol=1e-6)


def test_the_check_catches_factors_that_share_a_stream(monkeypatch):
    monkeypatch.setattr(product, "subkey", lambda key, stream: key)
    x = hb.Sampler(lambda a, b: a * b**2, [UNIT] * 2).sample(100_000, rng=1)
    with pytest.raises(AssertionError):
        assert_independent(x ** [2, 3])


def test_a_thousand_identical_factors_share_one_table():
    sampler = hb.Sampler(lambda v: -np.sum(np.abs(v)), [LINE] * 1000, log=True)
    assert len(pickle.dumps(sampler)) < 2e6
    assert_independent(stats.laplace.cdf(sampler.sample(300, rng=2)))


def test_blocks_of_different_kinds_keep_their_columns():
    def f(a, b, c, d, e):
        return -(a * a - a * d + d * d) - (b * b - b * e + e * e) + np.log(c)

    sampler = hb.Sampler(f, [LINE, LINE, UNIT, LINE, LINE], log=True)
    a, b, c, d, e = sampler.sample(50_000, rng=3).T
    normals = np.column_stack([a + d, b + e, (a - d) * 3**0.5, (b - e) * 3**0.5]) / 2**0.5
    assert_independent(np.column_stack([stats.norm.cdf(normals), c**2]))
    assert "2 x 2-D Gaussian" in repr(sampler)


def test_one_pair_in_a_sequence_gives_a_column():
    sampler = hb.Sampler(lambda v: v[0] ** 2, [UNIT])
    assert sampler.sample(rng=0).shape == (1,)
    x = sampler.sample(10_000, rng=4)
    assert x.shape == (10_000, 1)
    assert_fits(x, lambda x: x**3)


@pytest.mark.parametrize(
    ("f", "log"),
    [
        (lambda x, y: (x - 1) * (y - 1), False),
        (lambda x, y: -(1 - x) * (y - 1), False),
        (lambda x, y: np.log((x - 1) * (y - 1)), True),
        (
            lambda x, y: np.sqrt((x - 1) ** 2 * (1 - y)) * np.sqrt((y - 1) * (x - x * x - 1)) / np.sqrt(1 - x + x * x),
            False,
        ),
    ],
)
def test_two_negative_factors_make_a_valid_density(f, log):
    x = hb.Sampler(f, [UNIT] * 2, log=log).sample(20_000, rng=5)
    assert_fits(x[:, 0], stats.beta(1, 2).cdf)
    assert_fits(x[:, 1], stats.beta(1, 2).cdf)


@pytest.mark.parametrize(
    ("f", "domain", "message"),
    [
        (lambda x, y: (x - 2) * y, UNIT, r"negative at x = \(0\.\d+, 0\.\d+\)"),
        (lambda x, y: (x - 0.5) * (y - 0.5), UNIT, r"negative at x = 0\.[0-4].*factor in x\[0\]"),
        (lambda x, y: (x - 2) * (y - 0.5), UNIT, r"negative at x = (0\.[5-9]|1).*factor in x\[1\]"),
        (lambda x, y: x * (1 - 2 * np.exp(-(((y - 0.618) / 1e-6) ** 2))), UNIT, r"negative at x = 0\.61"),
        (lambda x, y: np.where(x > 0.5, np.sqrt(y - 0.5), 0), UNIT, r"undefined.*factor in x\[1\]"),
        (lambda x, y: (x > 0.5) * np.sqrt(x - 0.5) * y, UNIT, "undefined"),
        (lambda x, y: np.sqrt((x - 0.5) * np.exp(y)), UNIT, "undefined"),
        (lambda x, y: x * (y > 2), UNIT, "zero everywhere"),
        (lambda x, y: np.exp(-abs(x)), LINE, r"not integrable.*factor in x\[1\]"),
    ],
)
def test_invalid_products_are_refused(f, domain, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(f, [domain] * 2)


def test_a_graph_that_differs_from_the_function_is_refused():
    def two_faced(x, y):
        return x * y * (1 if "float" in repr(x) else 1 + x)

    with pytest.raises(hb.UnprovableError):
        hb.Sampler(two_faced, [UNIT] * 2)


def test_discrete_factors():
    x = hb.Sampler(lambda j, k: 3.0**j / special.factorial(j) * k**-2.5, [HALF, (1, np.inf)], discrete=True).sample(
        50_000, rng=6
    )
    assert x.dtype == np.int64
    assert_fits_discrete(x[:, 0], stats.poisson(3).cdf)
    assert_fits_discrete(x[:, 1], lambda k: 1 - special.zeta(2.5, k + 1) / special.zeta(2.5))


def test_a_small_lattice_is_enumerated():
    f = lambda j, k: (j + 2) ** k * abs(j - k)
    sampler = hb.Sampler(f, [(-2, 3), (0, 2)], discrete=True)
    x = sampler.sample(100_000, rng=7)
    weights = {(j, k): f(j, k) for j in range(-2, 4) for k in range(3)}
    total = sum(weights.values())
    for point, weight in weights.items():
        assert_share((x == point).all(axis=1), weight / total)
    assert sampler.log_normalizer[0] <= math.log(total) <= sampler.log_normalizer[1] < math.log(total) + 1e-9


@pytest.mark.parametrize(
    ("f", "side", "message"),
    [
        (lambda j, k: j - k, (0, 3), r"negative at x = \(0, 1\)"),
        (lambda j, k: 1 / (j + k), (0, 3), r"infinite at x = \(0, 0\)"),
        (lambda j, k: np.sqrt(j - k), (0, 3), "undefined"),
        (lambda j, k: 1.0 * (j + k > 6), (0, 3), "zero everywhere"),
        (lambda j, k: 1 / (1 + j + k) ** 4, HALF, "does not separate"),
    ],
)
def test_lattices_that_are_refused(f, side, message):
    with pytest.raises(hb.HatboxError, match=message):
        hb.Sampler(f, [side] * 2, discrete=True)


def test_a_black_box_of_several_variables_is_estimated_only_on_request():
    def f(x, y):
        return special.ellipj(x, y)[2]

    with pytest.raises(hb.UnprovableError, match=r"ellipj.*allow_estimate=True"):
        hb.Sampler(f, [UNIT] * 2)
    assert hb.Sampler(f, [UNIT] * 2, allow_estimate=True).guarantee == "estimated"
