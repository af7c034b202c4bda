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


@cache
def _rule(operation: Operation, payload: Any) -> Any:
    if operation in _WITH_PAYLOAD:
        return _WITH_PAYLOAD[operation](payload)
    return _RULES.get(operation) or _from_shape(operation.enclose)


@cache
def _from_shape(shape: Any, function: Callable[..., Any] | None = None) -> Unary:
    if isinstance(shape, Monotone):
        return spans.monotone(
            function or shape.function, (shape.low, shape.high), shape.rising, shape.accuracy, shape._pins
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
    common.unknown: lambda x: ENTIRE,
}
