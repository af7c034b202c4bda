"""Source that computes a graph at a point, as a float and a bound on its error.

This is several times quicker than intervals, and as sound. It gives up where they would not, on an infinity or a large
error, by making the error infinite or NaN. An operation without a rule here goes through its interval rule.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

from numpy import inf

from hatbox.family.enclosing import SpanWriter
from hatbox.family.spans import ELEMENTARY_ERROR, Span
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, Operation
from hatbox.intervals.rounding import EPSILON

Ball: TypeAlias = tuple[float, float]

# More than any error from underflow, without the slowness of subnormal numbers.
_FAINT = 1e-300
# A rule may use the slope at the centre, plus a margin, while the relative error is below this.
_SMALL = 0.25


class BallWriter(SpanWriter):
    """Writes source in which every number is a `Ball`."""

    def constant(self, value: str) -> str:
        return f"({value}, 0.0)"

    def load(self, span: str) -> str:
        return self.call(_from_span, span)

    def store(self, number: str) -> str:
        return self.call(_to_span, number)

    def apply(self, node: Node, args: Sequence[str]) -> str:
        if rule := _power(node.payload) if node.op is op.power else _RULES.get(node.op):
            return self.call(rule, *args)
        return self.load(super().apply(node, [self.store(each) for each in args]))


def _from_span(x: Span) -> Ball:
    return x[0], 0.0 if x[0] == x[1] else x[1] - x[0]


def _to_span(x: Ball) -> Span:
    """The factor covers the rounding of all the sums that made the error."""
    error = 1.001 * x[1] + 2 * EPSILON * abs(x[0]) if x[1] else 0.0
    return (x[0] - error, x[0] + error) if error < inf and x[0] == x[0] else (-inf, inf)


def _add(a: Ball, b: Ball) -> Ball:
    y = a[0] + b[0]
    return y, a[1] + b[1] + EPSILON * abs(y)


def _multiply(a: Ball, b: Ball) -> Ball:
    y = a[0] * b[0]
    return y, a[1] * (abs(b[0]) + b[1]) + abs(a[0]) * b[1] + (EPSILON * abs(y) + _FAINT)


def _divide(a: Ball, b: Ball) -> Ball:
    y = a[0] / b[0]
    return y, (a[1] + (abs(y) + _FAINT) * b[1] + _FAINT) / max(abs(b[0]) - b[1], 0.0) + (EPSILON * abs(y) + _FAINT)


def _exp(x: Ball) -> Ball:
    y = math.exp(x[0])
    return y, (y + _FAINT) * (1.2 * x[1] + ELEMENTARY_ERROR) + _FAINT if x[1] < _SMALL else inf


def _logarithm(y: float, argument: float, error: float) -> Ball:
    return y, 1.4 * error / argument + ELEMENTARY_ERROR * abs(y) + _FAINT if error < _SMALL * argument else inf


def _gentle(y: float, error: float) -> Ball:
    """The value of a function whose slope is at most 1."""
    return y, error + ELEMENTARY_ERROR * abs(y) + _FAINT


def _logaddexp(a: Ball, b: Ball) -> Ball:
    excess = math.log1p(math.exp(-abs(a[0] - b[0])))
    return _add((max(a[0], b[0]), a[1] + b[1]), (excess, 100 * ELEMENTARY_ERROR * excess + _FAINT))


def _logistic(x: Ball) -> Ball:
    odds = _exp((-abs(x[0]), x[1]))
    return _divide(odds if x[0] < 0 else (1.0, 0.0), _add((1.0, 0.0), odds))


@cache
def _power(exponent: float) -> Callable[[Ball], Ball] | None:
    if exponent == 2:
        return lambda x: _multiply(x, x)
    if exponent == 3:
        return lambda x: _multiply(x, _multiply(x, x))
    if exponent == 4:
        return lambda x: _multiply(_multiply(x, x), _multiply(x, x))
    return (lambda x: _divide((1.0, 0.0), x)) if exponent == -1 else None


_RULES: dict[Operation, Callable[..., Any]] = {
    op.add: _add,
    op.total: _add,
    op.negative: lambda x: (-x[0], x[1]),
    op.absolute: lambda x: (abs(x[0]), x[1]),
    op.multiply: _multiply,
    op.divide: _divide,
    op.exp: _exp,
    op.log: lambda x: _logarithm(math.log(x[0]), x[0], x[1]),
    op.log_size: lambda x: _logarithm(math.log(abs(x[0])), abs(x[0]), x[1]),
    op.log1p: lambda x: _logarithm(math.log1p(x[0]), 1 + x[0], x[1]),
    op.logaddexp: _logaddexp,
    op.logistic: _logistic,
    op.sin: lambda x: _gentle(math.sin(x[0]), x[1]),
    op.cos: lambda x: _gentle(math.cos(x[0]), x[1]),
}
