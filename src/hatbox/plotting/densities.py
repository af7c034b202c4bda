"""A density of one variable, with its hat and squeeze, over draws or darts."""

from dataclasses import replace
from typing import Any

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.engine.bits import Seed
from hatbox.errors import HatboxError
from hatbox.plotting import canvas
from hatbox.plotting.lines import lines
from hatbox.plotting.views import FEW_INTEGERS, HIGHEST, PROBABILITIES, View, set_logarithmic
from hatbox.variable import RandomVariable

_BINS, _CURVE_POINTS = 90, 1500
# Heights are shown on a logarithmic axis if a fair share of the draws are this many times lower than the top.
_RANGE = 50.0
# A tight hat and squeeze lie on the density, so each is narrower than the one beneath it.
_STYLES = {"hat": (canvas.HAT, 3.2), "squeeze": (canvas.SQUEEZE, 2.0)}


@np.errstate(all="ignore")
def envelope(sampler: RandomVariable, ax: Any = None, *, n: int = 20_000, rng: Seed = 0) -> Any:
    """Draw the density, the hat and the squeeze over a histogram of n draws. Return the axes."""
    n, ax, view = canvas.count(n), canvas.axes(ax), _view(sampler)
    edges = view.bins(_BINS, sampler._plan.domain.discrete)
    counts = np.histogram(sampler.sample(n, rng=rng), edges)[0]
    ax.stairs(counts / n / np.diff(edges), edges, fill=True, color=canvas.DRAWS, label=f"{n:,} draws")
    _draw_curves(sampler, ax, view)
    return canvas.caption(ax, sampler._title)


@np.errstate(all="ignore")
def dartboard(sampler: Any, ax: Any = None, *, n: int = 3000, rng: Seed = 0) -> Any:
    """Draw n proposals of a `Rejection`, accepted or not, at their random heights under the hat. Return the axes.

    In several dimensions, it shows their first two coordinates instead.
    """
    if not hasattr(sampler, "darts"):
        raise HatboxError(f"A dartboard needs a Rejection, not a {type(sampler).__name__}.")
    (points, log_heights, accepted), ax = sampler.darts(canvas.count(n), rng), canvas.axes(ax)
    if discrete := sampler._plan.domain.discrete:
        points = points + np.random.default_rng(0).uniform(-0.35, 0.35, points.shape)
    if points.size > len(points):
        _scatter(ax, points[:, 0], points[:, 1], accepted)
        for axis, x in zip("xy", points.T, strict=False):
            View.of_draws(x, (x.min(), x.max())).apply(ax, discrete, axis)
        ax.set(xlabel="x0", ylabel="x1")
    else:
        _scatter(ax, points.ravel(), np.exp(log_heights - sampler._normalizer[0]), accepted)
        _draw_curves(sampler, ax, _with_room_for(points, _view(sampler)))
    return canvas.caption(ax, sampler._title)


def _view(sampler: RandomVariable) -> View:
    return View.of(sampler.icdf(PROBABILITIES), sampler.support(), sampler._plan.domain.discrete)


def _with_room_for(points: Floats, view: View) -> View:
    """Widen a linear view towards the proposals, by at most its own width on each side."""
    if view.scale != "linear" or len(view.knots) > 2:
        return view
    (low, high), (first, last) = view.knots, np.quantile(points, [0.01, 0.99])
    return replace(view, knots=np.array([np.clip(first, 2 * low - high, low), np.clip(last, high, 2 * high - low)]))


def _scatter(ax: Any, x: Floats, y: Floats, accepted: Bools) -> None:
    size = float(np.clip(15_000 / len(x), 0.5, 20))
    for chosen, word, colour in (~accepted, "rejected", canvas.REJECTED), (accepted, "accepted", canvas.ACCEPTED):
        ax.scatter(x[chosen], y[chosen], size, colour, linewidths=0, label=f"{chosen.sum():,} {word}")


def _draw_curves(sampler: RandomVariable, ax: Any, view: View) -> None:
    discrete = sampler._plan.domain.discrete
    x = np.union1d(view.grid(_CURVE_POINTS), sampler.icdf(PROBABILITIES))
    x = np.unique(np.round(x[(x > view.knots[0]) & (x < view.knots[-1])])) if discrete else x
    singly = discrete and x[-1] - x[0] <= FEW_INTEGERS + 4
    density, bounds = np.exp(sampler._log_normalized(x)), lines(sampler, x)
    line = {"drawstyle": "steps-mid" if discrete else "default"}
    for name, y in bounds.items():
        colour, width = _STYLES[name]
        dash = {"marker": "_", "markersize": min(300 / len(x), 14), "linestyle": "", "markeredgewidth": width}
        ax.plot(x, y, color=colour, label=name, **(dash if singly else line | {"linewidth": width}))
    ax.plot(x, density, "." if singly else "-", color=canvas.DENSITY, linewidth=1.0, label="density", **line)
    view.apply(ax, discrete)
    _fit_heights(sampler, ax, view, density, bounds.get("hat", density))
    note = " (the scale changes at each dotted line)" if len(view.knots) > 2 else ""
    ax.set(xlabel=("k" if discrete else "x") + note, ylabel="probability" if discrete else "density")


def _fit_heights(sampler: RandomVariable, ax: Any, view: View, density: Floats, hat: Floats) -> None:
    """Set the y axis by the mean density over each bin, which is finite at a pole."""
    edges = view.bins(_BINS, sampler._plan.domain.discrete)
    masses = np.diff(sampler.cdf(edges))
    heights = np.minimum(masses / np.diff(edges), HIGHEST)
    peak = np.clip(np.nanmax(density), heights.max(), 2 * heights.max())
    # A hat may have spikes, on cells too narrow to matter.
    top = max(peak, np.quantile(np.where((density <= peak) & np.isfinite(hat), hat, 0.0), 0.99, method="higher"))
    if view.scale == "linear" and masses[heights < top / _RANGE].sum() < 0.1:
        ax.set_ylim(0, 1.15 * top)
    else:
        bottom = heights[masses > 1e-5].min()
        margin = 1.5 * top**0.05 / bottom**0.05
        set_logarithmic(ax, "y", bottom / margin, top * margin)
