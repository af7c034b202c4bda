"""Plans for densities that depend on the coordinates only through one definite quadratic form.

Such are a multivariate Student's t, a ball, a shell and a triaxial galaxy. In whitened coordinates their direction is
uniform, and their radius r has the density ``r**(d - 1) * f(r)``, which is proven in one dimension.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds import validity
from hatbox.domain import Domain
from hatbox.engine.gaussians.elliptical import EllipticalSource
from hatbox.engine.gaussians.whole import Frame, GaussianSource
from hatbox.errors import HatboxError
from hatbox.graph import operations as op
from hatbox.graph.logarithms import log_form
from hatbox.graph.nodes import CONSTANT, Node, substitute, transform, variable
from hatbox.graph.program import Program, Ranges
from hatbox.graph.quadratic import degrees_of, plain_square, read_quadratic
from hatbox.graph.rewriting import simplify
from hatbox.intervals import arithmetic as iv
from hatbox.plans import Graph, Plan, plan_envelope
from hatbox.structure.gaussians.plans import standard_normal
from hatbox.structure.gaussians.whitening import whiten, whitened

_RADIUS = variable("x")
# The error in the whitened form, and in the radius of a ball that touches the domain's sides, that counts as rounding.
_ROUNDING = 1e-12
_FARTHEST = 1e300


@np.errstate(all="ignore")
def plan_elliptical(root: Node, variables: Sequence[Node], domain: Domain, *, is_log: bool) -> Plan | None:
    """None if the density is of another kind, if the domain cuts into its support, or if its radius is refused."""
    ranges = Ranges.over(variables, [(-np.inf, np.inf)] * len(variables))
    # Cancelling the root of a negative number would hide a NaN.
    root = transform(root, lambda node: square if ranges.never_negative(square := plain_square(node)) else node)
    if (found := _profile(root, variables)) is None:
        return None
    (profile, frame), d, limits = found, len(variables), np.array(domain.sides, float).T
    centre, spread = frame.origin + frame.factor @ frame.slope, np.linalg.norm(frame.factor, axis=1)
    reach = float(((limits - centre) / spread * [[-1], [1]]).min()) * (1 + _ROUNDING)
    if not reach > 0 or (reach < np.inf and not _is_empty_beyond(profile, reach, is_log=is_log)):
        return None
    log_area = math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2) + np.log(frame.factor.diagonal()).sum()
    log_shell = (d - 1.0) * op.log(_RADIUS) + log_area
    shells = Graph(profile + log_shell if is_log else profile * op.exp(log_shell), _RADIUS, is_log)
    try:
        radius = plan_envelope(shells.prove(0.0, reach, False), Domain(((0.0, reach),)))
    except HatboxError:  # boxes can name the point at fault
        return None
    if radius.source.mass_beyond(_FARTHEST / max(spread.max(), 1.0))[1] > _ROUNDING:
        return None
    (least, most), slack = radius.log_normalizer, _ROUNDING * (d + abs(log_area))
    logarithm = Program([log_form(profile, Ranges({_RADIUS: iv.span(0.0, np.inf)}), is_log=is_log)], [_RADIUS])
    return Plan(
        EllipticalSource(GaussianSource(frame, standard_normal().source), radius.source, limits),
        domain,
        "radius and direction",
        "proven",
        (least - slack, most + slack),
        radius.log_hat_mass,
        radius.omitted,
        partial(_log_density, logarithm, frame),
        factors=((radius, 1),),
    )


def _is_empty_beyond(profile: Node, radius: float, *, is_log: bool) -> bool:
    """Whether the density is defined and zero there. An enclosure alone would take ``sqrt(1 - r**2)`` for zero."""
    ranges = Ranges({_RADIUS: iv.span(radius, np.inf)})
    if (ranges[profile] != (-np.inf if is_log else 0.0)).any():
        return False
    conditions = validity.open_conditions(simplify(profile), ranges, is_log=is_log)
    try:
        return all(validity.check(each, _RADIUS, radius, np.inf, False) for each in conditions)
    except HatboxError:
        return False


def _profile(root: Node, variables: Sequence[Node]) -> tuple[Node, Frame] | None:
    """The density as a function of the radius, and the frame in which that is measured."""
    form = _only_form(root)
    quadratic = form and read_quadratic(form, variables, [(-np.inf, np.inf)] * len(variables))
    if form is None or not quadratic:
        return None
    matrix, sign = quadratic.matrix, 1.0 if quadratic.matrix.high[0, 0] < 0 else -1.0
    whitening = whiten(matrix._replace(high=sign * matrix.high, low=sign * matrix.low), np.arange(len(variables)))
    if whitening is None:
        return None
    frame, _ = whitening.centred()
    frame, error = whitening.frame(frame.origin + frame.factor @ frame.slope)  # the profile may be far narrower than 1
    if not error < _ROUNDING * len(variables):
        return None
    # A sum of squares must not dip below zero by the rounding of doubled precision, as its root may be taken.
    height = float(frame.height + frame.slope @ frame.slope / 2)
    if abs(height) < 1e-30 * np.sum(whitened(frame, np.zeros((1, len(variables)))) ** 2):
        height = 0.0
    return substitute(root, {form: sign * height + (-sign / 2) * _RADIUS**2.0}), frame


def _only_form(root: Node) -> Node | None:
    """The polynomial of degree two through which alone the root depends on the variables, if there is one."""
    degrees = degrees_of([root])
    forms = {arg for node in degrees if degrees[node] > 2 for arg in node.args if 0 < degrees[arg] <= 2}
    form, *others = {_without_constants(each) for each in forms} or [root]
    return form if not others and degrees[form] == 2 and form.rows == 1 else None


def _without_constants(node: Node) -> Node:
    """The q of ``a * q + b``."""
    while node.op in (op.add, op.negative, op.multiply, op.divide):
        inner, *others = [arg for arg in node.args if arg.op is not CONSTANT]
        if others:
            break
        node = inner
    return node


def _log_density(logarithm: Program, frame: Frame, points: Floats) -> Floats:
    radii = np.hypot.reduce(whitened(frame, points) - frame.slope[:, None], axis=0)
    values: Floats = logarithm.values(radii)[0][0]
    return values
