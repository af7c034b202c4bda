"""Reading a quadratic polynomial off a graph, however it is written.

The coefficients come from the graph's own constants, in doubled precision and with bounds on their errors, so huge
terms that cancel do no harm.
"""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.graph import operations as op
from hatbox.graph.conditions import without_guards
from hatbox.graph.nodes import CONSTANT, VARIABLE, Node, constant, transform, walk
from hatbox.intervals.doubled import Doubled, contract, reciprocal

_ONE = constant(1.0)
_BATCH = 2**18  # coefficients of affine forms that are held at once
_NOT_POLYNOMIAL = 3

#: A weight is one number for all rows, or one for each.
Weights = dict[Node, Doubled]


class Quadratic(NamedTuple):
    """``[x, 1] @ matrix @ [x, 1]`` between `low` and `high`, and -inf elsewhere. The matrix is symmetric."""

    matrix: Doubled
    low: Floats
    high: Floats


def read_quadratic(root: Node, variables: Sequence[Node], sides: Sequence[tuple[float, float]]) -> Quadratic | None:
    """Recognise a log-density of degree 2, which conditions may confine to a smaller box than `sides`."""
    polynomial, guards = without_guards(transform(root, plain_square))
    degrees = degrees_of([polynomial, *[truth for truth, _ in guards]])
    if degrees[polynomial] != 2:
        return None
    low, high = np.array(sides, dtype=float).T.copy()
    reader = _Reader(degrees, {node: i for i, node in enumerate([*variables, _ONE])})
    with np.errstate(all="ignore"):
        for truth, wanted in guards:
            if truth.op is not op.positive or truth.rows > 1 or degrees[truth.args[0]] != 1:
                return None
            weights = reader.leaves(truth.args[0])
            offset = weights.pop(_ONE, Doubled(0.0)).high
            (variable, slope), *others = weights.items()
            if others or slope.high == 0:
                return None
            i, edge = reader.columns[variable], -offset / slope.high
            low[i], high[i] = (
                (max(low[i], edge), high[i]) if (slope.high > 0) == wanted else (low[i], min(high[i], edge))
            )
        matrix = reader.matrix(polynomial)
    return Quadratic(matrix, low, high) if np.isfinite(matrix).all() and (low < high).all() else None


def degrees_of(roots: list[Node]) -> dict[Node, int]:
    degrees: dict[Node, int] = {}
    for node in walk(roots):
        args, degree = [degrees[arg] for arg in node.args], _NOT_POLYNOMIAL
        if not args:
            degree = int(node.op is VARIABLE)
        elif node.op in (op.add, op.negative, op.total) or (node.op is op.divide and node.args[1].op is CONSTANT):
            degree = max(args)
        elif node.op is op.multiply:
            degree = sum(args)
        elif node.op is op.power and node.payload == 2:
            degree = 2 * args[0]
        degrees[node] = min(degree, _NOT_POLYNOMIAL)
    return degrees


def plain_square(node: Node) -> Node:
    """Cancel a square against the root or the size inside it, as in ``(norm(x) / 2) ** 2``."""
    if node.op is not op.power or node.payload != 2:
        return node
    inner, scales = node.args[0], []
    while inner.op in (op.multiply, op.divide) and (fixed := [arg.op is CONSTANT for arg in inner.args]).count(True):
        if inner.op is op.divide and fixed[0]:
            return node
        scales.append((inner.op, inner.args[fixed.index(True)]))
        inner = inner.args[fixed.index(False)]
    if inner.op is not op.absolute and not (inner.op is op.power and inner.payload == 0.5):
        return node
    square = inner.args[0] ** 2.0 if inner.op is op.absolute else inner.args[0]
    for apply, scale in scales * 2:
        square = apply(square, scale)
    return square


class _Reader:
    """Passes weights down through linear operations, as reverse differentiation does."""

    def __init__(self, degrees: dict[Node, int], columns: dict[Node, int]) -> None:
        self.degrees, self.columns = degrees, columns
        self.ranks = {node: rank for rank, node in enumerate(degrees)}
        self.nodes = list(degrees)

    def matrix(self, root: Node) -> Doubled:
        size = len(self.columns)
        total, pending, rows = Doubled(np.zeros((size, size))), [], 0
        for pair in self._products(root):
            pending.append(pair)
            if (rows := rows + pair[0].shape[1]) * size >= _BATCH:
                total, pending, rows = total.plus(_contract_all(pending)), [], 0
        total = total.plus(_contract_all(pending)) if pending else total
        return total.plus(total.transposed()).times(Doubled(0.5))

    def _products(self, root: Node) -> Iterator[tuple[Floats, Floats]]:
        """Pairs of stacks of affine forms, such that `root` is the sum of the products of their rows."""
        pending = [(root, Doubled(1.0))]
        while pending:
            column, scale = pending.pop()
            linear: Weights = {}
            for leaf, weight in self.leaves(column).items():
                weight = (weight if leaf.rows > 1 else _summed(weight, column.rows)).times(scale)
                if leaf in self.columns:
                    linear[leaf] = weight
                elif leaf.op is op.total:
                    pending.append((leaf.args[0], weight))
                else:
                    yield from self._factors(leaf, weight)
            yield self._rows(linear, slice(0, 1)), self._rows({_ONE: Doubled(1.0)}, slice(0, 1))

    def _factors(self, product: Node, weight: Doubled) -> Iterator[tuple[Floats, Floats]]:
        forms = {arg: self.leaves(arg) for arg in dict.fromkeys(product.args)}
        left, right = sorted([forms[product.args[0]], forms[product.args[-1]]], key=len)
        left = {node: coefficient.times(weight) for node, coefficient in left.items()}
        step = max(_BATCH // len(self.columns), 1)
        for start in range(0, product.rows, step):
            part = slice(start, min(start + step, product.rows))
            yield self._rows(left, part), self._rows(right, part)

    def _rows(self, form: Weights, part: slice) -> Floats:
        rows = np.zeros((3, part.stop - part.start, len(self.columns)))
        for node, coefficient in form.items():
            for plane, field in zip(rows, coefficient, strict=True):
                plane[:, self.columns[node]] = field[part] if type(field) is np.ndarray else field
        return rows

    def leaves(self, root: Node) -> Weights:
        """Write `root`, in each of its rows, as a weighted sum of 1, variables, products, and totals of products."""
        leaves: Weights = {}
        weights, queue = {root: Doubled(1.0)}, [-self.ranks[root]]
        while queue:
            node = self.nodes[-heapq.heappop(queue)]
            weight = weights.pop(node)
            passed: list[tuple[Node, Doubled]] = []
            if node.op is CONSTANT:
                _add_to(leaves, _ONE, weight.times(Doubled(node.payload)))
            elif node.op is op.total and self.degrees[node] < 2:
                for leaf, share in self.leaves(node.args[0]).items():
                    _add_to(leaves, leaf, _summed(share, node.args[0].rows).times(weight))
            elif not (passed := self._linear_step(node, weight)):
                _add_to(leaves, node, weight)
            for arg, share in passed:
                if arg not in weights:
                    heapq.heappush(queue, -self.ranks[arg])
                _add_to(weights, arg, share)
        return leaves

    def _linear_step(self, node: Node, weight: Doubled) -> list[tuple[Node, Doubled]]:
        if node.op is op.add:
            return [(arg, weight) for arg in node.args]
        if node.op is op.negative:
            return [(node.args[0], weight.negated())]
        if node.op is op.divide:
            return [(node.args[0], weight.times(reciprocal(node.args[1].payload)))]
        if node.op is op.multiply:
            for scale, arg in node.args, node.args[::-1]:
                if scale.op is CONSTANT:
                    return [(arg, weight.times(Doubled(scale.payload)))]
        return []


def _summed(weight: Doubled, rows: int) -> Doubled:
    return weight if rows == 1 else Doubled(*[field + np.zeros(rows) for field in weight]).total()


def _add_to(weights: Weights, node: Node, weight: Doubled) -> None:
    weights[node] = weights[node].plus(weight) if node in weights else weight


def _contract_all(pairs: list[tuple[Floats, Floats]]) -> Doubled:
    return contract(*[Doubled(*np.concatenate(side, axis=1)) for side in zip(*pairs, strict=True)])
