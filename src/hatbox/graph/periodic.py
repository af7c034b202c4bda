"""Formulas with a removable singularity or a jump in every period, given bounds that hold across all of them."""

from collections import Counter
from itertools import permutations

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, constant, transform, walk
from hatbox.graph.special.gamma import affine, polygamma

_MOST_FACTORS = 64
# Constants that agree this closely differ by rounding alone.
_ROUNDING = 4e-15


def bound_periodic(root: Node) -> Node:
    """Clip ``sin(n * u) / sin(u)`` to [-n, n] and ``u - floor(u)`` to [0, 1]. That changes no value."""
    kinds = Counter(node.op for node in walk([root]))
    return transform(root, _clip) if kinds[op.sin] + kinds[op.cos] > 1 or kinds[op.floor] else root


def mark_gamma_poles(root: Node, k: Node, low: float, high: float) -> Node:
    """For an integer `k`, ``gammaln(n - k)`` is infinite from n on. Intervals would see the gaps between its poles."""

    def mark(node: Node) -> Node:
        if node.op is polygamma and node.payload == -1 and node.rows == 1:
            base, scale, offset = affine(node.args[0])
            whole = base is k and scale.is_integer() and offset.payload.is_integer()
            if whole and min(scale * low, scale * high) + offset.payload < 0:
                return op.where(op.positive(node.args[0]), node, float("inf"))
        return node

    return transform(root, mark)


def _clip(node: Node) -> Node:
    if node.op is op.add:
        for whole, other in node.args, node.args[::-1]:
            if other.op is op.negative and other.args[0].op is op.floor and other.args[0].args[0] is whole:
                return op.minimum(op.maximum(node, 0.0), 1.0)
    return _clip_sine_ratio(node) if node.op in (op.multiply, op.divide) else node


def _clip_sine_ratio(product: Node) -> Node:
    exponents = _factors(product)
    waves = {factor: wave for factor in exponents if (wave := _wave(factor))}
    for above, below in permutations(waves, 2):
        shared = min(exponents[above], -exponents[below])
        if shared > 0 and (n := _greatest_ratio(waves[above], waves[below])):
            exponents.update({above: -shared, below: shared})
            exponents[op.minimum(op.maximum(above / below, -n), n)] = shared
            result = constant(1.0)
            for factor, exponent in exponents.items():
                result *= factor ** float(exponent)
            return result
    return product


def _wave(factor: Node) -> Node | None:
    """The sine or cosine that a factor is, or is the size of."""
    inner = factor.args[0] if factor.op is op.absolute else factor
    return inner if inner.op in (op.sin, op.cos) and inner.rows == 1 else None


def _greatest_ratio(upper: Node, lower: Node) -> float:
    """The n of ``sin(n * u) / sin(u)`` or its like in cosines, if the upper wave vanishes with the lower, or else 0."""
    n = _whole_multiple(upper.args[0], lower.args[0])
    vanishes = upper.op is op.sin if lower.op is op.sin else (upper.op is op.cos) == (n % 2 == 1)
    return n if vanishes else 0.0


def _factors(product: Node) -> Counter[Node]:
    """The factors of a product, each with its whole exponent."""
    exponents: Counter[Node] = Counter()
    pending = [(product, 1)]
    for _ in range(_MOST_FACTORS):
        if not pending:
            return exponents
        node, exponent = pending.pop()
        if node.op in (op.multiply, op.divide):
            pending += (node.args[0], exponent), (node.args[1], exponent if node.op is op.multiply else -exponent)
        elif node.op is op.power and node.payload.is_integer():
            pending.append((node.args[0], exponent * int(node.payload)))
        else:
            exponents[node] += exponent
    return Counter()


def _whole_multiple(a: Node, b: Node) -> float:
    """The size of the whole number n for which a is n times b, or 0 if there is none."""
    (base, scale, offset), (other_base, other_scale, other_offset) = affine(a), affine(b)
    if base is not other_base or base.op is CONSTANT or not 0 < abs(scale) < 1e12 * abs(other_scale):
        return 0.0
    n = float(round(scale / other_scale))
    pairs = (scale, other_scale), (offset.payload, other_offset.payload)
    return abs(n) if all(abs(p - n * q) <= _ROUNDING * abs(p) for p, q in pairs) else 0.0
