"""Rules for Python's built-in functions, and for `math` and `cmath`."""

import cmath
import functools
import logging
import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.nodes import Node
from hatbox.graph.special import FUNCTIONS
from hatbox.tracing.numpy_rules.elementwise import angle, apply, cast, elementwise, round_to, truth, where
from hatbox.tracing.numpy_rules.shapes import likeness
from hatbox.tracing.rebinding.views import original
from hatbox.tracing.symbolic import complexes, reals
from hatbox.tracing.symbolic.branches import raise_if
from hatbox.tracing.symbolic.conversions import holds_traced, lift, node_of
from hatbox.tracing.symbolic.proxy import Traced, TracedArray, is_native, native, scalar
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked, current

_UFUNC_NAMES = {"pow": "float_power", "atan2": "arctan2"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
_SHARED_NAMES = (
    "exp exp2 expm1 log1p log2 log10 sqrt cbrt sin cos tan sinh cosh tanh fabs fmod copysign ldexp degrees radians "
    "isnan isinf isfinite"
)


def _number(value: Any) -> Traced:
    return value if type(value) is Traced and value.kind != "c" else scalar(node_of(value), lift(value).kind)


def _math(ufunc: np.ufunc, *args: Any) -> Any:
    """Where NumPy gives NaN or meets a pole, `math` raises."""
    numbers = [_number(arg) for arg in args]
    result = apply(ufunc, *numbers)

    def fails() -> Any:
        at_pole = current().facts.has_atoms(result.element) and np.isinf(result) and np.isfinite(numbers[0])
        return at_pole or (np.isnan(result) and not np.isnan(numbers[0]))

    if result.kind == "f":
        raise_if(fails, ValueError("math domain error"))
    return result


#: Functions that return Python's own numbers.
_SCALAR_RULES: dict[Any, Callable[..., Any]] = {}
for _name in *_SHARED_NAMES.split(), *_UFUNC_NAMES:
    _ufunc = getattr(np, _UFUNC_NAMES.get(_name, _name))
    _SCALAR_RULES[getattr(math, _name)] = partial(_math, _ufunc)
    if hasattr(cmath, _name):
        _SCALAR_RULES[getattr(cmath, _name)] = lambda z, ufunc=_ufunc: apply(ufunc, cast(z, complex))


def _log(x: Any, base: Any = None) -> Any:
    return _math(np.log, x) if base is None else _math(np.log, x) / _math(np.log, base)


def _whole(value: Traced) -> Traced:
    return scalar(value.element, "i")


def _gamma(name: str, x: Any) -> Traced:
    facts, node = current().facts, node_of(x)
    raise_if(lambda: facts.has_atoms(node) and scalar(facts.is_gamma_pole(node), "b"), ValueError("math domain error"))
    return elementwise(FUNCTIONS[name], x)


def _count(name: str, *args: Any) -> Traced:
    raise_if(lambda: any(arg < 0 for arg in args), ValueError(f"{name}() is not defined for negative values"))
    result = elementwise(FUNCTIONS[name], *args, kind="i")
    current().inexact.add(result.element)
    current().facts.declare_whole(result.element)
    return result


def _reduced(ufunc: np.ufunc, method: Callable[..., Any], values: Any, *start: Any) -> Any:
    """A traced array is reduced along its first axis at once, so that a data axis stays one."""
    if isinstance(values, TracedArray):
        values = [method(values, axis=0)]
    return functools.reduce(lambda a, b: apply(ufunc, a, b) if holds_traced((a, b)) else ufunc(a, b), values, *start)


def _extreme(builtin: Callable[..., Any], ufunc: np.ufunc, method: Any) -> Callable[..., Any]:
    def better(best: Any, other: Any) -> Any:
        if not holds_traced((best, other)):
            return builtin(best, other)
        # Python keeps the first of two unless the second beats it, which NaN never does.
        return where(apply(np.isnan, other), best, apply(ufunc, best, other))

    def function(*args: Any, **options: Any) -> Any:
        values = args[0] if len(args) == 1 else args
        if isinstance(values, TracedArray) and not options:
            return method(values, axis=0)
        if options or any(isinstance(value, tuple | list) for value in values):
            return builtin(*args, **options)
        result = functools.reduce(better, values)
        return native(result) if all(map(is_native, values)) else result

    return function


@rule(sum, math.fsum)
def _sum(values: Any, start: Any = 0) -> Any:
    return start + np.sum(values, axis=0) if isinstance(values, TracedArray) else sum(values, start)


@rule(type)
def _type(value: Any) -> Any:
    return current().rebinder.adapt(type(likeness(original(value))))


def _complex(real: Any = 0.0, imag: Any = 0.0) -> Any:
    return apply(np.add, real, apply(np.multiply, imag, 1j))


def _round(number: Any, ndigits: int | None = None) -> Any:
    if ndigits is None:
        return _whole(round_to(number))
    if ndigits > 0 and is_native(number) and current().discrete:
        raise Blocked("round() to decimals, whose ties depend on the digits of a float (use np.round)")
    return round_to(number, ndigits)


def _hypot(*sides: Any) -> Traced:
    nodes: list[Node] = [node_of(side) for side in sides]
    return scalar(reals.hypot(*nodes))


_SCALAR_RULES |= {
    complex: _complex,
    round: _round,
    math.log: _log,
    isinstance: lambda value, classes: isinstance(likeness(value), original(classes)),
    hasattr: lambda value, name: hasattr(likeness(value) if type(value) is Traced else value, name),
    float: lambda x: scalar(node_of(x)),
    int: lambda x: cast(_number(x), int),
    bool: lambda x: truth(x.item()) if isinstance(x, Traced) else bool(x),
    any: lambda values: truth(_reduced(np.logical_or, np.any, values, False)),
    all: lambda values: truth(_reduced(np.logical_and, np.all, values, True)),
    math.prod: lambda values, start=1: _reduced(np.multiply, np.prod, values, start),
    math.floor: lambda x: _whole(apply(np.floor, x)),
    math.ceil: lambda x: _whole(apply(np.ceil, x)),
    math.trunc: lambda x: _whole(apply(np.trunc, x)),
    math.isqrt: lambda n: scalar(op.floor(node_of(n) ** 0.5), "i"),
    math.remainder: lambda x, y: x - y * apply(np.rint, x / y),
    math.modf: RULES[np.modf],
    math.hypot: _hypot,
    math.dist: lambda p, q: _hypot(*[a - b for a, b in zip(p, q, strict=True)]),
    math.isclose: lambda a, b, rel_tol=1e-9, abs_tol=0.0: (
        abs(a - b) <= apply(np.maximum, rel_tol * apply(np.maximum, abs(a), abs(b)), abs_tol)
    ),
    math.erf: partial(elementwise, FUNCTIONS["erf"]),
    math.erfc: partial(elementwise, FUNCTIONS["erfc"]),
    math.gamma: partial(_gamma, "gamma"),
    math.lgamma: partial(_gamma, "gammaln"),
    math.factorial: partial(_count, "factorial"),
    math.comb: partial(_count, "comb"),
    math.perm: partial(_count, "perm"),
    cmath.log: lambda z: apply(np.log, cast(z, complex)),
    cmath.phase: angle,
    cmath.polar: lambda z: (abs(z), angle(z)),
    cmath.rect: lambda r, phi: elementwise(complexes.polar, r, phi),
}

for _function, _rule in _SCALAR_RULES.items():
    RULES[_function] = lambda *args, _rule=_rule, **options: native(_rule(*args, **options))
RULES[max], RULES[min] = _extreme(max, np.maximum, np.max), _extreme(min, np.minimum, np.min)
RULES[np.i0] = partial(elementwise, FUNCTIONS["i0"])
rule(logging.debug, logging.info, logging.warning, warnings.warn)(lambda *_, **__: None)
