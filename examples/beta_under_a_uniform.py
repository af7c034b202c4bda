"""Beta(2, 5) under a uniform proposal, and what becomes of the M = 2 that tutorials use."""

import numpy as np
from scipy import stats

import hatbox as hb


def beta(x):
    return 30 * x * (1 - x) ** 4


sampler = hb.Rejection(beta, stats.uniform())
print(f"The smallest M is {sampler.M:.4f} ({sampler.guarantee}).")
print(f"Acceptance: {sampler.measure(rng=1).acceptance:.4f} measured, {1 / sampler.M:.4f} in theory.")
print(f"Mean: {sampler.sample(100_000, rng=1).mean():.4f} measured, {2 / 7:.4f} in theory.")

try:
    hb.Rejection(beta, stats.uniform(), M=2.0)
except hb.EnvelopeError as error:
    print(error)

# The same mistake in plain NumPy raises nothing, but an audit of the draws finds it.
x, u = np.random.default_rng(1).random((2, 20_000))
print(hb.goodness_of_fit(x[2.0 * u < beta(x)], beta, (0, 1)))
