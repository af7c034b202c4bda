"""What drawing costs, as measured."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from hatbox.errors import HatboxError


@dataclass(frozen=True)
class Measurement:
    """The work that some draws took."""

    draws: int
    proposals: int
    evaluations: int  # of the density itself; the squeeze settles the other proposals
    seconds: float
    expected_acceptance: tuple[float, float] | None = None  # bounds on the rate that theory gives, where known

    @property
    def acceptance(self) -> float:
        """The share of proposals that were accepted."""
        return self.draws / self.proposals

    def acceptance_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Wilson's confidence interval for the rate of acceptance."""
        if not 0 < confidence < 1:
            raise HatboxError(f"confidence must lie between 0 and 1, not {confidence!r}.")
        rate, spread = self.acceptance, NormalDist().inv_cdf((1 - confidence) / 2) ** 2 / self.proposals
        centre, radius = rate + spread / 2, math.sqrt(spread * (rate * (1 - rate) + spread / 4))
        return min((centre - radius) / (1 + spread), rate), min(max((centre + radius) / (1 + spread), rate), 1.0)
