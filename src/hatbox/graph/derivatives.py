"""Symbolic derivatives."""

from hatbox.graph.nodes import Node, as_node, constant, walk

_ZERO = constant(0.0)


def differentiate(root: Node, variable: Node) -> Node:
    """The derivative of `root`. On a cell where `root` may jump, its enclosure is the whole line."""
    slopes = {variable: constant(1.0)}
    for node in walk([root]):
        if any(arg in slopes for arg in node.args):
            slopes[node] = chain_rule(node, slopes)
    return slopes.get(root, _ZERO)


def chain_rule(node: Node, slopes: dict[Node, Node]) -> Node:
    """The derivative of one node, given those of its arguments that are not constant."""
    return as_node(node.op.derivative(node, *node.args, *[slopes.get(arg, _ZERO) for arg in node.args]))


def slope_of(node: Node, x: Node) -> Node:
    """The derivative, at `x`, of the function of one argument that `node` applies."""
    return as_node(node.op.derivative(node.op(x, payload=node.payload), x, constant(1.0)))
