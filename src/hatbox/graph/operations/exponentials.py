"""Exponentials, logarithms and variable powers."""

import math
from typing import Any

import numpy as np
from numpy import inf

from hatbox.graph.nodes import CONSTANT, Operation
from hatbox.graph.operations.arithmetic import power
from hatbox.graph.operations.choices import (
    floor,
    maximum,
    where,
    zero,
)
from hatbox.graph.operations.smooth import function, monotone
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary, wide
from hatbox.intervals.shapes import Even, Monotone

LOG_2 = math.log(2)


def _expit(x: Any) -> Any:
    return np.exp(np.minimum(x, 0.0)) / (1 + np.exp(-np.abs(x)))


exp: Operation = function(
    "exp",
    np.exp,
    elementary.exp,
    lambda y, x: y,
    log_form=lambda y, log_abs, x: x,
    wide=wide.exp,
    complement=lambda sign, x: -expm1(x) if sign < 0 else None,
)
expm1: Operation = monotone(
    np.expm1,
    {-inf: -1, 0: 0, inf: inf},
    lambda y, x: exp(x),
    log_form=lambda y, log_abs, x: maximum(x, 0.0) + log_size(expm1(-abs(x))),
    complement=lambda sign, x: exp(x) if sign > 0 else None,
)
log: Operation = Operation(
    "log",
    np.log,
    elementary.log,
    lambda y, x, dx: dx / x,
    wide=wide.log,
    margin=lambda y, x: x,
    shortcut=lambda x: x.args[0] if x.op is exp else None,
)
#: log|x|
log_size: Operation = Operation(
    "log_size",
    lambda x: np.log(np.abs(x)),
    Even(elementary.log),
    lambda y, x, dx: dx / x,
    wide=wide.log,
    shortcut=lambda x: x.args[0] if x.op is exp else None,
)
log1p: Operation = monotone(
    np.log1p, {-1: -inf, 0: 0, inf: inf}, lambda y, x: 1 / (1 + x), wide=wide.log1p, margin=lambda y, x: 1 + x
)
# Exact at powers of the base, where log(x) / log(base) is not: a floor of that would be wrong on whole numbers.
log2: Operation = monotone(
    np.log2, {0: -inf, inf: inf} | {2.0**n: n for n in range(64)}, lambda y, x: 1 / (LOG_2 * x), margin=lambda y, x: x
)
log10: Operation = monotone(
    np.log10,
    {0: -inf, inf: inf} | {float(10**n): n for n in range(23)},
    lambda y, x: 1 / (math.log(10) * x),
    margin=lambda y, x: x,
)
cbrt: Operation = monotone(np.cbrt, {-inf: -inf, 0: 0, inf: inf}, lambda y, x: y**-2 / 3)
raised: Operation = Operation(
    "raised",
    np.power,
    elementary.raised,
    lambda y, a, b, da, db: y * (b * (da / a) + log(a) * db),
    log_form=lambda y, log_abs, a, b: b * log_abs(a),
    wide=wide.raised,
    margin=lambda y, a, b: where(zero(b - floor(b)), 1.0, a),
    shortcut=lambda a, b: power(a, payload=b.payload) if b.op is CONSTANT and b.rows == 1 else None,
)
logaddexp: Operation = Operation(
    "logaddexp",
    np.logaddexp,
    elementary.logaddexp,
    lambda y, a, b, da, db: mix(logistic(a - b), da, db),
    wide=wide.logaddexp,
    shortcut=lambda a, b: a if b.is_constant(-inf) else b if a.is_constant(-inf) else None,
)
logistic: Operation = function(
    "logistic",
    _expit,
    Monotone(_expit, {-inf: 0, 0: 0.5, inf: 1}),
    lambda y, x: y * logistic(-x),
    log_form=lambda y, log_abs, x: -logaddexp(0.0, -x),
    complement=lambda sign, x: logistic(-x) if sign < 0 else None,
)
#: ``weight * a + (1 - weight) * b``
mix: Operation = Operation(
    "mix",
    lambda weight, a, b: np.where(weight == 0, 0.0, weight * a) + np.where(weight == 1, 0.0, (1 - weight) * b),
    iv.mix,
    lambda y, weight, a, b, dweight, da, db: mix(weight, da, db) + dweight * (a - b),
    shortcut=lambda weight, a, b: a if a is b else weight * a if b.is_constant(0) else None,
)
