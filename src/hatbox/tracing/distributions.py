"""Stand-ins for the univariate distributions of `scipy.stats`. `standins` describes the hook."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from hatbox.tracing.session import current
from hatbox.tracing.standins import rule


class Law(NamedTuple):
    """A distribution as the arguments of `Density.of`. The function is traced and verified like any other."""

    function: Callable[..., Any]
    support: Any
    log: bool
    discrete: bool
    name: str


def describe(distribution: Any) -> Law | None:
    """The density of an object from `scipy.stats` that is given in place of a function, if it is a distribution."""
    if not hasattr(distribution, "support"):
        return None
    family = getattr(distribution, "dist", distribution)
    discrete = isinstance(family, stats.rv_discrete)
    function = distribution.logpmf if discrete else distribution.logpdf
    return Law(function, distribution.support(), True, discrete, getattr(family, "name", type(family).__name__))


@rule(stats.rv_continuous.logpdf)
def _logpdf(family: Any, x: Any, *args: Any, **options: Any) -> Any:
    shapes, loc, scale = family._parse_args(*args, **options)
    opened = current().rebinder.open(family)
    z = (x - loc) / scale
    low, high = opened._get_support(*shapes)
    return np.where((z >= low) & (z <= high), opened._logpdf(z, *shapes) - np.log(scale), -np.inf)


@rule(stats.rv_continuous.pdf)
def _pdf(*args: Any, **options: Any) -> Any:
    return np.exp(_logpdf(*args, **options))
