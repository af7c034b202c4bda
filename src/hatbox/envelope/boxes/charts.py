"""Changes of variables that make a density easier to bound. A chart maps its coordinates y to the user's x."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.taylor.affine import affine_forms
from hatbox.envelope.boxes.constraints import margins
from hatbox.envelope.boxes.counts import with_rising_factorials
from hatbox.envelope.boxes.forms import taylor_form
from hatbox.envelope.boxes.terms import terms_of
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import CONSTANT, VARIABLE, Node, constant, substitute, walk
from hatbox.graph.program import Ranges
from hatbox.graph.quadratic import degrees_of
from hatbox.graph.special.gaussian import ndtr, ndtri
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST

# A stretched side ends here, or where x overflows.
_DEEPEST, _LOG_LARGEST = 2.0**16, float(np.log(LARGEST))
# The mass beyond this much of a stretched side stands in for the mass beyond its end.
_LAST_PART = 0.95


class Chart(NamedTuple):
    """A log-density of `variables`, which lie within `limits`, and the user's coordinates in terms of them."""

    root: Node
    variables: tuple[Node, ...]
    limits: Floats  # (2, d)
    outputs: tuple[Node, ...]
    #: Whether the finite limits are the chart's own, and leave out the far ends of the domain.
    is_stretched: bool = False
    #: A bound on the logarithm of the mass that `confinement` has left outside the limits.
    log_outside: float = -np.inf

    @classmethod
    def plain(cls, root: Node, variables: Sequence[Node], limits: Floats, *, is_log: bool) -> "Chart":
        form = taylor_form(root, variables, Ranges.over(variables, limits.T), is_log=is_log)
        return cls(form, tuple(variables), limits, tuple(variables))

    @property
    def is_plain(self) -> bool:
        return self.outputs == self.variables

    @property
    def is_confined(self) -> bool:
        return bool(np.isfinite(self.limits).all() and np.isinf(self.brink).all())

    @property
    def brink(self) -> Floats:
        """The mass outside these limits counts as beyond the floats."""
        is_cut_short = np.isin(self.limits, [-_DEEPEST, _DEEPEST, _LOG_LARGEST]) & self.is_stretched
        return np.where(is_cut_short, self.limits * _LAST_PART, [[-np.inf], [np.inf]])

    def changed(self, new: Mapping[Node, Node], log_jacobian: Node, limits: Floats) -> "Chart":
        """The chart in which some nodes, the variables among them, are the `new` expressions."""
        root = substitute(self.root, new) + log_jacobian
        chart = Chart.plain(root, self.variables, limits, is_log=True)
        return chart._replace(outputs=tuple(substitute(x, new) for x in self.outputs), is_stretched=self.is_stretched)


def stretched(chart: Chart) -> Chart:
    """Move the finite ends of the sides far away, which turns poles and heavy tails into exponential tails."""
    chart = chart._replace(root=with_rising_factorials(chart.root, chart.variables))
    ends, nodes = np.isfinite(chart.limits).sum(axis=0), set(walk([chart.root]))
    new, log_jacobian = _simplex(chart)
    for i, (y, side) in enumerate(zip(chart.variables, chart.limits.T.tolist(), strict=True)):
        if y in new:
            ends[i] = 2
        elif side == [0, 1] and ndtri(y) in nodes:  # as in a Gaussian copula
            new |= {y: ndtr(y), ndtri(y): y}
            log_jacobian -= (y**2.0 + np.log(2 * np.pi)) / 2
        else:
            x, distances, log_slope = _stretch(y, *side)
            new |= {y: x} | _anchored(chart.root, y, distances)
            log_jacobian += log_slope
    limits = np.array([[-np.inf, -_DEEPEST, -_DEEPEST], [np.inf, _LOG_LARGEST, _DEEPEST]])[:, ends]
    return chart.changed(new, log_jacobian, limits)._replace(is_stretched=True)


def _stretch(y: Node, low: float, high: float) -> tuple[Node, dict[float, Node], Node]:
    """A map x from the whole line onto a side, ``x - end`` for each finite end, and the logarithm of its slope."""
    if high - low < np.inf:
        distances = {low: (high - low) * op.logistic(y), high: (low - high) * op.logistic(-y)}
        return low + distances[low], distances, op.log(high - low) - op.logaddexp(0.0, y) - op.logaddexp(0.0, -y)
    if (low == -np.inf) == (high == np.inf):
        return y, {}, constant(0.0)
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
    roots = [end for end in distances if iv.holds_zero(Ranges({x: iv.point(end)}, blurred=True)[total]).all()]
    if not roots:
        return None
    slope, distance = differentiate(total, x), distances[roots[0]]
    bend = differentiate(slope, x) / 2
    if len(roots) == 2:
        return bend * distance * distances[roots[1]]
    return distance * (substitute(slope, {x: constant(roots[0])}) + bend * distance)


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


def straightened(chart: Chart) -> Chart | None:
    """Straighten ridges and funnels: where a term is ``w * (a * y + b)**2``, let its root be the new y.

    Here y spans the whole line, and w, a and b are functions of the other variables.
    """
    free = {y for y, side in zip(chart.variables, chart.limits.T, strict=True) if np.isinf(side).all()}
    # A term that an earlier step has bent is left alone, or each step would tangle the rest further.
    start, given = chart, {term for _, term in terms_of(chart.root)}
    while change := _straighten_one(chart, free, given):
        y, chart = change
        free.remove(y)
    return None if chart is start else chart


def _straighten_one(chart: Chart, free: set[Node], given: set[Node]) -> tuple[Node, Chart] | None:
    terms = [(scale, term, set(walk([term]))) for scale, term in terms_of(chart.root)]
    # A variable that few terms hold disturbs the others least.
    for y in sorted([y for y in chart.variables if y in free], key=lambda y: sum(y in nodes for *_, nodes in terms)):
        for scale, term, nodes in terms:
            if y not in nodes or term not in given or not (found := _weighted_square(term, y)) or scale * found[0] >= 0:
                continue
            number, weight, u = found
            slope, rest = differentiate(u, y), substitute(u, {y: constant(0.0)})
            curved = any(differentiate(u, x).op is not CONSTANT for x in chart.variables) or weight.op is not CONSTANT
            if curved and y not in walk([slope]) and _is_never_zero(slope):
                new = {y: (y * weight**-0.5 - rest) / slope, term: number * y**2.0}
                return y, chart.changed(new, -op.log_size(slope) - op.log_size(weight) / 2, chart.limits)
    return None


def _weighted_square(term: Node, y: Node) -> tuple[float, Node, Node] | None:
    """Read a term as ``number * weight * u**2``, where the weight is positive and only u holds y."""
    number, weight, pending = 1.0, constant(1.0), [term]
    squared: list[Node] = []
    while pending and len(squared) < 2:
        node = pending.pop()
        if node.op in (op.multiply, op.negative):
            number, pending = -number if node.op is op.negative else number, [*pending, *node.args]
        elif node.op is CONSTANT:
            number *= node.payload
        elif y in walk([node]):
            squared.append(node)
        elif node.op is op.exp or (node.op is op.power and node.payload % 2 == 0 and _is_never_zero(node)):
            weight *= node
        else:
            return None
    is_square = len(squared) == 1 and squared[0].op is op.power and squared[0].payload == 2
    return (number, weight, squared[0].args[0]) if is_square else None


def _is_never_zero(node: Node) -> bool:
    """Whether it vanishes on no more than a set without volume."""
    ends = {each for each in walk([node]) if each.op is op.exp}
    parts = [] if node in ends else walk([node], skip=ends)
    products = (op.multiply, op.divide, op.negative, op.power, VARIABLE)
    others = [each for each in parts if each.op not in products]
    return all(each.op is CONSTANT and each.rows == 1 and 0 < abs(each.payload) < np.inf for each in others)
