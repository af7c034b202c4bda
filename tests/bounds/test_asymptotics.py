"""Series about infinity, or about a point, enclose the function that they expand, in ball arithmetic."""

import flint
import numpy as np
import pytest

from hatbox.bounds.asymptotics import Approach, _Expansion
from hatbox.graph import operations as op
from hatbox.graph.nodes import constant, variable
from hatbox.graph.special.gamma import polygamma
from hatbox.graph.special.gaussian import log_ndtr

X = variable("x")
# Each builds a node, and then the same function of balls.
UNARY = [
    (op.arctan, flint.arb.atan),
    (op.arcsinh, flint.arb.asinh),
    (op.arccos, flint.arb.acos),
    (op.tanh, flint.arb.tanh),
    (op.sin, flint.arb.sin),
    (op.cos, flint.arb.cos),
    (op.exp, flint.arb.exp),
    (op.expm1, flint.arb.expm1),
    (op.log1p, flint.arb.log1p),
    (op.log_size, lambda u: abs(u).log()),
    (abs, abs),
    (lambda u: 1 / u,) * 2,
    (lambda u: u**2,) * 2,
    (lambda u: abs(u) ** 0.5,) * 2,
    (lambda u: abs(u) ** -1.25,) * 2,
    (lambda u: polygamma(abs(u), payload=-1), lambda u: abs(u).lgamma()),
    (lambda u: polygamma(abs(u), payload=0), lambda u: abs(u).digamma()),
    (log_ndtr, lambda u: ((-u / flint.arb(2).sqrt()).erfc() / 2).log()),
]
BINARY = [
    (lambda a, b: a + b,) * 2,
    (lambda a, b: a - b,) * 2,
    (lambda a, b: a * b,) * 2,
    (lambda a, b: a / b,) * 2,
    (op.maximum, flint.arb.max),
    (op.logaddexp, lambda a, b: (a.exp() + b.exp()).log()),
]


def random_function(rng, depth):
    """A node that depends on x, and the function of a ball that it stands for."""
    if depth == 0:
        shift = float(rng.integers(-3, 4))
        return X + constant(shift), lambda x: x + shift
    rules = UNARY if rng.random() < 0.6 else BINARY
    build, exact = rules[rng.integers(len(rules))]
    nodes, functions = zip(*[random_function(rng, depth - 1) for _ in range(1 + (rules is BINARY))], strict=True)
    return build(*nodes), lambda x: exact(*[each(x) for each in functions])


@pytest.mark.parametrize("seed", range(4))
@np.errstate(all="ignore")
def test_random_series_enclose_their_functions(seed):
    rng, sharp = np.random.default_rng(seed), 0
    with flint.ctx.workprec(400):
        for _ in range(40):
            root, exact = random_function(rng, rng.integers(1, 5))
            unit, start = float(rng.choice([-4.0, -0.5, 1.0, 2.0])), float(rng.choice([16, 256]))
            origin, outward = (0.0, 1.0) if rng.random() < 0.6 else (float(rng.integers(-2, 3)), -1.0)
            series = _Expansion(X, Approach(origin, unit, outward), start).of(root)
            for y in map(flint.arb, [start, 3.3 * start, 1e9]):
                terms = [(y**p * y.log() ** q, *each.ravel().tolist()) for (p, q), each in series.terms.items()]
                low, high = (sum((term[0] * term[end] for term in terms), flint.arb(0)) for end in (1, 2))
                value = exact(origin + unit * y**outward)
                assert not value < low, root
                assert not value > high, root
                sharp += bool(high - low < 1e-6 * abs(value))
    assert sharp > 40
