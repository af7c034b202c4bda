"""A family as the user gave it, traced once with its parameters symbolic."""

import inspect
import numbers
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.errors import HatboxError
from hatbox.graph.nodes import Node, constant, substitute
from hatbox.graph.program import Program, Ranges
from hatbox.graph.rewriting import simplify
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.tracing.density import Density
from hatbox.tracing.formula import Formula
from hatbox.tracing.parsing import parse

MAX_PARAMETERS = 256
_TYPICAL = 0.125, 0.3, 0.6, 0.9, 1.5, 2.0, 3.0, 7.0, 12.0, -1.25
_TYPICAL_ROWS, _VERIFIED_POINTS = 64, 16
_LINE = Domain(((-np.inf, np.inf),))


@dataclass(frozen=True)
class Model:
    """The graph of f, and those of the ends of its domain. It holds nothing of the user's function."""

    name: str
    root: Node
    x: Node
    names: tuple[str, ...]
    parameters: tuple[Node, ...]
    defaults: Mapping[str, float]
    ends: tuple[Node, Node]
    is_log: bool
    discrete: bool

    def box(self) -> dict[Node, Interval]:
        """The range of each variable over all rows."""
        box = dict.fromkeys(self.parameters, iv.span(-np.inf, np.inf))
        low, high = (Ranges(box)[end] for end in self.ends)
        return box | {self.x: iv.hull(low, high)}

    def ranges(self) -> Ranges:
        return Ranges(self.box())

    def typical_rows(self) -> Floats:
        """Some unremarkable parameters, of shape (parameters, rows). They are the same every time."""
        return np.random.default_rng(0).choice(_TYPICAL, (len(self.parameters), _TYPICAL_ROWS))

    def with_defaults(self, names: Iterable[str]) -> "Model":
        """The family in which some parameters are fixed at their defaults."""
        kept = {name: node for name, node in zip(self.names, self.parameters, strict=True) if name not in names}
        fixed = {self.parameters[self.names.index(name)]: constant(self.defaults[name]) for name in names}
        root, low, high = (substitute(each, fixed) for each in (self.root, *self.ends))
        return replace(self, root=root, names=tuple(kept), parameters=tuple(kept.values()), ends=(low, high))

    def ends_at(self, rows: Floats) -> tuple[Floats, Floats]:
        low, high = Program(self.ends, [self.x, *self.parameters]).values(np.zeros(rows.shape[1]), *rows)
        return (np.ceil(low[0]), np.floor(high[0])) if self.discrete else (low[0], high[0])


def trace(f: Any, domain: Any, log: bool, discrete: bool, parameters: Iterable[str] | None) -> Model:
    """Trace a family. An argument whose default is a number is a parameter too, unless the function needs it fixed."""
    pair = _pair(domain)
    if hasattr(f, "_parse_args") and hasattr(f, "shapes"):
        if discrete and not hasattr(f, "logpmf"):
            raise HatboxError(f"stats.{f.name} is continuous. Leave out discrete=True, or pass a function of its pdf.")
        return _trace_distribution(f, pair)
    declared = _declared(f, skip=1) if parameters is None else dict.fromkeys(_names(parameters))
    required = [name for name, default in declared.items() if default is None]
    defaults = {name: default for name, default in declared.items() if default is not None}
    try:
        return _trace(f, pair, log, discrete, required, defaults)
    except HatboxError:
        if not defaults:
            raise
        return _trace(f, pair, log, discrete, required, {})


def _trace_distribution(family: Any, pair: Sequence[Any]) -> Model:
    """One of the families of `scipy.stats`, under SciPy's names for its parameters."""
    discrete = hasattr(family, "logpmf")
    shapes, defaults = (family.shapes or "").replace(",", " ").split(), {"loc": 0.0, "scale": 1.0}
    function = family.logpmf if discrete else family.logpdf
    return _trace(function, pair, True, discrete, shapes, {} if discrete else defaults)


def _trace(
    f: Any, pair: Sequence[Any], log: bool, discrete: bool, required: list[str], defaults: dict[str, float]
) -> Model:
    own = [*required, *defaults]
    of_ends = [name for end in pair if _varies(end) for name in _declared(end, skip=0)]
    names = tuple(dict.fromkeys([*required, *of_ends, *defaults]))
    if len(names) > MAX_PARAMETERS:
        raise HatboxError(f"The family has {len(names)} parameters, and the limit is {MAX_PARAMETERS}.")
    hull = [limit if _varies(end) else end for end, limit in zip(pair, _LINE.sides[0], strict=True)]
    density = Density.of(f, Domain.parse(hull, discrete), log=log, parameters=own)
    if density.domain.event_shape:
        raise HatboxError("A Family has one variable. Give one (low, high) pair as its domain.")
    x, *parameters = Density(lambda: None, _LINE, log, "", names).variables
    low, high = (
        _trace_end(end) if _varies(end) else constant(float(fixed))
        for end, fixed in zip(pair, density.domain.sides[0], strict=True)
    )
    root = density.trace()
    model = Model(
        density.name,
        simplify(root),
        x,
        names,
        tuple(parameters),
        defaults,
        (low, high),
        density.log,
        density.domain.discrete,
    )
    _verify(density, root, model)
    return model


def _pair(domain: Any) -> Sequence[Any]:
    if isinstance(domain, str) or not hasattr(domain, "__len__") or len(domain) != 2:
        raise HatboxError(
            f"The domain is {reprlib.repr(domain)}. Give (low, high), where each is a number, the name of a parameter, "
            "or a formula or function of parameters."
        )
    return list(domain)


def _varies(end: Any) -> bool:
    return isinstance(end, str) or callable(end)


def _names(parameters: Iterable[str]) -> list[str]:
    names = [parameters] if isinstance(parameters, str) or not isinstance(parameters, Iterable) else list(parameters)
    if not all(isinstance(name, str) for name in names):
        raise HatboxError(f"parameters is {reprlib.repr(parameters)}. Give their names, as in ('a', 'b').")
    return names


def _declared(f: Any, skip: int) -> dict[str, float | None]:
    """The parameters of a function or formula, after `skip` variables, each with its default if it has one."""
    if isinstance(f, str):
        used = dict.fromkeys(step.text for step in parse(f) if step.kind == "name")
        free = [name for name in used if _is_variable(name)]
        variables = [name for name in ("x", "k", *free) if name in free][:skip]
        return {name: None for name in free if name not in variables}
    try:
        arguments = list(inspect.signature(f).parameters.values())[skip:]
    except (TypeError, ValueError):
        return {}
    named = [each for each in arguments if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    return {
        each.name: None if each.default is each.empty else float(each.default)
        for each in named
        if each.default is each.empty or _is_number(each.default)
    }


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _is_variable(name: str) -> bool:
    """Whether a name in a formula is not that of a constant, such as pi."""
    with np.errstate(all="ignore"):
        return bool(np.isnan(Formula(name)(np.float64(np.nan))))


def _trace_end(end: str | Callable[..., Any]) -> Node:
    function = end if isinstance(end, str) else lambda x, **values: end(**values)
    return Density.of(function, _LINE, parameters=tuple(_declared(end, skip=0))).trace()


def _verify(density: Density, root: Node, model: Model) -> None:
    """Compare the graph with the function, at typical points where the graph has a value."""
    rows = model.typical_rows()
    low, high = model.ends_at(rows)
    share = np.linspace(0.03, 0.97, rows.shape[1]) * 7 % 1
    with np.errstate(all="ignore"):
        start = np.where(np.isfinite(low), low, np.minimum(high, 3.0) - 6)
        x = start + share * np.where(np.isfinite(high), high - start, 6.0)
    used = [model.names.index(name) for name in density.parameters]
    points = np.array([np.round(x) if model.discrete else x, *rows[used]])[:, (low < high) & np.isfinite(x)]
    values = Program([root], density.variables).values(*points)[0][0]
    telling = np.isfinite(values) & (model.is_log | (values != 0))
    density.verify(root, [point for point in points.T[telling][:_VERIFIED_POINTS] if _has_value(density, point)])


def _has_value(density: Density, point: Floats) -> bool:
    """The function may refuse made-up parameters, which says nothing against it."""
    try:
        return not np.isnan(density.evaluate(point)[0])
    except HatboxError:
        return False
