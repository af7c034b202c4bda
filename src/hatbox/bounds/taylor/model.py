"""First-order Taylor models of a graph on boxes: a plane, and how far above and below it the function may lie.

A forward pass finds each node's range, and a backward pass the plane, so the cost hardly grows with the dimension.
A concave term adds nothing to the upper bound, even on an infinite box.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.bounds.taylor.affine import Affine, affine_forms
from hatbox.bounds.taylor.rules import Known, Rule, rule_for
from hatbox.bounds.taylor.sums import concave_sums
from hatbox.bounds.taylor.sweep import Expansion, Sweep, shared_out
from hatbox.graph import operations as op
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.nodes import CONSTANT, Node, substitute, variable, walk
from hatbox.graph.program import Program, Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.wide import Wide

# Boxes are taken in chunks of about this many numbers for one node, and for all of them together.
_CHUNK, _ALL_NODES = 1 << 14, 1 << 22
_MOST_TERMS = 64
# Plain intervals may overflow where an affine node is this large. Its size is then measured in larger units.
_FAR, _LOG_SHRINK = 100.0, 150.0


class TaylorModel:
    """The graph `root` as a function of z, where the `variables` are ``placement @ [*z, 1]``.

    A `placement` is taken to put the region of interest where z is of order 1. With `limits` on the variables, of
    shape (2, d), the function is -inf outside them.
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
        ends = {*forms, *self.sums}
        self.rules = {} if root in ends else {node: rule_for(node) for node in walk([root], skip=ends) if node.args}
        self._modelled = _modelled(root, self.rules)
        used = dict.fromkeys([root, *variables, *[arg for node in self.rules for arg in node.args]])
        self.leaves = {node: Affine(forms[node]) for node in used if node in forms and node.op is not CONSTANT}
        self._placed = Affine(np.array([placement, placement]))
        self._constants = {
            node: Known(Ranges({})[node], np.reshape(node.payload, (-1, 1))) for node in used if node.op is CONSTANT
        }
        rows = [node.rows for node in used]
        summed = [len(each.weights) for _, each in self.sums.values()]
        self._chunk = max(
            1, min(_CHUNK // max(rows + [each // 4 for each in summed]), _ALL_NODES // sum([*rows, *summed, d * d]))
        )
        #: Operations on single numbers per box, and array operations per call.
        self.cost, self.size = sum(rows) + sum(summed) // 5, len(rows)

    def expand(self, boxes: Interval, points: Floats) -> Expansion:
        """Model the function on boxes of shape (2, d, boxes), each about a finite point within it."""
        parts = [slice(start, start + self._chunk) for start in range(0, points.shape[1], self._chunk)]
        with np.errstate(all="ignore"):
            found = [self._expand(_with_one(boxes[..., part]), _with_one(points[:, part])) for part in parts]
        return Expansion(*[np.concatenate(field, axis=-1) for field in zip(*found, strict=True)])

    def enclose(self, boxes: Interval, log_reach: float = np.inf, enough: Floats | float = -np.inf) -> Floats:
        """The range alone, with shape (2, boxes), where no ``log|z|`` is above `log_reach`.

        It survives overflow, unless plain intervals already show it to lie below `enough`.
        """
        plain, _, inputs = self._programs
        with np.errstate(all="ignore"):
            ranges, outside, astride = self._ranges(_with_one(boxes), inputs)
            enclosure = plain.enclose(*[ranges[node] for node in inputs])[0][:, 0]
            sizes = np.abs(np.concatenate([boxes, *ranges.values()], axis=1)).max(axis=(0, 1))
            if (far := ((enclosure[1] == np.inf) | (sizes > _FAR)) & (enclosure[1] >= enough)).any():
                values = [ranges[node][..., far] for node in inputs]
                enclosure[:, far] = self._enclose_wide(_with_one(boxes[..., far]), values, log_reach)
        return np.where([outside | astride, outside], -np.inf, enclosure)

    def _enclose_wide(self, boxes: Interval, values: Sequence[Interval], log_reach: float) -> Floats:
        _, program, inputs = self._programs
        unit, reach = iv.point(_LOG_SHRINK), np.exp(log_reach - _LOG_SHRINK)
        shrunk = np.clip(iv.divide(boxes, elementary.exp(unit)), -reach, reach)
        small = [self.leaves[node].enclose(shrunk) for node in inputs]
        sizes = [iv.add(elementary.log(iv.absolute(each)), unit) for each in small]
        values = [iv.meet(x, iv.multiply(each, elementary.exp(unit))) for x, each in zip(values, small, strict=True)]
        found = np.array(program.enclose_wide(*map(Wide.of, values, sizes)))[:, :, 0]
        return np.array([found[0, 0], np.minimum(found[0, 1], _swamped(found[1::2], found[2::2]))])

    @cached_property
    def _programs(self) -> tuple[Program, Program, list[Node]]:
        """The graph in terms of its affine nodes of one row, for plain and for wide intervals."""
        inputs = [node for node in self.leaves if node.rows == 1]
        names = [variable(f"leaf {i}") for i in range(len(inputs))]
        root = substitute(self.root, dict(zip(inputs, names, strict=True)))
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
        for node in self.rules:
            args, fixed = [known[arg] for arg in node.args], () if node.payload is None else (node.payload,)
            enclose, value = partial(node.op.enclose, *fixed), partial(node.op.value, *fixed)
            known[node] = Known(enclose(*[arg.range for arg in args]), value(*[arg.value for arg in args]))
        found = Sweep(self.leaves, known, boxes, points).run(self.root, self._modelled, sums)
        if self.limits is not None:
            found.range[:], found.offset[:] = np.where([astride, outside], -np.inf, [found.range, found.offset])
            crossed = [ranges[x][:, 0] == self.limits[:, i, None] for i, x in enumerate(self.variables)]
            found.slack[:] += shared_out(self._placed, 0.5 * np.any(crossed, axis=1), boxes)
        return found


def _modelled(root: Node, rules: Mapping[Node, Rule]) -> dict[Node, Rule]:
    """Leave out the second formulas, which serve only to tighten ranges."""
    reached = {root}
    for node in reversed(list(rules)):
        if node in reached:
            reached.update(node.args[:1] if node.op is op.either else node.args)
    return {node: rule for node, rule in rules.items() if node in reached}


def _terms(total: Node) -> list[Node]:
    terms: list[Node] = []
    pending = [total]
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


def _with_one(x: Floats) -> Floats:
    return np.concatenate([x, np.ones_like(x[..., :1, :])], axis=-2)
