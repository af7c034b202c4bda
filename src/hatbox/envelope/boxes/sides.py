"""The mass and the moments of an exponential, or of a bell, on one side of a box."""

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.boxes.cuts import middle

_NODES = (np.arange(10) + 0.5) / 10


def high_corner(low: Floats, high: Floats, slope: Floats) -> Floats:
    """Where a plane is highest. On a level side it is a finite end, if there is one."""
    return np.where((slope > 0) | ((slope == 0) & (low == -np.inf)), high, low)


def log_length(width: Floats, rate: Floats) -> Floats:
    """The logarithm of the integral of ``exp(-rate * t)`` from 0 to `width`."""
    fall = rate * width
    return np.where(fall > 1e-17, np.log(-np.expm1(-fall)) - np.log(rate), np.log(width))


def moments(width: Floats, rate: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of that law, good to about eight digits."""
    fall = rate * width
    steep, last = fall > 1e-3, np.minimum(fall, 100.0)
    mean = np.where(steep, (1 - last / np.expm1(last)) / rate, width * (0.5 - np.fmax(fall, 0.0) / 12))
    return mean, np.where(steep, np.sqrt(1 - (last / 2 / np.sinh(last / 2)) ** 2) / rate, width / np.sqrt(12))


def bell_mean(low: Floats, high: Floats, point: Floats, slope: Floats, curvature: Floats) -> Floats:
    """Roughly the mean of ``exp(slope * t - curvature * t**2 / 2)`` on a side, where t is measured from `point`."""
    mode = np.clip(point + np.where(slope == 0, 0.0, slope / curvature), low, high)
    slope = slope - curvature * (mode - point)
    reach = 1 / (np.abs(slope) / 6 + np.sqrt(curvature) / 3.5)
    first, last = np.maximum(low - mode, -reach), np.minimum(high - mode, reach)
    mass = moment = np.zeros_like(mode)
    for node in _NODES:
        t = first + (last - first) * node
        weight = np.exp(t * (slope - curvature * t / 2))
        mass, moment = mass + weight, moment + weight * t
    mean = mode + moment / mass
    return np.where((low < mean) & (mean < high) & (reach < np.inf), mean, middle(low, high))
