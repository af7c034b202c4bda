"""What every sampler offers besides its draws."""

import math
from typing import Any

import numpy as np

from hatbox.engine.drawing import Drawing
from hatbox.envelope.envelope import Omitted
from hatbox.plans import Plan


class Distribution(Drawing):
    """Base of every exact sampler."""

    def __init__(self, plan: Plan, name: str) -> None:
        super().__init__(plan.source)
        self._plan, self._name = plan, name

    @property
    def guarantee(self) -> str:
        """What stands behind the envelope: "proven", "asserted" (the user's own bound) or "estimated"."""
        return self._plan.guarantee

    @property
    def log_normalizer(self) -> tuple[float, float]:
        """Bounds on the logarithm of the integral or sum of f."""
        return self._plan.log_normalizer

    @property
    def omitted(self) -> Omitted:
        """The share of the mass beyond the range of the output type, and whether that figure is a proven bound."""
        return self._plan.omitted

    def support(self) -> tuple[Any, Any]:
        """The lower and upper ends of the domain."""
        domain = self._plan.domain
        low, high = zip(*domain.sides, strict=True)
        return (np.array(low), np.array(high)) if domain.event_shape else (low[0], high[0])

    def _expected_acceptance(self) -> tuple[float, float]:
        least, most = (math.exp(min(end - self._plan.log_hat_mass, 0.0)) for end in self.log_normalizer)
        return least, most

    def __repr__(self) -> str:
        plan = self._plan
        acceptance = math.floor(self._expected_acceptance()[0] * 1e4) / 1e4
        kind = "the integers of " if plan.domain.discrete else ""
        return f"<{type(self).__name__} of {self._name} on {kind}{plan.domain}: {plan.guarantee} {plan.method}, acceptance >= {acceptance:g}>"
