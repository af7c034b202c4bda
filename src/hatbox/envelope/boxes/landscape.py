"""What refinement asks of a density, and what it keeps for each box."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.bounds.taylor.sweep import Expansion
from hatbox.envelope.boxes import sides
from hatbox.intervals.arithmetic import Interval

# The width of a box around a pole that is left out.
_SPECK = 2.0**-80


class Landscape(Protocol):
    """A log-density in the coordinates z of the boxes."""

    #: The logarithm of a width in z that spans all the floats.
    log_span: float
    #: Expressions that are not negative wherever there is mass.
    margins: Sequence[TaylorModel]
    #: Whether its bounds are proven, so that a box can keep those of its parent.
    is_rigorous: bool

    def expand(self, boxes: Interval, points: Floats) -> Expansion: ...

    def enclose(self, boxes: Interval) -> Floats:
        """Its range, at the points that the output type can hold."""

    def overflows(self, boxes: Interval) -> Bools:
        """Which boxes may hold points that the output type cannot."""


class Boxes(NamedTuple):
    """Boxes and what is known of the log-density on them. The last axis of each field runs over the boxes.

    The hat is the plane with `slope` that reaches `peak` at the highest corner. The squeeze lies below it by
    ``gap + sag @ (z - point)**2``.
    """

    edges: Floats  # (2, d, boxes)
    point: Floats  # (d, boxes)
    slope: Floats
    sag: Floats
    peak: Floats  # (boxes,)
    gap: Floats
    log_mass: Floats  # under the hat, within the float range
    log_squeezed: Floats
    log_beyond: Floats  # under the hat, beyond the float range
    # The rest only guide refinement.
    value: Floats  # at the point
    gradient: Floats  # with `curvature`, a bell that suggests where to expand the parts of a box
    curvature: Floats
    log_priority: Floats  # a guess at the mass between the hat and the density
    axis: Floats
    cut: Floats  # NaN if floats leave no room

    def take(self, index: Ints | slice) -> "Boxes":
        return Boxes(*[field[..., index] for field in self])

    @property
    def size(self) -> int:
        return len(self.peak)

    @property
    def corner(self) -> Floats:
        return sides.high_corner(self.edges[0], self.edges[1], self.slope)

    @property
    def is_drawn(self) -> Bools:
        """Nothing can be drawn from a hat that is level along an infinite side, or from the speck around a pole."""
        return ~is_open(self.edges, self.slope) & (self.peak < np.inf)


def is_speck(edges: Floats, times: float = 1.0) -> Bools:
    """Which boxes are so small that floats resolve no more of a pole in them."""
    found: Bools = (edges[1] - edges[0] <= times * (_SPECK + 1e-14 * np.abs(edges).min(axis=0))).all(axis=0)
    return found


def is_open(edges: Floats, slope: Floats) -> Bools:
    """Which hats are level along an infinite side."""
    found: Bools = ((edges[1] - edges[0] == np.inf) & (slope == 0)).any(axis=0)
    return found
