"""Pictures of several dimensions."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hatbox.engine.bits import Seed
from hatbox.engine.measurement import Measurement
from hatbox.errors import HatboxError
from hatbox.plotting import canvas
from hatbox.plotting.views import View
from hatbox.variable import RandomVariable

#: A corner plot shows the first so many coordinates.
MOST_COORDINATES = 8
_BINS = 50


@np.errstate(all="ignore")
def corner(sampler: RandomVariable, axes: Any = None, *, n: int = 20_000, rng: Seed = 0) -> Any:
    """Draw a histogram of each coordinate, and of each pair, from n draws. Return the square array of axes."""
    domain, n = sampler._plan.domain, canvas.count(n)
    shown = min(domain.dimension, MOST_COORDINATES)
    if axes is None:
        side = min(2.5 + 1.2 * shown, 11)
        figure, axes = canvas.pyplot().subplots(shown, shown, figsize=(side, side), layout="constrained", squeeze=False)
        part = f", first {shown} coordinates" if shown < domain.dimension else ""
        figure.suptitle(canvas.literal(sampler._title + part), fontsize="medium", wrap=True)
    if np.shape(axes) != (shown, shown):
        raise HatboxError(f"This corner plot needs a {shown} by {shown} array of axes, as from plt.subplots, or None.")
    axes, draws = np.asarray(axes), sampler.sample(n, rng=rng).reshape(n, -1).T[:shown].astype(float)
    views = [View.of_draws(x, side, domain.discrete) for x, side in zip(draws, domain.sides, strict=False)]
    edges = [view.bins(_BINS, domain.discrete) for view in views]
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_visible(False)
            continue
        if column == row:
            ax.stairs(np.histogram(draws[row], edges[row])[0], edges[row], fill=True, color=canvas.DRAWS)
            ax.spines[["top", "right", "left"]].set_visible(False)
            ax.set_yticks([])
        else:
            counts = np.histogram2d(draws[row], draws[column], [edges[row], edges[column]])[0]
            ax.pcolormesh(edges[column], edges[row], np.sqrt(counts), cmap="Blues", rasterized=True)
            views[row].apply(ax, domain.discrete, "y")
        views[column].apply(ax, domain.discrete)
        ax.set(xlabel=f"x{column}", ylabel=f"x{row}" if row > column else "")
        ax.tick_params(labelsize="small", labelbottom=row == shown - 1, labelleft=column == 0)
        ax.tick_params(axis="x", labelrotation=45)
        ax.xaxis.label.set_visible(row == shown - 1)
        ax.yaxis.label.set_visible(column == 0)
    return axes


def acceptance_by_dimension(
    methods: Mapping[str, Mapping[int, Measurement]], ax: Any = None, *, theory: Callable[[int], float] | None = None
) -> Any:
    """Plot measured acceptance rates, with their 95% intervals, against dimension. Return the axes.

    `methods` maps a label to what `measure` gave in each dimension. `theory` is a rate to draw as a line.
    """
    if not (isinstance(methods, Mapping) and methods and all(map(_is_series, methods.values()))):
        raise HatboxError("methods must map each label to measurements by dimension: {'box': {1: s.measure(), ...}}.")
    ax, dimensions = canvas.axes(ax), sorted({d for series in methods.values() for d in series})
    if theory is not None:
        ax.plot(dimensions, [theory(d) for d in dimensions], color=canvas.DENSITY, linewidth=1.0, label="theory")
    for label, series in methods.items():
        rates = np.array([each.acceptance for each in series.values()])
        intervals = np.array([each.acceptance_interval() for each in series.values()]).T
        ax.errorbar(list(series), rates, np.abs(intervals - rates), fmt="o", label=canvas.literal(str(label)))
    ax.set(yscale="log", xlabel="dimension", ylabel="acceptance rate")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend(edgecolor="none")
    return ax


def _is_series(series: Any) -> bool:
    return isinstance(series, Mapping) and bool(series) and all(isinstance(m, Measurement) for m in series.values())
