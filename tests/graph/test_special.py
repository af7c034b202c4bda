"""The special functions mean what SciPy's do, and their logarithms stay finite and tight far out."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.special
from enclosures import both_enclosures, is_defined
from flint import acb, arb
from oracle import exact, settle, words

from hatbox.errors import UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.logarithms import log_form, with_magnitudes
from hatbox.graph.nodes import constant, variable
from hatbox.graph.program import Program, Ranges
from hatbox.graph.special import FUNCTIONS, complex_loggamma
from hatbox.intervals import arithmetic as iv

x = variable("x")
_rng = np.random.default_rng(1)
REALS = np.concatenate([_rng.uniform(-1, 1, 20), _rng.uniform(-8, 8, 30), 10 ** _rng.uniform(-6, 2, 30)])
POSITIVE, COUNTS = np.abs(REALS), np.arange(-3.0, 40.0)
DEGREES = [(n, x) for n in (0, 1, 2, 7, 12)]

#: Arguments for the functions that take more than x, or not every real x.
ARGUMENTS = {
    **dict.fromkeys(["beta", "betaln"], ((x, 2.5), (0.3, x), (x, x), (-1.5, x))),
    **dict.fromkeys(["binom", "comb", "perm", "poch"], ((x, 3.0), (20.0, x), (7.5, x), (x + 4, x), (2 * x, x))),
    **dict.fromkeys(["gammainc", "gammaincc", "chdtr", "chdtrc", "pdtr", "pdtrc"], ((2.5, x), (x, 3.0), (0.1, x))),
    **dict.fromkeys(["betainc", "betaincc", "fdtr", "fdtrc"], ((2.5, 0.5, x), (x, 3.0, 0.4), (2.0, x, 0.9))),
    **dict.fromkeys(["iv", "ive", "kv", "kve"], (*((v, x) for v in (0, 1, 0.5, -0.3, -0.8, -2, -3.5, 60)), (x, 2.0))),
    **dict.fromkeys(["jv", "jn", "yv"], tuple((v, x) for v in (0, 1, 0.5, -0.3, -2, -3, -3.5, 30))),
    **dict.fromkeys(["kn", "yn", "expn", *(f"spherical_{letter}n" for letter in "jyik")], DEGREES),
    **dict.fromkeys([name for name in FUNCTIONS if name.startswith("eval_")], DEGREES),
    **dict.fromkeys(["eval_genlaguerre", "eval_gegenbauer"], ((5, 0.7, x), (4, -0.3, x), (3, abs(x), 0.4))),
    **dict.fromkeys(
        words("xlogy xlog1py rel_entr kl_div powm1 huber pseudo_huber boxcox1p inv_boxcox inv_boxcox1p owens_t"),
        ((x, 0.0), (0.0, x), (x, 0.7), (1.5, x), (x, x), (x, -2.0)),
    ),
    "eval_jacobi": [(5, 0.7, 2.0, x), (4, -0.5, -0.5, x), (3, 0.5, -0.5, x), (3, abs(x), 1.0, 0.4)],
    "lpmv": [(m, n, op.sin(x)) for m, n in [(0, 3), (1, 2), (2, 5), (-1, 2), (-3, 4), (4, 4), (3, 2)]],
    "lambertw": [(op.maximum(x, -0.36),), (-op.exp(-1.001 - abs(x)), -1)],
    "boxcox": [(x, 0.0), (x, 0.7), (1.5, x), (x, x), (x, -2.0)],
    "spherical_kn": [(0, abs(x)), (3, abs(x))],
    "hyp0f1": [(0.5, x), (1.0, x), (7.5, x)],
    "polygamma": [(0, x), (1, x), (4, x)],
    "stdtr": [(2.5, x), (30.0, x)],
    "voigt_profile": [(x, 1.0, 0.2), (x, 0.0, 0.5), (x, 2.0, 0.0), (x, 0.01, 3.0)],
    "zeta": [(1 + abs(x),), (1 + abs(x), 30.0), (2.5, abs(x)), (1 + abs(x), 0.2)],
}
ON_COUNTS = {"comb", "perm", "factorial", "factorial2"}


def as_scipy_has_it(name, args, points):
    arrays = [Program([arg], [x]).values(points)[0][0] if hasattr(arg, "op") else arg for arg in args]
    arrays = [each.astype(int) for each in arrays] if name == "factorial2" else arrays
    with np.errstate(all="ignore"):
        expected = getattr(scipy.special, name)(*arrays)
    return [np.real(each) for each in (expected if isinstance(expected, tuple) else [expected])]


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_values_and_domains_are_scipys(name):
    if name == "fdtr" and np.lib.NumpyVersion(scipy.__version__) < "1.17.0":
        pytest.skip("SciPy's own fdtr loses digits for a tiny argument there")
    points = COUNTS if name in ON_COUNTS else REALS
    for args in ARGUMENTS.get(name, [(x,)]):
        built = FUNCTIONS[name](*args)
        roots = built if isinstance(built, tuple) else [built]
        for root, expected in zip(roots, as_scipy_has_it(name, args, points), strict=True):
            values, defined = (each[0] for each in Program([root, is_defined(root)], [x]).values(points))
            known = ~np.isnan(expected)
            assert np.all(defined[known] > 0), args
            np.testing.assert_allclose(values[known], expected[known], rtol=1e-10, atol=1e-13, err_msg=str(args))
            if name not in ("eval_genlaguerre", "eval_gegenbauer"):
                assert not np.any(defined[~known]), args


def test_data_may_stand_for_a_parameter():
    counts = np.array([0.0, 1.0, 4.0, 30.0])
    for name in "xlogy", "gammaincc", "iv", "kv", "comb", "betaln":
        values = Program([FUNCTIONS[name](constant(counts + (name in ("gammaincc", "betaln"))), x)], [x]).values(
            POSITIVE
        )[0]
        expected = getattr(scipy.special, name)(counts[:, None] + (name in ("gammaincc", "betaln")), POSITIVE)
        np.testing.assert_allclose(values, expected, rtol=1e-10, atol=1e-300, err_msg=name)


def test_counts_come_out_whole():
    k = np.arange(15.0)
    factorials, choices = Program([FUNCTIONS["factorial"](x), FUNCTIONS["comb"](30, x)], [x]).values(k)
    assert factorials[0].tolist() == [math.factorial(i) for i in range(15)]
    assert choices[0].tolist() == [math.comb(30, i) for i in range(15)]


def test_complex_loggamma():
    for real in 0.0, 0.3, 0.96, 40.0:
        size, phase = Program(complex_loggamma(real, x), [x]).values(REALS)
        np.testing.assert_allclose(
            (size + 1j * phase)[0], scipy.special.loggamma(real + 1j * REALS), rtol=1e-12, atol=1e-12
        )


#: A call, a point at which its value is beyond the floats or cancels in them, and its exact value.
FAR_OUT = [
    ("gamma", (x,), 1e6, lambda t: t.gamma()),
    ("rgamma", (x,), 1e200, lambda t: (-t.lgamma()).exp()),
    ("beta", (x, 2.5), 1e18, lambda t: arb(2.5).gamma() / t.rising(2.5)),
    ("comb", (x + 6, x), 1e15, lambda t: (t + 1).rising(6) / 720),
    ("erfc", (x,), 1e3, lambda t: t.erfc()),
    ("erfcx", (x,), -1e3, lambda t: t.erfc() * (t * t).exp()),
    ("iv", (2.5, x), 1e12, lambda t: t.bessel_i(2.5)),
    ("ive", (300.0, x), 1e-3, lambda t: t.bessel_i(300, scaled=True)),
    ("i0e", (x,), 1e300, lambda t: t.bessel_i(0, scaled=True)),
    ("kv", (0.75, x), 1e300, lambda t: t.bessel_k(0.75)),
    ("kv", (30.5, x), 1e-200, lambda t: t.bessel_k(30.5)),
    ("kv", (45.5, x), 4.2e-6, lambda t: t.bessel_k(45.5)),
    ("kv", (49.5, x), 1e-4, lambda t: t.bessel_k(49.5)),
    ("gammainc", (50.0, x), 1e-100, lambda t: t.gamma_lower(50, regularized=1)),
    ("gammaincc", (2.5, x), 1e5, lambda t: t.gamma_upper(2.5, regularized=1)),
    ("betainc", (400.0, 3.5, x), 1e-3, lambda t: t.beta_lower(400, 3.5, regularized=1)),
    ("exp1", (x,), 1e9, lambda t: t.expint(1)),
    ("expi", (x,), 1e9, lambda t: t.ei()),
    ("exprel", (x,), 1e9, lambda t: t.expm1() / t),
    ("zeta", (x, 7.0), 1e4, lambda t: t.zeta(7)),
    ("voigt_profile", (x, 1.0, 1.0), 1e200, lambda t: 1 / (arb.pi() * t * t)),
    ("eval_hermite", (12, x), 1e100, lambda t: t.hermite_h(12)),
    ("lambertw", (x,), 1e300, lambda t: acb(t).lambertw().real),
]


@pytest.mark.parametrize(("name", "args", "at", "exactly"), FAR_OUT, ids=[case[0] for case in FAR_OUT])
def test_logarithms_are_tight_far_out(name, args, at, exactly):
    cell = {x: iv.point(at)}
    root = log_form(FUNCTIONS[name](*args), Ranges(cell), is_log=False)
    expected = float(settle(lambda: exactly(arb(at)).log()))
    np.testing.assert_allclose(Program([root], [x]).values(np.array([at]))[0], expected, rtol=1e-11)
    np.testing.assert_allclose(both_enclosures(with_magnitudes(root), cell)[1], expected, rtol=1e-10)


gammaln, DATA = FUNCTIONS["gammaln"], constant([0.0, 1.0, 4.0, 4.0, 9.0])
RATIOS = {
    "negative binomial": gammaln(x + 2.5) - gammaln(x + 1),
    "degrees of freedom": 40 * gammaln((x + 1) / 2) - gammaln(0.5 * x) * 40 + op.log(x),
    "dispersion": op.total(gammaln(x + DATA)) - 5 * gammaln(x),
    "dispersion, row by row": op.total(DATA * (gammaln(DATA + x) - gammaln(x))),
    "inside a branch": op.where(op.greater(x, 1.0), gammaln(3 * x + 1) - gammaln(3 * x), gammaln(3 * x + 2)),
    "partly cancelled": 2 * gammaln(x + 1) - gammaln(x),
}


@pytest.mark.parametrize("kind", RATIOS)
def test_ratios_of_gamma_functions_keep_their_digits(kind):
    root, points = RATIOS[kind], np.array([1e-200, 1e-9, 0.3, 7.0, 2e3, 1e7, 1e18, 1e200])
    rewritten = log_form(root, Ranges({x: iv.span(0.0, np.inf)}), is_log=True)
    expected = [float(exact(root, {x: at})) for at in points]
    for bound in both_enclosures(rewritten, {x: iv.point(points)})[0]:
        np.testing.assert_allclose(bound, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("name", "v"), [("jv", 0), ("jv", 7.5), ("yv", 2)])
def test_bessel_functions_decay_on_a_half_line(name, v):
    assert np.abs(both_enclosures(FUNCTIONS[name](v, x), {x: iv.span(1e6, np.inf)})[0]).max() < 1e-3


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("jv", (x, 1.0), "order of jv must be one fixed"),
        ("jv", (1e6, x), "limit is 10000"),
        ("eval_hermite", (2.5, x), "degree of eval_hermite must be a whole number"),
        ("polygamma", (constant([1, 2]), x), "order of polygamma"),
        ("voigt_profile", (1.0, x, 1.0), "sigma in voigt_profile"),
        ("lambertw", (x, 2), "branches 0 and -1"),
    ],
)
def test_a_parameter_that_cannot_be_bounded_is_named(name, args, message):
    with pytest.raises(UnprovableError, match=message):
        FUNCTIONS[name](*args)


def test_graphs_unpickle_in_a_fresh_process_without_importing_scipy_special():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer), 'scipy.special' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(FUNCTIONS["erf"](x)), capture_output=True, check=True
    )
    assert done.stdout.split() == [b"erf(x)", b"False"]
