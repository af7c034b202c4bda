"""Parabolas above and below a costly log-density, so that it need hardly ever be evaluated.

A function whose second derivative lies in [low, high] on a cell [a, b] is its secant minus c (t - a) (b - t) / 2,
for some c in that range. The gap between the two extremes shrinks with the cube of the width.
"""

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.lines import Survey
from hatbox.intervals import arithmetic as iv

# Over a larger change in the logarithm, the mass under a parabola is too poorly known to rank its cell.
_STEEPEST = 8.0


def fit(points: Floats, survey: Survey) -> Floats:
    """Eight rows: each cell's ends, enclosures of the values there, and of the curvature. NaN marks a misfit."""
    if (curvature := survey.curvatures) is None:
        return np.full((8, points.shape[1]), np.nan)
    length = points[1] - points[0]
    gentle = (np.abs(curvature).max(axis=0) * length**2 < _STEEPEST) & (length > 0)
    gentle &= np.abs(survey.first - survey.last[::-1]).max(axis=0) < _STEEPEST
    return np.where(gentle, np.concatenate([points, survey.first, survey.last, curvature]), np.nan)


def gap(parabola: Floats) -> Floats:
    """The greatest distance between the two parabolas of each cell, apart from rounding."""
    distance: Floats = (parabola[7] - parabola[6]) * (parabola[1] - parabola[0]) ** 2 / 8
    return distance


def curvature(parabola: Floats) -> Floats:
    return parabola[6:]


def enclose(parabola: Floats, t: Floats) -> Floats:
    """Enclose the function at one point of each cell."""
    start, stop, at = iv.point(parabola[0]), iv.point(parabola[1]), iv.point(t)
    first, last, bend = parabola[2:].reshape(3, 2, 1, -1)
    behind, ahead = iv.subtract(at, start), iv.subtract(stop, at)
    secant = iv.mix(iv.divide(behind, iv.subtract(stop, start)), last, first)
    return iv.subtract(secant, iv.multiply(bend / 2, iv.multiply(behind, ahead)))[:, 0]
