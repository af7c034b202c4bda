"""Sums as lists of weighted terms."""

from collections import defaultdict
from collections.abc import Iterable

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, constant
from hatbox.graph.quadratic import degrees_of

_MOST_TERMS = 5000


def operands(node: Node) -> list[tuple[float, Node]]:
    """The weighted terms of which a node is the sum, if it is one."""
    if node.op in (op.add, op.negative):
        return [(1.0 if node.op is op.add else -1.0, arg) for arg in node.args]
    for term, scale in (node.args, node.args[::-1]) if node.op in (op.multiply, op.divide) else ():
        is_number = scale.op is CONSTANT and scale.rows == 1 and 1e-100 < abs(scale.payload) < 1e100
        if is_number and (node.op is op.multiply or term is node.args[0]):
            return [(scale.payload if node.op is op.multiply else 1 / scale.payload, term)]
    return []


def terms_of(total: Node) -> list[tuple[float, Node]]:
    """The weighted terms of a sum, with like terms collected, or the sum itself if there are too many."""
    terms: dict[Node, float] = defaultdict(float)
    pending = [(1.0, total)]
    for _ in range(_MOST_TERMS):
        if not pending:
            return [(scale, term) for term, scale in terms.items() if scale]
        scale, node = pending.pop()
        if 1e-100 < abs(scale) < 1e100 and (parts := operands(node)):
            pending += [(scale * factor, each) for factor, each in parts[::-1]]
        else:
            terms[node] += scale
    return [(1.0, total)]


def joined(terms: Iterable[tuple[float, Node]]) -> Node:
    return sum((scale * term for scale, term in terms), constant(0.0))


def collected(total: Node) -> Node:
    """The sum with like terms collected. The affine ones meet first, so that their joint range is exact."""
    degrees = degrees_of([total])
    return joined(sorted(terms_of(total), key=lambda each: degrees[each[1]]))
