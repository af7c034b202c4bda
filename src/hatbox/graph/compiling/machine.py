"""From graphs to routines: lists of calls to the compiled loops. `loops` describes their layout."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.errors import HatboxError
from hatbox.graph import operations as op
from hatbox.graph.compiling import loops, rules
from hatbox.graph.compiling.loops import FIRST_REGISTER, INSTRUCTION, WIDTH, run
from hatbox.graph.nodes import CONSTANT, Node, Operation, constant, walk
from hatbox.jit import lean_kernel

_REMEMBERED = 512


class UncompilableError(HatboxError):
    """A graph has no compiled form. `Program` can evaluate it all the same."""


class Routine(NamedTuple):
    """What to compute, and from what. Registers are named by their first row in `work`."""

    #: The graph to leave in each register.
    results: Mapping[int, Node]
    #: The nodes that are given in each query's own column.
    inputs: Mapping[Node, int]
    #: The nodes that are given in the column of each query's OWNER.
    fetched: Mapping[Node, int] = {}
    #: Whether to compute intervals, or else floats.
    spans: bool = True


class Machine:
    """Routines that share a `work` array, whose first `reserved` rows are the caller's. Threads may share it.

    Routine i starts at ``code[HEADER + len(settings) + i]``, and the settings are there for the caller's kernels.
    """

    HEADER = INSTRUCTION

    def __init__(self, routines: Sequence[Routine], reserved: int, settings: Sequence[int] = ()) -> None:
        self._space = _Space(reserved)
        words = [loops.address_of(loops.in_python), id(_pause), 0, 0, 0, *settings, *[0] * len(routines)]
        assemblers = [_Assembler(routine, self._space) for routine in routines]
        for i, assembler in enumerate(assemblers):
            words[self.HEADER + len(settings) + i] = len(words)
            assembler.write(words)
        data, end = [], len(words)
        for node, readers in self._space.data_readers.items():
            for at in readers:
                words[at + 2] = end - at
            data.append(node.payload.view(np.int64))
            end += node.rows
        self.code: Ints = np.concatenate([np.array(words, np.int64), *data])
        self.calls_python = bool(self._space.callbacks)

    @property
    def work(self) -> Floats:
        """The calling thread's own."""
        try:
            return self._space.threads.work  # type: ignore[no-any-return]
        except AttributeError:
            return self._space.allocate()


_watched = threading.local()


@contextmanager
def watching(failures: Sequence[BaseException]) -> Iterator[None]:
    """Make long routines on this thread raise the first of the `failures`, once another thread has put one there."""
    _watched.failures = failures
    try:
        yield
    finally:
        del _watched.failures


def _pause(_count: int) -> None:
    """Entering Python is enough for the main thread to notice Ctrl-C."""
    if failures := getattr(_watched, "failures", None):
        raise failures[0]


@dataclass
class _Space:
    """What the routines of a machine share."""

    rows: int
    constants: dict[tuple[float, float], int] = field(default_factory=dict)
    #: Registers for passing results. Those of blocks over data are kept apart, since such a block runs many times.
    temporaries: dict[bool, list[int]] = field(default_factory=lambda: defaultdict(list))
    data_readers: dict[Node, list[int]] = field(default_factory=lambda: defaultdict(list))
    callbacks: list[Callable[[int], None]] = field(default_factory=list)
    threads: threading.local = field(default_factory=threading.local)

    def register(self) -> int:
        self.rows += 2
        return self.rows - 2

    def holding(self, span: tuple[float, float]) -> int:
        return self.constants.get(span) or self.constants.setdefault(span, self.register())

    def allocate(self) -> Floats:
        work = self.threads.work = np.zeros((self.rows, WIDTH))
        for (low, high), register in self.constants.items():
            work[register], work[register + 1] = low, high
        return work


class _Step(NamedTuple):
    """An instruction before it has registers. A value is a node, or a pair of a block and a node that is inside it."""

    #: A node to compute, or one of the loops that move numbers.
    action: Node | Callable[..., None]
    result: Hashable
    operands: Sequence[Hashable] = ()


class _Assembler:
    """Puts the nodes of a routine in blocks, and gives them registers."""

    def __init__(self, routine: Routine, space: _Space) -> None:
        self._spans, self._space = routine.spans, space
        roots, given = list(routine.results.values()), {**routine.fetched, **routine.inputs}
        nodes = walk([root for root in roots if root not in given], skip=given)
        needed = {*roots, *(arg for node in nodes for arg in node.args)}
        fetched = {node: register for node, register in routine.fetched.items() if node in needed}
        self._blocks = [(1, [_Step(loops.fetch, node, [register]) for node, register in fetched.items()])]
        self._schedule(nodes)
        direct = {node: register for register, node in routine.results.items() if node.args and node not in given}
        copies = [_Step(loops.copy, to, [node]) for to, node in routine.results.items() if direct.get(node) != to]
        self._blocks.append((1, copies))
        self._fixed = {**routine.inputs, **direct}

    def _schedule(self, nodes: list[Node]) -> None:
        """Reductions that do not wait for each other share a stage, and a block if their data are equally long."""
        stage: dict[Node, int] = defaultdict(int)
        for node in nodes:
            stage[node] = max([stage[arg] for arg in node.args], default=0) + node.op.reduces
        singles = {node for node in stage if node.rows == 1}
        for current in range(max(stage.values(), default=0) + 1):
            here = [node for node in nodes if stage[node] == current and node.rows == 1 and node.args]
            by_length = defaultdict(list)
            for node in here:
                if node.op.reduces:
                    by_length[max(arg.rows for arg in node.args)].append(node)
            self._blocks += [(length, _over_data(each, singles)) for length, each in by_length.items()]
            self._blocks.append((1, [_Step(node, node, node.args) for node in here if not node.op.reduces]))

    def write(self, words: list[int]) -> None:
        steps = [step for _, block in self._blocks for step in block]
        last_use = {operand: step for step in steps for operand in step.operands}
        held: dict[Hashable, int] = {}
        for length, block in self._blocks:
            words += [length, len(block)] if block else []
            for step in block:
                operands = [held.get(each) or self._place(each) for each in step.operands]
                result = self._place(step.result)
                if not result:
                    free = self._space.temporaries[isinstance(step.result, tuple)]
                    result = held[step.result] = free.pop() if free else self._space.register()
                if step.action is loops.read_data:
                    self._space.data_readers[step.result[1]].append(len(words))  # type: ignore[index]
                words += self._instruction(step.action, result, operands)
                for each in dict.fromkeys(step.operands):
                    # What is spread is read again for the next part of the data.
                    if each in held and last_use[each] is step and step.action is not loops.spread:
                        self._space.temporaries[isinstance(each, tuple)].append(held.pop(each))
        words.append(0)
        for value, register in held.items():
            self._space.temporaries[isinstance(value, tuple)].append(register)

    def _place(self, value: Hashable) -> int:
        """The register that belongs to a value, or 0 if it needs a temporary one."""
        if isinstance(value, Node) and value.op is CONSTANT:
            unknown = self._spans and np.isnan(value.payload)
            return self._space.holding((-np.inf, np.inf) if unknown else (value.payload, value.payload))
        return value if isinstance(value, int) else self._fixed.get(value, 0) if isinstance(value, Node) else 0

    def _instruction(self, action: Node | Callable[..., None], result: int, operands: list[int]) -> list[int]:
        if not isinstance(action, Node):
            return _words(loops.address_of(action), result, operands)
        operation, payload = action.op, action.payload
        if operation is op.power and payload not in rules.POWERS:
            operation, payload, operands = op.raised, None, [*operands, self._place(constant(action.payload))]
        if address := loops.address_for(operation, payload, len(operands), self._spans):
            if operation.reduces:
                operands = [operands[0], operands[-1], self._place(constant(_start(operation)))]
            return _words(address, result, operands)
        callback = _callback(self._space.threads, action, self._spans, result, operands)
        self._space.callbacks.append(callback)
        return [loops.address_of(loops.in_python), id(callback), 0, 0, 0]


def _over_data(reductions: list[Node], singles: set[Node]) -> list[_Step]:
    inner = walk([arg for node in reductions for arg in node.args if arg.rows > 1], skip=singles)
    block, steps, is_spread = reductions[0], [], set()
    for node in [*inner, *reductions]:
        for arg in node.args:
            if arg.rows == 1 and arg.op is not CONSTANT and arg not in is_spread:
                is_spread.add(arg)
                steps.append(_Step(loops.spread, (block, arg), [arg]))
        operands = [arg if arg.rows == 1 and arg.op is CONSTANT else (block, arg) for arg in node.args]
        steps.append(_Step(node if node.args else loops.read_data, (block, node) if node.rows > 1 else node, operands))
    return steps


def _words(address: int, result: int, operands: Sequence[int]) -> list[int]:
    return [address, *[WIDTH * register for register in (result, *operands, 0, 0, 0)[: INSTRUCTION - 1]]]


def _start(reduction: Operation) -> float:
    assert reduction.scalar is not None and reduction.scalar.__defaults__
    return float(reduction.scalar.__defaults__[0])


def _from_table(node: Node, spans: bool, operands: Floats) -> Floats:
    """Apply an operation that has no loop, by the table's own rule for arrays. Both rows of each register are given."""
    fixed = () if node.payload is None else (node.payload,)
    with np.errstate(all="ignore"):
        if spans:
            return node.op.enclose(*fixed, *operands[:, :, None].copy())[:, 0]  # type: ignore[no-any-return]
        return node.op.value(*fixed, *operands[:, :1])  # type: ignore[no-any-return]


def _callback(threads: Any, node: Node, spans: bool, result: int, operands: list[int]) -> Callable[[int], None]:
    """What an instruction calls in Python. Single intervals are remembered, since bisection meets the same ones."""
    rows = np.add.outer(operands, [0, 1])

    @lru_cache(_REMEMBERED)
    def single(ends: bytes) -> Floats:
        return _from_table(node, spans, np.frombuffer(ends).reshape(-1, 2, 1))

    def call(count: int) -> None:
        work = threads.work
        given = work[rows, :count]
        y = single(given.tobytes()) if spans and count == 1 else _from_table(node, spans, given)
        work[result : result + 2, :count] = y

    return call


class CompiledProgram:
    """`Program.values` in machine code, which runs without the GIL. Raises `UncompilableError` if there is none."""

    def __init__(self, roots: Sequence[Node], variables: Sequence[Node]) -> None:
        self.roots, self.variables = tuple(roots), tuple(variables)
        if any(root.rows > 1 for root in roots):
            raise UncompilableError("Only a graph with one value at each point can be compiled.")
        registers = range(FIRST_REGISTER, FIRST_REGISTER + 2 * (len(variables) + len(roots)), 2)
        inputs = dict(zip(variables, registers, strict=False))
        results = dict(zip(registers[len(variables) :], roots, strict=True))
        self._machine = Machine([Routine(results, inputs, spans=False)], registers.stop)
        if self._machine.calls_python:
            raise UncompilableError("The graph holds an operation that has no compiled form.")

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledProgram, (self.roots, self.variables)

    def values(self, *inputs: Floats) -> list[Floats]:
        """From one array per variable, with an entry per cell, to one of shape (1, cells) per root."""
        columns = np.array(np.broadcast_arrays(*map(np.ravel, inputs)), dtype=float)
        out = np.empty((len(self.roots), columns.shape[1]))
        _evaluate(self._machine.code, self._machine.work, columns, out)
        return list(out[:, None])


@lean_kernel
def _evaluate(code: Ints, work: Floats, inputs: Floats, out: Floats) -> None:
    for start in range(0, out.shape[1], WIDTH):
        count = min(WIDTH, out.shape[1] - start)
        for j in range(len(inputs)):
            for i in range(count):
                work[FIRST_REGISTER + 2 * j, i] = inputs[j, start + i]
        run(code, work, code[INSTRUCTION], count)
        for j in range(len(out)):
            for i in range(count):
                out[j, start + i] = work[FIRST_REGISTER + 2 * (len(inputs) + j), i]
