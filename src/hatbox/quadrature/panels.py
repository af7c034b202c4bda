"""A density as a row of panels, with a polynomial on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds import cells as cutting
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.envelope import Envelope
from hatbox.envelope.estimated import BlackBox
from hatbox.envelope.refinement import log_sum
from hatbox.graph.program import Program
from hatbox.quadrature import chebyshev
from hatbox.quadrature.unseen import unseen

# A panel with fewer integers than this, or twice as many floats, has no room for distinct nodes.
_ROOM = 64
# A polynomial whose last coefficients are above this share of its mean may dip below zero, and gives way to a constant.
_ROUGH = 1e-4
_MOST_SINGLES = 2**18  # narrow panels are cut into their integers at once, unless there are more than this
_BATCH = 4096
_LIKELY_NOISE = 1 / 64  # of the proven bound on a rounding error
_COINCIDENT = 2e-11  # the room that a hat and a squeeze leave for rounding alone


class Panels(NamedTuple):
    """The last axis of each field runs over the panels. Masses are in the units of the envelope's Bands."""

    edges: Floats  # in the coordinate of the chart
    chart: Ints
    shape: Floats  # the density over its mean on the panel, as a Chebyshev series
    log_mass: Floats
    log_error: Floats  # of the mass of any part of the panel, as estimated from the series
    noisy: Bools  # whether that error is the rounding of the density itself, which no splitting removes
    log_unseen: Floats  # the most that a feature which the nodes missed could hold

    @classmethod
    def blank(cls, edges: Floats, chart: Ints, log_unseen: Floats) -> "Panels":
        """Panels on which the density has not been looked at."""
        shape, nothing = np.eye(chebyshev.TERMS, 1).repeat(len(chart), axis=1), np.full(len(chart), -np.inf)
        return cls(edges, chart, shape, nothing, nothing, np.zeros(len(chart), bool), log_unseen)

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

    def first_panels(self, faintest: float) -> Panels:
        """One for each cell, in order of x. A cell whose hat has less than that share of the mass is left blank."""
        bands = self.bands
        edges = np.array([bands.left, bands.right])
        # A hat that has underflowed may still lie over much of a moment.
        log_hats = np.log(bands.hat.mean(axis=0) + np.nextafter(0, 1)) + np.log(bands.right - bands.left)
        proven = isinstance(self.target, Atlas)
        # Where hat and squeeze coincide, as for a table, they are the density.
        straight = (bands.hat - bands.squeeze).sum(axis=0) < _COINCIDENT * bands.squeeze.sum(axis=0)
        straight &= proven and not self.discrete
        faint = ~straight & proven & (log_hats < log_sum(log_hats) + np.log(faintest))
        faint &= cutting.divisible(edges, self.discrete)  # it is looked at only if it is split
        parts = [Panels.blank(edges[:, faint], bands.chart[faint], log_hats[faint]), self._straight(straight)]
        if (curved := ~(straight | faint)).any():
            parts.append(self.fit(edges[:, curved], bands.chart[curved]))
        panels = Panels.join(parts)
        return self.in_order(panels, np.arange(panels.size))

    def _straight(self, cells: Bools) -> Panels:
        bands = self.bands
        edges = np.array([bands.left[cells], bands.right[cells]])
        first, last = bands.hat[:, cells] / 2 + bands.squeeze[:, cells] / 2
        panels = Panels.blank(edges, bands.chart[cells], np.full(len(first), -np.inf))
        panels.shape[1] = (last - first) / (last + first)
        return panels._replace(log_mass=np.log(first / 2 + last / 2) + np.log(edges[1] - edges[0]))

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
        t = self.nodes(edges)
        fresh = np.ones(t.shape, bool)  # a narrow panel has the same node many times
        fresh[1:] = t[1:] != t[:-1]
        y = self.log_density(chart, t.T[fresh.T])[np.cumsum(fresh.T) - 1].reshape(t.T.shape).T
        panels = self.through(edges, chart, t, y)
        if not isinstance(self.target, Atlas):
            return panels
        log_unseen, noise = unseen(self.target.charts[chart], edges, self.discrete, self._narrow(edges))
        log_noise, log_error = panels.log_mass + np.log(noise), panels.log_error
        if self.discrete:  # a single integer has no series in which noise would show
            log_error = np.where(edges[1] - edges[0] == 1, log_noise + np.log(_LIKELY_NOISE), log_error)
        noisy = log_error <= log_noise - np.log(4)
        return panels._replace(log_error=log_error, noisy=noisy, log_unseen=log_unseen - self.bands.log_scale)

    def nodes(self, edges: Floats) -> Floats:
        """A column for each panel. They stay one float inside it, since steps and singular points lie on edges."""
        left, right = edges
        t: Floats = left + (right - left - self.discrete) * chebyshev.lobatto(chebyshev.TERMS)[:, None]
        if self.discrete:
            return np.round(t)
        inner = np.nextafter(left, right), np.nextafter(right, left)
        return np.clip(t, np.minimum(*inner), np.maximum(*inner), out=t)

    def through(self, edges: Floats, chart: int, t: Floats, y: Floats) -> Panels:
        """The panels that have the log-densities y at their nodes t."""
        top = np.maximum(y.max(axis=0), -np.finfo(float).max)
        shape, mean, error = self._interpolate(edges, t, np.exp(y - top))
        unit, count = top + np.log(edges[1] - edges[0]), len(top)
        log_mass, log_error, unknown = unit + np.log(mean), unit + np.log(error), np.full(count, -np.inf)
        return Panels(edges, np.full(count, chart), shape, log_mass, log_error, np.zeros(count, bool), unknown)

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
