"""Sums whose terms overflow or cancel far from zero.

The log form of ``exp(-x) * sinh(x) / x**2`` is ``-x + abs(x) + ...``. At 1e300 the rounding of that sum is greater than
all the rest. On one side of zero, though, each absolute value and maximum is a plain term, and terms can be collected.
"""

from fractions import Fraction
from typing import TypeAlias

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, constant, transform
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv

#: A sum of multiples of nodes. Exact fractions let equal multiples cancel completely.
Combination: TypeAlias = dict[Node, Fraction]
_DEEPEST = 40
_MOST_VISITS = 500
# Signs may be settled right from zero, or only beyond any likely shift of x.
_THRESHOLDS = (0.0, 1e12)


def linear_terms(root: Node) -> Combination:
    return _Collector(None).expand(root)


def nest_powers(root: Node, x: Node) -> Node:
    """Horner's rule for the powers of `x` in a sum. Far out, ``x**2 - x**4`` is inf - inf, but its factors are not."""
    terms = linear_terms(root)
    degrees = {term: 1.0 if term is x else term.payload for term in terms if terms[term] and _is_monomial(term, x)}
    if len(degrees) < 2 or not _are_floats(terms):
        return root
    monomials = sorted(degrees, key=degrees.__getitem__, reverse=True)
    nested = constant(0.0)
    for term, lower in zip(monomials, [*map(degrees.__getitem__, monomials[1:]), 0.0], strict=True):
        nested = (nested + float(terms.pop(term))) * x ** (degrees[term] - lower)
    return joined(terms) + nested


def _is_monomial(node: Node, x: Node) -> bool:
    return node is x or (node.op is op.power and node.args[0] is x and node.payload > 0 and node.payload.is_integer())


def collect_far_terms(root: Node, x: Node) -> Node:
    """Give `root` a second formula, with like terms collected, on each side where it has any."""
    result = root
    plain = transform(root, _without_anchor)
    for side in 1.0, -1.0:
        found = 0
        for threshold in _THRESHOLDS:
            collector = _Collector(Ranges({x: iv.multiply(iv.point(side), iv.span(threshold, np.inf))}))
            terms = collector.expand(plain)
            if collector.merged > found and _are_floats(terms):
                found = collector.merged
                result = op.either(result, op.where(op.greater(side * x, threshold), joined(terms), root))
    return result


def _without_anchor(node: Node) -> Node:
    return node.args[0] if node.op is op.anchored and node.payload[1] == 0 else node


class _Collector:
    """Expands sums and their multiples and, given `ranges`, the absolute values and maxima that those settle."""

    def __init__(self, ranges: Ranges | None) -> None:
        self.ranges, self.merged, self.visits = ranges, 0, 0

    def expand(self, node: Node, depth: int = 0) -> Combination:
        self.visits += 1
        if node.rows > 1 or depth > _DEEPEST or self.visits > _MOST_VISITS:
            return {node: Fraction(1)}
        if node.op is op.add:
            terms = self.expand(node.args[0], depth + 1)
            for term, multiple in self.expand(node.args[1], depth + 1).items():
                self.merged += term.op is not CONSTANT and terms.get(term, 0) * multiple < 0
                terms[term] = terms.get(term, 0) + multiple
            return terms
        if (scaled := self._as_multiple(node)) is None:
            return {node: Fraction(1)}
        scale, rest = scaled
        return {term: scale * multiple for term, multiple in self.expand(rest, depth + 1).items()}

    def _as_multiple(self, node: Node) -> tuple[Fraction, Node] | None:
        if node.op is op.negative:
            return Fraction(-1), node.args[0]
        if node.op is op.absolute:
            return next(
                ((Fraction(s), node.args[0]) for s in (1, -1) if self._exceeds(float(s) * node.args[0], 0.0)), None
            )
        if node.op is op.log_size and (total := node.args[0]).op is op.add:
            for lead, rest in total.args, total.args[::-1]:
                if (size := abs(lead)).op is op.exp and self._exceeds(size.args[0], 0.0):
                    return Fraction(1), size.args[0] + op.log_size(1 + rest / lead)
        if node.op not in (op.multiply, op.divide, op.maximum, op.logaddexp):
            return None
        for a, b in node.args, node.args[::-1]:
            number = b.op is CONSTANT and np.isfinite(b.payload) and b.payload != 0
            if node.op is op.multiply and number:
                return Fraction(b.payload), a
            if node.op is op.divide and number and b is node.args[1]:
                return 1 / Fraction(b.payload), a
            if node.op is op.maximum and self._exceeds(a, b):
                return Fraction(1), a
            if node.op is op.logaddexp and self.ranges and self._exceeds(a, b) and self.ranges[a][0].min() > -np.inf:
                return Fraction(1), a + op.log1p(op.exp(b - a))
        return None

    def _exceeds(self, a: Node, b: Node | float) -> bool:
        return self.ranges is not None and self.ranges.never_negative(a - b)


def _are_floats(terms: Combination) -> bool:
    return all(1e-300 < abs(each) < 1e300 for each in terms.values() if each)


def joined(terms: Combination) -> Node:
    total = constant(0.0)
    for term, multiple in terms.items():
        total += float(multiple) * term
    return total
