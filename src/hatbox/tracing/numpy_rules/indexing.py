"""Reading and writing entries of traced arrays, by plain or traced indices and masks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hatbox.tracing.numpy_rules import tables
from hatbox.tracing.numpy_rules.elementwise import Selection, cast, is_selection, kind, truth, where
from hatbox.tracing.numpy_rules.shapes import as_array, broadcast_to, scattered
from hatbox.tracing.symbolic import layout
from hatbox.tracing.symbolic.conversions import holds_traced, known, lift, operand
from hatbox.tracing.symbolic.proxy import Traced, TracedArray, view, wrap
from hatbox.tracing.symbolic.registry import RULES, rule, stand_in
from hatbox.tracing.symbolic.session import Unwritable, current


def _parts(key: Any) -> tuple[Any, ...]:
    """The parts of an index, with those that only look traced made plain."""
    parts = [operand(part) if holds_traced(part) else part for part in (key if isinstance(key, tuple) else (key,))]
    return tuple(
        numbers if isinstance(part, Traced) and (numbers := part.numbers()) is not None else part for part in parts
    )


def _mask(parts: tuple[Any, ...], shape: layout.Shape) -> Traced | None:
    mask = parts[0] if len(parts) == 1 else None
    return mask if isinstance(mask, Traced) and mask.kind == "b" and mask.shape == shape else None


def _settled(part: Any) -> Any:
    """A plain index, found by branching on each traced entry."""
    if not isinstance(part, Traced):
        return part
    settle = bool if part.kind == "b" else Traced.__index__
    return layout.each(settle, np.asarray(part)).astype(part.dtype)[()]


@rule(np.ndarray.__getitem__)
def get(array: Any, key: Any) -> Any:
    parts = _parts(key)
    if (mask := _mask(parts, array.shape)) is not None:
        return Selection(cast(array, None), cast(mask, None))
    if holds_traced(parts):
        numbers = known(array)
        whole = all(not isinstance(part, slice) and part is not None and part is not ... for part in parts)
        if numbers is not None and whole and all(kind(part) == "i" for part in parts):
            return tables.look_up(numbers, parts)
        parts = tuple(map(_settled, parts))
    if not isinstance(array, Traced):
        return array[parts]
    if not all(map(_is_basic, parts)):
        return _entries(array, parts)
    return view(array, lambda base: _entries(base, parts), lambda base, new: put(base, parts, new))


def _is_basic(part: Any) -> bool:
    """Whether indexing by this gives a view, and not a copy."""
    return part is None or part is ... or (isinstance(part, slice | int | np.integer) and not isinstance(part, bool))


def _entries(array: Traced, parts: tuple[Any, ...]) -> Traced:
    if array.axis is not None and (result := _along_data(array, parts)) is not None:
        result.cells = result.cells.copy()
        return result
    cells = array.spelled_out()[parts]
    if isinstance(cells, np.ndarray):
        return TracedArray(cells, cells.shape, array.kind)
    return Traced(layout.single(cells), (), array.kind)


def _along_data(array: Traced, parts: tuple[Any, ...]) -> Traced | None:
    """Index an array without spelling out its data axis, if at most one part of the index is a vector."""
    vectors = [part for part in parts if np.ndim(part) or isinstance(part, bool | np.bool_)]
    if len(vectors) > 1 or any(np.ndim(part) != 1 for part in vectors) or (vectors and array.ndim > 2):
        return None
    shape = np.broadcast_to(False, array.shape)[parts].shape
    used = sum(part is not None and part is not ... for part in parts)
    gap = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    full = [*parts[:gap], *[slice(None)] * (array.ndim - used), *parts[gap + 1 :]]
    position = [i for i, part in enumerate(full) if part is not None][array.axis or 0]
    rows = full[position]
    if 0 in shape:
        return TracedArray(np.empty(shape, dtype=object), shape, array.kind)
    whole = isinstance(rows, slice) and rows == slice(None)
    cells = array.cells if whole else layout.take_rows(array.cells, rows)
    full[position] = slice(None) if isinstance(rows, slice) or np.ndim(rows) else 0
    return wrap(cells[(*full, ...)], shape, array.kind)


@rule(np.ndarray.__setitem__)
def put(array: Any, key: Any, value: Any) -> None:
    if not isinstance(array, TracedArray):
        raise Unwritable
    if key is ... and isinstance(array, Selection) and is_selection(array):
        put(array.values, array.mask, value)
        return
    parts = _parts(key)
    value = cast(value, array.dtype)
    mask = _mask(parts, array.shape)
    if mask is not None and (value.is_under(mask) if isinstance(value, Selection) else value.size == 1):
        new = value.values if isinstance(value, Selection) else value.reshape(())
        _overwrite(array, where(mask, new, array))
    elif all(part is ... or (isinstance(part, slice) and part == slice(None)) for part in parts):
        _overwrite(array, value)
    elif array.axis and array.ndim == 1 and not holds_traced(parts) and _is_many(array, parts):
        _overwrite(array, scattered(array, np.arange(array.size)[parts], value))
    else:
        array.cells, cells = array.spelled_out(), value.spelled_out()
        array.cells[tuple(map(_settled, parts))] = cells.item() if cells.size == 1 else cells
    array.propagate()


def _is_many(vector: Traced, parts: tuple[Any, ...]) -> bool:
    chosen = np.broadcast_to(False, vector.shape)[parts]
    return bool(chosen.ndim == 1 and chosen.size >= layout.MIN_ROWS)


def _overwrite(array: TracedArray, value: Traced) -> None:
    value = broadcast_to(value.reshape(()) if value.size == 1 else value, array.shape)
    array.cells = value.cells if array.axis is not None else value.spelled_out()


@rule(np.select)
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = where(condition, choice, result)
    return as_array(result)


@rule(np.piecewise)
def _piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **options: Any) -> Any:
    x = lift(x)
    single = isinstance(condlist, Traced) and condlist.shape == x.shape
    conditions = [condlist] if single else list(condlist)
    pieces = [piece(x, *args, **options) if callable(piece) else piece for piece in funclist]
    if len(pieces) not in (len(conditions), len(conditions) + 1):
        raise ValueError(f"np.piecewise got {len(pieces)} functions for {len(conditions)} conditions")
    # The last true condition prevails, where in np.select it is the first.
    chosen = select(conditions[::-1], pieces[: len(conditions)][::-1], *pieces[len(conditions) :])
    return broadcast_to(cast(chosen, x.dtype), x.shape)


@rule(np.putmask)
def _putmask(a: Any, mask: Any, values: Any) -> None:
    put(a, ..., where(mask, values, a))


@rule(np.take)
def _take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Any:
    array = operand(a).ravel() if axis is None else operand(a)
    length = array.shape[axis or 0]
    indices = {"raise": indices, "clip": np.clip(indices, 0, length - 1), "wrap": np.mod(indices, length)}[mode]
    return get(array, (*[slice(None)] * ((axis or 0) % array.ndim), indices)).copy()


@stand_in(np.vectorize)
def _vectorize(vectorized: np.vectorize) -> Any:
    function = current().rebinder.adapt(vectorized.pyfunc)
    if vectorized.signature:
        return function
    dtype = vectorized.otypes[0] if vectorized.otypes else None
    return mapped(function, vectorized.excluded, dtype)


def mapped(function: Callable[..., Any], excluded: Any = (), dtype: Any = None) -> Callable[..., Any]:
    """Call a function of scalars once for each entry of its arguments."""

    def call(*args: Any, **options: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(args)) | options
        arrays = {key: np.asarray(operand(value)) for key, value in given.items() if key not in excluded}
        shape = np.broadcast_shapes(*[array.shape for array in arrays.values()])
        results = []
        for index in np.ndindex(shape):
            one = given | {key: np.broadcast_to(array, shape)[index] for key, array in arrays.items()}
            results.append(function(*[one[i] for i in range(len(args))], **{key: one[key] for key in options}))
        entries = operand(results)
        return np.reshape(entries if dtype is None else entries.astype(dtype), shape)

    return call


RULES |= {
    np.extract: lambda condition, arr: get(lift(arr), truth(condition)),
    np.place: lambda arr, mask, vals: put(arr, truth(mask), vals),
    np.copyto: lambda dst, src, casting=None, where=True: _putmask(dst, where, src),
    np.nonzero: where,
    np.choose: lambda a, choices: select([a == i for i in range(len(choices))], choices, np.nan),
}
