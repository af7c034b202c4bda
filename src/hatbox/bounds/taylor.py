"""First-order Taylor models of a graph on boxes: a plane, and how far above and below it the function may lie.

A forward pass finds each node's range. A backward pass replaces each node by a line in its arguments plus an interval
(see `taylor_rules`), as reverse-mode differentiation does, so the cost hardly grows with the dimension. A concave
term adds nothing to the upper bound, even on an infinite box. Slopes stay intervals, which carries their rounding.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.taylor_affine import Affine, affine_forms, dominant_diagonal, dot
from hatbox.bounds.taylor_rules import Known, Line, height, rule_for
from hatbox.bounds.taylor_sums import Tangents, concave_sums
from hatbox.graph import operations as op
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.nodes import CONSTANT, Node, replace, variable, walk
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import matrix_product
from hatbox.intervals.wide import Wide

# Boxes are taken in chunks of about this many numbers per node, or fewer if all the nodes together would exceed the second.
_CHUNK, _ALL_NODES = 1 << 14, 1 << 22
_HUGE = 1e300
_MOST_TERMS = 64
# Plain intervals may overflow on a box that reaches this far. Its affine nodes are then measured in larger units.
_FAR, _LOG_SHRINK = 1e30, 150.0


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


class TaylorModel:
    """The graph `root` as a function of z, where the `variables` are ``placement @ [*z, 1]``.

    A `placement` is taken to put the region of interest where z is of order 1. With `limits` on the variables, of shape (2, d), the function is -inf outside them.
    """

    def __init__(
        self, root: Node, variables: Sequence[Node], placement: Floats | None = None, limits: Floats | None = None
    ) -> None:
        d = len(variables)
        is_placed = placement is not None
        placement = np.eye(d, d + 1) if placement is None else placement
        with np.errstate(all="ignore"):
            forms = affine_forms(walk([root]), variables, placement)
            self.sums = concave_sums(root, forms) if is_placed else {}
        self.root, self.variables, self.limits = root, tuple(variables), limits
        self.steps = [
            node
            for node in walk([root], skip={*forms, *self.sums})
            if node.args and node not in forms and node not in self.sums
        ]
        used = dict.fromkeys([root, *variables, *[arg for node in self.steps for arg in node.args]])
        self.leaves = {node: Affine(forms[node]) for node in used if node in forms and node.op is not CONSTANT}
        self.rules = {node: rule_for(node) for node in self.steps}
        self._placed = Affine(np.array([placement, placement]))
        self._constants = {
            node: Known(Ranges({})[node], np.reshape(node.payload, (-1, 1))) for node in used if node.op is CONSTANT
        }
        rows = [node.rows for node in used]
        summed = [len(each.weights) for _, each in self.sums.values()]
        self._chunk = max(
            1, min(_CHUNK // max(rows + [each // 4 for each in summed]), _ALL_NODES // sum(rows + summed))
        )
        #: Operations on single numbers per box, and array operations per call.
        self.cost, self.size = sum(rows) + sum(summed) // 8, len(rows)

    def expand(self, boxes: Interval, points: Floats) -> Expansion:
        """Model the function on boxes of shape (2, d, boxes), each about a finite point within it."""
        parts = [slice(start, start + self._chunk) for start in range(0, points.shape[1], self._chunk)]
        with np.errstate(all="ignore"):
            found = [self._expand(_with_one(boxes[..., part]), _with_one(points[:, part])) for part in parts]
        return Expansion(*[np.concatenate(field, axis=-1) for field in zip(*found, strict=True)])

    def enclose(self, boxes: Interval, log_reach: float = np.inf) -> Floats:
        """The range alone, with shape (2, boxes), where no ``log|z|`` is above `log_reach`. It survives overflow."""
        plain, wide, inputs = self._programs
        with np.errstate(all="ignore"):
            ranges, outside, astride = self._ranges(_with_one(boxes), inputs)
            enclosure = plain.enclose(*[ranges[node] for node in inputs])[0][:, 0]
            far = (enclosure[1] == np.inf) | (np.abs(boxes).max(axis=(0, 1)) > _FAR)
            if far.any():
                reach = np.exp(log_reach - _LOG_SHRINK)
                shrunk = np.clip(
                    iv.multiply(_with_one(boxes[..., far]), elementary.exp(iv.point(-_LOG_SHRINK))), -reach, reach
                )
                sizes = [elementary.log(iv.absolute(self.leaves[node].enclose(shrunk))) for node in inputs]
                args = [
                    Wide.of(ranges[node][..., far], iv.add(size, iv.point(_LOG_SHRINK)))
                    for node, size in zip(inputs, sizes, strict=True)
                ]
                whole, *terms = np.concatenate(wide.enclose_wide(*args), axis=1).swapaxes(0, 1)
                enclosure[:, far] = (
                    whole[0],
                    np.minimum(whole[1], _swamped(np.array(terms[::2]), np.array(terms[1::2]))),
                )
        return np.where([outside | astride, outside], -np.inf, enclosure)

    @cached_property
    def _programs(self) -> tuple[Program, Program, list[Node]]:
        """The graph in terms of its affine nodes of one row, for plain and for wide intervals."""
        inputs = [node for node in self.leaves if node.rows == 1]
        names = [variable(f"leaf {i}") for i in range(len(inputs))]
        root = replace(self.root, dict(zip(inputs, names, strict=True)))
        parts = [part for term in _terms(root) for part in (term, op.log_size(term))]
        return Program([root], names), Program([with_magnitudes(each) for each in (root, *parts)], names), inputs

    def _ranges(self, boxes: Interval, nodes: Iterable[Node]) -> tuple[dict[Node, Interval], Bools, Bools]:
        """Enclose the affine nodes. Also say which boxes lie outside the limits, and which astride them."""
        placed = self._placed.enclose(boxes)
        outside = astride = np.zeros(boxes.shape[-1], bool)
        if self.limits is not None:
            low, high = self.limits[..., None]
            outside = ((placed[1] < low) | (placed[0] > high)).any(axis=0)
            astride = ((placed[0] < low) | (placed[1] > high)).any(axis=0)
            placed = np.clip(placed, low, high)
        ranges = {node: placed[:, i : i + 1] for i, node in enumerate(self.variables)}
        ranges |= {node: self.leaves[node].enclose(boxes) for node in nodes if node not in ranges}
        return ranges, outside, astride

    def _expand(self, boxes: Interval, points: Floats) -> Expansion:
        ranges, outside, astride = self._ranges(boxes, self.leaves)
        known = self._constants | {node: Known(ranges[node], leaf.at(points)) for node, leaf in self.leaves.items()}
        sums = {node: (sign, each.expand(boxes, points)) for node, (sign, each) in self.sums.items()}
        known |= {node: Known(iv.ENTIRE, sign * each.value[None]) for node, (sign, each) in sums.items()}
        for node in self.steps:
            args, fixed = [known[arg] for arg in node.args], () if node.payload is None else (node.payload,)
            enclose, value = partial(node.op.enclose, *fixed), partial(node.op.value, *fixed)
            known[node] = Known(enclose(*[arg.range for arg in args]), value(*[arg.value for arg in args]))
        found = _Sweep(self, known, boxes, points).run(sums)
        if self.limits is not None:
            found.range[:], found.offset[:] = np.where([astride, outside], -np.inf, [found.range, found.offset])
            crossed = [ranges[x][:, 0] == self.limits[:, i, None] for i, x in enumerate(self.variables)]
            found.slack[:] += _shared_out(self._placed, 0.5 * np.any(crossed, axis=1), boxes)
        return found


def _terms(total: Node) -> list[Node]:
    terms, pending = [], [total]
    while pending and len(terms) + len(pending) < _MOST_TERMS:
        node = pending.pop()
        if node.op is op.add:
            pending += node.args
        else:
            terms.append(node)
    return terms + pending


def _swamped(terms: Floats, sizes: Floats) -> Floats:
    """Bound a sum from above where one negative term outweighs all that are positive, though any may have overflowed.

    Both arguments have shape (terms, 2, boxes): enclosures of the terms, and of the logarithms of their sizes.
    """
    gain = np.where(terms[:, 1] > 0, np.fmin(sizes[:, 1], np.log(terms[:, 1])), -np.inf).max(axis=0)
    loss = np.where(terms[:, 1] < 0, sizes[:, 0], -np.inf).max(axis=0)
    return np.where(loss > gain + np.log(3 * len(terms)), -np.exp(np.minimum(loss, 700.0)) / 2, np.inf)


class _Flow(NamedTuple):
    """What the nodes that use a node hand back to it. None stands for zero."""

    weight: Interval | None = None  # the slope of the model in this node
    curvature: Floats | None = None
    slack: Floats | None = None


class _Sweep:
    """The backward pass over one chunk of boxes."""

    def __init__(self, model: TaylorModel, known: dict[Node, Known], boxes: Interval, points: Floats) -> None:
        self.model, self.known, self.boxes, self.points = model, known, boxes, points
        self.d, self.n = len(points) - 1, points.shape[1]
        self.flows = {model.root: _Flow(iv.ONE)}
        self.offset = np.zeros((2, 1, self.n))
        self.sag = np.zeros((self.d * (self.d + 1) // 2, self.n))

    def run(self, sums: dict[Node, tuple[float, Tangents]]) -> Expansion:
        for node in reversed(self.model.steps):
            self._step(node, self.flows.pop(node, _Flow()))
        slopes = np.zeros((2, self.d + 1, self.n))
        curvature, slack = np.zeros((2, self.d, self.n))
        for node, (sign, found) in sums.items():
            weight = self.flows.pop(node).weight
            weight = iv.ZERO if weight is None else iv.multiply(weight, iv.point(sign))
            slopes = iv.add(slopes, iv.multiply(weight, found.plane))
            curvature += _tame(weight[1] * found.curvature)
            self._add_sag(
                *(np.where(weight[1] > 0, weight[1] * each, 0.0) for each in (found.sag, found.constant[None]))
            )
        for node, flow in self.flows.items():
            shape = node.rows, self.n
            if (leaf := self.model.leaves.get(node)) is None:
                self._add(flow.weight, self.known[node].range, node.rows)
                continue
            if flow.weight is not None:
                slopes = iv.add(slopes, matrix_product(leaf.transposed, np.broadcast_to(flow.weight, (2, *shape))))
            if flow.curvature is not None:
                curvature += dot(leaf.squares, np.broadcast_to(flow.curvature, shape))
            if flow.slack is not None:
                slack += _shared_out(leaf, np.broadcast_to(flow.slack, shape), self.boxes)
        offset = iv.add(self.offset, iv.total(iv.multiply(slopes, np.array([self.points, self.points]))))[:, 0]
        sag, root = dominant_diagonal(self.sag, self.d), self.known[self.model.root]
        offset[0, ~np.isfinite(sag).all(axis=0)] = -np.inf
        offset[:, ~np.isfinite(slopes).all(axis=(0, 1))] = [[-np.inf], [np.inf]]
        everywhere = np.zeros(self.n)
        return Expansion(
            root.range[:, 0] + everywhere,
            offset,
            *(np.where(np.isfinite(each), each, 0.0) for each in (slopes[:, :-1], sag)),
            root.value[0] + everywhere,
            *(np.fmin(each, _HUGE) for each in (curvature, slack)),
        )

    def _step(self, node: Node, flow: _Flow) -> None:
        y, args = self.known[node], [self.known[arg] for arg in node.args]
        weight = iv.ZERO if flow.weight is None else flow.weight
        upward = weight[1] > 0
        line = self.model.rules[node](y, args, upward)
        curvature, slack = None, flow.slack
        if line.offset is not None and flow.weight is not None:
            self._add(weight, line.offset, node.rows)
            curvature, bent = (None, None) if line.bend is None else self._bend(node, line, weight)
            if (own := self._slack(y, args, line, weight, bent)) is not None:
                slack = own if slack is None else slack + own
        shares = [None] * len(args) if slack is None else _shares(node, args, line)
        for arg, slope, share in zip(node.args, line.slopes, shares, strict=True):
            handed = _Flow(slack=None if share is None else np.fmin(share * slack, _HUGE))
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
            curvature, slack = (None if x is None else x.sum(axis=0, keepdims=True) * (node.rows // len(x)) for x in (curvature, slack))  # fmt: skip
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
        half = iv.multiply(weight, curvature) / 2
        typical = _tame(-weight[1] * local)
        if arg in self.model.leaves and arg.rows == node.rows:
            # Kept as a quadratic, the squeeze is close in most of the box, and of some use on an infinite one.
            weights = np.broadcast_to(np.maximum(-half[0], 0.0), (node.rows, self.n))
            self._add_sag(*self.model.leaves[arg].bound_squares(weights, self.points, at))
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


def _shares(node: Node, args: Sequence[Known], line: Line) -> list[Floats]:
    """Divide a node's slack among its arguments."""
    influence = line.influence or [arg.width for arg in args]
    whole = influence[0].sum(axis=0, keepdims=True) if node.op.reduces else sum(influence)
    return [_tame(each / whole) for each in influence]


def _shared_out(leaf: Affine, slack: Floats, boxes: Interval) -> Floats:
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


def _with_one(x: Floats) -> Floats:
    return np.concatenate([x, np.ones_like(x[..., :1, :])], axis=-2)
