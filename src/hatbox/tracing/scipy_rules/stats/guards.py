"""The conditions around the formulas of `scipy.stats`. Those that the domain settles are left out of the graph."""

import math
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.stats import _continuous_distns

from hatbox.graph import operations as op
from hatbox.graph.nodes import Node
from hatbox.tracing.numpy_rules.elementwise import elementwise, truth
from hatbox.tracing.symbolic.conversions import lift
from hatbox.tracing.symbolic.facts import Facts
from hatbox.tracing.symbolic.proxy import Traced
from hatbox.tracing.symbolic.registry import RULES
from hatbox.tracing.symbolic.session import Session, current

#: What each method gives below and above the support.
BEYOND = {
    "pdf": (0.0, 0.0),
    "pmf": (0.0, 0.0),
    "cdf": (0.0, 1.0),
    "sf": (1.0, 0.0),
    "logpdf": (-math.inf, -math.inf),
    "logpmf": (-math.inf, -math.inf),
    "logcdf": (-math.inf, 0.0),
    "logsf": (0.0, -math.inf),
}
_INTERIORS: WeakKeyDictionary[Session, Facts] = WeakKeyDictionary()


def _interior() -> Facts:
    """What holds inside the domain. The ends of a continuous one carry no mass, and ``x > 0`` holds on (0, inf)."""
    session = current()
    if session.discrete:
        return session.facts
    if session not in _INTERIORS:
        box = {each: (_inward(a, b), _inward(b, a)) for each, (a, b) in session.facts.box.items()}
        _INTERIORS[session] = Facts(box)
    return _INTERIORS[session]


def _inward(end: float, other: float) -> float:
    return end if math.isinf(end) else math.nextafter(end, other)


def _settled(condition: Any) -> bool | None:
    """The one truth value that every entry of `condition` has throughout the domain, if there is one."""
    if isinstance(condition, bool | np.bool_):
        return bool(condition)
    ranges = [_interior().range(cell) for cell in lift(truth(condition)).cells.ravel().tolist()]
    return True if all(low > 0 for low, _ in ranges) else False if all(high <= 0 for _, high in ranges) else None


def _branch(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    if (settled := _settled(condition)) is None:
        return np.where(lift(condition), if_true(), if_false())
    taken = lift(if_true() if settled else if_false())
    return taken if np.shape(condition) in ((), taken.shape) else np.broadcast_arrays(taken, condition)[0]


def choose(condition: Any, a: Any, b: Any) -> Any:
    return _branch(condition, lambda: a, lambda: b)


def require(method: str, valid: Any, y: Any) -> Any:
    """`y`, but NaN where the parameters are not valid."""
    if (settled := _settled(valid)) is None and not current().discrete:
        settled = _settled(valid := elementwise(_closure, truth(valid), kind="b"))
    if settled is not None:
        return choose(valid, y, math.nan)
    # Unlike a choice between y and NaN, this keeps the upper bound on cells where validity is in doubt.
    penalty = np.log(np.multiply(2.0, lift(truth(valid))) - 1)
    return y + penalty if method.startswith("log") else y * np.exp(penalty)


def _closure(valid: Node) -> Node:
    """Turn each ``>`` into ``>=``: a parameter that varies meets the edge of its range only at isolated points."""
    if valid.op is op.positive and not current().facts.is_fixed(valid):
        return op.at_least(valid.args[0], 0.0)
    is_and = valid.op is op.multiply or (valid.op is op.where and valid.args[2].is_constant(0))
    return valid.with_args(*map(_closure, valid.args)) if is_and else valid


def within(method: str, x: Traced, support: Sequence[Any], y: Any, discrete: bool, open_ends: bool = False) -> Any:
    """`y` on the support, and beyond it what `method` gives there."""
    (low, high), (below, above) = support, BEYOND[method]
    cumulative = below != above
    # Whether an end belongs to the support matters only to data and to whole numbers.
    strict = (open_ends or cumulative) and (current().discrete or x.size > 1 or x.numbers() is not None)
    y = choose(x >= high if strict or (cumulative and discrete) else x > high, above, y)
    return choose(x <= low if strict and not discrete else x < low, below, y)


def _apply_where(
    condition: Any,
    args: Any,
    first: Callable[..., Any],
    second: Any = None,
    /,
    *,
    fill_value: Any = None,
    xp: Any = None,
) -> Any:
    args = args if isinstance(args, tuple) else (args,)
    y = _branch(condition, lambda: first(*args), lambda: fill_value if second is None else second(*args))
    # SciPy goes on to write into the result, so it must be an array of its own.
    return RULES[np.array](np.broadcast_arrays(y, *args)[0])


def _select(conditions: Sequence[Any], choices: Sequence[Any], arrays: Sequence[Any], default: Any = 0) -> Any:
    """The last condition that holds prevails."""
    if not conditions:
        return default
    return _branch(
        conditions[-1], lambda: choices[-1](*arrays), lambda: _select(conditions[:-1], choices[:-1], arrays, default)
    )


def _promote(*arrays: Any, **_: Any) -> Any:
    promoted = tuple(1.0 * each for each in arrays)
    return promoted if len(promoted) > 1 else promoted[0]


# These helpers are private to SciPy. Should one go, the families that used it are traced without it or refused.
_HELPERS = vars(_continuous_distns) | vars(getattr(_continuous_distns, "xpx", np))
for _name, _rule in ("apply_where", _apply_where), ("_lazyselect", _select), ("xp_promote", _promote):
    if _name in _HELPERS:
        RULES[_HELPERS[_name]] = _rule
