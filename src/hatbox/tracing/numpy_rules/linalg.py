"""Linear algebra on traced arrays, written with broadcasting and sums so that a data axis stays one."""

import functools
import string
from typing import Any

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.logic import FALSE
from hatbox.tracing.numpy_rules.elementwise import apply, as_ufunc, elementwise
from hatbox.tracing.numpy_rules.reductions import reduce
from hatbox.tracing.symbolic.branches import raise_if
from hatbox.tracing.symbolic.conversions import known, lift, on_objects, operand
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked


def _contract(a: Any, b: Any, axis: Any) -> Any:
    return reduce(np.add, apply(np.multiply, a, b), axis)


def matmul(a: Any, b: Any) -> Any:
    a, b = (operand(each.toarray() if hasattr(each, "toarray") else each) for each in (a, b))  # sparse matrices
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul cannot multiply shapes {a.shape} and {b.shape}")
    if b.ndim == 1:
        return _contract(a, b, -1)
    return _contract(a[..., None], b if a.ndim == 1 else b[..., None, :, :], -2)


@rule(np.dot)
def dot(a: Any, b: Any) -> Any:
    a, b = operand(a), operand(b)
    if not (a.ndim and b.ndim):
        return apply(np.multiply, a, b)
    return matmul(a, b) if b.ndim <= 2 else np.tensordot(a, b, (-1, -2))


@rule(np.einsum)
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    arrays: list[Any] = [operand(each) for each in operands]
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    spans = [array.ndim - len(term) + 3 if "..." in term else 0 for term, array in zip(terms, arrays, strict=True)]
    dots = string.digits[: max(spans)]
    terms = [term.replace("...", dots[len(dots) - span :]) for term, span in zip(terms, spans, strict=True)]
    once = sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1)
    output = output.replace("...", dots) if arrow else dots + "".join(once)
    letters = list(dict.fromkeys(output + "".join(terms)))
    factors = [_spread(array, term, letters) for array, term in zip(arrays, terms, strict=True)]
    if len(factors) == 1 and len(output) == len(letters):  # NumPy gives a view
        return factors[0][()]
    product = functools.reduce(np.multiply, factors)
    return reduce(np.add, product, tuple(range(len(output), len(letters))))


def _spread(array: Any, term: str, letters: list[str]) -> Any:
    """Give an array one axis for each of the letters, in their order."""
    for letter in term:
        while term.count(letter) > 1:
            first, last = term.index(letter), term.rindex(letter)
            array = np.diagonal(array, 0, first, last)
            term = term[:first] + term[first + 1 : last] + term[last + 1 :] + letter
    array = np.transpose(array, [term.index(letter) for letter in letters if letter in term])
    return array[tuple(slice(None) if letter in term else None for letter in letters)]


@rule(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = lift(x)
    if ord not in (None, "fro") and (x.ndim if axis is None else np.size(axis)) > 1:
        raise Blocked(f"the matrix norm of order {ord}")
    if ord in (np.inf, -np.inf):
        return reduce(np.maximum if ord > 0 else np.minimum, abs(x), axis, keepdims=keepdims)
    p = 2 if ord in (None, "fro") else ord
    return reduce(np.add, abs(x) ** p, axis, keepdims=keepdims) ** (1 / p)


def _eliminated(matrix: Any, right: Any) -> tuple[list[Any], list[Any]]:
    """Gauss-Jordan elimination: the signed pivots, whose product is the determinant, and the rows of the solution.

    The graph is exact, so a pivot need only differ from zero almost everywhere.
    """
    if matrix.ndim != 2:
        raise Blocked("linear algebra on a stack of matrices that depend on the variable")
    rows, sides, pivots = matrix.tolist(), list(right), []
    for i in range(len(rows)):
        j = next((j for j in range(i, len(rows)) if rows[j][i].element is not FALSE), i)
        rows[i], rows[j], sides[i], sides[j] = rows[j], rows[i], sides[j], sides[i]
        pivots.append(rows[i][i] if i == j else -rows[i][i])
        for j in range(len(rows)):
            if j != i and rows[j][i].element is not FALSE:
                factor = rows[j][i] / rows[i][i]
                rows[j][i + 1 :] = [a - factor * b for a, b in zip(rows[j][i + 1 :], rows[i][i + 1 :], strict=True)]
                sides[j] = sides[j] - factor * sides[i]
    return pivots, [side / rows[i][i] for i, side in enumerate(sides)]


@rule(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    if (numbers := known(a)) is not None:
        return matmul(np.linalg.inv(numbers), b)
    return np.stack(_eliminated(lift(a), operand(b))[1])


def _pivots(a: Any) -> Any:
    return lift(_eliminated(lift(a), np.zeros(len(a)))[0])


@rule(np.linalg.det)
def det(a: Any) -> Any:
    if (a := lift(a)).shape == (2, 2):
        return a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
    return reduce(np.multiply, _pivots(a))


@rule(np.linalg.slogdet)
def _slogdet(a: Any) -> Any:
    pivots = _pivots(a)
    result = type(np.linalg.slogdet([[1.0]]))
    return result(reduce(np.multiply, np.sign(pivots)), reduce(np.add, elementwise(op.log_size, pivots)))


@rule(np.linalg.cholesky)
def cholesky(a: Any, *, upper: bool = False) -> Any:
    entries = lift(a).tolist()
    lower: list[list[Any]] = [[0.0] * len(entries) for _ in entries]
    for i, row in enumerate(lower):
        for j in range(i + 1):
            rest = entries[i][j] - sum(row[k] * lower[j][k] for k in range(j))
            row[j] = _pivot_root(rest) if i == j else rest / lower[j][j]
    return lift(lower).T if upper else lift(lower)


def _pivot_root(pivot: Any) -> Any:
    raise_if(lambda: not pivot > 0, np.linalg.LinAlgError("Matrix is not positive definite"))
    return np.sqrt(pivot)


@rule(np.cross, np.linalg.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = lift(a), lift(b)
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


RULES |= {
    np.kron: functools.partial(on_objects, np.kron),
    np.trace: lambda a, *args, **options: reduce(np.add, np.diagonal(a, *args, **options), -1),
    np.vander: lambda x, N=None, increasing=False: (
        lift(x)[:, None] ** np.arange(N or len(x))[:: 1 if increasing else -1]
    ),
    np.matmul: as_ufunc(matmul, 2),
    np.linalg.matmul: matmul,
    np.inner: lambda a, b: dot(a, np.transpose(operand(b))) if np.ndim(b) <= 2 else np.tensordot(a, b, (-1, -1)),
    np.vdot: lambda a, b: _contract(np.conj(lift(a).flat), lift(b).flat, None),
    np.vecdot: lambda a, b, axis=-1: _contract(np.conj(lift(a)), b, axis),
    np.outer: lambda a, b: apply(np.multiply, np.ravel(operand(a))[:, None], np.ravel(operand(b))),
    np.linalg.inv: lambda a: solve(a, np.eye(len(a))),
    np.linalg.multi_dot: lambda arrays: functools.reduce(dot, arrays),
}
