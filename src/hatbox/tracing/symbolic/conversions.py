"""Between traced values and plain ones: what rules do to their arguments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.graph.nodes import Node, constant
from hatbox.tracing.symbolic import layout
from hatbox.tracing.symbolic.proxy import Traced, dispatch, kind_of, scalar, wrap
from hatbox.tracing.symbolic.session import Blocked, current

MASKED_ARRAY = "arithmetic with a masked array (leave its masked entries out first, with .compressed())"


def holds_traced(value: Any) -> bool:
    """Whether a value is traced, or is a sequence or dict with a traced value somewhere inside."""
    if isinstance(value, Traced):
        return True
    if isinstance(value, list | tuple):
        long_and_plain = len(value) >= 32 and set(map(type, value)) <= {float, int}
        return not long_and_plain and any(map(holds_traced, value))
    if isinstance(value, dict):
        return any(map(holds_traced, value.values()))
    return isinstance(value, np.ndarray) and value.dtype == object and any(map(holds_traced, value.flat))


def operand(value: Any) -> Traced | NDArray[Any]:
    """Anything array-like as a traced array or, if it holds nothing traced, a plain numeric one."""
    if isinstance(value, Traced):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if holds_traced(value):
        return value if isinstance(value, Traced) else dispatch(np.stack, value)
    if type(value) is not np.ndarray:
        _refuse_annotated(value)
    array = np.asarray(value)
    if array.dtype != object:
        return array
    if any(entry is None for entry in array.flat):
        raise TypeError("None is not a number")
    try:
        return array.astype(float)
    except OverflowError:
        raise Blocked("an integer beyond the range of floats (work with logarithms, as in math.lgamma)") from None


def _refuse_annotated(value: Any) -> None:
    """Refuse an array whose arithmetic depends on more than its numbers."""
    cls = value.__class__
    if cls.__name__ == "MaskedArray":
        raise Blocked(MASKED_ARRAY)
    if hasattr(cls, "units") or hasattr(cls, "decompose"):  # as in Pint and Astropy
        raise Blocked("arithmetic with physical units (take the plain value of each quantity first)")


def lift(value: Any) -> Traced:
    """Anything array-like as a traced value."""
    if type(value) is float:
        return scalar(constant(value))
    if isinstance(value := operand(value), Traced):
        return value
    return wrap(layout.constant_cells(value, layout.choose_axis(value.shape)), value.shape, kind_of(value.dtype))


def node_of(value: Any) -> Node:
    """The node of one real number, traced or not."""
    if (traced := lift(value)).kind == "c":
        raise TypeError("a real number is required, not a complex one")
    node: Node = traced.element
    return node


def known(value: Any) -> NDArray[Any] | None:
    """The numbers in anything array-like, unless some depend on the variable."""
    array = operand(value)
    return array.numbers() if isinstance(array, Traced) else array


def plain(value: Any, role: str) -> NDArray[Any]:
    """The numbers of an argument that must not depend on the variable. `role` names it for the refusal."""
    if (numbers := known(value)) is None:
        raise Blocked(f"{role} that depends on the variable")
    return numbers


def plain_number(value: Any, role: str) -> float:
    if (array := plain(value, role)).size != 1:
        raise Blocked(f"{role} that is an array")
    return float(array.item())


def extent(value: Any) -> tuple[float, float]:
    """Bounds on all the entries of a real array, throughout the domain."""
    ranges = [current().facts.range(cell) for cell in lift(value).cells.ravel().tolist()]
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def on_objects(function: Any, /, *args: Any, **options: Any) -> Any:
    """Leave the work to compiled code, on arrays of traced scalars. NumPy can do much with those."""
    result = function(*map(_as_objects, args), **{name: _as_objects(value) for name, value in options.items()})
    return lift(result) if isinstance(result, np.ndarray) and holds_traced(result) else result


def _as_objects(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_as_objects, value))
    return np.asarray(value) if isinstance(value, Traced) else value
