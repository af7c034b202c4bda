"""Identities that leave a formula's value alone and tighten its enclosure."""

import math
from collections import Counter

from hatbox.graph import operations as op
from hatbox.graph.definedness import requirements
from hatbox.graph.logic import negated
from hatbox.graph.nodes import CONSTANT, Node, Operation, as_node, constant, substitute, transform
from hatbox.graph.rolling import roll

_MOST_FACTORS = 32
_BASES = {op.log2: 2, op.log10: 10}


def simplify(root: Node) -> Node:
    return transform(roll(root), _rewrite)


def assuming(guard: Node, root: Node) -> Node:
    """Rewrite `root` for where `guard` is true, so that its enclosure knows the signs that the guard tests for."""
    facts, pending = {}, [guard]
    while pending:
        node = pending.pop()
        if node.op is op.multiply:
            pending += node.args
        elif node.op is op.positive:
            facts[node.args[0]] = op.maximum(node.args[0], 0.0)
        elif (denied := negated(node)) and denied.op is op.positive:
            facts |= {each: op.maximum(each, 0.0) for each in _opposites(denied.args[0])}
    return substitute(root, facts) if facts else root


def _opposites(node: Node) -> list[Node]:
    """The ways to write ``-node``."""
    a, b = node.args if node.op is op.add else (node, constant(0.0))
    return [-node, -a - b, -b - a]


def _rewrite(node: Node) -> Node:
    if node.op is op.multiply:
        return _collect_powers(node)
    if node.op is op.add:
        return avoid_cancellation(node)
    if node.op is op.divide and (other := _other_part(node)) is not None and other.op is CONSTANT:
        # The second form tends to 1 without a ratio of two large numbers.
        return op.either(node, (1 + other / node.args[0]) ** -1.0)
    if node.op in _BASES:
        # The natural logarithm has the better far field, and the original is exact at powers of its base.
        return op.either(node, op.log(node.args[0]) / math.log(_BASES[node.op]))
    return node


def _collect_powers(product: Node) -> Node:
    """Turn ``-a * x * x`` into ``-a * x**2``: intervals cannot know that two factors are one number."""
    exponents: Counter[Node] = Counter()
    scales: list[tuple[Operation, Node]] = []
    pending, seen = [product], 0
    while pending and seen < _MOST_FACTORS:
        node = pending.pop()
        if node.op is op.multiply:
            pending += node.args
        elif node.op is op.negative:
            pending += constant(-1.0), node.args[0]
        elif node.op is op.divide and node.args[1].op is CONSTANT:
            pending.append(node.args[0])
            scales.append((op.divide, node.args[1]))
        elif node.op is CONSTANT:
            scales.append((op.multiply, node))
        else:
            whole = node.op is op.power and node.payload.is_integer()
            exponents[node.args[0] if whole else node] += int(node.payload) if whole else 1
            seen += 1
    # A factor that cancels must not take with it the places where it is undefined.
    if pending or len(exponents) == seen or any(requirements(base) for base, n in exponents.items() if not n):
        return product
    result = constant(1.0)
    for base, exponent in exponents.items():
        result *= base ** float(exponent)
    # Constants are applied one by one, since their product might overflow.
    for apply, scale in scales:
        result = apply(result, scale)
    return result if result.rows == product.rows else product


def avoid_cancellation(total: Node) -> Node:
    """Rewrite ``1 - exp(x)``, ``1 + erf(x)``, ``tanh(a) - tanh(b)`` and their multiples."""
    (a, first), (b, second) = map(_split_scale, total.args)
    if abs(a) != abs(b):
        return total
    if first.is_constant(1) or second.is_constant(1):
        scale, term = (a, second) if first.is_constant(1) else (b, first)
        better = complement(1.0 if a == b else -1.0, term)
        return total if better is None else scale * better
    if first.op is not second.op or first.op in (op.exp, op.sin, op.cos, op.power, op.divide, op.either):
        return total
    # Two functions that level off: measure both from the limit that they share.
    for sign in 1.0, -1.0:
        left, right = complement(sign, first), complement(-sign if a == b else sign, second)
        if left is not None and right is not None:
            total = op.either(total, sign * a * (left - right))
    return total


def complement(sign: float, y: Node) -> Node | None:
    """``1 + sign * y``, if it has a form free of cancellation."""
    if sign < 0 and y.op is op.power and y.payload == 2:
        below, above = complement(-1.0, y.args[0]), complement(1.0, y.args[0])
        return None if below is None or above is None else below * above
    if y.op is op.either:
        return complement(sign, y.args[0])
    if sign < 0 and y.op is op.divide:
        other = _other_part(y)
        return None if other is None else other / y.args[1]
    result = y.op.complement and y.op.complement(sign, *y.args)
    return None if result is None else as_node(result)


def _other_part(share: Node) -> Node | None:
    """The b of ``a / (a + b)``."""
    part, whole = share.args
    return whole.args[part is whole.args[0]] if whole.op is op.add and part in whole.args else None


def _split_scale(term: Node) -> tuple[float, Node]:
    if term.op is op.negative:
        scale, rest = _split_scale(term.args[0])
        return -scale, rest
    if term.op is CONSTANT and term.rows == 1:
        return term.payload, constant(1.0)
    if term.op is op.multiply:
        for factor, rest in term.args, term.args[::-1]:
            if factor.op is CONSTANT and factor.rows == 1:
                return factor.payload, rest
    return 1.0, term
