"""The ratio-of-uniforms method, in a rectangle that is proven rather than asked for."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Bools, Floats
from hatbox.bounds.supremum import Goal
from hatbox.distribution import Distribution
from hatbox.engine.product import subkey
from hatbox.envelope.bands import Bands
from hatbox.errors import EnvelopeError
from hatbox.graph import operations as op
from hatbox.jit import lean_kernel
from hatbox.methods.bounding.bins import BinnedTest
from hatbox.methods.bounding.curves import Curve
from hatbox.methods.darts import DartSource
from hatbox.methods.inputs.targets import density_of, plan_under, prove_continuous
from hatbox.methods.refusals import usable_acceptance
from hatbox.methods.uniforms import fill_uniform
from hatbox.plans import logarithm

_TOLERANCE = 3e-3  # by which the rectangle may be larger than the smallest
_PARTS = 32  # of each cell, on which the hat is taken to be level
_SLACK = 1e-12


class RatioOfUniforms(Distribution):
    """Exact draws as ``c + v / u``, for (u, v) uniform in the region ``0 < u <= sqrt(f(c + v / u))``.

    The region lies in the rectangle ``u <= sup sqrt(f)``, ``inf (x - c) sqrt(f) <= v <= sup (x - c) sqrt(f)``, whose
    sides are proven. The centre c is the mode. `f`, `domain` and `log` are as for `Sampler`.

    Raises
    ------
    EnvelopeError
        If there is no such rectangle, because f has a pole or tails heavier than ``1 / x**2``.

    Examples
    --------
    >>> RatioOfUniforms(lambda x: np.exp(-x * x / 2), (-np.inf, np.inf)).sample(1000, rng=1).shape
    (1000,)

    Notes
    -----
    Kinderman and Monahan, "Computer generation of random variables using the ratio of uniform deviates",
    ACM Transactions on Mathematical Software 3 (1977).
    """

    def __init__(self, f: Any, domain: Any = None, *, log: bool = False) -> None:
        density = density_of(f, domain, log=log)
        envelope = prove_continuous(density, "RatioOfUniforms")
        log_f = Curve(logarithm(envelope.graph), density.domain.sides[0], envelope)
        self._rectangle = rectangle = _from_bands(envelope.bands) or _by_search(log_f)
        # The region's area is half the integral of f.
        log_hat_mass = math.log(2 * (rectangle.left + rectangle.right)) + rectangle.log_top
        remedy = "Use Sampler, whose hat follows the density."
        source = _Ratios(log_f, rectangle, usable_acceptance(envelope.log_normalizer[0] - log_hat_mass, remedy))
        super().__init__(plan_under(envelope, density.domain, source, "rectangle", log_hat_mass), density.name)

    @np.errstate(all="ignore")
    def log_hat(self, x: ArrayLike) -> Any:
        """The logarithm of the hat that the rectangle stands for: a level top, and tails that fall as 1 / x**2."""
        centre, log_top, left, right = self._rectangle
        offset = np.asarray(x, float) - centre
        return log_top + 2 * np.log(np.fmin(np.where(offset < 0, left, right) / np.abs(offset), 1.0))


class _Rectangle(NamedTuple):
    """``0 < u < 1`` and ``-left < v < right``, once f has been divided by its top."""

    centre: float
    log_top: float
    left: float
    right: float


@np.errstate(all="ignore")
def _from_bands(bands: Bands) -> _Rectangle | None:
    """The rectangle of the envelope's hat, unless that of its squeeze shows that a smaller one may do."""
    if bands.direction.any():
        return None
    along, origin = np.linspace(0, 1, _PARTS + 1)[:, None], bands.origin[bands.chart]
    hat, squeeze = (ends[0] * (1 - along) + ends[1] * along for ends in (bands.hat, bands.squeeze))
    inward, top = (bands.right - bands.left) * along, hat.max()
    centre = float((origin + bands.left + inward).flat[squeeze.argmax()])
    v = np.multiply.outer([-1.0, 1.0], (origin - centre + bands.left) + inward)
    least = (v * np.sqrt(squeeze / top)).max(axis=(1, 2), initial=0.0)
    most = np.maximum(v[:, :-1], v[:, 1:]) * np.sqrt(np.maximum(hat[:-1], hat[1:]) / top)
    left, right = (most.max(axis=(1, 2), initial=0.0) * (1 + _SLACK)).tolist()
    if top * (left + right) <= squeeze.max() * least.sum() * (1 + _TOLERANCE) < np.inf:
        return _Rectangle(centre, math.log(top) + bands.log_scale, left, right)
    return None


def _by_search(log_f: Curve) -> _Rectangle:
    """For a hat that is loose where there is little mass, as in a heavy tail."""
    (low, high), (log_top, centre) = log_f.side, _bound(log_f, "the density has a pole")
    log_v = op.log(abs(log_f.variable - centre)) + 0.5 * log_f.root
    left, right = (
        math.exp(_bound(Curve(log_v, side, log_f.envelope), "its tail is heavier than 1/x**2")[0] - log_top / 2)
        if side[0] < side[1]
        else 0.0
        for side in [(low, centre), (centre, high)]
    )
    return _Rectangle(centre, log_top, left, right)


def _bound(curve: Curve, cause: str) -> tuple[float, float]:
    """An upper bound on a logarithm, and a point at which it is nearly reached."""
    found = curve.supremum(Goal(_TOLERANCE / 3))
    if found.high == np.inf:
        reason = f"{cause} at x = {found.point[0]:.10g}" if found.low == np.inf else "no finite bound was found"
        raise EnvelopeError(f"There is no rectangle for the ratio of uniforms: {reason}. Use Sampler instead.")
    return found.high, found.point[0]


class _Ratios(DartSource):
    def __init__(self, log_f: Curve, rectangle: _Rectangle, acceptance: float) -> None:
        self.test, self.rectangle, self.support = BinnedTest(log_f, rectangle.log_top), rectangle, log_f.side
        super().__init__(acceptance, dart_cost=3 + self.test.cost)

    def throw(self, key: int, start: int, points: Floats, heights: Floats) -> tuple[Bools, int]:
        fill_uniform(key, start, heights)
        fill_uniform(subkey(key, 0), start, points)
        centre, _, left, right = self.rectangle
        _divide(heights, points, centre, -left, left + right)
        return self.test(points, heights)


@lean_kernel
def _divide(u: Floats, v: Floats, centre: float, lowest: float, width: float) -> None:
    """Replace two uniform numbers by the height u**2 and the point x."""
    for i in range(len(u)):
        u[i], v[i] = u[i] * u[i], centre + (lowest + width * v[i]) / u[i]
