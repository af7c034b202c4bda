"""Derivatives in forms whose sign intervals can find on a whole half-line, where a plain one is ``0 * inf``."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from hatbox.bounds.slopes import log_slope
from hatbox.family import terms as sums
from hatbox.family.terms import ONE, ZERO, Terms
from hatbox.graph import operations as op
from hatbox.graph.derivatives import chain_rule
from hatbox.graph.nodes import Node, transform, walk
from hatbox.graph.special.gamma import polygamma, polygamma_gap

Slopes: TypeAlias = dict[Node, Node]


def derivative(root: Node, t: Node, amend: Callable[[Node, Slopes], Node | None] = lambda *_: None) -> Node:
    """As `differentiate`. Given a node and the slopes so far, its own included, `amend` may return a better one."""
    slopes = {t: ONE}
    for node in walk([root]):
        if any(arg in slopes for arg in node.args):
            slopes[node] = chain_rule(node, slopes)
            slopes[node] = _of_power(node, slopes) or _of_softplus(node, slopes) or amend(node, slopes) or slopes[node]
    return slopes.get(root, ZERO)


def first(root: Node, t: Node) -> Node:
    return _enclosable(derivative(root, t, partial(_of_hyperbola, t)), t)


def second(root: Node, t: Node) -> Node:
    """At the kink of ``abs`` or ``maximum`` it is unbounded, but only from above."""
    kinks = {derivative(node, t) for node in walk([root]) if node.op in (op.absolute, op.maximum)}

    def of_kink(node: Node, slopes: Slopes) -> Node | None:
        if node.op is not op.where or node not in kinks:
            return None
        side, *branches = node.args
        return op.where(side, *[slopes.get(each, ZERO) for each in branches]) + abs(op.jump(side))

    return _enclosable(derivative(derivative(root, t), t, of_kink), t, horner=False)


def _of_power(node: Node, slopes: Slopes) -> Node | None:
    if node.op is not op.raised or node.args[1] in slopes or not _never_negative(node.args[0]):
        return None
    base, exponent = node.args
    return exponent * base ** (exponent - 1) * slopes[base]


def _of_softplus(node: Node, slopes: Slopes) -> Node | None:
    if node.op is not op.logaddexp or all(arg in slopes for arg in node.args):
        return None
    fixed, varying = sorted(node.args, key=slopes.__contains__)
    return op.logistic(varying - fixed) * slopes[varying]


def _of_hyperbola(t: Node, node: Node, slopes: Slopes) -> Node | None:
    """``sqrt(c + k * u**2)`` has a slope that levels off."""
    terms = sums.collect(node.args[0], t) if node.op is op.power and node.payload == 0.5 else {}
    c = terms.pop(ONE, ZERO)
    square, k = next(iter(terms.items()), (ONE, ONE))
    if len(terms) != 1 or square.op is not op.power or square.payload != 2 or square.args[0] not in slopes:
        return None
    u = square.args[0]
    level = k * op.sign(u) * (k + c / square) ** -0.5 * slopes[u]
    return op.where(op.positive(op.minimum(k, c)), op.either(slopes[node], level), slopes[node])


def against_log(root: Node, t: Node) -> Node:
    """The slope against log|t|, for t other than zero."""
    return log_slope(transform(root, partial(_power_law_apart, t)), t)


def _power_law_apart(t: Node, node: Node) -> Node:
    """The same number, written so that its leading power of t is a factor or a term of its own."""
    if node.op is op.raised and _never_negative(node.args[0]):
        return op.exp(node.args[1] * op.log(node.args[0]))
    if node.op is polygamma and node.payload == -1:
        return node.with_args(node.args[0] + 1) - op.log_size(node.args[0])
    if node.op is polygamma_gap and node.payload == -1:
        return node.with_args(node.args[0] + 1, node.args[1] - 1) + op.log_size(node.args[0])
    powers = sums.polynomial(node, t)
    if len(powers.keys() - {0.0}) > 1 and all(power.is_integer() for power in powers):
        degree = max(powers)
        return op.either(node, t**degree * sums.join({(1 / t) ** (degree - k): powers[k] for k in powers}))
    return node


def _never_negative(base: Node) -> bool:
    return base.op is op.absolute or (base.op is op.power and base.payload % 2 == 0)


def _enclosable(slope: Node, t: Node, horner: bool = True) -> Node:
    def joined(terms: Terms) -> Node:
        return sums.nested(terms, t) if horner else sums.join(terms)

    plain = sums.collect(slope, t, cancel=True)
    arguments = [each.args[0] for each in plain if each.op is polygamma and each.payload in (0, 1)]
    expanded: Terms = defaultdict(lambda: ZERO)
    for basis, weight in plain.items():
        for part, share in sums.collect(_stirling(basis, t), t, cancel=True).items():
            expanded[part] = sums.tidy(expanded[part] + weight * share)
    if not (arguments and ZERO in expanded.values()):
        return joined(plain)
    holds = op.at_least(sums.least(arguments), 0.0)
    return op.where(holds, op.either(joined(plain), sums.join(expanded)), joined(plain))


def _stirling(basis: Node, t: Node) -> Node:
    """Digamma or trigamma of a positive number as its leading term and a bounded rest.

    The conditional of a shape parameter holds ``a * log(a) - gammaln(a)``, in whose slope the leading terms cancel.
    """
    if basis.op is polygamma and basis.payload in (0, 1):
        u = basis.args[0]
        if basis.payload:
            return 1 / u + 0.5 / u**2 + op.somewhere(0.5 / u**2)
        terms = sums.collect(u, t)
        logarithm = op.log_size(t) + op.log_size(terms[t]) if terms.keys() == {t} else op.log_size(u)
        return logarithm - 0.5 / u - op.somewhere(0.5 / u)
    return basis
