"""Hypergeometric functions and the dilogarithm, as means over a variable t in (0, 1).

Euler's integrals (DLMF 15.6.1 and 13.4.1) have positive terms, and the trapezoidal rule in logit(t) converges on them
geometrically. The step and the span are chosen so that its error is below rounding for every argument in the domain.
The result is a sum over the data axis, which needs no enclosure of its own.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from hatbox.arrays import Floats
from hatbox.tracing.numpy_rules.reductions import reduce
from hatbox.tracing.symbolic.conversions import extent, lift, node_of, plain_number
from hatbox.tracing.symbolic.registry import rule
from hatbox.tracing.symbolic.session import Blocked, current

MAX_NODES = 20_000
#: Rounding in the weights grows with the parameters.
MAX_PARAMETER = 2000
#: SciPy's hyp1f1 takes time in proportion to its argument, and cannot be interrupted.
_SLOW_ARGUMENT = 1e9
#: exp(-_ROUNDING) is below rounding, and exp(_FLOATS) is about the largest float.
_ROUNDING, _FLOATS = 38.0, 700.0


def _parameters(name: str, *given: Any) -> list[float]:
    numbers = [plain_number(each, f"a parameter of {name}") for each in given]
    if not all(abs(each) <= MAX_PARAMETER for each in numbers):
        raise Blocked(f"{name} with parameters {numbers}, which may be no larger than {MAX_PARAMETER}")
    return numbers


def _beta_nodes(p: float, q: float, step: float, left: float, right: float) -> tuple[Floats, Floats]:
    """Values of logit(t), with the logarithms of their weights under a Beta(p, q) law.

    The integrand must be constant from `left` below zero and from `right` above it, but for terms of order t and
    1 - t. Each end node then stands for the geometric series of all those beyond it.
    """
    margin = _ROUNDING + math.log(1 + p + q)
    if (left + right + 2 * margin) / step > MAX_NODES:
        raise Blocked("a hypergeometric function with such large parameters")
    u = np.arange(-left - margin, right + margin + step, step)
    weights = p * special.log_expit(u) + q * special.log_expit(-u)
    weights[[0, -1]] -= np.log(-np.expm1(-step * np.array([p, q])))
    return u, weights - special.logsumexp(weights)


def _by_sign(x: Any, below: Callable[[Any], Any], above: Callable[[Any], Any]) -> Any:
    """One function where x <= 0 and another where x >= 0, each given only such arguments."""
    low, high = extent(x)
    if high <= 0 or low >= 0:
        return below(x) if high <= 0 else above(x)
    return np.where(x < 0, below(np.minimum(x, 0.0)), above(np.maximum(x, 0.0)))


def _log_gauss(a: float, b: float, c: float, log_w: Any) -> Any:
    """``log(hyp2f1(a, b, c, 1 - w))`` for 0 <= w <= 1 and c > b > 0."""
    excess, pole = c - a - b, 0.0
    if excess < 0:  # Euler's transformation takes out the pole at w = 0
        a, b, pole = c - a, c - b, excess * log_w
    depth = min(-extent(log_w)[0], _FLOATS, (_ROUNDING + abs(a)) / (abs(excess) + 1e-300))
    u, weights = _beta_nodes(b, c - b, 1.3 / math.sqrt(abs(a) + c + 12), 0.0, depth)
    terms = -a * np.logaddexp(special.log_expit(-u), special.log_expit(u) + log_w[..., None])
    return pole + reduce(np.logaddexp, weights + terms, -1)


@rule(special.hyp2f1)
def _hyp2f1(a: Any, b: Any, c: Any, z: Any) -> Any:
    a, b, c = _parameters("hyp2f1", a, b, c)
    a, b = (a, b) if c > b > 0 else (b, a)
    if not c > b > 0:
        raise Blocked("hyp2f1(a, b, c, z) with neither a nor b between 0 and c")
    # Pfaff's transformation takes negative z into (0, 1).
    logarithm = _by_sign(
        np.log1p(np.negative(lift(z))), lambda w: _log_gauss(a, b, c, w), lambda w: _log_gauss(c - a, b, c, -w) - b * w
    )
    return np.exp(logarithm)


def _log_kummer(a: float, b: float, size: Any) -> Any:
    """``log(hyp1f1(a, b, -size))`` for size >= 0 and b > a > 0."""
    # This far out the function is a power of its argument, to within rounding.
    far = math.exp(_ROUNDING) * (1 + b) ** 2
    reach = min(extent(size)[1], far)
    u, weights = _beta_nodes(a, b - a, 0.6 / math.sqrt(b + 7), math.log1p(reach), 0.0)
    near = reduce(
        np.logaddexp, weights - special.expit(u) * (size if reach < far else np.minimum(size, far))[..., None], -1
    )
    return near if reach < far else near - a * np.log(np.maximum(size / far, 1.0))


@rule(special.hyp1f1)
def _hyp1f1(a: Any, b: Any, x: Any) -> Any:
    a, b = _parameters("hyp1f1", a, b)
    if not b > a > 0:
        raise Blocked("hyp1f1(a, b, x) unless 0 < a < b")
    if extent(x)[1] > _SLOW_ARGUMENT:
        current().slow.append(node_of(np.any(np.greater(lift(x), _SLOW_ARGUMENT))))
    return np.exp(_by_sign(lift(x), lambda x: _log_kummer(a, b, -x), lambda x: x + _log_kummer(b - a, b, x)))


@rule(special.spence)
def _spence(z: Any) -> Any:
    """Li2(1 - z) is (1 - z) times the mean of ``-log(t) / (1 - t + t z)``."""
    z = lift(z)
    if z.kind == "c":
        raise Blocked("a call of scipy.special.spence with a complex argument")
    u, weights = _beta_nodes(1.0, 1.0, 0.35, min(math.log(max(extent(z)[1], 1.0)), _FLOATS), 0.0)
    terms = np.exp(weights) * -special.log_expit(u) / (special.expit(-u) + special.expit(u) * z[..., None])
    return np.where(z < 0, np.nan, (1 - z) * np.sum(terms, axis=-1))
