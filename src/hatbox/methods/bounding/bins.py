"""Quick tests of heights against a curve, by proven bounds on a grid of bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats
from hatbox.bounds.lines import trapezoids
from hatbox.envelope.envelope import Envelope
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST
from hatbox.jit import lean_kernel
from hatbox.methods.bounding.curves import Curve

NANOSECONDS_PER_OPERATION = 2.0
_ACCEPTED, _UNDECIDED = 1, 2
_MOST_BINS, _FEWEST_BINS, _BINS_WORK = 2048, 128, 1_000_000
_SLACK = 1e-12
# The columns of a bin. The curve lies between two lines of one SLOPE, whose heights at x = FIRST are given.
_FIRST, _SLOPE, _UNDER, _OVER = range(4)


class BinnedTest:
    """Tests heights against ``exp(curve - log_unit)``. The bins settle nearly all of them.

    The bins are even in ``z / (1 + |z|)``, where z is x in units of the density's own spread, so they cover the line.
    """

    def __init__(self, curve: Curve, log_unit: float) -> None:
        self.curve, self.log_unit = curve, log_unit
        self.centre, spread = _centre_and_spread(curve.envelope)
        self.scale = 1 / max(spread, 1e-300)
        count = int(np.clip(_BINS_WORK // max(curve.cost, 1), _FEWEST_BINS, _MOST_BINS))
        with np.errstate(all="ignore"):
            bins = self._bounded(self._edges(count))
        self.bins = np.append(bins, bins[-1:], axis=0)  # z / (1 + |z|) may round to 1
        #: The rough time of one test, in nanoseconds.
        self.cost = 2 + NANOSECONDS_PER_OPERATION * curve.cost * (10 / count) ** 2

    def _edges(self, count: int) -> Floats:
        """The first and last point of each bin. Bins overlap a little, by more than rounding can move a point."""
        marks = np.linspace(-1, 1, count + 1)
        squashed = np.clip([marks[:-1] - _SLACK, marks[1:] + _SLACK], -1, 1)
        edges = iv.blur((self.centre + squashed / (1 - np.abs(squashed)) / self.scale)[:, None], 4)[:, 0]
        return np.sort([np.ceil(edges[0]), np.floor(edges[1])], axis=0) if self.curve.discrete else edges

    def _bounded(self, edges: Floats) -> Floats:
        low, high = np.clip(np.array(self.curve.side, float), -LARGEST, LARGEST)
        met = (edges[1] >= low) & (edges[0] <= high)  # the other bins reject everything
        points = np.clip(edges[:, met], low, high)
        width, whole = points[1] - points[0], (points == edges[:, met]).all(axis=0)
        hat, squeeze = np.exp(np.array(trapezoids(self.curve.chart.survey(points), width)) - self.log_unit)
        slope = (hat[1] - hat[0]) / width
        slope = np.where(whole & np.isfinite(slope), slope, 0.0)
        rise = np.where(slope == 0, 0.0, slope * width)
        under = np.minimum(squeeze[0], squeeze[1] - rise) - _SLACK * (squeeze.max(axis=0) + np.abs(rise))
        over = np.maximum(hat[0], hat[1] - rise) + _SLACK * hat.max(axis=0)
        bins = np.zeros((len(met), 4))
        bins[met] = np.column_stack([points[0], slope, np.where(whole, under, 0.0), over])
        return bins

    def __call__(self, x: NDArray[Any], heights: Floats) -> tuple[Bools, int]:
        """Where the heights lie under the curve, and how many evaluations it took to tell."""
        index, verdicts = np.empty(len(x), np.uint16), np.empty(len(x), np.uint8)
        if evaluations := _sort_out(x, heights, self.centre, self.scale, self.bins, index, verdicts):
            (unsure,) = (verdicts == _UNDECIDED).nonzero()
            verdicts[unsure] = self._evaluate(x[unsure].astype(float, copy=False), heights[unsure])
        return verdicts.view(bool), evaluations

    @np.errstate(all="ignore")
    def _evaluate(self, x: Floats, heights: Floats) -> Bools:
        low, high = self.curve.side
        under: Bools = (max(low, -LARGEST) <= x) & (x <= min(high, LARGEST))
        under[under] = np.log(heights[under]) + self.log_unit < self.curve.values(x[under])
        return under


def _centre_and_spread(envelope: Envelope) -> tuple[float, float]:
    """Roughly the median, and half the width of the middle four fifths of the mass."""
    bands = envelope.bands
    cells = np.arange(len(bands.left))
    x = bands.positions(cells, bands.left / 2 + bands.right / 2)
    low, centre, high = np.quantile(x, [0.1, 0.5, 0.9], weights=bands.hat_masses, method="inverted_cdf").tolist()
    return centre, max(high / 2 - low / 2, 1e-12 * abs(centre), float(bands.discrete))


@lean_kernel
def _sort_out(x: Any, heights: Floats, centre: float, scale: float, bins: Floats, index: Any, verdicts: Any) -> int:
    half, undecided = (len(bins) - 1) / 2, 0
    for i in range(len(x)):  # in a loop of its own, which the compiler can vectorise
        z = min(max((x[i] - centre) * scale, -1e300), 1e300)
        index[i] = np.int32((z / (1 + abs(z)) + 1) * half)
    for i in range(len(x)):
        k = index[i]
        level = heights[i] - bins[k, _SLOPE] * (x[i] - bins[k, _FIRST])
        under, over = level < bins[k, _UNDER], level >= bins[k, _OVER]
        unsure = 1 - under - over
        verdicts[i] = under * _ACCEPTED + unsure * _UNDECIDED
        undecided += unsure
    return undecided
