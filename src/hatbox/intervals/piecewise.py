"""Piecewise polynomials: the one form behind splines, interpolation, histograms and table look-ups."""

from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Floats, Ints
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval


class Piecewise:
    """A function made of ``len(breaks) + 1`` polynomials, the first and last of which reach to infinity.

    Piece i is ``sum(coefficients[k, i] * (x - origins[i]) ** (degree - k))``, as in `scipy.interpolate.PPoly`.
    `side` is that of `numpy.searchsorted`: with "right", a break belongs to the piece on its right. `smoothness`
    counts the continuous derivatives, the function itself included: 0 for steps, 1 for straight lines that join.
    """

    def __init__(
        self,
        breaks: ArrayLike,
        coefficients: ArrayLike,
        origins: ArrayLike = 0.0,
        smoothness: int = 0,
        side: Literal["left", "right"] = "right",
    ) -> None:
        self.breaks = np.array(breaks, dtype=float)
        self.coefficients = np.array(coefficients, dtype=float, ndmin=2)
        self.origins = np.zeros(len(self.breaks) + 1) + np.asarray(origins, dtype=float)
        self.smoothness, self.side = smoothness, side

    def piece(self, x: Floats) -> Ints:
        return np.searchsorted(self.breaks, x, side=self.side)

    def __call__(self, x: Floats) -> Floats:
        piece = self.piece(x)
        y: Floats = self.coefficients[0, piece]
        for coefficient in self.coefficients[1:]:
            y = np.where(y == 0, 0.0, y * (x - self.origins[piece])) + coefficient[piece]
        return np.where(np.isnan(x), np.nan, y)

    @cached_property
    def derivative(self) -> "Piecewise":
        """The slope within each piece."""
        degree = len(self.coefficients) - 1
        slopes = self.coefficients[:-1] * np.arange(degree, 0, -1)[:, None] if degree else 0 * self.origins
        return Piecewise(self.breaks, slopes, self.origins, max(self.smoothness - 1, 0), self.side)

    @cached_property
    def numbering(self) -> "Piecewise":
        """A step function that rises wherever this one may jump."""
        steps = self.coefficients[0]
        jumps = steps[1:] != steps[:-1] if len(self.coefficients) == 1 else np.ones(len(self.breaks))
        return Piecewise(self.breaks, np.append(0, np.cumsum(jumps)), side=self.side)

    def enclose(self, x: Interval) -> Interval:
        low, high = x.reshape(2, -1)
        first, last = self.piece(low), self.piece(high)
        y = self._within(first, low, np.minimum(high, self._edges[first + 1]))
        if (several := np.flatnonzero(first < last)).size:
            first, last = first[several], last[several]
            rest = iv.hull(self._between(first + 1, last), self._within(last, self._edges[last], high[several]))
            y[..., several] = iv.hull(y[..., several], rest)
        return y.reshape(x.shape)

    @cached_property
    def _edges(self) -> Floats:
        return np.concatenate([[-np.inf], self.breaks, [np.inf]])

    def _within(self, piece: Ints, low: Floats, high: Floats) -> Interval:
        """Enclose one polynomial per cell, by Horner's rule."""
        offset = iv.subtract(iv.span(low, high), iv.point(self.origins[piece]))
        y = iv.point(self.coefficients[0, piece])
        for coefficient in self.coefficients[1:]:
            y = iv.add(iv.multiply(y, offset), iv.point(coefficient[piece]))
        return y

    @cached_property
    def _pyramid(self) -> list[Interval]:
        """Enclosures of whole pieces, of pairs of them, of fours, and so on."""
        levels = [self._within(np.arange(len(self.origins)), self._edges[:-1], self._edges[1:])]
        while (count := levels[-1].shape[-1]) > 1:
            levels.append(iv.hull(levels[-1][..., : count - 1 : 2], levels[-1][..., 1::2]))
        return levels

    def _between(self, start: Ints, stop: Ints) -> Interval:
        """Enclose the pieces from `start` up to `stop`, in time logarithmic in their number."""
        y = np.repeat(iv.ENTIRE[::-1], len(start), axis=-1)
        for level in self._pyramid:
            if not (unfinished := start < stop).any():
                break
            for unpaired, index in (start % 2 == 1, start), (stop % 2 == 1, stop - 1):
                y = np.where(unfinished & unpaired, iv.hull(y, level.take(index, axis=-1, mode="clip")), y)
            start, stop = (start + 1) // 2, stop // 2
        return y
