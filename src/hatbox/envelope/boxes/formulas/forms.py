"""The form of a log-density that suits Taylor models: flat sums, with the edge of the support as a plain condition."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from hatbox.arrays import Bools
from hatbox.envelope.boxes.formulas.squares import complete_squares
from hatbox.envelope.boxes.formulas.terms import joined, terms_of
from hatbox.graph import operations as op
from hatbox.graph.conditions import without_guards
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import CONSTANT, Node, constant, substitute, transform, walk
from hatbox.graph.program import Ranges
from hatbox.graph.quadratic import degrees_of
from hatbox.graph.rewriting import complement, simplify
from hatbox.graph.sums import hoist_sums
from hatbox.intervals import arithmetic as iv

_MOST_MARGINS = 12
_ZERO, _NAN = constant(0.0), constant(np.nan)


def taylor_form(root: Node, variables: Sequence[Node], ranges: Ranges, *, is_log: bool) -> Node:
    """The log-density, from a simplified graph that is valid wherever the variables lie in `ranges`."""
    truths: set[Node] = set()

    def rewrite(node: Node) -> Node:
        if _is_truth(node, truths):
            truths.add(node)
        if node.op is op.log_size and node.args[0] in truths:
            return op.where(node.args[0], 0.0, -np.inf)
        return _rewrite(node)

    root = _with_signs_known(transform(simplify(root), _informed), ranges)
    form = transform(log_form(root, ranges, is_log=is_log), rewrite)
    return complete_squares(hoist_sums(form), variables)


def margins(root: Node) -> list[Node]:
    """Expressions that are not negative wherever the log-density is above -inf."""
    tests = [(truth.args[0], wanted) for truth, wanted in without_guards(root)[1] if truth.op is op.positive]
    return [margin if wanted else -margin for margin, wanted in tests if margin.rows == 1][:_MOST_MARGINS]


def _with_signs_known(root: Node, ranges: Ranges) -> Node:
    """Settle the conditions that hold everywhere, even where floats underflow, and open powers of positive numbers."""
    positives: set[Node] = set()

    def rewrite(node: Node) -> Node:
        if node.op is op.raised and (node.args[0] in positives or ranges[node.args[0]][0].min() > 0):
            node = op.exp(node.args[1] * op.log(node.args[0]))
        elif node.op in (op.positive, op.zero):
            if positives.intersection([node.args[0], -node.args[0]]):
                return constant(np.full(node.rows, node.op is op.positive and node.args[0] in positives))
            if iv.is_point(truth := ranges[node]).all():
                return constant(np.broadcast_to(truth[0].ravel(), node.rows))
        elif node.op is op.where and node.args[0].op is CONSTANT and np.ptp(node.args[0].payload) == 0:
            taken = node.args[1 if np.all(node.args[0].payload) else 2]
            node = taken if taken.rows == node.rows else node
        elif node.op is op.log1p and (rest := complement(-1.0, -node.args[0])) and node.args[0].op is op.negative:
            return op.log(rest)
        if _is_positive(node, positives, ranges):
            positives.add(node)
        return node

    return transform(root, rewrite)


def _is_positive(node: Node, positives: set[Node], ranges: Ranges) -> bool:
    if node.op is CONSTANT:
        return bool(np.all((node.payload > 0) & (node.payload < np.inf)))
    if node.op in (op.add, op.multiply, op.divide, op.power, op.total):
        return positives.issuperset(node.args)
    if node.op not in (op.exp, op.logistic):
        return False
    (exponent,) = node.args
    is_polynomial = degrees_of([exponent])[exponent] <= 2 and all(map(_is_finite, walk([exponent])))
    return is_polynomial or bool(np.isfinite(ranges[exponent]).all())


def _is_finite(node: Node) -> bool:
    return node.op is not CONSTANT or bool(np.isfinite(node.payload).all())


def _informed(node: Node) -> Node:
    """In a choice on ``abs(u) < c``, tell the other branch that the size is at least c, and so keep it from a pole."""
    if node.op is not op.where or node.args[0].op is not op.positive or node.args[0].args[0].op is not op.add:
        return node
    condition, near, far = node.args
    limit, size = condition.args[0].args[0], -condition.args[0].args[1]
    if limit.op is not CONSTANT or limit.rows > 1 or size.op is not op.absolute:
        return node
    return op.where(condition, near, substitute(far, {size: op.either(size, op.maximum(size, limit))}))


def _data_together(a: Node, b: Node) -> Node | None:
    """``(x * data) * data`` as ``x * (data * data)``, so that x can leave a sum."""
    for product, data in (a, b), (b, a):
        if product.op is op.multiply and data.op is CONSTANT:
            for x, other in product.args, product.args[::-1]:
                if x.rows == 1 and x.op is not CONSTANT and _is_finite(merged := other * data):
                    return x * merged
    return None


def _is_truth(node: Node, truths: set[Node]) -> bool:
    if node.op is op.add:
        return node.args[0].is_constant(1) and -node.args[1] in truths
    parts = node.args[1:] if node.op is op.where else node.args if node.op is op.multiply else None
    if parts is None:
        return node.op in (op.positive, op.zero)
    return all(part in truths or part.is_constant(0) or part.is_constant(1) for part in parts)


def _rewrite(node: Node) -> Node:
    if node.op is op.power:
        return _power(node.args[0], node.payload)
    if node.op is op.divide and node.args[1].op is not CONSTANT:
        return node.args[0] * _power(node.args[1], -1.0)
    if node.op is op.log_size and node.args[0].op is op.maximum and _ZERO in (args := node.args[0].args):
        return op.where(op.positive(other := args[args[0] is _ZERO]), op.log(other), -np.inf)
    if node.op is op.exp or (node.op is op.multiply and all(arg.op is not CONSTANT for arg in node.args)):
        return node.with_args(*map(_as_log_share, node.args))
    if node.op is op.logaddexp and node.args[0].is_constant(0) and (plain := _without_logarithms(node.args[1])):
        return op.either(op.log1p(plain), node)
    if node.op is op.multiply and node.rows > 1 and (regrouped := _data_together(*node.args)):
        return regrouped
    if node.op is op.where and any(nan := [arg is _NAN for arg in node.args[1:]]):
        # That branch is never taken where there are draws, though an edge of the domain may touch it.
        return node.args[2 if nan[0] else 1]
    if node.op is op.where and _guards_product(*node.args):
        return node.args[2]
    if node.op is op.total and node.args[0].op is op.where and node.args[0].args[0].op is CONSTANT:
        taken, a, b = node.args[0].args
        return _total_of(a, taken.payload > 0) + _total_of(b, ~(taken.payload > 0))
    return node


def _as_log_share(node: Node) -> Node:
    """``a - logaddexp(a, b)`` as ``-logaddexp(0, b - a)``, which is plainly negative."""
    if node.op is not op.add or (whole := -node.args[1]).op is not op.logaddexp:
        return node
    part, parts = node.args[0], [whole]
    while nested := [each for each in parts if each.op is op.logaddexp]:
        parts = [each for each in parts if each not in nested] + [arg for each in nested for arg in each.args]
    return -reduce(op.logaddexp, [each - part for each in parts]) if part in parts else node


def _without_logarithms(exponent: Node) -> Node | None:
    """``exp(2 * log|u| + rest)`` as ``u**2 * exp(rest)``, which is smooth where u is zero, as a residual may be."""
    terms = terms_of(exponent)
    squares = [term for scale, term in terms if scale == 2 and term.op is op.log_size]
    if not squares:
        return None
    return squares[0].args[0] ** 2.0 * op.exp(joined(each for each in terms if each[1] is not squares[0]))


def _power(base: Node, exponent: float) -> Node:
    if base.op is op.exp:
        return op.exp(exponent * base.args[0])
    if base.op is op.power and (exponent.is_integer() or not base.payload.is_integer()):
        return _power(base.args[0], base.payload * exponent)
    if exponent == 2 and base.op is op.absolute:
        return base.args[0] ** 2.0
    scaled = base.op is op.multiply and base.rows > 1 and any(a.rows == 1 and a.op is not CONSTANT for a in base.args)
    # A scale that all the data share can then leave their sum.
    if scaled and exponent in (-2, -1, 2):
        return _power(base.args[0], exponent) * _power(base.args[1], exponent)
    return base**exponent


def _guards_product(condition: Node, a: Node, b: Node) -> bool:
    """Whether this is the choice that makes ``x * log(y)`` zero where x is. Intervals do that by themselves."""
    is_guard = condition.op is op.zero and condition.rows == 1 and a is _ZERO
    return is_guard and b.op is op.multiply and condition.args[0] in b.args


def _total_of(term: Node, chosen: Bools) -> Node:
    """The sum of some of the rows."""
    if term.rows == 1 or not chosen.any():
        return float(chosen.sum()) * term if chosen.any() else constant(0.0)
    nodes = walk([term], skip=(single := {node for node in walk([term]) if node.rows == 1}))
    data = {node: constant(node.payload[chosen]) for node in nodes if not node.args}
    return op.total(substitute(term, {node: node for node in single} | data))
