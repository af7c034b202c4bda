"""Proof that a density of one variable is defined and not negative, or a point where it is not.

A value counts as negative only beyond the rounding of x and of the formula's constants. So an expanded square, which
may dip to -1e-17, is valid.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds import cells
from hatbox.bounds.centring import MANY_CELLS, centred
from hatbox.bounds.charts import Chart
from hatbox.bounds.lines import extremes
from hatbox.errors import HatboxError
from hatbox.graph import operations as op
from hatbox.graph.definedness import FLAT, Requirement, guarded, requirements
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.nodes import CONSTANT, Node, constant, walk
from hatbox.graph.program import Program, Ranges
from hatbox.graph.rewriting import assuming
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.wide import Wide, is_saturated

_MOST_CELLS = 30_000
_MOST_WORK = 10**8  # cells times the cost of one
_ROUND = 512
_CLEAR = 1e6
_FLAT_ROUNDING = 1e-12  # relative to the values nearby


class UndefinedError(HatboxError):
    """The density is NaN somewhere, or raises there."""

    witness: float | None = None


class Condition(NamedTuple):
    """The density is invalid wherever `slack` is negative."""

    slack: Node
    #: The operation that is undefined there, or None if the density is negative.
    culprit: Node | None

    def failure(self, where: str) -> HatboxError:
        if self.culprit is None:
            return negative_at(where)
        cause = "a NaN in the formula or its data" if self.culprit.op is CONSTANT else _describe(self.culprit)
        return UndefinedError(
            f"The density is undefined (NaN) at {where}, because of {cause}. "
            "Narrow the domain, or make the density zero there with np.where."
        )


def negative_at(where: str) -> HatboxError:
    return HatboxError(
        f"The density is negative at {where}. Correct the formula or narrow the domain; "
        "if it is a log-density, pass log=True."
    )


def _describe(node: Node) -> str:
    if node.op is op.divide:
        return "0/0"
    if node.op is op.power or node.op is op.raised:
        return f"the {'square root' if node.payload == 0.5 else 'fractional power'} of a number below zero"
    return (
        "the logarithm of a number below zero" if node.op is op.log else f"an argument outside the domain of {node.op}"
    )


def open_conditions(root: Node, ranges: Ranges, *, is_log: bool) -> list[Condition]:
    """The conditions for a valid density that do not follow at once from the ranges of its variables."""
    found = [
        Condition(each._replace(margin=assuming(each.guard, each.margin)).slack, each.node)
        for each in requirements(root)
        if not ranges.never_negative(each.margin)
    ]
    if not is_log and not ranges.never_negative(root):
        found.append(Condition(_signed_part(root, ranges), None))
    return list({each.slack: each for each in found[::-1] if not ranges.never_negative(each.slack)}.values())[::-1]


def refuse_indeterminate(root: Node, x: Node, ranges: Ranges, low: float, high: float, discrete: bool) -> None:
    """Look for a stretch of 0/0, which intervals would take for zero. Single points carry no mass, and do not count."""
    nodes = walk([root])
    if not any(node.op in FLAT for node in nodes):
        return
    quotients = {node for node in nodes if node.op is op.divide and iv.holds_zero(ranges[node.args[1]]).any()}
    for node, guard in guarded(root) if quotients else ():
        if node in quotients and any(each.op in FLAT for each in walk(node.args[1:])):
            slack = Requirement(node, -op.both(*map(op.zero, node.args)), guard).slack
            points = np.unique(cells.last_points(cells.cover(low, high, discrete), discrete))
            _Judge(Condition(slack, node), x, discrete).rounding_at(points[None, (points != 0) | discrete])


def _signed_part(node: Node, ranges: Ranges, depth: int = 0) -> Node:
    """A simpler expression with the same sign: without the factors that are positive, however small."""
    if node.op is op.exp or ranges[node][0].min() > 0:
        return constant(1.0)
    if depth < 50 and node.op in (op.multiply, op.divide, op.negative):
        parts = [_signed_part(arg, ranges, depth + 1) for arg in node.args]
        if node.op is op.divide:
            return parts[0] if ranges.never_negative(parts[1]) else parts[0] * op.sign(parts[1])
        return node.with_args(*parts)
    if depth < 50 and node.op is op.where:
        condition, *branches = node.args
        narrowed = map(assuming, [condition, 1 - condition], branches)
        return op.where(condition, *[_signed_part(branch, ranges, depth + 1) for branch in narrowed])
    return node


def check(condition: Condition, x: Node, low: float, high: float, discrete: bool) -> bool:
    """Search the cells from `low` to `high` for a failure, and raise it. Return whether none can remain."""
    chart = plain = Chart(condition.slack, x)
    judge = _Judge(condition, x, discrete)
    budget = min(_MOST_CELLS, max(_MOST_WORK // max(chart.cost, 1), _ROUND))
    edges, complete = cells.cover(low, high, discrete, coarseness=4), True
    while edges.size:
        points = cells.last_points(edges, discrete)
        lowest = _lowest(chart, points, wide=False)
        if (overflowed := lowest == -np.inf).any():
            lowest[overflowed] = _lowest(chart, points[:, overflowed], wide=True)
        edges, points, lowest = edges[:, lowest < 0], points[:, lowest < 0], lowest[lowest < 0]
        if not edges.size:
            break
        suspect = (lowest < -judge.rounding_at(points)) & cells.divisible(edges, discrete)
        edges, lowest = edges[:, suspect], lowest[suspect]
        if 2 * len(lowest) > budget // 2:
            complete = False
            edges = edges[:, np.sort(np.argsort(lowest)[: budget // 4])]
        if not edges.size:
            break
        pieces = int(np.clip(min(_ROUND, budget // 8) // edges.shape[1], 2, 128))
        edges, _ = cells.split(edges, np.full(edges.shape[1], pieces), discrete)
        budget -= edges.shape[1]
        if chart is plain and budget < _MOST_CELLS - MANY_CELLS:
            chart = centred(plain)
    return complete


def _lowest(chart: Chart, points: Floats, wide: bool) -> Floats:
    lowest: Floats = extremes(chart.survey(points, wide=wide), points[1] - points[0])[0]
    return lowest


class _Judge:
    """Looks at single points, allowing for rounding."""

    def __init__(self, condition: Condition, x: Node, discrete: bool) -> None:
        self.condition, self.x, self.ulps = condition, x, 0 if discrete else 2

    @cached_property
    def _plain(self) -> Program:
        return Program([self.condition.slack], [self.x], blurred=True)

    @cached_property
    def _wide(self) -> Program:
        slack = self.condition.slack
        return Program([with_magnitudes(slack), with_magnitudes(op.positive(-slack))], [self.x], blurred=True)

    def rounding_at(self, points: Floats) -> Floats:
        """How far below zero rounding alone could take each cell. Raise if a point lies further."""
        flat = points.ravel()
        near = iv.blur(iv.point(flat), self.ulps)
        (values,) = self._plain.enclose(near)
        failed, below = values[1, 0] < 0, values[0, 0][values[0, 0] < 0]
        if not failed.any() and below.size and is_saturated(below):
            values, negative = self._wide.enclose_wide(Wide(near))
            # Exactly at a pole, inf - inf can come out as -inf. If the pole is negative, its neighbours show that.
            failed = (negative[0, 0] > 0) & ((values[1, 0] > -np.inf) | (self.ulps == 0))
        if failed.any():
            witness = min(flat[failed].tolist(), key=lambda value: (len(repr(value)), abs(value)))
            error = self.condition.failure(f"x = {witness:.0f}" if self.ulps == 0 else f"x = {witness}")
            if isinstance(error, UndefinedError) and self.condition.culprit and self.condition.culprit.op is CONSTANT:
                error.witness = witness
            raise error
        low, high = values.reshape(2, *points.shape)
        widths = np.nan_to_num(high - low, posinf=0.0)
        # Well above zero a width comes of a steep slope, and says little of the rounding at a minimum.
        widths = np.where(low > _CLEAR * widths, np.minimum(widths, _FLAT_ROUNDING * low), widths)
        # The smaller width, or a huge value at one end would excuse too much. An exact end says nothing.
        rounding: Floats = np.where(widths.all(axis=0), widths.min(axis=0), widths.max(axis=0))
        return 4 * (rounding + cells.SLIVER)
