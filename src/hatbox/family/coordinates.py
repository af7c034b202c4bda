"""Changes of variable that move a finite end of the domain to infinity.

A pole or a power law in x is an exponential tail in s = log(x). So gamma, beta and Weibull densities are log-concave
there for every shape, and mass that lies nearer to the end than floats resolve is drawn like any other.
"""

from functools import reduce

import numpy as np

from hatbox.family import conditions, slopes
from hatbox.family import terms as sums
from hatbox.family.forms import Form, usually_positive
from hatbox.family.terms import ONE, ZERO
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, constant, substitute, transform, variable, walk

#: x = low + exp(s), high - exp(s), or low + (high - low) * logistic(s). Each is its name, given that of x.
ABOVE_LOW, BELOW_HIGH, LOGIT = "log({} - low)", "log(high - {})", "the logit of {}"

_S, _DISTANCE = variable("the coordinate"), variable("the distance")
_INFINITY = constant(np.inf)


def variants(form: Form, discrete: bool) -> list[Form]:
    """The form itself, and the same density in each coordinate s that may suit its domain."""
    open_below, open_above = (abs(end) is _INFINITY for end in form.ends)
    if discrete or (open_below and open_above):
        return [form]
    if open_below or open_above:
        coordinates = [BELOW_HIGH if open_below else ABOVE_LOW]
    else:
        coordinates = [LOGIT] if form.ends[1].op is CONSTANT else [ABOVE_LOW, LOGIT]
    return [form, *[_Change(form, each).form() for each in coordinates]]


class _Change:
    def __init__(self, form: Form, coordinate: str) -> None:
        self.old, self.coordinate, (low, high) = form, coordinate, form.ends
        self.slacks = [np.finfo(float).max - abs({ABOVE_LOW: low, BELOW_HIGH: high}.get(coordinate, high - low))]
        #: For each end that moves to infinity, x minus that end.
        self.offsets = {low: _DISTANCE} if coordinate == ABOVE_LOW else {high: -_DISTANCE}
        self.log_jacobian = _S
        if coordinate == LOGIT:
            below, above = -op.logaddexp(0.0, -_S), -op.logaddexp(0.0, _S)
            self.offsets = {low: (high - low) * op.exp(below), high: (low - high) * op.exp(above)}
            self.log_jacobian = below + above

    def form(self) -> Form:
        low, high = self.old.ends
        smooth, support = (
            transform(_in_s(self._moved(each)), self._gather) for each in (self.old.smooth, self.old.support)
        )
        terms = sums.collect(smooth + self.log_jacobian, _S)
        finite = *self.old.finite, *conditions.finite_parts(terms.pop(ONE, ZERO), [low, high, support])
        ends = -_INFINITY, _INFINITY if self.coordinate == LOGIT else op.log(high - low)
        slacks = *[_in_s(self._moved(each)) for each in self.old.slacks], *self.slacks
        x, name = substitute(self.old.x, {self.old.t: self._position()}), self.coordinate.format(self.old.name)
        return Form(_S, x, ends, terms, support, slacks, finite, self.old.placing, self._far_slope(), True, name)

    def _position(self) -> Node:
        """The old variable at s, measured from the nearer end."""
        low, high = self.old.ends
        if self.coordinate != LOGIT:
            return low + op.exp(_S) if self.coordinate == ABOVE_LOW else high - op.exp(_S)
        distance = (high - low) * op.logistic(-abs(_S))
        return op.where(op.positive(_S), high - distance, low + distance)

    def _far_slope(self) -> Node | None:
        if self.coordinate == LOGIT:
            return None
        in_distance = self._moved(self.old.smooth)
        return _in_s(slopes.against_log(in_distance, _DISTANCE)) + 1

    def _moved(self, root: Node) -> Node:
        """Replace x. A sum that is zero at an end becomes a multiple of the distance from it, so nothing cancels."""
        x, (end, offset) = self.old.t, next(iter(self.offsets.items()))
        new = {x: end + offset}
        for node in walk([root], skip=new) if root is not x else ():
            if node.op is op.add and (anchored := self._anchored(node)):
                new[node] = anchored
            elif node.op is op.log1p and (anchored := self._anchored(1 + node.args[0])):
                new[node] = op.log_size(anchored)
            else:
                new[node] = node.with_args(*[new[arg] for arg in node.args])
        return new[root]

    def _anchored(self, total: Node) -> Node | None:
        """A line or a parabola, as a product over its zeros, if those are ends of the domain."""
        x = self.old.t
        terms = sums.collect(total, x, cancel=True) if total.rows == 1 else {}
        leading = x**2 if x**2 in terms else x
        if leading not in terms or not terms.keys() <= {ONE, x, leading}:
            return None
        zeros = [offset for end, offset in self.offsets.items() if sums.vanishes_at(total, x, end)]
        return reduce(op.multiply, zeros, terms[leading]) if len(zeros) == (1 if leading is x else 2) else None

    def _gather(self, node: Node) -> Node:
        """Keep products and powers of exponentials in the form ``c * exp(w)``, and take their logarithms."""
        parts = [_exponential(arg) for arg in node.args]
        if not parts or sums.is_free(node, _S):
            return node
        if node.op in (op.log, op.log_size, op.log1p) and (logarithm := self._log_of_sum(node)):
            return logarithm
        if parts[0] is None:
            return node
        scale, exponent = parts[0]
        if node.op in (op.multiply, op.divide) and parts[1]:
            other = parts[1][1] if node.op is op.multiply else -parts[1][1]
            return node.op(scale, parts[1][0]) * op.exp(sums.tidy(exponent + other))
        if node.op is op.negative:
            return -scale * op.exp(exponent)
        if node.op is op.power:
            return node.with_args(scale) * op.exp(sums.tidy(node.payload * exponent))
        if node.op is op.raised and sums.is_free(node.args[1], _S):
            return op.exp(node.args[1] * self._log(scale, exponent))
        if node.op in (op.log, op.log_size):
            return exponent + op.log_size(scale)
        return node.op(scale) if node.op in (op.positive, op.zero) else node

    def _log_of_sum(self, node: Node) -> Node | None:
        """``log(a + b * exp(w))``, if a and b are positive for positive parameters."""
        total = 1 + node.args[0] if node.op is op.log1p else node.args[0]
        parts = [_exponential(arg) for arg in total.args] if total.op is op.add else [None]
        known = [part for part in parts if part and usually_positive(part[0])]
        return op.logaddexp(*[self._log(*part) for part in known]) if len(known) == len(parts) else None

    def _log(self, scale: Node, exponent: Node) -> Node:
        self.slacks.append(-op.greatest(-scale))
        return exponent + op.log(scale)


def _in_s(root: Node) -> Node:
    return substitute(root, {_DISTANCE: op.exp(_S)})


def _exponential(node: Node) -> tuple[Node, Node] | None:
    """The c, free of s, and the w in ``c * exp(w)``."""
    if sums.is_free(node, _S):
        return node, ZERO
    terms = sums.collect(node, _S)
    basis, scale = next(iter(terms.items()), (ONE, ONE))
    return (scale, basis.args[0]) if len(terms) == 1 and basis.op is op.exp else None
