"""Plans for Gaussians, whole or cut to a box."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from hatbox.domain import Domain
from hatbox.engine.boxes.source import COST_OF_A_SIDE
from hatbox.engine.gaussians.tilted import ScreenedSource, TiltedSource
from hatbox.engine.gaussians.whole import GaussianSource
from hatbox.envelope.envelope import LEAST_ACCEPTANCE, Omitted
from hatbox.envelope.proven import prove
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.graph.nodes import variable
from hatbox.graph.quadratic import Quadratic
from hatbox.intervals.doubled import Doubled, contract
from hatbox.intervals.rounding import EPSILON
from hatbox.plans import Plan, plan_envelope
from hatbox.structure.gaussians import tilting
from hatbox.structure.gaussians.whitening import Whitening, log_density, log_volume, whiten

_MOST_MARGIN = 0.01  # beyond this, rounding is no longer a small part of the log-density
_FARTHEST = 1e300
_POOR_TILTING, _MOST_BOX_DIMENSIONS, _STEEPEST_FOR_BOXES = 0.1, 10, 100.0


def plan_gaussian(quadratic: Quadratic, domain: Domain) -> Plan | None:
    """None if the form is not that of a Gaussian but may be integrable on its box, or if floats cannot hold it."""
    with np.errstate(all="ignore"):
        whitening = whiten(quadratic.matrix, np.arange(domain.dimension))
        if whitening is None:
            _refuse_divergence(quadratic)
            return None
        frame, error = whitening.centred()
        if not np.max(abs(frame.origin) + 40 * abs(frame.factor).sum(axis=1)) < _FARTHEST:
            return None
        if np.isfinite([quadratic.low, quadratic.high]).any():
            return _plan_truncated(quadratic, whitening, domain)
    volume = log_volume(frame)
    slack = error * (domain.dimension + float(frame.slope @ frame.slope)) + _rounding(volume, frame.height, domain)
    normal = standard_normal()
    return Plan(
        GaussianSource(frame, normal.source),
        domain,
        "Gaussian",
        "proven",
        (volume - slack, volume + slack),
        volume + domain.dimension * (normal.log_hat_mass - math.log(2 * math.pi) / 2),
        Omitted(min(domain.dimension * normal.omitted.fraction, 1.0), True),
        partial(log_density, frame, quadratic.low, quadratic.high),
    )


def _plan_truncated(quadratic: Quadratic, natural: Whitening, domain: Domain) -> Plan | None:
    low, high, (centre, _) = quadratic.low, quadratic.high, natural.centred()
    order = tilting.tightest_first(centre, low, high)
    whitening = natural if (order == natural.order).all() else whiten(quadratic.matrix, order)
    if whitening is None:
        return None
    frame, hat = tilting.tilt(whitening, centre.origin[order], low[order], high[order])
    if not (hat.margin < _MOST_MARGIN and np.isfinite([hat.tilt, hat.offset]).all() and (hat.low < hat.high).all()):
        return None
    source = TiltedSource(frame, hat, low, high)
    slack = hat.margin + _rounding(source.log_hat_mass, frame.height, domain)
    plan = Plan(
        source,
        domain,
        "truncated Gaussian by minimax tilting",
        "proven",
        (tilting.least_log_mass(frame, low[order], high[order]) - slack, source.log_hat_mass + slack),
        source.log_hat_mass,
        Omitted(0.0, True),
        partial(log_density, frame, low, high),
    )
    inside = source.acceptance * math.exp(min(source.log_hat_mass - log_volume(frame), 0.0))
    screened = ScreenedSource(GaussianSource(frame, standard_normal().source), source, inside)
    if not screened.tries:
        return plan
    # A draw is tilted only if all its candidates miss the box, so this is the mean mass under its proposals' hats.
    tilted = (1 - inside) ** screened.tries
    hat_mass = source.log_hat_mass + math.log(tilted + (1 - tilted) * source.acceptance / inside)
    return replace(plan, source=screened, method="truncated Gaussian", log_hat_mass=hat_mass, factors=((plan, 1),))


def best_of(plan: Plan, boxes: Callable[[], Plan]) -> Plan:
    """A Gaussian's own plan, unless it is slow or accepts little and boxes do better."""
    source, dimension = plan.source, plan.domain.dimension
    tilted = source.tilted if isinstance(source, ScreenedSource) else source
    if not isinstance(tilted, TiltedSource):
        return plan
    poor = tilted.acceptance < _POOR_TILTING and dimension <= _MOST_BOX_DIMENSIONS
    # In very few dimensions, boxes take a moment to build and then outrun both tilting and repeated tries.
    is_gentle = abs(tilted.hat.tilt).max() < _STEEPEST_FOR_BOXES
    slow = dimension <= 3 and is_gentle and source.cost > 1.5 * COST_OF_A_SIDE * dimension
    if poor or slow:
        with contextlib.suppress(EnvelopeError, UnprovableError):
            if (other := boxes()).source.cost < source.cost:
                return other
    if tilted.acceptance < LEAST_ACCEPTANCE:
        raise EnvelopeError(
            f"No usable envelope was found for this Gaussian on its box: about {tilted.acceptance:.1g} of the "
            "proposals would be accepted. Bound fewer coordinates, or use hatbox.metropolis."
        )
    return plan


def _rounding(total: float, height: float, domain: Domain) -> float:
    return 8 * EPSILON * (abs(total) + abs(height) + 1000 * domain.dimension)


@cache
def standard_normal() -> Plan:
    x, line = variable("x"), (-math.inf, math.inf)
    return plan_envelope(prove(-0.5 * x**2.0, x, *line, is_log=True), Domain((line,)))


def _refuse_divergence(quadratic: Quadratic) -> None:
    """Raise if a form that is not positive definite plainly fails to fall along some ray in its box."""
    matrix, low, high = quadratic
    free, unbounded = np.isinf(low) & np.isinf(high), np.isinf(low) | np.isinf(high)
    if not unbounded.any():
        return
    diverges = free.all() or (free.any() and whiten(matrix, np.flatnonzero(free)) is None)
    axes = np.flatnonzero(free if diverges else unbounded)
    flattest = np.zeros(len(low))
    flattest[axes] = np.linalg.eigh(matrix.high[np.ix_(axes, axes)])[1][:, -1]
    flattest = flattest / flattest[np.argmax(abs(flattest))]
    for direction in flattest, -flattest:
        ray = np.clip(direction.round(12), np.where(np.isinf(low), -1, 0), np.where(np.isinf(high), 1, 0)) + 0.0
        vector = Doubled(np.append(ray, 0.0)[:, None])
        image = contract(vector, matrix).transposed()
        curvature = contract(vector, image)
        level = not image.high[:-1].any() and image.high[-1, 0] >= 0
        if ray.any() and (diverges or level or curvature.high.item() > curvature.error.item()):
            shown = np.array2string(ray, precision=3, threshold=12, separator=", ")
            raise HatboxError(
                f"The density is not integrable: its logarithm is quadratic, and does not curve down along {shown}, "
                "or too little for floats to resolve. Make the precision matrix positive definite, or bound the domain."
            )
