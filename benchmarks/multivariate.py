"""Boxes in several dimensions, beside hit-and-miss and, if they are installed, emcee and NumPyro's NUTS."""

import importlib.util
import resource
import sys

import numpy as np
from peers import hit_and_miss, seconds_a_draw
from scipy import optimize, special, stats
from timing import duration, header, row, seconds, timed

import hatbox as hb

LINE = (-np.inf, np.inf)
DRAWS = 10**6


class Regression:
    """A logistic regression on 150 observations, with a normal prior."""

    def __init__(self, d):
        rng = np.random.default_rng(d)
        self.d, self.design = d, np.column_stack([np.ones(150), rng.normal(size=(150, d - 1))])
        self.outcome = 1.0 * (rng.random(150) < special.expit(self.design @ rng.normal(0, 0.5, d)))
        self.mode = optimize.minimize(lambda beta: -self.log_posterior(beta), np.zeros(d)).x

    def log_posterior(self, beta, xp=np):
        eta = beta @ self.design.T
        return xp.sum(self.outcome * eta - xp.logaddexp(0, eta), axis=-1) - xp.sum(beta**2, axis=-1) / 50

    def sampler(self):
        return hb.Sampler(lambda *beta: self.log_posterior(np.array(beta)), [LINE] * self.d, log=True)


def emcee_rate(model, walkers=128, steps=1500):
    """Effective draws a second of a shorter run, started at the mode, with nothing charged for burn-in."""
    import emcee

    chain = emcee.EnsembleSampler(walkers, model.d, model.log_posterior, vectorize=True)
    start = model.mode + 0.2 * np.random.default_rng(0).normal(size=(walkers, model.d))
    _, spent = timed(lambda: chain.run_mcmc(start, steps))
    return walkers * steps / chain.get_autocorr_time(discard=steps // 5, tol=0).max() / spent


def nuts_rate(model, draws=100_000):
    """Effective draws a second, with compilation and warm-up spread over DRAWS draws."""
    import jax
    from numpyro import diagnostics, infer

    kernel = infer.NUTS(potential_fn=lambda beta: -model.log_posterior(beta, jax.numpy))

    def run(count):
        chain = infer.MCMC(kernel, num_warmup=500, num_samples=count, progress_bar=False)
        chain.run(jax.random.PRNGKey(0), init_params=jax.numpy.array(model.mode))
        return np.asarray(chain.get_samples())

    (_, start), (found, spent) = timed(lambda: run(10)), timed(lambda: run(draws))
    each = max(spent - start, spent / 10) / len(found)
    return diagnostics.effective_sample_size(found[None]).min() / len(found) * DRAWS / (start + DRAWS * each)


def regressions():
    peers = {"emcee": emcee_rate, "numpyro": nuts_rate}
    peers = {name: rate for name, rate in peers.items() if importlib.util.find_spec(name)}
    Regression(2).sampler().sample(1000, rng=0)  # loads the kernels
    built = [(model, *timed(model.sampler)) for model in map(Regression, (10, 6, 4, 3, 2))][::-1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\nPeak memory of the process through all the set-ups: {peak / 1e6:.0f} MB")
    ratios = [f"{name}, {column}" for name in peers for column in ("effective/s", "ratio")]
    header("Logistic posterior", "Set-up", "Acceptance", "Evaluations a draw", "Draws/s with set-up", *ratios)
    for model, sampler, set_up in built:
        d = model.d
        rate, versus = np.nan, [np.nan] * len(ratios)
        if d <= 6:
            rate = DRAWS / (set_up + timed(lambda s=sampler: s.sample(DRAWS, rng=1, workers=1))[1])
            theirs = [peer(model) for peer in peers.values()]
            versus = [figure for each in theirs for figure in (each, rate / each)]
        work = sampler.measure(100_000 if d <= 6 else 5000, rng=2)
        row(f"d = {d}", duration(set_up), work.acceptance, work.evaluations / work.draws, rate, *versus)


def against_hit_and_miss():
    header("Large draws on one core", "Set-up", "hatbox", "Hit-and-miss", "Ratio")
    for name, f, box, maximum in [
        ("banana", lambda x, y: np.exp(-(x**2) / 2 - 2 * (y - x**2) ** 2), [(-4, 4), (-2, 18)], 1),
        ("ring", lambda x, y: np.exp(-0.5 * ((np.hypot(x, y) - 3) / 0.05) ** 2), [(-5, 5)] * 2, 1),
        ("two angles", lambda a, b: np.exp(2 * np.cos(a) + 2 * np.cos(a - b)), [(-np.pi, np.pi)] * 2, np.exp(4)),
        ("nearly flat", lambda x, y: 1 + x * y, [(0, 1)] * 2, 2),
        ("shell", lambda x, y, z: np.exp(-50 * (np.sqrt(x * x + y * y + z * z) - 1) ** 2), [(-2, 2)] * 3, 1),
        ("Student's t", lambda x, y, z: (1 + (x * x + y * y + z * z + x * y) / 5) ** -4, [(-10, 10)] * 3, 1),
    ]:
        sampler, set_up = timed(lambda f=f, box=box: hb.Sampler(f, box))
        out = np.empty((DRAWS, len(box)))
        ours = seconds(lambda s=sampler, out=out: s.sample(rng=1, out=out, workers=1), 3) / DRAWS
        theirs = seconds_a_draw(hit_and_miss(f, box, maximum))
        row(name, duration(set_up), duration(ours), duration(theirs), theirs / ours)


def shapes_and_scales():
    rng, half = np.random.default_rng(0), (0, np.inf)
    y, x, trials = rng.gamma(3, 2, 40), rng.uniform(0, 10, 40), rng.integers(10, 50, 20)
    hits = rng.binomial(trials, rng.beta(2, 8, 20))
    header("Posterior on its whole domain", "Set-up", "Acceptance", "A draw")
    for name, terms, domain in [
        ("normal", lambda m, s: stats.norm.logpdf(y, m, s), [LINE, half]),
        ("gamma", lambda a, s: stats.gamma.logpdf(y, a, scale=s) - s / 1000, [half] * 2),
        ("Weibull", lambda k, s: stats.weibull_min.logpdf(y, k, scale=s) - s / 1000, [half] * 2),
        ("beta-binomial", lambda a, b: stats.betabinom.logpmf(hits, trials, a, b) - (a + b) / 1000, [half] * 2),
        ("line", lambda a, b, s: stats.norm.logpdf(y, a + b * x, s) - (a * a + b * b) / 1e4, [LINE, LINE, half]),
    ]:
        sampler, set_up = timed(lambda f=terms, domain=domain: hb.Sampler(lambda *p: f(*p).sum(), domain, log=True))
        work = sampler.measure(200_000, rng=1)
        row(name, duration(set_up), work.acceptance, duration(work.seconds / work.draws))


def clutter(d):
    """The posterior of a normal mean from 20 observations, each of which is clutter with probability one half."""
    rng = np.random.default_rng(0)
    data = np.where(rng.random((20, 1)) < 0.5, rng.normal(2, 1, (20, d)), rng.normal(0, 10**0.5, (20, d)))

    def normal(x, variance):
        return np.exp(-np.sum(x**2, axis=-1) / (2 * variance)) / (2 * np.pi * variance) ** (d / 2)

    return lambda *mean: normal(np.array(mean), 100) * np.prod(normal(data - np.array(mean), 1) + normal(data, 10))


def literature():
    header("Test density", "Set-up", "Acceptance", "Evaluations a draw")
    sines = lambda *x: np.prod(1 + np.sin(4 * np.pi * np.array(x) - np.pi / 2))  # noqa: E731
    for name, f, domain in [
        *[(f"exp(-x)/(1+x)^{a}", lambda x, a=a: np.exp(-x) / (1 + x) ** a, (0, np.inf)) for a in (1, 2, 5, 10, 15, 20)],
        *[(f"product of sines, d = {d}", sines, [(0, 1)] * d) for d in range(1, 8)],
        *[(f"clutter, d = {d}", clutter(d), [LINE] * d) for d in (1, 2)],
    ]:
        sampler, set_up = timed(lambda f=f, domain=domain: hb.Sampler(f, domain))
        work = sampler.measure(200_000, rng=1)
        row(name, duration(set_up), f"{work.acceptance:.4f}", f"{work.evaluations / work.draws:.5f}")


if __name__ == "__main__":
    hb.sample("x", (0, 1)), hb.sample("1 + x*y", [(0, 1)] * 2, 10**4)  # loads the kernels
    literature()
    against_hit_and_miss()
    shapes_and_scales()
    regressions()
