"""From the graph of a density of one variable to its proven envelope."""

import math
from collections import defaultdict
from functools import cached_property

import numpy as np

from hatbox.arrays import Bools
from hatbox.bounds import cells as cutting
from hatbox.bounds import validity
from hatbox.bounds.anchoring import anchor
from hatbox.bounds.centring import MANY_CELLS, centred
from hatbox.bounds.charts import Chart, LogChart
from hatbox.bounds.ends import DivergenceError, End, Remainder, remainders
from hatbox.envelope import singularities
from hatbox.envelope.atlas import COSTLY, Atlas, stretches
from hatbox.envelope.envelope import Envelope, finish, omitted_share
from hatbox.envelope.refinement import GUESS, HAT, SQUEEZE, Budget, Cells, is_finished, refine
from hatbox.errors import HatboxError
from hatbox.graph import operations as op
from hatbox.graph.differences import sharpen_differences
from hatbox.graph.far_field import nest_powers
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import Node, walk
from hatbox.graph.program import Ranges
from hatbox.graph.rewriting import simplify
from hatbox.intervals import arithmetic as iv
from hatbox.progress import Progress

MOST_CELLS = 500_000  # plus four for each row of a table in the formula
MOST_WORK = 3 * 10**8  # cells times the operations for one, unless that leaves fewer than _FEWEST_CELLS
MOST_SINGULAR_POINTS = 256
_FEWEST_CELLS = 1500
_MOST_RESTARTS = 8
# A sliver with less than this share of the mass, 2**-65, is left out. A heavier one gets a logarithmic chart.
_LOG_NEGLIGIBLE = -45.0
# The largest share of the mass on which rounding may swamp the density.
_MOST_NOISY = 1e-6
_STEPS = (op.floor, op.positive, op.zero)
# A density that is unbounded only further out than this has a tail that overflows, not a pole.
_REMOTE = 1e9
_LOG_FAINT = -500.0
_DEEPEST_LOG = -(2.0**40)


def prove(root: Node, x: Node, low: float, high: float, *, is_log: bool = False, discrete: bool = False) -> Envelope:
    """Bound `root`, a density or log-density of `x`, on a domain. Refuse one that is invalid or cannot be bounded."""
    with np.errstate(all="ignore"):
        return _Proof(simplify(root), x, low, high, is_log, discrete).run()


class _Proof:
    is_excerpt = False

    def __init__(self, root: Node, x: Node, low: float, high: float, is_log: bool, discrete: bool) -> None:
        self.root, self.x, self.low, self.high, self.is_log, self.discrete = root, x, low, high, is_log, discrete
        self.reach = cutting.reach(low, high, discrete)
        self.ranges = Ranges({x: iv.span(low, high)})

    def run(self) -> Envelope:
        validity.refuse_indeterminate(self.root, self.x, self.ranges, *self.reach, self.discrete)
        conditions = [
            each._replace(slack=sharpen_differences(each.slack, is_log=False))
            for each in validity.open_conditions(self.root, self.ranges, is_log=self.is_log)
        ]
        self.root = sharpen_differences(self.root, is_log=self.is_log)
        unsettled = [each for each in conditions if not validity.check(each, self.x, *self.reach, self.discrete)]
        for condition in unsettled:
            # Whatever failure the search may have missed gets no draws.
            self.root = op.where(op.at_least(condition.slack, 0.0), self.root, -np.inf if self.is_log else 0.0)
        envelope = self._resolve_singularities()
        for condition in unsettled:
            validity.check(condition, self.x, *envelope.bands.bulk(), self.discrete)
        if (log_mass := envelope.log_normalizer[1]) < _LOG_FAINT:
            # The first search put anything so small down to underflow.
            for condition in (each for each in conditions if each.culprit is None):
                scaled = condition._replace(slack=condition.slack * op.exp(-log_mass))
                validity.check(scaled, self.x, *envelope.bands.bulk(), self.discrete)
        return envelope

    @cached_property
    def plain(self) -> Chart:
        log_density = log_form(self.root, self.ranges, is_log=self.is_log)
        return Chart(nest_powers(log_density, self.x) if math.isinf(self.high - self.low) else log_density, self.x)

    def _resolve_singularities(self) -> Envelope:
        """Refine, and start again with a local chart at each point that floats turn out too coarse for."""
        origins = set() if self.discrete else singularities.obvious(self.plain, *self.reach)
        for _ in range(_MOST_RESTARTS):
            atlas, cells, beyond = self._first_cells(origins)
            budget = self._budget()
            with Progress(budget.total, "cells") as progress:
                start = Budget(budget.round, min(budget.total, 2 * MANY_CELLS))
                cells = refine(cells, atlas.assess, start, self.discrete, progress.update)
                if start != budget and not is_finished(cells, budget, self.discrete):
                    atlas = Atlas([centred(chart) for chart in atlas.charts], self.discrete)
                    cells = refine(cells, atlas.assess, budget, self.discrete, progress.update)
                found = set() if self.discrete else singularities.found_in(cells, atlas.charts) - origins
                if not (found or self.discrete) and (noisy := self._noisy(cells)).any():
                    found = singularities.nearest_to(cells, noisy, atlas.charts, *self.reach) - origins
                if not found or len(origins | found) > MOST_SINGULAR_POINTS:
                    break
            origins |= found
        # A divergent integral is often unbounded or noisy too, and is the better explanation.
        overflows = cells.unbounded.any() and np.abs(cells.edges[:, cells.unbounded]).min() > _REMOTE
        omitted_share(beyond, cells.log_total(GUESS if overflows else HAT), self.discrete)
        if len(found) > MOST_SINGULAR_POINTS:
            self._refuse_divergence_at(min(found, key=abs))
        singularities.refuse_unbounded(cells, atlas.charts, self.discrete, len(origins | found))
        singularities.refuse_noise(cells, self._noisy(cells), atlas.charts, self.discrete)
        if self.discrete:
            singularities.refuse_coarse_integers(cells, self.plain)
        if atlas.costly:
            cheap = Budget(1024, MOST_CELLS)
            cells = refine(atlas.adopt_parabolas(cells), atlas.assess_parabolas, cheap, self.discrete, lambda _: None)
        places = [(chart.origin, chart.direction) for chart in atlas.charts]
        return finish(cells, places, beyond, atlas, "proven", self.discrete)

    def _refuse_divergence_at(self, pole: float) -> None:
        low, high = max(pole - abs(pole) / 100, self.low), min(pole + abs(pole) / 100, self.high)
        if low < high and not self.is_excerpt:
            excerpt = _Proof(self.root, self.x, low, high, self.is_log, self.discrete)
            excerpt.is_excerpt = True
            try:
                excerpt._resolve_singularities()
            except HatboxError as error:
                if isinstance(error, DivergenceError):
                    raise

    def _budget(self) -> Budget:
        cost = max(self.plain.cost, 1)
        rows = sum(len(node.payload.breaks) for node in walk([self.root]) if node.op is op.piecewise)
        total = min(MOST_CELLS + 4 * rows, max(MOST_WORK // cost, _FEWEST_CELLS))
        return Budget(int(np.clip(400_000 // cost, 16, 1024)), total)

    def _chart(self, origin: float, low: float, high: float) -> Chart:
        local = anchor(self.root, self.x, origin)
        if local is self.root and not origin:
            return self.plain
        return Chart(log_form(local, Ranges({self.x: iv.span(low, high)}), is_log=self.is_log), self.x, origin)

    def _first_cells(self, origins: set[float]) -> tuple[Atlas, Cells, list[Remainder]]:
        cost = self.plain.cost
        coarseness = 1 if cost <= COSTLY and len(origins) < 8 else 4 if cost < 10_000 else 16
        charts = [self._chart(0.0, self.low, self.high) if 0.0 in origins else self.plain]
        atlas, parts = Atlas(charts, self.discrete), []
        for origin, low, high in stretches(*self.reach, origins):
            if origin:
                charts.append(self._chart(origin, low, high))
            edges = cutting.cover(low, high, self.discrete, coarseness)
            parts.append(atlas.assess(len(charts) - 1 if origin else 0, edges))
        cells = self._short_of_overflow(Cells.join(parts))
        singularities.refuse_infinite(cells, charts, self.discrete)
        return atlas, *self._settle_ends(atlas, cells)

    def _short_of_overflow(self, cells: Cells) -> Cells:
        """Where even the logarithm of a term overflows, as that of exp(2 * x) does, the tail starts a little sooner."""
        if not cells.unbounded.any():
            return cells
        outermost = (np.abs(cells.edges).min(axis=0) == cutting.BRINK) & (cells.chart == 0)
        for index in np.flatnonzero(outermost & cells.unbounded):
            side = int(cells.edges[0, index] > 0)
            most = self.plain.enclose(iv.point(cells.edges[side, index]), wide=True)[0][1, 0]
            if math.isinf((self.low, self.high)[side]) and most == np.inf:
                self.reach = (self.reach[0], cutting.BRINK) if side else (-cutting.BRINK, self.reach[1])
        inside = (cells.edges[0] >= self.reach[0]) & (cells.edges[1] <= self.reach[1]) | (cells.chart != 0)
        return cells.take(inside)

    def _settle_ends(self, atlas: Atlas, cells: Cells) -> tuple[Cells, list[Remainder]]:
        """Weigh the tails, and each sliver at the origin of a chart. A heavy sliver gets a logarithmic chart."""
        is_sliver = (cells.edges == 0).any(axis=0) & (not self.discrete)
        slivers, parts = cells.take(is_sliver), [cells.take(~is_sliver)]
        negligible = max(parts[0].log_total(SQUEEZE), parts[0].log_total(GUESS) - 30) + _LOG_NEGLIGIBLE
        ends: dict[int, list[End]] = defaultdict(list)
        for end, edge in zip((self.low, self.high), self.reach, strict=True):
            if math.isinf(end):
                ends[0].append(End(math.copysign(1.0, end), math.log(abs(edge)), 1.0))
        beyond = []
        for index, edge, log_mass in zip(
            slivers.chart, slivers.edges.sum(axis=0), slivers.log_masses[HAT], strict=True
        ):
            sliver = End(math.copysign(1.0, edge), math.log(abs(edge)), -1.0)
            if log_mass > negligible:
                ends[index].append(sliver)
            else:
                beyond.append(Remainder(log_mass, True, sliver.place(atlas.charts[index].origin)))
        for index, chart_ends in ends.items():
            chart = atlas.charts[index]
            for each, remainder in zip(chart_ends, remainders(chart, chart_ends, negligible), strict=True):
                if each.outward < 0 and remainder.log_mass > negligible:
                    atlas.charts.append(LogChart(chart, each.direction))
                    deep = np.geomspace(_DEEPEST_LOG, each.start, 64)
                    parts.append(atlas.assess(len(atlas.charts) - 1, np.array([deep[:-1], deep[1:]])))
                    (remainder,) = remainders(chart, [each._replace(start=_DEEPEST_LOG)], negligible)
                elif remainder.log_mass == np.inf and each.start > (sooner := math.log(cutting.BRINK)):
                    (remainder,) = remainders(chart, [each._replace(start=sooner)], negligible)
                beyond.append(remainder)
        return Cells.join(parts), beyond

    def _noisy(self, cells: Cells) -> Bools:
        noisy = cells.noisy(_MOST_NOISY)
        if self.discrete and noisy.any() and any(node.op in _STEPS for node in walk([self.root])):
            # At a single integer this is a step that rounding leaves undecided, and floats decide it.
            return cells._replace(noise=np.where(np.diff(cells.edges, axis=0)[0] > 1, cells.noise, 0)).noisy(
                _MOST_NOISY
            )
        return noisy
