"""Element-wise functions of traced arrays: broadcasting, kinds of number, masks, and NumPy's ufuncs."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.logic import negation
from hatbox.graph.nodes import Node, constant
from hatbox.tracing.symbolic import complexes, layout, reals
from hatbox.tracing.symbolic.complexes import Complex, Element, as_complex
from hatbox.tracing.symbolic.conversions import extent, lift, operand
from hatbox.tracing.symbolic.proxy import Traced, TracedArray, kind_of, scalar, view, widest, wrap
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked, Unwritable, Writable, current

_SCALARS = {Traced, float, np.float64, np.int64}


class Selection(TracedArray):
    """``values[mask]`` for a traced mask, whose length is unknown.

    Element-wise work, assignment under the same mask, and reductions act on all the `values`. Anything else needs the
    cells, and finds them by branching on each entry of the mask.
    """

    def __init__(self, values: Traced, mask: Traced) -> None:
        self.values, self.mask, self.kind, self.is_native = values, mask, values.kind, False

    @cached_property
    def cells(self) -> layout.Cells:  # type: ignore[override]
        chosen = layout.each(current().path.decide, self.mask.spelled_out()).astype(bool)
        cells: layout.Cells = self.values.spelled_out()[chosen]
        return cells

    @cached_property
    def shape(self) -> layout.Shape:
        return self.cells.shape

    def is_under(self, mask: Traced) -> bool:
        """Whether `values` still stand for this selection, and it was made with that mask."""
        return (
            "cells" not in vars(self) and self.mask.shape == mask.shape and bool(np.all(self.mask.cells == mask.cells))
        )


def is_selection(value: Any) -> bool:
    return type(value) is Selection and value.is_under(value.mask)


def elementwise(function: Callable[..., Any], *values: Any, kind: str = "f") -> Traced:
    """Apply a function of nodes to each entry of some arrays, traced or not, that broadcast together."""
    if _SCALARS.issuperset(map(type, values)):
        current().spend()
        return scalar(function(*[v.cells[()] if type(v) is Traced else constant(float(v)) for v in values]), kind)
    arrays = [operand(value) for value in values]
    if mask := _shared_mask(arrays):
        whole = [each.values if isinstance(each, Selection) else each for each in arrays]
        return Selection(elementwise(function, *whole, kind=kind), mask[0])
    shape = np.broadcast_shapes(*[array.shape for array in arrays])
    cells = layout.each(function, *aligned(arrays, shape))
    return wrap(cells, shape, "c" if any(isinstance(cell, Complex) for cell in cells.flat) else kind)


def aligned(arrays: list[Any], shape: layout.Shape) -> list[layout.Cells]:
    """The cells of several operands, laid out with one data axis between them."""
    axis = layout.choose_axis(shape, [(each.cells, each.shape) for each in arrays if isinstance(each, Traced)])
    return [
        (each.cells if each.axis == axis else each.spelled_out())
        if isinstance(each, Traced)
        else layout.constant_cells(each, axis)
        for each in arrays
    ]


def _shared_mask(arrays: list[Any]) -> list[Traced]:
    masks = [array.mask for array in arrays if type(array) is Selection][:1]
    fits = masks and all(each.is_under(masks[0]) if type(each) is Selection else not each.shape for each in arrays)
    return masks if fits else []


def kind(value: Any) -> str:
    if isinstance(value, Traced):
        return value.kind
    return "f" if isinstance(value, float) else "i" if type(value) is int else kind_of(operand(value).dtype)


def truth(value: Any) -> Any:
    return value if kind(value) == "b" else apply(np.not_equal, value, 0.0)


@rule(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return layout.each(current().path.decide, lift(truth(condition)).spelled_out()).astype(bool).nonzero()
    return elementwise(complexes.choose, truth(condition), *choices, kind=widest(*map(kind, choices)))


@rule(np.astype)
def cast(value: Any, dtype: Any, **_: Any) -> Traced:
    """A copy as another kind of number. Precision is no part of a kind: the graph is exact."""
    old = kind(value)
    new = old if dtype is None or np.dtype(dtype) == object else kind_of(dtype)
    if new == "b":
        value = truth(value)
    elif old == "c" != new:
        value = elementwise(lambda z: as_complex(z).real, value)
    convert: Any = as_complex if new == "c" else reals.trunc if new == "i" and old in "fc" else lambda x: x
    return elementwise(convert, value, kind=new)


_BITWISE = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}
_ON_TRUTH_VALUES = _BITWISE | {
    np.multiply: np.logical_and,
    np.add: np.logical_or,
    np.minimum: np.logical_and,
    np.maximum: np.logical_or,
}
_ROUNDINGS = np.floor, np.ceil, np.trunc, np.rint


def apply(ufunc: np.ufunc, *values: Any) -> Any:
    kinds = [kind(value) for value in values]
    common = kinds[0] if kinds[0] == kinds[-1] else widest(*kinds)
    if common == "b" and ufunc is np.absolute:
        return cast(values[0], bool)
    if common == "b" and ufunc in _ON_TRUTH_VALUES:
        ufunc = _ON_TRUTH_VALUES[ufunc]
    if ufunc in reals.LOGIC:
        return elementwise(reals.LOGIC[ufunc], *map(truth, values), kind="b")
    if common == "c":
        return _apply_complex(ufunc, values)
    if ufunc in _BITWISE:
        return _apply_bitwise(ufunc, values)
    values = tuple([float(each) if type(each) is int and abs(each) < 2**63 else each for each in values])
    if ufunc in reals.PREDICATES:
        return elementwise(reals.PREDICATES[ufunc], *values, kind="b")
    if ufunc in reals.ANALYSIS:
        return elementwise(reals.ANALYSIS[ufunc], *values)
    if ufunc is np.power:
        whole = common != "f" and not isinstance(values[1], Traced) and bool(np.all(np.greater_equal(values[1], 0)))
        return elementwise(_power, *values, kind="i" if whole else "f")
    function = np.positive if common != "f" and ufunc in _ROUNDINGS else ufunc
    return elementwise(reals.ARITHMETIC[function], *values, kind="f" if common == "f" else "i")


def _apply_bitwise(ufunc: np.ufunc, values: tuple[Any, ...]) -> Any:
    """On whole numbers: a mask of the lowest bits, or logic on numbers that are all 0 or 1."""
    if ufunc is np.bitwise_and and type(mask := values[1]) is int and mask >= 0 and not mask & (mask + 1):
        return apply(np.remainder, values[0], mask + 1)
    if ufunc is not np.invert and all(kind(each) in "bi" and set(extent(each)) <= {0, 1} for each in values):
        return cast(apply(_BITWISE[ufunc], *values), int)
    raise Blocked(f"numpy.{ufunc.__name__} of numbers that are not truth values")


def _power(base: Node, exponent: Node) -> Node:
    return complexes.square(base) if exponent.is_constant(2) else reals.ARITHMETIC[np.power](base, exponent)


def _apply_complex(ufunc: np.ufunc, values: tuple[Any, ...]) -> Traced:
    if ufunc not in complexes.FUNCTIONS:
        raise Blocked(f"numpy.{ufunc.__name__} of a complex number")

    def function(*elements: Element) -> Element:
        return complexes.FUNCTIONS[ufunc](*map(as_complex, elements))

    return elementwise(function, *values, kind="b" if ufunc in reals.PREDICATES else "f")


def as_ufunc(function: Callable[..., Any], arity: int) -> Callable[..., Any]:
    """Give an element-wise rule the `out`, `where` and `dtype` arguments of a ufunc."""

    def call(*args: Any, out: Any = None, dtype: Any = None, **options: Any) -> Any:
        result = function(*args[:arity])
        if dtype is not None:
            result = cast(result, dtype)
        out = args[arity] if len(args) > arity else out[0] if isinstance(out, tuple) else out
        if (mask := options.get("where", True)) is not True:
            result = where(mask, result, np.nan if out is None else out)
        return result if out is None else store(out, result)

    return call


def store(out: Any, result: Traced) -> Traced:
    """Write a result into an array. A plain array cannot hold it, but `array += x` also rebinds the name."""
    if isinstance(out, TracedArray):
        out[...] = result
        return out
    # Any other name for the array goes stale, and must not pass for the result. Only our own copies can be spoilt.
    if current().writable is not Writable.ALL or type(out) is np.ndarray or out.dtype.kind not in "fc":
        raise Unwritable
    out[...] = np.nan
    return elementwise(lambda new, _: new, result, np.zeros(out.shape, bool), kind=result.kind)


def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    a, b = operand(a), operand(b)
    return apply(ufunc, a[(..., *[None] * b.ndim)], b)


for _ufunc in *reals.PREDICATES, *reals.LOGIC, *reals.ARITHMETIC, *reals.ANALYSIS, *_ON_TRUTH_VALUES:
    RULES[_ufunc] = as_ufunc(partial(apply, _ufunc), _ufunc.nin)
    RULES[_ufunc.outer] = partial(_outer, _ufunc)


@rule(np.real)
def real(val: Any) -> Any:
    if kind(val) != "c":
        return lift(val)
    return view(val, partial(elementwise, lambda z: as_complex(z).real), lambda z, new: z.fill(new + 1j * imag(z)))


@rule(np.imag)
def imag(val: Any) -> Any:
    return view(val, partial(elementwise, lambda z: as_complex(z).imag), lambda z, new: z.fill(real(z) + 1j * new))


@rule(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    radians = elementwise(lambda each: as_complex(each).angle(), z)
    return apply(np.degrees, radians) if deg else radians


@rule(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Traced:
    result = cast(a, None)
    for ufunc, edge in (np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max):
        if edge is not None:
            result = apply(ufunc, result, edge)
    return result if out is None else store(out, result)


@rule(np.round, np.around)
def round_to(a: Any, decimals: int = 0) -> Any:
    scale = 10.0**decimals
    return apply(np.divide, apply(np.rint, apply(np.multiply, a, scale)), scale) if decimals else apply(np.rint, a)


@rule(np.nan_to_num)
def nan_to_num(x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Traced:
    largest = float(np.finfo(float).max)
    top, bottom = largest if posinf is None else posinf, -largest if neginf is None else neginf

    def replace(value: Node) -> Node:
        finite = op.where(reals.is_infinite(value), op.where(op.positive(value), top, bottom), value)
        return op.where(negation(reals.is_nan(value)), finite, nan)

    result = elementwise(replace, x)
    return result if copy or not isinstance(x, TracedArray) else store(x, result)


@rule(np.isclose)
def is_close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    a, b = lift(a), lift(b)
    return where(np.isinf(b), a == b, abs(a - b) <= atol + rtol * abs(b))


RULES[np.sinc] = partial(elementwise, reals.sinc)
RULES[np.fix] = partial(apply, np.trunc)
RULES[np.divmod] = lambda a, b: (apply(np.floor_divide, a, b), apply(np.remainder, a, b))
RULES[np.modf] = lambda x: (apply(np.fmod, x, 1.0), apply(np.trunc, x))
RULES[np.isposinf] = lambda x: apply(np.equal, x, np.inf)
RULES[np.isneginf] = lambda x: apply(np.equal, x, -np.inf)
RULES[np.real_if_close] = lambda a, tol=100: real(a) if np.all(imag(a).numbers() == 0) else a
