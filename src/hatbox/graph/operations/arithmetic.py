"""Sums, products and fixed powers."""

import numpy as np

from hatbox.graph.nodes import CONSTANT, Node, Operand, Operation, constant
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary, wide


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
