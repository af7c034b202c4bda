"""Separable densities and Gaussians, beside NumPy's multivariate normal and vectorised hit-and-miss."""

import numpy as np
from timing import seconds

import hatbox as hb

LINE = (-np.inf, np.inf)
NUMBERS = 2_000_000


def hit_and_miss(f, box, maximum, rng, proposals=2**16):
    """The time for one accepted draw, given the true maximum."""
    low, high = np.array(box, float).T[..., None]
    kept = []

    def work():
        for _ in range(8):
            x = low + (high - low) * rng.random((len(box), proposals))
            kept.append(x[:, maximum * rng.random(proposals) < f(x)].shape[1])

    return seconds(work, 3) / (8 * np.mean(kept))


def normal_and_discard(covariance, box, rng):
    low, high = np.array(box, float).T
    n, kept = NUMBERS // len(box), []

    def work():
        x = rng.multivariate_normal(np.zeros(len(box)), covariance, n, method="cholesky")
        kept.append(len(x if np.isinf(box).all() else x[((x >= low) & (x <= high)).all(axis=1)]))

    return seconds(work) / (np.mean(kept) or np.nan)


def row(name, f, domain, peer_name, peer, numbers=NUMBERS):
    set_up = seconds(lambda: hb.Sampler(f, domain), 1)
    sampler, n = hb.Sampler(f, domain), numbers // len(domain)
    out = np.empty((n, len(domain)))
    each = seconds(lambda: sampler.sample(rng=1, out=out, workers=1)) / n
    work = sampler.measure(min(n, 20_000), rng=2)
    versus = "no draw falls in the box | " if np.isnan(peer) else f"{1e9 * peer:,.0f} | {peer / each:,.1f}"
    print(
        f"| {name} | {1e3 * set_up:,.0f} | {work.acceptance:.3f} | {work.evaluations / work.draws:.4f} "
        f"| {1e9 * each:,.1f} | {peer_name} | {versus} |",
        flush=True,
    )


def gaussian(d, correlation=0.5):
    covariance = correlation + (1 - correlation) * np.eye(d)
    white = np.linalg.inv(np.linalg.cholesky(covariance))
    return covariance, lambda x: np.exp(-np.sum((white @ x) ** 2, axis=0) / 2)


def waves(x):
    return np.prod(1 + np.sin(4 * np.pi * x - np.pi / 2), axis=0)


def main():
    rng = np.random.default_rng(0)
    print("| Density | Set-up, ms | Acceptance | Evaluations a draw | ns a draw | Peer | Peer's ns | Ratio |")
    print("|---|--:|--:|--:|--:|---|--:|--:|")
    for d in range(1, 8):
        box = [(0, 1)] * d
        row(f"Product of 1 + sin, d = {d}", waves, box, "hit-and-miss", hit_and_miss(waves, box, 2**d, rng))
    mixed, box = lambda x: x[0] * (1 - x[0]) ** 4 * np.exp(-x[1]) * np.sin(x[2]), [(0, 1), (0, 10), (0, np.pi)]
    row("Three different factors", mixed, box, "hit-and-miss", hit_and_miss(mixed, box, 0.08192, rng))
    for d in 2, 3, 10, 100, 500:
        covariance, f = gaussian(d)
        box = [LINE] * d
        row(f"Gaussian, d = {d}", f, box, "multivariate_normal", normal_and_discard(covariance, box, rng))
    for d, side in (2, (-2, 2)), (2, (0, 4)), (3, (-2, 2)), (3, (0, 4)), (2, (3, 6)), (3, (3, 6)):
        f, box = gaussian(d)[1], [side] * d
        peak = f(np.full(d, max(side[0], 0.0)))
        row(f"Gaussian on {side}^{d}", f, box, "hit-and-miss", hit_and_miss(f, box, peak, rng), NUMBERS // 4)
    for d, low in (4, 2), (10, 0), (10, 5), (100, 0):
        (covariance, f), box = gaussian(d), [(low, np.inf)] * d
        peer = normal_and_discard(covariance, box, rng)
        row(f"Gaussian on ({low}, inf)^{d}", f, box, "multivariate_normal, filtered", peer, NUMBERS // 10)


if __name__ == "__main__":
    main()
