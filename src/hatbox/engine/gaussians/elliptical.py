"""Draws from a density that is level on ellipsoids: a normal direction, and a radius from a table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.engine.gaussians.whole import SCRATCH, GaussianSource
from hatbox.engine.product import fill_copies, subkey
from hatbox.engine.source import Counts, Source
from hatbox.intervals.rounding import LARGEST
from hatbox.jit import lean_kernel


class EllipticalSource(Source):
    """The draws of `gaussian`, but with those of `radius` for their lengths in its frame."""

    def __init__(self, gaussian: GaussianSource, radius: Source, support: Floats) -> None:
        self.gaussian, self.radius, self.support = gaussian, radius, tuple(support)
        self.event_shape, self.cost = gaussian.event_shape, gaussian.cost + radius.cost + 2 * support.shape[1]
        self._limits = np.ascontiguousarray(np.clip(support, -LARGEST, LARGEST))

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        proposals, evaluations, rows = 0, 0, SCRATCH // out.shape[1]
        for begin in range(0, len(out), rows):
            part = out[begin : begin + rows]
            radii = np.empty(len(part))
            fill_copies(self.gaussian.normal, subkey(key, 0), start + begin, part)
            counts = self.radius.fill(subkey(key, 1), start + begin, radii)
            _set_lengths(part, radii)
            self.gaussian.correlate(part)
            _clip(part, self._limits)
            proposals, evaluations = proposals + counts.proposals, evaluations + counts.evaluations
        return Counts(proposals, evaluations)


@lean_kernel
def _set_lengths(vectors: Floats, lengths: Floats) -> None:
    for i in range(len(vectors)):
        square = 0.0
        for k in range(vectors.shape[1]):
            square += vectors[i, k] * vectors[i, k]
        scale = lengths[i] / np.sqrt(square)
        for k in range(vectors.shape[1]):
            vectors[i, k] *= scale


@lean_kernel
def _clip(points: Floats, limits: Floats) -> None:
    """Rounding can carry a point just past a side that the support touches."""
    for i in range(len(points)):
        for k in range(points.shape[1]):
            points[i, k] = min(max(points[i, k], limits[0, k]), limits[1, k])
