"""Densities in the styles in which people write them. Each is entered in `STYLES` with its domain."""

import abc
import bisect
import cmath
import collections
import contextlib
import dataclasses
import enum
import functools
import itertools
import math
import operator
import statistics
import types
import warnings
from fractions import Fraction
from math import cos, exp, log, pi, sqrt
from typing import NamedTuple

import numba
import numpy as np
from numpy.polynomial import Chebyshev, Legendre, Polynomial
from scipy import constants, integrate, interpolate, linalg, special, stats
from scipy.spatial import distance

inf = math.inf
REAL, POSITIVE, UNIT = (-inf, inf), (0, inf), (0, 1)
STYLES = {}
_rng = np.random.default_rng(0)
DATA = _rng.normal(1.0, 2.0, 60)
TIMES = np.linspace(0, 10, 40)
COUNTS = _rng.poisson(20 * np.exp(-0.3 * TIMES) + 1)
KNOTS = np.array([0.0, 0.5, 1.2, 2.0, 3.5, 4.0, 5.0])
HEIGHTS = np.array([0.2, 1.0, 2.5, 2.0, 0.9, 0.7, 0.0])
COV = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 0.5]])
DESIGN = _rng.normal(size=(50, 3))
RESPONSE = DESIGN @ [1.0, -0.5, 0.2] + _rng.normal(size=50)
IMAGE = _rng.exponential(size=(12, 17))
AXES = np.linspace(0, 1, 12), np.linspace(0, 2, 17)


def add(name, f, domain, **options):
    assert name not in STYLES
    STYLES[name] = f, domain, options


def on(domain, **options):
    return lambda f: add(f.__name__, f, domain, **options) or f


# Classes


@dataclasses.dataclass(frozen=True)
class Sersic:
    radius: float
    index: float = 4.0

    @property
    def b(self):
        return 2 * self.index - 1 / 3

    def brightness(self, r):
        return math.exp(-self.b * ((r / self.radius) ** (1 / self.index) - 1))

    def __call__(self, r):
        return 2 * math.pi * r * self.brightness(r)


class Shape(abc.ABC):
    def pdf(self, x):
        return self._shape(x) / self.norm

    @functools.cached_property
    def norm(self):
        return integrate.quad(self._shape, 0, 5)[0]

    @abc.abstractmethod
    def _shape(self, x):
        return math.exp(-x)

    def __add__(self, other):
        return Sum([self, other])


class Argus(Shape):
    END = 5.0

    def _shape(self, x):
        return super()._shape(x) * x * self.root(1 - (x / Argus.END) ** 2)

    @staticmethod
    def root(z):
        return math.sqrt(z) if z > 0 else 0.0


class Sum(Shape):
    def __init__(self, parts):
        super().__init__()
        self.parts = parts

    def _shape(self, x):
        return sum(part.pdf(x) for part in self.parts)


@dataclasses.dataclass(slots=True)
class Gaussian:
    mean: float
    width: float

    def __post_init__(self):
        if self.width <= 0:
            raise ValueError("the width must be positive")

    @classmethod
    def unit(cls, mean):
        return cls(mean, 1.0)

    def logpdf(self, x):
        return -0.5 * ((x - self.mean) / self.width) ** 2 - math.log(self.width)


class Line(NamedTuple):
    centre: float
    width: float

    def profile(self, x):
        return math.exp(-abs(x - self.centre) / self.width)


class Statistics(enum.Enum):
    BOSE = -1
    FERMI = 1

    def occupancy(self, x):
        return 1 / (math.exp(x) + self.value)


class Stateful:
    def __init__(self):
        self.calls, self._scale, self.history = 0, None, []

    def set(self, rate):
        self.rate = rate

    def __call__(self, rate):
        self.calls += 1
        self.history.append(rate)
        if self._scale is None:
            self._scale = math.log(2)
        self.set(rate)
        return self._scale * math.exp(-self.rate)


class Vector:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __sub__(self, other):
        return Vector(self.x - other.x, self.y - other.y)

    def __abs__(self):
        return math.hypot(self.x, self.y)


@dataclasses.dataclass
class Options:
    mean: float = 1.0
    width: float = 2.0


OPTIONS = Options()
LINES = [Line(1.0, 0.2), Line(2.5, 0.1)]
SETTINGS = types.SimpleNamespace(temperature=2.0, weight=math.cosh)
add("dataclass", Sersic(2.0), POSITIVE)
add("inheritance", Argus().pdf, (0, 5))
add("overloaded_sum", (Argus() + Argus()).pdf, (0, 5))
add("made_inside", lambda m, s: np.sum(Gaussian(m, s).logpdf(DATA)), [REAL, (0.1, 10)], log=True)
add("classmethod", lambda m: Gaussian.unit(m).logpdf(0.3), REAL, log=True)
add("frozen_inside", lambda r: Sersic(r, 2.0).brightness(1.0), (0.1, 3))
add("named_tuples", lambda x: sum(line.profile(x) for line in LINES), (0, 4))
add("named_tuple_inside", lambda x: Line(x, 0.5).profile(1.0), (0, 4))
add("enum", lambda x: x**2 * Statistics.FERMI.occupancy(x), POSITIVE)
add("counts_its_calls", Stateful(), POSITIVE)
add("attributes", lambda x: (lambda mean, width: exp(-x * width / mean))(**vars(OPTIONS)), POSITIVE)
add("passed_to_quad", lambda x: x / integrate.quad(Sersic(1.0), 0, 1)[0], UNIT)
add("vector_class", lambda x, y: exp(-abs(Vector(x, y) - Vector(1, 2))), [REAL] * 2)
add("namespace", lambda x: 1 / SETTINGS.weight(x / SETTINGS.temperature), REAL)


# Decorators, caches and compilers


def scaled(factor):
    def decorate(f):
        @functools.wraps(f)
        def wrapper(*args, **kwargs):
            return factor * f(*args, **kwargs)

        return wrapper

    return decorate


@on(POSITIVE)
@scaled(3.0)
@np.errstate(over="ignore")
def decorated(x):
    return x * math.exp(-x)


@functools.cache
def normalisation(power):
    return integrate.quad(lambda t: t**power * math.exp(-t), 0, inf)[0]


@on(POSITIVE)
@functools.lru_cache(maxsize=128)
def cached(x):
    return x**2.5 * math.exp(-x) / normalisation(2.5)


MEMO = {}


@on(UNIT)
def memoised(x):
    if x not in MEMO:
        MEMO[x] = 1 + math.sin(5 * x) ** 2
    return MEMO[x]


@on(REAL)
@numba.njit
def jitted(x):
    total = 0.0
    for i in numba.prange(3):
        total += math.exp(-((x - i) ** 2))
    return total


@on(UNIT)
@numba.vectorize
def numba_ufunc(x):
    return x if x < 0.5 else math.sqrt(1 - x)


@on((-1, 3))
@np.vectorize
def vectorised(x):
    if x < 0:
        return 0.0
    return math.exp(-x)


@on(UNIT)
@functools.singledispatch
def dispatched(x):
    return math.cos(x)


add("vectorised_inside", lambda x: np.vectorize(lambda t, a: t if t < a else a)(x, 0.5), UNIT)
add("bare_ufunc", np.cos, UNIT)
add("bare_math", math.exp, UNIT)
add("reduce", lambda x: functools.reduce(operator.mul, map(math.cos, (x / 2**n for n in range(1, 6)))), UNIT)


# Plain Python


@on(POSITIVE)
def local_imports(v):
    import math as m
    from math import exp

    import numpy
    import scipy.special
    from scipy.constants import k

    return v**2 * exp(-m.pow(v, 2) * k / constants.k) * numpy.sqrt(2) * scipy.special.expit(v)


@on((0, 3))
def series(x):
    def terms():
        for n in itertools.count(1):
            yield exp(-(n**2) * (x + 0.1))

    return math.fsum(itertools.islice(terms(), 12))


def hermite(n, x):
    return 1 if n == 0 else 2 * x if n == 1 else 2 * x * hermite(n - 1, x) - 2 * (n - 1) * hermite(n - 2, x)


@on((0, 10))
def folded(x):
    while x > 1:
        x -= 1
    return x * (1 - x)


@on((-1, 2))
def catches_domain_error(x):
    try:
        return math.sqrt(x)
    except ValueError:
        return 0.1


@on(POSITIVE)
def catches_overflow(x):
    try:
        return x**3 / (math.exp(x) - 1)
    except (OverflowError, ZeroDivisionError):
        return 0.0


@on(UNIT)
def checks_its_argument(x):
    assert np.all(x >= 0), "negative"
    if not isinstance(x, (int, float, np.ndarray)):
        raise TypeError(f"not a number: {x!r}")
    if not 0 <= x <= 1:
        raise ValueError(f"{x:.3f} is out of range")
    with warnings.catch_warnings(), contextlib.suppress(KeyError):
        warnings.simplefilter("ignore")
        return float(x) ** Fraction(1, 2)


@on((0, 3))
def scalar_or_array(x):
    scalar = np.isscalar(x)
    x = np.atleast_1d(x).astype(np.float64)
    out = np.zeros(x.shape)
    good = x > 1
    if good.any():
        out[good] = np.exp(-x[good])
    out[~good] = x[~good] / np.e
    return out[0] if scalar else out


@on((0, 3))
def recurses_on_sequences(x):
    if hasattr(x, "__len__") or isinstance(x, collections.abc.Iterable):
        return [recurses_on_sequences(each) for each in x]
    return exp(-x) if type(x) in (float, np.float64) else 0.0


@on((0, 4))
def matched(x):
    match int(x):
        case 0:
            return x
        case 1 | 2:
            return 1.0
        case _:
            return 4 - x


@on((0, 5))
def scans_bins(x):
    value = 0
    for i in range(len(KNOTS) - 1):
        if KNOTS[i] <= x < KNOTS[i + 1]:
            value = HEIGHTS[i]
    return value


@on((-5, 5), log=True)
def huber_loop(mu):
    total = 0
    for y in DATA:
        r = abs(y - mu)
        if r < 1.345:
            total -= r * r / 2
        else:
            total -= 1.345 * (r - 1.345 / 2)
    return total


def biweight(r):
    if abs(r) > 3:
        return 1.5
    return 1.5 * (1 - (1 - (r / 3) ** 2) ** 3)


@on([(-5, 5), (0.5, 5)], log=True)
def censored_loop(mu, sigma):
    terms, outliers = [], 0
    for y in DATA[:30]:
        if sigma <= 0:
            return -inf
        z = (y - mu) / sigma
        if abs(z) > 4:
            outliers += 1
            terms.append(-8.0)
        else:
            terms.append(-z * z / 2)
    return sum(terms) - 0.1 * outliers - 30 * log(sigma)


@on((-3, 3), log=True)
def skips_in_a_loop(mu):
    total = np.zeros(len(DATA))
    for i, y in enumerate(DATA):
        if (y - mu) ** 2 > 9:
            continue
        total[i] = 9 - (y - mu) ** 2
    return total.sum() / 100


add("recursion", lambda x: hermite(5, x) ** 2 * exp(-x * x), REAL)
add("branching_helper", lambda mu: -sum(biweight(y - mu) for y in DATA), (-5, 5), log=True)
add("conditional_terms", lambda q: -sum([0.3 * (y - q) if y > q else 0.7 * (q - y) for y in DATA]), REAL, log=True)
add("filtered_terms", lambda x: 1 + sum(1 for y in DATA if y < x), (-5, 5))
add("bisect", lambda x: HEIGHTS[bisect.bisect_right(list(KNOTS), x) - 1], (0, 5))
add("literal_table", lambda x: [0.1, 0.5, 0.3, 0.1, 0.0][int(x)], (0, 4))
add("and_or", lambda x: (x > 0.2 and x < 0.7 and 2.0) or 0.5, UNIT)
add("sorted", lambda x, y: sorted([x, y, 0.5])[1], [UNIT] * 2)
add("min_by_key", lambda x: exp(-abs(x - min([0, 1, 3], key=lambda c: abs(x - c)))), (-1, 4))
add("all_and_any", lambda *x: 1.0 if all(t > 0.1 for t in x) and any(t > 0.6 for t in x) else 0.0, [UNIT] * 3)
add("divmod_round", lambda x: divmod(x, 0.3)[1] + round(x, 1) + pow(x, 2) + math.log(1 + x, 3), UNIT)
add("normal_dist", statistics.NormalDist(1, 2).pdf, REAL)
add("normal_cdf", lambda x: exp(-x * x) * statistics.NormalDist().cdf(3 * x), REAL)
add("math_special", lambda x: math.erfc(x) * math.gamma(1 + x) / exp(math.lgamma(2 + x)), (0, 5))
add(
    "cmath",
    lambda t: abs(1 + 0.5 * cmath.exp(1j * t) + complex(cos(t), 0.2) ** 2 / cmath.sqrt(2 + 1j * t)) ** 2,
    (0, pi),
)


# NumPy


@on((0.1, 5))
def in_place(x):
    y = np.array(x, dtype=float, ndmin=1)
    y **= 2
    y *= -0.5
    np.exp(y, out=y)
    y += np.divide(1, x, out=np.zeros_like(y), where=x > 1)
    return y.item()


@on((-3, 3))
def accumulates(x):
    total = np.zeros(np.shape(x))
    for centre in DATA[:4]:
        total += np.exp(-((x - centre) ** 2))
    return total


@on((0, 2))
def loops_over_its_argument(xs):
    out = np.empty(len(xs))
    for i, x in enumerate(xs):
        out[i] = x if x < 1 else 2 - x
    return out


@on((-2, 2))
def cleans_up(x):
    with np.errstate(invalid="ignore"):
        y = np.sqrt(1 - np.asarray([x]) ** 2)
    y[np.isnan(y)] = 0.05
    return y + np.nan_to_num(np.log(x + 1)) ** 2 + np.fmax(np.arccos(x), 0.1) + (np.sqrt(x) > 1)


@on((0, 2))
def indexes_by_where(x):
    x = np.atleast_1d(x)
    y = np.ones(x.size)
    y[np.where(x > 1)] = x[np.where(x > 1)[0]] ** -2
    y[x < 0.5] *= 3
    return np.squeeze(y)


@on((0, 5))
def folds_in_a_resolution(x):
    grid = np.linspace(0, 5, 400)
    return np.trapezoid(np.exp(-grid) * np.exp(-0.5 * ((x - grid) / 0.3) ** 2), grid)


@on((0.01, 3))
def comoving_volume(z):
    zs = np.linspace(0, z, 101)
    return integrate.simpson(1 / np.sqrt(0.3 * (1 + zs) ** 3 + 0.7), x=zs) ** 2


@on((0.01, 3))
def gauss_legendre(z):
    nodes, weights = np.polynomial.legendre.leggauss(16)
    return z / 2 * weights.dot(np.exp(-((z * (nodes + 1) / 2) ** 2))) + integrate.fixed_quad(np.cos, 0, z / 3)[0]


@on((-3, 3))
def seeded_inside(x):
    return np.mean(np.exp(-((x - np.random.default_rng(1).normal(size=30)) ** 2)))


@on((-1, 1))
def grating(s):
    return np.abs(np.exp(2j * np.pi * 3 * np.arange(12) * s).sum()) ** 2 * np.sinc(s) ** 2


@on((0.1, 4))
def transfer_matrix(k):
    step = np.array([[np.cos(k), 1j * np.sin(k) / 1.5], [1.5j * np.sin(k), np.cos(k)]])
    total = np.linalg.matrix_power(step, 2) @ np.diag([np.exp(1j * k), np.exp(-1j * k)])
    return 1 / (1 + abs(total[0, 1]) ** 2 + np.trace(total).real ** 2)


add("select", lambda x: np.select([x < 1, x < 2], [x, 1.0], default=np.exp(2 - x)), POSITIVE)
add("heaviside", lambda x: np.heaviside(x - 1, 0.5) * np.exp2(-x) + np.sign(x) * np.cbrt(x) / np.cosh(x), POSITIVE)
add("astype", lambda x: (np.asarray(x) > 0.3).astype(int) + np.float32(0.5) * np.float64(x), UNIT)
add("polynomial_class", Polynomial([1.0, 0.2, 0.5], domain=[0, 4]), (0, 4))
add("chebyshev_fit", Chebyshev.fit(KNOTS, HEIGHTS + 1, 3), (0, 5))
add("legendre_inside", lambda c: (Legendre([1, 0.3, 0.4]) * Legendre([2, 1]))(c), (-1, 1))
add("legval", lambda t: np.polynomial.legendre.legval(np.cos(t), [1, 0.3, 0.4]) * np.sin(t), (0, pi))
add("poly1d", lambda x: np.poly1d([1, -2, 3]).deriv()(x) ** 2 + np.polynomial.polynomial.polyval(x, [1, 2]), UNIT)
add("broadcast_mixture", lambda x: np.exp(-((np.atleast_1d(x)[:, None] - DATA[None, :]) ** 2)).mean(axis=1), REAL)
add("outer", lambda x: np.exp(-np.abs(np.subtract.outer(x, DATA))).sum(-1), REAL)
add("logaddexp_reduce", lambda x: np.logaddexp.reduce(-((x - DATA) ** 2)), REAL, log=True)
add("masked_sum", lambda x: -np.sum((DATA[x < DATA] - x) ** 2) - np.count_nonzero(x > DATA), (-3, 3), log=True)
add("masked_length", lambda x: 1 + len(DATA[x > DATA]), (-3, 3))
add("nearest_point", lambda x: np.exp(-np.min(np.abs(x - DATA))), (-8, 8))
add("nearest_bin", lambda x: HEIGHTS[np.argmin(np.abs(KNOTS - x))], (0, 5))
add("digitize", lambda x: np.append(HEIGHTS, 0)[np.digitize(x, KNOTS)], (-1, 6))
add("regular_bins", lambda x: COUNTS[min(int(x * 4), 39)], (0, 10))
add("log_interp", lambda x: 10 ** np.interp(np.log10(x), KNOTS, HEIGHTS, left=-inf, right=-1), (0.5, 1e6))
add("periodic_interp", lambda x: np.interp(x, KNOTS[:-1], HEIGHTS[:-1], period=5), (-7, 9))
add("autoregression", lambda r: -0.5 * np.var(DATA[1:] - r * DATA[:-1]) * 59, (-1, 1), log=True)
add("differences", lambda r: np.sum(np.log(-np.diff(np.exp(-r * TIMES)))), (0.01, 2), log=True)
add(
    "angles",
    lambda x, y: np.cos(np.arctan2(y, x) / 2) * np.exp(-np.hypot(x, y)) + np.angle(x + 1j * y) ** 2,
    [(-2, 2)] * 2,
)
add("stick_breaking", lambda v: np.sum(np.log(v * np.r_[1, np.cumprod(1 - v)[:-1]])), [UNIT] * 3, log=True)
add("ordered", lambda v: float(np.all(np.diff(v) > 0)) + np.sort(v)[0] + np.median(v), [UNIT] * 3)


@on((0, 5))
def interpolates_by_hand(x):
    i = np.clip(KNOTS.searchsorted(x) - 1, 0, len(KNOTS) - 2)
    return HEIGHTS[i] + (x - KNOTS[i]) * (HEIGHTS[i + 1] - HEIGHTS[i]) / (KNOTS[i + 1] - KNOTS[i])


@on((0, 6))
def interpolates_evenly(x):
    i = min(int(x), 5)
    return HEIGHTS[i] * (i + 1 - x) / (KNOTS[i + 1] - KNOTS[i]) + HEIGHTS[i + 1] * (x - i)


@on((-3, 3))
def masks_a_scalar(x):
    x = np.asarray(x)
    y = np.zeros(x.shape)
    y[x > 0] = np.sqrt(x[x > 0])
    return y


@on(REAL, log=True)
def masks_the_data(m):
    terms, residuals, high = np.zeros(len(DATA)), DATA - m, DATA > 1
    terms[high] = -(residuals[high] ** 2)
    terms[~high] = -abs(residuals[~high])
    terms[abs(residuals) > 3] = -9
    return np.concatenate([terms, [-m * m]]).sum()


SCRATCH = np.zeros(3)


@on(UNIT)
def reuses_a_buffer(x):
    SCRATCH[:] = [x, 1, 2]
    np.exp(SCRATCH, out=SCRATCH)
    knots = KNOTS * 2
    knots[0] = x
    return SCRATCH.sum() + knots @ knots


@on(UNIT)
def writes_through_views(x):
    y = np.zeros((3, 40))
    for i, row in enumerate(y):
        row[:] = x * i * TIMES
    middle = y[1, 5:20]
    middle += x
    y[0][3] = x
    return 1 + y.sum()


add("replaced_field", lambda x: dataclasses.replace(Sersic(1.0), radius=1 + x).brightness(1.0), UNIT)
add("stretched_table", lambda a: np.interp(1.0, KNOTS * (1 + a), HEIGHTS), UNIT)
add("meshgrid", lambda x: np.exp(-sum(g**2 for g in np.meshgrid(np.atleast_1d(x), KNOTS))).sum(), UNIT)
add("change_point", lambda t: 0.01 * np.sum(COUNTS[: int(t)]) + 0.01 * COUNTS[t < TIMES].mean(), (0, 9), log=True)
add("cumulative", lambda a: integrate.cumulative_trapezoid(np.exp(-a * TIMES), TIMES)[-1] + np.i0(a), UNIT)
add("array_namespace", lambda x: x.__array_namespace__().exp(x) + np.kron([x, x**0], [x**0, x]).sum(), UNIT)
add("truth_sums", lambda x: ((x > 1) + (x > 2)) + 3 * ((sqrt(x) > 1) + (float(x) > 2)), (0, 3))
add("decades_of_a_floor", lambda x: np.floor(np.log10(np.floor(x))) + np.round(np.floor(x) / 2) % 2, (998, 1003))


# Vectors and matrices


def log_prior(theta):
    return 0.0 if 0 < theta[0] < 100 and 0 < theta[1] < 2 else -np.inf


@on([(-10, 110), (-1, 3)], log=True)
def prior_times_likelihood(theta):
    lp = log_prior(theta)
    if not np.isfinite(lp):
        return -np.inf
    amplitude, rate = theta
    model = amplitude * np.exp(-rate * TIMES) + 1
    return lp + np.sum(COUNTS * np.log(model) - model - special.gammaln(COUNTS + 1))


@on([(-1, 2)] * 2, log=True)
def infinite_prior(theta):
    lp = np.where((theta > 0).all(), -theta.sum(), -np.inf)
    return -np.inf if lp == -np.inf or np.isinf(lp) else lp + np.log(theta).sum()


@on([REAL] * 3, log=True)
def batched(x):
    return -0.5 * np.einsum("ni,ij,nj->n", x, np.linalg.inv(COV), x) - x[:, 0] ** 4


@on([(-0.9, 0.9), (0.5, 3)], log=True)
def unknown_covariance(rho, s):
    cov = np.eye(2) * s**2
    cov[0, 1] = cov[1, 0] = rho * s**2
    sign, logdet = np.linalg.slogdet(cov)
    points = DATA.reshape(-1, 2)
    return -0.5 * sign * (30 * logdet + np.sum(points @ np.linalg.inv(cov) * points))


@on([(0.3, 3), (0.1, 2)], log=True)
def gaussian_process(length, noise):
    t, y = TIMES[:8], DATA[:8]
    kernel = np.exp(-0.5 * np.subtract.outer(t, t) ** 2 / length**2) + noise**2 * np.identity(8)
    factor = linalg.cho_factor(kernel, lower=True)
    return -0.5 * y @ linalg.cho_solve(factor, y) - np.log(np.diag(factor[0])).sum()


@on([(-2, 2)] * 4, log=True)
def particles(x):
    positions = x.reshape(2, 2)
    separation = positions[:, None, :] - positions[None, :, :]
    r = np.sqrt((separation**2).sum(axis=-1))[np.triu_indices(2, k=1)]
    return -np.sum(1 / (r + 0.1)) - np.sum(positions**2)


@on([REAL] * 3, log=True)
def softmax_regression(w):
    scores = np.column_stack([DESIGN @ w, -DESIGN @ w[::-1], np.zeros(50)])
    return special.log_softmax(scores, axis=1)[np.arange(50), np.arange(50) % 3].sum() - w @ w


add(
    "regression", lambda b: -0.5 * np.linalg.norm(RESPONSE - DESIGN.dot(b)) ** 2 - np.abs(b).sum(), [REAL] * 3, log=True
)
add("list_of_arguments", lambda a, b, c: -np.sum((RESPONSE - DESIGN @ [a, b, c]) ** 2), [REAL] * 3, log=True)
add("rosenbrock", lambda x: -sum(5 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2), [REAL] * 4, log=True)
add("lattice", lambda p: -np.sum((p - np.roll(p, 1)) ** 2 + p**4), [REAL] * 10, log=True)
add("columns", lambda x: np.exp(-(x[..., 0] ** 2) - np.abs(x[..., 1])), [REAL] * 2)
add(
    "triangular",
    lambda x: -np.sum(linalg.solve_triangular(np.linalg.cholesky(COV), x, lower=True) ** 2),
    [REAL] * 3,
    log=True,
)
add("cross", lambda v: np.exp(-np.inner(v, v)) * (np.cross(v, [0, 0, 1]) ** 2).sum(), [REAL] * 3)
add("determinant", lambda v: np.linalg.det(np.vander(v)) ** 2 * np.exp(-np.vdot(v, v)), [REAL] * 3)
add(
    "mahalanobis",
    lambda v: -distance.mahalanobis(v, np.ones(3), COV) - distance.euclidean(v, [0, 0, 0]),
    [REAL] * 3,
    log=True,
)
add("normal_mean", lambda m: stats.multivariate_normal(m, COV).logpdf(DESIGN).sum(), [REAL] * 3, log=True)
add("normal_call", lambda x: stats.multivariate_normal.pdf(x, mean=[0, 1], cov=[1, 2]), [REAL] * 2)
add("normal_object", stats.multivariate_normal(np.zeros(3), COV), None)
add("student_object", stats.multivariate_t([0, 1, 0], COV, df=4), None)
add("dirichlet", lambda a, b: stats.dirichlet.pdf([a, b, 1 - a - b], [2, 3, 4]) if a + b < 1 else 0, [UNIT] * 2)
add("kde_2d", stats.gaussian_kde(DESIGN[:, :2].T, weights=np.arange(1, 51)).logpdf, [(-3, 3)] * 2, log=True)


# Splines and grids

for kind in "linear", "nearest", "previous", "next", "zero", "quadratic", "cubic":
    add(
        f"interp1d_{kind}",
        interpolate.interp1d(KNOTS, HEIGHTS + 1, kind, bounds_error=False, fill_value=(0, 1)),
        (-1, 6),
    )
for method in "linear", "nearest", "cubic":
    add(f"grid_{method}", interpolate.RegularGridInterpolator(AXES, IMAGE + 3, method), [UNIT, (0, 2)])
TCK = interpolate.splrep(KNOTS, HEIGHTS + 1)
SURFACE = interpolate.RectBivariateSpline(*AXES, IMAGE + 3)
add("interp1d_inside", lambda x: interpolate.interp1d(KNOTS, HEIGHTS + 1, fill_value="extrapolate")(x), (0, 6))
add("pchip", interpolate.PchipInterpolator(KNOTS, HEIGHTS), (0, 5))
add("pchip_slope", interpolate.PchipInterpolator(KNOTS, np.cumsum(HEIGHTS)).derivative(), (0, 5))
add("akima", interpolate.Akima1DInterpolator(KNOTS, HEIGHTS + 1), (0, 5))
add("periodic_spline", interpolate.CubicSpline(KNOTS, [1, 2, 3, 2, 2, 1.5, 1], bc_type="periodic"), (-7, 12))
add("b_spline", interpolate.make_interp_spline(KNOTS, HEIGHTS + 1, k=5), (0, 4))
add("univariate_spline", interpolate.UnivariateSpline(KNOTS, HEIGHTS + 1, s=0.1, ext="zeros"), (-1, 6))
add("splev", lambda x: interpolate.splev(x, TCK, der=1) ** 2, (0, 5))
add("bivariate_spline", lambda x, y: SURFACE(x, y)[0, 0] + SURFACE.ev(x, y), [(-0.1, 1), (0, 2)])
add("interpn", lambda x, y: interpolate.interpn(AXES, IMAGE, [x, y]), [UNIT, (0, 2)])
add("pixels", lambda x, y: IMAGE[int(y), int(x)], [(0, 17), (0, 12)])
add("pixels_in_turn", lambda x, y: IMAGE[math.floor(y)][math.floor(x)], [(0, 17), (0, 12)])


# Special functions

add("hermite_object", lambda x: special.hermite(4)(x) ** 2 * np.exp(-x * x), REAL)
add("fresnel", lambda x: sum((part + 0.5) ** 2 for part in special.fresnel(x)), (-3, 3))
add("airy", lambda x: special.airy(x - 2.338)[0] ** 2, (0, 8))
add("spherical", lambda x: special.spherical_jn(1, x, derivative=False) ** 2 + special.polygamma(1, 1 + x), (0, 9))
add("faddeeva", lambda x: np.real(special.wofz((x + 0.4j) / sqrt(2))), REAL)
add("harmonic", lambda t, p: abs(special.sph_harm_y(3, 2, t, p)) ** 2 * np.sin(t), [(0, pi), (0, 2 * pi)])
add("weighted_logsumexp", lambda x: special.logsumexp([-x * x, -abs(x - 3)], b=[0.3, 0.7]), REAL, log=True)


# Whole numbers

WEIGHTS = [0.1, 0.2, 0.4, 0.3]
FACES = {1: 0.1, 2: 0.1, 6: 0.5}


def by_hand(k):
    result = 1.0
    for i in range(1, k + 1):
        result *= 3 / i
    return result


add("list_lookup", lambda k: WEIGHTS[k], (0, 3), discrete=True)
add("dict_lookup", lambda k: FACES.get(k, 0.05), (1, 6), discrete=True)
add("literal_set", lambda k: 2 if k in {2, 3, 5, 7} else 1, (1, 10), discrete=True)
add("loop_up_to_k", by_hand, (0, 300), discrete=True)
add("digits", lambda k: sum(map(int, str(k))), (1, 500), discrete=True)
add("coprime", lambda a, b: math.gcd(a, b) == 1, [(1, 20)] * 2, discrete=True)
add("parity", lambda k: (2 + (-1) ** k + (k & 1) + (k % 3 == 0) + (k > 2) + (k > 4)) / 2**k, POSITIVE, discrete=True)
add("decades", lambda k: 1 / k**2 * (1 + np.floor(np.log10(k)) + int(math.log2(k))), (1, inf), discrete=True)
add("exact_comb", lambda k: special.comb(40, k, exact=True) * special.factorial(k) / 9.0**k, (0, 40), discrete=True)
add("negative_power", lambda k: np.power(k, -2.0) * np.round(k / 2 + 1) / k, (1, inf), discrete=True)
add(
    "binomial_by_hand",
    lambda k: math.factorial(9) // (math.factorial(k) * math.factorial(9 - k)),
    (0, 9),
    discrete=True,
)
