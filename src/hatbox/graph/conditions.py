"""Taking a condition apart into the simpler ones that must all hold."""

import math

from hatbox.graph import operations as op
from hatbox.graph.logic import negated
from hatbox.graph.nodes import CONSTANT, Node, constant, walk

#: A truth value, and whether it is to be true.
Clause = tuple[Node, bool]


def clauses(condition: Node, wanted: bool) -> list[Clause]:
    """Clauses that all hold exactly where `condition` is as wanted, in the order in which they are tested."""
    found: list[Clause] = []
    pending, seen = [(condition, wanted)], set()
    while pending:
        if (clause := pending.pop()) not in seen:
            seen.add(clause)
            if parts := _parts(*clause):
                pending += parts[::-1]
            else:
                found.append(clause)
    return found


def unless_filled(node: Node, fill: float) -> tuple[list[Clause], Node] | None:
    """For a choice between `fill` and something else: the clauses under which it is the other, and that other."""
    if node.op is op.where:
        condition, a, b = node.args
        if b.is_constant(fill) or a.is_constant(fill):
            return (clauses(condition, True), a) if b.is_constant(fill) else (clauses(condition, False), b)
    return None


def without_guards(root: Node) -> tuple[Node, list[Clause]]:
    """Take out the conditions that, where they fail, make one term of a sum -inf."""
    bare: dict[Node, Node] = {}
    # The clauses under which each node is finite, and the sign of its infinity elsewhere.
    guards: dict[Node, tuple[dict[Clause, None], int]] = {}
    for node in walk([root]):
        found, inner = _own_guards(node)
        if inner is None:
            found = [(guards[arg][0], guards[arg][1] * slope_sign(node, arg)) for arg in node.args if arg in guards]
        elif inner in guards:
            found.append(guards[inner])
        signs = {sign for _, sign in found}
        if signs in ({1}, {-1}):
            bare[node] = bare.get(inner, inner) if inner else node.with_args(*[bare.get(a, a) for a in node.args])
            guards[node] = found[0][0] if len(found) == 1 else found[0][0] | found[1][0], signs.pop()
    return (bare[root], list(guards[root][0])) if root in guards and guards[root][1] < 0 else (root, [])


def _own_guards(node: Node) -> tuple[list[tuple[dict[Clause, None], int]], Node | None]:
    for sign in -1, 1:
        if found := unless_filled(node, sign * math.inf):
            return [(dict.fromkeys(found[0]), sign)], found[1]
    if node.op in (op.log_size, op.log1p):
        needed = clauses(node.args[0] if node.op is op.log_size else 1 + node.args[0], True)
        if all(truth.op is op.positive for truth, _ in needed):
            return [(dict.fromkeys(needed), -1)], constant(0.0)
    return [], None


def slope_sign(node: Node, arg: Node) -> int:
    """Whether a node rises or falls with an argument, if it is linear in that; otherwise 0."""
    if node.op in (op.add, op.total, op.negative):
        return -1 if node.op is op.negative else 1
    other = node.args[-1 if arg is node.args[0] else 0]
    scaled = node.op is op.multiply or (node.op is op.divide and arg is node.args[0])
    return int(other.payload > 0) - int(other.payload < 0) if scaled and other.op is CONSTANT and other.rows == 1 else 0


def _parts(truth: Node, wanted: bool) -> list[Clause]:
    if opposite := negated(truth):
        return [(opposite, not wanted)]
    if truth.op is op.multiply and wanted:
        return [(arg, True) for arg in truth.args]
    if truth.op is op.where:
        condition, a, b = truth.args
        if b.is_constant(not wanted):
            return [(condition, True), (a, wanted)]
        if a.is_constant(not wanted):
            return [(condition, False), (b, wanted)]
    return _under_maximum(truth.args[0], wanted) if truth.op is op.positive else []


def _under_maximum(margin: Node, wanted: bool) -> list[Clause]:
    """A maximum is below a limit, as a size is, where each of its candidates is."""
    rising, offset = True, 0.0
    if margin.op is op.add and (fixed := [arg.op is CONSTANT and arg.rows == 1 for arg in margin.args]).count(True):
        offset, margin = margin.args[fixed.index(True)].payload, margin.args[fixed.index(False)]
    if margin.op is op.negative:
        rising, margin = False, margin.args[0]
    if rising == wanted or margin.op not in (op.maximum, op.absolute):
        return []
    candidates = margin.args if margin.op is op.maximum else (margin.args[0], -margin.args[0])
    return [(op.positive((each if rising else -each) + offset), wanted) for each in candidates]
