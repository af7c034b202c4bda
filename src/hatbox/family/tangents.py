"""Adaptive rejection sampling under two tangents, with a fresh hat for each row.

Gilks and Wild, "Adaptive rejection sampling for Gibbs sampling", Applied Statistics 41 (1992). They add a tangent at
each rejected point. Here it replaces one of the two if that shrinks the hat, so that all rows do the same arithmetic.

Intervals first prove that the row's log-density is concave on its whole domain. Every tangent then lies above it. The
search for good points runs in floats and affects only speed; the tangents themselves are enclosed in intervals.
"""

import math
from typing import TypeAlias

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.family import hats, slopes
from hatbox.family import terms as sums
from hatbox.family.forms import Form
from hatbox.family.hats import FALL, FAR, HEIGHT, LOG_NEGLIGIBLE, NOISE, PENDING, RATE, STATE, TOP, UP, cut
from hatbox.family.routines import (
    AGAIN,
    CARRIED,
    DISCRETE,
    FOURTH,
    NO_ROWS,
    POINT,
    SLOPE,
    THIRD,
    VALUE,
    Recipe,
    T,
    load,
    numbered,
    prepare,
    reach,
    sift,
    widened,
)
from hatbox.family.terms import ONE, least
from hatbox.graph import operations as op
from hatbox.graph.compiling.exponentials import exp, log
from hatbox.graph.compiling.loops import WIDTH, run
from hatbox.graph.nodes import Node, constant
from hatbox.intervals.rounding import EPSILON
from hatbox.jit import lean_kernel, step

Four: TypeAlias = tuple[float, float, float, float]

TANGENT, CONCAVITY, GUIDE = range(POINT + 1, POINT + 4)

# What a query carries: the ends of its domain, its mode and the scale there, and the log of its hat's mass.
_FIRST, _LAST, _MODE, _SCALE, _MASS = range(CARRIED, CARRIED + 5)
# Then four numbers for the search in hand, and four for each tangent: a place, the most that the log-density is there,
# and the least and the most that its slope is.
_SEARCH, _LEFT, _RIGHT, _END = numbered(_MASS + 1, AGAIN + 1, 4)

_MOST_STEPS = 200
_MOST_ATTEMPTS = 200
# A new tangent costs as much as a few attempts, so the first rejections try none.
_PATIENCE = 3
# A tangent's slope times its distance from the mode is best at 1. Between these the acceptance has a fixed lower bound.
_FLATTEST, _STEEPEST = 0.3, 3.0


def recipe(form: Form) -> Recipe:
    derivatives = [form.smooth]
    for _ in range(3):
        derivatives.append(slopes.derivative(derivatives[-1], form.t))
    guide = [*derivatives[1:], constant(_is_solvable(derivatives[2], form.t))]
    return Recipe([derivatives[:1], derivatives[:2], [concavity(form)]], [guide])


def _is_solvable(curvature: Node, t: Node) -> bool:
    """Whether it is a constant or an exponential, as that of a normal or a gamma density. One step finds that mode."""
    basis, *others = sums.collect(curvature, t) or [ONE]
    return not others and (basis is ONE or (basis.op is op.exp and sums.linear_slope(basis.args[0], t) is not None))


def concavity(form: Form) -> Node:
    """A slack that is not negative where the log-density is finite and concave."""
    return least([-slopes.second(form.smooth, form.t), *form.varying_slacks, form.support - 1])


@lean_kernel
def draw(code: Ints, work: Floats, stream: int, key: int, start: int, rows: Floats, report: Floats) -> int:
    """Draw for each pending row that is log-concave. Return how many rows are not done."""
    work, loaded = widened(work), NO_ROWS
    for i in range(report.shape[1]):
        if report[STATE, i] == PENDING:
            load(rows, i, start + i, work, loaded)
            loaded += 1
        if loaded == WIDTH or i == report.shape[1] - 1:
            count = concave = _keep_concave(code, work, prepare(code, work, loaded, CARRIED))
            _find_modes(code, work, count)
            for side in range(_LEFT, _END, 4):
                _flank(code, work, count, side)
            for number in range(_MOST_ATTEMPTS):
                if not count:
                    break
                if number > _PATIENCE:
                    _adapt(code, work, count)
                hats.roll(work, count, key, number, stream)
                _choose_pieces(code, work, count)
                count = hats.attempt(code, work, count, _END)
            hats.deliver(code, work, concave, start, report)
            loaded = 0
    return hats.unfinished(report, 0, report.shape[1])


@step
def _get(work: Floats, first: int, j: int) -> Four:
    return work[first, j], work[first + 1, j], work[first + 2, j], work[first + 3, j]


@step
def _put(work: Floats, first: int, j: int, numbers: Four) -> None:
    work[first, j], work[first + 1, j], work[first + 2, j], work[first + 3, j] = numbers


@step
def _keep_concave(code: Ints, work: Floats, count: int) -> int:
    run(code, work, code[CONCAVITY], count)
    for j in range(count):
        work[AGAIN, j] = work[VALUE, j] >= 0
    return sift(work, count, CARRIED)


@step
def _find_modes(code: Ints, work: Floats, count: int) -> None:
    """Find a point near each mode, and guess the scale there."""
    for j in range(count):
        first, last = work[_FIRST, j], work[_LAST, j] = work[T, j], work[T + 1, j]
        work[_MODE, j] = np.nan
        _put(work, _SEARCH, j, (first, last, np.inf, np.inf))
    for steps in range(_MOST_STEPS):
        if not count:
            break
        for j in range(count):
            low, high = work[_SEARCH, j], work[_SEARCH + 1, j]
            work[T, j] = work[_MODE, j] if work[_MODE, j] == work[_MODE, j] else min(max(cut(low, high), low), high)
        run(code, work, code[GUIDE], count)
        for j in range(count):
            guide = work[VALUE, j], work[SLOPE, j], work[THIRD, j], work[FOURTH, j]
            domain, careful = (work[_FIRST, j], work[_LAST, j]), steps >= 6 and steps % 2 == 0
            t, scale, bracket = _approach_mode(work[T, j], guide, _get(work, _SEARCH, j), domain, careful)
            work[_MODE, j], work[_SCALE, j] = t, scale
            work[AGAIN, j] = (scale < 0) & (abs(work[T, j]) < np.inf)
            _put(work, _SEARCH, j, bracket)
        count = sift(work, count, _LEFT)


@step
def _approach_mode(
    t: float, guide: Four, bracket: Four, domain: tuple[float, float], careful: bool
) -> tuple[float, float, Four]:
    """One step towards the mode, which solves ``slope = a + b * exp(k * t)``, or gives NaN if that is not trusted.

    The mode lies between the bracket's `low` and `high`, where the slopes have the sizes `rise` and `fall`. Return the
    next t, the scale if the search is over or else -1, and the next bracket.
    """
    (slope, bend, third, is_solvable), (low, high, rise, fall), (first, last) = guide, bracket, domain
    bend = abs(bend)
    low, high, rise, fall = bracket = (t, high, slope, fall) if slope > 0 else (low, t, rise, -slope)
    move = slope / bend
    growth = -third * move / bend  # the curvature at the solution, over that here, less 1
    shrinkage = log(1 + growth) / growth
    following = min(max(t + move * (shrinkage if (abs(growth) > 1e-3) & (growth > -1) else 1.0), first), last)

    is_there = (slope == 0) | ((slope * slope < 0.1 * bend) & (bend < np.inf)) | (t == (last if slope > 0 else first))
    stays = is_there | ((high - low) * max(rise, fall) < 1)
    inside, is_close = (low < following) & (following < high), (abs(growth) < 0.05) & (slope * slope < 25 * bend)
    lands = inside & (is_close | ((is_solvable > 0) & (growth > -0.999999) & (growth < 1e9)))
    untried = ((following == first) & (rise == np.inf)) | ((following == last) & (fall == np.inf))
    trusted = (inside | untried) & (following != t) & (abs(following) < np.inf) & (not careful)

    root = math.sqrt(bend if is_there else bend * (1 + growth))
    scale = 1 / (abs(slope) + root if is_there else min(rise, fall) if stays else root)
    return t if stays else following if lands | trusted else np.nan, scale if stays | lands else -1.0, bracket


@step
def _flank(code: Ints, work: Floats, count: int, side: int) -> None:
    """Find a tangent on one side of each mode, at most halfway to the end of the domain.

    Both sides are found into _RIGHT, since a loop vectorises only over fixed rows. The first then moves to _LEFT.
    """
    direction, discrete = -1.0 if side == _LEFT else 1.0, code[DISCRETE]
    for j in range(count):
        scale = work[_SCALE, j] if (work[_SCALE, j] > 0) & (work[_SCALE, j] < np.inf) else 1.0
        distance = min(scale, _halfway(work, j, direction))
        work[T, j] = work[T + 1, j] = work[_MODE, j] + direction * distance
        _put(work, _SEARCH, j, (distance, 0.0, np.inf, 2.0))
        _put(work, _LEFT, j, _get(work, _RIGHT, j))
    for _ in range(_MOST_STEPS // 4):
        if not count:
            break
        run(code, work, code[TANGENT], count)
        for j in range(count):
            (place, value, least, most), search, mode = _tangent(work, j), _get(work, _SEARCH, j), work[_MODE, j]
            steepness = -direction * least * search[0] if value < np.inf else np.inf
            resolved = (search[0] == 0) | hats.resolves(mode, search[0], discrete)
            work[AGAIN, j], search = _adjust(search, steepness, _halfway(work, j, direction))
            work[T, j] = work[T + 1, j] = mode + direction * search[0]
            _put(work, _RIGHT, j, (place, value if resolved else np.nan, least, most))
            _put(work, _SEARCH, j, search)
        count = sift(work, count, _END)


@step
def _halfway(work: Floats, j: int, direction: float) -> float:
    return float(max(work[_LAST, j] - work[_MODE, j], 0.0) if direction > 0 else work[_MODE, j] - work[_FIRST, j]) / 2


@step
def _tangent(work: Floats, j: int) -> Four:
    """What TANGENT found. One that is of no use gets an infinite value."""
    useful = (work[VALUE + 1, j] - work[VALUE, j] < NOISE) & (work[SLOPE + 1, j] - work[SLOPE, j] < np.inf)
    return work[T, j], work[VALUE + 1, j] if useful else np.inf, work[SLOPE, j], work[SLOPE + 1, j]


@step
def _adjust(search: Four, steepness: float, farthest: float) -> tuple[bool, Four]:
    """Whether a tangent is too flat or too steep, and the search for another.

    That has a `distance` from the mode, one known to be too `near` and one too `far`, and a factor by which to move.
    """
    distance, near, far, stride = search
    flat, steep = (steepness < _FLATTEST) & (distance < farthest), not steepness <= _STEEPEST
    at_kink = (steepness < np.inf) & (distance < 1.2 * near)
    near, far = (distance, far) if flat else (near, distance)
    following = min(distance * stride if near else distance / stride, farthest)
    if (near > 0) & (far < np.inf):
        following = near * math.sqrt(far / near) if far > 1.1 * near else far
    return flat | (steep & (not at_kink) & (distance > 0)), (following, near, far, min(stride * stride, 1e30))


@step
def _adapt(code: Ints, work: Floats, count: int) -> None:
    """Try the tangent at each rejected point in place of the one that slopes its way, if the hat has less mass so."""
    run(code, work, code[TANGENT], count)
    for j in range(count):
        side = _LEFT if work[SLOPE, j] > 0 else _RIGHT
        work[_SCALE, j] = work[_MASS, j]
        _put(work, _SEARCH, j, _get(work, side, j))
        _put(work, side, j, _tangent(work, j))
    _choose_pieces(code, work, count)
    for j in range(count):
        if not work[_MASS, j] < work[_SCALE, j]:
            _put(work, _LEFT if work[SLOPE, j] > 0 else _RIGHT, j, _get(work, _SEARCH, j))


@lean_kernel
def _choose_pieces(code: Ints, work: Floats, count: int) -> None:
    """Divide each domain between the two tangents, and choose a part by its mass. Any division would be valid."""
    work, discrete, limits = widened(work), code[DISCRETE], reach(code)
    for j in range(count):
        a, b = _get(work, _LEFT, j), _get(work, _RIGHT, j)
        a, b = b if a[1] == np.inf else a, a if b[1] == np.inf else b
        offset = (b[1] - a[1] - b[2] * (b[0] - a[0])) / (a[2] - b[2])
        border = min(a[0] + offset, b[0]) if offset > 0 else a[0]
        border = min(max(np.floor(border) if discrete else border, work[_FIRST, j]), work[_LAST, j])
        left, left_mass = _piece(a, work[_FIRST, j], border, discrete, limits)
        right, right_mass = _piece(b, border + discrete, work[_LAST, j], discrete, limits)
        highest, ratio = max(left[2], right[2]), exp(-abs(left[2] - right[2]))
        left_mass *= ratio if left[2] < highest else 1.0
        right_mass *= ratio if right[2] < highest else 1.0
        total = left_mass + right_mass
        target, finite = work[UP, j] * total, (total > 0) & (total < np.inf)
        top, work[FAR, j], work[HEIGHT, j], work[RATE, j], work[FALL, j] = left if target < left_mass else right
        share = target / left_mass if target < left_mass else (target - left_mass) / right_mass
        work[TOP, j], work[UP, j] = top if finite else np.nan, max(share, EPSILON / 4)
        work[_MASS, j] = highest + log(total) if finite else np.nan


@step
def _piece(
    tangent: Four, left: float, right: float, discrete: int, limits: tuple[float, float]
) -> tuple[tuple[float, float, float, float, float], float]:
    """The piece of hat that a tangent gives from `left` to `right`, and its mass over its height. NaN if unusable."""
    place, value, least, most = tangent
    # One bound on the slope holds on each side of the place. The shorter side pays for the difference.
    behind, ahead = place - left, right - place
    slope = most if ahead > behind else least
    allowance = (most - least) * max(min(behind, ahead), 0.0)
    top, far = (left, right) if slope < 0 else (right, left)
    climb = slope * (top - place)
    height = hats.raised(value + allowance + climb, abs(value) + allowance + abs(climb))
    rate, fall, mass = hats.shape(right - left + discrete, abs(slope), discrete)
    usable = (height < np.inf) & (hats.log_share_beyond(top, far, rate, limits) < LOG_NEGLIGIBLE)
    return (top, far, height if mass > 0 else -np.inf, rate, fall), mass if usable else np.nan
