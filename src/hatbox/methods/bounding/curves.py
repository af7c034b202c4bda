"""Logarithms that a method derives from a density of one variable, such as log(f / g), and their suprema."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.anchoring import anchor
from hatbox.bounds.cells import reach
from hatbox.bounds.charts import Chart
from hatbox.bounds.regions.endless import with_endless_rise
from hatbox.bounds.regions.stretch import Stretch
from hatbox.bounds.supremum import Goal, Supremum, supremum
from hatbox.envelope.atlas import stretches
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.plans import TracedEnvelope, logarithm


class Curve:
    """The logarithm `root`, on a side of a domain, in local charts at the ends and at the density's singular points."""

    def __init__(self, root: Node, side: tuple[float, float], envelope: TracedEnvelope) -> None:
        self.root, self.side, self.envelope = root, side, envelope
        self.variable, self.discrete = envelope.graph.variable, envelope.bands.discrete
        self.chart = self._chart(root, None, *side)
        self._floats = Program([self.chart.root], [self.variable])
        self.cost = self._floats.cost

    def _chart(self, root: Node, origin: float | None, low: float, high: float) -> Chart:
        with np.errstate(all="ignore"):
            local = root if origin is None or self.discrete else anchor(root, self.variable, origin)
            local = log_form(local, Ranges({self.variable: iv.span(low, high)}), is_log=True)
        return Chart(local, self.variable, origin or 0.0)

    @cached_property
    def stretches(self) -> Sequence[Stretch]:
        origins = {*self.envelope.bands.origin.tolist(), *(end for end in self.side if abs(end) < 1e300)}
        found, roots = [], (self.root, logarithm(self.envelope.graph))
        for origin, low, high in stretches(*reach(*self.side, self.discrete), () if self.discrete else origins):
            touched = origin if low <= 0 <= high else None
            chart, density = (self._chart(root, touched, low, high) for root in roots)
            found.append(Stretch(chart, density, low, high, self.discrete))
        return found

    def supremum(self, goal: Goal) -> Supremum:
        found = supremum(self.stretches, log_mass := self.envelope.log_normalizer[0], goal)
        density = self._chart(logarithm(self.envelope.graph), None, *self.side).root
        problem = self.chart.root, density, [self.variable], [self.side], self.discrete
        return with_endless_rise(found, *problem, log_mass)

    def values(self, x: Floats) -> Floats:
        """In floats, and in intervals wherever those overflow or give 0/0."""
        y: Floats = self._floats.values(x)[0][0]
        if (lost := ~np.isfinite(y)).any():
            y[lost] = self.chart.values(x[lost])
        return y
