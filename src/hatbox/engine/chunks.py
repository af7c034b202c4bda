"""Running a long request in short chunks, on several threads."""

import os
import threading
import time
from collections.abc import Callable
from typing import TypeAlias

from hatbox.engine.source import Counts

Work: TypeAlias = Callable[[int, int], Counts]

_CHUNK_SECONDS = 0.02  # long enough to hide the cost of a call, short enough for Ctrl-C
_THREAD_SECONDS = 4e-4  # less work than this does not repay starting a thread
# Ctrl-C reaches only the calling thread, so a helper starts small in case the cost is far too low. This is still its
# full share of a short request, which would otherwise be left with an odd chunk for one thread.
_FIRST_HELP_SECONDS = 2e-3
MAX_THREADS = 64


def thread_count(n: int, cost: float, workers: int | None) -> int:
    """How many threads n draws of `cost` nanoseconds can keep busy, within `workers` or the available cores."""
    useful = int(n * cost * 1e-9 / _THREAD_SECONDS)
    if useful < 2:
        return 1
    if workers is None:
        workers = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(useful, workers, MAX_THREADS)


def _draws_in(seconds: float, cost: float) -> int:
    return max(int(seconds * 1e9 / cost), 1)


class Chunks:
    """Hands out the stretches of range(n) to ``work(begin, end)``.

    Threads live for one request only. There is no pool, so nothing is shared between callers or lost in a fork.
    """

    def __init__(self, work: Work, n: int, cost: float, largest: int) -> None:
        self._work, self._n, self._cost, self._largest = work, n, cost, largest
        self._threads, self._lock = 1, threading.Lock()
        self._next = self._done = self._proposals = self._evaluations = 0
        self._errors: list[BaseException] = []

    def run(self, threads: int, report: Callable[[int], None]) -> Counts:
        """Do all the work. The calling thread takes part, and alone calls `report` with the number of draws done."""
        self._threads = threads
        helpers = []
        try:
            for _ in range(threads - 1):
                helper = threading.Thread(target=self._help, name="hatbox", daemon=True)
                try:
                    helper.start()
                except RuntimeError:  # the system has no more threads to give, which only costs time
                    break
                helpers.append(helper)
            self._drain(_draws_in(_CHUNK_SECONDS, self._cost), report)
        finally:
            with self._lock:
                self._next = self._n
            for helper in helpers:  # nothing may write to the output once this call has ended
                helper.join()
        if self._errors:
            raise self._errors[0]
        return Counts(self._proposals, self._evaluations)

    def _help(self) -> None:
        try:
            self._drain(_draws_in(_FIRST_HELP_SECONDS, self._cost), lambda done: None)
        except BaseException as error:
            self._errors.append(error)

    def _drain(self, size: int, report: Callable[[int], None]) -> None:
        while not self._errors:
            with self._lock:
                begin = self._next
                # Chunks shrink towards the end, so that the threads finish together.
                fair = max((self._n - begin) // self._threads, _draws_in(_THREAD_SECONDS, self._cost))
                end = self._next = min(begin + min(size, fair, self._largest), self._n)
            if begin == end:
                return
            began = time.perf_counter()
            counts = self._work(begin, end)
            # Follow the clock, with some patience for costs that are paid once a call.
            room = _CHUNK_SECONDS / max(time.perf_counter() - began, 1e-6)
            if room > 2 or room < 0.1:
                size = int((end - begin) * min(room, 16)) + 1
            with self._lock:
                self._done += end - begin
                self._proposals += counts.proposals
                self._evaluations += counts.evaluations
            report(self._done)
