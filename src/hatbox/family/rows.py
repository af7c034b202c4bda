"""Drawing for many rows: in blocks, on several threads, each row by the first path that takes it."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.engine.chunks import Chunks, thread_count
from hatbox.engine.source import Counts, Source
from hatbox.errors import HatboxError
from hatbox.family import general, paths
from hatbox.family.hats import DONE, DRAW, STATE
from hatbox.family.model import Model
from hatbox.graph.program import Program
from hatbox.progress import Progress

GENERAL = "a proof of its own"
_BLOCK = 2**14
_KEPT_PROOFS = 32
# In nanoseconds. Chunks start small enough for the slowest path, and grow by the clock.
_SLOWEST_ROW, _QUICKEST_ROW = 1e6, 50.0


class BadRow(Exception):
    """A draw's flat index, its parameters, and the refusal that it met."""


class Rows:
    """The draws of a model. Several threads may call it at once."""

    def __init__(self, model: Model) -> None:
        self.model, self.dtype = model, np.dtype(np.int64 if model.discrete else np.float64)
        self._paths = paths.plan(model)
        self._proof = lru_cache(_KEPT_PROOFS)(lambda row: general.source(model, np.array(row)))
        self._cost = _QUICKEST_ROW + 10 * Program([model.root], [model.x, *model.parameters]).cost

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.model,)

    def one(self, key: int, row: Sequence[float]) -> tuple[Any, str]:
        """Draw 0 alone, and the method that made it."""
        rows, report = np.array(row, float).reshape(-1, 1), np.zeros((4, 1))
        if method := self._compiled(key, 0, rows, report):
            draw = report[DRAW, 0]
            return (np.int64(draw) if self.model.discrete else draw), method
        return self._source(0, rows[:, 0]).first(key), GENERAL

    def fill(self, key: int, columns: Sequence[NDArray[Any]], out: NDArray[Any], workers: int | None) -> None:
        """Fill a flat array. Each column is a parameter, broadcast to the shape of the draws."""
        stopped = threading.Event()

        def work(begin: int, end: int) -> Counts:
            try:
                self._block(key, begin, _gather(columns, begin, end), out[begin:end], stopped)
            except BaseException:
                stopped.set()
                raise
            return Counts(0, 0)

        n = len(out)
        if n * self._cost < _SLOWEST_ROW / 10:
            work(0, n)
            return
        largest = max(_BLOCK * 4 // max(len(columns), 4), 1)
        with Progress(n) as progress:
            Chunks(work, n, _SLOWEST_ROW, largest).run(thread_count(n, self._cost, workers), progress.update)

    def _block(self, key: int, start: int, rows: Floats, out: NDArray[Any], stopped: threading.Event) -> None:
        report = np.zeros((4, len(out)))
        done = self._compiled(key, start, rows, report)
        out[:] = report[DRAW]
        if done:
            return
        # In order of their parameters, so that equal rows share a proof.
        left = np.flatnonzero(report[STATE] != DONE)
        _, first, which = np.unique(rows[:, left], axis=1, return_index=True, return_inverse=True)
        for i in left[np.argsort(first[which.ravel()], kind="stable")].tolist():
            if not stopped.is_set():
                self._source(start + i, rows[:, i]).fill(key, start + i, out[i : i + 1])

    def _compiled(self, key: int, start: int, rows: Floats, report: Floats) -> str:
        """Try each path on the rows that are left. Return the last method, if there are then none."""
        for path in self._paths:
            for method, kernel in path.kernels():
                left = kernel(key, start, rows, report)
                if not left or left == path.settle(rows, report):
                    return method
        return ""

    def _source(self, index: int, row: Floats) -> Source:
        try:
            return self._proof(tuple(row.tolist()))
        except HatboxError as error:
            raise BadRow(index, row, error) from error


def _gather(columns: Sequence[NDArray[Any]], begin: int, end: int) -> Floats:
    rows = np.empty((len(columns), end - begin))
    for row, column in zip(rows, columns, strict=True):
        row[:] = column[begin:end] if column.ndim == 1 else column.flat[begin:end]
    return rows
