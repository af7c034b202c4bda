"""The compiled ways to draw from a family, in the order in which each row tries them.

A path may give a row up, before its first proposal or after any rejection. The next path starts afresh with other
random bits, so the draw is exact whichever path makes it. The order depends on the formula alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypeAlias

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.charts import Chart
from hatbox.family import coordinates, piecewise, tables, tangents
from hatbox.family.forms import Form
from hatbox.family.general import fix
from hatbox.family.hats import DONE, PENDING, STATE, UNSURE, UNSURE_LEVEL, UNSURE_T
from hatbox.family.model import Model
from hatbox.family.routines import assemble
from hatbox.family.standard import standardised
from hatbox.family.terms import least
from hatbox.graph import operations as op
from hatbox.graph.nodes import walk
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv

#: ``(key, start, rows, report)`` to the number of rows that are not done.
Kernel: TypeAlias = Callable[[int, int, Floats, Floats], int]

# Philox blocks from here on belong to the paths. The general prover's tables use the first few.
_FIRST_STREAM = 2**16
# The time to rewrite a formula grows faster than its size.
_MOST_OPERATIONS = 1500
# In operations, where a sum over data counts each datum.
_CHEAP_FORMULA = 100


class Path(ABC):
    """One method in one coordinate. Its kernel is assembled when a row first reaches it."""

    method: ClassVar[str]
    #: The Philox block that it uses.
    stream: int

    def __init__(self, model: Model, form: Form) -> None:
        self.model, self.form, self.name = model, form, f"{self.method} in {form.name}"
        self.draw: Kernel = self._first_draw

    def _first_draw(self, key: int, start: int, rows: Floats, report: Floats) -> int:
        """Threads that come together each assemble a kernel, and any of those gives the same draws."""
        self.draw = self._kernel()
        return self.draw(key, start, rows, report)

    @abstractmethod
    def _kernel(self) -> Kernel: ...

    @abstractmethod
    def typical_successes(self) -> int:
        """A guess at how many of the model's typical rows it would take."""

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
    method = "adaptive rejection"

    def _kernel(self) -> Kernel:
        machine, stream = assemble(self.model, self.form, tangents.recipe(self.form)), self.stream
        code, draw = machine.code, tangents.draw
        return lambda key, start, rows, report: draw(code, machine.work, stream, key, start, rows, report)

    def typical_successes(self) -> int:
        """The proof of concavity must succeed."""
        ranges = self._typical()
        ranges[self.form.t] = iv.hull(*[ranges[end] for end in self.form.ends])
        return self._count(ranges[least([tangents.concavity(self.form), self.form.row_slack])][0] > -1e-12)


class Bisected(Path):
    method = "bisection"

    def _kernel(self) -> Kernel:
        return piecewise.OwnHats(self.model, self.form, self.stream).draw

    def typical_successes(self) -> int:
        """There must be no pole at a finite end."""
        bounded = np.array(True)
        for end in self.form.ends:
            ranges = self._typical()
            ranges[self.form.t] = place = ranges[end]
            bounded = bounded & (np.isinf(place[0]) | (ranges[self.form.smooth][1] < np.inf))
        return self._count(bounded)


class Tabled(Bisected):
    method = "tables"

    def _kernel(self) -> Kernel:
        return tables.Tables(self.model, self.form, self.stream).draw


def plan(model: Model) -> list[Path]:
    """The quickest method comes first, and each first in the coordinate in which it most often serves."""
    if len(walk([model.root])) > _MOST_OPERATIONS:
        return []
    plain, wary = Form.of(model, hopeful=True), Form.of(model, hopeful=False)
    forms, standard = coordinates.variants(plain, model.discrete), standardised(model, plain)
    concave = [path for path, successes in _ranked(Concave, model, forms) if successes]
    bisected = [path for path, _ in _ranked(Bisected, model, forms)]
    if wary.slacks != plain.slacks:
        bisected.append(Bisected(model, wary))
    suited = coordinates.variants(standard, model.discrete) if tables.suit(model, standard) else []
    tabled = [path for path, _ in _ranked(Tabled, model, suited) if tables.suit(model, path.form)][:1]
    # Tables beat tangents unless they are slow to build. So are those of two parameters, being many and coarse.
    cost = Program([standard.smooth], [standard.t, *model.parameters]).cost
    quick = len(standard.shapes(model)) < 2 and cost <= _CHEAP_FORMULA
    paths = [*tabled, *concave, *bisected] if quick else [*concave, *tabled, *bisected]
    for number, path in enumerate(paths):
        path.stream = _FIRST_STREAM + number
    return paths


def _ranked(kind: type[Path], model: Model, forms: list[Form]) -> list[tuple[Path, int]]:
    paths = [kind(model, form) for form in forms]
    return sorted([(path, path.typical_successes()) for path in paths], key=lambda pair: -pair[1])
