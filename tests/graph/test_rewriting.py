"""Rewriting keeps a graph's value and improves its enclosure."""

import functools

import numpy as np
import pytest

from hatbox.bounds.anchoring import anchor
from hatbox.bounds.slopes import log_slope
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import constant, substitute, variable, walk
from hatbox.graph.program import Program, Ranges
from hatbox.graph.rewriting import simplify
from hatbox.intervals import arithmetic as iv

x = variable("x")
POINTS = np.random.default_rng(1).uniform(0.1, 3, 50)
DATA = np.random.default_rng(2).uniform(-2, 2, 41)


def values(root, points=POINTS):
    return Program([root], [x]).values(points)[0][0]


def enclosure(root, low, high):
    return Program([root], [x]).enclose(iv.span(low, high))[0].ravel()


@pytest.mark.parametrize(
    "root",
    [
        -0.5 * x * x / 3 * x,
        x * (1 - x) * x * -((1 - x) ** 3),
        3 - 3 * op.exp(-x),
        op.exp(x) - 1,
        1 + op.cos(x),
        1 - op.sin(x),
        0.5 - 0.5 * op.tanh(x),
        op.tanh(x) + op.tanh(1 - x),
        2 * op.tanh(x) - 2 * op.tanh(x - 1),
        1 - op.tanh(x) ** 2,
        1 - x / (2 + x),
        op.log10(1 + x),
        1 + op.product(x - constant(DATA)),
    ],
    ids=repr,
)
def test_identities_keep_the_value(root):
    assert values(simplify(root)) == pytest.approx(values(root), rel=1e-12, abs=1e-14)
    middles = Program([simplify(root)], [x]).enclose(iv.point(POINTS))[0].mean(axis=0)[0]
    assert middles == pytest.approx(values(root), rel=1e-10, abs=1e-14)


@pytest.mark.parametrize("chain", [op.add, op.multiply, op.maximum, op.logaddexp], ids=repr)
def test_loops_roll_onto_a_data_axis(chain):
    terms = [op.sin(x - datum) * (1 + i / 100) for i, datum in enumerate([*DATA.tolist(), DATA[0].item()], 1)]
    root = functools.reduce(chain, [x**2, *terms])
    assert len(walk([simplify(root)])) < 35 < len(walk([root]))
    assert values(simplify(root)) == pytest.approx(values(root), rel=1e-12, abs=0)


def test_repeats_of_one_term_are_all_counted():
    assert values(simplify(sum([op.sin(x)] * 20))) == pytest.approx(20 * np.sin(POINTS))


def test_a_product_of_equal_factors_is_a_square():
    assert enclosure(simplify(-2 * x * x), -1, 1).tolist() == [-2, 0]


def test_the_log_form_neither_overflows_nor_underflows():
    root = x**50 * op.exp(-x) + op.exp(-(x**2)) / op.cosh(x)
    logarithm = log_form(root, Ranges({x: iv.span(0, np.inf)}), is_log=False)
    assert values(logarithm) == pytest.approx(np.log(values(root)))
    assert values(logarithm, np.array([1e10])) == pytest.approx(50 * np.log(1e10) - 1e10)


@pytest.mark.parametrize(
    ("root", "origin", "leading"),
    [(1 - x**3, 1.0, -3e-50), (op.sin(x), np.pi, -1e-50), (x - op.sin(x), 0.0, 1e-150 / 6), (op.log(x), 1.0, 1e-50)],
)
def test_an_anchored_graph_is_accurate_beside_its_origin_and_unchanged_away_from_it(root, origin, leading):
    local = anchor(root, x, origin)
    assert enclosure(local, 1e-50, 1e-50) == pytest.approx([leading] * 2, rel=1e-12, abs=0)
    assert enclosure(local, 0.25, 0.25) == pytest.approx([values(root, np.array([origin + 0.25]))[0]] * 2)


def test_anchoring_keeps_a_small_offset_that_the_formula_means():
    assert enclosure(anchor((x - 1) + 1e-30, x, 1.0), 0, 0).tolist() == [1e-30, 1e-30]


@pytest.mark.parametrize(
    ("root", "origin"), [((1 - x**3) ** 0.5, 1.0), (x - op.sin(x), 0.0), (op.cos(x) - 0.5, np.pi / 3)]
)
def test_the_log_slope_of_an_anchored_graph_is_t_times_its_derivative(root, origin):
    t = np.array([-0.3, -0.01])
    low, high = Program([log_slope(anchor(root, x, origin), x)], [x]).enclose(iv.point(t))[0][:, 0]
    exact = t * values(differentiate(root, x), origin + t)
    assert low == pytest.approx(exact, rel=1e-6)
    assert high == pytest.approx(exact, rel=1e-6)


def test_a_replacement_is_not_replaced_in_turn():
    assert substitute(op.log(x), {x: op.exp(x)}) is x
