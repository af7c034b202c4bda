"""Drawing from a density of several variables that has no structure to exploit."""

from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.engine.boxes.judge import GraphJudge
from hatbox.engine.boxes.source import BoxSource, Judge, first_proposals
from hatbox.envelope.boxes import estimated, validity
from hatbox.envelope.boxes.divergence import refuse_faint_divergence
from hatbox.envelope.boxes.proven import guard, omitted, prove_boxes
from hatbox.envelope.boxes.search import MOST_INFINITE_SIDES
from hatbox.envelope.boxes.table import MOST_SIDES, BoxTable, tabulate_boxes
from hatbox.envelope.envelope import Omitted
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program
from hatbox.plans import Plan
from hatbox.tracing.density import Density

LEAST_ACCEPTANCE = 1e-4
# A trial run makes up to so many proposals, at no more than so many operations in all.
_TRIAL_PROPOSALS, _TRIAL_WORK = 200_000, 2e8


def plan_boxes(root: Node, variables: Sequence[Node], domain: Domain, *, is_log: bool) -> Plan:
    """Cover the domain with boxes under proven hats. Refuse a density that is invalid, or that they do not fit."""
    limits = np.array(domain.sides, float).T
    if domain.dimension > (MOST_SIDES if np.isfinite(limits).all() else MOST_INFINITE_SIDES):
        raise EnvelopeError(
            f"The density ties {domain.dimension} coordinates together, and boxes are tried for at most "
            f"{MOST_SIDES}, or {MOST_INFINITE_SIDES} on an infinite domain. Write it as independent factors or as "
            "a function of one quadratic form, or use hatbox.metropolis."
        )
    with np.errstate(all="ignore"):
        chart, unsettled = guard(root, variables, limits, is_log=is_log)
        envelope = prove_boxes(chart)
        drawn_in = envelope.frame.chart
        judge, outputs = GraphJudge(drawn_in), Program(drawn_in.outputs, variables)
        acceptance, points = _try_out(envelope.table, judge)
        for condition in unsettled:
            validity.check_points(condition, variables, np.clip(np.concatenate(outputs.values(*points.T)).T, *limits).T)
        if acceptance < LEAST_ACCEPTANCE:
            raise _hopeless(envelope.table, acceptance, envelope.heaviest)
        if not envelope.proven_beyond:
            refuse_faint_divergence(envelope.frame, points, envelope.specks)
        beyond = omitted(envelope, envelope.log_hat + np.log(acceptance))
    squeezed = np.exp(envelope.log_squeezed - envelope.log_hat)
    rounding = 1e-10 + 1e-14 * abs(envelope.log_hat)
    return Plan(
        BoxSource(envelope.table, judge, acceptance, squeezed, limits, None if drawn_in.is_plain else outputs),
        domain,
        envelope.frame.method,
        "proven",
        (envelope.log_squeezed - rounding, float(np.logaddexp(envelope.log_hat, envelope.log_beyond)) + rounding),
        envelope.log_hat,
        beyond,
        GraphJudge(chart).log_density,
    )


def plan_estimated_boxes(density: Density) -> Plan:
    """Cover the domain of a black box with boxes under hats that are estimated from its values."""
    domain, limits = density.domain, np.array(density.domain.sides, float).T
    if domain.discrete or domain.dimension > estimated.MAX_DIMENSION or not np.isfinite(np.ptp(limits, axis=0)).all():
        raise UnprovableError(
            f"An envelope can be estimated for up to {estimated.MAX_DIMENSION} continuous coordinates with finite "
            f"ends, and the domain is {domain}. Narrow it to where the mass lies, or use hatbox.metropolis."
        )
    box = estimated.BlackBox(density.evaluate, limits, density.log)
    with np.errstate(all="ignore"):
        partition = estimated.estimate_partition(box)
        boxes, least, most = partition.boxes, partition.log_squeezed, partition.log_mass
        if most == -np.inf:
            raise HatboxError(
                "The density appears to be zero everywhere on its domain. Check the formula and the domain."
            )
        table = tabulate_boxes(boxes, np.eye(domain.dimension, domain.dimension + 1), limits)
        acceptance, _ = _try_out(table, box)
    if acceptance < LEAST_ACCEPTANCE:
        raise _hopeless(table, acceptance, validity.describe(boxes.point[:, np.argmax(boxes.log_mass)]))
    source = BoxSource(table, box, acceptance, np.exp(least - most), limits)
    return Plan(source, domain, "boxes", "estimated", (least, most), most, Omitted(0.0, False), box.log_density)


def _try_out(table: BoxTable, judge: Judge) -> tuple[float, Floats]:
    """Estimate the acceptance, from proposals with a fixed key. Return the first of them too."""
    most, size, accepted, made = min(_TRIAL_PROPOSALS, _TRIAL_WORK / (judge.cost + 1)), 256, 0, 0
    seen = []
    while accepted < 50 and made <= most:
        points, undecided, *judged = first_proposals(table, 0, made, size)
        accepted += size - len(undecided) + int(judge.reaches(*judged).sum())
        made, size = made + size, min(2 * size, 1 << 14)
        seen.append(points)
    return accepted / made, np.concatenate(seen[:4])


def _hopeless(table: BoxTable, acceptance: float, place: str) -> HatboxError:
    rate = f"about {acceptance:.1g}" if acceptance else f"less than {LEAST_ACCEPTANCE:g}"
    return EnvelopeError(
        f"No usable envelope was found with {len(table.rows)} boxes: the estimated acceptance is {rate}, and "
        f"the hat is heaviest near {place}. If the density is not zero nearly everywhere, narrow the "
        "domain to where its mass lies, change variables to straighten ridges and funnels, or use hatbox.metropolis."
    )
