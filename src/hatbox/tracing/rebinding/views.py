"""Views of modules, classes and instances, through which traced code reaches only adapted values."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

import numpy as np

from hatbox.tracing.symbolic.conversions import holds_traced
from hatbox.tracing.symbolic.registry import is_installed, is_users, rule
from hatbox.tracing.symbolic.session import current

_SPECIAL_METHODS = "len iter next getitem setitem contains enter exit float int index neg abs lt le gt ge"
_OPERATORS = "add sub mul truediv pow matmul or"
_MISSING = object()


class View:
    """What is assigned to a view stays in the view's own `__dict__`, and hides the target's attribute."""

    __slots__ = ("__dict__", "__weakref__", "_view_target")

    def __init__(self, target: Any) -> None:
        object.__setattr__(self, "_view_target", target)

    def __getattr__(self, name: str) -> Any:
        return current().rebinder.adapt(getattr(self._view_target, name))

    def __eq__(self, other: object) -> Any:
        return self._view_target == original(other)

    def __hash__(self) -> int:
        return hash(self._view_target)

    def __bool__(self) -> bool:
        return bool(self._view_target)

    def __repr__(self) -> str:
        return repr(self._view_target)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(original(instance), self._view_target)

    def __subclasscheck__(self, cls: Any) -> bool:
        return issubclass(original(cls), self._view_target)


def original(value: Any) -> Any:
    return value._view_target if isinstance(value, View) else value


def assigned(view: View) -> dict[str, Any]:
    """The attributes that have been set on a view."""
    own: dict[str, Any] = vars(View)["__dict__"].__get__(view)
    return own


class ModuleView(View):
    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = value = super().__getattr__(name)
        return value


class LibraryView(View):
    """A library's function, class or object. It does its own work unless it is given something traced."""

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return current().rebinder.call_library(self._view_target, args, options)

    def __getattr__(self, name: str) -> Any:
        target = self._view_target
        if name == "dtype" and isinstance(target, type):
            return np.dtype(target)  # so that NumPy takes the view of `float` for a dtype
        if name.startswith("__array") and isinstance(target, type):
            raise AttributeError(name)
        value = getattr(target, name)
        return LibraryView(value) if isinstance(target, np.ufunc) and callable(value) else super().__getattr__(name)

    def __or__(self, other: Any) -> Any:
        return self._view_target | original(other)

    def __ror__(self, other: Any) -> Any:
        return other | self._view_target


class ObjectView(View):
    """An instance whose methods and properties are re-bound, and get this view as `self`."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._view_target)

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        own, adapt = assigned(self), current().rebinder.adapt
        own |= {name: adapt(value) for name, value in vars(self._view_target).items() if name not in own}
        return own

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self.__getattr__("__call__")(*args, **options)

    def __getattr__(self, name: str) -> Any:
        cls, own = type(self._view_target), getattr(self._view_target, "__dict__", ())
        member = _member(cls.__mro__, name)
        if isinstance(member, property) or (member is not _MISSING and name not in own):
            return _bind(member, self, cls)
        if name not in own and _is_users(hook := _member(cls.__mro__, "__getattr__")):
            return _bind(hook, self, cls)(name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if _is_users(hook := _member(self.__class__.__mro__, "__setattr__")):
            _bind(hook, self, self.__class__)(name, value)
        else:
            _assign(self, name, value)


def _assign(view: ObjectView, name: str, value: Any) -> None:
    """What `object.__setattr__` does."""
    if isinstance(member := _member(view.__class__.__mro__, name), property) and member.fset:
        current().rebinder.open(member.fset)(view, value)
    else:
        object.__setattr__(view, name, value)


def _is_users(member: Any) -> bool:
    return isinstance(member, FunctionType) and is_users(member.__module__)


class ClassView(View):
    """A class whose instances are made as views, so that they may hold traced values."""

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        cls = self._view_target
        extends_library = any(is_installed(base.__module__) for base in cls.__mro__)
        simple = cls.__new__ is object.__new__ and isinstance(cls.__init__, FunctionType)
        if not simple or (extends_library and not holds_traced((args, options))):
            return current().rebinder.adapt(cls(*args, **options))
        instance = ObjectView(object.__new__(cls))
        instance.__getattr__("__init__")(*args, **options)
        return instance

    def __getattr__(self, name: str) -> Any:
        member = _member(self._view_target.__mro__, name)
        if isinstance(member, classmethod):
            return MethodType(current().rebinder.open(member.__func__), self)
        return super().__getattr__(name)

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (self._view_target,)


@rule(dataclasses.replace)
def _replace(instance: Any, /, **changes: Any) -> Any:
    kept = {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance.__class__) if field.init}
    return ClassView(instance.__class__)(**kept | changes)


class _Super:
    def __init__(self, cls: type, instance: ObjectView) -> None:
        self._of = cls, instance

    def __getattribute__(self, name: str) -> Any:
        cls, instance = object.__getattribute__(self, "_of")
        order = instance.__class__.__mro__
        if (member := _member(order[order.index(cls) + 1 :], name)) is _MISSING:
            raise AttributeError(name)
        return _bind(member, instance, instance.__class__)


def traced_super(*args: Any) -> Any:
    if not args:
        frame = sys._getframe(1)
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    cls, instance = args
    return _Super(original(cls), instance) if isinstance(instance, ObjectView) else super(*map(original, args))


def _member(classes: tuple[type, ...], name: str) -> Any:
    return next((vars(cls)[name] for cls in classes if name in vars(cls)), _MISSING)


def _bind(member: Any, view: ObjectView, cls: type) -> Any:
    """Do what Python does with an attribute found in the class, but with re-bound code."""
    rebinder = current().rebinder
    if isinstance(member, property | functools.cached_property):
        return rebinder.method(member.fget if isinstance(member, property) else member.func)(view)
    if member is object.__setattr__:
        return MethodType(_assign, view)
    if isinstance(member, classmethod):
        return MethodType(rebinder.open(member.__func__), rebinder.open(cls))
    if isinstance(member, staticmethod):
        return rebinder.adapt(member.__func__)
    if isinstance(member, FunctionType):
        return MethodType(rebinder.method(member), view)
    if hasattr(member, "cache_info"):
        return MethodType(rebinder.adapt(member.__wrapped__), view)
    if isinstance(member, MemberDescriptorType) or hasattr(type(member), "__get__"):
        member = member.__get__(view._view_target, cls)
    return rebinder.adapt(member)


def _forwarded(name: str) -> Callable[..., Any]:
    def method(self: View, *args: Any) -> Any:
        if not hasattr(type(self._view_target), name):
            if name.strip("_").removeprefix("r") in _OPERATORS.split():
                return NotImplemented
            raise TypeError(f"{type(self._view_target).__name__!r} object does not support {name}")
        if isinstance(self._view_target, type):  # an enumeration's own methods are in its metaclass
            result = getattr(type(self._view_target), name)(self._view_target, *map(original, args))
            return map(current().rebinder.adapt, result) if name == "__iter__" else current().rebinder.adapt(result)
        return self.__getattr__(name)(*args)

    return method


for _name in *_SPECIAL_METHODS.split(), *[side + name for name in _OPERATORS.split() for side in ("", "r")]:
    for _cls in ObjectView, LibraryView, ClassView:
        if f"__{_name}__" not in vars(_cls):
            setattr(_cls, f"__{_name}__", _forwarded(f"__{_name}__"))
