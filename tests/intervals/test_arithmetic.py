"""Interval arithmetic is exact where floats are, and within two places where they are not."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from enclosures import LARGEST, numbers

from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary, wide
from hatbox.intervals.piecewise import Piecewise
from hatbox.intervals.wide import Wide

inf = np.inf
BASIC = [
    (iv.add, operator.add),
    (iv.subtract, operator.sub),
    (iv.multiply, operator.mul),
    (iv.divide, operator.truediv),
]


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def ends(x):
    return tuple(x.ravel().tolist())


@pytest.mark.parametrize(("enclose", "compute"), BASIC)
def test_points_are_enclosed_within_two_places(enclose, compute):
    rng = np.random.default_rng(1)
    a, b = numbers(rng, 3000), numbers(rng, 3000)
    a, b = a[b != 0], b[b != 0]
    for p, q, low, high in zip(a.tolist(), b.tolist(), *enclose(iv.point(a), iv.point(b))[:, 0].tolist(), strict=True):
        exact = compute(Fraction(p), Fraction(q))
        assert low <= exact <= high, (p, q)
        if 1e-280 < abs(exact) < 1e300 and 1e-280 < abs(p) < 1e300 and abs(q) < 1e300:
            assert high - low <= (0 if float(exact) == exact else 2 * np.spacing(abs(float(exact)))), (p, q)


@pytest.mark.parametrize(
    ("enclose", "a", "b", "expected"),
    [
        (iv.add, (-inf, -inf), (0, inf), (-inf, -inf)),
        (iv.add, (-inf, -inf), (inf, inf), (-inf, inf)),
        (iv.subtract, (1, 1), (0, 1), (0, 1)),
        (iv.multiply, (0, 0), (-inf, inf), (0, 0)),
        (iv.multiply, (0, 1), (2, inf), (0, inf)),
        (iv.divide, (1, 2), (0, 4), (0.25, inf)),
        (iv.divide, (1, 2), (-4, 0), (-inf, -0.25)),
        (iv.divide, (1, 2), (-1, 1), (-inf, inf)),
        (iv.divide, (0, 0), (-1, 1), (0, 0)),
        (iv.divide, (1, 1), (2, inf), (0, 0.5)),
        (iv.meet, (0, 2), (1, 3), (1, 2)),
    ],
)
def test_zeros_and_infinities(enclose, a, b, expected):
    assert ends(enclose(iv.span(*a), iv.span(*b))) == expected


def test_overflow_and_underflow_are_not_infinity_and_zero():
    assert 1e308 < ends(iv.multiply(iv.point(LARGEST), iv.point(2.0)))[0] < inf
    assert 1e308 < ends(elementary.exp(iv.point(1e3)))[0] < inf
    for tiny in iv.multiply(iv.point(1e-200), iv.point(1e-200)), elementary.exp(iv.point(-1e3)):
        assert ends(tiny)[0] == 0 < ends(tiny)[1] < 1e-320


def test_data_and_cells_broadcast():
    data, cells = iv.point([1.0, 2.0, 3.0]).reshape(2, 3, 1), iv.span([0.0, 10.0], [1.0, 20.0])
    assert iv.total(iv.multiply(data, cells))[:, 0].tolist() == [[0, 60], [6, 120]]


def test_rounding_in_a_long_sum_grows_slowly():
    low, high = ends(iv.total(iv.point(np.full(100_001, 0.1)).reshape(2, -1, 1)))
    assert low <= 100_001 * Fraction(0.1) <= high < low * (1 + 1e-14)


def exponential(low, high, sign=1.0):
    return Wide.from_log(np.array(sign), iv.span(low, high))


def wide_sum(a, b):
    return wide.add(iv.add(a.value, b.value), a, b)


def test_the_larger_of_two_overflowed_terms_prevails():
    total = wide_sum(exponential(2000.0, 2001.0), exponential(3000.0, 3001.0, -1.0))
    assert ends(total.value)[1] < -1e308
    assert ends(total.magnitude) == pytest.approx((3000, 3001))


def test_an_exact_zero_does_not_swallow_a_wide_sum():
    assert ends(wide_sum(Wide(iv.ZERO), Wide(iv.span(-1.0, 2.0))).value) == pytest.approx((-1, 2))


def test_a_factor_that_may_be_zero_survives_an_infinite_one():
    a, b = Wide(iv.span(0.0, 5.0)), Wide(iv.point(-inf))
    assert ends(wide.multiply(iv.multiply(a.value, b.value), a, b).value) == (-inf, 0)


def test_a_product_returns_from_beyond_the_floats():
    a, b = exponential(5000.0, 5000.0), exponential(-4999.0, -4999.0)
    assert ends(wide.multiply(iv.multiply(a.value, b.value), a, b).value) == pytest.approx((np.e, np.e))


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_step_table_is_enclosed_exactly(side):
    rng = np.random.default_rng(2)
    table = Piecewise(np.arange(100.0), rng.normal(size=101), side=side)
    low, high = np.sort(rng.integers(-6, 206, (2, 300)) / 2, axis=0)
    values = [table(np.arange(a, b + 0.25, 0.5)) for a, b in zip(low, high, strict=True)]
    assert table.enclose(iv.span(low, high))[:, 0].T.tolist() == [[each.min(), each.max()] for each in values]
