"""Running a function on traced values until it yields a graph, or it is clear why it will not."""

import dis
import linecache
import math
import textwrap
import traceback
from collections.abc import Sequence
from pathlib import PurePath
from types import TracebackType
from typing import Any, NamedTuple

import numpy as np

from hatbox.errors import UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, constant
from hatbox.graph.program import Program
from hatbox.tracing.calling import Caller, is_arithmetic
from hatbox.tracing.fusing import fuse
from hatbox.tracing.rebinding.rebinder import Rebinder, is_rebound
from hatbox.tracing.symbolic.branches import MAX_PATHS, TooManyPaths, explore
from hatbox.tracing.symbolic.conversions import MASKED_ARRAY, lift, node_of
from hatbox.tracing.symbolic.facts import Box
from hatbox.tracing.symbolic.proxy import native, scalar
from hatbox.tracing.symbolic.registry import is_users
from hatbox.tracing.symbolic.session import Blocked, OutOfTime, OverLimit, Session, Unsteady, Unwritable, Writable
from hatbox.tracing.tabulation import tabulate
from hatbox.tracing.verification import Hints, unsteady

_UNDEFINED = constant(math.nan)
_FEW_PATHS = 16
#: What to say of a failure inside some modules, whose own messages would mislead.
_OBSTACLES = {
    "pandas.": "a method of pandas that is given the variable (take the data out beforehand, with .to_numpy())",
    "numpy.ma.": MASKED_ARRAY,
}


class Trace(NamedTuple):
    root: Node
    hints: Hints = Hints()


class _Attempt(NamedTuple):
    """A way to trace. The first is the quickest, and each of the others answers one kind of obstacle."""

    writable: Writable = Writable.NONE
    merging: bool = False
    paths: int = _FEW_PATHS

    def after(self, blocked: Blocked) -> "_Attempt | None":
        if isinstance(blocked, TooManyPaths) and self.paths == _FEW_PATHS:
            return self._replace(merging=True, paths=MAX_PATHS)
        if isinstance(blocked, OverLimit):
            return None
        # NumPy reports a failed store in many ways, so any obstacle may be one.
        if self.writable is Writable.NONE:
            return self._replace(writable=Writable.NEW)
        if self.writable is Writable.NEW and isinstance(blocked, Unwritable):
            return self._replace(writable=Writable.ALL)
        return self._replace(merging=False) if self.merging else None


def trace(caller: Caller, variables: Sequence[Node]) -> Trace:
    """The graph of a function. Raises `Blocked` if there is none."""
    obstacles: list[Blocked] = []
    attempt: _Attempt | None = _Attempt()
    may_tabulate = True
    while attempt:
        try:
            return _Tracer(caller, variables, attempt).trace()
        except (Unsteady, OutOfTime):
            raise
        except Blocked as blocked:
            obstacles.append(blocked)
            attempt = attempt.after(blocked)
        # A table comes after the quick attempts, but before following many paths, which may take long and be in vain.
        if may_tabulate and (not attempt or attempt.merging):
            if table := tabulate(caller, variables):
                return Trace(table)
            may_tabulate = False
    reported = _most_telling(obstacles)
    raise reported from reported.__cause__


def _most_telling(obstacles: list[Blocked]) -> Blocked:
    """A limit that ended the attempts, or else the first obstacle that a later attempt was not meant to remove."""
    lasting = [each for each in obstacles if not isinstance(each, TooManyPaths | Unwritable)]
    return lasting[0] if lasting and not isinstance(obstacles[-1], OverLimit) else obstacles[-1]


def refusal(blocked: Blocked) -> UnprovableError:
    place, callee = _place(blocked.__traceback__)
    if isinstance(blocked, Unsteady):
        return unsteady(f"uses {blocked.obstacle}{place}")
    obstacle = next((text for prefix, text in _OBSTACLES.items() if callee.startswith(prefix)), blocked.obstacle)
    return UnprovableError(
        f"the density cannot be traced because of {obstacle}{place}, so no envelope "
        "can be proven. Write that part with NumPy's functions, or pass allow_estimate=True to sample under an "
        "estimated envelope that is checked as it is used"
    )


class _Tracer:
    def __init__(self, caller: Caller, variables: Sequence[Node], attempt: _Attempt) -> None:
        self._caller, self._variables, self._paths = caller, variables, attempt.paths
        sides = [*caller.domain.sides, *[(-math.inf, math.inf)] * len(caller.parameters)]
        box = dict(zip(variables, sides, strict=True))
        parameters = frozenset(variables[caller.domain.dimension :])
        self._session = Session(box, caller.domain.discrete, attempt.writable, attempt.merging, parameters)
        self._failures: list[tuple[Exception, Box]] = []

    def trace(self) -> Trace:
        with self._session.active() as session:
            root = explore(self._run, op.where, self._paths)
        for failure, box in self._failures[:_FEW_PATHS]:
            self._confirm(root, failure, box)
        hints = Hints(list(session.thresholds.values()), session.slow)
        return Trace(fuse(root) if session.tables else root, hints)

    def _confirm(self, root: Node, failure: Exception, box: Box) -> None:
        """A path within `box` raised. If a probe takes it, the real function must raise too, and that is reported."""
        sides = [box[variable] for variable in self._variables[: self._caller.domain.dimension]]
        if not self._session.discrete and any(low >= high for low, high in sides):
            return
        points = np.array(list(self._caller.probes(sides)), dtype=float)
        values = Program([root], self._variables).values(*points.T)[0][0]
        # A parameter's values are not known yet, so a failure at a made-up one means nothing.
        taken = points[np.isnan(values)][: 0 if self._caller.parameters else None]
        if np.isfinite(self._caller.values(taken)).any() or root is _UNDEFINED:
            raise _unexpected(failure)

    def _run(self) -> Node:
        """Follow one path. If the function raises there, it is undefined there."""
        session, caller = self._session, self._caller
        session.rebinder = rebinder = Rebinder()
        session.blocked = None
        d, whole = caller.domain.dimension, caller.domain.discrete and not caller.form.floats
        args = caller.form.arguments(
            [native(scalar(each, "i")) if whole else scalar(each) for each in self._variables[:d]], lift
        )
        named = {name: scalar(each) for name, each in zip(caller.parameters, self._variables[d:], strict=True)}
        try:
            with np.errstate(all="ignore"):
                result = rebinder.adapt(caller.function)(*args, **named)
            node = _real_number(result)
        except Exception as error:
            if not (error is session.imitated or _is_deliberate(error)):
                raise (session.blocked or _unexpected(error)).with_traceback(error.__traceback__) from error
            self._failures.append((error, session.path.facts.box))
            node = _UNDEFINED
        if session.blocked:
            raise session.blocked
        rebinder.check_copies()
        return node


class _NotReal(Exception):
    """A path ended in something other than one real number."""


def _real_number(result: Any) -> Node:
    if result is None or (traced := lift(result)).kind == "c" or traced.size != 1:
        raise _NotReal
    return node_of(traced)


def _is_deliberate(error: Exception) -> bool:
    """Whether the function would raise this on plain numbers too, as opposed to tripping over a traced value."""
    if is_arithmetic(error) or isinstance(error, _NotReal | LookupError | UnboundLocalError):
        return True
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    code = frame.f_code.co_code
    return is_rebound(frame) and dis.opname[code[frame.f_lasti]] in ("RAISE_VARARGS", "RERAISE")


def _unexpected(error: Exception) -> Blocked:
    obstacle = f"an operation that fails on traced values ({type(error).__name__}: {error})"
    if isinstance(error, _NotReal):
        obstacle = "a result that on traced values is not one real number"
    return Blocked(obstacle).with_traceback(error.__traceback__)


def _place(trail: TracebackType | None) -> tuple[str, str]:
    """The last line of the user's own code on the way to a failure, and the module that it called."""
    place = callee = ""
    for frame, line in traceback.walk_tb(trail):
        module, file = frame.f_globals.get("__name__") or "", frame.f_code.co_filename
        if is_rebound(frame) and is_users(module):
            text = textwrap.shorten(linecache.getline(file, line), 80, placeholder=" ...")
            place, callee = f" ({PurePath(file).name}, line {line}{text and f': `{text}`'})", ""
        else:
            callee = callee or module
    return place, callee
