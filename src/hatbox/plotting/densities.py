"""A density of one variable, with its hat and squeeze, over draws or darts."""

from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.distribution import Distribution
from hatbox.engine.bits import Seed
from hatbox.plotting import canvas
from hatbox.plotting.views import FEW_INTEGERS, PROBABILITIES, View

_BINS, _CURVE_POINTS = 90, 1500
# Heights are shown on a logarithmic axis if a fair share of the draws are this many times lower than the peak.
_RANGE = 50.0


@np.errstate(all="ignore")
def envelope(sampler: Distribution, ax: Any = None, *, n: int = 20_000, rng: Seed = 0) -> Any:
    """Draw the density, the hat and the squeeze over a histogram of n draws. Return the axes."""
    n, ax, view = canvas.count(n), canvas.axes(ax), _view(sampler)
    edges = view.bins(_BINS, sampler._plan.domain.discrete)
    counts = np.histogram(sampler.sample(n, rng=rng), edges)[0]
    ax.stairs(counts / n / np.diff(edges), edges, fill=True, color=canvas.DRAWS, label=f"{n:,} draws")
    _draw_curves(sampler, ax, view)
    return ax


def _view(sampler: Distribution) -> View:
    return View.of(sampler.icdf(PROBABILITIES), sampler.support(), sampler._plan.domain.discrete)


def _draw_curves(sampler: Distribution, ax: Any, view: View) -> None:
    discrete = sampler._plan.domain.discrete
    x = np.union1d(view.grid(_CURVE_POINTS), sampler.icdf(PROBABILITIES))
    if discrete:
        x = np.unique(np.clip(np.round(x), *sampler.support()))
    singly = discrete and x[-1] - x[0] <= FEW_INTEGERS + 4
    density = np.exp(sampler._log_normalized(x))
    hat, squeeze = (None if y is None else np.exp(y - sampler._normalizer[0]) for y in sampler._log_lines(x))
    line = {"drawstyle": "steps-mid" if discrete else "default"}
    # A tight hat and squeeze lie on the density, so each is narrower than the one beneath it.
    for y, label, colour, width in (hat, "hat", canvas.HAT, 3.6), (squeeze, "squeeze", canvas.SQUEEZE, 2.2):
        if y is not None:
            style = {"marker": "_", "markersize": min(300 / len(x), 14), "linestyle": "", "markeredgewidth": width}
            ax.plot(x, y, color=colour, label=label, **(style if singly else line | {"linewidth": width}))
    ax.plot(x, density, "." if singly else "-", color=canvas.DENSITY, linewidth=1.0, label="density", **line)
    view.apply(ax)
    _fit_heights(sampler, ax, view, x, density, hat)
    ax.set(xlabel="k" if discrete else "x", ylabel="probability" if discrete else "density")
    if len(view.knots) > 2:
        ax.set_xlabel(f"{ax.get_xlabel()} (the scale changes at each dotted line)")
    ax.set_title(canvas.literal(sampler._title), loc="left", fontsize="medium", pad=22)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, fontsize="small", borderaxespad=0)


def _fit_heights(sampler: Distribution, ax: Any, view: View, x: Floats, density: Floats, hat: Floats | None) -> None:
    """Set the y axis by the mean density over each bin, which is finite at a pole."""
    edges = view.bins(_BINS, sampler._plan.domain.discrete)
    masses = np.diff(sampler.cdf(edges))
    heights = masses / np.diff(edges)
    peak = np.min([np.max(density, initial=0.0, where=density > 0), 2 * heights.max()])
    peak = max(peak, heights.max())
    top = (
        peak if hat is None else np.clip(np.max(hat, initial=0.0, where=(hat > 0) & (density <= peak)), peak, 4 * peak)
    )
    if view.scale == "linear" and masses[heights < peak / _RANGE].sum() < 0.1:
        ax.set_ylim(0, 1.08 * top)
    else:
        bottom = heights[masses > 1e-5].min()
        margin = (top / bottom) ** 0.05 * 1.5
        ax.set(yscale="log", ylim=(bottom / margin, top * margin))
