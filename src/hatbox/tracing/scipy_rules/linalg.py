"""Rules for `scipy.linalg`. Its hints about a matrix's structure change no result, unless half the matrix is unused."""

from typing import Any

import numpy as np
import scipy.linalg

from hatbox.tracing.numpy_rules import linalg
from hatbox.tracing.symbolic.conversions import operand
from hatbox.tracing.symbolic.registry import RULES, rule


@rule(scipy.linalg.solve_triangular)
def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False, **_: Any
) -> Any:
    a = operand(a)
    triangle = np.tril(a) if lower else np.triu(a)
    if unit_diagonal:
        triangle = np.where(np.eye(len(a), dtype=bool), 1.0, triangle)
    return linalg.solve(triangle if trans in (0, "N") else triangle.T, b)


@rule(scipy.linalg.cho_solve)
def _cho_solve(c_and_lower: tuple[Any, bool], b: Any, **_: Any) -> Any:
    factor, lower = c_and_lower
    return _solve_triangular(factor, _solve_triangular(factor, b, int(not lower), lower), int(lower), lower)


RULES |= {
    scipy.linalg.solve: lambda a, b, transposed=False, **_: linalg.solve(operand(a).T if transposed else a, b),
    scipy.linalg.inv: lambda a, **_: RULES[np.linalg.inv](a),
    scipy.linalg.det: lambda a, **_: linalg.det(a),
    scipy.linalg.norm: linalg.norm,
    scipy.linalg.cholesky: lambda a, lower=False, **_: linalg.cholesky(a, upper=not lower),
    scipy.linalg.cho_factor: lambda a, lower=False, **_: (linalg.cholesky(a, upper=not lower), lower),
}
