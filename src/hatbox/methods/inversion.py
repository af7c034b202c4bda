"""Numerical inversion: each draw is the quantile of one uniform number."""

import math
import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hatbox.arrays import Floats
from hatbox.distribution import Distribution
from hatbox.domain import Domain
from hatbox.engine import request
from hatbox.engine.bits import Seed
from hatbox.engine.drawing import Drawing
from hatbox.engine.request import Shape
from hatbox.engine.source import Counts, Source
from hatbox.envelope.envelope import Envelope
from hatbox.errors import HatboxError
from hatbox.methods.inputs.targets import density_of, plan_under
from hatbox.methods.uniforms import fill_uniform
from hatbox.plans import find_envelope
from hatbox.quadrature.laws import Integrated
from hatbox.quadrature.quantiles import U_ERROR, fill_quantiles

TOLERANCE = 1e-10
_BATCH = 8192  # uniform numbers, which are still in the cache when they are inverted
_LEAST_U = 2.0**-53
_LARGEST_INTEGER = np.nextafter(2.0**63, 0)


class Inversion(Distribution):
    """Draws as ``icdf(u)``: not exact, but monotone in u, as quasi-Monte Carlo and common random numbers need.

    The error in u, ``|F(x) - u|``, is at most `tolerance`, apart from the rounding of x. The proven envelope says where
    the mass lies, so no mode is lost; the error itself is estimated, as in any quadrature. The other arguments are
    those of `Sampler`.

    Raises
    ------
    HatboxError
        If the density is too noisy, or oscillates too much, for that tolerance.

    Examples
    --------
    >>> from scipy.stats import qmc
    >>> Inversion("x*(1-x)^4", (0, 1)).sample(1024, rng=qmc.Sobol(1, rng=1)).shape
    (1024,)

    Notes
    -----
    The quantiles are interpolated much as in Derflinger, Hörmann and Leydold, "Random variate generation by numerical
    inversion when only the density is known", ACM TOMACS 20 (2010).
    """

    def __init__(
        self,
        f: Any,
        domain: Any = None,
        *,
        log: bool = False,
        discrete: bool = False,
        allow_estimate: bool = False,
        tolerance: float = TOLERANCE,
    ) -> None:
        if not (isinstance(tolerance, Real) and 2 * U_ERROR <= tolerance < 1):
            raise HatboxError(f"tolerance must be a number from {2 * U_ERROR:g} up to 1, not {tolerance!r}.")
        density = density_of(f, domain, log=log, discrete=discrete)
        if density.domain.event_shape:
            raise HatboxError("Inversion needs a density of one variable. Use Sampler for several.")
        self._invert(find_envelope(density, allow_estimate), density.domain, density.name, tolerance)

    def _invert(self, envelope: Envelope, domain: Domain, name: str, tolerance: float) -> None:
        self._law = self._integrated = law = Integrated(envelope, domain.sides[0])
        self._tolerance = tolerance
        #: An estimate of the largest error in u.
        self.u_error = law.error + U_ERROR
        if not self.u_error <= tolerance:
            raise HatboxError(
                f"The error in u would be about {self.u_error:.1g}, above the tolerance of {tolerance:g}: the density "
                "oscillates too much, its terms cancel, or floats are too coarse for it. Pass a larger tolerance, or "
                "use Sampler, which is exact."
            )
        source = _Quantiles(law, domain.sides[0])
        super().__init__(plan_under(envelope, domain, source, "inversion", law.log_normalizer), name)

    def sample(
        self,
        shape: Shape | None = (),
        *,
        rng: Seed = None,
        out: Any = None,
        dtype: DTypeLike | None = None,
        workers: int | None = None,
        device: str | None = None,
    ) -> Any:
        """As for `Sampler`, but `rng` may also be a `scipy.stats.qmc` engine, which is advanced.

        An engine of d > 1 dimensions adds a last axis of that length, and each column follows the density.
        """
        stats = sys.modules.get("scipy.stats")  # without it there can be no engine
        if stats is None or not isinstance(rng, stats.qmc.QMCEngine):
            return super().sample(shape, rng=rng, out=out, dtype=dtype, workers=workers, device=device)
        lengths, columns = request.axes(shape), (rng.d,) if rng.d != 1 else ()
        if out is not None and not lengths:
            lengths = np.shape(out)[: np.ndim(out) - len(columns)]
        request.allocate(lengths + columns, np.dtype(float))  # refuses what the engine would run out of memory on
        points = rng.random(math.prod(lengths))
        given = Drawing(_Quantiles(self._integrated, self._source.support, points.ravel()))
        return given.sample(lengths + columns, rng=0, out=out, dtype=dtype, workers=workers, device=device)

    def _truncated(self, envelope: Envelope, domain: Domain) -> "Inversion":
        inversion = Inversion.__new__(Inversion)
        inversion._invert(envelope, domain, self._name, self._tolerance)
        return inversion

    def _expected_acceptance(self) -> tuple[float, float]:
        return 1.0, 1.0

    def __repr__(self) -> str:
        return f"<{self._title}: {self.guarantee} envelope, error in u <= {self._tolerance:g}>"


class _Quantiles(Source):
    """The quantiles of random numbers or, if there are any, of given `points`."""

    cost = 5.0

    def __init__(self, law: Integrated, support: tuple[Any, Any], points: Floats | None = None) -> None:
        self.table, self.slots, self.support, self.points = law.table, law.slots, support, points
        self.dtype = np.dtype(np.int64 if law.table.discrete else np.float64)

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        scratch = np.empty(min(len(out), _BATCH))
        for begin in range(0, len(out), _BATCH):
            part = out[begin : begin + _BATCH]
            u = scratch[: len(part)]
            if self.points is None:
                fill_uniform(key, start + begin, u)
            else:  # some engines begin at 0, whose quantile may be infinite
                self.points[start + begin :][: len(u)].clip(_LEAST_U, 1 - _LEAST_U, out=u)
            x = np.empty(len(u)) if self.table.discrete else part
            fill_quantiles(self.table, self.slots, u, False, x)
            if self.table.discrete:
                part[:] = np.minimum(x, _LARGEST_INTEGER)
        return Counts(len(out), 0)
