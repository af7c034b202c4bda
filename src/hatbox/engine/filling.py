"""Filling an array of any type and layout from a source, in bounded memory."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.engine.chunks import Chunks, Work, thread_count
from hatbox.engine.source import Counts, Source
from hatbox.progress import Progress
from hatbox.tracing.turns import is_my_turn

BRIEF = 2e5  # nanoseconds of work that need no chunks, threads or progress bar
_SCRATCH_BYTES = 2**24  # for all threads together


def fill(
    source: Source, key: int, start: int, out: NDArray[Any], workers: int | None, *, show_progress: bool = False
) -> None:
    """Write the draws from `start` on into an array of any layout, in C order."""
    event = source.event_shape
    n = out.size // math.prod(event)
    threads = thread_count(n, source.cost, workers) if source.threaded and not is_my_turn() else 1
    if out.dtype == source.dtype and out.flags.carray:
        work, largest = _directly(source, key, start, out.reshape(n, *event)), n
    else:
        work, largest = _through_scratch(source, key, start, out), scratch_draws(source, threads)
    if 0 < n <= min(largest, BRIEF / source.cost):
        work(0, n)
        return
    with Progress(n if show_progress else 0) as progress:
        Chunks(work, n, source.cost, largest).run(threads, progress.update)


def _directly(source: Source, key: int, start: int, rows: NDArray[Any]) -> Work:
    return lambda begin, end: source.fill(key, start + begin, rows[begin:end])


def _through_scratch(source: Source, key: int, start: int, out: NDArray[Any]) -> Work:
    """Work that fills an array which the source cannot write to itself, for its type or its layout."""
    width = math.prod(source.event_shape)

    def work(begin: int, end: int) -> Counts:
        draws = np.empty((end - begin, *source.event_shape), source.dtype)
        counts = source.fill(key, start + begin, draws)
        span = slice(begin * width, end * width)
        if out.flags.carray:
            source.narrowing.store(out.reshape(-1)[span], draws)
        else:
            draws = draws if out.dtype == source.dtype else source.narrowing.narrowed(draws)
            (out if out.ndim == 1 else out.flat)[span] = draws.reshape(-1)
        return counts

    return work


def scratch_draws(source: Source, shares: int) -> int:
    """How many draws fit in one of so many equal shares of the scratch memory."""
    return max(_SCRATCH_BYTES // (shares * source.dtype.itemsize * math.prod(source.event_shape)), 1)
