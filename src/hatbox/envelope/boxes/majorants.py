"""A second formula for a log-density, too rough to draw under, whose range on a far box shows that it is low.

In the logarithms of scales, terms grow like exponentials, and those that grow alike may nearly cancel along a diagonal
that no boxes could follow. The likelihood of a gamma law's shape a and rate b is ``a * log(b) - gammaln(a) + ...``, and
by Stirling's formula that is a times a function of b / a alone. One search along that ratio bounds it for all a.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import TypeAlias

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.taylor.affine import affine_forms
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.envelope.boxes.charts import Chart
from hatbox.envelope.boxes.terms import collected, joined, terms_of
from hatbox.graph import operations as op
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import Node, constant, transform, walk
from hatbox.graph.program import Ranges
from hatbox.graph.special.gamma import polygamma
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.rounding import LARGEST

Rates: TypeAlias = tuple[float, ...]
#: The sum of ``coefficient * exp(rates @ variables)``.
Series: TypeAlias = dict[Rates, Node]

_MOST_TERMS, _DEEPEST = 12, 4
_PIECES, _MOST_CELLS, _MOST_ROUNDS = 16, 2000, 8


def majorant(chart: Chart, mode: Floats) -> Node:
    """A graph whose enclosures hold the log-density. Its values in floats mean nothing."""
    expander = _Expander(chart, mode)
    root = expander.node_of(expander.expand(chart.root))
    return transform(log_form(root, expander.ranges, is_log=True), _with_small_sizes)


def _with_small_sizes(node: Node) -> Node:
    """``log(1 + exp(t))`` lies between ``logistic(t)`` and ``exp(t)``, which tells its size where it underflows."""
    if node.op is not op.logaddexp or not node.args[0].is_constant(0):
        return node
    return op.with_magnitude(node, op.between(-op.logaddexp(0.0, -node.args[1]), node.args[1]))


class _Expander:
    def __init__(self, chart: Chart, mode: Floats) -> None:
        d = len(mode)
        self.variables, self.mode, self.level = chart.variables, mode, (0.0,) * d
        self.ranges = Ranges.over(chart.variables, chart.limits.T)
        self.forms = affine_forms(walk([chart.root]), chart.variables, np.eye(d, d + 1))

    def node_of(self, series: Series) -> Node:
        return joined((1.0, collected(each) * op.exp(self._exponent(rates))) for rates, each in series.items())

    def expand(self, total: Node, depth: int = 0) -> Series:
        if total.rows > 1 or depth > _DEEPEST:
            return {self.level: total}
        terms = terms_of(total)
        parts = [(rates, scale * each) for scale, term in terms for rates, each in self._term(term, depth + 1).items()]
        series = _gathered(parts)
        return self._capped(series) if len(series) <= _MOST_TERMS else {self.level: total}

    def _term(self, node: Node, depth: int) -> Series:
        form = self.forms.get(node.args[0]) if node.op in (op.exp, op.expm1) else None
        if form is not None and iv.is_point(form).all() and abs(form[0, 0, -1]) < 100:
            grown = (tuple(form[0, 0, :-1].tolist()), op.exp(form[0, 0, -1]))
            return _gathered([grown, (self.level, constant(-1.0))] if node.op is op.expm1 else [grown])
        if node.op is op.multiply:
            pairs = itertools.product(*[self.expand(arg, depth).items() for arg in node.args])
            return _gathered((tuple(np.add(p, q).tolist()), a * b) for (p, a), (q, b) in pairs)
        if node.op is op.power and node.payload == -1 and len(base := self.expand(node.args[0], depth)) == 1:
            return {tuple(-rate for rate in rates): each**-1.0 for rates, each in base.items()}
        if node.op is polygamma and node.payload == -1:
            argument = self.expand(node.args[0], depth)
            if set(argument) != {self.level} and all(map(self.ranges.never_negative, argument.values())):
                return self._stirling(argument)
        return {self.level: node}

    def _stirling(self, x: Series) -> Series:
        """``gammaln(x) = x * (log(x) - 1) - log(x / 2 / pi) / 2 + rest``, where ``0 < rest < log(1 + 1 / x) / 2``."""
        logs = {rates: self._exponent(rates) + op.log(each) for rates, each in x.items()}
        log_x = reduce(op.logaddexp, logs.values())
        rest = (np.log(2 * np.pi) - log_x + op.somewhere(op.logaddexp(0.0, -log_x))) / 2
        # Against each part of x, its logarithm is that of the part plus a function of ratios.
        ratios = {rates: reduce(op.logaddexp, [collected(each - logs[rates]) for each in logs.values()]) for rates in x}
        return _gathered([(self.level, rest), *[(rates, x[rates] * (logs[rates] + ratios[rates] - 1)) for rates in x]])

    def _capped(self, series: Series) -> Series:
        """Replace terms whose rates lie on a line, and whose signs differ, by a bound of one sign."""
        for first, last in itertools.combinations([rates for rates in series if rates != self.level], 2):
            line = {rates: series[rates] for rates in series if _lies_between(rates, first, last)}
            signs = np.sign([self.ranges[collected(each)] for each in line.values()])
            if self.level in line or signs.min() * signs.max() >= 0:
                continue
            # Both ends are 1 at the mode, so that the units of the data do not matter.
            ends = [self._exponent(rates) - float(np.dot(rates, self.mode)) for rates in (first, last)]
            shares = {
                rates: op.exp(-op.logaddexp(*[collected(end - self._exponent(rates)) for end in ends]))
                for rates in line
            }
            ratio = joined((1.0, collected(each) * shares[rates]) for rates, each in line.items())
            for sign in 1.0, -1.0:
                if (cap := self._negative_ceiling(sign * ratio, np.subtract(last, first))) is not None:
                    beyond = sign * op.between(-np.inf, cap * (op.exp(ends[0]) + op.exp(ends[1])))
                    bound = op.either(self.node_of(line), beyond)
                    others = [each for each in series.items() if each[0] not in line]
                    return self._capped(_gathered([*others, (self.level, bound)]))
        return series

    def _negative_ceiling(self, root: Node, direction: Floats) -> float | None:
        """A negative bound on all of space, if cuts across ``direction @ variables`` alone can find one."""
        d, k = len(direction), int(np.argmax(np.abs(direction)))
        placement = np.eye(d, d + 1)
        placement[k] = np.append(-direction, direction @ self.mode) / direction[k]
        placement[k, k] = 1.0
        model = TaylorModel(root, self.variables, placement)

        def ceilings(low: Floats, high: Floats) -> Floats:
            boxes = np.tile(iv.ENTIRE, (1, d, low.size))
            boxes[:, k] = np.clip(np.sinh(np.sinh([low.ravel(), high.ravel()])), -LARGEST, LARGEST)
            found: Floats = model.enclose(boxes)[1]
            return found

        far = np.arcsinh(np.arcsinh(LARGEST)) + 0.01
        cells, cap = np.array([[-far], [far]]), -np.inf
        for _ in range(_MOST_ROUNDS):
            ticks = np.linspace(*cells, _PIECES + 1)
            cells = np.array([ticks[:-1].ravel(), ticks[1:].ravel()])
            if not (cap := max(cap, ceilings(ticks, ticks).max() / 2)) < 0:
                break
            cells = cells[:, ~(ceilings(*cells) <= cap)]
            if not 0 < cells.shape[1] < _MOST_CELLS:
                break
        return None if cells.size else float(cap)

    def _exponent(self, rates: Rates) -> Node:
        return joined(zip(rates, self.variables, strict=True))


def _gathered(parts: Iterable[tuple[Rates, Node]]) -> Series:
    series: Series = defaultdict(lambda: constant(0.0))
    for rates, coefficient in parts:
        series[rates] += coefficient
    return dict(series)


def _lies_between(rates: Rates, first: Rates, last: Rates) -> bool:
    before, after = np.subtract(rates, first), np.subtract(last, rates)
    return bool(np.isclose(before @ after, np.linalg.norm(before) * np.linalg.norm(after)))
