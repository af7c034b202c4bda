"""A second formula for a log-density whose terms cancel, all along a tail or ever more closely towards a point.

In intervals ``1 - x * arctan(1 / x)`` never falls below rounding, and so seems to hold endless mass. In a series about
infinity its leading terms cancel exactly. The same serves at a point with no Taylor series, as for
``1 - arccos(1 / x) / sqrt(x**2 - 1)`` at 1.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hatbox.bounds.anchoring import EXPOSED, ORIGIN_ULPS
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate, slope_of
from hatbox.graph.nodes import CONSTANT, Node, constant, variable, walk
from hatbox.graph.program import Program, Ranges
from hatbox.graph.special.gamma import polygamma, polygamma_gap
from hatbox.graph.special.gaussian import log_mills, log_ndtr
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.series import LEVEL, LOGARITHMIC, Series

# The values of y from which a series is tried. The later it starts, the smaller its remainder.
_STARTS = 16.0 ** np.arange(1, 11)
# A series for the logarithm is good enough when its enclosure is no wider than this.
_SHARP = 1e-3
_TAYLOR_DEGREE = 6
# Whatever falls exponentially is bounded by this power of y.
_STEEP = -20.0
_MOST_NODES = 400
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_HOLE = variable("<hole>")
#: Some number from 0 to 1: the remainder of each series below is a part of its first omitted term.
_PART = variable("<part>")

# Functions of a large argument u, of sign s, written in ones that can be expanded. None declines that sign.
_FAR_FORMS: dict[tuple[object, object], Callable[[Node, float], Node | None]] = {
    (op.arctan, None): lambda u, s: s * math.pi / 2 - op.arctan(1 / u),
    (op.arcsinh, None): lambda u, s: s * op.log(s * u + (u**2 + 1) ** 0.5),
    (op.arccosh, None): lambda u, s: op.log(u + (u**2 - 1) ** 0.5),
    (op.tanh, None): lambda u, s: s * (2 / (1 + op.exp(-2 * s * u)) - 1),
    (op.expm1, None): lambda u, s: op.exp(u) - 1,
    (op.log1p, None): lambda u, s: op.log(1 + u),
    # DLMF 5.11.1, 5.11.2 and 7.12.1
    (polygamma, -1): lambda u, s: (
        (u - 0.5) * op.log(u) - u + _LOG_ROOT_2PI + 1 / (12 * u) - _PART / (360 * u**3) if s > 0 else None
    ),
    (polygamma, 0): lambda u, s: op.log(u) - 0.5 / u - 1 / (12 * u**2) + _PART / (120 * u**4) if s > 0 else None,
    (log_mills, None): lambda u, s: op.log(-(1 - u**-2 + 3 * u**-4 - 15 * _PART * u**-6) / u) if s < 0 else None,
    (log_ndtr, None): lambda u, s: log_mills(u) - u**2 / 2 - _LOG_ROOT_2PI if s < 0 else None,
}


class Approach(NamedTuple):
    """The points ``x = origin + unit * y**outward``, for large y. `outward` is 1 for a tail, and -1 beside a point."""

    origin: float
    unit: float
    outward: float


def with_series(local: Node, root: Node, x: Node, approach: Approach) -> Node:
    """Give `local` a second formula along an approach, if terms cancel there.

    Both graphs are the same log-density. In `local`, the variable measures the distance from the approach's origin.
    """
    if len(walk([root])) > _MOST_NODES or not _Expansion(x, approach, _STARTS[-1]).cancels_in(root):
        return local
    fallback = local
    for start in _STARTS.tolist():
        series = _Expansion(x, approach, start).of(root)
        if set(series.terms) - {LEVEL} and all(each[1].max() < np.inf for each in series.terms.values()):
            formula, inside = _as_graph(series, x, approach)
            result = op.either(local, op.where(inside, formula, local))
            (at_start,) = Program([formula], [x]).enclose(iv.point(approach.unit * start**approach.outward))
            if np.ptp(at_start) < _SHARP:
                return result
            fallback = result if fallback is local else fallback
    return fallback


def _as_graph(series: Series, t: Node, approach: Approach) -> tuple[Node, Node]:
    """The series as a function of t = x - origin, and the truth value that says where it holds."""
    log_y = approach.outward * (op.log_size(t) - math.log(abs(approach.unit)))
    low = high = constant(0.0)
    for (p, q), coefficient in series.terms.items():
        term, (least, most) = op.exp(p * log_y) * log_y**q, coefficient.ravel().tolist()
        low, high = low + least * term, high + most * term
    on_side = op.positive(math.copysign(1.0, approach.unit) * t)
    return op.between(low, high), op.both(on_side, op.greater(log_y, math.log(series.start) + 1e-9))


class _Expansion:
    """The series of nodes along an approach, from y = `start` on."""

    def __init__(self, x: Node, approach: Approach, start: float) -> None:
        origin = iv.blur(iv.point(approach.origin), ORIGIN_ULPS)
        line = Series(start, [(LEVEL, origin), ((approach.outward, 0.0), iv.point(approach.unit))])
        self._known, self._constant = {x: line, _PART: line.constant(iv.span(0.0, 1.0))}, line.constant
        self._ranges = Ranges({x: line.range()}, blurred=True)

    def of(self, root: Node) -> Series:
        if root not in self._known:
            for node in walk([root], skip=self._known):
                self._known[node] = self._expand(node)
        return self._known[root]

    def cancels_in(self, root: Node) -> bool:
        self.of(root)
        sums = [(node, series) for node, series in self._known.items() if node.op is op.add]
        return any(series.order < max(self._known[arg].order for arg in node.args) for node, series in sums)

    def _expand(self, node: Node) -> Series:
        args = [self._known[arg] for arg in node.args]
        if node.op is op.total:
            return args[0].total(node.args[0].rows)
        if node.op is CONSTANT or node.op.reduces:
            return self._constant(self._ranges[node])
        if (other := _other_form(node, args)) is not None:
            return self.of(other)
        if node.op is op.add:
            return args[0] + args[1]
        if node.op is op.multiply:
            return args[0] * args[1]
        if node.op is op.negative:
            return args[0].times(-iv.ONE)
        if node.op is op.where:
            return _choice(*args)
        if node.op is op.power:
            return _power(args[0], node.payload)
        if node.op in (op.log, op.log_size):
            return _log_size(args[0])
        if node.op is op.exp and args[0].order > LEVEL:
            return _growing_exponential(args[0])
        if len(args) == 1 and args[0].order <= LEVEL:
            return _taylor(node.with_args(_HOLE), args[0])
        fixed = () if node.payload is None else (node.payload,)
        return self._constant(node.op.enclose(*fixed, *[each.range() for each in args]))


def _other_form(node: Node, args: list[Series]) -> Node | None:
    """The same number in simpler operations, or the branch that it takes throughout the tail."""
    first, last = node.args[0], node.args[-1]
    if node.op is op.either:
        return first
    if node.op is op.divide:
        return first * last**-1.0
    if node.op is op.raised and _sign(args[0]) > 0:
        return op.exp(last * op.log(first))
    if node.op is polygamma_gap:
        return polygamma(first + last, payload=node.payload) - polygamma(first, payload=node.payload)
    if node.op in (op.maximum, op.logaddexp) and (sign := _sign(args[0] + args[1].times(-iv.ONE))):
        greater, lesser = node.args if sign > 0 else node.args[::-1]
        return greater if node.op is op.maximum else greater + op.log1p(op.exp(lesser - greater))
    if node.op in (op.absolute, op.positive) and (sign := _sign(args[0])):
        return sign * first if node.op is op.absolute else constant(sign > 0)
    if (form := _FAR_FORMS.get((node.op, node.payload))) and args[0].order > LEVEL and (sign := _sign(args[0])):
        return form(first, sign)
    if node.op in EXPOSED and args[0].order <= LEVEL and not _is_smooth(node, args[0].terms.get(LEVEL, iv.ZERO)):
        return EXPOSED[node.op](first)
    return None


def _is_smooth(node: Node, at: Interval) -> bool:
    return bool(np.isfinite(Ranges({_HOLE: at})[slope_of(node, _HOLE)]).all())


def _sign(u: Series) -> float:
    """1 or -1 if the series has that sign throughout, and otherwise 0."""
    factor = u.factored()[1].range()
    return float(factor.min() > 0) - float(factor.max() < 0)


def _choice(condition: Series, a: Series, b: Series) -> Series:
    if iv.is_point(truth := condition.range()).all():
        return a.times(truth) + b.times(1 - truth)
    if b.range().max() == -np.inf:  # a test of the support
        return a + a.constant(iv.span(-np.inf, 0.0))
    return a.constant(iv.where(truth, a.range(), b.range()))


def _power(u: Series, exponent: float) -> Series:
    if exponent in (2, 3, 4):
        return functools.reduce(Series.__mul__, [u] * int(exponent))
    (p, q), rest = u.factored()
    return _taylor(_HOLE**exponent, rest).times(iv.ONE, (p * exponent, q * exponent))


def _log_size(u: Series) -> Series:
    (p, q), rest = u.factored()
    if q:
        return u.constant(op.log_size.enclose(u.range()))
    return Series(u.start, [(LOGARITHMIC, _rounded(p))]) + _taylor(op.log_size(_HOLE), rest)


def _growing_exponential(u: Series) -> Series:
    """exp(u) for an unbounded u: a power of y if u is logarithmic, and otherwise at best a bound that falls steeply."""
    rest = u.without(LOGARITHMIC)
    if rest.order <= LEVEL and np.ptp(power := u.terms[LOGARITHMIC]) < 1e-13:
        return _taylor(op.exp(_HOLE), rest).times(iv.ONE, (float(power.mean()), 0.0))
    excess = u + Series(u.start, [(LOGARITHMIC, iv.point(-_STEEP))])
    if np.isfinite(factor := elementary.exp(excess.range())).all():
        return Series(u.start, [((_STEEP, 0.0), factor)])
    return u.constant(elementary.exp(u.range()))


def _taylor(function: Node, u: Series) -> Series:
    """A function of `_HOLE` at a bounded series: Taylor's series about its level term, with Lagrange's remainder."""
    level, step = u.terms.get(LEVEL, iv.ZERO), u.without(LEVEL)
    at_level, throughout = Ranges({_HOLE: level}), Ranges({_HOLE: iv.hull(level, u.range())})
    derivatives = [function]
    while step.terms and len(derivatives) <= _TAYLOR_DEGREE and len(walk(derivatives[-1:])) < _MOST_NODES:
        if not np.isfinite(throughout[following := differentiate(derivatives[-1], _HOLE)]).all():
            break
        derivatives.append(following)
    values = [*[at_level[each] for each in derivatives[:-1]], throughout[derivatives[-1]]]
    return step.polynomial([iv.divide(value, iv.point(math.factorial(k))) for k, value in enumerate(values)])


def _rounded(value: float) -> Interval:
    return iv.point(value) if value.is_integer() else iv.span(value - 1e-14, value + 1e-14)
