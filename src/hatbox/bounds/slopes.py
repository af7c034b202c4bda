"""The slope of a graph against log|x|, in a form that stays bounded as x tends to zero or to infinity.

The plain derivative times x would be 0 * inf there. So each node u also gets its elasticity, d log|u| / d log|x|,
which adds over products, scales under powers, and lies between those of the terms of a sum.
"""

from collections.abc import Container

from hatbox.graph import operations as op
from hatbox.graph.derivatives import chain_rule, slope_of
from hatbox.graph.nodes import Node, as_node, constant, walk

_ZERO = constant(0.0)


def log_slope(root: Node, x: Node) -> Node:
    """The derivative of `root` with respect to log|x|."""
    slopes, elasticities = {x: x}, {x: constant(1.0)}
    for node in walk([root]):
        if not any(arg in slopes for arg in node.args):
            continue
        of_args = [elasticities.get(arg, _ZERO) for arg in node.args]
        if (elasticity := _algebraic_elasticity(node, of_args)) is not None:
            # The rule of an anchored node is for the derivative by t itself, but its plain formula has this slope too.
            slopes[node] = slopes.get(node.args[0], _ZERO) if node.op is op.anchored else chain_rule(node, slopes)
            elasticities[node] = elasticity
            if not _is_linear(node, slopes):
                slopes[node] = op.either(slopes[node], node * elasticity)
            continue
        if node.op in (op.log, op.log_size):
            slopes[node] = of_args[0]
        elif node.op is op.log1p:
            slopes[node] = of_args[0] / (1 + 1 / node.args[0])
        else:
            slopes[node] = chain_rule(node, slopes)
        elasticities[node] = _elasticity(node, slopes, of_args)
    return slopes.get(root, _ZERO)


def _is_linear(node: Node, varying: Container[Node]) -> bool:
    if node.op is op.multiply:
        return not all(arg in varying for arg in node.args)
    return node.op in (op.negative, op.absolute) or (node.op is op.divide and node.args[1] not in varying)


def _algebraic_elasticity(node: Node, of_args: list[Node]) -> Node | None:
    if node.op is op.multiply:
        return of_args[0] + of_args[1]
    if node.op is op.divide:
        return of_args[0] - of_args[1]
    if node.op is op.power:
        return as_node(node.payload * of_args[0])
    if node.op in (op.negative, op.absolute):
        return of_args[0]
    if node.op is op.anchored:
        # Its derivative is order * t**(order - 1) times a number in the same interval as the coefficient.
        coefficient = node.args[2]
        return as_node(float(node.payload[0]) * of_args[1] * (coefficient / coefficient))
    return None


def _elasticity(node: Node, slopes: dict[Node, Node], of_args: list[Node]) -> Node:
    plain, first = slopes[node] / node, node.args[0]
    if node.op is op.exp:
        return slopes[first]
    if node.op is op.add:
        return op.either(plain, op.mix(1 / (1 + node.args[1] / first), *of_args))
    if node.op is op.either:
        return op.either(*of_args)
    if node.op is op.where:
        return op.where(first, *of_args[1:]) + op.jump(first)
    if node.op.vanishes:
        return op.either(plain, of_args[0] * (slope_of(node, first) / slope_of(node, op.somewhere(first))))
    return plain
