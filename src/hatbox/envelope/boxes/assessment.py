"""Bounding new boxes, and finding the cut that would most improve each."""

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.bounds.taylor.sweep import Expansion
from hatbox.envelope.boxes import cuts, sides
from hatbox.envelope.boxes.constraints import tilted_by_margin
from hatbox.envelope.boxes.hats import Hat, hat_of, inherited_peak, log_mass_beyond, plane_of, squeeze_under
from hatbox.envelope.boxes.landscape import Boxes, Landscape, is_speck
from hatbox.intervals import arithmetic as iv

# A box that reaches out of the float range counts for this much more, in the logarithm, until it is negligible.
_URGENCY = 28.0
# A plane that may lie this far above the function says little about where to cut.
_LOST = 30.0
# How much the mass of the speck around a pole may exceed its volume times its value, in the logarithm.
_POLE_MARGIN = 5.0


def assess(land: Landscape, edges: Floats, point: Floats, parents: Boxes | None, log_negligible: float) -> Boxes:
    """Bound new boxes, by the best of their Taylor model, their plain range, and their parent's hat."""
    model = upper = land.expand(edges, point)
    for margin in land.margins if (model.range[0] == -np.inf).any() else ():
        upper = tilted_by_margin(upper, margin.expand(edges, point), edges, point)
    plane = hat_of(land, edges, *plane_of(upper, edges, point))
    hat, lost = _lightest_hat(land, edges, point, model, plane, parents, log_negligible)

    corner = sides.high_corner(edges[0], edges[1], hat.slope)
    mean, deviation = sides.moments(edges[1] - edges[0], np.abs(hat.slope))
    mean = np.where(corner == edges[0], corner + mean, corner - mean)
    squares = np.fmin((mean - point) ** 2 + deviation**2, 1e300)
    gap, sag = squeeze_under(model, edges, point, hat, corner, squares)
    # By Jensen's inequality. The factor covers the error in the moments.
    loss = gap + (sag * squares).sum(axis=0) * (1 + 1e-6)
    log_beyond = log_mass_beyond(land, edges, hat, corner)
    if (poles := np.flatnonzero((hat.peak == np.inf) & is_speck(edges))).size:
        # Their mass is estimated, and nothing is drawn from them.
        guess = hat_of(land, edges, np.zeros_like(point), model.value + _POLE_MARGIN).log_mass
        hat.log_mass[poles] = log_beyond[poles] = guess[poles]
    log_squeezed = np.where(loss < 1e3, hat.log_mass - loss, -np.inf)

    # The rest only guides refinement. Each side scores its share of the hat's height above the function.
    scores = np.fmin(upper.curvature * squares / 2, 1e300) + model.slack
    height = np.fmin(np.fmax(scores.sum(axis=0), _above(hat, edges, point, model.value)) + np.fmin(loss, 1.0) / 8, loss)
    log_excess = np.fmin(hat.log_mass + np.log(-np.expm1(-height)), hat.log_mass)
    is_bell = (hat.log_mass == plane.log_mass) & (np.abs(mean - point) < 2 * deviation) & (2 * model.slack < scores)
    if lost.size:
        scores[:, lost] = _guilt(land, edges[..., lost], point[:, lost], model.range[1, lost], scores[:, lost])
    axis, cut = _best_cut(edges, np.where(is_bell, point, cuts.middle(*edges)), hat, scores, deviation)
    return Boxes(
        edges, point, hat.slope, sag, hat.peak, gap, hat.log_mass, log_squeezed, log_beyond,
        model.value, upper.slopes[1], upper.curvature, np.maximum(log_excess, log_beyond + _URGENCY), axis, cut,
    )  # fmt: skip


def _lightest_hat(
    land: Landscape, edges: Floats, point: Floats, model: Expansion, plane: Hat, parents: Boxes | None,
    log_negligible: float,
) -> tuple[Hat, Ints]:  # fmt: skip
    """Also list the boxes that are lost: they matter, and the model says nothing of where to cut them.

    Where the plane is in doubt, the model's range is tightened in place.
    """
    level = np.zeros_like(point)
    hat = plane.or_lighter(hat_of(land, edges, level, model.range[1]))
    if not land.is_rigorous:
        return hat, np.empty(0, np.int64)
    if parents is not None:
        hat = hat.or_lighter(hat_of(land, edges, parents.slope, inherited_peak(parents, edges)))
    doubt = np.maximum(model.slack.sum(axis=0), _above(plane, edges, point, model.value))
    if (lost := np.flatnonzero(~(doubt < _LOST) & (hat.log_mass > log_negligible))).size:
        model.range[:, lost] = iv.meet(model.range[:, lost], land.enclose(edges[..., lost]))
        hat = hat.or_lighter(hat_of(land, edges, level, model.range[1]))
        is_level = (hat.log_mass != plane.log_mass) | (hat.log_mass == np.inf) | ~hat.slope.any(axis=0)
        lost = lost[is_level[lost] & (hat.log_mass[lost] > log_negligible)]
    return hat, lost


def _above(hat: Hat, edges: Floats, point: Floats, value: Floats) -> Floats:
    """How far the hat lies above the function at the point. Nearby, -inf is more likely an edge than an overflow."""
    height = hat.peak + (hat.slope * (point - sides.high_corner(edges[0], edges[1], hat.slope))).sum(axis=0)
    at_edge = (value == -np.inf) & (np.abs(point).max(axis=0) < 1e9) & (hat.log_mass < np.inf)
    return np.where(at_edge, 0.7, height - value)


def _guilt(land: Landscape, edges: Floats, point: Floats, top: Floats, scores: Floats) -> Floats:
    """Score each side by how much of the plain range's height it causes alone, times the binades that it spans."""
    d, n = point.shape
    alone = np.where(np.eye(d, d + 1, dtype=bool)[:, :, None], edges[:, :, None], point[:, None])
    *tops, base = land.enclose(alone.reshape(2, d, -1))[1].reshape(d + 1, n).clip(-1e300, 1e300)
    guilt = np.nan_to_num((np.array(tops) - base) / (np.minimum(top, 1e300) - base))
    binades = 1 + np.diff(np.arcsinh(np.clip(edges, -1e308, 1e308)), axis=0)[0]
    hint = np.nan_to_num(np.minimum(scores, 1e100) / np.minimum(scores, 1e100).max(axis=0))
    # Where no side does much alone, the range is either close or high through several at once.
    unexplained = np.where(top - base > 3, 0.05 * (guilt.max(axis=0) < 0.5) * (1 + hint), 1e-6 * hint)
    found: Floats = (guilt + unexplained) * binades
    # Where the point has no mass, any side that reaches the support takes all the guilt, however thin it is.
    found = np.where((base == -1e300) & (top > -1e300), (guilt + 0.1) * (binades - 1), found)
    # No side alone reaches a pole at a point, and a box closes in on it only by shrinking along them all.
    width = edges[1] - edges[0]
    at_pole = (top == np.inf) & (guilt.max(axis=0) < 0.5) & (binades.max(axis=0) < 10)
    found[:, at_pole] = (width / width.max(axis=0))[:, at_pole]
    return found


def _best_cut(edges: Floats, places: Floats, hat: Hat, scores: Floats, deviation: Floats) -> tuple[Floats, Floats]:
    """The side to cut and where, or NaN if floats leave no room. Among equal scores, the widest side goes first."""
    # A pole most often lies at zero, which even cuts would approach too slowly.
    places = np.where((hat.peak == np.inf) & (edges == 0).any(axis=0) & (np.abs(places) < 0.1), places / 8, places)
    rank = np.log(np.clip(scores, 1e-30, 1e100)) + 1e-4 * np.log(np.clip(deviation, 1e-300, 1e300))
    roomy = (edges[0] < places) & (places < edges[1])
    axis = np.argmax(np.where(roomy, rank, -np.inf), axis=0)
    return axis.astype(float), np.where(roomy, places, np.nan)[axis, np.arange(len(axis))]


def halves(parents: Boxes) -> tuple[Floats, Floats, Boxes]:
    """Cut each box. Return the edges of the lower then the upper parts, where to expand them, and their parents."""
    both = parents.take(np.tile(np.arange(parents.size), 2))
    edges = cuts.halves(parents.edges, parents.axis.astype(np.int64), parents.cut)
    return edges, sides.bell_mean(edges[0], edges[1], both.point, both.gradient, both.curvature), both
