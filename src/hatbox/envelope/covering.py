"""Covering a whole domain: cells as far as floats reach, and a bound on the mass of what lies beyond them."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hatbox.bounds import cells as cutting
from hatbox.bounds.asymptotics import Approach, with_series
from hatbox.bounds.centring import MANY_CELLS, centred
from hatbox.bounds.charts import Chart, LogChart
from hatbox.bounds.ends import End, Remainder, remainders
from hatbox.envelope.atlas import Atlas, stretches
from hatbox.envelope.costly import COSTLY, atlas_of
from hatbox.envelope.problem import Problem
from hatbox.envelope.refinement import GUESS, HAT, SQUEEZE, Budget, Cells, is_finished, refine
from hatbox.envelope.refusals import refuse_infinite, refuse_runaway
from hatbox.intervals import arithmetic as iv
from hatbox.progress import Progress

# A sliver is the cell between the origin of a chart and `cells.SLIVER`. One with less than this share of the mass,
# 2**-65, is left out. A heavier one gets a logarithmic chart.
_LOG_NEGLIGIBLE = -45.0
# With more swamped points than this, a series about each would take too long.
_MOST_SERIES = 8
_DEEPEST_LOG = -(2.0**40)


class Covering(NamedTuple):
    atlas: Atlas
    cells: Cells
    beyond: list[Remainder]


def cover(problem: Problem, main: Chart, origins: Collection[float]) -> Covering:
    """Cover the domain with refined cells: in a local chart around each of the `origins`, and elsewhere in `main`."""
    covering = _first_covering(problem, main, origins)
    if 0 < len(swamped := _swamped(covering, origins)) <= _MOST_SERIES:
        problem = replace(problem, series_at=swamped)
        covering = _first_covering(problem, main := problem.main_chart(origins), origins)
    if (expanded := _with_tail_series(problem, covering)) is not main:
        covering = _first_covering(problem, expanded, origins)
    (atlas, cells, beyond), budget = covering, problem.budget
    with Progress(budget.total, "cells") as progress:
        start = Budget(budget.round, min(budget.total, MANY_CELLS))
        cells = refine(cells, atlas.assess, start, problem.discrete, progress.update)
        if start != budget and not is_finished(cells, budget, problem.discrete):
            atlas = atlas_of([centred(chart) for chart in atlas.charts], problem.discrete)
            cells = refine(cells, atlas.assess, budget, problem.discrete, progress.update)
    return Covering(atlas, cells, beyond)


def _first_covering(problem: Problem, main: Chart, origins: Collection[float]) -> Covering:
    cost = problem.plain.cost
    coarseness = 1 if cost <= COSTLY and len(origins) < 8 else 4 if cost < 10_000 else 16
    atlas, parts = atlas_of([main], problem.discrete), []
    for origin, low, high in stretches(*problem.reach, origins):
        chart = atlas.add(problem.chart_at(origin, low, high)) if origin else 0
        parts.append(atlas.assess(chart, cutting.cover(low, high, problem.discrete, coarseness)))
    cells, tails = _with_tails(problem, Cells.join(parts))
    refuse_infinite(cells, atlas)
    covering = _weigh_ends(atlas, cells, tails)  # which may prove what the next can only suspect
    refuse_runaway(cells, atlas)
    return covering


def _with_tails(problem: Problem, cells: Cells) -> tuple[Cells, list[End]]:
    """Where even the logarithm of a term overflows, as that of exp(2 * x) does, the tail starts before floats end."""
    tails = []
    for end, edge in zip((problem.low, problem.high), problem.reach, strict=True):
        if math.isinf(end):
            outermost = (cells.edges == edge).any(axis=0) & (cells.chart == 0) & cells.unbounded
            if (
                outermost.any()
                and np.abs(cells.edges[:, outermost]).min() == cutting.BRINK
                and problem.plain.enclose(iv.point(edge), wide=True)[0][1, 0] == np.inf
            ):
                cells, edge = cells.take(~outermost), cutting.BRINK
            tails.append(End(math.copysign(1.0, end), math.log(abs(edge)), 1.0))
    return cells, tails


def _log_negligible(cells: Cells) -> float:
    return max(cells.log_total(SQUEEZE), cells.log_total(GUESS) - 30) + _LOG_NEGLIGIBLE


def _weigh_ends(atlas: Atlas, cells: Cells, tails: list[End]) -> Covering:
    """Weigh the tails, and each sliver at the origin of a chart. A heavy sliver gets a logarithmic chart."""
    is_sliver = (cells.edges == 0).any(axis=0) & (not atlas.discrete)
    parts, beyond = [cells.take(~is_sliver)], []
    negligible = _log_negligible(parts[0])
    ends: dict[int, list[End]] = defaultdict(list, {0: tails} if tails else {})
    for i in np.flatnonzero(is_sliver).tolist():
        index, edge, log_mass = cells.chart[i], cells.edges[:, i].sum(), cells.log_masses[HAT, i]
        sliver = End(math.copysign(1.0, edge), math.log(abs(edge)), -1.0)
        if log_mass > negligible:
            ends[index].append(sliver)
        else:
            beyond.append(Remainder(log_mass, True, sliver.place(atlas.charts[index].origin)))
    for index, chart_ends in ends.items():
        chart = atlas.charts[index]
        for end, remainder in zip(chart_ends, remainders(chart, chart_ends, negligible), strict=True):
            if end.outward < 0 and remainder.log_mass > negligible:
                deep = np.geomspace(_DEEPEST_LOG, end.start, 64)
                parts.append(atlas.assess(atlas.add(LogChart(chart, end.direction)), np.array([deep[:-1], deep[1:]])))
                (remainder,) = remainders(chart, [end._replace(start=_DEEPEST_LOG)], negligible)
            elif remainder.log_mass == np.inf and end.start > (sooner := math.log(cutting.BRINK)):
                (remainder,) = remainders(chart, [end._replace(start=sooner)], negligible)
            beyond.append(remainder)
    return Covering(atlas, Cells.join(parts), beyond)


def _swamped(covering: Covering, origins: Collection[float]) -> frozenset[float]:
    """The origins whose charts still have cells that rounding swamps."""
    noisy = covering.cells.chart[covering.cells.noisy()].tolist() if origins else []
    return frozenset(covering.atlas.charts[index].origin for index in noisy).intersection(origins)


def _with_tail_series(problem: Problem, covering: Covering) -> Chart:
    """The main chart, with a series for each tail that cancels if the mass out there could not be bounded."""
    main, cells = covering.atlas.charts[0], covering.cells
    doubtful = [each.log_mass for each in covering.beyond if not each.proven]
    if not doubtful or max(doubtful) <= cells.log_total(SQUEEZE) + _LOG_NEGLIGIBLE:
        return main
    scale = abs(covering.atlas.position(cells, int(np.argmax(cells.log_masses[SQUEEZE]))))
    root = main.root
    for end in filter(math.isinf, (problem.low, problem.high)):
        unit = math.copysign(min(max(scale, 1e-30), 1e30), end)
        root = with_series(root, problem.plain.root, problem.x, Approach(0.0, unit, outward=1.0))
    return main if root is main.root else Chart(root, problem.x)
