"""Draws from a table of boxes."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.engine.boxes.kernel import propose
from hatbox.engine.source import Counts, Source
from hatbox.engine.tabled import check_budget
from hatbox.envelope.boxes.table import BoxTable

_STRETCH = 1 << 17  # coordinates that are drawn together
_ROUND_NANOSECONDS = 5e4  # the overhead of a round of attempts


class Judge(Protocol):
    """The density, in the coordinates of a table's points."""

    #: The rough time of one evaluation, in nanoseconds.
    cost: float

    def reaches(self, points: Floats, heights: Floats) -> Bools:
        """Whether the density reaches the first of the `heights` at each row of `points`. See `propose`."""

    def deliver(self, points: Floats) -> None:
        """Turn accepted points into draws, in place."""


class Proposals(NamedTuple):
    points: Floats
    #: The rows that the squeeze does not accept, and their heights.
    undecided: Ints
    heights: Floats


def make_proposals(table: BoxTable, key: int, draws: Ints, attempts: Ints, out: Floats | None = None) -> Proposals:
    points = np.empty((len(draws), len(table.placement))) if out is None else out
    undecided, heights = np.empty(len(draws), np.int64), np.empty((len(draws), 3))
    listed = propose(key, draws, attempts, points, undecided, heights, *table)
    return Proposals(points, undecided[:listed], heights[:listed])


class BoxSource(Source):
    """Rejection sampling under boxes, given the shares of proposals that are accepted, and by the squeeze alone."""

    def __init__(self, table: BoxTable, judge: Judge, acceptance: float, squeezed: float, support: Any) -> None:
        self.table, self.judge, self.acceptance, self.support = table, judge, acceptance, support
        self.event_shape = (len(table.placement),)
        self.cost = (8 * len(table.placement) + (1 - squeezed) * (50 + judge.cost)) / acceptance

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        proposals = evaluations = 0
        stretch = _STRETCH // self.event_shape[0]
        for begin in range(0, len(out), stretch):
            part = out[begin : begin + stretch]
            counts = self._fill_points(key, start + begin, part)
            self.judge.deliver(part)
            proposals, evaluations = proposals + counts.proposals, evaluations + counts.evaluations
        return Counts(proposals, evaluations)

    def _attempts_at_once(self, waiting: int) -> int:
        """Several attempts at each draw save rounds, and waste those that follow the accepted one."""
        for_free = _ROUND_NANOSECONDS / (self.cost * waiting)
        room = _STRETCH / (self.event_shape[0] * waiting)
        return max(int(min(np.clip(for_free, 0.3, 4.0) / self.acceptance, room)), 1)

    def _fill_points(self, key: int, start: int, out: Floats) -> Counts:
        """First attempts go straight into `out`. The draws that remain have all had equally many."""
        draws = np.arange(start, start + len(out))
        first = make_proposals(self.table, key, draws, np.zeros(len(out), np.int64), out)
        waiting = first.undecided[~self.judge.reaches(out.take(first.undecided, axis=0), first.heights)]
        later = self.retry(key, draws, 1, waiting, out)
        return Counts(len(out) + later.proposals, len(first.undecided) + later.evaluations)

    def retry(self, key: int, draws: Ints, attempt: int, waiting: Ints, out: Floats) -> Counts:
        """Find the points of the `waiting` rows, from this attempt on. `draws` holds the index of each row's draw."""
        proposals = evaluations = 0
        while len(waiting):
            each = self._attempts_at_once(len(waiting))
            attempts = np.tile(np.arange(attempt, attempt + each), len(waiting))
            points, undecided, heights = make_proposals(self.table, key, np.repeat(draws[waiting], each), attempts)
            accepted = np.ones(len(points), bool)
            accepted[undecided] = self.judge.reaches(points.take(undecided, axis=0), heights)
            done = accepted.reshape(-1, each).any(axis=1)
            last = np.where(done, accepted.reshape(-1, each).argmax(axis=1), each - 1)
            out[waiting[done]] = points[np.flatnonzero(done) * each + last[done]]
            # Attempts after the accepted one are not counted, so the counts do not depend on the batches.
            proposals += int(last.sum()) + len(last)
            evaluations += int(np.count_nonzero(undecided % each <= last[undecided // each]))
            waiting, attempt = waiting[~done], attempt + each
            check_budget(proposals, len(out) - len(waiting))
        return Counts(proposals, evaluations)
