"""Rules for SciPy's newer random variables: `Normal`, `make_distribution`, their transformations, and `Mixture`."""

from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import stats
from scipy.stats._distribution_infrastructure import DiscreteDistribution, UnivariateDistribution

from hatbox.tracing.scipy_rules.stats.guards import choose, require, within
from hatbox.tracing.symbolic.conversions import holds_traced, lift
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked, current

CLASSES = UnivariateDistribution, stats.Mixture
#: Each method, and its name in the older interface.
_METHODS = {name: name.replace("ccdf", "sf") for each in ("pdf", "pmf", "cdf", "ccdf") for name in (each, f"log{each}")}


def is_discrete(variable: Any) -> bool:
    return isinstance(variable, DiscreteDistribution)


def _evaluate(name: str, variable: Any, x: Any, /, *, method: Any = None) -> Any:
    """What the public method of that name does."""
    opened, x = current().rebinder.open(variable), lift(x)
    parameters, support, valid = _parameters(variable, opened)
    if name in ("pdf", "pmf"):
        y = np.exp(getattr(opened, f"_log{name}_dispatch")(x, **parameters))
    else:
        y = getattr(opened, f"_{name}_dispatch")(x, **parameters)
    if is_discrete(variable) and name.endswith(("pdf", "pmf")):
        y = choose(x == np.floor(x), y, -np.inf if name.startswith("log") else 0.0)
    return require(name, valid, within(_METHODS[name], x, support, y, is_discrete(variable)))


def _parameters(variable: Any, opened: Any) -> tuple[dict[str, Any], Any, Any]:
    """The processed parameters, the support, and where the parameters are valid."""
    if not holds_traced(given := variable._parameters):
        return given, variable.support(), ~np.isnan(variable.support()[0])
    declared = next(each.parameters for each in variable._parameterizations if set(each.parameters) == set(given))
    valid: Any = True
    for name, parameter in declared.items():
        (low, high), closed = _ends(parameter.domain, given), parameter.domain.inclusive
        valid = valid & (given[name] >= low if closed[0] else given[name] > low)
        valid = valid & (given[name] <= high if closed[1] else given[name] < high)
    return opened._process_parameters(**given), _ends(variable._variable.domain, given), valid


def _ends(domain: Any, parameters: dict[str, Any]) -> list[Any]:
    adapt = current().rebinder.adapt
    return [adapt(end)(**parameters) if callable(end) else parameters.get(end, end) for end in domain.endpoints]


@rule(UnivariateDistribution.__init__)
def _initialise(variable: Any, /, **parameters: Any) -> Any:
    """Keep the parameters of a variable that is made inside the density, and that depend on its argument."""
    if hasattr(variable, "_dist") or not holds_traced(parameters):
        raise Blocked(f"a {type(variable).__name__} that is made from the variable")
    variable._parameters = {
        name: lift(value) if holds_traced(value) else np.asarray(value, dtype=float)
        for name, value in parameters.items()
        if name not in ("tol", "validation_policy", "cache_policy")
    }
    variable._method_cache, variable._cache_policy, variable._tol = {}, "no_cache", stats.Normal().tol


@rule(stats.Normal)
def _normal(*, mu: Any = 0.0, sigma: Any = 1.0, **options: Any) -> Any:
    _initialise(variable := object.__new__(stats.Normal), mu=mu, sigma=sigma, **options)
    return current().rebinder.open(variable)


def _mix(name: str, mixture: Any, x: Any, /, *, method: Any = None) -> Any:
    parts = [
        (weight, _evaluate(name, each, x)) for weight, each in zip(mixture.weights, mixture.components, strict=True)
    ]
    if name.startswith("log"):
        return reduce(np.logaddexp, [np.log(weight) + y for weight, y in parts])
    return sum(weight * y for weight, y in parts)


for _name in _METHODS:
    RULES[getattr(UnivariateDistribution, _name)] = partial(_evaluate, _name)
    RULES[getattr(stats.Mixture, _name)] = partial(_mix, _name)
# It compares methods by identity, which re-binding does not keep.
RULES[UnivariateDistribution._overrides] = UnivariateDistribution._overrides  # type: ignore[attr-defined]
