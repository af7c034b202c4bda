"""Formulas for the families of `scipy.stats` whose own end in compiled code, or lose their tails to rounding."""

import inspect
import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import interpolate, special, stats

from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import Node, constant, transform
from hatbox.intervals.piecewise import Piecewise
from hatbox.tracing.numpy_rules import tables
from hatbox.tracing.numpy_rules.elementwise import elementwise
from hatbox.tracing.scipy_rules.special import logsumexp
from hatbox.tracing.scipy_rules.stats.guards import choose
from hatbox.tracing.symbolic.conversions import holds_traced, lift, plain_number
from hatbox.tracing.symbolic.proxy import Traced
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked, current

MAX_TERMS = 2000
MAX_TABLE = 100_000
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2
Formula = Callable[..., Any]


def _replace(family: Any, method: str, formula: Formula) -> None:
    """Use ``formula(x, *shapes)`` for a private method of a family, if the family has that method of its own."""
    if function := vars(type(family)).get(method):
        bind = inspect.signature(function).bind
        RULES[function] = lambda *args, **options: formula(*bind(*args, **options).args[1:])


def _replace_with_log(family: Any, method: str, logarithm: Formula) -> Formula:
    _replace(family, f"_log{method}", logarithm)
    _replace(family, f"_{method}", lambda *args: np.exp(logarithm(*args)))
    return logarithm


def _log_density(family: Any) -> Callable[[Formula], Formula]:
    return partial(_replace_with_log, family, "pmf" if isinstance(family, stats.rv_discrete) else "pdf")


def _series(count: float, name: str) -> Any:
    if not count < MAX_TERMS:
        raise Blocked(f"{name} with parameters that need more than {MAX_TERMS} terms")
    return np.arange(1.0, count)


@_log_density(stats.geninvgauss)
def _geninvgauss(x: Any, p: Any, b: Any) -> Any:
    return (p - 1) * np.log(x) - b / 2 * (x + 1 / x) + (b - np.log(2 * special.kve(p, b)))


@_log_density(stats.genhyperbolic)
def _genhyperbolic(x: Any, p: Any, a: Any, b: Any) -> Any:
    gap, radius = np.sqrt((a - b) * (a + b)), np.sqrt(1 + x**2)
    front = p * np.log(gap) - np.log(special.kve(p, gap)) + gap - (p - 0.5) * np.log(a) - _LOG_ROOT_2PI
    return front + (p - 0.5) * np.log(radius) + np.log(special.kve(p - 0.5, a * radius)) + (b * x - a * radius)


@_log_density(stats.ncx2)
def _ncx2(x: Any, df: Any, nc: Any) -> Any:
    order = df / 2 - 1
    bessel = np.log(special.ive(order, np.sqrt(nc) * np.sqrt(x)))
    noncentral = order / 2 * (np.log(x) - np.log(nc)) - (np.sqrt(x) - np.sqrt(nc)) ** 2 / 2 + bessel - op.LOG_2
    return choose(nc > 0, noncentral, special.xlogy(order, x) - x / 2 - df / 2 * op.LOG_2 - special.gammaln(df / 2))


@_log_density(stats.ncf)
def _ncf(x: Any, dfn: Any, dfd: Any, nc: Any) -> Any:
    """A Poisson mixture of beta prime laws, cut where the terms have fallen below rounding."""
    a, b, mean = (plain_number(each, "a parameter of stats.ncf") / 2 for each in (dfn, dfd, nc))
    odds = x * (a / b)
    central = math.log(a / b) + special.xlogy(a - 1, odds) - (a + b) * np.log1p(odds) - special.betaln(a, b)
    if mean == 0:
        return central
    peak = mean + math.sqrt(mean * b)
    j = _series(peak + 10 * math.sqrt(peak) + 25, "stats.ncf")
    weights = np.cumsum(np.log(mean * (a + b + j - 1) / ((a + j - 1) * j)))
    return central - mean + np.logaddexp(0.0, logsumexp(weights - j * np.log1p(1 / odds)[..., None], axis=-1))


@_log_density(stats.nct)
def _nct(x: Any, df: Any, nc: Any) -> Any:
    """The integral of ``s**df * exp(u * s - s**2 / 2)``, by a trapezoidal rule in log s that is exact to rounding."""
    df, nc = (plain_number(each, "a parameter of stats.nct") for each in (df, nc))
    lowest, highest = ((u + math.hypot(u, 2 * math.sqrt(df + 1))) / 2 for u in (-abs(nc), abs(nc)))
    step = 0.6 / math.sqrt(highest**2 + df + 20)
    start = math.log(lowest) - 40 / (df + 1) - 9 / math.sqrt(df + 1)
    s = np.exp(start + step * _series((math.log(highest + 9) - start) / step + 2, "stats.nct"))
    u = nc * np.tanh(np.arcsinh(x / math.sqrt(df)))
    integral = logsumexp((df + 1) * np.log(s) - s**2 / 2 + u[..., None] * s, axis=-1)
    front = math.log(2 * step) - df / 2 * op.LOG_2 - math.lgamma(df / 2) - 0.5 * math.log(2 * math.pi * df) - nc**2 / 2
    return front - (df + 1) / 2 * np.log1p(x**2 / df) + integral


@_log_density(stats.kstwobign)
def _kstwobign(x: Any) -> Any:
    """The two theta series, each where a few terms are exact to rounding."""
    t = math.pi**2 / 8 / np.minimum(x, 1.0) ** 2
    left = sum((2 * k**2 - 1 / t) * np.exp((1 - k**2) * t) for k in (3, 5)) + (2 - 1 / t)
    right = sum((-1) ** (k - 1) * k**2 * np.exp(2 * (1 - k**2) * x**2) for k in (2, 3, 4))
    near = math.log(8 * math.sqrt(2 * math.pi) / math.pi**2) + 2 * np.log(t) - t + np.log(left)
    return choose(x < 1, near, np.log(8 * x) - 2 * x**2 + np.log1p(np.maximum(right, -0.5)))


@_log_density(stats.landau)
def _landau(x: Any) -> Any:
    """Both tails in closed form, and a spline through what SciPy's values have besides."""
    loss = math.pi / 2 * x + math.log(math.pi / 2)
    rest, edge = _landau_rest(), -7.0
    inverse = np.exp(1 + np.minimum(loss, edge))
    # The saddle-point series takes over where SciPy's values are about to underflow.
    left = -(1 + loss) / 2 - _LOG_ROOT_2PI + inverse * (1 / 24 - inverse * (1 / 48 - inverse * (161 / 5760)))
    right = current().rebinder.adapt(rest)(np.clip(np.arcsinh(loss), rest.t[0], rest.t[-1])) - np.log1p(loss**2)
    return math.log(math.pi / 2) - np.exp(-1 - loss) + choose(loss < edge, left, right)


@cache
def _landau_rest() -> Any:
    loss = np.sinh(np.concatenate([np.arange(-2.66, 6, 0.02), np.arange(6, 42, 0.1)]))
    density = stats.landau.pdf((loss - math.log(math.pi / 2)) / (math.pi / 2)) / (math.pi / 2)
    return interpolate.make_interp_spline(np.arcsinh(loss), np.log(density) + np.exp(-1 - loss) + np.log1p(loss**2), 7)


@_log_density(stats.jf_skew_t)
def _jf_skew_t(x: Any, a: Any, b: Any) -> Any:
    twice = 2 * np.arcsinh(x / np.sqrt(a + b))
    front = 2 * op.LOG_2 - special.betaln(a, b) - 0.5 * np.log(a + b)
    return front - (a + 0.5) * np.logaddexp(0.0, -twice) - (b + 0.5) * np.logaddexp(0.0, twice)


@_log_density(stats.genextreme)
def _genextreme(x: Any, c: Any) -> Any:
    """This and the next are smooth through c = 0, and have one logarithm at the end of the support, not two."""
    t = np.log(special.inv_boxcox(-x, c))
    return (1 - c) * t - np.exp(t)


@_log_density(stats.genpareto)
def _genpareto(x: Any, c: Any) -> Any:
    return -(1 + c) * np.log(special.inv_boxcox(x, c))


@_log_density(stats.pearson3)
def _pearson3(x: Any, skew: Any) -> Any:
    normal = -(x**2) / 2 - _LOG_ROOT_2PI
    rate = 2 / skew
    t = rate * (x + rate)
    gamma = np.log(abs(rate)) + special.xlogy(rate**2 - 1, t) - t - special.gammaln(rate**2)
    return choose(abs(skew) < 1.6e-5, normal, choose(t < 0, -math.inf, gamma))


@_log_density(stats.dpareto_lognorm)
def _dpareto_lognorm(x: Any, u: Any, s: Any, a: Any, b: Any) -> Any:
    z = (np.log(x) - u) / s
    right = a * s * (a * s / 2 - z) + special.log_ndtr(z - a * s)
    left = b * s * (b * s / 2 + z) + special.log_ndtr(-z - b * s)
    return np.log(a * b / (a + b)) - np.log(x) + np.logaddexp(left, right)


@_log_density(stats.irwinhall)
def _irwinhall(x: Any, n: Any) -> Any:
    """A polynomial on each unit step, measured from the nearer end, where it is an exact power."""
    count = int(plain_number(n, "the count of stats.irwinhall"))
    if not 1 <= count <= 100:
        raise Blocked("stats.irwinhall with a count outside 1 to 100")

    def coefficient(piece: int, power: int) -> float:
        terms = ((-1) ** k * math.comb(count, k) * (piece - k) ** (count - 1 - power) for k in range(piece + 1))
        return float(Fraction(sum(terms) * math.comb(count - 1, power), math.factorial(count - 1)))

    pieces = np.arange(count // 2 + 1)
    coefficients = [[coefficient(piece, power) for piece in range(len(pieces))] for power in reversed(range(count))]
    table = Piecewise(pieces[1:], coefficients, pieces, smoothness=count - 1)
    return np.log(tables.evaluate(table, np.minimum(x, count - x)))


@_log_density(stats.skellam)
def _skellam(k: Any, mu1: Any, mu2: Any) -> Any:
    bessel = np.log(special.ive(abs(k), 2 * np.sqrt(mu1 * mu2)))
    return k / 2 * np.log(mu1 / mu2) - (np.sqrt(mu1) - np.sqrt(mu2)) ** 2 + bessel


@_log_density(stats.zipfian)
def _zipfian(k: Any, a: Any, n: Any) -> Any:
    if not holds_traced([a, n]):
        return np.log(stats.zipfian.pmf(1, a, n)) - a * np.log(k)
    if (count := plain_number(n, "the count of stats.zipfian")) > MAX_TABLE:
        raise Blocked(f"stats.zipfian with a variable exponent and more than {MAX_TABLE} values")
    return -a * np.log(k) - logsumexp(-lift(a)[..., None] * np.log(np.arange(1, count + 1)), axis=-1)


def _log_normal_mass(a: Any, b: Any) -> Any:
    """From the tail in which the interval starts, so that nothing cancels."""
    low, high = special.log_ndtr(choose(a > 0, -b, a)), special.log_ndtr(choose(a > 0, -a, b))
    return high + np.log(-np.expm1(low - high))


_replace_with_log(stats.truncnorm, "pdf", lambda x, a, b: -(x**2) / 2 - _LOG_ROOT_2PI - _log_normal_mass(a, b))
_replace_with_log(stats.truncnorm, "cdf", lambda x, a, b: _log_normal_mass(a, x) - _log_normal_mass(a, b))
_replace_with_log(stats.truncnorm, "sf", lambda x, a, b: _log_normal_mass(-b, -x) - _log_normal_mass(a, b))
_replace_with_log(stats.binom, "cdf", lambda k, n, p: np.log(special.betaincc(np.floor(k) + 1, n - np.floor(k), p)))
_replace_with_log(stats.binom, "sf", lambda k, n, p: np.log(special.betainc(np.floor(k) + 1, n - np.floor(k), p)))
_replace_with_log(stats.nbinom, "cdf", lambda k, n, p: np.log(special.betainc(n, np.floor(k) + 1, p)))
_replace_with_log(stats.nbinom, "sf", lambda k, n, p: np.log(special.betaincc(n, np.floor(k) + 1, p)))


@rule(type(stats.nchypergeom_fisher)._pmf, type(stats.poisson_binom)._pmf)  # type: ignore[attr-defined]
def _tabulated_pmf(family: Any, k: Any, *shapes: Any, **named: Any) -> Any:
    """Look the probabilities of a family with few values up in a table of SciPy's own."""
    numbers = [plain_number(each, f"a parameter of stats.{family.name}") for each in (*shapes, *named.values())]
    low, high = map(int, family._get_support(*numbers))
    if high - low > MAX_TERMS:
        raise Blocked(f"stats.{family.name} with more than {MAX_TERMS} values")
    return tables.steps(family._pmf(np.arange(low, high + 1), *numbers), k - low)


@rule(type(stats.rv_discrete(values=([0], [1])))._pmf)  # type: ignore[attr-defined]
def _listed_pmf(family: Any, k: Any) -> Any:
    """Each listed value has a step of its own, which is one point wide unless the variable is whole."""
    whole = lift(k).kind in "bi" and not np.any(family.xk % 1)
    starts, stops = (family.xk - 0.5, family.xk + 0.5) if whole else (family.xk, np.nextafter(family.xk, math.inf))
    heights = np.append(0.0, np.column_stack([family.pk, np.zeros(len(starts))]))
    edges = np.column_stack([starts, stops]).ravel()
    distinct = np.append(edges[:-1] < edges[1:], True)
    return tables.evaluate(Piecewise(edges[distinct], heights[np.append(True, distinct)]), k)


@rule(stats.rv_continuous._pdf)
def _slope_of_cdf(family: Any, x: Traced, *shapes: Any) -> Any:
    """A subclass may give only `_cdf`, which SciPy differentiates numerically."""
    if holds_traced(shapes) or type(family)._cdf is stats.rv_continuous._cdf:
        raise Blocked(f"{type(family).__name__}, which has no `_pdf`")

    def slope(cdf: Node, z: Node) -> Node:
        return transform(differentiate(cdf, z), lambda node: constant(0.0) if node.op is op.jump else node)

    return elementwise(slope, current().rebinder.open(family)._cdf(x, *shapes), x)
