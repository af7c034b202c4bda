"""The ratio f / g of a target to a proposal: its supremum M, and the test ``u < f / (M g)``."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats
from hatbox.bounds.charts import LogChart
from hatbox.bounds.regions.box import Box
from hatbox.bounds.regions.endless import with_endless_rise
from hatbox.bounds.supremum import Goal, Supremum, supremum
from hatbox.domain import Domain
from hatbox.errors import UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.factors import separate
from hatbox.graph.logarithms import log_form, with_magnitudes
from hatbox.graph.nodes import Node, constant, transform
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST
from hatbox.intervals.wide import Wide
from hatbox.methods.bounding.bins import NANOSECONDS_PER_OPERATION, BinnedTest
from hatbox.methods.bounding.curves import Curve
from hatbox.methods.bounding.survey import FEW_TIED
from hatbox.methods.inputs.coverage import interior, overlap, uncovered
from hatbox.methods.refusals import missed
from hatbox.plans import Graph, Plan, TracedEnvelope, logarithm
from hatbox.tracing.density import Density

_EFFORT_ON_MANY = 0.2  # of the budget, on more than FEW_TIED coordinates


class _RatioCurve(Curve):
    """log(f / g) in one variable. A float at which f has a pole stands for all the numbers that round to it."""

    def values(self, x: Floats) -> Floats:
        y = super().values(x)
        for origin in () if self.discrete else self.envelope.bands.origin.tolist():
            if (there := x == origin).any():
                y[there] = self._at_origins[origin]
        return y

    @cached_property
    def _at_origins(self) -> dict[float, float]:
        return {origin: self._around(origin) for origin in set(self.envelope.bands.origin.tolist())}

    @np.errstate(all="ignore")
    def _around(self, origin: float) -> float:
        """The ratio of the masses within half a float's gap. So near, both densities are powers of the distance."""
        masses = []
        for stretch in self.stretches:
            for direction, end in (-1.0, -stretch.low), (1.0, stretch.high):
                if stretch.chart.origin == origin and stretch.low <= 0 <= stretch.high and end > 0:
                    s = np.log(abs(np.nextafter(origin, direction * np.inf) - origin)) - np.log([2.0, 2 * math.e])
                    target = LogChart(stretch.density, direction).values(s)
                    proposal = target - (LogChart(stretch.chart, direction).values(s) - s)
                    masses.append([y[0] - np.log(y[0] - y[1]) for y in (target, proposal)])
        target_mass, proposal_mass = np.logaddexp.reduce(np.fmax(np.reshape(masses, (-1, 2)), -np.inf), axis=0)
        return float(target_mass - proposal_mass)


class _Tied:
    """The part of log(f / g) whose variables cannot be taken one at a time."""

    def __init__(self, root: Node, density: Node, variables: Sequence[Node], domain: Domain, log_mass: float) -> None:
        self.root, self.density, self.variables, self.domain, self.log_mass = root, density, variables, domain, log_mass
        self._floats, self._wide = Program([root], variables), Program([with_magnitudes(root)], variables)
        self.cost = self._floats.cost

    def supremum(self, goal: Goal) -> Supremum:
        problem = self.root, self.density, self.variables, self.domain.sides, self.domain.discrete
        effort = 1.0 if self.domain.dimension <= FEW_TIED else _EFFORT_ON_MANY
        found = supremum([Box(*problem)], self.log_mass, goal._replace(effort=effort))
        return with_endless_rise(found, *problem, self.log_mass)

    @np.errstate(all="ignore")
    def values(self, x: Floats) -> Floats:
        y: Floats = self._floats.values(*x.T)[0][0]
        if (lost := ~(y < np.inf)).any():
            y[lost] = self._wide.enclose_wide(*[Wide(iv.point(each)) for each in x[lost].T])[0][:, 0].mean(axis=0)
        return y


class ProvenRatio:
    """A traced ratio, as a sum of logarithms with separate variables, each of which is bounded alone."""

    def __init__(self, density: Density, plan: Plan | None, log_mass: float, log_g: Node, support: Domain) -> None:
        self.domain, variables = overlap(density.domain, support), density.variables
        #: Each with the axis or axes of its variables.
        self.parts: list[tuple[Any, _RatioCurve | _Tied]] = []
        #: The upper bound on each part, from the latest search.
        self.ceilings: list[float] = []
        if isinstance(envelope := plan and plan.envelope, TracedEnvelope):
            log_f = logarithm(envelope.graph)
            for _, _, side in uncovered(density.domain, support):
                _refuse_positive(Curve(log_f, side, envelope), support)
            self.parts.append((0, _RatioCurve(log_f - log_g, self.domain.sides[0], envelope)))
        else:
            log_f, sides = logarithm(Graph(density.trace(), variables[0], density.log)), density.domain.sides
            for axis, _, side in uncovered(density.domain, support):
                beyond = replace(density.domain, sides=(*sides[:axis], side, *sides[axis + 1 :]))
                root = _expanded(log_f, variables, beyond)
                _refuse_positive(_Tied(root, root, variables, beyond, log_mass), support)
            log_g = log_g if support.discrete else _without_tests_of_ends(log_g, variables, support)
            log_f, log_g = (_expanded(root, variables, self.domain) for root in (log_f, log_g))
            self._separate(log_f, log_g, variables, log_mass)

    def _separate(self, log_f: Node, log_g: Node, variables: Sequence[Node], log_mass: float) -> None:
        ranges = Ranges.over(variables, self.domain.sides)
        blocks = [separate(root, variables, ranges, is_log=True, presume=False).blocks for root in (log_f, log_g)]
        tied = {axis for each in chain(*blocks) if len(each.coordinates) > 1 for axis in each.coordinates}

        def gathered(axes: set[int]) -> list[Node]:
            return [sum((each.root for each in own if each.coordinates[0] in axes), constant(0.0)) for own in blocks]

        for axis, (x, side) in enumerate(zip(variables, self.domain.sides, strict=True)):
            if axis not in tied:
                f, g = gathered({axis})
                envelope = Graph(f, x, is_log=True).prove(*side, self.domain.discrete)
                self.parts.append((axis, _RatioCurve(f - g, side, envelope)))
                log_mass -= envelope.log_normalizer[1]
        if axes := sorted(tied):
            f, g = gathered(tied)
            domain = Domain(tuple(self.domain.sides[i] for i in axes), self.domain.discrete, (len(axes),))
            self.parts.append((axes, _Tied(f - g, f, [variables[i] for i in axes], domain, log_mass)))

    def supremum(self, goal: Goal) -> Supremum:
        """Of log(f / g). The goal's limits are on the whole, so they help only where there is one part."""
        goal = goal if len(self.parts) == 1 else Goal(goal.tolerance / len(self.parts))
        found, point = [part.supremum(goal) for _, part in self.parts], np.zeros(self.domain.dimension)
        for (axes, _), each in zip(self.parts, found, strict=True):
            point[axes] = np.squeeze(each.point)
        self.ceilings = [each.high for each in found]
        low, omitted = sum(each.low for each in found), sum(each.omitted for each in found)
        return Supremum(low, sum(self.ceilings), tuple(point.tolist()), omitted)

    def test(self, log_m: float) -> "BinnedTest | _Evaluated":
        _, first = self.parts[0]
        if isinstance(first, Curve) and not self.domain.event_shape:
            return BinnedTest(first, log_m)
        return _Evaluated(self, log_m)


class _Evaluated:
    """Tests in several dimensions. A proposal is dropped once the parts that remain cannot make up for those seen."""

    def __init__(self, ratio: ProvenRatio, log_m: float) -> None:
        self.parts, self.domain, self.log_m = ratio.parts, ratio.domain, log_m
        self.remaining = [sum(ratio.ceilings[i + 1 :]) for i in range(len(self.parts))]
        self.cost = 10 + NANOSECONDS_PER_OPERATION * sum(part.cost for _, part in ratio.parts)

    @np.errstate(all="ignore")
    def __call__(self, x: NDArray[Any], u: Floats) -> tuple[Bools, int]:
        alive = np.flatnonzero(self.domain.contains(x))
        needed, evaluations = np.log(u[alive]) + self.log_m, len(alive)
        for (axes, part), remaining in zip(self.parts, self.remaining, strict=True):
            if len(alive):
                needed -= part.values(x[:, axes].take(alive, axis=0).astype(float, copy=False))
                kept = np.flatnonzero(needed < remaining)
                alive, needed = alive[kept], needed[kept]
        accepted = np.zeros(len(x), bool)
        accepted[alive] = True
        return accepted, evaluations


def _refuse_positive(log_f: Curve | _Tied, support: Domain) -> None:
    """The target must vanish on a part of its domain that the proposal's support leaves out."""
    found = log_f.supremum(Goal(hopeless=-LARGEST))
    if found.low > -np.inf:
        raise missed(found.point, support)
    if found.high > -np.inf:
        raise UnprovableError(f"The target cannot be shown to vanish outside {support}. Pass that as domain=.")


def _without_tests_of_ends(log_g: Node, variables: Sequence[Node], support: Domain) -> Node:
    """Settle conditions such as ``(x - loc) / scale > 1``, which only rounding leaves open inside the support.

    They would let g vanish along a whole face, and no budget of boxes can whittle a face down to dust.
    """
    ranges = Ranges.over(variables, interior(support))

    def settled(node: Node) -> Node:
        if node.op is op.positive and node.rows == 1 and np.ptp(ranges[node]) == 0:
            return constant(ranges[node].item(0))
        return node

    return transform(log_g, settled)


def _expanded(root: Node, variables: Sequence[Node], domain: Domain) -> Node:
    with np.errstate(all="ignore"):
        return log_form(root, Ranges.over(variables, domain.sides), is_log=True)
