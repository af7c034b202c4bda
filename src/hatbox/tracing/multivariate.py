"""Rules for SciPy's multivariate distributions and kernel density estimates."""

from typing import Any

from hatbox.tracing.distributions import Law


def describe(distribution: Any) -> Law | None:
    return None
