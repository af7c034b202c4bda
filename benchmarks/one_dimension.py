"""Sampler on a dozen formulas, beside SciPy's PINV and TDR and NumPy's Generator.

SciPy is given a scalar function and the centre of the mass, which is its best case. hatbox is given no hint.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
import warnings
from types import SimpleNamespace

import numpy as np
from numpy import inf
from scipy.stats import sampling
from timing import duration, header, process_seconds, row, seconds

import hatbox as hb

N = 10**6
# For each: the density, given `math` or `numpy`; its domain; its centre; and NumPy's own generator, if there is one.
DENSITIES = {
    "Normal": (lambda x, m: m.exp(-x * x / 2), (-inf, inf), 0, lambda rng: rng.standard_normal(N)),
    "Beta(2, 5)": (lambda x, m: x * (1 - x) ** 4, (0, 1), 0.2, lambda rng: rng.beta(2, 5, N)),
    "Gamma(2.5)": (lambda x, m: x**1.5 * m.exp(-x), (0, inf), 1.5, lambda rng: rng.standard_gamma(2.5, N)),
    "Cauchy": (lambda x, m: 1 / (1 + x * x), (-inf, inf), 0, lambda rng: rng.standard_cauchy(N)),
    "Student t(4)": (lambda x, m: (1 + x * x / 4) ** -2.5, (-inf, inf), 0, lambda rng: rng.standard_t(4, N)),
    "von Mises(3)": (lambda x, m: m.exp(3 * m.cos(x)), (-np.pi, np.pi), 0, lambda rng: rng.vonmises(0, 3, N)),
    "Lognormal": (lambda x, m: m.exp(-(m.log(x) ** 2) / 2) / x, (0, inf), 0.4, lambda rng: rng.lognormal(size=N)),
    "Weibull(0.7)": (lambda x, m: x**-0.3 * m.exp(-(x**0.7)), (0, inf), 0.5, lambda rng: rng.weibull(0.7, N)),
    "Planck": (lambda x, m: x**3 / m.expm1(x), (0, inf), 2.8, None),
    "Double well": (lambda x, m: m.exp(4 * x**2 - x**4), (-inf, inf), 1.4, None),
    "Semicircle": (lambda x, m: m.sqrt(1 - x * x), (-1, 1), 0, None),
    "Fermi-Dirac": (lambda x, m: m.sqrt(x) / (m.exp(4 * (x - 5)) + 1), (0, inf), 4, None),
}
COLD = {
    "hatbox": "import numpy as np, hatbox as hb; hb.sample(lambda x: np.exp(-x * x / 2), (-np.inf, np.inf), 1000)",
    "SciPy": "import math, types; from scipy.stats.sampling import NumericalInversePolynomial as P; "
    "P(types.SimpleNamespace(pdf=lambda x: math.exp(-x * x / 2))).rvs(1000)",
}


def peers(formula, domain, centre, rng):
    """Functions that build PINV and, where the density is concave enough for it, TDR."""

    def pdf(x):
        try:
            return formula(x, math)
        except (ArithmeticError, ValueError):
            return 0.0

    law = SimpleNamespace(pdf=pdf, dpdf=lambda x: (pdf(x + 1e-7) - pdf(x - 1e-7)) / 2e-7)
    options = {"domain": domain, "center": centre, "random_state": rng}
    return (
        lambda: sampling.NumericalInversePolynomial(law, **options),
        lambda: sampling.TransformedDensityRejection(law, **options),
    )


def compare(formula, domain, centre, native, rng):
    build_pinv, build_tdr = peers(formula, domain, centre, rng)
    ours, pinv = hb.Sampler(lambda x: formula(x, np), domain), build_pinv()
    try:
        tdr = build_tdr()
        by_tdr = seconds(lambda: tdr.rvs(N))
    except sampling.UNURANError:
        by_tdr = math.nan
    by_us, by_pinv = seconds(lambda: ours.sample(N, rng=rng, workers=1), 15), seconds(lambda: pinv.rvs(N))
    by_numpy = seconds(lambda: native(rng)) if native else math.nan
    set_up = seconds(lambda: hb.Sampler(lambda x: formula(x, np), domain)), seconds(build_pinv)
    draws = np.array([by_us, by_pinv, by_tdr, by_numpy]) * 1e9 / N
    return *draws, np.fmin(by_pinv, by_tdr) / by_us, *(1e3 * each for each in set_up)


def cold_start():
    header("A fresh process that takes 1000 draws", "Time")
    for name, script in COLD.items():
        row(name, duration(process_seconds(sys.executable, "-c", script)))
    with tempfile.TemporaryDirectory() as empty:
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", COLD["hatbox"]], check=True, env=os.environ | {"NUMBA_CACHE_DIR": empty})
        row("hatbox, the first time ever", duration(time.perf_counter() - began))


def main():
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(1)
    print("Nanoseconds a draw for 1e6 draws on one core, and milliseconds of set-up.")
    header("Density", "hatbox", "PINV", "TDR", "NumPy", "Faster SciPy / hatbox", "hatbox set-up", "PINV set-up")
    results = []
    for name, case in DENSITIES.items():
        results.append(compare(*case, rng))
        row(name, *results[-1])
    row("**Median**", *np.nanmedian(results, axis=0))

    formula, domain, centre, _ = DENSITIES["Planck"]
    ours, pinv = hb.Sampler(lambda x: formula(x, np), domain), peers(formula, domain, centre, rng)[0]()
    header("Planck draws", "hatbox, one core", "hatbox, all cores", "PINV", "PINV / one core", "One core / all")
    for n in (), 100, 10**4, 10**6, 10**8:
        one, every = (seconds(lambda n=n, w=w: ours.sample(n, rng=rng, workers=w)) for w in (1, None))
        if n in ((), 100, 10**4):  # too few for threads, and the default is the quicker call
            one = every
        theirs = seconds(lambda n=n: pinv.rvs(n or None))
        row(f"{n or 1:,}", *map(duration, (one, every, theirs)), theirs / one, one / every)
    cold_start()


if __name__ == "__main__":
    main()
