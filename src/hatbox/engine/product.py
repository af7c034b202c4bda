"""Draws whose blocks of coordinates are independent."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Ints
from hatbox.engine.source import Counts, Source
from hatbox.jit import lean_kernel

_SCRATCH = 2**16  # numbers, which stay in the cache
_MASK = 2**64 - 1
# A row of draws takes a new key this often, so that an index times a number of copies fits in int64.
_ERA = 2**40


def subkey(key: int, stream: int) -> int:
    """An unrelated key for each stream: the output function of SplitMix64 (Steele, Lea and Flood, OOPSLA 2014)."""
    word = (key + (stream + 1) * 0x9E3779B97F4A7C15) & _MASK
    word = ((word ^ word >> 30) * 0xBF58476D1CE4E5B9) & _MASK
    word = ((word ^ word >> 27) * 0x94D049BB133111EB) & _MASK
    return (word ^ word >> 31) - 2**63


def fill_copies(source: Source, key: int, start: int, out: NDArray[Any]) -> Counts:
    """Fill each row of a contiguous array with as many independent draws as it holds. Counts are of single draws."""
    copies = math.prod(out.shape[1:]) // math.prod(source.event_shape)
    proposals = evaluations = done = 0
    while done < len(out):
        era, first = divmod(start + done, _ERA)
        rows = out[done : done + _ERA - first]
        counts = source.fill(subkey(key, era), first * copies, rows.reshape(-1, *source.event_shape))
        proposals, evaluations, done = proposals + counts.proposals, evaluations + counts.evaluations, done + len(rows)
    return Counts(proposals, evaluations)


class ProductSource(Source):
    """Each source fills its columns, which list the coordinates of one or more identical blocks.

    A block that is rejected is drawn again alone, and that counts as one more proposal.
    """

    def __init__(self, groups: Sequence[tuple[Source, Sequence[int]]]) -> None:
        self.groups = [(source, np.array(columns, np.int64)) for source, columns in groups]
        dimension = sum(len(columns) for _, columns in groups)
        self.event_shape, self.dtype = (dimension,), groups[0][0].dtype
        self._copies = [len(columns) // math.prod(source.event_shape) for source, columns in groups]
        self.cost = dimension + sum(copies * each.cost for (each, _), copies in zip(groups, self._copies, strict=True))
        low, high = np.empty((2, dimension))
        for source, columns in self.groups:
            low[columns], high[columns] = (np.resize(end, len(columns)) for end in source.support)
        self.support = low, high
        self.in_order = list(groups[0][1]) == list(range(dimension))

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        if self.in_order:
            proposals, evaluations = fill_copies(self.groups[0][0], subkey(key, 0), start, out)
            return Counts(proposals - len(out) * (self._copies[0] - 1), evaluations)
        proposals, evaluations = len(out), 0
        for stream, ((source, columns), copies) in enumerate(zip(self.groups, self._copies, strict=True)):
            scratch = np.empty((min(max(_SCRATCH // len(columns), 1), len(out)), len(columns)), self.dtype)
            for begin in range(0, len(out), max(len(scratch), 1)):
                part = scratch[: len(out) - begin]
                counts = fill_copies(source, subkey(key, stream), start + begin, part)
                _scatter(part, columns, out[begin:])
                proposals += counts.proposals - len(part) * copies
                evaluations += counts.evaluations
        return Counts(proposals, evaluations)

    def mass_beyond(self, limit: float) -> tuple[float, float]:
        least, most = np.array([source.mass_beyond(limit) for source, _ in self.groups]).T
        return float(least.max()), min(float(most @ self._copies), 1.0)


@lean_kernel
def _scatter(values: NDArray[Any], columns: Ints, out: NDArray[Any]) -> None:
    if len(columns) == 1:
        for i in range(len(values)):
            out[i, columns[0]] = values[i, 0]
    else:
        for i in range(len(values)):
            for j in range(len(columns)):
                out[i, columns[j]] = values[i, j]
