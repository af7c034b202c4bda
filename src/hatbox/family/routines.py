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
from hatbox.family.forms import Form
from hatbox.family.model import Model
from hatbox.family.terms import ZERO, dependents, least
from hatbox.graph.compiling import Writer, reported
from hatbox.graph.nodes import CONSTANT, VARIABLE, Node, walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.jit import step

#: Places in `work`, each of two numbers. A routine's results come first, and what PREPARE keeps follows the inputs.
#: LOW and HIGH are the ends in x, and FIRST and LAST those in t.
LOW, HIGH, FIRST, LAST, SLACK, SHIFT, WHOLE, INPUTS = range(8, 24, 2)
#: Places in `code`. Each kind of kernel adds its own routines after POINT, which encloses the log-density.
COORDINATE, DISCRETE, STREAM, PARAMETERS, WORK_SIZE, PREPARE, POINT = range(7)

#: Kernels stay within these. A row with more than a trace of mass beyond them is left to the general prover.
_REACH, _LOG_REACH, _WHOLE_REACH = 1e300, 690.0, 2.0**53
_SIGNATURE = types.void(types.CPointer(types.float64), types.float64, types.float64)


class Routine(NamedTuple):
    """Each root is stored as two bounds or, by a plain `Writer`, as one float."""

    roots: Sequence[Node]
    writer: type[Writer]


class Recipe(NamedTuple):
    """What a kernel needs of a family."""

    routines: Sequence[Routine]
    #: A slack that PREPARE encloses over the whole domain.
    whole: Node
    #: Inputs that follow the parameters, and what they take off the log-density.
    offsets: Sequence[Node] = ()
    shift: Node = ZERO


class Compiled:
    """Holds the machine code of a recipe, with its addresses in `code`, or raises `UncompilableError`."""

    def __init__(self, model: Model, form: Form, recipe: Recipe, coordinate: int, stream: int) -> None:
        t, inputs = form.t, [*model.parameters, *recipe.offsets]
        kept = _free_parts([recipe.whole, *[root for each in recipe.routines for root in each.roots]], t)
        places = {node: INPUTS + 2 * i for i, node in enumerate([*inputs, *kept])}
        spans = {node: f"(work[{i}], work[{i + 1}])" for node, i in places.items()}
        slack = least([each for each in form.slacks if each not in form.varying_slacks])
        header = [*model.ends, *form.ends, slack, recipe.shift, *kept]
        with reported():
            writer = SpanWriter()
            outputs = [*range(LOW, WHOLE, 2), *[places[node] for node in kept]]
            lines = _lines(writer, header, {node: spans[node] for node in inputs}, outputs)
            domain = {t: f"(work[{FIRST + 1}], work[{LAST}])"} | _known_ranges(recipe.whole, form)
            self._functions = [_function(writer, lines + _lines(writer, [recipe.whole], spans | domain, [WHOLE]))]
            for roots, kind in recipe.routines:
                self._functions.append(_function(each := kind(), _lines(each, roots, spans | {t: "(a, b)"}, None)))
        settings = coordinate, model.discrete, stream, len(model.parameters), INPUTS + 2 * len(places)
        self.code = np.array([*settings, *[each.address for each in self._functions]], np.int64)


def _free_parts(roots: Sequence[Node], t: Node) -> list[Node]:
    """The largest subgraphs that are single numbers and free of t, other than leaves."""
    varying = set[Node]().union(*[dependents(root, t) for root in roots])
    free = {node for node in walk(roots) if node not in varying and node.rows == 1}
    inner = walk([root for root in roots if root not in free], skip=free)
    parts = dict.fromkeys([*roots, *(arg for node in inner for arg in node.args)])
    return [node for node in parts if node.args and node in free]


def _known_ranges(root: Node, form: Form) -> dict[Node, str]:
    """On a fixed domain, what depends on t alone has the same range in every row."""
    if any(end.op is not CONSTANT for end in form.ends):
        return {}
    ranges, known = Ranges({form.t: iv.span(*[end.payload for end in form.ends])}), {form.t}
    for node in walk([root]):
        if node.op is not VARIABLE and known.issuperset(node.args):
            known.add(node)
    return {node: str(tuple(ranges[node].ravel().tolist())) for node in known if node.args and node.rows == 1}


def _lines(writer: Writer, roots: Sequence[Node], spans: dict[Node, str], outputs: Sequence[int] | None) -> list[str]:
    if not isinstance(writer, SpanWriter):
        lines, results = writer.statements(roots, {node: f"{span}[0]" for node, span in spans.items()})
        return lines + [f"work[{i}] = {result}" for i, result in enumerate(results)]
    lines, results = writer.statements(roots, {node: writer.load(span) for node, span in spans.items()})
    stores = zip(outputs or range(0, LOW, 2), map(writer.store, results), strict=False)
    return lines + [f"work[{i}], work[{i + 1}] = {result}" for i, result in stores]


def _function(writer: Writer, lines: Sequence[str]) -> Any:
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
        work[INPUTS + 2 * j] = work[INPUTS + 2 * j + 1] = rows[j, i] + 0.0  # one zero, whatever its sign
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
    sound = work[SLACK] >= 0 and (code[DISCRETE] != 0 or work[LOW + 1] < work[HIGH])
    for j in range(code[PARAMETERS]):
        sound &= work[INPUTS + 2 * j] == work[INPUTS + 2 * j]
    if code[DISCRETE]:
        first, last = np.ceil(first), np.floor(last)
        sound = sound and first == np.ceil(work[FIRST]) and last == np.floor(work[LAST + 1])
    work[FIRST], work[LAST] = first, last
    lowest, highest = reach(code)
    sound = sound and (first == -np.inf or lowest < first < highest) and (last == np.inf or lowest < last < highest)
    return bool(sound and (first < last or (code[DISCRETE] != 0 and first == last)))
