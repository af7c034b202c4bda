"""Boxes as the table that the draw kernel reads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.envelope.alias import tabulate_weights
from hatbox.envelope.boxes.landscape import Boxes
from hatbox.intervals.rounding import LARGEST

MOST_SIDES = 32
#: A row holds the corner, length, share and point of each side, and then the box's peak, its gap and each side's sag.
PER_SIDE = 4
PEAK, GAP, SAGS = range(3)
# A box this much lighter than the heaviest, in the logarithm, is finer than the table's probabilities resolve.
_LOG_UNSEEN = -50.0
# A level side is drawn as one that falls by this much, which no float can tell.
_LEAST_FALL = 2.0**-60


class BoxTable(NamedTuple):
    """Along a side, ``z = corner - length * log(1 - share * u) / share``, for a uniform u."""

    slot_bits: int
    aliases: NDArray[np.uint64]
    rows: Floats
    placement: Floats  # lower triangular, with the centre as a last column
    limits: Floats  # of the placed points


def tabulate_boxes(boxes: Boxes, placement: Floats, limits: Floats) -> BoxTable:
    """The heaviest boxes come first, and so stay in the cache together."""
    log_mass = np.where(boxes.is_drawn, boxes.log_mass, -np.inf)
    order = np.argsort(-log_mass, kind="stable")
    boxes = boxes.take(order[log_mass[order] > log_mass.max() + _LOG_UNSEEN])
    (low, high), rate, corner = boxes.edges, np.abs(boxes.slope), boxes.corner
    share = -np.expm1(-np.maximum(rate * (high - low), _LEAST_FALL))
    length = np.where(share > _LEAST_FALL, share / rate, high - low) * np.where(corner == low, 1.0, -1.0)
    weights = tabulate_weights(np.exp(boxes.log_mass - boxes.log_mass[0]))
    assert weights.aliases is not None
    sides = np.stack([corner, length, share, boxes.point], axis=1).reshape(-1, boxes.size)
    rows = np.vstack([sides, boxes.peak, boxes.gap, boxes.sag]).T
    # The kernel finds a side by counting in whole sides.
    rows = np.pad(rows, [(0, 0), (0, -rows.shape[1] % PER_SIDE)])
    arrays = rows, placement, np.clip(limits, -LARGEST, LARGEST)
    return BoxTable(weights.slot_bits, weights.aliases, *map(np.ascontiguousarray, arrays))
