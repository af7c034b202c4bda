"""The mass that cells of floats cannot cover: beyond the largest number, and in the sliver beside a pole.

Let g(s) be the log-density of s = log|t|. If g falls at a rate of at least r > 0 all the way out from a point, the
mass out there is at most exp(g) / r. If it never falls, the integral diverges. Where intervals can show neither,
the mass is estimated from a few points.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.charts import Chart
from hatbox.errors import HatboxError
from hatbox.intervals import arithmetic as iv

# Distances in s, from a start near the limits of float64.
_PROBES = np.array([0, 1, 3, 10, 30, 100, 300, 1e3, 1e4, 1e5, 1e6])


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
    found: dict[End, Remainder] = {}
    for wide in False, True:
        if pending := [end for end in ends if end not in found or found[end].log_mass > log_negligible]:
            found |= _weigh(chart, pending, wide)
    return [found[end] for end in ends]


def _weigh(chart: Chart, ends: Sequence[End], wide: bool) -> dict[End, Remainder]:
    """Evaluate each end as one unbounded cell, and at its start. Wide intervals can probe further out as well."""
    direction, start, outward = np.array(ends).T[..., None]
    distances = (_PROBES if wide else _PROBES[:1]) * np.maximum(np.abs(start) / 1000, 1.0)
    points = start + outward * distances
    near, far = np.hstack([start, points]), np.hstack([outward * np.inf, points])
    s = iv.span(np.minimum(near, far), np.maximum(near, far))
    enclosures = chart.enclose_logarithmic(np.repeat(direction, near.shape[1]), s, 1, wide)
    values, slopes = (y.reshape(2, *near.shape) for y in enclosures)
    found = {}
    for i, end in enumerate(ends):
        place, (least, most) = end.place(chart.origin), values[:, i, 1].tolist()
        slowest, fastest = sorted((-end.outward * slopes[:, i, 0]).tolist())
        if values[1, i, 0] == -np.inf:
            found[end] = Remainder(-np.inf, True, place)
        elif fastest <= 0 and least > -np.inf:
            raise _divergence(end, place, "is not integrable")
        elif slowest > 0 and most < np.inf:
            found[end] = Remainder(most - math.log(min(slowest, 1e300)), True, place)
        elif wide:
            found[end] = estimate(end, place, distances[i], values[:, i, 1:])
    return found


def estimate(end: End, place: str, distances: Floats, enclosures: Floats) -> Remainder:
    """Integrate the exponential of straight lines through upper bounds on g, at increasing distances from the start."""
    known = enclosures[1] < np.inf
    if not known[0]:
        return Remainder(np.inf, False, place)
    distances, (least, most) = distances[known], np.maximum(enclosures[:, known], -1e300)
    if most.max() == -1e300:
        return Remainder(-np.inf, False, place)
    if len(most) < 2 or (most[-1] > -1e300 and most[-1] >= most[-2] - 1e-6):
        if len(most) > 1 and least[-1] > most[-1] - 1:
            raise _divergence(end, place, "does not appear to be integrable")
        # Oscillation or rounding hides the trend. Suppose that g stays level over as many decades again as floats have.
        return Remainder(most[0] + math.log(1000), False, place)
    fall = np.maximum(np.abs(np.diff(most)), 1e-300)
    stretches = np.maximum(most[:-1], most[1:]) + np.log(np.diff(distances) * -np.expm1(-fall) / fall)
    rest = most[-1] + np.log(distances[-1] / fall[-1])
    return Remainder(float(np.logaddexp.reduce(np.append(stretches, rest))), False, place)


def _divergence(end: End, place: str, verdict: str) -> HatboxError:
    cause = "falls no faster than 1/|x|" if end.outward > 0 else "grows at least as fast as 1/distance"
    return DivergenceError(
        f"The density {verdict}: towards {place} it {cause}, so its integral diverges. "
        "Check the formula, or keep the domain away from there."
    )
