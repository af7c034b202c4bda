"""Taylor models hold at every point of their boxes, and are tight where they should be."""

import numpy as np
import pytest
from enclosures import is_defined

from hatbox.bounds.taylor.model import TaylorModel
from hatbox.graph import operations as op
from hatbox.graph.nodes import OPERATIONS, constant, variable
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.piecewise import Piecewise
from hatbox.intervals.rounding import matrix_product

X = tuple(variable(f"x{i}") for i in range(3))
ROWS = 20
RAMP = Piecewise([-1.0, 0.5], [[0.0, 2.0, -1.0], [1.0, 1.0, 4.0]], [-1.0, -1.0, 0.5], smoothness=1)
NAMES = "exp expm1 log log_size log1p logistic sin cos tan arctan arcsin sinh cosh tanh arcsinh cbrt absolute floor"
UNARY = [
    *[OPERATIONS[name] for name in (NAMES + " negative log_ndtr x_log_x").split()],
    *[lambda u, p=p: u**p for p in (2.0, 2.0, 3.0, 4.0, -1.0, -2.0, 0.5, -0.5, 1.7)],
    lambda u: op.piecewise(u, payload=RAMP),
    lambda u: op.logaddexp(0.0, u),
    lambda u: op.maximum(u, 0.0),
    lambda u: op.raised(2.0, u),
    lambda u: op.where(op.positive(u), op.log(u), -np.inf),
    op.total,
    op.logsumexp,
    op.greatest,
]
BINARY = [op.add, op.add, op.multiply, op.multiply, op.divide, op.logaddexp, op.maximum]


def random_graph(rng, depth):
    if depth == 0:
        size = ROWS if rng.random() < 0.3 else None
        terms = [constant(rng.normal(size=size)) * x for x in X if rng.random() < 0.6]
        return sum(terms, constant(rng.normal(size=size))) if terms else X[rng.integers(3)]
    kind, child = rng.random(), lambda: random_graph(rng, rng.integers(depth))
    if kind < 0.5:
        return UNARY[rng.integers(len(UNARY))](child()) * rng.choice([1.0, -1.0, rng.normal()])
    if kind < 0.93:
        return BINARY[rng.integers(len(BINARY))](child(), child())
    return op.where(op.positive(child()), child(), child())


def random_boxes(rng, n):
    """Boxes from tiny to infinite, a point to expand about in each, and another to test."""
    centre = rng.normal(size=(3, n)) * 10 ** rng.uniform(-1, 1, n)
    reach = 10 ** rng.uniform(-3, 0.7, n) * rng.uniform(0.1, 1, (2, 3, n))
    finite = centre + reach * [[[-1]], [[1]]]
    edges = np.where(rng.random((2, 3, n)) < 0.04, [[[-np.inf]], [[np.inf]]], finite)
    finite = np.where(np.isinf(edges), finite + 30 * np.sign(edges), finite)
    # Corners are where a bound is most often tight.
    fraction = np.clip(rng.uniform(-0.3, 1.3, (3, n)), 0, 1)
    return edges, centre, np.clip(finite[0] + fraction * (finite[1] - finite[0]), *edges)


def faults(root, rng, placement=None, limits=None, n=300, spoil=0.0):
    """How many test points escape the model. All is compared in intervals, so rounding is no excuse."""
    edges, point, z = random_boxes(rng, n)
    model = TaylorModel(root, X, placement, limits)
    found = model.expand(edges, point)
    with np.errstate(all="ignore"):
        matrix = np.eye(3, 4) if placement is None else placement
        x = matrix_product(np.array([matrix] * 2), np.array([np.vstack([z, np.ones(n)])] * 2))
        truth, defined = (y[:, 0] for y in Program([root, is_defined(root)], X).enclose(*x.swapaxes(0, 1)[:, :, None]))
        if limits is not None:
            truth[:, ((x[0] < limits[0, :, None]) | (x[0] > limits[1, :, None])).any(axis=0)] = -np.inf
        t = iv.subtract(np.array([z, z]), np.array([point, point]))
        bounds = iv.add(found.offset[:, None] - spoil, iv.total(iv.multiply(found.slopes, t)))
        sag = iv.total(iv.multiply(np.array([found.sag] * 2), iv.multiply(t, t)))
        low, high = iv.subtract(bounds, sag)[0, 0], bounds[1, 0]
    wide = model.enclose(edges)
    low, high = np.max([low, found.range[0], wide[0]], axis=0), np.min([high, found.range[1], wide[1]], axis=0)
    return np.count_nonzero((defined[0] > 0) & ((truth[0] > high) | (truth[1] < low)))


def random_placement(rng):
    return np.column_stack([np.tril(rng.normal(size=(3, 3)), -1) + np.diag(rng.uniform(0.1, 1, 3)), rng.normal(size=3)])


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_lie_within_their_models(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        root = op.total(random_graph(rng, 4))
        placement = random_placement(rng) if rng.random() < 0.5 else None
        limits = np.array([[-np.inf, 0.0, -1.0], [np.inf, np.inf, 2.0]]) if rng.random() < 0.2 else None
        assert faults(root, rng, placement, limits) == 0, root


@pytest.mark.parametrize("function", range(len(UNARY)))
def test_each_function_lies_within_its_model_from_both_sides(function):
    rng = np.random.default_rng(function)
    for sign in 1.0, -1.0:
        for argument in X[0], X[0] * X[1] + X[2], constant(rng.normal(size=ROWS)) * X[0] + X[1]:
            assert faults(sign * op.total(UNARY[function](argument)), rng) == 0


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda eta, weights: -2.5 * op.total(op.logaddexp(0.0, eta)),
        lambda eta, weights: op.total(-weights * op.exp(eta / 4)),
        lambda eta, weights: op.where(op.positive(X[0]), op.total(weights * -op.logaddexp(0.0, -eta)), -np.inf),
    ],
)
def test_tabulated_tangents_bound_a_regression(likelihood):
    rng = np.random.default_rng(1)
    eta = sum(constant(rng.normal(size=ROWS)) * x for x in X)
    root, placement = likelihood(eta, constant(rng.integers(0, 3, ROWS))), random_placement(rng)
    assert TaylorModel(root, X, placement).sums
    assert faults(root, rng, placement, n=5000) == 0


def test_a_sum_that_is_not_concave_is_not_tabulated():
    eta = constant(np.arange(ROWS)) * X[0]
    for root in op.total(op.logaddexp(0.0, eta)), op.sin(-op.total(op.logaddexp(0.0, eta))), op.total(op.cos(eta)):
        assert not TaylorModel(root, X, np.eye(3, 4) / 100).sums


def test_the_check_catches_a_model_that_is_slightly_too_low():
    assert faults(-(X[0] ** 2) + op.sin(X[1]), np.random.default_rng(0), spoil=1e-6) > 0


def test_a_concave_function_lies_under_its_tangent_on_an_infinite_box():
    root = -((X[0] - X[1]) ** 2) - op.logaddexp(0.0, X[2]) - op.exp(X[0])
    point = np.array([[1.0], [0.5], [2.0]])
    found = TaylorModel(root, X).expand(np.array([0 * point, np.inf * point]), point)
    assert found.offset[1] == pytest.approx(found.value, abs=1e-9)


def test_the_gap_shrinks_with_the_square_of_the_width():
    root = op.logaddexp(op.sin(X[0] * X[1]), X[2] ** 3.0) * (2 + X[0] ** 2) ** -1.0
    point, widths = np.array([[0.7] * 2, [-0.4] * 2, [1.1] * 2]), np.array([1e-2, 1e-3])
    gaps = np.diff(TaylorModel(root, X).expand(np.array([point - widths, point + widths]), point).offset, axis=0)[0]
    assert gaps[0] / gaps[1] == pytest.approx(100, rel=0.1)


def test_the_range_survives_overflow():
    root = -(X[0] ** 2) - 9 * X[0] - (X[1] * op.exp(-X[0])) ** 2
    box = np.array([[-np.inf, -1.0, 0.0], [-1e301, 1.0, 0.0]])[..., None]
    assert TaylorModel(root, X).enclose(box, log_reach=711.0)[1] < -1e300


def test_a_pole_is_not_lost_in_a_box_whose_squared_width_underflows():
    box = np.array([-1e-310, 1e-305]).reshape(2, 1, 1)
    assert TaylorModel(-op.log_size(X[0]), X[:1]).expand(box, np.array([[5e-306]])).offset[1] == np.inf
