"""What a row must prove of numbers that are free of x, and that its log-density does not show.

Intervals pass over an argument outside a function's domain, and take ``0 * inf`` for zero. So they would make some
number of anything, where floats give NaN.
"""

from collections.abc import Iterable

import numpy as np

from hatbox.bounds.validity import open_conditions
from hatbox.family.terms import summands
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, VARIABLE, Node, walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST

#: The operations whose result changes only by jumps.
STEPS = frozenset({op.floor, op.positive, op.zero})
_ARITHMETIC = frozenset({op.add, op.negative, op.multiply, op.divide})
# A term that is bounded for parameters up to this size is taken to have no pole beyond it.
_LARGE = 1e100
# Relative to the number.
_WIDEST_ENCLOSURE = 1e-9


def variables(*roots: Node) -> list[Node]:
    return [node for node in walk(roots) if node.op is VARIABLE]


def finite_parts(dropped: Node, limits: Iterable[Node]) -> list[Node]:
    """Numbers that are finite only if a constant term is. Were it not, the density would be zero or infinite.

    A part with no pole is spared, and its parameters stand for it. Those in the `limits` of x may well be infinite.
    """
    bounded, limiting = Ranges(dict.fromkeys(variables(dropped), iv.span(-_LARGE, _LARGE))), set(variables(*limits))
    finite = []
    for part in (weight * each for each, weight in summands(dropped).items()):
        spared = np.isfinite(bounded[part]).all() and limiting.isdisjoint(variables(part))
        finite += variables(part) if spared else [part]
    return finite


def defined(root: Node) -> list[Node]:
    """The slacks for every function in a graph to have its argument in its domain."""
    ranges = Ranges(dict.fromkeys(variables(root), iv.span(-np.inf, np.inf)))
    return [each.slack for each in open_conditions(root, ranges, is_log=True)]


def pinned(numbers: Iterable[Node]) -> tuple[Node, ...]:
    """The slacks for numbers to be defined, and so well enclosed that either bound may stand for them."""
    slacks = []
    for number in numbers:
        slacks += defined(number)
        for node in walk([number]):
            if node.op is op.multiply and not any(arg.op is CONSTANT for arg in node.args):
                slacks.append(-op.greatest(op.zero(node) * _is_infinite(op.maximum(*map(abs, node.args)))))
            if node.op in STEPS:
                slacks.append(-op.greatest(abs(op.jump(node))))
        if number.args and (number.op not in _ARITHMETIC or any(arg.args for arg in number.args)):
            width = abs(number - 0.5 * (2 * number))  # intervals do not see that the two are one number
            slacks.append(op.where(_is_infinite(abs(number)), 0.0, _WIDEST_ENCLOSURE * abs(number) - width))
    return tuple(slacks)


def _is_infinite(size: Node) -> Node:
    return op.greater(size, LARGEST)
