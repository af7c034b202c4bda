"""A different parameter for every draw, beside SciPy and NumPy."""

import math
import time
import tracemalloc

import numpy as np
from numpy import inf, pi
from scipy import special, stats
from scipy.stats.sampling import SimpleRatioUniforms
from timing import duration, header, row, seconds

import hatbox as hb

ROWS, REBUILT = 10**6, 2000
rng = np.random.default_rng(0)


class Gamma:
    def __init__(self, a, b):
        self.a, self.b = a, b

    def pdf(self, x):
        """Normalised, since SimpleRatioUniforms needs the area."""
        a, b = self.a, self.b
        return math.exp(a * math.log(b) + (a - 1) * math.log(x) - b * x - math.lgamma(a)) if x > 0 else 0.0


def rebuild(a, b):
    return SimpleRatioUniforms(Gamma(a, b), mode=(a - 1) / b, pdf_area=1, domain=(0, inf), random_state=rng).rvs()


def decades(low, high, n=ROWS):
    return 10 ** rng.uniform(low, high, n)


def conditionals(n=ROWS // 10):
    """Families as Gibbs samplers and simulations use them: the function, domain and options, and the rows."""
    covariate = rng.normal(size=100)
    outcome, line, log = rng.random(100) < special.expit(covariate), (-inf, inf), {"log": True}

    def logistic(slope, intercept, precision):
        eta = intercept + slope * covariate
        return np.sum(outcome * eta - np.logaddexp(0, eta)) - precision * slope**2 / 2

    def klein_nishina(cosine, energy):
        kept = 1 / (1 + energy * (1 - cosine))
        return kept**2 * (kept + 1 / kept - 1 + cosine**2)

    return {
        "Poisson rate, lognormal prior": (
            "y*x - exp(x) - p * (x - mu)^2 / 2", line, log,
            {"y": rng.poisson(5, n), "p": decades(-1, 1, n), "mu": rng.normal(size=n)},
        ),
        "Logistic slope, 100 observations": (
            logistic, line, log, {"intercept": rng.normal(size=n // 10), "precision": decades(-1, 1, n // 10)},
        ),
        "Conway-Maxwell-Poisson": (
            lambda k, rate, nu: k * np.log(rate) - nu * special.gammaln(k + 1), (0, inf), log | {"discrete": True},
            {"rate": decades(-0.5, 1, n), "nu": rng.uniform(0.5, 2, n)},
        ),
        "Generalised inverse Gaussian": (
            "x^(p-1) * exp(-(a*x + b/x) / 2)", (0, inf), {},
            {"p": rng.uniform(-3, 3, n), "a": decades(-1, 1, n), "b": decades(-1, 1, n)},
        ),
        "Klein-Nishina": (klein_nishina, (-1, 1), {}, {"energy": decades(-2, 2, n)}),
        "Student likelihood, normal prior": (
            "-2.5 * log(1 + ((y - x) / s)^2 / 4) - (x - mu)^2 / 2", line, log,
            {"y": rng.uniform(-5, 5, n), "s": decades(-0.5, 0.5, n), "mu": rng.normal(size=n)},
        ),
    }  # fmt: skip


def compare(name, family, rows, peer, peer_seconds):
    n = len(next(iter(rows.values())))
    began = time.perf_counter()
    family.sample(rng=rng, **{key: each[:1] for key, each in rows.items()})
    first = time.perf_counter() - began
    one, every = (seconds(lambda w=w: family.sample(rng=rng, workers=w, **rows), 3) / n for w in (1, None))
    row(
        name,
        duration(first),
        duration(one),
        duration(every),
        peer,
        duration(peer_seconds),
        peer_seconds / one,
        peer_seconds / every,
    )


def main():
    gamma = hb.Family(lambda x, a, b: (a - 1) * np.log(x) - b * x, (0, inf), log=True)
    a, b = 1 + decades(-1, 2), decades(-1, 1)
    pairs = list(zip(a[:REBUILT].tolist(), b[:REBUILT].tolist(), strict=True))
    rebuilt = seconds(lambda: [rebuild(*each) for each in pairs]) / REBUILT
    header("Family", "First call", "A row, one thread", "All cores", "Peer", "Its row", "Ratio, one", "Ratio, all")
    compare("Gamma", gamma, {"a": a, "b": b}, "SimpleRatioUniforms, rebuilt", rebuilt)

    low = rng.normal(0, 3, ROWS)
    high = low + decades(-1, 1)
    truncated = hb.Family(lambda x: -x * x / 2, ("low", "high"), log=True)
    peer = seconds(lambda: stats.truncnorm.rvs(low, high, random_state=rng)) / ROWS
    compare("Truncated normal", truncated, {"low": low, "high": high}, "truncnorm.rvs", peer)

    kappa, von_mises = decades(-1, 2), hb.Family(lambda x, kappa: kappa * np.cos(x), (-pi, pi), log=True)
    compare(
        "Von Mises", von_mises, {"kappa": kappa}, "Generator.vonmises", seconds(lambda: rng.vonmises(0, kappa)) / ROWS
    )

    rows = {"df": decades(0, 1), "loc": rng.normal(size=ROWS), "scale": decades(-1, 1)}
    peer = seconds(lambda: rng.standard_t(rows["df"]) * rows["scale"] + rows["loc"]) / ROWS
    compare("Student, three parameters", hb.Family(stats.t, (-inf, inf)), rows, "Generator.standard_t", peer)

    beta, rows = hb.Family(stats.beta, (0, 1)), {"a": decades(-0.5, 2), "b": decades(-0.5, 2)}
    compare("Beta", beta, rows, "Generator.beta", seconds(lambda: rng.beta(**rows)) / ROWS)

    # NumPy has none of these. One rebuild of SciPy's cheapest generator, for a gamma, sets the scale.
    for name, (f, domain, options, rows) in conditionals().items():
        compare(name, hb.Family(f, domain, **options), rows, "SimpleRatioUniforms on gamma", rebuilt)

    scalar = seconds(lambda: [gamma.sample(a=a, b=b, rng=rng) for a, b in pairs]) / REBUILT
    header("Call", "hatbox", "One SciPy rebuild and draw", "Ratio")
    row("Gamma, with scalars", duration(scalar), duration(rebuilt), rebuilt / scalar)

    tracemalloc.start()
    size = gamma.sample(4, a=a, b=b, rng=rng).nbytes
    header("Memory", "Output, MB", "Peak beyond it, MB")
    row("Gamma", size / 1e6, (tracemalloc.get_traced_memory()[1] - size) / 1e6)


if __name__ == "__main__":
    main()
