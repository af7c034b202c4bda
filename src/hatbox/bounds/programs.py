"""The programs that bound one function of one variable. Most functions need few of them, so each is made on demand."""

from functools import cached_property

from hatbox.bounds.slopes import log_slope
from hatbox.graph import operations as op
from hatbox.graph.derivatives import differentiate
from hatbox.graph.far_field import collect_far_terms
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.nodes import Node, walk
from hatbox.graph.program import Program
from hatbox.graph.sums import hoist_sums


class Programs:
    """The first root of each program is the function, and any others are derivatives."""

    def __init__(self, root: Node, variable: Node) -> None:
        self.root, self.variable = root, variable
        self._plain: dict[int, Program] = {}
        self._wide: dict[Program, Program] = {}

    def up_to(self, order: int) -> Program:
        """The function and its derivatives up to `order`."""
        if order not in self._plain:
            roots = [self.root]
            for _ in range(order):
                roots.append(differentiate(roots[-1], self.variable))
            self._plain[order] = Program([hoist_sums(root) for root in roots], [self.variable])
        return self._plain[order]

    @cached_property
    def log_slope(self) -> Program:
        """The function and its slope against log|t|."""
        t, slope = self.variable, self.up_to(1).roots[1]
        return Program([self.root, op.either(log_slope(self.root, t), t * slope)], [t])

    def widened(self, program: Program) -> Program:
        """One of these programs, prepared for wide intervals."""
        if program not in self._wide:
            roots = self._far_root, *program.roots[1:]
            self._wide[program] = Program([with_magnitudes(root) for root in roots], [self.variable])
        return self._wide[program]

    @cached_property
    def has_one_formula(self) -> bool:
        """Whether enclosures know no better formula than floats do, short of overflow and underflow."""
        return not any(node.op in (op.anchored, op.either) for node in walk([self._far_root]))

    @cached_property
    def _far_root(self) -> Node:
        return collect_far_terms(self.root, self.variable)
