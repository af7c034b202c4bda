"""A log-density near its peak, where huge terms cancel, as those of a Poisson law with a mean of 1e15 do.

The rounding of such terms swamps the few units by which the sum changes across the peak. Its slope and curvature are
known far better, so Taylor's theorem gives the shape. Only the height is left in doubt, and draws do not depend on it.
"""

import math
from typing import NamedTuple

from hatbox.bounds.charts import Chart
from hatbox.graph import operations as op
from hatbox.graph.far_field import joined, linear_terms
from hatbox.graph.nodes import substitute
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv

# The rounding of smaller terms than this does no harm.
_HUGE = 1e8
# The most that rounding in the slope may tilt the logarithm, over one standard deviation.
_MOST_TILT = 1e-4


class Peak(NamedTuple):
    chart: Chart
    #: The chart's function differs from the log-density by a constant no larger than this.
    doubt: float


def expand_about(chart: Chart, centre: float) -> Peak | None:
    """Give the huge terms of a chart's function a second formula around `centre`, if it has a smooth peak there."""
    x, total = chart.variable, chart.root
    while total.op is op.where and total.args[2].is_constant(-math.inf):  # a test of the support
        total = total.args[1]
    terms, at_centre = linear_terms(total), Ranges({x: iv.point(centre)})
    huge = {term: each for term, each in terms.items() if abs(float(each)) * abs(at_centre[term]).max() > _HUGE}
    noisy = Chart(joined(huge), x)
    (low, high), slope = (y[:, 0].tolist() for y in noisy.enclose(iv.point(centre), order=1))
    sharpness = -chart.enclose(iv.point(centre), order=2)[2][1, 0]
    if not (math.isfinite(low + high) and (slope[1] - slope[0]) ** 2 < _MOST_TILT**2 * sharpness):
        return None
    offset = x - centre
    height, rise = (low + high) / 2, (slope[0] + slope[1]) / 2 * offset
    bend = substitute(noisy.programs.up_to(2).roots[2], {x: centre + op.somewhere(offset)})
    rest = op.anchored(noisy.root - height - rise, offset, bend / 2, payload=(2, high - low))
    modest = joined({term: each for term, each in terms.items() if term not in huge})
    return Peak(Chart(substitute(chart.root, {total: rise + rest + modest + height}), x, chart.origin), high - low)
