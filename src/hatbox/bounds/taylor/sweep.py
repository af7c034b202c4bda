"""The backward pass of a Taylor model.

It replaces each node by a line in its arguments plus an interval, from the root down, as reverse-mode differentiation
does. Slopes stay intervals, which carries their rounding. Beside them travel two rough measures that guide refinement.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.taylor.affine import Affine, dominant_diagonal, dot
from hatbox.bounds.taylor.rules import Known, Line, Rule, height
from hatbox.bounds.taylor.sums import Tangents
from hatbox.graph.nodes import CONSTANT, Node
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import matrix_product

_HUGE = 1e300
_HALF = iv.point(0.5)


class Expansion(NamedTuple):
    """A function on boxes, in t = z - point. The last axis runs over the boxes.

    It lies in `range`, and between ``offset[0] + slopes @ t - sag @ t**2`` and ``offset[1] + slopes @ t``.
    """

    range: Floats  # (2, boxes)
    offset: Floats  # (2, boxes)
    slopes: Floats  # (2, d, boxes): an enclosure
    sag: Floats  # (d, boxes)
    # The rest only guide refinement.
    value: Floats  # (boxes,): at the point
    curvature: Floats  # (d, boxes): roughly how fast the function falls away from the plane
    slack: Floats  # (d, boxes): how much of the plane's height above the function is due to the width of each side

    def ceiling(self, boxes: Interval, points: Floats) -> Floats:
        """An upper bound on each box."""
        rise = iv.total(iv.multiply(self.slopes, iv.subtract(boxes, np.array([points, points]))))
        found: Floats = np.fmin(self.range[1], iv.add(self.offset[:, None], rise)[1, 0])
        return found


class _Flow(NamedTuple):
    """What the nodes that use a node hand back to it. None stands for zero."""

    weight: Interval | None = None  # the slope of the model in this node
    curvature: Floats | None = None
    slack: Floats | None = None


class Sweep:
    """One pass over a chunk of boxes. Boxes and points have a last coordinate of 1."""

    def __init__(
        self, leaves: Mapping[Node, Affine], known: Mapping[Node, Known], boxes: Interval, points: Floats
    ) -> None:
        self.leaves, self.known, self.boxes, self.points = leaves, known, boxes, points
        self.d, self.n = d, n = len(points) - 1, points.shape[1]
        self.flows: dict[Node, _Flow] = {}
        self.offset, self.slopes = np.zeros((2, 1, n)), np.zeros((2, d + 1, n))
        self.sag = np.zeros((d * (d + 1) // 2, n))
        self.curvature, self.slack = np.zeros((2, d, n))

    def run(self, root: Node, rules: Mapping[Node, Rule], sums: Mapping[Node, tuple[float, Tangents]]) -> Expansion:
        self.flows[root] = _Flow(iv.ONE)
        for node, rule in reversed(list(rules.items())):
            self._step(node, rule, self.flows.pop(node))
        for node, flow in self.flows.items():
            if node in self.leaves:
                self._reach_leaf(self.leaves[node], flow)
            elif node in sums:
                self._reach_sum(*sums[node], flow.weight)
            else:
                self._add(flow.weight, self.known[node].range, node.rows)
        return self._result(self.known[root])

    def _reach_leaf(self, leaf: Affine, flow: _Flow) -> None:
        shape = len(leaf.middle), self.n
        if flow.weight is not None:
            self.slopes = iv.add(
                self.slopes, matrix_product(leaf.transposed, np.broadcast_to(flow.weight, (2, *shape)))
            )
        if flow.curvature is not None:
            self.curvature += dot(leaf.squares, np.broadcast_to(flow.curvature, shape))
        if flow.slack is not None:
            self.slack += shared_out(leaf, np.broadcast_to(flow.slack, shape), self.boxes)

    def _reach_sum(self, sign: float, found: Tangents, weight: Interval | None) -> None:
        weight = iv.ZERO if weight is None else iv.multiply(weight, iv.point(sign))
        self.slopes = iv.add(self.slopes, iv.multiply(weight, found.plane))
        self.curvature += _tame(weight[1] * found.curvature)
        self._add_sag(*(np.where(weight[1] > 0, weight[1] * each, 0.0) for each in (found.sag, found.constant[None])))

    def _result(self, root: Known) -> Expansion:
        offset = iv.add(self.offset, iv.total(iv.multiply(self.slopes, np.array([self.points, self.points]))))[:, 0]
        sag, everywhere = dominant_diagonal(self.sag, self.d), np.zeros(self.n)
        offset[0, ~np.isfinite(sag).all(axis=0)] = -np.inf
        offset[:, ~np.isfinite(self.slopes).all(axis=(0, 1))] = [[-np.inf], [np.inf]]
        slopes, sag = (np.where(np.isfinite(each), each, 0.0) for each in (self.slopes[:, :-1], sag))
        curvature, slack = (np.fmin(each, _HUGE) for each in (self.curvature, self.slack))
        return Expansion(
            root.range[:, 0] + everywhere, offset, slopes, sag, root.value[0] + everywhere, curvature, slack
        )

    def _step(self, node: Node, rule: Rule, flow: _Flow) -> None:
        y, args = self.known[node], [self.known[arg] for arg in node.args]
        weight = iv.ZERO if flow.weight is None else flow.weight
        line = rule(y, args, weight[1] > 0)
        curvature, slack = None, flow.slack
        if line.offset is not None and flow.weight is not None:
            self._add(weight, line.offset, node.rows)
            curvature, bent = (None, None) if line.bend is None else self._bend(node, line, weight)
            if (own := self._slack(y, args, line, weight, bent)) is not None:
                slack = own if slack is None else slack + own
        shares = [None] * len(args) if slack is None else _shares(node, args, line, slack)
        for arg, slope, share in zip(node.args, line.slopes, shares, strict=True):
            handed = _Flow(slack=share)
            if slope is not None and flow.weight is not None:
                passed = None if flow.curvature is None else _tame(flow.curvature * slope[0] ** 2)
                handed = handed._replace(
                    weight=weight if slope is iv.ONE else iv.multiply(weight, slope), curvature=_sum(passed, curvature)
                )
            self._hand_back(node, arg, handed)

    def _hand_back(self, node: Node, arg: Node, flow: _Flow) -> None:
        weight, curvature, slack = flow
        if arg.op is CONSTANT:
            self._add(weight, self.known[arg].range, max(node.rows, arg.rows))
            return
        if arg.rows < node.rows:
            weight = None if weight is None else _total(weight, node.rows)
            curvature, slack = (
                None if x is None else x.sum(axis=0, keepdims=True) * (node.rows // len(x)) for x in (curvature, slack)
            )
        before = self.flows.get(arg, _Flow())
        if before.weight is not None:
            weight = before.weight if weight is None else iv.add(before.weight, weight)
        self.flows[arg] = _Flow(weight, _sum(before.curvature, curvature), _sum(before.slack, slack))

    def _add(self, weight: Interval | None, term: Interval, rows: int) -> None:
        if weight is not None:
            self.offset = iv.add(self.offset, _total(iv.multiply(weight, term), rows))

    def _add_sag(self, matrix: Floats, constant: Floats) -> None:
        self.sag += matrix
        self.offset = iv.add(self.offset, iv.span(-np.where(constant >= 0, constant, np.inf).ravel(), np.zeros(self.n)))

    def _bend(self, node: Node, line: Line, weight: Interval) -> tuple[Floats, Floats | None]:
        """Add the second-order term of a tangent. Return its typical curvature, and its share of the upper bound."""
        assert line.bend is not None
        curvature, at, local = line.bend
        arg = next(arg for arg, slope in zip(node.args, line.slopes, strict=True) if slope is not None)
        # Plain division would round the least curvature to zero, and make a far convex tail pass for concave.
        half = iv.multiply(iv.multiply(weight, curvature), _HALF)
        typical = _tame(-weight[1] * local)
        if arg in self.leaves and arg.rows == node.rows:
            # Kept as a quadratic, the squeeze is close in most of the box, and of some use on an infinite one.
            weights = np.broadcast_to(np.maximum(-half[0], 0.0), (node.rows, self.n))
            self._add_sag(*self.leaves[arg].bound_squares(weights, self.points, at))
            if (half[1] <= 0).all():
                return typical, None
            half = np.maximum(half, 0.0)
        steps = elementary.power(2.0, iv.subtract(self.known[arg].range, np.array([at, at])))
        bend = iv.multiply(half, steps)
        self._add(iv.ONE, bend, node.rows)
        return typical, np.maximum(bend[1], 0.0)

    @staticmethod
    def _slack(y: Known, args: Sequence[Known], line: Line, weight: Interval, bent: Floats | None) -> Floats | None:
        """Roughly how far this line lifts the hat above the function."""
        assert line.offset is not None
        size = np.abs(weight[1])
        width = _tame(size * (line.offset[1] - line.offset[0]))
        if not (loose := width > 1e-7).any():
            return bent
        linear: Any = 0.0
        for arg, slope in zip(args, line.slopes, strict=True):
            if slope is not None:
                term = slope[0] * arg.inner
                linear = linear + (term.sum(axis=0) if len(term) > len(y.range[0]) else term)
        above = size * height(line.offset, weight[1] > 0, linear - y.inner)
        own: Floats = np.where(loose, np.fmin(np.fmax(above, 0.0), width) + np.minimum(width / 4, 0.5), 0.0)
        return np.fmin(own if bent is None else own + bent, _HUGE)


def _shares(node: Node, args: Sequence[Known], line: Line, slack: Floats) -> list[Floats]:
    """Divide a node's slack among its arguments."""
    influence = line.influence or [arg.width for arg in args]
    whole = influence[0].sum(axis=0, keepdims=True) if node.op.reduces else sum(influence)
    return [_tame(each / whole * slack) for each in influence]


def shared_out(leaf: Affine, slack: Floats, boxes: Interval) -> Floats:
    """Divide the slack of each row among the sides of the box, by what they add to its range."""
    widths = np.fmin(boxes[1, :-1] - boxes[0, :-1], _HUGE)
    widths = np.maximum(widths / widths.max(axis=0), 1e-150)
    sizes = np.abs(leaf.middle[:, :-1])
    sizes = np.nan_to_num(sizes / sizes.max(axis=1, keepdims=True))
    shared: Floats = widths * dot(sizes.T, np.nan_to_num(np.fmin(slack, 1e150) / dot(sizes, widths), posinf=0.0))
    return shared


def _total(x: Interval, rows: int) -> Interval:
    """The sum over so many rows, of which `x` may hold one for all."""
    return iv.total(x) if x.shape[1] == rows else iv.multiply(x, iv.point(rows))


def _tame(x: Floats) -> Floats:
    """Clip a measure that only guides refinement, and let NaN count for nothing."""
    return np.minimum(np.fmax(x, 0.0), _HUGE)


def _sum(a: Floats | None, b: Floats | None) -> Floats | None:
    return b if a is None else a if b is None else a + b
