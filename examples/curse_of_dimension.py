"""The standard normal in the box [-R, R]^d, under a uniform proposal. Acceptance falls exponentially with d."""

import math

import numpy as np
from scipy import stats

import hatbox as hb

R = 3.0


def normal(x):
    return np.exp(-np.sum(x**2) / 2)


uniform = stats.uniform(-R, 2 * R)
print(" d   measured      95% interval       theory   hb.Sampler")
for d in range(1, 11):
    box = [(-R, R)] * d
    theory = (math.sqrt(math.pi / 2) * math.erf(R / math.sqrt(2)) / R) ** d
    run = hb.Rejection(normal, [uniform] * d, domain=box).measure(400, rng=d)
    low, high = run.acceptance_interval()
    fitted = hb.Sampler(normal, box).measure(10_000, rng=d)
    print(f"{d:2d}   {run.acceptance:.6f}  {low:.6f} - {high:.6f}  {theory:.6f}     {fitted.acceptance:.4f}")
