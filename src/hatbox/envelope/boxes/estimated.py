"""Boxes for a black box, estimated from its values and checked at every later evaluation.

Each box is probed at its corners, the centres of its faces, and its own centre. Hat and squeeze are a plane through
those values, moved by several times the largest departure seen. A feature between all the probes is missed.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.bounds.taylor.sweep import Expansion
from hatbox.bounds.validity import negative_at
from hatbox.envelope.boxes.partition import Partition
from hatbox.envelope.boxes.validity import describe
from hatbox.errors import EnvelopeError, HatboxError
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.progress import Progress

MAX_DIMENSION = 4
MOST_EVALUATIONS = 300_000
_FIRST_BOXES = 256
_GOAL = 0.03
_SAFETY = 2.0
# In the logarithm. It allows for the noise of a solver inside the function.
_LEAST_MARGIN = 2e-3


class BlackBox:
    """A `Landscape` and a `Judge`, for a function of the rows of an array on a finite domain."""

    cost, log_span, is_rigorous = 1e5, np.inf, False
    margins: Sequence[TaylorModel] = ()

    def __init__(self, function: Callable[[Floats], Floats], limits: Floats, is_log: bool) -> None:
        self.function, self.limits, self.is_log = function, limits, is_log
        d = limits.shape[1]
        corners = np.array(list(itertools.product([-1.0, 1.0], repeat=d)))
        self.stencil = np.concatenate([np.zeros((1, d)), np.eye(d), -np.eye(d), corners])

    def log_density(self, points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            y = self.function(points)
            if not self.is_log:
                if (negative := y < -1e-12 * np.max(y, initial=0.0, where=np.isfinite(y))).any():
                    raise negative_at(describe(points[negative][0]))
                y = np.log(np.maximum(y, 0.0))
        if (bad := ~(y < np.inf)).any():
            raise HatboxError(
                f"The density is {'undefined (NaN)' if np.isnan(y[bad][0]) else '+inf'} at "
                f"{describe(points[bad][0])}. Narrow the domain, or give the function a value there."
            )
        return y

    def expand(self, boxes: Interval, points: Floats) -> Expansion:
        centre, radius, d = boxes.mean(axis=0), (boxes[1] - boxes[0]) / 2, len(points)
        y = self._probe(centre + self.stencil[..., None] * radius)
        top, whole = y.max(axis=0), np.isfinite(y).all(axis=0)
        rise = np.where(whole, (y[1 : d + 1] - y[d + 1 : 2 * d + 1]) / 2, 0.0)
        rest = y - np.einsum("pd,dn->pn", self.stencil, rise)
        spread = np.where(whole, np.ptp(rest, axis=0), 0.0)
        margin = _SAFETY * spread + _LEAST_MARGIN
        at_point = (rise / radius * (points - centre)).sum(axis=0)
        offset = np.array([rest.min(axis=0) - margin, rest.max(axis=0) + margin]) + at_point
        # Beside a zero the logarithm is far from a plane. The hat is level, and higher where the probes disagree.
        variation = top - np.min(y, axis=0, initial=np.inf, where=y > -np.inf)
        doubt = np.where(np.isfinite(y).sum(axis=0) > 2, np.clip(variation, 0.0, 3.0), 3.0)
        level = np.array([np.full_like(top, -np.inf), top + np.log1p(_SAFETY) + doubt])
        bends = np.abs(y[1 : d + 1] + y[d + 1 : 2 * d + 1] - 2 * y[0])
        widths = radius / np.ptp(self.limits, axis=0)[:, None]
        blame = np.where(whole, bends / bends.max(axis=0).clip(1e-9), 0.0) + widths / widths.max(axis=0) / 3
        slack = np.where(whole, np.minimum(margin + spread, 3.0), 1.0) * blame / blame.sum(axis=0)
        slopes, zeros = np.array([rise / radius] * 2), np.zeros_like(rise)
        return Expansion(level, np.where(whole, offset, level), slopes, zeros, y[0] + at_point, zeros, slack)

    def _probe(self, points: Floats) -> Floats:
        """Evaluate each distinct point once, and just inside the domain, on whose ends a formula may be 0/0."""
        inset = np.ptp(self.limits, axis=0) * 1e-9
        rows = np.clip(
            points.transpose(0, 2, 1).reshape(-1, len(inset)), self.limits[0] + inset, self.limits[1] - inset
        )
        distinct, index = np.unique(rows, axis=0, return_inverse=True)
        return self.log_density(distinct)[index].reshape(len(points), -1)

    def enclose(self, boxes: Interval) -> Floats:
        return np.repeat(iv.ENTIRE[:, 0], boxes.shape[-1], axis=1)

    def overflows(self, boxes: Interval) -> Bools:
        return np.zeros(boxes.shape[-1], bool)

    def reaches(self, points: Floats, heights: Floats) -> Bools:
        y, (height, hat, squeeze) = self.log_density(np.clip(points, *self.limits)), heights.T
        if (violated := (y > hat) | (y < squeeze)).any():
            i = np.argmax(violated)
            raise EnvelopeError(
                f"The estimated envelope is violated at {describe(points[i])}, where the density is "
                f"{np.exp(min(y[i] - hat[i], 700)):.6g} times the hat, so no draws are returned. The function is noisy "
                "or has a narrow feature there: narrow the domain, or write it in a form that can be traced."
            )
        reached: Bools = height < y
        return reached


def estimate_partition(box: BlackBox) -> Partition:
    d = box.limits.shape[1]
    ticks = np.linspace(box.limits[0], box.limits[1], round(_FIRST_BOXES ** (1 / d)) + 1)
    index = np.indices((len(ticks) - 1,) * d).reshape(d, -1)
    edges = np.array([np.take_along_axis(ticks.T, index + end, axis=1) for end in (0, 1)])
    budget = MOST_EVALUATIONS // len(box.stencil)
    with Progress(budget, "boxes") as progress:
        partition = Partition(box, edges, edges.mean(axis=0), overhead=16)
        partition.refine(
            lambda each: each.waste < _GOAL or each.spent > budget, lambda _: progress.update(partition.spent)
        )
    return partition
