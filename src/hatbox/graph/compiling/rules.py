"""What each operation does to single floats and to single spans, where that can be compiled.

A new operation needs nothing here. If the table gives its shape, its rules follow from that, and otherwise it is
evaluated in Python. The rules below are for speed, in operations that most formulas use.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.compiling import spans
from hatbox.graph.compiling.scalars import for_scalars
from hatbox.graph.compiling.spans import ENTIRE, ONE, Span, absolute, add, divide, hull, meet, multiply, negate
from hatbox.graph.nodes import Operation
from hatbox.graph.special import common, gamma, gaussian, logarithmic
from hatbox.intervals import elementary
from hatbox.jit import step

Rule: TypeAlias = Callable[..., Any]

#: The constant powers that have rules of their own. Any other is taken as `raised`.
POWERS = frozenset({*range(-8, 9), 0.5, -0.5})

_exp, _log = spans.monotone(elementary.exp), spans.monotone(elementary.log)


def find(operation: Operation, payload: Any, for_spans: bool) -> Rule | None:
    """An operation's rule, if it has one. That of a reduction takes the result so far as a last argument."""
    if payload is not None and operation not in _WITH_PAYLOAD:
        return None
    rule = _on_spans(operation, payload)
    return rule if for_spans or not rule else _on_floats(operation, payload)


@cache
def _on_floats(operation: Operation, payload: Any) -> Rule:
    if operation is op.power:
        size = int(abs(payload))
        positive: Rule = step(lambda x: x**size if size else np.sqrt(x))  # with an int, a power is a few products
        return positive if payload > 0 else step(lambda x: 1 / positive(x))
    function = operation.scalar or operation.value
    rule: Rule = for_scalars(function if payload is None else partial(function, payload))
    return rule


@cache
def _on_spans(operation: Operation, payload: Any) -> Rule | None:
    if operation in _WITH_PAYLOAD:
        return _WITH_PAYLOAD[operation](payload)
    return _RULES.get(operation) or spans.from_shape(operation.enclose)


def _power(exponent: float) -> Rule:
    if exponent == 1:
        return _same
    if exponent == 0.5:
        return spans.monotone(elementary.sqrt)
    if exponent < 0:
        reciprocal = _power(-exponent)
        return step(lambda x: divide(ONE, reciprocal(x)))
    if exponent % 2:
        even = _power(exponent - 1)
        return step(lambda x: multiply(x, even(x)))
    root = _power(exponent / 2)
    return step(lambda x: _square(root(absolute(x))))


@step
def _square(size: Span) -> Span:
    return multiply(size, size)


@step
def _same(x: Span) -> Span:
    return x


@step
def _raised(base: Span, exponent: Span) -> Span:
    """A negative base counts only with a whole exponent."""
    half, fixed = exponent[0] / 2, exponent[0] == exponent[1]
    fractional = fixed & (exponent[0] != np.floor(exponent[0]))
    size = _exp(multiply(exponent, _log(base if fractional else absolute(base))))
    if (base[0] >= 0) | fractional | (fixed & (half == np.floor(half))):
        return size
    return -size[1], -size[0] if fixed & (base[1] < 0) else size[1]


def _polygamma(order: int) -> Rule:
    if order == -1:
        log_gamma = spans.hump(gamma.LOG_GAMMA)
        # Among the poles on the left, only a whole number is enclosed.
        return step(
            lambda x: (np.inf, np.inf) if x[0] == x[1] == np.floor(x[0]) <= 0 else log_gamma(x) if x[0] >= 0 else ENTIRE
        )
    right: Any = spans.from_shape(gamma.enclosure_on_right(order))
    return step(lambda x: right(x) if x[0] >= 0 else ENTIRE)


def _polygamma_gap(order: int) -> Rule:
    function, slope = _polygamma(order), _polygamma(order + 1)

    @step
    def enclose(x: Span, length: Span) -> Span:
        """By the difference, or by the mean value theorem where that cancels."""
        end = add(x, length)
        gap = add(function(end), negate(function(x)))
        return gap if gap[1] - gap[0] < 1e-9 else meet(gap, multiply(length, slope(hull(x, end))))

    return enclose


_WITH_PAYLOAD: dict[Operation, Callable[[Any], Rule]] = {
    op.power: _power,
    gamma.polygamma: _polygamma,
    gamma.polygamma_gap: _polygamma_gap,
}
_RULES: dict[Operation, Rule] = {
    op.add: add,
    op.negative: negate,
    op.absolute: absolute,
    op.multiply: multiply,
    op.divide: divide,
    op.raised: _raised,
    op.logaddexp: spans.logaddexp,
    op.floor: step(lambda x: (np.floor(x[0]), np.floor(x[1]))),
    op.positive: step(lambda x: (1.0 * (x[0] > 0), 1.0 * (x[1] > 0))),
    op.zero: step(lambda x: (1.0 * ((x[0] == 0) & (x[1] == 0)), 1.0 * ((x[0] <= 0) & (x[1] >= 0)))),
    op.where: spans.where,
    op.maximum: spans.maximum,
    op.total: add,
    op.logsumexp: spans.logaddexp,
    op.greatest: spans.maximum,
    op.average: step(lambda weight, x, so_far: add(so_far, multiply(weight, x))),
    op.jump: step(lambda level: (0.0, 0.0) if level[0] == level[1] else ENTIRE),
    op.mix: spans.mix,
    op.somewhere: step(lambda x: hull(x, (0.0, 0.0))),
    op.either: meet,
    common.unknown: step(lambda x: ENTIRE),
    gamma.count: _same,
    gaussian.log_ndtr: spans.monotone(gaussian.LOG_NDTR),
    logarithmic.x_log_x: spans.hump(logarithmic.X_LOG_X),
}
