"""Bands as records that kernels read, with the steps of a discrete law smoothed into lines."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.envelope.bands import Bands
from hatbox.jit import step

Records: TypeAlias = NDArray[np.void]


def record(**fields: str) -> np.dtype[Any]:
    """A record type whose fields are attributes in plain Python, as they are in kernels."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


# `band` is the cell of the Bands that this one lies in. The short fields keep it to the size of a cache line.
CELL = record(
    left="f8", right="f8", hat0="f8", hat1="f8", squeeze0="f8", squeeze1="f8",
    origin="f8", band="i4", chart="i2", direction="i2",
)  # fmt: skip

# A 52-bit position is spread evenly enough over this many integers. Wider stretches draw a whole number instead.
MAX_INTEGERS = 2.0**26


@step
def height_at(cell: Any, at_left: float, at_right: float, t: float) -> float:
    """A line across the cell. There is no slope here, as it could overflow, and nothing cancels."""
    width = cell.right - cell.left
    return at_left * ((cell.right - t) / width) + at_right * ((t - cell.left) / width)  # type: ignore[no-any-return]


def masses(cells: Records, line: str) -> Floats:
    """The area in each cell under its "hat" or its "squeeze"."""
    area: Floats = (0.5 * cells[line + "0"] + 0.5 * cells[line + "1"]) * (cells["right"] - cells["left"])
    return area


def outline(bands: Bands, slots: int) -> Records:
    """The cells that have any mass. A discrete law becomes a density that is constant on each [k, k + 1)."""
    cells = np.empty(len(bands.left), CELL)
    cells["left"], cells["right"] = bands.left, bands.right
    cells["hat0"], cells["hat1"] = bands.hat
    cells["squeeze0"], cells["squeeze1"] = bands.squeeze
    cells["origin"], cells["direction"] = bands.origin[bands.chart], bands.direction[bands.chart]
    cells["band"], cells["chart"] = np.arange(len(cells)), bands.chart
    if not (kept := masses(cells, "hat") != 0).all():
        cells = cells[kept]
    return _smooth(cells, slots) if bands.discrete else cells


def _smooth(cells: Records, slots: int) -> Records:
    """Cut up the cells in which that gains rectangles, and put a line above and a line below each staircase."""
    mass, width = masses(cells, "hat"), cells["right"] - cells["left"]
    slots_per_integer = mass / mass.sum() * slots / width
    part = np.select([slots_per_integer > 0.25, slots_per_integer > 0.25 / MAX_INTEGERS], [1, MAX_INTEGERS], 2.0**62)
    counts = np.ceil(width / part).astype(np.int64)
    whole, part = np.repeat(cells, counts), np.repeat(part, counts)
    number = np.arange(len(whole)) - np.repeat(np.cumsum(counts) - counts, counts)

    cells = whole.copy()
    cells["left"] = whole["left"] + number * part
    cells["right"] = np.minimum(whole["left"] + (number + 1) * part, whole["right"])
    cells["right"][np.cumsum(counts) - 1] = whole["right"][np.cumsum(counts) - 1]
    span = np.maximum(whole["right"] - whole["left"] - 1, 1)
    first, last = (cells["left"] - whole["left"]) / span, 1 - (whole["right"] - cells["right"]) / span
    single = cells["right"] - cells["left"] <= 1
    last[single] = first[single]
    for line, outward in ("hat", np.maximum), ("squeeze", np.minimum):
        at_first, at_last = whole[line + "0"], whole[line + "1"]
        rise = np.where(single, 0, (at_last - at_first) / span)
        cells[line + "0"] = at_first * (1 - first) + at_last * first + outward(-rise, 0)
        cells[line + "1"] = at_first * (1 - last) + at_last * last + outward(rise, 0)
    return cells[cells["left"] < cells["right"]]
