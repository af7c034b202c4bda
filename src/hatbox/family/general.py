"""The last resort: one row as a density of its own, proven as `Sampler` proves it. It also explains a bad row."""

import numpy as np

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.engine.source import Source
from hatbox.envelope.proven import prove
from hatbox.errors import HatboxError
from hatbox.family.model import Model
from hatbox.family.terms import dependents
from hatbox.graph import operations as op
from hatbox.graph.nodes import VARIABLE, Node, constant, substitute, walk
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.plans import plan_envelope


def source(model: Model, row: Floats) -> Source:
    """Prove the density of one row, or raise the reason why it has no draws."""
    if np.isnan(row).any():
        raise HatboxError("A parameter is NaN. Check the code that computed it.")
    low, high = (float(end[0]) for end in model.ends_at(row[:, None]))
    if model.discrete and low > high:
        raise HatboxError("The domain holds no integer.")
    domain = Domain.parse((low, high), model.discrete)
    root = fix(model.root, model, row)
    envelope = prove(root, model.x, *domain.sides[0], is_log=model.is_log, discrete=model.discrete)
    if np.isinf(row).any():
        _refuse_nan(root, model.x, envelope.bands.landmarks(8))
    return plan_envelope(envelope, domain).source


def _refuse_nan(root: Node, x: Node, points: Floats) -> None:
    """Intervals take ``0 * inf`` for zero, which is wrong where the infinity stands for a limit."""
    if np.isnan(Program([root], [x]).values(points)[0]).all():
        raise HatboxError("The density is undefined (NaN) with an infinite parameter. Pass a finite value.")


def fix(root: Node, model: Model, row: Floats) -> Node:
    """The graph for one row. Folding ``exp(-a)`` to a constant could make it zero, and then `a` stays a formula."""
    values = dict(zip(model.parameters, row.tolist(), strict=True))
    nodes = walk([root])
    variables = [node for node in nodes if node.op is VARIABLE and node not in values]
    varying = dependents(root, variables[0]) if variables else set()
    ranges = Ranges({each: iv.point(value) for each, value in values.items()})
    if variables and any(_leaves_floats(ranges[node]) for node in nodes if node not in varying):
        always = op.positive(abs(variables[0]) + 1)
        return substitute(root, {each: op.where(always, value, 0.0) for each, value in values.items()})
    return substitute(root, {each: constant(value) for each, value in values.items()})


def _leaves_floats(y: Interval) -> bool:
    size = np.abs(y).max(axis=0)
    return bool(np.any((y[0] < y[1]) & ((size > 1e300) | (size < 1e-300))))
