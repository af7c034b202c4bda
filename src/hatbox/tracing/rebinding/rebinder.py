"""Re-binding: giving a function's code new surroundings.

The copy shares the original's code object, but has globals, closure cells and defaults of its own. Each value in them
is adapted when first needed: helpers are re-bound in turn, data are copied, and libraries are put behind views that
divert calls on traced values to rules. Nothing global is patched, and the user's objects are not written to.
"""

import builtins
import enum
import functools
import inspect
import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from types import CellType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from hatbox.errors import UnprovableError
from hatbox.tracing.numpy_rules import linear_maps
from hatbox.tracing.numpy_rules.indexing import mapped
from hatbox.tracing.rebinding import columns, containers, merging, randomness
from hatbox.tracing.rebinding.views import (
    ClassView,
    LibraryView,
    ModuleView,
    ObjectView,
    View,
    assigned,
    original,
    traced_super,
)
from hatbox.tracing.symbolic.conversions import holds_traced, on_objects
from hatbox.tracing.symbolic.proxy import Traced
from hatbox.tracing.symbolic.registry import (
    RULES,
    find_rule,
    find_stand_in,
    is_installed,
    is_library,
    is_users,
    module_of,
    name_of,
)
from hatbox.tracing.symbolic.session import Blocked, OverLimit, Unsteady, current

_INERT = (View, numbers.Number, str, bytes, type(None), np.generic, np.dtype, range, slice, BaseException, Traced)
#: Modules whose objects may have methods that are called on traced values.
_MODELS = "scipy.", "numpy.polynomial", "numpy.lib", "numba.", "statistics"
_SOURCE_KEYS = "__name__", "__package__", "__spec__", "__file__"


class Globals(dict[str, Any]):
    """The globals of re-bound functions. Python calls `__missing__` for them, so they fill on demand.

    They are their own built-ins too, since class bodies and `eval` bypass `__missing__` for globals alone.
    """

    def __init__(self, source: dict[str, Any], rebinder: "Rebinder") -> None:
        super().__init__({key: source[key] for key in _SOURCE_KEYS if key in source}, __builtins__=self, **_HOOKS)
        self._source, self._rebinder = source, rebinder

    def __missing__(self, name: str) -> Any:
        self[name] = value = self._rebinder.adapt(self._source[name] if name in self._source else _BUILTINS[name])
        return value


def is_rebound(frame: FrameType) -> bool:
    return type(frame.f_globals) is Globals


def _import(*args: Any, **options: Any) -> Any:
    return current().rebinder.adapt(__import__(*args, **options))


#: The interpreter looks these up itself, without `__missing__`.
_HOOKS = {"__import__": _import, "__build_class__": builtins.__build_class__}
_BUILTINS = vars(builtins) | {
    "super": traced_super,
    "len": containers.length,
    "print": lambda *_, **__: None,
    "__merged__": merging.merged,
}


def _has_methods(cls: type) -> bool:
    """Whether the user has added code to a class, such as a named tuple, that would otherwise be plain data."""
    return not is_library(cls.__module__) and any(
        isinstance(member, property | FunctionType) and (name == "__call__" or not name.startswith("_"))
        for base in cls.__mro__
        if not is_library(base.__module__)
        for name, member in vars(base).items()
    )


def _is_changed(value: Any) -> bool:
    return type(value) is ObjectView and bool(assigned(value))


def _for_library(value: Any) -> Any:
    """The original of an argument, unless that would lose what the function has assigned to it."""
    if type(value) is containers.Data:
        return value.view(np.ndarray)
    return value if _is_changed(value) else original(value)


def _method_rule(function: Any) -> Callable[..., Any] | None:
    found = isinstance(function, MethodType) and find_rule(function.__func__)
    return MethodType(found, function.__self__) if found else None


def _iterates(function: Any, decisions: int) -> bool:
    """Whether a call is to a solver that has begun to branch on the variable. Following it would be hopeless."""
    return decisions > 0 and module_of(function).startswith(("scipy.optimize", "scipy.integrate._ivp"))


class Rebinder:
    """One copy of the world. Each run of the function gets its own, so that none sees what another left behind."""

    def __init__(self) -> None:
        # By id, and holding the original so that its id is not used again.
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._opened: dict[int, tuple[Any, Any]] = {}

    def adapt(self, value: Any) -> Any:
        """What traced code sees in place of `value`."""
        if type(value) is float or isinstance(value, _INERT):
            return value
        if id(value) not in self._copies:
            self.remember(value, self._adapt(value))
        return self._copies[id(value)][1]

    def remember(self, value: Any, copy: Any) -> Any:
        self._copies[id(value)] = value, copy
        return copy

    def check_copies(self) -> None:
        """After a run, refuse it if the copies of the user's arrays have not behaved as the originals would."""
        containers.check_overlaps(self._copies.values())

    def open(self, value: Any) -> Any:
        """A function, method or instance with its code re-bound, even if it belongs to a library."""
        value = original(value)
        if isinstance(value, MethodType):
            return MethodType(self.open(value.__func__), self.open(value.__self__))
        if id(value) not in self._opened:
            if isinstance(value, FunctionType):
                return self._rebind(value)
            self._opened[id(value)] = value, ClassView(value) if isinstance(value, type) else ObjectView(value)
        return self._opened[id(value)][1]

    def method(self, function: Any) -> Any:
        """The user's function, or one found in the class of an opened instance."""
        if not isinstance(function, FunctionType):
            return self.adapt(function)
        if replacement := find_rule(function):
            return lambda view, *args, **options: replacement(original(view), *args, **options)
        module = function.__globals__.get("__name__") or ""
        return LibraryView(function) if is_installed(module) and not is_library(module) else self.open(function)

    def call(self, function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
        """Call a library function, given that some argument is traced."""
        if any(map(columns.is_labelled, args)):
            return columns.call(self._divert, function, args, options)
        return self._divert(function, args, options)

    def _divert(self, function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
        replacement = find_rule(function) or _method_rule(function) or linear_maps.rule_for(function, args, options)
        if not replacement:
            return self._blaming(function, self._traced_through(function), args, options, expected=())
        # Where the fault may be the rule's, the function must not take it for its own and catch it.
        try:
            return replacement(*args, **options)
        except UnprovableError as error:
            raise Blocked(f"a call of {name_of(function)}: {error}") from error
        except (TypeError, AttributeError) as error:
            raise Blocked(f"a call of {name_of(function)} ({error})") from error

    def call_library(self, function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
        """Call a library function on any arguments."""
        args = containers.consumed(function, args)
        if not (holds_traced(args) or holds_traced(options)):
            on_changed = (isinstance(function, FunctionType) or function is type) and args and _is_changed(args[0])
            return self.call(function, args, options) if on_changed else self._call_plainly(function, args, options)
        if find_rule(function) or not containers.are_constants([*args, *options.values()]):
            return self.call(function, args, options)
        with containers.as_plain([*args, *options.values()]) as values:
            result = self._call_plainly(
                function, values[: len(args)], dict(zip(options, values[len(args) :], strict=True))
            )
        return self.call(function, args, options) if containers.shares_memory(result, values) else result

    def _call_plainly(self, function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
        """Let the library do its own work, on arguments that hold nothing traced."""
        randomness.check_call(function, args, options)
        args, options = [_for_library(arg) for arg in args], {name: _for_library(arg) for name, arg in options.items()}
        result = self._blaming(function, function, args, options, expected=(Exception,))
        if type(result) is np.ndarray or type(result) is containers.Data:
            return containers.adopted(result, [*args, *options.values()])
        if type(result) in (list, tuple) and all(type(each) in (np.ndarray, containers.Data) for each in result):
            return type(result)(containers.adopted(each, [*args, *options.values()]) for each in result)
        module = type(result).__module__
        has_code = (
            isinstance(result, FunctionType | MethodType | type) or module.startswith(_MODELS) or is_users(module)
        )
        return self.adapt(result) if has_code else result

    def is_catching(self) -> bool:
        """Whether some re-bound function on the stack has a `try` or a `with`."""
        frame: FrameType | None = sys._getframe()
        while frame and not (is_rebound(frame) and frame.f_code.co_exceptiontable):
            frame = frame.f_back
        return frame is not None

    def has_operators(self, value: Any) -> bool:
        """Whether a value is an instance of a class of the user's that does its own arithmetic with numbers."""
        cls = value.__class__
        own = type(value) is ObjectView and is_users(cls.__module__)
        return own and (hasattr(cls, "__rmul__") or hasattr(cls, "__radd__"))

    def _blaming(
        self, function: Any, run: Callable[..., Any], args: Any, options: Any, expected: tuple[type[Exception], ...]
    ) -> Any:
        """Name the library call that the user wrote, not what went wrong in its depths."""
        decided = current().path.decided
        before = len(decided)
        try:
            result = run(*args, **options)
        except (Blocked, Exception) as error:
            passes = isinstance(error, (OverLimit, Unsteady, *expected)) or error is current().imitated
            if passes and not _iterates(function, len(decided) - before):
                raise
            raise Blocked(f"a call of {name_of(function)}") from error
        if _iterates(function, len(decided) - before):
            raise Blocked(f"a call of {name_of(function)}")
        return result

    def _traced_through(self, function: Any) -> Any:
        # NumPy's dispatchers, caches and Numba all keep the Python function that they wrap.
        inner = function
        if hasattr(function, "_dispatcher"):  # from numba.vectorize
            return mapped(self.open(function._dispatcher.py_func))
        if not isinstance(function, FunctionType | MethodType | type):
            inner = getattr(function, "py_func", None) or getattr(function, "__wrapped__", function)
        if isinstance(inner, FunctionType | MethodType | type) or isinstance(type(inner).__call__, FunctionType):
            return self.open(inner)
        return functools.partial(on_objects, inner)

    def _adapt(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            module = value.__globals__.get("__name__") or ""
            if type(value.__globals__) is Globals or module.startswith("hatbox."):
                return value
            return LibraryView(value) if is_library(module) else self.method(value)
        if isinstance(value, ModuleType):
            return ModuleView(value)
        if isinstance(value, type):
            return self._adapt_class(value)
        if isinstance(value, MethodType):
            return self._adapt_method(value)
        if (copy := containers.copy(value, self)) is not NotImplemented:
            return self.open(copy) if _has_methods(type(copy)) else copy
        if isinstance(value, enum.Enum):
            return self.open(value) if _has_methods(type(value)) else value
        if (found := find_stand_in(value)) is not NotImplemented:
            return found
        if source := randomness.describe(value):
            return randomness.Forbidden(source)
        module = type(value).__module__
        if not (is_library(module) or module.startswith("_cython")):
            return value if hasattr(value, "__array__") else self.open(value)
        if inspect.isbuiltin(value) and module_of(value) == "builtins" and value not in RULES:
            return value
        return LibraryView(value) if callable(value) or module.startswith(_MODELS) else value

    def _adapt_class(self, cls: type) -> Any:
        record = issubclass(cls, enum.Enum | tuple) and not _has_methods(cls)
        if record or cls is np.ndarray or issubclass(cls, BaseException):
            return cls
        if not is_library(cls.__module__):
            return self.open(cls)
        viewed = cls in RULES or cls.__module__.startswith(("numpy", "scipy", "random", "datetime", "statistics"))
        return LibraryView(cls) if viewed else cls

    def _adapt_method(self, method: MethodType) -> Any:
        owner = self.adapt(method.__self__)
        if isinstance(owner, ObjectView | ClassView):
            return MethodType(self.method(method.__func__), owner)
        if isinstance(owner, LibraryView) or owner is method.__self__:
            return LibraryView(method)
        return getattr(owner, method.__name__)

    def _rebind(self, function: FunctionType) -> Any:
        source = function.__globals__
        if type(source) is Globals:
            return function
        if id(source) not in self._opened:
            self._opened[id(source)] = source, Globals(source, self)
        old_cells = function.__closure__ or ()
        fresh = [cell for cell in old_cells if id(cell) not in self._copies]
        for cell in fresh:
            self.remember(cell, CellType())
        cells = tuple(self._copies[id(cell)][1] for cell in old_cells)
        code = function.__code__ if is_library(source.get("__name__") or "") else merging.code_for(function.__code__)
        copy = FunctionType(code, self._opened[id(source)][1], function.__name__, None, cells)
        # Known before its surroundings are adapted, since they may lead back to it.
        self._opened[id(function)] = function, copy
        for name, cell in zip(function.__code__.co_freevars, old_cells, strict=True):
            if any(cell is each for each in fresh) and cell != CellType():
                value = cell.cell_contents
                self._copies[id(cell)][1].cell_contents = value if name == "__class__" else self.adapt(value)
        copy.__defaults__ = function.__defaults__ and tuple(map(self.adapt, function.__defaults__))
        copy.__kwdefaults__ = {name: self.adapt(value) for name, value in (function.__kwdefaults__ or {}).items()}
        vars(copy).update({name: self.adapt(value) for name, value in vars(function).items()})
        return copy
