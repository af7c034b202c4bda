"""Where an expression is defined, and where NumPy would give NaN.

Isolated points such as 0/0 carry no mass and do not count.
"""

from typing import NamedTuple

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.logic import TRUE
from hatbox.graph.nodes import CONSTANT, Node, as_node, constant, walk

#: Only through these can a formula be exactly zero over a stretch.
FLAT = (op.maximum, op.where, op.floor, op.positive, op.piecewise)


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
    found = [Requirement(node, margin_of(node), guard) for node, guard in guarded(root)]
    return [each for each in found if each.margin.op is not CONSTANT or np.any(each.margin.payload < 0)]


def guarded(root: Node) -> list[tuple[Node, Node]]:
    """Each node, innermost first, with the truth value that says where `root` needs it."""
    guards, nodes = {root: TRUE}, walk([root])
    for node in reversed(nodes):
        for arg, needed in zip(node.args, _argument_guards(node, guards[node]), strict=True):
            if needed.rows > arg.rows:
                needed = op.greatest(needed)
            before = guards.get(arg, needed)
            guards[arg] = (
                TRUE if TRUE in (before, needed) else needed if before is needed else op.any_of(before, needed)
            )
    return [(node, guards[node]) for node in nodes]


def margin_of(node: Node) -> Node:
    """A number that is negative exactly where a node is undefined although its arguments are defined."""
    if node.op is CONSTANT and np.any(missing := np.isnan(node.payload)):
        return constant(np.where(missing, -1.0, 1.0))
    return as_node(node.op.margin(node, *node.args)) if node.op.margin else TRUE


def _argument_guards(node: Node, guard: Node) -> list[Node]:
    if node.op is op.where:
        condition = node.args[0]
        return [guard, op.both(guard, condition), op.both(guard, 1 - condition)]
    return [guard] * len(node.args)
