"""Densities as people in several fields have them, entered in `STYLES`. `SAMPLED` names those to be bounded too."""

import collections
import copy
import dataclasses
import itertools
import logging
import math

import numba
import numpy as np
import pandas as pd
import sympy
from scipy import constants, interpolate, linalg, ndimage, signal, sparse, special, stats
from scipy.spatial import distance
from tracing.styles import DATA, KNOTS, POSITIVE, REAL, TIMES, UNIT, add, on

_rng = np.random.default_rng(1)
FRAME = pd.DataFrame(
    {
        "t": np.linspace(0.1, 10, 30),
        "y": _rng.normal(2, 1, 30),
        "error": _rng.uniform(0.5, 1, 30),
        "failed": _rng.random(30) < 0.7,
        "cases": _rng.poisson(4, 30),
        "site": list("abc") * 10,
    }
)
GAPPY = FRAME.y.where(FRAME.failed)
SAMPLED = [
    "straggling", "dilogarithm", "lookback", "nearest_channel", "metal_mirror", "default_rate", "missing_values",
    "rating_curve", "correlation", "kummer", "smeared",
]  # fmt: skip


# Particle physics


@on((0.28, 1.5))
def flatte(m):
    phase_space = lambda mass: np.emath.sqrt(1 - 4 * mass**2 / m**2)
    return abs(1 / (0.98**2 - m * m - 1j * (0.165 * phase_space(0.1396) + 0.695 * phase_space(0.4937)))) ** 2


@on((0.01, 0.78))
def beta_decay(kinetic):
    energy = 1 + kinetic / 0.511
    p, g = np.sqrt(energy**2 - 1), math.sqrt(1 - (20 * constants.alpha) ** 2)
    eta = 20 * constants.alpha * energy / p
    return p ** (2 * g - 1) * np.exp(np.pi * eta) * abs(special.gamma(complex(g, eta))) ** 2 * (0.78 - kinetic) ** 2


@on((-10, 10))
def double_crystal_ball(x):
    x = np.asarray(x, dtype=float)
    out, left, right = np.empty_like(x), x < -1, x > 2
    core = ~(left | right)
    out[core] = np.exp(-0.5 * x[core] ** 2)
    out[left] = 27 * np.exp(-0.5) * (2 - x[left]) ** -3
    out[right] = 4 * np.exp(-2) * x[right] ** -2
    return out if out.ndim else float(out)


@on((0, 3), log=True)
def smeared(rate):
    return -np.sum((ndimage.gaussian_filter1d(np.exp(-rate * TIMES), 2) - 0.3) ** 2)


add("straggling", lambda loss: stats.landau.pdf(loss, loc=20, scale=2), (10, 100))
add("dilogarithm", lambda x: special.spence(1 - x) / x, (0.05, 1))
add("nearest_channel", lambda e: 1 + np.sin(TIMES)[np.abs(TIMES - e).argmin()], (-1, 11))
add("reweighted", lambda a: np.histogram(DATA, 5, weights=np.exp(-a * DATA**2))[0].prod(), UNIT)
add("farthest_channel", lambda e: 1 + np.argmax((TIMES - e) ** 2), (-1, 11))
add("folded_by_fft", lambda a: np.fft.irfft(np.fft.rfft(np.exp(-a * TIMES[:16])) * np.exp(-TIMES[:9]))[3], (0, 3))
add("folded_directly", lambda a: signal.fftconvolve(TIMES[:5], np.exp(-a * TIMES), mode="same").sum(), (0, 3))


# Astronomy and optics


@on((0.01, 100))
def initial_masses(m):
    try:
        iter(m)
    except TypeError:
        return 25 * m**-0.3 if m < 0.08 else 2 * m**-1.3 if m < 0.5 else m**-2.3
    return np.array([initial_masses(each) for each in m])


@on((0, 2 * np.pi))
def eccentric_orbit(mean_anomaly, e=0.3):
    anomaly = mean_anomaly
    for _ in range(50):
        step = (anomaly - e * np.sin(anomaly) - mean_anomaly) / (1 - e * np.cos(anomaly))
        anomaly -= step
        if abs(step) < 1e-10:
            break
    return 1 / (1 - e * np.cos(anomaly))


@on((0, 1.5))
def metal_mirror(angle, n=1.5 + 0.1j):
    refracted = n * np.cos(np.arcsin(np.sin(angle) / n))
    return abs((np.cos(angle) - refracted) / (np.cos(angle) + refracted)) ** 2


@dataclasses.dataclass
class Field:
    x: float
    y: float

    def __rmul__(self, scale):
        return Field(scale * self.x, scale * self.y)


add("lookback", lambda z: (1 + z) * special.hyp2f1(1 / 3, 1 / 2, 4 / 3, -3 / 7 * (1 + z) ** 3), (0, 3))
add("log_grids", lambda z: np.trapezoid(1 / np.logspace(0, z, 20), np.geomspace(1, 1 + z, 20)), (0.1, 4))
add("evanescent", lambda s: abs(np.arccos(s + 0j) + np.arcsin(s + 0j).imag) ** 2, (-3, 3))
add("outgoing_wave", lambda r: abs(special.hankel1(0, r) + 0.5 * special.hankel2(1, r)) ** 2, (0.1, 10))
add("in_degrees", lambda angle: special.sindg(angle) * special.cosdg(angle) ** 2, (0, 90))
add("scaled_field", lambda amplitude: (amplitude * Field(1.0, 2.0)).y, UNIT)


# Finance and hydrology

RETURNS = pd.Series(DATA[:20] / 2)
RATING = interpolate.interp1d([0, 1, 2, 4], [0, 3, 2, 0.5])


@on([(0.01, 0.5), (0.01, 0.45)], log=True)
def garch(a, b):
    variance = np.zeros(len(RETURNS))
    variance[0] = RETURNS.var()
    for t in range(1, len(RETURNS)):
        variance[t] = 0.3 + a * RETURNS.iloc[t - 1] ** 2 + b * variance[t - 1]
    return -0.5 * np.sum(np.log(variance) + RETURNS**2 / variance)


@on([(0.01, 0.99)] * 2)
def gaussian_copula(u, v):
    z = stats.norm.ppf([u, v])
    return stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]).pdf(z) / np.prod(stats.norm.pdf(z))


@on((-1, 5))
def rating_curve(stage):
    try:
        return float(RATING(stage))
    except ValueError:
        logging.getLogger(__name__).debug("%s is off the table", stage)
        return 0.0


add("default_rate", lambda p: np.exp(stats.norm.ppf(p) ** 2 / 2 - 2 * (stats.norm.ppf(p) + 2) ** 2), (0.001, 0.9))
add("return_level", lambda p: stats.gumbel_r(3, 2).isf(p) ** 2, (0.01, 0.99))
add("percentiles", lambda a: np.percentile([a, 1, 2, 3 * a], [30, 100]).sum() + np.ptp([a, 1]), (0, 3))
add("spline_of_a_model", lambda a: interpolate.CubicSpline(KNOTS, np.exp(-a * KNOTS))([0.3, 2.2]).sum(), UNIT)
add("stored_volume", lambda h: interpolate.CubicSpline(KNOTS, 1 + KNOTS**2).integrate(0.1, h), (0, 6))
add("smoothed_volume", lambda h: interpolate.UnivariateSpline(KNOTS, 1 + KNOTS**2).integral(-1, h), (0, 6))
add("fitted_polynomial", np.poly1d(np.polyfit(KNOTS, 1 + KNOTS**2, 2)), (0, 2))
add("table_of_a_model", lambda a: interpolate.interp1d(KNOTS, np.exp(-a * KNOTS))(0.7), UNIT)


# Reliability, epidemiology and ecology, from data frames


@on([(0.3, 5), (0.5, 10)], log=True)
def censored_lifetimes(shape, scale):
    failures, survivors = FRAME[FRAME.failed], FRAME.loc[~FRAME["failed"], "t"]
    law = stats.weibull_min(shape, scale=scale)
    return law.logpdf(failures.t).sum() + law.logsf(survivors).sum()


@on((0.5, 3), log=True)
def renewal(reproduction):
    expected = np.convolve(reproduction * FRAME.cases.to_numpy(), stats.gamma(2).pdf(np.arange(1, 8)))[:30] + 0.1
    return np.sum(stats.nbinom.logpmf(FRAME.cases, 5, 5 / (5 + expected)))


@on(REAL, log=True)
def totals_by_group(mean):
    totals = np.zeros(20)
    np.add.at(totals, FRAME.cases.values, FRAME.y.values - mean)
    return -totals @ totals - np.bincount(FRAME.cases, weights=FRAME.y * mean)[3]


@on(REAL, log=True)
def edits_a_column(slope):
    residuals = (FRAME.y - slope * FRAME.t)[FRAME.failed]
    residuals[residuals.index[2]] = 0.0
    residuals.iloc[4] = slope
    residuals *= FRAME.error[FRAME.failed]
    return -residuals.abs().sum() - residuals[residuals.index[-1]] ** 2 - residuals.iloc[1] ** 2


add("chained_methods", lambda m: -FRAME.y.sub(m).div(FRAME.error).pow(2).clip(upper=9).sum(), REAL, log=True)
add(
    "sample_variance", lambda m: -(FRAME.y * m).var() - np.std(FRAME.y * m) - (FRAME.y * m).values.var(), REAL, log=True
)
add("missing_values", lambda m: -((GAPPY - m) ** 2).sum() - np.mean(np.abs(GAPPY - m)), (0, 4), log=True)
add("aligned_by_label", lambda m: -(((FRAME.y[::-1] * m - FRAME.t).values * TIMES[:30]).sum() ** 2), UNIT, log=True)
add("applied", lambda m: (FRAME.y - m).where(FRAME.failed, 0).apply(lambda r: -math.cosh(r)).sum(), UNIT, log=True)
add("by_site", lambda m: sum(-((rows.y - m) ** 2).sum() for _, rows in FRAME.groupby("site")), REAL, log=True)
add("design_frame", lambda b: -((FRAME.y - FRAME[["t", "error"]] @ b) ** 2).sum(), [REAL] * 2, log=True)
add("dispersal", lambda x, y: np.exp(-distance.cdist([[x, y]], FRAME[["t", "y"]].values)).sum(), [(0, 10), (0, 4)])
add("crowding", lambda v: distance.pdist(v.reshape(3, 2), "sqeuclidean").prod(), [UNIT] * 6)


# Bayesian models

PRIORS = collections.OrderedDict(mean=stats.norm(0, 5), spread=stats.halfcauchy(scale=2))
_t = sympy.symbols("t", positive=True)
_ramp = sympy.Piecewise((_t**2, _t < 1), (sympy.exp(1 - _t), True))


@on([(-1.5, 1.5), (0.5, 3)], log=True)
def rejects_bad_covariances(covariance, variance):
    try:
        factor = np.linalg.cholesky([[variance, covariance], [covariance, 1.0]])
    except np.linalg.LinAlgError:
        return -np.inf
    z = linalg.solve_triangular(factor, DATA.reshape(2, -1), lower=True)
    return -0.5 * (z**2).sum() - 30 * np.log(np.diag(factor)).sum()


@on([(-5, 5), (0.1, 8)], log=True)
def dict_of_priors(theta):
    values = copy.deepcopy(dict(zip(PRIORS, theta, strict=True)))
    prior = sum(PRIORS[name].logpdf(value) for name, value in values.items())
    return -math.inf if math.isinf(prior) else prior + stats.norm(*values.values()).logpdf(DATA).sum()


@numba.vectorize(["float64(float64, float64)"])
def check_loss(residual, weight):
    return weight * residual if residual > 0 else -residual


class Model:
    """Its parameters are attributes, kept in a dict."""

    def __init__(self):
        super().__setattr__("parameters", {"rate": 2.0})

    def __getattr__(self, name):
        if name not in self.__dict__.get("parameters", ()):
            raise AttributeError(name)
        return self.parameters[name]

    def __setattr__(self, name, value):
        self.parameters[name] = abs(value)

    def likelihood(self):
        return math.exp(-self.rate)


MODEL = Model()
PRECISION = sparse.csr_array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 2]])


@on((-2, 2))
def sets_parameters(rate):
    other = copy.deepcopy(MODEL)
    MODEL.rate, other.rate = rate, 2 * rate
    logging.getLogger(__name__).debug("rate = %.3f" % rate)  # noqa: UP031
    return MODEL.likelihood() + other.likelihood() + sum(dataclasses.astuple(Field(rate, 3.0)))


@on([UNIT] * 3)
def sorts_its_cut_points(cuts):
    ordered = cuts.copy()
    ordered.sort()
    return ordered[1] + cuts.argsort()[0]


add("markov_field", lambda v: -v @ PRECISION @ v - np.sum((PRECISION @ v) ** 2), [REAL] * 3, log=True)
add(
    "spins", lambda *s: math.exp(sum((a ^ b) + (a | b) for a, b in itertools.pairwise(s))), [(0, 1)] * 20, discrete=True
)
add("by_keyword", lambda s: stats.lognorm(s=s, scale=2).logpdf(x=abs(DATA)).sum(), (0.5, 3), log=True)
add("correlation", lambda r: (1 - r * r) ** 4 * special.hyp2f1(0.5, 0.5, 11.5, (1 + 0.6 * r) / 2), (-1, 1))
add("kummer", lambda x: np.exp(-x * x) * special.hyp1f1(1.5, 3, x), (-4, 5))
add("noncentral", lambda x: np.exp(-x) * special.hyp0f1(2.5, x), POSITIVE)
add("quantile_regression", lambda m: -check_loss(DATA[:9] - m, 2.0).sum(), REAL, log=True)
add("lambdified", sympy.lambdify(_t, _ramp * sympy.erfc(_t / 3) * sympy.Max(_t, 0.5) * sympy.besselk(1, _t)), (0, 9))
add("lambdified_for_math", sympy.lambdify(_t, sympy.diff(sympy.tanh(_t) ** 3) + _ramp, "math", cse=True), (0, 5))
add("evaluated", lambda x: eval("np.exp(-x**2)"), REAL)
