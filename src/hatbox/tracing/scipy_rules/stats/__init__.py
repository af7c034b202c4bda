"""Rules for `scipy.stats`. Importing the package registers them all.

`univariate` has the classic families, `random_variables` the newer classes, and `multivariate` the rest. The first two
trace SciPy's own formulas inside `guards` for the support, except where `closed_forms` has a better one.
"""

from typing import Any

from hatbox.tracing.scipy_rules.stats import closed_forms, multivariate, univariate
from hatbox.tracing.scipy_rules.stats.univariate import Law

__all__ = ["closed_forms", "describe"]


def describe(distribution: Any) -> Law | None:
    """The density of an object from `scipy.stats` that is given in place of a function, if it is a distribution."""
    return multivariate.describe(distribution) or univariate.describe(distribution)
