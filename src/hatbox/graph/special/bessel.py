"""Functions that oscillate: Bessel J and Y, their spherical forms, and Airy's."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import inf

from hatbox.arrays import Floats
from hatbox.errors import UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, Operand, Operation, as_node, constant
from hatbox.graph.special.common import (
    FUNCTIONS,
    NON_NEGATIVE,
    between_ends,
    define,
    fixed,
    in_two_parts,
    sc,
    symmetric,
    whole,
)
from hatbox.graph.special.gamma import polygamma
from hatbox.graph.special.modified_bessel import log_bessel_i, log_ive, log_kve, parity
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import Accuracy, pad
from hatbox.intervals.wide import Wide

MAX_ORDER = 10_000
# SciPy flushes small values to zero, and large ones to infinity, this much before float64 must.
_FLUSHED = 1e-280
_RISE = Accuracy(1e-10, _FLUSHED)
# Beyond this argument the phase is lost to rounding, and only the amplitude is used.
_PHASE_LOST = 1e8


def _amplitude(v: float, x: Floats) -> Floats:
    """A bound on hypot(J, Y), which falls in x and rises in abs(v). Watson, section 13.74."""
    return np.where(x > v, 0.7978846 * ((x - v) ** -0.25 * (x + v) ** -0.25), inf)


def _waves(function: Callable[..., Floats], v: float, x: Interval, cap: Floats, curvature_cap: Floats) -> Interval:
    amplitude = np.minimum(_amplitude(v, x[0]), cap)
    # The second derivative is an average of the functions of orders v - 2, v and v + 2.
    curvature = np.minimum(_amplitude(v + 2, x[0]), curvature_cap)
    error = amplitude * (2e-12 + 2e-14 * np.minimum(x[1], _PHASE_LOST))
    y = between_ends(function(v, np.minimum(x, _PHASE_LOST)), error, x, curvature)
    return iv.meet(symmetric(amplitude), np.where(x[1] > _PHASE_LOST, iv.ENTIRE, y))


def _modulus(v: float, x: Floats) -> Floats:
    near = np.minimum(x, 2 * v + 10)
    y: Floats = 1.001 * np.hypot(sc.jv(v, near), sc.yv(v, near))
    return np.where(y > 0, y, inf)


def _log_rise(v: float, x: Wide) -> Interval:
    """Enclose log J up to x = v, from its product over zeros, the first of which exceeds sqrt((v + 1) (v + 5))."""
    square = elementary.power(2.0, x.value)
    lead = iv.multiply(iv.point(v), iv.subtract(x.magnitude, elementary.log(iv.point(2.0))))
    lead = iv.subtract(lead, polygamma.enclose(-1, iv.blur(iv.point(v + 1), 1)))
    room = iv.subtract(iv.ONE, iv.divide(square, iv.blur(iv.point((v + 1) * (v + 5)), 4)))
    fall = iv.divide(square, iv.multiply(iv.blur(iv.point(4 * v + 4), 1), iv.hull(room, iv.ONE)))
    return iv.subtract(lead, fall)


def _enclose_j(v: float, x: Interval) -> Interval:
    def rising(x: Interval) -> Interval:
        computed = np.where(x < _FLUSHED, iv.ENTIRE, pad(sc.jv(v, x), _RISE))
        return iv.meet(elementary.exp(_log_rise(v, Wide(x))), computed)

    def waves(x: Interval) -> Interval:
        bounded = v >= 2 or v.is_integer()
        return _waves(sc.jv, v, x, np.ones(()), np.ones(()) if bounded else _modulus(v + 2, x[0]))

    if not v.is_integer():
        return in_two_parts(np.maximum(x, 0.0), v, rising, waves)
    half = partial(in_two_parts, at=v, left=rising, right=waves)
    return in_two_parts(x, 0.0, lambda x: iv.multiply(iv.point((-1) ** v), half(iv.negate(x))), half)


def _wide_j(v: float, y: Interval, x: Wide) -> Wide:
    return Wide.of(y, np.where(iv.absolute(x.value)[1] <= v, _log_rise(v, x), iv.ENTIRE))


def _enclose_y(v: float, x: Interval) -> Interval:
    def rising(x: Interval) -> Interval:
        ends = sc.yv(v, np.maximum(x, 1e-300))
        y = pad(np.where(ends > -1 / _FLUSHED, ends, iv.span(-inf, -0.99 / _FLUSHED)), Accuracy(1e-10, 1e-12))
        y[0][x[0] < 1e-300] = -inf
        return y

    def waves(x: Interval) -> Interval:
        return _waves(sc.yv, v, x, _modulus(v, x[0]), _modulus(v + 2, x[0]))

    return in_two_parts(np.maximum(x, 0.0), max(v, 2.0), rising, waves)


def _cylinder_derivative(y: Node, x: Node, dx: Node) -> Node:
    v, above = y.payload, y.op(x, payload=y.payload + 1)
    return ((y.op(x, payload=v - 1) - above) / 2 if v >= 1 else v * y / x - above) * dx


def _log_j(y: Node, log_abs: Callable[[Node], Node], x: Node) -> Node:
    """``x * J**2 < 2 v + 2`` keeps the decay in sight beyond the largest float."""
    plain = op.log_size(y)
    return op.either(plain, op.minimum(plain, 0.5 * (math.log(2 * y.payload + 2) - log_abs(x))))


#: Bessel functions of a fixed, non-negative order.
bessel_j = Operation(
    "bessel_j",
    sc.jv,
    _enclose_j,
    _cylinder_derivative,
    log_form=_log_j,
    wide=_wide_j,
    margin=lambda y, x: 1.0 if y.payload.is_integer() else x,
)
bessel_y = Operation("bessel_y", sc.yv, _enclose_y, _cylinder_derivative, margin=lambda y, x: x)


def _cylinder(name: str, order: Operand, x: Node) -> Node:
    v = fixed(order, f"the order of {name}")
    if abs(v) > MAX_ORDER:
        raise UnprovableError(f"the order of {name} is {v:g}, and the limit is {MAX_ORDER}")
    same, other, turn = (bessel_j, bessel_y, 1) if name == "jv" else (bessel_y, bessel_j, -1)
    if v >= 0:
        return same(x, payload=v)
    cosine, sine = float(sc.cosdg(180 * v)), float(sc.sindg(180 * v))
    return cosine * same(x, payload=-v) + turn * sine * other(x, payload=-v)


def _spherical(name: str, order: Node, x: Node, derivative: Operand = False) -> Node:
    n, sign = whole(order, f"the order of spherical_{name[0]}n", MAX_ORDER), -1 if name in ("jv", "yv", "kv") else 1
    if fixed(derivative, "the flag `derivative`"):
        return n * _spherical(name, order, x) / x + sign * _spherical(name, order + 1, x)
    size = x if name == "kv" else abs(x)
    y: Node = math.sqrt(math.pi / 2) * size**-0.5 * FUNCTIONS[name](n + 0.5, size)
    return y if name == "kv" else parity(as_node(n + (name == "yv")), x) * y


#: Up to |z| = 1, the next term is below 1e-22.
_HYP0F1_TERMS = 14


def _hyp0f1(parameter: Node, z: Node) -> Node:
    """DLMF 10.16.9 and 10.39.9. J would underflow above z = -1, where the series serves, and at higher orders."""
    if not -0.5 <= (v := fixed(parameter, "the parameter of hyp0f1") - 1) <= 149:
        raise UnprovableError(f"the parameter of hyp0f1 is {v + 1:g}, and must be from 0.5 to 150 (use iv or jv)")
    series = constant(1.0)
    for k in range(_HYP0F1_TERMS, 0, -1):
        series = 1 + z / (k * (v + k)) * series
    half = abs(z) ** 0.5
    left = op.exp(math.lgamma(v + 1) - v * op.log(half)) * _cylinder("jv", v, 2 * half)
    left = op.where(op.greater(z, -1.0), series, left)
    return op.where(op.positive(-z), left, op.exp(log_bessel_i(v, 2 * half) + 2 * half))


# Airy's functions, in SciPy's order: Ai, Ai', Bi, Bi'

_AIRY_FAR = 100.0


def _log_airy(kind: int, x: Node) -> Node:
    """The logarithm of the size, far to the right."""
    order, zeta = constant(2 / 3 if kind % 2 else 1 / 3), 2 / 3 * x**1.5
    front = (1.0 if kind % 2 else 0.5) * op.log(x) - 0.5 * math.log(3)
    if kind < 2:
        return front - math.log(math.pi) + log_kve(order, zeta) - zeta
    return front + op.LOG_2 + log_ive(order, zeta) + zeta


def _airy(kind: int, x: Floats) -> Floats:
    y: Floats = sc.airy(np.minimum(x, _AIRY_FAR))[kind]
    if np.any(far := x > _AIRY_FAR):
        moderate = np.minimum(x[far], 200.0)
        y[far] = sc.airye(moderate)[kind] * np.exp((1 if kind > 1 else -1) / 3 * moderate**1.5) ** 2
    return y


def _enclose_airy(kind: int, x: Interval) -> Interval:
    def waves(x: Interval) -> Interval:
        size = np.minimum(0.7101, 0.5642 * np.abs(x[1]) ** -0.25)
        slope = 0.52 + 0.5642 * np.abs(x[0]) ** 0.25
        amplitude, curvature = (slope, size - x[0] * slope) if kind % 2 else (size, -x[0] * size)
        error = amplitude * (1e-12 + 4e-15 * np.abs(x[0]) ** 1.5)
        y = between_ends(_airy(kind, np.maximum(x, -1e5)), error, x, curvature)
        return iv.meet(symmetric(amplitude), np.where(x[0] < -1e5, iv.ENTIRE, y))

    def monotone(x: Interval) -> Interval:
        size = iv.meet(NON_NEGATIVE, pad(np.sort(np.abs(_airy(kind, x)), axis=0), Accuracy(1e-11, 1e-300)))
        return iv.negate(size) if kind == 1 else size

    return in_two_parts(x, 0.0, waves, monotone)


airy: Operation = Operation(
    "airy",
    _airy,
    _enclose_airy,
    lambda y, x, dx: (x * airy(x, payload=y.payload - 1) if y.payload % 2 else airy(x, payload=y.payload + 1)) * dx,
    log_form=lambda y, log_abs, x: op.where(
        op.greater(x, 50.0),
        _log_airy(y.payload, op.maximum(x, 50.0)),
        op.log_size(airy(op.minimum(x, 50.0), payload=y.payload)),
    ),
)

for _letter in "jy":
    define(f"{_letter}v {_letter}n", partial(_cylinder, f"{_letter}v"))
    define(f"{_letter}0", partial(_cylinder, f"{_letter}v", 0.0))
    define(f"{_letter}1", partial(_cylinder, f"{_letter}v", 1.0))
for _letter in "jyik":
    define(f"spherical_{_letter}n", partial(_spherical, f"{_letter}v"))
define("hyp0f1", _hyp0f1)
define("airy", lambda x: tuple(airy(x, payload=kind) for kind in range(4)))
