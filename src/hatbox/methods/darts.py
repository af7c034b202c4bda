"""Draws as the hits in a row of darts, which is what rejection and the ratio of uniforms have in common.

The draws are divided into fixed blocks, and each block takes the first hits in an endless row of darts of its own. So
any draw can be had without making those of the blocks before it. Darts are thrown in rounds, whose sizes suit the
request and have no bearing on the draws.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.engine.product import subkey
from hatbox.engine.source import Counts, Source
from hatbox.errors import EnvelopeError
from hatbox.jit import lean_kernel
from hatbox.progress import Progress

_ROUND_NANOSECONDS, _ROUND_NUMBERS, _LEAST_ROUND = 2e6, 2**16, 256
_DEVIATIONS = 3  # by which the hits of a round may fall short, before another is needed
_PATIENCE = 1000  # times the expected trials per draw, which may be only an estimate


class _Round(NamedTuple):
    """The wanted hits of a round. Places count from its first dart, so that of an earlier round is negative."""

    points: NDArray[Any]
    places: Ints
    place_before: int  # of the hit before the first wanted one
    evaluated_share: float


class DartSource(Source):
    """`acceptance` is the rate at which darts are expected to hit, and `dart_cost` the time of one, in nanoseconds."""

    def __init__(self, acceptance: float, dart_cost: float) -> None:
        self.acceptance, self.cost = acceptance, dart_cost / acceptance
        largest = min(_ROUND_NANOSECONDS / dart_cost, _ROUND_NUMBERS / math.prod(self.event_shape))
        self._largest_round = max(int(largest), _LEAST_ROUND)
        hits = self._largest_round * acceptance
        self._block = max(int(hits - self._margin(hits)), 1)
        # The key, draw and dart at which the latest request stopped. A slow request comes in chunks far smaller than
        # a block, and each of them would otherwise start that block anew.
        self._bookmark = 0, 0, 0

    @abstractmethod
    def throw(self, key: int, start: int, points: NDArray[Any], heights: Floats) -> tuple[Bools, int]:
        """Fill both arrays with the darts from `start` on, each of which depends only on the key and on its index.

        Return which of them hit, and how many evaluations of the density it took to tell.
        """

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        done, proposals, evaluations = 0, 0, 0.0
        for points, places, place_before, evaluated_share in self._rounds(key, start, start + len(out)):
            points.take(places, axis=0, out=out[done : done + len(places)], mode="clip")
            done, trials = done + len(places), places.item(-1) - place_before
            proposals += trials
            evaluations += evaluated_share * trials
        return Counts(proposals, round(evaluations))

    def trials(self, key: int, out: Ints) -> None:
        """Write the number of darts that each of the first draws took."""
        done = 0
        with Progress(len(out)) as progress:
            for _, places, place_before, _ in self._rounds(key, 0, len(out)):
                out[done : done + len(places)] = np.diff(places, prepend=place_before)
                progress.update(done := done + len(places))

    def _rounds(self, key: int, start: int, stop: int) -> Iterator[_Round]:
        """Those that hold any of the draws from `start` to `stop`."""
        # The arrays serve every round. Fresh memory would cost more than the darts do.
        room = self._darts_for(stop - start + start % self._block)
        points = np.empty((room, *self.event_shape), self.dtype)
        heights, all_places = np.empty(room), np.empty(room, np.int64)
        while start < stop:
            draw, dart = self._nearest_known(key, start)
            block, before = draw // self._block, -1
            block_key, end = subkey(key, block), min((block + 1) * self._block, stop)
            while draw < end:
                self._check_patience(-1 - before)
                size = self._darts_for(end - draw)
                accepted, evaluations = self.throw(block_key, dart, points[:size], heights[:size])
                places = all_places[: min(_list_hits(accepted, all_places), end - draw)]
                if (skipped := max(start - draw, 0)) < len(places):
                    yield _Round(
                        points, places[skipped:], places.item(skipped - 1) if skipped else before, evaluations / size
                    )
                before = (places.item(-1) if len(places) else before) - size
                draw, dart = draw + len(places), dart + size
            start, self._bookmark = end, (key, end, dart + before + 1)

    def _nearest_known(self, key: int, wanted: int) -> tuple[int, int]:
        """A draw of the same block, no later than the wanted one, and the dart at which the search for it begins."""
        first, (marked_key, draw, dart) = wanted - wanted % self._block, self._bookmark
        return (draw, dart) if marked_key == key and first < draw <= wanted else (first, 0)

    def _darts_for(self, hits: int) -> int:
        return min(int((hits + self._margin(hits)) / self.acceptance) + 1, self._largest_round)

    def _margin(self, hits: float) -> float:
        return _DEVIATIONS * math.sqrt(hits * (1 - self.acceptance))

    def _check_patience(self, misses: int) -> None:
        if misses > _PATIENCE / self.acceptance:
            raise EnvelopeError(
                f"None of {misses} proposals in a row was accepted, so the envelope is far above the density. "
                "Choose a proposal that is closer to the target, or a smaller M."
            )


@lean_kernel
def _list_hits(accepted: Bools, places: Ints) -> int:
    count = np.uint64(0)
    for i in range(len(accepted)):  # without a branch, which would be unpredictable
        places[count] = i
        count += np.uint64(accepted[i])
    return np.int64(count)  # type: ignore[return-value]
