"""The sampler that most users want."""

import reprlib
from typing import Any

from numpy.typing import DTypeLike

from hatbox.distribution import Distribution
from hatbox.engine.bits import Seed
from hatbox.engine.request import Shape
from hatbox.errors import HatboxError
from hatbox.plans import is_weights, plan_density, plan_weights
from hatbox.structure import plan_joint
from hatbox.tracing.density import Density


class Sampler(Distribution):
    """Exact, independent draws from a density, under an envelope proven by interval arithmetic.

    Parameters
    ----------
    f
        The density, which need not be normalised: a function, a formula such as ``"x*(1-x)^4"``, a `scipy.stats`
        distribution, or a vector of weights for the integers 0, 1, ... It is read once, so later changes to the data
        that it uses do not reach the sampler.
    domain
        ``(low, high)``, with infinities allowed, or one such pair for each coordinate. A distribution or a vector of
        weights brings its own.
    log
        Whether `f` gives the logarithm of the density.
    discrete
        Whether to draw the integers of the domain, both ends included.
    allow_estimate
        Whether to settle for an estimated envelope if none can be proven.

    Raises
    ------
    UnprovableError
        If `f` cannot be traced or bounded.
    HatboxError
        If `f` is negative or undefined somewhere, zero everywhere, or not integrable.

    Examples
    --------
    >>> planck = Sampler(lambda x: x**3 / np.expm1(x), (0, np.inf))
    >>> planck.guarantee
    'proven'
    >>> planck.sample(1000, rng=1).shape
    (1000,)

    Notes
    -----
    Interval envelopes for rejection sampling are due to Sainudiin and York, "An auto-validating, trans-dimensional,
    universal rejection sampler for locally Lipschitz arithmetical expressions", Reliable Computing 18 (2013).
    """

    def __init__(
        self, f: Any, domain: Any = None, *, log: bool = False, discrete: bool = False, allow_estimate: bool = False
    ) -> None:
        if isinstance(f, Distribution):
            raise HatboxError(f"The density is the sampler {f!r}. Call its sample or truncate, or pass its pdf.")
        if is_weights(f):
            super().__init__(plan_weights(f, domain, log), "weights")
        else:
            density = Density.of(f, domain, log=log, discrete=discrete)
            choose = plan_joint if density.domain.event_shape else plan_density
            super().__init__(choose(density, allow_estimate), density.name)


def as_sampler(f: Any, domain: Any, **options: bool) -> Distribution:
    """A `Sampler` of f, unless f is a sampler already. Then `domain` truncates it."""
    if not isinstance(f, Distribution):
        return Sampler(f, domain, **options)
    if domain is None:
        return f
    try:
        low, high = domain
    except (TypeError, ValueError):
        raise HatboxError(f"The domain is {reprlib.repr(domain)}. Give (low, high), or leave it out.") from None
    return f.truncate(low, high)


def sample(
    f: Any,
    domain: Any = None,
    shape: Shape = (),
    *,
    rng: Seed = None,
    log: bool = False,
    discrete: bool = False,
    allow_estimate: bool = False,
    out: Any = None,
    dtype: DTypeLike | None = None,
    workers: int | None = None,
    device: str | None = None,
) -> Any:
    """Build a `Sampler` and draw from it, in one call. To draw more than once, keep the sampler instead."""
    sampler = Sampler(f, domain, log=log, discrete=discrete, allow_estimate=allow_estimate)
    return sampler.sample(shape, rng=rng, out=out, dtype=dtype, workers=workers, device=device)
