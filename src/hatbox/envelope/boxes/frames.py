"""Coordinates in which boxes fit a density.

A chart maps coordinates y to the user's x, and may stretch the ends of a side out to infinity, which turns poles and
heavy tails into exponential tails. A frame places the boxes' own coordinates z in a chart: y = L @ z + centre.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.taylor import Expansion, TaylorModel
from hatbox.envelope.boxes import tilts
from hatbox.envelope.boxes.forms import taylor_form
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node, constant, substitute
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import LARGEST, matrix_product

# Shells this thin still show that a tail as heavy as Cauchy's has next to no mass, in up to six dimensions.
_RADII = np.append(2.0 ** np.array([3, 5, 8, 12]), 2.0 ** np.geomspace(16, 1000, 36).round())


class Chart(NamedTuple):
    """A log-density of `variables`, which lie within `limits`, and the user's coordinates in terms of them."""

    root: Node
    variables: tuple[Node, ...]
    limits: Floats  # (2, d)
    outputs: tuple[Node, ...]

    @classmethod
    def plain(cls, root: Node, variables: Sequence[Node], limits: Floats, *, is_log: bool) -> "Chart":
        form = taylor_form(root, ranges_within(variables, limits), is_log=is_log)
        return cls(form, tuple(variables), limits, tuple(variables))

    def stretched(self) -> "Chart":
        """The chart in which each finite end of a side lies at infinity."""
        maps = [_stretch(y, *side) for y, side in zip(self.variables, self.limits.T.tolist(), strict=True)]
        new = {y: x for y, (x, _) in zip(self.variables, maps, strict=True)}
        limits = np.full_like(self.limits, np.inf) * [[-1], [1]]
        root = substitute(self.root, new) + sum(log_slope for _, log_slope in maps)
        chart = Chart.plain(root, self.variables, limits, is_log=True)
        return chart._replace(outputs=tuple(substitute(x, new) for x in self.outputs))


def ranges_within(variables: Sequence[Node], limits: Floats) -> Ranges:
    return Ranges({x: iv.span(*side) for x, side in zip(variables, limits.T, strict=True)})


def _stretch(y: Node, low: float, high: float) -> tuple[Node, Node]:
    """A map from the whole line onto a side, and the logarithm of its slope."""
    if high - low < np.inf:
        return low + (high - low) * op.logistic(y), op.log(high - low) - op.logaddexp(0.0, y) - op.logaddexp(0.0, -y)
    if (low == -np.inf) == (high == np.inf):
        return y, constant(0.0)
    return (low + op.exp(y) if low > -np.inf else high - op.exp(y)), y


class Frame:
    """A `Landscape`. Without a `placement`, z is y."""

    def __init__(self, chart: Chart, placement: Floats | None = None) -> None:
        d = len(chart.variables)
        self.chart, self.whitened = chart, placement is not None
        self.placement = np.eye(d, d + 1) if placement is None else placement
        limits = chart.limits if self.whitened and np.isfinite(chart.limits).any() else None
        self.model = TaylorModel(chart.root, chart.variables, self.placement, limits)
        self._inverse = np.linalg.inv(self.placement[:, :-1])
        self.log_span = float(np.log(LARGEST) + np.log(4 * np.abs(self._inverse).sum(axis=1).max()))
        #: The logarithm of the volume in y of a unit cube in z. The matrix is triangular.
        self.log_volume = float(np.log(self.placement.diagonal()).sum())

    @property
    def method(self) -> str:
        stretched = self.chart.outputs != self.chart.variables
        return "whitened " * self.whitened + "boxes" + " in transformed coordinates" * stretched

    def expand(self, boxes: Interval, points: Floats) -> Expansion:
        return self.model.expand(boxes, points)

    def enclose_wide(self, boxes: Interval) -> Floats:
        return self.model.enclose_wide(boxes)

    def overflows(self, boxes: Interval) -> Bools:
        y = matrix_product(np.array([self.placement] * 2), np.concatenate([boxes, np.ones_like(boxes[:, :1])], axis=1))
        y = np.clip(y, *self.chart.limits[..., None])
        found: Bools = np.isinf(self._outputs.enclose(*y.swapaxes(0, 1)[:, :, None])).any(axis=(0, 1, 2))
        return found

    def position(self, z: Floats) -> Floats:
        """The user's coordinates of a point."""
        return np.ravel(self._outputs.values(*np.nan_to_num(self.placement @ np.append(z, 1.0))))

    @cached_property
    def _outputs(self) -> Program:
        return Program(self.chart.outputs, self.chart.variables)

    def cover(self) -> tuple[Floats, Floats]:
        """First boxes, and where to expand them: one box if planes can bound its tails, and shells otherwise."""
        whole = self._whole()
        edges = whole[..., None] if self._has_light_tails(whole) else shells(whole)
        if not self.whitened:
            return edges, tilts.middle(*edges)
        zeros = np.zeros_like(edges[0])
        return edges, tilts.bell_mean(edges[0], edges[1], zeros, zeros, zeros + 1)

    def _whole(self) -> Floats:
        if not self.whitened:
            return self.chart.limits
        reach = np.abs(self.chart.limits - self.placement[:, -1]).max(axis=0)
        # The factor covers the error of the inverse, as long as that is accurate at all.
        error = np.abs(self._inverse @ self.placement[:, :-1] - np.eye(len(reach))).sum()
        radius = np.fmin(2 * (np.abs(self._inverse) @ reach).max(), np.inf) if error < 1e-3 else np.inf
        return np.full((2, len(reach)), radius) * [[-1], [1]]

    def _has_light_tails(self, whole: Floats) -> bool:
        """Whether a plane bounds two opposite orthants, with a slope that falls towards each infinity."""
        centre = np.clip(0.0, *whole)
        upper, lower = np.where(whole[1] == np.inf, centre, whole[0]), np.where(whole[0] == -np.inf, centre, whole[1])
        both = np.isinf(whole).all(axis=0)
        edges = np.stack([[np.where(both, upper, whole[0]), whole[1]], [whole[0], np.where(both, lower, whole[1])]], -1)
        model = self.expand(edges, tilts.middle(*edges))
        falls = ((edges[1] < np.inf) | (model.slopes[1] < 0)) & ((edges[0] > -np.inf) | (model.slopes[0] > 0))
        return bool(np.isfinite(whole).all() or (falls.all() and (model.offset[1] < np.inf).all()))


def shells(whole: Floats) -> Floats:
    """Cut a box into a core and the slabs of ever larger shells around it, along its infinite sides."""
    centre, infinite = np.clip(0.0, *whole), np.isinf(whole)
    steps = np.append(_RADII, np.inf)[:, None, None] * np.maximum(1.0, np.abs(centre) * 2.0**-20) * [[-1], [1]]
    nested = np.where(infinite, centre + steps, whole)
    parts = [nested[0]]
    for inner, outer in zip(nested[:-1], nested[1:].copy(), strict=True):
        for end, side in np.argwhere(inner != outer):
            parts.append(outer.copy())
            parts[-1][1 - end, side] = outer[end, side] = inner[end, side]
    return np.stack(parts, axis=-1)
