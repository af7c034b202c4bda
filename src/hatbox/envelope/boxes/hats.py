"""From a Taylor model to a hat and a squeeze on each box, and to the cut that would most improve them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds.taylor.model import TaylorModel
from hatbox.bounds.taylor.sweep import Expansion
from hatbox.envelope.boxes import cuts, tilts
from hatbox.envelope.boxes.constraints import tilted
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval

# The draws from an infinite side end where its hat has fallen this far, to within exp(-_DEPTH) of its mass.
_DEPTH = 64.0
# A box that reaches out of the float range counts for this much more, in the logarithm, until it is negligible.
_URGENCY = 28.0
# A plane that may lie this far above the function says little about where to cut.
_LOST = 30.0
# The width of a box around a pole that is left out, and how much its mass may exceed its volume times its value.
_SPECK, _POLE_MARGIN = 2.0**-80, 5.0


class Landscape(Protocol):
    """A log-density in the coordinates z of the boxes."""

    #: The logarithm of a width in z that spans all the floats.
    log_span: float
    #: Expressions that are not negative wherever there is mass.
    margins: Sequence[TaylorModel]
    #: Whether its bounds are proven, so that a box can keep those of its parent.
    is_rigorous: bool

    def expand(self, boxes: Interval, points: Floats) -> Expansion: ...

    def enclose(self, boxes: Interval) -> Floats:
        """Its range, at the points that the output type can hold."""

    def overflows(self, boxes: Interval) -> Bools:
        """Which boxes may hold points that the output type cannot."""


class Boxes(NamedTuple):
    """Boxes and what is known of the log-density on them. The last axis of each field runs over the boxes.

    The hat is the plane with `slope` that reaches `peak` at the highest corner. The squeeze lies below it by
    ``gap + sag @ (z - point)**2``.
    """

    edges: Floats  # (2, d, boxes)
    point: Floats  # (d, boxes)
    slope: Floats
    sag: Floats
    peak: Floats  # (boxes,)
    gap: Floats
    log_mass: Floats  # under the hat, within the float range
    log_squeezed: Floats
    log_beyond: Floats  # under the hat, beyond the float range
    # The rest only guide refinement.
    value: Floats  # at the point
    gradient: Floats  # with `curvature`, a bell that suggests where to expand the parts of a box
    curvature: Floats
    log_priority: Floats  # a guess at the mass between the hat and the density
    axis: Floats
    cut: Floats  # NaN if floats leave no room

    def take(self, index: Ints | slice) -> "Boxes":
        return Boxes(*[field[..., index] for field in self])

    @property
    def size(self) -> int:
        return len(self.peak)

    @property
    def corner(self) -> Floats:
        return tilts.high_corner(self.edges[0], self.edges[1], self.slope)

    @property
    def is_drawn(self) -> Bools:
        """Nothing can be drawn from a hat that is level along an infinite side, or from the speck around a pole."""
        return ~_is_open(self.edges, self.slope) & (self.peak < np.inf)


class _Hat(NamedTuple):
    slope: Floats
    peak: Floats
    log_mass: Floats

    def or_lighter(self, other: "_Hat") -> "_Hat":
        lighter = other.log_mass < self.log_mass
        return _Hat(*[np.where(lighter, new, old) for new, old in zip(other, self, strict=True)])


def assess(land: Landscape, edges: Floats, point: Floats, parents: Boxes | None, log_negligible: float) -> Boxes:
    """Bound new boxes, by the best of their Taylor model, their plain range, and their parent's hat."""
    model = land.expand(edges, point)
    guide = model
    for margin in land.margins if (model.range[0] == -np.inf).any() else ():
        guide = tilted(guide, margin.expand(edges, point), edges, point)
    hat = plane = _hat(land, edges, *_plane(guide, edges, point))
    level = np.zeros_like(point)
    hat = hat.or_lighter(_hat(land, edges, level, model.range[1]))
    if parents is not None and land.is_rigorous:
        hat = hat.or_lighter(_hat(land, edges, parents.slope, _inherited_peak(parents, edges)))
    doubt = np.maximum(model.slack.sum(axis=0), _above(plane, edges, point, model.value))
    if (lost := np.flatnonzero(~(doubt < _LOST) & (hat.log_mass > log_negligible) & land.is_rigorous)).size:
        model.range[:, lost] = iv.meet(model.range[:, lost], land.enclose(edges[..., lost]))
        hat = hat.or_lighter(_hat(land, edges, level, model.range[1]))
        is_level = (hat.log_mass != plane.log_mass) | (hat.log_mass == np.inf) | ~hat.slope.any(axis=0)
        lost = lost[is_level[lost] & (hat.log_mass[lost] > log_negligible)]

    corner = tilts.high_corner(edges[0], edges[1], hat.slope)
    mean, deviation = tilts.moments(edges[1] - edges[0], np.abs(hat.slope))
    mean = np.where(corner == edges[0], corner + mean, corner - mean)
    squares = np.fmin((mean - point) ** 2 + deviation**2, 1e300)
    gap, sag = _squeeze(model, edges, point, hat, corner, squares)
    # By Jensen's inequality. The factor covers the error in the moments.
    loss = gap + (sag * squares).sum(axis=0) * (1 + 1e-6)
    log_beyond = _beyond(land, edges, hat, corner)
    if (poles := np.flatnonzero((hat.peak == np.inf) & is_speck(edges))).size:
        # Floats resolve no more of a pole at a single point. Its mass is estimated, and nothing is drawn from there.
        guess = _hat(land, edges, level, model.value + _POLE_MARGIN).log_mass
        hat.log_mass[poles] = log_beyond[poles] = guess[poles]

    scores = np.fmin(guide.curvature * squares / 2, 1e300) + model.slack
    settled = (hat.log_mass == plane.log_mass) & (np.abs(mean - point) < 2 * deviation) & (2 * model.slack < scores)
    guess = np.fmin(np.fmax(scores.sum(axis=0), _above(hat, edges, point, model.value)) + np.fmin(loss, 1.0) / 8, loss)
    log_excess = np.fmin(hat.log_mass + np.log(-np.expm1(-guess)), hat.log_mass)
    if lost.size:
        scores[:, lost] = _guilt(land, edges[..., lost], point[:, lost], model.range[1, lost], scores[:, lost])
    places = np.where(settled, point, cuts.middle(*edges))
    # A pole most often lies at zero, which even places would approach too slowly.
    places = np.where((hat.peak == np.inf) & (edges == 0).any(axis=0) & (np.abs(places) < 0.1), places / 8, places)
    axis, cut = _best_cut(edges, places, scores, deviation)
    log_priority = np.maximum(log_excess, log_beyond + _URGENCY)
    log_squeezed = np.where(loss < 1e3, hat.log_mass - loss, -np.inf)
    return Boxes(
        edges, point, hat.slope, sag, hat.peak, gap, hat.log_mass, log_squeezed, log_beyond,
        model.value, guide.slopes[1], guide.curvature, log_priority, axis, cut,
    )  # fmt: skip


def _above(hat: _Hat, edges: Floats, point: Floats, value: Floats) -> Floats:
    """How far the hat lies above the function at the point. Nearby, -inf is more likely an edge than an overflow."""
    height = hat.peak + (hat.slope * (point - tilts.high_corner(edges[0], edges[1], hat.slope))).sum(axis=0)
    at_edge = (value == -np.inf) & (np.abs(point).max(axis=0) < 1e9) & (hat.log_mass < np.inf)
    return np.where(at_edge, 0.7, height - value)


def is_speck(edges: Floats, times: float = 1.0) -> Bools:
    found: Bools = (edges[1] - edges[0] <= times * (_SPECK + 1e-14 * np.abs(edges).min(axis=0))).all(axis=0)
    return found


def _is_open(edges: Floats, slope: Floats) -> Bools:
    found: Bools = ((edges[1] - edges[0] == np.inf) & (slope == 0)).any(axis=0)
    return found


def _exactly(x: Floats) -> Interval:
    return np.array([x, x]).reshape(2, -1, x.shape[-1])


def _dot(a: Interval, b: Interval) -> Interval:
    return iv.total(iv.multiply(a, b))


def _hat(land: Landscape, edges: Floats, slope: Floats, peak: Floats) -> _Hat:
    lengths = np.minimum(tilts.log_length(edges[1] - edges[0], np.abs(slope)), np.where(slope, np.inf, land.log_span))
    log_mass = np.where(np.isinf(peak), peak, peak + lengths.sum(axis=0))
    return _Hat(slope, peak, np.where(log_mass == log_mass, log_mass, np.inf))


def _plane(model: Expansion, edges: Floats, point: Floats) -> tuple[Floats, Floats]:
    """Pick slopes from their enclosures, in such a way that the difference is bounded on an infinite side."""
    slope = np.where(edges[0] == -np.inf, model.slopes[0], model.slopes[1])
    corner = tilts.high_corner(edges[0], edges[1], slope)
    rounding = _dot(iv.subtract(model.slopes, _exactly(slope)), iv.subtract(edges, _exactly(point)))
    climb = _dot(_exactly(slope), iv.subtract(_exactly(corner), _exactly(point)))
    return slope, iv.add(_exactly(model.offset[1]), iv.add(rounding, climb))[1, 0]


def _inherited_peak(parents: Boxes, edges: Floats) -> Floats:
    old, new = parents.corner, tilts.high_corner(edges[0], edges[1], parents.slope)
    fall = _dot(_exactly(parents.slope), iv.subtract(_exactly(new), _exactly(old)))
    return np.where(parents.peak < np.inf, iv.add(_exactly(parents.peak), fall)[1, 0], np.inf)


def _squeeze(
    model: Expansion, edges: Floats, point: Floats, hat: _Hat, corner: Floats, squares: Floats
) -> tuple[Floats, Floats]:
    """How far below the hat the model's lower bound may lie or, if that is closer, the plain range's."""
    skew, infinite = iv.subtract(_exactly(hat.slope), model.slopes), edges[1] - edges[0] == np.inf
    # On an infinite side, |t| <= 1 + t**2.
    spill = np.where(infinite, np.abs(skew).max(axis=0), 0.0)
    steps = np.where(infinite, [[[-1.0]], [[1.0]]], iv.subtract(edges, _exactly(point)))
    above = iv.add(_dot(skew, steps), _dot(_exactly(hat.slope), iv.subtract(_exactly(point), _exactly(corner))))
    gap = iv.add(iv.subtract(_exactly(hat.peak), _exactly(model.offset[0])), above)[1, 0]
    sag = (model.sag + spill) * (1 + 1e-12)
    level_gap = iv.subtract(_exactly(hat.peak), _exactly(model.range[0]))[1, 0]
    sloped = np.isfinite(model.offset[0]) & (gap + (sag * squares).sum(axis=0) < level_gap)
    usable = np.isfinite(hat.peak) & ~_is_open(edges, hat.slope)
    return np.where(usable, np.maximum(np.where(sloped, gap, level_gap), 0.0), np.inf), np.where(sloped, sag, 0.0)


def _beyond(land: Landscape, edges: Floats, hat: _Hat, corner: Floats) -> Floats:
    depth = _DEPTH / np.abs(hat.slope)
    body = np.array([np.fmax(edges[0], corner - depth), np.fmin(edges[1], corner + depth)])
    trimmed = (body != edges).any(axis=(0, 1))
    share = np.where(land.overflows(body), 0.0, np.where(trimmed, np.log(len(corner)) - _DEPTH, -np.inf))
    return np.where(share > -np.inf, hat.log_mass + share, -np.inf)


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


def _best_cut(edges: Floats, places: Floats, scores: Floats, deviation: Floats) -> tuple[Floats, Floats]:
    """The side to cut and where, or NaN if floats leave no room. Among equal scores, the widest side goes first."""
    rank = np.log(np.clip(scores, 1e-30, 1e100)) + 1e-4 * np.log(np.clip(deviation, 1e-300, 1e300))
    roomy = (edges[0] < places) & (places < edges[1])
    axis = np.argmax(np.where(roomy, rank, -np.inf), axis=0)
    return axis.astype(float), np.where(roomy, places, np.nan)[axis, np.arange(len(axis))]


def halves(parents: Boxes) -> tuple[Floats, Floats, Boxes]:
    """Cut each box. Return the edges of the lower then the upper parts, where to expand them, and their parents."""
    both = parents.take(np.tile(np.arange(parents.size), 2))
    edges = cuts.halves(parents.edges, parents.axis.astype(np.int64), parents.cut)
    return edges, tilts.bell_mean(edges[0], edges[1], both.point, both.gradient, both.curvature), both
