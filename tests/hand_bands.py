"""Envelopes built by hand, so that the engine is tested apart from the proofs."""

import numpy as np

from hatbox.engine.bits import uniforms
from hatbox.engine.drawing import Drawing
from hatbox.engine.source import Counts, Source
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.alias import tabulate_weights
from hatbox.envelope.bands import Bands
from hatbox.envelope.table import tabulate


def bands_around(edges, heights, gap, *, origin=0.0, direction=0.0, discrete=False):
    """One chart, with lines a relative `gap` above and below those through `heights`, of shape (2, cells)."""
    edges, heights = np.asarray(edges, float), np.asarray(heights, float)
    chart = np.zeros(len(edges) - 1, np.int64)
    hat, squeeze = heights * (1 + gap), heights * np.maximum(1 - gap, 0)
    return Bands(edges[:-1], edges[1:], hat, squeeze, chart, np.array([origin]), np.array([direction]), 0.0, discrete)


class Polyline:
    """A density of straight lines through the given points, whose distribution function is known exactly."""

    def __init__(self, edges, heights):
        self.edges, self.heights = np.asarray(edges, float), np.asarray(heights, float)

    def accept(self, cell, t, height):
        along = (t - self.edges[cell]) / (self.edges[cell + 1] - self.edges[cell])
        return height <= self.heights[cell] * (1 - along) + self.heights[cell + 1] * along

    def cdf(self, x):
        widths, low, high = np.diff(self.edges), self.heights[:-1], self.heights[1:]
        before = np.concatenate([[0], np.cumsum(widths * (low + high) / 2)])
        cell = np.clip(np.searchsorted(self.edges, x, side="right") - 1, 0, len(widths) - 1)
        along = (x - self.edges[cell]) / widths[cell]
        return (before[cell] + widths[cell] * along * (low[cell] + (high - low)[cell] * along / 2)) / before[-1]

    def bands(self, gap=2.5e-4, **chart):
        return bands_around(self.edges, [self.heights[:-1], self.heights[1:]], gap, **chart)

    def sampler(self, gap=2.5e-4, slot_bits=None, **chart):
        return Drawing(TableSource(tabulate(self.bands(gap, **chart), slot_bits), self.accept))


def bell(cells=300):
    edges = np.linspace(-7, 7, cells + 1)
    return Polyline(edges, np.exp(-(edges**2) / 2))


class Staircase:
    """A discrete law, linear in each cell, from `heights[0]` at its first integer to `heights[1]` at its last."""

    def __init__(self, edges, heights):
        self.edges, self.heights = edges, heights
        self.weights = np.concatenate([np.linspace(*ends) for ends in zip(*heights, np.diff(edges), strict=True)])

    def accept(self, cell, t, height):
        return height <= self.weights[t.astype(int) - self.edges[0]]

    def cdf(self, k):
        return np.concatenate([[0], np.cumsum(self.weights)])[k + 1 - self.edges[0]] / self.weights.sum()

    def sampler(self, gap=2.5e-4, slot_bits=None):
        bands = bands_around(self.edges, self.heights, gap, discrete=True)
        return Drawing(TableSource(tabulate(bands, slot_bits), self.accept))


class Triples(Source):
    """Points uniform in a cube: the simplest source of vectors, and one that has no table."""

    event_shape = (3,)

    def __init__(self, side=1.0):
        self.side = side

    def fill(self, key, start, out):
        out[:] = self.side * uniforms(key, start + np.arange(len(out)), 0, 3).T
        return Counts(len(out), 0)


JAGGED = Polyline([-2, -1, 0, 0.01, 0.5, 3, 4, 9], [0, 3, 0.2, 9, 0, 0, 1, 0.001])
STEPS = Staircase([-5, -4, 0, 3, 50, 3000], [[3, 1, 5, 2, 0.1], [3, 4, 0, 0.5, 0]])

# One for each way in which a table turns a slot into a draw.
SAMPLERS = {
    "plain": lambda: JAGGED.sampler(0.05),
    "many slots": lambda: JAGGED.sampler(0.05, 15),
    "shifted": lambda: JAGGED.sampler(0.05, origin=2.0**30),
    "discrete": lambda: STEPS.sampler(0.05),
    "wide discrete": lambda: Staircase([0, 5, 2**21], [[9e4, 1], [5e4, 2]]).sampler(0.05),
    "weights": lambda: Drawing(TableSource(tabulate_weights(np.arange(100)))),
}
