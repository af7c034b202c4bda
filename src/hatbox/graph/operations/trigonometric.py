"""Circular and hyperbolic functions, and their inverses."""

import math

import numpy as np
from numpy import inf

from hatbox.graph.nodes import Operation
from hatbox.graph.operations.choices import (
    jump,
    zero,
)
from hatbox.graph.operations.exponentials import (
    LOG_2,
    expm1,
    log_size,
    logaddexp,
    logistic,
)
from hatbox.graph.operations.smooth import function, monotone
from hatbox.intervals import elementary, wide
from hatbox.intervals.shapes import Even, Monotone, Wave

_RIGHT_ANGLE = math.pi / 2
sin: Operation = function(
    "sin",
    np.sin,
    Wave(np.sin, np.cos),
    lambda y, x: cos(x),
    vanishes=True,
    complement=lambda sign, x: 2 * sin(0.5 * x + sign * math.pi / 4) ** 2,
)
cos: Operation = function(
    "cos",
    np.cos,
    Wave(np.cos, lambda x: -np.sin(x)),
    lambda y, x: -sin(x),
    complement=lambda sign, x: 2 * (cos if sign > 0 else sin)(0.5 * x) ** 2,
)
tan: Operation = function("tan", np.tan, elementary.tan, lambda y, x: 1 + y**2 + jump(zero(cos(x))), vanishes=True)
arcsin: Operation = monotone(
    np.arcsin,
    {-1: -_RIGHT_ANGLE, 0: 0, 1: _RIGHT_ANGLE},
    lambda y, x: ((1 - x) * (1 + x)) ** -0.5,
    margin=lambda y, x: 1 - abs(x),
)
arccos: Operation = monotone(
    np.arccos, {-1: 2 * _RIGHT_ANGLE, 1: 0}, lambda y, x: -(((1 - x) * (1 + x)) ** -0.5), margin=lambda y, x: 1 - abs(x)
)
arctan: Operation = monotone(np.arctan, {-inf: -_RIGHT_ANGLE, 0: 0, inf: _RIGHT_ANGLE}, lambda y, x: 1 / (1 + x**2))
sinh: Operation = monotone(
    np.sinh,
    {-inf: -inf, 0: 0, inf: inf},
    lambda y, x: cosh(x),
    log_form=lambda y, log_abs, x: abs(x) + (log_size(expm1(-2 * abs(x))) - LOG_2),
)
cosh: Operation = function(
    "cosh",
    np.cosh,
    Even(Monotone(np.cosh, {0: 1, inf: inf})),
    lambda y, x: sinh(x),
    log_form=lambda y, log_abs, x: logaddexp(x, -x) - LOG_2,
)
tanh: Operation = monotone(
    np.tanh, {-inf: -1, 0: 0, inf: 1}, lambda y, x: cosh(x) ** -2, complement=lambda sign, x: 2 * logistic(2 * sign * x)
)
arcsinh: Operation = monotone(
    np.arcsinh, {-inf: -inf, 0: 0, inf: inf}, lambda y, x: (1 + x**2) ** -0.5, wide=wide.arcsinh
)
arccosh: Operation = monotone(
    np.arccosh, {1: 0, inf: inf}, lambda y, x: ((x - 1) * (x + 1)) ** -0.5, wide=wide.arcsinh, margin=lambda y, x: x - 1
)
arctanh: Operation = monotone(
    np.arctanh, {-1: -inf, 0: 0, 1: inf}, lambda y, x: 1 / ((1 - x) * (1 + x)), margin=lambda y, x: 1 - abs(x)
)
