"""Invalid densities and domains are refused, with the cause."""

import re

import numpy as np
import pytest
from densities import POSITIVE, REAL, UNIT
from numpy import cos, exp, inf, log, nan, sin, sqrt
from scipy import stats

import hatbox as hb


@pytest.mark.parametrize(
    ("f", "domain", "cause"),
    [
        (lambda x: sin(x), (0, 4), "negative"),
        (lambda x: -1.0, UNIT, "negative"),
        (lambda x: 1 - 2 * exp(-(((x - 0.618034) / 1e-9) ** 2)), UNIT, "negative"),
        (lambda x: 1 + sin(1e4 * x) - 3 * exp(-(((x - 0.7) / 1e-9) ** 2)), UNIT, "negative"),
        (lambda x: 1 + sin(1e5 * x) - 1e-9 * exp(-(((x - 0.7) / 1e-4) ** 2)), UNIT, "negative"),
        (lambda x: x * x - 0.2 * x + 0.01 - 1e-12, UNIT, "negative"),
        (lambda x: 1e-290 - 2e-290 * exp(-(((x - 0.618) / 1e-6) ** 2)), UNIT, "negative"),
        (lambda x: np.floor(x) / np.floor(x), (0.999, 3), "NaN.*0/0"),
        (lambda x: sqrt(x), (-1, 1), "NaN.*square root"),
        (lambda x: sqrt(abs(x - 0.3) - 1e-9), UNIT, "NaN"),
        (lambda x: log(x - 0.5) ** 2, UNIT, "NaN.*logarithm"),
        (lambda x: np.arcsin(x) ** 2, (0, 2), "NaN.*arcsin"),
    ],
)
def test_the_witness_is_a_point_where_the_function_fails(f, domain, cause):
    with pytest.raises(hb.HatboxError, match=cause) as refusal:
        hb.Sampler(f, domain)
    x = np.float64(re.search(r"at x = (\S+?)[.,] ", str(refusal.value))[1])
    with np.errstate(invalid="ignore"):
        assert domain[0] <= x <= domain[1]
        assert not f(x) >= 0


@pytest.mark.parametrize(
    ("f", "domain", "options", "cause"),
    [
        (lambda x: (x - 45) * exp(-x * x), (40, inf), {}, "negative"),
        (lambda x: nan * x, UNIT, {}, "NaN"),
        (lambda x: 0 * x, UNIT, {}, "zero everywhere"),
        (lambda x: np.where(x == 0.5, 1, 0), UNIT, {}, "zero everywhere"),
        (lambda x: sin(x) ** 2 + cos(x) ** 2 - 1, UNIT, {}, "zero everywhere"),
        (lambda x: -inf, UNIT, {"log": True}, "zero everywhere"),
        (lambda x: np.where(x > 0.5, inf, 0), UNIT, {"log": True}, r"\+inf"),
        (lambda x: 1.0, REAL, {}, "not integrable"),
        (lambda x: exp(x), POSITIVE, {}, "not integrable"),
        (lambda x: exp(x) - x, POSITIVE, {}, "not appear to be integrable"),
        (lambda x: exp(x) * sin(x) ** 2, POSITIVE, {}, "not appear to be integrable"),
        (lambda x: np.cosh(1 / x) - 1, UNIT, {}, "not appear to be integrable"),
        (lambda x: 1 / x, UNIT, {}, "not integrable.* 0.0"),
        (lambda x: 1 / (1 - x), UNIT, {}, "not integrable.* 1.0"),
        (lambda x: 1 / (1 + x), POSITIVE, {}, "not integrable.* inf"),
        (lambda x: 1 / abs(x * x - 2), (0, 2), {}, "integrable.* 1.414"),
        (lambda x: 1 / (x * log(x)), (2, inf), {}, "not appear to be integrable"),
        (lambda x: exp(-x) + 1e-20 / (x * log(x)), (2, inf), {}, "not appear to be integrable"),
        (lambda x: 1 + sin(x), REAL, {}, "not integrable"),
        (lambda x: exp(-x) + 1e-30 / (1 + x), POSITIVE, {}, "integrable"),
        (lambda x: exp(-x) + 1e-40 * sin(x) ** 2 / (1 + x), POSITIVE, {}, "not appear to be integrable"),
        (lambda x: (sin(5.000001 * x) / sin(x)) ** 2, (0, 10), {}, "not integrable.* 3.14"),
        (lambda x: (cos(4 * x) / cos(x)) ** 2, (0, 10), {}, "not integrable.* 1.57"),
        (lambda x: exp(-x * x + 1e-9 * x**3), REAL, {}, "not integrable"),
        (lambda x: exp(-x) / cos(x) ** 2, POSITIVE, {}, "not integrable.* 1.57"),
        (lambda x: sin(1 / x) ** 2 / x, UNIT, {}, "not appear to be integrable"),
        (lambda x: x**-1.01, (1, inf), {}, "0.00083 of the mass.*float64"),
        (lambda k: 1 / k, (1, inf), {"discrete": True}, "not integrable"),
        (lambda k: k**-1.2, (1, inf), {"discrete": True}, "int64"),
        (lambda k: 1 / k**2, REAL, {"discrete": True}, "inf at x = 0"),
        (lambda k: 1.0, (10**18, 10**18 + 9), {"discrete": True}, "too far from zero"),
        (lambda k: 1 + k % 2 / 20, (0, 10**18), {"discrete": True}, "one integer to the next"),
        (lambda k: exp(-((k - 1e17) ** 2) / 50), POSITIVE, {"discrete": True}, "one integer to the next"),
        (lambda x: 1e16 * log(x) - 1e16 * x, POSITIVE, {"log": True}, "Rounding errors"),
        (lambda x: -3e14 - x * x / 2, REAL, {"log": True}, "Rounding errors.*subtract a constant"),
    ],
)
def test_invalid_densities(f, domain, options, cause):
    with pytest.raises(hb.HatboxError, match=cause):
        hb.Sampler(f, domain, **options)


@pytest.mark.parametrize(
    "domain", [(1, 0), (1, 1), (0, nan), (0,), (0, 1, 2), None, 5, "01", ("0", "1"), (0, 1j), (inf, inf), []]
)
def test_invalid_domains(domain):
    with pytest.raises(hb.HatboxError, match="domain"):
        hb.Sampler(lambda x: exp(-x * x), domain)


@pytest.mark.parametrize("domain", [(0.5, 3), (0, 1e30), (inf, inf)])
def test_invalid_discrete_domains(domain):
    with pytest.raises(hb.HatboxError, match="domain"):
        hb.Sampler(lambda k: 0.5**k, domain, discrete=True)


@pytest.mark.parametrize(
    ("weights", "domain", "cause"),
    [
        ([1, -1], None, "negative"),
        ([0, 0], None, "zero"),
        ([1, nan], None, "nan"),
        ([1, 2], (0, 2), "each of the 2"),
        ([[1, 2], [3]], None, "real numbers"),
        (np.ma.array([1, 2], mask=[0, 1]), None, "masked"),
    ],
)
def test_invalid_weights(weights, domain, cause):
    with pytest.raises(hb.HatboxError, match=f"(?i){cause}"):
        hb.Sampler(weights, domain)


@pytest.mark.parametrize("kind", [bool, object])
def test_log_weights_of_any_type_are_logarithms(kind):
    assert hb.Sampler(np.array([1, 0], kind), log=True).log_normalizer[0] == pytest.approx(log(1 + np.e))


def test_an_exception_on_a_narrow_stretch_is_chained():
    def f(x):
        if abs(x - 0.123456) < 1e-7:
            raise RuntimeError("no table")
        return 1.0

    with pytest.raises(hb.HatboxError, match="no table") as refusal:
        hb.Sampler(f, UNIT)
    assert isinstance(refusal.value.__cause__, RuntimeError)


def test_a_continuous_distribution_is_not_drawn_as_discrete():
    with pytest.raises(hb.HatboxError, match="norm is continuous"):
        hb.Sampler(stats.norm(), (1, 4), discrete=True)
