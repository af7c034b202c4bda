"""Sums, products and other reductions. Along the data axis each is one node, however long the axis."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node
from hatbox.tracing.numpy_rules import tables
from hatbox.tracing.numpy_rules.elementwise import apply, cast, is_close, is_selection, store, truth
from hatbox.tracing.numpy_rules.elementwise import where as choose
from hatbox.tracing.numpy_rules.shapes import broadcast_to, reshape, stack
from hatbox.tracing.symbolic import complexes, layout
from hatbox.tracing.symbolic.complexes import Complex, Element
from hatbox.tracing.symbolic.conversions import lift, plain
from hatbox.tracing.symbolic.proxy import Traced, TracedArray, scalar, wrap
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import current


def _total(x: Element, rows: int) -> Element:
    if isinstance(x, Complex):
        return Complex(_total(x.real, rows), _total(x.imag, rows))  # type: ignore[arg-type]
    return op.total(x) if x.rows > 1 else rows * x


def _product(x: Element, rows: int) -> Element:
    if isinstance(x, Complex):
        return complexes.exp(complexes.as_complex(_total(complexes.log(x), rows)))
    if x.rows == 1:
        return x**rows
    if current().facts.range(x)[0] >= 0:
        return op.exp(op.total(op.log(x)))
    return op.product(x)


def _greatest(x: Node, rows: int) -> Node:
    return op.greatest(x)


def _least(x: Node, rows: int) -> Node:
    return -op.greatest(-x)


def _logsumexp(x: Node, rows: int) -> Node:
    return op.logsumexp(x) if x.rows > 1 else x + math.log(rows)


#: For each ufunc: its neutral element, and its reduction of a cell that stands for some rows.
_REDUCTIONS: dict[np.ufunc, tuple[Any, Callable[..., Element]]] = {
    np.add: (0, _total),
    np.multiply: (1, _product),
    np.maximum: (-np.inf, _greatest),
    np.minimum: (np.inf, _least),
    np.logical_or: (False, _greatest),
    np.logical_and: (True, _least),
    np.logaddexp: (-np.inf, _logsumexp),
}


def reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    if out is not None:
        return store(out, reduce(ufunc, a, axis, dtype, None, keepdims, initial, where))
    neutral, over_rows = _REDUCTIONS[ufunc]
    if is_selection(a) and not keepdims:
        a, where, axis = a.values, a.mask, None
    a = lift(truth(a) if isinstance(neutral, bool) else a)
    if dtype is not None or (a.kind == "b" and type(neutral) is int):
        a = cast(a, dtype or int)
    if where is not True:
        a = choose(where, a, neutral)
    axes = tuple(range(a.ndim)) if axis is None or not a.ndim else normalize_axis_tuple(axis, a.ndim)
    kept = tuple(n for i, n in enumerate(a.shape) if i not in axes)
    shape = tuple(1 if i in axes else n for i, n in enumerate(a.shape))
    if not a.size:
        return np.full(shape if keepdims else kept, neutral)[()]
    if a.axis is not None and a.axis + a.ndim in axes:
        rows = a.shape[a.axis]
        a = wrap(layout.each(lambda cell: over_rows(cell, rows), a.cells), a.cells.shape, a.kind)
    for i in axes:
        part = layout.collapsed(a.shape, i - a.ndim)
        slices = [TracedArray(cells, part, a.kind) for cells in np.split(a.cells, a.shape[i], i)]
        a = functools.reduce(functools.partial(apply, ufunc), slices)
    a = cast(a if keepdims else reshape(a, kept), None)
    return a if initial is None else apply(ufunc, a, initial)


def _moved(a: Any, axis: int | None, destination: int) -> Any:
    """An array with one axis moved, or flattened if `axis` is None."""
    return reshape(a, -1) if axis is None else RULES[np.moveaxis](a, axis, destination)


def _accumulate(ufunc: np.ufunc, a: Any, axis: int | None = None, dtype: Any = None) -> Traced:
    entries = list(_moved(a, axis, 0))
    running = [cast(entries[0], dtype or (int if entries[0].kind == "b" else None))]
    for entry in entries[1:]:
        running.append(apply(ufunc, running[-1], entry))
    return stack(running, axis or 0)


def _count(a: Any, axis: Any, keepdims: bool, where: Any = True) -> Any:
    ones = np.ones_like(a, dtype=int) if is_selection(a) else broadcast_to(1, lift(a).shape)
    return reduce(np.add, ones, axis, keepdims=keepdims, where=where)


@rule(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    return reduce(np.add, a, axis, dtype, keepdims=keepdims, where=where) / _count(a, axis, keepdims, where)


@rule(np.var)
def _variance(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False, where: Any = True) -> Any:
    squares = abs(lift(a) - mean(a, axis, keepdims=axis is not None, where=where)) ** 2
    return reduce(np.add, squares, axis, keepdims=keepdims, where=where) / (_count(a, axis, keepdims, where) - ddof)


@rule(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return mean(a, axis)
    a, weights = lift(a), lift(weights)
    if weights.shape != a.shape:
        a, axis = np.moveaxis(a, axis, -1), -1
    return reduce(np.add, a * weights, axis) / reduce(np.add, weights, axis)


def _skipping_nan(function: Callable[..., Any], a: Any, *args: Any, **options: Any) -> Any:
    return function(a, *args, where=~apply(np.isnan, a), **options)


def _position(beats: np.ufunc, a: Any, axis: int | None = None) -> Any:
    """The first position of the greatest or least entry, or of NaN.

    It is a scan, since intervals can never confirm that an entry equals the extreme of them all.
    """
    entries = _moved(a, axis, 0)
    if beats is np.less and (nearest := _nearest(entries)) is not None:
        return nearest
    best, position = entries[0], 0
    for i in range(1, len(entries)):
        entry = entries[i]
        position = choose(beats(entry, best) | (np.isnan(entry) & ~np.isnan(best)), i, position)
        best = apply(np.minimum if beats is np.less else np.maximum, best, entry)
    return position


def _nearest(distances: Traced) -> Any:
    """``argmin(abs(grid - x))`` as one look-up, where ties carry no mass."""
    if distances.cells.size != 1 or not isinstance(size := distances.cells.item(), Node):
        return None
    if not (size.op is op.absolute or (size.op is op.power and size.payload == 2)) or size.args[0].op is not op.add:
        return None
    x, grid = sorted(size.args[0].args, key=lambda term: term.rows)
    if x.rows > 1 or grid.op is not CONSTANT or current().facts.has_atoms(x) or not np.isfinite(grid.payload).all():
        return None
    knots, first = np.unique(-grid.payload, return_index=True)
    return tables.steps(first, tables.searchsorted(knots[:-1] / 2 + knots[1:] / 2, scalar(x)))


@rule(np.sort)
def _sort(a: Any, axis: int | None = -1, **_: Any) -> Any:
    """An insertion network, which sorts without a branch."""
    entries = list(_moved(a, axis, 0))
    for end in range(1, len(entries)):
        for i in range(end, 0, -1):
            entries[i - 1 : i + 1] = [apply(ufunc, *entries[i - 1 : i + 1]) for ufunc in (np.minimum, np.maximum)]
    return stack(entries, axis or 0)


@rule(np.quantile)
def _quantile(a: Any, q: Any, axis: int | None = None) -> Any:
    ordered = _sort(_moved(a, axis, 0), 0)
    position = plain(q, "a quantile") * (len(ordered) - 1)
    below, above = (ordered[rounded(position).astype(int)] for rounded in (np.floor, np.ceil))
    share = np.reshape(position % 1, position.shape + (1,) * (ordered.ndim - 1))
    return (1 - share) * below + share * above if share.any() else below


for _ufunc in _REDUCTIONS:
    RULES[_ufunc.reduce] = lambda a, axis=0, *args, ufunc=_ufunc, **options: reduce(ufunc, a, axis, *args, **options)
    RULES[_ufunc.accumulate] = lambda a, axis=0, dtype=None, ufunc=_ufunc: _accumulate(ufunc, a, axis, dtype)

RULES |= {
    np.sum: functools.partial(reduce, np.add),
    np.prod: functools.partial(reduce, np.multiply),
    np.max: functools.partial(reduce, np.maximum),
    np.amax: functools.partial(reduce, np.maximum),
    np.min: functools.partial(reduce, np.minimum),
    np.amin: functools.partial(reduce, np.minimum),
    np.any: functools.partial(reduce, np.logical_or),
    np.all: functools.partial(reduce, np.logical_and),
    np.cumsum: functools.partial(_accumulate, np.add),
    np.cumprod: functools.partial(_accumulate, np.multiply),
    np.argmax: functools.partial(_position, np.greater),
    np.argmin: functools.partial(_position, np.less),
    np.std: lambda *args, **options: apply(np.sqrt, _variance(*args, **options)),
    np.median: lambda a, axis=None: _quantile(a, 0.5, axis),
    np.percentile: lambda a, q, axis=None: _quantile(a, np.divide(q, 100), axis),
    np.ptp: lambda a, axis=None: reduce(np.maximum, a, axis) - reduce(np.minimum, a, axis),
    np.count_nonzero: lambda a, axis=None: reduce(np.add, truth(a), axis),
    np.isin: lambda element, tests: reduce(np.logical_or, lift(element)[..., None] == np.ravel(tests), -1),
    np.allclose: lambda *args, **options: reduce(np.logical_and, is_close(*args, **options)),
}
for _name in "sum", "prod", "max", "min", "mean", "var", "std":
    RULES[getattr(np, f"nan{_name}")] = functools.partial(_skipping_nan, RULES[getattr(np, _name)])
