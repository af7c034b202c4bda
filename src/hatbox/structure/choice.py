"""Choosing how to draw from a density of several variables.

Boxes and Gaussians are imported when first needed, so that a script which has no use for them starts sooner.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hatbox.bounds import validity
from hatbox.domain import Domain
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.graph.factors import Block, separate
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import Node, substitute, variable
from hatbox.graph.program import Ranges
from hatbox.graph.quadratic import Quadratic, read_quadratic
from hatbox.plans import Graph, Plan, find_envelope, plan_envelope
from hatbox.progress import Progress
from hatbox.structure.lattice import plan_lattice
from hatbox.structure.product import plan_product
from hatbox.tracing.density import Density

_TEST_POINTS = 12


def plan_joint(density: Density, allow_estimate: bool = False, *, most_boxed: float = math.inf) -> Plan:
    """Split off independent blocks, and give each a table, a Gaussian, a radius, a list of its points, or boxes.

    A continuous block of more than `most_boxed` coordinates is refused at once, unless it is Gaussian.
    """
    domain = density.domain
    if domain.dimension == 1:
        line = plan_envelope(find_envelope(density, allow_estimate), Domain(domain.sides, domain.discrete))
        return plan_product([(line, [(0,)])], domain)
    try:
        root = density.trace()
        with np.errstate(all="ignore"):
            plan = _Piece(root, density.variables, domain, density.log, most_boxed).plan_whole()
        density.verify(root, _some_draws(plan, _TEST_POINTS))
    except UnprovableError:
        if not allow_estimate:
            raise
        from hatbox.structure.boxes import plan_estimated_boxes

        return plan_estimated_boxes(density)
    return plan


class _Piece(NamedTuple):
    """A density, or one of its blocks."""

    root: Node
    variables: Sequence[Node]
    domain: Domain
    is_log: bool
    most_boxed: float

    def ranges(self) -> Ranges:
        return Ranges.over(self.variables, self.domain.sides)

    def plan_whole(self) -> Plan:
        ranges = self.ranges()
        # On the whole space, one linear map serves a Gaussian however many blocks it has.
        quadratic = self._quadratic(ranges) if np.isinf(np.array(self.domain.sides, float)).all() else None
        if quadratic and np.isinf([quadratic.low, quadratic.high]).all() and (plan := self._plan_gaussian(quadratic)):
            return plan
        blocks, presumed = separate(self.root, self.variables, ranges, is_log=self.is_log, presume=True)
        try:
            return self._plan_blocks(blocks)
        except HatboxError:
            if not presumed or len(blocks) == 1:
                raise
        return self._plan_blocks(separate(self.root, self.variables, ranges, is_log=self.is_log, presume=False).blocks)

    def plan_alone(self) -> Plan:
        root, variables, domain, is_log, _ = self
        if domain.dimension == 1:
            return plan_envelope(Graph(root, variables[0], is_log).prove(*domain.sides[0], domain.discrete), domain)
        ranges = self.ranges()
        if domain.discrete:
            return plan_lattice(root, variables, domain, ranges, is_log=is_log)
        quadratic = self._quadratic(ranges)
        return (quadratic and self._plan_gaussian(quadratic)) or self._plan_elliptical() or self._plan_boxes()

    def _quadratic(self, ranges: Ranges) -> Quadratic | None:
        if self.domain.discrete or validity.open_conditions(self.root, ranges, is_log=self.is_log):
            return None
        return read_quadratic(log_form(self.root, ranges, is_log=self.is_log), self.variables, self.domain.sides)

    def _plan_gaussian(self, quadratic: Quadratic) -> Plan | None:
        from hatbox.structure.gaussians.plans import best_of, plan_gaussian

        plan = plan_gaussian(quadratic, self.domain)
        return plan and best_of(plan, self._plan_boxes)

    def _plan_elliptical(self) -> Plan | None:
        from hatbox.structure.gaussians.elliptical import plan_elliptical

        # In two dimensions boxes are as quick, and a GPU can draw from them.
        if not 3 <= self.domain.dimension <= self.most_boxed:
            return None
        return plan_elliptical(self.root, self.variables, self.domain, is_log=self.is_log)

    def _plan_boxes(self) -> Plan:
        from hatbox.structure.boxes import plan_boxes

        if self.domain.dimension > self.most_boxed:
            raise EnvelopeError(f"The density ties {self.domain.dimension} coordinates together.")
        return plan_boxes(self.root, self.variables, self.domain, is_log=self.is_log)

    def _plan_blocks(self, blocks: list[Block]) -> Plan:
        if len(blocks) == 1:
            return self.plan_alone()
        copies: dict[_Piece, list[tuple[int, ...]]] = defaultdict(list)
        for block in blocks:
            copies[self._renamed(block)].append(block.coordinates)
        outcomes: list[_Outcome] = []
        with Progress(len(copies), "factors") as progress:
            for piece, places in copies.items():
                outcomes.append(_Outcome.of(piece, places))
                if outcomes[-1].plan is None and self.is_log:
                    break
                progress.update(len(outcomes))
        flips = sum(len(each.places) for each in outcomes if each.plan and each.negated)
        for outcome in outcomes:
            if outcome.plan is None:
                raise outcome.refusal(flips % 2 == 1)
        plan = plan_product([(each.plan, each.places) for each in outcomes if each.plan], self.domain)
        if flips % 2:
            raise validity.negative_at(f"x = {tuple(_some_draws(plan, 1)[0].tolist())}")
        return plan

    def _renamed(self, block: Block) -> "_Piece":
        """A block in variables of its own, so that identical blocks are equal."""
        size = len(block.coordinates)
        names = tuple(variable(f"x{i}" if size > 1 else "x") for i in range(size))
        root = substitute(
            block.root, {self.variables[k]: name for k, name in zip(block.coordinates, names, strict=True)}
        )
        sides = tuple(self.domain.sides[k] for k in block.coordinates)
        domain = Domain(sides, self.domain.discrete, (size,) if size > 1 else ())
        return self._replace(root=root, variables=names, domain=domain)


class _Outcome(NamedTuple):
    """The plan for a factor or, if that is nowhere positive, for its negative; or why each was refused."""

    places: list[tuple[int, ...]]
    plan: Plan | None
    negated: bool
    errors: list[HatboxError]

    @classmethod
    def of(cls, piece: _Piece, places: list[tuple[int, ...]]) -> "_Outcome":
        errors = []
        for negated in False, True:
            try:
                return cls(places, (piece._replace(root=-piece.root) if negated else piece).plan_alone(), negated, [])
            except HatboxError as error:
                errors.append(error)
            if piece.is_log or piece.ranges().never_negative(piece.root):
                break
        return cls(places, None, False, errors)

    def refusal(self, others_are_negative: bool) -> HatboxError:
        error = self.errors[-1 if others_are_negative else 0]
        names = ", ".join(f"x[{k}]" for k in self.places[0])
        return type(error)(f"{error} (This concerns the factor in {names} alone, which is what x stands for.)")


def _some_draws(plan: Plan, count: int) -> NDArray[Any]:
    draws = np.empty((count, *plan.source.event_shape), plan.source.dtype)
    plan.source.fill(0, 0, draws)
    return draws
