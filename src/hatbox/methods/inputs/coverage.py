"""Deciding where a target lives, and checking that a proposal reaches all of it.

A formula comes without a domain: ``x * (1 - x)**4`` is meant for (0, 1), and ``exp(-x**2 / 2)`` for the whole line.
It is taken to live on the proposal's support only if it makes no sense as a density beyond.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.errors import EnvelopeError, HatboxError
from hatbox.intervals.rounding import EPSILON
from hatbox.methods.inputs.proposals import Proposal
from hatbox.methods.inputs.targets import brings_domain, density_of
from hatbox.methods.refusals import missed
from hatbox.plans import find_envelope
from hatbox.tracing.density import Density, is_from_scipy_stats

_DISTANCES = np.unique(np.concatenate([np.geomspace(1e-9, 1e12, 64), np.arange(1, 33) / 8]))
_SAME_HEIGHT = 1.0
_FADED = math.log(1e-3)


def target_for(target: Any, proposal: Proposal, domain: Any, log: bool) -> Density:
    """The target as a density on its whole domain, of the proposal's kind."""
    support = proposal.domain
    assumed = domain is None and not brings_domain(target)
    discrete = support.discrete and not is_from_scipy_stats(target)  # a distribution is of its own kind
    density = density_of(target, support if assumed else domain, log=log, discrete=discrete)
    if (density.domain.event_shape, density.domain.discrete) != (support.event_shape, support.discrete):
        raise HatboxError(
            f"The target is {_kind(density.domain)}, but the proposal is {_kind(support)}. Choose one of the same kind."
        )
    inside = np.median(proposal.draw(0, 15), axis=0).reshape(-1)
    if not assumed:
        inside = np.clip(inside, *np.array(density.domain.sides).T)
    whole = replace(support, sides=((-math.inf, math.inf),) * support.dimension) if assumed else density.domain
    for axis, edge, beyond in uncovered(whole, support):
        points = _probes(inside, axis, edge, beyond, support)
        heights = np.array([_log_height(density, point) for point in points])
        if np.any(heights > -np.inf) and (not assumed or _carries_on(heights, np.abs(points[:, axis] - edge))):
            raise missed(points[np.argmax(heights > -np.inf)], support)
        if assumed and not support.event_shape and np.all(heights == -np.inf):
            _refuse_hidden_mass(density, beyond, support)
    return density


def _kind(domain: Domain) -> str:
    return f"{'discrete' if domain.discrete else 'continuous'}, with draws of shape {domain.event_shape}"


def uncovered(domain: Domain, support: Domain) -> Iterator[tuple[int, float, tuple[float, float]]]:
    """Each stretch of a coordinate that a support leaves out by more than rounding: its axis, its near end, itself."""
    for axis, ((low, high), (first, last)) in enumerate(zip(domain.sides, support.sides, strict=True)):
        below, above = (1, 1) if domain.discrete else _rounding_of_ends(first, last)
        if math.isfinite(first) and low < first - below * (not domain.discrete):
            yield axis, min(first - below, high), (low, min(first - below, high))
        if math.isfinite(last) and high > last + above * (not domain.discrete):
            yield axis, max(last + above, low), (max(last + above, low), high)


def interior(support: Domain) -> list[tuple[float, float]]:
    """The sides of a continuous support, less the rounding of their ends."""
    margins = [_rounding_of_ends(*side) for side in support.sides]
    return [(low + below, high - above) for (low, high), (below, above) in zip(support.sides, margins, strict=True)]


def _rounding_of_ends(low: float, high: float) -> tuple[float, float]:
    """How far each may be off, if it was worked out from a location and a scale."""
    rounding = 16 * EPSILON * max((abs(end) for end in (low, high) if math.isfinite(end)), default=0.0)
    return rounding * (low != 0), rounding * (high != 0)


def overlap(domain: Domain, support: Domain) -> Domain:
    if (common := domain.intersection(support)) is None:
        raise EnvelopeError(f"The proposal, on {support}, misses the whole domain {domain}. Choose one that covers it.")
    return common


def _probes(inside: Floats, axis: int, edge: float, beyond: tuple[float, float], support: Domain) -> Floats:
    """Points on a line that leaves the support, near to its edge first."""
    (low, high), direction = support.sides[axis], 1.0 if beyond[1] > edge else -1.0
    distances = _DISTANCES * (high - low if 0 < high - low < math.inf else max(abs(inside[axis] - edge), 1e-300))
    along = edge + direction * (np.unique(np.floor(distances)) if support.discrete else distances)
    points = np.tile(np.floor(inside) if support.discrete else inside, (len(along), 1))
    points[:, axis] = along
    return points[(beyond[0] <= along) & (along <= beyond[1])]


def _log_height(density: Density, point: Floats) -> float:
    """NaN wherever the function is no density. Beyond its domain it may do anything, including raise."""
    with suppress(HatboxError), np.errstate(all="ignore"):
        (y,) = density.evaluate(point)
        return float(y if density.log else np.log(y))
    return math.nan


def _carries_on(heights: Floats, distances: Floats) -> bool:
    """Whether a formula goes on from the edge and dies away, or is a valid, integrable density all the way out."""
    far = distances > 100 * np.median(distances)
    if np.all(heights < np.inf) and abs(heights[far].max(initial=-np.inf) - heights[~far].max()) < _SAME_HEIGHT:
        return False  # it is periodic, so its zeros are no ends
    ended = ~(heights > heights[0] + _FADED)
    if heights[0] > -np.inf and ended.any() and not np.any(heights[: np.argmax(ended)] == np.inf):
        return True
    masses = heights + np.log(np.maximum(distances, distances[1] * 1e-9))
    return bool(np.all(masses < np.inf) and masses[-4:].max() < masses.max() - 0.5)


def _refuse_hidden_mass(density: Density, beyond: tuple[float, float], support: Domain) -> None:
    """Refuse any mass that can be proven to lie there, though the probes fell beside it or floats lost it."""
    try:
        envelope = find_envelope(Density.of(density.function, beyond, log=density.log, discrete=support.discrete))
    except HatboxError:
        return
    raise missed(envelope.bands.landmarks(5)[0], support)
