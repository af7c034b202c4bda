"""Completing the squares of quadratic forms.

Term by term, ``x**2 - 1.99 * x * y + y**2`` has no lower bound on a large box, and a sum of squared residuals has
none but zero. As a sum of at most d squares plus a constant, each is plainly convex, and cheap however many the data.
"""

import decimal
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np

from hatbox.envelope.boxes.formulas.terms import joined, operands, terms_of
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, constant, walk
from hatbox.graph.quadratic import degrees_of, read_quadratic

# A coefficient that elimination has shrunk by this factor has cancelled, as far as doubled precision can tell.
_CANCELLED = Decimal("1e-27")
# The constant starts as large as the square of a far mean, and what remains of it may be the weight of that mode.
_CONSTANT_CANCELLED = Decimal("1e-30")


def complete_squares(root: Node, variables: Sequence[Node]) -> Node:
    nodes, degrees = walk([root]), degrees_of([root])
    inner = Counter(arg for node in nodes if operands(node) for arg in node.args)
    uses = Counter(arg for node in nodes for arg in node.args)
    new: dict[Node, Node] = {}
    for node in nodes:
        new[node] = node.with_args(*[new[arg] for arg in node.args])
        is_whole_sum = node is root or uses[node] > inner[node]
        if is_whole_sum and node.rows == 1 and degrees[node] > 1:
            terms = terms_of(node)
            polynomial = [(scale, term) for scale, term in terms if degrees[term] <= 2]
            squares = _is_tangled(polynomial, degrees) and _completed(joined(polynomial), variables)
            if squares or node is root:
                # In the root, affine terms meet before they meet the others, so that those which cancel do so exactly.
                first = squares or joined(sorted(polynomial, key=lambda each: degrees[each[1]]))
                new[node] = first + _with_poles_factored(
                    [(scale, new[term]) for scale, term in terms if degrees[term] > 2]
                )
    return new[root]


def _with_poles_factored(terms: list[tuple[float, Node]]) -> Node:
    """Give ``u**-12 - u**-6`` the second formula ``u**-12 * (1 - u**6)``, whose sign shows right up to the pole."""
    groups = defaultdict(list)
    for scale, term in terms:
        is_pole = term.op is op.power and term.payload < 0
        groups[term.args[0] if is_pole else term, is_pole].append((scale, term))
    total = constant(0.0)
    for (base, is_pole), group in groups.items():
        part = joined(group)
        if is_pole and len({scale > 0 for scale, _ in group}) > 1:
            order = min(term.payload for _, term in group)
            part = op.either(part, base**order * joined([(c, base ** (term.payload - order)) for c, term in group]))
        total += part
    return total


def _is_tangled(terms: list[tuple[float, Node]], degrees: dict[Node, int]) -> bool:
    """Whether the terms are more than a few squares of one sign."""
    second = [(scale, term) for scale, term in terms if degrees[term] == 2]
    return any(term.op is not op.power for _, term in second) or len({scale > 0 for scale, _ in second}) > 1


def _completed(polynomial: Node, variables: Sequence[Node]) -> Node | None:
    """The polynomial as squares of one sign plus an affine rest. Each coefficient is rounded once."""
    quadratic = read_quadratic(polynomial, variables, [(-np.inf, np.inf)] * len(variables))
    if quadratic is None:
        return None
    exact = np.vectorize(Decimal, otypes=[object])
    with decimal.localcontext(decimal.Context(prec=60)):
        matrix = exact(quadratic.matrix.high) + exact(quadratic.matrix.low)
        squares = [(float(weight), row.astype(float)) for weight, row in _eliminate(matrix)]
        rest = np.append(2 * matrix[-1, :-1], matrix[-1, -1]).astype(float)
    if matrix[:-1, :-1].any() or len({weight > 0 for weight, _ in squares}) > 1:
        return None
    inputs = [*variables, constant(1.0)]
    parts = [(weight, joined(list(zip(row.tolist(), inputs, strict=True))) ** 2.0) for weight, row in squares]
    return joined(parts) + joined(list(zip(rest.tolist(), inputs, strict=True)))


def _eliminate(matrix: np.ndarray) -> Iterator[tuple[Decimal, np.ndarray]]:
    """Take squares out of the matrix, in place. The last variable goes first, as whitening places it last."""
    floor = np.abs(matrix) * _CANCELLED
    floor[-1, -1] = abs(matrix[-1, -1]) * _CONSTANT_CANCELLED
    for k in reversed(range(len(matrix) - 1)):
        if weight := matrix[k, k]:
            row = matrix[k] / weight
            matrix -= weight * np.outer(row, row)
            matrix[np.abs(matrix) <= floor] = matrix[k] = matrix[:, k] = Decimal(0)
            yield weight, row
