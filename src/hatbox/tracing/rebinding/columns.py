"""The columns of pandas. Arithmetic aligns them by their labels, and their sums skip what is missing.

pandas is never imported: a column is whatever has `iloc`, and its own index does the work with labels.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hatbox.tracing.numpy_rules.indexing import mapped
from hatbox.tracing.symbolic.conversions import holds_traced, lift
from hatbox.tracing.symbolic.proxy import Traced, TracedArray, view
from hatbox.tracing.symbolic.session import Blocked

_SKIPPING = {
    getattr(np, name): getattr(np, f"nan{name}") for name in ("sum", "prod", "mean", "max", "min", "var", "std")
}
_KEEPING_LABELS = np.clip, np.round, np.copy, np.astype


class Column(TracedArray):
    """A Series that depends on the variable."""

    def __init__(self, values: Traced, index: Any) -> None:
        super().__init__(values.cells, values.shape, values.kind)
        self.index = index

    @property
    def values(self) -> Any:
        return view(self, lambda column: TracedArray(column.cells, column.shape, column.kind), TracedArray.fill)

    iloc = values

    def to_numpy(self) -> Any:
        return self.values

    def __iter__(self) -> Any:
        return iter(self.values)

    def __getitem__(self, key: Any) -> Any:
        if holds_traced(key):
            return self.values[key]
        positions = self._positions(key)
        chosen = self.values[positions]
        return Column(chosen, self.index[positions]) if chosen.shape else chosen

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key if key is ... or holds_traced(key) else self._positions(key), _unlabelled(value))

    def _positions(self, key: Any) -> Any:
        if isinstance(key, slice):
            return key
        if np.asarray(key).dtype == bool:
            return np.asarray(_aligned(key, self.index))
        return np.array([self.index.get_loc(label) for label in key]) if np.ndim(key) else self.index.get_loc(key)

    def var(self, axis: Any = None, ddof: int = 1) -> Any:
        return np.var(self, ddof=ddof)

    def std(self, axis: Any = None, ddof: int = 1) -> Any:
        return np.std(self, ddof=ddof)

    def clip(self, lower: Any = None, upper: Any = None) -> Any:
        return np.clip(self, lower, upper)

    def where(self, cond: Any, other: Any = np.nan) -> "Column":
        return Column(lift(np.where(_aligned(cond, self.index), self.values, _aligned(other, self.index))), self.index)

    def apply(self, func: Callable[[Any], Any]) -> "Column":
        return Column(lift(mapped(func)(self.values)), self.index)

    map = apply


for _name, _operator in {
    "div": "truediv",
    "abs": "abs",
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "pow": "pow",
}.items():
    setattr(Column, _name, getattr(Column, f"__{_operator}__"))


def is_labelled(value: Any) -> bool:
    return hasattr(type(value), "iloc")


def call(run: Callable[..., Any], function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Have `run` call a library function on plain arrays, and do what pandas does around such a call."""
    if function is np.ndarray.__setitem__:
        return run(function, args, options)
    if function in _SKIPPING:
        return run(_SKIPPING[function], [_unlabelled(arg) for arg in args], options)
    if not ((isinstance(function, np.ufunc) and not function.signature) or function in _KEEPING_LABELS):
        return run(function, [_unlabelled(arg) for arg in args], options)
    index = _common_index(args)
    result = run(function, [_aligned(arg, index) for arg in args], options)
    return Column(result, index) if index is not None and type(result) is TracedArray and result.ndim == 1 else result


def _common_index(args: Sequence[Any]) -> Any:
    """The labels of a result. A DataFrame is taken for a plain matrix."""
    first, *others = [arg.index for arg in args if is_labelled(arg) and arg.ndim == 1] or [None]
    return first if all(first.equals(other) for other in others) else first.sort_values()


def _aligned(value: Any, index: Any) -> Any:
    """The entries of a column in the order of `index`."""
    if not is_labelled(value) or value.ndim > 1 or value.index.equals(index):
        return _unlabelled(value)
    if not (value.index.is_unique and value.index.sort_values().equals(index.sort_values())):
        raise Blocked("arithmetic on pandas columns whose labels differ (take their .values)")
    return _unlabelled(value)[value.index.get_indexer(index)]


def _unlabelled(value: Any) -> Any:
    return value.to_numpy() if is_labelled(value) else value
