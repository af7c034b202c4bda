"""Every public feature at four sizes, on one core, beside its fastest peer. Also draws the manual's chart.

None of these densities was used in tuning. A size that would take over a few seconds is left out.
"""

import io
import math
from pathlib import Path
from types import SimpleNamespace

import dask.array
import matplotlib.pyplot as plt
import numpy as np
from numpy import inf
from peers import hit_and_miss
from scipy import special, stats
from scipy.stats import sampling
from timing import duration, figure, header, row, seconds

import hatbox as hb

SIZES = 1, 10**3, 10**6, 10**8
PATIENCE = 4.0
CHART = Path(__file__).parent.parent / "docs" / "images" / "speed.png"
RNG = np.random.default_rng(1)


def moyal(x):
    return np.exp(-(x + np.exp(-x)) / 2)


def nakagami(x):
    return x**3 * np.exp(-2 * x * x)


def crescent(x, y):
    return np.exp(-20 * (np.hypot(x, y) - 1) ** 2 + x)


def pinv():
    law = SimpleNamespace(pdf=lambda x: math.exp(-(x + math.exp(-max(x, -50))) / 2))
    return sampling.NumericalInversePolynomial(law, random_state=RNG)


def one_core(sampler, **options):
    return lambda n: sampler.sample(n, rng=RNG, **options, **({"workers": 1} if n > 10**4 else {}))


def on_inputs(function, low, high):
    inputs = {}
    return lambda n: function(inputs[n] if n in inputs else inputs.setdefault(n, RNG.uniform(low, high, n)))


def picture(draw):
    def render(n):
        draw(plt.subplots()[1], n)
        plt.savefig(io.BytesIO())
        plt.close()

    return render


def features():
    """The name of each, hatbox's work as a function of the size, and the name and work of the peer."""
    ours, theirs = hb.Sampler(moyal, (-inf, inf)), pinv()
    yield "`Sampler`", one_core(ours), "PINV", theirs.rvs
    yield "float32", one_core(ours, dtype=np.float32), "PINV", lambda n: theirs.rvs(n).astype(np.float32)
    yield (
        "`hb.sample`, with set-up",
        lambda n: one_core(hb.Sampler(moyal, (-inf, inf)))(n),
        "PINV",
        lambda n: pinv().rvs(n),
    )

    def counts(k):
        return np.exp(3 * k - 0.8 * special.gammaln(k + 1))

    urn = sampling.DiscreteAliasUrn(counts(np.arange(200.0)), random_state=RNG)
    yield "Discrete", one_core(hb.Sampler(counts, (0, inf), discrete=True)), "alias urn", urn.rvs
    weights = RNG.random(5000)
    yield (
        "Weights",
        one_core(hb.Sampler(weights)),
        "alias urn",
        sampling.DiscreteAliasUrn(weights, random_state=RNG).rvs,
    )
    x = np.linspace(-3, 20, 500)
    table = hb.read_table(io.StringIO("\n".join(f"{a},{b}" for a, b in zip(x, moyal(x), strict=True))))
    cumulative = np.cumsum(moyal(x)) / moyal(x).sum()
    yield "Table", one_core(hb.Sampler(table)), "`np.interp`", lambda n: np.interp(RNG.random(n), cumulative, x)

    box = [(-2, 2), (-2, 2)]
    yield "Two dimensions", one_core(hb.Sampler(crescent, box)), "hit-and-miss", hit_and_miss(crescent, box, 2.76)
    mean, cov = np.arange(3.0), 0.3 + np.eye(3)
    gaussian = one_core(hb.Sampler(stats.multivariate_normal(mean, cov)))
    yield "Gaussian, d = 3", gaussian, "NumPy", lambda n: RNG.multivariate_normal(mean, cov, n, method="cholesky")
    family = hb.Family(lambda x, a: (a - 1) * np.log(x) - x, (0, inf), log=True)
    rows = on_inputs(lambda a: family.sample(a=a, rng=RNG, workers=1), 1.5, 30)
    yield "`Family` of gammas", rows, "`standard_gamma`", on_inputs(RNG.standard_gamma, 1.5, 30)

    rejection = one_core(hb.Rejection(nakagami, stats.uniform(0, 3), domain=(0, 3)))
    yield "`Rejection`", rejection, "hit-and-miss", hit_and_miss(nakagami, [(0, 3)], 0.145)
    ratio = sampling.RatioUniforms(moyal, umax=0.779, vmin=-0.727, vmax=1.466, random_state=RNG)
    yield "`RatioOfUniforms`", one_core(hb.RatioOfUniforms(moyal, (-inf, inf))), "SciPy's", ratio.rvs
    yield "`Ziggurat`", one_core(hb.Ziggurat(moyal, (-inf, inf))), "PINV", theirs.rvs
    yield "`Inversion`", one_core(hb.Inversion(moyal, (-inf, inf))), "PINV", theirs.rvs

    yield "`cdf`", on_inputs(ours.cdf, -2, 10), "closed form", on_inputs(stats.moyal.cdf, -2, 10)
    yield "`icdf`", on_inputs(ours.icdf, 0, 1), "PINV", on_inputs(theirs.ppf, 0, 1)
    yield "`pdf`", on_inputs(ours.pdf, -2, 10), "closed form", on_inputs(stats.moyal.pdf, -2, 10)
    audit = on_inputs(lambda u: hb.goodness_of_fit(ours.icdf(np.resize(u, max(len(u), 50))), ours), 0, 1)
    yield "`goodness_of_fit`", audit, "`kstest`", on_inputs(lambda u: stats.kstest(ours.icdf(u), stats.moyal.cdf), 0, 1)
    plot = picture(lambda ax, n: ours.plot(ax, n=n))
    yield "`plot`", plot, "`hist` of PINV", picture(lambda ax, n: ax.hist(theirs.rvs(n), bins=80))
    uniforms = dask.array.random.default_rng(1).random
    yield (
        "`to_dask` and mean",
        lambda n: ours.to_dask(n, rng=1).mean().compute(scheduler="synchronous"),
        "Dask's uniforms",
        lambda n: uniforms(n).mean().compute(scheduler="synchronous"),
    )


def times(work):
    found = []
    for n in SIZES:
        slow = n > 10**6 and not found[-1] * n / 10**6 < PATIENCE
        found.append(math.nan if slow else seconds(lambda n=n: work(n), 3))
    return np.array(found)


def chart(ratios):
    _, ax = plt.subplots(figsize=(7, 6), layout="constrained")
    names = [name.replace("`", "") for name in ratios]
    for column, (n, marker) in enumerate(zip(SIZES, "x^os", strict=True)):
        ax.plot([each[column] for each in ratios.values()], names, marker, label=f"{n:,}")
    ax.axvline(1, color="grey")
    ax.set(xscale="log", xlabel="the peer's time over hatbox's")
    ax.invert_yaxis()
    ax.grid(axis="y", alpha=0.3)
    ax.legend(title="size")
    plt.savefig(CHART, dpi=90)


def main():
    plt.switch_backend("Agg")
    np.seterr(over="ignore")  # a peer evaluates the density far out
    print("Each cell is hatbox's time, and in brackets the peer's time over it.")
    header("Feature", "Peer", *(f"{n:,}" for n in SIZES))
    ratios = {}
    for name, ours, peer, theirs in features():
        mine = times(ours)
        ratios[name] = times(theirs) / mine
        cells = [duration(t) + f" ({figure(r)})" * math.isfinite(r) for t, r in zip(mine, ratios[name], strict=True)]
        row(name, peer, *cells)
    chart(ratios)
    print(f"\n![The peer's time over hatbox's, for each feature and size](images/{CHART.name})")


if __name__ == "__main__":
    main()
