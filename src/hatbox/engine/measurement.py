"""What drawing costs, as measured."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from hatbox.errors import HatboxError


@dataclass(frozen=True, repr=False)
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

    def __repr__(self) -> str:
        low, high = self.acceptance_interval()
        theory = ""
        if self.expected_acceptance is not None:
            least, most = (f"{end:.5g}" for end in self.expected_acceptance)
            theory = f"; in theory {least}" + (f" to {most}" if most != least else "")
        return (
            f"{self.draws:,} draws from {self.proposals:,} proposals in {format_seconds(self.seconds)}\n"
            f"  acceptance   {self.acceptance:.5g} (95% interval {low:.5g} to {high:.5g}{theory})\n"
            f"  evaluations  {self.evaluations / self.draws:.3g} a draw\n"
            f"  time         {format_seconds(self.seconds / self.draws)} a draw"
        )


def format_seconds(seconds: float) -> str:
    """A time, to three digits, in the unit that suits it."""
    for unit, size in ("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"
