"""The mass that cells of floats cannot cover: beyond the largest number, and in the sliver beside a pole.

Let g(s) be the log-density of s = log|t|. If g falls at a rate of at least r > 0 all the way out from a point, the
mass out there is at most exp(g) / r. If it never falls, the integral diverges. Where intervals can show neither,
the mass is estimated from a few points.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.charts import Chart, enclose_logarithmic
from hatbox.errors import HatboxError
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval

# Distances in s, from a start near the limits of float64.
_PROBES = np.array([0, 1, 3, 10, 30, 100, 300, 1e3, 1e4, 1e5, 1e6])
_MODERATE = np.round(np.geomspace(1e9, 1e12, 64))
# Stands for a logarithm of -inf, so that differences are defined.
_NOTHING = -1e300


class DivergenceError(HatboxError):
    """The integral is infinite."""


class End(NamedTuple):
    """All the points t = direction * exp(s) of a chart, for s from `start` to ``outward * inf``."""

    direction: float
    start: float
    outward: float

    def place(self, origin: float) -> str:
        return f"x = {float(self.direction * np.inf if self.outward > 0 else origin)}"


class Remainder(NamedTuple):
    """An upper bound on the mass of an end or, if not `proven`, an estimate."""

    log_mass: float
    proven: bool
    place: str


def remainders(chart: Chart, ends: Sequence[End], log_negligible: float) -> list[Remainder]:
    """Weigh each end, only as closely as it takes to show it negligible. Refuse an integral that diverges at one."""
    direction, start, outward = np.array(ends).T[..., None]
    distances = _PROBES * np.maximum(np.abs(start) / 1000, 1.0)
    probes = start + outward * distances
    # Each end is taken as one unbounded cell, and then at its probes.
    near, far = np.hstack([start, probes]), np.hstack([outward * np.inf, probes])
    s = iv.span(np.minimum(near, far), np.maximum(near, far))
    for enclosures in _closer_enclosures(chart, np.repeat(direction, near.shape[1]), s):
        values, slopes = (y.reshape(2, *near.shape) for y in enclosures)
        found = [_bound(end, chart.origin, values[:, i], slopes[:, i, 0]) for i, end in enumerate(ends)]
        if all(each and each.log_mass <= log_negligible for each in found):
            break
    for i, end in enumerate(ends):
        if not found[i]:
            _refuse_level_oscillation(chart, end, values[1, i, 1:])
    return [
        found[i] or estimate(end, end.place(chart.origin), distances[i], values[:, i, 1:]) for i, end in enumerate(ends)
    ]


def _closer_enclosures(chart: Chart, directions: Floats, s: Interval) -> Iterator[Sequence[Floats]]:
    """Enclose g and its slope, in ways that are ever closer and ever more costly."""
    t = iv.multiply(iv.point(directions), elementary.exp(s))
    if s.min() > 0:  # the plain slope will do for a tail that falls exponentially
        log_f, slope = chart.programs.up_to(1).enclose(t)
        yield iv.add(log_f, s), iv.add(iv.multiply(t, slope), iv.ONE)
    log_f, slope = chart.programs.log_slope.enclose(t)
    slope = iv.add(slope, iv.ONE)
    yield iv.add(log_f, s), slope
    if not iv.holds_zero(slope).any():
        yield *enclose_logarithmic(chart, directions, s, order=0), slope
    yield enclose_logarithmic(chart, directions, s, order=1)


def _bound(end: End, origin: float, values: Floats, slope: Floats) -> Remainder | None:
    """The mass of an end, if it follows from enclosures of g, throughout and at the start, and of its slope."""
    place, (least, most) = end.place(origin), values[:, 1].tolist()
    slowest, fastest = sorted((-end.outward * slope).tolist())
    if values[1, 0] == -np.inf:
        return Remainder(-np.inf, True, place)
    if fastest <= 0 and least > -np.inf:
        raise _divergence(end, place, "is not integrable")
    return Remainder(most - math.log(min(slowest, 1e300)), True, place) if slowest > 0 and most < np.inf else None


def _refuse_level_oscillation(chart: Chart, end: End, ceilings: Floats) -> None:
    """A bound on g that stays level may come of rounding, but not if g reaches it where floats still follow a phase."""
    if np.ptp(ceilings) < 1:
        t = end.direction * _MODERATE**end.outward
        least, most = chart.enclose(iv.point(t))[0] + np.log(np.abs(t)) - ceilings[-1]
        if np.mean((most - least < 0.1) & (np.abs(most) < 2)) > 0.2:
            raise _divergence(end, end.place(chart.origin), "does not appear to be integrable")


def estimate(end: End, place: str, distances: Floats, enclosures: Floats) -> Remainder:
    """Integrate the exponential of straight lines through upper bounds on g, at increasing distances from the start."""
    known = enclosures[1] < np.inf
    if not known[0]:
        return Remainder(np.inf, False, place)
    distances, (least, most) = distances[known], np.maximum(enclosures[:, known], _NOTHING)
    if most.max() == _NOTHING:
        return Remainder(-np.inf, False, place)
    if len(most) < 2 or (most[-1] > _NOTHING and _falls_too_slowly(abs(end.start) + distances, most)):
        if len(most) > 1 and least[-1] > most[-1] - 1:
            raise _divergence(end, place, "does not appear to be integrable")
        # Oscillation or rounding hides the trend. Suppose that g stays level over as many decades again as floats have.
        return Remainder(most[0] + math.log(1000), False, place)
    fall = np.maximum(np.abs(np.diff(most)), 1e-300)
    stretches = np.maximum(most[:-1], most[1:]) + np.log(np.diff(distances) * -np.expm1(-fall) / fall)
    rest = most[-1] + np.log(distances[-1] / fall[-1])
    return Remainder(float(np.logaddexp.reduce(np.append(stretches, rest))), False, place)


def _falls_too_slowly(s: Floats, g: Floats) -> bool:
    """Whether exp(g) ends level or rising, or steadily falls no faster than 1/s, as for ``1 / (x * log(x))``."""
    if g[-1] >= g[-2] - 1e-6:
        return True
    powers = -np.diff(g[-3:]) / np.diff(np.log(s[-3:]))
    return len(powers) == 2 and bool(powers[1] < min(1.001, 1.1 * powers[0]))


def _divergence(end: End, place: str, verdict: str) -> HatboxError:
    cause = "falls no faster than 1/|x|" if end.outward > 0 else "grows at least as fast as 1/distance"
    return DivergenceError(
        f"The density {verdict}: towards {place} it {cause}, so its integral diverges. "
        "Check the formula, or keep the domain away from there."
    )
