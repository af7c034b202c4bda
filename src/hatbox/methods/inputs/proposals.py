"""Proposals of every kind, behind one interface: a source of draws, and their normalised log-density."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.distribution import Distribution
from hatbox.domain import MAX_DIMENSION, Domain
from hatbox.engine.product import ProductSource
from hatbox.engine.source import Source
from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph.nodes import Node, constant, substitute
from hatbox.methods.inputs.foreign import KINDS, Foreign
from hatbox.plans import Graph, Plan, log_root, logarithm, plan_density
from hatbox.tracing.density import Density, is_from_scipy_stats

# Right draws differ by this much less than once in 1e9 times, with room for the error of an estimated envelope.
_AUDIT_DRAWS, _MOST_GAP = 16_384, 0.05


def _unknown(variables: Sequence[Node]) -> None:
    return None


class Proposal(NamedTuple):
    source: Source
    domain: Domain
    #: At points of its domain.
    log_density: Callable[[NDArray[Any]], Floats]
    #: The graph of `log_density` in some variables, if it is known.
    root: Callable[[Sequence[Node]], Node | None] = _unknown

    def draw(self, key: int, n: int) -> NDArray[Any]:
        self.source.fill(key, 0, points := np.empty((n, *self.domain.event_shape), self.source.dtype))
        return points


def as_proposal(given: Any, domain: Any = None) -> Proposal:
    """Adapt what the user gave. The target's `domain` helps with an object that does not state its support."""
    if isinstance(given, list | tuple):
        return _from_list(given)
    if isinstance(given, Distribution):
        return _from_plan(given._plan, given._normalizer[0])
    if is_from_scipy_stats(given):
        return _from_scipy(given)
    return _from_object(Foreign(given), domain)


def _from_plan(plan: Plan, log_normalizer: float = 0.0) -> Proposal:
    planned = _Planned(plan, log_normalizer)
    return Proposal(plan.source, plan.domain, planned.log_density, planned.root)


def _as_it_is(foreign: Foreign) -> Proposal:
    return Proposal(foreign, foreign.domain, foreign.log_density)


def _from_scipy(distribution: Any) -> Proposal:
    if not any(hasattr(distribution, name) for name in ("support", "dim", "d")):
        return _as_it_is(Foreign(distribution))
    density = Density.of(distribution, None)
    with suppress(HatboxError):
        if not density.domain.event_shape:
            return _from_plan(plan_density(density))
    proposal = _as_it_is(foreign := Foreign(distribution, density.domain))
    with suppress(HatboxError):
        if density.domain.event_shape:
            density.verify(root := density.trace(), foreign.trial)
            log_g = logarithm(Graph(root, density.variables[0], density.log))
            return proposal._replace(root=partial(_renamed, log_g, density.variables))
    return proposal


def _renamed(root: Node, old: Sequence[Node], new: Sequence[Node]) -> Node:
    return substitute(root, dict(zip(old, new, strict=True)))


def _from_object(foreign: Foreign, domain: Any) -> Proposal:
    """A traced density of total mass 1 says all there is to know, and hatbox's own table draws from it faster."""
    if foreign.event_shape:
        return _as_it_is(foreign)
    for support in [foreign.domain] if domain is None else [foreign.domain, domain]:
        try:
            density = Density.of(foreign.density, support, log=foreign.log, discrete=foreign.domain.discrete)
            plan = plan_density(density)
        except UnprovableError:
            _refuse_mismatch(_as_it_is(foreign), density)
            return _as_it_is(foreign)
        except HatboxError:
            continue
        if _has_unit_mass(plan) and plan.domain.contains(foreign.trial).all():
            return _from_plan(plan)
    raise HatboxError(
        f"The proposal's density does not have a total mass of 1 on {foreign.domain}. "
        "Normalise it, or give the proposal a support() method that returns (low, high)."
    )


def _has_unit_mass(plan: Plan) -> bool:
    return max(map(abs, plan.log_normalizer)) < 0.01


def _refuse_mismatch(proposal: Proposal, density: Density) -> None:
    """Compare a black box's draws with those from its density, by Smirnov's statistic, if that can be estimated."""
    try:
        plan = plan_density(density, allow_estimate=True)
        theirs, ours = (np.sort(each.draw(0, _AUDIT_DRAWS)) for each in (proposal, _from_plan(plan)))
    except HatboxError:
        return
    x = np.concatenate([theirs, ours])
    gaps = np.abs(np.searchsorted(theirs, x, "right") - np.searchsorted(ours, x, "right")) / _AUDIT_DRAWS
    if _has_unit_mass(plan) and gaps.max() > _MOST_GAP:
        raise HatboxError(
            f"The proposal's draws do not follow its own density: at x = {x[gaps.argmax()]:.6g} their distribution "
            f"function is off by {gaps.max():.2g}. Check that both use the same parameters."
        )


def _from_list(given: Sequence[Any]) -> Proposal:
    """Independent coordinates. An object that is listed several times is adapted once."""
    if not 0 < len(given) <= MAX_DIMENSION or any(isinstance(each, list | tuple) for each in given):
        raise HatboxError(f"A list of proposals must be flat, and hold from 1 to {MAX_DIMENSION}. {KINDS}")
    adapted = {name: as_proposal(each) for name, each in {id(each): each for each in given}.items()}
    product = _Product([adapted[id(each)] for each in given])
    domains = [part.domain for part in product.parts]
    if any(each.event_shape or each.discrete != domains[0].discrete for each in domains):
        raise HatboxError("The proposals in a list must each have one variable, and be all continuous or all discrete.")
    source = ProductSource([(part.source, [column]) for column, part in enumerate(product.parts)])
    source.threaded = all(each.source.threaded for each in adapted.values())
    domain = Domain(tuple(each.sides[0] for each in domains), domains[0].discrete, (len(domains),))
    return Proposal(source, domain, product.log_density, product.root)


class _Planned(NamedTuple):
    plan: Plan
    log_normalizer: float

    def log_density(self, x: NDArray[Any]) -> Floats:
        return self.plan.probe(x.astype(float)) - self.log_normalizer

    def root(self, variables: Sequence[Node]) -> Node | None:
        root = log_root(self.plan, variables[0])
        return None if root is None else root - self.log_normalizer


class _Product(NamedTuple):
    parts: list[Proposal]

    def log_density(self, x: NDArray[Any]) -> Floats:
        return sum((part.log_density(x[:, i]) for i, part in enumerate(self.parts)), np.zeros(len(x)))

    def root(self, variables: Sequence[Node]) -> Node | None:
        total = constant(0.0)
        for part, x in zip(self.parts, variables, strict=True):
            if (root := part.root([x])) is None:
                return None
            total += root
        return total
