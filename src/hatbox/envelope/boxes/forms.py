"""The form of a log-density that suits Taylor models: flat sums, with the edge of the support as a plain condition."""

from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Bools
from hatbox.envelope.boxes.squares import complete_squares
from hatbox.graph import operations as op
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import CONSTANT, Node, constant, replace, transform, walk
from hatbox.graph.program import Ranges
from hatbox.graph.rewriting import simplify
from hatbox.graph.sums import hoist_sums


def taylor_form(root: Node, variables: Sequence[Node], ranges: Ranges, *, is_log: bool) -> Node:
    """The log-density, from a simplified graph that is valid wherever the variables lie in `ranges`."""
    truths: set[Node] = set()

    def rewrite(node: Node) -> Node:
        if _is_truth(node, truths):
            truths.add(node)
        if node.op is op.log_size and node.args[0] in truths:
            return op.where(node.args[0], 0.0, -np.inf)
        return _rewrite(node, ranges)

    form = transform(log_form(simplify(root), ranges, is_log=is_log), rewrite)
    return complete_squares(hoist_sums(form), variables)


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
    if node.op is op.power and first.op is op.power and (node.payload.is_integer() or not first.payload.is_integer()):
        return first.args[0] ** (first.payload * node.payload)
    if node.op is op.where and first.op is op.zero and node.args[1].is_constant(0):
        # The guard of x * log(y), which matters at single points only.
        if first.rows == 1 and node.args[2].op is op.multiply and first.args[0] in node.args[2].args:
            return node.args[2]
    if node.op is op.total and first.op is op.where and first.args[0].op is CONSTANT:
        taken = first.args[0].payload > 0
        return _total_of(first.args[1], taken) + _total_of(first.args[2], ~taken)
    if node.op is op.divide and node.args[1].op is not CONSTANT:
        return first * _reciprocal(node.args[1])
    if node.op is op.raised and ranges.never_negative(first) and ranges[first][1].min() > 0:
        return op.exp(node.args[1] * op.log(first))
    if node.op is op.power and node.payload == 2 and first.op is op.multiply and first.rows > 1:
        # A scale that all the data share can then leave their sum.
        if any(arg.rows == 1 and arg.op is not CONSTANT for arg in first.args):
            return _rewrite(first.args[0] ** 2.0, ranges) * _rewrite(first.args[1] ** 2.0, ranges)
    if node.op is op.power and first.op is op.exp:
        return op.exp(node.payload * first.args[0])
    return node


def _total_of(term: Node, chosen: Bools) -> Node:
    """The sum of some of the rows."""
    if term.rows == 1 or not chosen.any():
        return float(chosen.sum()) * term if chosen.any() else constant(0.0)
    nodes = walk([term], skip=(single := {node for node in walk([term]) if node.rows == 1}))
    data = {node: constant(node.payload[chosen]) for node in nodes if not node.args}
    return op.total(replace(term, {node: node for node in single} | data))


def _reciprocal(node: Node) -> Node:
    if node.op is op.exp:
        return op.exp(-node.args[0])
    return node.args[0] ** -node.payload if node.op is op.power else node**-1.0
