"""The state of one trace, and its limits. It lives in a context variable, so threads never share it."""

import enum
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType
from typing import Any, Protocol

from hatbox.graph.nodes import Node
from hatbox.intervals.piecewise import Piecewise
from hatbox.tracing.symbolic.facts import Box, Facts

MAX_OPERATIONS = 2_000_000
MAX_SECONDS = 30.0

_active: ContextVar["Session"] = ContextVar("trace")


class Blocked(BaseException):
    """The function did something that no graph describes. The argument names it, as in "a call of quad".

    It is not an `Exception`, so that the function's own handlers let it pass.
    """

    def __init__(self, obstacle: str) -> None:
        super().__init__(obstacle)
        self.obstacle = obstacle
        # A bare `except:` can still swallow it, so the session remembers.
        if session := _active.get(None):
            session.blocked = self


class OverLimit(Blocked):
    """The trace grew too large, which is no fault of the call that happened to be running."""


class OutOfTime(OverLimit):
    """Nothing else is tried after this, or the speed of the machine would choose the sampler."""


class Unsteady(Blocked):
    """The function does not depend on its arguments alone."""


class Unwritable(Blocked):
    """A traced value had to become a plain one, perhaps only to be stored in an array."""

    def __init__(self, obstacle: str = "storing the variable in a plain array") -> None:
        super().__init__(obstacle)


class Writable(enum.IntEnum):
    """Which arrays are traced from the start, so that traced values can be stored in them. That costs time."""

    NONE = 0
    #: Those that NumPy's functions make.
    NEW = 1
    #: The user's data too.
    ALL = 2


class Decisions(Protocol):
    """What has been decided on one run of the function. See `branches.Path`."""

    facts: Facts
    decided: dict[Node, bool]

    def decide(self, condition: Node) -> bool: ...
    def settle(self, whole: Node, use: str) -> int: ...


class Surroundings(Protocol):
    """How traced code reaches everything outside it. See `rebinding.rebinder.Rebinder`."""

    def adapt(self, value: Any) -> Any: ...
    def remember(self, value: Any, copy: Any) -> Any: ...
    def open(self, value: Any) -> Any: ...
    def method(self, function: Any) -> Any: ...
    def call(self, function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any: ...
    def call_library(self, function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any: ...
    def is_catching(self) -> bool: ...
    def has_operators(self, value: Any) -> bool: ...


class Session:
    path: Decisions
    rebinder: Surroundings

    def __init__(
        self,
        box: Box,
        discrete: bool = False,
        writable: Writable = Writable.NONE,
        merging: bool = False,
        parameters: frozenset[Node] = frozenset(),
    ) -> None:
        self.facts = Facts(box, discrete, parameters)
        self.discrete, self.writable = discrete, writable
        #: The last obstacle that was raised on this path.
        self.blocked: Blocked | None = None
        #: The last exception that a rule raised on this path because the library would have.
        self.imitated: Exception | None = None
        #: If branches are merged where they end, the code that has been recompiled for that, by file.
        self.merging: dict[str, dict[Any, CodeType]] | None = {} if merging else None
        #: The numbers with which each variable has been compared.
        self.thresholds: dict[Node, set[float]] = {variable: set() for variable in box}
        #: Tables by content, so that each path meets the same nodes.
        self.tables: dict[Any, Piecewise] = {}
        #: Whole numbers, such as factorials, that the graph computes only to within rounding.
        self.inexact: set[Node] = set()
        #: Truth values for where the real function would take too long to be compared with the graph.
        self.slow: list[Node] = []
        self.operations = 0
        self._deadline = time.thread_time() + MAX_SECONDS

    @contextmanager
    def active(self) -> Iterator["Session"]:
        token = _active.set(self)
        try:
            yield self
        finally:
            _active.reset(token)

    def spend(self, operations: int = 1) -> None:
        before, self.operations = self.operations, self.operations + operations
        if before >> 10 == self.operations >> 10:
            return
        advice = "(work on whole arrays, not on their elements)"
        if self.operations > MAX_OPERATIONS:
            raise OverLimit(f"the limit of {MAX_OPERATIONS:,} operations {advice}")
        if time.thread_time() > self._deadline:
            raise OutOfTime(f"the limit of {MAX_SECONDS:g} seconds {advice}")


def current() -> Session:
    try:
        return _active.get()
    except LookupError:
        raise TypeError("a traced value was kept after its trace had ended") from None
