"""Coordinates in which a quadratic log-density is that of the standard normal.

Each is found in floats and then checked, and corrected, against the coefficients in doubled precision.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from hatbox.arrays import Floats, Ints
from hatbox.engine.gaussians.whole import Frame
from hatbox.intervals.doubled import Doubled, contract
from hatbox.intervals.rounding import EPSILON

# Rounding the factor to floats leaves a defect of about EPSILON times the ratio of the longest axis to the shortest.
_MOST_DEFECT = 1e-5
_MOST_ROUNDS = 6


class Whitening(NamedTuple):
    """For the coordinates in `order`: ``factor.T @ precision @ factor`` is within `defect` of the identity."""

    order: Ints
    #: As in `Quadratic`, for those coordinates and 1.
    matrix: Doubled
    factor: Floats
    defect: float

    def frame(self, origin: Floats) -> tuple[Frame, float]:
        """The frame about a point, and a bound on its error in log f at a distance of one from there."""
        point = Doubled(np.append(origin, 1.0)[:, None])
        image = contract(point, self.matrix).transposed()
        height = contract(point, image)
        half = contract(Doubled(*[field[:-1] for field in image]), Doubled(self.factor))
        error = height.error.item() + 2 * np.sum(half.error + 4 * EPSILON * abs(half.high)) + self.defect
        return Frame(self.order, origin, self.factor, 2 * half.high[0], height.high.item()), float(error)

    def centred(self) -> tuple[Frame, float]:
        """The frame about the mean."""
        frame, error = self.frame(np.zeros(len(self.order)))
        for _ in range(_MOST_ROUNDS):
            if not abs(frame.slope).max() > 1e-6:
                break
            frame, error = self.frame(frame.origin + self.factor @ frame.slope)
        return frame, error


def whiten(matrix: Doubled, order: Ints) -> Whitening | None:
    """None if the form in the coordinates of `order` is not positive definite, or so nearly that floats cannot tell."""
    picked = np.append(order, -1)
    matrix = Doubled(*[field[np.ix_(picked, picked)] for field in matrix])
    precision = Doubled(-2 * matrix.high[:-1, :-1], -2 * matrix.low[:-1, :-1], 2 * matrix.error[:-1, :-1])
    identity = np.eye(len(order))
    factor, current, best = identity, precision.high, None
    for _ in range(_MOST_ROUNDS):
        if (correction := _inverse_root(current)) is None:
            break
        factor = factor @ correction
        whitened = contract(Doubled(factor), contract(Doubled(factor), precision).transposed())
        current = whitened.high
        defect = float(np.linalg.norm(abs(current - identity) + whitened.error))
        if best and not defect < best.defect / 4:
            break
        if defect < _MOST_DEFECT:
            best = Whitening(order, matrix, factor, defect)
        if defect < 1e-13 * len(order):
            break
    return best


def _inverse_root(precision: Floats) -> Floats | None:
    """A lower triangular matrix that whitens `precision`, or partly whitens one that is singular in floats."""
    diagonal = np.diag(precision)
    if not (np.isfinite(precision).all() and (diagonal > 0).all()):
        return None
    scale, identity = diagonal**-0.5, np.eye(len(diagonal))
    for jitter in 0.0, 16 * EPSILON * len(diagonal):
        try:
            upper = np.linalg.cholesky((precision * scale * scale[:, None] + jitter * identity)[::-1, ::-1])[::-1, ::-1]
        except np.linalg.LinAlgError:
            continue
        root: Floats = scale[:, None] * solve_triangular(upper.T, identity, lower=True)
        return root
    return None


def log_volume(frame: Frame, first: int = 0) -> float:
    """The height, plus the logarithm of the integral over the whole range of each z from `first` on."""
    terms = np.log(np.diag(frame.factor)[first:]) + (frame.slope[first:] ** 2 + math.log(2 * math.pi)) / 2
    return math.fsum([frame.height, *terms])


def whitened(frame: Frame, points: Floats) -> Floats:
    """The z of each row of `points`, as a column."""
    steps = points[:, frame.order] - frame.origin
    z: Floats = solve_triangular(frame.factor, steps.T, lower=True, check_finite=False)
    return z


def log_density(frame: Frame, low: Floats, high: Floats, points: Floats) -> Floats:
    z = whitened(frame, points)
    inside = ((points >= low) & (points <= high)).all(axis=1)
    return np.where(inside, frame.height + np.sum(z * (frame.slope[:, None] - z / 2), axis=0), -np.inf)
