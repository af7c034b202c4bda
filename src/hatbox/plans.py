"""Choosing how to draw from a density."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Floats
from hatbox.bounds.validity import UndefinedError
from hatbox.domain import Domain
from hatbox.engine.source import Source
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.alias import as_floats, tabulate_weights
from hatbox.envelope.envelope import Envelope, Omitted
from hatbox.envelope.estimated import BlackBox, estimate_envelope
from hatbox.envelope.polyline import outline_table
from hatbox.envelope.proven import prove
from hatbox.envelope.screen import extend_screen
from hatbox.envelope.table import Table, tabulate
from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, substitute
from hatbox.graph.rewriting import simplify
from hatbox.tracing.density import Density

_TEST_POINTS = 16
_MOST_TRACED_WEIGHTS = 10**6


@dataclass(frozen=True)
class Plan:
    """A source of draws, and what is known of it. It holds the user's function only if that is a black box."""

    source: Source
    domain: Domain
    #: A few words on the method, for a repr.
    method: str
    guarantee: str
    log_normalizer: tuple[float, float]
    #: The logarithm of the mass under the hat.
    log_hat_mass: float
    omitted: Omitted
    #: The unnormalised log-density at an array of points inside the domain.
    log_density: Callable[[Floats], Floats]
    #: The bands behind a table in one dimension.
    envelope: Envelope | None = None
    #: The density of one variable, for a method that has no envelope from `find_envelope`.
    graph: "Graph | None" = None
    #: Whether the density is a vector of weights.
    enumerated: bool = False
    #: Where the rate of acceptance does not measure the mass: plans whose masses multiply to it, each with its count.
    factors: tuple[tuple["Plan", int], ...] = ()

    def probe(self, x: Floats) -> Floats:
        """As `log_density`, but a black box may give NaN or inf where it would be refused."""
        target = self.envelope and self.envelope.target
        with np.errstate(all="ignore"):
            return target.probe(x) if isinstance(target, BlackBox) else self.log_density(x)

    def envelope_on(self, low: float, high: float) -> Envelope:
        """A fresh envelope on part of the domain. It is proven if the density was traced."""
        graph = self.envelope.graph if isinstance(self.envelope, TracedEnvelope) else self.graph
        if graph is None:
            return estimate_envelope(self.probe, low, high, is_log=True, discrete=self.domain.discrete)
        return graph.prove(low, high, self.domain.discrete)


class Graph(NamedTuple):
    """A traced density or log-density of one variable."""

    root: Node
    variable: Node
    is_log: bool

    def prove(self, low: float, high: float, discrete: bool) -> "TracedEnvelope":
        outlined = None if self.is_log or discrete else outline_table(self.root, self.variable, low, high)
        envelope = outlined or prove(self.root, self.variable, low, high, is_log=self.is_log, discrete=discrete)
        return TracedEnvelope(**vars(envelope), graph=self)


@dataclass(frozen=True, kw_only=True)
class TracedEnvelope(Envelope):
    """An envelope that keeps what it was proven from, so that it can be truncated."""

    graph: Graph


def plan_density(density: Density, allow_estimate: bool = False) -> Plan:
    if density.domain.event_shape:
        raise HatboxError("This method takes a density of one variable. Give one (low, high) pair, or use Sampler.")
    return plan_envelope(find_envelope(density, allow_estimate), density.domain)


def find_envelope(density: Density, allow_estimate: bool = False) -> Envelope:
    """Prove the envelope of a density of one variable or, failing that and if allowed, estimate it."""
    ((low, high),), discrete = density.domain.sides, density.domain.discrete
    try:
        root = density.trace()
        envelope = Graph(root, density.variables[0], density.log).prove(low, high, discrete)
        density.verify(root, envelope.bands.landmarks(_TEST_POINTS))
    except UndefinedError as error:
        if error.witness is not None:
            density.evaluate([error.witness])  # if the function raises there, its own error says more
        raise
    except UnprovableError:
        if not allow_estimate:
            raise
        return estimate_envelope(density.evaluate, low, high, is_log=density.log, discrete=discrete)
    return envelope


def plan_envelope(envelope: Envelope, domain: Domain, table: Table | None = None) -> Plan:
    table = table or tabulate(envelope.bands)
    return Plan(
        TableSource(table, envelope.accept, envelope.target.cost, domain.sides[0], partial(extend_screen, envelope)),
        domain,
        "table",
        envelope.guarantee,
        envelope.log_normalizer,
        math.log(table.mass) + envelope.bands.log_scale,
        envelope.omitted,
        envelope.log_density,
        envelope,
    )


def logarithm(graph: Graph) -> Node:
    root = simplify(graph.root)
    return root if graph.is_log else op.log(root)


def log_root(plan: Plan, x: Node) -> Node | None:
    """The graph of a plan's log-density, if it has one variable and is known."""
    low, high = plan.domain.sides[0]
    if plan.enumerated and high - low < _MOST_TRACED_WEIGHTS:
        logs = plan.probe(np.arange(low, high + 1, dtype=float))
        weights = np.exp(logs - logs.max())
        density = Density.of(lambda k: weights[k - low], plan.domain)
        graph, log_unit = Graph(density.trace(), density.variables[0], False), float(logs.max())
    elif isinstance(plan.envelope, TracedEnvelope):
        graph, log_unit = plan.envelope.graph, 0.0
    else:
        return None
    return substitute(logarithm(graph), {graph.variable: x}) + log_unit


def is_weights(f: Any) -> bool:
    return not (callable(f) or isinstance(f, str)) and (isinstance(f, Sequence) or hasattr(f, "__array__"))


def plan_weights(weights: ArrayLike, domain: Any, log: bool) -> Plan:
    """Draw index i, counted from the lower end of the domain, in proportion to ``weights[i]``."""
    values, log_unit = as_floats(weights).copy(), 0.0
    parsed = Domain.parse((0, max(values.size - 1, 0)) if domain is None else domain, discrete=True)
    low, high = parsed.sides[0]
    if domain is not None and (parsed.event_shape or high - low + 1 != values.size):
        raise HatboxError(
            f"The domain {parsed} does not hold one integer for each of the {values.size} weights. "
            "Both of its ends count; leave it out to start from 0."
        )
    with np.errstate(all="ignore"):
        if log:
            log_unit = float(values[np.isfinite(values)].max(initial=-1e308))
            values = np.exp(values - log_unit)
        table = tabulate_weights(values, int(low))
        log_total = math.log(np.sum(values / values.max())) + math.log(values.max()) + log_unit
    rounding = 1e-13 * (1 + abs(log_total))
    return Plan(
        TableSource(table),
        parsed,
        "alias table",
        "proven",
        (log_total - rounding, log_total + rounding),
        log_total,
        Omitted(0.0, True),
        partial(_log_weight, values, low, log_unit),
        enumerated=True,
    )


def _log_weight(weights: Floats, first: float, log_unit: float, k: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(weights[(k - first).astype(np.int64)]) + log_unit
