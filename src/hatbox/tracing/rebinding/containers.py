"""Copies of the user's arrays, lists and dicts, which accept traced indices and keep the originals from harm."""

import collections
import contextlib
import copy as copying
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from hatbox.tracing.numpy_rules.elementwise import is_selection
from hatbox.tracing.numpy_rules.shapes import as_array
from hatbox.tracing.rebinding.columns import is_labelled
from hatbox.tracing.symbolic.conversions import holds_traced, known, lift, plain
from hatbox.tracing.symbolic.proxy import Traced, TracedArray
from hatbox.tracing.symbolic.session import Blocked, Surroundings, Writable, current

_CONSUMERS = min, max, sum, any, all, math.fsum, math.prod, np.fromiter
_ARRAYS = np.ndarray, np.memmap
_PLAIN = {float, int, bool, str, np.float64, np.int64}


class Data(np.ndarray[Any, Any]):
    """A plain array. NumPy lets no index take over an indexing operation, so the array itself must."""

    def __getitem__(self, key: Any) -> Any:
        if holds_traced(key):
            return current().rebinder.call(np.ndarray.__getitem__, (self.view(np.ndarray), key), {})
        return super().__getitem__(key)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(Data) if array.ndim else array.view(np.ndarray)[()]

    def __matmul__(self, other: Any) -> Any:
        return np.matmul(self, lift(other) if holds_traced(other) else other)

    def __rmatmul__(self, other: Any) -> Any:
        return np.matmul(lift(other) if holds_traced(other) else other, self)


def _diverted(name: str) -> Any:
    def method(*args: Any, **options: Any) -> Any:
        if holds_traced(args) or current().writable:
            return current().rebinder.call_library(getattr(np, name), args, options)
        return getattr(np.ndarray, name)(*args, **options)

    return method


for _name in "dot", "take", "searchsorted", "clip", "copy":
    setattr(Data, _name, _diverted(_name))


class _Lookup:
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Traced) and set(map(type, self)) <= _PLAIN - {str}:  # type: ignore[call-overload]
            return np.array(self).view(Data)[key]
        return super().__getitem__(key)  # type: ignore[misc]


class List(_Lookup, list[Any]):
    pass


class Tuple(_Lookup, tuple[Any, ...]):
    pass


class Dict(dict[Any, Any]):
    """A traced key is compared with each key in turn. What a cache stores under one is kept by its identity."""

    def _find(self, key: Any) -> Any:
        if not holds_traced(key):
            return key
        parts = key if isinstance(key, tuple) else (key,)
        nodes = [part.element for part in parts if isinstance(part, Traced)]
        own = (*[part.element if isinstance(part, Traced) else part for part in parts],)
        # A continuous variable equals a given number with probability zero.
        if super().__contains__(own) or (any(node in current().facts.box for node in nodes) and not current().discrete):
            return own
        return next((each for each in self if _is_plain(each) and key == each), own)

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(self._find(key), value)

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self._find(key))

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self._find(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(self._find(key), default)


def _is_plain(key: Any) -> bool:
    return _PLAIN.issuperset(map(type, key if isinstance(key, tuple) else [key]))


def copy(value: Any, rebinder: Surroundings) -> Any:
    """A copy of a container with its contents adapted, or `NotImplemented` for anything else."""
    cls = type(value)
    if cls in _ARRAYS:
        if value.dtype == object:
            return np.frompyfunc(rebinder.adapt, 1, 1)(value)
        if current().writable is Writable.ALL and value.dtype.kind in "fc" and value.size and value.ndim:
            return lift(value)
        return np.array(value).view(Data)
    if cls is list:
        result = rebinder.remember(value, List())
        result += _adapted(value, rebinder)
        return result
    if cls is tuple:
        return Tuple(value) if (items := _adapted(value, rebinder)) is value else tuple(items)
    if isinstance(value, tuple) and hasattr(cls, "_make"):
        return cls._make(_adapted(value, rebinder))
    if isinstance(value, dict) or cls is SimpleNamespace:
        result = rebinder.remember(value, Dict() if cls is dict else copying.copy(value))
        source, target = (vars(value), vars(result)) if cls is SimpleNamespace else (value, result)
        for key, item in source.items():
            target[key] = rebinder.adapt(item)
        return result
    if cls is functools.partial:
        keywords = {name: rebinder.adapt(item) for name, item in value.keywords.items()}
        return functools.partial(rebinder.adapt(value.func), *map(rebinder.adapt, value.args), **keywords)
    return copying.copy(value) if cls in (set, collections.deque, bytearray) or is_labelled(value) else NotImplemented


def _adapted(items: Sequence[Any], rebinder: Surroundings) -> Sequence[Any]:
    return items if set(map(type, items)) <= _PLAIN else [rebinder.adapt(item) for item in items]


def length(value: Any) -> Any:
    """Python's `len`, which for data under a traced mask is a traced count."""
    return np.sum(value.mask) if is_selection(value) and value.mask.size > 1 else len(value)


def consumed(function: Any, args: Sequence[Any]) -> Sequence[Any]:
    """Run an iterator that `function` would consume, to see whether it yields anything traced."""
    if args and isinstance(args[0], Iterator | type({}.values())) and any(function is each for each in _CONSUMERS):
        return [list(args[0]), *args[1:]]
    return args


def adopted(result: Any, args: Sequence[Any]) -> Any:
    """What traced code sees of an array that a library has made. Tracing a view would part it from its base."""
    is_writable = current().writable and result.dtype.kind in "bifc" and result.size
    return as_array(result) if is_writable and not shares_memory(result, args) else result.view(Data)


def shares_memory(result: Any, args: Iterable[Any]) -> bool:
    """Whether a library has returned views of one of its arguments."""
    results = result[:1] if isinstance(result, list | tuple) else [result]
    return any(
        isinstance(each, np.ndarray) and isinstance(arg, np.ndarray) and np.may_share_memory(each, arg)
        for each, arg in itertools.product(results, args)
    )


def check_overlaps(copies: Iterable[tuple[Any, Any]]) -> None:
    """Given originals and their copies, refuse a write to an array that overlaps another, as their copies do not."""
    arrays = [(value, copy) for value, copy in copies if type(value) in _ARRAYS and value.dtype != object]
    if all(value.base is None for value, _ in arrays) or len(arrays) == 1:
        return
    for value, copy in arrays:
        is_changed = (numbers := known(copy)) is None or numbers.tobytes() != value.astype(numbers.dtype).tobytes()
        if is_changed and any(other is not value and np.shares_memory(other, value) for other, _ in arrays):
            raise Blocked("a change to an array of which another name outside the function is a view")


def are_constants(values: Sequence[Any]) -> bool:
    """Whether the arguments of a call only look traced, as arrays made writable do until they are written to."""
    return bool(current().writable) and all(
        each.numbers() is not None if isinstance(each, Traced) else not holds_traced(each) for each in values
    )


@contextlib.contextmanager
def as_plain(values: Sequence[Any]) -> Iterator[list[Any]]:
    """Lend out the numbers of such arguments, and keep what is written to them, as by `np.fill_diagonal`."""
    lent: list[Any] = [each.numbers() if isinstance(each, Traced) else each for each in values]
    yield lent
    for value, numbers in zip(values, lent, strict=True):
        if isinstance(value, TracedArray) and not np.array_equal(plain(value, "an array"), numbers, equal_nan=True):
            value[...] = numbers
