"""A chart maps its coordinates y to the user's x, and holds the log-density in terms of y."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Bools, Floats
from hatbox.envelope.boxes.formulas.forms import taylor_form
from hatbox.graph.nodes import Node, substitute
from hatbox.graph.program import Ranges
from hatbox.intervals.rounding import LARGEST

# A stretched side ends here, or where x overflows.
DEEPEST, LOG_LARGEST = 2.0**16, float(np.log(LARGEST))
# The mass beyond this much of a stretched side stands in for the mass beyond its end.
_LAST_PART = 0.95


class Chart(NamedTuple):
    """A log-density of `variables`, which lie within `limits`, and the user's coordinates in terms of them."""

    root: Node
    variables: tuple[Node, ...]
    limits: Floats  # (2, d)
    outputs: tuple[Node, ...]
    #: Whether the finite limits are the chart's own, and leave out the far ends of the domain.
    is_stretched: bool = False
    #: A bound on the logarithm of the mass that `confinement` has left outside the limits.
    log_outside: float = -np.inf
    #: The limits before that.
    unconfined: Floats | None = None

    @classmethod
    def plain(cls, root: Node, variables: Sequence[Node], limits: Floats, *, is_log: bool) -> "Chart":
        form = taylor_form(root, variables, Ranges.over(variables, limits.T), is_log=is_log)
        return cls(form, tuple(variables), limits, tuple(variables))

    @property
    def is_plain(self) -> bool:
        return self.outputs == self.variables

    @property
    def is_confined(self) -> bool:
        return bool(np.isfinite(self.limits).all() and np.isinf(self.brink).all())

    @property
    def full_limits(self) -> Floats:
        return self.limits if self.unconfined is None else self.unconfined

    @property
    def brink(self) -> Floats:
        """The mass outside these limits counts as beyond the floats."""
        return np.where(self.is_cut_short(self.limits), self.limits * _LAST_PART, [[-np.inf], [np.inf]])

    def is_cut_short(self, limits: Floats) -> Bools:
        """Which of these limits are where a stretched side is made to end."""
        return np.isin(limits, [-DEEPEST, DEEPEST, LOG_LARGEST]) & self.is_stretched

    def changed(self, new: Mapping[Node, Node], log_jacobian: Node, limits: Floats) -> "Chart":
        """The chart in which some nodes, the variables among them, are the `new` expressions."""
        root = substitute(self.root, new) + log_jacobian
        chart = Chart.plain(root, self.variables, limits, is_log=True)
        return chart._replace(outputs=tuple(substitute(x, new) for x in self.outputs), is_stretched=self.is_stretched)
