"""Drawing under hats that bisection has built: one for each row, or a table that a whole box of parameters shares.

The boxes are fixed in advance by the leading bits of up to two parameters, and each table is built when a row first
needs it. So a row meets the same table whichever rows come with it or before it.
"""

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
from hatbox.family.routines import CARRIED, DISCRETE, INPUTS, NO_ROWS, load, numbered, prepare, widened
from hatbox.graph.compiling.loops import WIDTH
from hatbox.graph.compiling.machine import Machine
from hatbox.graph.program import Program
from hatbox.intervals.rounding import EPSILON, LARGEST
from hatbox.jit import lean_kernel, step

#: By number of parameters: the fraction bits that tell boxes apart, the least and greatest binade, and the cells of a
#: table. Sizes below the least binade share one box.
_GRIDS = {0: (0, 0, 1, 160), 1: (4, -12, 36, 160), 2: (2, -6, 10, 64)}
#: In place of the number of a hat.
_NONE, _UNBUILT = -1, -2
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


_scratch = _Scratch()


class OwnHats:
    """A hat for each row, or for each run of equal rows."""

    def __init__(self, machine: Machine, stream: int) -> None:
        self._machine, self._stream = machine, stream

    def draw(self, key: int, start: int, rows: Floats, report: Floats) -> int:
        """Draw for each pending row for which a hat is found. Return how many rows are not done."""
        code, work, end, left = self._machine.code, self._machine.work, 0, 0
        cells, pieces, counts = _scratch.cells, _scratch.pieces, _scratch.counts
        while end < report.shape[1]:
            begin, (end, count) = end, _load_distinct(work, rows, report, end)
            bisection.refine(code, work, count, cells, pieces, counts, _MOST_CELLS, False)
            left += _draw(code, work, self._stream, key, start, rows, report, begin, end, pieces, counts, _NO_OFFSETS)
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


def suits_tables(model: Model, form: Form) -> bool:
    return form.has_fixed_ends and bool(form.terms) and len(form.shapes(model)) in _GRIDS


class Tables:
    """The tables of one family in one coordinate. Several threads may draw at once."""

    def __init__(self, machine: Machine, model: Model, form: Form, stream: int) -> None:
        self._machine, self._stream, self._parameters = machine, stream, len(model.parameters)
        self._shapes = np.array(form.shapes(model), np.int64)
        bits, lowest, highest, self._room = _GRIDS[len(self._shapes)]
        first, last = (int(np.float64(2.0**power).view(np.int64)) >> (52 - bits) for power in (lowest, highest))
        self._edges = np.append(0.0, (np.arange(first, last + 1) << (52 - bits)).view(np.float64))
        self._steps = len(self._edges) - 1
        self._grid = np.array([52 - bits, first - 1, self._steps, *self._shapes])
        boxes = (2 * self._steps) ** len(self._shapes)
        self._hat_of_box, self._built = np.full(boxes, _UNBUILT), 0
        # Tables fill these from the front.
        self._pieces, self._counts = np.empty(boxes * self._room, PIECE), np.empty(boxes, np.int64)
        self._offsets = np.empty((boxes, len(form.terms)))
        self._bases = Program(list(form.terms), [form.t, *model.parameters])
        self._building = threading.Lock()

    def draw(self, key: int, start: int, rows: Floats, report: Floats) -> int:
        """Draw for each pending row that has a table. Return how many rows are not done."""
        code, work, shelf = self._machine.code, self._machine.work, (self._pieces, self._counts, self._offsets)
        while _look_up(rows, report, self._grid, self._hat_of_box):
            with self._building:
                wanted = np.unique(_UNBUILT - report[HAT, report[HAT] <= _UNBUILT]).astype(int)
                wanted = wanted[self._hat_of_box[wanted] == _UNBUILT]
                for i in range(0, len(wanted), WIDTH):
                    self._build(wanted[i : i + WIDTH])
        return _draw(code, work, self._stream, key, start, rows, report, 0, report.shape[1], *shelf)

    def _build(self, boxes: Ints) -> None:
        strides = (2 * self._steps) ** np.arange(len(self._shapes))[::-1, None]
        signs, steps = np.divmod(boxes // strides % (2 * self._steps), self._steps)
        # The other parameters make no difference to the table, and each row checks its own as it draws.
        sides = np.full((2, self._parameters, len(boxes)), 0.5)
        sides[:, self._shapes] = np.sort(self._edges[np.array([steps, steps + 1])] * (1 - 2 * signs), axis=0)
        centres, offsets = sides.mean(axis=0), np.zeros((self._offsets.shape[1], len(boxes)))
        pieces, at_centres = self._refine(np.array([centres, centres]), offsets, is_box=False)
        # Measured from their values at the mode, the terms vary least over the box.
        has_mass = (np.arange(self._room) < at_centres[:, None]) & (pieces["end"] > pieces["start"])
        modes = pieces["top"][np.arange(len(boxes)), np.where(has_mass, pieces["height"], -np.inf).argmax(axis=1)]
        offsets = np.nan_to_num(np.concatenate(self._bases.values(modes, *centres)), posinf=0.0, neginf=0.0)
        pieces, counts = self._refine(sides, offsets, is_box=True)
        useful = (at_centres > 0) & (counts > 0)
        numbers = self._built + np.arange(np.count_nonzero(useful))
        self._pieces.reshape(-1, self._room)[numbers], self._counts[numbers] = pieces[useful], counts[useful]
        self._offsets[numbers], self._built = offsets.T[useful], self._built + len(numbers)
        self._hat_of_box[boxes[useful]], self._hat_of_box[boxes[~useful]] = numbers, _NONE

    def _refine(self, sides: Floats, offsets: Floats, is_box: bool) -> tuple[Any, Ints]:
        """The pieces and their counts, for parameters between ``sides[0]`` and ``sides[1]``."""
        inputs, count = np.concatenate([sides, [offsets, offsets]], axis=1), offsets.shape[1]
        code, work, pieces, counts = self._machine.code, self._machine.work, _scratch.pieces, np.empty(count, np.int64)
        work[INPUTS : INPUTS + 2 * inputs.shape[1], :count] = inputs.swapaxes(0, 1).reshape(2 * inputs.shape[1], count)
        bisection.refine(code, work, count, _scratch.cells, pieces, counts, self._room, is_box)
        return pieces[: count * self._room].reshape(count, -1), counts


@lean_kernel
def _look_up(rows: Floats, report: Floats, grid: Ints, hat_of_box: Ints) -> bool:
    """Note each pending row's HAT, or _UNBUILT less the number of its box. Say whether any is unbuilt.

    The grid holds the bits to drop from a size, the number before that of its first step, the count of steps, and then
    the numbers of the parameters that matter.
    """
    shift, first, steps, any_unbuilt = grid[0], grid[1], grid[2], False
    for i in range(report.shape[1]):
        box, inside = 0, report[STATE, i] == PENDING
        for k in range(3, len(grid)):
            value = rows[grid[k], i]
            size = max(int(np.float64(abs(value)).view(np.int64) >> shift) - first, 0)
            box, inside = box * 2 * steps + size + (steps if value < 0 else 0), inside & (size < steps)
        hat = hat_of_box[box] if inside else _NONE
        report[HAT, i], any_unbuilt = _UNBUILT - box if hat == _UNBUILT else hat, any_unbuilt | (hat == _UNBUILT)
    return any_unbuilt


@lean_kernel
def _draw(
    code: Ints, work: Floats, stream: int, key: int, start: int, rows: Floats, report: Floats, begin: int, end: int,
    pieces: Any, counts: Ints, offsets: Floats,
) -> int:  # fmt: skip
    """Make each pending draw from `begin` to `end` under its HAT, if it has one. Return how many are not done."""
    work, loaded, room = widened(work), NO_ROWS, len(pieces) // len(counts)
    for i in range(begin, end):
        hat = int(report[HAT, i]) if report[STATE, i] == PENDING else _NONE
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
