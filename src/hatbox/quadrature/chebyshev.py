"""Polynomials on [0, 1], as columns of Chebyshev coefficients."""

from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial import chebyshev as series

from hatbox.arrays import Floats

TERMS = 12
# The Taylor coefficients of D / (exp(D) - 1), which are Bernoulli's numbers over factorials.
_EULER_MACLAURIN = (1, -1 / 2, 1 / 12, 0, -1 / 720, 0, 1 / 30240, 0, -1 / 1209600, 0, 1 / 47900160)


@cache
def lobatto(count: int) -> Floats:
    """Nodes that include both ends, so that a jump always lies between two of them."""
    return np.sin(np.linspace(0, np.pi / 2, count)) ** 2


def basis(z: Floats, terms: int = TERMS) -> Floats:
    """The value of each basis polynomial, along a new last axis."""
    return np.asarray(series.chebvander(2 * z - 1, terms - 1), float)


def interpolate(values: Floats) -> Floats:
    """The polynomials that take these values at the Lobatto nodes."""
    return _from_values(len(values)) @ values


def interpolate_at(z: Floats, values: Floats) -> Floats:
    """The same where each polynomial has nodes of its own."""
    return np.asarray(np.linalg.solve(basis(z.T), values.T[..., None])[..., 0].T, float)


def mean(coefficients: Floats) -> Floats:
    even = np.arange(0, len(coefficients), 2)
    return 1 / (1 - even**2) @ coefficients[::2]


def integral(coefficients: Floats, z: Floats) -> Floats:
    """Each polynomial's integral from 0 to each z in its column."""
    return np.asarray(series.chebval(2 * z - 1, series.chebint(coefficients, lbnd=-1, scl=0.5), tensor=False), float)


def spread(coefficients: Floats, step: Floats) -> Floats:
    """The polynomials whose mean over [z, z + step] is the given ones' value at z. It turns sums into integrals."""
    if not step.any():
        return coefficients
    derivative = np.vstack([series.chebder(np.eye(TERMS), scl=2), np.zeros(TERMS)])
    result = np.zeros_like(coefficients)
    for weight in reversed(_EULER_MACLAURIN):
        result = weight * coefficients + step * (derivative @ result)
    return result


def powers(coefficients: Floats) -> Floats:
    """The coefficients of 1, z, z**2 and so on."""
    return _to_powers(len(coefficients)) @ coefficients


@cache
def _from_values(terms: int) -> Floats:
    return np.asarray(np.linalg.inv(basis(lobatto(terms), terms)), float)


@cache
def _to_powers(terms: int) -> Floats:
    matrix = np.zeros((terms, terms))
    for degree in range(terms):
        matrix[: degree + 1, degree] = Chebyshev.basis(degree, [0, 1]).convert(kind=Polynomial).coef
    return matrix
