"""Rules for the univariate distributions of `scipy.stats`.

SciPy's public methods sort their arguments into valid and invalid ones in ways that cannot be traced. The rules here
do that part, and then trace the family's own private formula, such as `_logpdf`.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.stats._distn_infrastructure import rv_continuous_frozen, rv_discrete_frozen

from hatbox.errors import HatboxError
from hatbox.tracing.rebinding.views import original
from hatbox.tracing.scipy_rules.stats import random_variables
from hatbox.tracing.scipy_rules.stats.guards import BEYOND, choose, require, within
from hatbox.tracing.symbolic.conversions import holds_traced, lift
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked, OverLimit, current

_FAMILIES = stats.rv_continuous, stats.rv_discrete


class Law(NamedTuple):
    """A distribution as the arguments of `Density.of`. The function is traced and verified like any other."""

    function: Callable[..., Any]
    support: Any
    log: bool
    discrete: bool
    name: str


def describe(distribution: Any) -> Law | None:
    """The law of a family, a frozen distribution or a random variable, and None for anything else."""
    family = getattr(distribution, "dist", distribution)
    if isinstance(family, _FAMILIES):
        discrete, name = isinstance(family, stats.rv_discrete), _name_of(family)
        if family is distribution and family.numargs:
            raise HatboxError(f"the distribution {name} lacks its parameters; call it, as in {name}({family.shapes})")
        log = _has_log_form(family, "pmf" if discrete else "pdf")
    elif isinstance(distribution, random_variables.CLASSES):
        discrete, name, log = (
            random_variables.is_discrete(distribution),
            " ".join(str(distribution).split()),
            True,
        )
    else:
        return None
    method = ("log" if log else "") + ("pmf" if discrete else "pdf")
    return Law(getattr(distribution, method), _support(distribution, family, name), log, discrete, name)


def _name_of(family: Any) -> str:
    return type(family).__name__ if family.name == "Distribution" else str(family.name)


def _support(distribution: Any, family: Any, name: str) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):
        low, high = distribution.support()
    args, options = getattr(distribution, "args", ()), getattr(distribution, "kwds", {})
    if isinstance(family, _FAMILIES):
        shapes, loc, scale = family._parse_args(*args, **options)  # type: ignore[union-attr]
        low, high, *_ = np.broadcast_arrays(low, high, *shapes)
        if family.name == "vonmises" and not np.any(np.isnan(low)):
            low, high = loc - np.full_like(low, math.pi) * scale, loc + math.pi * scale  # its density repeats for ever
    if np.size(low) != 1:
        raise HatboxError(f"the distribution {name} has parameters of shape {np.shape(low)}; give one number for each")
    if np.isnan(low) or np.isnan(high):
        given = [*map(str, args), *(f"{key}={value}" for key, value in options.items())]
        raise HatboxError(f"the distribution {name} has invalid parameters ({', '.join(given)}); see its SciPy page")
    if len(fractions := [each for each in getattr(family, "xk", ()) if each % 1]):
        raise HatboxError(f"the distribution has the value {fractions[0]}; sample whole indices, and look them up")
    return np.asarray(low).item(), np.asarray(high).item()


def _has_log_form(family: Any, method: str) -> bool:
    """Whether the family has a formula for the logarithm of `method`, which no subclass has left behind."""
    for cls in type(family).__mro__:
        if cls in _FAMILIES or f"_log{method}" in vars(cls) or f"_{method}" in vars(cls):
            return cls not in _FAMILIES and f"_log{method}" in vars(cls)
    return False


def _evaluate(method: str, family: Any, /, *args: Any, **options: Any) -> Any:
    """What SciPy's public `method` does."""
    x, loc, scale, *shapes = _arguments(family, args, options)
    opened, z = current().rebinder.open(family), lift(x) - loc
    discrete = isinstance(family, stats.rv_discrete)
    z = z if discrete else z / scale
    with _blaming(family, method):
        y = _standard(opened, method, z, shapes)
    if method.endswith("pdf"):
        y = y - np.log(scale) if method == "logpdf" else y / scale
    if method.endswith("pmf") and not hasattr(family, "xk"):
        y = choose(opened._nonzero(z, *shapes), y, BEYOND[method][0])
    open_ends = family._support_mask == family._open_support_mask
    y = within(method, z, opened._get_support(*shapes), y, discrete, open_ends)
    return require(method, opened._argcheck(*shapes), require(method, scale > 0, y))


def _quantile(method: str, family: Any, /, *args: Any, **options: Any) -> Any:
    """What `ppf` or `isf` does."""
    q, loc, scale, *shapes = _arguments(family, args, options)
    opened = current().rebinder.open(family)
    with _blaming(family, method):
        z = _standard(opened, method, lift(q), shapes)
    valid = np.logical_and(opened._argcheck(*shapes), scale > 0)
    return choose(valid, choose((q >= 0) & (q <= 1), z * scale + loc, np.nan), np.nan)


def _arguments(family: Any, args: Sequence[Any], options: dict[str, Any]) -> list[Any]:
    """The argument of a public method, followed by the location, the scale and the shapes."""
    x, *rest = args or [options.pop(next(name for name in "xkq" if name in options))]
    shapes, loc, scale = family._parse_args(*rest, **options)
    return [lift(each) if holds_traced(each) else np.asarray(each) for each in (x, loc, scale, *shapes)]


@contextmanager
def _blaming(family: Any, method: str) -> Iterator[None]:
    """Name the family, not the private function of SciPy's that failed. The user's own code speaks for itself."""
    try:
        yield
    except OverLimit:
        raise
    except (Blocked, Exception) as error:
        if not _is_scipys(family):
            raise
        raise Blocked(f"a call of scipy.stats.{family.name}.{method}") from error


def _is_scipys(family: Any) -> bool:
    return type(family).__module__.startswith("scipy.")


def _standard(opened: Any, method: str, z: Any, shapes: list[Any]) -> Any:
    """The family's own formula, at location 0 and scale 1."""
    family = original(opened)
    if not _is_scipys(family):
        # Formulas of the user's own are promised arrays with an axis.
        shape = np.broadcast_shapes(*map(np.shape, (z, *shapes)))
        y = getattr(opened, f"_{method}")(np.atleast_1d(z), *map(np.atleast_1d, shapes))
        return np.broadcast_to(lift(y), shape or (1,)).reshape(shape)
    if method in ("pdf", "pmf") and _has_log_form(family, method):
        return np.exp(_standard(opened, f"log{method}", z, shapes))
    y = lift(getattr(opened, f"_{method}")(z, *shapes))
    return y if y.shape == z.shape else np.broadcast_arrays(y, z)[0]


def _evaluate_frozen(method: str, frozen: Any, /, *x: Any, **named: Any) -> Any:
    return current().rebinder.call(getattr(frozen.dist, method), (*x, *named.values(), *frozen.args), frozen.kwds)


for _classes, _rule in (_FAMILIES, _evaluate), ((rv_continuous_frozen, rv_discrete_frozen), _evaluate_frozen):
    for _class, _method in itertools.product(_classes, BEYOND):
        if hasattr(_class, _method):
            RULES[getattr(_class, _method)] = partial(_rule, _method)
for _method in "ppf", "isf":
    RULES[getattr(stats.rv_continuous, _method)] = partial(_quantile, _method)
    RULES[getattr(rv_continuous_frozen, _method)] = partial(_evaluate_frozen, _method)


class _Frozen:
    """A family with parameters that depend on the variable."""

    def __init__(self, family: Any, /, *args: Any, **options: Any) -> None:
        self.dist, self.args, self.kwds = current().rebinder.adapt(family), args, options

    def __getattr__(self, name: str) -> Any:
        return lambda *x, **named: getattr(self.dist, name)(*x, *named.values(), *self.args, **self.kwds)


rule(stats.rv_continuous.__call__, stats.rv_continuous.freeze)(_Frozen)
