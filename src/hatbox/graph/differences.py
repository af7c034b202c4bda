"""Second formulas for differences that cancel along a whole tail, where no local coordinate can help.

In intervals ``cdf(k + 1) - cdf(k)`` never falls below 1e-16, and so seems to hold endless mass. By the mean value
theorem it is the slope of cdf somewhere between k and k + 1. And ``1 - p**5`` and ``log(p)`` follow from ``1 - p``.
"""

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import CONSTANT, Node, Operation, constant, substitute, transform, variable, walk
from hatbox.graph.rewriting import avoid_cancellation, complement
from hatbox.graph.special.gamma import polygamma

_HOLE = variable("<hole>")
_ONE = constant(1.0)
_DEEPEST = 40
# Multiples of one number count as close within this ratio. Intervals can tell others apart unaided.
_CLOSE = 0.02


def sharpen_differences(root: Node, *, is_log: bool) -> Node:
    """Give each such difference in a density or log-density its second formula."""
    if not any(_sides(node) or node.op is op.log for node in walk([root])):
        return root

    def sharpen(node: Node) -> Node:
        better = None
        if sides := _sides(node):
            better = _difference(*sides)
        elif node.op is op.log and not is_log and (deficit := _deficit(node.args[0])) is not None:
            better = op.log1p(-deficit)
        return node if better is None else op.either(node, better)

    return transform(root, sharpen)


def _sides(node: Node) -> tuple[Node, Node] | None:
    """The a and b of ``a - b``."""
    if node.op is op.add:
        for a, b in node.args, node.args[::-1]:
            if b.op is op.negative:
                return a, b.args[0]
    return None


def _difference(a: Node, b: Node, depth: int = 0) -> Node | None:
    if a is _ONE:
        return _deficit(b)
    if a.op is polygamma:  # see gamma_ratios
        return None
    pairs: dict[tuple[Node, Node], Node] = {}
    if (template := _template(a, b, pairs, {})) is not None and pairs:
        ((ends, gap),) = pairs.items()
        return gap * _mean(substitute(differentiate(template, _HOLE), {_HOLE: op.between(*ends)}))
    # Tracing drops a test of the support where it cannot fail, which may be on one side alone.
    if depth < 4 and op.where in (a.op, b.op):
        condition, *branches = (a if a.op is op.where else b).args
        cases = [(each, b) if a.op is op.where else (a, each) for each in branches]
        found = [_difference(*case, depth + 1) for case in cases]
        if any(found):
            return op.where(condition, *[better or p - q for better, (p, q) in zip(found, cases, strict=True)])
    return None


def _mean(slope: Node) -> Node:
    """Unknown where the slope may change sign: across a kink or a pole, the mean is none of its values."""
    return slope * (1 + op.jump(op.positive(slope) * op.positive(-slope)))


def _template(
    a: Node, b: Node, pairs: dict[tuple[Node, Node], Node], known: dict[tuple[Node, Node], Node | None], depth: int = 0
) -> Node | None:
    """A function of `_HOLE` that gives `a` and `b` at two close arguments, which go in `pairs` with their gap."""
    if a is b:
        return a
    if (a, b) not in known:
        known[a, b] = None
        if (gap := _gap(a, b)) is not None:
            known[a, b] = _HOLE if pairs.setdefault((a, b), gap) and len(pairs) == 1 else None
        elif a.args and a.op is b.op and a.payload == b.payload and not a.op.reduces and depth < _DEEPEST:
            args = [_template(p, q, pairs, known, depth + 1) for p, q in zip(a.args, b.args, strict=True)]
            known[a, b] = a.with_args(*filter(None, args)) if all(args) else None
    return known[a, b]


def _gap(a: Node, b: Node) -> Node | None:
    """``a - b`` without cancellation, if they are one number plus two constants, or times two close ones.

    The same may hold of their squares, as in ``sqrt(1 + x**2) - x``.
    """
    if _is_root(a) != _is_root(b) and (gap := _gap(*[each.args[0] if _is_root(each) else each**2 for each in (a, b)])):
        return gap / (a + b)
    for kind, neutral in (op.add, constant(0.0)), (op.multiply, _ONE), (op.divide, _ONE):
        for base, p in _readings(a, kind, neutral):
            for other, q in _readings(b, kind, neutral):
                if base is not other or base.op is CONSTANT:
                    continue
                if kind is op.add:
                    return gap if np.isfinite((gap := p - q).payload).all() else None
                if p.rows == q.rows == 1 and abs(p.payload - q.payload) < _CLOSE * abs(p.payload):
                    return (p - q) * base if kind is op.multiply else (q - p) / q * a
    return None


def _is_root(node: Node) -> bool:
    return node.op is op.power and node.payload == 0.5


def _readings(node: Node, kind: Operation, neutral: Node) -> list[tuple[Node, Node]]:
    """The ways to see a node as ``kind(base, constant)``."""
    orders = [] if node.op is not kind else [node.args] if kind is op.divide else [node.args, node.args[::-1]]
    return [(node, neutral), *[(base, number) for base, number in orders if number.op is CONSTANT]]


def _deficit(y: Node, depth: int = 0) -> Node | None:
    """``1 - y``, in a form that stays accurate as y tends to 1 in a tail."""
    if depth > _DEEPEST or not y.args:
        return None
    first, last = y.args[0], y.args[-1]
    if y.op is op.negative:
        return complement(1.0, first)
    if y.op is op.multiply and first.op is CONSTANT and last.op is op.multiply and (first * last.args[0]) is _ONE:
        return _deficit(last.args[1], depth + 1)
    if y.op is op.add and first.is_constant(0.5):
        plain = 0.5 - last
        return None if plain.op is not op.add or (better := avoid_cancellation(plain)) is plain else better
    if y.op is op.add:
        return _excess(y)
    if y.op is op.either:
        return _deficit(first, depth + 1)
    if y.op is op.where:
        found = [_deficit(branch, depth + 1) for branch in y.args[1:]]
        branches = [each or 1 - branch for each, branch in zip(found, y.args[1:], strict=True)]
        return op.where(first, *branches) if any(found) else None
    if y.op is op.power and (inner := _deficit(first, depth + 1)) is not None:
        return op.where(op.positive(first), -op.expm1(y.payload * op.log1p(-inner)), 1 - y)
    if y.op is op.divide and (gap := _gap(last, first)) is not None:
        return gap / last
    if y.op is op.divide and first is _ONE and (inner := _deficit(last, depth + 1)) is not None:
        return -inner / last
    return complement(-1.0, y)


def _excess(y: Node) -> Node | None:
    """``1 - y`` for a y written as 1 plus a function, which may fade in a tail."""
    others = [other for one, other in (y.args, y.args[::-1]) if one is _ONE] if y.op is op.add else []
    return -others[0] if others and others[0].args else None
