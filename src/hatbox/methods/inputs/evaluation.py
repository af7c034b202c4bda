"""Evaluating a target at many points, for the methods that need no bounds on it."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats
from hatbox.bounds.validity import negative_at, open_conditions
from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph.logarithms import log_form
from hatbox.graph.program import Program, Ranges
from hatbox.graph.rewriting import simplify
from hatbox.methods.inputs.proposals import Proposal
from hatbox.methods.refusals import place
from hatbox.tracing.density import Density

_TEST_POINTS = 8
_BLACK_BOX_COST = 1000


class LogTarget:
    """log f at points of its domain: by its graph, if that agrees with the function at some `trial` points."""

    def __init__(self, density: Density, trial: NDArray[Any]) -> None:
        self.density, self.domain = density, density.domain
        self._program: Program | None = None
        with suppress(UnprovableError), np.errstate(all="ignore"):
            density.verify(root := density.trace(), trial[self.domain.contains(trial)][:_TEST_POINTS])
            root = simplify(root)
            ranges = Ranges.over(density.variables, self.domain.sides)
            # The log form does not underflow, but it hides a wrong sign.
            slacks = [each.slack for each in open_conditions(root, ranges, is_log=density.log)]
            self._program = Program([log_form(root, ranges, is_log=density.log), *slacks], density.variables)
        #: Roughly the operations of one evaluation.
        self.cost = max(self._program.cost, 1) if self._program else _BLACK_BOX_COST

    def __call__(self, x: Floats) -> Floats:
        if self._program is None:
            return self._by_function(x)
        rows: list[Floats] = [each[0] for each in self._program.values(*x.reshape(len(x), -1).T)]
        y, *slacks = rows
        doubtful: Bools = np.isnan(y)
        for slack in slacks:
            doubtful |= slack < 0
        if doubtful.any():
            y[doubtful] = self._by_function(x[doubtful], y[~doubtful].max(initial=-np.inf))
        return y

    @np.errstate(all="ignore")
    def _by_function(self, x: Floats, log_size: float = -np.inf) -> Floats:
        y = self.density.evaluate(x)
        if self.density.log:
            return y
        if (negative := y < -1e-12 * np.max(y, initial=np.exp(log_size), where=np.isfinite(y))).any():
            raise negative_at(f"x = {place(x[negative][0])}")
        return np.log(np.maximum(y, 0.0))


class LogRatio:
    """log(f / g), by evaluating both."""

    def __init__(self, density: Density, proposal: Proposal) -> None:
        trial = proposal.draw(0, 255)
        self.domain, self.proposal, self.target = density.domain, proposal, LogTarget(density, trial)
        self._middle = np.median(trial, axis=0)

    def __call__(self, x: NDArray[Any]) -> tuple[Floats, int]:
        """The logarithms, which are -inf outside the domain, and the number of points inside."""
        y, inside = np.full(len(x), -np.inf), np.flatnonzero(self.domain.contains(x))
        if len(inside):
            y[inside] = self._inside(x[inside])
        if not self.domain.discrete and (singular := ~(y < np.inf)).any():
            # A single point carries no mass, so step aside from 0/0 or a shared pole.
            y[singular] = self._inside(np.nextafter(x[singular], self._middle))
        if (undefined := np.isnan(y)).any():
            raise HatboxError(
                f"The ratio of target to proposal is undefined (NaN) at x = {place(x[undefined][0])}. "
                "Narrow the domain, or give both densities a value there."
            )
        return y, len(inside)

    @np.errstate(all="ignore")
    def _inside(self, x: NDArray[Any]) -> Floats:
        log_f = self.target(x.astype(float))
        return np.where(log_f == -np.inf, log_f, log_f - self.proposal.log_density(x))
