"""Where an expression is defined, and where NumPy would give NaN.

Isolated points such as 0/0 carry no mass and do not count.
"""

from typing import NamedTuple

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, as_node, constant, walk

#: Only through these can a formula be exactly zero over a stretch.
FLAT = (op.maximum, op.where, op.floor, op.positive, op.piecewise)
_ALWAYS = constant(1.0)


class Requirement(NamedTuple):
    """`node` is defined unless `margin` is negative where `guard` is true."""

    node: Node
    margin: Node
    guard: Node

    @property
    def slack(self) -> Node:
        """One number that is negative exactly where the requirement fails."""
        return -op.greatest(-op.where(self.guard, self.margin, 1.0))


def requirements(root: Node) -> list[Requirement]:
    """List what must hold for `root` to be defined, innermost first. A branch counts only where it is taken."""
    found = [Requirement(node, _margin(node), guard) for node, guard in guarded(root)]
    return [each for each in found if each.margin.op is not CONSTANT or np.any(each.margin.payload < 0)]


def guarded(root: Node) -> list[tuple[Node, Node]]:
    """Each node, innermost first, with the truth value that says where `root` needs it."""
    guards, nodes = {root: _ALWAYS}, walk([root])
    for node in reversed(nodes):
        for arg, needed in zip(node.args, _argument_guards(node, guards[node]), strict=True):
            if needed.rows > arg.rows:
                needed = op.greatest(needed)
            before = guards.get(arg, needed)
            guards[arg] = (
                _ALWAYS if _ALWAYS in (before, needed) else needed if before is needed else op.any_of(before, needed)
            )
    return [(node, guards[node]) for node in nodes]


def is_defined(root: Node) -> Node:
    """A truth value, with as many rows as `root` if they differ in it."""
    defined: dict[Node, Node] = {}
    for node in walk([root]):
        args = [defined[arg] for arg in node.args]
        if node.op is op.where:
            args = [args[0], op.where(node.args[0], *args[1:])]
        result = op.at_least(margin, 0.0) if (margin := _margin(node)) is not _ALWAYS else _ALWAYS
        for each in args:
            if each is not _ALWAYS:
                result = op.both(result, -op.greatest(-each) if node.op.reduces else each)
        defined[node] = result
    return defined[root]


def _margin(node: Node) -> Node:
    if node.op is CONSTANT and np.any(missing := np.isnan(node.payload)):
        return constant(np.where(missing, -1.0, 1.0))
    return as_node(node.op.margin(node, *node.args)) if node.op.margin else _ALWAYS


def _argument_guards(node: Node, guard: Node) -> list[Node]:
    if node.op is op.where:
        condition = node.args[0]
        return [guard, op.both(guard, condition), op.both(guard, 1 - condition)]
    return [guard] * len(node.args)
