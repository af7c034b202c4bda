"""The steps of a branch and bound that shows a function to be low, on boxes that may reach to the end of the floats."""

from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.envelope.boxes import cuts
from hatbox.graph.nodes import Node
from hatbox.intervals.rounding import LARGEST

MOST_ROUNDS = 120
_MOST_BOXES, _MOST_WORK = 30_000, 6 * 10**6
# Further out than this, a Taylor model is not worth its cost.
_FARTHEST_PLANE = 1e6
# Where no side alone is to blame, the longest is cut.
_LEAST_GAIN = 0.03


class Pruner:
    """Given formulas for one function, of which the first is smooth, and the `centre` and `spread` of its units."""

    def __init__(self, formulas: Sequence[Node], variables: Sequence[Node], centre: Floats, spread: Floats) -> None:
        self._models = [TaylorModel(each, variables) for each in formulas]
        self._centre, self._spread = centre[:, None], spread[:, None]
        #: How many boxes may be bounded.
        self.budget = min(_MOST_BOXES, _MOST_WORK // self._models[0].cost)

    def from_units(self, z: Floats) -> Floats:
        return self._centre + self._spread * z

    def in_units(self, y: Floats) -> Floats:
        return np.clip((y - self._centre) / self._spread, -LARGEST, LARGEST)

    def cover(self, limits: Floats) -> Floats:
        shells = self.from_units(cuts.shells(np.full_like(limits, np.inf) * [[-1], [1]]))
        return cuts.clipped(shells, np.clip(limits, -LARGEST, LARGEST))

    def middles(self, boxes: Floats) -> Floats:
        middles = np.where(_is_remote(boxes), cuts.middle(*boxes), self.from_units(cuts.middle(*self.in_units(boxes))))
        return np.clip(middles, *boxes)

    def ranges(self, boxes: Floats, levels: Floats | float = -np.inf) -> Floats:
        lows, highs = np.swapaxes([model.enclose(boxes, enough=levels) for model in self._models], 0, 1)
        return np.array([lows.max(axis=0), highs.min(axis=0)])

    def ceilings(self, boxes: Floats, levels: Floats | float) -> Floats:
        """Upper bounds, with more care where the plain range does not lie below the level."""
        ceilings: Floats = self.ranges(boxes, levels)[1]
        if (doubted := (ceilings >= levels) & (np.abs(boxes) < _FARTHEST_PLANE).all(axis=(0, 1))).any():
            boxes = boxes[..., doubted]
            points = self.middles(boxes)
            ceilings[doubted] = np.fmin(ceilings[doubted], self._models[0].expand(boxes, points).ceiling(boxes, points))
        return ceilings

    def halves(self, boxes: Floats, levels: Floats | float) -> Floats:
        """Cut each across the side whose shrinking to a point would most lower its range, favouring long sides."""
        (d, n), points = boxes.shape[1:], self.middles(boxes)
        shrunk = np.where(np.eye(d, d + 1, dtype=bool)[..., None], points[:, None], boxes[:, :, None])
        levels = np.broadcast_to(levels, (d + 1, n))
        excess = self.ranges(shrunk.reshape(2, d, -1), levels.ravel())[1].reshape(d + 1, n) - levels
        scores = np.log1p(np.log1p(np.clip(excess, 0.0, LARGEST)))
        gains = np.nan_to_num(1 - scores[:-1] / scores[-1])
        lengths = np.log1p(np.ptp(np.arcsinh(np.where(_is_remote(boxes), boxes, self.in_units(boxes))), axis=0))
        axis = np.argmax((gains + _LEAST_GAIN) * lengths, axis=0)
        return cuts.halves(boxes, axis, points[axis, np.arange(n)])


def negative_ceiling(root: Node, variables: Sequence[Node], centre: Floats, limits: Floats) -> float | None:
    """A negative number that `root` exceeds nowhere within the limits, if one is found: about half its maximum."""
    pruner, spent, ceiling = Pruner([root], variables, centre, np.full_like(centre, 1 / 8)), 0, -np.inf
    boxes = pruner.cover(limits)
    for _ in range(MOST_ROUNDS):
        points = pruner.middles(boxes)
        ceiling, spent = max(ceiling, pruner.ranges(np.array([points, points]))[0].max() / 2), spent + boxes.shape[-1]
        if not -np.inf < ceiling < 0 or spent > pruner.budget:
            break
        if not (boxes := boxes[..., ~(pruner.ceilings(boxes, ceiling) <= ceiling)]).size:
            return float(ceiling)
        boxes = pruner.halves(boxes, ceiling)
    return None


def _is_remote(boxes: Floats) -> Bools:
    """Which sides lie so far out that units no longer matter, and might overflow."""
    found: Bools = (boxes[0] > 1e100) | (boxes[1] < -1e100)
    return found
