"""What a sampling method has to supply. `Drawing` builds the rest of the interface on it."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hatbox.engine.narrow import Narrowing


class Counts(NamedTuple):
    """The work that some draws took."""

    proposals: int
    evaluations: int  # of the density


class Source(ABC):
    """An endless row of draws for each key, of which any stretch can be had.

    A source is picklable, and several threads may call it at once.
    """

    event_shape: tuple[int, ...] = ()
    dtype: np.dtype[Any] = np.dtype(np.float64)  # or int64
    cost: float = 100.0  # a rough time for one draw, in nanoseconds, which sets the size of the first chunks
    support: tuple[Any, Any] = (-np.inf, np.inf)  # per coordinate; float32 draws are clamped into it
    threaded = True  # False if it runs the user's own code, for which a request then starts no threads

    @abstractmethod
    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        """Write the draws from `start` on into `out`, which is contiguous, of shape ``(n, *event_shape)``.

        Each depends only on the key and on its own index. Scratch memory stays within a few megabytes for any n.
        """

    def first(self, key: int) -> Any:
        """Draw 0 alone. A source overrides this where it has a quicker way."""
        out = np.empty((1, *self.event_shape), self.dtype)
        self.fill(key, 0, out)
        return out[0]

    def mass_beyond(self, limit: float) -> tuple[float, float]:
        """Bounds on the probability of a coordinate whose size is above `limit`."""
        return 0.0, 1.0

    @cached_property
    def narrowing(self) -> Narrowing:
        """How the draws become float32. Raises if they do not fit."""
        return Narrowing(self.support, self.mass_beyond)
