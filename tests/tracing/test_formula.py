import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from hatbox import HatboxError
from hatbox.graph.program import Program
from hatbox.tracing.density import Density
from hatbox.tracing.formula import Formula, parse_number

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def traced(text, *point):
    density = Density.of(text, [(-10, 10)] * len(point))
    return Program([density.trace()], density.variables).values(*point)[0].item()


@pytest.mark.parametrize(
    ("text", "point", "expected"),
    [
        ("-x^2 + 2^-x * 2^3^2", [3], 55),
        ("np.exp(-x) * numpy.pi / math.e", [0], math.pi / math.e),
        ("ln(theta) + abs(-theta) + max(1, theta, 5)", [1], 6),
        ("(x > 0) + (x > 1) - (0 < x <= 1)", [2], 2),
        ("x > 1 & x < 3 | not x", [2], 1),
        ("1 if k < 0 else 2 if k < 1 else where(k == 2, 3, 4)", [2], 3),
        ("7 // x + 7 % x + 1_0e-1 + .5", [2], 5.5),
        ("gamma(x) * special.jv(1, x) + factorial(x)", [3], 2 * special.jv(1, 3) + 6),
        ("x - 2*z", [1, 2, 3], -5),
        ("x0 - x1", [1, 2], -1),
        ("x1 - x2", [1, 2], -1),
        ("2", [1], 2),
    ],
)
def test_meaning(text, point, expected):
    assert Formula(text, len(point))(*point) == pytest.approx(expected)
    assert traced(text, *point) == pytest.approx(expected)


def test_parameters_are_not_coordinates():
    assert Formula("t^a * e", parameters=["a", "e"])(2.0, a=3.0, e=10.0) == 80


@pytest.mark.parametrize(
    ("text", "message", "column"),
    [
        ("exp(-2x)", r"write 2\*x", 6),
        ("x(1-x)", r"write x\*\(...\)", 0),
        ("(1+x)(1-x)", r"write \)\*\(", 5),
        ("exq(x)", "did you mean exp", 0),
        ("x * sigma", "'sigma' is unknown; the variable is x", 4),
        ("sin * x", r"write sin\(...\)", 0),
        ("exp(x", r"'\)' is missing", 5),
        ("x)", "out of place", 1),
        ("x +", "is missing", 3),
        ("", "is missing", 0),
        ("hypot(x)", "takes 2 arguments, not 1", 0),
        ("polygamma(x)", "takes 2 arguments, not 1", 0),
        ("1/k!", "factorial", 3),
        ("|x|", "abs", 0),
        ("x.__class__", "unknown", 0),
        ("__import__('os')", "no meaning", 11),
    ],
)
def test_error_points_at_the_place(text, message, column):
    with pytest.raises(HatboxError, match=message) as caught:
        Formula(text)
    assert str(caught.value).splitlines()[-1] == " " * (4 + column) + "^"


@pytest.mark.parametrize(
    "text", ["(" * 200 + "x" + ")" * 200, "-" * 5000 + "x", "x^" * 5000 + "x", "x+" * 20_000 + "x"]
)
def test_limits(text):
    with pytest.raises(HatboxError, match="limit"):
        Formula(text)


def test_long_sum_needs_no_recursion():
    assert traced("x+" * 3000 + "x", 1) == 3001


def test_parse_number():
    assert [parse_number(text) for text in ("-pi/2", "1e6", "-inf", "+Inf", "2^10")] == [
        -math.pi / 2,
        1e6,
        -math.inf,
        math.inf,
        1024,
    ]
    for text in "x", "0/0", "nan", "1,2":
        with pytest.raises(HatboxError):
            parse_number(text)


def _joined(inner):
    operator = st.sampled_from(["+", "-", "*", "/", "**", "* -"])
    return st.one_of(
        st.builds("{} {} {}".format, inner, operator, inner),
        st.builds("{}({})".format, st.sampled_from(["", "-", "np.sin", "np.exp", "abs"]), inner),
        st.builds("({} if {} < x else {})".format, inner, inner, inner),
    )


@seeded
@given(st.recursive(st.sampled_from(["x", "2.0", "0.3", "1.7"]), _joined, max_leaves=8))
def test_precedence_is_pythons(text):
    with np.errstate(all="ignore"):
        wrapped = text.replace("2.0", "f(2)").replace("0.3", "f(.3)").replace("1.7", "f(1.7)")
        expected = eval(wrapped, {"np": np, "f": np.float64, "x": np.float64(0.77)})
    np.testing.assert_allclose(Formula(text.replace("**", "^"))(0.77), expected, rtol=1e-12)


_PIECES = re.split(" ", "x y 1 2.5 1e999 pi exp gamma comb where if else not + - * / ^ % < == & ( ) ( ) , . ' é")


@seeded
@given(st.one_of(st.text(max_size=20), st.lists(st.sampled_from(_PIECES), max_size=9).map(" ".join)))
def test_any_text_is_traced_or_refused_cleanly(text):
    try:
        root = Density.of(text, (0, 1)).trace()
    except HatboxError as error:
        assert "formula" in str(error) or "density" in str(error)
    else:
        assert root.rows == 1
