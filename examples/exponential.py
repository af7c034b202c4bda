"""An exponential of rate 2: a uniform proposal cannot cover it, and an exponential of lower rate can."""

import numpy as np
from scipy import stats

import hatbox as hb


def exponential(x):
    return 2 * np.exp(-2 * x)


for proposal in stats.uniform(0, 5), stats.expon(scale=1 / 3):
    try:
        hb.Rejection(exponential, proposal, domain=(0, np.inf))
    except hb.EnvelopeError as error:
        print(error)

truncated = hb.Rejection(exponential, stats.uniform(0, 5), domain=(0, 5))
whole = hb.Rejection(exponential, stats.expon())
for name, sampler in ("Truncated at 5, under a uniform", truncated), ("Whole, under an exponential", whole):
    print(f"{name}: M = {sampler.M:.3f}, mean {sampler.sample(100_000, rng=1).mean():.4f}")
