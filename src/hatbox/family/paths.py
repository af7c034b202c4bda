"""The compiled ways to draw from a family, in the order in which each row tries them.

A path may give a row up, before its first proposal or after any rejection. The next path starts afresh with other
random bits, so the draw is exact whichever path makes it. The order depends on the formula alone.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.charts import Chart
from hatbox.family import bisection, boxes, coordinates, tangents
from hatbox.family.coordinates import LINEAR
from hatbox.family.forms import Form, least
from hatbox.family.general import fix
from hatbox.family.hats import DONE, LEVEL, PENDING, PLACE, STATE, UNSURE
from hatbox.family.model import Model
from hatbox.family.routines import Compiled
from hatbox.graph import operations as op
from hatbox.graph.compiling import MOST_OPERATIONS, UncompilableError
from hatbox.graph.nodes import walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv

#: ``(key, start, rows, report)`` to the number of rows that are not done.
Kernel: TypeAlias = Callable[[int, int, Floats, Floats], int]

# Philox blocks from here on belong to the paths. The general prover's tables use the first few.
_FIRST_STREAM = 2**16


class Path(ABC):
    """Compiles when a row first reaches it."""

    def __init__(self, model: Model, form: Form, coordinate: int) -> None:
        self.model, self.form, self.coordinate = model, form, coordinate
        self._kernels: list[tuple[str, Kernel]] | None = None
        self._compiling = threading.Lock()

    def kernels(self) -> list[tuple[str, Kernel]]:
        """Each with a few words on its method. There are none if the formula does not compile."""
        if self._kernels is None:
            with self._compiling:
                if self._kernels is None:
                    try:
                        found = self._compile()
                    except UncompilableError:
                        found = []
                    self._kernels = [(f"{name} in {coordinates.NAMES[self.coordinate]}", each) for name, each in found]
        return self._kernels

    @abstractmethod
    def _compile(self) -> list[tuple[str, Kernel]]: ...

    def _stream(self, kind: int) -> int:
        return _FIRST_STREAM + 4 * self.coordinate + kind

    def settle(self, rows: Floats, report: Floats) -> int:
        """Judge the proposals at which plain intervals overflow. Return how many are accepted."""
        accepted, value = 0, op.where(self.form.support, self.form.smooth, -np.inf)
        for i in np.flatnonzero(report[STATE] == UNSURE):
            chart = Chart(fix(value, self.model, rows[:, i]), self.form.t)
            under = bool(report[LEVEL, i] < chart.values(report[PLACE, i : i + 1])[0])
            report[STATE, i], accepted = DONE if under else PENDING, accepted + under
        return accepted


class Concave(Path):
    def _compile(self) -> list[tuple[str, Kernel]]:
        self._compiled = Compiled(self.model, self.form, tangents.recipe(self.form), self.coordinate, self._stream(0))
        return [("adaptive rejection", partial(tangents.draw, self._compiled.code))]

    def typical_successes(self) -> int:
        """For how many of the model's typical rows the proof of concavity succeeds."""
        rows = self.model.typical_rows()
        ranges = Ranges(dict(zip(self.model.parameters, map(iv.point, rows), strict=True)))
        ranges[self.form.t] = iv.hull(*[ranges[end] for end in self.form.ends])
        slack = ranges[least([tangents.concavity(self.form), *self.form.slacks])]
        return int(np.count_nonzero((slack[0] >= 0) & np.less(*self.model.ends_at(rows))))


class Bisected(Path):
    def _compile(self) -> list[tuple[str, Kernel]]:
        model, form, tabled = self.model, self.form, boxes.suit(self.model) and bool(self.form.terms)
        bounded = model.fixed_ends and np.isfinite([end.payload for end in model.ends]).all()
        recipe = bisection.recipe(form, tabled, power_tails=self.coordinate == LINEAR and not bounded)
        self._compiled = Compiled(model, form, recipe, self.coordinate, self._stream(1))
        code = self._compiled.code
        tables = [("tables", boxes.Boxes(model, form, code, self._stream(2)).draw)] if tabled else []
        return [*tables, ("bisection", partial(bisection.draw, code))]


def plan(model: Model) -> list[Path]:
    """Tangents come first, in the coordinates in which they most often serve."""
    if len(walk([model.root])) > MOST_OPERATIONS:
        return []
    plain = Form.of(model)
    chosen = [LINEAR, *([] if model.discrete else coordinates.choices(model.ends))]
    forms = {each: coordinates.changed(plain, each) for each in chosen}
    concave = [Concave(model, form, each) for each, form in forms.items()]
    successes = {path: path.typical_successes() for path in concave}
    promising = sorted([path for path in concave if successes[path]], key=lambda path: -successes[path])
    return [*promising, *[Bisected(model, form, each) for each, form in forms.items()]]
