"""Graphs evaluated by machine code, in floats or in intervals, for kernels that cannot call a `Program`.

No graph waits for a compiler. Each operation is compiled once, as a loop over a batch of points, and stays on disk. A
graph becomes a list of calls to those loops.

`machine` makes that list, and `loops` runs it. `rules` finds what a loop does at one point: for a value it recompiles
the table's own function through `scalars`, and for an enclosure it uses `spans`. An operation that has no rule is
evaluated by the table itself, in a call back to Python.
"""

from hatbox.graph.compiling.machine import CompiledProgram, UncompilableError

__all__ = ["CompiledProgram", "UncompilableError"]
