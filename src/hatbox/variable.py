"""A sampler as a random variable: its density, distribution function and moments, which cost nothing until used."""

import math
import reprlib
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.engine.drawing import Drawing
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.envelope import Envelope, Omitted
from hatbox.errors import HatboxError
from hatbox.graph.nodes import substitute, variable, walk
from hatbox.plans import Plan, log_root
from hatbox.tracing.numpy_rules.elementwise import elementwise
from hatbox.tracing.numpy_rules.indexing import mapped
from hatbox.tracing.rebinding.views import LibraryView
from hatbox.tracing.symbolic.conversions import holds_traced, lift
from hatbox.tracing.symbolic.registry import rule, stand_in
from hatbox.tracing.symbolic.session import Blocked

if TYPE_CHECKING:
    from hatbox.quadrature.laws import Law

# In several dimensions, wide bounds on the normaliser are narrowed by the acceptance rate of this many proposals.
_NORMALIZER_PROPOSALS = 200_000
_NORMALIZER_DEVIATIONS = 4.0
_CLOSE_BOUNDS = 1e-3


class RandomVariable(Drawing):
    """The draws of a plan, and their law. Methods take and give arrays, and are named as in `scipy.stats.Normal`."""

    def __init__(self, plan: Plan, name: str) -> None:
        super().__init__(plan.source)
        self._plan, self._name = plan, name

    @property
    def guarantee(self) -> str:
        """What stands behind the envelope: "proven", "asserted" (the user's own bound) or "estimated"."""
        return self._plan.guarantee

    @property
    def log_normalizer(self) -> tuple[float, float]:
        """Bounds on the logarithm of the integral or sum of f."""
        return self._plan.log_normalizer

    @property
    def omitted(self) -> Omitted:
        """The share of the mass beyond the range of the output type, and whether that figure is a proven bound.

        For a `Rejection` it includes the share on which M was not proven.
        """
        return self._plan.omitted

    @property
    def integration_error(self) -> float:
        """An estimate of the error of `cdf`, and of the relative error of `pdf`. The draws do not depend on either."""
        return self._normalizer[1]

    def support(self) -> tuple[Any, Any]:
        """The lower and upper ends of the domain."""
        domain = self._plan.domain
        low, high = zip(*domain.sides, strict=True)
        return (np.array(low), np.array(high)) if domain.event_shape else (low[0], high[0])

    def pdf(self, x: ArrayLike) -> Any:
        """The normalised density. In d dimensions, the last axis of `x` holds the coordinates."""
        return _exp(self.logpdf(x))

    def logpdf(self, x: ArrayLike) -> Any:
        """The logarithm of `pdf`, which stays finite where that underflows."""
        if self._plan.domain.discrete:
            raise HatboxError("A discrete distribution has no density. Use pmf or logpmf.")
        return self._log_normalized(x)

    def pmf(self, k: ArrayLike) -> Any:
        """The probability of each integer."""
        return _exp(self.logpmf(k))

    def logpmf(self, k: ArrayLike) -> Any:
        """The logarithm of `pmf`, which stays finite where that underflows."""
        if not self._plan.domain.discrete:
            raise HatboxError("A continuous distribution gives no probability to single points. Use pdf or logpdf.")
        return self._log_normalized(k)

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a draw at or below x."""
        return _elementwise(self._law_for("cdf").probabilities, x, "x", upper=False)

    def ccdf(self, x: ArrayLike) -> Any:
        """The probability of a draw above x. Unlike ``1 - cdf(x)``, it keeps its digits far into the tail."""
        return _elementwise(self._law_for("ccdf").probabilities, x, "x", upper=True)

    def icdf(self, p: ArrayLike) -> Any:
        """The least x whose `cdf` reaches p, as a float. It is NaN for p outside [0, 1]."""
        return _elementwise(self._law_for("icdf").quantiles, p, "p", upper=False)

    def iccdf(self, p: ArrayLike) -> Any:
        """The least x whose `ccdf` has fallen to p."""
        return _elementwise(self._law_for("iccdf").quantiles, p, "p", upper=True)

    def mean(self) -> float:
        """The mean: infinite if one tail is too heavy for it, and NaN if both are or if that cannot be told."""
        return self._law_for("mean").mean

    def variance(self) -> float:
        """The variance: inf if a tail is too heavy for it, and NaN if the mean is or if that cannot be told."""
        return self._law_for("variance").variance

    def _require_one_variable(self, method: str) -> None:
        if shape := self._plan.domain.event_shape:
            raise HatboxError(
                f"{method} needs a density of one variable, but draws from this one have shape {shape}. "
                "Use pdf or logpdf, work with draws, or build a sampler on one (low, high) pair."
            )

    def _law_for(self, method: str) -> "Law":
        self._require_one_variable(method)
        return self._law

    @cached_property
    def _law(self) -> "Law":
        from hatbox.quadrature.laws import Enumerated, Integrated

        domain = self._plan.domain
        if self._plan.enumerated:
            return Enumerated(self._log_weights(domain), domain.sides[0][0])
        return Integrated(self._envelope, domain.sides[0])

    @cached_property
    def _envelope(self) -> Envelope:
        return self._plan.envelope or self._plan.envelope_on(*self._plan.domain.sides[0])

    def _log_weights(self, domain: Domain) -> Floats:
        low, high = domain.sides[0]
        if max(-low, high) > 2**53:
            raise HatboxError(f"Floats cannot tell the integers near {low} apart. Number the weights from nearer to 0.")
        return self._plan.log_density(np.arange(int(high - low) + 1, dtype=np.float64) + low)

    @cached_property
    def _normalizer(self) -> tuple[float, float]:
        """The logarithm of the integral or sum of f, and its error."""
        if factors := self._plan.factors:
            logs, errors = np.array([RandomVariable(plan, self._name)._normalizer for plan, _ in factors]).T
            copies = [count for _, count in factors]
            return float(logs @ copies), math.expm1(np.log1p(errors) @ copies)
        if not self._plan.domain.event_shape:
            return self._law.log_normalizer, self._law.normalizer_error
        low, high = self.log_normalizer
        if high - low > 2 * _CLOSE_BOUNDS:
            pilot = self.measure(100, rng=0)
            run = self.measure(max(int(_NORMALIZER_PROPOSALS * pilot.acceptance), 1000), rng=1)
            rates = run.acceptance_interval(math.erf(_NORMALIZER_DEVIATIONS / math.sqrt(2)))
            low, high = np.clip(np.log(rates) + self._plan.log_hat_mass, low, high).tolist()
        return (low + high) / 2, math.expm1((high - low) / 2)

    def _log_normalized(self, points: ArrayLike) -> Any:
        domain, x = self._plan.domain, reals(points, "x")
        if domain.event_shape and x.shape[-1:] != domain.event_shape:
            raise HatboxError(f"x has shape {x.shape}, but its last axis must hold {domain.dimension} coordinates.")
        rows = x.reshape(-1, *domain.event_shape)
        inside = domain.contains(rows)
        if domain.discrete:
            inside &= (rows == np.floor(rows)).reshape(len(rows), domain.dimension).all(axis=1)
        if len(rows) and inside.all():
            y = self._log_density(rows)
        else:
            y = np.where(np.isnan(rows).reshape(len(rows), domain.dimension).any(axis=1), np.nan, -np.inf)
            if inside.any():
                y[inside] = self._log_density(rows[inside])
        return (y - self._normalizer[0]).reshape(x.shape[: x.ndim - len(domain.event_shape)])[()]

    def _log_density(self, x: Floats) -> Floats:
        domain, y = self._plan.domain, self._plan.probe(x)
        if not (domain.discrete or domain.event_shape or (finite := np.isfinite(y)).all()):
            y[~finite] = _limit(self._plan, x[~finite], y[~finite])
        return y

    def _table_envelope(self) -> Envelope | None:
        return self._plan.envelope if isinstance(self._source, TableSource) else None

    def _expected_acceptance(self) -> tuple[float, float]:
        least, most = (math.exp(min(end - self._plan.log_hat_mass, 0.0)) for end in self.log_normalizer)
        return least, most

    def __repr__(self) -> str:
        plan = self._plan
        acceptance = math.floor(self._expected_acceptance()[0] * 1e4) / 1e4
        return f"<{self._title}: {plan.guarantee} {plan.method}, acceptance >= {acceptance:g}>"

    @property
    def _title(self) -> str:
        kind = "the integers of " if self._plan.domain.discrete else ""
        return f"{type(self).__name__} of {self._name} on {kind}{self._plan.domain}"


stand_in(RandomVariable)(LibraryView)  # so that the tracer follows calls of its methods, as far as this rule


@rule(RandomVariable._log_normalized)
def _traced_log_normalized(law: RandomVariable, points: Any) -> Any:
    """Lets a sampler's density be part of another density, by lending that its graph."""
    if not holds_traced(points):
        return law._log_normalized(points)
    x: Any = lift(points)
    domain, own = law._plan.domain, variable("x")
    if domain.event_shape or (root := log_root(law._plan, own)) is None:
        raise Blocked("a sampler that keeps no formula of one variable")
    log_f: Callable[[Any], Any] = partial(elementwise, lambda node: substitute(root, {own: node}))
    if any(node.rows > 1 for node in walk([root])):  # its own data would be mistaken for the axis of the points
        log_f = mapped(log_f)
    low, high = domain.sides[0]
    inside = (low <= x) & (x <= high) & (x == np.floor(x) if domain.discrete else True)
    return np.where(inside, log_f(x) - law._normalizer[0], -np.inf)


def reals(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biuf" or (array.dtype == object and all(each is not None for each in array.flat)):
            return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise HatboxError(f"{name} must be a real number or an array of them, not {reprlib.repr(values)}.")


def _elementwise(function: Callable[[Floats, bool], Floats], values: ArrayLike, name: str, upper: bool) -> Any:
    array = reals(values, name)
    return function(array.ravel(), upper).reshape(array.shape)[()]


def _exp(y: Any) -> Any:
    with np.errstate(under="ignore", over="ignore"):
        return np.exp(y)


@np.errstate(all="ignore")
def _limit(plan: Plan, x: Floats, values: Floats) -> Floats:
    """Where a formula gives 0/0 at a single point, the log-density that two neighbours agree on."""
    (low, high), step = plan.domain.sides[0], np.spacing(np.abs(x) + 1e-100)
    after, before = np.where(x + step < high, 1, -3), np.where(x - 2 * step > low, -2, 3)
    one, other = (plan.probe(np.clip(x + count * step, low, high)) for count in (after, before))
    return np.where(np.abs(one - other) < 1e-6, one, values)
