"""Special functions, one family per module.

`FUNCTIONS` maps names in `scipy.special` to functions that take nodes or numbers and return a node, or a tuple of nodes
where SciPy returns a tuple. A function that can overflow or underflow is the exponential of one that cannot, or has a
log form. docs/accuracy.md lists the error that is assumed of each.
"""

from hatbox.graph.special import (  # noqa: F401 (each enters its functions on import)
    bessel,
    gamma,
    gaussian,
    incomplete,
    integrals,
    logarithmic,
    modified_bessel,
    polynomials,
    voigt,
)
from hatbox.graph.special.common import FUNCTIONS
from hatbox.graph.special.gamma import complex_loggamma

__all__ = ["FUNCTIONS", "complex_loggamma"]
