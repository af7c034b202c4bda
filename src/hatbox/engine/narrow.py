"""Float32 draws: the float64 draws, rounded and kept within the support."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.engine.source import Source
from hatbox.errors import HatboxError

_LARGEST = float(np.finfo(np.float32).max)
_MAX_LOST_MASS = 1e-9


def float32_limits(source: Source) -> tuple[Floats, Floats]:
    """The lowest and the highest float32 within the support. Refuses a density that does not fit between them."""
    lost = _lost_mass(source)
    if lost is not None and lost > _MAX_LOST_MASS:
        raise HatboxError(f"Up to {lost:.2g} of the mass lies beyond the range of float32. Use float64.")
    low, high = (np.clip(np.asarray(end, float), -_LARGEST, _LARGEST) for end in source.support)
    with np.errstate(under="ignore", over="ignore"):
        low32, high32 = low.astype(np.float32), high.astype(np.float32)
        low32 = np.where(low32 < low, np.nextafter(low32, np.float32(np.inf)), low32)
        high32 = np.where(high32 > high, np.nextafter(high32, np.float32(-np.inf)), high32)
    if (low32 > high32).any():
        raise HatboxError(f"No float32 lies between {low} and {high}, where the mass is. Use float64.")
    return low32.astype(float), high32.astype(float)


def narrower(source: Source) -> Callable[[NDArray[Any], Floats], None]:
    """A function like ``np.copyto(out, draws)`` that clamps the draws, so that they round into the support."""
    low, high = float32_limits(source)
    unbounded = _lost_mass(source) is None

    def store(out: NDArray[Any], draws: Floats) -> None:
        if unbounded and (size := max(draws.max(), -draws.min())) > _LARGEST:
            raise HatboxError(f"A draw of size {size:.3g} does not fit in float32. Use float64.")
        with np.errstate(under="ignore"):
            np.clip(draws, low, high, out=out, casting="same_kind")

    return store


def _lost_mass(source: Source) -> float | None:
    fits = all(np.all(np.abs(end) <= _LARGEST) for end in source.support)
    return 0.0 if fits else source.mass_beyond(_LARGEST)
