"""The log-density of a family, in the form that compiled code bounds.

A rewriting may assume what is true of most rows, such as that a weight is positive. Each assumption becomes a *slack*,
a number that the row must prove not to be negative. So does each condition for the density to be defined.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from hatbox.bounds.validity import open_conditions
from hatbox.family import conditions
from hatbox.family import terms as sums
from hatbox.family.model import Model
from hatbox.family.terms import ONE, ZERO, Terms
from hatbox.graph import operations as op
from hatbox.graph.derivatives import slope_of
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import CONSTANT, Node, as_node, constant, transform, walk
from hatbox.graph.program import Ranges
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST


@dataclass(frozen=True)
class Form:
    """Where `support` is true the log-density of t is the sum of `terms`, up to a constant. Elsewhere it is -inf."""

    t: Node
    #: The x at t.
    x: Node
    ends: tuple[Node, Node]
    terms: Terms
    support: Node
    slacks: tuple[Node, ...]
    #: Numbers that are free of t, and which a row must prove to be finite.
    finite: tuple[Node, ...]
    #: Slacks for the numbers that place x, such as its ends. Only a single row can prove these, and no box of them.
    placing: tuple[Node, ...]
    #: Another formula for the slope of the sum, made for half-lines, if the coordinate has one.
    far_slope: Node | None = None
    #: Whether x goes as ``exp(t)``.
    logarithmic: bool = False
    #: What t is, for the user.
    name: str = "x"

    @classmethod
    def of(cls, model: Model, hopeful: bool) -> "Form":
        """The form in x. If `hopeful`, it assumes the signs that small positive parameters would give."""
        x, known, ranges = model.x, model.ranges(), _Hopeful(model, hopeful)
        slacks = [each.slack for each in open_conditions(model.root, known, is_log=model.is_log)]
        slacks += conditions.determinate(model.root, x)
        root = transform(model.root, lambda node: _without_special_cases(node, model, known))
        support, smooth = _split_support(transform(log_form(root, ranges, is_log=model.is_log), _lift_guard))
        terms = sums.pair_gammas(sums.collect(smooth, x), x)
        finite = conditions.finite_parts(terms.pop(ONE, ZERO), [*model.ends, support])
        finite += [each for each in conditions.variables(*terms, *terms.values()) if each is not x]
        settled = partial(transform, rule=lambda node: _settle_step(node, model, known))
        slacks = [transform(settled(each), lambda node: _with_horner(node, x)) for each in slacks + ranges.slacks]
        placing, finite = conditions.pinned(model.ends), list(map(settled, finite))
        return cls(x, x, model.ends, terms, support, tuple(dict.fromkeys(slacks)), tuple(finite), placing)

    @property
    def has_fixed_ends(self) -> bool:
        return all(end.op is CONSTANT for end in self.ends)

    @property
    def has_steps(self) -> bool:
        return any(node.op in conditions.STEPS or node.op is op.piecewise for node in walk([self.smooth]))

    def shapes(self, model: Model) -> list[int]:
        """The numbers of the parameters on which the density of t depends."""
        used = set(walk([self.smooth, self.support, *self.varying_slacks]))
        return [i for i, each in enumerate(model.parameters) if each in used]

    def apart_from(self, parameters: Collection[Node]) -> "Form":
        """The form without the conditions that depend on nothing but t and these parameters."""

        def has_others(root: Node) -> bool:
            return any(each is not self.t and each not in parameters for each in conditions.variables(root))

        slacks, finite = (tuple(filter(has_others, each)) for each in (self.slacks, self.finite))
        return replace(self, slacks=slacks, finite=finite)

    @cached_property
    def row_slack(self) -> Node:
        """One slack for all the conditions that are free of t."""
        sizes = [LARGEST - reduce(op.maximum, map(abs, dict.fromkeys(self.finite)))] if self.finite else []
        return sums.least([*(each for each in self.slacks if each not in self.varying_slacks), *self.placing, *sizes])

    @cached_property
    def varying_slacks(self) -> list[Node]:
        return [each for each in self.slacks if not sums.is_free(each, self.t)]

    @cached_property
    def across_zeros(self) -> Node | None:
        """Another formula for the sum, which is bounded where it has a 0/0 such as that of ``sin(t) / t``."""

        def expand(node: Node) -> Node:
            if node.op is not op.log_size or not node.args[0].op.vanishes:
                return node
            # The mean value theorem, from the origin.
            (u,) = (function := node.args[0]).args
            return _log_size(u) + op.log_size(slope_of(function, op.somewhere(u)))

        terms = sums.collect(transform(self.smooth, expand), self.t)
        kept = [basis for basis in self.terms if basis.op is op.log_size and expand(basis) is basis]
        return sums.join(terms) if any(terms.get(basis) is not self.terms[basis] for basis in kept) else None

    @cached_property
    def smooth(self) -> Node:
        return sums.join(self.terms)


def usually_positive(node: Node) -> bool:
    return bool(Ranges(dict.fromkeys(conditions.variables(node), iv.point(0.5)))[node].min() > 0)


def _with_horner(node: Node, x: Node) -> Node:
    several = len(sums.polynomial(node, x).keys() - {0.0}) > 1
    return op.either(node, sums.nested(sums.collect(node, x), x)) if several else node


def _log_size(node: Node, depth: int = 8) -> Node:
    """``log|node|``, with the factors of a product apart."""
    if depth and node.op.log_form:
        return as_node(node.op.log_form(node, partial(_log_size, depth=depth - 1), *node.args))
    return op.log_size(node)


class _Hopeful(Ranges):
    """Takes a node not to be negative if it is not for small positive parameters, and notes the assumption."""

    def __init__(self, model: Model, hopeful: bool) -> None:
        super().__init__(model.box())
        self._honest, self.slacks = model.ranges(), list[Node]()
        self._x, usual = model.x, dict.fromkeys(model.parameters if hopeful else (), iv.span(0.25, 0.5))
        self._usual = Ranges(model.box() | usual)

    def never_negative(self, node: Node) -> bool:
        if self._honest.never_negative(node):
            return True
        if node.op is op.add and ONE in node.args and sums.is_free(node, self._x):
            return False  # asked only to choose log1p for a constant
        if likely := self._usual.never_negative(node):
            self.slacks += [-op.greatest(-each.slack) for each in open_conditions(node, self._honest, is_log=False)]
        return likely


def _without_special_cases(node: Node, model: Model, ranges: Ranges) -> Node:
    """Drop a branch that is NaN, which the slacks rule out, and the one that makes ``0 * log(0)`` zero."""
    if node.op is op.where:
        condition, a, b = node.args
        for dead, live in (a, b), (b, a):
            if dead.op is CONSTANT and np.isnan(dead.payload).all() and live.rows == node.rows:
                return live
        if condition.op is op.zero and a is ZERO and b.op is op.multiply and condition.args[0] in b.args:
            return b
    return _settle_step(node, model, ranges)


def _settle_step(node: Node, model: Model, ranges: Ranges) -> Node:
    """Make a step that changes only at an end of the domain, or at one point, independent of x."""
    x, (low, high) = model.x, model.ends
    if node.op is op.floor and model.discrete and node.args[0] is x:
        return x
    if node.op not in (op.positive, op.zero) or node.rows > 1:
        return node
    if iv.is_point(ranges[node]).all():
        return constant(ranges[node][0])
    if model.discrete or (slope := sums.linear_slope(node.args[0], x)) is None:
        return node
    if node.op is op.zero:
        return op.zero(slope) * node
    for end, inward in (low, slope), (high, -slope):
        if sums.vanishes_at(node.args[0], x, end):
            return op.positive(inward)
    return node


def _split_support(node: Node) -> tuple[Node, Node]:
    """A logarithm as a truth value, and its value where that is true. Elsewhere it is -inf."""
    if node.op is op.where:
        condition, a, b = node.args
        if b.is_constant(-np.inf):
            return condition, a
        if a.is_constant(-np.inf):
            return 1 - condition, b
    if node.op is op.log_size and node.args[0].op in (op.positive, op.zero):
        return node.args[0], ZERO
    if node.op in (op.log_size, op.log1p):
        inner = sums.summands(node.args[0] + float(node.op is op.log1p))
        steps = [each for each in inner if each.op in (op.positive, op.zero)]
        if len(steps) == 1 and inner == {ONE: ONE, steps[0]: -ONE}:
            return 1 - steps[0], ZERO
    return ONE, node


def _lift_guard(node: Node) -> Node:
    """Move the conditions under which a term is -inf outwards, through sums."""
    if node.op in (op.add, op.total):
        supports, rests = zip(*map(_split_support, node.args), strict=True)
        support = reduce(op.both, supports)
        if support is ONE or (node.op is op.total and rests[0].rows == 1):
            return node
        return op.where(-op.greatest(-support) if node.op is op.total else support, node.op(*rests), -np.inf)
    outer, inner = _split_support(node)
    if outer is ONE:
        return node
    support, rest = _split_support(inner)
    return op.where(op.both(outer, support), rest, -np.inf)
