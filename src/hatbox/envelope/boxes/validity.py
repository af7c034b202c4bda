"""The search for a point at which a density of several variables is negative or undefined."""

from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.bounds.validity import Condition
from hatbox.envelope.boxes import cuts, sides
from hatbox.graph.nodes import Node
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv

_MOST_BOXES = 12_000
_MOST_WORK = 10**7
_ROUND = 64


def describe(x: Floats, digits: int = 17) -> str:
    return f"x = ({', '.join(f'{each:.{digits}g}' for each in x)})"


def check_points(condition: Condition, variables: Sequence[Node], points: Floats) -> None:
    """Raise if the condition fails at some column of `points` by more than rounding explains."""
    near = [iv.blur(iv.point(x), 2) for x in points]
    (values,) = Program([condition.slack], variables, blurred=True).enclose(*near)
    if (failed := values[1, 0] < 0).any():
        raise condition.failure(describe(points[:, failed][:, np.argmin(np.abs(points[:, failed]).max(axis=0))]))


def check(condition: Condition, variables: Sequence[Node], limits: Floats) -> bool:
    """Search the domain for a failure, and raise it. Return whether none can remain.

    Each round halves the boxes with the lowest bounds, which homes in on a narrow dip, and the oldest, which keeps the
    search broad where some bounds stay loose.
    """
    model = TaylorModel(-condition.slack, variables)
    new, edges = limits[..., None], np.empty((*limits.shape, 0))
    depths, scores = np.empty(0), np.empty((len(variables), 0))
    for _ in range(int(np.clip(_MOST_WORK // model.cost, 8 * _ROUND, _MOST_BOXES)) // (2 * _ROUND)):
        points = cuts.middle(*new)
        found = model.expand(new, points)
        depth = found.ceiling(new, points)
        if (suspect := depth > 0).any():
            # A failure along a face of the domain shows only near the corner to which the plane points.
            corner = sides.high_corner(new[0], new[1], found.slopes[1])
            beside = np.where(np.isfinite(corner), corner + (points - corner) * 2.0**-20, points)
            check_points(condition, variables, np.concatenate([points[:, suspect], beside[:, suspect]], axis=1))
        width = np.fmin(new[1] - new[0], 1e100)
        score = (
            np.fmin(found.slack + np.abs(found.slopes[1]) * width + found.curvature * width**2, 1e200) + 1e-200 * width
        )
        edges = np.concatenate([edges, new[..., suspect]], axis=-1)
        depths, scores = np.append(depths, depth[suspect]), np.concatenate([scores, score[:, suspect]], axis=-1)
        if not len(depths):
            return True
        chosen = np.zeros(len(depths), bool)
        chosen[: _ROUND // 2] = chosen[np.argsort(-depths, kind="stable")[: _ROUND // 2]] = True
        axis = np.argmax(scores[:, chosen], axis=0)
        new = cuts.halves(edges[..., chosen], axis, cuts.middle(*edges[:, axis, chosen]))
        edges, depths, scores = edges[..., ~chosen], depths[~chosen], scores[:, ~chosen]
    return False
