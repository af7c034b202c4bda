"""The ziggurat method, with layers generated from the proven envelope of any monotone or unimodal density."""

import math
from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Bools, Floats, Ints
from hatbox.distribution import Distribution
from hatbox.engine.bits import SPARE, unit
from hatbox.envelope.bands import Bands
from hatbox.errors import HatboxError
from hatbox.jit import lean_kernel
from hatbox.methods.curves import Curve, Screen, logarithm, plan_under, prove_continuous
from hatbox.methods.streams import fill_uniform, fill_words, subkey
from hatbox.methods.targets import density_of
from hatbox.methods.throwing import DartSource
from hatbox.plans import TracedEnvelope

_LAYER_BITS = 11
_LAYERS = 2**_LAYER_BITS
_TAIL = 2.0**-17  # the share of the mass, at each end, that the layers leave to the tail
_STEPS = 16  # into which each cell of the envelope is cut
_SLACK = 1e-12


class Ziggurat(Distribution):
    """Exact draws from a monotone or unimodal density, under a stack of rectangles of equal area.

    A draw picks a layer and a point across it. Most points are so near the mode that the whole height of the layer is
    under the density. The others, in the wedge, are tested. The tail is drawn by rejection under the proven envelope,
    and so is the mass beside a pole. `f`, `domain` and `log` are as for `Sampler`.

    Examples
    --------
    >>> Ziggurat(lambda x: np.exp(-x * x / 2), (-np.inf, np.inf)).sample(1000, rng=1).shape
    (1000,)

    Notes
    -----
    Marsaglia and Tsang, "The ziggurat method for generating random variables", Journal of Statistical Software 5
    (2000). Here each side of the mode has its own stack, and no bit serves both for the layer and for the point.
    """

    def __init__(self, f: Any, domain: Any = None, *, log: bool = False) -> None:
        density = density_of(f, domain, log=log)
        envelope = prove_continuous(density, "Ziggurat")
        with np.errstate(all="ignore"):
            self._layers = source = _Layers(envelope, density.domain.sides[0])
        super().__init__(plan_under(envelope, density.domain, source, "ziggurat", source.log_hat_mass), density.name)

    @np.errstate(all="ignore")
    def log_hat(self, x: ArrayLike) -> Any:
        """The logarithm of the outline of the layers, on the scale of f. It is NaN beyond them, in the tail."""
        return np.log(self._layers.outline(np.asarray(x, float))) + self._layers.envelope.bands.log_scale


class _Steps(NamedTuple):
    """Short stretches of the envelope's cells, in order of x, with level lines above and below the density."""

    cell: Ints
    t: Floats  # (2, steps): the ends, in the cell's chart
    x: Floats
    top: Floats
    bottom: Floats

    @classmethod
    def of(cls, bands: Bands) -> "_Steps":
        parts = max(min(_STEPS, 2**15 // len(bands.left)), 1)
        cell, part = np.divmod(np.arange(len(bands.left) * parts), parts)
        along = np.array([part, part + 1]) / parts
        left, right = bands.left[cell], bands.right[cell]
        t = np.where(along == 1, right, np.minimum(left + (right - left) * along, right))
        # Heights are taken where the rounded ends lie.
        along = (t - left) / (right - left)
        hat, squeeze = (line[0, cell] * (1 - along) + line[1, cell] * along for line in (bands.hat, bands.squeeze))
        x = np.array([bands.positions(cell, end) for end in t])
        steps = cls(cell, t, x, hat.max(axis=0) * (1 + _SLACK), squeeze.min(axis=0) * (1 - _SLACK))
        order = np.lexsort([t[0], x[0] / 2 + x[1] / 2])
        return steps.take(order[t[0, order] < t[1, order]])

    def take(self, chosen: Ints | Bools) -> "_Steps":
        return _Steps(*[field[..., chosen] for field in self])  # type: ignore[arg-type]

    @property
    def masses(self) -> Floats:
        masses: Floats = self.top * (self.t[1] - self.t[0])
        return masses


def _in_core(steps: _Steps, bands: Bands) -> tuple[Bools, int]:
    """Which steps the layers cover, and the first one to the right of the mode."""
    masses, chart = steps.masses, bands.chart[steps.cell]
    upto, total = np.cumsum(masses), masses.sum()
    central = (upto > _TAIL * total) & (upto - masses < (1 - _TAIL) * total)
    # Beside a pole, floats in x are too coarse, and only the cell's own chart will do.
    coarse = (bands.direction[chart] != 0) | (steps.top * np.spacing(np.abs(bands.origin[chart])) > 1e-13 * total)
    at_pole = central & coarse
    return central & ~coarse, int(np.argmax(at_pole if at_pole.any() else np.where(central, steps.top, 0.0)))


class _Side:
    """The steps from the mode outwards, as two staircases that fall: one above the density and one below."""

    def __init__(self, steps: _Steps, direction: int, total: float) -> None:
        (near, far), top, bottom = steps.x[::direction, ::direction], steps.top[::direction], steps.bottom[::direction]
        ahead = np.maximum.accumulate(bottom[::-1])[::-1]
        gaps = np.append(0.0, np.abs(near[1:] - far[:-1])) * ahead > 1e-15 * total
        if (rises := bottom > np.minimum.accumulate(top) * (1 + 1e-3)).any() or gaps.any():
            raise HatboxError(
                f"The density is not unimodal: it peaks near x = {near[0]:.6g}, falls, and has risen again at "
                f"x = {near[np.argmax(rises | gaps)]:.6g}. A ziggurat needs a single peak; use Sampler instead."
            )
        self.mode, self.reach = float(near[0]), far - near[0]
        self.outer, self.inner = np.maximum.accumulate(top[::-1])[::-1], np.minimum.accumulate(bottom)
        self._depths, self._widths = (-self.outer).tolist(), np.abs(self.reach).tolist()

    def floors(self, area: float) -> list[float]:
        """The heights at which layers of this area meet, from zero to above the peak."""
        heights = [0.0]
        while (higher := bisect_left(self._depths, -heights[-1])) and len(heights) <= 2 * _LAYERS:
            heights.append(heights[-1] + area / self._widths[higher - 1])
        return heights

    def layers(self, area: float) -> Floats:
        """Rows of: mode, signed width, the share of it that is surely under the density, floor and height."""
        heights = np.array(self.floors(area))
        width = self.reach[np.searchsorted(-self.outer, -heights[:-1]) - 1]
        covered = np.append(0.0, self.reach)[np.searchsorted(-self.inner, -heights[1:], side="right")]
        return np.column_stack([np.full(len(width), self.mode), width, covered / width, heights[:-1], np.diff(heights)])


class _Layers(DartSource):
    """The slots that no layer takes stand for the tail, and what that leaves of them is plain rejection."""

    def __init__(self, envelope: TracedEnvelope, side: tuple[float, float]) -> None:
        self.envelope, self.support, bands = envelope, side, envelope.bands
        steps = _Steps.of(bands)
        (core, mode), total = _in_core(steps, bands), float(steps.masses.sum())
        right = np.arange(len(core)) >= mode
        halves = [(core & ~right, -1), (core & right, 1)]
        sides = [_Side(steps.take(half), direction, total) for half, direction in halves if half.any()]
        self.tail = steps.take(~core)
        self.tail_ends = np.cumsum(self.tail.masses)

        tail_mass, self.area = float(self.tail.masses.sum()), total / _LAYERS
        while (needed := sum(len(each.floors(self.area)) - 1 for each in sides) + tail_mass / self.area) > _LAYERS:
            self.area *= needed / _LAYERS + 2e-4
        layers = np.concatenate([np.empty((0, 5)), *(each.layers(self.area) for each in sides)])
        self.count, self.layers = len(layers), np.pad(layers, [(0, _LAYERS - len(layers)), (0, 0)])

        self.screen = Screen(Curve(logarithm(envelope.graph), side, envelope), bands.log_scale)
        self.log_hat_mass = math.log(self.area * _LAYERS) + bands.log_scale
        super().__init__(math.exp(envelope.log_normalizer[0] - self.log_hat_mass), dart_cost=3 + self.screen.cost / 4)

    def outline(self, x: Floats) -> Floats:
        """The top of the highest layer over each x."""
        mode, width, _, floor, height = self.layers[: self.count].T
        tops = np.full(x.shape, np.nan)
        for direction in -1, 1:
            if len(own := np.flatnonzero(direction * width > 0)):
                distance = direction * (x - mode[own[0]])
                covering = np.searchsorted(-direction * width[own], -distance, side="right")
                tops = np.where((distance >= 0) & (covering > 0), (floor + height)[own][covering - 1], tops)
        return tops

    def throw(self, key: int, points: Floats, heights: Floats) -> tuple[Bools, int]:
        words, accepted = heights.view(np.uint64), np.empty(len(points), bool)
        _across_layers(key, self.layers, words, points, accepted)
        slow = np.flatnonzero(~accepted)
        layer, uniforms = (words[slow] >> (64 - _LAYER_BITS)).astype(np.int64), np.empty(3 * len(slow))
        fill_uniform(subkey(key, 0, 0), uniforms)
        up, across, pick = uniforms.reshape(3, -1)

        wedge = layer < self.count
        floor, height = self.layers[layer[wedge], 3:].T
        accepted[slow[wedge]], evaluations = self.screen(points[slow[wedge]], floor + height * up[wedge])

        mass = (layer - self.count + pick) * self.area
        if len(tail := np.flatnonzero(~wedge & (mass < self.tail_ends[-1:].sum()))):
            points[slow[tail]], accepted[slow[tail]], tested = self._in_tail(mass[tail], across[tail], up[tail])
            evaluations += tested
        return accepted, evaluations

    def _in_tail(self, mass: Floats, across: Floats, up: Floats) -> tuple[Floats, Bools, int]:
        steps = self.tail.take(np.searchsorted(self.tail_ends, mass, side="right"))
        t, height = steps.t[0] + (steps.t[1] - steps.t[0]) * across, steps.top * up
        accepted = height < steps.bottom
        if len(unsure := np.flatnonzero(~accepted)):
            accepted[unsure] = self.envelope.accept(steps.cell[unsure], t[unsure], height[unsure])
        return self.envelope.bands.positions(steps.cell, t), accepted, len(unsure)


@lean_kernel
def _across_layers(key: int, layers: Floats, words: Any, x: Floats, accepted: Bools) -> None:
    fill_words(key, words)
    for i in range(len(x)):
        k, u = words[i] >> np.uint64(64 - _LAYER_BITS), unit(words[i], SPARE)
        x[i], accepted[i] = layers[k, 0] + layers[k, 1] * u, u < layers[k, 2]
