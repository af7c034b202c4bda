"""Classic rejection and its relatives beside NumPy and SciPy, on one thread. Run: python benchmarks/methods.py"""

import math

import numpy as np
from scipy import stats
from scipy.stats.sampling import RatioUniforms
from timing import duration, figure, header, row, seconds

import hatbox as hb

SIZES = 1, 10**3, 10**6
LINE = -np.inf, np.inf
rng = np.random.default_rng(1)


def beta(x):
    return 30 * x * (1 - x) ** 4


def normal(x):
    return np.exp(-x * x / 2)


def numpy_rejection(n, M=2.4576):
    """In batches that fit in the cache, which is faster than one large batch."""
    kept, count, size = [], 0, min(3 * n + 8, 8192)
    while count < n:
        x = rng.random(size)
        kept.append(x[M * rng.random(size) < beta(x)])
        count += len(kept[-1])
    return np.concatenate(kept)[:n]


def compare(name, build, peer_name, peer):
    sampler, cells = build(), []
    for n in SIZES:
        options = {"workers": 1} if n > 10**4 else {}
        ours = seconds(lambda n=n, options=options: sampler.sample(n, rng=rng, **options))
        cells.append(f"{duration(ours)} ({figure(seconds(lambda n=n: peer(n)) / ours)})")
    row(name, peer_name, duration(seconds(build, 3)), *cells)


if __name__ == "__main__":
    uniform, side = stats.uniform(), math.sqrt(2 / math.e)
    ratio = RatioUniforms(normal, umax=1.0, vmin=-side, vmax=side, random_state=rng)
    print("Each cell is hatbox's time, and in brackets the peer's time over it.")
    header("Method", "Peer", "Set-up", *(f"{n:,}" for n in SIZES))
    compare("`Rejection`, Beta(2, 5)", lambda: hb.Rejection(beta, uniform), "NumPy rejection", numpy_rejection)
    compare("`RatioOfUniforms`, normal", lambda: hb.RatioOfUniforms(normal, LINE), "SciPy's", ratio.rvs)
    compare("`Ziggurat`, normal", lambda: hb.Ziggurat(normal, LINE), "`standard_normal`", rng.standard_normal)
