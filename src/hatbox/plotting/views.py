"""Choosing an x axis on which a distribution can be seen.

A linear axis will do unless much of the mass is crowded into a sliver of it. Then a logarithmic one is tried, then an
inverse hyperbolic sine, and last a broken one: linear in pieces, with a wide piece for each crowd.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hatbox.arrays import Floats

#: The probabilities whose quantiles a view is made from.
PROBABILITIES = np.linspace(0.001, 0.999, 999)
# A crowd has so many quantiles that are so much denser than the axis as a whole. It reaches out to its fringe.
_CROWD_QUANTILES, _CROWD_DENSITY, _FRINGE_DENSITY = 30, 25.0, 5.0
_MOST_CROWDS = 6
_MARGIN = 0.05
_TICK_ROOM = 0.09  # the share of an axis that is kept clear beside the label of zero
#: Up to this many integers are shown one by one.
FEW_INTEGERS = 120
#: No axis of heights goes further, so that Matplotlib's own sums stay finite.
HIGHEST = 1e306


@dataclass(frozen=True)
class View:
    """An axis that is linear between `knots`, once transformed by its `scale`."""

    knots: Floats
    #: Where each knot lies, from 0 at the left to 1 at the right.
    places: Floats
    scale: str = "linear"
    linear_width: float = 1.0  # of an asinh scale

    @classmethod
    def of(cls, quantiles: Floats, support: tuple[float, float], discrete: bool = False) -> "View":
        low, high = support[0] - discrete / 2, support[1] + discrete / 2
        ends, whole = np.array([quantiles[0] - discrete / 2, quantiles[-1] + discrete / 2]), np.array([0.0, 1.0])
        if ends[0] == ends[1]:
            ends += np.array([-64, 64]) * np.spacing(ends[0])
        linear = cls(ends, whole)
        if discrete and ends[1] - ends[0] <= FEW_INTEGERS:
            return cls(np.clip(ends + np.array([-1, 1]), low, high), whole)
        if discrete:
            # Spread each integer's quantiles over its own bar.
            first, after = (np.searchsorted(quantiles, quantiles, side) for side in ("left", "right"))
            quantiles = quantiles + (np.arange(len(quantiles)) + 0.5 - first) / (after - first) - 0.5
        candidates = [linear, cls(ends, whole, "log")] if ends[0] > 0 else [linear]
        if ends[0] <= 0 <= ends[1] and (spread := np.median(np.abs(quantiles))) > 0:
            candidates.append(cls(ends, whole, "asinh", float(spread)))
        for view in candidates:
            if not view._crowds(quantiles):
                return view._widened(low, high)
        return linear._widened(low, high, reach=2 * _MARGIN)._broken(quantiles, low, high, discrete)

    @classmethod
    def of_draws(cls, x: Floats, support: tuple[float, float], discrete: bool = False) -> "View":
        return cls.of(np.quantile(x, PROBABILITIES, method="inverted_cdf"), support, discrete)

    def place(self, x: Floats) -> Floats:
        """Where x lies along the axis."""
        return _through(self._transform(x), self._transform(self.knots), self.places)

    def value(self, place: Floats) -> Floats:
        t = _through(place, self.places, self._transform(self.knots))
        return np.exp(t) if self.scale == "log" else np.sinh(t) * self.linear_width if self.scale == "asinh" else t

    def grid(self, parts: int) -> Floats:
        """The edges of about so many parts, which look equal and do not straddle a knot."""
        counts = np.maximum(np.round(np.diff(self.places) * parts), 1).astype(int)
        pieces = [np.linspace(self.places[i], self.places[i + 1], count + 1)[1:-1] for i, count in enumerate(counts)]
        return np.unique(np.append(self.value(np.concatenate(pieces)), self.knots))

    def bins(self, parts: int, discrete: bool) -> Floats:
        """The edges of a histogram. For integers, they lie halfway between two."""
        if not discrete:
            return self.grid(parts)
        low, high = np.floor(self.knots[[0, -1]]) + 0.5
        if high - low <= FEW_INTEGERS + 2:
            return np.arange(low, high + 1)
        return np.unique(np.floor(self.grid(parts)) + 0.5)

    def apply(self, ax: Any, discrete: bool, axis: str = "x") -> None:
        set_scale, ruler = getattr(ax, f"set_{axis}scale"), getattr(ax, f"{axis}axis")
        if len(self.knots) > 2:
            set_scale("function", functions=(self.place, self.value))
            ruler.set_ticks(*self._ticks())
            for knot in self.knots[1:-1]:
                (ax.axvline if axis == "x" else ax.axhline)(knot, color="0.7", linewidth=0.7, linestyle=(0, (2, 3)))
        elif self.scale == "asinh":
            set_scale("asinh", linear_width=self.linear_width)
            ticks = ruler.get_major_locator().tick_values(*self.knots)
            ruler.set_ticks(ticks[(ticks == 0) | (np.abs(self.place(ticks) - self.place(0 * ticks)) > _TICK_ROOM)])
        elif self.scale == "log":
            set_logarithmic(ax, axis, *self.knots)
        else:
            set_scale("linear")
            if discrete:
                ruler.get_major_locator().set_params(integer=True, min_n_ticks=1)
        getattr(ax, f"set_{axis}lim")(self.knots[0], self.knots[-1])

    def _transform(self, x: Floats) -> Floats:
        return np.log(x) if self.scale == "log" else np.arcsinh(x / self.linear_width) if self.scale == "asinh" else x

    def _crowds(self, quantiles: Floats) -> list[Floats]:
        """The quantiles of each crowd. Many crowds make a pattern, which is best seen as it is."""
        places = self.place(quantiles)
        # Over several quantiles at a time, since those of draws are ragged.
        density = 4 / len(quantiles) / (places[4:] - places[:-4])
        runs = np.flatnonzero(np.diff(density > _FRINGE_DENSITY, prepend=False, append=False)).reshape(-1, 2)
        crowds = [
            quantiles[a + 1 : b + 3] for a, b in runs if (density[a:b] > _CROWD_DENSITY).sum() >= _CROWD_QUANTILES
        ]
        return crowds if len(crowds) <= _MOST_CROWDS else []

    def _widened(self, low: float, high: float, reach: float = 0.3) -> "View":
        """With margins, or out to an end of the support that is within `reach`."""
        far, near = self.value(np.array([-reach, 1 + reach])), self.value(np.array([-_MARGIN, 1 + _MARGIN]))
        knots = np.array([low if far[0] <= low else near[0], high if far[1] >= high else near[1]])
        knots = np.where(np.isfinite(self._transform(knots)), knots, self.knots)
        return View(knots, self.places, self.scale, self.linear_width)

    def _broken(self, quantiles: Floats, low: float, high: float, discrete: bool) -> "View":
        windows = []
        for crowd in self._crowds(quantiles):
            pad = max((crowd[-1] - crowd[0]) / 2, 2.5 * discrete, 1e3 * np.spacing(np.abs(crowd).max()))
            windows += [max(crowd[0] - pad, low), min(crowd[-1] + pad, high)]
        if not windows:
            return self
        # An end stays only if some quantile lies between it and the nearest window.
        first = [self.knots[0]] if quantiles[0] < windows[0] else []
        last = [self.knots[1]] if quantiles[-1] > windows[-1] else []
        knots = np.array([*first, *windows, *last])
        knots = np.unique(np.floor(knots) + 0.5 if discrete else knots)
        masses = np.diff(np.searchsorted(quantiles, knots)) / len(quantiles)
        places = np.append(0.0, np.cumsum(np.sqrt(masses) + 0.2))
        return View(knots, places / places[-1])

    def _ticks(self) -> tuple[list[float], list[str]]:
        """Round numbers within each piece, as many as there is room to label."""
        from matplotlib.ticker import MaxNLocator

        ticks, labels = [], []
        for low, high, room in zip(self.knots[:-1], self.knots[1:], np.diff(self.places), strict=True):
            digits = 2 + max(int(np.ceil(np.log10(max(abs(low), abs(high)) / (high - low)))), 0)
            characters = digits + 4 * ("e" in f"{low / 2 + high / 2:.{max(digits, 6)}g}")
            fitting = int(room * 80 / (characters + 5))
            inset = (high - low) * min(0.007 * (characters + 2) / room, 0.45)
            values = MaxNLocator(fitting + 1, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low + inset, high - inset)
            for value in [each for each in values if low + inset <= each <= high - inset][: fitting + (room > 0.15)]:
                ticks.append(value)
                labels.append(f"{value:.{max(digits, 6)}g}")
        return ticks, labels


def set_logarithmic(ax: Any, axis: str, low: float, high: float) -> None:
    """Matplotlib keeps a spare tick beyond each end, and crashes if that overflows. So a vast axis gets fixed ticks."""
    low, high = np.clip([low, high], 1 / HIGHEST, HIGHEST)
    getattr(ax, f"set_{axis}lim")(low, high)
    getattr(ax, f"set_{axis}scale")("log")
    if high / low * high > HIGHEST:
        ruler = getattr(ax, f"{axis}axis")
        ticks = ruler.get_major_locator().tick_values(low, high)
        ruler.set_ticks(ticks[(low <= ticks) & (ticks <= high)])


def _through(x: Floats, knots: Floats, values: Floats) -> Floats:
    """A broken line that goes on beyond its ends."""
    piece = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    result: Floats = values[piece] + (x - knots[piece]) / np.diff(knots)[piece] * np.diff(values)[piece]
    return result
