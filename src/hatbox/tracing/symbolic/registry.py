"""The hook through which library functions and objects become traceable.

Traced code never meets a library's function or object directly. Two registries say what it meets instead.

``@rule(function, ...)``
    The decorated function is called in place of those whenever an argument holds a traced value. Calls on plain
    numbers still go to the library. For a method, register the function in its class; the rule gets the instance
    first. A rule gets traced values (`proxy.Traced`), computes with them by NumPy's functions and operators or by
    `elementwise.elementwise`, and raises `session.Blocked` if it cannot.

``@stand_in(cls, ...)``
    The decorated function takes an instance of one of those classes, or of a subclass (the user's own too), and
    returns the object that traced code sees in its place, or `NotImplemented` to decline. It applies wherever the
    instance turns up: in a global, an attribute, a bound method, or as the result of a library call.

A library function without a rule is traced through, like the user's own code, if it is written in Python. A rule can
ask for the same: ``current().rebinder.open(obj)`` is a function, method or instance whose code is re-bound, and whose
attributes can be overridden by plain assignment without touching the original.

The rules for a subpackage of SciPy are imported when it is first met, so that a plain function never waits for it.
"""

import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

RULES: dict[Any, Callable[..., Any]] = {}
_STAND_INS: dict[type, Callable[[Any], Any]] = {}
_SCIPY_RULES = {"integrate", "interpolate", "linalg", "spatial", "special", "stats"}
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "numba", "pandas", "matplotlib", "mpmath", "sympy", "hatbox"}


def rule(*functions: Any) -> Callable[[F], F]:
    def register(replacement: F) -> F:
        RULES.update(dict.fromkeys(functions, replacement))
        return replacement

    return register


def stand_in(*classes: type) -> Callable[[F], F]:
    def register(make: F) -> F:
        _STAND_INS.update(dict.fromkeys(classes, make))
        return make

    return register


def find_rule(function: Any) -> Callable[..., Any] | None:
    if type(function).__hash__ is None:
        return None
    if function not in RULES:
        _load_rules(module_of(function))
    return RULES.get(function)


def find_stand_in(instance: Any) -> Any:
    """What traced code should see in place of an instance, or `NotImplemented`."""
    for cls in type(instance).__mro__:
        _load_rules(cls.__module__)
        if cls in _STAND_INS and (found := _STAND_INS[cls](instance)) is not NotImplemented:
            return found
    return NotImplemented


def module_of(thing: Any) -> str:
    module = getattr(thing, "__module__", None)
    if isinstance(module, str):
        return module
    # SciPy's ufuncs do not say where they are from.
    special = getattr(sys.modules.get("scipy.special"), getattr(thing, "__name__", ""), None)
    return "scipy.special" if special is thing else "builtins"


def is_library(module: str) -> bool:
    """Whether a module is one whose calls are left alone as long as they involve nothing traced."""
    return module.partition(".")[0] in _LIBRARIES


def is_installed(module: str) -> bool:
    """Whether a module belongs to some other installed package, as opposed to the user's own scripts."""
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return "site-packages" in path or "dist-packages" in path


def is_users(module: str) -> bool:
    return not (is_library(module) or is_installed(module))


def name_of(function: Any) -> str:
    """The name by which a user knows a library function, such as scipy.integrate.quad."""
    named = function if hasattr(function, "__name__") else type(function)
    public = [part for part in module_of(named).split(".") if not part.startswith("_") and part != "builtins"]
    return ".".join([*public[:2], getattr(named, "__qualname__", named.__name__).rpartition("<locals>.")[2]])


def _load_rules(module: str) -> None:
    if module.startswith("scipy."):
        # The rule for `apply_where`, which other subpackages use too, is with the guards of the distributions.
        subpackage = "stats" if "array_api_extra" in module else module.split(".")[1]
        if subpackage in _SCIPY_RULES:
            importlib.import_module(f"hatbox.tracing.scipy_rules.{subpackage}")
