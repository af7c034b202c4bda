"""Rules for `scipy.integrate`. A fixed rule is a formula; an adaptive one is not, and has no entry here."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate, special

from hatbox.tracing.symbolic.registry import rule


@rule(integrate.fixed_quad)
def _fixed_quad(func: Callable[..., Any], a: Any, b: Any, args: tuple[Any, ...] = (), n: int = 5) -> tuple[Any, None]:
    nodes, weights = special.roots_legendre(n)
    return (b - a) / 2 * np.sum(weights * func(a + (b - a) * ((nodes + 1) / 2), *args), axis=-1), None
