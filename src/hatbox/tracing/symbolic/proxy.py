"""The symbolic numbers and arrays on which a function is run.

They only pass each operator and method to the rule for the NumPy function of the same meaning. A `Traced` acts as a
NumPy scalar, and a `TracedArray` as an array, which can be changed in place.
"""

import contextlib
import dis
import math
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from types import FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from hatbox.tracing.symbolic import layout
from hatbox.tracing.symbolic.branches import raise_if
from hatbox.tracing.symbolic.complexes import Complex, Element
from hatbox.tracing.symbolic.layout import Cells, Shape
from hatbox.tracing.symbolic.session import Blocked, Unwritable, current

#: Truth values, whole, real and complex numbers, each of which can stand for those before it.
KINDS = {"b": np.dtype(bool), "i": np.dtype(int), "f": np.dtype(float), "c": np.dtype(complex)}
_METHODS = (
    "all any argmax argmin argsort clip copy cumprod cumsum diagonal dot max mean min nonzero prod "
    "ravel repeat round searchsorted squeeze std sum swapaxes take trace var"
)
_OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
_ONE_WAY = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "round": round,
    "divmod": np.divmod,
}
#: The instruction for ``%``, as this version of Python spells it.
_PERCENT = next(
    bytes([each.opcode, each.arg or 0]) for each in dis.get_instructions(lambda a: a % a) if each.argrepr == "%"
)
_DIVISIONS = np.divide, np.floor_divide, np.remainder, np.divmod


def dispatch(function: Any, *args: Any, **options: Any) -> Any:
    """Pass a call of a NumPy function to its rule."""
    return current().rebinder.call(function, args, options)


class _Text(str):
    """The text of a traced value. It may go into a message, but its characters mean nothing."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Blocked("the use of the variable's digits as text")

    __contains__ = __eq__ = __ne__ = __getitem__ = __hash__ = __iter__ = __len__ = _refuse
    count = endswith = find = index = partition = replace = split = startswith = strip = _refuse


class Traced:
    """A number, or with `TracedArray` an array. Its `kind` is a key of `KINDS`."""

    __slots__ = ("_shape", "cells", "is_native", "kind")
    __pandas_priority__ = 10_000
    # Or Python would iterate over a scalar by indexing it, and find it empty.
    __iter__: Any = None

    def __init__(self, cells: Cells, shape: Shape, kind: str) -> None:
        self.cells, self._shape, self.kind = cells, shape, kind
        #: Whether it stands for one of Python's own numbers. For them True + True is 2, where in NumPy it is True.
        self.is_native = False

    @property
    def shape(self) -> Shape:
        return self._shape

    @shape.setter
    def shape(self, shape: Shape) -> None:
        reshaped = self.copy().reshape(shape)
        self.cells, self._shape = reshaped.cells, reshaped.shape

    @property
    def element(self) -> Any:
        """The node or complex pair of an array with one entry."""
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} was used as one number")
        return self.cells.item()

    @property
    def axis(self) -> int | None:
        return layout.data_axis(self.cells, self.shape)

    def spelled_out(self) -> Cells:
        return layout.spelled_out(self.cells, self.shape)

    def numbers(self) -> NDArray[Any] | None:
        """The plain array, if no entry depends on a variable."""
        if (values := layout.constant_values(self.cells, self.shape)) is None:
            return None
        return (values if self.kind == "c" else values.real).astype(self.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return KINDS[self.kind]

    real = property(lambda self: dispatch(np.real, self))
    imag = property(lambda self: dispatch(np.imag, self))
    T = property(lambda self: dispatch(np.transpose, self))
    flat = property(lambda self: view(self, _Flat.of, write_reshaped))

    def astype(self, dtype: Any, *, copy: bool = True, **_: Any) -> Any:
        return self if not copy and self.dtype == dtype else dispatch(np.astype, self, dtype)

    def conjugate(self) -> Any:
        return dispatch(np.conjugate, self) if self.kind == "c" else self

    conj = conjugate

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return dispatch(np.reshape, self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        return dispatch(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: str = "C") -> Any:
        return dispatch(np.ravel, self.copy(), order).copy()

    def item(self, *index: Any) -> Any:
        return self.flat[index] if index else native(scalar(self.element, self.kind))

    def tolist(self) -> Any:
        return [self[i].tolist() for i in range(self.shape[0])] if self.shape else self.item()

    def is_integer(self) -> Any:
        return self == dispatch(np.floor, self)

    def __getitem__(self, key: Any) -> Any:
        return dispatch(np.ndarray.__getitem__, self, key)

    def __getattr__(self, name: str) -> Any:
        # NumPy applies a ufunc to an array of objects by calling their method of that name.
        if isinstance(ufunc := vars(np).get(name), np.ufunc):
            return lambda *others: dispatch(ufunc, self, *others)
        if not name.startswith("_") and hasattr(np.ndarray if isinstance(self, TracedArray) else np.float64, name):
            raise Blocked(f"the attribute {name!r} of a traced value")
        raise AttributeError(f"a traced value has no attribute {name!r}")

    def __bool__(self) -> bool:
        truth = self if self.kind == "b" else dispatch(np.not_equal, self, 0.0)
        return current().path.decide(truth.element)

    def __index__(self) -> int:
        if self.kind not in "bi":
            raise TypeError("a real number cannot be interpreted as an integer")
        return current().path.settle(self.element, "an index, key or count")

    def __hash__(self) -> int:
        if self.kind not in "bi":
            raise Blocked("the use of the variable as a key of a dict or set")
        return hash(self.__index__())

    def __float__(self) -> float:
        return math.nan if _is_formatting(sys._getframe(1)) else float(self._number("float"))

    def __int__(self) -> int:
        return int(self._number("int"))

    def __complex__(self) -> complex:
        return complex(self._number("complex"))

    def _number(self, kind: str) -> Any:
        if (values := self.numbers()) is not None:
            return values.item()
        raise Unwritable(f"compiled code that needs a plain {kind}")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if (values := self.numbers()) is not None:
            return np.asarray(values, dtype)
        if dtype is not None and np.dtype(dtype) != object:
            raise Unwritable("compiled code that needs a plain array")
        return layout.each(lambda cell: scalar(cell, self.kind), self.spelled_out())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return dispatch(ufunc if method == "__call__" else getattr(ufunc, method), *args, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return dispatch(function, *args, **options)

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return current().rebinder.adapt(np)

    def __copy__(self) -> "Traced":
        return type(self)(self.cells.copy(), self.shape, self.kind)

    def __deepcopy__(self, memo: Any) -> "Traced":
        return self.__copy__()

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return _Text(f"<traced array of shape {self.shape}>" if self.shape else "<traced number>")


class _Link(NamedTuple):
    """How a view depends on its base. See `view`."""

    base: "TracedArray"
    read: Callable[[Any], Traced] | None
    write: Callable[[Any, Any], None] | None
    #: Of the base and the view. Assigning to either's `shape` breaks the link.
    shapes: tuple[Shape, Shape]


class TracedArray(Traced):
    """When an array is written to, its views lose their `cells`, and work them out again if they are next read."""

    _link: _Link | None = None

    @cached_property
    def _views(self) -> list["TracedArray"]:
        return []

    def __getattr__(self, name: str) -> Any:
        if name != "cells":
            return super().__getattr__(name)
        if not ((link := self._link) and link.read and link.shapes == (link.base.shape, self.shape)):
            raise Blocked("reading an array after a change to another that may share its memory (copy one of them)")
        self.cells = link.read(link.base).cells
        link.base._views.append(self)
        return self.cells

    @property
    def is_view(self) -> bool:
        return self._link is not None

    def propagate(self) -> None:
        """Pass a change of the cells on to the arrays that share memory with this one."""
        self._expire_views()
        if not (link := self._link):
            return
        if link.write and link.shapes == (link.base.shape, self.shape):
            link.write(link.base, self)
            return
        # There is no telling what became of the base, so this array is now the only one that can be read.
        cells = self.cells
        while link.base._link:
            link = link.base._link
        link.base._expire()
        self.cells, self._link = cells, None

    def _expire_views(self) -> None:
        for each in vars(self).pop("_views", ()):
            each._expire()

    def _expire(self) -> None:
        with contextlib.suppress(AttributeError):
            del self.cells
        self._expire_views()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __setitem__(self, key: Any, value: Any) -> None:
        dispatch(np.ndarray.__setitem__, self, key, value)

    def sort(self, axis: int = -1) -> None:
        self[...] = dispatch(np.sort, self, axis)

    def fill(self, value: Any) -> None:
        self[...] = value


class _Flat(TracedArray):
    """An array's `flat`, which can be written through but whose slices are copies."""

    @classmethod
    def of(cls, array: Traced) -> "_Flat":
        return cls(array.flatten().cells, (array.size,), array.kind)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key).copy()


def view(base: Any, read: Callable[[Any], Traced], write: Callable[[Any, Any], None] | None, sure: bool = True) -> Any:
    """``read(base)``, where NumPy would have the result share the memory of `base`.

    ``write(base, view)`` carries a change back. Without it, the base cannot be read after one. Unless it is `sure` that
    NumPy makes no copy, neither array can be read after a change to the other.
    """
    result = read(base)
    if isinstance(base, TracedArray) and isinstance(result, TracedArray):
        result._link = _Link(base, read if sure else None, write if sure else None, (base.shape, result.shape))
        base._views.append(result)
    return result


def write_reshaped(base: TracedArray, reshaped: TracedArray) -> None:
    base[...] = reshaped.reshape(base.shape)


def _operator(function: Any, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        if _is_foreign(operands[-1]):
            return NotImplemented
        operands = operands[::-1] if reflected else operands
        if not all(map(is_native, operands)):
            return dispatch(function, *operands)
        return _in_python(function, *operands)

    return method


def _is_formatting(frame: FrameType) -> bool:
    """Whether a frame is running ``%``. If that asks for a plain number, it is to put it in a message."""
    return frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2] == _PERCENT and not current().discrete


def _is_foreign(value: Any) -> bool:
    """Whether an operand is no number, but may have operators of its own, as a user's class of vectors does."""
    if isinstance(value, Traced | int | float):
        return False
    return value is None or isinstance(value, str) or current().rebinder.has_operators(value)


def _in_python(function: Any, *operands: Any) -> Any:
    """An operator on Python's own numbers, which count truth values and refuse to divide by zero."""
    if function in _DIVISIONS or function is np.power:
        raise_if(lambda: _divides_by_zero(function, *operands), ZeroDivisionError("division by zero"))
    return native(dispatch(function, *(map(_counted, operands) if function in (np.add, np.absolute) else operands)))


def _divides_by_zero(function: Any, a: Any, b: Any) -> Any:
    divisor = a if function is np.power else b
    may_matter = not isinstance(divisor, Traced) or current().facts.has_atoms(divisor.element)
    return may_matter and (function is not np.power or b < 0) and divisor == 0


def _counted(value: Any) -> Any:
    return scalar(value.element, "i") if type(value) is Traced and value.kind == "b" else value


def _method(function: Any) -> Callable[..., Any]:
    return lambda *args, **options: dispatch(function, *args, **options)


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self, other: dispatch(ufunc, self, other, out=self)


for _name, _ufunc in _OPERATORS.items():
    setattr(Traced, f"__{_name}__", _operator(_ufunc))
    setattr(Traced, f"__r{_name}__", _operator(_ufunc, reflected=True))
    setattr(TracedArray, f"__i{_name}__", _in_place(_ufunc))
for _name, _function in _ONE_WAY.items():
    setattr(Traced, f"__{_name}__", _operator(_function))
for _name in _METHODS.split():
    setattr(Traced, _name, _method(getattr(np, _name)))


def scalar(element: Element, kind: str = "f") -> Traced:
    """Wrap a node, or a complex pair."""
    return Traced(layout.single(element), (), "c" if isinstance(element, Complex) else kind)


def is_native(value: Any) -> bool:
    return value.is_native if type(value) is Traced else type(value) in (bool, int, float)


def native(value: Any) -> Any:
    """A fresh result, marked as one of Python's own numbers."""
    if type(value) is Traced:
        value.is_native = True
    return value


def wrap(cells: Cells, shape: Shape, kind: str) -> Traced:
    """The result of a computation, which is a scalar if it has no axes."""
    return (TracedArray if shape else Traced)(cells, shape, kind)


def widest(*kinds: str) -> str:
    return max(kinds, key="bifc".index)


def kind_of(dtype: Any) -> str:
    kind: str = np.dtype(dtype).kind.replace("u", "i")
    if kind not in KINDS:
        raise Blocked(f"an array of {np.dtype(dtype)}")
    return kind
