"""Orthogonal polynomials.

With fixed parameters each is a product over its roots, which encloses tightly and has a log form. Otherwise it is its
three-term recurrence.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, Operand, as_node, constant
from hatbox.graph.special.common import choose, define, fixed, whole

MAX_DEGREE = 500

#: ``(k, *parameters)`` to A, B and C in ``p[k + 1] = (A * x + B) * p[k] - C * p[k - 1]``.
Recurrence = Callable[..., tuple[Operand, Operand, Operand]]


def _jacobi(k: int, a: Node, b: Node) -> tuple[Operand, Operand, Operand]:
    if k == 0:
        return (a + b + 2) / 2, (a - b) / 2, 0.0
    s = 2 * k + a + b
    scale = 2 * (k + 1) * (k + a + b + 1) * s
    return (s + 1) * (s + 2) * s / scale, (s + 1) * (a - b) * (a + b) / scale, 2 * (k + a) * (k + b) * (s + 2) / scale


def _gegenbauer(k: int, alpha: Operand) -> tuple[Operand, Operand, Operand]:
    return 2 * (k + alpha) / (k + 1), 0.0, (k + 2 * alpha - 1) / (k + 1)


def _laguerre(k: int, alpha: Operand = 0.0) -> tuple[Operand, Operand, Operand]:
    return -1 / (k + 1), (2 * k + 1 + alpha) / (k + 1), (k + alpha) / (k + 1)


_RECURRENCES: dict[str, Recurrence] = {
    "jacobi": _jacobi,
    "gegenbauer": _gegenbauer,
    "legendre": lambda k: _gegenbauer(k, 0.5),
    "chebyt": lambda k: (2.0 if k else 1.0, 0.0, 1.0),
    "chebyu": lambda k: (2.0, 0.0, 1.0),
    "chebyc": lambda k: (1.0, 0.0, 2.0 if k == 1 else 1.0),
    "chebys": lambda k: (1.0, 0.0, 1.0),
    "genlaguerre": _laguerre,
    "laguerre": _laguerre,
    "hermite": lambda k: (2.0, 0.0, 2.0 * k),
    "hermitenorm": lambda k: (1.0, 0.0, float(k)),
}


def _evaluate(family: str, degree: Node, *operands: Node) -> Node:
    *parameters, x = operands
    n = whole(degree, f"the degree of eval_{family}", MAX_DEGREE)
    if n == 0:
        return constant(2.0 if family == "chebyc" else 1.0)
    steps = [[as_node(each) for each in _RECURRENCES[family](k, *parameters)] for k in range(n)]
    if all(each.op is CONSTANT and each.rows == 1 for each in parameters):
        a, b, c = np.array([[each.payload for each in step] for step in steps]).T
        if np.all(a != 0) and np.all((couplings := c[1:] / (a[1:] * a[:-1])) > 0):
            roots = np.linalg.eigvalsh(np.diag(-b / a) + np.diag(np.sqrt(couplings), -1))
            return _product(x, a.tolist(), (roots if b.any() else (roots - roots[::-1]) / 2).tolist())
    before, current = constant(0.0), constant(1.0)
    for slope, offset, weight in steps:
        before, current = current, (slope * x + offset) * current - weight * before
    return current


def _product(x: Node, scales: list[float], roots: list[float]) -> Node:
    product, lead = constant(1.0), 1.0
    for scale, root in zip(scales, roots, strict=True):
        product, lead = product * (x - root), lead * scale
        if not 1e-30 < abs(lead) < 1e30:
            product, lead = product * lead, 1.0
    return product * lead


def _lpmv(order: Node, degree: Node, x: Node) -> Node:
    n, m = whole(degree, "the degree of lpmv", MAX_DEGREE), whole(abs(order), "the order of lpmv", 150)
    if m > n:
        return constant(0.0 if fixed(order, "the order of lpmv") > 0 else math.nan)
    double_factorial = math.prod(range(1, 2 * m, 2))
    scale = (-1) ** m * float(double_factorial) if order.payload >= 0 else double_factorial / math.perm(n + m, 2 * m)
    y = scale * ((1 - x) * (1 + x)) ** (m / 2) * _evaluate("gegenbauer", constant(n - m), constant(m + 0.5), x)
    return y if m == 0 else choose(op.at_least(1.0, abs(x)), y, math.nan)


for _family in _RECURRENCES:
    define(f"eval_{_family}", partial(_evaluate, _family))
for _family in "legendre", "chebyt", "chebyu":
    define(f"eval_sh_{_family}", partial(lambda family, n, x: _evaluate(family, n, 2 * x - 1), _family))
define("lpmv", _lpmv)
