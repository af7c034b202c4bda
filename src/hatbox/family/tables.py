"""Hats that a whole box of parameters shares.

The boxes are fixed in advance by the leading bits of up to two parameters, and each table is built by bisection when a
row first needs it. So a row meets the same table whichever rows come with it or before it.
"""

import os
import threading
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.family import bisection, conditions
from hatbox.family.bisection import PIECE
from hatbox.family.forms import Form
from hatbox.family.hats import HAT, PENDING, STATE
from hatbox.family.model import Model
from hatbox.family.piecewise import NO_HAT, draw_under, scratch
from hatbox.family.routines import INPUTS, POINT, VALUE, T, assemble
from hatbox.graph.compiling.loops import OWNER, WIDTH, run
from hatbox.jit import lean_kernel

#: By number of parameters: the fraction bits that tell boxes apart, the least and greatest binade, and the cells of a
#: table. Sizes below the least binade share one box.
_GRIDS = {0: (0, 0, 1, 160), 1: (4, -12, 36, 160), 2: (2, -6, 10, 64)}
#: In place of the number of a table.
_UNBUILT = NO_HAT - 1


def suit(model: Model, form: Form) -> bool:
    return form.has_fixed_ends and bool(form.terms) and len(form.shapes(model)) in _GRIDS


class Tables:
    """The tables of one family in one coordinate. Several threads may draw at once."""

    def __init__(self, model: Model, form: Form, stream: int) -> None:
        self._stream, self._parameters, self._shapes = stream, len(model.parameters), form.shapes(model)
        recipe = bisection.recipe(form, with_offsets=True)
        self._first_basis, routines = POINT + len(recipe.in_intervals), [*recipe.in_intervals, *zip(form.terms)]
        self._builder = assemble(model, replace(form, placing=()), recipe._replace(in_intervals=routines))
        # A row need not prove again what has been proven of its whole box, and it only evaluates points.
        unproven = form.apart_from([model.parameters[i] for i in self._shapes])
        # What is proven of a box passes over its poles, and a row may lie on one.
        unproven = replace(unproven, finite=(*unproven.finite, *conditions.poles(form.smooth + form.support, form.t)))
        self._machine = assemble(model, unproven, recipe._replace(in_intervals=recipe.in_intervals[:1]))
        bits, lowest, highest, self._room = _GRIDS[len(self._shapes)]
        first, last = (int(np.float64(2.0**power).view(np.int64)) >> (52 - bits) for power in (lowest, highest))
        self._edges = np.append(0.0, (np.arange(first, last + 1) << (52 - bits)).view(np.float64))
        self._steps = len(self._edges) - 1
        self._grid = np.array([52 - bits, first - 1, self._steps, *self._shapes])
        boxes = (2 * self._steps) ** len(self._shapes)
        # A table has the number of its box, so one that was left half built is simply built again.
        self._hat_of_box = np.full(boxes, _UNBUILT)
        self._pieces, self._counts = np.empty(boxes * self._room, PIECE), np.empty(boxes, np.int64)
        self._offsets = np.empty((boxes, len(form.terms)))
        # By process, since a forked child lacks the thread that may have held its parent's.
        self._building = defaultdict[int, Any](threading.Lock)

    def draw(self, key: int, start: int, rows: Floats, report: Floats) -> int:
        """Draw for each pending row that has a table. Return how many rows are not done."""
        while _look_up(rows, report, self._grid, self._hat_of_box):
            with self._building[os.getpid()]:
                wanted = np.unique(_UNBUILT - report[HAT, report[HAT] <= _UNBUILT]).astype(int)
                wanted = wanted[self._hat_of_box[wanted] == _UNBUILT]
                for i in range(0, len(wanted), WIDTH):
                    self._build(wanted[i : i + WIDTH])
        code, work, end = self._machine.code, self._machine.work, report.shape[1]
        return draw_under(
            code, work, self._stream, key, start, rows, report, 0, end, self._pieces, self._counts, self._offsets
        )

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
        offsets = np.nan_to_num(self._bases_at(modes), posinf=0.0, neginf=0.0)
        pieces, counts = self._refine(sides, offsets, is_box=True)
        useful = (at_centres > 0) & (counts > 0)
        self._pieces.reshape(-1, self._room)[boxes[useful]] = pieces[useful]
        self._counts[boxes], self._offsets[boxes] = counts, offsets.T
        self._hat_of_box[boxes] = np.where(useful, boxes, NO_HAT)

    def _bases_at(self, t: Floats) -> Floats:
        """Each basis, at a point for each row just refined. NumPy's sums would vary with the number of rows."""
        code, work, values = self._builder.code, self._builder.work, np.empty((self._offsets.shape[1], len(t)))
        work[OWNER, : len(t)], work[T : T + 2, : len(t)] = np.arange(len(t)), t
        for i in range(len(values)):
            run(code, work, code[self._first_basis + i], len(t))
            values[i] = work[VALUE, : len(t)]
        return values

    def _refine(self, sides: Floats, offsets: Floats, is_box: bool) -> tuple[Any, Ints]:
        """The pieces and their counts, for parameters between ``sides[0]`` and ``sides[1]``."""
        inputs, count = np.concatenate([sides, [offsets, offsets]], axis=1), offsets.shape[1]
        code, work, pieces, counts = self._builder.code, self._builder.work, scratch.pieces, np.empty(count, np.int64)
        work[INPUTS : INPUTS + 2 * inputs.shape[1], :count] = inputs.swapaxes(0, 1).reshape(2 * inputs.shape[1], count)
        bisection.refine(code, work, count, scratch.cells, pieces, counts, self._room, is_box)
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
        hat = hat_of_box[box] if inside else NO_HAT
        report[HAT, i], any_unbuilt = _UNBUILT - box if hat == _UNBUILT else hat, any_unbuilt | (hat == _UNBUILT)
    return any_unbuilt
