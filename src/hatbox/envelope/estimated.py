"""An envelope for a black box, estimated from its values and checked at every later evaluation.

Each cell is probed at five points. Hat and squeeze are its chord, moved by several times the largest departure seen.
A feature that falls between all the probes is missed, which is why nothing here is called proven.
"""

from collections.abc import Callable

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds import cells as cutting
from hatbox.bounds.ends import End, Remainder, estimate
from hatbox.bounds.lines import Lines
from hatbox.bounds.validity import negative_at
from hatbox.envelope.bands import Bands
from hatbox.envelope.envelope import Envelope, finish
from hatbox.envelope.refinement import HAT, Budget, Cells, refine
from hatbox.errors import EnvelopeError, HatboxError
from hatbox.progress import Progress

MOST_CELLS = 20_000
_TOLERANCE = 1e-5
_FRACTIONS = np.linspace(0, 1, 5)[:, None]
_SAFETY = 3.0
# Relative. It allows for the noise of a solver inside the function.
_LEAST_MARGIN = 2e-4
# The search for mass stops where x f(x) has fallen this far, in the logarithm, below its largest value.
_DEPTH = 40.0


def estimate_envelope(
    function: Callable[[Floats], Floats], low: float, high: float, *, is_log: bool = False, discrete: bool = False
) -> Envelope:
    box = BlackBox(function, is_log, discrete)
    with np.errstate(all="ignore"), Progress(MOST_CELLS, "cells") as progress:
        edges, beyond = _explore(box, low, high)
        cells = refine(_first_cells(box, edges), box.assess, Budget(64, MOST_CELLS), discrete, progress.update)
        if (stuck := ~cutting.divisible(cells.edges, discrete) & (cells.log_excess > cells.log_reference())).any():
            raise EnvelopeError(
                f"No envelope can be estimated near x = {cells.edges[0, stuck][0]:.17g}, where the density has a pole. "
                "Shift x so that the pole lies at zero."
            )
        return finish(cells, [(0.0, 0.0)], beyond, box, "estimated", discrete)


class BlackBox:
    cost = 1e5

    def __init__(self, function: Callable[[Floats], Floats], is_log: bool, discrete: bool) -> None:
        self.function, self.is_log, self.discrete = function, is_log, discrete

    def probe(self, x: Floats) -> Floats:
        """The log-density, which may be NaN or infinite."""
        y = self.function(x)
        if self.is_log:
            return y
        if (negative := y < -1e-12 * np.max(y, initial=0.0, where=np.isfinite(y))).any():
            raise negative_at(f"x = {x[negative][0]:.17g}")
        return np.log(np.maximum(y, 0.0))

    def log_density(self, chart: Ints, t: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return _finite(t, self.probe(t))

    def assess(self, chart: int, edges: Floats, log_reference: float | None = None) -> Cells:
        first, last = cutting.last_points(edges, self.discrete)
        x = np.minimum(first + (last - first) * _FRACTIONS, last)
        x[-1] = last
        if self.discrete:
            x = np.round(x)
        distinct, index = np.unique(x, return_inverse=True)
        y = self.probe(distinct)[index.reshape(x.shape)]
        if not self.discrete and (singular := ~(y < np.inf)).any():
            # A single point carries no mass, so step aside from 0/0 or a pole.
            inward = (first + last) / 2 - x + (last - first) * 1e-3
            y[singular] = self.probe(np.nextafter(x + 1e-7 * inward, x + inward)[singular])
        top = _finite(x, y).max(axis=0)
        heights = np.nan_to_num(np.exp(y - top))
        ends = heights[[0, -1]]
        chord = ends[0] + (ends[1] - ends[0]) * np.nan_to_num((x - first) / (last - first))
        margin = _SAFETY * np.abs(heights - chord).max(axis=0) + _LEAST_MARGIN * (last > first) + 1e-9
        squeeze = np.where(ends.min(axis=0) > margin, ends - margin, 0.0)
        lines = Lines(np.log(ends + margin) + top, np.log(squeeze) + top)
        # Both ends stand at the mean of all five probes, and the least margin counts as noise.
        middle = np.log(heights.mean(axis=0)) + top + np.array([[-_LEAST_MARGIN], [_LEAST_MARGIN]])
        return Cells.of(edges, chart, lines, np.array([middle, middle]), _TOLERANCE)

    def reaches(self, bands: Bands, cell: Ints, t: Floats, log_height: Floats) -> Bools:
        y = self.log_density(cell, t)
        first, last = cutting.last_points(np.array([bands.left[cell], bands.right[cell]]), self.discrete)
        along = np.nan_to_num((t - first) / (last - first))
        squeeze, hat = (line[0, cell] * (1 - along) + line[1, cell] * along for line in (bands.squeeze, bands.hat))
        height = np.exp(y - bands.log_scale)
        if (violated := (height > hat) | (height < squeeze)).any():
            i = np.argmax(violated)
            raise EnvelopeError(
                f"The estimated envelope is violated at x = {t[i]:.17g}, where the density is {height[i] / hat[i]:.6g} "
                "times the hat, so no draws are returned. The function is noisy or has a narrow feature there: "
                "tighten its solver's tolerance, narrow the domain, or write it in a form that can be traced."
            )
        reached: Bools = log_height < y
        return reached


def _first_cells(box: BlackBox, edges: Floats) -> Cells:
    """Where the first probes find nothing, try closer ones at moderate sizes."""
    cells = box.assess(0, edges)
    if cells.log_total(HAT) == -np.inf:
        moderate = (np.abs(edges).max(axis=0) > 1e-9) & (np.abs(edges).min(axis=0) < 1e9)
        cells = box.assess(0, cutting.split(edges, np.where(moderate, 16, 1), box.discrete)[0])
    if cells.log_total(HAT) == -np.inf:
        raise HatboxError(
            "The density is zero at every point that was tried. If it has a narrow peak, narrow the domain to it."
        )
    return cells


def _finite(x: Floats, y: Floats) -> Floats:
    if (bad := ~(y < np.inf)).any():
        raise HatboxError(
            f"The density is {'undefined (NaN)' if np.isnan(y[bad][0]) else '+inf'} at x = {x[bad][0]:.17g}. "
            "Narrow the domain, or give the function a value there."
        )
    return y


def _explore(box: BlackBox, low: float, high: float) -> tuple[Floats, list[Remainder]]:
    """First cells, which go towards zero and infinity only as far as there is mass: a solver may choke out there."""
    grid = np.unique(cutting.cover(*cutting.reach(low, high, box.discrete), box.discrete, coarseness=2))
    parts, beyond = [], []
    for direction, end in (-1.0, low), (1.0, high):
        sizes = np.sort(direction * grid[direction * grid > 0])
        if len(sizes) < 2:
            continue
        inward, outward = low <= 0 <= high and not box.discrete, bool(np.isinf(end))
        start, stop, g = _search(box, direction * sizes, inward, outward)
        parts.append(direction * sizes[start:stop])
        for is_open, last_two in (inward, [start + 1, start]), (outward, [stop - 2, stop - 1]):
            if is_open:
                beyond.append(_extrapolate(direction, np.log(sizes[last_two]), g[last_two]))
    if box.discrete:
        points = np.unique(np.concatenate([*parts, grid[np.abs(grid) <= 1]]))
        return np.array([points[:-1], points[1:]]), beyond
    return np.concatenate([[part[:-1], part[1:]] for part in map(np.sort, parts)], axis=1), beyond


def _extrapolate(direction: float, s: Floats, g: Floats) -> Remainder:
    """The mass beyond the second of two points, if g, the log-density of s = log|x|, goes on in a straight line."""
    end = End(direction, s[1], np.sign(s[1] - s[0]))
    onward = np.array([g[1], np.fmin(2 * g[1] - g[0], np.inf if g[1] > -np.inf else g[1])])
    return estimate(end, end.place(0.0), np.array([0.0, abs(s[1] - s[0])]), np.array([onward, onward]))


def _search(box: BlackBox, x: Floats, inward: bool, outward: bool) -> tuple[int, int, Floats]:
    """Widen a window of `x` from around |x| = 1, at each open side, until the mass has faded or the function fails.

    Return its start and stop, and the log-density of log|x| wherever that was evaluated.
    """
    sizes = np.abs(x)
    start = min(int(np.searchsorted(sizes, min(1 / 16, sizes[-1] / 256))), len(sizes) - 2) if inward else 0
    stop = max(int(np.searchsorted(sizes, max(16, sizes[0] * 4))), start + 2) if outward else len(sizes)
    stop = min(stop, len(sizes))
    g = np.full(len(sizes), np.nan)
    g[start:stop] = box.probe(x[start:stop]) + np.log(sizes[start:stop])

    def grows(edge: int, following: int) -> bool:
        if not 0 <= following < len(sizes) or g[edge] < np.max(g, initial=-np.inf, where=g < np.inf) - _DEPTH:
            return False
        g[following] = box.probe(x[[following]])[0] + np.log(sizes[following])
        return bool(g[following] < np.inf)

    while inward or outward:
        inward, outward = inward and grows(start, start - 1), outward and grows(stop - 1, stop)
        start, stop = start - inward, stop + outward
    return start, stop, g
