"""The table's functions of arrays, recompiled by Numba as functions of single numbers.

A function is copied with its globals re-bound: NumPy's array idioms become their scalar equivalents, `scipy.special`
becomes `cython_special`, and the helpers that it calls are copied in turn.
"""

import ctypes
import math
import re
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType, ModuleType
from typing import Any

import llvmlite.binding
import numba
import numpy as np

from hatbox.graph.compiling import exponentials
from hatbox.graph.special.common import sc
from hatbox.jit import step

_IDIOMS: dict[Any, Callable[..., Any]] = {
    np.where: step(lambda condition, a, b: a if condition else b),
    np.any: step(lambda condition: condition),
    np.full_like: step(lambda x, value: value),
    math.factorial: step(lambda n: math.gamma(n + 1.0)),
    np.exp: exponentials.exp,
    np.log: exponentials.log,
    np.log1p: exponentials.log1p,
    np.logaddexp: exponentials.logaddexp,
}


@cache
def for_scalars(function: Callable[..., Any]) -> Any:
    """What compiled code calls in place of `function`. Whether it compiles shows only when that code is compiled."""
    for name, known in list(vars(sc).items()):
        if function is known:
            return _special(name)
    if isinstance(function, partial):
        inner, fixed = for_scalars(function.func), function.args
        return step(lambda *rest: inner(*fixed, *rest))
    if not isinstance(function, FunctionType):
        return _IDIOMS.get(function, function)
    used = function.__code__.co_names
    names = {name: _rebound(value, used) for name, value in function.__globals__.items() if name in used}
    names["__name__"] = function.__module__
    return step(FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__))


def _rebound(value: Any, used: tuple[str, ...]) -> Any:
    """What stands for a global, in a function that mentions the `used` names."""
    if value is sc:
        return _module({name: found for name in used if (found := _special(name))})
    if value is np or value is math:
        found = {name: vars(value)[name] for name in used if name in vars(value)}
        return _module({name: _IDIOMS.get(each, each) for name, each in found.items()})
    return for_scalars(value) if isinstance(value, FunctionType) else value


def _module(contents: dict[str, Any]) -> ModuleType:
    module = ModuleType("scalars")
    vars(module).update(contents)
    return module


@step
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
    """The function of one float64 that `cython_special` exports under a name, or None."""
    from scipy.special import cython_special

    if name == "zeta":
        return _hurwitz_zeta
    pattern = re.compile(rf"(__pyx_fuse_[\d_]+)?{'psi' if name == 'digamma' else name}")
    c_type = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    for symbol, capsule in vars(cython_special)["__pyx_capi__"].items():
        if pattern.fullmatch(symbol) and c_type(capsule).startswith(b"double (double, int "):
            return _calling(name, numba.extending.get_cython_function_address(cython_special.__name__, symbol))
    return None


def _calling(name: str, address: int) -> Any:
    """Call by name and not by address, so that the machine code can be kept for another process."""
    llvmlite.binding.add_symbol(f"hatbox_{name}", address)
    call = numba.types.ExternalFunction(f"hatbox_{name}", numba.float64(numba.float64, numba.intc))
    # The last argument is Cython's own, and has no effect on a module's functions.
    return step(lambda x: call(x, 0))
