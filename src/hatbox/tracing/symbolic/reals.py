"""NumPy's element-wise functions of real numbers, as functions of nodes."""

import math
from collections.abc import Callable

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.logic import FALSE, TRUE, conjunction, disjunction, negation
from hatbox.graph.nodes import CONSTANT, OPERATIONS, Node, as_node, walk
from hatbox.tracing.symbolic.session import Blocked, current

# A multiple of the denominators that people write.
_DENOMINATOR = 2520 * 10**5


def is_nan(x: Node) -> Node:
    return negation(current().facts.is_defined(x))


def is_infinite(x: Node) -> Node:
    return current().facts.is_infinite(x)


def is_finite(x: Node) -> Node:
    return conjunction(negation(is_nan(x)), negation(is_infinite(x)))


def _compared(a: Node, b: Node, truth: Node) -> Node:
    """A comparison, which is false if either side is NaN."""
    session = current()
    for side, other in (a, b), (b, a):
        if side in session.thresholds and other.op is CONSTANT and other.rows == 1:
            session.thresholds[side].add(other.payload)
    return conjunction(conjunction(session.facts.is_defined(a), session.facts.is_defined(b)), truth)


def _with_all_digits(difference: Node) -> Node:
    """Python's whole numbers are exact at any size. Refuse to take the sign of one that floats may get wrong."""
    if current().facts.loses_digits(difference):
        raise Blocked("a comparison of whole numbers that may both be beyond 2**53 (compare their logarithms)")
    return difference


def _exceeds(a: Node, b: Node) -> Node:
    # The difference of equal infinities would be NaN.
    if a.is_constant(-math.inf) or b.is_constant(math.inf):
        return FALSE
    if a.is_constant(math.inf):
        a, b = -b, -a
    if b.is_constant(-math.inf):
        return TRUE if (infinite := is_infinite(a)) is FALSE else op.where(infinite, op.positive(a), 1.0)
    return op.positive(_with_all_digits(a - b))


def greater(a: Node, b: Node) -> Node:
    return _compared(a, b, _exceeds(a, b))


def at_least(a: Node, b: Node) -> Node:
    return _compared(a, b, negation(_exceeds(b, a)))


def equal(a: Node, b: Node) -> Node:
    constant_infinity = any(each.op is CONSTANT and each.rows == 1 and math.isinf(each.payload) for each in (a, b))
    if constant_infinity or (is_infinite(b) is not FALSE and is_infinite(a) is not FALSE):
        return op.both(at_least(a, b), at_least(b, a))
    return _compared(a, b, op.zero(_with_all_digits(a - b)))


def _keeping_nan(function: Callable[[Node, Node], Node]) -> Callable[[Node, Node], Node]:
    """The graph folds ``0 * a`` and ``a - a`` to zero, but NumPy does not where `a` is NaN."""

    def keeping(a: Node, b: Node) -> Node:
        result = function(a, b)
        if result.op is CONSTANT and (lost := a if a.args else b).args:
            return op.where(current().facts.is_defined(lost), result, lost)
        return result

    return keeping


def _dividing_exactly(function: Callable[[Node, Node], Node]) -> Callable[[Node, Node], Node]:
    """Python's ``//`` and ``%`` do not round, and the graph's do. Refuse where that would show at points with mass."""

    def divide(a: Node, b: Node) -> Node:
        session = current()
        if session.inexact and not session.inexact.isdisjoint(walk([a, b])):
            raise Blocked("`//` or `%` on a factorial or a binomial coefficient (use `/`)")
        if session.discrete and _needs_lost_digits(function, a, b):
            raise Blocked("`//` or `%` on whole numbers beyond 2**53")
        if b.op is CONSTANT and b.rows == 1 and _is_rounded_fraction(b.payload) and _is_stepped(a):
            raise Blocked(f"`//` or `%` of whole numbers by {b.payload}, which floats only approximate (scale both up)")
        low, high = session.facts.range(b)
        # Its enclosure is clipped, and would hide a division by zero.
        hides_zero = function is op.remainder and low <= 0 <= high and _has_atoms(b)
        return op.where(op.zero(b), math.nan, function(a, b)) if hides_zero else function(a, b)

    return divide


def _needs_lost_digits(function: Callable[[Node, Node], Node], a: Node, b: Node) -> bool:
    """A quotient of a huge number is right to within rounding, unless the divisor is huge too."""
    facts = current().facts
    return facts.loses_digits(a) or (facts.is_huge(a) and (function is op.remainder or facts.is_huge(b)))


def _floor_divide(a: Node, b: Node) -> Node:
    return op.floor(a / b)


def _is_rounded_fraction(x: float) -> bool:
    """Whether a number is the float nearest to a simple fraction, as 0.1 is, and not that fraction."""
    return abs(x) < 1e4 and not (x * 2**20).is_integer() and round(x * _DENOMINATOR) / _DENOMINATOR == x


def _is_stepped(x: Node) -> bool:
    return current().discrete or any(node.op is op.floor for node in walk([x]))


def _has_atoms(x: Node) -> bool:
    return current().facts.has_atoms(x)


def ceil(x: Node) -> Node:
    return -op.floor(-x)


def trunc(x: Node) -> Node:
    return op.floor(x) if current().facts.range(x)[0] >= 0 else op.where(op.positive(x), op.floor(x), ceil(x))


def rint(x: Node) -> Node:
    """The nearest whole number, and the even one of two."""
    nearest = op.floor(x + 0.5)
    return nearest - op.equal(nearest, x + 0.5) * op.remainder(nearest, 2.0)


def hypot(*sides: Node) -> Node:
    return as_node(sum(side**2 for side in sides)) ** 0.5


def arctan2(y: Node, x: Node) -> Node:
    # Each quarter of the plane uses the ratio that is at most 1 there, so no axis is a pole.
    half_turn = op.where(op.positive(-y), -math.pi, math.pi)
    flat = op.arctan(y / x) + op.where(op.positive(x), 0.0, half_turn)
    steep = op.where(op.zero(y), 0.0, half_turn / 2 - op.arctan(x / y))
    return op.where(op.greater(abs(x), abs(y)), flat, steep)


def copysign(size: Node, sign: Node) -> Node:
    return op.where(op.positive(-sign), -abs(size), abs(size))


def sinc(x: Node) -> Node:
    ratio = op.sin(math.pi * x) / (math.pi * x)
    return op.where(op.zero(x), 1.0, ratio) if x.rows > 1 or _has_atoms(x) else ratio


def _ignoring_nan(choose: Callable[[Node, Node], Node]) -> Callable[[Node, Node], Node]:
    return lambda a, b: op.where(is_nan(a), b, op.where(is_nan(b), a, choose(a, b)))


def _exact_on_integers(name: str, composition: Callable[[Node], Node]) -> Callable[[Node], Node]:
    """log(1000) / log(10) falls short of 3, which matters only where single points carry mass."""
    return lambda x: OPERATIONS[name](x) if _has_atoms(x) else composition(x)


def _power(base: Node, exponent: Node) -> Node:
    if base.op is CONSTANT and base.rows == 1 and base.payload == math.e:
        return op.exp(exponent)
    return base**exponent


#: Functions whose result is a truth value.
PREDICATES: dict[np.ufunc, Callable[..., Node]] = {
    np.greater: greater,
    np.greater_equal: at_least,
    np.less: lambda a, b: greater(b, a),
    np.less_equal: lambda a, b: at_least(b, a),
    np.equal: equal,
    np.not_equal: lambda a, b: negation(equal(a, b)),
    np.isnan: is_nan,
    np.isinf: is_infinite,
    np.isfinite: is_finite,
    np.signbit: lambda x: greater(FALSE, x),
}

#: Functions of truth values.
LOGIC: dict[np.ufunc, Callable[..., Node]] = {
    np.logical_and: op.both,
    np.logical_or: disjunction,
    np.logical_xor: lambda a, b: op.where(a, negation(b), b),
    np.logical_not: negation,
}

#: Functions that take whole numbers to whole numbers.
ARITHMETIC: dict[np.ufunc, Callable[..., Node]] = {
    np.add: _keeping_nan(op.add),
    np.subtract: _keeping_nan(Node.__sub__),
    np.multiply: _keeping_nan(op.multiply),
    np.negative: op.negative,
    np.positive: as_node,
    np.conjugate: as_node,
    np.absolute: op.absolute,
    np.square: lambda x: x**2,
    np.power: _power,
    np.sign: lambda x: op.sign(_with_all_digits(x)),
    np.maximum: op.maximum,
    np.minimum: op.minimum,
    np.fmax: _ignoring_nan(op.maximum),
    np.fmin: _ignoring_nan(op.minimum),
    np.remainder: _dividing_exactly(op.remainder),
    np.fmod: lambda a, b: copysign(_dividing_exactly(op.remainder)(abs(a), abs(b)), a),
    np.floor_divide: _dividing_exactly(_floor_divide),
    np.left_shift: lambda a, b: a * op.raised(2.0, b),
    np.right_shift: lambda a, b: _dividing_exactly(_floor_divide)(a, op.raised(2.0, b)),
    np.floor: op.floor,
    np.ceil: ceil,
    np.trunc: trunc,
    np.rint: rint,
}

_IN_THE_TABLE = "exp expm1 log log1p logaddexp sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh"

#: All other functions.
ANALYSIS: dict[np.ufunc, Callable[..., Node]] = {
    **{getattr(np, name): OPERATIONS[name] for name in _IN_THE_TABLE.split()},
    np.divide: _keeping_nan(op.divide),
    np.reciprocal: lambda x: 1 / x,
    np.float_power: _power,
    np.fabs: op.absolute,
    np.sqrt: lambda x: x**0.5,
    np.cbrt: _exact_on_integers("cbrt", lambda x: copysign(abs(x) ** (1 / 3), x)),
    np.exp2: lambda x: op.raised(2.0, x),
    np.ldexp: lambda x, n: x * op.raised(2.0, n),
    np.log2: _exact_on_integers("log2", lambda x: op.log(x) / op.LOG_2),
    np.log10: _exact_on_integers("log10", lambda x: op.log(x) / math.log(10)),
    np.logaddexp2: lambda a, b: op.logaddexp(a * op.LOG_2, b * op.LOG_2) / op.LOG_2,
    np.hypot: hypot,
    np.arctan2: arctan2,
    np.copysign: copysign,
    np.heaviside: lambda x, middle: op.where(op.zero(x), middle, op.positive(x)),
    **dict.fromkeys([np.deg2rad, np.radians], lambda x: x * (math.pi / 180)),
    **dict.fromkeys([np.rad2deg, np.degrees], lambda x: x * (180 / math.pi)),
}
