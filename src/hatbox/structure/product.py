"""The plan for a density from those for its independent blocks."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.engine.product import ProductSource
from hatbox.envelope.envelope import MOST_OMITTED, Omitted
from hatbox.errors import HatboxError
from hatbox.plans import Plan

#: A plan, and the coordinates of each of the identical blocks that it serves.
Group = tuple[Plan, list[tuple[int, ...]]]


def plan_product(groups: Sequence[Group], domain: Domain) -> Plan:
    factors = tuple((plan, len(blocks)) for plan, blocks in groups)
    plans = [plan for plan, copies in factors for _ in range(copies)]
    omitted = Omitted(sum(plan.omitted.fraction for plan in plans), all(plan.omitted.proven for plan in plans))
    if omitted.fraction > MOST_OMITTED:
        raise HatboxError(
            f"Between them, the factors have up to {omitted.fraction:.2g} of the mass beyond the range of the output "
            f"type, and the limit is {MOST_OMITTED:g}. Truncate the domain."
        )
    least, most = (math.fsum(ends) for ends in zip(*[plan.log_normalizer for plan in plans], strict=True))
    return Plan(
        ProductSource([(plan.source, np.ravel(blocks).tolist()) for plan, blocks in groups]),
        domain,
        _describe(plans),
        plans[0].guarantee,
        (math.nextafter(least, -math.inf), math.nextafter(most, math.inf)),
        math.fsum(plan.log_hat_mass for plan in plans),
        omitted,
        partial(_log_density, groups),
        factors=factors,
    )


def _describe(plans: list[Plan]) -> str:
    if len(plans) == 1:
        return plans[0].method
    kinds = Counter(
        f"{plan.domain.dimension}-D {plan.method}" if plan.domain.event_shape else plan.method for plan in plans
    )
    listed = [kind if count == 1 else f"{count} x {kind}" for kind, count in kinds.most_common(4)]
    return f"product ({', '.join(listed)}{', ...' * (len(kinds) > len(listed))})"


def _log_density(groups: Sequence[Group], points: Floats) -> Floats:
    total = np.zeros(len(points))
    for plan, blocks in groups:
        values = plan.probe(points[:, np.ravel(blocks)].reshape(-1, *plan.domain.event_shape))
        total += values.reshape(len(points), len(blocks)).sum(axis=1)
    return total
