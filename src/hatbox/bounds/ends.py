"""The mass that cells of floats cannot cover: beyond the largest number, and in the sliver beside a pole.

Let g(s) be the log-density of s = log|t|. If g falls at a rate of at least r > 0 all the way out from a point, the
mass out there is at most exp(g) / r. If it never falls, the integral diverges. Where intervals can show neither,
the mass is estimated from a few points.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.charts import Chart
from hatbox.errors import HatboxError
from hatbox.intervals import arithmetic as iv

# Distances in s. The last of them reaches x = exp(1e6).
_PROBES = np.array([0, 1, 3, 10, 30, 100, 300, 1e3, 1e4, 1e5, 1e6])


class End(NamedTuple):
    """All the points t = direction * exp(s) of a chart, for s from `start` to ``outward * inf``."""

    direction: float
    start: float
    outward: float

    def place(self, origin: float) -> str:
        return f"x = {self.direction * np.inf if self.outward > 0 else origin:.17g}"


class Remainder(NamedTuple):
    """An upper bound on the mass of an end or, if not `proven`, an estimate."""

    log_mass: float
    proven: bool
    place: str


def remainders(chart: Chart, ends: Sequence[End]) -> list[Remainder]:
    """Weigh each end, and refuse a density whose integral diverges at one."""
    if not ends:
        return []
    direction, start, outward = np.array(ends).T
    far = outward * np.inf
    s = iv.span(np.append(start, np.minimum(start, far)), np.append(start, np.maximum(start, far)))
    values, slopes = chart.enclose_logarithmic(np.tile(direction, 2), s, order=1)
    found = []
    for i, end in enumerate(ends):
        place, (least, most) = end.place(chart.origin), values[:, i]
        slowest, fastest = np.sort(-end.outward * slopes[:, len(ends) + i])
        if values[1, len(ends) + i] == -np.inf:
            found.append(Remainder(-np.inf, True, place))
        elif fastest <= 0 and least > -np.inf:
            raise _divergence(end, place, "is not integrable")
        elif slowest > 0 and most < np.inf:
            found.append(Remainder(most - np.log(min(slowest, 1e300)), True, place))
        else:
            s = end.start + end.outward * _PROBES
            (probes,) = chart.enclose_logarithmic(np.full(len(s), end.direction), iv.point(s), order=0)
            found.append(estimate(end, place, _PROBES, probes[1]))
    return found


def estimate(end: End, place: str, distances: Floats, log_densities: Floats) -> Remainder:
    """Integrate the exponential of straight lines through values of g at increasing distances from the start."""
    known = log_densities < np.inf
    if known.sum() < 2:
        return Remainder(np.inf, False, place)
    distances, g = distances[known], np.maximum(log_densities[known], -1e300)
    if g[-1] >= g[0] - 1e-6 and g[0] > -1e300:
        raise _divergence(end, place, "does not appear to be integrable")
    fall = np.maximum(np.abs(np.diff(g)), 1e-300)
    stretches = np.maximum(g[:-1], g[1:]) + np.log(np.diff(distances) * -np.expm1(-fall) / fall)
    rest = g[-1] + np.log(distances[-1] / max(g[0] - g[-1], 1e-6))
    return Remainder(float(np.logaddexp.reduce(np.append(stretches, rest))), False, place)


def _divergence(end: End, place: str, verdict: str) -> HatboxError:
    cause = "falls no faster than 1/|x|" if end.outward > 0 else "grows at least as fast as 1/distance"
    return HatboxError(
        f"The density {verdict}: towards {place} it {cause}, so its integral diverges. "
        "Check the formula, or keep the domain away from there."
    )
