"""Charts that remove an integrable pole along a curve or a surface, where ``g**k`` is infinite with -1 < k < 0."""

from typing import NamedTuple

import numpy as np

from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.envelope.boxes.formulas.forms import margins
from hatbox.envelope.boxes.formulas.terms import terms_of
from hatbox.graph import operations as op
from hatbox.graph.conditions import without_guards
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import CONSTANT, Node, constant, substitute
from hatbox.graph.program import Ranges

_STEEPEST = -0.95


class _Change(NamedTuple):
    """A variable and the pole's g in terms of the variable that takes its place, which lies within `side`."""

    variable: Node
    g: Node
    log_jacobian: Node
    side: tuple[float, float]
    condition: Node = constant(1.0)


def without_pole(chart: Chart) -> Chart | None:
    """A chart for the first such pole that crosses the domain, if its g is simple enough in some variable."""
    ranges, (bare, clauses) = Ranges.over(chart.variables, chart.limits.T), without_guards(chart.root)
    if any(truth.rows > 1 for truth, _ in clauses):
        return None
    for k, term in terms_of(bare):
        if term.op is not op.log_size or not _STEEPEST <= k < 0:
            continue
        g = term.args[0]
        low, high = ranges[g].ravel()
        if not low < 0 < high:
            continue
        # However they are written, these are positive wherever there is mass.
        guards = [each for each in margins(chart.root) if set(terms_of(each)) == set(terms_of(g))]
        changes = {
            i: _flattened(g, y, k, 0.0 if guards else low, high) or (_rounded(g, y) if guards and k >= -0.5 else None)
            for i, y in enumerate(chart.variables)
        }
        charts = [_changed(chart, i, change, [g, *guards]) for i, change in changes.items() if change]
        if charts:
            return min(charts[::-1], key=lambda each: len(margins(each.root)))
    return None


def _flattened(g: Node, y: Node, k: float, low: float, high: float) -> _Change | None:
    """Where g is linear in y, let it be an odd power of the new variable, whose slope outweighs the pole."""
    slope = differentiate(g, y)
    if slope.op is not CONSTANT or not 0 < abs(slope.payload) < np.inf:
        return None
    power = 2 * np.ceil(k / (1 + k) / -2 + 0.01) + 1
    log_jacobian = (power - 1) * op.log_size(y) + np.log(power / abs(slope.payload))
    side = -1.001 * (-low) ** (1 / power), 1.001 * high ** (1 / power)
    return _Change((y**power - substitute(g, {y: constant(0.0)})) / slope, y**power, log_jacobian, side)


def _rounded(g: Node, y: Node) -> _Change | None:
    """Where g is ``top - bend * (y - centre)**2``, let y run between its roots as the sine of the new variable.

    That removes a pole as steep as an inverse square root.
    """
    slope = differentiate(g, y)
    bend = differentiate(slope, y) / -2
    if bend.op is not CONSTANT or not 0 < bend.payload < np.inf:
        return None
    centre = substitute(slope, {y: constant(0.0)}) / (2 * bend)
    top = substitute(g, {y: centre})
    radius = (op.maximum(top, 0.0) / bend) ** 0.5
    log_jacobian = (op.log_size(top) - op.log(bend)) / 2 + op.log_size(op.cos(y))
    side = -np.pi / 2, np.pi / 2
    return _Change(centre + radius * op.sin(y), top * op.cos(y) ** 2.0, log_jacobian, side, op.positive(top))


def _changed(chart: Chart, i: int, change: _Change, forms_of_g: list[Node]) -> Chart:
    """The conditions go outside the Jacobian, so that it meets the pole in one sum. The old limits join them."""
    bare, guards = without_guards(chart.root)
    new = {chart.variables[i]: change.variable} | dict.fromkeys(forms_of_g, change.g)
    limits, (low, high) = chart.limits.copy(), chart.limits[:, i]
    limits[:, i] = change.side
    changed = chart._replace(root=bare).changed(new, change.log_jacobian, limits)
    conditions = [substitute(truth if wanted else 1 - truth, new) for truth, wanted in guards]
    conditions += [op.at_least(change.variable, low)] if low > -np.inf else []
    conditions += [op.at_least(high, change.variable)] if high < np.inf else []
    root, ranges = changed.root, Ranges.over(chart.variables, limits.T)
    for condition in [*conditions, change.condition]:
        root = root if ranges[condition].all() else op.where(condition, root, -np.inf)
    return changed._replace(root=root)
