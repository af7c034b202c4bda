"""What is known of a node while tracing: its range over the domain, and where it is NaN or infinite.

Every answer is remembered, so that asking at each step of a long loop costs no more than the loop.
"""

import functools
from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.definedness import FLAT
from hatbox.graph.nodes import CONSTANT, Node, as_node, constant, walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv

Box: TypeAlias = Mapping[Node, tuple[float, float]]
T = TypeVar("T")
TRUE, FALSE = constant(1.0), constant(0.0)
_KEEP_INFINITY = (op.add, op.negative, op.absolute, op.multiply, op.total)


def derive(root: Node, known: dict[Node, T], rule: Callable[..., T]) -> T:
    """Compute ``rule(node, *results for its arguments)`` from the leaves up, for the nodes not yet `known`."""
    if root not in known:
        for node in walk([root], skip=known):
            known[node] = rule(node, *[known[arg] for arg in node.args])
    return known[root]


def negation(truth: Node) -> Node:
    return inner if (inner := negated(truth)) else 1 - truth


def negated(truth: Node) -> Node | None:
    """The truth value of which this one is the negation, if it has that form."""
    if truth.op is op.add and truth.args[0] is TRUE and truth.args[1].op is op.negative:
        return truth.args[1].args[0]
    return None


def provided(guard: Node, truth: Node) -> Node:
    """Logical and, where `truth` need be defined only if `guard` holds."""
    return truth if guard is TRUE or guard is truth else guard if truth is TRUE else op.where(guard, truth, 0.0)


def either(a: Node, b: Node) -> Node:
    return b if a is FALSE or a is b else a if b is FALSE else op.any_of(a, b)


class Facts:
    def __init__(self, box: Box, discrete: bool = False) -> None:
        self.box, self.discrete = box, discrete
        self._ranges = Ranges({variable: iv.span(*side) for variable, side in box.items()})
        self._defined: dict[Node, Node] = {}
        self._infinite: dict[Node, Node] = {}
        self._stepped: dict[Node, bool] = {}
        self._flat: dict[Node, bool] = {}

    def range(self, node: Node) -> tuple[float, float]:
        """Bounds on all the rows of `node`, wherever in the box it is defined."""
        low, high = self._ranges[node]
        return float(low.min()), float(high.max())

    def is_defined(self, node: Node) -> Node:
        """A truth value, itself defined everywhere, that is false where NumPy gives NaN."""
        return derive(node, self._defined, self._definedness)

    def is_infinite(self, node: Node) -> Node:
        """A truth value for a true infinity, such as the logarithm of zero. Overflow is none."""
        return provided(self.is_defined(node), derive(node, self._infinite, self._infinity))

    def is_stepped(self, node: Node) -> bool:
        """Whether rounding went into a node, so that a single value of it may carry mass."""
        return derive(node, self._stepped, lambda each, *args: any(args) or each.op is op.floor)

    def _definedness(self, node: Node, *args: Node) -> Node:
        if node.op is CONSTANT:
            return constant(~missing) if (missing := np.isnan(node.payload)).any() else TRUE
        if node.op is op.where and not args[1] is args[2] is TRUE:
            args = args[0], op.where(node.args[0], *args[1:])
        defined = TRUE
        for each in args:
            defined = provided(defined, -op.greatest(-each) if node.op.reduces else each)
        if node.op.margin and self.range(margin := as_node(node.op.margin(node, *node.args)))[0] < 0:
            defined = provided(defined, op.at_least(margin, 0.0))
        if node.op in (op.divide, op.multiply) and (indeterminate := self._indeterminate(node)) is not FALSE:
            defined = provided(defined, negation(indeterminate))
        return defined

    def _indeterminate(self, node: Node) -> Node:
        """Where a quotient is 0/0 or a product 0 * inf, if that can happen anywhere that carries mass."""
        if not (self.discrete or derive(node, self._flat, lambda each, *args: any(args) or each.op in FLAT)):
            return FALSE
        if node.op is op.divide:
            cases = [list(map(self._vanishes, node.args))]
        else:
            cases = [
                [self._vanishes(a), derive(b, self._infinite, self._infinity)] for a, b in (node.args, node.args[::-1])
            ]
        return functools.reduce(either, [provided(*case) for case in cases if FALSE not in case], FALSE)

    def _infinity(self, node: Node, *args: Node) -> Node:
        if node.op is CONSTANT:
            return constant(infinite) if (infinite := np.isinf(node.payload)).any() else FALSE
        if node.op is op.where:
            return FALSE if args[1] is args[2] is FALSE else op.where(node.args[0], *args[1:])
        inherited = FALSE
        for each in args:
            inherited = either(inherited, op.greatest(each) if node.op.reduces else each)
        if node.op is op.log:
            return either(inherited, self._vanishes(node.args[0]))
        if node.op is op.divide:
            return either(args[0], provided(self._vanishes(node.args[1]), negation(op.zero(node.args[0]))))
        if node.op is op.power:
            return inherited if node.payload > 0 else self._vanishes(node.args[0])
        if node.op in (op.positive, op.zero):
            return FALSE
        return inherited if inherited is FALSE or node.op in _KEEP_INFINITY else provided(inherited, op.zero(1 / node))

    def _vanishes(self, node: Node) -> Node:
        low, high = self.range(node)
        return op.zero(node) if low <= 0 <= high else FALSE
