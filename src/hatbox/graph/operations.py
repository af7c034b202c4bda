"""The table of elementary operations. Special functions continue it in `special`.

Whatever can be composed from these without loss is a plain function at the end, not another entry.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import inf

from hatbox.graph.nodes import CONSTANT, Node, Operand, Operation, as_node, constant
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary, wide
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.piecewise import Piecewise, value_at
from hatbox.intervals.shapes import Enclosure, Even, Monotone, Wave

LOG_2 = math.log(2)
_RIGHT_ANGLE = math.pi / 2


def function(
    name: str, value: Callable[..., Any], enclose: Enclosure, slope: Callable[[Node, Node], Operand], **facts: Any
) -> Operation:
    """Enter a continuous function of one argument x, given its slope in terms of the result y and of x."""
    return Operation(name, value, enclose, lambda y, x, dx: slope(y, x) * dx, **facts)


def _monotone(ufunc: np.ufunc, pins: dict[float, float], slope: Callable[..., Operand], **facts: Any) -> Operation:
    return function(ufunc.__name__, ufunc, Monotone(ufunc, pins), slope, vanishes=pins.get(0) == 0, **facts)


def _step(name: str, value: Callable[..., Any], enclose: Enclosure, **facts: Any) -> Operation:
    return Operation(name, value, enclose, lambda y, x, dx: jump(y), **facts)


def _over_rows(reduce: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: reduce(x, axis=0, keepdims=True)


# Arithmetic


def _short_sum(a: Node, b: Node) -> Operand | None:
    for term, other in (a, b), (b, a):
        if other.is_constant(0):
            return term
        if other.op is negative and other.args[0] is term:
            return constant(np.zeros(term.rows))
    return None


def _short_product(a: Node, b: Node) -> Operand | None:
    for factor, other in (a, b), (b, a):
        if other.op is CONSTANT and other.rows == 1 and other.payload in (0, 1, -1):
            return other if other.payload == 0 else factor if other.payload == 1 else -factor
    return a**2 if a is b else None


def _short_power(exponent: float, x: Node) -> Operand | None:
    return 1.0 if exponent == 0 else x if exponent == 1 else None


def _power_derivative(y: Node, x: Node, dx: Node) -> Node:
    exponent: float = y.payload
    if 0 < exponent < 2**53:  # beyond that, exponent - 1 would round to an even number
        return exponent * x ** (exponent - 1) * dx
    # Dividing by x makes the enclosure unknown across a pole, where the slope alone would suggest a monotone function.
    return exponent * y * (dx / x)


add: Operation = Operation("add", np.add, iv.add, lambda y, a, b, da, db: da + db, wide=wide.add, shortcut=_short_sum)
negative: Operation = Operation(
    "negative",
    np.negative,
    iv.negate,
    lambda y, x, dx: -dx,
    log_form=lambda y, log_abs, x: log_abs(x),
    wide=wide.same_size,
    shortcut=lambda x: x.args[0] if x.op is negative else None,
)
absolute: Operation = Operation(
    "absolute",
    np.absolute,
    iv.absolute,
    lambda y, x, dx: where(positive(x), dx, -dx),
    log_form=lambda y, log_abs, x: log_abs(x),
    wide=wide.same_size,
    shortcut=lambda x: x if x.op in (absolute, exp) else abs(x.args[0]) if x.op is negative else None,
)
multiply: Operation = Operation(
    "multiply",
    np.multiply,
    iv.multiply,
    lambda y, a, b, da, db: da * b + a * db,
    log_form=lambda y, log_abs, a, b: log_abs(a) + log_abs(b),
    wide=wide.multiply,
    shortcut=_short_product,
)
divide: Operation = Operation(
    "divide",
    np.divide,
    iv.divide,
    lambda y, a, b, da, db: (da - y * db) / b,
    log_form=lambda y, log_abs, a, b: log_abs(a) - log_abs(b),
    wide=wide.divide,
    shortcut=lambda a, b: a if b.is_constant(1) or (a.is_constant(0) and b.op is not CONSTANT) else None,
)
power: Operation = Operation(
    "power",
    lambda exponent, x: x**exponent,
    elementary.power,
    _power_derivative,
    log_form=lambda y, log_abs, x: y.payload * log_abs(x),
    wide=wide.power,
    margin=lambda y, x: 1.0 if y.payload.is_integer() else x,
    shortcut=_short_power,
)
raised: Operation = Operation(
    "raised",
    np.power,
    elementary.raised,
    lambda y, a, b, da, db: y * (b * (da / a) + log(a) * db),
    log_form=lambda y, log_abs, a, b: b * log_abs(a),
    wide=wide.raised,
    margin=lambda y, a, b: where(zero(b - floor(b)), 1.0, a),
    shortcut=lambda a, b: power(a, payload=b.payload) if b.op is CONSTANT and b.rows == 1 else None,
)

# Exponentials and logarithms


def _expit(x: Any) -> Any:
    return np.exp(np.minimum(x, 0.0)) / (1 + np.exp(-np.abs(x)))


exp: Operation = function(
    "exp",
    np.exp,
    elementary.exp,
    lambda y, x: y,
    log_form=lambda y, log_abs, x: x,
    wide=wide.exp,
    complement=lambda sign, x: -expm1(x) if sign < 0 else None,
)
expm1: Operation = _monotone(
    np.expm1,
    {-inf: -1, 0: 0, inf: inf},
    lambda y, x: exp(x),
    log_form=lambda y, log_abs, x: maximum(x, 0.0) + log_size(expm1(-abs(x))),
    complement=lambda sign, x: exp(x) if sign > 0 else None,
)
log: Operation = Operation(
    "log",
    np.log,
    elementary.log,
    lambda y, x, dx: dx / x,
    wide=wide.log,
    margin=lambda y, x: x,
    shortcut=lambda x: x.args[0] if x.op is exp else None,
)
#: log|x|
log_size: Operation = Operation(
    "log_size",
    lambda x: np.log(np.abs(x)),
    Even(elementary.log),
    lambda y, x, dx: dx / x,
    wide=wide.log,
    shortcut=lambda x: x.args[0] if x.op is exp else None,
)
log1p: Operation = _monotone(
    np.log1p, {-1: -inf, 0: 0, inf: inf}, lambda y, x: 1 / (1 + x), wide=wide.log1p, margin=lambda y, x: 1 + x
)
# Exact at powers of the base, where log(x) / log(base) is not: a floor of that would be wrong on whole numbers.
log2: Operation = _monotone(
    np.log2, {0: -inf, inf: inf} | {2.0**n: n for n in range(64)}, lambda y, x: 1 / (LOG_2 * x), margin=lambda y, x: x
)
log10: Operation = _monotone(
    np.log10,
    {0: -inf, inf: inf} | {float(10**n): n for n in range(23)},
    lambda y, x: 1 / (math.log(10) * x),
    margin=lambda y, x: x,
)
cbrt: Operation = _monotone(np.cbrt, {-inf: -inf, 0: 0, inf: inf}, lambda y, x: y**-2 / 3)
logaddexp: Operation = Operation(
    "logaddexp",
    np.logaddexp,
    elementary.logaddexp,
    lambda y, a, b, da, db: mix(logistic(a - b), da, db),
    wide=wide.logaddexp,
    shortcut=lambda a, b: a if b.is_constant(-inf) else b if a.is_constant(-inf) else None,
)
logistic: Operation = function(
    "logistic",
    _expit,
    Monotone(_expit, {-inf: 0, 0: 0.5, inf: 1}),
    lambda y, x: y * logistic(-x),
    log_form=lambda y, log_abs, x: -logaddexp(0.0, -x),
    complement=lambda sign, x: logistic(-x) if sign < 0 else None,
)

# Circular and hyperbolic functions

sin: Operation = function(
    "sin",
    np.sin,
    Wave(np.sin, np.cos),
    lambda y, x: cos(x),
    vanishes=True,
    complement=lambda sign, x: 2 * sin(0.5 * x + sign * math.pi / 4) ** 2,
)
cos: Operation = function(
    "cos",
    np.cos,
    Wave(np.cos, lambda x: -np.sin(x)),
    lambda y, x: -sin(x),
    complement=lambda sign, x: 2 * (cos if sign > 0 else sin)(0.5 * x) ** 2,
)
tan: Operation = function("tan", np.tan, elementary.tan, lambda y, x: 1 + y**2 + jump(zero(cos(x))), vanishes=True)
arcsin: Operation = _monotone(
    np.arcsin,
    {-1: -_RIGHT_ANGLE, 0: 0, 1: _RIGHT_ANGLE},
    lambda y, x: ((1 - x) * (1 + x)) ** -0.5,
    margin=lambda y, x: 1 - abs(x),
)
arccos: Operation = _monotone(
    np.arccos, {-1: 2 * _RIGHT_ANGLE, 1: 0}, lambda y, x: -(((1 - x) * (1 + x)) ** -0.5), margin=lambda y, x: 1 - abs(x)
)
arctan: Operation = _monotone(np.arctan, {-inf: -_RIGHT_ANGLE, 0: 0, inf: _RIGHT_ANGLE}, lambda y, x: 1 / (1 + x**2))
sinh: Operation = _monotone(
    np.sinh,
    {-inf: -inf, 0: 0, inf: inf},
    lambda y, x: cosh(x),
    log_form=lambda y, log_abs, x: abs(x) + (log_size(expm1(-2 * abs(x))) - LOG_2),
)
cosh: Operation = function(
    "cosh",
    np.cosh,
    Even(Monotone(np.cosh, {0: 1, inf: inf})),
    lambda y, x: sinh(x),
    log_form=lambda y, log_abs, x: logaddexp(x, -x) - LOG_2,
)
tanh: Operation = _monotone(
    np.tanh, {-inf: -1, 0: 0, inf: 1}, lambda y, x: cosh(x) ** -2, complement=lambda sign, x: 2 * logistic(2 * sign * x)
)
arcsinh: Operation = _monotone(
    np.arcsinh, {-inf: -inf, 0: 0, inf: inf}, lambda y, x: (1 + x**2) ** -0.5, wide=wide.arcsinh
)
arccosh: Operation = _monotone(
    np.arccosh, {1: 0, inf: inf}, lambda y, x: ((x - 1) * (x + 1)) ** -0.5, wide=wide.arcsinh, margin=lambda y, x: x - 1
)
arctanh: Operation = _monotone(
    np.arctanh, {-1: -inf, 0: 0, 1: inf}, lambda y, x: 1 / ((1 - x) * (1 + x)), margin=lambda y, x: 1 - abs(x)
)

# Steps and choices

floor: Operation = _step("floor", np.floor, np.floor, wide=wide.floor)
positive: Operation = _step("positive", lambda x: (x > 0) * 1.0, iv.positive, wide=wide.positive)
zero: Operation = _step("zero", lambda x: (x == 0) * 1.0, iv.zero, wide=wide.zero)
where: Operation = Operation(
    "where",
    lambda condition, a, b: np.where(condition > 0, a, b),
    iv.where,
    lambda y, condition, a, b, _, da, db: where(condition, da, db) + jump(condition),
    log_form=lambda y, log_abs, condition, a, b: where(condition, log_abs(a), log_abs(b)),
    wide=wide.where,
    shortcut=lambda condition, a, b: (
        a if a is b or condition.is_constant(1) else b if condition.is_constant(0) else None
    ),
)
maximum: Operation = Operation(
    "maximum",
    np.maximum,
    np.maximum,
    lambda y, a, b, da, db: where(positive(a - b), da, db),
    wide=wide.maximum,
    shortcut=lambda a, b: a if a is b or b.is_constant(-inf) else b if a.is_constant(-inf) else None,
)
piecewise: Operation = Operation(
    "piecewise",
    Piecewise.__call__,
    Piecewise.enclose,
    lambda y, x, dx: (
        piecewise(x, payload=y.payload.derivative) * dx
        + (0.0 if y.payload.smoothness else jump(piecewise(x, payload=y.payload.numbering)))
    ),
    scalar=value_at,
)

# Reductions over the data axis

total: Operation = Operation(
    "total",
    _over_rows(np.sum),
    iv.total,
    lambda y, x, dx: total(dx) if dx.rows > 1 else x.rows * dx,
    wide=wide.total,
    reduces=True,
    scalar=lambda x, so_far=0.0: so_far + x,
)
logsumexp: Operation = Operation(
    "logsumexp",
    _over_rows(np.logaddexp.reduce),
    elementary.logsumexp,
    lambda y, x, dx: average(exp(minimum(x - y, 0.0)), dx) if dx.rows > 1 else dx,
    reduces=True,
    scalar=lambda x, so_far=-inf: np.logaddexp(so_far, x),
)
greatest: Operation = Operation(
    "greatest",
    _over_rows(np.max),
    iv.greatest,
    lambda y, x, dx: average((leads := at_least(x, y)) / maximum(total(leads), 1.0), dx) if dx.rows > 1 else dx,
    reduces=True,
    scalar=lambda x, so_far=-inf: np.maximum(so_far, x),
)

# Aids to tight enclosures. They arise in derivatives and rewriting, never in a traced function.

#: The slope of a step function, given its value.
jump: Operation = Operation("jump", np.zeros_like, iv.jump, lambda y, level, _: y, scalar=lambda level: 0.0)
#: ``weight * a + (1 - weight) * b``
mix: Operation = Operation(
    "mix",
    lambda weight, a, b: np.where(weight == 0, 0.0, weight * a) + np.where(weight == 1, 0.0, (1 - weight) * b),
    iv.mix,
    lambda y, weight, a, b, dweight, da, db: mix(weight, da, db) + dweight * (a - b),
    shortcut=lambda weight, a, b: a if a is b else weight * a if b.is_constant(0) else None,
)
#: A mean over the data axis, with weights that sum to one.
average: Operation = Operation(
    "average",
    lambda weights, x: np.sum(np.where(weights == 0, 0.0, weights * x), axis=0, keepdims=True),
    iv.average,
    lambda y, weights, x, dweights, dx: average(weights, dx) + total(dweights * (x - y)),
    reduces=True,
    scalar=lambda weight, x, so_far=0.0: so_far + weight * x if weight else so_far,
)
#: Some number between zero and the argument, as in the mean value theorem.
somewhere: Operation = Operation(
    "somewhere", lambda x: x / 2, lambda x: iv.hull(x, iv.ZERO), lambda y, x, dx: jump(y), wide=wide.somewhere
)
#: Some number between the two arguments.
between: Operation = Operation(
    "between", lambda a, b: a / 2 + b / 2, iv.hull, lambda y, a, b, da, db: jump(y), wide=wide.between
)
#: One number, given by two formulas.
either: Operation = Operation(
    "either",
    lambda a, b: a,
    iv.meet,
    lambda y, a, b, da, db: either(da, db),
    log_form=lambda y, log_abs, a, b: either(log_abs(a), log_abs(b)),
    wide=wide.meet,
    shortcut=lambda a, b: a if a is b or a.op is CONSTANT else None,
)
#: A number, and another formula for the logarithm of its size.
with_magnitude: Operation = Operation(
    "with_magnitude", lambda x, _: x, lambda x, _: x, lambda y, x, magnitude, dx, _: dx, wide=wide.with_magnitude
)


def _anchored_derivative(y: Node, plain: Node, t: Node, coefficient: Node, slope: Node, *_: Node) -> Node:
    order, slack = y.payload
    if order == 1:
        return either(slope, coefficient)
    return anchored(slope, t, order * coefficient, payload=(order - 1, slack))


def _enclose_anchored(fixed: tuple[int, float], plain: Interval, t: Interval, coefficient: Interval) -> Interval:
    order, slack = fixed
    return iv.meet(iv.multiply(elementary.power(float(order), t), coefficient), iv.add(plain, iv.span(-slack, slack)))


#: A number that vanishes with t, given by its plain formula, good to within a slack, and by Taylor's theorem as
#: ``coefficient * t**order``. The payload is (order, slack).
anchored: Operation = Operation(
    "anchored", lambda _, plain, t, coefficient: plain, _enclose_anchored, _anchored_derivative, wide=wide.anchored
)

# Compositions


def minimum(a: Operand, b: Operand) -> Node:
    return -maximum(-a, -b)


def greater(a: Operand, b: Operand) -> Node:
    return positive(a - b)


def at_least(a: Operand, b: Operand) -> Node:
    return 1 - positive(b - a)


def equal(a: Operand, b: Operand) -> Node:
    return zero(a - b)


def both(a: Operand, b: Operand) -> Node:
    """Logical and, of truth values."""
    return a if isinstance(a, Node) and a is b else multiply(a, b)


def any_of(a: Operand, b: Operand) -> Node:
    """Logical or, of truth values."""
    return where(a, 1.0, b)


def sign(x: Operand) -> Node:
    return positive(x) - positive(-x)


def remainder(a: Operand, b: Operand) -> Node:
    """Python's ``a % b``. Clipping changes no value, and keeps the enclosure bounded over many periods."""
    rest = as_node(a) - b * floor(divide(a, b))
    return minimum(maximum(rest, minimum(b, 0.0)), maximum(b, 0.0))


def product(x: Node) -> Node:
    """The product over the data axis, which may lie far outside the range of floats."""
    return exp(total(log_size(x))) * (1 - 2 * remainder(total(positive(-x)), 2.0))
