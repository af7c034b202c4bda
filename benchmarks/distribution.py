"""Distribution functions and Inversion, beside SciPy's PINV. Run: python benchmarks/distribution.py"""

import math

import numpy as np
from scipy import stats
from scipy.stats import qmc
from scipy.stats.sampling import NumericalInversePolynomial
from timing import seconds

import hatbox as hb

N = 2**20
FEW = 2000  # PINV's cdf calls the density, so it gets fewer points
# For each: the formula, the same as a scalar function, which is PINV's fastest form, and the exact law.
DENSITIES = {
    "normal": ("exp(-x^2/2)", lambda x: math.exp(-x * x / 2), stats.norm()),
    "Beta(2, 5)": ("x*(1-x)^4", lambda x: x * (1 - x) ** 4, stats.beta(2, 5)),
    "Gamma(5)": ("x^4*exp(-x)", lambda x: x**4 * math.exp(-x), stats.gamma(5)),
    "Cauchy": ("1/(1+x^2)", lambda x: 1 / (1 + x * x), stats.cauchy()),
}


def compare(formula, function, exact):
    """Rows of: the task, its unit, hatbox's figure and PINV's."""
    law, domain = type("Law", (), {"pdf": staticmethod(function)})(), exact.support()

    def build_pinv():
        return NumericalInversePolynomial(law, domain=domain, center=exact.median(), random_state=rng)

    rng = np.random.default_rng(1)
    ours, pinv = hb.Inversion(formula, domain), build_pinv()
    u = rng.random(N)
    x = exact.ppf(u)
    yield "set-up", "ms", 1e3 * seconds(lambda: hb.Inversion(formula, domain)), 1e3 * seconds(build_pinv)
    yield "cdf", "ns", 1e9 / N * seconds(lambda: ours.cdf(x)), 1e9 / FEW * seconds(lambda: pinv.cdf(x[:FEW]))
    tasks = {
        "icdf": (lambda: ours.icdf(u), lambda: pinv.ppf(u)),
        "draw": (lambda: ours.sample(N, rng=rng, workers=1), lambda: pinv.rvs(N)),
        "Sobol draw": (
            lambda: ours.sample(N, rng=qmc.Sobol(1, rng=1), workers=1),
            lambda: pinv.qrvs(N, qmc_engine=qmc.Sobol(1, rng=1)),
        ),
    }
    for task, pair in tasks.items():
        yield task, "ns", *(1e9 / N * seconds(work) for work in pair)
    yield "largest error in u", "1e-12", *(1e12 * abs(exact.cdf(q(u)) - u).max() for q in (ours.icdf, pinv.ppf))


if __name__ == "__main__":
    print("| Density | Task | Unit | hatbox | PINV | PINV / hatbox |\n|---|---|---|---|---|---|")
    for name, case in DENSITIES.items():
        for task, unit, ours, theirs in compare(*case):
            print(f"| {name} | {task} | {unit} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.3g} |")
