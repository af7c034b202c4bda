"""Logarithms, logits and softmaxes of bounded coordinates."""

from functools import reduce

import numpy as np

from hatbox.bounds.taylor.affine import affine_forms
from hatbox.envelope.boxes.charts.chart import DEEPEST, LOG_LARGEST, Chart
from hatbox.envelope.boxes.formulas.counts import with_rising_factorials
from hatbox.envelope.boxes.formulas.forms import margins
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import CONSTANT, Node, constant, substitute, walk
from hatbox.graph.program import Ranges
from hatbox.graph.quadratic import degrees_of
from hatbox.graph.special.gaussian import ndtr, ndtri
from hatbox.intervals import arithmetic as iv

# Measured from an end further away than this, points near zero would lose too many digits.
_FARTHEST_END = 1e6


def stretched(chart: Chart) -> Chart:
    """Move the finite ends of the sides far away, which turns poles and heavy tails into exponential tails."""
    chart = chart._replace(root=with_rising_factorials(chart.root, chart.variables))
    ends, nodes = np.isfinite(chart.limits).sum(axis=0), set(walk([chart.root]))
    is_left_alone = np.minimum(-chart.limits[0], chart.limits[1]) > _FARTHEST_END
    new, log_jacobian = _simplex(chart)
    for i, (y, side) in enumerate(zip(chart.variables, chart.limits.T.tolist(), strict=True)):
        if y in new:
            ends[i] = 2
        elif side == [0, 1] and ndtri(y) in nodes:  # as in a Gaussian copula
            new |= {y: ndtr(y), ndtri(y): y}
            log_jacobian -= (y**2.0 + np.log(2 * np.pi)) / 2
        elif not is_left_alone[i]:
            x, distances, log_slope = _stretch(y, *side)
            new |= {y: x} | _anchored(chart.root, y, distances)
            log_jacobian += log_slope
    limits = np.array([[-np.inf, -DEEPEST, -DEEPEST], [np.inf, LOG_LARGEST, DEEPEST]])[:, ends]
    return chart.changed(new, log_jacobian, np.where(is_left_alone, chart.limits, limits))._replace(is_stretched=True)


def _stretch(y: Node, low: float, high: float) -> tuple[Node, dict[float, Node], Node]:
    """A map x from the whole line onto a side, ``x - end`` for each finite end, and the logarithm of its slope."""
    if high - low < np.inf:
        distances = {low: (high - low) * op.logistic(y), high: (low - high) * op.logistic(-y)}
        end = min(low, high, key=abs)  # where floats are finest
        return end + distances[end], distances, op.log(high - low) - op.logaddexp(0.0, y) - op.logaddexp(0.0, -y)
    end, distance = (low, op.exp(y)) if low > -np.inf else (high, -op.exp(y))
    return end + distance, {end: distance}, y


def _anchored(root: Node, x: Node, distances: dict[float, Node]) -> dict[Node, Node]:
    """Factor the sums such as ``1 - x**2`` that vanish at an end, where they would cancel."""
    alone, new = {x}, {}
    for node in walk([root]):
        if node.args and node.rows == 1 and all(arg in alone or arg.op is CONSTANT for arg in node.args):
            alone.add(node)
            if node.op is op.add and (product := _factored(node, x, distances)):
                new[node] = product
            elif node.op is op.log1p and (product := _factored(1 + node.args[0], x, distances)):
                new[node] = op.log(product)
    return new


def _factored(total: Node, x: Node, distances: dict[float, Node]) -> Node | None:
    if degrees_of([total])[total] > 2:
        return None
    roots = [end for end in distances if _vanishes(total, Ranges({x: iv.point(end)}, blurred=True))]
    if not roots:
        return None
    slope, distance = differentiate(total, x), distances[roots[0]]
    bend = differentiate(slope, x) / 2
    if len(roots) == 2:
        return bend * distance * distances[roots[1]]
    return distance * (substitute(slope, {x: constant(roots[0])}) + bend * distance)


def _vanishes(total: Node, ranges: Ranges) -> bool:
    """Whether a sum is zero but for rounding. A small term added to such a sum, as in ``x - 0.3 + 1e-17``, counts."""
    whole, *parts = [bool(iv.holds_zero(ranges[each]).all()) for each in (total, *total.args)]
    return whole and len(set(parts)) <= 1


def _simplex(chart: Chart) -> tuple[dict[Node, Node], Node]:
    """A softmax for variables that start at zero and whose weighted sum is limited, and its log-Jacobian."""
    d, (low, high) = len(chart.variables), chart.limits
    tested = margins(chart.root)
    forms = affine_forms(walk([chart.root, *tested]), chart.variables, np.eye(d, d + 1))
    exact = {node: form[0, 0] for node, form in forms.items() if node.rows == 1 and iv.is_point(form).all()}
    for margin in [exact[each] for each in tested if each in exact and exact[each][-1] > 0]:
        used, sizes = np.flatnonzero(margin[:-1]), -margin[-1] / margin[:-1]
        if len(used) > 1 and ((low == 0) & (sizes > 0) & (sizes <= high))[used].all():
            log_sum = reduce(op.logaddexp, [chart.variables[i] for i in used], constant(0.0))
            log_parts = {i: chart.variables[i] - log_sum for i in used}
            new = {chart.variables[i]: sizes[i] * op.exp(part) for i, part in log_parts.items()}
            # However the remainder is written, it gets a form that does not cancel.
            new |= {
                node: form[-1] * op.exp(-log_sum)
                for node, form in exact.items()
                if node.args and form[-1] and np.array_equal(form / form[-1], margin / margin[-1])
            }
            return new, sum(log_parts.values(), np.log(sizes[used]).sum() - log_sum)
    return {}, constant(0.0)
