"""The mean and the variance, which may be infinite or undefined."""

import numpy as np

from hatbox.envelope.refinement import log_sum
from hatbox.quadrature import chebyshev
from hatbox.quadrature.adaptive import resolve_moment
from hatbox.quadrature.panels import Integrand, Panels
from hatbox.quadrature.tails import beyond

# A moment is not given if its extrapolated tails may be wrong by more than this share of it.
_MOST_EXTRAPOLATION_ERROR = 1e-6


def moment(
    integrand: Integrand, panels: Panels, ends: tuple[float, float], log_total: float, centre: float, power: int
) -> float:
    """The expectation of ``(x - centre) ** power``, for a power of 1 or 2."""
    tails, tail_errors = np.array([beyond(integrand, end, centre, power) for end in ends]).T
    tail_signs = np.array([-1.0, 1.0]) ** power
    if not (tails < np.inf).all():
        return float(tail_signs @ np.where(tails < np.inf, 0.0, tails))

    panels = resolve_moment(integrand, panels, centre, power)
    panels = panels.take(np.flatnonzero(panels.log_mass > -np.inf))
    (left, right), step, z = panels.edges, integrand.step(panels.edges), chebyshev.lobatto(chebyshev.TERMS)
    width = right - left - (integrand.discrete & (step == 0))
    along = width * z[:, None]
    linear = integrand.bands.direction[panels.chart] == 0
    offsets = np.where(
        linear,
        integrand.offsets(panels.chart, left, centre) + along,
        integrand.offsets(panels.chart, left + along, centre),
    )
    # Each panel is scaled by its own reach, so that nothing overflows before the result does.
    reach = np.maximum(np.abs(offsets).max(axis=0), np.finfo(float).tiny)
    weighted = chebyshev.interpolate(chebyshev.basis(z) @ panels.shape * (offsets / reach) ** power)
    factors = np.append(chebyshev.mean(chebyshev.spread(weighted, step)), tail_signs)
    log_terms = np.append(panels.log_mass + power * np.log(reach), tails)
    log_size = log_sum(log_terms)
    if log_sum(tail_errors) > log_size + np.log(_MOST_EXTRAPOLATION_ERROR):
        return np.nan
    return float(factors @ np.exp(log_terms - log_size) * np.exp(log_size - log_total))
