"""The tables that the draw kernel reads: rectangles of equal mass under the squeeze, and what they leave over."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats, Ints
from hatbox.envelope.bands import Bands
from hatbox.envelope.outline import CELL, MAX_INTEGERS, Records, masses, outline
from hatbox.envelope.walk import COLUMN, PIECE, find_columns, find_pieces
from hatbox.errors import EnvelopeError

SLOT_BITS = 12
MAX_SLOT_BITS = 16  # 1 MB of slots; beyond that, cache misses cost more than the slow draws that they save
_TOLERATED_WASTE = 0.015
_MANY_CELLS = 2**16  # with more, a slow draw misses the cache, so every rectangle is worth having
_DOUBT = 4.0  # how far a noisy squeeze is taken to dip
_MANY_FLOATS = 2.0**20
_ONE_BASE = 2.0**20  # over so many integers, a float still places a draw to within 2**-32


@dataclass(frozen=True)
class Table:
    """An envelope cut into 2**slot_bits slots of equal mass.

    The last `rectangles` slots lie under the squeeze. One of them and a uniform u give ``t = left + width * u``, and
    the draw is t, or ``origin + t`` where there are `origins`, or ``base + floor(t)`` where there are `bases`: one
    for each slot, or one for all. The *slow* slots before them have a negative width, and together stand for the
    `pieces`, of which a second word picks one.

    A table of weights has one base, and `aliases` in place of slots. Each is a word with another slot's number in its
    top `slot_bits` bits, and below them the share that this slot keeps for its own number.
    """

    slot_bits: int
    rectangles: int
    support: tuple[float, float]
    slots: Floats | None = None  # (slots, 2): left and width
    origins: Floats | None = None
    bases: Ints | None = None
    aliases: NDArray[np.uint64] | None = None
    pieces: Records = field(default_factory=lambda: np.empty(0, PIECE))
    guide: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    guide_shift: int = 0  # guide[word >> guide_shift] is the first piece that a word can pick
    cells: Records = field(default_factory=lambda: np.empty(0, CELL))
    squeezed: float = 1.0  # the share of proposals that fall under the squeeze
    mass: float = 1.0  # of all the slots, in the units of the Bands

    @property
    def slow_share(self) -> float:
        """The share of proposals that miss the rectangles."""
        return 1 - self.rectangles / (1 << self.slot_bits)

    @np.errstate(under="ignore")
    def share_beyond(self, limit: float) -> tuple[float, float]:
        """The shares of proposals that lie above `limit` in size, at least under the squeeze and at most in all."""
        ends = _ends(self.cells)
        crossing = np.abs(ends).max(axis=0) > limit
        cells, (low, high) = self.cells[crossing], np.sort(ends[:, crossing], axis=0)
        inside = np.clip(high, -limit, limit) - np.clip(low, -limit, limit)
        outside = 1 - np.divide(inside, high - low, out=np.zeros(len(cells)), where=inside > 0)
        # Whatever its slope, a trapezoid's end holds between what the two ends of a triangle do.
        straight = cells["direction"] == 0
        least = masses(cells, "squeeze") @ np.where(straight, outside**2, inside == 0)
        most = masses(cells, "hat") @ np.where(straight, outside * (2 - outside), 1)
        return float(least) / self.mass, float(most) / self.mass


@np.errstate(under="ignore")
def tabulate(bands: Bands, slot_bits: int | None = None) -> Table:
    """Cut an envelope into a table. By default it gets more slots where that saves enough slow draws."""
    bits = slot_bits or (SLOT_BITS if len(bands.left) < _MANY_CELLS else MAX_SLOT_BITS)
    cells = outline(bands, 2**bits)
    if not 0 < (mass := total_mass(cells)) < np.inf or (bands.squeeze > bands.hat).any():
        raise EnvelopeError(f"The hat must lie above the squeeze and have a finite, positive mass; it has {mass}.")
    columns, slow_share = _cut(cells, mass, bits, bands.discrete)
    while slot_bits is None and bits < MAX_SLOT_BITS:
        waste = slow_share - (1 - masses(cells, "squeeze").sum() / mass)  # under the squeeze, but in no rectangle
        if waste < max(_TOLERATED_WASTE, slow_share / 4):
            break
        finer_cells = outline(bands, 2 ** (bits + 2)) if bands.discrete else cells
        finer_columns, finer_share = _cut(finer_cells, total_mass(finer_cells), bits + 2, bands.discrete)
        if finer_share > 0.98 * slow_share:  # no rectangles can go there
            break
        bits, cells, columns, slow_share = bits + 2, finer_cells, finer_columns, finer_share
    return assemble(cells, columns, columns, bits, bands.discrete)


def _cut(cells: Records, mass: float, slot_bits: int, discrete: bool) -> tuple[Records, float]:
    """The columns for a number of slots, and the share of the slots that they leave slow."""
    size = 2**slot_bits
    max_width = 2 * MAX_INTEGERS if discrete else np.finfo(float).max
    # Across many noisy cells, every rectangle meets a dip. A fresh start would always look better, and none would end.
    doubt = _DOUBT if len(cells) > size else 1.0
    columns = np.empty(size, COLUMN)
    columns = columns[: find_columns(cells, _reach(cells, discrete), mass / size, max_width, doubt, columns)]
    return columns, 1 - int(columns["count"].sum()) / size


def total_mass(cells: Records) -> float:
    """That of all the slots. A margin covers the rounding of the pieces' masses, and the rest of it is rejection."""
    return float(masses(cells, "hat").sum()) * (1 + 2.0**-30)


@np.errstate(under="ignore")
def assemble(cells: Records, columns: Records, stacks: Records, slot_bits: int, discrete: bool) -> Table:
    """The table of the rectangles in `stacks`, which fill the `columns` exactly. Only in a ziggurat do they differ."""
    size, mass = 2**slot_bits, total_mass(cells)
    rectangles = int(stacks["count"].sum())
    pieces = np.empty(len(cells) + 2 * len(columns) + 1, PIECE)
    found = find_pieces(cells, columns, 2.0**64 / (mass * (1 - rectangles / size)), pieces)
    pieces[found] = (2**64 - 1, 0, 0, 0, -1)  # the unused words
    pieces = pieces[: found + 1]

    guide_shift = 64 - len(pieces).bit_length()
    marks = np.arange(2 ** (64 - guide_shift), dtype=np.uint64) << np.uint64(guide_shift)
    guide = np.searchsorted(pieces["end"], marks).astype(np.int32)

    ends = _ends(cells)
    support = float(ends.min()), float(ends.max()) - discrete
    squeezed = float(masses(cells, "squeeze").sum()) / mass
    slots, origins, bases = _slots(stacks, cells, size, discrete)
    return Table(
        slot_bits, rectangles, support, slots, origins, bases, None, pieces, guide, guide_shift, cells, squeezed, mass
    )


def _ends(cells: Records) -> Floats:
    """Both ends of each cell, as values of x."""
    ends = np.array([cells["left"], cells["right"]])
    curved = cells["direction"] != 0
    with np.errstate(over="ignore"):
        ends[:, curved] = cells["direction"][curved] * np.exp(ends[:, curved])
        ends += cells["origin"]
    return ends


def _reach(cells: Records, discrete: bool) -> Floats:
    """How far into each cell rectangles may go. In a logarithmic chart, that is while x still rounds to the origin."""
    if discrete:
        return np.where(cells["right"] - cells["left"] > 2 * MAX_INTEGERS, cells["left"], cells["right"])
    reach: Floats = cells["right"].copy()
    curved = np.flatnonzero(cells["direction"])
    vanishing = np.log(np.spacing(np.abs(cells["origin"][curved]))) - 1.5  # under a quarter of the spacing
    reach[curved] = np.minimum(reach[curved], vanishing)
    return reach


def _slots(columns: Records, cells: Records, size: int, discrete: bool) -> tuple[Floats, Floats | None, Ints | None]:
    """The slots, their origins and their bases. The slow slots come first."""
    left, width, cell = columns["left"], columns["right"] - columns["left"], columns["cell"]

    def spread(values: Floats, slow: float = 0.0) -> Floats:
        values = np.repeat(values, columns["count"])
        return np.concatenate([np.full(size - len(values), slow), values])

    if discrete:
        base = np.floor(left[:1] if len(left) and columns["right"][-1] - left[0] < _ONE_BASE else left)
        left = left - base
        width = width - (left + width) * 2.0**-51  # so that no draw rounds up to the integer beyond the rectangle
        bases = base if len(base) == 1 else spread(base)
        return np.column_stack([spread(left), spread(width, -1)]), None, bases.astype(np.int64)
    linear, origin = cells["direction"][cell] == 0, cells["origin"][cell]
    left, right = np.where(linear, [left, columns["right"]], 0)
    # A draw that is rounded twice may be a float out, which matters only where a rectangle holds few floats.
    if (linear & (origin != 0) & (width < _MANY_FLOATS * np.spacing(np.abs(origin)))).any():
        return np.column_stack([spread(left), spread(right - left, -1)]), spread(origin), None
    left, right = origin + left, origin + right
    return np.column_stack([spread(left), spread(right - left, -1)]), None, None
