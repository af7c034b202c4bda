"""Float32 draws: the float64 draws, rounded and kept within the support."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.errors import HatboxError
from hatbox.jit import lean_kernel

_LARGEST = float(np.finfo(np.float32).max)
_MAX_LOST_MASS = 1e-9


class Narrowing:
    """Refuses a density with too much mass beyond float32: at once if that is certain, or when such a draw turns up."""

    def __init__(self, support: tuple[Any, Any], mass_beyond: Callable[[float], tuple[float, float]]) -> None:
        fits = all(np.all(np.abs(end) <= _LARGEST) for end in support)
        least, most = (0.0, 0.0) if fits else mass_beyond(_LARGEST)
        if least > _MAX_LOST_MASS:
            raise HatboxError(f"At least {least:.2g} of the mass lies beyond the range of float32. Use float64.")
        self._doubtful = most > _MAX_LOST_MASS
        self.low, self.high = np.array(np.broadcast_arrays(_inward(support[0], 1), _inward(support[1], -1))).reshape(
            2, -1
        )
        if (self.low > self.high).any():
            raise HatboxError(f"No float32 lies between {support[0]} and {support[1]}, where the mass is. Use float64.")

    def check(self, draws: Any) -> None:
        """Look for draws that do not fit, in an array on any device, unless they are known to be negligible."""
        if self._doubtful and draws.size and (size := max(float(draws.max()), -float(draws.min()))) > _LARGEST:
            raise HatboxError(f"A draw of size {size:.3g} lies beyond the range of float32. Use float64.")

    def store(self, out: NDArray[np.float32], draws: Floats) -> None:
        """Like ``np.copyto`` for contiguous arrays, but clamp the draws so that they round into the support."""
        self.check(draws)
        _clamp(draws.reshape(-1), self.low, self.high, out.reshape(-1))

    def narrowed(self, draws: Floats) -> NDArray[np.float32]:
        out = np.empty(draws.shape, np.float32)
        self.store(out, draws)
        return out


@lean_kernel
def _clamp(draws: Floats, lows: Floats, highs: Floats, out: NDArray[np.float32]) -> None:
    if len(lows) == 1:  # a loop that can be vectorised
        low, high = lows[0], highs[0]
        for i in range(len(draws)):
            out[i] = min(max(draws[i], low), high)
    else:
        for first in range(0, len(draws), len(lows)):
            for k in range(len(lows)):
                out[first + k] = min(max(draws[first + k], lows[k]), highs[k])


def _inward(end: Any, direction: int) -> Floats:
    """The nearest finite float32 on one side of an end of the support."""
    end = np.clip(np.asarray(end, float), -_LARGEST, _LARGEST)
    with np.errstate(under="ignore", over="ignore"):
        rounded = end.astype(np.float32)
        outside = direction * (rounded - end) < 0
        return np.asarray(np.where(outside, np.nextafter(rounded, np.float32(direction * np.inf)), rounded), float)
