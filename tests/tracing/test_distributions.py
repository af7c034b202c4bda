"""Distributions of scipy.stats, traced in every role and sampled as they stand."""

import numpy as np
import pytest
from enclosures import is_defined
from fit import assert_fits, assert_fits_discrete
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph.nodes import walk
from hatbox.graph.program import Program
from hatbox.sampler import Sampler
from hatbox.tracing.density import Density

REAL, POSITIVE = (-np.inf, np.inf), (0, np.inf)
#: Their densities are integrals or inverses that SciPy computes numerically.
NO_FORMULA = {"ksone", "kstwo", "levy_stable", "studentized_range", "tukeylambda"}
COSTLY_CDF = {"gausshyper", "genhyperbolic", "geninvgauss", "norminvgauss"}
TABLE = [(name, shapes) for name, shapes in distcont + distdiscrete if name not in NO_FORMULA]
DATA = np.random.default_rng(1).gamma(3.0, size=40)
COUNTS = np.random.default_rng(2).poisson(4.0, size=40)
POINTS = np.array([-7.3, -1.2, -0.4, 0.01, 0.3, 0.77, 1.6, 2.9, 11.5])
WHOLES = np.arange(-2.0, 14.0)


def assert_traces(f, domain=REAL, points=POINTS, discrete=False):
    """The graph has the function's values, and is undefined just where the function gives NaN."""
    density = Density.of(f, domain, discrete=discrete)
    points = points[(points > domain[0]) & (points < domain[1])]
    root = density.trace()
    values, defined = Program([root, is_defined(root)], density.variables).values(points)
    np.testing.assert_allclose(np.where(defined, values, np.nan)[0], density.evaluate(points), rtol=1e-8, atol=1e-13)
    return root


@pytest.mark.parametrize(("name", "shapes"), TABLE, ids=[name for name, _ in TABLE])
def test_every_family_traces_on_and_off_its_support(name, shapes):
    family = getattr(stats, name)
    if isinstance(family, stats.rv_discrete):
        assert_traces(family(*shapes, loc=1).pmf, points=np.arange(-3.0, 45.0), discrete=True)
    else:
        assert_traces(lambda x: family.pdf(x, *shapes, loc=0.1, scale=1.7))


def assert_samples(distribution, n=4000):
    """A right sampler fails with a probability of `fit.FALSE_ALARM`."""
    sampler = Sampler(distribution)
    draws = sampler.sample(n, rng=1)
    (assert_fits_discrete if draws.dtype.kind == "i" else assert_fits)(draws, distribution.cdf)
    low, high = sampler.log_normalizer
    assert sampler.guarantee == "proven"
    assert -0.02 < low < 1e-9
    assert -1e-9 < high < 0.02


@pytest.mark.parametrize(("name", "shapes"), TABLE, ids=[name for name, _ in TABLE])
def test_every_family_samples(name, shapes):
    assert_samples(getattr(stats, name)(*shapes), 300 if name in COSTLY_CDF else 4000)


def test_the_sweep_covers_most_of_scipy():
    assert len(dict(distcont).keys() - NO_FORMULA) >= 95


def test_the_sweep_would_notice_a_wrong_shape():
    with pytest.raises(AssertionError, match="do not fit"):
        assert_fits(Sampler(stats.gamma(2.0)).sample(4000, rng=1), stats.gamma(2.2).cdf)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("nct", (0.7, -3.0)),
        ("nct", (60.0, 4.0)),
        ("ncf", (1.0, 300.0, 40.0)),
        ("ncx2", (0.5, 3.0)),
        ("ncx2", (3.0, 0.0)),
        ("genhyperbolic", (-1.5, 1.0, 0.99)),
        ("pearson3", (0.0,)),
        ("irwinhall", (1,)),
        ("irwinhall", (3,)),
    ],
)
def test_formulas_of_our_own_hold_at_other_parameters(name, shapes):
    assert_traces(getattr(stats, name)(*shapes).pdf)


@pytest.mark.parametrize("method", ["pdf", "logpdf", "cdf", "sf", "logcdf", "logsf"])
@pytest.mark.parametrize(
    "frozen",
    [
        stats.norm(1, 2),
        stats.expon(scale=3),
        stats.gamma(2.5),
        stats.beta(2, 3),
        stats.lognorm(0.7),
        stats.t(3.5),
        stats.chi2(4),
        stats.logistic(),
        stats.weibull_min(1.5),
        stats.uniform(0, 2),
        stats.cauchy(),
        stats.laplace(),
        stats.f(4, 7),
        stats.pareto(2.0),
        stats.invgamma(3.0),
        stats.halfnorm(),
        stats.gumbel_r(),
        stats.truncnorm(-1, 2),
    ],
    ids=lambda frozen: frozen.dist.name,
)
def test_continuous_methods(frozen, method):
    assert_traces(getattr(frozen, method), points=POINTS[1:-1])


@pytest.mark.parametrize("method", ["pmf", "logpmf", "cdf", "sf", "logcdf", "logsf"])
@pytest.mark.parametrize(
    "frozen",
    [stats.poisson(3.5), stats.binom(10, 0.3), stats.nbinom(2.5, 0.4), stats.geom(0.2), stats.bernoulli(0.3)],
    ids=lambda frozen: frozen.dist.name,
)
def test_discrete_methods(frozen, method):
    assert_traces(getattr(frozen, method), points=WHOLES, discrete=True)
    assert_traces(getattr(frozen, method))


ROLES = {
    "location": lambda m: stats.norm.logpdf(DATA, m, 2).sum(),
    "scale": lambda s: stats.norm.logpdf(DATA, loc=3, scale=s).sum(),
    "location of a half-line": lambda m: stats.expon.logpdf(DATA, loc=m).sum(),
    "gamma shape": lambda a: stats.gamma.logpdf(DATA, a).sum(),
    "shape by name": lambda df: stats.t.logpdf(x=DATA, df=df, loc=3).sum(),
    "beta shapes": lambda a: stats.beta.pdf(0.3, a, 2 * a),
    "shape that moves the support": lambda c: stats.genpareto.logpdf(DATA, c).sum(),
    "extreme value shape": lambda c: stats.genextreme.logpdf(DATA, c, loc=2).sum(),
    "truncation point": lambda a: stats.truncnorm.pdf(2.0, a, 3.0),
    "concentration": lambda kappa: stats.vonmises.logpdf(DATA, kappa).sum(),
    "weibull shape": lambda c: stats.weibull_min(c, scale=3).logpdf(DATA).sum(),
    "frozen on the variable": lambda m: stats.norm(loc=m, scale=2).pdf(1.0) * stats.norm(m).cdf(0.5),
    "rate": lambda mu: stats.poisson.logpmf(COUNTS, mu).sum(),
    "probability": lambda p: stats.binom.pmf(COUNTS, 20, p).prod(),
    "dispersion": lambda r: stats.nbinom.logpmf(COUNTS, r, r / (r + 4)).sum(),
    "exponent": lambda a: stats.zipf.logpmf(COUNTS + 1, a).sum() + stats.zipfian.logpmf(3, a, 50),
    "data as locations": lambda x: stats.laplace.pdf(x, DATA, 0.5).mean(),
    "data as shapes": lambda x: stats.gamma(DATA, scale=DATA[::-1]).pdf(x).sum(),
    "a list of locations": lambda x: stats.norm.pdf(x, [0, 1], [1, 2]) @ [0.3, 0.7],
    "a list of points": lambda x: stats.norm.logpdf([x, 2 * x]).sum(),
    "data at an open end": lambda a: stats.invgamma.pdf([0.0, 1.0], a).sum(),
    "censoring": lambda s: stats.lognorm.logsf(DATA, s).sum() + stats.poisson.logcdf(3, s),
    "an invalid shape": lambda x: np.nan_to_num(stats.gamma.pdf(x, -1.0), nan=2.0),
    "an undefined argument": lambda x: stats.expon.pdf(np.sqrt(x)),
    "a normal variable's mean": lambda m: stats.Normal(mu=m, sigma=2.0).logpdf(DATA).sum(),
    "a normal variable's width": lambda s: stats.Normal(sigma=s).pdf(1.0),
    "a uniform variable's end": lambda b: stats.Uniform(a=0.0, b=b).pdf(0.5),
    "a binomial variable's probability": lambda p: stats.Binomial(n=20, p=p).logpmf(COUNTS).sum(),
    "a made variable's shape": lambda a: Gamma(a=a).logpdf(DATA).sum(),
    "a variable made inside": lambda x: stats.Normal(mu=1.0, sigma=2.0).pdf(x),
}
Gamma = stats.make_distribution(stats.gamma)


@pytest.mark.parametrize("role", ROLES)
def test_the_variable_in_any_role(role):
    assert_traces(ROLES[role])


def test_a_count_as_the_variable():
    assert_traces(lambda n: stats.binom.pmf(3, n, 0.4) * stats.poisson.pmf(n, 6), points=WHOLES, discrete=True)


class Ramp(stats.rv_continuous):
    def _pdf(self, x, slope):
        return np.where(x < 0.5, slope * x, 1.0) * np.ones(len(x))


class OnlyCdf(stats.rv_continuous):
    def _cdf(self, x):
        return x**2 / (1 + x**2)


class Tilted(type(stats.norm)):
    """Its `_logpdf` is still the normal's."""

    def _pdf(self, x):
        return super()._pdf(x) * (1 + np.tanh(x))


class Halving(stats.rv_discrete):
    def _pmf(self, k):
        return 0.5**k


class Triangle:
    __make_distribution_version__ = "1.16.0"
    parameters = {"top": (0, np.inf)}  # noqa: RUF012
    support = (0, "top")

    def pdf(self, x, top):
        return 2 * x / top**2


HISTOGRAM = stats.rv_histogram(([1, 0, 4, 2], [0, 0.5, 1, 2, 4]), density=False)
LISTED = stats.rv_discrete(values=([-1, 0, 1, 5], [0.1, 0.2, 0.3, 0.4]))
NORMAL = stats.Normal(mu=1.0, sigma=2.0)
OBJECTS = {
    "subclass": Ramp(a=0, b=2)(2.0, scale=2),
    "subclass with a cdf alone": OnlyCdf(a=0),
    "subclass of a family": Tilted(),
    "histogram": HISTOGRAM,
    "frozen histogram": HISTOGRAM(loc=1),
    "standard normal": stats.Normal(),
    "normal": NORMAL,
    "uniform": stats.Uniform(a=0.2, b=2.0),
    "made": Gamma(a=2.5),
    "made without a log form": stats.make_distribution(stats.rice)(b=1.0),
    "made with a formula of ours": stats.make_distribution(stats.ncx2)(df=3.0, nc=1.0),
    "made from a class": stats.make_distribution(Triangle())(top=2.0),
    "shifted and scaled": -2 * Gamma(a=2.5) + 1,
    "truncated": stats.truncate(NORMAL, 0.1, 2.0),
    "exponentiated": stats.exp(NORMAL),
    "folded": abs(NORMAL),
    "order statistic": stats.order_statistic(NORMAL, r=2, n=5),
    "mixture": stats.Mixture([NORMAL, stats.Uniform(a=0.0, b=1.0), Gamma(a=3.0)], weights=[0.5, 0.2, 0.3]),
}
DISCRETE_OBJECTS = {
    "subclass": Halving(a=1),
    "listed": LISTED,
    "frozen listed": LISTED(loc=2),
    "binomial": stats.Binomial(n=10, p=0.3),
    "made": stats.make_distribution(stats.poisson)(mu=3.0),
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_continuous_objects(kind):
    assert_traces(OBJECTS[kind].pdf)
    assert_traces(lambda x: OBJECTS[kind].logpdf(x), points=POINTS[1:-2])


@pytest.mark.parametrize("kind", DISCRETE_OBJECTS)
def test_discrete_objects(kind):
    assert_traces(DISCRETE_OBJECTS[kind].pmf, points=WHOLES, discrete=True)
    assert_traces(DISCRETE_OBJECTS[kind].logpmf, points=np.append(WHOLES, 0.5))


@pytest.mark.parametrize(
    "kind", ["histogram", "made", "shifted and scaled", "truncated", "folded", "order statistic", "mixture"]
)
def test_continuous_objects_sample(kind):
    assert_samples(OBJECTS[kind])


@pytest.mark.parametrize("kind", DISCRETE_OBJECTS)
def test_discrete_objects_sample(kind):
    assert_samples(DISCRETE_OBJECTS[kind])


@pytest.mark.parametrize("kind", ["histogram", "normal", "made", "shifted and scaled", "mixture"])
def test_distribution_functions_of_objects(kind):
    assert_traces(OBJECTS[kind].cdf)


def test_conditions_that_the_domain_settles_leave_no_trace():
    for f in stats.lognorm(0.5).pdf, lambda s: stats.norm.logpdf(DATA, 0, s).sum(), lambda a: stats.gamma.pdf(2.0, a):
        assert not [node for node in walk([assert_traces(f, POSITIVE)]) if node.op.name == "where"]


@pytest.mark.parametrize(
    ("distribution", "sides", "discrete"),
    [
        (stats.beta(2, 3, loc=1, scale=2), (1, 3), False),
        (stats.norm, REAL, False),
        (stats.vonmises(2.0, loc=1), (1 - np.pi, 1 + np.pi), False),
        (stats.poisson(3.0, loc=2), (2, np.inf), True),
        (LISTED, (-1, 5), True),
        (OBJECTS["truncated"], (0.1, 2.0), False),
        (stats.Binomial(n=10, p=0.3), (0, 10), True),
    ],
)
def test_a_distribution_brings_its_domain(distribution, sides, discrete):
    domain = Density.of(distribution, None).domain
    assert (domain.sides, domain.discrete) == ((sides,), discrete)


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (stats.gamma, r"lacks its parameters; call it, as in gamma\(a\)"),
        (stats.gamma(-1.0), r"invalid parameters \(-1.0\)"),
        (stats.norm(scale=0), "invalid parameters"),
        (stats.Normal(sigma=-1.0), "invalid parameters"),
        (stats.norm([0, 1]), r"parameters of shape \(2,\)"),
        (stats.gamma([1, 2, 3]), r"parameters of shape \(3,\)"),
        (stats.rv_discrete(values=([0, 0.5, 1], [0.2, 0.3, 0.5])), "has the value 0.5"),
    ],
)
def test_a_distribution_that_cannot_stand_for_a_density(distribution, message):
    with pytest.raises(HatboxError, match=message):
        Density.of(distribution, None)


@pytest.mark.parametrize("name", ["tukeylambda", "kstwo"])
def test_a_family_without_a_formula_is_named(name):
    with pytest.raises(UnprovableError, match=f"a call of scipy.stats.{name}.pdf"):
        Density.of(getattr(stats, name)(*dict(distcont)[name]), None).trace()


def test_a_multinomial_likelihood_whose_probabilities_sum_to_one_only_in_theory():
    def hardy_weinberg(p):
        return stats.multinomial.pmf([10, 20, 12], 42, [p * p, 2 * p * (1 - p), (1 - p) ** 2])

    assert_fits(Sampler(hardy_weinberg, (0, 1)).sample(50_000, rng=1), stats.beta(41, 45).cdf)
