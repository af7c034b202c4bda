"""What a row must prove beyond its log-density: its ends, its location and scale, and the constants left out."""

import fit
import numpy as np
import pytest
from numpy import inf
from scipy import stats

import hatbox as hb

LINE = -inf, inf


@pytest.mark.parametrize(
    ("f", "domain", "good", "bad"),
    [
        ("-x^2", ("sqrt(a)", 5), 1, -1),
        ("-x^2", ("log(a)", 5), 1, -1),
        ("-x^2", ("(1 / a) * a", 5), 1, inf),
        ("-x^2", ("sin(a)", 5), 1, inf),
        ("-(x - sqrt(a))^2", LINE, 1, -1),
        ("-(x / (1 + sqrt(a)))^2", LINE, 1, -1),
        ("log(9 + tanh((a - 1) / (1 - a^2)) * x)", (0, 1), 1.01, 1),
        ("log(9 + cos(x / a))", (0, 1), 1, 0),
        ("log(9 + cos(x * log(a)))", (0, 1), 1, 0),
        ("a - x^2", LINE, 1, -inf),
        ("a - x^2", LINE, 1, inf),
        ("sin(a) - x^2", LINE, 1, inf),
        ("log(a * x + a^2 * x) / 2 - log(x) - x", (0, inf), 1, 0),
    ],
)
def test_a_row_is_refused_for_a_number_that_its_shape_does_not_show(f, domain, good, bad):
    family = hb.Family(f, domain, log=True)
    assert family.method(a=good) != "a proof of its own"
    with pytest.raises(hb.HatboxError, match="no draw for row 1"):
        family.sample(a=[good, bad])


@pytest.mark.parametrize(
    ("low", "a", "expected"),
    [
        (lambda a: np.ceil(np.sqrt(a)), 4, 2),
        (lambda a: np.floor(np.log10(a)), 1000, 3),
        (lambda a: (np.exp(a) - 1) / a, 2.0**-48, 1),
    ],
)
def test_an_end_that_intervals_enclose_loosely_does_not_move(low, a, expected):
    fit.assert_fits(hb.Family("exp(-x)", (low, inf)).sample(5000, a=a, rng=0), stats.expon(expected).cdf)


def test_a_location_that_intervals_enclose_loosely_does_not_move():
    family = hb.Family(lambda x, a: np.exp(-((x - np.floor(np.sqrt(a))) ** 2) / 2), LINE)
    fit.assert_fits(family.sample(2000, a=[4, 5], rng=1).ravel(), stats.norm(2).cdf)


def test_an_infinite_limit_still_takes_a_compiled_path():
    assert hb.Family(stats.truncnorm, ("a", "b")).method(a=1, b=inf) == "adaptive rejection in x"
    standard = hb.Family("exp(-x^2/2)", ("(a - m) / s", "(b - m) / s"))
    assert standard.method(a=1, b=inf, m=0.3, s=0.7) == "adaptive rejection in x"


@pytest.mark.parametrize(
    ("rate", "a", "expected"),
    [(lambda a: np.floor(np.log10(a)), 1000, 3), (np.sinc, 0, 1), (lambda a: 2 + np.nan_to_num(a / a), 0, 2)],
)
def test_what_holds_at_a_single_value_of_a_parameter_is_kept(rate, a, expected):
    x = hb.Family(lambda x, a: np.exp(-rate(a) * x), (0, inf)).sample(2000, a=a, rng=2)
    fit.assert_fits(x, stats.expon(0, 1 / expected).cdf)


@pytest.mark.parametrize("f", [stats.lomax.sf, lambda x, a: stats.norm.cdf(x, 0, a), lambda x, a: x + 3 % a])
def test_a_parameter_at_the_open_edge_of_its_range_is_refused(f):
    with pytest.raises(hb.HatboxError, match="undefined"):
        hb.Family(lambda x, a: f(x, a), (0, 1)).sample(a=0)
