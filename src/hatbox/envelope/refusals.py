"""Refusing a density whose cells could not be bounded well enough, with the place and the likely cause."""

from typing import NoReturn

import numpy as np

from hatbox.arrays import Bools
from hatbox.bounds.cells import EXACT
from hatbox.bounds.charts import Chart
from hatbox.bounds.ends import DivergenceError
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.refinement import GUESS, HAT, Cells, log_sum
from hatbox.errors import HatboxError, UnprovableError

# The largest share of the mass that may be misplaced among integers that are one and the same float.
_MOST_MISPLACED = 1e-5
_RUNAWAY = 1e30


def refuse_infinite(cells: Cells, atlas: Atlas) -> None:
    if (infinite := cells.squeeze[0] == np.inf).any():
        raise HatboxError(
            f"The density is +inf {_describe(cells.take(infinite), atlas)}. Correct the formula or narrow the domain."
        )


def refuse_runaway(cells: Cells, atlas: Atlas) -> None:
    """A mass that no rounding would let us draw from, far out or beside a pole, is not worth refining."""
    top = int(np.argmax(cells.log_masses[GUESS]))
    size, log_mass = np.abs(cells.edges[:, top]), cells.log_masses[GUESS, top]
    if log_mass > _RUNAWAY and (size.min() > _RUNAWAY or size.max() < 1 / _RUNAWAY):
        raise DivergenceError(
            f"The density does not appear to be integrable: its logarithm reaches {log_mass:.2g} near "
            f"x = {atlas.position(cells, top):.3g}. Check the formula, or keep the domain away from there."
        )


def refuse_unbounded(cells: Cells, atlas: Atlas, singular_points: int) -> NoReturn:
    refuse_infinite(cells, atlas)
    cells = cells.take(cells.unbounded).in_order()
    if atlas.discrete and (single := cells.edges[1] - cells.edges[0] == 1).any():
        raise HatboxError(
            f"The density is infinite or undefined (NaN) at k = {cells.edges[0, single][0]:.0f}. "
            "Leave that point out of the domain, or give it a value with np.where."
        )
    cause = "its terms may cancel there, or give NaN as 0 * inf does"
    if singular_points > 32:
        cause = f"it has {singular_points} singular points or more"
    raise UnprovableError(
        f"No finite bound was found for the density {_describe(cells, atlas)}; {cause}. "
        "Narrow the domain, rewrite the formula, or pass allow_estimate=True for an envelope that is not proven."
    )


def refuse_noise(cells: Cells, noisy: Bools, atlas: Atlas) -> NoReturn:
    if cells.log_total(GUESS) == -np.inf:
        raise HatboxError("The density is zero everywhere on its domain, to within rounding. Check the formula.")
    worst = cells.take(np.array([cells.heaviest(noisy)]))
    doubt = ", and it may not be integrable there" if atlas.charts[worst.chart[0]].direction else ""
    raise UnprovableError(
        f"Rounding errors swamp the density {_describe(worst, atlas)}{doubt}. "
        "Narrow the domain, or rewrite the formula so that huge terms do not cancel there. If log f is itself huge, "
        "subtract a constant from it."
    )


def refuse_coarse_integers(cells: Cells, chart: Chart) -> None:
    """Beyond 2**53 an integer is judged by the nearest float, which will do only where the density hardly changes."""
    far = cells.take(np.abs(cells.edges).max(axis=0) > EXACT)
    allowed = cells.log_total(GUESS) + np.log(_MOST_MISPLACED)
    if far.log_total(HAT) <= allowed:
        return
    slope = np.abs(chart.enclose(far.edges[:, None], order=1)[1]).max(axis=0)
    misplaced = far.log_masses[HAT] + np.log(np.minimum(slope * np.spacing(np.abs(far.edges).max(axis=0)), 1.0))
    if log_sum(misplaced) > allowed:
        raise UnprovableError(
            f"The density changes from one integer to the next near k = {far.edges[0, np.argmax(misplaced)]:.6g}, "
            "beyond 2**53, where floats cannot tell integers apart. Narrow the domain, or sample an offset from there."
        )


def _describe(cells: Cells, atlas: Atlas) -> str:
    """The first stretch of adjacent cells."""
    cells = cells.take(cells.chart == cells.chart[0]).in_order()
    last = np.argmax(np.append(cells.edges[1, :-1] != cells.edges[0, 1:], True))
    ends = cells.edges[0, 0], cells.edges[1, last] - atlas.discrete
    low, high = (f"{atlas.charts[cells.chart[0]].position(t):.10g}" for t in ends)
    return f"at x = {low}" if low == high else f"from x = {low} to {high}"
