"""Every entry of the table of operations, against ball arithmetic."""

import dataclasses
import os
import zlib

import numpy as np
import pytest
from enclosures import both_enclosures, cells, derivative_faults, enclosure_faults, is_defined, looseness, numbers
from oracle import ELEMENTWISE, REDUCTIONS, exact, words

from hatbox.graph import operations as op
from hatbox.graph import special
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import OPERATIONS, as_node, constant, substitute, variable, walk
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.piecewise import Piecewise
from hatbox.intervals.rounding import Accuracy
from hatbox.intervals.shapes import Monotone

#: Raise this for a longer search.
EFFORT = int(os.environ.get("HATBOX_TEST_EFFORT", "1"))
x, y, z = map(variable, "xyz")
DATA = constant([-2.5, 0.0, 0.375, 1.0, 7.0])
SHARES = constant([0.5, 0.0, 0.125, 0.25, 0.125])
TABLES = [
    Piecewise([-1.0, 0.0, 0.5, 2.0, 3.0], [0.0, 2.0, 2.0, -1.0, 5.0, 0.0]),
    Piecewise([-1.0, 0.0, 0.5], [1.0, 2.0, 3.0, 4.0], side="left"),
    Piecewise([0.0, 1.0, 3.0], [[0, 2, -0.5, 0], [1, 1, 3, 2]], [0, 0, 1, 3], smoothness=1),
    Piecewise([0.0, 2.0], [[1, -2, 0], [0.5, 1, 0], [3, 0, 1], [0, 1, -4]], [0, 0, 2]),
]


def with_payloads(name, payloads, *args):
    return [OPERATIONS[name](*(args or [x]), payload=payload) for payload in payloads]


def with_orders(name, orders, free):
    return [OPERATIONS[name](order, abs(x)) for order in [*orders, free]]


#: How to call the operations that take anything but one unrestricted argument.
CALLS = {
    **{name: [OPERATIONS[name](x, y)] for name in words("add multiply divide logaddexp maximum between owens_t")},
    **{
        name: [OPERATIONS[name](x * DATA + y), OPERATIONS[name](op.sin(x + DATA))]
        for name in ("total", "logsumexp", "greatest")
    },
    "power": with_payloads("power", [2.0, 3.0, 10.0, 51.0, -1.0, -2.0, -3.0, 0.5, -0.5, 1.5, -0.9, 1e-3]),
    "raised": [x**y, op.raised(x, op.floor(y)), op.raised(-2.0, op.floor(x))],
    "where": [op.where(op.positive(x), y, z), op.where(op.positive(x), x, x - 1)],
    "piecewise": with_payloads("piecewise", TABLES),
    "jump": [op.jump(op.floor(x))],
    "mix": [op.mix(op.logistic(x), y, z)],
    "average": [op.average(SHARES, x * DATA + y)],
    "either": [op.either(x * (1 - x), x - x**2)],
    "with_magnitude": [op.with_magnitude(op.cosh(x), op.logaddexp(x, -x) - op.log(2 + op.zero(op.exp(y))))],
    "anchored": [op.anchored(op.sin(x) - x, x, -op.cos(op.somewhere(x)) / 6, payload=(3, 0.0))],
    "polygamma": with_payloads("polygamma", [-1, 0, 1, 2, 7]),
    "polygamma_gap": [
        each for step in (-2.5, 1e-3, 40.0, y) for each in with_payloads("polygamma_gap", [-1, 0], x, step)
    ],
    "lambertw": with_payloads("lambertw", [0, -1]),
    "log_bessel_i": with_orders("log_bessel_i", [-0.5, 0.0, 2.5, 45.0, 700.0], abs(y)),
    "bessel_i_ratio": with_orders("bessel_i_ratio", [-0.5, 0.0, 45.0], abs(y)),
    "log_kve": with_orders("log_kve", [0.0, 0.003, -0.75, 2.0, 45.5, 700.5], y),
    "bessel_k_ratio": with_orders("bessel_k_ratio", [0.0, 0.5, 0.75, 45.5], abs(y)),
    "bessel_j": with_payloads("bessel_j", [0.0, 1.0, 0.3, 2.5, 12.0, 150.0]),
    "bessel_y": with_payloads("bessel_y", [0.0, 1.0, 0.3, 2.5, 60.5]),
    "airy": with_payloads("airy", range(4)),
    "log_gamma_tail": [
        each for a in (0.01, 2.5, 300.0, y) for each in with_payloads("log_gamma_tail", [False, True], a, x)
    ],
    "log_beta_tail": [
        each
        for ab in ((0.1, 0.5), (30.5, 400.25), (y, z))
        for each in with_payloads("log_beta_tail", [False, True], *ab, x)
    ],
    "log_expn": with_payloads("log_expn", [1, 2, 7, 60]),
    "fresnel": with_payloads("fresnel", [0, 1]),
    "log_voigt": with_payloads("log_voigt", [1e-6, 0.14, 5.0, 1e3]),
    "voigt_slope": with_payloads("voigt_slope", [1e-6, 0.14, 5.0, 1e3]),
}
NAMES = sorted(set(OPERATIONS) - {"constant", "variable"})
#: These stand for a set of numbers, not for one.
VAGUE = {"somewhere", "between", "unknown", "jump", "anchored"}


def calls(name):
    return CALLS.get(name) or [OPERATIONS[name](x)]


def variables(root):
    return [node for node in walk([root]) if node in (x, y, z)]


def box(rng, root, n, draw=numbers):
    return {each: cells(rng, n * EFFORT, draw) for each in variables(root)}


def share(name, n):
    return max(n // len(calls(name)), n // 4)


def ordinary(rng, n):
    return rng.choice([-1, 1, 1], n) * np.where(
        rng.uniform(size=n) < 0.5, rng.uniform(size=n), 10 ** rng.uniform(0, 2, n)
    )


def expect_none(faults):
    assert not faults, faults[0]


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def test_every_operation_has_an_oracle():
    assert special.FUNCTIONS
    assert sorted(ELEMENTWISE | REDUCTIONS) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_enclosures_hold(name, rng):
    for root in calls(name):
        expect_none(enclosure_faults(rng, root, box(rng, root, share(name, 120))))


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"somewhere", "between", "jump"}))
@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_hold(name, order, rng):
    for root in calls(name):
        for each in variables(root):
            expect_none(derivative_faults(rng, root, box(rng, root, share(name, 48)), each, order))


@pytest.mark.parametrize("name", [name for name in NAMES if OPERATIONS[name].wide])
def test_wide_rules_hold_beyond_the_floats(name, rng):
    for root in calls(name):
        for sign in 1, -1:
            stretched = {each: sign * rng.choice([1, 1, -1]) * op.exp(each * 300) for each in variables(root)}
            far = root.with_args(*[substitute(arg, stretched) for arg in root.args])
            expect_none(
                enclosure_faults(
                    rng, op.log(abs(far)), box(rng, far, share(name, 24), lambda rng, n: rng.normal(0, 2, n))
                )
            )


@pytest.mark.parametrize("name", [name for name in NAMES if OPERATIONS[name].log_form])
def test_log_forms_are_the_logarithm(name, rng):
    for root in calls(name):
        form = as_node(root.op.log_form(root, lambda arg: op.log(abs(arg)), *root.args))
        # The logarithm of 2, say, is rounded in a formula.
        allowed = (
            form + op.somewhere(op.maximum(abs(form), 1.0) * 1e-14) + op.somewhere(op.maximum(abs(form), 1.0) * -1e-14)
        )
        expect_none(enclosure_faults(rng, allowed, box(rng, root, share(name, 60)), meaning=op.log(abs(root))))


@pytest.mark.parametrize("name", sorted(set(NAMES) - VAGUE))
def test_values_are_accurate_and_point_enclosures_tight(name, rng):
    for root in calls(name):
        errors, widths = looseness(root, {each: ordinary(rng, share(name, 60) * EFFORT) for each in variables(root)})
        assert errors.max(initial=0) < 1e-11, root
        assert widths.max(initial=0) < 1e-8, root


@pytest.mark.parametrize("name", sorted(set(NAMES) - VAGUE - {"greatest", "voigt_slope"}))
def test_enclosures_shrink_with_the_cell(name, rng):
    for call in calls(name):
        centres = {each: ordinary(rng, 100) for each in variables(call)}
        narrow = {each: iv.span(at, at + 1e-11) for each, at in centres.items()}
        defined = Program([is_defined(call)], list(centres)).values(*centres.values())[0][0] > 0
        slope = differentiate(call, x)
        for root in call, slope, differentiate(slope, x):
            low, high = both_enclosures(root, narrow)[0][:, defined]
            finite = (np.abs(low) < 1e200) | (low == -np.inf) & (high == np.inf)
            assert np.mean((high[finite] - low[finite]) < 1e-4 * (1 + np.abs(low[finite]).clip(0, 1e200))) > 0.8, root


@pytest.mark.parametrize("name", [name for name in NAMES if OPERATIONS[name].margin])
def test_margins_tell_where_the_result_is_defined(name, rng):
    for root in calls(name):
        points = {each: ordinary(rng, 20) for each in variables(root)}
        defined = Program([is_defined(root)], list(points)).values(*points.values())[0][0]
        for i, claimed in enumerate(defined):
            point = {each: at[i] for each, at in points.items()}
            assert exact(root, point).is_finite() == bool(claimed), (root, point)


@pytest.mark.parametrize("name", [name for name in NAMES if OPERATIONS[name].vanishes])
def test_vanishing_functions_are_exactly_zero_at_zero(name):
    assert both_enclosures(OPERATIONS[name](x), {x: iv.point(0.0)})[0].tolist() == [[0.0], [0.0]]


@pytest.mark.parametrize("name", [name for name in NAMES if OPERATIONS[name].complement])
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_complements_are_one_plus_or_minus_the_result(name, sign, rng):
    root, points = OPERATIONS[name](x), rng.uniform(-3, 3, 20)
    plain, better = Program([1 + sign * root, root.op.complement(sign, x) or 1 + sign * root], [x]).values(points)
    np.testing.assert_allclose(better, plain, rtol=1e-14, atol=1e-15)


WRONG_RULES = {
    "no padding": {"enclose": np.sinh},
    "a wrong function": {"enclose": Monotone(np.expm1, {-np.inf: -np.inf, np.inf: np.inf}, Accuracy(1e-15))},
    "a wrong slope": {"derivative": lambda y, x, dx: y * dx},
    "a wrong magnitude": {"wide": OPERATIONS["negative"].wide},
}


@pytest.mark.parametrize("fault", WRONG_RULES)
def test_the_checks_catch_a_wrong_rule(fault, rng, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "sinh", op.sinh)
    root = dataclasses.replace(op.sinh, **WRONG_RULES[fault])(x)
    where = box(rng, root, 100)
    assert enclosure_faults(rng, op.log(abs(root)) if "magnitude" in fault else root, where) + derivative_faults(
        rng, root, where, x, 1
    )


def test_the_checks_catch_a_hidden_jump(rng, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "floor", op.floor)
    root = dataclasses.replace(op.floor, derivative=lambda y, x, dx: 0.0)(x)
    assert derivative_faults(rng, root, box(rng, root, 100), x, 1)


UNARY = [
    *(
        OPERATIONS[name]
        for name in words("negative absolute exp expm1 log log1p logistic sin cos tan arcsin arctan sinh")
    ),
    *(
        OPERATIONS[name]
        for name in words("cosh tanh arcsinh arccosh arctanh floor erf ndtr log_ndtr log_mills x_log_x")
    ),
    *(lambda a, k=k: a**k for k in (2.0, 3.0, -1.0, -2.0, 0.5, -0.5, 50.0)),
    *[op.exp, op.log, op.negative] * 3,
    special.gamma.gammaln,
    lambda a: op.total(a * DATA),
    lambda a: op.logsumexp(a * DATA),
    lambda a: op.piecewise(a, payload=TABLES[2]),
]
BINARY = [
    *[op.add, op.multiply, op.divide, lambda a, b: a - b] * 3,
    *[op.raised, op.logaddexp, op.maximum, op.minimum],
    lambda a, b: op.where(op.greater(a, b), a, 2 * b),
    lambda a, b: op.where(op.at_least(a, 1.0), b, 0.0),
]


def random_graph(rng, size):
    if size == 0:
        return x if rng.uniform() < 0.7 else x * 0 + rng.choice([1.0, 2.0, -0.5, 0.1, 1e-30, 1e30])
    if rng.uniform() < 0.5:
        return UNARY[rng.integers(len(UNARY))](random_graph(rng, size - 1))
    left = rng.integers(size)
    return BINARY[rng.integers(len(BINARY))](random_graph(rng, left), random_graph(rng, size - 1 - left))


@pytest.mark.parametrize("batch", range(4))
def test_random_graphs(batch, rng):
    for _ in range(40 * EFFORT):
        root = random_graph(rng, rng.integers(2, 8))
        where = {x: cells(rng, 20)}
        expect_none(enclosure_faults(rng, root, where))
        expect_none(derivative_faults(rng, root, where, x, 1) + derivative_faults(rng, root, where, x, 2))
