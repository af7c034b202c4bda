"""A density with an unknown integral Z. Rejection needs none, and its acceptance rate Z / M reveals it."""

import numpy as np
from scipy import stats

import hatbox as hb


def rippled(x):
    return np.exp(-(x**2) / 2) * (np.sin(6 * x) ** 2 + 3 * np.cos(x) ** 2 * np.sin(4 * x) ** 2 + 1)


proposal = stats.norm(0, 1.2)
sampler = hb.Rejection(rippled, proposal)
weighted = hb.importance(rippled, proposal, 100_000, rng=1)

print(f"M = {sampler.M:.4f}")
print("Z is proven to lie from {:.4f} to {:.4f}.".format(*np.exp(sampler.log_normalizer)))
print(f"M times the acceptance rate gives {sampler.M * sampler.measure(rng=1).acceptance:.4f}.")
print(f"Importance sampling gives {weighted.normalizer:.4f}, to about {weighted.relative_error:.1%}.")
print(hb.compare(rippled, (-np.inf, np.inf), proposal=proposal, n=20_000, rng=1))
