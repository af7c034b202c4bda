"""Tilting a hat away from the part of a box that a condition rules out.

Where the density is not zero, a margin g is not negative. So the hat times exp(k * g) is a hat too, for any k >= 0.
In many dimensions most of a box that the edge of the support crosses lies outside it, and this gains much.
"""

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.taylor.sweep import Expansion
from hatbox.envelope.boxes import sides
from hatbox.intervals import arithmetic as iv

# In units of the margin's change across the box.
_STRENGTHS = np.array([2.0, 4, 7, 11, 16, 24, 40, 80])


def tilted_by_margin(model: Expansion, margin: Expansion, edges: Floats, point: Floats) -> Expansion:
    """The model, with the multiple of the margin's plane added that leaves least mass. Only its upper bound holds."""
    steps, width = edges - point, edges[1] - edges[0]
    unit = 1 / (np.abs(margin.slopes[1]) * np.where(width < np.inf, width, 1 + np.abs(point))).sum(axis=0)

    def log_mass(k: Floats) -> Floats:
        slope = model.slopes[1] + k * margin.slopes[1]
        along = slope * np.where(slope > 0, steps[1], steps[0]) + sides.log_length(width, np.abs(slope))
        mass: Floats = np.nan_to_num(np.where(k > 0, k * margin.offset[1], 0.0) + along.sum(axis=0), nan=np.inf)
        return mass

    strengths = np.append(0.0, _STRENGTHS)[:, None] * np.where(np.isfinite(unit) & (margin.range[0] < 0), unit, 0.0)
    k = strengths[np.argmin([log_mass(each) for each in strengths], axis=0), np.arange(len(unit))]
    offset = iv.add(model.offset[:, None], iv.multiply(iv.point(k), margin.offset[:, None]))[:, 0]
    return model._replace(
        offset=offset,
        slopes=iv.add(model.slopes, iv.multiply(iv.point(k), margin.slopes)),
        curvature=model.curvature + k * margin.curvature,
    )
