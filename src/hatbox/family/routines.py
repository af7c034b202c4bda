"""The compiled functions of one family, and how kernels call them.

Kernels are the same for every family, so they compile once and stay on disk. They reach a family through the addresses
of its routines, each a C function of a `work` array and the two ends of an interval. The first routine, PREPARE,
computes all that is free of t, once for each row.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types

from hatbox.arrays import Floats, Ints
from hatbox.family.enclosing import SpanWriter
from hatbox.family.forms import Form, least
from hatbox.family.model import Model
from hatbox.family.terms import ZERO, dependents
from hatbox.graph.compiling import Writer, reported
from hatbox.graph.nodes import Node, walk
from hatbox.jit import step

#: Places in `work`, each of two numbers, after six for a routine's results. The inputs are followed by what PREPARE keeps.
LOW, HIGH, FIRST, LAST, SLACK, SHIFT, INPUTS = range(6, 20, 2)
#: Places in `code`. Each kind of kernel adds its own routines after POINT, which encloses the log-density.
COORDINATE, DISCRETE, STREAM, PARAMETERS, WORK_SIZE, PREPARE, POINT = range(7)

#: Kernels stay within these. A row with more than a trace of mass beyond them is left to the general prover.
_REACH, _LOG_REACH, _WHOLE_REACH = 1e300, 690.0, 2.0**53
_SIGNATURE = types.void(types.CPointer(types.float64), types.float64, types.float64)


class Routine(NamedTuple):
    roots: Sequence[Node]
    #: Whether it gives two numbers per root, or computes in floats at the first end of the interval.
    encloses: bool = True


class Compiled:
    """Compiles routines, or raises `UncompilableError`. `extra` are inputs that follow the parameters."""

    def __init__(
        self,
        model: Model,
        form: Form,
        routines: Sequence[Routine],
        settings: tuple[int, int],
        extra: Sequence[Node] = (),
        shift: Node = ZERO,
    ) -> None:
        inputs, kept = (
            [*model.parameters, *extra],
            _free_parts([root for each in routines for root in each.roots], form.t),
        )
        kept = [node for node in kept if node not in inputs]
        places = {node: INPUTS + 2 * i for i, node in enumerate([*inputs, *kept])}
        header = [
            *model.ends,
            *form.ends,
            least([each for each in form.slacks if each not in form.varying_slacks]),
            shift,
        ]
        outputs = [*range(LOW, INPUTS, 2), *[places[node] for node in kept]]
        self._functions = [_compile(Routine(header + kept), form.t, {node: places[node] for node in inputs}, outputs)]
        for each in routines:
            self._functions.append(_compile(each, form.t, places, range(0, LOW, 2 if each.encloses else 1)))
        (coordinate, stream), size = settings, INPUTS + 2 * len(places)
        self.code = np.array(
            [
                coordinate,
                model.discrete,
                stream,
                len(model.parameters),
                size,
                *[each.address for each in self._functions],
            ]
        )


def _free_parts(roots: Sequence[Node], t: Node) -> list[Node]:
    """The largest subgraphs that are single numbers and free of t, other than leaves."""
    varying = set[Node]().union(*[dependents(root, t) for root in roots])
    inner = walk(
        [root for root in roots if root in varying], skip={n for n in walk(roots) if n not in varying and n.rows == 1}
    )
    parts = dict.fromkeys([*roots, *(arg for node in inner for arg in node.args)])
    return [node for node in parts if node.args and node not in varying and node.rows == 1]


def _compile(routine: Routine, t: Node, places: dict[Node, int], outputs: Sequence[int]) -> Any:
    writer = SpanWriter() if routine.encloses else Writer()
    if routine.encloses:
        inputs = {t: "(a, b)"} | {node: f"(work[{i}], work[{i + 1}])" for node, i in places.items()}
    else:
        inputs = {t: "a"} | {node: f"work[{i}]" for node, i in places.items()}
    with reported():
        lines, results = writer.statements(routine.roots, inputs)
        for i, result in zip(outputs, results, strict=False):
            lines.append(f"work[{i}], work[{i + 1}] = {result}" if routine.encloses else f"work[{i}] = {result}")
        return numba.cfunc(_SIGNATURE, error_model="numpy", _nrt=False)(writer.define(["work", "a", "b"], lines))


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def run(_context: Any, address: Any, work: Any, _a: Any, _b: Any) -> Any:
    """Call a routine."""

    def build(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        data = context.make_array(work)(context, builder, operands[1]).data
        kind = ir.FunctionType(ir.VoidType(), [data.type, ir.DoubleType(), ir.DoubleType()])
        builder.call(builder.inttoptr(operands[0], kind.as_pointer()), [data, *operands[2:]])

    return types.void(types.int64, work, types.float64, types.float64), build


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def stack(_context: Any, _count: Any, dtype: Any) -> Any:
    """An empty array on the calling kernel's stack. Passing scratch arrays from Python would double a scalar call."""
    kind = types.Array(dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        memory, size = builder.alloca(item, operands[0]), context.get_constant(types.intp, context.get_abi_sizeof(item))
        memory.align = 16
        context.populate_array(array, data=memory, shape=[operands[0]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(types.int64, dtype), build


@step
def load(rows: Floats, i: int, work: Floats) -> bool:
    """Make row i the input, and say whether it was that already."""
    same = True
    for j in range(len(rows)):
        same &= work[INPUTS + 2 * j] == rows[j, i]
        work[INPUTS + 2 * j] = work[INPUTS + 2 * j + 1] = rows[j, i]
    return same


@step
def reach(code: Ints) -> tuple[float, float]:
    if code[COORDINATE]:
        return -_REACH, _LOG_REACH
    return (-_WHOLE_REACH, _WHOLE_REACH) if code[DISCRETE] else (-_REACH, _REACH)


@step
def prepare(code: Ints, work: Floats) -> bool:
    """Run PREPARE, and say whether the row passes. The domain of t is then from work[FIRST] to work[LAST]."""
    run(code[PREPARE], work, 0.0, 0.0)
    # An end that is a formula may have been rounded, and the inner bound on it is the one that is safe.
    first, last = work[FIRST + 1], work[LAST]
    sound = work[SLACK] >= 0 and work[LOW + 1] <= work[HIGH]
    for j in range(code[PARAMETERS]):
        sound &= work[INPUTS + 2 * j] == work[INPUTS + 2 * j]
    if code[DISCRETE]:
        first, last = np.ceil(first), np.floor(last)
        sound = sound and first == np.ceil(work[FIRST]) and last == np.floor(work[LAST + 1])
    work[FIRST], work[LAST] = first, last
    lowest, highest = reach(code)
    sound = sound and (first == -np.inf or lowest < first < highest) and (last == np.inf or lowest < last < highest)
    return bool(sound and (first < last or (code[DISCRETE] != 0 and first == last)))
