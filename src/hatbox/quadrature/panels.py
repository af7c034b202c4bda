"""A density as a row of panels, with a polynomial on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds import cells as cutting
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.envelope import Envelope
from hatbox.envelope.estimated import BlackBox
from hatbox.envelope.refinement import TOLERANCE
from hatbox.graph.program import Program
from hatbox.quadrature import chebyshev

# A panel with fewer integers than this, or twice as many floats, has no room for distinct nodes.
_ROOM = 64
# A polynomial whose last coefficients are above this share of its mean may dip below zero, and gives way to a constant.
_ROUGH = 1e-4
_MOST_SINGLES = 2**18  # narrow panels are cut into their integers at once, unless there are more than this
_BATCH = 4096
_COINCIDENT = 2e-11  # the room that a hat and a squeeze leave for rounding alone


class Panels(NamedTuple):
    """The last axis of each field runs over the panels. Masses are in the units of the envelope's Bands."""

    edges: Floats  # in the coordinate of the chart
    chart: Ints
    shape: Floats  # the density over its mean on the panel, as a Chebyshev series
    log_mass: Floats
    log_error: Floats  # of the mass of any part of the panel, as estimated from the series
    noisy: Bools  # whether that error is the rounding of the density itself, which no splitting removes
    log_gap: Floats  # the mass between a proven hat and squeeze, where a feature could hide from the nodes

    @classmethod
    def join(cls, parts: Sequence["Panels"]) -> "Panels":
        return cls(*[np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)])

    def take(self, index: Ints) -> "Panels":
        return Panels(*[field.take(index, axis=-1) for field in self])  # type: ignore[arg-type]

    @property
    def size(self) -> int:
        return len(self.chart)


class Integrand:
    """The density behind an envelope, ready to be fitted on any part of its cells."""

    def __init__(self, envelope: Envelope) -> None:
        self.target, self.bands, self.discrete = envelope.target, envelope.bands, envelope.bands.discrete
        # Floats are many times quicker than the intervals behind the accurate evaluator, which matters for a data sum.
        self._quick = None
        if isinstance(self.target, Atlas) and self.target.costly:
            self._quick = Program([self.target.charts[0].root], [self.target.charts[0].variable])

    def log_density(self, chart: int, t: Floats) -> Floats:
        """In the units of the Bands. A single point carries no mass, so 0/0 or a pole counts as nothing."""
        if isinstance(self.target, BlackBox):
            y = self.target.probe(t)
        else:
            y = self._quick.values(t)[0][0] if self._quick and chart == 0 else np.full(len(t), np.nan)
            if (open_ := ~np.isfinite(y)).any():
                y[open_] = self.target.log_density(np.full(open_.sum(), chart), t[open_])
        return np.where(y < np.inf, y - self.bands.log_scale, -np.inf)

    def first_panels(self) -> Panels:
        """One for each cell, in order of x. Where hat and squeeze coincide, as for a table, they are the density."""
        bands = self.bands
        edges, (hat, squeeze) = np.array([bands.left, bands.right]), (bands.hat, bands.squeeze)
        straight = (hat - squeeze).sum(axis=0) < _COINCIDENT * squeeze.sum(axis=0)
        straight &= isinstance(self.target, Atlas) and not self.discrete
        parts = [self.fit(edges[:, ~straight], bands.chart[~straight])] if not straight.all() else []
        first, last = (hat / 2 + squeeze / 2)[:, straight]
        shape, edges = np.zeros((chebyshev.TERMS, len(first))), edges[:, straight]
        shape[0], shape[1] = 1.0, (last - first) / (last + first)
        log_mass, nothing = np.log(first / 2 + last / 2) + np.log(edges[1] - edges[0]), np.full(len(first), -np.inf)
        exact = Panels(edges, bands.chart[straight], shape, log_mass, nothing, np.zeros(len(first), bool), nothing)
        panels = Panels.join([*parts, exact]) if parts else exact
        return self.in_order(panels, np.arange(panels.size))

    def fit(self, edges: Floats, charts: Ints) -> Panels:
        if self.discrete:
            pieces = np.where(self._narrow(edges), edges[1] - edges[0], 1).clip(max=2 * _ROOM).astype(np.int64)
            if pieces.sum() <= _MOST_SINGLES:
                edges, parent = cutting.split(edges, pieces, discrete=True)
                charts = charts[parent]
        parts = []
        for chart in np.unique(charts):
            own = edges[:, charts == chart]
            parts += [self._fit(chart, own[:, start : start + _BATCH]) for start in range(0, own.shape[1], _BATCH)]
        return Panels.join(parts)

    def step(self, edges: Floats) -> Floats:
        """The distance between integers, as a share of the panel, or 0 where the sum over it is a plain integral."""
        return np.where(self._narrow(edges), 0.0, self.discrete / (edges[1] - edges[0]))

    def offsets(self, chart: Ints, t: Floats, centre: float = 0.0) -> Floats:
        """x - centre, without rounding x itself."""
        direction = self.bands.direction[chart]
        if direction.any():
            t = np.where(direction == 0, t, direction * np.exp(np.minimum(t, 0.0)))
        return (self.bands.origin[chart] - centre) + t

    def in_order(self, panels: Panels, kept: Ints) -> Panels:
        """Sort some panels by x. Beside the origin of a chart, many round to the same x."""
        chart, edges = panels.chart[kept], panels.edges[:, kept]
        direction, left, x = self.bands.direction[chart], edges[0], self.offsets(chart, edges).min(axis=0)
        side = np.where(direction == 0, np.copysign(2.0, left), direction)
        return panels.take(kept[np.lexsort([np.where(direction < 0, -left, left), side, x])])

    def _narrow(self, edges: Floats) -> Bools:
        spacing = np.abs(edges).max(axis=0) * 2.0**-51
        narrow: Bools = edges[1] - edges[0] < _ROOM * np.maximum(spacing, self.discrete)
        return narrow

    def _fit(self, chart: int, edges: Floats) -> Panels:
        log_gap, noise = np.full(edges.shape[1], -np.inf), np.zeros(edges.shape[1])
        if isinstance(self.target, Atlas):
            cells = self.target.assess(chart, edges, -np.inf)
            edges, noise = cells.edges, np.where(cells.noise < 1e-2, cells.noise, 0.0)
            log_gap = cells.log_excess + np.log(TOLERANCE) - self.bands.log_scale
        t = self._nodes(edges)
        fresh = np.diff(t, axis=1, prepend=np.nan) != 0
        y = self.log_density(chart, t[fresh])[np.cumsum(fresh) - 1].reshape(t.shape).T
        top = np.maximum(y.max(axis=0), -np.finfo(float).max)
        shape, mean, error = self._interpolate(edges, t.T, np.exp(y - top))
        unit = top + np.log(edges[1] - edges[0])
        noisy = error <= noise / 4 * mean
        return Panels(edges, np.full(len(top), chart), shape, unit + np.log(mean), unit + np.log(error), noisy, log_gap)

    def _nodes(self, edges: Floats) -> Floats:
        """A row for each panel. They stay one float inside it, since steps and singular points lie on edges."""
        left, right = edges[..., None]
        t: Floats = left + (right - left - self.discrete) * chebyshev.lobatto(chebyshev.TERMS)
        if self.discrete:
            return np.round(t)
        inner = np.nextafter(left, right), np.nextafter(right, left)
        return np.clip(t, np.minimum(*inner), np.maximum(*inner), out=t)

    def _interpolate(self, edges: Floats, t: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The shape and the mean of the density on each panel, and the error of that mean."""
        z, narrow, variation = (t - edges[0]) / (edges[1] - edges[0]), self._narrow(edges), np.ptp(values, axis=0)
        series = chebyshev.interpolate(values)
        plain_mean = chebyshev.mean(series)  # its weights are positive
        # Nodes were rounded to floats or to integers. Where that matters, fit the values where they really are.
        moved = np.abs(z - chebyshev.lobatto(chebyshev.TERMS)[:, None]).max(axis=0)
        if (refit := ~narrow & (moved * variation > 1e-14)).any():
            series[:, refit] = chebyshev.interpolate_at(z[:, refit], values[:, refit])
        mean, error = chebyshev.mean(chebyshev.spread(series, self.step(edges))), np.abs(series[-2:]).sum(axis=0)
        flat = narrow | ~(error < _ROUGH * mean)
        shape = np.where(flat, np.eye(chebyshev.TERMS, 1), series / mean)
        # Between neighbouring floats, the plain mean is the trapezoidal rule, whose error is of second order.
        flat_error = np.where(cutting.divisible(edges, self.discrete), variation, variation**2) / 4
        return shape, np.where(flat, plain_mean, mean), np.where(flat, flat_error, error)
