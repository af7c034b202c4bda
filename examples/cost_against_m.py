"""Any M above the smallest gives exact draws. It only costs: the trials per draw are geometric with mean M."""

from scipy import stats

import hatbox as hb

print("     M  mean trials  longest wait  ns per draw")
for M in None, 3, 5, 10, 30, 100:
    sampler = hb.Rejection(stats.beta(2, 5), stats.uniform(), M)
    trials, run = sampler.trials(50_000, rng=1), sampler.measure(50_000, rng=1)
    print(f"{sampler.M:6.2f}  {trials.mean():11.2f}  {trials.max():12d}  {run.seconds / run.draws * 1e9:11.0f}")
