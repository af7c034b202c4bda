"""Confining a chart to a box around its mass, by proving that next to none lies outside.

Far from the mass a crude bound will do, but only the chart's own axes give one: whitening would mix a location of 1e300
into the logarithm of a scale. So the far field is ruled out first, and any frame may then serve for the rest.
"""

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.envelope.boxes.charts.majorants import majorant
from hatbox.envelope.boxes.charts.pruning import MOST_ROUNDS, Pruner
from hatbox.envelope.refinement import log_sum
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST

# A box is ruled out if it holds this much less than the bulk does, in the logarithm.
_LOG_NEGLIGIBLE = -45.0
# Boxes are left alone within so many standard deviations, and so many times the distance of any mass that is found.
_NEAR, _ROOM = 32.0, 2.0


def confined(chart: Chart, placement: Floats) -> Chart:
    """The chart within narrower limits, given the `placement` of a bell that resembles its density."""
    mode, spread = placement[:, -1], np.linalg.norm(placement[:, :-1], axis=1)
    pruner = Pruner([each for each in (chart.root, majorant(chart, mode)) if each], chart.variables, mode, spread)
    program = Program([chart.root], chart.variables)
    least_value = program.values(*mode)[0].item() + _LOG_NEGLIGIBLE
    least_mass = least_value + np.log(placement.diagonal()).sum()
    live, near = pruner.cover(chart.limits), np.outer([-_NEAR, _NEAR], np.ones_like(mode))
    kept, log_outside, spent = [], -np.inf, 0
    for _ in range(MOST_ROUNDS):
        low, high = pruner.from_units(near[..., None])
        is_near = ((low <= live[0]) & (live[1] <= high)).all(axis=0)
        kept.append(live[..., is_near])
        live, spent = live[..., ~is_near], spent + int((~is_near).sum())
        if not live.size or spent > pruner.budget:
            break
        log_volumes = np.log(live[1] / 2 - live[0] / 2).sum(axis=0) + len(mode) * np.log(2)
        masses = pruner.ceilings(live, least_mass - log_volumes) + log_volumes
        is_light = masses < least_mass
        log_outside = np.logaddexp(log_outside, log_sum(masses[is_light]))
        if (live := live[..., ~is_light]).size:
            points = pruner.middles(live)
            has_mass = program.enclose(*map(iv.point, points))[0][0, 0] > least_value
            near = _hull(np.column_stack([near.T, _ROOM * pruner.in_units(points[:, has_mass])]))
            live = pruner.halves(live, least_mass - log_volumes[~is_light])
    hull = _hull(np.hstack([end for boxes in (*kept, live) for end in boxes]))
    limits = np.where(np.abs(hull) == LARGEST, chart.limits, hull)
    return chart._replace(limits=limits, log_outside=float(log_outside), unconfined=chart.limits)


def _hull(points: Floats) -> Floats:
    return np.array([points.min(axis=1), points.max(axis=1)])
