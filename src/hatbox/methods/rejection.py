"""Von Neumann's rejection method, with the user's own proposal and a constant that is proven."""

import math
import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.distribution import Distribution
from hatbox.domain import Domain
from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.engine.product import subkey
from hatbox.envelope.envelope import Omitted
from hatbox.errors import HatboxError
from hatbox.methods.bounding.constant import Constant, find_constant
from hatbox.methods.darts import DartSource
from hatbox.methods.inputs.coverage import target_for
from hatbox.methods.inputs.evaluation import LogRatio
from hatbox.methods.inputs.proposals import Proposal, as_proposal
from hatbox.methods.refusals import in_digits
from hatbox.methods.uniforms import fill_uniform
from hatbox.plans import Plan
from hatbox.tracing.density import Density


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

    Notes
    -----
    Von Neumann, "Various techniques used in connection with random digits" (1951).
    """

    def __init__(
        self, target: Any, proposal: Any, M: float | None = None, *, log: bool = False, domain: Any = None
    ) -> None:
        if M is not None and (isinstance(M, bool) or not isinstance(M, numbers.Real) or not 0 < M < math.inf):
            raise HatboxError(f"M must be a positive, finite number, not {M!r}. Leave it out to have it proven.")
        self._proposal = as_proposal(proposal, domain)
        density = target_for(target, self._proposal, domain, log)
        constant = find_constant(density, self._proposal, None if M is None else math.log(M))
        #: The logarithm of M, which is finite also where M itself is beyond floats.
        self.log_M = constant.log_m
        with np.errstate(over="ignore", under="ignore"):
            #: The constant in use.
            self.M = float(np.exp(self.log_M) if M is None else M)
        self._darts = _Darts(self._proposal, constant, density.domain)
        super().__init__(_plan(density, self._proposal, constant, self._darts), density.name)

    def trials(self, n: float, rng: Seed = None) -> Ints:
        """The number of proposals behind each draw of ``sample(n, rng=rng)``. It is geometric, with mean M / Z."""
        counts = request.allocate((request.whole(n, "n"),), np.dtype(np.int64))
        self._darts.trials(key_from(rng), counts)
        return counts

    def darts(self, n: float, rng: Seed = None) -> Darts:
        """Make n proposals, and return them all with their heights and verdicts."""
        n = request.whole(n, "n", 1)
        points, u = request.allocate((n, *self._darts.event_shape), self._darts.dtype), np.empty(n)
        accepted, _ = self._darts.throw(key_from(rng), 0, points, u)
        return Darts(points, np.log(u) + self.log_hat(points), accepted)

    def log_hat(self, x: ArrayLike) -> Any:
        """The logarithm of M g(x), on the scale of the target as it was given."""
        domain, x = self._proposal.domain, np.asarray(x, float)
        points = x.reshape(-1, *domain.event_shape)
        y = np.full(len(points), -np.inf)
        if (inside := domain.contains(points)).any():
            y[inside] = self._proposal.log_density(points[inside]) + self.log_M
        return y.reshape(x.shape[: x.ndim - len(domain.event_shape)])[()]


class _Darts(DartSource):
    def __init__(self, proposal: Proposal, constant: Constant, domain: Domain) -> None:
        self.proposal, self.test = proposal.source, constant.test
        self.event_shape, self.dtype = domain.event_shape, proposal.source.dtype
        self.support = tuple(np.array(domain.sides, float).T.reshape(2, *self.event_shape))
        self.threaded = proposal.source.threaded and constant.guarantee == "proven"
        super().__init__(constant.acceptance, self.proposal.cost + self.test.cost)

    def throw(self, key: int, start: int, points: NDArray[Any], heights: Floats) -> tuple[Bools, int]:
        self.proposal.fill(subkey(key, 0), start, points)
        fill_uniform(key, start, heights)
        return self.test(points, heights)


def _plan(density: Density, proposal: Proposal, constant: Constant, darts: _Darts) -> Plan:
    """What is known of the target, with the darts as its source."""
    log_m, plan, guarantee = constant.log_m, constant.plan, constant.guarantee
    method = f"M = {in_digits(log_m)}"
    if plan is None:  # nothing is known, but that the mass is at most M
        omitted, log_f = Omitted(constant.omitted, False), LogRatio(density, proposal).target
        return Plan(darts, density.domain, method, guarantee, (-math.inf, log_m), log_m, omitted, log_f)
    # In several dimensions, the share that the proof left out rests on an estimate of the whole mass.
    proven = plan.omitted.proven and not (constant.omitted and density.domain.event_shape)
    omitted = Omitted(plan.omitted.fraction + constant.omitted, proven)
    return replace(plan, source=darts, method=method, guarantee=guarantee, log_hat_mass=log_m, omitted=omitted)
