"""A frame places the coordinates z of the boxes in a chart, y = L @ z + centre, and gives the first boxes."""

from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.bounds.taylor.sweep import Expansion
from hatbox.envelope.boxes import cuts, sides
from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.envelope.boxes.formulas.forms import margins
from hatbox.graph.program import Program
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import LARGEST, matrix_product

# A plane that lies this close above the function at its point counts as a tangent.
_TANGENT = 1e-2


class Frame:
    """A `Landscape`. Without a `placement`, z is y."""

    is_rigorous = True

    def __init__(self, chart: Chart, placement: Floats | None = None) -> None:
        d = len(chart.variables)
        self.chart, self.whitened = chart, placement is not None
        self.placement = np.eye(d, d + 1) if placement is None else placement
        limits = chart.limits if self.whitened and np.isfinite(chart.limits).any() else None
        self.model = TaylorModel(chart.root, chart.variables, placement, limits)
        self.margins: Sequence[TaylorModel] = [
            TaylorModel(each, chart.variables, self.placement) for each in (margins(chart.root) if d > 2 else [])
        ]
        #: How many boxes have had their range enclosed apart, which counts towards the work.
        self.enclosed = 0
        self._outputs = Program(chart.outputs, chart.variables)
        self._inverse = np.linalg.inv(self.placement[:, :-1])
        self.log_span = float(np.log(LARGEST) + np.log(4 * np.abs(self._inverse).sum(axis=1).max()))
        #: The logarithm of the volume in y of a unit cube in z. The matrix is triangular.
        self.log_volume = float(np.log(self.placement.diagonal()).sum())

    @property
    def method(self) -> str:
        return "whitened " * self.whitened + "boxes" + " in transformed coordinates" * (not self.chart.is_plain)

    def expand(self, boxes: Interval, points: Floats) -> Expansion:
        return self.model.expand(boxes, points)

    def enclose(self, boxes: Interval) -> Floats:
        self.enclosed += boxes.shape[-1]
        return self.model.enclose(boxes, self.log_span)

    def overflows(self, boxes: Interval) -> Bools:
        y = matrix_product(np.array([self.placement] * 2), np.concatenate([boxes, np.ones_like(boxes[:, :1])], axis=1))
        low, high = self.chart.limits[..., None]
        x = self._outputs.enclose(*np.clip(y, low, high).swapaxes(0, 1)[:, :, None])
        found: Bools = np.isinf(np.concatenate(x)[:, 0]).sum(axis=0) > 0
        low, high = self.chart.brink[..., None]
        found |= ((y[0] < low) | (y[1] > high)).any(axis=0)
        return found

    def position(self, z: Floats) -> Floats:
        """The user's coordinates of a point."""
        return np.ravel(self._outputs.values(*np.nan_to_num(self.placement @ np.append(z, 1.0))))

    def cover(self) -> tuple[Floats, Floats]:
        """First boxes, and where to expand them: orthants if planes can bound its tails, and shells otherwise."""
        whole = self._whole()
        space = np.inf * np.sign(whole) if self.whitened or self.chart.is_stretched else whole
        edges = cuts.clipped(cuts.orthants(space) if self._has_light_tails(space) else cuts.shells(space), whole)
        if not self.whitened:
            return edges, cuts.middle(*edges)
        zeros = np.zeros_like(edges[0])
        return edges, sides.bell_mean(edges[0], edges[1], zeros, zeros, zeros + 1)

    def _whole(self) -> Floats:
        if not self.whitened:
            return self.chart.limits
        reach = np.abs(self.chart.limits - self.placement[:, -1]).max(axis=0)
        # The factor covers the error of the inverse, as long as that is accurate at all.
        error = np.abs(self._inverse @ self.placement[:, :-1] - np.eye(len(reach))).sum()
        radius = np.fmin(2 * (np.abs(self._inverse) @ reach).max(), np.inf) if error < 1e-3 else np.inf
        return np.outer([-radius, radius], np.ones(len(reach)))

    def _has_light_tails(self, whole: Floats) -> bool:
        """Whether a plane bounds two opposite orthants, as a tangent or with slopes that fall towards each infinity."""
        edges, model = self._opposite_orthants(whole)
        falls = ((edges[1] < np.inf) | (model.slopes[1] < 0)) & ((edges[0] > -np.inf) | (model.slopes[0] > 0))
        allowance = np.inf if falls.all() else _TANGENT
        return bool(np.isfinite(whole).all() or (model.offset[1] < model.value + allowance).all())

    def is_ideal(self) -> bool:
        """Whether the log-density looks concave, and is whitened with nothing in the way. No frame would do better."""
        if not self.whitened or self.margins or not self.holds_bulk():
            return False
        _, model = self._opposite_orthants(np.inf * np.sign(self._whole()))
        return bool((model.offset[1] < model.value + _TANGENT).all())

    def holds_bulk(self) -> bool:
        """Whether the limits lie several standard deviations from the mode."""
        reach = 5 * np.linalg.norm(self.placement[:, :-1], axis=1)
        return bool((np.abs(self.chart.limits - self.placement[:, -1]) > reach).all())

    def _opposite_orthants(self, whole: Floats) -> tuple[Floats, Expansion]:
        centre = np.where(np.isinf(whole).all(axis=0), 0.0, whole)
        edges = np.stack([[centre[0], whole[1]], [whole[0], centre[1]]], axis=-1)
        return edges, self.expand(edges, cuts.middle(*edges))
