"""The corners of Python and NumPy in which a graph could differ from its function without anyone noticing."""

import math

import numpy as np
import pytest
from scipy import interpolate, linalg, ndimage, special

import hatbox as hb
from hatbox.graph.program import Program
from hatbox.tracing.density import Density

inf = math.inf


def catching(f, error, fallback):
    def caught(x):
        try:
            return f(x)
        except error:
            return fallback

    return caught


def fills_a_diagonal(x):
    matrix, vector = np.zeros((2, 2)), np.zeros(2)
    vector[0] = x
    np.fill_diagonal(matrix, 2.0)
    return matrix.sum() * vector[0]


def sums_into_a_buffer(x):
    buffer = np.zeros(1)
    np.sum(np.array([[x, x]]), axis=1, out=buffer)
    return buffer[0]


def casts_without_copying(x):
    y = x * np.ones(3)
    same = y.astype(float, copy=False)
    same += 1
    return y.sum()


def adds_flags(x):
    total = 0
    for i in range(8):
        a = True if math.sin(9 * i * x) > 0 else False  # noqa: SIM210
        total += a + a
    return total


def counts_by_side_effects(x):
    seen, numbers, total = set(), iter(range(9)), 0
    for i in range(1, 7):
        if math.sin(9 * i * x) > 0:
            seen.add(i)
            total += next(numbers)
    return len(seen) + total


ON_REALS = {
    "nan_to_the_zero": lambda x: np.sqrt(x) ** 0,
    "nan_times_zero": lambda x: 0 * np.sqrt(x),
    "nan_minus_itself": lambda x: np.nan_to_num(1 + (np.log(x) - np.log(x))),
    "infinity_minus_itself": lambda x: np.isnan(np.where(x > 0, inf, 1) - np.where(x > 0.5, inf, 2)),
    "equal_infinities": lambda x: np.where(x > 0, -inf, 1) == np.where(x > 0.5, -inf, 2),
    "close_to_infinity": lambda x: np.isclose(np.where(x > 0, inf, 1), inf),
    "position_of_nan": lambda x: np.argmax([0.3, np.sqrt(x), 0.1]),
    "decade_of_a_floor": lambda x: np.floor(np.log10(np.maximum(x, 0.5) * 2000)),
    "sinc_of_a_floor": lambda x: np.sinc(np.maximum(x, 0)),
    "size_of_truths": lambda x: abs(x > 0) + abs(x > 0.5),
    "attribute_of_a_float": lambda x: 1.0 if hasattr(float(x), "shape") else x,
    "iterated_scalar": catching(lambda x: sum(1 for _ in x), TypeError, 0.5),
    "caught_pole": catching(lambda x: math.log(max(x, 0)), ValueError, 1.0),
    "caught_table": catching(interpolate.interp1d([0, 0.5], [1, 2]), ValueError, 0.5),
    "caught_matrix": catching(lambda x: np.linalg.cholesky([[0.5, x], [x, 1]])[1, 1], np.linalg.LinAlgError, 2.0),
    "output_type": np.vectorize(lambda x: 3 * x, otypes=[int]),
    "transposed": lambda x: linalg.solve([[2, 1], [0, 1]], [x, 1], transposed=True)[0],
    "unit_diagonal": lambda x: linalg.solve_triangular([[2, 1], [0, 3]], [x, 1], unit_diagonal=True)[0],
    **{f.__name__: f for f in (fills_a_diagonal, sums_into_a_buffer, casts_without_copying)},
    **{f.__name__: f for f in (adds_flags, counts_by_side_effects)},
}
ON_WHOLE_NUMBERS = {
    "decimal_modulus": lambda k: k % 0.1 + k // 0.1,
    "huge_dividend": lambda k: 3 ** abs(k) % 7,
    "huge_comparison": lambda k: 2**k + 1 > 2**k,
    "huge_equality": lambda k: k**20 - 1 == k**20,
    "huge_difference": lambda k: 1 if (3**k + 1) - 3**k else 2,
    "huge_quotient": lambda k: (4 ** abs(k) - 1) // 4 ** abs(k),
    "huge_shift": lambda k: ((1 << abs(k)) - 1) >> abs(k),
    "huge_count": lambda k: math.comb(2 * abs(k), abs(k)) + 1 > math.comb(2 * abs(k), abs(k)),
    "huge_factorial": lambda k: math.factorial(abs(k)) >= math.factorial(25),
    "decimal_tie": lambda k: round(k * 0.005, 2),
    "digits": lambda k: "7" in str(k),
    "power_of_ten": lambda k: special.exp10(k) >= 1000,
    "pole_of_gamma": lambda k: np.isinf(special.gammaln(k)),
    "caught_logarithm": catching(math.log, ValueError, 1.0),
    "caught_gamma": catching(math.lgamma, ValueError, 1.0),
    "caught_count": catching(lambda k: math.comb(5, k), ValueError, 1.0),
    "caught_quotient": catching(lambda k: 1 / k + 7 % (k - 1) + (k - 2) ** -2, ZeroDivisionError, 1.0),
}


def assert_agrees(density, points):
    traced = Program([density.trace()], density.variables).values(points)[0][0]
    np.testing.assert_allclose(traced, density.evaluate(points), rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("name", ON_REALS)
def test_graph_agrees_on_reals(name):
    assert_agrees(Density.of(ON_REALS[name], (-1, 1)), np.linspace(-0.99, 0.98, 30))


@pytest.mark.parametrize("name", ON_WHOLE_NUMBERS)
def test_graph_agrees_on_whole_numbers(name):
    assert_agrees(Density.of(ON_WHOLE_NUMBERS[name], (-3, 60), discrete=True), np.arange(-3.0, 61))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("decimal_modulus", "0.1, which floats"), ("digits", "as text")]
    + [(name, r"beyond 2\*\*53") for name in ON_WHOLE_NUMBERS if name.startswith("huge")],
)
def test_what_only_a_table_can_hold_is_refused_on_an_endless_domain(name, cause):
    with pytest.raises(hb.UnprovableError, match=cause):
        Density.of(ON_WHOLE_NUMBERS[name], (0, inf), discrete=True).trace()


def test_huge_whole_numbers_are_traced_where_their_last_digits_cannot_matter():
    density = Density.of(lambda k: (3**k - 2**k) / 4**k if 2**k > 1000 else k**9 // 2, (0, inf), discrete=True)
    assert_agrees(density, np.arange(80.0))


def test_filter_that_rounds_is_refused():
    with pytest.raises(hb.UnprovableError, match="which it rounds"):
        Density.of(lambda x: ndimage.uniform_filter1d(np.array([9 * x, 1, 5]).astype(int), 3)[1], (0, 1)).trace()


def test_function_cannot_catch_a_refusal():
    with pytest.raises(hb.UnprovableError, match="the order of jv"):
        Density.of(catching(lambda x: special.jv(x, 1.0), ValueError, 0.0), (0, 1)).trace()


@pytest.mark.parametrize("f", [lambda x: 1 + 0 * np.sqrt(x), lambda x: np.sqrt(x) ** -1 * np.sqrt(x)])
def test_narrow_stretch_of_nan_survives_cancellation(f):
    with pytest.raises(hb.HatboxError, match="square root of a number below zero"):
        hb.Sampler(f, (-1e-6, 1))


def test_remainder_by_zero_is_refused_unless_guarded():
    with pytest.raises(hb.HatboxError, match=r"(?i)zero|undefined"):
        hb.Sampler(lambda k: 1 + 7 % k, (0, 9), discrete=True)
    low, high = hb.Sampler(lambda k: 7 % k if k else 1, (0, 9), discrete=True).log_normalizer
    assert low <= math.log(1 + sum(7 % k for k in range(1, 10))) <= high


def is_plain(x):
    return x.__class__ in (np.float64, int)


@pytest.mark.parametrize(
    ("f", "domain", "options"),
    [
        (lambda x: 1.0 if x < 0.5 else 1.0 * is_plain(x), (0, 1), {}),
        (lambda x: -x if x < 50 else 0.0 if is_plain(x) else -inf, (0, 51), {"log": True}),
        (lambda x: 1e4 if 0.3 < x < 0.3001 and is_plain(x) else 1.0, (0, 1), {}),
        (lambda k: 1.0 if k or is_plain(k) else 0.0, (0, 1000), {"discrete": True}),
    ],
)
def test_difference_is_found_where_the_graph_has_little_mass(f, domain, options):
    with pytest.raises(hb.UnprovableError, match="formula traced from it"):
        hb.Sampler(f, domain, **options)
