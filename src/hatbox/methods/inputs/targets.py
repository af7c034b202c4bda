"""What may stand for the target of a method: all that `Sampler` takes, and a sampler too."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hatbox.distribution import Distribution
from hatbox.domain import Domain
from hatbox.engine.source import Source
from hatbox.envelope.envelope import Envelope
from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph.nodes import Node
from hatbox.methods.refusals import unprovable
from hatbox.plans import Plan, TracedEnvelope, find_envelope, is_weights, log_root, plan_weights
from hatbox.tables.tabulated import Tabulated
from hatbox.tracing.density import Density, is_from_scipy_stats


def density_of(f: Any, domain: Any, *, log: bool, discrete: bool = False) -> Density:
    """As `Density.of`. A sampler stands for its normalised density, and `domain` truncates it."""
    if isinstance(f, Distribution):
        return _Planned(f._plan, f._normalizer[0], f._name, domain)
    if is_weights(f):
        return _Planned(plan_weights(f, domain, log), 0.0, "weights", None)
    return Density.of(f, domain, log=log, discrete=discrete)


def brings_domain(f: Any) -> bool:
    return is_weights(f) or is_from_scipy_stats(f) or isinstance(f, Distribution | Tabulated)


def prove_continuous(density: Density, method: str) -> TracedEnvelope:
    """The proven envelope of a density, for a method that takes only one continuous variable."""
    if density.domain.event_shape or density.domain.discrete:
        raise HatboxError(f"{method} draws one continuous variable only. Use Sampler or Rejection instead.")
    try:
        envelope = find_envelope(density)
    except UnprovableError as error:
        raise unprovable(error, f"{method} needs a proof; use Sampler with allow_estimate=True.") from error
    assert isinstance(envelope, TracedEnvelope)
    return envelope


def plan_under(envelope: Envelope, domain: Domain, source: Source, method: str, log_hat_mass: float) -> Plan:
    """The plan of a method that has a source of its own, and takes all else from the density's envelope."""
    known = envelope.log_normalizer, log_hat_mass, envelope.omitted, envelope.log_density, envelope
    return Plan(source, domain, method, envelope.guarantee, *known)


class _Planned(Density):
    """The log-density behind a plan, less a constant. Its graph was verified when the plan was made."""

    def __init__(self, plan: Plan, log_unit: float, name: str, domain: Any) -> None:
        self.plan, self.log_unit, own = plan, log_unit, plan.domain
        super().__init__(self.evaluate, own if domain is None else _truncated(own, domain), True, name)

    def trace(self) -> Node:
        if (root := log_root(self.plan, self.variables[0])) is None:
            raise UnprovableError(f"A sampler by {self.plan.method} keeps no formula, so nothing can be proven of it.")
        return root - self.log_unit

    def evaluate(self, points: ArrayLike) -> Any:
        return self.plan.probe(np.asarray(points, float).reshape(-1, *self.domain.event_shape)) - self.log_unit

    def verify(self, root: Node, points: ArrayLike) -> None:
        return None


def _truncated(own: Domain, given: Any) -> Domain:
    domain = given if isinstance(given, Domain) else Domain.parse(given, own.discrete)
    if domain.event_shape != own.event_shape or (common := own.intersection(domain)) is None:
        raise HatboxError(f"The sampler lives on {own}, and the domain {domain} holds none of that. Leave it out.")
    return common
