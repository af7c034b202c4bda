"""Draws from a Gaussian on the whole of space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from hatbox.arrays import Floats, Ints
from hatbox.engine.bits import LANES
from hatbox.engine.lanes import FLOAT, WORD, Lanes, emitted
from hatbox.engine.product import fill_copies
from hatbox.engine.source import Counts, Source
from hatbox.jit import kernel

SCRATCH = 2**16  # numbers, which stay in the cache
_TILE = 64  # draws that are transformed together, in vectors
_ROWS = 4  # of the factor, whose sums stay in registers together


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
        factor = np.pad(frame.factor, [(0, -dimension % _ROWS), (0, 0)])
        # Leading zeros are skipped, so that independent blocks cost no more than they would apart.
        firsts = np.argmax(factor.reshape(-1, _ROWS, dimension).any(axis=1), axis=1).repeat(_ROWS)
        self.cost = dimension * (normal.cost + 1) + 0.05 * float(np.sum(np.arange(len(firsts)) - firsts))
        self.arguments = factor, firsts, frame.slope, frame.origin, frame.order

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        proposals, evaluations, rows = len(out), 0, max(SCRATCH // out.shape[1], _TILE)
        for begin in range(0, len(out), rows):
            part = out[begin : begin + rows]
            counts = fill_copies(self.normal, key, start + begin, part)
            self.correlate(part)
            proposals, evaluations = proposals + counts.proposals - part.size, evaluations + counts.evaluations
        return Counts(proposals, evaluations)

    def correlate(self, draws: Floats) -> None:
        """Map standard draws in place."""
        _correlate(draws, *self.arguments)


@kernel
def _correlate(draws: Floats, factor: Floats, firsts: Ints, slope: Floats, origin: Floats, order: Ints) -> None:
    """BLAS would round a draw differently according to how many it was given."""
    n, dimension = draws.shape
    z, y = np.zeros((_TILE // LANES, dimension, LANES)), np.empty((_ROWS, _TILE))
    for begin in range(0, n, _TILE):
        tile = draws[begin : begin + _TILE]
        for k in range(dimension):
            for i in range(len(tile)):
                z[i // LANES, k, i % LANES] = tile[i, k] + slope[k]
        for top in range(0, dimension, _ROWS):
            end = min(top + _ROWS, dimension)
            _multiply(factor[top:], dimension, firsts[top], end, z, len(tile), y)
            for k in range(top, end):
                column, centre, sums = np.uint64(order[k]), origin[k], y[k - top]
                for i in range(len(tile)):
                    tile[i, column] = centre + sums[i]


@emitted(types.none)
def _multiply(
    builder: ir.IRBuilder, factor: ir.Value, width: ir.Value, first: ir.Value, end: ir.Value,
    z: ir.Value, n: ir.Value, y: ir.Value,
) -> None:  # fmt: skip
    """Set y to _ROWS rows of the factor times n draws, adding the terms from `first` to `end` in order."""
    rows = [builder.gep(factor, [builder.mul(width, WORD(k))]) for k in range(_ROWS)]
    zero = Lanes.repeat(builder, FLOAT(0)).vector
    with cgutils.for_range_slice(builder, WORD(0), n, WORD(LANES)) as (i, _):
        sums = [cgutils.alloca_once_value(builder, zero) for _ in rows]
        draws = builder.gep(z, [builder.mul(i, width)])
        with cgutils.for_range(builder, end, start=first) as column:
            term = Lanes.load(builder, builder.gep(draws, [builder.mul(column.index, WORD(LANES))]), 0)
            for row, total in zip(rows, sums, strict=True):
                product = term * builder.load(builder.gep(row, [column.index]))
                builder.store((product + Lanes(builder, builder.load(total))).vector, total)
        for k, total in enumerate(sums):
            Lanes(builder, builder.load(total)).store(builder.gep(y, [i]), k * _TILE // LANES)
