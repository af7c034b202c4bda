"""The mode of a log-density and its shape there. These only choose coordinates, and so affect only efficiency."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hatbox.arrays import Floats
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program

_MOST_STEPS = 60
_SLIGHT = 0.02
_STEP_LENGTHS = 2.0 ** np.array([0, -1, -2, -4, -7, -11, -16, -24, -40, 1, 3, 6])
_LADDER = 2.0 ** np.arange(-30, 41)
_SCALES = 10.0 ** np.array([0, -1, 1, -2, 2, -3, 3, -5, 5, -8, 8, -12, 12, -18, 18, -26, 26])


def laplace(root: Node, variables: Sequence[Node], limits: Floats, hint: Floats | None = None) -> Floats | None:
    """A matrix ``[L, mode]``, such that z is nearly standard normal where the variables are ``L @ z + mode``."""
    heights = partial(_heights, Program([root], variables), limits)
    slopes = Program([differentiate(root, x) for x in variables], variables)
    starts = _starts(limits) if hint is None else hint[:, None]
    x = starts[:, np.argmax(values := heights(starts))]
    best, scale = values.max(), np.where(x == 0, 1.0, np.abs(x)) * 1e-2
    for _ in range(_MOST_STEPS if best > -np.inf else 0):
        gradient, hessian = _differences(slopes, x, np.maximum(scale * 1e-3, np.abs(x) * 1e-12))
        if not np.isfinite(hessian).all() or not hessian.diagonal().all():
            return None
        scale = np.abs(hessian.diagonal()) ** -0.5
        sizes, axes = np.linalg.eigh(-hessian * scale * scale[:, None])
        step = scale * (axes @ (axes.T @ (scale * gradient) / np.maximum(np.abs(sizes), 1e-12)))
        trials = x[:, None] + step[:, None] * _STEP_LENGTHS
        gain = (values := heights(trials)).max() - best
        if not gain > 1e-6:
            if sizes[0] < 1e-10 or gradient @ step > 1:
                return None
            factor = np.linalg.cholesky((axes / sizes) @ axes.T)
            # A slight correlation gains little, and would cost the exact ranges of the variables on far boxes.
            factor[np.abs(factor) < _SLIGHT * factor.diagonal()[:, None] * np.sqrt(sizes[0])] = 0.0
            return np.column_stack([scale[:, None] * factor, x])
        x, best = trials[:, np.argmax(values)], values.max()
    return None


def rough_bell(root: Node, variables: Sequence[Node], limits: Floats) -> Floats | None:
    """As `laplace`, with a diagonal L, by steps along one axis at a time. Neither kinks nor a poor start stop it."""
    heights, d = partial(_heights, Program([root], variables), limits), len(variables)
    steps = np.eye(d)[:, :, None] * np.append(_LADDER, -_LADDER)
    x = (starts := _starts(limits))[:, np.argmax(heights(starts))]
    for _ in range(_MOST_STEPS * d):
        trials = np.column_stack([x, (x[:, None, None] + steps).reshape(d, -1)])
        values = heights(trials)
        if not values.max() > values[0] + _SLIGHT:
            break
        x = trials[:, np.argmax(values)]
    falls = values[0] - values[1:].reshape(d, 2, -1)
    if not ((falls > 1) & (falls < np.inf)).any(axis=2).all() or falls[..., 0].max() > _SLIGHT:
        return None  # some side never falls, or the top is a pole
    return np.column_stack([np.diag(_LADDER[np.argmax((falls > 1).all(axis=1), axis=1)] / 2), x])


def _heights(program: Program, limits: Floats, points: Floats) -> Floats:
    inside = ((limits[0, :, None] < points) & (points < limits[1, :, None])).all(axis=0)
    values = program.values(*points)[0][0]
    return np.where(inside & np.isfinite(values), values, -np.inf)


def _differences(slopes: Program, x: Floats, step: Floats) -> tuple[Floats, Floats]:
    d = len(x)
    points = x[:, None] + np.column_stack([np.diag(step), -np.diag(step), np.zeros(d)])
    gradients = np.concatenate(slopes.values(*points))
    hessian = (gradients[:, :d] - gradients[:, d:-1]) / (2 * step)
    return gradients[:, -1], hessian / 2 + hessian.T / 2


def _starts(limits: Floats) -> Floats:
    """Points at many scales. They are scattered, so as to miss the saddles that symmetry makes."""
    low, high = limits[..., None]
    # An end that is very far from zero, on a side that holds zero, says nothing of the scale.
    astride = (low < 0) & (high > 0)
    low, high = np.where(astride & (low < -500), -np.inf, low), np.where(astride & (high > 500), np.inf, high)
    scale = np.tile(_SCALES, 3)
    u = np.random.default_rng(0).uniform(0.05, 0.95, (len(low), len(scale)))
    finite = np.where(low > -np.inf, low + u * scale, np.where(high < np.inf, high - u * scale, (u - 0.5) * scale))
    starts: Floats = np.where(high - low < np.inf, low + (high - low) * u, finite)
    return starts
