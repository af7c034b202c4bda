"""An audit of any array of draws against a density.

In one dimension the distribution function turns right draws into independent uniform numbers. A draw that was rounded,
or is an integer, is first spread at random over all that it stands for. Several checks then look for different faults.
"""

import math
import reprlib
import zlib
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Bools, Floats
from hatbox.distribution import Distribution, reals
from hatbox.errors import HatboxError
from hatbox.quadrature.laws import Integrated
from hatbox.resolution import decimals, find_resolution
from hatbox.sampler import Sampler

#: Right draws fail with at most this probability.
FALSE_ALARM = 1e-3
FEWEST_DRAWS = 50
_LAGS = 10
_WAVES = np.array([2, 6, 16])
_DIRECTIONS = 16
_MOST_REFERENCE_DRAWS = 200_000


class Check(NamedTuple):
    p_value: float
    #: The worst thing that the check saw.
    finding: str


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
    if isinstance(f, Distribution):
        target = f if domain is None else f.truncate(*_pair(domain))
    else:
        target = Sampler(f, domain, log=log, discrete=discrete, allow_estimate=allow_estimate)
    event, discrete = target._plan.domain.event_shape, target._plan.domain.discrete
    if resolution is not None and (
        event or discrete or not (isinstance(resolution, Real) and 0 < resolution < math.inf)
    ):
        raise HatboxError(f"resolution is {resolution!r}, but must be a positive step, for one continuous variable.")
    x = _rows(draws, event)
    # Seeded by the draws, so that the result repeats, and shares no stream with whatever made them.
    rng = np.random.default_rng([zlib.crc32(x.tobytes()), len(x)])
    with np.errstate(all="ignore"):
        if not np.isfinite(x).all():
            return Fit(len(x), {"support": _support(x, ~np.isfinite(np.abs(x).reshape(len(x), -1).max(axis=1)))})
        return _audit_vectors(x, target, rng) if event else _audit_numbers(x, target, resolution, rng)


def _pair(domain: Any) -> tuple[float, float]:
    try:
        low, high = domain
    except (TypeError, ValueError):
        raise HatboxError(f"The domain is {reprlib.repr(domain)}. Give (low, high), or leave it out.") from None
    return low, high


def _rows(draws: ArrayLike, event: tuple[int, ...]) -> Floats:
    x = reals(draws, "draws")
    if x.shape[x.ndim - len(event) :] != event:
        raise HatboxError(f"draws has shape {x.shape}, but its last axis must hold {event[0]} coordinates.")
    x = x.reshape(-1, *event)
    if len(x) < FEWEST_DRAWS:
        raise HatboxError(f"There are {len(x)} draws, and a test needs at least {FEWEST_DRAWS}. Make more.")
    return x


def _audit_numbers(x: Floats, target: Distribution, step: float | None, rng: np.random.Generator) -> Fit:
    law = target._law
    if isinstance(law, Integrated) and not law.table.discrete:
        down, up, rounding = find_resolution(x, step)
        below, upto = law.probabilities(x, False, -down), law.probabilities(x, False, up)
        near = 1e-9 * np.abs(x)
        stray = (upto <= below) & (target.cdf(x + near) <= target.cdf(x - near))
    else:
        below, upto, rounding = target.cdf(x - 1), target.cdf(x), ""
        stray = (upto <= below) | (x != np.floor(x))
    stray[stray] = target._log_normalized(x[stray]) == -np.inf
    u = below + rng.random(len(x)) * (upto - below)
    ordered = np.sort(u)
    checks = {
        "support": _support(x, stray),
        "cdf": _largest_distance(ordered, target),
        "shape": _shape(ordered),
        "histogram": _histogram(ordered, target),
        "tails": _tails(ordered, target),
        "repeats": _repeats(ordered),
        "order": _order(u[:, None]),
    }
    return Fit(len(x), checks, rounding)


def _audit_vectors(x: Floats, target: Distribution, rng: np.random.Generator) -> Fit:
    """Compare with exact draws, since there is no distribution function."""
    from scipy import stats

    exact = target.sample(min(4 * len(x), _MOST_REFERENCE_DRAWS), rng=rng).astype(float)
    discrete = target._plan.domain.discrete
    if (places := None if discrete else decimals(x.ravel())) is not None:
        x, exact = np.round(x, places), np.round(exact, places)
    both, n = np.concatenate([x, exact]), len(x)
    heights, ranks = target._log_normalized(both), stats.rankdata(both, axis=0) / len(both)
    # Ranks keep a heavy tail or a large unit from hiding the other coordinates.
    views = {f"coordinate {i}": column for i, column in enumerate(both.T)}
    mixtures = {f"random direction {i}": ranks @ rng.normal(size=x.shape[1]) for i in range(_DIRECTIONS)}
    checks = {
        "support": _support(x, (heights[:n] == -np.inf) & (heights[n:] > -np.inf).all()),
        "marginals": _two_samples(views, n),
        "joint": _two_samples({"the density's own value": heights} | mixtures, n),
        "order": _order(ranks[:n]),
    }
    return Fit(n, checks, "" if places is None else f"{places} decimals")


def _support(x: Floats, stray: Bools) -> Check:
    if not stray.any():
        return Check(1.0, "every draw is possible")
    return Check(0.0, f"{stray.sum():,} of the draws cannot occur, such as {x[stray][0]} at index {stray.argmax()}")


def _largest_distance(ordered: Floats, target: Distribution) -> Check:
    """Kolmogorov's statistic. Massart's form of the Dvoretzky-Kiefer-Wolfowitz inequality bounds its p-value."""
    n = len(ordered)
    distances = np.abs(ordered - (np.arange(n) + 0.5) / n) + 0.5 / n
    worst = distances.argmax()
    finding = f"off by {distances[worst]:.2g} at x = {target.icdf(ordered[worst]):.5g}"
    return Check(min(2 * math.exp(-2 * n * distances[worst] ** 2), 1.0), finding)


def _shape(u: Floats) -> Check:
    """Neyman's smooth test, in a basis of cosines. It is the quickest to see a broad, shallow fault."""
    from scipy import stats

    n, counts = len(u), _WAVES[len(u) >= 20 * _WAVES]
    amplitudes = np.array([2 * np.cos(np.pi * k * u).mean() for k in range(1, counts[-1] + 1)])
    p = stats.chi2.sf(np.cumsum(n * amplitudes**2 / 2)[counts - 1], counts)
    departure = np.linalg.norm(amplitudes[: counts[p.argmin()]]) / math.sqrt(2)
    return Check(min(float(p.min()) * len(p), 1.0), f"smooth departures from the density of about {departure:.1%}")


def _histogram(ordered: Floats, target: Distribution) -> Check:
    from scipy import stats

    n = len(ordered)
    bins = int(np.clip(2 * n**0.4, 2, n // 25))
    counts = np.diff(np.searchsorted(ordered, np.arange(1, bins) / bins), prepend=0, append=n)
    worst = np.abs(counts - n / bins).argmax()
    low, high = target.icdf(np.array([worst, worst + 1]) / bins)
    finding = f"{counts[worst]:,} draws from {low:.5g} to {high:.5g}, where {n / bins:,.0f} are expected"
    return Check(float(stats.chisquare(counts).pvalue), finding)


def _tails(ordered: Floats, target: Distribution) -> Check:
    """Count the draws in ever smaller tails, down to those that should be empty. The other checks barely see them."""
    from scipy import stats

    n = len(ordered)
    shares = np.append(np.geomspace(0.02, 2 / n, math.ceil(math.log2(1 + n / 100))), [1e-3 / n, 1e-6 / n])
    low, high = np.searchsorted(ordered, shares), n - np.searchsorted(ordered, 1 - shares, side="right")
    counts, chances = np.array([low, high, low + high]), np.array([shares, shares, 2 * shares])
    p = 2 * np.minimum(stats.binom.cdf(counts, n, chances), stats.binom.sf(counts - 1, n, chances))
    side, worst = np.unravel_index(p.argmin(), p.shape)
    below, above = f"below {target.icdf(shares[worst]):.5g}", f"above {target.iccdf(shares[worst]):.5g}"
    place, expected = [below, above, f"{below} or {above}"][side], n * chances[side, worst]
    finding = f"{counts[side, worst]:,} draws {place}, where {expected:.4g} are expected"
    return Check(min(float(p.min()) * p.size, 1.0), finding)


def _repeats(ordered: Floats) -> Check:
    """Draws that all but coincide, as from a grid, a short period or a chain that stays put."""
    from scipy import stats

    n = len(ordered)
    close = max(1 / n**2, 1e-13)
    count, share = np.count_nonzero(np.diff(ordered) < close), -math.expm1(n * math.log1p(-close))
    finding = f"{count:,} draws repeat another, where {(n - 1) * share:.2g} would by chance"
    return Check(float(stats.binom.sf(count - 1, n - 1, share)), finding)


def _order(u: Floats) -> Check:
    """Autocorrelation of each column's ranks, and of their distance from the median. It ignores any other fault."""
    from scipy import stats

    n, lags = len(u), np.arange(1, min(_LAGS, len(u) // 25) + 1)
    centred = stats.rankdata(u, axis=0) - (n + 1) / 2
    series = np.concatenate([centred, np.abs(centred) - np.abs(centred).mean(axis=0)], axis=1)
    series = np.nan_to_num(series / np.sqrt(np.square(series).sum(axis=0)))
    correlations = np.array([np.einsum("ij,ij->j", series[:-lag], series[lag:]) for lag in lags])
    lag, column = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
    worst, kind = correlations[lag, column], "ranks" if column < u.shape[1] else "distances from the median"
    p = 2 * stats.norm.sf(abs(worst + 1 / n) * math.sqrt(n))
    return Check(min(float(p) * correlations.size, 1.0), f"{kind} have a correlation of {worst:.2g} at lag {lags[lag]}")


def _two_samples(views: dict[str, Floats], n: int) -> Check:
    """Smirnov's test on each view, whose first n values are of the draws and the rest of exact ones."""
    from scipy import stats

    tests = {name: stats.ks_2samp(values[:n], values[n:], method="asymp") for name, values in views.items()}
    name = min(tests, key=lambda each: tests[each].pvalue)
    return Check(
        min(float(tests[name].pvalue) * len(tests), 1.0), f"the cdf of {name} is off by {tests[name].statistic:.2g}"
    )
