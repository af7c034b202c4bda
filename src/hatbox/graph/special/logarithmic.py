"""Careful forms of elementary expressions: the logistic family, x log y, Box-Cox transforms and Lambert's W."""

import math
from functools import partial

import numpy as np
from numpy import inf

from hatbox.arrays import Floats
from hatbox.errors import UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, Operand, Operation
from hatbox.graph.special.common import HUGE, TINY, Hump, choose, clip, define, fixed, power_laws, sc
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import ELEMENTARY, Accuracy
from hatbox.intervals.shapes import Monotone
from hatbox.intervals.wide import Wide

_BRANCH_POINT = -math.exp(-1)  # rounded down, just outside the domain


def _x_log_x(x: Floats) -> Floats:
    return np.where(x == 0, 0.0, x * np.log(x))


X_LOG_X = Hump(_x_log_x, math.exp(-1), ELEMENTARY)
x_log_x = op.function(
    "x_log_x",
    _x_log_x,
    lambda x: iv.meet(X_LOG_X(x), iv.multiply(np.maximum(x, 0.0), elementary.log(x))),
    lambda y, x: op.log(x) + 1,
    log_form=lambda y, log_abs, x: log_abs(x) + op.log_size(log_abs(x)),
    margin=lambda y, x: x,
)


def _log_exprel(x: Floats) -> Floats:
    size = np.abs(x)
    y = np.maximum(x, 0.0) + np.where(size < 40, np.log(-np.expm1(-size) / size), -np.log(size))
    return np.where(x == 0, 0.0, np.where(x == inf, inf, y))


_LOG_EXPREL = Monotone(_log_exprel, {-inf: -inf, 0: 0, inf: inf}, Accuracy(4e-15, 4e-15))
#: ``log(expm1(x) / x)``
log_exprel = op.function(
    "log_exprel",
    _log_exprel,
    _LOG_EXPREL,
    lambda y, x: 0.5 + _langevin(x / 2) / 2,
    wide=power_laws(_LOG_EXPREL, {HUGE: 1}, {-HUGE: -1}),
)


def _langevin(x: Node) -> Node:
    """``1 / tanh(x) - 1 / x``. Near zero, where that cancels, its series is as good to rounding."""
    series = x * (1 / 3 - x**2 * (1 / 45 - x**2 * (2 / 945 - x**2 / 4725)))
    return op.where(op.greater(abs(x), 0.03), clip(1 / op.tanh(x) - 1 / x, -1.0, 1.0), series)


def _lambertw(branch: int, x: Floats) -> Floats:
    # SciPy's iteration stalls next to the branch point, where this series in the distance from it takes over.
    p = np.sqrt(2 * math.e * np.maximum(x - _BRANCH_POINT - 1.2428753672788363e-17, 0.0)) * (-1 if branch else 1)
    series = np.polyval([-221 / 8505, 769 / 17280, -43 / 540, 11 / 72, -1 / 3, 1, -1], p)
    y = np.where(np.abs(p) < 0.01, series, sc.lambertw(x, branch).real)
    if branch:
        far = np.log(-x)
        for _ in range(8):
            far = np.log(-x) - np.log(-far)
        y = np.where(x > -TINY, far, y)
    return np.where(x < _BRANCH_POINT, np.nan, y)


_LAMBERTW = {
    0: Monotone(partial(_lambertw, 0), {_BRANCH_POINT: -1, 0: 0, inf: inf}, Accuracy(1e-12)),
    -1: Monotone(partial(_lambertw, -1), {_BRANCH_POINT: -1, 0: -inf}, Accuracy(1e-12)),
}


def _wide_lambertw(branch: int, y: Interval, x: Wide) -> Wide:
    # W = log|x| - log|W|, which contracts far out.
    far = x.magnitude[1] < -100 if branch else x.value[0] > HUGE
    estimate = iv.multiply(x.magnitude, iv.span(0.9, 1.1))
    for _ in range(6):
        estimate = iv.subtract(x.magnitude, elementary.log(iv.absolute(estimate)))
    y = np.where(far, iv.meet(y, estimate), y)
    return Wide.of(y, iv.subtract(x.magnitude, y))


lambertw = Operation(
    "lambertw",
    _lambertw,
    lambda branch, x: _LAMBERTW[branch](x),
    lambda y, x, dx: op.exp(-y) / (1 + y) * dx,
    wide=_wide_lambertw,
    margin=lambda y, x: op.minimum(x - _BRANCH_POINT, -x) if y.payload else x - _BRANCH_POINT,
)


def _real_lambertw(x: Node, k: Operand = 0, tol: Operand = 0) -> Node:
    if (branch := fixed(k, "the branch of lambertw")) not in _LAMBERTW:
        raise UnprovableError(f"lambertw is real only on the branches 0 and -1, and the branch is {branch:g}")
    return lambertw(x, payload=int(branch))


def _times(factor: Node, logarithm: Node) -> Node:
    """A product in which a zero factor prevails over an infinite logarithm."""
    if logarithm.op is CONSTANT and np.all(np.isfinite(logarithm.payload)):
        return factor * logarithm
    return choose(op.zero(factor), 0.0, factor * logarithm)


def xlogy(x: Node, y: Node) -> Node:
    return x_log_x(x) if x is y else _times(x, op.log(y))


def xlog1py(x: Node, y: Node) -> Node:
    return _times(x, op.log1p(y))


def _rel_entr(x: Node, y: Node) -> Node:
    return choose(op.at_least(op.minimum(x, y), 0.0), x_log_x(x) - xlogy(x, y), inf)


def _boxcox(logarithm: Node, power: Node) -> Node:
    if power.op is CONSTANT:
        return choose(op.zero(power), logarithm, op.expm1(power * logarithm) / power)
    return logarithm * op.exp(log_exprel(power * logarithm))


def _log_inverse_boxcox(y: Node, power: Node) -> Node:
    if power.op is CONSTANT:
        return choose(op.zero(power), y, op.log1p(power * y) / power)
    return y * op.exp(-log_exprel(op.log1p(power * y)))


def _powm1(x: Node, y: Node) -> Node:
    return choose(op.at_least(x, 0.0), op.expm1(_times(y, op.log(x))), x**y - 1)


def _huber(delta: Node, r: Node) -> Node:
    inner = op.minimum(abs(r), delta)
    return choose(op.at_least(delta, 0.0), inner * (abs(r) - inner / 2), inf)


def _pseudo_huber(delta: Node, r: Node) -> Node:
    loss = choose(op.zero(delta), 0.0, delta**2 * op.expm1(0.5 * op.log1p((r / delta) ** 2)))
    return choose(op.at_least(delta, 0.0), loss, inf)


define("expit", op.logistic)
define("logit", lambda p: op.log(p) - op.log1p(-p))
define("log_expit", lambda x: -op.logaddexp(0.0, -x))
define("softplus", lambda x: op.logaddexp(0.0, x))
define("log1p", op.log1p)
define("expm1", op.expm1)
define("exp2", partial(op.raised, 2.0))
define("exp10", partial(op.raised, 10.0))
define("cbrt", op.cbrt)
define("sindg", lambda x: op.sin(math.pi / 180 * x))
define("cosdg", lambda x: op.cos(math.pi / 180 * x))
define("tandg", lambda x: op.tan(math.pi / 180 * x))
define("cosm1", lambda x: -2 * op.sin(x / 2) ** 2)
define("powm1", _powm1)
define("exprel", lambda x: op.exp(log_exprel(x)))
define("xlogy", xlogy)
define("xlog1py", xlog1py)
define("entr", lambda x: choose(op.at_least(x, 0.0), -x_log_x(x), -inf))
define("rel_entr", _rel_entr)
define("kl_div", lambda x, y: _rel_entr(x, y) - x + y)
define("huber", _huber)
define("pseudo_huber", _pseudo_huber)
define("boxcox", lambda x, power: _boxcox(op.log(x), power))
define("boxcox1p", lambda x, power: _boxcox(op.log1p(x), power))
define("inv_boxcox", lambda y, power: op.exp(_log_inverse_boxcox(y, power)))
define("inv_boxcox1p", lambda y, power: op.expm1(_log_inverse_boxcox(y, power)))
define("lambertw", _real_lambertw)
