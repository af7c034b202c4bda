"""The error function and its relatives, which rest on the normal law's distribution function and Mills ratio."""

import math

import numpy as np
from numpy import inf

from hatbox.arrays import Floats
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, Operation
from hatbox.graph.special.common import HUGE, NON_NEGATIVE, TINY, Hump, corners, define, odd, power_laws, sc
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import Accuracy
from hatbox.intervals.shapes import Monotone
from hatbox.intervals.wide import Wide

_ROOT_2 = math.sqrt(2)
_ROOT_PI = math.sqrt(math.pi)
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
# SciPy flushes the tails to zero a little before they underflow.
_TAIL = Accuracy(4e-12, 1e-305)


def _log_mills(x: Floats) -> Floats:
    left = np.where(x < -HUGE, -np.log(-x), np.log(sc.erfcx(-x / _ROOT_2) * (_ROOT_PI / _ROOT_2)))
    return np.where(x < 0, left, sc.log_ndtr(x) + x * (x / 2) + _LOG_ROOT_2PI)


def _laplace_fraction(size: Floats) -> Floats:
    fraction = size
    for k in range(24, 1, -1):
        fraction = size + k / fraction
    return 1 / fraction


def _mills_slope(x: Floats) -> Floats:
    y: Floats = x + np.exp(-_log_mills(x))
    if np.any(x < -6):
        # That sum cancels on the left, where Laplace's continued fraction converges quickly.
        y = np.where(x < -6, _laplace_fraction(-x), y)
    return y


_LOG_MILLS = Monotone(_log_mills, {-inf: -inf, inf: inf}, Accuracy(2e-14, 2e-14))
_MILLS_SLOPE = Monotone(_mills_slope, {-inf: 0, inf: inf}, Accuracy(2e-12))
LOG_NDTR = Monotone(sc.log_ndtr, {-inf: -inf, inf: 0}, _TAIL)
_LOG_NDTR_LEFT = Monotone(sc.log_ndtr, {-inf: -inf, 0: -op.LOG_2}, Accuracy(2e-14))
_DAWSON = Hump(sc.dawsn, 0.9241388730045918, Accuracy(1e-12))


def _enclose_log_ndtr(x: Interval) -> Interval:
    return np.where(x < 0, _LOG_NDTR_LEFT(x), LOG_NDTR(x))


def _wide_log_ndtr(y: Interval, x: Wide) -> Wide:
    left = power_laws(_enclose_log_ndtr, {-HUGE: 2})(y, x)
    # On the right, log(1 - p) is -p.
    tail = iv.add(_enclose_log_ndtr(iv.negate(x.value)), iv.span(0.0, 1e-20))
    return Wide.of(left.value, np.where(x.value[0] > 10, tail, left.magnitude))


#: ``log(ndtr(x) / pdf(x))``
log_mills = op.function(
    "log_mills",
    _log_mills,
    _LOG_MILLS,
    lambda y, x: mills_slope(x),
    wide=power_laws(_LOG_MILLS, {HUGE: 2}, {-HUGE: -1}),
)
mills_slope: Operation = op.function(
    "mills_slope",
    _mills_slope,
    _MILLS_SLOPE,
    lambda y, x: op.maximum(1 - y * op.exp(-log_mills(x)), 0.0),
    wide=power_laws(_MILLS_SLOPE, {HUGE: 1, -HUGE: -1}),
)
log_ndtr = op.function(
    "log_ndtr", sc.log_ndtr, _enclose_log_ndtr, lambda y, x: op.exp(-log_mills(x)), wide=_wide_log_ndtr
)
ndtr: Operation = op.function(
    "ndtr",
    sc.ndtr,
    Monotone(sc.ndtr, {-inf: 0, 0: 0.5, inf: 1}, _TAIL),
    lambda y, x: op.exp(-0.5 * x**2 - _LOG_ROOT_2PI),
    log_form=lambda y, log_abs, x: log_ndtr(x),
    complement=lambda sign, x: ndtr(-x) if sign < 0 else None,
)
erf = op.function(
    "erf",
    sc.erf,
    Monotone(sc.erf, {-inf: -1, 0: 0, inf: 1}, Accuracy(1e-14)),
    lambda y, x: 2 / _ROOT_PI * op.exp(-(x**2)),
    complement=lambda sign, x: erfc(-sign * x),
    vanishes=True,
)
ndtri = op.function(
    "ndtri",
    sc.ndtri,
    Monotone(sc.ndtri, {0: -inf, 0.5: 0, 1: inf}, Accuracy(1e-13)),
    lambda y, x: op.exp(0.5 * y**2 + _LOG_ROOT_2PI),
    margin=lambda y, x: op.minimum(x, 1 - x),
)
erfinv = op.function(
    "erfinv",
    sc.erfinv,
    Monotone(sc.erfinv, {-1: -inf, 0: 0, 1: inf}, Accuracy(1e-13)),
    lambda y, x: _ROOT_PI / 2 * op.exp(y**2),
    margin=lambda y, x: 1 - abs(x),
    vanishes=True,
)
_enclose_dawson = odd(lambda x: iv.meet(iv.hull(x, iv.ZERO), _DAWSON(x)))
dawsn = op.function(
    "dawsn",
    sc.dawsn,
    _enclose_dawson,
    lambda y, x: 1 - 2 * x * y,
    wide=power_laws(_enclose_dawson, {HUGE: -1, -HUGE: -1, TINY: 1, -TINY: 1}),
    vanishes=True,
)


def _owens_t(h: Floats, a: Floats) -> tuple[Floats, Floats]:
    y = sc.owens_t(h, a)
    return y, 1e-11 * np.abs(y) + 1e-13 * np.exp(-h * h / 2) + 1e-300


def _enclose_owens_t(h: Interval, a: Interval) -> Interval:
    size = iv.absolute(h)
    return odd(lambda a: iv.meet(NON_NEGATIVE, corners(_owens_t, size[::-1], a)))(a)


def _wide_owens_t(y: Interval, h: Wide, a: Wide) -> Wide:
    return Wide.of(y, iv.add(_enclose_log_ndtr(iv.negate(iv.absolute(h.value))), iv.span(-inf, 0.0)))


owens_t = Operation(
    "owens_t",
    sc.owens_t,
    _enclose_owens_t,
    lambda y, h, a, dh, da: (
        op.exp(-0.5 * h**2 - _LOG_ROOT_2PI)
        * (op.exp(-0.5 * (a * h) ** 2 - _LOG_ROOT_2PI) / (1 + a**2) * da - 0.5 * erf(a * h / _ROOT_2) * dh)
    ),
    wide=_wide_owens_t,
)


def erfc(x: Node) -> Node:
    return 2 * ndtr(-_ROOT_2 * x)


for _operation in ndtr, log_ndtr, ndtri, erf, erfinv, dawsn, owens_t:
    define(_operation.name, _operation)
define("erfc", erfc)
define("erfcx", lambda x: _ROOT_2 / _ROOT_PI * op.exp(log_mills(-_ROOT_2 * x)))
define("erfcinv", lambda x: ndtri(x / 2) / -_ROOT_2)
define("erfi", lambda x: 2 / _ROOT_PI * op.exp(x**2) * dawsn(x))
