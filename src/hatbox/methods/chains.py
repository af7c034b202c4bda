"""What Markov chains yield, and how far that is from independent draws.

The estimators are those of Gelman et al., "Bayesian Data Analysis", third edition, sections 11.4 and 11.5.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats


@dataclass(frozen=True, repr=False, eq=False)
class Chains:
    """States of Markov chains after burn-in. They are correlated, and follow the target only in the limit."""

    #: With shape (chains, steps), and in d dimensions a last axis of length d.
    chains: NDArray[Any]
    #: The n states that were asked for, chain after chain.
    draws: NDArray[Any]
    #: The share of the moves after burn-in that were accepted.
    acceptance: float
    #: The standard deviation of a move along each coordinate.
    step: Any
    #: Of the density, with those of the start and the burn-in.
    evaluations: int
    guarantee: ClassVar[str] = "none"

    @property
    def autocorrelation(self) -> Floats:
        """At lags 0, 1, ..., with a column for each coordinate in d dimensions. Chains that disagree raise it."""
        return self._statistics[0].reshape(self.chains.shape[1:])

    @property
    def effective_size(self) -> float:
        """The number of independent draws that would give the mean as well, in the worst coordinate."""
        rho = self._statistics[0]
        # Geyer's rule: sum the pairs of neighbouring lags for as long as they are positive and falling.
        pairs = rho[: len(rho) // 2 * 2].reshape(len(rho) // 2, 2, -1).sum(axis=1)
        times = 2 * np.minimum.accumulate(np.maximum(pairs, 0.0), axis=0).sum(axis=0) - 1
        return len(self.draws) / max(float(times.max()), 1.0)

    @property
    def r_hat(self) -> float:
        """The spread of all the states over that within a chain, in the worst coordinate. It should be below 1.01."""
        return float(self._statistics[1].max())

    @cached_property
    def _statistics(self) -> tuple[Floats, Floats]:
        states = self.chains.reshape(*self.chains.shape[:2], -1)
        rho, r_hat = zip(*[_mixing(states[..., i].astype(float)) for i in range(states.shape[-1])], strict=True)
        return np.column_stack(rho), np.array(r_hat)

    def __repr__(self) -> str:
        return (
            f"<{len(self.draws)} states of {len(self.chains)} Markov chains, not independent exact draws: effective "
            f"size {self.effective_size:.0f}, acceptance {self.acceptance:.2f}, R-hat {self.r_hat:.3f}>"
        )


@np.errstate(all="ignore")
def _mixing(x: Floats) -> tuple[Floats, float]:
    """The autocorrelation and R-hat of one coordinate. Chains that never moved have 1 and inf."""
    x -= x[0, 0]
    x /= np.abs(x).max()
    steps, means = x.shape[1], x.mean(axis=1, keepdims=True)
    power = np.mean(np.abs(np.fft.rfft(x - means, 2 * steps)) ** 2, axis=0)
    covariance = np.fft.irfft(power)[:steps] / steps
    variance = covariance[0] + (means.var(ddof=1) if len(x) > 1 else 0.0)
    rho = np.nan_to_num(1 - (covariance[0] - covariance) / variance, nan=1.0)
    return rho, float(np.nan_to_num(np.sqrt(variance / covariance[0]), nan=np.inf, posinf=np.inf))
