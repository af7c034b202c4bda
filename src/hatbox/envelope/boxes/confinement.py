"""Confining a chart to a box around its mass, by proving that next to none lies outside.

Far from the mass a crude bound will do, but only the chart's own axes give one: whitening would mix a location of 1e300
into the logarithm of a scale. So the far field is ruled out first, and any frame may then serve for the rest.
"""

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.envelope.boxes import cuts
from hatbox.envelope.boxes.charts import Chart
from hatbox.envelope.boxes.majorants import majorant
from hatbox.envelope.refinement import log_sum
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST

# A box is ruled out if it holds this much less than the bulk does, in the logarithm.
_LOG_NEGLIGIBLE = -45.0
# Boxes are left alone within so many standard deviations, and so many times the distance of any mass that is found.
_NEAR, _ROOM = 32.0, 2.0
_MOST_BOXES, _MOST_WORK, _MOST_ROUNDS = 40_000, 10**7, 120
# Further out than this, a Taylor model is not worth its cost.
_FARTHEST_PLANE = 1e6
# Where no side alone is to blame, the longest is cut.
_LEAST_GAIN = 0.03


def confined(chart: Chart, placement: Floats) -> Chart:
    """The chart within narrower limits, given the `placement` of a bell that resembles its density."""
    field = _FarField(chart, placement)
    whole = np.clip(chart.limits, -LARGEST, LARGEST)[..., None]
    live = np.clip(field.from_units(cuts.shells(np.inf * np.sign(whole[..., 0]))), *whole)
    live = live[..., (live[0] < live[1]).all(axis=0)]
    kept, log_outside, spent = [], chart.log_outside, 0
    for _ in range(_MOST_ROUNDS):
        near = field.is_near(live)
        kept.append(live[..., near])
        live = live[..., ~near]
        spent += live.shape[-1]
        if not live.size or spent > min(_MOST_BOXES, _MOST_WORK // field.cost):
            break
        masses = field.log_masses(live)
        negligible = masses < field.least_mass
        log_outside = float(np.logaddexp(log_outside, log_sum(masses[negligible])))
        live = live[..., ~negligible]
        live = field.halves(live) if live.size else live
    rest = np.concatenate([*kept, live], axis=-1)
    hull = np.array([rest[0].min(axis=-1), rest[1].max(axis=-1)])
    return chart._replace(limits=np.where(hull == whole[..., 0], chart.limits, hull), log_outside=log_outside)


class _FarField:
    """Crude bounds on boxes of shape (2, d, boxes). Its units are standard deviations from the mode."""

    def __init__(self, chart: Chart, placement: Floats) -> None:
        self._mode, self._spread = placement[:, -1:], np.linalg.norm(placement[:, :-1], axis=1, keepdims=True)
        self._model = TaylorModel(chart.root, chart.variables)
        self._majorant = TaylorModel(majorant(chart, placement[:, -1]), chart.variables)
        self._program, self.cost = Program([chart.root], chart.variables), self._model.cost
        #: The log-density, and the logarithm of the mass, that are negligible.
        self._least_value = self._program.values(*self._mode)[0].item() + _LOG_NEGLIGIBLE
        self.least_mass = self._least_value + np.log(placement.diagonal()).sum()
        self._near = np.outer([-_NEAR, _NEAR], np.ones(len(placement)))

    def from_units(self, z: Floats) -> Floats:
        return self._mode + self._spread * z

    def is_near(self, boxes: Floats) -> Bools:
        low, high = self.from_units(self._near[..., None])
        found: Bools = ((low <= boxes[0]) & (boxes[1] <= high)).all(axis=0)
        return found

    def log_masses(self, boxes: Floats) -> Floats:
        log_volumes = _log_volumes(boxes)
        masses = self._ceilings(boxes) + log_volumes
        if (doubted := (masses >= self.least_mass) & (np.abs(boxes) < _FARTHEST_PLANE).all(axis=(0, 1))).any():
            boxes = boxes[..., doubted]
            points = self._middles(boxes)
            planes = self._model.expand(boxes, points).ceiling(boxes, points)
            masses[doubted] = np.fmin(masses[doubted], planes + log_volumes[doubted])
        return masses

    def halves(self, boxes: Floats) -> Floats:
        """Cut each across the side whose shrinking to a point would most lower its bound, favouring long sides."""
        (d, n), points = boxes.shape[1:], self._middles(boxes)
        self._make_room(points)
        shrunk = np.where(np.eye(d, d + 1, dtype=bool)[..., None], points[:, None], boxes[:, :, None])
        excess = self._ceilings(shrunk.reshape(2, d, -1)).reshape(d + 1, n) + _log_volumes(boxes) - self.least_mass
        scores = np.log1p(np.log1p(np.clip(excess, 0.0, LARGEST)))
        gains = np.nan_to_num(1 - scores[:-1] / scores[-1])
        lengths = np.log1p(np.ptp(np.arcsinh(self._in_units(boxes)), axis=0))
        axis = np.argmax((gains + _LEAST_GAIN) * lengths, axis=0)
        return cuts.halves(boxes, axis, points[axis, np.arange(n)])

    def _in_units(self, y: Floats) -> Floats:
        return np.clip((y - self._mode) / self._spread, -LARGEST, LARGEST)

    def _middles(self, boxes: Floats) -> Floats:
        return np.clip(self.from_units(cuts.middle(*self._in_units(boxes))), *boxes)

    def _ceilings(self, boxes: Floats) -> Floats:
        found: Floats = np.fmin(self._model.enclose(boxes)[1], self._majorant.enclose(boxes)[1])
        return found

    def _make_room(self, points: Floats) -> None:
        """Count as near whichever points have mass."""
        least = self._program.enclose(*map(iv.point, points))[0][0, 0]
        z = _ROOM * self._in_units(points[:, least > self._least_value])
        self._near = np.array([np.c_[z, self._near[0]].min(axis=1), np.c_[z, self._near[1]].max(axis=1)])


def _log_volumes(boxes: Floats) -> Floats:
    found: Floats = np.log(boxes[1] / 2 - boxes[0] / 2).sum(axis=0) + boxes.shape[1] * np.log(2)
    return found
