"""Tilting a hat away from the part of a box that a condition rules out.

Where the density is not zero, a margin g is not negative. So the hat times exp(k * g) is a hat too, for any k >= 0.
In many dimensions most of a box that the edge of the support crosses lies outside it, and this gains much.
"""

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.taylor.sweep import Expansion
from hatbox.envelope.boxes import tilts
from hatbox.graph import operations as op
from hatbox.graph.conditions import without_guards
from hatbox.graph.nodes import Node
from hatbox.intervals import arithmetic as iv

_MOST_MARGINS = 12
# In units of the margin's change across the box.
_STRENGTHS = np.array([2.0, 4, 7, 11, 16, 24, 40, 80])


def margins(root: Node) -> list[Node]:
    """Expressions that are not negative wherever the log-density is above -inf."""
    tests = [(truth.args[0], wanted) for truth, wanted in without_guards(root)[1] if truth.op is op.positive]
    return [margin if wanted else -margin for margin, wanted in tests if margin.rows == 1][:_MOST_MARGINS]


def tilted(model: Expansion, margin: Expansion, edges: Floats, point: Floats) -> Expansion:
    """The model, with the multiple of the margin's plane added that leaves least mass. Only its upper bound holds."""
    steps, width = edges - point, edges[1] - edges[0]
    unit = 1 / (np.abs(margin.slopes[1]) * np.where(width < np.inf, width, 1 + np.abs(point))).sum(axis=0)

    def log_mass(k: Floats) -> Floats:
        slope = model.slopes[1] + k * margin.slopes[1]
        sides = slope * np.where(slope > 0, steps[1], steps[0]) + tilts.log_length(width, np.abs(slope))
        mass: Floats = np.nan_to_num(np.where(k > 0, k * margin.offset[1], 0.0) + sides.sum(axis=0), nan=np.inf)
        return mass

    strengths = np.append(0.0, _STRENGTHS)[:, None] * np.where(np.isfinite(unit) & (margin.range[0] < 0), unit, 0.0)
    k = strengths[np.argmin([log_mass(each) for each in strengths], axis=0), np.arange(len(unit))]
    offset = iv.add(model.offset[:, None], iv.multiply(iv.point(k), margin.offset[:, None]))[:, 0]
    return model._replace(
        offset=offset,
        slopes=iv.add(model.slopes, iv.multiply(iv.point(k), margin.slopes)),
        curvature=model.curvature + k * margin.curvature,
    )
