"""Draws from a Gaussian that is cut to a box, under an exponentially tilted hat.

The method is that of Botev, "The normal law under linear restrictions: simulation and estimation via minimax tilting",
Journal of the Royal Statistical Society B 79 (2017). Measure each coordinate from the frame's origin, in units of the
factor's diagonal, as w. Then ``w[k] = s[k] + z[k]``, where s[k] depends only on the earlier z. A proposal takes each
w[k] in turn from a unit normal with mean ``s[k] + tilt[k]``, cut to its side of the box. If h(s) is the logarithm of
the mass that this cut keeps, density over proposal is

    exp(constant + (slope - tilt) @ z + sum of h(s[k]))

The tilts are such that the linear term is minus the sum of ``h'(0) * s[k]``. Each h is concave, so it lies below its
tangent, and the ratio is greatest where s = 0. A proposal is accepted with the probability exp(-sum of those gaps).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats, Ints
from hatbox.engine.bits import SPARE, philox, unit
from hatbox.engine.budget import MAX_ATTEMPTS, TOO_LOOSE
from hatbox.engine.gaussians.truncated_normal import draw, log_mass, peak
from hatbox.engine.gaussians.whole import SCRATCH, Frame, GaussianSource
from hatbox.engine.product import fill_copies, subkey
from hatbox.engine.source import Counts, Source
from hatbox.errors import EnvelopeError
from hatbox.jit import kernel, lean_kernel

_VIOLATED, _EXHAUSTED = -1, -2
_PILOT_KEY = 0


class Hat(NamedTuple):
    """One entry for each coordinate, in the order and the units of w."""

    low: Floats
    high: Floats
    tilt: Floats
    #: How far the mean of the cut normal lies from its peak, at s = 0.
    offset: Floats
    #: What the hat is raised by, in the logarithm, to cover rounding.
    margin: float


class TiltedSource(Source):
    def __init__(self, frame: Frame, hat: Hat, low: Floats, high: Floats) -> None:
        scale = np.diag(frame.factor).copy()
        self.event_shape, self.support, self.hat = (len(scale),), (low, high), hat
        masses = np.array([log_mass(*each) for each in np.array([hat.tilt, hat.low, hat.high]).T.tolist()])
        peaks = np.clip(hat.tilt, hat.low, hat.high)
        terms = np.concatenate([masses, peaks * (hat.tilt - peaks / 2), np.log(scale), [frame.height, hat.margin]])
        self.log_hat_mass = math.fsum(terms)
        self._rules = (
            frame.factor / scale[:, None],
            np.array([hat.low, hat.high, hat.tilt, hat.offset, masses]).T.copy(),
        )
        self._placing = frame.order, np.array([frame.origin, scale, low[frame.order], high[frame.order]]).T.copy()
        #: The share of proposals that are accepted, as estimated from a fixed sample of them.
        self.acceptance = _pilot(int(np.clip(2e5 / len(scale), 200, 2000)), *self._rules)
        self.cost = len(scale) * (60 + 0.5 * len(scale)) / max(self.acceptance, 1e-12)

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        proposals = 0
        for begin in range(0, len(out), SCRATCH):
            proposals += self.fill_rows(key, start, np.arange(begin, min(begin + SCRATCH, len(out))), out).proposals
        return Counts(proposals, proposals)

    def fill_rows(self, key: int, start: int, rows: Ints, out: Floats) -> Counts:
        """As `fill`, for some rows of `out` only."""
        proposals = _fill(key, start, rows, out, self.hat.margin, *self._rules, *self._placing)
        if proposals == _EXHAUSTED:
            raise EnvelopeError(TOO_LOOSE)
        if proposals == _VIOLATED:
            raise EnvelopeError("Rounding lifted the Gaussian above its hat. Centre and scale the coordinates.")
        return Counts(proposals, proposals)


class ScreenedSource(Source):
    """The first of a few untruncated draws that falls in the box, and a tilted draw if none does.

    Either has the right law, so their mixture has. An untruncated draw is some twenty times as quick.
    """

    def __init__(self, whole: GaussianSource, tilted: TiltedSource, inside: float) -> None:
        """`inside` is an estimate of the share of untruncated draws that fall in the box."""
        self.whole, self.tilted, self.event_shape, self.support = whole, tilted, tilted.event_shape, tilted.support
        each = whole.cost + 2 * self.event_shape[0]
        costs = [tries * each + (1 - inside) ** tries * tilted.cost for tries in range(33)]
        self.tries, self.cost = int(np.argmin(costs)), min(costs)

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        rows = max(SCRATCH // (self.tries * out.shape[1]), 1)
        candidates = np.empty((min(rows, len(out)), self.tries, out.shape[1]))
        missed = np.empty(len(candidates), np.int64)
        proposals = evaluations = 0
        for begin in range(0, len(out), rows):
            part = out[begin : begin + rows]
            fill_copies(self.whole, subkey(key, 0), start + begin, candidates[: len(part)])
            tried, left = _screen(candidates, *self.support, part, missed)
            counts = self.tilted.fill_rows(subkey(key, 1), start + begin, missed[:left], part)
            proposals, evaluations = proposals + tried + counts.proposals, evaluations + counts.evaluations
        return Counts(proposals, evaluations)


@lean_kernel
def _screen(candidates: Floats, low: Floats, high: Floats, out: Floats, missed: Ints) -> tuple[int, int]:
    """List the rows that have no candidate in the box. Returns how many candidates it took, and how many rows."""
    tries, dimension = candidates.shape[1:]
    tried = left = 0
    for i in range(len(out)):
        first = tries
        for t in range(tries - 1, -1, -1):  # all of them, since a branch here could not be predicted
            inside = True
            for k in range(dimension):
                inside &= (candidates[i, t, k] >= low[k]) & (candidates[i, t, k] <= high[k])
            first = t if inside else first
        chosen = min(first, tries - 1)
        for k in range(dimension):
            out[i, k] = candidates[i, chosen, k]
        missed[left] = i
        left += first == tries
        tried += chosen + 1
    return tried, left


@lean_kernel
def _propose(
    key: int, index: int, attempt: int, allowance: float, links: Floats, sides: Floats, w: Floats, z: Floats
) -> float:
    """Fill `w`, and return the sum of the gaps. Stops once that is beyond `allowance`, since no gap is negative."""
    gaps, block = 0.0, 1
    for k in range(len(w)):
        low, high, tilt, offset, mass = sides[k, 0], sides[k, 1], sides[k, 2], sides[k, 3], sides[k, 4]
        s = 0.0
        for j in range(k):
            s += links[k, j] * z[j]
        if s != 0 and (low > -math.inf or high < math.inf):
            before, after = peak(tilt, low, high), peak(tilt + s, low, high)
            within = before == tilt and after == tilt + s
            moved = s if within else after - before
            gaps += mass - log_mass(tilt + s, low, high) + (s - moved) ** 2 / 2 - (tilt - before) * moved + offset * s
            if gaps > allowance:
                break
        w[k], block = draw(tilt + s, low, high, key, index, attempt, block)
        z[k] = w[k] - s
    return gaps


@kernel
def _fill(
    key: int, start: int, rows: Ints, out: Floats, margin: float,
    links: Floats, sides: Floats, order: Ints, places: Floats,
) -> int:  # fmt: skip
    w, z = np.empty(len(order)), np.empty(len(order))
    proposals = 0
    for row in rows:
        for attempt in range(MAX_ATTEMPTS):
            allowance = -math.log(unit(philox(key, start + row, attempt, 1)[0], SPARE)) - margin
            gaps = _propose(key, start + row, attempt, allowance, links, sides, w, z)
            if not gaps >= -margin:
                return _VIOLATED
            if gaps <= allowance:
                proposals += attempt + 1
                break
        else:
            return _EXHAUSTED
        for k in range(len(order)):
            out[row, order[k]] = peak(places[k, 0] + places[k, 1] * w[k], places[k, 2], places[k, 3])
    return proposals


@kernel
def _pilot(n: int, links: Floats, sides: Floats) -> float:
    w, z = np.empty(len(links)), np.empty(len(links))
    total = 0.0
    for index in range(n):
        total += math.exp(-_propose(_PILOT_KEY, index, 0, 700.0, links, sides, w, z))
    return total / n
