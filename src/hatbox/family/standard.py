"""Taking a location and a scale out of a family, so that rows which differ only in those can share a table."""

from dataclasses import replace

import numpy as np

from hatbox.family import conditions
from hatbox.family import terms as sums
from hatbox.family.forms import Form, usually_positive
from hatbox.family.model import Model
from hatbox.family.terms import ONE, ZERO
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, substitute, variable, walk

_Z = variable("the standardised x")
_MOST_CANDIDATES = 4
# Within these, x is finite wherever a kernel can reach.
_LARGEST, _LARGEST_SCALE = 1e300, 1e8


def standardised(model: Model, plain: Form) -> Form:
    """The form with the fewest parameters: the plain one, or one in a z that the formula computes from x by a line."""
    lines = [] if model.discrete else _lines(model.root, model.x)[::-1][:_MOST_CANDIDATES]
    forms = [form for line in lines if (form := _in_terms_of(line, model))]
    return min([plain, *forms], key=lambda form: len(form.shapes(model)) if form.has_fixed_ends else np.inf)


def _lines(root: Node, x: Node) -> list[Node]:
    """The nodes that are straight lines in x, innermost first."""
    varying, lines = sums.dependents(root, x), {x: None}
    for node in walk([root]):
        inner = varying.intersection(node.args)
        if inner and inner <= lines.keys() and node.rows == 1 and sums.linear_slope(node, x):
            lines[node] = None
    return list(lines)[1:]


def _in_terms_of(line: Node, model: Model) -> Form | None:
    """The form in which a line, or its negative if it falls, is z. There is none unless the ends of z are fixed."""
    terms = sums.collect(line, model.x)
    slope, intercept = terms[model.x], terms.get(ONE, ZERO)
    sign = 1.0 if usually_positive(slope) else -1.0
    location, scale = _quotient(-intercept, slope), _quotient(sign * ONE, slope)
    low, high = (end if abs(end).is_constant(np.inf) else _quotient(end - location, scale) for end in model.ends)
    if low.op is not CONSTANT or high.op is not CONSTANT:
        return None
    x = location + scale * _Z
    logarithms = {op.log(model.x - location): op.log(scale) + op.log(_Z)}
    root = substitute(model.root, {line: sign * _Z, model.x: x} | logarithms)
    form = Form.of(replace(model, root=root, x=_Z, ends=(low, high)), hopeful=True)
    # The last keeps a 0/0 or an infinity in the line from hiding behind what has cancelled.
    slacks = op.positive(scale) - 1, _LARGEST_SCALE - scale, _LARGEST - abs(location) - abs(slope) - abs(intercept)
    finite = *form.finite, *[each for each in conditions.variables(line) if each is not model.x]
    placing = *conditions.defined(line), *conditions.pinned([*model.ends, location, scale])
    return replace(form, x=x, slacks=(*form.slacks, *slacks), finite=finite, placing=placing, name="z")


def _quotient(total: Node, divisor: Node) -> Node:
    return sums.cancelled(sums.join({part / divisor: weight for part, weight in sums.summands(total).items()}))
