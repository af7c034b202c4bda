"""The distribution function as a table of polynomials, and its inverse by Newton's method.

Every panel knows the probability on each side of it, so the upper tail is never found by subtraction from 1. A discrete
law is held as a continuous one that has the probability of k on [k, k + 1).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.jit import lean_kernel, step
from hatbox.quadrature import chebyshev
from hatbox.quadrature.chebyshev import TERMS
from hatbox.quadrature.panels import Integrand, Panels

# The columns of a row. The panel runs from t = START to START + WIDTH, as x increases. The share of its MASS that lies
# before z, on a scale of 0 to 1, is z times a polynomial whose coefficients end the row.
_ORIGIN, _DIRECTION, _START, _WIDTH, _MASS, _SHARE = range(6)
# A discrete quantile aims this much short, so that rounding never carries icdf(cdf(k)) on to k + 1.
_NUDGE = 1e-14
_ONE = np.uint64(1)  # an unsigned index needs no test for wrapping around
_BATCH = 2048
_ABREAST = 256  # searches that advance together, so that none waits for memory or for a branch


class Cumulative(NamedTuple):
    rows: Floats
    starts: Floats  # (panels, 3): each begins at x = origin + offset + half of a last, tiny term
    rounded_starts: Floats
    below: Floats  # the probability before each panel
    minus_above: Floats  # and after it, negated so that it increases
    low: float
    high: float
    discrete: bool


def tabulate(
    integrand: Integrand, panels: Panels, log_total: float, outside: Floats, ends: tuple[float, float]
) -> Cumulative:
    """`outside` holds the probabilities before the first panel and after the last."""
    masses = np.exp(panels.log_mass - log_total)
    held = np.flatnonzero(masses > 0)
    masses, (left, right), chart = masses[held], panels.edges[:, held], panels.chart[held]
    origin, direction = integrand.bands.origin[chart], integrand.bands.direction[chart]
    backwards = direction < 0
    start, width = np.where(backwards, right, left), np.where(backwards, left - right, right - left)
    rows = np.empty((len(held), _SHARE + TERMS))
    rows[:, :_SHARE] = np.column_stack([origin, direction, start, width, masses])
    for first in range(0, len(held), _BATCH):
        part = slice(first, first + _BATCH)
        shape = chebyshev.spread(panels.shape[:, held[part]], integrand.step(panels.edges[:, held[part]]))
        shape = np.where(backwards[part], shape * (-1.0) ** np.arange(TERMS)[:, None], shape)
        rows[part, _SHARE:] = chebyshev.powers(shape).T / np.arange(1, TERMS + 1)

    offset = np.where(direction == 0, start, direction * np.exp(np.minimum(start, 0.0)))
    below = np.cumsum(np.append(outside[0], masses[:-1]), dtype=np.longdouble).astype(float)
    above = np.cumsum(np.append(outside[1], masses[:0:-1]), dtype=np.longdouble).astype(float)[::-1]
    # An offset that underflows must still lie after the origin.
    starts = np.column_stack([origin, offset, (direction > 0) * np.nextafter(0, 1)])
    return Cumulative(rows, starts, origin + offset, below, -above, float(ends[0]), float(ends[1]), integrand.discrete)


@step
def _last_below(values: Floats, limit: float) -> int:
    """The index of the last value below a limit, or 0. This search has no branch to mispredict."""
    base, size = 0, len(values)
    while size > 1:
        half = size >> 1
        base += half * (values[base + half] < limit)
        size -= half
    return base


@step
def _begun(starts: Floats, i: int, x: float, gap: float) -> bool:
    return 2 * (x - starts[i, 0] - starts[i, 1]) + gap >= starts[i, 2]  # type: ignore[no-any-return]


@step
def _panel_at(starts: Floats, base: Any, x: float, gap: float) -> Any:
    """The rounded starts give a `base`. That is it, unless another panel begins within a float or a gap of x."""
    size = np.uint64(len(starts)) - base
    if size > _ONE and _begun(starts, base + _ONE, x, gap):
        while size > _ONE:
            half = size >> _ONE
            base += half * np.uint64(_begun(starts, base + half, x, gap))
            size -= half
    return base


@step
def _share(rows: Floats, i: int, z: float) -> tuple[float, float]:
    """The share of a panel's mass that lies before z, and its slope."""
    value = slope = 0.0
    for term in range(TERMS - 1, -1, -1):
        slope = slope * z + value
        value = value * z + rows[i, _SHARE + term]
    return value * z, value + slope * z


@step
def _probability(table: Cumulative, base: Any, x: float, gap: float, upper: bool) -> float:
    """The cdf or ccdf at x + gap / 2, which need not be a float. Beyond the domain, -1 stands for 0."""
    if math.isnan(x):
        return x
    if table.discrete:
        x, gap = np.floor(x), 2.0
    past = x == math.inf or 2 * (x - table.high) + gap >= 2 * table.discrete
    if past or not 2 * (x - table.low) + gap > 0:
        return 1.0 if past != upper else -1.0
    rows, i = table.rows, _panel_at(table.starts, base, x, gap - table.discrete)
    t = x - rows[i, _ORIGIN]
    if rows[i, _DIRECTION]:
        t, gap = np.log(max(rows[i, _DIRECTION] * (2 * t + gap), 0.0)) - math.log(2), 0.0
    z = (t - rows[i, _START] + gap / 2) / rows[i, _WIDTH]
    share = 1.0 if z >= 1 else min(max(_share(rows, i, max(z, 0.0))[0], 0.0), 1.0)
    below: float = table.below[i] + rows[i, _MASS] * share
    above: float = rows[i, _MASS] * (1 - share) - table.minus_above[i]
    wanted, other = (above, below) if upper else (below, above)
    return wanted if wanted <= other else 1 - other


@step
def _solve(table: Cumulative, tail: float, upper: bool) -> tuple[int, float]:
    """The panel, and the z in it, that leave a probability of `tail` on the lower or the upper side."""
    rows = table.rows
    if upper:
        i = _last_below(table.minus_above, -tail)
        i = min(i + (table.minus_above[i] < -tail), len(rows) - 1)
        wanted = 1 - (tail + table.minus_above[i]) / rows[i, _MASS]
    else:
        i = _last_below(table.below, tail)
        wanted = (tail - table.below[i]) / rows[i, _MASS]
    if not 0 < wanted < 1:
        return i, 1.0 if wanted > 0 else 0.0
    # The first guess would be exact to first order if the density were a straight line.
    opening = min(max(rows[i, _SHARE], 0.5), 2.0)
    z, low, high = wanted / (opening + (1 - opening) * wanted), 0.0, 1.0
    for _ in range(60):
        share, slope = _share(rows, i, z)
        change = (wanted - share) / slope
        if abs(change) <= 1e-8 * z:  # what this step leaves is about its square
            return i, min(z + change, 1.0)
        low, high = (z, high) if share < wanted else (low, z)
        z = z + change if low < z + change < high else (low + high) / 2
    return i, z


@step
def _offset(rows: Floats, i: int, z: float, base: float) -> float:
    """x - base at a point of a panel, with more digits than x has."""
    along, shift = rows[i, _WIDTH] * z, rows[i, _ORIGIN] - base
    if rows[i, _DIRECTION]:
        return shift + rows[i, _DIRECTION] * np.exp(rows[i, _START] + along)  # type: ignore[no-any-return]
    return shift + rows[i, _START] + along  # type: ignore[no-any-return]


@step
def _quantile(table: Cumulative, p: float, upper: bool) -> float:
    """The least x whose cdf reaches p or, if `upper`, whose ccdf has fallen to it."""
    if not 0 < p < 1:
        return (table.high if (p == 1) != upper else table.low) if p == 0 or p == 1 else math.nan
    tail, from_above = (1 - p, not upper) if p > 0.5 else (p, upper)
    if table.discrete:
        nudge = _NUDGE * tail + (p > 0.5) * 2.0**-54
        tail += nudge if from_above else -nudge
    rows, (i, z) = table.rows, _solve(table, tail, from_above)
    if table.discrete:
        return rows[i, _START] + max(np.ceil(rows[i, _WIDTH] * z) - 1, 0.0)  # type: ignore[no-any-return]
    x: float = rows[i, _ORIGIN] + _offset(rows, i, z, rows[i, _ORIGIN])
    return min(max(x, table.low), table.high)


@lean_kernel
def fill_probabilities(table: Cumulative, x: Floats, gaps: Floats | None, upper: bool, out: Floats) -> float:
    """Return the least of them at a point inside the domain."""
    starts, found, least = table.rounded_starts, out.view(np.uint64), 1.0
    for first in range(0, len(x), _ABREAST):
        batch = range(np.uint64(first), np.uint64(min(first + _ABREAST, len(x))))
        for n in batch:
            found[n] = 0
        size = np.uint64(len(starts))
        while size > _ONE:
            half = size >> _ONE
            for n in batch:
                limit = x[n] if gaps is None else x[n] - abs(gaps[n])
                found[n] += half * np.uint64(starts[found[n] + half] < limit)
            size -= half
        for n in batch:
            p = _probability(table, found[n], x[n], 0.0 if gaps is None else gaps[n], upper)
            out[n], least = 0.0 if p < 0 else p, p if 0 <= p < least else least
    return least


@lean_kernel
def solve_missing(table: Cumulative, p: Floats, upper: bool, out: Floats) -> float:
    """Replace each NaN in `out` by the quantile of its p. Return the least positive p among them."""
    least = 1.0
    for n in range(len(p)):
        if math.isnan(out[n]):
            out[n], least = _quantile(table, p[n], upper), p[n] if 0 < p[n] < least else least
    return least


@lean_kernel
def fill_offsets(table: Cumulative, u: Floats, base: Floats, out: Floats) -> None:
    """Quantiles of the continuous law, each as its distance from a nearby `base`."""
    for n in range(len(u)):
        i, z = _solve(table, min(u[n], 1 - u[n]), u[n] > 0.5)
        out[n] = _offset(table.rows, i, z, base[n])
