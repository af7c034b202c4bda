"""A Gibbs sampler for a hierarchical Poisson model, checked against quadrature.

    counts[i] ~ Poisson(exposure[i] * exp(rate[i])),    rate[i] ~ N(mu, 1 / precision),
    mu ~ N(0, 10**2),    precision ~ Gamma(2, 1)

The conditionals of mu and of the precision are conjugate. That of each rate is not, and differs at every step.
"""

import numpy as np
from scipy import stats

import hatbox as hb

COUNTS = np.array([5, 1, 5, 14, 3, 19, 0, 1, 4, 22])
EXPOSURE = np.array([9.4, 1.6, 6.3, 12.6, 0.5, 3.1, 1.0, 0.4, 2.1, 10.5])
PRIOR_SD, PRIOR_SHAPE, PRIOR_RATE = 10.0, 2.0, 1.0
CHAINS, STEPS, WARM_UP = 200, 300, 50


def log_conditional(rate, count, exposure, mu, precision):
    return count * rate - exposure * np.exp(rate) - precision * (rate - mu) ** 2 / 2


def gibbs(rng):
    """Each chain's mean of mu and of the precision. One call draws every rate of every chain."""
    rates = hb.Family(log_conditional, (-np.inf, np.inf), log=True)
    mu, precision, n = np.zeros(CHAINS), np.ones(CHAINS), len(COUNTS)
    kept = []
    for _ in range(STEPS):
        rate = rates.sample(count=COUNTS, exposure=EXPOSURE, mu=mu[:, None], precision=precision[:, None], rng=rng)
        weight = n * precision + PRIOR_SD**-2
        mu = rng.normal(precision * rate.sum(axis=1) / weight, weight**-0.5)
        precision = rng.gamma(PRIOR_SHAPE + n / 2, 1 / (PRIOR_RATE + ((rate - mu[:, None]) ** 2).sum(axis=1) / 2))
        kept.append([mu, precision])
    return np.mean(kept[WARM_UP:], axis=0)


def quadrature():
    """The same two means, with each rate integrated out on a grid."""
    mu, precision = np.meshgrid(np.linspace(-3, 4, 71), np.linspace(0.02, 12, 150))
    rate = np.linspace(-10, 6, 321)[:, None]
    likelihoods = stats.poisson.pmf(COUNTS, EXPOSURE * np.exp(rate))
    marginals = stats.norm.pdf(rate.T, mu[..., None], precision[..., None] ** -0.5) @ likelihoods
    prior = stats.norm.pdf(mu, 0, PRIOR_SD) * stats.gamma.pdf(precision, PRIOR_SHAPE, scale=1 / PRIOR_RATE)
    return [np.average(each, weights=prior * marginals.prod(axis=-1)) for each in (mu, precision)]


for name, chains, exact in zip(["mu", "precision"], gibbs(np.random.default_rng(1)), quadrature(), strict=True):
    mean, error = chains.mean(), stats.sem(chains)
    print(f"mean of {name}: {mean:.4f} +- {error:.4f} by Gibbs sampling, {exact:.4f} by quadrature")
    assert abs(mean - exact) < 5 * error
