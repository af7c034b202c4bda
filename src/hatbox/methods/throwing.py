"""Draws as the accepted points of a stream of darts, which is what the classic methods have in common.

The draws are divided into fixed blocks. Each block throws rounds of darts until it is full, with a key made from the
seed, the block and the round. So any draw can be had without making those of the blocks before it.
"""

import math
import threading
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.engine.source import Counts, Source
from hatbox.errors import EnvelopeError
from hatbox.jit import lean_kernel
from hatbox.methods.streams import subkey
from hatbox.progress import Progress

#: Below this rate of acceptance, a single draw would take about a second or more.
LEAST_ACCEPTANCE = 1e-7
_ROUND_NANOSECONDS, _ROUND_NUMBERS = 2e6, 2**16
_FIRST_ROUND, _GROWTH = 64, 8
_KEPT_ROUNDS = 8
_PATIENCE = 1000  # times the expected trials per draw, which may be only an estimate


class DartSource(Source):
    """`acceptance` is the rate at which darts are expected to hit, and `dart_cost` the time of one, in nanoseconds."""

    def __init__(self, acceptance: float, dart_cost: float) -> None:
        self.acceptance, self.cost = acceptance, dart_cost / acceptance
        self._round = max(int(min(_ROUND_NANOSECONDS / dart_cost, _ROUND_NUMBERS / math.prod(self.event_shape))), 256)
        # Most blocks are full after one round.
        hits = self._round * acceptance
        self._block = max(int(hits - 3 * math.sqrt(hits * (1 - acceptance))), 1)

    @abstractmethod
    def throw(self, key: int, points: NDArray[Any], heights: Floats) -> tuple[Bools, int]:
        """Fill both arrays with independent darts, which depend only on the key and on their number.

        Return which of them hit, and how many evaluations of the density it took to tell.
        """

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        done, proposals, evaluations = 0, 0, 0.0
        for points, hits, before, evaluated_share in self._hits(key, start, len(out)):
            np.take(points, hits, axis=0, out=out[done : done + len(hits)], mode="clip")
            done, trials = done + len(hits), int(hits[-1]) - before
            proposals += trials
            evaluations += evaluated_share * trials
        return Counts(proposals, round(evaluations))

    def trials(self, key: int, out: Ints) -> None:
        """Write the number of darts that each of the first draws took."""
        done = 0
        with Progress(len(out)) as progress:
            for _, hits, before, _ in self._hits(key, 0, len(out)):
                out[done : done + len(hits)] = np.diff(hits, prepend=before)
                progress.update(done := done + len(hits))

    def _hits(self, key: int, start: int, n: int) -> Iterator[tuple[NDArray[Any], Ints, int, float]]:
        """Each round that holds wanted draws: its points, their places, that of the hit before, the share evaluated."""
        # The arrays serve every round. Fresh memory would cost more than the darts do.
        points = np.empty((self._round, *self.event_shape), self.dtype)
        heights, places = np.empty(self._round), np.empty(self._round, np.int64)
        stop = start + n
        for block in range(start // self._block, -(-stop // self._block) if n else 0):
            draw, before, round_ = block * self._block, -1, 0
            end = min(draw + self._block, stop)
            while draw < end:
                if -before > _PATIENCE / self.acceptance:
                    raise EnvelopeError(
                        f"None of {-before - 1} proposals in a row was accepted, so the envelope is far above the "
                        "density. Choose a proposal that is closer to the target, or a smaller M."
                    )
                size = self._size(block, round_, draw)
                accepted, evaluations = self.throw(subkey(key, block, round_), points[:size], heights[:size])
                hits = places[: min(_list_hits(accepted, places), end - draw)]
                if (skipped := max(start - draw, 0)) < len(hits):
                    yield points, hits[skipped:], int(hits[skipped - 1]) if skipped else before, evaluations / size
                before = (int(hits[-1]) if len(hits) else before) - size
                draw, round_ = draw + len(hits), round_ + 1

    def _size(self, block: int, round_: int, draw: int) -> int:
        """Enough darts to fill the block. The first one starts small, so that a few draws cost little."""
        missing = (block + 1) * self._block - draw
        most = self._round if block else min(_FIRST_ROUND * _GROWTH ** min(round_, 8), self._round)
        return min(int((missing + 4 * math.sqrt(missing)) / self.acceptance) + 1, most)


class SerialSource(DartSource):
    """Darts that run the user's own code, which may be neither thread-safe nor quick.

    One thread throws at a time. The latest rounds are kept, as a slow request is cut into chunks far smaller than a
    block, and each of them would otherwise throw that block anew.
    """

    def __init__(self, darts: DartSource) -> None:
        vars(self).update(vars(darts))
        self._darts, self._lock = darts, threading.RLock()
        self._latest: dict[tuple[int, int], tuple[NDArray[Any], Floats, tuple[Bools, int]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return SerialSource, (self._darts,)

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        with self._lock:
            if start == 0:
                self._latest.clear()
            return super().fill(key, start, out)

    def throw(self, key: int, points: NDArray[Any], heights: Floats) -> tuple[Bools, int]:
        with self._lock:
            # If the throw fails, nothing is kept, so that no later request can get past the failure.
            latest, self._latest = self._latest, {}
            if (name := (key, len(points))) in latest:
                points[:], heights[:], verdicts = latest[name]
            else:
                verdicts = self._darts.throw(key, points, heights)
                if len(points) <= self._round:
                    latest[name] = points.copy(), heights.copy(), verdicts
            self._latest = dict(list(latest.items())[-_KEPT_ROUNDS:])
            return verdicts


def refuse_hopeless(log_acceptance: float, remedy: str) -> None:
    if log_acceptance < math.log(LEAST_ACCEPTANCE):
        raise EnvelopeError(
            f"The acceptance rate is about {in_digits(log_acceptance, 2)}, and the limit is {LEAST_ACCEPTANCE:g}: "
            f"drawing would take too long. {remedy}"
        )


def in_digits(log_value: float, digits: int = 6) -> str:
    """A number that may be beyond floats, from its logarithm."""
    return f"{math.exp(log_value):.{digits}g}" if abs(log_value) < 700 else f"exp({log_value:.10g})"


@lean_kernel
def _list_hits(accepted: Bools, places: Ints) -> int:
    count = np.uint64(0)
    for i in range(len(accepted)):  # without a branch, which would be unpredictable
        places[count] = i
        count += np.uint64(accepted[i])
    return np.int64(count)  # type: ignore[return-value]
