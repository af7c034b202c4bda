"""Moving work out of sums over data. A likelihood with sufficient statistics then costs the same for any amount."""

import math

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, constant, transform, walk

_DEEPEST = 8


def hoist_sums(root: Node) -> Node:
    if not any(node.op is op.total for node in walk([root])):
        return root
    return transform(root, lambda node: _total(node.args[0], node.args[0].rows, 0) if node.op is op.total else node)


def _total(term: Node, rows: int, depth: int) -> Node:
    if term.rows == 1:
        return float(rows) * term
    if term.op is CONSTANT and np.isfinite(np.abs(term.payload).sum()):
        return constant(math.fsum(term.payload))  # rounded once, like any other constant
    if depth < _DEEPEST and term.args:
        first, last = term.args[0], term.args[-1]
        if term.op in (op.add, op.negative):
            return term.with_args(*[_total(arg, rows, depth + 1) for arg in term.args])
        if term.op in (op.multiply, op.divide) and last.rows == 1:
            return term.with_args(_total(first, rows, depth + 1), last)
        if term.op is op.multiply and first.rows == 1:
            return first * _total(last, rows, depth + 1)
    return op.total(term)
