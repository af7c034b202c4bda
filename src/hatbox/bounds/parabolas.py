"""Parabolas above and below a costly log-density, so that it need hardly ever be evaluated.

A function whose second derivative lies in [low, high] on a cell [a, b] is its secant minus c (t - a) (b - t) / 2,
for some c in that range. The gap between the two extremes shrinks with the cube of the width.
"""

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.lines import Survey
from hatbox.intervals import arithmetic as iv

#: The parabolas of some cells are an array with a column for each, and these pairs of rows: the ends of the cell, and
#: enclosures of the value at each end and of the curvature throughout.
ENDS, _FIRST, _LAST, CURVATURE = (slice(row, row + 2) for row in (0, 2, 4, 6))
ROWS = 8
# Over a larger change in the logarithm, the mass under a parabola is too poorly known to rank its cell.
_STEEPEST = 8.0


def fit(points: Floats, survey: Survey) -> Floats:
    """The parabolas of each cell, or NaN where they would be of no use."""
    if (curvature := survey.curvatures) is None:
        return np.full((ROWS, points.shape[1]), np.nan)
    length = points[1] - points[0]
    gentle = (np.abs(curvature).max(axis=0) * length**2 < _STEEPEST) & (length > 0)
    gentle &= np.abs(survey.first - survey.last[::-1]).max(axis=0) < _STEEPEST
    return np.where(gentle, np.concatenate([points, survey.first, survey.last, curvature]), np.nan)


def gap(parabola: Floats) -> Floats:
    """The greatest distance between the two parabolas of each cell, apart from rounding."""
    (start, stop), (least, most) = parabola[ENDS], parabola[CURVATURE]
    distance: Floats = (most - least) * (stop - start) ** 2 / 8
    return distance


def enclose(parabola: Floats, t: Floats) -> Floats:
    """Enclose the function at one point of each cell."""
    start, stop, at = map(iv.point, [*parabola[ENDS], t])
    first, last, bend = (parabola[rows, None] for rows in (_FIRST, _LAST, CURVATURE))
    behind, ahead = iv.subtract(at, start), iv.subtract(stop, at)
    secant = iv.mix(iv.divide(behind, iv.subtract(stop, start)), last, first)
    return iv.subtract(secant, iv.multiply(bend / 2, iv.multiply(behind, ahead)))[:, 0]
