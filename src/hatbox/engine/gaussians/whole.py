"""Draws from a Gaussian on the whole of space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats, Ints
from hatbox.engine.product import fill_copies
from hatbox.engine.propose import product
from hatbox.engine.source import Counts, Source
from hatbox.jit import kernel, step

SCRATCH = 2**16  # numbers, which stay in the cache
_TILE = 64  # draws that are transformed together, in vectors


@dataclass(frozen=True)
class Frame:
    """Coordinates z, with ``x[order] = origin + factor @ z``, in which log f is ``height + slope @ z - z @ z / 2``."""

    order: Ints
    origin: Floats
    factor: Floats  # lower triangular
    slope: Floats
    height: float


class GaussianSource(Source):
    """A linear map of the draws of `normal`, which is standard."""

    def __init__(self, frame: Frame, normal: Source) -> None:
        dimension = len(frame.order)
        self.normal, self.event_shape = normal, (dimension,)
        firsts = np.argmax(frame.factor != 0, axis=1)  # so that independent blocks cost no more than they would apart
        self.cost = dimension * (normal.cost + 1) + 0.1 * float(np.sum(np.arange(dimension) - firsts))
        self.arguments = frame.factor, firsts, frame.slope, frame.origin, frame.order

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        proposals, evaluations, rows = len(out), 0, max(SCRATCH // out.shape[1], _TILE)
        for begin in range(0, len(out), rows):
            part = out[begin : begin + rows]
            counts = fill_copies(self.normal, key, start + begin, part)
            _correlate(part, *self.arguments)
            proposals, evaluations = proposals + counts.proposals - part.size, evaluations + counts.evaluations
        return Counts(proposals, evaluations)


@kernel
def _correlate(draws: Floats, factor: Floats, firsts: Ints, slope: Floats, origin: Floats, order: Ints) -> None:
    """Map standard draws in place. BLAS would round a draw differently according to how many it was given."""
    n, dimension = draws.shape
    z, y = np.zeros((dimension, _TILE)), np.empty(_TILE)
    for begin in range(0, n, _TILE):
        correlate_tile(draws[begin : begin + _TILE], z, y, factor, firsts, slope, origin, order)


@step
def correlate_tile(
    tile: Floats, z: Floats, y: Floats, factor: Floats, firsts: Ints, slope: Floats, origin: Floats, order: Ints
) -> None:
    """Map a few draws, with a column of z and an entry of y as scratch for each."""
    size, dimension = tile.shape
    for k in range(dimension):
        shift, row = slope[k], z[k]
        for i in range(size):
            row[i] = tile[i, k] + shift
    for k in range(dimension):
        fours = firsts[k] + (k - firsts[k]) // 4 * 4
        diagonal, row = factor[k, k], z[k]
        for i in range(size):
            y[i] = product(diagonal, row[i])
        for j in range(firsts[k], fours, 4):
            a, b, c, d = factor[k, j], factor[k, j + 1], factor[k, j + 2], factor[k, j + 3]
            p, q, r, s = z[j], z[j + 1], z[j + 2], z[j + 3]
            for i in range(size):
                y[i] += (product(a, p[i]) + product(b, q[i])) + (product(c, r[i]) + product(d, s[i]))
        for j in range(fours, k):
            a, p = factor[k, j], z[j]
            for i in range(size):
                y[i] += product(a, p[i])
        column, centre = order[k], origin[k]
        for i in range(size):
            tile[i, column] = centre + y[i]
