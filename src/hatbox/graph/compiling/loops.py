"""The loops that a routine calls, and the kernel that calls them.

Numbers live in `work`, an array with a column for each point of a batch, or *query*. A *register* is two of its rows:
the lower and upper ends of intervals, or floats and a row unused. An *instruction* is the address of a loop, then the
offsets in `work` of its result and of three operands. A routine is a series of *blocks*, each of which is a length of
data, a count of instructions and the instructions, and it ends with a length of 0.

Within a block over data, a column stands for one datum at one query. So a single query vectorises as well as many.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils

from hatbox.arrays import Floats, Ints
from hatbox.graph import operations as op
from hatbox.graph.compiling import rules
from hatbox.graph.compiling.spans import Span, add
from hatbox.graph.nodes import Operation
from hatbox.intervals.rounding import total_ends
from hatbox.jit import kernel, lean_kernel, step

#: The most queries in a batch.
WIDTH = 128
#: Rows of `work`. OWNER names the column from which `fetch` takes a query's number. Registers start at FIRST_REGISTER.
_CLOCK, OWNER, FIRST_REGISTER = range(3)
#: Words in an instruction. The code starts with one that is run now and then, to let Python attend to Ctrl-C.
INSTRUCTION = 5
_INSTRUCTIONS_PER_PAUSE = 2**16
#: A loop gets `work`, its instruction, the first query and their number, and the first datum and their number.
_ARGUMENTS = (types.CPointer(types.float64), types.CPointer(types.int64), *[types.int64] * 4)


@lean_kernel
def run(code: Ints, work: Floats, block: int, count: int) -> None:
    """Run the routine that starts at `block`, on `count` queries."""
    while count and code[block]:
        length, first, end = code[block], block + 2, block + 2 + INSTRUCTION * code[block + 1]
        query, together = 0, WIDTH if length == 1 else max(WIDTH // length, 1)
        while query < count:
            for datum in range(0, length, WIDTH):
                for at in range(first, end, INSTRUCTION):
                    _call(code, at, work, query, min(together, count - query), datum, min(WIDTH, length - datum))
                work[_CLOCK, 0] += code[block + 1]
                if work[_CLOCK, 0] > _INSTRUCTIONS_PER_PAUSE:
                    work[_CLOCK, 0] = 0
                    _call(code, 0, work, 0, 0, 0, 0)
            query += together
        block = end


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _call(_context: Any, code: Any, _at: Any, work: Any, _query: Any, _queries: Any, _datum: Any, _data: Any) -> Any:
    """Call the loop of one instruction as Numba calls its own functions, so that exceptions pass through."""

    def build(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        instruction = builder.gep(context.make_array(code)(context, builder, operands[0]).data, [operands[1]])
        arguments = [context.make_array(work)(context, builder, operands[2]).data, instruction, *operands[3:]]
        kind = context.call_conv.get_function_type(types.none, _ARGUMENTS)
        loop = builder.inttoptr(builder.load(instruction), kind.as_pointer())
        status, _ = context.call_conv.call_function(builder, loop, types.none, _ARGUMENTS, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)

    return types.void(code, types.int64, work, *[types.int64] * 4), build


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _call_python(_context: Any, _identity: Any, _count: Any) -> Any:
    """Call the Python object that has this `id`, with an int."""

    def build(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        python = context.get_python_api(builder)
        lock, count = python.gil_ensure(), python.long_from_longlong(operands[1])
        result = python.call_function_objargs(builder.inttoptr(operands[0], python.pyobj), [count])
        python.decref(count)
        python.decref(result)
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)

    return types.void(types.int64, types.int64), build


def in_python(work: Any, instruction: Any, query: int, queries: int, datum: int, data: int) -> None:
    """Hand the number of columns to the Python function whose `id` stands in place of the result."""
    _call_python(instruction[1], queries * data)


def fetch(work: Any, instruction: Any, query: int, queries: int, datum: int, data: int) -> None:
    y, a = instruction[1], instruction[2]
    for i in range(queries):
        column = int(work[OWNER * WIDTH + i])
        work[y + i], work[y + WIDTH + i] = work[a + column], work[a + WIDTH + column]


def spread(work: Any, instruction: Any, query: int, queries: int, datum: int, data: int) -> None:
    """Repeat each query's number for every datum."""
    for i in range(queries):
        y, a = instruction[1] + i * data, instruction[2] + query + i
        low, high = work[a], work[a + WIDTH]
        for k in range(data):
            work[y + k], work[y + WIDTH + k] = low, high


def read_data(work: Any, instruction: Any, query: int, queries: int, datum: int, data: int) -> None:
    """Repeat the data for every query. They lie in the code, and the first operand is their distance from here."""
    for i in range(queries):
        y, a = instruction[1] + i * data, instruction[2] + datum
        for k in range(data):
            value = np.int64(instruction[a + k]).view(np.float64)
            work[y + k], work[y + WIDTH + k] = (value, value) if value == value else (-np.inf, np.inf)


def copy(work: Any, instruction: Any, query: int, queries: int, datum: int, data: int) -> None:
    y, a = instruction[1], instruction[2]
    for i in range(queries):
        work[y + i], work[y + WIDTH + i] = work[a + i], work[a + WIDTH + i]


def _total(work: Any, instruction: Any, query: int, queries: int, datum: int, data: int) -> None:
    """As `_reduction` for a sum of spans, but several times quicker."""
    terms = numba.carray(work, instruction[2] + 2 * WIDTH)[instruction[2] :]
    for i in range(queries):
        y, first, end = instruction[1] + query + i, i * data, (i + 1) * data
        total = total_ends(terms[first:end], terms[WIDTH + first : WIDTH + end])
        work[y], work[y + WIDTH] = add(total, (work[y], work[y + WIDTH])) if datum else total


# The next two loops are templates, in whose copies these names are bound.
_rule: Any = None
_arity: Any = None
_get: Any = None
_put: Any = None


def _elementwise(work: Any, instruction: Any, query: int, queries: int, datum: int, data: int) -> None:
    y, a, b, c = instruction[1], instruction[2], instruction[3], instruction[4]
    for i in range(queries * data):
        _put(work, y + i, _rule(*(_get(work, a + i), _get(work, b + i), _get(work, c + i))[:_arity]))


def _reduction(work: Any, instruction: Any, query: int, queries: int, datum: int, data: int) -> None:
    """The last operand holds the value to start from."""
    y, a, b, c = instruction[1] + query, instruction[2], instruction[3], instruction[4]
    for i in range(queries):
        so_far = _get(work, y + i if datum else c)
        for k in range(i * data, (i + 1) * data):
            so_far = _rule(*(_get(work, a + k), _get(work, b + k))[:_arity], so_far)
        _put(work, y + i, so_far)


@step
def _get_span(work: Any, at: int) -> Span:
    return work[at], work[at + WIDTH]


@step
def _put_span(work: Any, at: int, span: Span) -> None:
    work[at], work[at + WIDTH] = span


@step
def _get_float(work: Any, at: int) -> Any:
    return work[at]


@step
def _put_float(work: Any, at: int, value: float) -> None:
    work[at] = value


def address_for(operation: Operation, payload: Any, arity: int, spans: bool) -> int | None:
    """The address of the loop that applies an operation to spans or to floats, if it has one."""
    if spans and operation is op.total:
        return address_of(_total)
    if not (rule := rules.find(operation, payload, spans)):
        return None
    get, put = (_get_span, _put_span) if spans else (_get_float, _put_float)
    name = f"{operation}_{payload}_on_{'spans' if spans else 'floats'}".replace("-", "minus").replace(".", "_")
    template = _reduction if operation.reduces else _elementwise
    try:
        return address_of(template, name, _rule=rule, _arity=arity, _get=get, _put=put)
    except numba.core.errors.NumbaError:  # the table gives a shape, but its function does not compile
        return None


def address_of(loop: Callable[..., None], name: str = "", **bound: Any) -> int:
    """The address of a loop's machine code, which is compiled or read from disk on first use."""
    compiled = _compiled(loop, name or loop.__name__, **bound)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@cache
def _compiled(loop: Callable[..., None], name: str, **bound: Any) -> Any:
    function = FunctionType(loop.__code__, globals() | bound, name)
    function.__qualname__ = f"{name}_{_version()}"
    dispatcher: Any = kernel(function) if loop is _total else lean_kernel(function)  # only that one makes an array
    dispatcher.targetoptions["no_cpython_wrapper"] = True  # only `run` calls it
    dispatcher.compile(_ARGUMENTS)
    return dispatcher.overloads[_ARGUMENTS]


@cache
def _version() -> int:
    """A checksum of the table. Loops are made from its entries, which the cache cannot see from the imports here."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))
