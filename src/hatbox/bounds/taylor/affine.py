"""The affine parts of a graph. Each becomes a single step, whose range on a box is exact."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hatbox.arrays import Floats
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import EPSILON, matrix_product
from hatbox.jit import kernel

# (a + b)**2 <= (1 + _SHARE) * a**2 + (1 + 1 / _SHARE) * b**2, which sets rounding errors b apart from a.
_SHARE = 5e-3


def affine_forms(nodes: Sequence[Node], variables: Sequence[Node], placement: Floats) -> dict[Node, Interval]:
    """Enclose the coefficients, with shape (2, rows, d + 1), of each node that is affine in z.

    The variables are ``placement @ [*z, 1]``, and `nodes` lists arguments first.
    """
    forms = {variable: iv.point(row) for variable, row in zip(variables, placement, strict=True)}
    for node in nodes:
        if node.op is CONSTANT and np.isfinite(node.payload).all():
            forms[node] = np.zeros((2, node.rows, placement.shape[1]))
            forms[node][..., -1] = node.payload
        elif node.args and all(arg in forms for arg in node.args) and _is_linear(node):
            args = [forms[arg] for arg in node.args]
            if node.op in (op.multiply, op.divide):
                args = [x[..., -1:] if arg.op is CONSTANT else x for arg, x in zip(node.args, args, strict=True)]
            if np.isfinite(form := node.op.enclose(*args)).all():
                forms[node] = form
    return forms


def _is_linear(node: Node) -> bool:
    if node.op is op.multiply:
        return any(arg.op is CONSTANT for arg in node.args)
    if node.op is op.divide:
        return node.args[1].op is CONSTANT and bool(np.all(node.args[1].payload))
    return node.op in (op.add, op.negative, op.total)


class Affine:
    """Rows of ``coefficients @ [*z, 1]``. Its methods take points and boxes with that last entry of 1."""

    def __init__(self, coefficients: Interval) -> None:
        self.coefficients = np.ascontiguousarray(coefficients)
        self.transposed = np.ascontiguousarray(coefficients.swapaxes(1, 2))
        self.middle = coefficients[0] / 2 + coefficients[1] / 2
        self.squares = np.ascontiguousarray(self.middle.T[:-1] ** 2)
        self.radius = coefficients[1] - coefficients[0] + 2 * EPSILON * self.middle.shape[1] * np.abs(self.middle)

    def enclose(self, box: Interval) -> Interval:
        return matrix_product(self.coefficients, box)

    def at(self, points: Floats) -> Floats:
        return dot(self.middle, points)

    def bound_squares(self, weights: Floats, points: Floats, near: Floats) -> tuple[Floats, Floats]:
        """Bound ``sum(weights * (rows(z) - near)**2)`` by ``t @ matrix @ t + constant``, where t = z - points.

        Only the upper triangle of the matrix is returned, flattened.
        """
        error = dot(self.radius, np.abs(points)) + np.abs(self.at(points) - near)
        constant = (weights * error**2).sum(axis=0) * (2 / _SHARE)
        return dot(self._outer_products, weights), constant

    @cached_property
    def _outer_products(self) -> Floats:
        slopes, radius = self.middle.T[:-1], self.radius.T[:-1]
        i, j = np.triu_indices(len(slopes))
        products: Floats = slopes[i] * slopes[j] * (1 + 3 * _SHARE)
        products[i == j] += radius**2 * (4 * len(slopes) / _SHARE)
        return np.ascontiguousarray(products)


def dominant_diagonal(triangle: Floats, d: int) -> Floats:
    """Numbers k with ``t @ matrix @ t <= k @ t**2``, for a sum of matrices from `Affine.bound_squares`."""
    i, j = np.triu_indices(d)
    diagonal = triangle[i == j]
    size = np.sqrt(diagonal)
    correlation = np.zeros((d, d, triangle.shape[1]))
    correlation[i, j] = correlation[j, i] = np.fmin(np.abs(triangle) / size[i] / size[j], 1.0)
    # Gershgorin's theorem, scaled. Rounding moves a correlation by far less than the last term.
    bound: Floats = diagonal * (np.where(size > 0, correlation, 0.0).sum(axis=1) + d * 1e-8)
    return bound


def dot(a: Floats, b: Floats) -> Floats:
    """A matrix product whose rounding, unlike that of BLAS, does not depend on the number of threads."""
    return _dot(np.ascontiguousarray(a), np.ascontiguousarray(b))


@kernel
def _dot(a: Floats, b: Floats) -> Floats:
    out = np.zeros((a.shape[0], b.shape[1]))
    for row in range(a.shape[0]):
        sums = out[row]
        for k in range(a.shape[1]):
            factor, terms = a[row, k], b[k]
            if factor != 0:
                for i in range(len(sums)):
                    sums[i] += factor * terms[i]
    return out
