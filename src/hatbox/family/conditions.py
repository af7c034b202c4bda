"""What a row must prove of numbers that are free of x, and that its log-density does not show.

Intervals pass over an argument outside a function's domain, and take ``0 * inf`` for zero. So they would make some
number of anything, where floats give NaN.
"""

from collections.abc import Iterable

import numpy as np

from hatbox.bounds.validity import open_conditions
from hatbox.family.terms import dependents, summands
from hatbox.graph import operations as op
from hatbox.graph.definedness import Requirement, guarded
from hatbox.graph.nodes import CONSTANT, VARIABLE, Node, walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST

#: The operations whose result changes only by jumps.
STEPS = frozenset({op.floor, op.positive, op.zero})
_WITHOUT_POLES = frozenset({op.add, op.negative, op.multiply, op.where})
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
    bounded, limiting = _ranges(dropped, _LARGE), set(variables(*limits))
    finite = []
    for part in (weight * each for each, weight in summands(dropped).items()):
        spared = np.isfinite(bounded[part]).all() and limiting.isdisjoint(variables(part))
        finite += variables(part) if spared else [part]
    return finite


def poles(root: Node, x: Node) -> list[Node]:
    """The size of each part that is free of x, and that may be infinite although its parameters are finite."""
    bounded, varying = _ranges(root, _LARGE), dependents(root, x)
    parts = dict.fromkeys(1 / node.args[1] if node.op is op.divide else node for node in walk([root]))
    free = [node for node in parts if node.args and node.op not in _WITHOUT_POLES and varying.isdisjoint(node.args)]
    return [op.greatest(abs(node)) for node in free if not np.isfinite(bounded[node]).all()]


def determinate(root: Node, x: Node) -> list[Node]:
    """The slacks for no quotient that is free of x to be 0/0, wherever the formula needs it."""
    varying = dependents(root, x)
    return [
        Requirement(node, -op.both(*map(op.zero, node.args)), guard).slack
        for node, guard in guarded(root)
        if node.op is op.divide and node not in varying and not any(arg.op is CONSTANT for arg in node.args)
    ]


def defined(root: Node) -> list[Node]:
    """The slacks for every function in a graph to have its argument in its domain."""
    return [each.slack for each in open_conditions(root, _ranges(root, np.inf), is_log=True)]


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


def _ranges(root: Node, size: float) -> Ranges:
    return Ranges(dict.fromkeys(variables(root), iv.span(-size, size)))


def _is_infinite(size: Node) -> Node:
    return op.greater(size, LARGEST)
