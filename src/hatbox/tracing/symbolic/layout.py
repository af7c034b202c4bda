"""How an array is laid out in a graph.

An array of any shape is an object array of *cells*, each a node or a complex pair. At most one axis, the data axis, is
not spelled out: the cells have length 1 along it, and their rows stand for its entries. A cell with a single row
stands for that value repeated.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hatbox.graph.nodes import CONSTANT, Node, constant
from hatbox.tracing.symbolic.complexes import Complex, Element, as_complex
from hatbox.tracing.symbolic.session import current

Cells: TypeAlias = NDArray[np.object_]
Shape: TypeAlias = tuple[int, ...]
#: Shorter axes are spelled out.
MIN_ROWS = 8


def data_axis(cells: Cells, shape: Shape) -> int | None:
    """The data axis, counted from the end as broadcasting does."""
    if cells.shape == shape:
        return None
    return next(axis for axis in range(-len(shape), 0) if cells.shape[axis] != shape[axis])


def choose_axis(shape: Shape, operands: Sequence[tuple[Cells, Shape]] = ()) -> int | None:
    """The longest axis of a result along which no operand is spelled out already."""
    free = [
        axis
        for axis in range(-len(shape), 0)
        if shape[axis] >= (2 if any(data_axis(*operand) == axis for operand in operands) else MIN_ROWS)
        and all(cells.ndim < -axis or cells.shape[axis] == 1 for cells, _ in operands)
    ]
    return max(free, key=lambda axis: shape[axis], default=None)


def collapsed(shape: Shape, axis: int | None) -> Shape:
    """The shape of the cells of an array."""
    return tuple(1 if i == axis else n for i, n in enumerate(shape, -len(shape)))


def single(element: Any) -> Cells:
    cells = np.empty((), dtype=object)
    cells[()] = element
    return cells


def each(function: Callable[..., Any], *cells: Cells) -> Cells:
    """Apply a function to cells that broadcast together."""
    result = np.empty(np.broadcast_shapes(*[array.shape for array in cells]), dtype=object)
    current().spend(result.size)
    with np.errstate(all="ignore"):
        np.frompyfunc(function, len(cells), 1)(*cells, out=result)
    return result


def constant_element(values: Any) -> Element:
    if np.iscomplexobj(values):
        return Complex(constant(np.real(values)), constant(np.imag(values)))
    return constant(values)


def constant_cells(values: NDArray[Any], axis: int | None) -> Cells:
    if axis is not None and values.ndim < -axis:
        axis = None
    cells = np.empty(collapsed(values.shape, axis), dtype=object)
    current().spend(cells.size)
    columns = values.reshape(-1) if axis is None else np.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])
    cells.reshape(-1)[:] = [constant_element(column) for column in columns]
    return cells


def constant_values(cells: Cells, shape: Shape) -> NDArray[Any] | None:
    """The numbers in an array, if none depends on a variable."""
    axis = data_axis(cells, shape)
    columns = np.empty((cells.size, 1 if axis is None else shape[axis]), dtype=complex)
    for column, cell in zip(columns, cells.ravel().tolist(), strict=True):
        z = as_complex(cell)
        if z.real.op is not CONSTANT or z.imag.op is not CONSTANT:
            return None
        column.real, column.imag = z.real.payload, z.imag.payload
    return columns.reshape(shape) if axis is None else columns.reshape(*cells.shape, -1).swapaxes(axis - 1, -1)[..., 0]


def take_rows(cells: Cells, rows: Any) -> Cells:
    """Index the data axis, by indexing the data from which the cells were computed."""
    taken: dict[Node, Node] = {}

    def take(root: Node) -> Node:
        pending = [root] if root.rows > 1 else []
        while pending:
            node = pending[-1]
            if missing := [arg for arg in node.args if arg.rows > 1 and arg not in taken]:
                pending += missing
            elif pending.pop() not in taken:
                args = [taken.get(arg, arg) for arg in node.args]
                taken[node] = node.with_args(*args) if args else constant(node.payload[rows])
        return taken.get(root, root)

    result = each(lambda cell: cell.map(take) if isinstance(cell, Complex) else take(cell), cells)
    current().spend(len(taken))
    return result


def spelled_out(cells: Cells, shape: Shape) -> Cells:
    """The cells of the same array without a data axis."""
    if (axis := data_axis(cells, shape)) is None:
        return cells
    if all(isinstance(cell, Node) and cell.rows == 1 for cell in cells.flat):
        current().spend(shape[axis])
        return cells.repeat(shape[axis], axis)
    return np.concatenate([take_rows(cells, row) for row in range(shape[axis])], axis)
