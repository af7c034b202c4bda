"""The compiled ways to draw from a family, in the order in which each row tries them.

A path may give a row up, before its first proposal or after any rejection. The next path starts afresh with other
random bits, so the draw is exact whichever path makes it. The order depends on the formula alone.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.charts import Chart
from hatbox.family import bisection, coordinates, shelves, tangents
from hatbox.family.coordinates import LINEAR
from hatbox.family.forms import Form
from hatbox.family.general import fix
from hatbox.family.hats import DONE, PENDING, STATE, UNSURE, UNSURE_LEVEL, UNSURE_T
from hatbox.family.model import Model
from hatbox.family.routines import assemble
from hatbox.family.terms import least
from hatbox.graph import operations as op
from hatbox.graph.nodes import walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv

#: ``(key, start, rows, report)`` to the number of rows that are not done.
Kernel: TypeAlias = Callable[[int, int, Floats, Floats], int]

# Philox blocks from here on belong to the paths. The general prover's tables use the first few.
_FIRST_STREAM = 2**16
# The time to rewrite a formula grows faster than its size.
MOST_OPERATIONS = 1500


class Path(ABC):
    """Compiles when a row first reaches it."""

    #: The first of the two Philox blocks that it may use.
    stream: int

    def __init__(self, model: Model, form: Form, coordinate: int) -> None:
        self.model, self.form, self.coordinate = model, form, coordinate
        self._kernels: list[tuple[str, Kernel]] | None = None
        self._compiling = threading.Lock()

    def kernels(self) -> list[tuple[str, Kernel]]:
        """Each with a few words on its method."""
        if self._kernels is None:
            with self._compiling:
                if self._kernels is None:
                    found = self._compile()
                    self._kernels = [(f"{name} in {coordinates.NAMES[self.coordinate]}", each) for name, each in found]
        return self._kernels

    @abstractmethod
    def _compile(self) -> list[tuple[str, Kernel]]: ...

    @abstractmethod
    def typical_successes(self) -> int:
        """A guess at how many of the model's typical rows it would take, made without compiling."""

    def _typical(self) -> Ranges:
        return Ranges(dict(zip(self.model.parameters, map(iv.point, self.model.typical_rows()), strict=True)))

    def _count(self, passed: Bools) -> int:
        return int(np.count_nonzero(passed & np.less(*self.model.ends_at(self.model.typical_rows()))))

    def settle(self, rows: Floats, report: Floats) -> int:
        """Judge the proposals at which plain intervals overflow. Return how many are accepted."""
        accepted, value = 0, op.where(self.form.support, self.form.smooth, -np.inf)
        for i in np.flatnonzero(report[STATE] == UNSURE):
            chart = Chart(fix(value, self.model, rows[:, i]), self.form.t)
            under = bool(report[UNSURE_LEVEL, i] < chart.values(report[UNSURE_T, i : i + 1])[0])
            report[STATE, i], accepted = DONE if under else PENDING, accepted + under
        return accepted


class Concave(Path):
    def _compile(self) -> list[tuple[str, Kernel]]:
        machine = assemble(self.model, self.form, tangents.recipe(self.form))
        code, stream = machine.code, self.stream
        return [("adaptive rejection", lambda *request: tangents.draw(code, machine.work, stream, *request))]

    def typical_successes(self) -> int:
        """The proof of concavity must succeed."""
        ranges = self._typical()
        ranges[self.form.t] = iv.hull(*[ranges[end] for end in self.form.ends])
        return self._count(ranges[least([tangents.concavity(self.form), *self.form.slacks])][0] > -1e-12)


class Bisected(Path):
    def _compile(self) -> list[tuple[str, Kernel]]:
        model, form, tabled = self.model, self.form, shelves.suits_tables(self.model) and bool(self.form.terms)
        recipe = bisection.recipe(form, tabled, linear=self.coordinate == LINEAR)
        machine = assemble(model, form, recipe)
        tables = [("tables", shelves.Tables(machine, model, form, self.stream + 1).draw)] if tabled else []
        return [*tables, ("bisection", shelves.OwnHats(machine, len(recipe.offsets), self.stream).draw)]

    def typical_successes(self) -> int:
        """There must be no pole at a finite end."""
        bounded = np.array(True)
        for end in self.form.ends:
            ranges = self._typical()
            ranges[self.form.t] = place = ranges[end]
            bounded = bounded & (np.isinf(place[0]) | (ranges[self.form.smooth][1] < np.inf))
        return self._count(bounded)


def plan(model: Model) -> list[Path]:
    """Tangents come before bisection, and each first in the coordinate in which it most often serves."""
    if len(walk([model.root])) > MOST_OPERATIONS:
        return []
    plain, wary = Form.of(model, hopeful=True), Form.of(model, hopeful=False)
    chosen = [LINEAR, *([] if model.discrete else coordinates.choices(model.ends))]
    forms = {each: coordinates.changed(plain, each) for each in chosen}
    paths: list[Path] = []
    for kind in Concave, Bisected:
        successes = {path: path.typical_successes() for path in [kind(model, forms[each], each) for each in forms]}
        paths += [
            path for path in sorted(successes, key=lambda path: -successes[path]) if successes[path] or kind is Bisected
        ]
    if wary.slacks != plain.slacks:
        paths.append(Bisected(model, wary, LINEAR))
    for number, path in enumerate(paths):
        path.stream = _FIRST_STREAM + 2 * number
    return paths
