"""What lies beyond the last panel, judged by how the density falls on the way there."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from hatbox.bounds import cells as cutting
from hatbox.envelope.estimated import BlackBox
from hatbox.envelope.refinement import log_sum
from hatbox.quadrature.panels import Integrand

_NODES = 32
_gauss_legendre = cache(leggauss)
# Rates at which the integral over one unit of log|x| falls. Rounding hides the first from zero. Below the second, a
# fall that is not steady may be that of 1 / (x log x), whose integral diverges.
_LEVEL = 1e-7
_SLOW = 0.02


class Tail(NamedTuple):
    """An integral, in the units of the Bands. It is inf if it diverges, and NaN if that cannot be told."""

    log_integral: float
    log_error: float = np.inf


def beyond(integrand: Integrand, end: float, centre: float = 0.0, power: int = 0) -> Tail:
    """Integrate ``|x - centre| ** power`` times the density from the last panel to one `end` of the domain."""
    bands, direction, estimated = integrand.bands, np.sign(end), isinstance(integrand.target, BlackBox)
    covered = direction * integrand.offsets(bands.chart, np.array([bands.left, bands.right]))
    edge = covered.max() if estimated else cutting.reach(0.0, np.inf, bands.discrete)[1]
    start = max(covered.min(), 1.0)
    if np.isfinite(end) or edge <= start or integrand.log_density(0, np.array([direction * edge]))[0] == -np.inf:
        return Tail(-np.inf, -np.inf)

    # The last three stretches of equal width in log|x|.
    width = min(np.log(edge / start) / 16, 1.0)
    nodes, weights = _gauss_legendre(_NODES)
    sizes = edge * np.exp(width * (np.arange(-3, 0)[:, None] + (nodes + 1) / 2))
    x = direction * (np.round(sizes) if bands.discrete else sizes)
    terms = integrand.log_density(0, x.ravel()).reshape(x.shape) + np.log(sizes) + np.log(weights * width / 2)
    stretches = np.array(
        [log_sum(row) for row in terms + power * np.log(np.abs(x / 2 - centre / 2)) + power * np.log(2)]
    )
    if stretches[-1] == -np.inf:
        return Tail(-np.inf, -np.inf)
    earlier, rate = -np.diff(stretches) / width
    if rate < _LEVEL:
        return Tail(np.inf if rate < earlier + _SLOW else np.nan)
    if rate < _SLOW and not abs(earlier / rate - 1) < 1e-5:
        return Tail(np.nan)
    log_integral = stretches[-1] - rate * width - np.log(-np.expm1(-rate * width))
    return Tail(log_integral, log_integral + np.log(np.fmin(abs(earlier / rate - 1), 1.0)))
