"""Steps, choices and tables, with the comparisons and logic that are composed from them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import inf

from hatbox.graph.nodes import Node, Operand, Operation, as_node
from hatbox.graph.operations.arithmetic import divide, multiply, negative
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import wide
from hatbox.intervals.piecewise import Piecewise
from hatbox.intervals.shapes import Enclosure

#: The slope of a step function, given its value.
jump: Operation = Operation("jump", np.zeros_like, iv.jump, lambda y, level, _: y, scalar=lambda level: 0.0)


def _step(name: str, value: Callable[..., Any], enclose: Enclosure, **facts: Any) -> Operation:
    return Operation(name, value, enclose, lambda y, x, dx: jump(y), **facts)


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
absolute: Operation = Operation(
    "absolute",
    np.absolute,
    iv.absolute,
    lambda y, x, dx: where(positive(x), dx, -dx),
    log_form=lambda y, log_abs, x: log_abs(x),
    wide=wide.same_size,
    shortcut=lambda x: x if x.op.name in ("absolute", "exp") else abs(x.args[0]) if x.op is negative else None,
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
)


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
