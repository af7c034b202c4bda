"""Incomplete gamma and beta functions, and the exponential integrals.

Each is held as a logarithm. Where SciPy's value underflows, a continued fraction gives the logarithm directly, and
that far out it needs few terms.
"""

from functools import partial

import numpy as np
from numpy import inf, nan

from hatbox.arrays import Bools, Floats
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, Operand, Operation
from hatbox.graph.special.common import (
    HUGE,
    NON_POSITIVE,
    TINY,
    Hump,
    choose,
    continued,
    corners,
    define,
    power_laws,
    sc,
    unknown_slope,
    whole,
)
from hatbox.graph.special.gamma import betaln, gammaln
from hatbox.graph.special.logarithmic import xlog1py, xlogy
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import Accuracy, pad
from hatbox.intervals.wide import Wide

_UNDERFLOW = 1e-250
_SLIGHT = iv.span(-1e-20, 1e-20)
_TERMS = 16
# For larger shapes SciPy cuts its series short from 4.5 standard deviations on, where a longer fraction takes over.
_LARGE_SHAPE, _MANY_TERMS = 1e4, 64


def _upper_fraction(a: float | Floats, x: Floats, terms: int = _TERMS) -> Floats:
    """``x**a * exp(-x)`` over the upper incomplete gamma integral (the even part of DLMF 8.9.2)."""
    rest = np.zeros_like(x)
    for k in range(terms, 0, -1):
        rest = k * ((a - k) / (x - a + (2 * k + 1) + rest))
    return x - a + 1 + rest


def _lower_fraction(a: Floats, x: Floats, mean: Floats, terms: int = _TERMS) -> Floats:
    """The denominator of DLMF 8.17.22, given ``mean = b * x``. With x zero it is that of the gamma integral."""
    y = np.ones_like(x)
    for k in range(terms, -1, -1):
        y = 1 - (a + k) / (a + 2 * k) * (((a + k) * x + mean) / (a + 2 * k + 1)) / y
        if k:
            y = 1 + k / (a + 2 * k - 1) * ((mean - k * x) / (a + 2 * k)) / y
    return np.where(y > 0, a * y, nan)


def _pick_tail(upper: bool, logs: Floats, error: Floats) -> tuple[Floats, Floats]:
    """One tail's logarithm and its error, from the smaller of the two tails, which is the accurate one."""
    wanted, other = logs[::-1] if upper else logs
    complement_error = np.where(other == -inf, 0.0, 4 * np.exp(other + error) * np.minimum(error, 1.0))
    small = ~(wanted > other)  # an unknown tail must stay unknown
    return np.where(small, wanted, np.log1p(-np.exp(other))), np.where(small, error, complement_error)


def _log_gamma_tail(upper: bool, a: Floats, x: Floats) -> tuple[Floats, Floats]:
    a, x = np.broadcast_arrays(a, x)
    tails = np.array([sc.gammainc(a, x), sc.gammaincc(a, x)])
    logs, error = np.log(tails), 1e-11 + 1e-13 * np.minimum(a, _LARGE_SHAPE) + 1e-14 * np.sqrt(a)
    large = (a > _LARGE_SHAPE) & (np.abs(x - a) > 4 * np.sqrt(a))
    far = ((tails.min(axis=0) < _UNDERFLOW) | large) & (x > 0) & (x < inf) & (a > 0) & (a < inf)
    for side, chosen in enumerate([far & (x < a), far & (x > a + 1)]):
        if chosen.any():
            s, t, terms = a[chosen], x[chosen], _MANY_TERMS if large.any() else _TERMS
            fraction = _upper_fraction(s, t, terms) if side else _lower_fraction(s, 0 * t, t, terms)
            log_gamma = sc.gammaln(s)
            logs[side, chosen], logs[1 - side, chosen] = s * np.log(t) - t - log_gamma - np.log(fraction), 0.0
            error[chosen] += 2e-15 * s * np.abs(np.log(t)) + 2e-15 * t + 2e-15 * np.abs(log_gamma)
    return _pick_tail(upper, np.where((a > 0) & (a < TINY), nan, logs), error)


def _log_beta_tail(upper: bool, a: Floats, b: Floats, x: Floats) -> tuple[Floats, Floats]:
    a, b, x = np.broadcast_arrays(a, b, x)
    tails = np.array([sc.betainc(a, b, x), sc.betaincc(a, b, x)])
    logs, error = np.log(tails), 1e-11 + 2e-14 * (a + b)
    # SciPy also loses digits on arguments that are nearly subnormal.
    far = ((tails.min(axis=0) < _UNDERFLOW) | (x < _UNDERFLOW) & (tails[0] < 0.5)) & (x > 0) & (x < 1)
    far &= (np.minimum(a, b) > 0) & (a + b < inf)
    for side, chosen in enumerate([far & (tails[0] < 0.5), far & (tails[1] < 0.5)]):
        if chosen.any():
            p, q, t = a[chosen], b[chosen], x[chosen]
            fraction = _lower_fraction(q, 1 - t, p * (1 - t)) if side else _lower_fraction(p, t, q * t)
            front = p * np.log(t) + q * np.log1p(-t)
            logs[side, chosen], logs[1 - side, chosen] = front - sc.betaln(p, q) - np.log(fraction), 0.0
            error[chosen] += 2e-15 * np.abs(front) + 4e-15 * (p + q) * np.log(p + q + 2)
    return _pick_tail(upper, np.where((np.minimum(a, b) > 0) & (np.minimum(a, b) < TINY), nan, logs), error)


def _enclose_gamma_tail(upper: bool, a: Interval, x: Interval) -> Interval:
    a, x = np.maximum(a, 0.0), np.maximum(x, 0.0)
    y = corners(partial(_log_gamma_tail, upper), *((a, x[::-1]) if upper else (a[::-1], x)))
    return _pin(upper, iv.meet(NON_POSITIVE, y), (x[1] == 0) & (a[0] > 0), x[0] == inf)


def _enclose_beta_tail(upper: bool, a: Interval, b: Interval, x: Interval) -> Interval:
    a, b, x = np.maximum(a, 0.0), np.maximum(b, 0.0), np.clip(x, 0.0, 1.0)
    y = corners(partial(_log_beta_tail, upper), *((a, b[::-1], x[::-1]) if upper else (a[::-1], b, x)))
    return _pin(upper, iv.meet(NON_POSITIVE, y), x[1] == 0, x[0] == 1)


def _pin(upper: bool, y: Interval, at_start: Bools, at_end: Bools) -> Interval:
    return np.where(at_start, 0.0 if upper else -inf, np.where(at_end, -inf if upper else 0.0, y))


def _wide_gamma_tail(upper: bool, y: Interval, a: Wide, x: Wide) -> Wide:
    if upper:
        # log Q is -x, to within a part in 1e20.
        huge = (x.value[0] > HUGE) & (a.value[1] < 1e20) & (a.value[0] > TINY)
        return Wide.of(y, np.where(huge, iv.add(x.magnitude, _SLIGHT), iv.ENTIRE))
    y = continued(y, x, TINY, _enclose_gamma_tail(upper, a.value, iv.point(TINY)), a.value)
    # On the far right log(1 - Q) is -Q, which keeps ``1 - gammainc(a, x)`` bounded there.
    complement = _enclose_gamma_tail(True, a.value, x.value)
    return Wide.of(y, np.where(complement[1] < -50, iv.add(complement, _SLIGHT), iv.ENTIRE))


def _wide_beta_tail(upper: bool, y: Interval, a: Wide, b: Wide, x: Wide) -> Wide:
    if upper:
        return Wide(y)
    near = continued(y, x, TINY, _enclose_beta_tail(upper, a.value, b.value, iv.point(TINY)), a.value)
    return Wide(np.where(b.value[1] < 1e30, near, y))


def _tail_slope(y: Node, log_density: Node) -> Node:
    return (-1 if y.payload else 1) * op.exp(log_density - y)


#: The logarithm of `gammainc` or, if the payload is true, of `gammaincc`.
log_gamma_tail = Operation(
    "log_gamma_tail",
    lambda upper, a, x: _log_gamma_tail(upper, a, x)[0],
    _enclose_gamma_tail,
    lambda y, a, x, da, dx: _tail_slope(y, xlogy(a - 1, x) - x - gammaln(a)) * dx + unknown_slope(a, da),
    wide=_wide_gamma_tail,
    margin=lambda y, a, x: op.minimum(a, x),
)
#: The logarithm of `betainc` or, if the payload is true, of `betaincc`.
log_beta_tail = Operation(
    "log_beta_tail",
    lambda upper, a, b, x: _log_beta_tail(upper, a, b, x)[0],
    _enclose_beta_tail,
    lambda y, a, b, x, da, db, dx: (
        _tail_slope(y, xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)) * dx
        + unknown_slope(a, da)
        + unknown_slope(b, db)
    ),
    wide=_wide_beta_tail,
    margin=lambda y, a, b, x: op.minimum(op.minimum(a, b), op.minimum(x, 1 - x)),
)


def _log_expn(n: int, x: Floats) -> Floats:
    y: Floats = np.log(sc.expn(n, np.minimum(x, 50.0))) + x
    if np.any(far := (x > 50) | (n > 50) & (x >= 0)):
        y[far] = -np.log(_upper_fraction(1.0 - n, x[far]))
    return y


def _enclose_log_expn(n: int, x: Interval) -> Interval:
    return pad(_log_expn(n, np.maximum(x[::-1], 0.0)), Accuracy(1e-14, 1e-12))


def _log_scaled_expn(n: int, x: Node) -> Node:
    return log_expn(x, payload=n) if n else -op.log(x)


#: ``log(exp(x) * expn(n, x))`` for n >= 1
log_expn = Operation(
    "log_expn",
    _log_expn,
    _enclose_log_expn,
    lambda y, x, dx: -op.expm1(_log_scaled_expn(y.payload - 1, x) - y) * dx,
    wide=lambda n, y, x: power_laws(partial(_enclose_log_expn, n), {}, {HUGE: -1})(y, x),
    margin=lambda y, x: x,
)


def _scaled_expi(x: Floats) -> Floats:
    series = np.polyval(np.cumprod([1.0, *range(1, 12)])[::-1], 1 / x) / x
    return np.where(x > 300, series, sc.expi(np.minimum(x, 300.0)) * np.exp(-x))


def _enclose_scaled_expi(x: Interval) -> Interval:
    # The absolute error matters only at the function's zero, near 0.37.
    relative, absolute = (Hump(_scaled_expi, 1.3471552510691682, Accuracy(1e-13, each)) for each in (0.0, 1e-14))
    return np.where(x[0] > 1, relative(x), absolute(x))


#: ``exp(-x) * expi(x)`` for x > 0
scaled_expi = op.function(
    "scaled_expi",
    _scaled_expi,
    _enclose_scaled_expi,
    lambda y, x: 1 / x - y,
    wide=power_laws(_enclose_scaled_expi, {HUGE: -1}, {TINY: 1}),
    margin=lambda y, x: x,
)


def _expn(n: Operand, x: Node) -> Node:
    return op.exp(_log_scaled_expn(whole(n, "the order of expn", 10**6), x) - x)


def _gamma_tail(upper: bool, a: Operand, x: Operand) -> Node:
    return op.exp(log_gamma_tail(a, x, payload=upper))


def _beta_tail(upper: bool, a: Operand, b: Operand, x: Operand) -> Node:
    return op.exp(log_beta_tail(a, b, x, payload=upper))


def _poisson_tail(upper: bool, k: Node, mean: Node) -> Node:
    return choose(op.at_least(k, 0.0), _gamma_tail(not upper, op.floor(k) + 1, mean), nan)


def _student_cdf(df: Node, t: Node) -> Node:
    tail = 0.5 * _beta_tail(False, df / 2, 0.5, 1 / (1 + t**2 / df))
    centre = 0.5 * _beta_tail(False, 0.5, df / 2, 1 / (1 + df / t**2))
    right = op.where(op.greater(t, 0.5), 1 - tail, 0.5 + centre)
    return op.where(op.greater(t, 0.0), right, op.where(op.greater(t, -0.5), 0.5 - centre, tail))


define("gammainc", partial(_gamma_tail, False))
define("gammaincc", partial(_gamma_tail, True))
define("betainc", partial(_beta_tail, False))
define("betaincc", partial(_beta_tail, True))
define("chdtr", lambda df, x: _gamma_tail(False, df / 2, x / 2))
define("chdtrc", lambda df, x: _gamma_tail(True, df / 2, x / 2))
define("pdtr", partial(_poisson_tail, False))
define("pdtrc", partial(_poisson_tail, True))
define("fdtr", lambda m, n, x: _beta_tail(False, m / 2, n / 2, 1 / (1 + n / (m * x))))
define("fdtrc", lambda m, n, x: _beta_tail(False, n / 2, m / 2, 1 / (1 + m * x / n)))
define("stdtr", _student_cdf)
define("expn", _expn)
define("exp1", partial(_expn, 1))
define("expi", lambda x: choose(op.at_least(x, 0.0), op.exp(x) * scaled_expi(x), -_expn(1, -x)))
