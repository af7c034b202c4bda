"""What the regions share."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program
from hatbox.intervals.rounding import EPSILON
from hatbox.intervals.wide import Wide

DUST = 16 * EPSILON
#: So many cells cost about as much as the overhead of a round.
ROUND = 1024
#: An unremarkable point of a cell. Its ends and its middle are where steps and isolated exceptions tend to lie.
INSIDE = 0.381966


class Values:
    """Enclosures of a graph on boxes of shape (2, variables, boxes), in wide intervals where plain ones overflow."""

    def __init__(self, root: Node, variables: Sequence[Node], blurred: bool = False) -> None:
        self.plain = Program([root], variables, blurred=blurred)

    @cached_property
    def _wide(self) -> Program:
        return Program([with_magnitudes(self.plain.roots[0])], self.plain.variables, blurred=self.plain.blurred)

    def __call__(self, boxes: Floats, widest: float = np.inf) -> Floats:
        values: Floats = self.plain.enclose(*one_by_one(boxes))[0][:, 0]
        if (overflowed := (values[1] == np.inf) | (values[1] - values[0] > widest)).any():
            values[:, overflowed] = self._wide.enclose_wide(*map(Wide, one_by_one(boxes[..., overflowed])))[0][:, 0]
        return values

    def at(self, points: Floats) -> Floats:
        return self(np.array([points, points]), widest=1.0)


def one_by_one(boxes: Floats) -> list[Floats]:
    return [boxes[:, [i]] for i in range(boxes.shape[1])]


def witness(root: Node, variables: Sequence[Node]) -> Values:
    """Lower bounds allow for rounded constants. Otherwise ``x / (1 / 3) - 3 * x`` would grow without limit."""
    return Values(root, variables, blurred=True)


def is_dust(left: Floats, right: Floats) -> Bools:
    """Which cells are only a few floats wide."""
    return right - left <= np.maximum(DUST * np.maximum(-left, right), 1e-320)
