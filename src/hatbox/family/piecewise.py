"""Drawing under the hats that bisection builds, and the path that builds one for each row."""

import math
import threading
from typing import Any

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.family import bisection, hats
from hatbox.family.bisection import PIECE, POWER
from hatbox.family.forms import Form
from hatbox.family.hats import ACROSS, FALL, FAR, HAT, HEIGHT, PENDING, RATE, STATE, TOP, UP
from hatbox.family.model import Model
from hatbox.family.routines import CARRIED, DISCRETE, INPUTS, NO_ROWS, assemble, load, numbered, prepare, widened
from hatbox.graph.compiling.loops import WIDTH
from hatbox.intervals.rounding import EPSILON, LARGEST
from hatbox.jit import lean_kernel, step

#: In place of the number of a hat.
NO_HAT = -1
# What a query carries: the first piece of its hat, and how many there are.
_FIRST, _COUNT, _END = numbered(CARRIED, CARRIED + 3)
_NO_OFFSETS = np.empty((WIDTH, 0))
_MOST_CELLS = 500
_MOST_ATTEMPTS = 20_000


class _Scratch(threading.local):
    """Room for the hats of one batch. Memory that is never touched costs nothing."""

    def __init__(self) -> None:
        self.cells, self.pieces = (np.empty(WIDTH * _MOST_CELLS, each) for each in (bisection.RECORD, PIECE))
        self.counts = np.empty(WIDTH, np.int64)


scratch = _Scratch()


class OwnHats:
    """A hat for each row, or for each run of equal rows."""

    def __init__(self, model: Model, form: Form, stream: int) -> None:
        self._machine, self._stream = assemble(model, form, bisection.recipe(form, with_offsets=False)), stream

    def draw(self, key: int, start: int, rows: Floats, report: Floats) -> int:
        """Draw for each pending row for which a hat is found. Return how many rows are not done."""
        code, work, stream, end, left = self._machine.code, self._machine.work, self._stream, 0, 0
        cells, pieces, counts = scratch.cells, scratch.pieces, scratch.counts
        while end < report.shape[1]:
            begin, (end, count) = end, _load_distinct(work, rows, report, end)
            bisection.refine(code, work, count, cells, pieces, counts, _MOST_CELLS, False)
            left += draw_under(code, work, stream, key, start, rows, report, begin, end, pieces, counts, _NO_OFFSETS)
        return left


@lean_kernel
def _load_distinct(work: Floats, rows: Floats, report: Floats, begin: int) -> tuple[int, int]:
    """Fill a batch with pending rows from `begin` on, and note each one's HAT. Return where they end, and how many."""
    count = 0
    for i in range(begin, report.shape[1]):
        if report[STATE, i] == PENDING:
            same = count > 0
            for j in range(len(rows)):
                same = same and work[INPUTS + 2 * j, count - 1] == rows[j, i]
            if not same:
                if count == WIDTH:
                    return i, count
                load(rows, i, i, work, count)
                count += 1
            report[HAT, i] = count - 1
    return report.shape[1], count


@lean_kernel
def draw_under(
    code: Ints, work: Floats, stream: int, key: int, start: int, rows: Floats, report: Floats, begin: int, end: int,
    pieces: Any, counts: Ints, offsets: Floats,
) -> int:  # fmt: skip
    """Make each pending draw from `begin` to `end` under its HAT, if it has one. Return how many are not done."""
    work, loaded, room = widened(work), NO_ROWS, len(pieces) // len(counts)
    for i in range(begin, end):
        hat = int(report[HAT, i]) if report[STATE, i] == PENDING else NO_HAT
        if hat >= 0 and counts[hat]:
            load(rows, i, start + i, work, loaded)
            for j in range(2 * offsets.shape[1]):
                work[INPUTS + 2 * len(rows) + j, loaded] = offsets[hat, j // 2]
            work[_FIRST, loaded], work[_COUNT, loaded] = hat * room, counts[hat]
            loaded += 1
        if loaded == WIDTH or i == end - 1:
            count = sound = prepare(code, work, loaded, _END)
            for number in range(_MOST_ATTEMPTS):
                if not count:
                    break
                hats.roll(work, count, key, number, stream)
                _choose_pieces(work, count, pieces, code[DISCRETE])
                count = hats.attempt(code, work, count, _END)
            hats.deliver(code, work, sound, start, report)
            loaded = 0
    return hats.unfinished(report, begin, end)


@step
def _choose_pieces(work: Floats, count: int, pieces: Any, discrete: int) -> None:
    for j in range(count):
        first, last, u = int(work[_FIRST, j]), int(work[_FIRST, j] + work[_COUNT, j]) - 1, work[UP, j]
        target, chosen = u * pieces[last].end, first + pieces[first + int(u * work[_COUNT, j])].guide
        while chosen < last and target >= pieces[chosen].end:
            chosen += 1
        piece = pieces[chosen]
        work[TOP, j], work[FAR, j], work[HEIGHT, j] = piece.top, piece.far, piece.height
        work[RATE, j], work[FALL, j] = piece.rate, piece.fall
        if piece.fall == POWER:
            # Propose here, and hand on a piece of one point. An integer k stands for the stretch from k - 1 to k, all
            # of which has a higher hat than k has.
            depth = -math.log(work[ACROSS, j]) / (piece.rate - 1)
            size = min(abs(piece.top) * math.exp(depth), LARGEST)
            work[TOP, j] = work[FAR, j] = math.copysign(np.floor(size) + 1 if discrete else size, piece.top)
            work[HEIGHT, j], work[RATE, j] = piece.height - piece.rate * depth, 0.0
        share = (target - piece.start) / (piece.end - piece.start)
        work[UP, j] = 0.0 if share < piece.squeezed else max(share, EPSILON / 4)
