"""Tighter enclosures of sums that cancel, such as an expanded polynomial near its zeros.

Plain intervals overstate such a sum u by the width of the cell times the size of its terms, and log(u) has no bound
on its slope until that is less than u. The mean value theorem, applied to u' and then to u, does far better. It costs
about three times as much, so it is for functions that have already needed many cells.
"""

from collections.abc import Sequence

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.charts import Chart
from hatbox.bounds.lines import Survey
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import Node, substitute, variable, walk
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval

#: A search that has spent this many cells does well to go on with a centred chart.
MANY_CELLS = 4000
_SENSITIVE = (op.log_size, op.log1p, op.power, op.divide)
_MOST_SUMS = 8


def centred(chart: Chart) -> Chart:
    """A chart of the same function that bounds its delicate sums, if it has any, from the middle of each cell."""
    sums = [] if chart.direction else _delicate_sums(chart.programs.up_to(0).roots[0], chart.variable)
    return _CentredChart(chart, sums) if sums else chart


def _delicate_sums(root: Node, x: Node) -> list[Node]:
    """The outermost sums under a logarithm, a power or a division that mention `x` more than once."""
    nodes, mentions = walk([root]), {x: 1}
    for node in nodes:
        mentions.setdefault(node, min(sum(mentions[arg] for arg in node.args) * (1 + node.op.reduces), 2))
    arguments = [node.args[-1] for node in nodes if node.op in _SENSITIVE and node.rows == 1]
    found = [node for node in arguments if node.op in (op.add, op.total) and mentions[node] > 1]
    inner = set(walk([arg for node in found for arg in node.args]))
    return list(dict.fromkeys(node for node in found if node not in inner))[-_MOST_SUMS:]


class _CentredChart(Chart):
    def __init__(self, plain: Chart, sums: list[Node]) -> None:
        super().__init__(plain.root, plain.variable, plain.origin)
        self.programs, self._sums = plain.programs, sums
        self._centred: dict[int, _CentredProgram] = {}

    def survey(self, points: Floats, order: int = 1, wide: bool = False) -> Survey:
        if wide:
            return super().survey(points, order, wide)
        if order not in self._centred:
            self._centred[order] = _CentredProgram(self.programs.up_to(order).roots, self.variable, self._sums)
        throughout = (y[:, 0] for y in self._centred[order].enclose(points[:, None]))
        return Survey(*self._enclose_ends(points, wide), *throughout)


class _CentredProgram:
    """Encloses `roots` as a `Program` does, but bounds each of the `sums`, and its slope, from a cell's middle."""

    def __init__(self, roots: Sequence[Node], x: Node, sums: list[Node]) -> None:
        slopes = [differentiate(each, x) for each in sums]
        self._at_middle = Program([*sums, *slopes], [x])
        self._throughout = Program([*sums, *slopes, *[differentiate(each, x) for each in slopes]], [x])
        inputs = [variable(f"<sum {i}>") for i in range(2 * len(sums))]
        names = {node: name for node, name in zip([*sums, *slopes], inputs, strict=True) if node.args}
        self._outer = Program([substitute(root, names) for root in roots], [x, *inputs])

    def enclose(self, t: Interval) -> list[Interval]:
        middle = iv.point(np.clip(t[0] / 2 + t[1] / 2, t[0], t[1]))
        offset, central, plain = iv.subtract(t, middle), self._at_middle.enclose(middle), self._throughout.enclose(t)
        count = len(central) // 2
        for i in reversed(range(2 * count)):
            usable = np.isfinite(central[i]).all(axis=0) & np.isfinite(plain[i + count]).all(axis=0)
            mean_value = iv.add(central[i], iv.multiply(plain[i + count], offset))
            plain[i] = np.where(usable, iv.meet(plain[i], mean_value), plain[i])
        return self._outer.enclose(t, *plain[: 2 * count])
