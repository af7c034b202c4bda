"""Boxes as the table that the draw kernel reads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.envelope.alias import tabulate_weights
from hatbox.envelope.boxes.hats import Boxes

#: A row holds these for the box, then the others for each of its sides.
PEAK, GAP, PER_BOX = range(3)
CORNER, LENGTH, SHARE, POINT, SAG, PER_SIDE = range(6)
#: The kernel reads so many numbers at a time, and rows are padded to a multiple.
PART = 4
# A box this much lighter than the heaviest, in the logarithm, is finer than the table's probabilities resolve.
_LOG_UNSEEN = -50.0
# A level side is drawn as one that falls by this much, which no float can tell.
_LEAST_FALL = 2.0**-60


class BoxTable(NamedTuple):
    """Along a side, ``z = corner - length * log(1 - share * u) / share``, for a uniform u."""

    slot_bits: int
    aliases: NDArray[np.uint64]
    rows: Floats
    placement: Floats


def tabulate_boxes(boxes: Boxes, placement: Floats) -> BoxTable:
    """The heaviest boxes come first, and so stay in the cache together."""
    log_mass = np.where(boxes.is_drawn, boxes.log_mass, -np.inf)
    order = np.argsort(-log_mass, kind="stable")
    boxes = boxes.take(order[log_mass[order] > log_mass.max() + _LOG_UNSEEN])
    (low, high), rate, corner = boxes.edges, np.abs(boxes.slope), boxes.corner
    share = -np.expm1(-np.maximum(rate * (high - low), _LEAST_FALL))
    length = np.where(share > _LEAST_FALL, share / rate, high - low) * np.where(corner == low, 1.0, -1.0)
    weights = tabulate_weights(np.exp(boxes.log_mass - boxes.log_mass[0]))
    assert weights.aliases is not None
    used = PER_BOX + PER_SIDE * len(low)
    rows = np.zeros((boxes.size, used + -used % PART))
    rows[:, PEAK], rows[:, GAP] = boxes.peak, boxes.gap
    for field, values in {CORNER: corner, LENGTH: length, SHARE: share, POINT: boxes.point, SAG: boxes.sag}.items():
        rows[:, PER_BOX + field : used : PER_SIDE] = values.T
    return BoxTable(weights.slot_bits, weights.aliases, rows, np.ascontiguousarray(placement))
