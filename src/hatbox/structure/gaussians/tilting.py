"""The hat of `engine.gaussians.tilted`, and a lower bound on the mass under a Gaussian that is cut to a box.

The tilts follow from the frame by back-substitution, which makes the hat valid about any origin. Finding Botev's saddle
point, and putting the origin there, only makes it tight.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from hatbox.arrays import Floats, Ints
from hatbox.engine.gaussians.tilted import Hat
from hatbox.engine.gaussians.whole import Frame
from hatbox.structure.gaussians.whitening import Whitening, log_volume

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
_DEPTH = 45.0  # how far the log-density falls before the rest is neglected
# For each coordinate, a hundred times the error of the logarithm of a mass.
MARGIN = 1e-9
_MOST_PASSES, _MOST_STEPS, _MOST_HALVINGS = 5, 100, 50


class Cut(NamedTuple):
    """Normal laws of unit variance, each cut to an interval. See `engine.gaussians.truncated_normal`."""

    peak: Floats
    log_mass: Floats
    #: The mean, less the peak.
    offset: Floats
    variance: Floats


def cut_normals(mean: Floats, low: Floats, high: Floats) -> Cut:
    """By Gauss-Legendre quadrature, since the closed forms of the moments cancel in far tails and narrow intervals."""
    peak = np.clip(mean, low, high)
    rate = peak - mean
    reach = 2 * _DEPTH / (abs(rate) + np.hypot(rate, math.sqrt(2 * _DEPTH)))
    left, right = np.maximum(low - peak, -reach), np.minimum(high - peak, reach)
    y = (left + right) / 2 + (right - left) / 2 * _NODES[:, None]
    weights = _WEIGHTS[:, None] * np.exp(-y * (rate + y / 2))
    total = weights.sum(axis=0)
    offset = np.where((left == -reach) & (right == reach), 0.0, (weights * y).sum(axis=0) / total)
    return Cut(peak, np.log(total * (right - left) / 2), offset, (weights * (y - offset) ** 2).sum(axis=0) / total)


def tightest_first(frame: Frame, low: Floats, high: Floats) -> Ints:
    """Order the coordinates so that each keeps the least mass, given the means of those before it.

    This is the rule of Gibson, Glasbey and Elston (1994). Coordinates with no bound come last.
    """
    bounded = np.isfinite(low) | np.isfinite(high)
    rows = frame.factor[bounded]
    covariance, mean = rows @ rows.T, frame.origin[bounded]
    variance, root = np.diag(covariance).copy(), np.zeros_like(covariance)
    floor, low, high = 1e-14 * variance, low[bounded], high[bounded]
    order: list[int] = []
    for step in range(len(mean)):
        spread = np.sqrt(np.maximum(variance, floor))
        cut = cut_normals(np.zeros(len(mean)), (low - mean) / spread, (high - mean) / spread)
        kept = np.nan_to_num(cut.log_mass - cut.peak**2 / 2)
        kept[order] = np.inf
        k = int(np.argmin(kept))
        order.append(k)
        root[step] = (covariance[k] - root[:step, k] @ root[:step]) / spread[k]
        mean, variance = mean + root[step] * (cut.peak[k] + cut.offset[k]), variance - root[step] ** 2
    return np.concatenate([np.flatnonzero(bounded)[order], np.flatnonzero(~bounded)])


def tilt(whitening: Whitening, start: Floats, low: Floats, high: Floats) -> tuple[Frame, Hat]:
    """The frame at the saddle point, and its hat. All arguments are in the whitening's order."""
    scale, m = np.diag(whitening.factor), _bounded_count(low, high)
    inverse = solve_triangular(whitening.factor[:m, :m], np.diag(scale[:m]), lower=True)
    frame, error = whitening.frame(np.clip(start, low, high))
    for _ in range(_MOST_PASSES):
        w, _ = _best_means(inverse, frame.slope[:m], *_sides(frame, low, high, scale[:m]))
        shift = whitening.factor[m:] @ np.append(inverse @ w, frame.slope[m:])
        frame, error = whitening.frame(np.clip(frame.origin + np.append(scale[:m] * w, shift), low, high))
        if not abs(w).max() > 1:
            break
    low, high = _sides(frame, low, high, scale)
    links, tilts, offsets = whitening.factor / scale[:, None], frame.slope.copy(), np.zeros(len(scale))
    for k in reversed(range(m)):
        cut = cut_normals(tilts[k : k + 1], low[k], high[k])
        offsets[k] = cut.offset[0]
        tilts[:k] += links[k, :k] * (cut.peak[0] - tilts[k] + offsets[k])
    return frame, Hat(low, high, tilts, offsets, len(scale) * (MARGIN + 4 * error))


def least_log_mass(frame: Frame, low: Floats, high: Floats) -> float:
    """The better of two lower bounds, before rounding is allowed for. The sides are in the frame's order.

    One takes from the whole mass all that lies beyond each side. The other is Jensen's inequality, for the best
    product of cut normals.
    """
    m = _bounded_count(low, high)
    mean, spread = frame.factor @ frame.slope, np.linalg.norm(frame.factor, axis=1)
    distances = np.append(mean - (low - frame.origin), (high - frame.origin) - mean) / np.tile(spread, 2)
    outside = sum(math.erfc(distance / math.sqrt(2)) / 2 for distance in distances) * (1 + MARGIN)
    inverse = solve_triangular(frame.factor[:m, :m], np.eye(m), lower=True)
    scale = 1 / np.linalg.norm(inverse, axis=0)
    _, energy = _best_means(inverse * scale, frame.slope[:m], *_sides(frame, low, high, scale))
    jensen = log_volume(frame, m) + float(np.log(scale).sum()) - energy
    return float(np.fmax(jensen, log_volume(frame) + math.log1p(-outside) if outside < 1 else -math.inf))


def _bounded_count(low: Floats, high: Floats) -> int:
    return int(np.count_nonzero(np.isfinite(low) | np.isfinite(high)))


def _sides(frame: Frame, low: Floats, high: Floats, scale: Floats) -> tuple[Floats, Floats]:
    first = slice(len(scale))
    return (low - frame.origin)[first] / scale, (high - frame.origin)[first] / scale


def _best_means(inverse: Floats, slope: Floats, low: Floats, high: Floats) -> tuple[Floats, float]:
    """Minimise, by Newton's method, a free energy that is convex in the means w of some cut normals.

    With ``z = inverse @ w`` it is ``z @ z / 2 - slope @ z``, less their entropies, plus half their variances. Returns w
    and the energy there.
    """

    def assess(centres: Floats) -> tuple[float, Floats, Floats, Floats]:
        cut = cut_normals(centres, low, high)
        w = cut.peak + cut.offset
        z = inverse @ w
        energy = z @ (z / 2 - slope) + np.sum(cut.offset * (centres - cut.peak - cut.offset / 2) - cut.log_mass)
        return float(energy), w, cut.variance, centres - w + (z - slope) @ inverse

    precision, centres = inverse.T @ inverse, np.zeros(len(slope))
    energy, w, variance, gradient = assess(centres)
    for _ in range(_MOST_STEPS):
        try:
            step = np.linalg.solve(precision * variance + np.diag(1 - variance), -gradient)
        except np.linalg.LinAlgError:
            break
        if not np.any(abs(step) > 1e-10 * (1 + abs(centres))):
            break
        for _ in range(_MOST_HALVINGS):
            if (trial := assess(centres + step))[0] <= energy + 1e-13 * (1 + abs(energy)):
                break
            step /= 2
        else:
            break
        centres, (energy, w, variance, gradient) = centres + step, trial
    return w, energy
