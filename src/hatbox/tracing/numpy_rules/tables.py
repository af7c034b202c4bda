"""Tables as piecewise polynomials: interpolation, searching, and indexing by a traced whole number."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hatbox.graph import operations as op
from hatbox.intervals.piecewise import Piecewise
from hatbox.tracing.numpy_rules.elementwise import Selection, elementwise, where
from hatbox.tracing.symbolic.branches import raise_if
from hatbox.tracing.symbolic.conversions import extent, known, lift, plain
from hatbox.tracing.symbolic.proxy import kind_of
from hatbox.tracing.symbolic.registry import rule
from hatbox.tracing.symbolic.session import Blocked, current


def evaluate(table: Piecewise, x: Any, kind: str = "f") -> Any:
    content = (
        table.side,
        table.smoothness,
        *[each.tobytes() for each in (table.breaks, table.coefficients, table.origins)],
    )
    table = current().tables.setdefault(content, table)
    return elementwise(lambda node: op.piecewise(node, payload=table), x, kind=kind)


def steps(values: NDArray[Any], index: Any, positions: NDArray[Any] | None = None) -> Any:
    """The value whose position, 0, 1, 2, ... unless given, is the whole number `index`."""
    if values.dtype.kind == "c":
        return steps(values.real, index, positions) + 1j * steps(values.imag, index, positions)
    finite = np.isfinite(values)
    breaks = (np.arange(len(values)) if positions is None else positions)[1:] - 0.5
    table = Piecewise(breaks, np.where(finite, values, 0))
    result = evaluate(table, index, kind_of(values.dtype))
    # A polynomial has no such values, so each is a case of its own.
    for special, places in (np.nan, np.isnan(values)), (np.inf, values == np.inf), (-np.inf, values == -np.inf):
        if places.any():
            result = where(steps(places, index, positions), special, result)
    return result


def look_up(array: NDArray[Any], indices: Sequence[Any]) -> Any:
    """``array[indices]``. An index out of range raises on a path of its own, as it does in NumPy."""
    index: Any
    wrapped = []
    for index, length in zip(map(lift, indices), array.shape, strict=False):
        if np.any(index >= length) or np.any(index < -length):
            raise IndexError(f"an index is out of bounds for an axis of size {length}")
        lowest, _ = extent(index.values if isinstance(index, Selection) else index)
        wrapped.append(where(index < 0, index + length, index) if lowest < 0 else index)
    return entry(array, wrapped)


def entry(array: NDArray[Any], indices: Sequence[Any]) -> Any:
    """``array[indices]``, for indices known to be in range."""
    if array.ndim > len(indices):
        return np.stack([entry(part, indices) for part in np.moveaxis(array, -1, 0)], axis=-1)
    if array.ndim == 1:
        return steps(array, indices[0])
    # In Z-order, entries that are near in the grid are mostly near in the table, and enclosures stay local.
    offsets, place = [np.zeros(length, dtype=int) for length in array.shape], 1
    for bit in range(max(array.shape).bit_length()):
        for offset in offsets:
            if (len(offset) - 1) >> bit:
                offset += place * (np.arange(len(offset)) >> bit & 1)
                place *= 2
    positions = sum(np.ix_(*offsets), np.zeros((), int)).ravel()
    order = np.argsort(positions)
    return steps(array.ravel()[order], sum(map(steps, offsets, indices)), positions[order])


@rule(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Literal["left", "right"] = "left") -> Any:
    if (edges := known(a)) is None:
        entries = lift(v)[..., None]
        return np.sum(lift(a) < entries if side == "left" else lift(a) <= entries, axis=-1)
    edges = _ascending(edges, "np.searchsorted")
    return evaluate(Piecewise(edges, np.arange(len(edges) + 1), side=side), v, "i")


@rule(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    edges, side = plain(bins, "np.digitize with a bin"), "left" if right else "right"
    if edges[0] > edges[-1]:
        return len(edges) - searchsorted(edges[::-1], x, side)  # type: ignore[arg-type]
    return searchsorted(edges, x, side)  # type: ignore[arg-type]


@rule(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    x = lift(x)
    knots, values = known(xp), known(fp)
    if knots is None or values is None or values.dtype.kind == "c":
        if period is not None:
            raise Blocked("np.interp with a period, on a table that is complex or depends on the variable")
        xp, fp = lift(xp), lift(fp)
        ramps = np.clip((x[..., None] - xp[:-1]) / (xp[1:] - xp[:-1]), 0.0, 1.0)
        return outside(x, xp, fp[0] + np.sum(ramps * (fp[1:] - fp[:-1]), axis=-1), left, right)
    knots = knots.astype(float)
    if period is not None:
        order = np.argsort(knots % abs(period))
        knots, values, x = (knots % abs(period))[order], values[order], x % abs(period)
        knots = np.concatenate([knots[-1:] - abs(period), knots, knots[:1] + abs(period)])
        values, left, right = np.concatenate([values[-1:], values, values[:1]]), None, None
    return outside(x, knots, evaluate(polyline(_ascending(knots, "np.interp"), values), x), left, right)


def outside(x: Any, knots: Any, inside: Any, left: Any, right: Any) -> Any:
    """Replace the values beyond the first and last knots, unless the replacement is None."""
    if left is not None:
        inside = where(x < knots[0], left, inside)
    return inside if right is None else where(x > knots[-1], right, inside)


def only_within(x: Any, knots: Any, inside: Any) -> Any:
    """The values of an interpolator that raises beyond its first and last knots."""
    raise_if(lambda: np.any((x < knots[0]) | (x > knots[-1])), ValueError("a value is outside the table"))
    return outside(x, knots, inside, np.nan, np.nan)


def polyline(knots: NDArray[Any], values: NDArray[Any], extrapolate: bool = False) -> Piecewise:
    """Straight lines between points. Each is split in the middle and anchored at its nearer knot, so that the value at
    a knot is exact and a table that touches zero is never negative."""
    values = values.astype(float)
    if not np.isfinite(values).all():
        raise Blocked("interpolation in a table that holds NaN or infinity")
    widths = np.diff(knots)
    slopes = np.divide(np.diff(values), widths, out=np.zeros(len(widths)), where=widths > 0)
    breaks = np.append(np.column_stack([knots[:-1], knots[:-1] + widths / 2]), knots[-1])
    ends = (slopes[0], slopes[-1]) if extrapolate else (0.0, 0.0)
    slopes = np.concatenate([ends[:1], slopes.repeat(2), ends[1:]])
    return Piecewise(breaks, [slopes, values.repeat(2)], knots.repeat(2), smoothness=int(np.all(widths > 0)))


def _ascending(edges: NDArray[Any], caller: str) -> NDArray[Any]:
    if not np.all(edges[1:] >= edges[:-1]):
        raise Blocked(f"{caller} on a table that is not in ascending order (sort it first)")
    return edges
