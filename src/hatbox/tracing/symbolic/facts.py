"""What is known of a node while tracing: its range over the domain, and where it is NaN or infinite.

Every answer is remembered, so that asking at each step of a long loop costs no more than the loop.
"""

import functools
import math
from collections.abc import Callable, Collection, Mapping
from typing import TypeAlias, TypeVar

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.definedness import FLAT, margin_of
from hatbox.graph.logic import FALSE, TRUE, conjunction, disjunction, negation
from hatbox.graph.nodes import CONSTANT, VARIABLE, Node, constant, walk
from hatbox.graph.program import Ranges
from hatbox.graph.special.gamma import polygamma
from hatbox.intervals import arithmetic as iv

Box: TypeAlias = Mapping[Node, tuple[float, float]]
T = TypeVar("T")
_LOGARITHMS = (op.log, op.log2, op.log10, op.log_size)
_KEEP_INFINITY = (op.add, op.negative, op.absolute, op.multiply, op.total)
_KEEP_WHOLE = (*_KEEP_INFINITY, op.power, op.raised, op.maximum, op.greatest, op.where)
_ALWAYS_WHOLE = (VARIABLE, op.floor, op.positive, op.zero)
#: How far an unbounded domain of whole numbers is taken to carry mass, in asking whether a function outgrows floats.
_FAR = 2**16
_EXACT = 2**53


def _derive(root: Node, known: dict[Node, T], rule: Callable[..., T]) -> T:
    """Compute ``rule(node, *results for its arguments)`` from the leaves up, for the nodes not yet `known`."""
    if root not in known:
        for node in walk([root], skip=known):
            known[node] = rule(node, *[known[arg] for arg in node.args])
    return known[root]


def _near_zero(low: float, high: float) -> tuple[float, float]:
    return min(high, 0) - _FAR if math.isinf(low) else low, max(low, 0) + _FAR if math.isinf(high) else high


def _wholeness(node: Node, *args: bool) -> bool:
    if node.op is CONSTANT:
        return bool(np.all(np.isfinite(node.payload) & (np.floor(node.payload) == node.payload)))
    if node.op is op.power and not (node.payload > 0 and node.payload % 1 == 0):
        return False
    return node.op in _ALWAYS_WHOLE or (node.op in _KEEP_WHOLE and all(args))


class Facts:
    def __init__(self, box: Box, discrete: bool = False, parameters: Collection[Node] = ()) -> None:
        self.box, self.discrete, self.parameters = box, discrete, parameters
        self._ranges = Ranges({variable: iv.span(*side) for variable, side in box.items()})
        self._defined: dict[Node, Node] = {}
        self._infinite: dict[Node, Node] = {}
        self._flat: dict[Node, bool] = {}
        self._varying: dict[Node, bool] = {}
        self._whole: dict[Node, bool] = {}
        self._lossy: dict[Node, bool] = {}

    def range(self, node: Node) -> tuple[float, float]:
        """Bounds on all the rows of `node`, wherever in the box it is defined."""
        low, high = self._ranges[node]
        return float(low.min()), float(high.max())

    def is_defined(self, node: Node) -> Node:
        """A truth value, itself defined everywhere, that is false where NumPy gives NaN."""
        return _derive(node, self._defined, self._definedness)

    def is_infinite(self, node: Node) -> Node:
        """A truth value for a true infinity, such as the logarithm of zero. Overflow is none."""
        return conjunction(self.is_defined(node), self._unbounded(node))

    def has_atoms(self, node: Node) -> bool:
        """Whether a single value of `node` may carry mass: it is a whole number, fixed, or flat over a stretch."""
        if self.discrete or self.is_fixed(node):
            return True
        return _derive(node, self._flat, lambda each, *args: any(args) or each.op in FLAT)

    def is_fixed(self, node: Node) -> bool:
        """Whether it depends on nothing but the parameters of a family, and so has one value in each row."""

        def varies(each: Node, *args: bool) -> bool:
            return any(args) or (each.op is VARIABLE and each not in self.parameters)

        return bool(self.parameters) and not _derive(node, self._varying, varies)

    def is_gamma_pole(self, node: Node) -> Node:
        """A truth value for 0, -1, -2, ..."""
        return FALSE if self.range(node)[0] > 0 else self._vanishes(node + op.maximum(-op.floor(node), 0.0))

    def declare_whole(self, node: Node) -> None:
        """For a count, such as a factorial, whose formula does not show that it is whole."""
        self._whole[node], self._lossy[node] = True, False

    def is_huge(self, node: Node) -> bool:
        """Whether a function of whole numbers passes 2**53 long before they do."""
        return node.op is not VARIABLE and max(map(abs, self._nearby.range(node))) > _EXACT

    def loses_digits(self, node: Node) -> bool:
        """Whether a whole number rests on a difference of two that floats hold only roughly."""
        return self.discrete and self._is_whole(node) and _derive(node, self._lossy, self._cancels)

    @functools.cached_property
    def _nearby(self) -> "Facts":
        return Facts({variable: _near_zero(*side) for variable, side in self.box.items()})

    def _is_whole(self, node: Node) -> bool:
        """Whether Python may have computed it as an int. In a power, that depends on the sign of the exponent."""
        return _derive(node, self._whole, _wholeness)

    def _cancels(self, node: Node, *args: bool) -> bool:
        if not self._is_whole(node) or node.op in _ALWAYS_WHOLE:
            return False
        if node.op is not op.add or any(args):
            return any(args)
        a, b = map(self._nearby.range, node.args)
        return min(a[1], -b[0]) >= _EXACT or min(-a[0], b[1]) >= _EXACT

    def _definedness(self, node: Node, *args: Node) -> Node:
        if node.op is op.where and not args[1] is args[2] is TRUE:
            args = args[0], op.where(node.args[0], *args[1:])
        defined = TRUE
        for each in args:
            defined = conjunction(defined, -op.greatest(-each) if node.op.reduces else each)
        if (margin := margin_of(node)) is not TRUE and self.range(margin)[0] < 0:
            defined = conjunction(defined, op.at_least(margin, 0.0))
        if (indeterminate := self._indeterminate(node)) is not FALSE:
            defined = conjunction(defined, negation(indeterminate))
        return defined

    def _indeterminate(self, node: Node) -> Node:
        """Where a node is 0/0, 0 * inf or inf - inf, if that can happen anywhere that carries mass."""
        if node.op not in (op.add, op.multiply, op.divide) or not self.has_atoms(node):
            return FALSE
        a, b = node.args
        cases: list[tuple[Node, ...]]
        if node.op is op.divide:
            cases = [(self._vanishes(a), self._vanishes(b))]
        elif node.op is op.multiply:
            cases = [
                (self._vanishes(p), infinite)
                for p, q in [(a, b), (b, a)]
                if (infinite := self._unbounded(q)) is not FALSE
            ]
        elif FALSE in (infinite_terms := (self._unbounded(a), self._unbounded(b))):
            cases = []
        else:
            cases = [(*infinite_terms, negation(op.equal(op.positive(a), op.positive(b))))]
        return functools.reduce(
            disjunction, [functools.reduce(conjunction, case) for case in cases if FALSE not in case], FALSE
        )

    def _unbounded(self, node: Node) -> Node:
        """As `is_infinite`, but meaningful only where `node` is defined."""
        return _derive(node, self._infinite, self._infinity)

    def _infinity(self, node: Node, *args: Node) -> Node:
        if node.op is CONSTANT:
            return constant(infinite) if (infinite := np.isinf(node.payload)).any() else FALSE
        if node.op is op.where:
            return FALSE if args[1] is args[2] is FALSE else op.where(node.args[0], *args[1:])
        inherited = FALSE
        for each in args:
            inherited = disjunction(inherited, op.greatest(each) if node.op.reduces else each)
        if node.op in _LOGARITHMS:
            return disjunction(inherited, self._vanishes(node.args[0]))
        if node.op is op.log1p:
            return disjunction(inherited, self._vanishes(1 + node.args[0]))
        if node.op is polygamma:
            return disjunction(inherited, self.is_gamma_pole(node.args[0]))
        if node.op is op.divide:
            return disjunction(args[0], conjunction(self._vanishes(node.args[1]), negation(op.zero(node.args[0]))))
        if node.op is op.power:
            return inherited if node.payload > 0 else self._vanishes(node.args[0])
        if node.op in (op.positive, op.zero):
            return FALSE
        return (
            inherited if inherited is FALSE or node.op in _KEEP_INFINITY else conjunction(inherited, op.zero(1 / node))
        )

    def _vanishes(self, node: Node) -> Node:
        low, high = self.range(node)
        return op.zero(node) if low <= 0 <= high else FALSE
