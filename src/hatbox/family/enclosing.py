"""Source that encloses a graph over one interval per variable.

Most functions are enclosed from the shape that the table of operations declares. The rest have a rule here.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy import inf

from hatbox.family import spans
from hatbox.family.spans import ENTIRE, ONE, Span, Unary, absolute, add, divide, hull, meet, multiply, negate, square
from hatbox.graph import operations as op
from hatbox.graph.compiling import UncompilableError, Writer
from hatbox.graph.nodes import Node, Operation
from hatbox.graph.scalars import for_scalars
from hatbox.graph.special import common, gamma, gaussian, logarithmic
from hatbox.graph.special import modified_bessel as bessel
from hatbox.intervals import elementary
from hatbox.intervals.piecewise import Piecewise, piece_at
from hatbox.intervals.shapes import Even, Monotone, Wave


class SpanWriter(Writer):
    """Writes source in which every number is a `Span`."""

    def constant(self, value: str) -> str:
        return f"({value}, {value})"

    def load(self, span: str) -> str:
        """This writer's kind of number, from a span."""
        return span

    def store(self, number: str) -> str:
        return number

    def apply(self, node: Node, args: Sequence[str]) -> str:
        return self.call(_table(node.payload) if node.op is op.piecewise else _rule(node.op, node.payload), *args)


def has_rule(node: Node) -> bool:
    try:
        return node.op is op.piecewise or bool(_rule(node.op, node.payload))
    except UncompilableError:
        return False


@cache
def _rule(operation: Operation, payload: Any) -> Any:
    if operation in _WITH_PAYLOAD:
        return _WITH_PAYLOAD[operation](payload)
    return _RULES.get(operation) or _from_shape(operation.enclose)


@cache
def _from_shape(shape: Any, function: Callable[..., Any] | None = None) -> Unary:
    if isinstance(shape, Monotone):
        return spans.monotone(
            function or shape.function, (shape.low, shape.high), shape.rising, shape.accuracy, shape.pins
        )
    if isinstance(shape, Wave):
        return spans.wave(shape.function, shape.slope)
    if isinstance(shape, Even):
        right_half = _from_shape(shape.right_half)
        return lambda x: right_half(absolute(x))
    raise UncompilableError("The graph holds a function that has no compiled enclosure.")


def _power(exponent: float) -> Unary:
    if exponent == 2:
        return square
    if exponent == -1:
        return lambda x: divide(ONE, x)
    if exponent == 1:
        return lambda x: x
    if exponent.is_integer() and exponent < 0:
        reciprocal = for_scalars(_rule(op.power, -exponent))
        return lambda x: divide(ONE, reciprocal(x))
    if exponent % 2 == 1:
        even = for_scalars(_rule(op.power, exponent - 1))
        return lambda x: multiply(x, even(x))
    if exponent in (4, 6, 8):
        root = for_scalars(_rule(op.power, exponent / 2))
        return lambda x: square(root(x))
    pins = {0.0: 0.0, 1.0: 1.0, inf: inf} if exponent > 0 else {0.0: inf, 1.0: 1.0, inf: 0.0}
    of_size = _from_shape(Monotone(lambda x: x**exponent, pins))
    return (lambda x: of_size(absolute(x))) if exponent.is_integer() else of_size


def _raised(_: None) -> Callable[[Span, Span], Span]:
    exp, log = _from_shape(elementary.exp), _from_shape(elementary.log)

    def enclose(base: Span, exponent: Span) -> Span:
        size = exp(multiply(exponent, log(absolute(base))))
        return size if base[0] >= 0 or (exponent[0] == exponent[1] and exponent[0] % 2 == 0) else (-size[1], size[1])

    return enclose


def _polygamma(order: int) -> Unary:
    value = for_scalars(gamma.polygamma.value)
    if order == -1:
        right = spans.hump(lambda x: value(-1, x), gamma.LOG_GAMMA.turn, gamma.LOG_GAMMA.accuracy)
        # Among the poles on the left, only a whole number is enclosed.
        return lambda x: (inf, inf) if x[0] == x[1] == np.floor(x[0]) <= 0 else right(x) if x[0] >= 0 else ENTIRE
    right = _from_shape(gamma.enclosure_on_right(order), lambda x: value(order, x))
    return lambda x: right(x) if x[0] >= 0 else ENTIRE


def _polygamma_gap(order: int) -> Callable[[Span, Span], Span]:
    function, slope = (for_scalars(_rule(gamma.polygamma, each)) for each in (order, order + 1))

    def enclose(x: Span, step: Span) -> Span:
        """By the difference, or by the mean value theorem where that cancels."""
        end = add(x, step)
        gap = add(function(end), negate(function(x)))
        return gap if gap[1] - gap[0] < 1e-9 else meet(gap, multiply(step, slope(hull(x, end))))

    return enclose


def _cornered(function: Callable[..., Any]) -> Callable[[Span, Span], Span]:
    """Enclose a function that returns a value and its error, given the corners at which it is least and greatest."""
    value = for_scalars(function)

    def enclose(v: Span, x: Span) -> Span:
        low, below = value(v[0], x[0])
        high, above = (low, below) if v[0] == v[1] and x[0] == x[1] else value(v[1], x[1])
        below, above = below if abs(low) < inf else 0.0, above if abs(high) < inf else 0.0
        return spans.padded(low - below, high + above, spans.ELEMENTARY_ERROR, 0.0)

    return for_scalars(enclose)  # type: ignore[no-any-return]


def _log_bessel_i(_: None) -> Callable[[Span, Span], Span]:
    corners = _cornered(bessel.log_i)

    def enclose(v: Span, x: Span) -> Span:
        near, far = absolute(x)
        return meet((-far, 0.0), corners((max(v[1], -0.5), max(v[0], -0.5)), (far, near)))

    return enclose


def _log_kve(_: None) -> Callable[[Span, Span], Span]:
    corners = _cornered(bessel.log_k)
    return lambda v, x: corners(absolute(v), (max(x[1], 0.0), max(x[0], 0.0)))


def _bessel_i_ratio(_: None) -> Callable[[Span, Span], Span]:
    exp, log_i = _from_shape(elementary.exp), for_scalars(_rule(bessel.log_bessel_i, None))

    @for_scalars
    def at(v: Span, x: float) -> Span:
        above, near = add(v, ONE), min(x, common.HUGE)
        gap = add(log_i(above, (near, near)), negate(log_i(v, (near, near))))
        low, high = multiply(exp(gap), divide((near, near), add(above, above)))
        return min(low, 1.0), min(high, 1.0) if near == x else 1.0

    return lambda v, x: (at(v, absolute(x)[0])[0], at(v, absolute(x)[1])[1])


def _bessel_k_ratio(_: None) -> Callable[[Span, Span], Span]:
    exp, log_k = _from_shape(elementary.exp), for_scalars(_rule(bessel.log_kve, None))

    @for_scalars
    def at(v: Span, x: float) -> Span:
        """The ratio runs monotonically towards 1, from 0 if v > 1/2 and from infinity if v < 1/2."""
        near = min(max(x, 1e-300), common.HUGE)
        y = exp(add(log_k(add(v, negate(ONE)), (near, near)), negate(log_k(v, (near, near)))))
        start = 0.0 if v[1] > 0.5 else 1.0, inf if v[0] < 0.5 else 1.0
        return y if near == x else hull(y, ONE if x > near else start)

    return lambda v, x: hull(at(v, x[0]), at(v, x[1]))


def _table(table: Piecewise) -> Unary:
    breaks, coefficients, origins, right = table.fields

    def enclose(x: Span) -> Span:
        first, last, y = piece_at(breaks, right, x[0]), piece_at(breaks, right, x[1]), (inf, -inf)
        for i in range(first, last + 1):
            part = breaks[i - 1] if i > first else x[0], breaks[i] if i < last else x[1]
            offset, within = add(part, (-origins[i], -origins[i])), (0.0, 0.0)
            for k in range(len(coefficients)):
                within = add(multiply(within, offset), (coefficients[k, i], coefficients[k, i]))
            y = hull(y, within)
        return y

    return enclose


def _tan(x: Span) -> Span:
    low, high = math.tan(x[0]), math.tan(x[1])
    # On a stretch much shorter than a period, a pole shows as a fall from one end to the other.
    return (
        spans.padded(low, high, spans.ELEMENTARY_ERROR, 0.0)
        if x[1] - x[0] < 1.5 and (low <= 0 or high >= 0)
        else ENTIRE
    )


_WITH_PAYLOAD: dict[Operation, Callable[[Any], Any]] = {
    op.power: _power,
    op.raised: _raised,
    gamma.polygamma: _polygamma,
    gamma.polygamma_gap: _polygamma_gap,
    bessel.log_bessel_i: _log_bessel_i,
    bessel.log_kve: _log_kve,
    bessel.bessel_i_ratio: _bessel_i_ratio,
    bessel.bessel_k_ratio: _bessel_k_ratio,
    gaussian.log_ndtr: lambda _: _from_shape(gaussian.LOG_NDTR),
    logarithmic.x_log_x: lambda _: spans.hump(*vars(logarithmic.X_LOG_X).values()),
}
_RULES: dict[Operation, Callable[..., Span]] = {
    op.add: add,
    op.negative: negate,
    op.absolute: absolute,
    op.multiply: multiply,
    op.divide: divide,
    op.logaddexp: spans.logaddexp,
    op.tan: _tan,
    op.floor: lambda x: (np.floor(x[0]), np.floor(x[1])),
    op.positive: lambda x: (1.0 * (x[0] > 0), 1.0 * (x[1] > 0)),
    op.zero: lambda x: (1.0 * (x[0] == 0 == x[1]), 1.0 * (x[0] <= 0 <= x[1])),
    op.where: spans.where,
    op.maximum: spans.maximum,
    op.total: add,
    op.logsumexp: spans.logaddexp,
    op.greatest: spans.maximum,
    op.average: lambda weight, x, so_far: add(so_far, multiply(weight, x)),
    op.jump: lambda level: (0.0, 0.0) if level[0] == level[1] else ENTIRE,
    op.mix: spans.mix,
    op.somewhere: lambda x: hull(x, (0.0, 0.0)),
    op.either: meet,
    gamma.count: lambda x: x,
    common.unknown: lambda x: ENTIRE,
}
