"""Discrete densities of several variables that do not separate, drawn by listing every point."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.bounds import validity
from hatbox.domain import Domain
from hatbox.engine.source import Counts, Source
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.alias import tabulate_weights
from hatbox.envelope.envelope import Omitted
from hatbox.envelope.refinement import log_sum
from hatbox.errors import HatboxError
from hatbox.graph import operations as op
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.plans import Plan
from hatbox.progress import Progress

MOST_POINTS = 2**22
MOST_WORK = 10**9  # points times the operations for one
_PART = 2**14


def plan_lattice(root: Node, variables: Sequence[Node], domain: Domain, ranges: Ranges, *, is_log: bool) -> Plan:
    logs = Program([log_form(root, ranges, is_log=is_log), root if is_log else op.log_size(root)], variables)
    lattice = _Lattice(domain, min(MOST_POINTS, MOST_WORK // max(logs.cost, 1)))
    conditions = validity.open_conditions(root, ranges, is_log=is_log)
    slacks = Program([each.slack for each in conditions], variables, blurred=True)
    values, bounds = [], []
    for points in lattice.parts():
        cells = [iv.point(column) for column in points.T.astype(float)]
        for condition, slack in zip(conditions, slacks.enclose(*cells), strict=True):
            if (failed := slack[1, 0] < 0).any():
                raise condition.failure(_place(points[failed]))
        # The log form has a range that floats lack, but at a single point it can meet 0 * log(0).
        exact, plain = (each[0] for each in logs.values(*points.T))
        values.append(np.where(np.isnan(exact), plain, exact))
        if (lost := ~(values[-1] < np.inf)).any():
            fault = "infinite" if values[-1][lost][0] == np.inf else "undefined (NaN)"
            raise HatboxError(f"The density is {fault} at {_place(points[lost])}. Give it a value there with np.where.")
        enclosures = iv.meet(*logs.enclose(*cells))[:, 0]
        bounds.append([log_sum(np.fmin(enclosures[0], values[-1])), log_sum(np.fmax(enclosures[1], values[-1]))])
    log_weights = np.concatenate(values)
    if (total := log_sum(log_weights)) == -np.inf:
        raise HatboxError("The density is zero everywhere on its domain. Check the formula and the domain.")
    least, most = map(log_sum, np.array(bounds).T)
    rounding = 1e-13 * (1 + abs(total))
    return Plan(
        _LatticeSource(TableSource(tabulate_weights(np.exp(log_weights - log_weights.max()))), lattice),
        domain,
        f"alias table of {len(log_weights):,} points",
        "proven",
        (least - rounding, most + rounding),
        total,
        Omitted(0.0, True),
        partial(lattice.look_up, log_weights),
    )


def _place(points: NDArray[Any]) -> str:
    return f"x = {tuple(points[0].tolist())}"


class _Lattice:
    """The points of a domain, numbered in C order."""

    def __init__(self, domain: Domain, most: int) -> None:
        self.shape: Any = tuple(high - low + 1 for low, high in domain.sides)
        self.size = math.inf if math.inf in self.shape else math.prod(self.shape)
        if self.size > most or max(abs(end) for side in domain.sides for end in side) > 2**53:
            raise HatboxError(
                f"A discrete density of several variables must be a product of one factor for each, or else have at "
                f"most {most:,} points, all within 2**53 of zero. This one does not separate on {domain}. "
                "Narrow the domain to where the mass lies."
            )
        self.low = np.array([low for low, _ in domain.sides], np.int64)
        self.strides = np.cumprod([1, *self.shape[:0:-1]])[::-1]

    def points(self, numbers: NDArray[Any], out: NDArray[Any]) -> NDArray[Any]:
        for k, stride in enumerate(self.strides.tolist()):
            place = numbers // stride
            out[:, k], numbers = place + self.low[k], numbers - place * stride
        return out

    def parts(self) -> Iterator[NDArray[Any]]:
        with Progress(int(self.size), "points") as progress:
            for start in range(0, int(self.size), _PART):
                numbers = np.arange(start, min(start + _PART, self.size))
                yield self.points(numbers, np.empty((len(numbers), len(self.low)), np.int64))
                progress.update(start)

    def look_up(self, values: Floats, points: Floats) -> Floats:
        found: Floats = values[(points.astype(np.int64) - self.low) @ self.strides]
        return found


class _LatticeSource(Source):
    dtype = np.dtype(np.int64)

    def __init__(self, numbers: Source, lattice: _Lattice) -> None:
        self.numbers, self.lattice, self.event_shape = numbers, lattice, lattice.low.shape
        self.cost, self.support = numbers.cost + 3 * len(lattice.low), (lattice.low, lattice.low + lattice.shape - 1)

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        for begin in range(0, len(out), _PART):
            numbers = np.empty(min(_PART, len(out) - begin), np.int64)
            self.numbers.fill(key, start + begin, numbers)
            self.lattice.points(numbers, out[begin : begin + _PART])
        return Counts(len(out), 0)
