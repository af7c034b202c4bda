"""A region of several variables."""

from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds import cells
from hatbox.bounds.regions.values import INSIDE, ROUND, Values, is_dust, one_by_one, witness
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv

_PASSES = 5  # over a graph and its gradient, roughly, that it takes to bound, weigh and split a box


class _Slopes:
    """A graph of several variables and its gradient, enclosed on boxes of shape (2, variables, boxes)."""

    def __init__(self, root: Node, variables: Sequence[Node]) -> None:
        self.natural = Values(root, variables)
        self.gradient = Program([differentiate(root, x) for x in variables], variables)

    def slopes(self, boxes: Floats) -> Floats:
        return np.concatenate(self.gradient.enclose(*one_by_one(boxes)), axis=1)

    def ceilings(self, boxes: Floats) -> Floats:
        """The mean value theorem, from the centre that makes it tightest (Baumann, BIT 28, 1988)."""
        slopes = self.slopes(boxes)
        share = np.nan_to_num(np.clip(slopes[1] / (slopes[1] - slopes[0]), 0, 1), nan=0.5)
        centre = np.clip(boxes[0] * (1 - share) + boxes[1] * share, *boxes)
        centres = np.array([centre, centre])
        rise = iv.total(iv.multiply(slopes, iv.subtract(boxes, centres)))
        bound = iv.add(self.natural(centres)[:, None], rise)[1, 0]
        ceilings: Floats = np.fmin(self.natural(boxes)[1], np.where(bound > -np.inf, bound, np.inf))
        return ceilings


class Box:
    """A region of several variables, given the graphs of h and of the log-density."""

    def __init__(
        self, root: Node, density: Node, variables: Sequence[Node], sides: Sequence[tuple[float, float]], discrete: bool
    ) -> None:
        self._h, self._density, self.discrete = _Slopes(root, variables), _Slopes(density, variables), discrete
        self._whole = np.array([cells.reach(*side, discrete) for side in sides], float).T[..., None]
        self._values = witness(root, variables)
        self.cost = _PASSES * (self._h.natural.plain.cost + self._h.gradient.cost)

    def cover(self) -> Floats:
        return self._whole

    def best(self, edges: Floats) -> tuple[float, tuple[float, ...]]:
        x = self._between(edges, INSIDE)
        reached = self._values.at(x)[0]
        if not self.discrete:
            reached[is_dust(*edges).any(axis=0)] = -np.inf
        return reached.max(), tuple(x[:, np.argmax(reached)].tolist())

    def ceilings(self, edges: Floats, enough: float) -> Floats:
        return self._h.ceilings(cells.last_points(edges, self.discrete))

    def log_masses(self, edges: Floats) -> Floats:
        log_volumes: Floats = np.log(edges[1] / 2 - edges[0] / 2).sum(axis=0) + len(edges[0]) * np.log(2)
        return self._density.ceilings(cells.last_points(edges, self.discrete)) + log_volumes

    def split(self, edges: Floats) -> Floats:
        edges = self._halve(edges)
        while 0 < edges.shape[-1] < ROUND // 4 and self.divisible(edges).all():
            edges = self._halve(edges)
        return edges

    def divisible(self, edges: Floats) -> Bools:
        sides = self._divisible_sides(edges)
        return np.asarray(sides.any(axis=0) if self.discrete else sides.all(axis=0))

    def is_blurred(self, edges: Floats) -> Bools:
        return np.zeros(edges.shape[-1], bool)

    def _divisible_sides(self, edges: Floats) -> Bools:
        return cells.divisible(edges, True) if self.discrete else ~is_dust(*edges)

    def _halve(self, edges: Floats) -> Floats:
        """Cut each box across the side that adds most to its bound or, where that is unknown, the longest."""
        slopes = self._h.slopes(cells.last_points(edges, self.discrete))
        smear = (slopes[1] - slopes[0] + 1e-3 * np.abs(slopes).max(axis=0)) * (edges[1] - edges[0])
        lengths = np.arcsinh(edges[1]) - np.arcsinh(edges[0])
        known = (smear < np.inf).all(axis=0) & (smear > 0).any(axis=0) & (lengths < 4).all(axis=0)
        side = np.argmax(np.where(self._divisible_sides(edges), np.where(known, smear, lengths), -1.0), axis=0)
        box = np.arange(edges.shape[-1])
        ends = edges[:, side, box]
        lower, upper = edges.copy(), edges.copy()
        cut = np.where((ends[0] < 0) & (ends[1] > 0), 0.0, self._between(ends, 0.5))
        lower[1, side, box] = upper[0, side, box] = np.maximum(cut, ends[0] + 1) if self.discrete else cut
        return np.concatenate([lower, upper], axis=-1)

    def _between(self, edges: Floats, share: float) -> Floats:
        """Points of cells: by an even scale across a short one, and by a logarithmic scale across a long one."""
        first, last = np.arcsinh(edges)
        x: Floats = np.where(
            last - first > 1, np.sinh(first + (last - first) * share), edges[0] * (1 - share) + edges[1] * share
        )
        return np.floor(x) if self.discrete else x
