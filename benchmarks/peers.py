"""What people write by hand, shared by the benchmarks."""

import numpy as np
from timing import seconds


def hit_and_miss(f, box, maximum):
    """Vectorised rejection under the true maximum, as a function of the number of draws."""
    rng, (low, high) = np.random.default_rng(0), np.array(box, float).T[..., None]

    def draw(n):
        kept, count = [], 0
        while count < n:
            x = low + (high - low) * rng.random((len(box), min(8 * n, 8192)))
            kept.append(x[:, maximum * rng.random(x.shape[1]) < f(*x)])
            count += kept[-1].shape[1]
        return np.hstack(kept)[:, :n]

    return draw


def seconds_a_draw(draw, n=100_000):
    return seconds(lambda: draw(n), 3) / n
