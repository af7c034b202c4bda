"""Densities that are hard to bound, each with its exact integral, grouped by what makes them hard."""

import math
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, inf, log, pi, sin, sqrt
from scipy import special, stats

REAL, POSITIVE, UNIT = (-inf, inf), (0, inf), (0, 1)
ROOT_2PI = math.sqrt(2 * pi)
DOUBLE_WELL = pi / sqrt(32) * exp(1 / 8) * (special.iv(-1 / 4, 1 / 8) + special.iv(1 / 4, 1 / 8))
HALO = np.arccos(1 / 2) / sqrt(3) - 1 + log(2)


class Case(NamedTuple):
    f: object
    domain: tuple
    total: float
    discrete: bool = False


SCALES = {
    "normal": Case(lambda x: exp(-x * x / 2), REAL, ROOT_2PI),
    "far mode": Case(lambda x: exp(-((x - 1e9) ** 2) / 2), REAL, ROOT_2PI),
    "narrower than floats": Case(lambda x: exp(-((x - 1e17) ** 2) / 2), REAL, ROOT_2PI),
    "tiny": Case(lambda x: exp(-x / 1e-300), POSITIVE, 1e-300),
    "huge": Case(lambda x: exp(-x / 1e300), POSITIVE, 1e300),
    "slope below floats": Case(lambda x: exp(-(x * 1e-200) * 1e-200 * 1e300), POSITIVE, 1e100),
    "600 decades": Case(lambda x: 1 / x, (1e-300, 1e300), 600 * log(10)),
    "needle": Case(lambda x: exp(-abs(x)) + 1e7 * exp(-(((x - 1e5) / 1e-7) ** 2)), REAL, 2 + sqrt(pi)),
    "far tail": Case(lambda x: exp(5e7 - x * x / 2), (1e4, inf), 1e-4),
    "fifty modes": Case(lambda x: sum(exp(-8 * (x - 3 * i) ** 2) for i in range(50)), REAL, 50 * sqrt(pi / 8)),
}
FAR_FIELDS = {
    "Cauchy": Case(lambda x: 1 / (1 + x * x), REAL, pi),
    "inf times zero": Case(lambda x: x**50 * exp(-x), POSITIVE, math.gamma(51)),
    "inf over inf": Case(lambda x: exp(x) / (1 + exp(x)) ** 2, REAL, 1),
    "inf minus inf": Case(lambda x: exp(x - x * x), REAL, sqrt(pi) * exp(0.25)),
    "polynomial exponent": Case(lambda x: exp(x * x - x**4), POSITIVE, DOUBLE_WELL),
    "Gumbel": Case(lambda x: exp(x - exp(x)), REAL, 1),
    "Rice": Case(lambda x: x * exp(-(x * x + 100) / 2) * special.i0(10 * x), POSITIVE, 1),
    "difference of exponentials": Case(lambda x: exp(-x) - 2 * exp(-2 * x) + exp(-3 * x), POSITIVE, 1 / 3),
    "difference of tanh": Case(lambda x: np.tanh(x + 3) - np.tanh(x - 3), REAL, 12),
    "one plus erf": Case(lambda x: exp(-x) * (1 + special.erf(x / sqrt(2))), REAL, 2 * exp(0.5)),
    "exponentials that cancel": Case(lambda x: exp(-x) * special.iv(2, x) / x, POSITIVE, 0.5),
    "sigmoid of exponentials": Case(lambda x: exp(x) / (1 + exp(x)) / (1 + x * x), REAL, pi / 2),
    "tanh of exponentials": Case(
        lambda x: ((exp(x) - exp(-x)) / (exp(x) + exp(-x)) / x) ** 2, REAL, 28 * special.zeta(3) / pi**2
    ),
    "one minus a square": Case(lambda x: 1 - np.tanh(x) ** 2, REAL, 2),
    "logarithm that overflows": Case(lambda x: exp(-x * x) * (np.cosh(2 * x) - 1), REAL, sqrt(pi) * math.expm1(1)),
    "maximum that overflows": Case(
        lambda x: exp(np.max(x * np.array([-2.0, 1, 2])) - x * x), REAL, sqrt(pi) * exp(1) * (1 + math.erf(1))
    ),
    "floor that overflows": Case(lambda x: np.floor(10 * x) * exp(-x), POSITIVE, 1 / math.expm1(0.1)),
    "one minus a fraction": Case(lambda x: (1 - 1 / (1 + exp(-x))) / (1 + exp(-x)), REAL, 1),
}
DIFFERENCES = {
    "shifted": Case(lambda x: np.arctan(x + 1) - np.arctan(x - 1), REAL, 2 * pi),
    "of powers": Case(lambda x: x**-0.5 - (x + 1) ** -0.5, POSITIVE, 2),
    "across a kink": Case(lambda x: (abs(x + 1) - abs(x)) ** 2, (-2, 2), 10 / 3),
    "of close rates": Case(lambda x: exp(-x) - exp(-1.000001 * x), POSITIVE, 1 - 1 / 1.000001),
    "from a root": Case(lambda x: 1 - x / sqrt(1 + x * x), POSITIVE, 1),
    "one minus a power": Case(lambda x: 1 - (1 - exp(-x)) ** 5, POSITIVE, 137 / 60),
    "one minus a cdf": Case(lambda x: 1 - stats.weibull_min.cdf(x, 2), POSITIVE, sqrt(pi) / 2),
    "logarithm near one": Case(lambda x: -log(1 - exp(-x)), POSITIVE, pi**2 / 6),
    "logarithm of a ratio": Case(lambda x: log((1 + x * x) / (x * x)), REAL, 2 * pi),
    "binned law": Case(lambda k: stats.lognorm.cdf(k + 1, 2) - stats.lognorm.cdf(k, 2), POSITIVE, 1, True),
    "greatest of five dice": Case(lambda k: (k / 1e12) ** 5 - ((k - 1) / 1e12) ** 5, (1, 10**12), 1, True),
    "expanded fourth power": Case(lambda x: x**4 - 4 * x**3 + 6 * x * x - 4 * x + 1, (0.99, 1.01), 4e-11),
    "Chebyshev": Case(lambda x: 1 + np.polynomial.chebyshev.chebval(x, [0] * 20 + [1]), (-1, 1), 2 - 2 / 399),
    "gamma of a sum": Case(
        lambda x: exp(special.betaln(1 + x / 4, 1 + 3 * x / 4) - special.betaln(x / 4, 3 * x / 4)) / (x * (1 + x)),
        POSITIVE,
        3 / 16,
    ),
}
CANCELLING_TAILS = {
    "arctangent": Case(lambda x: 1 - x * np.arctan(1 / x), POSITIVE, pi / 4),
    "from a right angle": Case(lambda x: (pi / 2 - np.arctan(x)) ** 2, POSITIVE, pi * log(2)),
    "rational": Case(lambda x: (x * x + 3) / (x * x + 1) - 1, REAL, 2 * pi),
    "logarithms": Case(lambda x: log(x + 1) - log(x) - 1 / (x + 1), (1, inf), 1 - log(2)),
    "exponentially small": Case(lambda x: 1 / np.tanh(x) - 1, (1, inf), -math.log1p(-exp(-2))),
    "one minus Student's cdf": Case(lambda x: 1 - stats.t.cdf(x, 3), POSITIVE, sqrt(3) / pi),
    "Catalan": Case(lambda k: special.binom(2 * k, k) / 4**k / (k + 1), POSITIVE, 2, True),
}
POLES = {
    "at zero": Case(lambda x: x**-0.9, UNIT, 10),
    "half the mass below 1e-300": Case(lambda x: x**-0.999 * exp(-x), POSITIVE, math.gamma(0.001)),
    "logarithmic": Case(lambda x: 1 / (x * log(x) ** 2), (0, 0.5), 1 / log(2)),
    "at one": Case(lambda x: (1 - x**3) ** -0.9, UNIT, special.beta(1 / 3, 0.1) / 3),
    "through a root": Case(lambda x: (1 - sqrt(x)) ** -0.5, UNIT, 8 / 3),
    "through log1p": Case(lambda x: exp(-0.9 * np.log1p(-x)), UNIT, 10),
    "rounded constant": Case(lambda x: 1 / sqrt(0.49 - x**2), (-0.7, 0.7), pi),
    "between floats": Case(lambda x: abs(x * x - 2) ** -0.5, (0, 2), pi / 2 + np.arccosh(sqrt(2))),
    "several": Case(lambda x: abs(sin(x)) ** -0.5, (0, 4 * pi), 4 * special.beta(0.25, 0.5)),
    "double root": Case(lambda x: (x * x - 2 * x + 1) ** -0.25, (0, 2), 4),
    "one for each datum": Case(
        lambda x: np.sum(abs(1 - x * np.array([2.0, 3, 7])) ** -0.5), UNIT, 2 + (2 + sqrt(8)) / 3 + (2 + sqrt(24)) / 7
    ),
    "in a branch": Case(lambda x: np.where(x > 1, (x - 1) ** -0.5, 0), (0, 2), 2),
}
REMOVABLE = {
    "Planck": Case(lambda x: x**3 / (exp(x) - 1), POSITIVE, pi**4 / 15),
    "shifted sinc": Case(lambda x: (sin(x - 3) / (x - 3)) ** 2, REAL, pi),
    "third order": Case(lambda x: (x - sin(x)) / x**3, REAL, pi / 2),
    "grating": Case(lambda x: (sin(10 * x) / sin(x)) ** 2, (0, 2 * pi), 20 * pi),
    "grating on the whole line": Case(lambda x: (sin(3 * x) / sin(x) * sin(x / 3) / x) ** 2, REAL, pi),
    "sixty removable points": Case(lambda x: (sin(2 * x) / np.tan(x)) ** 2, (-31 * pi, 31 * pi), 93 * pi),
    "poles that cancel": Case(lambda x: 1 / np.tanh(x) - 1 / x, UNIT, log(np.sinh(1))),
    "infinity less infinity": Case(lambda x: (1 / x - log(1 + 1 / x)) / (1 / x), UNIT, 0.5),
    "projected halo": Case(lambda x: x * (1 - np.arccos(1 / x) / sqrt(x * x - 1)) / (x * x - 1), (1, 2), HALO),
    "ratio of cosines": Case(lambda x: (cos(3 * x) / cos(x)) ** 2 * exp(-abs(x)), REAL, 6 - 8 / 5 + 4 / 17),
    "no correct digit": Case(lambda x: x - sin(x), (0, 1e-9), 1e-36 / 24),
}
ZEROS = {
    "touching": Case(lambda x: 1 + cos(x), (0, 4 * pi), 4 * pi),
    "expanded square": Case(lambda x: x * x - 0.2 * x + 0.01, UNIT, 1 / 3 - 0.09),
    "sign never settled": Case(lambda x: (1.5 + sin(x) + cos(x)) * exp(-x * x), REAL, sqrt(pi) * (1.5 + exp(-0.25))),
    "guarded root": Case(lambda x: math.sqrt(1 - x * x) if -1 < x < 1 else 0, REAL, pi / 2),
    "far box": Case(lambda x: np.where((x > 1e12) & (x < 1e12 + 1), 1, 0), REAL, 1),
    "far box with long digits": Case(lambda x: 1.0 * (abs(x - 1234567891234.5677) < 0.5), REAL, 1),
    "0/0 replaced": Case(lambda x: np.nan_to_num(np.maximum(x, 0) ** 2 / np.maximum(x, 0), nan=1), (-1, 1), 1.5),
    "gaps": Case(lambda x: np.floor(x) % 3, (0, 30), 30),
    "fractional part": Case(lambda x: (x - np.floor(x)) / x**2, (1, inf), 1 - np.euler_gamma),
    "endless jumps": Case(lambda x: np.floor(1 / x) % 2, UNIT, log(2)),
}
DISCRETE = {
    "geometric": Case(lambda k: 0.999999**k, POSITIVE, 1e6, True),
    "Poisson": Case(lambda k: 30.0**k / math.factorial(k), POSITIVE, exp(30), True),
    "Zipf": Case(lambda k: k**-1.5, (1, inf), special.zeta(1.5), True),
    "alternating": Case(lambda k: (2 + (-1) ** k) / k**2, (1, inf), pi**2 / 4, True),
    "parity": Case(lambda k: (k % 2 + 1) * 0.99**k, POSITIVE, 2.98 / (1 - 0.99**2), True),
    "pole between integers": Case(lambda k: (k - 2.5) ** -2, REAL, pi**2, True),
    "spike": Case(lambda k: 1e-12 + (k == 123456789012), (1, 10**12), 2, True),
    "Gauss-Kuzmin": Case(lambda k: -np.log2(1 - 1 / (k + 1) ** 2), (1, inf), 1, True),
    "0/0 at one point": Case(lambda k: np.nan_to_num(k / k, nan=3), (0, 4), 7, True),
    "smooth beyond 2**53": Case(lambda k: exp(-k * 1e-17), POSITIVE, 1e17, True),
    "binomial past its end": Case(
        lambda k: exp(-special.gammaln(k + 1) - special.gammaln(21 - k)), POSITIVE, 2**20 / math.factorial(20), True
    ),
    "one point": Case(lambda k: 1.0, (5, 5), 1, True),
}
CASES = SCALES | FAR_FIELDS | DIFFERENCES | CANCELLING_TAILS | POLES | REMOVABLE | ZEROS | DISCRETE
