"""Tables over x and a box of one or two parameters, for densities that are not log-concave.

The boxes are fixed in advance by the leading bits of the parameters, and each table is built when a row first needs it.
So a row meets the same table whichever rows come with it or before it.
"""

import threading
from typing import Any

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.family import bisection, hats
from hatbox.family.forms import Form
from hatbox.family.hats import DONE, MISSING, PENDING, PIECE, PLACE, STATE
from hatbox.family.model import Model
from hatbox.family.routines import INPUTS, STREAM, WORK_SIZE, load, prepare, stack
from hatbox.graph.program import Program
from hatbox.jit import lean_kernel, step

#: By number of parameters: the fraction bits that tell boxes apart, the least and greatest binade, and the cells of a
#: table. Sizes below the least binade share one box.
_GRIDS = {1: (4, -12, 36, 160), 2: (2, -6, 10, 64)}
_UNKNOWN, _USELESS = 0, -1
_LEAST_SQUEEZED = 0.1
_MOST_ATTEMPTS = 1000


def suit(model: Model) -> bool:
    return model.fixed_ends and len(model.parameters) in _GRIDS


class Boxes:
    """The tables of one family in one coordinate. Several threads may draw at once."""

    def __init__(self, model: Model, form: Form, code: Ints, stream: int) -> None:
        self._dimension, self._code = len(model.parameters), code.copy()
        self._code[STREAM] = stream
        bits, lowest, highest, cells = _GRIDS[self._dimension]
        first, last = (int(np.float64(2.0**power).view(np.int64)) >> (52 - bits) for power in (lowest, highest))
        self._edges = np.append(0.0, (np.arange(first, last + 1) << (52 - bits)).view(np.float64))
        self._grid = np.array([52 - bits, first - 1, len(self._edges) - 1])
        boxes = (2 * self._grid[2]) ** self._dimension
        # Tables fill these from the front, and memory that is never touched costs nothing.
        self._slots, self._used = np.zeros(boxes, np.int64), 0
        self._pieces, self._offsets = np.empty((boxes + 1, cells), PIECE), np.empty((boxes + 1, len(form.terms)))
        self._bases = Program(list(form.terms), [form.t, *model.parameters])
        self._building = threading.Lock()

    def draw(self, key: int, start: int, rows: Floats, report: Floats) -> int:
        """Draw for each pending row that has a table. Return how many rows are not done."""
        while (
            left := _draw(key, start, rows, report, self._code, self._grid, self._slots, self._pieces, self._offsets)
        ) < 0:
            missing = report[STATE] == MISSING
            for box in np.unique(report[PLACE, missing]).astype(int).tolist():
                with self._building:
                    if self._slots[box] == _UNKNOWN:
                        self._slots[box] = self._build(box)
            report[STATE, missing] = PENDING
        return left

    def _build(self, box: int) -> int:
        signs, steps = np.divmod(np.unravel_index(box, [2 * self._grid[2]] * self._dimension), self._grid[2])
        sides = np.sort(self._edges[[steps, steps + 1]].T * (1 - 2 * signs[:, None]))
        centre, slot = sides.mean(axis=1), self._used + 1
        pieces, offsets = self._pieces[slot], self._offsets[slot]
        offsets[:] = 0.0
        if not _fill(self._code, np.repeat(np.append(centre, offsets), 2), pieces, False):
            return _USELESS
        # Measured from their values at the mode, the terms vary least over the box.
        mode = pieces["top"][np.argmax(np.where(pieces["end"] > pieces["start"], pieces["height"], -np.inf))]
        offsets[:] = np.nan_to_num(np.ravel(self._bases.values(mode, *centre)), posinf=0.0, neginf=0.0)
        if _fill(self._code, np.append(sides, np.repeat(offsets, 2)), pieces, True) < _LEAST_SQUEEZED:
            return _USELESS
        self._used = slot
        return slot


@lean_kernel
def _fill(code: Ints, inputs: Floats, pieces: Any, is_box: bool) -> float:
    """Build a table, and return the share of its mass that is under the squeeze. Spare pieces get no mass."""
    work = stack(code[WORK_SIZE], np.float64)
    cells = stack(len(pieces), bisection.RECORD)
    for j in range(len(inputs)):
        work[INPUTS + j] = inputs[j]
    count = bisection.refine(code, work, cells, pieces, is_box)
    if not count:
        return 0.0
    total, squeezed, first = pieces[count - 1].end, 0.0, 0
    for k in range(len(pieces)):
        if k >= count:
            pieces[k].start = pieces[k].end = total
        else:
            squeezed += (pieces[k].end - pieces[k].start) * pieces[k].squeezed
        while first < count - 1 and pieces[first].end < total * (k / len(pieces)) * (1 - 1e-12):
            first += 1
        pieces[k].guide = first
    return squeezed / total if is_box else 1.0


@step
def _box_of(rows: Floats, i: int, grid: Ints) -> int:
    """The number of a row's box, or -1 if it has none."""
    shift, first, steps = grid[0], grid[1], grid[2]
    box = 0
    for j in range(len(rows)):
        size = max((np.float64(abs(rows[j, i])).view(np.int64) >> shift) - first, 0)
        if size >= steps:
            return -1
        box = box * 2 * steps + size + (steps if rows[j, i] < 0 else 0)
    return box


@lean_kernel
def _draw(
    key: int,
    start: int,
    rows: Floats,
    report: Floats,
    code: Ints,
    grid: Ints,
    slots: Ints,
    tables: Any,
    offsets: Floats,
) -> int:
    """Return how many rows are not done, or -1 if some are MISSING a table."""
    work = stack(code[WORK_SIZE], np.float64)
    work[:] = 0.0
    prepare(code, work)  # for the ends of the domain, which are the same in every row
    left, missing, count = 0, False, tables.shape[1]
    for i in range(report.shape[1]):
        box = _box_of(rows, i, grid) if report[STATE, i] == PENDING else -1
        slot = slots[box] if box >= 0 else _USELESS
        if slot == _UNKNOWN:
            report[STATE, i], report[PLACE, i], missing = MISSING, box, True
        for attempt in range(_MOST_ATTEMPTS if slot > 0 else 0):
            t, level = hats.point_under(code, tables[slot], count, key, start + i, attempt)
            if level != -np.inf:
                load(rows, i, work)
                for j in range(2 * offsets.shape[1]):
                    work[INPUTS + 2 * len(rows) + j] = offsets[slot, j // 2]
                prepare(code, work)
            if hats.decide(code, work, t, level, report, i):
                break
        left += report[STATE, i] != DONE
    return -1 if missing else left
