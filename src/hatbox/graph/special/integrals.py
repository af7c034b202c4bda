"""Sine, cosine and Fresnel integrals, and the complete elliptic integrals."""

import math
from functools import partial

import numpy as np
from numpy import inf

from hatbox.arrays import Floats
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, Operation
from hatbox.graph.special.common import HUGE, TINY, between_ends, define, in_two_parts, odd, power_laws, sc, symmetric
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import Accuracy, pad
from hatbox.intervals.shapes import Enclosure, Function, Monotone

_ACCURACY = Accuracy(1e-13)


def _ripple(function: Function, limit: float, x: Interval, amplitude: Floats, curvature: Floats) -> Interval:
    """Enclose a function that oscillates about its limit, with an error in phase that grows as the ripple fades."""
    y = between_ends(function(x), np.full_like(x, 1e-13), x, curvature)
    return iv.meet(iv.add(iv.point(limit), symmetric(1.001 * amplitude + 1e-15)), y)


def _sine_integral(x: Floats) -> Floats:
    return np.asarray(sc.sici(x)[0])


def _cosine_integral(x: Floats) -> Floats:
    return np.asarray(sc.sici(x)[1])


def _enclose_trigonometric(function: Function, limit: float, rising: Enclosure, x: Interval) -> Interval:
    def ripple(x: Interval) -> Interval:
        return _ripple(function, limit, x, 1 / x[0], (1 + 1 / x[0]) / x[0])

    return in_two_parts(np.maximum(x, 0.0), 1.5, rising, ripple)


_enclose_si = odd(
    partial(
        _enclose_trigonometric,
        _sine_integral,
        math.pi / 2,
        Monotone(_sine_integral, {0: 0, math.pi: 1.8519370519824663}, _ACCURACY),
    )
)
_enclose_ci = partial(
    _enclose_trigonometric, _cosine_integral, 0.0, lambda x: pad(_cosine_integral(x), Accuracy(1e-14, 1e-14))
)

sine_integral = op.function(
    "sine_integral",
    _sine_integral,
    _enclose_si,
    lambda y, x: op.where(op.greater(abs(x), 1e-8), op.sin(x) / x, 1 - x**2 / 6),
    vanishes=True,
)
cosine_integral = op.function(
    "cosine_integral",
    _cosine_integral,
    _enclose_ci,
    lambda y, x: op.cos(x) / x,
    wide=power_laws(_enclose_ci, {}, {TINY: 1}),
    margin=lambda y, x: x,
)


def _fresnel(kind: int, x: Floats) -> Floats:
    return np.asarray(sc.fresnel(np.clip(x, -HUGE, HUGE))[kind])


def _enclose_fresnel(kind: int, x: Interval) -> Interval:
    def ripple(x: Interval) -> Interval:
        y = _ripple(partial(_fresnel, kind), 0.5, x, 1 / (math.pi * x[0]), math.pi * x[1])
        return iv.add(y, symmetric(np.minimum(2e-15 * x[1], 1 / x[0])))

    def rising(x: Interval) -> Interval:
        return iv.meet(iv.hull(x, iv.ZERO), pad(_fresnel(kind, x), _ACCURACY))

    return odd(lambda x: in_two_parts(x, 1.0, rising, ripple))(x)


#: S(x) or, with a payload of 1, C(x).
fresnel = Operation(
    "fresnel", _fresnel, _enclose_fresnel, lambda y, x, dx: (op.cos if y.payload else op.sin)(math.pi / 2 * x**2) * dx
)


def _enclose_k(p: Interval) -> Interval:
    return np.maximum(pad(sc.ellipkm1(np.maximum(p[::-1], 0.0)), _ACCURACY), 0.0)


def _slope_of_k(k: Node, p: Node) -> Node:
    return (p * k - ellipe(1 - p)) / (2 * p * (1 - p))


#: ``ellipk(1 - p)``
ellipkm1 = op.function(
    "ellipkm1",
    sc.ellipkm1,
    _enclose_k,
    _slope_of_k,
    wide=power_laws(_enclose_k, {}, {TINY: -0.5}),
    margin=lambda y, p: p,
)
ellipe = op.function(
    "ellipe",
    sc.ellipe,
    Monotone(sc.ellipe, {-inf: inf, 1: 1}, _ACCURACY),
    lambda y, m: (y - ellipkm1(1 - m)) / (2 * m),
    margin=lambda y, m: 1 - m,
)

define("sici", lambda x: (sine_integral(x), cosine_integral(abs(x))))
define("fresnel", lambda x: (fresnel(x, payload=0), fresnel(x, payload=1)))
define("ellipk", lambda m: ellipkm1(1 - m))
define("ellipkm1", ellipkm1)
define("ellipe", ellipe)
