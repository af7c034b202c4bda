"""The ratio-of-uniforms method, in a rectangle that is proven rather than asked for."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Bools, Floats
from hatbox.bounds.supremum import Goal
from hatbox.distribution import Distribution
from hatbox.errors import EnvelopeError
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node
from hatbox.jit import lean_kernel
from hatbox.methods.curves import Curve, Screen, logarithm, plan_under, prove_continuous
from hatbox.methods.streams import fill_uniform, subkey
from hatbox.methods.targets import density_of
from hatbox.methods.throwing import DartSource, refuse_hopeless
from hatbox.plans import TracedEnvelope

_TOLERANCE = 1e-3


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
        (low, high), x, log_f = density.domain.sides[0], envelope.graph.variable, logarithm(envelope.graph)

        log_top, centre = _bound(log_f, (low, high), envelope, "the density has a pole")
        log_spread, heavy = op.log(abs(x - centre)) + 0.5 * log_f, "its tail is heavier than 1/x**2"
        left, right = (
            math.exp(_bound(log_spread, side, envelope, heavy)[0] - log_top / 2) if side[0] < side[1] else 0.0
            for side in [(low, centre), (centre, high)]
        )
        # The region's area is half the integral of f.
        log_hat_mass = math.log(2 * (left + right)) + log_top
        refuse_hopeless(envelope.log_normalizer[1] - log_hat_mass, "Use Sampler, whose hat follows the density.")

        screen = Screen(Curve(log_f, (low, high), envelope), log_top)
        source = _Ratios(screen, centre, left, right, math.exp(envelope.log_normalizer[0] - log_hat_mass))
        super().__init__(plan_under(envelope, density.domain, source, "rectangle", log_hat_mass), density.name)
        self._log_top, self._centre, self._left, self._right = log_top, centre, left, right

    @np.errstate(all="ignore")
    def log_hat(self, x: ArrayLike) -> Any:
        """The logarithm of the hat that the rectangle stands for: a level top, and tails that fall as 1 / x**2."""
        offset = np.asarray(x, float) - self._centre
        reach = np.where(offset < 0, self._left, self._right)
        return self._log_top + 2 * np.log(np.fmin(reach / np.abs(offset), 1.0))


def _bound(root: Node, side: tuple[float, float], envelope: TracedEnvelope, cause: str) -> tuple[float, float]:
    """An upper bound on a logarithm, and a point at which it is nearly reached."""
    found = Curve(root, side, envelope).supremum(Goal(_TOLERANCE))
    if found.high == np.inf:
        reason = f"{cause} at x = {found.point[0]:.10g}" if found.low == np.inf else "no finite bound was found"
        raise EnvelopeError(f"There is no rectangle for the ratio of uniforms: {reason}. Use Sampler instead.")
    return found.high, found.point[0]


class _Ratios(DartSource):
    """The rectangle is scaled to ``0 < u < 1`` and ``-left < v < right``."""

    def __init__(self, screen: Screen, centre: float, left: float, right: float, acceptance: float) -> None:
        self.screen, self.rectangle, self.support = screen, (centre, -left, left + right), screen.curve.side
        super().__init__(acceptance, dart_cost=3 + screen.cost)

    def throw(self, key: int, points: Floats, heights: Floats) -> tuple[Bools, int]:
        fill_uniform(key, heights)
        fill_uniform(subkey(key, 0, 0), points)
        _divide(heights, points, *self.rectangle)
        return self.screen(points, heights)


@lean_kernel
def _divide(u: Floats, v: Floats, centre: float, lowest: float, width: float) -> None:
    """Replace two uniform numbers by the height u**2 and the point x."""
    for i in range(len(u)):
        u[i], v[i] = u[i] * u[i], centre + (lowest + width * v[i]) / u[i]
