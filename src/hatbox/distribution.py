"""The base of every exact sampler."""

import math
from typing import Any

from hatbox import plotting
from hatbox.domain import Domain
from hatbox.engine.bits import Seed
from hatbox.envelope.envelope import Envelope
from hatbox.errors import HatboxError
from hatbox.plans import plan_envelope, plan_weights
from hatbox.variable import RandomVariable


class Distribution(RandomVariable):
    """Base of every exact sampler: a random variable that can also be truncated, plotted and handed to SciPy."""

    def truncate(self, low: float = -math.inf, high: float = math.inf) -> "Distribution":
        """This distribution on the part of its domain from `low` to `high`, both included.

        It gets a fresh envelope, so a far tail is drawn as fast and as exactly as anything else.
        """
        self._require_one_variable("truncate")
        plan, domain = self._plan, _overlap(self._plan.domain, low, high)
        if plan.enumerated:
            return Distribution(plan_weights(self._log_weights(domain), domain.sides[0], log=True), self._name)
        return self._truncated(plan.envelope_on(*domain.sides[0]), domain)

    def to_scipy(self) -> Any:
        """This distribution as a random variable of `scipy.stats`, for use in `Mixture`, `truncate` and the like."""
        from hatbox.scipy_bridge import random_variable  # scipy.stats is slow to load

        self._require_one_variable("to_scipy")
        return random_variable(self, self._plan.domain.discrete)

    def plot(self, ax: Any = None, *, n: int = 20_000, rng: Seed = 0) -> Any:
        """Draw the density, hat and squeeze over a histogram of n draws, and return the Matplotlib axes.

        In several dimensions it is a corner plot, with a square array of axes.
        """
        return (plotting.corner if self._plan.domain.event_shape else plotting.envelope)(self, ax, n=n, rng=rng)

    def _truncated(self, envelope: Envelope, domain: Domain) -> "Distribution":
        """A sampler under the envelope of a truncation. The classic methods' constants do not carry over to it."""
        return Distribution(plan_envelope(envelope, domain), self._name)


def _overlap(domain: Domain, low: float, high: float) -> Domain:
    if not (domain.discrete and low == high):
        Domain.parse((low, high))  # refuses ends that are no numbers, or are reversed
    first, last = max(low, domain.sides[0][0]), min(high, domain.sides[0][1])
    if domain.discrete:
        first = math.ceil(first) if math.isfinite(first) else first
        last = math.floor(last) if math.isfinite(last) else last
    if first > last or (first == last and not domain.discrete):
        raise HatboxError(f"Nothing of the domain {domain} lies from {low} to {high}. Choose ends that overlap it.")
    return Domain.parse((first, last), domain.discrete)
