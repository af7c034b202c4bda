"""Writes the pictures of the README and the manual to docs/images. Run: python docs/figures.py"""

import io
import math
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from scipy import stats

import hatbox as hb
from hatbox.envelope.envelope import finish
from hatbox.plans import find_envelope, plan_envelope
from hatbox.tracing.density import Density

IMAGES = Path(__file__).parent / "images"
REAL = (-np.inf, np.inf)
RADIUS = 3.0


def envelope():
    """A deliberately coarse envelope. A real one has hundreds of cells, and cannot be told from the density."""
    density = Density.of("exp(-x/3) * (1.3 + sin(2*x))", (0, 9))
    atlas, edges = find_envelope(density).target, np.linspace(0, 9, 22)
    cells = atlas.assess(0, np.array([edges[:-1], edges[1:]]))
    coarse = finish(cells, [(0.0, 0.0)], [], atlas, "proven", discrete=False)
    ax = hb.Distribution(plan_envelope(coarse, density.domain), density.name).plot(n=50_000)
    ax.set_title(f"{density.name}, under a deliberately coarse envelope", loc="left", fontsize="medium", pad=22)
    ax.figure.set_size_inches(7, 3.2)
    return ax.figure


def hard_shapes():
    samplers = [
        hb.Sampler("1/(1+x^2)", REAL),
        hb.Sampler("x^-0.9 * exp(-x)", (0, np.inf)),
        hb.Sampler("exp(-x^2/2) + exp(-(x-1000)^2/8)", REAL),
        hb.Sampler("x^-1.5", (1, np.inf), discrete=True),
    ]
    figure, axes = plt.subplots(2, 2, figsize=(11, 6.5), layout="constrained")
    for sampler, ax in zip(samplers, axes.flat, strict=True):
        sampler.plot(ax)
    return figure


def dartboard():
    return hb.plotting.dartboard(hb.Rejection("30*x*(1-x)^4", stats.uniform())).figure


def corner():
    banana = hb.Sampler(lambda x, y, z: -(x**2 + 4 * (y - x**2 / 2) ** 2 + (z - x) ** 2) / 2, [REAL] * 3, log=True)
    return banana.plot(n=50_000)[0, 0].figure


def acceptance():
    def log_normal(x):
        return -np.sum(x**2) / 2

    box, built = {}, {}
    for d in range(1, 11):
        domain = [(-RADIUS, RADIUS)] * d
        rejection = hb.Rejection(log_normal, [stats.uniform(-RADIUS, 2 * RADIUS)] * d, log=True, domain=domain)
        box[d] = rejection.measure(200, rng=d)
        built[d] = hb.Sampler(log_normal, domain, log=True).measure(10_000, rng=d)
    rate = math.sqrt(math.pi / 2) * math.erf(RADIUS / math.sqrt(2)) / RADIUS
    methods = {"Rejection, uniform proposal": box, "Sampler": built}
    ax = hb.plotting.acceptance_by_dimension(methods, theory=lambda d: rate**d)
    ax.set_title("The standard normal in the box [-3, 3]^d", loc="left", fontsize="medium")
    return ax.figure


def save(figure, path):
    """With a palette, which makes the file much smaller."""
    figure.savefig(buffer := io.BytesIO(), dpi=110)
    Image.open(buffer).convert("RGB").quantize(256).save(path, optimize=True)


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    for draw in envelope, hard_shapes, dartboard, corner, acceptance:
        save(draw(), IMAGES / f"{draw.__name__}.png")
