"""The modified Bessel functions I and K, as exponentials of logarithms that are monotone in order and argument."""

import math
from functools import cache, partial

import numpy as np
from numpy import euler_gamma, inf, nan
from numpy.polynomial import Polynomial
from numpy.polynomial.polynomial import polyval2d

from hatbox.arrays import Floats
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, Operand, Operation, as_node
from hatbox.graph.special.common import (
    HUGE,
    NON_POSITIVE,
    at_ends,
    choose,
    continued,
    corners,
    define,
    is_whole,
    sc,
    unknown_slope,
)
from hatbox.graph.special.gamma import gammaln
from hatbox.graph.special.logarithmic import xlogy
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.wide import Wide

# From this size of hypot(order, x) on, Debye's expansion is exact to rounding, and SciPy may overflow or give up.
_DEBYE_FROM = 50.0
_HALF = iv.point(0.5)


@cache
def _debye_coefficients() -> Floats:
    """Row k holds U_k(p) / p**k as a polynomial in p**2 (DLMF 10.41.9)."""
    terms = 10
    table, u, p = np.zeros((terms, terms)), Polynomial([1.0]), Polynomial([0.0, 1.0])
    for k in range(terms):
        table[k, : k + 1] = u.coef[k::2]
        u = p**2 * (1 - p**2) * u.deriv() / 2 + ((1 - 5 * p**2) * u).integ() / 8
    return table


def _debye(sign: int, v: Floats, x: Floats) -> tuple[Floats, Floats]:
    """With w = hypot(v, x): log((v + w) / 2), and the rest of the logarithm of scaled I (sign 1) or K (sign -1)."""
    half = np.hypot(v / 2, x / 2)
    series = polyval2d(sign / 2 / half, (v / 2 / half) ** 2, _debye_coefficients())
    excess = v * (v / 4 / (half / 2 + x / 4))
    rest = sign * excess - 0.5 * (np.log(half) + math.log(4 * math.pi if sign > 0 else 4 / math.pi)) + np.log(series)
    return np.log(v / 4 + half / 2) + op.LOG_2, rest


def log_i(v: Floats, x: Floats) -> tuple[Floats, Floats]:
    v, x = np.broadcast_arrays(v, x)
    q = x * x / 4
    y = np.where(
        x < 1e-3,
        np.log1p(q / (v + 1) * (1 + q / (2 * v + 4))) - x,
        np.log(sc.ive(v, np.minimum(x, _DEBYE_FROM))) + sc.gammaln(v + 1) - v * np.log(x / 2),
    )
    far = (np.hypot(v, x) >= _DEBYE_FROM) & (x >= 1e-3)
    if np.any(far):
        log_mean, rest = _debye(1, v, x)
        y = np.where(far, sc.gammaln(v + 1) - v * log_mean + rest, y)
    y = np.where(x == inf, np.where(v > -0.5, -inf, -op.LOG_2), y)
    return y, 1e-14 * np.abs(y) + np.where(x < 1e-3, 0.0, 1e-12 + 1e-14 * (v + 1) * (8 + np.log(v + 2)))


def log_k(v: Floats, x: Floats) -> tuple[Floats, Floats]:
    v, x = np.broadcast_arrays(np.abs(v), x)
    depth, order = op.LOG_2 - np.log(x), np.maximum(v, 1e-100)
    y = np.log(sc.kve(np.where(v < 1e-100, 0.0, v), np.minimum(x, _DEBYE_FROM)))
    near, far = (depth > 600) | (v * depth > 480), np.hypot(v, x) >= _DEBYE_FROM
    if np.any(near):
        # The leading terms of the series in x**-v and in x**v.
        balance = -np.expm1(-2 * order * (depth - euler_gamma - 0.4006856343865314 * np.minimum(v, 0.1) ** 2))
        series = np.log(balance / (2 * order)) - x * x / (4 * np.maximum(v - 1, 1.0))
        y = np.where(near, sc.gammaln(1 + v) + order * depth + series + x, y)
    if np.any(far):
        log_mean, rest = _debye(-1, v, x)
        y = np.where(far, v * (log_mean + depth) + rest, y)
    y = np.where(x == inf, -inf, np.where(x == 0, inf, y))
    return y, 4e-12 + 1e-14 * (np.abs(y) + v * (1 + np.abs(depth)))


def _enclose_i(v: Interval, x: Interval) -> Interval:
    x = iv.absolute(x)
    y = corners(log_i, np.maximum(v, -0.5)[::-1], x[::-1])
    return iv.meet(np.array([-x[1], 0 * x[0].clip(0, 1)]), y)


def _enclose_k(v: Interval, x: Interval) -> Interval:
    return corners(log_k, iv.absolute(v), np.maximum(x, 0.0)[::-1])


def _wide_i(y: Interval, v: Wide, x: Wide) -> Wide:
    far = continued(y, x, HUGE, _enclose_i(v.value, iv.point(HUGE)), iv.negate(iv.add(v.value, _HALF)))
    return Wide(np.where(v.value[1] < 1e15, far, y))


def _wide_k(y: Interval, v: Wide, x: Wide) -> Wide:
    order = iv.absolute(v.value)
    far = continued(y, x, HUGE, _enclose_k(order, iv.point(HUGE)), iv.negate(_HALF))
    near = continued(far, x, 1e-300, _enclose_k(order, iv.point(1e-300)), iv.negate(order))
    # For small orders K is logarithmic in x rather than a power of it: K_v < (2 / x)**v * log(2 / x).
    depth = iv.subtract(iv.span(0.69, 0.7), x.magnitude)
    ceiling = iv.add(iv.add(iv.multiply(order, depth), elementary.log(depth)), NON_POSITIVE)
    logarithmic = np.where(x.magnitude[1] < -600, iv.meet(far, ceiling), far)
    return Wide(np.where(order[1] < 1e15, np.where(order[0] > 0.05, near, np.where(order[1] < 1, logarithmic, far)), y))


def _ratio_i(v: Floats, x: Floats) -> Floats:
    y: Floats = np.exp(log_i(v + 1, x)[0] - log_i(v, x)[0] + np.log(np.abs(x)) - np.log(2 * v + 2))
    return np.where(np.isinf(x), 1.0, y)


def _enclose_ratio_i(v: Interval, x: Interval) -> Interval:
    above = iv.add(v, iv.ONE)

    def at_point(x: Interval) -> Interval:
        scale = iv.subtract(elementary.log(x), elementary.log(iv.add(above, above)))
        return elementary.exp(iv.add(iv.subtract(_enclose_i(above, x), _enclose_i(v, x)), scale))

    x = iv.absolute(x)
    y = np.minimum(at_ends(at_point, np.minimum(x, HUGE)), 1.0)
    y[1] = np.where(x[1] > HUGE, 1.0, y[1])
    return y


def _enclose_ratio_k(v: Interval, x: Interval) -> Interval:
    def at_point(x: Interval) -> Interval:
        return elementary.exp(iv.subtract(_enclose_k(iv.subtract(v, iv.ONE), x), _enclose_k(v, x)))

    # The ratio runs monotonically towards 1, from 0 if v > 1/2 and from infinity if v < 1/2.
    y = at_ends(at_point, np.clip(x, 1e-300, HUGE))
    start = np.array([np.where(v[1] > 0.5, 0.0, 1.0), np.where(v[0] < 0.5, inf, 1.0)])
    return np.where(x[0] < 1e-300, iv.hull(iv.hull(y, start), iv.ONE), np.where(x[1] > HUGE, iv.hull(y, iv.ONE), y))


#: ``log(gamma(v + 1) * (2 / x)**v * ive(v, x))`` for v >= -1/2 and x >= 0, which falls from 0 in both arguments.
log_bessel_i = Operation(
    "log_bessel_i",
    lambda v, x: log_i(v, np.abs(x))[0],
    _enclose_i,
    lambda y, v, x, dv, dx: (bessel_i_ratio(v, x) - 1) * dx + unknown_slope(v, dv),
    wide=_wide_i,
)
#: ``iv(v + 1, x) / iv(v, x)``, which rises in x from 0 to 1.
bessel_i_ratio: Operation = Operation(
    "bessel_i_ratio",
    _ratio_i,
    _enclose_ratio_i,
    lambda y, v, x, dv, dx: (
        (1 - y**2 - (v + 0.5) / (v + 1) * op.exp(log_bessel_i(v + 1, x) - log_bessel_i(v, x))) * dx
        + unknown_slope(v, dv)
    ),
)
#: ``log(kve(v, x))``, which rises in abs(v) and falls in x.
log_kve = Operation(
    "log_kve",
    lambda v, x: log_k(v, x)[0],
    _enclose_k,
    lambda y, v, x, dv, dx: (1 - bessel_k_ratio(abs(v), x) - abs(v) / x) * dx + unknown_slope(v, dv),
    wide=_wide_k,
    margin=lambda y, v, x: x,
)
#: ``kv(v - 1, x) / kv(v, x)``
bessel_k_ratio: Operation = Operation(
    "bessel_k_ratio",
    lambda v, x: np.exp(log_k(v - 1, x)[0] - log_k(v, x)[0]),
    _enclose_ratio_k,
    lambda y, v, x, dv, dx: (y**2 + (2 * v - 1) * (y / x) - 1) * dx + unknown_slope(v, dv),
)


def parity(n: Node, x: Node) -> Node:
    """The factor that extends ``x**n`` times an even function to negative x, where only a whole n is defined."""
    return choose(op.at_least(x, 0.0), 1.0, choose(is_whole(n), 1 - 2 * op.remainder(n, 2.0), nan))


def log_ive(v: Node, x: Node) -> Node:
    """For v >= -1/2 and x >= 0."""
    return log_bessel_i(v, x) + (xlogy(v, x) - (v * op.LOG_2 + gammaln(v + 1)))


def _bessel_i(scaled: bool, order: Operand, x: Node) -> Node:
    v, size = as_node(order), abs(x)
    growth = 0.0 if scaled else size
    plain = op.at_least(v, -0.5)
    y = op.exp(log_ive(choose(plain, v, -v), size) + growth)
    if v.op is not CONSTANT or not np.all(plain.payload):
        weight = choose(op.any_of(plain, is_whole(v)), 0.0, -2 / math.pi * op.sin(math.pi * v))
        y = choose(op.zero(weight), y, y + weight * op.exp(log_kve(v, size) + (growth - 2 * size)))
    return parity(v, x) * y


def _bessel_k(scaled: bool, order: Operand, x: Node) -> Node:
    return op.exp(log_kve(order, x) - (0.0 if scaled else x))


for _letter, _build in ("i", _bessel_i), ("k", _bessel_k):
    for _suffix in "", "e":
        define(f"{_letter}v{_suffix}", partial(_build, bool(_suffix)))
        define(f"{_letter}0{_suffix}", partial(_build, bool(_suffix), 0.0))
        define(f"{_letter}1{_suffix}", partial(_build, bool(_suffix), 1.0))
define("kn", lambda n, x: _bessel_k(False, op.floor(abs(n)), x))
