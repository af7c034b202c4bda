"""Coordinates in which curved ridges and funnels are straight."""

import numpy as np

from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.envelope.boxes.formulas.terms import terms_of
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import CONSTANT, VARIABLE, Node, constant, substitute, walk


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
