"""The routines of one family, and how kernels use them.

Kernels are the same for every family. They work on a batch of rows of parameters at once, each of which owns a column
of `work`. The routine PREPARE computes all that is free of t, once for each row. Then a kernel goes in rounds: it runs
a routine on a query for each row that is unfinished, acts on the answers in a loop that vectorises, and `sift`s the
queries that need another round to the front.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numba import types

from hatbox.arrays import Floats, Ints
from hatbox.family.forms import Form
from hatbox.family.model import Model
from hatbox.family.terms import ZERO, dependents
from hatbox.graph.compiling.loops import FIRST_REGISTER, OWNER, WIDTH, run
from hatbox.graph.compiling.machine import Machine, Routine
from hatbox.graph.nodes import Node, walk
from hatbox.jit import lean_kernel, step


def numbered(start: int, stop: int, step: int = 1) -> list[int]:
    """A range of NumPy's integers. Numba would compile a function afresh for each Python constant that it is passed."""
    return cast(list[int], list(np.arange(start, stop, step)))


#: Rows that a query carries with it, besides its OWNER: its interval of t, the INDEX of its draw, and the OUTCOME and
#: log-height of its latest proposal. Each kind of kernel keeps its own state from CARRIED on.
T, _, INDEX, OUTCOME, LEVEL, CARRIED = numbered(FIRST_REGISTER, FIRST_REGISTER + 6)
#: Rows that hold only until the next `sift`, which reads the flag AGAIN. They follow the longest state, which is that
#: of `tangents`, and those from PASSING on are for `hats`.
AGAIN, PASSING = CARRIED + 17, CARRIED + 18
#: Registers for the results of a routine.
VALUE, SLOPE, THIRD, FOURTH = range(PASSING + 7, PASSING + 15, 2)
#: Registers in the owner's column. LOW and HIGH are the ends in x, and FIRST and LAST those in t. The INPUTS are the
#: parameters and then any offsets, and what PREPARE keeps follows them.
LOW, HIGH, FIRST, LAST, SLACK, SHIFT, INPUTS = range(FOURTH + 2, FOURTH + 16, 2)
#: Places in `code`. POSITION gives x, and POINT the log-density. Each kind of kernel adds its own routines after that.
LOGARITHMIC, DISCRETE, STEPPED, PARAMETERS, PREPARE, POSITION, POINT = range(Machine.HEADER, Machine.HEADER + 7)

#: Zero, for a count that is passed to a kernel.
(NO_ROWS,) = numbered(0, 1)

#: Kernels stay within these. A row with more than a trace of mass beyond them is left to the general prover.
_REACH, _LOG_REACH, _WHOLE_REACH = 1e300, 690.0, 2.0**53


class Recipe(NamedTuple):
    """What a kernel needs of a family: routines from POINT on, each given by up to four graphs."""

    in_intervals: Sequence[Sequence[Node]]
    in_floats: Sequence[Sequence[Node]] = ()
    #: Inputs that follow the parameters, and what they take off the log-density.
    offsets: Sequence[Node] = ()
    shift: Node = ZERO


def assemble(model: Model, form: Form, recipe: Recipe) -> Machine:
    graphs = [([form.x], False), *[(each, True) for each in recipe.in_intervals]]
    graphs += [(each, False) for each in recipe.in_floats]
    inputs = [*model.parameters, *recipe.offsets]
    kept = _free_parts([root for roots, _ in graphs for root in roots], form.t)
    places = {node: INPUTS + 2 * i for i, node in enumerate([*inputs, *kept])}
    prepared = dict(zip(range(LOW, INPUTS, 2), [*model.ends, *form.ends, form.row_slack, recipe.shift], strict=True))
    routines = [Routine(prepared | {places[node]: node for node in kept}, {node: places[node] for node in inputs})]
    for roots, spans in graphs:
        routines.append(Routine(dict(zip(range(VALUE, LOW, 2), roots, strict=False)), {form.t: T}, places, spans))
    settings = [form.logarithmic, model.discrete, form.has_steps, len(model.parameters)]
    return Machine(routines, INPUTS + 2 * len(places), settings)


def _free_parts(roots: Sequence[Node], t: Node) -> list[Node]:
    """The largest subgraphs that are single numbers and free of t, other than leaves."""
    varying = set[Node]().union(*[dependents(root, t) for root in roots])
    free = {node for node in walk(roots) if node not in varying and node.rows == 1}
    inner = walk([root for root in roots if root not in free], skip=free)
    parts = dict.fromkeys([*roots, *(arg for node in inner for arg in node.args)])
    return [node for node in parts if node.args and node in free]


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def stack(_context: Any, _count: Any, dtype: Any) -> Any:
    """An empty array on the calling kernel's stack. It is freed when that kernel returns."""
    kind = types.Array(dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        memory, size = builder.alloca(item, operands[0]), context.get_constant(types.intp, context.get_abi_sizeof(item))
        memory.align = 16
        context.populate_array(array, data=memory, shape=[operands[0]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(types.int64, dtype), build


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def widened(_context: Any, work: Any) -> Any:
    """The same array, known to be WIDTH wide. Only so can LLVM tell that its rows lie apart, and vectorise."""

    def build(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        array = context.make_array(work)(context, builder, operands[0])
        array.shape = builder.insert_value(array.shape, context.get_constant(types.intp, WIDTH), 1)
        return array._getvalue()

    return work(work), build


@step
def load(rows: Floats, i: int, index: int, work: Floats, row: int) -> None:
    """Make column i of the parameters a row of the batch. The INDEX of its draw is kept as the bits of a float."""
    work[INDEX, row] = np.int64(index).view(np.float64)
    for j in range(len(rows)):
        work[INPUTS + 2 * j, row] = work[INPUTS + 2 * j + 1, row] = rows[j, i] + 0.0  # one zero, whatever its sign


@lean_kernel
def sift(work: Floats, count: int, carried: int) -> int:
    """Move the queries that are flagged AGAIN ahead of the rest, with their rows up to `carried`, and count them."""
    work, front = widened(work), 0
    for j in range(count):
        if work[AGAIN, j]:
            for k in range(OWNER, carried if front < j else OWNER):
                work[k, front], work[k, j] = work[k, j], work[k, front]
            front += 1
    return front


@step
def reach(code: Ints) -> tuple[float, float]:
    if code[LOGARITHMIC]:
        return -_REACH, _LOG_REACH
    return (-_WHOLE_REACH, _WHOLE_REACH) if code[DISCRETE] else (-_REACH, _REACH)


@lean_kernel
def prepare(code: Ints, work: Floats, rows: int, carried: int) -> int:
    """Run PREPARE, and give each row a query on its whole domain. `sift` out those that pass, and count them."""
    run(code, work, code[PREPARE], rows)
    work, discrete, (lowest, highest) = widened(work), code[DISCRETE], reach(code)
    for j in range(rows):
        # An end that is a formula may have been rounded, and the inner bound on it is the one that is safe.
        first, last = work[FIRST + 1, j], work[LAST, j]
        sound = (work[LOW + 1, j] < work[HIGH, j]) & (first < last)
        if discrete:
            first, last = np.ceil(first), np.floor(last)
            sound = (first == np.ceil(work[FIRST, j])) & (last == np.floor(work[LAST + 1, j])) & (first <= last)
        sound &= (first == -np.inf) | ((lowest < first) & (first < highest))
        sound &= (last == np.inf) | ((lowest < last) & (last < highest))
        work[OWNER, j], work[T, j], work[T + 1, j], work[AGAIN, j] = j, first, last, sound & (work[SLACK, j] >= 0)
    for k in range(INPUTS, INPUTS + 2 * code[PARAMETERS], 2):
        for j in range(rows):
            work[AGAIN, j] *= work[k, j] == work[k, j]
    return sift(work, rows, carried)
