"""Splitting a density into factors, or a log-density into terms, that share no variable.

The parts multiply or add up to the whole, sign included, and one of them is undefined wherever the whole is.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from hatbox.graph import operations as op
from hatbox.graph.conditions import Clause, clauses, unless_filled
from hatbox.graph.logic import negated
from hatbox.graph.nodes import CONSTANT, Node, Operation, constant, transform, walk
from hatbox.graph.program import Ranges
from hatbox.graph.quadratic import plain_square

T = TypeVar("T")
#: Expressions with no variable in common, each under the set of its variables, as the bits of an integer.
Parts = dict[int, Node]

# Deeper than this, an expression is left whole. That is just as right, and keeps clear of Python's recursion limit.
_DEEPEST = 100
_MOST_SHARED = 64  # operands of a chain in which common ones are looked for


class Block(NamedTuple):
    coordinates: tuple[int, ...]
    root: Node


class Separation(NamedTuple):
    blocks: list[Block]
    #: Whether a logarithm or root was shared out among several factors of unknown sign. That is right if every block
    #: is then defined. If one is not, the whole may still be.
    presumed: bool


def separate(root: Node, variables: Sequence[Node], ranges: Ranges, *, is_log: bool, presume: bool) -> Separation:
    """The finest blocks that the form of the graph shows. Every coordinate is in one, in order of their first."""
    splitter = _Splitter(transform(root, _hoist), variables, ranges, presume)
    parts = splitter.split(op.add if is_log else op.multiply, splitter.root, 0)
    if len(parts) == 1:
        parts = {splitter.masks[splitter.root]: root}
    unused = [1 << i for i in range(len(variables)) if not splitter.masks[splitter.root] >> i & 1]
    parts = _joined(op.add if is_log else op.multiply, [*parts.items(), *[(i, constant(1.0 - is_log)) for i in unused]])
    blocks = [Block(tuple(i for i in range(mask.bit_length()) if mask >> i & 1), part) for mask, part in parts.items()]
    return Separation(sorted(blocks, key=lambda block: block.coordinates), splitter.presumed)


class _Splitter:
    def __init__(self, root: Node, variables: Sequence[Node], ranges: Ranges, presume: bool) -> None:
        self.root, self.ranges, self.presume, self.presumed = root, ranges, presume, False
        self.masks = {variable: 1 << i for i, variable in enumerate(variables)}
        self.uses = Counter(arg for node in walk([root]) for arg in node.args)
        self.known: dict[tuple[Operation, Node], Parts] = {}

    def mask(self, root: Node) -> int:
        if root not in self.masks:
            for node in walk([root], skip=self.masks):
                self.masks[node] = functools.reduce(int.__or__, [self.masks[arg] for arg in node.args], 0)
        return self.masks[root]

    def split(self, chain: Operation, node: Node, depth: int) -> Parts:
        """Parts whose sum or product, as `chain` says, is `node`."""
        if (chain, node) not in self.known:
            parts = None
            if self.mask(node).bit_count() > 1 and depth < _DEEPEST:
                if node.op is chain:
                    pieces = [self.split(chain, each, depth + 1) for each in self._operands(node)]
                    parts = _joined(chain, [item for piece in pieces for item in piece.items()])
                else:
                    parts = (self._terms if chain is op.add else self._factors)(node, depth + 1)
            self.known[chain, node] = parts if parts and len(parts) > 1 else {self.mask(node): node}
        return self.known[chain, node]

    def _operands(self, chain: Node) -> list[Node]:
        operands, pending = [], list(chain.args)
        while pending:
            node = pending.pop()
            if node.op is chain.op and self.uses[node] <= 1 and self.mask(node).bit_count() > 1:
                pending += node.args
            else:
                operands.append(node)
        return operands[::-1]

    def _terms(self, node: Node, depth: int) -> Parts | None:
        first, last = node.args[0], node.args[-1]
        if node.op is op.negative or (node.op in (op.multiply, op.divide) and _is_scale(last)):
            return _each(lambda term: node.with_args(term, *node.args[1:]), self.split(op.add, first, depth))
        if node.op is op.multiply and _is_scale(first):
            return _each(first.__mul__, self.split(op.add, last, depth))
        if node.op is op.total:
            terms = self.split(op.add, first, depth)
            return _each(lambda term: op.total(term) if term.rows > 1 else first.rows * term, terms)
        if node.op is op.log_size:
            return _each(node.op, self.split(op.multiply, first, depth))
        if node.op in (op.log, op.log2, op.log10):
            return _each(node.op, self._unsigned_factors(first, depth))
        if (square := plain_square(node)) is not node and self.ranges.never_negative(square):
            return self.split(op.add, square, depth)
        return self._choice(op.add, node, -math.inf, depth) or self._choice(op.add, node, math.inf, depth)

    def _factors(self, node: Node, depth: int) -> Parts | None:
        first, last = node.args[0], node.args[-1]
        if node.op is op.exp:
            return _each(op.exp, self.split(op.add, first, depth))
        if node.op is op.raised and first.op is CONSTANT and first.rows == 1 and first.payload > 0:
            return _each(first.__pow__, self.split(op.add, last, depth))
        if node.op is op.absolute or (node.op is op.power and node.payload.is_integer()):
            return _each(node.with_args, self.split(op.multiply, first, depth))
        if node.op is op.power:
            return _each(node.with_args, self._unsigned_factors(first, depth))
        if node.op is op.negative:
            return _joined(op.multiply, [*self.split(op.multiply, first, depth).items(), (0, constant(-1.0))])
        if node.op is op.divide:
            below = _each(lambda factor: 1 / factor, self.split(op.multiply, last, depth))
            return _joined(op.multiply, [*self.split(op.multiply, first, depth).items(), *below.items()])
        if node.op is op.add and (product := _common_part(op.multiply, first, last, op.add)):
            return self.split(op.multiply, product, depth)
        if node.op is op.positive or _is_negated_truth(node):
            return _under(clauses(node, True), {0: constant(1.0)}, 0.0, op.multiply, self.mask)
        return self._choice(op.multiply, node, 0.0, depth)

    def _choice(self, chain: Operation, node: Node, fill: float, depth: int) -> Parts | None:
        if not (found := unless_filled(node, fill)):
            return None
        return _under(found[0], self.split(chain, found[1], depth), fill, chain, self.mask)

    def _unsigned_factors(self, node: Node, depth: int) -> Parts:
        """Factors of which one is negative only if their product is."""
        factors = dict(self.split(op.multiply, node, depth))
        doubtful = [mask for mask, factor in factors.items() if not self.ranges.never_negative(factor)]
        negative = [mask for mask in doubtful if self.ranges.never_negative(-factors[mask])]
        unknown = [mask for mask in doubtful if mask not in negative]
        if len(unknown) > 1 and not self.presume:
            return {}
        self.presumed |= len(unknown) > 1
        for mask in negative + (unknown or negative)[: len(negative) % 2]:
            factors[mask] = -factors[mask]
        return factors


def _is_scale(node: Node) -> bool:
    """Whether a sum may be multiplied or divided by this term by term."""
    return node.op is CONSTANT and (node.rows > 1 or 0 < abs(node.payload) < math.inf)


def _is_negated_truth(node: Node) -> bool:
    """Whether this is ``1 - truth``, for a chain of comparisons joined by "or"."""
    return bool(negated(node)) and all(truth.op in (op.positive, op.zero) for truth, _ in clauses(node, True))


def _each(function: Callable[[Node], Node], parts: Parts) -> Parts:
    return {mask: function(part) for mask, part in parts.items()}


def _grouped(items: Iterable[tuple[int, T]]) -> dict[int, list[T]]:
    """Gather, in their order, the items that are linked by shared variables. Constants join the first group."""
    items = list(items)
    groups: set[int] = set()
    covered = 0
    for mask in {mask for mask, _ in items if mask}:
        linked = {group for group in groups if group & mask} if mask & covered else set()
        groups -= linked
        groups.add(mask | sum(linked))
        covered |= mask
    homes = {0: min(groups, default=0)} | {group: group for group in groups}
    grouped: dict[int, list[T]] = {}
    for mask, item in items:
        if mask not in homes:
            homes[mask] = next(group for group in groups if group & mask)
        grouped.setdefault(homes[mask], []).append(item)
    return grouped


def _joined(chain: Operation, items: Iterable[tuple[int, Node]]) -> Parts:
    return {mask: functools.reduce(chain, nodes) for mask, nodes in _grouped(items).items()}


def _under(guards: list[Clause], parts: Parts, fill: float, chain: Operation, mask_of: Callable[[Node], int]) -> Parts:
    """Give each part the clauses on its own variables: it is `fill` unless they hold."""
    items: list[tuple[int, Node | Clause]] = [*parts.items(), *[(mask_of(each[0]), each) for each in guards[::-1]]]
    result = {}
    for mask, group in _grouped(items).items():
        node = constant(0.0 if chain is op.add else 1.0)
        for item in group:
            if isinstance(item, Node):
                node = chain(node, item)
            else:
                node = op.where(item[0], node, fill) if item[1] else op.where(item[0], fill, node)
        result[mask] = node
    return result


def _hoist(node: Node) -> Node:
    """Take out of a choice what both its branches have, since `if` statements in a row are traced as a tree."""
    if node.op is not op.where:
        return node
    condition, a, b = node.args
    choose = functools.partial(op.where, condition)
    if a.op is b.op is op.exp:
        return op.exp(_hoist(choose(a.args[0], b.args[0])))
    return _common_part(op.multiply, a, b, choose) or _common_part(op.add, a, b, choose) or node


def _common_part(chain: Operation, a: Node, b: Node, combine: Callable[[Node, Node], Node]) -> Node | None:
    """Rewrite ``combine(c * p, c * q)`` as ``c * combine(p, q)``, and likewise for a chain of sums."""
    left, right = _counted(chain, a), _counted(chain, b)
    common = Counter({node: count for node, count in (left & right).items() if node.op is not CONSTANT})
    if not common:
        return None
    neutral = constant(0.0 if chain is op.add else 1.0)
    rest = combine(*[functools.reduce(chain, (side - common).elements(), neutral) for side in (left, right)])
    return functools.reduce(chain, common.elements(), rest)


def _counted(chain: Operation, root: Node) -> Counter[Node]:
    operands: list[Node] = []
    pending = [root]
    while pending and len(operands) + len(pending) < _MOST_SHARED:
        node = pending.pop()
        if node.op is chain:
            pending += node.args[::-1]
        elif node.op is op.negative and chain is op.multiply:
            pending += node.args[0], constant(-1.0)
        else:
            operands.append(node)
    return Counter(operands + pending)
