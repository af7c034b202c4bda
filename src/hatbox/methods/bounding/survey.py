"""What `Rejection` learns of its target before it seeks M: that it is valid, how much mass it has, and where."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.validity import open_conditions
from hatbox.envelope.refinement import log_sum
from hatbox.errors import EnvelopeError, UnprovableError
from hatbox.graph.program import Ranges
from hatbox.methods.inputs.evaluation import LogRatio
from hatbox.methods.inputs.proposals import Proposal
from hatbox.methods.refusals import COME_CLOSER
from hatbox.plans import Plan, plan_density
from hatbox.structure import plan_joint
from hatbox.tracing.density import Density
from hatbox.variable import RandomVariable

LANDMARKS = 64
#: Bounds in more tied coordinates than this take seconds, and seldom come close.
FEW_TIED = 3
_BATCH, _MOST_BATCHES, _PILOT_WORK = 2048, 512, 2e8
_ENOUGH_HITS = 100


class Bulk(NamedTuple):
    """Where a target has most of its mass."""

    #: Roughly the logarithm of the target's mass.
    log_mass: float
    #: Some points that are typical of it.
    points: Floats
    log_density: Callable[[Floats], Floats]


def plan_target(density: Density, allow_estimate: bool = False) -> Plan | None:
    """The plan of a `Sampler`. It is None for a target whose form shows it to be valid, if boxes would be slow."""
    if not density.domain.event_shape:
        try:
            return plan_density(density, allow_estimate)
        except EnvelopeError as error:
            raise _unbounded(error) from error
    with np.errstate(all="ignore"):
        valid = not open_conditions(
            density.trace(), Ranges.over(density.variables, density.domain.sides), is_log=density.log
        )
    try:
        return plan_joint(density, most_boxed=FEW_TIED if valid else math.inf)
    except EnvelopeError as error:
        if valid:
            return None
        raise _unbounded(error) from error


def _unbounded(error: EnvelopeError) -> UnprovableError:
    return UnprovableError(f"The target itself could not be bounded. {error}")


def log_mass(plan: Plan) -> float:
    """Roughly. In several dimensions, its proven bounds may be far apart."""
    low, high = plan.log_normalizer
    return low if high - low < 1 or not plan.domain.event_shape else RandomVariable(plan, "")._normalizer[0]


def bulk_of(plan: Plan) -> Bulk:
    return Bulk(log_mass(plan), RandomVariable(plan, "").sample(LANDMARKS, rng=0).astype(float), plan.probe)


@np.errstate(all="ignore")
def pilot_bulk(density: Density, proposal: Proposal) -> Bulk:
    """By importance sampling, until the weights add up to many times the largest."""
    log_ratio, total, largest = LogRatio(density, proposal), -np.inf, -np.inf
    batches = int(np.clip(_PILOT_WORK / _BATCH / log_ratio.target.cost, 1, _MOST_BATCHES))
    for batch in range(1, batches + 1):
        log_weights = log_ratio(x := proposal.draw(batch, _BATCH))[0]
        total = np.logaddexp(total, log_sum(log_weights))
        if log_weights.max() > largest:
            largest, best = log_weights.max(), x[[log_weights.argmax()]].astype(float)
        if total > largest + math.log(_ENOUGH_HITS):
            break
    if largest == -np.inf:
        raise EnvelopeError(
            f"The target is zero at all of {batch * _BATCH:,} proposals, so the acceptance rate is hopeless. "
            + COME_CLOSER
        )
    density.verify(density.trace(), best)
    return Bulk(float(total) - math.log(batch * _BATCH), best, log_ratio.target)
