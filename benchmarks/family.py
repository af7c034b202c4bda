"""A different parameter for every draw, beside SciPy and NumPy."""

import math
import time
import tracemalloc

import numpy as np
from numpy import inf, pi
from scipy import stats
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

    n = ROWS // 20
    rows = {"df": decades(0, 1, n), "loc": rng.normal(size=n), "scale": decades(-1, 1, n)}
    compare("Student, three parameters", hb.Family(stats.t, (-inf, inf)), rows, "SimpleRatioUniforms on gamma", rebuilt)

    scalar = seconds(lambda: [gamma.sample(a=a, b=b, rng=rng) for a, b in pairs]) / REBUILT
    header("Call", "hatbox", "One SciPy rebuild and draw", "Ratio")
    row("Gamma, with scalars", duration(scalar), duration(rebuilt), rebuilt / scalar)

    tracemalloc.start()
    size = gamma.sample(4, a=a, b=b, rng=rng).nbytes
    header("Memory", "Output, MB", "Peak beyond it, MB")
    row("Gamma", size / 1e6, (tracemalloc.get_traced_memory()[1] - size) / 1e6)


if __name__ == "__main__":
    main()
