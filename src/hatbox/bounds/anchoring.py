"""A graph in a local coordinate t = x - c, accurate however small t is.

The last gap between floats below 1 holds 2.5% of the mass of ``(1 - x)**-0.9``, and ``x - sin(x)`` has no correct
digit at 1e-8. Both faults lie in a node that cancels to zero at c. Each such node is given a second formula, Taylor's
``t**k * u_k(c + some part of t) / k!``, where the k-th derivative u_k is the first that does not vanish.

A node that is zero at c to within the rounding of c and of its constants counts as exactly zero there. So
``1 / sqrt(sin(x))`` has its pole at the float nearest pi.
"""

import math
from collections.abc import Callable

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import CONSTANT, Node, Operation, constant, substitute, transform, walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv

_HIGHEST_ORDER = 8
# Derivatives of high order can grow exponentially.
_LARGEST_DERIVATIVE = 2000
_DEEPEST_FRACTION = 8
#: The origin of a chart may be so many units in the last place from the point that it stands for.
ORIGIN_ULPS = 2

#: Functions that are singular at a non-zero argument, written so that the cancellation shows.
EXPOSED: dict[Operation, Callable[[Node], Node]] = {
    op.log1p: lambda u: op.log(1 + u),
    op.arctanh: lambda u: (op.log(1 + u) - op.log(1 - u)) / 2,
    op.arccos: lambda u: 2 * op.arcsin(((1 - u) / 2) ** 0.5),
    op.arccosh: lambda u: 2 * op.arcsinh(((u - 1) / 2) ** 0.5),
    op.tan: lambda u: op.sin(u) / op.cos(u),
}


def anchor(root: Node, x: Node, origin: float) -> Node:
    """Rewrite `root` so that the variable `x` measures the distance from `origin`."""
    at_origin = {x: iv.blur(iv.point(origin), ORIGIN_ULPS)}
    near = Ranges(at_origin, blurred=True)
    root = transform(root, lambda node: _expose(node, near, origin))
    near = Ranges(at_origin, blurred=True)
    new = {x: x + origin}
    for node in walk([root], skip=new) if root is not x else ():
        new[node] = _shifted(node, x, origin) or node.with_args(*[new[arg] for arg in node.args])
        if (line := _line_through(x, node, origin, near)) is not None:
            new[node] = line
            near[node] = Ranges({x: iv.ZERO})[line]
        elif _cancels(node, near) and (leading := _leading_term(node, x, near)):
            order, derivative = leading
            coefficient = substitute(derivative, {x: op.somewhere(x) + origin}) / float(math.factorial(order))
            if order == 1 and coefficient.op is CONSTANT:
                new[node] = coefficient * x
            else:
                new[node] = op.anchored(new[node], x, coefficient, payload=(order, float(np.abs(near[node]).max())))
            near[node] = iv.ZERO
    return new[root]


def _expose(node: Node, near: Ranges, origin: float) -> Node:
    if node.op is op.add and not np.isfinite(near[node]).all():
        # Poles that cancel, as in coth(x) - 1/x, become a zero of the numerator over a common denominator.
        numerator, denominator = _fraction(node)
        if iv.holds_zero(near[numerator]).all() and iv.holds_zero(near[denominator]).all():
            return op.either(numerator / denominator, node)
    if node.op not in EXPOSED:
        return node
    margin = node.op.margin(node, *node.args) if node.op.margin else op.cos(*node.args)
    assert isinstance(margin, Node)
    if not iv.holds_zero(near[margin]).any():
        return node
    # The chart at zero covers the tails too, where the original is the more accurate.
    exposed = EXPOSED[node.op](*node.args)
    return op.either(exposed, node) if node.op is op.log1p and not origin else exposed


def _fraction(node: Node, depth: int = 0) -> tuple[Node, Node]:
    """A numerator and a denominator."""
    if depth > _DEEPEST_FRACTION or node.op not in (op.add, op.multiply, op.divide, op.negative, op.power, op.either):
        return node, constant(1.0)
    a, b = _fraction(node.args[0], depth + 1)
    if node.op is op.either:
        return a, b
    if node.op is op.negative:
        return -a, b
    if node.op is op.power:
        if not node.payload.is_integer():
            return node, constant(1.0)
        return (a**node.payload, b**node.payload) if node.payload > 0 else (b**-node.payload, a**-node.payload)
    c, d = _fraction(node.args[1], depth + 1)
    if node.op is op.add:
        return (a + c, b) if b is d else (a * d + c * b, b * d)
    return (a * c, b * d) if node.op is op.multiply else (a * d, b * c)


def _shifted(node: Node, x: Node, origin: float) -> Node | None:
    """``x - c`` or ``c - x``, for a c near the origin. Their difference is exact, but ``t + origin`` would round."""
    for term, number in (node.args, node.args[::-1]) if node.op is op.add else ():
        if number.op is CONSTANT and term in (x, -x):
            gap = number + (origin if term is x else -origin)
            return term + gap if np.all(np.abs(gap.payload) < abs(origin) / 2) else None
    return None


def _line_through(x: Node, node: Node, origin: float, near: Ranges) -> Node | None:
    """``x - data`` or ``1 + x * data`` in the local coordinate, where only some of the rows vanish at the origin."""
    if node.op is not op.add or node.rows == 1 or not (vanishes := iv.holds_zero(near[node]).ravel()).any():
        return None
    slope = differentiate(node, x)
    if slope.op is not CONSTANT or (level := substitute(node, {x: constant(origin)})).op is not CONSTANT:
        return None
    return slope * x + constant(np.where(vanishes & np.isfinite(level.payload), 0.0, level.payload))


def _cancels(node: Node, near: Ranges) -> bool:
    """Whether the node vanishes at the origin, other than because a factor or an argument does."""
    if not node.args or node.op in (op.multiply, op.divide, op.power, op.negative, op.absolute, op.where, op.either):
        return False
    if not (iv.holds_zero(near[node]).all() and np.isfinite(near[node]).all()):
        return False
    argument = near[node.args[0]]
    return node.op in (op.add, op.total, op.piecewise) or bool(argument.any() and np.isfinite(argument).all())


def _leading_term(node: Node, x: Node, near: Ranges) -> tuple[int, Node] | None:
    for order in range(1, _HIGHEST_ORDER + 1):
        node = differentiate(node, x)
        if node.is_constant(0) or not np.isfinite(near[node]).all() or len(walk([node])) > _LARGEST_DERIVATIVE:
            break
        if not iv.holds_zero(near[node]).all():
            return order, node
    return None
