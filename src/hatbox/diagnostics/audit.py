"""An audit of any array of draws against a density.

In one dimension the distribution function turns right draws into independent uniform numbers, and in several they are
compared with exact draws. Each of the checks looks for a different fault.
"""

import math
import zlib
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Floats
from hatbox.diagnostics import checks
from hatbox.diagnostics.checks import Check
from hatbox.diagnostics.resolution import decimals
from hatbox.diagnostics.uniforms import to_uniforms
from hatbox.distribution import Distribution
from hatbox.errors import HatboxError
from hatbox.sampler import as_sampler
from hatbox.variable import reals

#: Right draws fail with at most this probability.
FALSE_ALARM = 1e-3
FEWEST_DRAWS = 50
_DIRECTIONS = 16
_MOST_REFERENCE_DRAWS = 200_000


@dataclass(frozen=True, repr=False)
class Fit:
    """The result of `goodness_of_fit`. It is true if the draws passed."""

    draws: int
    checks: dict[str, Check]
    #: How the draws appear to have been rounded, if more coarsely than to float64.
    rounding: str = ""

    @property
    def p_value(self) -> float:
        """Of all the checks together, by Bonferroni's bound, which errs towards passing."""
        return min(len(self.checks) * min(check.p_value for check in self.checks.values()), 1.0)

    @property
    def passed(self) -> bool:
        return self.p_value >= FALSE_ALARM

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = "are consistent with" if self.passed else "DO NOT FIT"
        lines = [f"{self.draws:,} draws {verdict} the density (p = {self.p_value:.2g})"]
        for name, (p, finding) in self.checks.items():
            mark = "ok" if p * len(self.checks) >= FALSE_ALARM else "FAIL"
            lines.append(f"  {mark:4}  {name:10}  p = {p:<8.2g}  {finding}")
        return "\n".join(lines + [f"  Allowance was made for rounding to {self.rounding}."] * bool(self.rounding))


def goodness_of_fit(
    draws: ArrayLike,
    f: Any,
    domain: Any = None,
    *,
    log: bool = False,
    discrete: bool = False,
    allow_estimate: bool = False,
    resolution: float | None = None,
) -> Fit:
    """Test whether `draws`, in the order in which they were made, are independent draws from a density.

    Parameters
    ----------
    draws
        At least 50 of them. In d dimensions the last axis holds the coordinates.
    f, domain, log, discrete, allow_estimate
        As for `Sampler`. `f` may also be a sampler, and then `domain` truncates it.
    resolution
        The step to whose multiples the draws of one continuous variable were rounded. Rounding to float32, to decimals
        or to significant digits is recognised without it.

    Examples
    --------
    >>> draws = np.random.default_rng(1).beta(2, 5, 10_000)
    >>> goodness_of_fit(draws, "x*(1-x)^4", (0, 1)).passed
    True
    """
    target = as_sampler(f, domain, log=log, discrete=discrete, allow_estimate=allow_estimate)
    event, discrete = target._plan.domain.event_shape, target._plan.domain.discrete
    if resolution is not None and (
        event or discrete or not (isinstance(resolution, Real) and 0 < resolution < math.inf)
    ):
        raise HatboxError(f"resolution is {resolution!r}, but must be a positive step, for one continuous variable.")
    x = _rows(draws, event)
    # Seeded by the draws, so that the result repeats, and shares no stream with whatever made them.
    rng = np.random.default_rng([zlib.crc32(np.ascontiguousarray(x).data), len(x)])
    with np.errstate(all="ignore"):
        if not np.isfinite(x).all():
            return Fit(len(x), {"support": checks.support(x, ~np.isfinite(np.abs(x).reshape(len(x), -1).max(axis=1)))})
        return _audit_vectors(x, target, rng) if event else _audit_numbers(x, target, resolution, rng)


def _rows(draws: ArrayLike, event: tuple[int, ...]) -> Floats:
    if np.ma.is_masked(draws):
        raise HatboxError("Some of the draws are masked. Pass only the others, as from draws.compressed().")
    x = reals(draws, "draws")
    if x.shape[x.ndim - len(event) :] != event:
        raise HatboxError(f"draws has shape {x.shape}, but its last axis must hold {event[0]} coordinates.")
    x = x.reshape(-1, *event)
    if len(x) < FEWEST_DRAWS:
        raise HatboxError(f"There are {len(x)} draws, and a test needs at least {FEWEST_DRAWS}. Make more.")
    return x


def _audit_numbers(x: Floats, target: Distribution, step: float | None, rng: np.random.Generator) -> Fit:
    u, origins, impossible, rounding = to_uniforms(x, target, step, rng)
    ranks = np.empty((1, len(x)))
    ranks[0, origins] = np.arange(len(x))
    results = {
        "support": checks.support(x, impossible),
        "cdf": checks.largest_distance(u, target),
        "shape": checks.shape(u),
        "histogram": checks.histogram(u, target),
        "tails": checks.tails(u, target),
        "repeats": checks.repeats(u),
        "order": checks.order(ranks),
    }
    return Fit(len(x), results, rounding)


def _audit_vectors(x: Floats, target: Distribution, rng: np.random.Generator) -> Fit:
    """Compare with exact draws, since there is no distribution function."""
    from scipy.stats import rankdata

    exact = target.sample(min(4 * len(x), _MOST_REFERENCE_DRAWS), rng=rng).astype(float)
    discrete = target._plan.domain.discrete
    if (places := None if discrete else decimals(x.ravel())) is not None:
        x, exact = np.round(x, places), np.round(exact, places)
    both, n = np.concatenate([x, exact]), len(x)
    heights, ranks = target._log_normalized(both), rankdata(both, axis=0) / len(both)
    # Ranks keep a heavy tail or a large unit from hiding the other coordinates.
    views = {f"coordinate {i}": column for i, column in enumerate(both.T)}
    mixtures = {f"random direction {i}": ranks @ rng.normal(size=x.shape[1]) for i in range(_DIRECTIONS)}
    results = {
        "support": checks.support(x, (heights[:n] == -np.inf) & (heights[n:] > -np.inf).all()),
        "marginals": checks.two_samples(views, n),
        "joint": checks.two_samples({"the density's own value": heights} | mixtures, n),
        "order": checks.order(rankdata(x.T, axis=1)),
    }
    return Fit(n, results, "" if places is None else f"{places} decimals")
