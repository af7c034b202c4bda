"""Rules for `scipy.special`."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
import scipy.special

from hatbox.graph.special import FUNCTIONS, complex_loggamma
from hatbox.tracing.numpy_rules.elementwise import as_ufunc, cast, elementwise, kind
from hatbox.tracing.numpy_rules.reductions import reduce
from hatbox.tracing.scipy_rules import hypergeometric  # noqa: F401 (it registers rules)
from hatbox.tracing.symbolic import complexes
from hatbox.tracing.symbolic.complexes import Complex
from hatbox.tracing.symbolic.conversions import lift
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked, current


def _log_gamma(z: Complex) -> Complex:
    if current().facts.range(z.real)[0] < 0:
        raise Blocked("the gamma function of a complex number whose real part may be negative")
    return Complex(*complex_loggamma(z.real, z.imag))


class _Faddeeva(Complex):
    """The real part is a Voigt profile. The imaginary part has no rule, and is refused only if it is used."""

    def __init__(self, z: Complex) -> None:
        profile = math.sqrt(math.pi) * FUNCTIONS["voigt_profile"](z.real, math.sqrt(0.5), z.imag)
        object.__setattr__(self, "real", profile)

    def __getattr__(self, name: str) -> NoReturn:
        raise Blocked("the imaginary part of scipy.special.wofz (take .real first)")


_OF_COMPLEX: dict[str, Callable[[Complex], Complex]] = {
    "wofz": _Faddeeva,
    "loggamma": _log_gamma,
    "gamma": lambda z: complexes.exp(_log_gamma(z)),
}


def _rule_for(name: str, original: Any) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        if name not in FUNCTIONS or any(kind(arg) == "c" for arg in args):
            if name not in _OF_COMPLEX:
                raise Blocked(f"a call of scipy.special.{name} with a complex argument")
            return elementwise(_OF_COMPLEX[name], cast(args[0], complex))
        if options.get("exact") and name in ("comb", "factorial", "perm"):
            return RULES[getattr(math, name)](*args)
        if options or not isinstance(original, np.ufunc):
            args, options = _bound(original, args, options)
        if getattr(original, "nout", 1) == 1:
            return elementwise(partial(FUNCTIONS[name], **options), *args)
        return tuple(elementwise(lambda *nodes, i=i: FUNCTIONS[name](*nodes)[i], *args) for i in range(original.nout))

    return as_ufunc(call, original.nin) if isinstance(original, np.ufunc) else call


def _bound(original: Any, args: Any, options: Any) -> tuple[Any, Any]:
    """Sort the arguments of a Python wrapper into operands and flags."""
    given = inspect.signature(original).bind(*args, **options).arguments
    given.pop("exact", None)  # the graph is exact in any case
    flags = {name: value for name, value in given.items() if isinstance(value, bool | str)}
    return [value for name, value in given.items() if name not in flags and value is not None], flags


for _name in FUNCTIONS | _OF_COMPLEX:
    if (_original := getattr(scipy.special, _name, None)) is not None:
        RULES[_original] = _rule_for(_name, _original)


@rule(scipy.special.sph_harm_y)
def _spherical_harmonic(n: int, m: int, theta: Any, phi: Any) -> Any:
    scale = math.sqrt((2 * n + 1) / (4 * math.pi) * (math.factorial(n - m) / math.factorial(n + m)))
    return scale * scipy.special.lpmv(m, n, np.cos(theta)) * np.exp(1j * m * phi)


def _hankel(sign: int, v: Any, z: Any) -> Any:
    return scipy.special.jv(v, z) + sign * 1j * scipy.special.yv(v, z)


RULES |= {scipy.special.hankel1: partial(_hankel, 1), scipy.special.hankel2: partial(_hankel, -1)}


@rule(scipy.special.logsumexp)
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = lift(a)
    if b is not None:
        if (weights := lift(b).numbers()) is not None and np.any(weights < 0):
            return np.log(reduce(np.add, np.exp(a) * b, axis, keepdims=keepdims))
        a = a + np.log(lift(b))
    return reduce(np.logaddexp, a, axis, keepdims=keepdims)


@rule(scipy.special.log_softmax)
def _log_softmax(x: Any, axis: Any = None) -> Any:
    return lift(x) - logsumexp(x, axis, keepdims=True)


RULES[scipy.special.softmax] = lambda x, axis=None: np.exp(_log_softmax(x, axis))
