"""Separable densities and Gaussians, beside NumPy's multivariate normal and vectorised hit-and-miss."""

import numpy as np
from peers import hit_and_miss, seconds_a_draw
from timing import duration, header, row, seconds, timed

import hatbox as hb

LINE = (-np.inf, np.inf)
NUMBERS = 2_000_000


def by_hit_and_miss(f, box, maximum):
    return seconds_a_draw(hit_and_miss(lambda *x: f(np.array(x)), box, maximum), 20_000)


def normal_and_discard(covariance, box, rng):
    low, high = np.array(box, float).T
    n, kept = NUMBERS // len(box), []

    def work():
        x = rng.multivariate_normal(np.zeros(len(box)), covariance, n, method="cholesky")
        kept.append(len(x if np.isinf(box).all() else x[((x >= low) & (x <= high)).all(axis=1)]))

    return seconds(work) / (np.mean(kept) or np.nan)


def compare(name, f, domain, peer_name, peer, numbers=NUMBERS):
    hb.Sampler(f, domain)  # loads the kernels
    sampler, set_up = timed(lambda: hb.Sampler(f, domain))
    out = np.empty((numbers // len(domain), len(domain)))
    each = seconds(lambda: sampler.sample(rng=1, out=out, workers=1)) / len(out)
    work = sampler.measure(min(len(out), 20_000), rng=2)
    row(name, duration(set_up), work.acceptance, duration(each), peer_name, duration(peer), peer / each)


def gaussian(d, correlation=0.5):
    covariance = correlation + (1 - correlation) * np.eye(d)
    white = np.linalg.inv(np.linalg.cholesky(covariance))
    return covariance, lambda x: np.exp(-np.sum((white @ x) ** 2, axis=0) / 2)


def waves(x):
    return np.prod(1 + np.sin(4 * np.pi * x - np.pi / 2), axis=0)


def main():
    rng = np.random.default_rng(0)
    header("Density", "Set-up", "Acceptance", "A draw", "Peer", "Peer's draw", "Ratio")
    for d in range(1, 8):
        box = [(0, 1)] * d
        compare(f"Product of 1 + sin, d = {d}", waves, box, "hit-and-miss", by_hit_and_miss(waves, box, 2**d))
    mixed, box = lambda x: x[0] * (1 - x[0]) ** 4 * np.exp(-x[1]) * np.sin(x[2]), [(0, 1), (0, 10), (0, np.pi)]
    compare("Three different factors", mixed, box, "hit-and-miss", by_hit_and_miss(mixed, box, 0.08192))
    for d in 2, 3, 10, 100, 500:
        covariance, f = gaussian(d)
        box = [LINE] * d
        compare(f"Gaussian, d = {d}", f, box, "multivariate_normal", normal_and_discard(covariance, box, rng))
    for d, side in (2, (-2, 2)), (2, (0, 4)), (3, (-2, 2)), (3, (0, 4)), (2, (3, 6)), (3, (3, 6)):
        f, box = gaussian(d)[1], [side] * d
        peak = f(np.full(d, max(side[0], 0.0)))
        compare(f"Gaussian on {side}^{d}", f, box, "hit-and-miss", by_hit_and_miss(f, box, peak), NUMBERS // 4)
    for d, low in (4, 2), (10, 0), (10, 5), (100, 0):
        (covariance, f), box = gaussian(d), [(low, np.inf)] * d
        peer = normal_and_discard(covariance, box, rng)
        compare(f"Gaussian on ({low}, inf)^{d}", f, box, "multivariate_normal, filtered", peer, NUMBERS // 10)


if __name__ == "__main__":
    main()
