"""The probability integral transform of one draw per row. Each check has the false-alarm rate of `fit`.

Every row has parameters of its own, so each draw is the first from a fresh hat.
"""

import fit
import numpy as np
import pytest
from numpy import inf, pi
from scipy import integrate, special, stats

import hatbox as hb
from hatbox.bounds.charts import Chart
from hatbox.family import paths, tangents

ROWS = 100_000
DATA = np.array([0.3, -1.2, 2.0, 0.7, 0.1, -0.4, 1.1, 0.9, 5.0])


def decades(low, high):
    return lambda rng, n: 10 ** rng.uniform(low, high, n)


def between(low, high):
    return lambda rng, n: rng.uniform(low, high, n)


def by_quadrature(log_density, grid):
    def cdf(x, **rows):
        with np.errstate(all="ignore"):
            logs = log_density(grid, **{name: each[:, None] for name, each in rows.items()})
        mass = integrate.cumulative_trapezoid(np.exp(logs - logs.max(axis=1, keepdims=True)), grid, initial=0)
        return np.array([np.interp(each, grid, row / row[-1]) for each, row in zip(x, mass, strict=True)])

    return cdf


def double_well(x, a, b, c):
    return a * x * x + b * x - c * x**4


def lasso(x, m, penalty):
    return -penalty * np.abs(x) - (x - m) ** 2 / 2


def logistic_slope(b, a, precision):
    eta = np.asarray(a)[..., None] + np.asarray(b)[..., None] * DATA
    return np.sum((DATA > 0.5) * eta - np.logaddexp(0, eta), axis=-1) - precision * b * b / 2


def gamma_shape(a, n, s):
    return n * (a * np.log(a) - special.gammaln(a) - a) - s * a


def fringes(x, a, b, c):
    return -x * x / 2 + np.log(1 + a * np.sin(b * x + c))


def thinned(x, a, b, c):
    return np.log(special.gammainc(a, b * x)) - c * x


GAMMA = lambda x, a, b: (a - 1) * np.log(x) - b * x
LINE = -inf, inf
#: The arguments of Family, how to make rows, the distribution function, the methods to expect, and the number of rows.
CASES = {
    "gamma": (
        (GAMMA, (0, inf), True),
        {"a": decades(-1.3, 8), "b": decades(-30, 30)},
        lambda x, a, b: special.gammainc(a, b * x),
        {"tables in log(z - low)", "adaptive rejection in log(x - low)"},
        10 * ROWS,
    ),
    "truncated normal": (
        ("exp(-x^2/2)", ("a", "a + width"), False),
        {"a": between(-100, 100), "width": decades(-4, 3)},
        lambda x, a, width: stats.truncnorm.cdf(x, a, a + width),
        {"adaptive rejection in x"},
        ROWS,
    ),
    "beta": (
        (lambda x, a, b: stats.beta(a, b).pdf(x), (0, 1), False),
        {"a": decades(-1.3, 5), "b": decades(-0.2, 5)},
        stats.beta.cdf,
        {"adaptive rejection in the logit of x"},
        ROWS,
    ),
    "von Mises": (
        (lambda x, kappa: kappa * np.cos(x), (-pi, pi), True),
        {"kappa": decades(-5, 1.6)},
        stats.vonmises.cdf,
        {"tables in x"},
        5 * ROWS,
    ),
    "Student": (
        (stats.t, LINE, False),
        {"df": decades(-0.7, 3), "loc": between(-100, 100), "scale": decades(-2, 2)},
        stats.t.cdf,
        {"tables in z"},
        5 * ROWS,
    ),
    "Cauchy, by a line that may fall": (
        (lambda x, m, s: 1 / (1 + ((m - x) / s) ** 2), LINE, False),
        {"m": between(-100, 100), "s": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-3, 12, n)},
        lambda x, m, s: stats.cauchy.cdf(x, m, abs(s)),
        {"tables in z", "bisection in x"},
        ROWS,
    ),
    "von Mises about its mean": (
        (lambda x, mu, kappa: kappa * np.cos(x - mu), ("mu - pi", "mu + pi"), True),
        {"mu": between(-9, 9), "kappa": decades(-2, 1.6)},
        lambda x, mu, kappa: stats.vonmises.cdf(x - mu, kappa),
        {"tables in z"},
        ROWS,
    ),
    "beta between its own ends": (
        (stats.beta, ("loc", "loc + scale"), False),
        {"a": between(0.5, 3), "b": between(0.7, 3), "loc": between(-5, 5), "scale": decades(-1, 2)},
        stats.beta.cdf,
        {"adaptive rejection in x", "adaptive rejection in the logit of x", "tables in the logit of z"},
        ROWS,
    ),
    "mixture": (
        (lambda x, w, m, s: w * np.exp(-x * x / 2) + (1 - w) * np.exp(-(((x - m) / s) ** 2) / 2) / s, LINE, False),
        {"w": between(0, 1), "m": between(-1000, 1000), "s": decades(-5, 1)},
        lambda x, w, m, s: w * special.ndtr(x) + (1 - w) * special.ndtr((x - m) / s),
        {"bisection in x"},
        ROWS // 5,
    ),
    "inverse Gaussian": (
        (stats.invgauss, (0, inf), False),
        {"mu": decades(-2, 3)},
        stats.invgauss.cdf,
        {"tables in log(x - low)"},
        ROWS,
    ),
    "double well": (
        (double_well, LINE, True),
        {"a": between(-3, 3), "b": between(-2, 2), "c": decades(-0.5, 1)},
        by_quadrature(double_well, np.linspace(-5, 5, 1001)),
        {"adaptive rejection in x", "bisection in x"},
        5000,
    ),
    "fringes": (
        (fringes, LINE, True),
        {"a": between(0.5, 1), "b": between(3, 9), "c": between(0, 6)},
        by_quadrature(fringes, np.linspace(-6, 6, 1001)),
        {"bisection in x"},
        5000,
    ),
    "lasso": (
        (lasso, LINE, True),
        {"m": between(-3, 3), "penalty": decades(-1, 0.7)},
        by_quadrature(lasso, np.linspace(-9, 9, 1001)),
        {"adaptive rejection in x"},
        5000,
    ),
    "sum over data": (
        (logistic_slope, LINE, True),
        {"a": between(-2, 2), "precision": decades(0, 1)},
        by_quadrature(logistic_slope, np.linspace(-4, 7, 301)),
        {"adaptive rejection in x"},
        2000,
    ),
    "a function that only Python encloses": (
        (thinned, (0, 12), True),
        {"a": between(1, 4), "b": between(0.5, 2), "c": between(0.2, 1)},
        by_quadrature(thinned, np.linspace(1e-9, 12, 1001)),
        {"bisection in x", "bisection in the logit of x"},
        2000,
    ),
    "shape of a gamma": (
        (gamma_shape, (0, inf), True),
        {"n": between(3, 20), "s": between(2, 5)},
        by_quadrature(gamma_shape, np.linspace(1e-9, 25, 1001)),
        {"adaptive rejection in x"},
        5000,
    ),
}
DISCRETE = {
    "Poisson": (
        (lambda k, mu: mu**k * np.exp(-mu) / special.factorial(k), (0, inf), False),
        {"mu": decades(-6, 6)},
        stats.poisson.cdf,
        {"tables in x", "adaptive rejection in x"},
        ROWS,
    ),
    "binomial": (
        (stats.binom, (0, "n"), False),
        {"n": lambda rng, n: np.floor(10 ** rng.uniform(-1, 5, n)), "p": between(0, 1)},
        stats.binom.cdf,
        {"adaptive rejection in x"},
        ROWS,
    ),
    "narrower than the integers": (
        (lambda k, m, p: -p * (k - m) ** 2, LINE, True),
        {"m": between(0.499, 0.501), "p": decades(2, 3.5)},
        lambda k, m, p: np.where(k == 0, special.expit(p * (1 - 2 * m)), k > 0),
        {"adaptive rejection in x"},
        ROWS,
    ),
    "Zipf": (
        ("k^-a", (1, inf), False),
        {"a": between(2, 5)},
        lambda k, a: 1 - special.zeta(a, k + 1.0) / special.zeta(a),
        {"tables in x", "bisection in x"},
        5 * ROWS,
    ),
}


def transformed(case, discrete=False):
    """The draws as uniform numbers, and the methods of the first few."""
    (f, domain, log), makers, cdf, _, n = case
    family, rng = hb.Family(f, domain, log=log, discrete=discrete), np.random.default_rng(0)
    rows = {name: make(rng, n) for name, make in makers.items()}
    x = family.sample(rng=rng, **rows)
    u = cdf(x, **rows)
    if discrete:
        assert x.dtype == np.int64
        u -= rng.random(n) * (u - cdf(x - 1, **rows))
    methods = {family.method(**{name: each[i] for name, each in rows.items()}) for i in range(100)}
    return np.clip(u, 0, 1), methods


@pytest.mark.parametrize("name", [*CASES, *DISCRETE])
def test_each_row_follows_its_own_density(name):
    case = CASES.get(name) or DISCRETE[name]
    u, methods = transformed(case, name in DISCRETE)
    assert not fit.failures(u)
    assert methods <= case[3]


def test_tangents_that_cut_into_the_density_are_caught(monkeypatch):
    def lowered(form, recipe=tangents.recipe):
        point, (value, slope), concavity = (found := recipe(form)).in_intervals
        return found._replace(in_intervals=[point, [value - 0.2, slope], concavity])

    monkeypatch.setattr(tangents, "recipe", lowered)
    assert fit.failures(transformed((*CASES["beta"][:-1], 10 * ROWS))[0])


def test_mass_nearer_to_a_pole_than_floats_resolve_keeps_its_probability():
    x = hb.Family(GAMMA, (0, inf), log=True).sample(ROWS, a=[0.01, 0.001], b=1, rng=1)
    for draws, a in zip(x.T, [0.01, 0.001], strict=True):
        for limit in 1e-320, 1e-100, 1e-3:
            fit.assert_share(draws < limit, special.gammainc(a, limit))


@pytest.mark.parametrize("height", [9, 0.019])
def test_a_step_that_intervals_leave_undecided_is_settled_as_floats_settle_it(monkeypatch, height):
    f, settled = lambda k, c: 1 + height * (k * 0.1 >= c), []
    monkeypatch.setattr(paths, "Chart", lambda *args: settled.append(args) or Chart(*args))
    k, weights = (
        hb.Family(f, (0, 9), discrete=True).sample(2000 if height > 1 else 20_000, c=3 * 0.1, rng=2),
        f(np.arange(10), 3 * 0.1),
    )
    assert settled
    fit.assert_share(k == 3, weights[3] / weights.sum())


def test_rows_that_no_compiled_path_takes_are_proven_one_by_one():
    family, centres = hb.Family(lambda x, c: abs(x - c) ** -0.5, ("c - 1", "c + 1")), np.array([0.25, 3.0, -7.5])
    assert family.method(c=3.0) == "a proof of its own"
    offsets = family.sample(2000, c=centres, rng=3) - centres
    fit.assert_fits(offsets, lambda t: 0.5 + np.sign(t) * np.abs(t) ** 0.5 / 2)


def test_a_constant_factor_that_underflows_or_does_not_compile_is_kept():
    modes = hb.Family(lambda x, a: np.exp(-a) * abs(x) ** -0.5 + np.exp(-a) * (x > 0), (-1, 1))
    fit.assert_share(modes.sample(5000, a=2000, rng=4) > 0, 3 / 5)
    truncated = hb.Family(lambda x, a, c: stats.gamma.pdf(x, a) / special.gammainc(a, c), (0, "c"))
    assert truncated.method(a=0.5, c=2) == "adaptive rejection in log(x - low)"
    fit.assert_fits(truncated.sample(ROWS, a=0.5, c=2, rng=5), lambda x: special.erf(x**0.5) / special.erf(2**0.5))
