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
from hatbox.graph.nodes import CONSTANT, Node
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.piecewise import Piecewise

_SLACK = 1e-12  # covers the rounding of the lines, and of the sum of their areas
_BLOCK = 2**14  # pieces at a time, so that the arrays in between stay in the cache
_LARGEST = 1e280


@np.errstate(all="ignore")
def outline_table(root: Node, x: Node, low: float, high: float) -> Envelope | None:
    """None unless the density is a multiple of such a table, and is valid."""
    table, log_factor = _peeled(root, Ranges({x: iv.span(low, high)}))
    if table.op is not op.piecewise or table.args[0] is not x or len(table.payload.coefficients) > 2:
        return None
    edges = np.concatenate([[low], np.clip(table.payload.breaks, low, high), [high]])
    blocks = [_segments(table.payload, edges, first) for first in range(0, len(edges) - 1, _BLOCK)]
    lines = np.concatenate(blocks, axis=-1)
    (left, right), hat, squeeze = lines
    least, most = (float(np.sum((right - left) * line.mean(axis=0))) for line in (squeeze, hat))
    if not (1 / _LARGEST < least <= most < _LARGEST and hat.max() < _LARGEST * most):
        return None
    lines[1:] /= most
    flat, charts = np.zeros(1), np.zeros(len(left), np.int64)
    bands = Bands(left, right, hat, squeeze, charts, flat, flat, math.log(most) + log_factor, False)
    log_normalizer = math.log(least) + log_factor - _SLACK, bands.log_scale + _SLACK
    target = Atlas([Chart(op.log_size(root), x)], discrete=False)
    return Envelope(bands, target, "proven", log_normalizer, Omitted(0.0, True))


def _peeled(node: Node, ranges: Ranges) -> tuple[Node, float]:
    """What is left without settled branches and positive constant factors, and the logarithm of those factors."""
    log_factor = 0.0
    while True:
        if node.op is op.where and iv.is_point(condition := ranges[node.args[0]]).all():
            node = node.args[1 if condition.all() else 2]
        elif node.op is op.multiply and _is_positive_number(node.args[0]):
            node, log_factor = node.args[1], log_factor + math.log(node.args[0].payload)
        elif node.op in (op.multiply, op.divide) and _is_positive_number(node.args[1]):
            power = 1 if node.op is op.multiply else -1
            node, log_factor = node.args[0], log_factor + power * math.log(node.args[1].payload)
        else:
            return node, log_factor


def _is_positive_number(node: Node) -> bool:
    return node.op is CONSTANT and node.rows == 1 and 0 < node.payload < math.inf


def _segments(table: Piecewise, edges: Floats, first: int) -> Floats:
    """For a block of pieces: the position, hat and squeeze at both ends of each straight stretch that has any mass.

    Where the table is negative, they are NaN.
    """
    piece = first + np.flatnonzero(np.diff(edges[first : first + _BLOCK + 1]) > 0)
    ends, level = np.array([edges[piece], edges[piece + 1]]), table.coefficients[-1, piece]
    slope = table.coefficients[0, piece] if len(table.coefficients) == 2 else np.zeros(len(piece))
    rise = np.where(slope == 0, 0.0, (ends - table.origins[piece]) * slope)  # an end may be infinite
    heights, rounding = level + rise, _SLACK * (abs(level) + abs(rise))
    heights[heights < 0] = np.nan
    lines = np.array([ends, heights + rounding, np.maximum(heights - rounding, 0.0)])
    # An interpolating line comes as two halves. Joining only pairs keeps their errors from adding up.
    joins = (slope[1:] == slope[:-1]) & (abs(heights[0, 1:] - heights[1, :-1]) <= _SLACK / 100 * heights[0, 1:])
    joins[int(joins[::2].sum() >= joins[1::2].sum()) :: 2] = False
    opens, closes = np.ones((2, len(piece)), bool)
    opens[1:] = closes[:-1] = ~joins
    lines = np.stack([lines[:, 0].compress(opens, axis=-1), lines[:, 1].compress(closes, axis=-1)], axis=1)
    return lines.compress(lines[1].any(axis=0), axis=-1)
