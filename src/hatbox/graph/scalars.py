"""The table's functions of arrays, recompiled by Numba as functions of single numbers.

A function is copied with its globals re-bound: NumPy's array idioms become their scalar equivalents, `scipy.special`
becomes `cython_special`, and the helpers that it calls are copied in turn.
"""

import ctypes
import inspect
import math
import re
from collections.abc import Callable
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from hatbox.graph.special.common import sc


def jit(function: Callable[..., Any]) -> Any:
    """Compile a function that only other compiled functions call."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)(function)


@cache
def for_scalars(function: Callable[..., Any]) -> Any:
    """What compiled code calls in place of `function`. Whether it compiles shows only when that code is compiled."""
    for name, known in list(vars(sc).items()):
        if function is known:
            return _special(name)
    if not isinstance(function, FunctionType):
        return function
    used = function.__code__.co_names
    names = {name: _rebound(value) for name, value in function.__globals__.items() if name in used}
    return jit(FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__))


def _rebound(value: Any) -> Any:
    if value is sc:
        return _module("special", _special)
    if value is np or value is math:
        return _module(value.__name__, _scalar_numpy if value is np else _scalar_math)
    if value is np.polynomial.polynomial.polyval2d:
        return for_scalars(_polyval2d)
    if hasattr(value, "cache_info") and not inspect.signature(value).parameters:  # a table that is made on first use
        table = tuple(map(tuple, value().tolist()))
        return jit(lambda: table)
    return for_scalars(value) if isinstance(value, FunctionType) else value


@cache
def _module(name: str, find: Callable[[str], Any]) -> ModuleType:
    module = ModuleType(f"scalar_{name}")
    vars(module)["__getattr__"] = find
    return module


_IDIOMS: dict[str, Callable[..., Any]] = {
    "where": lambda condition, a, b: a if condition else b,
    "broadcast_arrays": lambda a, b: (a, b),
    "any": lambda condition: condition,
    "full_like": lambda x, value: value,
}


def _scalar_numpy(name: str) -> Any:
    return for_scalars(_IDIOMS[name]) if name in _IDIOMS else getattr(np, name)


def _polyval2d(x: float, y: float, coefficients: Any) -> float:
    total = 0.0
    for row in coefficients[::-1]:
        inner = 0.0
        for coefficient in row[::-1]:
            inner = inner * y + coefficient
        total = total * x + inner
    return total


def _factorial(n: int) -> float:
    return math.gamma(n + 1.0)


def _scalar_math(name: str) -> Any:
    return for_scalars(_factorial) if name == "factorial" else getattr(math, name)


def _hurwitz_zeta(s: int, q: float) -> float:
    """`scipy.special.zeta`, which `cython_special` lacks, for s >= 2: the Euler-Maclaurin sum."""
    head = 0.0
    while q < 8 + 2 * s:
        head, q = head + (1 / q) ** s, q + 1
    correction, rising, step = q / (s - 1) + 0.5, s / q, 1 / (q * q)
    for k, coefficient in enumerate((1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160, -691 / 1307674368000)):
        correction += coefficient * rising
        rising *= (s + 2 * k + 1) * (s + 2 * k + 2) * step
    return float(head + correction * (1 / q) ** s)


@cache
def _special(name: str) -> Any:
    """The function of float64 that `cython_special` exports under a name. Its capsule is named after its C type."""
    from scipy.special import cython_special

    if name == "zeta":
        return for_scalars(_hurwitz_zeta)
    pattern = re.compile(rf"(__pyx_fuse_[\d_]+)?{'psi' if name == 'digamma' else name}")
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    for symbol, capsule in vars(cython_special)["__pyx_capi__"].items():
        if pattern.fullmatch(symbol) and (found := re.match(rb"double \(((double, ){1,2})int ", name_of(capsule))):
            address = numba.extending.get_cython_function_address(cython_special.__name__, symbol)
            return _calling(address, found[1].count(b"double"))
    raise AttributeError(f"cython_special has no {name} for real numbers")


def _calling(address: int, arity: int) -> Any:
    # The last argument is Cython's own, and has no effect on a module's functions.
    call = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * arity, ctypes.c_int)(address)
    return jit((lambda a: call(a, 0)) if arity == 1 else (lambda a, b: call(a, b, 0)))
