"""The form of a log-density that suits Taylor models: flat sums, with the edge of the support as a plain condition."""

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import CONSTANT, Node, transform
from hatbox.graph.program import Ranges
from hatbox.graph.rewriting import simplify


def taylor_form(root: Node, ranges: Ranges, *, is_log: bool) -> Node:
    """The log-density, from a simplified graph that is valid wherever the variables lie in `ranges`."""
    truths: set[Node] = set()

    def rewrite(node: Node) -> Node:
        if _is_truth(node, truths):
            truths.add(node)
        if node.op is op.log_size and node.args[0] in truths:
            return op.where(node.args[0], 0.0, -np.inf)
        return _rewrite(node, ranges)

    return transform(log_form(simplify(root), ranges, is_log=is_log), rewrite)


def _is_truth(node: Node, truths: set[Node]) -> bool:
    if node.op is op.add:
        return node.args[0].is_constant(1) and -node.args[1] in truths
    parts = node.args[1:] if node.op is op.where else node.args if node.op is op.multiply else None
    if parts is None:
        return node.op in (op.positive, op.zero)
    return all(part in truths or part.is_constant(0) or part.is_constant(1) for part in parts)


def _rewrite(node: Node, ranges: Ranges) -> Node:
    if not node.args:
        return node
    first = node.args[0]
    if node.op is op.log_size and first.op is op.maximum:
        for floor, other in first.args, first.args[::-1]:
            if floor.is_constant(0):
                return op.where(op.positive(other), op.log(other), -np.inf)
    if node.op is op.power and node.payload == 2 and first.op is op.absolute:
        return first.args[0] ** 2
    if node.op is op.power and first.op is op.power and not first.payload.is_integer():
        return first.args[0] ** (first.payload * node.payload)
    if node.op is op.divide and node.args[1].op is not CONSTANT:
        return first * _reciprocal(node.args[1])
    if node.op is op.raised and ranges.never_negative(first) and ranges[first][1].min() > 0:
        return op.exp(node.args[1] * op.log(first))
    if node.op is op.total:
        return _total(first, first.rows)
    return node


def _reciprocal(node: Node) -> Node:
    if node.op is op.exp:
        return op.exp(-node.args[0])
    return node.args[0] ** -node.payload if node.op is op.power else node**-1.0


def _total(node: Node, rows: int, depth: int = 0) -> Node:
    """Sum term by term, and take common factors out: the sum of an affine term is affine, and costs nothing."""
    if node.rows == 1:
        return rows * node
    if depth < 20:
        if node.op in (op.add, op.negative):
            return node.op(*[_total(arg, rows, depth + 1) for arg in node.args])
        if node.op is op.divide and node.args[1].rows == 1:
            return _total(node.args[0], rows, depth + 1) / node.args[1]
        if node.op is op.multiply:
            for factor, rest in node.args, node.args[::-1]:
                if factor.rows == 1:
                    return factor * _total(rest, rows, depth + 1)
    return op.total(node)
