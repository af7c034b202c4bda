"""Von Neumann's rejection method, with the user's own proposal and a constant that is proven."""

import math
import numbers
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds.supremum import Goal, Supremum
from hatbox.distribution import Distribution
from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.envelope.envelope import Omitted
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.methods import ratios
from hatbox.methods.coverage import target_for, within
from hatbox.methods.evaluation import LogRatio
from hatbox.methods.proposals import Proposal, as_proposal
from hatbox.methods.ratios import AssertedTest, ProvenRatio
from hatbox.methods.streams import fill_uniform, subkey
from hatbox.methods.survey import CLOSER, LANDMARKS, Bulk, bulk_of, log_mass, pilot_bulk, plan_target
from hatbox.methods.throwing import LEAST_ACCEPTANCE, DartSource, SerialSource, in_digits, refuse_hopeless
from hatbox.plans import Plan
from hatbox.tracing.density import Density

_PILOT = 2048
_LOG_HOPELESS = 100.0  # a ratio this far above the target's mass ends the search
_LOG_FAR_TAIL = -10.0


class Darts(NamedTuple):
    """Proposals, each at a uniform height under M g. It is accepted if that lies under f."""

    points: NDArray[Any]
    log_heights: Floats
    accepted: Bools


class Rejection(Distribution):
    """Exact draws from f: draw x from a proposal g and u from U(0, 1), and keep x if ``u < f(x) / (M g(x))``.

    Parameters
    ----------
    target
        The density f, which need not be normalised: whatever `Sampler` takes, or a sampler.
    proposal
        A `scipy.stats` distribution, a hatbox sampler, or an object with ``rvs(size, random_state)`` or
        ``sample(n, rng)`` and with `pdf`, `logpdf`, `pmf` or `logpmf`. A list gives one for each coordinate.
    M
        A bound on f / g, which is verified. By default the smallest one is proven, to within 0.1%.
    log
        Whether `target` gives the logarithm of f. `M` is never a logarithm.
    domain
        Truncates the target on purpose.

    Raises
    ------
    EnvelopeError
        If `M` is too small, if no M will do, or if hardly any proposal would be accepted.
    UnprovableError
        If `M` is not given and cannot be proven.

    Examples
    --------
    >>> beta = Rejection(lambda x: 30 * x * (1 - x) ** 4, scipy.stats.uniform())
    >>> round(beta.M, 2), beta.guarantee
    (2.46, 'proven')
    """

    def __init__(
        self, target: Any, proposal: Any, M: float | None = None, *, log: bool = False, domain: Any = None
    ) -> None:
        if M is not None and (isinstance(M, bool) or not isinstance(M, numbers.Real) or not 0 < M < math.inf):
            raise HatboxError(f"M must be a positive, finite number, not {M!r}. Leave it out to have it proven.")
        self._proposal = as_proposal(proposal, domain)
        density, plan = target_for(target, self._proposal, domain, log), None
        left_out = 0.0
        try:
            plan = plan_target(density)
            self.log_M, left_out, self._darts = _proven(
                density, plan, self._proposal, None if M is None else math.log(M)
            )
            guarantee = "proven"
        except UnprovableError as error:
            if M is None:
                reason = str(error).split("allow_estimate")[0].rpartition(". ")[0] or str(error)
                raise UnprovableError(
                    f"{reason.rstrip('.')}. Pass M, which is then checked at every proposal."
                ) from error
            if not (plan or density.domain.event_shape):
                with suppress(HatboxError):
                    plan = plan_target(density, allow_estimate=True)
            self.log_M, guarantee = math.log(M), "asserted"
            self._darts = _asserted(density, plan, self._proposal, self.log_M)
        with np.errstate(over="ignore", under="ignore"):
            #: The constant in use. `log_M` holds its logarithm, also where M itself is beyond floats.
            self.M = float(np.exp(self.log_M) if M is None else M)
        plan = plan or _blank_plan(density, self._proposal, self._darts, self.log_M)
        # In several dimensions, the share that the proof left out rests on an estimate of the whole mass.
        surely = plan.omitted.proven and not (left_out and density.domain.event_shape)
        plan = replace(
            plan,
            omitted=Omitted(plan.omitted.fraction + left_out, surely),
            source=self._darts,
            method=f"M = {in_digits(self.log_M)}",
            guarantee=guarantee,
            log_hat_mass=self.log_M,
        )
        super().__init__(plan, density.name)

    def trials(self, n: float, rng: Seed = None) -> Ints:
        """The number of proposals behind each draw of ``sample(n, rng=rng)``. It is geometric, with mean M / Z."""
        counts = request.allocate((request.whole(n, "n"),), np.dtype(np.int64))
        self._darts.trials(key_from(rng), counts)
        return counts

    def darts(self, n: float, rng: Seed = None) -> Darts:
        """Make n proposals, and return them all with their heights and verdicts."""
        n = request.whole(n, "n", 1)
        points, u = request.allocate((n, *self._darts.event_shape), self._darts.dtype), np.empty(n)
        accepted, _ = self._darts.throw(key_from(rng), points, u)
        return Darts(points, np.log(u) + self.log_hat(points), accepted)

    def log_hat(self, x: ArrayLike) -> Any:
        """The logarithm of M g(x), on the scale of the target as it was given."""
        domain, x = self._proposal.domain, np.asarray(x, float)
        points = x.reshape(-1, *domain.event_shape)
        y = np.full(len(points), -np.inf)
        if (inside := within(domain, points)).any():
            y[inside] = self._proposal.log_density(points[inside]) + self.log_M
        return y.reshape(x.shape[: x.ndim - len(domain.event_shape)])[()]


class _Test(Protocol):
    @property
    def cost(self) -> float: ...

    def __call__(self, x: NDArray[Any], u: Floats, /) -> tuple[Bools, int]:
        """Where ``u < f / (M g)``, and how many evaluations it took to tell."""


class _Darts(DartSource):
    def __init__(self, proposal: Proposal, test: _Test, sides: Any, acceptance: float) -> None:
        self.proposal, self.test = proposal, test
        self.event_shape, self.dtype = proposal.domain.event_shape, proposal.dtype
        self.support = tuple(np.array(sides, float).T.reshape(2, *self.event_shape))
        super().__init__(acceptance, proposal.cost + test.cost)

    def throw(self, key: int, points: NDArray[Any], heights: Floats) -> tuple[Bools, int]:
        self.proposal.fill(subkey(key, 0, 0), points)
        fill_uniform(key, heights)
        return self.test(points, heights)


def _blank_plan(density: Density, proposal: Proposal, source: DartSource, log_m: float) -> Plan:
    """For a target of which nothing is known, but that its mass is at most M."""
    log_density = LogRatio(density, proposal).target
    return Plan(source, density.domain, "", "asserted", (-math.inf, log_m), log_m, Omitted(0.0, False), log_density)


def _proven(
    density: Density, plan: Plan | None, proposal: Proposal, given: float | None
) -> tuple[float, float, DartSource]:
    """log M, the share of the mass that its proof leaves out, and the darts."""
    if (log_g := proposal.root(density.variables)) is None:
        raise UnprovableError("The proposal's density cannot be traced and shown to have mass 1, so M cannot be proven")
    bulk = bulk_of(plan) if plan else pilot_bulk(density, proposal)
    ratio = ProvenRatio(density, plan, bulk.log_mass, log_g, proposal.domain)
    found = ratio.supremum(Goal(hopeless=bulk.log_mass + _LOG_HOPELESS))
    if found.low == math.inf:
        raise ratios.unbounded(found.point)
    if bulk.log_mass - found.low < math.log(LEAST_ACCEPTANCE):
        point = np.reshape(found.point, (1, *density.domain.event_shape))
        if _log_height(density, plan, proposal, point) < bulk.log_height + _LOG_FAR_TAIL:
            raise ratios.light_tails(found.point)
        refuse_hopeless(bulk.log_mass - found.low, CLOSER)
    found = _smallest(found, bulk) if given is None else _verified(ratio, found, given)
    log_m = found.high if given is None else given
    darts = _Darts(proposal, ratio.test(log_m), density.domain.sides, _acceptance(bulk.log_mass, log_m))
    return log_m, found.omitted, SerialSource(darts) if proposal.foreign else darts


@np.errstate(all="ignore")
def _log_height(density: Density, plan: Plan | None, proposal: Proposal, point: Floats) -> float:
    return float((plan.probe if plan else LogRatio(density, proposal).target)(point)[0])


def _acceptance(log_z: float, log_m: float) -> float:
    refuse_hopeless(log_z - log_m, CLOSER)
    return math.exp(min(log_z - log_m, 0.0))


def _smallest(found: Supremum, bulk: Bulk) -> Supremum:
    if not found.high <= found.low + 1e-3:
        most = f"at most {in_digits(found.high)}" if found.high < math.inf else "no upper bound was found"
        least = in_digits(max(found.low, bulk.log_mass))
        raise UnprovableError(f"The smallest M could not be proven: it is at least {least}, and {most}")
    return found


def _verified(ratio: ProvenRatio, found: Supremum, log_m: float) -> Supremum:
    advice = f"M = {in_digits(found.high + 1e-5)} would do; or leave M out." if found.high < math.inf else CLOSER
    # A search that ran out of budget would only do so again.
    if found.low <= log_m < found.high < math.inf:
        found = ratio.supremum(Goal(ratios.ROUNDING / 2, enough=log_m))
    if found.low > log_m + ratios.ROUNDING:
        raise ratios.too_small(log_m, found.point, found.low, advice)
    if not found.high <= log_m + 2 * ratios.ROUNDING:
        raise UnprovableError(f"M = {in_digits(log_m)} could not be verified")
    return found


def _asserted(density: Density, plan: Plan | None, proposal: Proposal, log_m: float) -> DartSource:
    """Look for a violation now, at a pilot run of proposals and wherever the target is known to have mass."""
    test = AssertedTest(LogRatio(density, proposal), log_m)
    if plan and plan.envelope:
        landmarks = plan.envelope.bands.landmarks(LANDMARKS).astype(proposal.dtype)
        if not (reached := within(proposal.domain, landmarks)).all():
            raise ratios.unbounded(landmarks[~reached][0])
        test.excess(landmarks)
    acceptance = float(np.exp(test.excess(proposal.draw(0, _PILOT))[0]).mean())
    if plan:
        acceptance = _acceptance(log_mass(plan), log_m)
    elif acceptance < LEAST_ACCEPTANCE:
        raise EnvelopeError(f"The acceptance rate is about {acceptance:.2g}, judging by {_PILOT} proposals. {CLOSER}")
    return SerialSource(_Darts(proposal, test, density.domain.sides, min(acceptance, 1.0)))
