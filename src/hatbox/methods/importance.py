"""Importance sampling, as a baseline: every proposal is kept, with the weight f / g."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.errors import HatboxError
from hatbox.methods.inputs.coverage import target_for
from hatbox.methods.inputs.evaluation import LogRatio
from hatbox.methods.inputs.proposals import as_proposal
from hatbox.methods.refusals import in_digits, place
from hatbox.progress import Progress

_BATCH = 2**14


@dataclass(frozen=True, repr=False, eq=False)
class Weighted:
    """Draws from the proposal, not from the target. Only averages that use the weights say anything of the target."""

    draws: NDArray[Any]
    #: log(f / g) at each draw.
    log_weights: Floats
    #: The same weights, scaled to sum to 1.
    weights: Floats
    #: The logarithm of the mean of f / g, which estimates the integral or sum of f.
    log_normalizer: float
    evaluations: int
    guarantee: ClassVar[str] = "none"

    @property
    def normalizer(self) -> float:
        with np.errstate(over="ignore", under="ignore"):
            return float(np.exp(self.log_normalizer))

    @property
    def effective_size(self) -> float:
        """Kish's: the square of the sum of the weights, over the sum of their squares."""
        with np.errstate(under="ignore"):
            return float(1 / np.square(self.weights).sum())

    @property
    def relative_error(self) -> float:
        """The standard error of `normalizer`, as a share of it. It is too low if the proposal's tails are light."""
        return math.sqrt(max(1 / self.effective_size - 1 / len(self.weights), 0.0))

    def __repr__(self) -> str:
        return (
            f"<{len(self.draws)} weighted proposals, not independent exact draws: effective size "
            f"{self.effective_size:.0f}, normalizer {in_digits(self.log_normalizer)} +- {self.relative_error:.2%}>"
        )


def importance(f: Any, proposal: Any, n: float, *, log: bool = False, domain: Any = None, rng: Seed = None) -> Weighted:
    """Draw n points from `proposal` and weight them by f / g. The arguments are as for `Rejection`.

    Examples
    --------
    >>> run = importance(lambda x: np.exp(-x * x / 2), scipy.stats.cauchy(), 100_000, rng=1)
    >>> round(run.normalizer, 1), round(float(run.weights @ run.draws**2), 1)
    (2.5, 1.0)
    """
    n, key, adapted = request.whole(n, "n", 1), key_from(rng), as_proposal(proposal, domain)
    log_ratio = LogRatio(target_for(f, adapted, domain, log), adapted)
    draws = request.allocate((n, *adapted.domain.event_shape), adapted.source.dtype)
    log_weights, evaluations = request.allocate((n,), np.dtype(float)), 0
    with Progress(n) as progress:
        for start in range(0, n, _BATCH):
            adapted.source.fill(key, start, points := draws[start : start + _BATCH])
            log_weights[start : start + _BATCH], evaluated = log_ratio(points)
            evaluations += evaluated
            progress.update(start + len(points))

    largest = float(log_weights.max())
    if not math.isfinite(largest):
        fault = (
            "Every weight is zero" if largest < 0 else f"The weight at x = {place(draws[log_weights.argmax()])} is inf"
        )
        raise HatboxError(f"{fault}. Choose a proposal that has its mass where the target does.")
    with np.errstate(under="ignore"):
        weights = np.exp(log_weights - largest)
        total = float(weights.sum())
        weights /= total
    return Weighted(draws, log_weights, weights, largest + math.log(total / n), evaluations)
