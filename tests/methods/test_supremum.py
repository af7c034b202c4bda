"""Branch and bound, against dense grids."""

import numpy as np
import pytest

from hatbox.bounds.charts import Chart
from hatbox.bounds.regions.box import Box
from hatbox.bounds.regions.stretch import Stretch
from hatbox.bounds.supremum import Goal, supremum
from hatbox.graph import operations as op
from hatbox.graph.nodes import constant, variable
from hatbox.graph.program import Program

X, Y, FLAT = variable("x"), variable("y"), constant(0.0)


def rugged(t, rng):
    a, b, c, d, e = rng.normal(size=5).tolist()
    return a * op.sin(9 * b * t) - abs(t - c) + op.where(op.positive(t - d), e, 0.0) + op.log1p(t * t)


def check(region, root, variables, grid):
    found = supremum([region], 0.0, Goal(1e-4))
    values = Program([root], variables).values
    assert values(*grid)[0].max() <= found.high <= found.low + 1.001e-4
    assert found.low <= values(*np.array(found.point)[:, None])[0].item()


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_one_variable(seed, discrete):
    root = rugged(X / 100, np.random.default_rng(seed))
    grid = np.arange(-300.0, 300) if discrete else np.linspace(-300, 300, 50_001)
    check(Stretch(Chart(root, X), Chart(FLAT, X), -300.0, 300.0, discrete), root, [X], [grid])


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_two_variables(seed, discrete):
    rng = np.random.default_rng(seed)
    root = rugged(X / 50, rng) + op.cos((X - 2 * Y) / 30) - (Y / 100) ** 2
    grid = np.meshgrid(*[np.linspace(-100, 100, 201 if discrete else 500)] * 2)
    check(Box(root, FLAT, [X, Y], [(-100, 100)] * 2, discrete), root, [X, Y], grid)


def test_a_spent_budget_leaves_a_sound_gap(monkeypatch):
    monkeypatch.setattr("hatbox.bounds.supremum.MOST_CELLS", 1)
    root = op.exp(-(((X - 0.123456) * 1e9) ** 2))
    found = supremum([Stretch(Chart(root, X), Chart(FLAT, X), 0.0, 1.0, False)], 0.0, Goal())
    assert found.low < 0.5 and found.high >= 1
