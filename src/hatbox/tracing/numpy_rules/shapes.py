"""Rules that make arrays or move their entries about. The data axis is kept wherever it survives whole."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from hatbox.tracing.numpy_rules.elementwise import aligned, apply, cast, elementwise, is_selection, kind, where
from hatbox.tracing.symbolic import layout
from hatbox.tracing.symbolic.conversions import lift, on_objects, operand, plain
from hatbox.tracing.symbolic.proxy import KINDS, Traced, TracedArray, view, widest, wrap, write_reshaped
from hatbox.tracing.symbolic.registry import RULES, rule

# Vectors at least this long are joined without spelling them out.
_LONG = 32


def _ghost(shape: layout.Shape) -> Any:
    """An array that takes no memory, to let NumPy work out a shape."""
    return np.broadcast_to(False, shape)


@rule(np.asarray, np.asanyarray, np.asarray_chkfinite)
def as_array(a: Any, dtype: Any = None, order: Any = None, **_: Any) -> Traced:
    array = lift(a)
    if dtype is not None and np.dtype(dtype) != array.dtype:
        array = cast(array, dtype)
    return array if isinstance(array, TracedArray) else TracedArray(array.cells.copy(), (), array.kind)


@rule(np.ascontiguousarray)
def _contiguous(a: Any, dtype: Any = None) -> Any:
    return view(as_array(a, dtype), _array, TracedArray.fill, sure=_is_contiguous(as_array(a)))


def _is_contiguous(a: Any) -> bool:
    """Whether the entries are known to lie in order in memory, which is not traced."""
    return bool(a.size == 1 or (a.size in a.shape and not a.is_view))


@rule(np.array)
def _array(object: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0, **_: Any) -> Traced:
    array = as_array(cast(object, dtype) if copy is True else object, dtype)
    return _with_axes(array, ndmin) if ndmin else array


def _with_axes(value: Any, ndim: int) -> Traced:
    array = as_array(value)
    if is_selection(array) and ndim == 1:
        return array
    return array if array.ndim >= ndim else reshape(array, (1,) * (ndim - array.ndim) + array.shape)


def _at_least(ndim: int, *arrays: Any) -> Any:
    results = tuple(_with_axes(array, ndim) for array in arrays)
    return results[0] if len(results) == 1 else results


@rule(np.reshape)
def reshape(a: Any, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Any:
    a = _array(a) if copy else as_array(a)
    shape = _ghost(a.shape).reshape(shape).shape
    # Whether NumPy must copy in order to join axes depends on their order in memory, which is not traced.
    old, new = ([length for length in each if length != 1] for each in (a.shape, shape))
    sure = old == new or (len(old) == 1 and order == "C")
    return view(a, lambda base: _reshaped(base, shape, order), write_reshaped, sure)


@rule(np.ravel)
def _ravel(a: Any, order: Any = "C") -> Any:
    """Unlike `reshape`, it copies a vector whose entries are not adjacent in memory."""
    if is_selection(a):
        return a
    a = as_array(a)
    return view(a, lambda base: _reshaped(base, (base.size,), order), write_reshaped, sure=_is_contiguous(a))


def _reshaped(a: Traced, shape: layout.Shape, order: Any) -> Traced:
    if a.axis is not None and order == "C":
        around = a.shape[a.axis], math.prod(a.shape[: a.axis])
        for axis in range(-len(shape), 0):
            if (shape[axis], math.prod(shape[:axis])) == around:
                return TracedArray(a.cells.reshape(layout.collapsed(shape, axis)), shape, a.kind)
    return TracedArray(a.spelled_out().reshape(shape, order=order), shape, a.kind)


def _reshaped_by(function: Callable[..., Any], a: Any, *args: Any, **options: Any) -> Any:
    return reshape(a, function(_ghost(lift(a).shape), *args, **options).shape)


def _permuted_by(function: Callable[..., Any], a: Any, *args: Any, **options: Any) -> Any:
    a = lift(a)
    axes = function(_ghost(tuple(range(a.ndim))), *args, **options).shape
    return view(a, lambda base: _permuted(base, axes), lambda base, new: base.fill(_permuted(new, np.argsort(axes))))


def _permuted(a: Traced, axes: Any) -> Traced:
    return wrap(a.cells.transpose(axes), tuple(a.shape[axis] for axis in axes), a.kind)


@rule(np.broadcast_to)
def _broadcast_view(array: Any, shape: Any, subok: bool = False) -> Any:
    return view(array, lambda base: broadcast_to(base, shape), None)


def broadcast_to(array: Any, shape: Any) -> Traced:
    array = lift(array)
    shape = np.broadcast_to(_ghost(array.shape), shape).shape
    axis = layout.choose_axis(shape, [(array.cells, array.shape)])
    cells = array.cells if array.axis == axis else array.spelled_out()
    return TracedArray(np.broadcast_to(cells, layout.collapsed(shape, axis)).copy(), shape, array.kind)


@rule(np.broadcast_arrays)
def _broadcast_arrays(*arrays: Any, subok: bool = False) -> tuple[Traced, ...]:
    shape = np.broadcast_shapes(*[operand(array).shape for array in arrays])
    return tuple(_broadcast_view(array, shape) for array in arrays)


@rule(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0, dtype: Any = None) -> Traced:
    parts = [operand(array) if axis is not None else reshape(array, -1) for array in arrays]
    along = normalize_axis_index(axis or 0, parts[0].ndim) - parts[0].ndim
    across = layout.collapsed(parts[0].shape, along)
    if any(layout.collapsed(part.shape, along) != across for part in parts):
        raise ValueError(f"arrays of shapes {[part.shape for part in parts]} cannot be joined")
    shape = list(across)
    shape[along] = sum(part.shape[along] for part in parts)
    common = widest(*map(kind, parts))
    if len(shape) > 1 or shape[0] < max(_LONG, 4 * len(parts) ** 2):
        return as_array(TracedArray(np.concatenate(aligned(parts, across), along), tuple(shape), common), dtype)
    result: Any = broadcast_to(KINDS[common].type(0), shape)
    for part, stop in zip(parts, np.cumsum([part.size for part in parts]), strict=True):
        result = scattered(result, np.arange(stop - part.size, stop), part) if part.size else result
    return as_array(result, dtype)


def scattered(vector: Traced, places: Any, values: Any) -> Any:
    """A copy of a vector with `values` at some places, which keeps both on the data axis."""
    source = np.full(vector.size, -1)
    source[places] = np.arange(len(places))
    return where(source >= 0, values.reshape(()) if values.size == 1 else values[np.maximum(source, 0)], vector)


@rule(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0, dtype: Any = None) -> Traced:
    return concatenate([np.expand_dims(operand(array), axis) for array in arrays], axis, dtype)


@rule(np.hstack)
def _hstack(tup: Sequence[Any]) -> Traced:
    parts = [_with_axes(array, 1) for array in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@rule(np.column_stack)
def _column_stack(tup: Sequence[Any]) -> Traced:
    return concatenate([array if array.ndim > 1 else reshape(array, (-1, 1)) for array in map(lift, tup)], 1)


@rule(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Traced:
    return broadcast_to(cast(fill_value, dtype), shape)


@rule(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None, **_: Any) -> Traced:
    value = cast(fill_value, lift(a).dtype if dtype is None else dtype)
    if is_selection(a) and shape is None:
        return elementwise(lambda _, new: new, a, value, kind=value.kind)
    return broadcast_to(value, lift(a).shape if shape is None else shape)


def _filled_like(value: float, a: Any, dtype: Any = None, **options: Any) -> Traced:
    return _full_like(a, value, dtype, **options)


@rule(np.linspace)
def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False) -> Any:
    width = apply(np.subtract, stop, start)
    fractions, step = np.linspace(0.0, 1.0, num, endpoint, retstep=True)
    points = start + width * fractions.reshape(-1, *[1] * width.ndim)
    return (points, width * step) if retstep else points


def likeness(value: Any) -> Any:
    """A plain value with the type and shape that a traced one has when the real function runs."""
    if type(value) in (list, tuple):
        return type(value)(map(likeness, value))
    if isinstance(value, TracedArray):
        return np.broadcast_to(value.dtype.type(0), value.shape)
    if isinstance(value, Traced):
        return value.dtype.type(0).item() if value.is_native else value.dtype.type(0)
    return value


def _about_type(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    return function(*map(likeness, args), **options)


def _rearranged_by(function: Callable[..., Any], a: Any, *args: Any, **options: Any) -> Any:
    """Let NumPy move the entries' numbers about. Where it puts a zero, so do we."""
    a = lift(a)
    numbers = function(np.arange(1, a.size + 1).reshape(a.shape), *map(_plain, args), **options)
    entries = reshape(a, -1)[np.maximum(numbers, 1).ravel() - 1].reshape(numbers.shape)
    return entries if numbers.all() else where(numbers > 0, entries, 0)


def _diagonal_by(function: Callable[..., Any], a: Any, *args: Any, **options: Any) -> Any:
    """The diagonal of a matrix is a view, and a matrix made from a diagonal is not."""
    read = partial(_rearranged_by, lambda numbers: function(numbers, *map(_plain, args), **options))
    return view(a, read, None) if lift(a).ndim > 1 else read(a)


def _plain(value: Any) -> Any:
    return plain(value, "a count or position") if isinstance(value, Traced) else value


_function: Any
for _function in np.diag, np.diagonal:
    RULES[_function] = partial(_diagonal_by, _function)
for _function in np.tril, np.triu, np.repeat, np.tile, np.roll, np.delete:
    RULES[_function] = partial(_rearranged_by, _function)
for _function in np.squeeze, np.expand_dims:
    RULES[_function] = partial(_reshaped_by, _function)
for _function in np.transpose, np.swapaxes, np.moveaxis, np.rollaxis:
    RULES[_function] = partial(_permuted_by, _function)
for _query in np.shape, np.ndim, np.size, np.isscalar, np.iterable, np.iscomplexobj, np.isrealobj, np.result_type:
    RULES[_query] = partial(_about_type, _query)
for _type in np.float64, np.float32, np.longdouble, np.int64, np.int32, np.bool_, np.complex128:
    RULES[_type] = lambda a, dtype=_type: as_array(a, dtype) if isinstance(a, TracedArray) else cast(a, dtype)

RULES |= {
    np.pad: lambda *args, **options: lift(on_objects(np.pad, *args, **options)),
    np.argsort: partial(on_objects, np.argsort),
    np.logspace: lambda start, stop, num=50, endpoint=True, base=10.0: base ** _linspace(start, stop, num, endpoint),
    np.geomspace: lambda start, stop, num=50, endpoint=True: start * (stop / start) ** np.linspace(0, 1, num, endpoint),
    np.broadcast: partial(_about_type, np.broadcast),
    np.atleast_1d: partial(_at_least, 1),
    np.atleast_2d: partial(_at_least, 2),
    np.copy: lambda a, **_: _array(a) if type(a) is not Traced else a,
    np.fromiter: lambda values, dtype, count=-1: _array(values, dtype),
    np.vstack: lambda tup: concatenate([_with_axes(array, 2) for array in tup]),
    np.zeros_like: partial(_filled_like, 0.0),
    np.ones_like: partial(_filled_like, 1.0),
    np.empty_like: partial(_filled_like, 0.0),
}
