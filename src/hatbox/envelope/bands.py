"""A 1-D envelope: a row of cells, each with one straight line above the density and one below."""

from dataclasses import dataclass

import numpy as np

from hatbox.arrays import Floats, Ints


@dataclass(frozen=True)
class Bands:
    """Hat and squeeze as trapezoids.

    Each cell lies in a chart, whose coordinate t resolves what x cannot: ``x = origin + t`` in a linear chart, and
    ``x = origin + direction * exp(t)`` in a logarithmic one. Heights are densities with respect to t, in units of
    ``exp(log_scale)``, and are finite. Cells are sorted by chart, then by t; they never overlap, and where they do not
    touch the density is zero or negligible.

    A discrete envelope has one linear chart at origin 0. Its cell holds the integers ``left <= k < right``, and the
    heights are those at the first and the last of them.
    """

    left: Floats
    right: Floats
    hat: Floats  # (2, cells): the height at each end
    squeeze: Floats  # likewise
    chart: Ints  # per cell, an index into `origin` and `direction`
    origin: Floats
    direction: Floats  # 0 for a linear chart, +1 or -1 for a logarithmic one
    log_scale: float
    discrete: bool

    @property
    @np.errstate(under="ignore")
    def hat_masses(self) -> Floats:
        masses: Floats = (self.right - self.left) * self.hat.mean(axis=0)
        return masses

    def positions(self, cell: Ints, t: Floats) -> Floats:
        """The x at a coordinate in each of some cells."""
        chart = self.chart[cell]
        direction = self.direction[chart]
        with np.errstate(under="ignore"):
            return self.origin[chart] + np.where(direction == 0, t, direction * np.exp(np.minimum(t, 0.0)))

    def bulk(self) -> tuple[float, float]:
        """The ends of the stretch outside which no cell holds more than 1e-20 of the mass."""
        masses = self.hat_masses
        cells = np.flatnonzero(masses > 1e-20 * masses.sum())
        ends = np.append(self.positions(cells, self.left[cells]), self.positions(cells, self.right[cells]))
        return float(ends.min()), float(ends.max())

    @np.errstate(under="ignore")
    def landmarks(self, count: int) -> Floats:
        """Some values of x that are spread over the mass, and over its tails."""
        masses = self.hat_masses
        shares = np.append((np.arange(count - 4) + 0.5) / (count - 4), [1e-6, 1e-3, 1 - 1e-3, 1 - 1e-6])
        cells = np.searchsorted(np.cumsum(masses), shares * masses.sum())
        # Away from the ends of the cells, where steps tend to lie.
        x = self.positions(cells, self.left[cells] + (self.right[cells] - self.left[cells]) * 0.381966)
        return np.floor(x) if self.discrete else x
