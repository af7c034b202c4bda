"""A graph as a sum of terms, each a coefficient that is free of x times a basis that is not.

Collecting them drops a normalising constant, and shows intervals that ``(a - 1) * s + s`` is ``a * s``.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, constant, substitute, walk
from hatbox.graph.special.gamma import polygamma, polygamma_gap

#: From each basis to its coefficient.
Terms: TypeAlias = dict[Node, Node]

ZERO, ONE = constant(0.0), constant(1.0)
_HIGHEST_DEGREE = 16
_MOST_FACTORS = 64


def dependents(root: Node, x: Node) -> set[Node]:
    """The nodes of a graph that depend on x."""
    found = {x}
    for node in walk([root]):
        if not found.isdisjoint(node.args):
            found.add(node)
    return found


def is_free(root: Node, x: Node) -> bool:
    return root not in dependents(root, x)


def collect(root: Node, x: Node, cancel: bool = False) -> Terms:
    """The terms of `root`. What is free of x is the coefficient of the basis 1.

    With `cancel`, equal factors of a product are merged, so that ``x / x`` is 1 even at zero.
    """
    varying = dependents(root, x)
    terms = {basis: tidy(weight) for basis, weight in _spread(root, lambda node: node not in varying, cancel).items()}
    return {basis: weight for basis, weight in terms.items() if weight is not ZERO}


def summands(root: Node) -> Terms:
    """The terms of `root` whose coefficients are plain numbers."""
    return _spread(root, lambda node: node.op is CONSTANT, cancel=False)


def tidy(root: Node) -> Node:
    """The same sum, without the terms that cancel."""
    tidied = join(summands(root))
    return tidied if tidied.rows == root.rows else root


def cancelled(root: Node) -> Node:
    """The same sum, without the terms that cancel, nor the factors that do."""
    return join(_spread(root, lambda node: node.op is CONSTANT, cancel=True))


def join(terms: Terms) -> Node:
    return reduce(op.add, [weight * basis for basis, weight in terms.items()], ZERO)


def least(nodes: Sequence[Node]) -> Node:
    return -reduce(op.maximum, [-each for each in nodes], constant(-math.inf))


def _spread(root: Node, is_factor: Callable[[Node], bool], cancel: bool) -> Terms:
    """Pass weights down through linear operations. Each node is visited once, however often it is shared."""
    weights, terms = {root: ONE}, defaultdict[Node, Node](lambda: ZERO)
    for node in reversed(walk([root])):
        if (weight := weights.get(node)) is None:
            continue
        if is_factor(node):
            terms[ONE] += weight * node
        elif node.op is op.total:
            for basis, inner in _over_data(node, is_factor, cancel).items():
                terms[basis] += weight * inner
        elif parts := _linear_parts(node, weight, is_factor):
            for arg, share in parts:
                weights[arg] = weights.get(arg, ZERO) + share
        else:
            scale, basis = _monomial(node, is_factor) if cancel else (ONE, node)
            terms[basis] += weight * scale
    return dict(terms)


def _linear_parts(node: Node, weight: Node, is_factor: Callable[[Node], bool]) -> list[tuple[Node, Node]]:
    if node.op in (op.add, op.negative):
        return [(arg, weight if node.op is op.add else -weight) for arg in node.args]
    if node.op in (op.multiply, op.divide) and is_factor(node.args[1]):
        return [(node.args[0], node.op(weight, node.args[1]))]
    if node.op is op.multiply and is_factor(node.args[0]):
        return [(node.args[1], weight * node.args[0])]
    return []


def _monomial(product: Node, is_factor: Callable[[Node], bool]) -> tuple[Node, Node]:
    """A product as a coefficient times powers of distinct nodes. A divisor stays one, to be unbounded across zero."""
    scale, powers, pending = ONE, Counter[Node](), [(product, 1)]
    for _ in range(_MOST_FACTORS):
        node, power = pending.pop()
        if is_factor(node):
            scale = scale * node ** float(power)
        elif node.op in (op.multiply, op.divide):
            pending += (node.args[0], power), (node.args[1], power if node.op is op.multiply else -power)
        elif node.op is op.negative:
            pending += (-ONE, power), (node.args[0], power)
        elif node.op is op.power and abs(node.payload * power) in range(_HIGHEST_DEGREE) and node.payload % 1 == 0:
            pending.append((node.args[0], int(node.payload) * power))
        else:
            powers[node] += power
        if not pending:
            basis = reduce(op.multiply, [node ** float(power) for node, power in powers.items() if power > 0], ONE)
            for node, power in powers.items():
                for _ in range(-power):
                    basis /= node
            return scale, basis
    return ONE, product


def _over_data(total: Node, is_factor: Callable[[Node], bool], cancel: bool) -> Terms:
    """Take out of a sum over data each basis that is the same in every row."""
    rows, inner = total.args[0].rows, _spread(total.args[0], is_factor, cancel)
    terms = {
        basis: op.total(weight) if weight.rows > 1 else float(rows) * weight
        for basis, weight in inner.items()
        if basis.rows == 1
    }
    if (rest := join({basis: weight for basis, weight in inner.items() if basis.rows > 1})).rows > 1:
        terms[op.total(rest)] = ONE
    return terms


def pair_gammas(terms: Terms, x: Node) -> Terms:
    """Write ``gammaln(x + a) - gammaln(x + b)`` as one basis, whose slope and curvature have a known sign."""
    terms, gammas = dict(terms), [each for each in terms if each.op is polygamma and each.payload == -1]
    # The step starts from the plainer argument, since ``(x + a) - a`` would lose a small x.
    for first in sorted(gammas, key=lambda each: len(walk([each]))):
        for second in gammas:
            if first in terms and second in terms and tidy(terms[first] + terms[second]) is ZERO:
                step = tidy(second.args[0] - first.args[0])
                if is_free(step, x):
                    del terms[first]
                    terms[polygamma_gap(first.args[0], step, payload=-1)] = terms.pop(second)
    return terms


def nested(terms: Terms, s: Node) -> Node:
    """The sum, with each polynomial in Horner's form, in which the leading power prevails however far out."""
    polynomials: dict[Node, dict[int, Node]] = defaultdict(dict)
    for basis, weight in terms.items():
        base, degree = _as_power(basis, s)
        polynomials[base][degree] = polynomials[base].get(degree, ZERO) + weight
    total = ZERO
    for base, weights in polynomials.items():
        degrees, inner = sorted(weights, reverse=True), ZERO
        for degree, following in zip(degrees, [*degrees[1:], 0], strict=True):
            inner = (inner + weights[degree]) * base ** float(degree - following)
        total += inner
    return total


def _as_power(basis: Node, s: Node) -> tuple[Node, int]:
    base, degree = basis, 1.0
    if basis.op is op.power:
        base, degree = basis.args[0], basis.payload
    elif basis.op is op.exp and (rate := summands(basis.args[0])).keys() == {s}:
        base, degree = op.exp(s if rate[s].payload > 0 else -s), abs(rate[s].payload)
    return (base, int(degree)) if degree in range(1, _HIGHEST_DEGREE + 1) else (basis, 1)


def linear_slope(node: Node, x: Node) -> Node | None:
    """The slope of a node that is a straight line in x."""
    terms = collect(node, x)
    return terms[x] if x in terms and terms.keys() <= {x, ONE} else None


def polynomial(node: Node, x: Node) -> dict[float, Node]:
    """The coefficient of each power, if the node is a sum of powers of x."""
    terms = collect(node, x) if node.op is op.add and node.rows == 1 else {}
    if not all(basis in (ONE, x) or (basis.op is op.power and basis.args[0] is x) for basis in terms):
        return {}
    return {0.0 if basis is ONE else 1.0 if basis is x else basis.payload: terms[basis] for basis in terms}


def vanishes_at(node: Node, x: Node, end: Node) -> bool:
    """Whether the node is zero at a finite end of the domain, whatever the parameters are."""
    if end.op is CONSTANT and abs(end.payload) == math.inf:
        return False
    return cancelled(substitute(node, {x: end})) is ZERO
