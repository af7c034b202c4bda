"""A log-density near its peak, where huge terms cancel, as those of a Poisson law with a mean of 1e15 do.

The rounding of such terms swamps the few units by which the sum changes across the peak. Its slope and curvature are
known far better, so Taylor's theorem gives the shape. Only the height is left in doubt, and draws do not depend on it.
"""

import math
from typing import NamedTuple

from hatbox.bounds.charts import Chart
from hatbox.graph import operations as op
from hatbox.graph.nodes import substitute
from hatbox.intervals import arithmetic as iv

# The most that rounding in the slope may tilt the logarithm, over one standard deviation.
_MOST_TILT = 1e-4


class Peak(NamedTuple):
    chart: Chart
    #: The chart's function differs from the log-density by a constant no larger than this.
    doubt: float


def expand_about(chart: Chart, centre: float) -> Peak | None:
    """Give a chart a second formula around `centre`, if it has a smooth peak there."""
    (low, high), slope, curvature = (y[:, 0].tolist() for y in chart.enclose(iv.point(centre), order=2))
    if not (high - low < math.inf and curvature[1] < 0 and slope[1] - slope[0] < _MOST_TILT * math.sqrt(-curvature[1])):
        return None
    x, offset = chart.variable, chart.variable - centre
    tangent = (low + high) / 2 + (slope[0] + slope[1]) / 2 * offset
    bend = substitute(chart.programs.up_to(2).roots[2], {x: centre + op.somewhere(offset)})
    rest = op.anchored(chart.root - tangent, offset, bend / 2, payload=(2, high - low))
    return Peak(Chart(tangent + rest, x, chart.origin), high - low)
