"""A graph as machine code: a Numba function of single numbers, in which each data axis is a loop.

The generated source holds only names that it makes up, and the digits of numbers. No text of the user's reaches it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from hatbox.arrays import Floats
from hatbox.errors import HatboxError
from hatbox.graph.nodes import CONSTANT, Node, walk
from hatbox.graph.scalars import for_scalars, jit

#: Numba takes some milliseconds for each operation, and more than its share for very many.
MOST_OPERATIONS = 1500


class UncompilableError(HatboxError):
    """A graph has no compiled form. `Program` can evaluate it all the same."""


class Writer:
    """Writes source that computes a graph in floats. For another kind of number, override `constant` and `apply`."""

    def __init__(self) -> None:
        self._globals: dict[str, Any] = {"inf": np.inf, "nan": np.nan}

    def name(self, value: Any) -> str:
        """How the source refers to a number, an array or a function."""
        if type(value) in (bool, int, float):
            return repr(value)
        self._globals[f"g{id(value)}"] = value
        return f"g{id(value)}"

    def call(self, function: Callable[..., Any], *args: str) -> str:
        return f"{self.name(for_scalars(function))}({', '.join(args)})"

    def constant(self, value: str) -> str:
        return value

    def apply(self, node: Node, args: Sequence[str]) -> str:
        """The expression for a node. A reduction gets its result so far as a last argument."""
        payload = () if node.payload is None else getattr(node.payload, "fields", (node.payload,))
        return self.call(node.op.scalar or node.op.value, *map(self.name, payload), *args)

    def statements(self, roots: Sequence[Node], inputs: Mapping[Node, str]) -> tuple[list[str], list[str]]:
        """Lines that compute the roots, given expressions for some nodes, and the names that the roots then have."""
        nodes = walk([root for root in roots if root not in inputs], skip=inputs)
        if any(root.rows > 1 for root in roots):
            raise UncompilableError("Only a graph with one value at each point can be compiled.")
        if sum(bool(node.args) for node in nodes) > MOST_OPERATIONS:
            raise UncompilableError(f"A graph of more than {MOST_OPERATIONS} operations is not compiled.")
        needed = {*roots, *(arg for node in nodes for arg in node.args)}
        given = [node for node in inputs if node in needed]
        names = {node: f"v{i}" for i, node in enumerate([*given, *nodes])}
        loads = [f"{names[node]} = {inputs[node]}" for node in given]
        return loads + self._body(nodes, names), [names[root] for root in roots]

    def define(self, arguments: Sequence[str], body: Sequence[str]) -> Callable[..., Any]:
        """The Python function with these lines of source."""
        scope = {"__name__": __name__, **self._globals}
        exec("\n    ".join([f"def generated({', '.join(arguments)}):", *body]), scope)
        function: Callable[..., Any] = scope["generated"]
        return function

    def _body(self, nodes: list[Node], names: dict[Node, str]) -> list[str]:
        """Reductions that do not wait for each other share a stage, and a loop if their data are equally long."""
        stage: dict[Node, int] = defaultdict(int)
        for node in nodes:
            stage[node] = max([stage[arg] for arg in node.args], default=0) + node.op.reduces
        lines = []
        for current in range(max(stage.values(), default=0) + 1):
            here = [node for node in nodes if stage[node] == current and node.rows == 1]
            loops = defaultdict(list)
            for node in here:
                if node.op.reduces:
                    loops[max(arg.rows for arg in node.args)].append(node)
            for rows, reductions in loops.items():
                lines += self._loop(rows, reductions, names)
            lines += [self._assignment(node, names) for node in here if not node.op.reduces]
        return lines

    def _loop(self, rows: int, reductions: list[Node], names: dict[Node, str]) -> list[str]:
        terms = [arg for node in reductions for arg in node.args if arg.rows > 1]
        inner = walk(terms, skip={node for node in names if node.rows == 1})
        return [
            *[f"{names[node]} = {self.constant(self.name(_start(node)))}" for node in reductions],
            f"for row in range({rows}):",
            *[f"    {self._assignment(node, names)}" for node in [*inner, *reductions]],
        ]

    def _assignment(self, node: Node, names: dict[Node, str]) -> str:
        if node.op is CONSTANT:
            value = self.constant(self.name(node.payload) + ("[row]" if node.rows > 1 else ""))
        else:
            value = self.apply(node, [names[arg] for arg in (*node.args, *[node] * node.op.reduces)])
        return f"{names[node]} = {value}"


def _start(reduction: Node) -> float:
    assert reduction.op.scalar is not None and reduction.op.scalar.__defaults__
    return float(reduction.op.scalar.__defaults__[0])


@contextmanager
def reported() -> Iterator[None]:
    """Turn Numba's failure to compile into an `UncompilableError`."""
    try:
        yield
    except (numba.core.errors.NumbaError, AttributeError) as error:
        raise UncompilableError("The graph holds an operation that Numba cannot compile.") from error


def compile_scalar(roots: Sequence[Node], variables: Sequence[Node]) -> Any:
    """A Numba function for kernels to call, from a float per variable to a tuple with a float per root.

    Python cannot call it. Raises `UncompilableError` if there is none.
    """
    writer, arguments = Writer(), [f"a{i}" for i in range(len(variables))]
    with reported():
        lines, results = writer.statements(roots, dict(zip(variables, arguments, strict=True)))
        compiled = jit(writer.define(arguments, [*lines, f"return {', '.join(results)},"]))
        compiled.compile(numba.types.UniTuple(numba.float64, len(roots))(*[numba.float64] * len(variables)))
    compiled.disable_compile()
    return compiled


class CompiledProgram:
    """`Program.values` in machine code, which runs without the GIL. Raises `UncompilableError` if there is none."""

    def __init__(self, roots: Sequence[Node], variables: Sequence[Node]) -> None:
        self.roots, self.variables = tuple(roots), tuple(variables)
        self.scalar = compile_scalar(roots, variables)
        writer = Writer()
        inputs = ", ".join(f"inputs[{j}, i]" for j in range(len(variables)))
        loop = [
            "for i in range(out.shape[1]):",
            f"    results = {writer.name(self.scalar)}({inputs})",
            *[f"    out[{j}, i] = results[{j}]" for j in range(len(roots))],
        ]
        self._fill = numba.njit("void(f8[:, ::1], f8[:, ::1])", nogil=True)(writer.define(["inputs", "out"], loop))

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledProgram, (self.roots, self.variables)

    def values(self, *inputs: Floats) -> list[Floats]:
        """From one array per variable, with an entry per cell, to one of shape (1, cells) per root."""
        columns = np.array(np.broadcast_arrays(*map(np.ravel, inputs)), dtype=float)
        out = np.empty((len(self.roots), columns.shape[1]))
        self._fill(columns, out)
        return list(out[:, None])
