"""Branches on traced values: run the function once for each way through them, and join the results."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from hatbox.graph import operations as op
from hatbox.graph.logic import negated
from hatbox.graph.nodes import CONSTANT, VARIABLE, Node
from hatbox.tracing.symbolic.facts import Facts
from hatbox.tracing.symbolic.session import Blocked, Decisions, OverLimit, Unsteady, current

MAX_PATHS = 1024
#: For all the paths after the first.
MAX_REPLAY_OPERATIONS = 200_000
T = TypeVar("T")


class TooManyPaths(OverLimit):
    def __init__(self, limit: int) -> None:
        super().__init__(
            f"the limit of {limit} ways through its branches, or of {MAX_REPLAY_OPERATIONS:,} operations to follow "
            "them (a `while` on the variable may never end; in a loop, write np.where for `if`)"
        )


@dataclass
class _Fork(Generic[T]):
    condition: Node
    taken: bool
    #: Whether the other way is possible and has yet to be followed.
    open: bool
    #: The result of the true way, while the false one is being followed.
    results: list[T] = field(default_factory=list)


class Path(Generic[T]):
    """One run of the function. It repeats the decisions in `trail`, and adds to it those that come after."""

    def __init__(self, trail: list[_Fork[T]], facts: Facts, decided: dict[Node, bool], limit: int) -> None:
        self.facts, self.decided = facts, decided
        self._trail, self._limit, self._position, self._forks = trail, limit, 0, 0

    def decide(self, condition: Node) -> bool:
        if condition.op is CONSTANT:
            return bool(condition.payload)
        if opposite := negated(condition):
            return not self.decide(opposite)
        if condition not in self.decided:
            self.decided[condition] = taken = self._next_fork(condition).taken
            self._narrow(condition, taken)
        return self.decided[condition]

    def settle(self, whole: Node, use: str) -> int:
        """Follow each value of a whole number in turn, for a `use` that needs a real int."""
        low, high = self.facts.range(whole)
        if not high - low < MAX_PATHS:
            raise Blocked(f"{use} that can take more than {MAX_PATHS} values")
        values = range(math.ceil(low), math.floor(high) + 1)
        while len(values) > 1:
            half = len(values) // 2
            values = values[half:] if self.decide(op.greater(whole, values[half] - 0.5)) else values[:half]
        self.decided[op.equal(whole, values[0])] = self.decided[op.equal(values[0], whole)] = True
        return values[0]

    def _next_fork(self, condition: Node) -> _Fork[T]:
        if self._position == len(self._trail):
            low, high = self.facts.range(condition)
            self._trail.append(_Fork(condition, taken=high > 0, open=low <= 0 < high))
        fork = self._trail[self._position]
        self._position += 1
        self._forks += fork.open
        if fork.condition is not condition:
            raise Unsteady("a branch that changes from call to call")
        if self._forks > self._limit:
            raise TooManyPaths(self._limit)
        return fork

    def _narrow(self, condition: Node, taken: bool) -> None:
        """Shrink the box after comparing a variable with a number, so that later contradictions are not followed."""
        if condition.op is not op.positive:
            return
        term, offset = condition.args[0], 0.0
        if term.op is op.add:
            term, shift = term.args if term.args[1].op is CONSTANT else term.args[::-1]
            if shift.op is not CONSTANT:
                return
            offset = shift.payload
        rising = term.op is not op.negative
        variable, edge = (term, -offset) if rising else (term.args[0], offset)
        if variable.op is VARIABLE:
            low, high = self.facts.box[variable]
            side = (max(low, edge), high) if taken == rising else (low, min(high, edge))
            self.facts = Facts({**self.facts.box, variable: side}, self.facts.discrete, self.facts.parameters)


def explore(run: Callable[[], T], join: Callable[[Node, T, T], T], limit: int = MAX_PATHS) -> T:
    """Call `run` once per path, and combine the results with ``join(condition, if true, if false)``."""
    session = current()
    outer: Decisions = getattr(session, "path", None) or Path([], session.facts, {}, limit)
    trail: list[_Fork[T]] = []
    budget = math.inf
    try:
        for _ in range(limit):
            session.path = Path(trail, outer.facts, dict(outer.decided), limit)
            result = run()
            while trail and not trail[-1].open:
                if (fork := trail.pop()).results:
                    result = join(fork.condition, fork.results[0], result)
            if not trail:
                return result
            trail[-1] = _Fork(trail[-1].condition, taken=False, open=False, results=[result])
            if session.operations > (budget := min(budget, session.operations + MAX_REPLAY_OPERATIONS)):
                break
    finally:
        session.path = outer
    raise TooManyPaths(limit)


def raise_if(condition: Callable[[], Any], error: Exception) -> None:
    """Raise what a library would, on a path of its own, if the function may be waiting to catch it.

    Otherwise there is no need to fork: the rule gives NaN there, just as an exception that escapes does.
    """
    session = current()
    if session.rebinder.is_catching() and condition():
        session.imitated = error
        raise error
