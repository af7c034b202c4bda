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
from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.envelope.boxes.charts.pruning import negative_ceiling
from hatbox.envelope.boxes.formulas.terms import collected, joined, terms_of
from hatbox.graph import operations as op
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import Node, constant, substitute, transform, walk
from hatbox.graph.program import Ranges
from hatbox.graph.special.gamma import polygamma
from hatbox.intervals import arithmetic as iv

Rates: TypeAlias = tuple[float, ...]
#: The sum of ``coefficient * exp(rates @ variables)``.
Series: TypeAlias = dict[Rates, Node]

_MOST_TERMS, _DEEPEST = 12, 4


def majorant(chart: Chart, mode: Floats) -> Node | None:
    """A graph whose enclosures hold the log-density, if one has anything to add. Its values in floats mean nothing."""
    expander = _Expander(chart, mode)
    root = expander.node_of(expander.expand(chart.root))
    root = transform(log_form(root, expander.ranges, is_log=True), _with_small_sizes)
    return root if any(node.op in (op.between, op.somewhere) for node in walk([root])) else None


def _with_small_sizes(node: Node) -> Node:
    """``log(1 + exp(t))`` lies between ``logistic(t)`` and ``exp(t)``, which tells its size where it underflows."""
    if node.op is not op.logaddexp or node.rows > 1 or not node.args[0].is_constant(0):
        return node
    return op.with_magnitude(node, op.between(-op.logaddexp(0.0, -node.args[1]), node.args[1]))


class _Expander:
    def __init__(self, chart: Chart, mode: Floats) -> None:
        d = len(mode)
        self.variables, self.limits, self.mode, self.level = chart.variables, chart.limits, mode, (0.0,) * d
        self.ranges = Ranges.over(chart.variables, chart.limits.T)
        self.forms = affine_forms(walk([chart.root]), chart.variables, np.eye(d, d + 1))

    def node_of(self, series: Series) -> Node:
        return joined((1.0, collected(each) * op.exp(self._exponent(rates))) for rates, each in series.items())

    def expand(self, total: Node, depth: int = 0) -> Series:
        if depth > _DEEPEST:
            return {self.level: total}
        terms = terms_of(total)
        parts = [(rates, scale * each) for scale, term in terms for rates, each in self._term(term, depth + 1).items()]
        series = _gathered(parts)
        if len(series) > _MOST_TERMS:
            return {self.level: total}
        return self._capped(series) if total.rows == 1 else series

    def _term(self, node: Node, depth: int) -> Series:
        form = self.forms.get(node.args[0]) if node.op in (op.exp, op.expm1) else None
        if form is not None and node.rows == 1 and iv.is_point(form).all() and abs(form[0, 0, -1]) < 100:
            grown = (tuple(form[0, 0, :-1].tolist()), op.exp(form[0, 0, -1]))
            return _gathered([grown, (self.level, constant(-1.0))] if node.op is op.expm1 else [grown])
        if node.op is op.multiply:
            pairs = itertools.product(*[self.expand(arg, depth).items() for arg in node.args])
            return _gathered((tuple(np.add(p, q).tolist()), a * b) for (p, a), (q, b) in pairs)
        if node.op is op.total:
            terms = self.expand(node.args[0], depth).items()
            return {rates: op.total(each) * (node.args[0].rows / each.rows) for rates, each in terms}
        if node.op is op.power and node.payload == -1 and len(base := self.expand(node.args[0], depth)) == 1:
            return {tuple(-rate for rate in rates): each**-1.0 for rates, each in base.items()}
        if node.op is polygamma and node.rows == 1 and node.payload == -1:
            argument = self.expand(node.args[0], depth)
            if set(argument) != {self.level} and all(map(self.ranges.never_negative, argument.values())):
                return self._stirling(argument)
        return {self.level: node}

    def _stirling(self, x: Series) -> Series:
        """``gammaln(x) = x * (log(x) - 1) - log(x / 2 / pi) / 2 + rest``, where ``0 < rest < log(1 + 1 / x) / 2``."""
        logs = {rates: self._exponent(rates) + op.log(each) for rates, each in x.items()}
        log_x = _log_sum(logs.values())
        rest = (np.log(2 * np.pi) - log_x + op.somewhere(op.logaddexp(0.0, -log_x))) / 2
        # Against each part of x, its logarithm is that of the part plus a function of ratios.
        ratios = {rates: _log_sum(each - logs[rates] for each in logs.values()) for rates in x}
        return _gathered([(self.level, rest), *[(rates, x[rates] * (logs[rates] + ratios[rates] - 1)) for rates in x]])

    def _capped(self, series: Series) -> Series:
        """Replace terms that grow alike along some direction, and whose signs differ, by a bound of one sign."""
        series = {rates: collected(each) for rates, each in series.items()}
        slopes = {rates: self._slopes_within(each) for rates, each in series.items()}
        tried = set()
        for lead in [rates for rates in series if rates != self.level]:
            # Along this direction the term grows at unit rate, and its coefficient stays as it is.
            equations = np.vstack([lead, slopes[lead]])
            direction = np.linalg.lstsq(equations, np.eye(len(equations))[0])[0].round(9)
            alike = [rates for rates in series if direction @ rates == 1 and not (slopes[rates] @ direction).any()]
            signs = np.sign([self.ranges[series[rates]] for rates in alike])
            if not alike or signs.min() * signs.max() >= 0 or tuple(alike) in tried:
                continue
            tried.add(tuple(alike))
            if bound := self._bound({rates: series[rates] for rates in alike}, direction):
                others = [each for each in series.items() if each[0] not in alike]
                return self._capped(_gathered([*others, (self.level, bound)]))
        return series

    def _bound(self, series: Series, direction: Floats) -> Node | None:
        """The series, and that it is at most, or at least, a multiple of the sum of its exponentials."""
        # Each exponential is 1 at the mode, so that the units of the data do not matter.
        exponents = [self._exponent(rates) - float(np.dot(rates, self.mode)) for rates in series]
        ratio = joined(
            (1.0, each * op.exp(-_log_sum(exponent - self._exponent(rates) for exponent in exponents)))
            for rates, each in series.items()
        )
        # The ratio is level along the direction, so one slice across it has all its values.
        k = int(np.argmax(np.abs(direction)))
        ratio = substitute(ratio, {self.variables[k]: constant(self.mode[k])})
        shifts = np.abs(direction / direction[k]) * 2 * np.abs(self.limits[:, k]).max()
        limits = self.limits + np.where(direction, shifts, 0.0) * [[-1], [1]]
        used = np.flatnonzero([each in set(walk([ratio])) for each in self.variables])
        variables = [self.variables[i] for i in used]
        for sign in (1.0, -1.0) if variables else ():
            if cap := negative_ceiling(sign * ratio, variables, self.mode[used], limits[:, used]):
                beyond = op.between(-np.inf, cap * joined((1.0, op.exp(each)) for each in exponents))
                return op.either(self.node_of(series), sign * beyond)
        return None

    def _slopes_within(self, root: Node) -> Floats:
        """The slopes of the affine expressions through which a graph depends on the variables."""
        d = len(self.mode)
        forms = affine_forms(walk([root]), self.variables, np.eye(d, d + 1))
        leaves = [root] if root in forms else [arg for node in walk([root], skip=forms) for arg in node.args]
        rows = [end[:, :-1] for node in leaves if node in forms for end in forms[node]]
        return np.vstack([np.empty((0, d)), *rows])

    def _exponent(self, rates: Rates) -> Node:
        return joined(zip(rates, self.variables, strict=True))


def _gathered(parts: Iterable[tuple[Rates, Node]]) -> Series:
    series: Series = defaultdict(lambda: constant(0.0))
    for rates, coefficient in parts:
        series[rates] += coefficient
    return dict(series)


def _log_sum(exponents: Iterable[Node]) -> Node:
    return reduce(op.logaddexp, map(collected, exponents))
