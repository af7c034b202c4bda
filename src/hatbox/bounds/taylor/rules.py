"""One operation as an affine function of its arguments, plus an interval.

Any slopes are valid, given the right interval. So each rule tries a few, and keeps those whose line comes closest to
the operation at the box's expansion point, from the side that the hat needs.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import CONSTANT, Node, variable
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.shapes import Monotone

#: Covers the rounding of constants that are folded into a derivative.
DERIVATIVE_ULPS = 1024
_MINUS_ONE = iv.point(-1.0)
_UP_TO_AN_EIGHTH = iv.span(0.0, 1 / 8)
_AT_MOST_ZERO = iv.span(-np.inf, 0.0)


class Known(NamedTuple):
    """A node's range on each box, and its float value at the expansion point, which may be NaN."""

    range: Interval
    value: Floats

    @property
    def inner(self) -> Floats:
        """The value or, if that lies outside the range, some finite number within."""
        low, high = self.range
        if (inside := (low < self.value) & (self.value < high)).all():
            return self.value
        step = np.fmin(high / 2 - low / 2, 1 + np.fmin(np.abs(low), np.abs(high)))
        other = np.where(np.abs(low) < np.abs(high), low + step, high - step)
        return np.where(inside, self.value, np.where(np.isfinite(other), other, 0.0))

    @property
    def width(self) -> Floats:
        width: Floats = np.fmin(np.fmax(self.range[1] - self.range[0], 0.0), 1e300)
        return width


class Bend(NamedTuple):
    """The term ``curvature * (u - at)**2 / 2`` that goes with a tangent to a function of u."""

    curvature: Interval
    at: Floats
    #: The curvature at that point alone.
    local: Floats


class Line(NamedTuple):
    """On the whole box, the result lies in ``sum(slope * argument) + offset + bend``. None stands for zero."""

    slopes: Sequence[Interval | None]
    offset: Interval | None = None
    bend: Bend | None = None
    #: How much each argument adds to the width of the result, if that is not simply its own width.
    influence: Sequence[Floats] | None = None


#: ``(result, arguments, whether the hat needs the result bounded from above)`` to a line.
Rule: TypeAlias = Callable[[Known, Sequence[Known], Bools], Line]


def rule_for(node: Node) -> Rule:
    varying = [i for i, arg in enumerate(node.args) if arg.op is not CONSTANT]
    if node.op in (op.add, op.total):
        return lambda y, args, upward: Line([iv.ONE] * len(args))
    if node.op is op.negative:
        return lambda y, args, upward: Line([_MINUS_ONE])
    if node.op is op.either:
        return lambda y, args, upward: Line([iv.ONE, None], influence=[np.ones(1), np.zeros(1)])
    if node.op is op.where:
        return _choice
    if node.op is op.multiply:
        return _product if len(varying) == 2 else _scaling(varying[0])
    if node.op is op.absolute:
        return _absolute
    if node.op in (op.maximum, op.greatest, op.logsumexp) or (node.op is op.logaddexp and len(varying) == 2):
        return _Peak(smooth=node.op in (op.logaddexp, op.logsumexp))
    if len(varying) == 1 and not node.op.reduces and node.op not in (op.positive, op.zero):
        return _Curve(node, varying[0])
    return level


def level(y: Known, args: Sequence[Known], upward: Bools) -> Line:
    return Line([None] * len(args), y.range)


def height(offset: Interval, upward: Bools, linear: Floats | float = 0.0) -> Floats:
    """How far out a line lies, on the side that the hat needs. Less is better."""
    out = np.where(upward, offset[1] + linear, -offset[0] - linear)
    return np.where(out == out, out, np.inf)


def _exactly(x: Floats) -> Interval:
    return np.array([x, x], dtype=float)


def _or_level(y: Known, slopes: Sequence[Interval], offset: Interval, reach: Floats, upward: Bools) -> Line:
    """The line that reaches so far out, except where the plain range is closer."""
    sloped = reach < height(y.range, upward)
    return Line([np.where(sloped, slope, 0.0) for slope in slopes], np.where(sloped, offset, y.range))


def _scaling(varying: int) -> Rule:
    return lambda y, args, upward: Line([args[1 - i].range if i == varying else None for i in range(2)])


def _choice(y: Known, args: Sequence[Known], upward: Bools) -> Line:
    """Follow the branch that is taken or, at the edge of the support, the only one that has mass."""
    condition, a, b = (arg.range for arg in args)
    true, false = condition[0] > 0, condition[1] <= 0
    first = true | (~false & (b[1] == -np.inf))
    second = ~first & (false | (a[1] == -np.inf))
    offset = np.where(true | false, 0.0, np.where(first | second, _AT_MOST_ZERO, y.range))
    widths = [np.fmin(arg.width, 1e6) * ~ruled_out for arg, ruled_out in zip(args[1:], (second, first), strict=True)]
    influence = [~(true | false) * (1 + widths[0] + widths[1]), *widths]
    return Line([None, _exactly(first), _exactly(second)], offset, influence=influence)


def _product(y: Known, args: Sequence[Known], upward: Bools) -> Line:
    """Expand about the values themselves or, as McCormick does, about a corner at which the error has one sign."""
    a, b = args
    at_a, at_b = a.inner, b.inner
    about_a, about_b = at_a, at_b
    from_a, from_b = a.range - at_a, b.range - at_b
    error = height(iv.multiply(from_a, from_b), upward) * 0.7  # favoured, for its closer squeeze
    for end in 0, 1:
        corner = np.where(upward, b.range[1 - end], b.range[end])
        closer = (corner_error := np.abs(from_a[end] * (corner - at_b))) < error
        about_a, about_b = np.where(closer, a.range[end], about_a), np.where(closer, corner, about_b)
        error = np.where(closer, corner_error, error)
    p, q = _exactly(about_b), _exactly(about_a)
    offset = iv.subtract(iv.multiply(iv.subtract(a.range, q), iv.subtract(b.range, p)), iv.multiply(p, q))
    line = _or_level(y, [p, q], offset, height(offset, upward, about_b * at_a + about_a * at_b), upward)
    sizes = [np.fmin(np.abs(arg.range).max(axis=0), 1e300) for arg in args]
    # The square root lets a factor that spans many binades outweigh one that merely reaches zero.
    spans = [np.fmin(np.sqrt(np.abs(np.log(np.abs(arg.range[1] / arg.range[0])))), 30.0) for arg in args]
    influence = [
        np.nan_to_num(arg.width / size) * np.where(iv.holds_zero(arg.range), 1.0, np.fmax(span, 1.0))
        for arg, size, span in zip(args, sizes, spans, strict=True)
    ]
    return line._replace(influence=influence)


def _absolute(y: Known, args: Sequence[Known], upward: Bools) -> Line:
    (x,) = args
    at = x.inner
    sign = _exactly(np.where(at < 0, -1.0, 1.0))
    offset = 2 * np.maximum(iv.negate(iv.multiply(sign, x.range)), 0.0)
    return _or_level(y, [sign], offset, height(offset, upward, np.abs(at)), upward)


class _Curve:
    """Any function of one varying argument, by its derivatives from the table of operations."""

    def __init__(self, node: Node, varying: int) -> None:
        u = variable("u")
        # A Program's inputs have one row, so data that the function holds become inputs too.
        self._data = [i for i, arg in enumerate(node.args) if i != varying and arg.rows > 1]
        inputs = {varying: u} | {i: variable(f"u{i}") for i in self._data}
        function = node.with_args(*[inputs.get(i, arg) for i, arg in enumerate(node.args)])
        slope = differentiate(function, u)
        roots = [function], [slope], [differentiate(slope, u)]
        self._programs = [Program(each, list(inputs.values())) for each in roots]
        self._varying, self._domain = varying, (-np.inf, np.inf)
        if isinstance(node.op.enclose, Monotone):
            self._domain = node.op.enclose.low, node.op.enclose.high
        elif node.op is op.power and not node.payload.is_integer():
            self._domain = 0.0, np.inf

    def __call__(self, y: Known, args: Sequence[Known], upward: Bools) -> Line:
        x = args[self._varying]
        if self._domain != (-np.inf, np.inf):
            x = Known(np.clip(x.range, *self._domain), x.value)
        at = x.inner
        point = _exactly(at)
        value, slope = self._derivative(0, point, args), self._derivative(1, point, args)
        curvature = self._derivative(2, x.range, args)
        inputs = np.broadcast_arrays(at, *[args[i].value for i in self._data])
        local = self._programs[2].values(*inputs)[0].reshape(inputs[0].shape)
        offset = iv.subtract(value, iv.multiply(slope, point))
        finite = np.isfinite(offset).all(axis=0)
        if not (finite & np.where(upward, curvature[1] <= 0, curvature[0] >= 0)).all():
            bend = iv.multiply(curvature, elementary.power(2.0, iv.subtract(x.range, point))) / 2
            reach = np.where(finite, height(bend, upward, value[0]), np.inf)
            other, other_reach = self._chord(y, x.range, at, curvature, args, upward)
            tangent = finite & (reach <= other_reach)
            slope, offset = np.where(tangent, slope, other.slopes[0]), np.where(tangent, offset, other.offset)  # type: ignore[arg-type]
            curvature, local = np.where(tangent, curvature, 0.0), np.where(tangent, local, 0.0)
        return Line(
            [slope if i == self._varying else None for i in range(len(args))], offset, Bend(curvature, at, local)
        )

    def _chord(
        self, y: Known, x: Interval, at: Floats, curvature: Interval, args: Sequence[Known], upward: Bools
    ) -> tuple[Line, Floats]:
        """A function strays from its chord by at most ``curvature * width**2 / 8``."""
        ends = x[[0, 0]], x[[1, 1]]
        values = [self._derivative(0, end, args) for end in ends]
        slope = _exactly((values[1][0] - values[0][0]) / (x[1] - x[0]))
        usable = np.isfinite(slope[0]) & np.isfinite(x).all(axis=0)
        slope = np.where(usable, slope, 0.0)
        offset = iv.hull(*[iv.subtract(v, iv.multiply(slope, end)) for v, end in zip(values, ends, strict=True)])
        bulge = iv.multiply(elementary.power(2.0, iv.subtract(ends[1], ends[0])), _UP_TO_AN_EIGHTH)
        offset = iv.subtract(offset, iv.multiply(curvature, bulge))
        reach = np.where(usable, height(offset, upward, slope[0] * at), np.inf)
        return _or_level(y, [slope], offset, reach, upward), np.minimum(reach, height(y.range, upward))

    def _derivative(self, order: int, x: Interval, args: Sequence[Known]) -> Interval:
        inputs = np.broadcast_arrays(x, *[args[i].range for i in self._data])
        (flat,) = self._programs[order].enclose(*[each.reshape(2, 1, -1) for each in inputs])
        enclosure = flat.reshape(inputs[0].shape)
        return iv.blur(enclosure, DERIVATIVE_ULPS) if order else enclosure


class _Peak:
    """The largest of some terms or, if `smooth`, the logarithm of the sum of their exponentials."""

    def __init__(self, smooth: bool) -> None:
        self._smooth = smooth
        self._reduce = elementary.logsumexp if smooth else iv.greatest

    def __call__(self, y: Known, args: Sequence[Known], upward: Bools) -> Line:
        shape = np.broadcast_shapes(y.range.shape[1:], upward.shape)
        if len(args) == 1:
            return self._over_rows(y, args[0], upward)
        terms = Known(
            np.stack([np.broadcast_to(arg.range, (2, *shape)).reshape(2, -1) for arg in args], axis=1),
            np.stack([np.broadcast_to(arg.value, shape).ravel() for arg in args]),
        )
        flat = Known(np.broadcast_to(y.range, (2, *shape)).reshape(2, 1, -1), y.value)
        line = self._over_rows(flat, terms, np.broadcast_to(upward, shape).reshape(1, -1))
        (slopes,), offset, _, (influence,) = line  # type: ignore[misc]
        return Line(
            [slopes[:, i].reshape(2, *shape) for i in range(len(args))],  # type: ignore[index]
            offset.reshape(2, *shape),  # type: ignore[union-attr]
            influence=list(influence.reshape(-1, *shape)),
        )

    def _over_rows(self, y: Known, terms: Known, upward: Bools) -> Line:
        at = np.where(terms.range[1] > -np.inf, terms.inner, -np.inf)
        leads = np.arange(len(at))[:, None] == np.argmax(at, axis=0)
        lead = np.where(leads, terms.range, -np.inf).max(axis=1, keepdims=True)
        behind = np.where(leads, 0.0, iv.subtract(terms.range, lead))
        slopes, offset = _exactly(leads), np.maximum(self._reduce(behind), 0.0)
        reach = height(offset, upward, at.max(axis=0))
        if self._smooth:
            weights, tangent = self._tangent(terms.range, behind, at)
            tangent_reach = height(tangent, upward, (weights[0] * at).sum(axis=0))
            closer = np.isfinite(at).all(axis=0) & (tangent_reach < reach)
            slopes, offset = np.where(closer, weights, slopes), np.where(closer, tangent, offset)
            reach = np.where(closer, tangent_reach, reach)
        matters = np.exp(np.fmin(terms.range[1] - y.range[1], 0.0)) + leads
        influence = np.fmin(matters * np.fmin(terms.range[1] - at + np.fmin(terms.width, 1.0), 1e300), terms.width)
        return _or_level(y, [slopes], offset, reach, upward)._replace(influence=[influence])

    @staticmethod
    def _tangent(terms: Interval, behind: Interval, at: Floats) -> tuple[Interval, Interval]:
        """By log(s) <= s - 1, the excess over the tangent is at most ``sum(weight * (exp(step) - 1 - step))``.

        That is convex in each step, and still holds if all the steps are measured against that of the leading term.
        """
        point = _exactly(at)
        value = elementary.logsumexp(point)
        log_weights = iv.subtract(point, value)
        weights = elementary.exp(log_weights)
        excess = np.full_like(value, np.inf)
        for steps in iv.subtract(terms, point), iv.subtract(behind, iv.subtract(point, iv.greatest(point))):
            ends = [
                iv.subtract(elementary.exp(iv.add(log_weights, end)), iv.multiply(weights, iv.add(end, iv.ONE)))
                for end in (steps[[0, 0]], steps[[1, 1]])
            ]
            excess = np.minimum(excess, iv.total(np.where(np.isfinite(steps).all(axis=0), np.maximum(*ends), np.inf)))
        excess[0] = 0.0
        return weights, iv.add(iv.subtract(value, iv.total(iv.multiply(weights, point))), excess)
