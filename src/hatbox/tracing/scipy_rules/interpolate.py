"""Rules for `scipy.interpolate`: every spline and grid becomes piecewise polynomials of one variable."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import interpolate

from hatbox.arrays import Floats
from hatbox.intervals.piecewise import Piecewise
from hatbox.tracing.numpy_rules import tables
from hatbox.tracing.numpy_rules.linear_maps import image
from hatbox.tracing.symbolic.conversions import holds_traced, lift, plain
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked, current

# Coefficients that differ by less than this, relative to the terms of their piece, differ by rounding alone.
_NOISE = 1e-13


def _piecewise(knots: Floats, coefficients: Floats) -> Piecewise:
    """Convert the layout of `PPoly`. As in `tables.polyline`, each piece is split and anchored at both its knots."""
    if knots[0] > knots[-1] or np.iscomplexobj(coefficients) or not np.isfinite(coefficients).all():
        raise Blocked("a spline with descending knots, or with coefficients that are complex or not finite")
    wide = np.diff(knots) > 0
    knots, left = np.unique(knots), coefficients[:, wide].astype(float)
    widths, degree = np.diff(knots), len(left) - 1
    right = left.copy()
    for stop in range(degree, 0, -1):  # Horner's scheme, repeated, moves the origin
        for k in range(1, stop + 1):
            right[k] += right[k - 1] * widths
    powers = widths ** np.arange(degree, -1, -1)[:, None]
    noise = _NOISE * np.sum(abs(left) * powers, axis=0) / powers
    left, right = (np.where(abs(side) <= noise, 0.0, side) for side in (left, right))
    joined = abs(right[:, :-1] - left[:, 1:]) <= 16 * (noise[:, :-1] + noise[:, 1:])
    right[:, :-1] = np.where(joined, left[:, 1:], right[:, :-1])
    smoothness = int(np.cumprod(joined.all(axis=1)[::-1]).sum())
    breaks = np.column_stack([knots[:-1], knots[:-1] + widths / 2]).ravel()[1:]
    halves = np.stack([left, right], axis=-1).reshape(degree + 1, -1)
    return Piecewise(breaks, halves, knots.repeat(2)[1:-1], smoothness)


def _evaluate(knots: Floats, coefficients: Floats, x: Any, extrapolate: Any = True) -> Any:
    x = lift(x)
    if coefficients.ndim > 2:
        parts = [_evaluate(knots, part, x, extrapolate) for part in np.moveaxis(coefficients, 2, 0)]
        return np.stack(parts, axis=x.ndim)
    if extrapolate == "periodic":
        x = knots[0] + (x - knots[0]) % (knots[-1] - knots[0])
    beyond = None if extrapolate else np.nan
    return tables.outside(x, knots, tables.evaluate(_piecewise(knots, coefficients), x), beyond, beyond)


@rule(interpolate.PPoly.__call__)
def _polynomials(spline: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    extrapolate = spline.extrapolate if extrapolate is None else extrapolate
    if isinstance(spline, interpolate.BPoly):
        spline = interpolate.PPoly.from_bernstein_basis(spline)
    return _evaluate(spline.x, spline.derivative(nu).c, x, extrapolate)


@rule(interpolate.BSpline.__call__)
def _basis_spline(spline: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    k, knots = spline.k, np.unique(spline.t[spline.k : len(spline.t) - spline.k])
    along_first = interpolate.BSpline(spline.t, spline.c, k)
    coefficients = np.array(
        [along_first(knots[:-1], nu + m) / math.factorial(m) for m in range(max(k - nu, 0), -1, -1)]
    )
    return _evaluate(knots, coefficients, x, spline.extrapolate if extrapolate is None else extrapolate)


@rule(interpolate.splev)
def _splev(x: Any, tck: Any, der: int = 0, ext: Any = 0) -> Any:
    if not isinstance(tck, interpolate.BSpline):
        tck = interpolate.BSpline(plain(tck[0], "a knot"), plain(tck[1], "a spline coefficient"), tck[2])
    ends = tck.t[[tck.k, -tck.k - 1]]
    x = np.clip(lift(x), *ends) if ext in (3, "const") else lift(x)
    inside, beyond = _basis_spline(tck, x, der, True), 0.0 if ext in (1, "zeros") else None
    return (
        tables.only_within(x, ends, inside) if ext in (2, "raise") else tables.outside(x, ends, inside, beyond, beyond)
    )


@rule(interpolate.UnivariateSpline.__call__)
def _univariate_spline(spline: Any, x: Any, nu: int = 0, ext: Any = None) -> Any:
    return _splev(x, spline._eval_args, nu, spline.ext if ext is None else ext)


@rule(interpolate.interp1d.__call__)
def _interp1d(table: Any, x: Any) -> Any:
    if not hasattr(table, "_kind") or table.y.ndim > 1:
        raise Blocked(f"a call of {type(table).__name__}, unless it is an interp1d of one column")
    x, knots, kind = lift(x), table.x.astype(float), table._kind
    if kind == "spline":
        inside = _basis_spline(table._spline, x)[..., 0]
    elif kind == "linear":
        inside = tables.evaluate(tables.polyline(knots, table.y, table._extrapolate), x)
    else:
        edges = {"previous": knots[1:], "next": knots[:-1]}.get(kind, knots[:-1] / 2 + knots[1:] / 2)
        inside = tables.steps(
            table.y, tables.searchsorted(edges, x, "left" if kind in ("nearest", "next") else "right")
        )
    if table._extrapolate:
        fill = [np.nan if kind == side else None for side in ("previous", "next")]
    elif table.bounds_error:
        return tables.only_within(x, knots, inside)
    else:
        fill = [table._fill_value_below.item(), table._fill_value_above.item()]
    return tables.outside(x, knots, inside, *fill)


def _through_traced_values(make: Any, x: Any, y: Any, *args: Any, **options: Any) -> Any:
    """An interpolator of values that depend on the variable. At fixed points it is linear in them."""
    if holds_traced((x, args, options)):
        raise Blocked(f"a {make.__name__} whose knots depend on the variable (np.interp can do that)")

    def evaluate(points: Any) -> Any:
        if holds_traced(points):
            raise Blocked(f"a {make.__name__} whose values and argument both depend on the variable")
        return image(lambda values: make(x, values, *args, **options)(points), y)

    return evaluate


for _make in interpolate.interp1d, interpolate.CubicSpline, interpolate.make_interp_spline:
    RULES[_make] = functools.partial(_through_traced_values, _make)


def _tensor_spline(knots: Sequence[Floats], degrees: Sequence[int], coefficients: Floats, point: Sequence[Any]) -> Any:
    """A sum over products of B-splines, in a number of terms that does not grow with the grid.

    Basis functions whose indices agree modulo degree + 1 never overlap. So each such class is one continuous weight,
    times a coefficient that changes only where that weight is zero, and enclosures stay tight across grid lines.
    """
    classes = []
    for t, k, x in zip(knots, degrees, point, strict=True):
        count = len(t) - k - 1
        classes.append(
            [
                (
                    slice(r, None, k + 1),
                    _basis_spline(interpolate.BSpline(t, 1.0 * (np.arange(count) % (k + 1) == r), k), x),
                    tables.searchsorted(t[r + k + 1 : count : k + 1], x, "right"),
                )
                for r in range(k + 1)
            ]
        )
    total = 0.0
    for combination in itertools.product(*classes):
        part, weights, indices = zip(*combination, strict=True)
        total = total + functools.reduce(np.multiply, weights) * tables.entry(coefficients[part], indices)
    return total


def _coordinates(xi: Any, dimension: int) -> list[Any]:
    """The coordinates of points given in either of SciPy's ways."""
    if isinstance(xi, tuple) and len(xi) > 1:
        return [lift(each) for each in xi]
    points = lift(xi[0] if isinstance(xi, tuple) else xi)
    points = points.reshape(-1, dimension) if points.ndim < 2 else points
    return [points[..., i] for i in range(dimension)]


@rule(interpolate.RegularGridInterpolator.__call__)
def _regular_grid(table: Any, xi: Any, method: str | None = None) -> Any:
    grid, values, method = table.grid, np.asarray(table.values), method or table.method
    point = _coordinates(xi, len(grid))
    if values.ndim > len(grid):
        raise Blocked("interpolation on a grid of vectors")
    if method == "nearest":
        inside = tables.entry(
            values, [tables.searchsorted(g[:-1] / 2 + g[1:] / 2, x) for g, x in zip(grid, point, strict=True)]
        )
    elif method == "linear":
        inside = _tensor_spline([np.pad(g, 1, "edge") for g in grid], [1] * len(grid), values, point)
    elif method == table.method and (spline := table._spline) is not None:
        inside = _tensor_spline(spline.t, spline.k, spline.c, point)
    else:
        raise Blocked(f"interpolation on a grid by the method {method!r}")
    fill = table.fill_value
    for g, x in zip(grid, point, strict=True):
        inside = tables.only_within(x, g, inside) if table.bounds_error else tables.outside(x, g, inside, fill, fill)
    return inside


@rule(interpolate.BivariateSpline.__call__)
def _bivariate_spline(spline: Any, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True) -> Any:
    if dx or dy:
        raise Blocked("the derivative of a bivariate spline")
    (*knots, coefficients), degrees = spline.tck[:3], spline.degrees
    point = (lift(x).reshape(-1, 1), lift(y).reshape(1, -1)) if grid else (lift(x), lift(y))
    clipped = [np.clip(each, t[0], t[-1]) for each, t in zip(point, knots, strict=True)]
    return _tensor_spline(knots, degrees, coefficients.reshape(len(knots[0]) - degrees[0] - 1, -1), clipped)


def _integral(spline: Any, a: Any, b: Any) -> Any:
    primitive = current().rebinder.adapt(spline.antiderivative())
    if isinstance(spline, interpolate.UnivariateSpline):  # for this purpose it is zero beyond its knots
        a, b = (np.clip(each, *spline.get_knots()[[0, -1]]) for each in (a, b))
    elif spline.extrapolate is not True:
        raise Blocked("the integral of a spline that is periodic, or is not extrapolated")
    return primitive(b) - primitive(a)


RULES |= {
    **dict.fromkeys(
        [interpolate.PPoly.integrate, interpolate.BSpline.integrate, interpolate.UnivariateSpline.integral], _integral
    ),
    interpolate.BivariateSpline.ev: lambda spline, xi, yi, dx=0, dy=0: _bivariate_spline(spline, xi, yi, dx, dy, False),
    interpolate.NdBSpline.__call__: lambda spline, xi: _tensor_spline(
        spline.t, spline.k, spline.c, _coordinates(xi, len(spline.t))
    ),
    interpolate.interpn: lambda points, values, xi, method="linear", bounds_error=True, fill_value=np.nan: (
        _regular_grid(
            interpolate.RegularGridInterpolator(
                points, plain(values, "a table"), method, bounds_error=bounds_error, fill_value=fill_value
            ),
            xi,
        )
    ),
}
