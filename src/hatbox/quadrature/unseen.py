"""How much mass could hide between the nodes of a panel, by proven bounds on the density there.

A feature that every node misses is narrower than a seventh of the panel. To hold a mass m, it must open a gap of 7 m
between hat and squeeze. If the density is smooth it must also bend so sharply, up and then down, that the parabolas
of the least and the greatest curvature lie 8 * 7**3 m apart. Either bound will do, and the second allows wide panels.
"""

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.cells import last_points
from hatbox.bounds.charts import LOOSE, Chart
from hatbox.bounds.lines import Survey, mean_height, trapezoids
from hatbox.intervals import arithmetic as iv

_LOG_GAP_PER_MASS, _LOG_BEND_PER_MASS = np.log(7.0), np.log(8 * 7.0**3)
_LOUDEST = 1e-2  # a wider enclosure at a point is no rounding error, but a step or an overflow


def unseen(chart: Chart, edges: Floats, discrete: bool, narrow: Bools) -> tuple[Floats, Floats]:
    """The logarithm of that mass on each panel, and a bound on the rounding error of the log-density there.

    A `narrow` panel has too few floats for its nodes to follow even a smooth curve, so only its gap counts.
    """
    points, order = last_points(edges, discrete), 1 if chart.direction else 2
    survey = chart.survey(points, order)
    if survey.curvatures is not None:
        survey = survey._replace(curvatures=np.where(narrow, iv.ENTIRE[:, 0], survey.curvatures))
    log_mass, noise = _judge(survey, points, edges)
    if not chart.direction and (loose := (survey.looseness > LOOSE) | ~(log_mass < np.inf)).any():
        points, edges = points[:, loose], edges[:, loose]
        log_mass[loose], noise[loose] = _judge(chart.survey(points, wide=True), points, edges)
    return log_mass, noise


def _judge(survey: Survey, points: Floats, edges: Floats) -> tuple[Floats, Floats]:
    length = points[1] - points[0]
    most, least = (mean_height(line) for line in trapezoids(survey, length))
    noise = np.fmin(survey.first[1] - survey.first[0], survey.last[1] - survey.last[0])
    noise = np.where(noise < _LOUDEST, noise, 0.0)
    share = np.log(np.fmax(-np.expm1(least - most) - 2 * noise, 0.0)) - _LOG_GAP_PER_MASS
    if survey.curvatures is not None:
        bend = (survey.curvatures[1] - survey.curvatures[0]) * length * length / 8
        share = np.fmin(share, np.log(np.expm1(bend)) - _LOG_BEND_PER_MASS)
    return np.where(most < np.inf, most + share, np.inf) + np.log(edges[1] - edges[0]), noise
