"""The constant M of rejection sampling: proven to be the smallest, verified, or taken on the user's word."""

import math
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats
from hatbox.bounds.supremum import Goal, Supremum
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.methods import refusals
from hatbox.methods.bounding.ratios import ProvenRatio
from hatbox.methods.bounding.survey import LANDMARKS, Bulk, bulk_of, log_mass, pilot_bulk, plan_target
from hatbox.methods.inputs.evaluation import LogRatio
from hatbox.methods.inputs.proposals import Proposal
from hatbox.methods.refusals import COME_CLOSER, LEAST_ACCEPTANCE, in_digits, usable_acceptance
from hatbox.plans import Plan
from hatbox.tracing.density import Density

_ROUNDING = 1e-9  # by how much, in the logarithm, f may exceed M g and be put down to rounding
_SMALLEST_WITHIN = 1e-3
_PILOT = 2048
_LOG_HOPELESS = 100.0  # a ratio this far above the target's mass ends the search
_LOG_FAR_TAIL = -10.0  # of the target's height, against that of its bulk


class Test(Protocol):
    @property
    def cost(self) -> float: ...

    def __call__(self, x: NDArray[Any], u: Floats, /) -> tuple[Bools, int]:
        """Where ``u < f / (M g)``, and how many evaluations it took to tell."""


class Constant(NamedTuple):
    log_m: float
    guarantee: str
    test: Test
    #: Roughly the rate of acceptance.
    acceptance: float
    #: A `Sampler`'s plan for the target, if one could be made.
    plan: Plan | None
    #: The share of the mass that the proof leaves out.
    omitted: float = 0.0


def find_constant(density: Density, proposal: Proposal, log_m: float | None) -> Constant:
    """Prove the smallest M, or verify a given one. Where no proof can be had, a given one is asserted."""
    plan = None
    try:
        plan = plan_target(density)
        return _proven(density, plan, proposal, log_m)
    except UnprovableError as error:
        if log_m is None:
            raise refusals.unprovable(error, "Pass M, which is then checked at every proposal.") from error
    if not (plan or density.domain.event_shape):
        with suppress(HatboxError):
            plan = plan_target(density, allow_estimate=True)
    return _asserted(density, plan, proposal, log_m)


def _proven(density: Density, plan: Plan | None, proposal: Proposal, given: float | None) -> Constant:
    if (log_g := proposal.root(density.variables)) is None:
        raise UnprovableError("The proposal's density cannot be traced and shown to have mass 1, so M cannot be proven")
    bulk = bulk_of(plan) if plan else pilot_bulk(density, proposal)
    ratio = ProvenRatio(density, plan, bulk.log_mass, log_g, proposal.domain)
    found = ratio.supremum(Goal(hopeless=bulk.log_mass + _LOG_HOPELESS))
    _refuse_hopeless(found, bulk, density)
    found = _smallest(found, bulk) if given is None else _verified(ratio, found, given)
    log_m = found.high if given is None else given
    return Constant(log_m, "proven", ratio.test(log_m), usable_acceptance(bulk.log_mass - log_m), plan, found.omitted)


@np.errstate(all="ignore")
def _refuse_hopeless(found: Supremum, bulk: Bulk, density: Density) -> None:
    if found.low == math.inf:
        raise refusals.unbounded(found.point)
    if bulk.log_mass - found.low < math.log(LEAST_ACCEPTANCE):
        (log_height,) = bulk.log_density(np.reshape(found.point, (1, *density.domain.event_shape)))
        if log_height < bulk.log_density(bulk.points).min() + _LOG_FAR_TAIL:
            raise refusals.light_tails(found.point)
    usable_acceptance(bulk.log_mass - found.low)


def _smallest(found: Supremum, bulk: Bulk) -> Supremum:
    if not found.high <= found.low + _SMALLEST_WITHIN:
        most = f"at most {in_digits(found.high)}" if found.high < math.inf else "no upper bound was found"
        least = in_digits(max(found.low, bulk.log_mass))
        raise UnprovableError(f"The smallest M could not be proven: it is at least {least}, and {most}")
    return found


def _verified(ratio: ProvenRatio, found: Supremum, log_m: float) -> Supremum:
    advice = f"M = {in_digits(found.high + 1e-5)} would do; or leave M out." if found.high < math.inf else COME_CLOSER
    # A search that ran out of budget would only do so again.
    if found.low <= log_m < found.high < math.inf:
        found = ratio.supremum(Goal(_ROUNDING / 2, enough=log_m))
    if found.low > log_m + _ROUNDING:
        raise refusals.too_small(log_m, found.point, found.low, advice)
    if not found.high <= log_m + 2 * _ROUNDING:
        raise UnprovableError(f"M = {in_digits(log_m)} could not be verified")
    return found


def _asserted(density: Density, plan: Plan | None, proposal: Proposal, log_m: float) -> Constant:
    """Look for a violation now, at a pilot run of proposals and wherever the target is known to have mass."""
    test = _AssertedTest(LogRatio(density, proposal), log_m)
    if plan and plan.envelope:
        landmarks = plan.envelope.bands.landmarks(LANDMARKS).astype(proposal.source.dtype)
        if not (reached := proposal.domain.contains(landmarks)).all():
            raise refusals.unbounded(landmarks[~reached][0])
        test.excess(landmarks)
    acceptance = float(np.exp(test.excess(proposal.draw(0, _PILOT))[0]).mean())
    if plan:
        acceptance = usable_acceptance(log_mass(plan) - log_m)
    elif acceptance < LEAST_ACCEPTANCE:
        raise EnvelopeError(
            f"The acceptance rate is about {acceptance:.2g}, judging by {_PILOT} proposals. {COME_CLOSER}"
        )
    return Constant(log_m, "asserted", test, min(acceptance, 1.0), plan)


class _AssertedTest:
    """The test under a bound that only the user vouches for. Once it has seen that fail, it accepts nothing more."""

    cost = 1000.0

    def __init__(self, log_ratio: LogRatio, log_m: float) -> None:
        self.log_ratio, self.log_m = log_ratio, log_m
        self._violation: tuple[Any, float] | None = None

    def excess(self, x: NDArray[Any]) -> tuple[Floats, int]:
        """log(f / (M g)), which must not be positive, and the number of evaluations."""
        log_ratio, evaluations = self.log_ratio(x)
        if log_ratio.max(initial=-np.inf) > self.log_m + _ROUNDING + 1e-15 * abs(self.log_m):
            self._violation = self._violation or (x[np.argmax(log_ratio)].copy(), float(log_ratio.max()))
        if self._violation:
            point, worst = self._violation
            if worst == math.inf:
                raise refusals.unbounded(point)
            raise refusals.too_small(self.log_m, point, worst, f"M must be {in_digits(worst)} at the very least.")
        return log_ratio - self.log_m, evaluations

    def __call__(self, x: NDArray[Any], u: Floats) -> tuple[Bools, int]:
        excess, evaluations = self.excess(x)
        return np.log(u) < excess, evaluations
