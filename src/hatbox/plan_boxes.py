"""Drawing from a density of several variables that has no structure to exploit."""

from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.engine.boxed import BoxSource, make_proposals
from hatbox.engine.boxed_judge import GraphJudge
from hatbox.envelope.boxes import validity
from hatbox.envelope.boxes.proven import BoxEnvelope, guard, omitted, prove_boxes
from hatbox.errors import EnvelopeError, HatboxError
from hatbox.graph.nodes import Node
from hatbox.plans import Plan

MAX_DIMENSION = 32
LEAST_ACCEPTANCE = 1e-4
# A trial run makes up to so many proposals, at no more than so many operations in all.
_TRIAL_PROPOSALS, _TRIAL_WORK = 200_000, 2e8


def plan_boxes(root: Node, variables: Sequence[Node], domain: Domain, *, is_log: bool) -> Plan:
    """Cover the domain with boxes under proven hats. Refuse a density that is invalid, or that they do not fit."""
    if domain.dimension > MAX_DIMENSION:
        raise EnvelopeError(
            f"The density ties {domain.dimension} coordinates together, and boxes are tried for at most "
            f"{MAX_DIMENSION}. Write it as independent factors or as a Gaussian form, or use hatbox.metropolis."
        )
    limits = np.array(domain.sides, float).T
    with np.errstate(all="ignore"):
        chart, unsettled = guard(root, variables, limits, is_log=is_log)
        envelope = prove_boxes(chart)
        judge = GraphJudge(envelope.frame.chart, limits)
        acceptance, points = _try_out(envelope, judge)
        for condition in unsettled:
            validity.check_points(condition, variables, np.clip(judge.position(points), *limits).T)
        if acceptance < LEAST_ACCEPTANCE:
            raise _hopeless(envelope, acceptance)
        beyond = omitted(envelope, envelope.log_hat + np.log(acceptance))
    squeezed = np.exp(envelope.log_squeezed - envelope.log_hat)
    rounding = 1e-10 + 1e-14 * abs(envelope.log_hat)
    return Plan(
        BoxSource(envelope.table, judge, acceptance, squeezed, tuple(limits), domain.discrete),
        domain,
        envelope.frame.method,
        "proven",
        (envelope.log_squeezed - rounding, float(np.logaddexp(envelope.log_hat, envelope.log_beyond)) + rounding),
        envelope.log_hat,
        beyond,
        GraphJudge(chart, limits).log_density,
    )


def _try_out(envelope: BoxEnvelope, judge: GraphJudge) -> tuple[float, Floats]:
    """Estimate the acceptance, from proposals with a fixed key. Return the first of them too."""
    most, size, accepted, made = min(_TRIAL_PROPOSALS, _TRIAL_WORK / (judge.cost + 1)), 256, 0, 0
    seen = []
    while accepted < 50 and made <= most:
        draws = np.arange(made, made + size)
        points, undecided, heights = make_proposals(envelope.table, 0, draws, np.zeros_like(draws))
        accepted += size - len(undecided) + int(judge.reaches(points[undecided], heights).sum())
        made, size = made + size, min(2 * size, 1 << 14)
        seen.append(points)
    return accepted / made, np.concatenate(seen[:4])


def _hopeless(envelope: BoxEnvelope, acceptance: float) -> HatboxError:
    rate = f"about {acceptance:.1g}" if acceptance else f"less than {LEAST_ACCEPTANCE:g}"
    return EnvelopeError(
        f"No usable envelope was found with {len(envelope.table.rows)} boxes: the estimated acceptance is {rate}, and "
        f"the hat is heaviest near {envelope.heaviest}. If the density is not zero nearly everywhere, narrow the "
        "domain to where its mass lies, change variables to straighten ridges and funnels, or use hatbox.metropolis."
    )
