"""Truth values, which are nodes that are 0 or 1."""

from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, constant

TRUE, FALSE = constant(1.0), constant(0.0)


def negation(truth: Node) -> Node:
    return negated(truth) or 1 - truth


def negated(truth: Node) -> Node | None:
    """The truth value of which this one is the negation, if it has that form."""
    if truth.op is op.add and truth.args[0] is TRUE and truth.args[1].op is op.negative:
        return truth.args[1].args[0]
    return None


def conjunction(guard: Node, truth: Node) -> Node:
    """Logical and, where `truth` need be defined only if `guard` holds."""
    return truth if guard is TRUE or guard is truth else guard if truth is TRUE else op.where(guard, truth, 0.0)


def disjunction(a: Node, b: Node) -> Node:
    return b if a is FALSE or a is b else a if b is FALSE else op.any_of(a, b)
