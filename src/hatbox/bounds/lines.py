"""Straight lines above and below a function on each cell, from enclosures of its values and its slope."""

from typing import NamedTuple, cast

import numpy as np

from hatbox.arrays import Floats
from hatbox.intervals.rounding import EPSILON

_LOG_2 = np.log(2.0)
# Multiplying an enclosure's reversed ends by this gives (upper end, minus lower end): two ceilings, handled as one.
_CEILINGS = np.array([[1.0], [-1.0]])
# Covers the rounding of widths, and of constants folded into a derivative.
_SLOPE_SLACK = 1e-12


class Survey(NamedTuple):
    """Enclosures, each of shape (2, cells), of a function on cells."""

    first: Floats  # its value at each cell's first point
    last: Floats
    values: Floats  # its values throughout
    slopes: Floats
    curvatures: Floats | None = None

    @property
    def looseness(self) -> Floats:
        """The width of the wider of the enclosures at the ends. An exact infinity has none."""
        return cast(Floats, np.fmax(self.first[1] - self.first[0], self.last[1] - self.last[0]))


class Lines(NamedTuple):
    """Logarithms of the heights, at both ends of each cell, of trapezoids above and below exp(function)."""

    hat: Floats
    squeeze: Floats


def _ceilings(enclosure: Floats) -> Floats:
    """Raised enough to absorb the rounding of the few sums that follow."""
    ends = enclosure[::-1] * _CEILINGS
    return cast(Floats, ends * (1 + 4 * EPSILON * np.sign(ends)))


def _climbs(survey: Survey, length: Floats) -> Floats:
    climb = survey.slopes[::-1] * _CEILINGS * length
    return cast(Floats, climb * (1 + _SLOPE_SLACK * np.sign(climb)))


def extremes(survey: Survey, length: Floats) -> Floats:
    """Enclose the function on each cell, by the best of its plain enclosure and the mean value theorem."""
    ceilings = _level(survey, _ceilings(survey.first), _ceilings(survey.last), _climbs(survey, length))
    return cast(Floats, (ceilings * _CEILINGS)[::-1])


def _level(survey: Survey, first: Floats, last: Floats, climb: Floats) -> Floats:
    rise = np.maximum(climb, 0.0)
    # NaN, from infinities of both signs, means that a bound does not apply, and fmin passes over it.
    return np.fmin(_ceilings(survey.values), np.fmin(first + rise, last + rise[::-1]))


def trapezoids(survey: Survey, length: Floats) -> Lines:
    """Bound exp(function) on each cell by whichever is closer: level lines, or lines that follow the secant.

    A function whose slope lies in [low, high] strays from its secant by at most ``length * (high - low) / 4``, and
    one whose curvature is at most c in size, by ``c * length**2 / 8``.
    """
    first, last, climb = _ceilings(survey.first), _ceilings(survey.last), _climbs(survey, length)
    level = _level(survey, first, last, climb)
    bulge = (climb[0] + climb[1]) / 4
    if survey.curvatures is not None:
        bend = np.maximum(survey.curvatures * -_CEILINGS, 0.0)
        bulge = np.fmin(bulge, bend * length * length * ((1 + _SLOPE_SLACK) / 8))
    first, last = first + bulge, last + bulge
    # The exponential of a line is convex: its chord lies above it, and its tangent at the middle below.
    chord = np.array([first[0], last[0]])
    middle, tilt = first[1] / -2 + last[1] / -2, (first[1] - last[1]) / 2
    tangent = middle + np.log1p(np.array([-tilt, tilt]))
    return Lines(
        np.where(mean_height(chord) < level[0], chord, level[0]),
        np.where((middle > -level[1]) & (np.abs(tilt) < 0.99), tangent, -level[1]),
    )


def mean_height(log_heights: Floats) -> Floats:
    mean: Floats = np.logaddexp(log_heights[0], log_heights[1]) - _LOG_2
    return mean
