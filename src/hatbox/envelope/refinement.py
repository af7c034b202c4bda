"""Splitting cells until hat and squeeze are close.

The gap between them on a cell shrinks with the cube of its width, so one round can tell how many pieces each cell
needs. Refinement ends when no cell's gap is more than a fixed share of the whole mass.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds import cells as cutting
from hatbox.bounds.lines import Lines, mean_height

#: The gap allowed on one cell, as a share of the whole mass. Some 400 cells then leave 1 draw in 5000 to evaluate.
TOLERANCE = 1e-6
#: A log-density whose enclosure at a point is wider than this is too poorly known to draw from.
LOUD = 0.1
#: The masses of a cell: under its squeeze, as guessed from its ends, under its hat, and by the most its ends allow.
SQUEEZE, GUESS, HAT, GENEROUS = range(4)
_MOST_UNBOUNDED = 40_000
# The largest share of the mass on which rounding may swamp the density.
_MOST_NOISY = 1e-6
# Lesser rounding, and the largest share of the mass that it may affect.
_AUDIBLE, _BULK = 0.01, 0.1
# The least gap, in tolerances, that the cells over the tolerance must hold between them to get another round.
_WORTH_A_ROUND = 150.0
_NONE = np.empty(0, np.int64)


class Cells(NamedTuple):
    """Cells and what is known of the density on them. The last axis of each field runs over the cells."""

    edges: Floats
    chart: Ints
    hat: Floats  # see Lines
    squeeze: Floats
    log_masses: Floats  # (4, cells): rows SQUEEZE, GUESS, HAT and GENEROUS
    noise: Floats  # the rounding error in the log-density, which no splitting removes
    log_excess: Floats  # the mass that splitting could remove from the gap, over the tolerance
    parabola: Floats  # see bounds.parabolas; it has no rows if the density is cheap

    @classmethod
    def of(cls, edges: Floats, chart: int, lines: Lines, ends: Floats, tolerance: float = TOLERANCE) -> "Cells":
        """Weigh new cells. ``ends[0]`` and ``ends[1]`` enclose the log-density at the first and last point of each."""
        noise = np.fmax(ends[:, 1] - ends[:, 0], 0.0).min(axis=0)
        width = edges[1] - edges[0]
        least, most = mean_height(np.array(lines).swapaxes(0, 1))[::-1] + np.log(width)
        # On a cell that spans decades, the height near zero holds over no more than its own distance from zero.
        shares = np.log(np.minimum(width / 2, np.where(edges == 0, 1.0, np.abs(edges))))[:, None] + ends
        guess, generous = np.fmin(np.fmax(np.logaddexp(*np.where(shares < np.inf, shares, -np.inf)), least), most)
        gap = -np.expm1(np.fmin(least - most, 0.0)) - np.where(noise < LOUD, 2 * noise, 0.0)
        log_excess = np.where(most == np.inf, np.inf, most + np.log(np.fmax(gap, 0.0) / tolerance))
        log_masses = np.array([least, guess, most, generous])
        return cls(edges, np.full(len(noise), chart), *lines, log_masses, noise, log_excess, np.empty((0, len(noise))))

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        if len(parts) == 1:
            return parts[0]
        return cls(*[np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)])

    def take(self, chosen: Bools | Ints) -> "Cells":
        index = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Cells(*[field.take(index, axis=-1) for field in self])  # type: ignore[arg-type]

    def in_order(self) -> "Cells":
        return self.take(np.lexsort([self.edges[0], self.chart]))

    @property
    def size(self) -> int:
        return len(self.chart)

    @property
    def unbounded(self) -> Bools:
        unbounded: Bools = self.log_masses[HAT] == np.inf
        return unbounded

    def log_total(self, row: int) -> float:
        return log_sum(self.log_masses[row])

    def noisy(self, share: float = _MOST_NOISY) -> Bools:
        """The cells on which rounding swamps the density, if together they may hold that share of the mass.

        Lesser rounding counts too if it affects the bulk of the mass, where some millions of draws would show it.
        """
        if (audible := self.noise > _AUDIBLE).any():
            log_mass = self.log_total(GUESS)
            for noisy, most in (self.noise > LOUD, share), (audible, _BULK):
                if log_sum(self.log_masses[GENEROUS, noisy]) > log_mass + math.log(most):
                    return noisy
        return np.zeros(self.size, bool)

    def heaviest(self, chosen: Bools) -> int:
        """The index of the chosen cell that may hold the most mass."""
        return int(np.argmax(np.where(chosen, self.log_masses[GENEROUS], -np.inf)))

    def log_reference(self) -> float:
        """A guess at the whole mass, to measure gaps against."""
        guess = self.log_total(GUESS)
        return guess if guess > -np.inf else self.log_total(HAT)


def log_sum(logs: Floats) -> float:
    largest = float(logs.max(initial=-np.inf))
    # An exponential that underflows takes many times as long.
    return largest + math.log(np.exp(np.maximum(logs - largest, -100.0)).sum()) if math.isfinite(largest) else largest


#: ``(chart, edges, log_reference)`` to the cells with those edges.
Assess: TypeAlias = Callable[[int, Floats, float], Cells]


@dataclass(frozen=True)
class Budget:
    """Limits on work, in cells, so that the result does not depend on the machine's speed."""

    round: int  # as many as cost about the same as the overhead of a round
    total: int


def refine(
    cells: Cells, assess: Assess, budget: Budget, discrete: bool, report: Callable[[int], None] = lambda spent: None
) -> Cells:
    """Split cells until they are tight, or cannot be split, or the budget is spent. The caller judges the result."""
    spent = cells.size
    while spent < budget.total:
        reference = cells.log_reference()
        chosen, pieces = _plan(cells, reference, budget.round, discrete)
        if not len(chosen):
            break
        edges, parent = cutting.split(cells.edges[:, chosen], pieces, discrete)
        charts, kept = cells.chart[chosen][parent], np.ones(cells.size, bool)
        kept[chosen] = False
        children = [
            assess(chart, edges[:, charts == chart], reference)
            for chart in np.flatnonzero(np.bincount(charts)).tolist()
        ]
        cells = Cells.join([cells.take(kept), *children])
        # Charging for the round itself bounds the number of rounds.
        spent += max(len(parent), budget.round)
        report(spent)
    return cells


def is_finished(cells: Cells, budget: Budget, discrete: bool) -> bool:
    """Whether a larger budget would leave the cells as they are."""
    return not len(_plan(cells, cells.log_reference(), budget.round, discrete)[0])


def _plan(cells: Cells, log_reference: float, room: int, discrete: bool) -> tuple[Ints, Ints]:
    """Choose the cells to split, and into how many pieces."""
    if len(unbounded := np.flatnonzero(cells.unbounded)):
        # Until these are bounded, nothing tells which of the others matter.
        return _plan_unbounded(cells, unbounded, room, discrete)
    # A margin on both sides of the tolerance saves a last round for the few cells that would just miss it.
    chosen = np.flatnonzero(cells.log_excess > log_reference + math.log(3.0))
    chosen = chosen[cutting.divisible(cells.edges[:, chosen], discrete)]
    excess = np.exp(np.minimum(cells.log_excess[chosen] - log_reference, 30.0))
    if excess.sum() < _WORTH_A_ROUND or (cells.size > 4 * room and _is_lost_in_noise(cells)):
        return _NONE, _NONE
    needed = np.ceil(np.cbrt(excess))
    room = max(room, 2 * cells.size if room > 100 else cells.size // 2)
    cap = max(4, room // 8)
    while cap > 2 and np.minimum(needed, cap).sum() > room:
        cap = max(cap // 2, 2)
    return chosen, np.minimum(needed, cap).astype(np.int64)


def _plan_unbounded(cells: Cells, chosen: Ints, room: int, discrete: bool) -> tuple[Ints, Ints]:
    if len(chosen) > _MOST_UNBOUNDED or (len(chosen) > 2 * room and _is_one_spot(cells.edges[:, chosen])):
        return _NONE, _NONE
    chosen = chosen[cutting.divisible(cells.edges[:, chosen], discrete)]
    return chosen, np.full(len(chosen), max(4, room // max(len(chosen), 4)))


def _is_one_spot(edges: Floats) -> bool:
    """Whether the cells crowd around single points, where more splitting only multiplies them."""
    return bool(np.sum((edges[1] - edges[0]) / np.abs(edges).max(axis=0)) < 1e-3)


def _is_lost_in_noise(cells: Cells) -> bool:
    """Whether rounding swamps mass that is spread over many cells already, so that more of them would not help."""
    masses = cells.log_masses[GENEROUS, cells.noisy(0.01)]
    return bool(masses.size and masses.max() < log_sum(masses) - 4)
