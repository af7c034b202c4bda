"""Classic rejection and its relatives beside NumPy and SciPy, on one thread. Run: python benchmarks/methods.py"""

import math
import time

import numpy as np
from scipy import stats
from scipy.stats.sampling import RatioUniforms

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


def seconds(*jobs, repeats=7):
    """The least time of each job. They take turns, so that all see the same load."""
    times = np.empty((repeats, len(jobs)))
    for repeat, job in np.ndindex(times.shape):
        began = time.thread_time()
        jobs[job]()
        times[repeat, job] = time.thread_time() - began
    return times.min(axis=0)


def row(name, build, peer_name, peer):
    sampler = build()
    (setup,) = seconds(build, repeats=3)
    ours, theirs = seconds(lambda: sampler.sample(DRAWS, rng=rng, workers=1), lambda: peer(DRAWS)) / DRAWS * 1e9
    print(f"| {name} | {setup * 1e3:.0f} | {ours:.1f} | {peer_name} | {theirs:.1f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    uniform, side = stats.uniform(), math.sqrt(2 / math.e)
    ratio = RatioUniforms(normal, umax=1.0, vmin=-side, vmax=side, random_state=rng)
    print("| Method | Set-up (ms) | ns a draw | Peer | ns a draw | Speed-up |\n|---|---|---|---|---|---|")
    row("`Rejection`, Beta(2, 5)", lambda: hb.Rejection(beta, uniform), "NumPy rejection", numpy_rejection)
    row("`RatioOfUniforms`, normal", lambda: hb.RatioOfUniforms(normal, LINE), "SciPy `RatioUniforms`", ratio.rvs)
    row("`Ziggurat`, normal", lambda: hb.Ziggurat(normal, LINE), "`standard_normal`", rng.standard_normal)
