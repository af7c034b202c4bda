"""Classic rejection and its relatives beside NumPy and SciPy, on one thread. Run: python benchmarks/methods.py"""

import math

import numpy as np
from scipy import stats
from scipy.stats.sampling import RatioUniforms
from timing import seconds

import hatbox as hb

DRAWS = 1_000_000
LINE = -np.inf, np.inf
rng = np.random.default_rng(1)


def beta(x):
    return 30 * x * (1 - x) ** 4


def normal(x):
    return np.exp(-x * x / 2)


def numpy_rejection(n, M=2.4576):
    """In batches that fit in the cache, which is faster than one large batch."""
    kept, count = [], 0
    while count < n:
        x = rng.random(8192)
        kept.append(x[M * rng.random(8192) < beta(x)])
        count += len(kept[-1])
    return np.concatenate(kept)[:n]


def row(name, build, peer_name, peer):
    sampler = build()
    setup = seconds(build, 3)
    ours, theirs = (
        seconds(work) / DRAWS * 1e9 for work in (lambda: sampler.sample(DRAWS, rng=rng, workers=1), lambda: peer(DRAWS))
    )
    print(f"| {name} | {setup * 1e3:.0f} | {ours:.1f} | {peer_name} | {theirs:.1f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    uniform, side = stats.uniform(), math.sqrt(2 / math.e)
    ratio = RatioUniforms(normal, umax=1.0, vmin=-side, vmax=side, random_state=rng)
    print("| Method | Set-up (ms) | ns a draw | Peer | ns a draw | Speed-up |\n|---|---|---|---|---|---|")
    row("`Rejection`, Beta(2, 5)", lambda: hb.Rejection(beta, uniform), "NumPy rejection", numpy_rejection)
    row("`RatioOfUniforms`, normal", lambda: hb.RatioOfUniforms(normal, LINE), "SciPy `RatioUniforms`", ratio.rvs)
    row("`Ziggurat`, normal", lambda: hb.Ziggurat(normal, LINE), "`standard_normal`", rng.standard_normal)
