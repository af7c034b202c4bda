"""The supremum of a logarithm h, by branch and bound.

Points raise a lower bound, enclosures give each cell an upper bound, and cells that cannot beat the best point are
dropped. So are two other kinds, where the terms of h cancel beyond what intervals can follow, but which no draw can
tell from nothing: those that hold less than exp(-100) of a density's mass, and dust, which is only a few floats wide
and holds next to none of it. Their mass is reported.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.progress import Progress

MOST_CELLS = 1_000_000
MOST_WORK = 10**8  # cells times the operations for one, unless that leaves fewer than _FEWEST_CELLS
_FEWEST_CELLS = 4000
LOG_NEGLIGIBLE, _LOG_LIGHT_DUST = -100.0, -21.0
_MOST_ROUNDS = 300
_IN_SIGHT, _LOOKS = 50.0, 4  # a negligible cell whose ceiling is so near the best value is split for so many rounds


class Supremum(NamedTuple):
    """The supremum lies from `low` to `high`, and h reaches `low` at `point`, or tends to it there."""

    low: float
    high: float
    point: tuple[float, ...]
    #: The share of the mass in the cells that were left out.
    omitted: float = 0.0


class Goal(NamedTuple):
    """When to stop: once the supremum is known to within `tolerance`, or to be outside (`enough`, `hopeless`)."""

    tolerance: float = 1e-4
    enough: float = -np.inf
    hopeless: float = np.inf
    #: The share of the full budget that may be spent.
    effort: float = 1.0


class Region(Protocol):
    """A part of the domain. The last axis of `edges` runs over its cells."""

    @property
    def cost(self) -> int: ...

    @property
    def discrete(self) -> bool: ...

    def cover(self) -> Floats: ...

    def best(self, edges: Floats) -> tuple[float, tuple[float, ...]]:
        """A value that h surely reaches in some cell, and where."""

    def ceilings(self, edges: Floats, enough: float) -> Floats:
        """An upper bound on h in each cell. No effort goes into lowering one that is `enough`."""

    def log_masses(self, edges: Floats) -> Floats:
        """An upper bound on the density's mass in each cell."""

    def divisible(self, edges: Floats) -> Bools: ...

    def is_blurred(self, edges: Floats) -> Bools:
        """Whether a chart can divide a cell whose every x rounds to one of a few floats."""

    def split(self, edges: Floats) -> Floats: ...


def supremum(regions: Sequence[Region], log_mass: float, goal: Goal) -> Supremum:
    """Search the regions, given a lower bound on the density's whole mass. The caller judges the gap that is left."""
    budget = int(min(goal.effort * MOST_CELLS, max(goal.effort * MOST_WORK / max(regions[0].cost, 1), _FEWEST_CELLS)))
    with np.errstate(all="ignore"), Progress(budget, "cells") as progress:
        return _search(regions, log_mass, goal, budget, progress)


def _search(regions: Sequence[Region], log_mass: float, goal: Goal, budget: int, progress: Progress) -> Supremum:
    live, spent, rounds = [(region, region.cover()) for region in regions], 0, 0
    best: tuple[float, tuple[float, ...]] = (-np.inf, ())
    high, omitted = -np.inf, 0.0
    while live:
        rounds += 1
        best = max(best, *(region.best(edges) for region, edges in live))
        if best[0] >= goal.hopeless:
            return Supremum(best[0], np.inf, best[1])
        # Charging for the round itself bounds the number of rounds.
        spent += max(sum(edges.shape[-1] for _, edges in live), budget // _MOST_ROUNDS)
        progress.update(spent)
        unfinished = []
        for region, edges in live:
            ceilings = region.ceilings(edges, enough := max(best[0] + goal.tolerance, goal.enough))
            finished = ceilings <= enough
            high = max(high, ceilings[finished].max(initial=-np.inf))
            if finished.all():
                continue
            edges, ceilings = edges[..., ~finished], ceilings[~finished]
            masses, divisible = region.log_masses(edges) - log_mass, region.divisible(edges)
            matters = _matters(region, edges, masses, divisible)
            # A maximum far out in a tail does not touch the draws, but it is part of the answer if it is easily had.
            worth_a_look = (masses < LOG_NEGLIGIBLE) & (ceilings < best[0] + _IN_SIGHT) & (rounds <= _LOOKS)
            onward = (matters | worth_a_look) & divisible & (spent < budget)
            omitted += float(np.exp(masses[~matters & ~onward]).sum())
            high = max(high, ceilings[matters & ~onward].max(initial=-np.inf))
            if onward.any():
                unfinished.append((region, region.split(edges[..., onward])))
        live = unfinished
    return Supremum(float(best[0]), float(max(high, best[0])), best[1], omitted)


def _matters(region: Region, edges: Floats, log_shares: Floats, divisible: Bools) -> Bools:
    """The cells that are neither negligible nor light dust."""
    matters = ~(log_shares < LOG_NEGLIGIBLE)
    for dust in () if region.discrete else (~divisible, region.is_blurred(edges)):
        if np.logaddexp.reduce(log_shares[dust]) < _LOG_LIGHT_DUST:
            matters &= ~dust
    return matters
