"""Logarithms that a method derives from a density of one variable, such as log(f / g), and quick tests against them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats
from hatbox.bounds.anchoring import anchor
from hatbox.bounds.cells import reach
from hatbox.bounds.charts import Chart
from hatbox.bounds.regions import Stretch, enclose, with_endless_rise
from hatbox.bounds.supremum import Goal, Supremum, supremum
from hatbox.domain import Domain
from hatbox.engine.source import Source
from hatbox.envelope.atlas import stretches
from hatbox.envelope.envelope import Envelope
from hatbox.errors import HatboxError
from hatbox.graph import operations as op
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program, Ranges
from hatbox.graph.rewriting import simplify
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST
from hatbox.jit import lean_kernel
from hatbox.plans import Graph, Plan, TracedEnvelope, find_envelope
from hatbox.tracing.density import Density

NANOSECONDS_PER_OPERATION = 2.0
_ACCEPTED, _UNDECIDED = 1, 2
_MOST_BINS, _FEWEST_BINS, _BINS_WORK = 8192, 256, 2_000_000
_SLACK = 1e-12


def logarithm(graph: Graph) -> Node:
    root = simplify(graph.root)
    return root if graph.is_log else op.log(root)


def prove_continuous(density: Density, method: str) -> TracedEnvelope:
    """The proven envelope of a density, for a method that takes only one continuous variable."""
    if density.domain.event_shape or density.domain.discrete:
        raise HatboxError(f"{method} draws one continuous variable only. Use Sampler or Rejection instead.")
    envelope = find_envelope(density)
    assert isinstance(envelope, TracedEnvelope)
    return envelope


def plan_under(envelope: Envelope, domain: Domain, source: Source, method: str, log_hat_mass: float) -> Plan:
    """The plan of a method that has a hat of its own, and takes all else from the density's envelope."""
    known = envelope.log_normalizer, log_hat_mass, envelope.omitted, envelope.log_density, envelope
    return Plan(source, domain, method, envelope.guarantee, *known)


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


class Screen:
    """Tests heights against ``exp(curve - log_unit)``. Proven bounds on a grid of bins settle nearly all of them.

    The bins are even in ``z / (1 + |z|)``, where z is x in units of the density's own spread, so they cover the line.
    """

    def __init__(self, curve: Curve, log_unit: float) -> None:
        self.curve, self.log_unit = curve, log_unit
        self.centre, spread = centre_and_spread(curve.envelope)
        self.scale = 1 / max(spread, 1e-300)
        self.bounds = self._bounds(int(np.clip(_BINS_WORK // max(curve.cost, 1), _FEWEST_BINS, _MOST_BINS)))
        #: The rough time of one test, in nanoseconds.
        self.cost = 2 + NANOSECONDS_PER_OPERATION * curve.cost * 30 / len(self.bounds)

    @np.errstate(all="ignore")
    def _bounds(self, bins: int) -> Floats:
        curve, marks = self.curve, np.linspace(-1, 1, bins + 1)
        # Bins overlap a little, by more than rounding can move a point.
        squashed = np.clip([marks[:-1] - _SLACK, marks[1:] + _SLACK], -1, 1)
        edges = iv.blur((self.centre + squashed / (1 - np.abs(squashed)) / self.scale)[:, None], 4)[:, 0]
        low, high = curve.side
        inside = (edges[1] >= low) & (edges[0] <= high)
        points = np.clip(edges[:, inside], max(low, -LARGEST), min(high, LARGEST))  # inf is no point to enclose
        if curve.discrete:
            points = np.sort([np.ceil(points[0]), np.floor(points[1])], axis=0)
        bounds = np.zeros((2, bins))
        bounds[:, inside] = np.exp(enclose(curve.chart, points) - self.log_unit) * [[1 - _SLACK], [1 + _SLACK]]
        first, last = (np.ceil(edges[0]), np.floor(edges[1])) if curve.discrete else edges
        bounds[0, (first < low) | (last > high) | np.isinf(edges).any(axis=0)] = 0.0
        return np.ascontiguousarray(np.append(bounds, bounds[:, -1:], axis=1).T)

    def __call__(self, x: NDArray[Any], heights: Floats) -> tuple[Bools, int]:
        """Where the heights lie under the curve, and how many evaluations it took to tell."""
        bins, verdicts = np.empty(len(x), np.uint16), np.empty(len(x), np.uint8)
        if evaluations := _screen(x, heights, self.centre, self.scale, self.bounds, bins, verdicts):
            unsure = np.flatnonzero(verdicts == _UNDECIDED)
            with np.errstate(all="ignore"):
                verdicts[unsure] = np.log(heights[unsure]) + self.log_unit < self.log_values(x[unsure].astype(float))
        return verdicts.view(bool), evaluations

    def log_values(self, x: Floats) -> Floats:
        """The curve, which is -inf outside its side."""
        y, (low, high) = np.full(len(x), -np.inf), self.curve.side
        if (inside := (low <= x) & (x <= high) & np.isfinite(x)).any():
            y[inside] = self.curve.values(x[inside])
        return y


def centre_and_spread(envelope: Envelope) -> tuple[float, float]:
    """Roughly the median, and half the width of the middle four fifths of the mass."""
    bands = envelope.bands
    cells = np.arange(len(bands.left))
    x = bands.positions(cells, bands.left / 2 + bands.right / 2)
    low, centre, high = np.quantile(x, [0.1, 0.5, 0.9], weights=bands.hat_masses, method="inverted_cdf").tolist()
    return centre, max(high / 2 - low / 2, 1e-12 * abs(centre), float(bands.discrete))


@lean_kernel
def _screen(x: Any, heights: Floats, centre: float, scale: float, bounds: Floats, bins: Any, verdicts: Any) -> int:
    half, undecided = (len(bounds) - 1) / 2, 0
    for i in range(len(x)):  # in a loop of its own, which the compiler can vectorise
        z = min(max((x[i] - centre) * scale, -1e300), 1e300)
        bins[i] = np.int32((z / (1 + abs(z)) + 1) * half)
    for i in range(len(x)):
        under, over = heights[i] < bounds[bins[i], 0], heights[i] >= bounds[bins[i], 1]
        unsure = 1 - under - over
        verdicts[i] = under * _ACCEPTED + unsure * _UNDECIDED
        undecided += unsure
    return undecided
