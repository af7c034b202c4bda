"""The envelope of a table of straight lines or steps, which is its own hat and squeeze.

Refinement would need several cells for each row of a noisy table, and could only come close.
"""

import math

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.charts import Chart
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.bands import Bands
from hatbox.envelope.envelope import Envelope, Omitted
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.piecewise import Piecewise

_SLACK = 1e-12  # covers the rounding of the lines, and of the sum of their areas


@np.errstate(all="ignore")
def outline_table(root: Node, x: Node, low: float, high: float) -> Envelope | None:
    """None unless the density is such a table on a finite domain, and is valid."""
    ranges = Ranges({x: iv.span(low, high)})
    while root.op is op.where and iv.is_point(condition := ranges[root.args[0]]).all():
        root = root.args[1 if condition.all() else 2]
    if root.op is not op.piecewise or root.args[0] is not x or len(root.payload.coefficients) > 2:
        return None
    ends, heights, rounding = _segments(root.payload, low, high)
    mass = float(np.sum((ends[1] - ends[0]) * heights.mean(axis=0)))
    if not (heights.min() >= 0 and 1e-280 < mass < 1e280 and heights.max() < 1e280 * mass):
        return None
    kept = heights.any(axis=0)
    hat, squeeze = (heights + rounding)[:, kept] / mass, np.maximum(heights - rounding, 0.0)[:, kept] / mass
    (left, right), flat = ends[:, kept], np.zeros(1)
    bands = Bands(left, right, hat, squeeze, np.zeros(len(left), np.int64), flat, flat, math.log(mass), False)
    least, most = (math.log(np.sum((right - left) * line.mean(axis=0)) * mass) for line in (squeeze, hat))
    target = Atlas([Chart(op.log_size(root), x)], discrete=False)
    return Envelope(bands, target, "proven", (least - _SLACK, most + _SLACK), Omitted(0.0, True))


def _segments(table: Piecewise, low: float, high: float) -> list[Floats]:
    """At both ends of each straight stretch: the position, the height, and a bound on its rounding."""
    edges = np.unique(np.concatenate([[low, high], np.clip(table.breaks, low, high)]))
    ends, piece = np.array([edges[:-1], edges[1:]]), np.searchsorted(table.breaks, edges[:-1], side="right")
    level = table.coefficients[-1, piece]
    slope = table.coefficients[0, piece] if len(table.coefficients) == 2 else np.zeros(len(piece))
    rise = (ends - table.origins[piece]) * slope
    heights, rounding = level + rise, _SLACK * (abs(level) + abs(rise))
    # An interpolating line comes as two halves. Joining only pairs keeps their errors from adding up.
    joins = (slope[1:] == slope[:-1]) & (abs(heights[0, 1:] - heights[1, :-1]) <= _SLACK / 100 * heights[0, 1:])
    joins[int(joins[::2].sum() >= joins[1::2].sum()) :: 2] = False
    opens, closes = np.append(True, ~joins), np.append(~joins, True)
    return [np.array([each[0, opens], each[1, closes]]) for each in (ends, heights, rounding)]
