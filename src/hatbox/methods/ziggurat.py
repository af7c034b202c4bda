"""The ziggurat method, with layers generated from the proven envelope of any monotone or unimodal density."""

from dataclasses import replace
from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.cells import SLIVER
from hatbox.distribution import Distribution
from hatbox.envelope.bands import Bands
from hatbox.envelope.outline import Records, height_at, masses, outline
from hatbox.envelope.table import SLOT_BITS, Table, assemble, total_mass
from hatbox.envelope.walk import COLUMN
from hatbox.errors import HatboxError
from hatbox.methods.inputs.targets import density_of, prove_continuous
from hatbox.plans import plan_envelope

_STEPS = 4096  # into which the envelope is cut; a layer ends where one of them does
_MOST_RISEN = 1e-4  # the share of the mass that other peaks may have


class Ziggurat(Distribution):
    """Exact draws from a monotone or unimodal density, from a stack of rectangles of equal area.

    A draw picks a layer and a point across it. The layers lie wholly under the density, so that point needs no test.
    What they leave over (the overhangs, the tails and the cap) is drawn by rejection under the proven envelope.
    `f`, `domain` and `log` are as for `Sampler`.

    Examples
    --------
    >>> Ziggurat(lambda x: np.exp(-x * x / 2), (-np.inf, np.inf)).sample(1000, rng=1).shape
    (1000,)

    Notes
    -----
    Marsaglia and Tsang, "The ziggurat method for generating random variables", Journal of Statistical Software 5
    (2000), with the layers moved under the curve as in McFarland, "A modified ziggurat algorithm for generating
    exponentially and normally distributed pseudorandom numbers", J. Statistical Computation and Simulation 86 (2016).
    """

    def __init__(self, f: Any, domain: Any = None, *, log: bool = False) -> None:
        density = density_of(f, domain, log=log)
        envelope = prove_continuous(density, "Ziggurat")
        plan = plan_envelope(envelope, density.domain, _ziggurat(envelope.bands))
        super().__init__(replace(plan, method="ziggurat"), density.name)


@np.errstate(all="ignore")
def _ziggurat(bands: Bands) -> Table:
    """A table whose rectangles lie one on top of the other, where those of a `Sampler` stand side by side."""
    steps = _steps(outline(bands, 2**SLOT_BITS))
    mass, (under, over) = total_mass(steps), _levels(steps)
    _refuse_second_peak(steps, mass)
    # A stack stands on a run of steps that touch, in one linear chart, and whose squeeze has no hole, as at a jump.
    solid = (steps["direction"] == 0) & (under > over / 2)
    joined = solid[:-1] & solid[1:] & (steps["right"][:-1] == steps["left"][1:]) & (np.diff(steps["chart"]) == 0)
    starts, area = np.flatnonzero(np.append(True, ~joined)), mass / 2**SLOT_BITS
    roomy = solid[starts] & (np.add.reduceat(masses(steps, "squeeze"), starts) > area)

    columns, layers = np.zeros(len(steps), COLUMN), [np.zeros(0, COLUMN)]
    columns["left"], columns["right"], columns["cell"] = steps["left"], steps["right"], np.arange(len(steps))
    for start, stop in zip(starts[roomy], np.append(starts[1:], len(steps))[roomy], strict=True):
        stack, columns["top"][start:stop] = _stack(columns[start:stop], under[start:stop], area)
        layers.append(stack)
    return assemble(steps, columns, np.concatenate(layers), SLOT_BITS, discrete=False)


def _stack(columns: Records, under: Floats, area: float) -> tuple[Records, Floats]:
    """The layers of one area that fit below the heights `under`, and how high they reach over each column."""
    peak = int(np.argmax(under))
    # The tallest staircase below those heights that falls away from the peak, and how wide it is at each level.
    before, after = np.minimum.accumulate(under[peak::-1]), np.minimum.accumulate(under[peak:])
    levels, level_of_column = np.unique(np.append(before[:0:-1], after), return_inverse=True)
    layers = columns.take(peak + 1 - np.searchsorted(-before, -levels, side="right"))
    layers["right"] = columns["right"][peak - 1 + np.searchsorted(-after, -levels, side="right")]

    counts, tops, top = [], [], 0.0
    for level, width in zip(levels.tolist(), (layers["right"] - layers["left"]).tolist(), strict=True):
        counts.append(count := int((level - top) * width / area))
        tops.append(top := top + count * area / width)
    layers["count"] = counts
    return layers, np.array(tops)[level_of_column]


def _steps(cells: Records) -> Records:
    """Cut each cell into equal parts, of which some may round to nothing."""
    parts = max(_STEPS // len(cells), 1)
    whole: Any = np.repeat(cells, parts).view(np.recarray)
    steps = whole.copy()
    along = np.tile(np.arange(parts) / parts, len(cells))
    steps.left = np.minimum(whole.left + (whole.right - whole.left) * along, whole.right)
    steps.right = np.where(np.roll(along, -1) == 0, whole.right, np.roll(steps.left, -1))
    for line in "hat", "squeeze":
        for end, t in ("0", steps.left), ("1", steps.right):
            steps[line + end] = height_at(whole, whole[line + "0"], whole[line + "1"], t)
    return np.asarray(steps.compress(steps.left < steps.right))


def _levels(steps: Records) -> tuple[Floats, Floats]:
    """The heights of level lines under and over the density."""
    return np.minimum(steps["squeeze0"], steps["squeeze1"]), np.maximum(steps["hat0"], steps["hat1"])


def _refuse_second_peak(steps: Records, mass: float) -> None:
    linear = np.flatnonzero(steps["direction"] == 0)
    steps = steps.take(linear[np.argsort((steps["origin"] + steps["left"])[linear], kind="stable")])
    (under, over), left, right = _levels(steps), steps["origin"] + steps["left"], steps["origin"] + steps["right"]
    # The lowest point between each step and the peak. In a gap, unless it is next to nothing, the density is zero.
    peak = int(np.argmax(under))
    touch = left[1:] - right[:-1] <= 2 * SLIVER + 1e-15 * mass / under[peak]
    before = np.minimum.accumulate((over[:peak] * touch[:peak])[::-1])[::-1]
    after = np.minimum.accumulate(over[peak:] * np.append(True, touch[peak:]))
    risen = np.cumsum(np.maximum(under - np.append(before, after), 0.0) * (steps["right"] - steps["left"]))
    if risen[-1] > _MOST_RISEN * mass:
        raise HatboxError(
            f"The density is not unimodal: it peaks near x = {left[peak]:.6g}, falls, and has risen again at "
            f"x = {left[np.argmax(risen > risen[-1] / 2)]:.6g}. A ziggurat needs a single peak; use Sampler instead."
        )
