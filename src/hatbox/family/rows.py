"""Drawing for many rows: in blocks, on several threads, each row by the first path that takes it."""

import math
import struct
import threading
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.engine.chunks import Chunks, thread_count
from hatbox.engine.source import Counts, Source
from hatbox.errors import HatboxError
from hatbox.family import general, paths
from hatbox.family.hats import DONE, DRAW, REPORT_ROWS, STATE
from hatbox.family.model import Model
from hatbox.graph.compiling.machine import watching
from hatbox.graph.program import Program
from hatbox.progress import Progress

_GENERAL = "a proof of its own"
_BLOCK = 2**14
_KEPT_PROOFS = 32
# In nanoseconds. Chunks start small enough for the slowest path, and grow by the clock.
_SLOWEST_ROW, _QUICKEST_ROW, _BRIEF = 1e6, 50.0, 2e5


class _Thread(threading.local):
    def __init__(self) -> None:
        #: Whether its work arrays are in use. An item is quicker to set than a thread's own attribute.
        self.drawing = [False]


_thread = _Thread()


def _single_row(parameters: int) -> tuple[Callable[..., None], Floats, Floats]:
    """A function that fills in the parameters of one row and clears its state, and the arrays for those."""
    column = np.empty((parameters + REPORT_ROWS, 1))
    fill = partial(struct.Struct(f"{parameters}d8x").pack_into, column.data, 0)
    return fill, column[:parameters], column[parameters:]


class Rows:
    """The draws of a model. Several threads may call it at once."""

    def __init__(self, model: Model) -> None:
        self.model, self.dtype = model, np.dtype(np.int64 if model.discrete else np.float64)
        self._paths = paths.plan(model)
        # Making these afresh would be a fifth of a scalar call.
        self._spare_rows = [_single_row(len(model.parameters))]
        self._proof = lru_cache(_KEPT_PROOFS)(lambda row: general.source(model, np.array(row)))
        self._cost = _QUICKEST_ROW + 10 * Program([model.root], [model.x, *model.parameters]).cost

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.model,)

    def one(self, key: int, row: Iterable[Any]) -> tuple[Any, str]:
        """Draw 0 alone, and the method that made it."""
        try:
            fill, rows, report = single = self._spare_rows.pop()
        except IndexError:
            fill, rows, report = single = _single_row(len(self.model.parameters))
        fill(*row)
        if method := self._compiled(key, 0, rows, report):
            draw = report[DRAW, 0]
            self._spare_rows.append(single)
            return (np.int64(draw) if self.model.discrete else draw), method
        return self._source(rows[:, 0], 0, ()).first(key), _GENERAL

    def fill(
        self, key: int, arrays: Sequence[NDArray[Any]], shape: tuple[int, ...], out: NDArray[Any], workers: int | None
    ) -> None:
        """Fill a contiguous array. The parameters broadcast to `shape`, with which that of `out` ends."""
        flat, n = out.reshape(-1), out.size
        if n * self._cost < _BRIEF:
            rows = np.empty((len(arrays), *out.shape))
            for j, array in enumerate(arrays):
                rows[j] = array
            self._block(key, 0, rows.reshape(len(arrays), n), flat, shape, [])
            return
        columns, failures = [_column(each, out.shape) for each in arrays], list[BaseException]()

        def work(begin: int, end: int) -> Counts:
            try:
                with watching(failures):
                    self._block(key, begin, _gather(columns, begin, end), flat[begin:end], shape, failures)
            except BaseException as failure:
                failures.append(failure)
                raise
            return Counts(0, 0)

        largest = max(_BLOCK * 4 // max(len(columns), 4), 1)
        with Progress(n) as progress:
            Chunks(work, n, _SLOWEST_ROW, largest).run(thread_count(n, self._cost, workers), progress.update)

    def _block(
        self, key: int, start: int, rows: Floats, out: NDArray[Any], shape: tuple[int, ...], failures: Sized
    ) -> None:
        """Draw for a block of rows. The slow ones are abandoned once another thread has `failures`."""
        report = np.zeros((REPORT_ROWS, len(out)))
        done = self._compiled(key, start, rows, report)
        out[:] = report[DRAW]
        if done:
            return
        # Equal rows go together, so as to share a proof.
        left = np.flatnonzero(report[STATE] != DONE)
        _, first, which = np.unique(rows[:, left], axis=1, return_index=True, return_inverse=True)
        for i in left[np.argsort(first[which.ravel()], kind="stable")].tolist():
            if not failures:
                self._source(rows[:, i], start + i, shape).fill(key, start + i, out[i : i + 1])

    def _compiled(self, key: int, start: int, rows: Floats, report: Floats) -> str:
        """Try each path on the rows that are left. Return the last method, if there are then none."""
        drawing = _thread.drawing
        if drawing[0]:
            raise HatboxError(
                "A Family was called by code that interrupted another such call, as a signal handler does. "
                "Draw once that call has returned."
            )
        try:
            drawing[0] = True
            for path in self._paths:
                left = path.draw(key, start, rows, report)
                if not left or left == path.settle(rows, report):
                    return path.name
            return ""
        finally:
            drawing[0] = False

    def _source(self, row: Floats, flat: int, shape: tuple[int, ...]) -> Source:
        """The proof of a row, which stands at a flat index among draws whose parameters have this shape."""
        try:
            return self._proof(tuple((row + 0.0).tolist()))  # one zero, whatever its sign
        except HatboxError as error:
            index, cause = tuple(map(int, np.unravel_index(flat % math.prod(shape), shape))), str(error)
            place = f"row {index[0] if len(index) == 1 else index}" if index else "the row"
            values = ", ".join(f"{name} = {value}" for name, value in zip(self.model.names, row.tolist(), strict=True))
            raise type(error)(f"There is no draw for {place} ({values}). {cause[0].upper()}{cause[1:]}") from None


def _column(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """A view with an entry for each draw, flat where that needs no copy."""
    if array.size == 1 or (array.size == math.prod(shape) and (array.ndim == 1 or array.flags.c_contiguous)):
        return np.broadcast_to(array.reshape(-1), math.prod(shape))
    return np.broadcast_to(array, shape)


def _gather(columns: Sequence[NDArray[Any]], begin: int, end: int) -> Floats:
    rows = np.empty((len(columns), end - begin))
    for row, column in zip(rows, columns, strict=True):
        row[:] = column[begin:end] if column.ndim == 1 else column.flat[begin:end]
    return rows
