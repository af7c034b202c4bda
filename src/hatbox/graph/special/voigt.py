"""The Voigt profile, from the Faddeeva function w(u + ia) along a line of fixed height a > 0."""

import math
from functools import partial

import numpy as np
from numpy import inf, nan

from hatbox.arrays import Floats
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, Operation, constant
from hatbox.graph.special.common import HUGE, define, fixed, odd, power_laws, sc
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import Accuracy, pad
from hatbox.intervals.shapes import Monotone

_ROOT_PI = math.sqrt(math.pi)
# From this abs(u + ia) on, the profile is a Lorentzian but for a small correction.
_WING = 30.0
_LORENTZIAN = 1e8


def _log_profile(a: float, u: Floats) -> Floats:
    size = np.hypot(u, a)
    y: Floats = np.where(
        size > _LORENTZIAN, math.log(a / _ROOT_PI) - 2 * np.log(size), np.log(sc.wofz(u + 1j * a).real)
    )
    return y


def _enclose_profile(a: float, u: Interval) -> Interval:
    size = iv.absolute(u)
    return pad(_log_profile(a, size[::-1]), Accuracy(1e-14, 1e-11))


def _tangent(a: float, u: Floats) -> Floats:
    """a Im w / Re w. It rises, since the reciprocal of a Cauchy transform never lowers the imaginary part."""
    w = sc.wofz(u + 1j * a)
    return np.where(np.hypot(u, a) > _LORENTZIAN, u, a * w.imag / w.real)


def _in_wing(a: float, u: Floats) -> Floats:
    """The slope of the logarithm, from the asymptotic series of w and of its derivative."""
    z = 1 / (u + 1j * a)
    weights = np.cumprod(np.append(1.0, np.arange(0.5, 8)))
    series = np.polyval(weights[::-1], z * z)
    slope = np.polyval((weights * np.arange(1, 19, 2))[::-1], z * z)
    size = np.hypot(u, a)
    return np.where(size > _LORENTZIAN, -2 * (u / size) / size, -(z * z * slope).imag / (z * series).imag)


def _slope(a: float, u: Floats) -> Floats:
    return np.where(np.hypot(u, a) > _WING, _in_wing(a, u), 2 * (_tangent(a, u) - u))


def _enclose_slope(a: float, u: Interval) -> Interval:
    tangent = Monotone(partial(_tangent, a), {0: 0, inf: inf}, Accuracy(1e-11, 1e-300))
    y = iv.multiply(iv.point(2.0), iv.subtract(tangent(u), u))
    # That difference cancels in the wings, where the slope is the Lorentzian's -2u / (u**2 + a**2), within 4 / |z|**2.
    square = iv.add(iv.multiply(u, u), iv.blur(iv.point(a * a), 1))
    lorentzian = iv.divide(iv.point(-2.0), iv.add(u, iv.divide(iv.blur(iv.point(a * a), 1), u)))
    wing = iv.multiply(lorentzian, iv.add(iv.ONE, iv.divide(iv.span(-4.0, 4.0), square)))
    return np.minimum(np.where(square[0] > _WING**2, iv.meet(wing, y), y), 0.0)


def _curvature(slope: Node, u: Node) -> Node:
    """From the differential equation w' = -2 z w + 2i / sqrt(pi)."""
    a: float = slope.payload
    return 4 * a / _ROOT_PI * op.exp(-log_voigt(u, payload=a)) - (2 + 4 * a * a) - (slope + 2 * u) ** 2


log_voigt = Operation(
    "log_voigt",
    _log_profile,
    _enclose_profile,
    lambda y, u, du: voigt_slope(u, payload=y.payload) * du,
    wide=lambda a, y, u: power_laws(partial(_enclose_profile, a), {}, {HUGE: -2, -HUGE: -2})(y, u),
)
voigt_slope: Operation = Operation(
    "voigt_slope", _slope, lambda a, u: odd(partial(_enclose_slope, a))(u), lambda y, u, du: _curvature(y, u) * du
)


def _voigt_profile(x: Node, sigma: Node, gamma: Node) -> Node:
    width, damping = math.sqrt(2) * fixed(sigma, "sigma in voigt_profile"), fixed(gamma, "gamma in voigt_profile")
    if min(width, damping) < 0 or width == damping == 0:
        return constant(nan)
    if damping > _LORENTZIAN * width:
        return 1 / (math.pi * damping) / (1 + (x / damping) ** 2)
    if damping == 0:
        return op.exp(-((x / width) ** 2)) / (width * _ROOT_PI)
    return op.exp(log_voigt(x / width, payload=damping / width)) / (width * _ROOT_PI)


define("voigt_profile", _voigt_profile)
