"""The gamma function and its relatives. All rest on `polygamma`, whose order -1 is log|gamma|."""

import math
from functools import cache, partial

import numpy as np
from numpy import inf, nan

from hatbox.arrays import Floats
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, Operand, Operation, as_node
from hatbox.graph.special.common import (
    HUGE,
    TINY,
    Hump,
    between_ends,
    choose,
    define,
    in_two_parts,
    is_whole,
    power_laws,
    sc,
    whole,
)
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary, wide
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import Accuracy
from hatbox.intervals.shapes import Enclosure, Monotone
from hatbox.intervals.wide import Wide

MAX_ORDER = 20
# B(2k) / (2k)! for k = 1, 2, ...
_BERNOULLI = [
    b / math.factorial(2 * k) for k, b in enumerate([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6], 1)
]


def _on_right(order: int, x: Floats) -> Floats:
    """The polygamma function for x >= 0."""
    x = np.abs(x)
    y: Floats
    if order == -1:
        y = np.where(x < TINY, -np.log(x), sc.gammaln(x))
    elif order == 0:
        y = sc.digamma(x)
    else:
        # Scaling the root keeps the digits that the factorial would bring back from underflow.
        far = (math.factorial(order - 1) ** (1 / order) / x) ** order * (1 + order / 2 / x)
        y = (-1) ** (order + 1) * np.where(x > 1e10, far, float(math.factorial(order)) * sc.zeta(order + 1, x))
    return y


LOG_GAMMA = Hump(partial(_on_right, -1), 1.4616321449683623, Accuracy(4e-15, 4e-15))


@cache
def enclosure_on_right(order: int) -> Enclosure:
    function = partial(_on_right, order)
    if order == -1:
        return partial(_log_gamma_on_right, LOG_GAMMA)
    if order == 0:
        return Monotone(function, {0: -inf, inf: inf}, Accuracy(1e-14, 1e-14))
    return Monotone(function, {0: inf if order % 2 else -inf, inf: 0}, Accuracy(1e-13))


def _log_gamma_on_right(enclose: Enclosure, x: Interval) -> Interval:
    return np.where(x[1] <= 0, inf, enclose(x))


def _polygamma(order: int, x: Floats) -> Floats:
    y = _on_right(order, x)
    if np.any(x < 0):
        past, short = x - np.floor(x), np.ceil(x) - x
        reflected = _on_right(order, past) + (-1) ** order * (_on_right(order, 1 - x) - _on_right(order, short))
        y = np.where(x < 0, reflected, y)
    return y


def _enclose_polygamma(order: int, x: Interval) -> Interval:
    right = enclosure_on_right(order)
    if np.all(x[0] >= 0):
        return right(x)
    pole = (x[0] < 0) & (np.floor(x[0]) + 1 < x[1]) | (x[0] <= -(2.0**52))

    def left(x: Interval) -> Interval:
        """The reflection formula, with the periodic part expressed by the distances to the poles on either side."""
        below = np.floor(x[[0, 0]])
        past = np.where(pole, iv.span(0.0, 1.0), iv.subtract(x, below))
        short = np.where(pole, iv.span(0.0, 1.0), iv.subtract(below + 1, x))
        mirrored = iv.subtract(right(iv.subtract(iv.ONE, x)), right(short))
        return iv.add(right(past), iv.negate(mirrored) if order % 2 else mirrored)

    y = in_two_parts(x, 0.0, left, right)
    return y if order == -1 else np.where(pole, iv.ENTIRE, y)


def _wide_polygamma(order: int, y: Interval, x: Wide) -> Wide:
    right = enclosure_on_right(order)
    if order > 0:
        return power_laws(right, {TINY: -order - 1, HUGE: -order})(y, x)
    if order == 0:
        return power_laws(right, {TINY: -1}, {HUGE: 1})(y, x)
    result = power_laws(right, {}, {TINY: -1})(y, x)
    stirling = iv.add(x.magnitude, elementary.log(iv.subtract(x.magnitude, iv.span(1.0, 1 + 1e-15))))
    return Wide.of(result.value, np.where(x.value[0] > HUGE, stirling, result.magnitude))


polygamma: Operation = Operation(
    "polygamma",
    _polygamma,
    _enclose_polygamma,
    lambda y, x, dx: polygamma(x, payload=y.payload + 1) * dx,
    wide=_wide_polygamma,
)


def _gap(order: int, x: Floats, step: Floats) -> tuple[Floats, Floats]:
    """The difference and its error. Over a short step it is the integral of the slope, by Simpson's rule."""
    x, step = np.broadcast_arrays(x, step)
    y, error, short = np.zeros(x.shape), np.zeros(x.shape), np.abs(step) < x / 1000
    floor = 1.0 if order < 1 else 0.0  # the first two have a zero, near which their error is absolute
    if np.any(chosen := short & (step != 0)):
        start, length = x[chosen], step[chosen]
        slopes = _on_right(order + 1, start + np.multiply.outer([0.0, 0.5, 1.0], length))
        slopes[np.isinf(slopes)] = nan  # a tiny step may bring a slope that overflows back into range
        y[chosen] = mean = length * (slopes[0] / 6 + slopes[1] / 1.5 + slopes[2] / 6)
        error[chosen] = 1e-15 * (order + 5) ** 4 * (np.abs(mean) + np.abs(length) * (1.0 if order < 0 else 1e-307))
    if np.any(chosen := ~short & (step != 0)):
        before, after = _polygamma(order, np.array([x[chosen], x[chosen] + step[chosen]]))
        overflowed = np.isinf(after - before) & (np.minimum(np.abs(before), np.abs(after)) > 1e290)
        y[chosen] = np.where(overflowed, nan, after - before)
        error[chosen] = (2e-14 if floor else 4e-13) * (np.maximum(np.abs(before), np.abs(after)) + floor)
    return y, error


def _scalar_gap(order: int, x: Floats, step: Floats) -> Floats:
    if step == 0:
        return step
    if np.abs(step) < x / 1000:
        ends = _on_right(order + 1, x) + _on_right(order + 1, x + step)
        return step * (ends / 6 + _on_right(order + 1, x + step / 2) / 1.5)
    return _polygamma(order, x + step) - _polygamma(order, x)


def _enclose_gap(order: int, x: Interval, step: Interval) -> Interval:
    """Where both arguments are positive, the gap is monotone in x."""
    lowest = np.where(np.isfinite(step[0]), step[0], 0.0)
    y = between_ends(*_gap(order, np.maximum(x, np.maximum(-lowest, 0.0)), lowest), x, np.zeros(()))
    if not np.all(step == lowest):
        slope = _enclose_polygamma(order + 1, iv.add(x, step))
        y = iv.add(y, iv.multiply(slope, iv.subtract(step, np.array([lowest, lowest]))))
    if not np.all(monotone := (x[0] >= 0) & (x[0] >= -step[0]) & np.isfinite(step[0])):
        y = np.where(monotone, y, iv.subtract(_enclose_polygamma(order, iv.add(x, step)), _enclose_polygamma(order, x)))
    return y


def _wide_gap(order: int, y: Interval, x: Wide, step: Wide) -> Wide:
    """Far out it is the step times the slope. At a tiny x, the pole prevails."""
    slope = _wide_polygamma(order + 1, _enclose_polygamma(order + 1, x.value), x)
    far = (x.value[0] > HUGE) & (step.magnitude[1] < 60)
    magnitude = np.where(far, iv.add(iv.add(step.magnitude, slope.magnitude), iv.span(-1e-20, 1e-20)), iv.ENTIRE)
    if np.any(near := x.value[0] < TINY):
        pole = _wide_polygamma(order, _enclose_polygamma(order, x.value), x)
        other = Wide(_enclose_polygamma(order, iv.add(x.value, step.value)))
        difference = wide.add(iv.subtract(other.value, pole.value), other, wide.same_size(iv.negate(pole.value), pole))
        y, magnitude = iv.meet(y, difference.value), np.where(near, difference.magnitude, magnitude)
    return Wide.of(y, magnitude)


#: ``polygamma(x + step) - polygamma(x)``, without the cancellation that a large x brings.
polygamma_gap: Operation = Operation(
    "polygamma_gap",
    lambda order, x, step: _gap(order, x, step)[0],
    _enclose_gap,
    lambda y, x, step, dx, dstep: (
        polygamma_gap(x, step, payload=y.payload + 1) * dx + polygamma(x + step, payload=y.payload + 1) * dstep
    ),
    wide=_wide_gap,
    scalar=_scalar_gap,
    shortcut=lambda order, x, step: 0.0 if step.is_constant(0) else None,
)


#: A number that is whole at whole arguments. Floats settle a tie such as ``factorial(k) > 720``, so they must hit it.
count = Operation(
    "count",
    lambda x: np.where(np.abs(x - np.rint(x)) < 1e-12 * np.abs(x), np.rint(x), x),
    lambda x: x,
    lambda y, x, dx: dx,
    log_form=lambda y, log_abs, x: log_abs(x),
    wide=wide.same_size,
)


def _count(logarithm: Node) -> Node:
    return count(op.exp(logarithm))


def gammaln(x: Operand) -> Node:
    return polygamma(x, payload=-1)


def log_poch(x: Node, step: Node) -> Node:
    """``log|gamma(x + step) / gamma(x)|``"""
    if step.op is CONSTANT:
        return polygamma_gap(x, step, payload=-1)
    return gammaln(x + step) - gammaln(x)


def gammasgn(x: Node) -> Node:
    return choose(op.at_least(x, 0.0), 1.0, 1 - 2 * op.remainder(op.floor(x), 2.0))


def betaln(a: Node, b: Node) -> Node:
    if a.op is CONSTANT and (b.op is not CONSTANT or np.max(a.payload) < np.max(b.payload)):
        a, b = b, a
    return gammaln(b) - log_poch(a, b)


def _log_binom(n: Node, k: Node) -> Node:
    if (rest := _difference(n, k)).op is CONSTANT and k.op is not CONSTANT:
        k, rest = rest, k
    if k.op is CONSTANT:
        return log_poch(rest + 1, k) - gammaln(k + 1)
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(rest + 1)


def affine(x: Node, depth: int = 0) -> tuple[Node, float, Node]:
    """Write x as ``base * scale + offset``, with a constant offset that may be data."""
    scale, offset = 1.0, as_node(0.0)
    while True:
        number, rest = sorted(x.args, key=lambda arg: arg.op is not CONSTANT) if len(x.args) == 2 else (x, x)
        if x.op is op.negative:
            x, scale = x.args[0], -scale
        elif x.op is op.add and number.op is CONSTANT:
            x, offset = rest, offset + scale * number
        elif x.op is op.multiply and number.op is CONSTANT and number.rows == 1:
            x, scale = rest, scale * number.payload
        elif x.op is op.divide and number.op is CONSTANT and number.rows == 1 and number.payload and rest is x.args[0]:
            x, scale = rest, scale / number.payload
        elif x.op is op.add and depth < 4 and (a := affine(number, depth + 1))[0] is (b := affine(rest, depth + 1))[0]:
            return a[0], scale * (a[1] + b[1]), offset + scale * (a[2] + b[2])
        else:
            return x, scale, offset


def _difference(a: Node, b: Node) -> Node:
    """``a - b``, seen to be constant where it is, as in the ``comb(k + r - 1, k)`` of a negative binomial law."""
    (*first, offset), (*second, other_offset) = affine(a), affine(b)
    return offset - other_offset if first == second else a - b


def _binom(n: Node, k: Node) -> Node:
    return gammasgn(n + 1) * gammasgn(k + 1) * gammasgn(_difference(n, k) + 1) * _count(_log_binom(n, k))


def _if_choosable(n: Node, k: Node, log_count: Node) -> Node:
    return choose(op.both(op.at_least(k, 0.0), op.at_least(_difference(n, k), 0.0)), _count(log_count), 0.0)


def _comb(n: Node, k: Node, repetition: bool = False) -> Node:
    if repetition:
        return choose(op.both(op.zero(k), op.at_least(n, 0.0)), 1.0, _comb(n + k - 1, k))
    return _if_choosable(n, k, _log_binom(n, k))


def _factorial(n: Node) -> Node:
    return choose(op.at_least(n, 0.0), _count(gammaln(n + 1)), 0.0)


def _factorial2(n: Node) -> Node:
    scale = choose(is_whole(n / 2), 0.0, 0.5 * math.log(2 / math.pi))
    return choose(op.at_least(n, 0.0), _count(n * (op.LOG_2 / 2) + gammaln(n / 2 + 1) + scale), 0.0)


def _zeta(s: Node, q: Operand = 1.0) -> Node:
    """The Euler-Maclaurin sum for s > 1, whose remainder is below rounding, and which has every derivative."""
    q, terms = as_node(q), 10
    end = q + terms
    correction, rising = as_node(0.5), s / end
    for k, coefficient in enumerate(_BERNOULLI):
        correction += coefficient * rising
        rising *= (s + (2 * k + 1)) / end * ((s + (2 * k + 2)) / end)
    ratios = [op.exp(-s * op.log1p(k / q)) for k in range(1, terms + 1)]
    rest = sum(ratios[:-1], ratios[-1] * op.maximum(end / (s - 1) + correction, 0.0))
    return choose(op.at_least(s, 1.0), op.exp(op.log1p(rest) - s * op.log(q)), nan)


def complex_loggamma(real: Operand, imaginary: Operand) -> tuple[Node, Node]:
    """Both parts of ``loggamma(real + 1j * imaginary)`` for real >= 0: Stirling's series, after a shift by 8."""
    x, y, shift = as_node(real), as_node(imaginary), 8
    shifted = [x + k for k in range(shift + 1)]
    *log_sizes, log_size = [0.5 * op.log(each**2 + y**2) for each in shifted]
    *angles, angle = [op.arctan(y / each) for each in shifted]
    size = (shifted[-1] - 0.5) * log_size - y * angle - shifted[-1] + 0.5 * math.log(2 * math.pi) - sum(log_sizes)
    phase = (shifted[-1] - 0.5) * angle + y * (log_size - 1) - sum(angles)
    for k, coefficient in enumerate(_BERNOULLI[:6]):
        term = coefficient * math.factorial(2 * k) * op.exp(-(2 * k + 1) * log_size)
        size += term * op.cos((2 * k + 1) * angle)
        phase -= term * op.sin((2 * k + 1) * angle)
    return choose(op.at_least(x, 0.0), size, nan), choose(op.at_least(x, 0.0), phase, nan)


define("gammaln", gammaln)
define("gammasgn", gammasgn)
define("loggamma", lambda x: choose(op.at_least(x, 0.0), gammaln(x), nan))
define("gamma", lambda x: gammasgn(x) * _count(gammaln(x)))
define("rgamma", lambda x: gammasgn(x) * op.exp(-gammaln(x)))
define("digamma psi", lambda x: polygamma(x, payload=0))
define("polygamma", lambda n, x: polygamma(x, payload=whole(n, "the order of polygamma", MAX_ORDER)))
define("betaln", betaln)
define("beta", lambda a, b: gammasgn(a) * gammasgn(b) * gammasgn(a + b) * op.exp(betaln(a, b)))
define("poch", lambda x, m: gammasgn(x + m) * gammasgn(x) * _count(log_poch(x, m)))
define("binom", _binom)
define("comb", _comb)
define("perm", lambda n, k: _if_choosable(n, k, -log_poch(n + 1, -k)))
define("factorial", _factorial)
define("factorial2", _factorial2)
define("zeta", _zeta)
