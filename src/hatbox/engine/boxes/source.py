"""Draws from a table of boxes."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.engine.boxes.kernel import propose, settle
from hatbox.engine.budget import check_budget
from hatbox.engine.source import Counts, Source
from hatbox.envelope.boxes.table import BoxTable
from hatbox.graph.program import Program
from hatbox.intervals.rounding import LARGEST

COST_OF_A_SIDE = 5  # nanoseconds
_STRETCH = 1 << 17  # coordinates that are drawn together
_ROWS = np.arange(_STRETCH)
_ROUND_NANOSECONDS = 5e4  # the overhead of asking the judge
# Where the squeeze accepts this share, so many attempts at once waste little and nearly always end in one that it does.
_TIGHT, _ATTEMPTS_IF_TIGHT = 0.85, 8


class Judge(Protocol):
    """The density, in the coordinates of a table's points."""

    #: The rough time of one evaluation, in nanoseconds.
    cost: float

    def reaches(self, points: Floats, heights: Floats) -> Bools:
        """Whether the density reaches the first of the `heights` at each row of `points`. See `propose`."""


class Proposals(NamedTuple):
    points: Floats
    #: The rows that the squeeze does not accept, their points before any clipping, and their heights.
    undecided: Ints
    undecided_points: Floats
    heights: Floats


def first_proposals(table: BoxTable, key: int, start: int, n: int) -> Proposals:
    """The first attempts at n draws."""
    d, rows = len(table.placement), np.arange(n)
    points, listed_rows, listed = np.empty((n, d)), np.empty(n, np.int64), np.empty((d + 3, n))
    *_, end = propose(key, start, rows, rows, 0, 1, points, listed_rows, listed, *table)
    return Proposals(points, listed_rows[:end], listed[:d, :end].T, listed[d:, :end].T)


class BoxSource(Source):
    """Rejection sampling under boxes, given the shares of proposals that are accepted, and by the squeeze alone.

    If the table's points are not the draws themselves, `outputs` turns them into draws within `support`.
    """

    def __init__(
        self,
        table: BoxTable,
        judge: Judge,
        acceptance: float,
        squeezed: float,
        support: Floats,
        outputs: Program | None = None,
    ) -> None:
        self.table, self.judge, self.outputs, self.acceptance = table, judge, outputs, acceptance
        self.event_shape, self.support = (len(table.placement),), tuple(support)
        self.cost = (COST_OF_A_SIDE * len(table.placement) + (1 - squeezed) * (50 + judge.cost)) / acceptance
        self._fewest_attempts = _ATTEMPTS_IF_TIGHT if squeezed > _TIGHT else 1
        self._finite_support = np.clip(support, -LARGEST, LARGEST).T.tolist()

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        proposals, evaluations, stretch = len(out), 0, _STRETCH // out.shape[1]
        for begin in range(0, len(out), stretch):
            part = out[begin : begin + stretch]
            rejections, evaluated = self.fill_points(key, start + begin, _ROWS[: len(part)], 0, part)
            self.deliver(part)
            proposals, evaluations = proposals + rejections, evaluations + evaluated
        return Counts(proposals, evaluations)

    def deliver(self, points: Floats) -> None:
        """Turn the table's points into draws, in place."""
        if self.outputs is not None:
            for side, x in enumerate(self.outputs.values(*points.T)):
                low, high = self._finite_support[side]
                np.minimum(np.maximum(x[0], low), high, out=points[:, side])

    def fill_points(self, key: int, start: int, draws: Ints, attempt: int, out: Floats) -> tuple[int, int]:
        """Find the points of the draws ``start + draws``, from this attempt on. Count rejections and evaluations."""
        (n, d), table = out.shape, self.table
        rows, done, rejections, evaluations = _ROWS[:n], np.zeros(n, bool), 0, 0
        while len(rows):
            attempts = self._attempts_at_once(len(rows))
            room = min(attempts * len(rows), 2 * _STRETCH // d)
            listed_rows, listed = np.empty(room, np.int64), np.empty((d + 3, room))
            made, last, end = propose(key, start, draws, rows, attempt, attempts, out, listed_rows, listed, *table)
            if not end:
                break
            reached = self.judge.reaches(listed[:d, :end].T, listed[d:, :end].T)
            waiting, evaluated, rejected = settle(reached, last, listed_rows, listed, table.limits, out, done)
            rows, attempt = listed_rows[:waiting], attempt + made
            rejections, evaluations = rejections + rejected, evaluations + evaluated
            check_budget(rejections, n - waiting)
        return rejections, evaluations

    def _attempts_at_once(self, waiting: int) -> int:
        """Several attempts at each draw save rounds, and waste those that follow the accepted one."""
        for_free = _ROUND_NANOSECONDS / (self.cost * waiting)
        return max(int(min(max(for_free, 0.3), 4.0) / self.acceptance), self._fewest_attempts)
