"""A cover of the domain by boxes, refined by halving the worst of them."""

from collections.abc import Callable

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.envelope.boxes.assessment import assess, halves
from hatbox.envelope.boxes.landscape import Boxes, Landscape
from hatbox.envelope.refinement import log_sum

# Below this share of the mass, in the logarithm, a box is not worth bounding better.
_LOG_NEGLIGIBLE = -70.0
# Bounding a box takes memory in proportion to the square of the dimension, and a round has room for this much.
_ROOM = 1 << 19


class Partition:
    """A round of cuts has an `overhead` that costs about as much as so many boxes."""

    def __init__(self, land: Landscape, edges: Floats, points: Floats, overhead: int) -> None:
        self.land, self.overhead = land, overhead
        self._most = most = min(_ROOM // len(points) ** 2, 8192)
        # Looking closer at very many first boxes could cost more than the whole budget.
        negligible = -np.inf if points.shape[1] < 1024 else np.inf
        parts = [slice(start, start + most) for start in range(0, points.shape[1], most)]
        found = [assess(land, edges[..., part], points[:, part], None, negligible) for part in parts]
        self._store = Boxes(*[np.concatenate(field, axis=-1) for field in zip(*found, strict=True)])
        self.size = self._store.size
        #: The work so far, in boxes, so that the result does not depend on the machine's speed.
        self.spent = self.size + overhead
        self._weigh()

    @property
    def boxes(self) -> Boxes:
        return self._store.take(slice(self.size))

    def _weigh(self) -> None:
        boxes = self.boxes
        self.log_mass, self.log_squeezed = log_sum(boxes.log_mass), log_sum(boxes.log_squeezed)
        self.log_priority, stuck = log_sum(boxes.log_priority), np.isnan(boxes.cut)
        #: Whether boxes that cannot be cut hold most of the excess.
        self.is_stuck = log_sum(boxes.log_priority[stuck]) >= self.log_priority - 1
        #: Roughly the share of proposals that would be rejected, or more if mass beyond the floats is in doubt.
        self.waste = float(np.exp(np.fmin(self.log_priority - self.log_mass, 0.0))) * (self.log_priority > -np.inf)

    def refine(self, is_done: Callable[["Partition"], bool], report: Callable[[int], None]) -> None:
        while not (self.is_stuck or is_done(self)):
            before = self.spent
            self._cut(self._worst())
            report(self.spent - before)

    def _worst(self) -> Ints:
        """The boxes that hold more than their share of the excess, and enough others to make a round worthwhile."""
        priority = np.where(np.isnan(self.boxes.cut), -np.inf, self.boxes.log_priority)
        least = self.log_squeezed + _LOG_NEGLIGIBLE / 2 if self.log_squeezed < self.log_priority + 20 else -np.inf
        live = np.flatnonzero(priority > least)
        if self.log_priority == np.inf:  # until these are bounded, nothing tells which of the others matter
            return np.flatnonzero(priority == np.inf)[-self._most :]
        heavy = int(np.count_nonzero(priority > self.log_priority - np.log(len(live))))
        most = min(max(len(live) // 3, self.overhead), self._most)
        count = min(max(heavy, self.overhead // 2, len(live) // 12), most)
        if count < len(live):
            live = np.sort(live[np.argsort(-priority[live], kind="stable")[:count]])
        return live

    def _cut(self, chosen: Ints) -> None:
        children = assess(self.land, *halves(self._store.take(chosen)), self.log_squeezed + _LOG_NEGLIGIBLE)
        size = self.size + len(chosen)
        if size > self._store.size:
            self._store = Boxes(*[_grown(field, 3 * size // 2) for field in self._store])
        for field, new in zip(self._store, children, strict=True):
            field[..., chosen], field[..., self.size : size] = new[..., : len(chosen)], new[..., len(chosen) :]
        self.size = size
        self.spent += children.size + self.overhead
        self._weigh()


def _grown(field: Floats, size: int) -> Floats:
    larger = np.empty((*field.shape[:-1], size))
    larger[..., : field.shape[-1]] = field
    return larger
