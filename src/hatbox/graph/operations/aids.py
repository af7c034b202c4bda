"""Aids to tight enclosures. They arise in rewriting, never in a traced function."""

from hatbox.graph.nodes import CONSTANT, Node, Operation
from hatbox.graph.operations.choices import (
    jump,
)
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary, wide
from hatbox.intervals.arithmetic import Interval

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
