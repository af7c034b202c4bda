"""Taylor models of ``sum(weight * f(affine))`` over many data, where f is concave: the likelihood of a regression.

A tangent to f bounds it wherever it is taken. So tangents are enclosed once, on a grid, and each datum of each box
costs a look-up rather than several functions in interval arithmetic. This is some twenty times faster.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.taylor.affine import Affine, dot
from hatbox.bounds.taylor.rules import DERIVATIVE_ULPS
from hatbox.graph import operations as op
from hatbox.graph.conditions import slope_sign
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import CONSTANT, Node, substitute, variable, walk
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import EPSILON
from hatbox.jit import kernel

_FEWEST_ROWS = 16
# The grid covers z out to this distance, and is fine enough to lift the model by about _LIFT.
_REACH, _LIFT = 10.0, 2e-5
_MOST_POINTS = 1 << 16
_INTERCEPT, _SLOPE, _CURVATURE, _MOST_UP_TO, _MOST_FROM, _AT_END = range(6)


class Tangents(NamedTuple):
    """The sum lies below the `plane`, by at most ``t @ sag @ t + constant``. See `Affine.bound_squares`."""

    plane: Interval  # (2, d + 1, boxes), as the coefficients of [*z, 1]
    sag: Floats
    constant: Floats
    value: Floats
    curvature: Floats


class ConcaveSum:
    """``sum(weights * f(leaf))``, from a table of tangents at ``start + step * k``. Make one with `concave_sums`."""

    def __init__(self, leaf: Affine, weights: Floats, grid: Floats, table: Floats, errors: Floats) -> None:
        self.leaf, self.weights, self.grid, self.table = leaf, weights, grid, table
        self._weighted = np.ascontiguousarray(leaf.middle.T * weights)
        # The errors in the table, those in the leaf, and the rounding of the sums over the data.
        largest = np.abs(table[:, [_INTERCEPT, _SLOPE]]).max(axis=0) + errors
        intercept, slope = errors + largest * (len(weights) + 8) * EPSILON
        self._error = 2 * (weights @ (np.abs(leaf.middle) * slope + leaf.radius * largest[1]))
        self._error[-1] += 2 * weights.sum() * intercept

    def expand(self, boxes: Interval, points: Floats) -> Tangents:
        leaf, sizes = self.leaf, np.abs(self.leaf.middle) + self.leaf.radius
        at = leaf.at(points)
        reach = dot(sizes, np.abs(boxes - points).max(axis=0) + 1e-12 * np.abs(points))
        slopes, bends, most, near, sums = _look_up(self.table, self.grid, self.weights, at, reach)
        plane = dot(self._weighted, slopes)
        plane[-1] += sums[0]
        error = self._error[:, None]
        enclosure = iv.add(np.array([plane, plane]), np.array([-error, error]))
        return Tangents(enclosure, *leaf.bound_squares(most, points, near), sums[1], dot(leaf.squares, bends))


@kernel
def _look_up(table: Floats, grid: Floats, weights: Floats, at: Floats, reach: Floats) -> tuple[Floats, ...]:
    """Take the tangent nearest to each value, and the greatest curvature within reach of it."""
    slopes, bends, most, near = np.empty_like(at), np.empty_like(at), np.empty_like(at), np.empty_like(at)
    sums = np.zeros((2, at.shape[1]))
    last = len(grid) - 1.0
    density = last / (grid[-1] - grid[0])
    for row in range(len(at)):
        weight = weights[row]
        for i in range(at.shape[1]):
            place, span = (at[row, i] - grid[0]) * density + 0.5, reach[row, i] * density + 1
            known = abs(place) < 1e12
            k = np.uint64(min(max(place, 0.0), last) if known else last / 2)
            first = np.uint64(min(max(place - span, 0.0), last) if known else 0.0)
            final = np.uint64(min(max(place + span, 0.0), last) if known else last)
            slopes[row, i], bends[row, i], near[row, i] = table[k, _SLOPE], weight * table[k, _CURVATURE], grid[k]
            inner = min(table[final, _MOST_UP_TO], table[first, _MOST_FROM])
            most[row, i] = weight * max(inner, table[first, _AT_END], table[final, _AT_END]) if weight else 0.0
            sums[0, i] += weight * table[k, _INTERCEPT]
            sums[1, i] += weight * (table[k, _INTERCEPT] + table[k, _SLOPE] * at[row, i])
    return slopes, bends, most, near, sums


def concave_sums(root: Node, forms: Mapping[Node, Interval]) -> dict[Node, tuple[float, ConcaveSum]]:
    """Find the sums with which `root` only rises, or only falls, and which times that sign are concave.

    The table serves best where z is of order 1.
    """
    found = {}
    for node, sign in _signs(walk([root], skip=forms)).items():
        if sign and node.op is op.total and node.args[0].rows >= _FEWEST_ROWS:
            weights, term = _split_weights(node.args[0])
            for direction in sign, -sign:
                if (direction * sign * weights >= 0).all() and (
                    table := _tabulate(direction * term, abs(weights), forms)
                ):
                    found[node] = float(sign), table
    return found


def _signs(nodes: Sequence[Node]) -> dict[Node, int]:
    """The sign of the root's slope in each node in which it is linear, branches aside. Otherwise 0."""
    signs = {nodes[-1]: 1}
    for node in reversed(nodes):
        for i, arg in enumerate(node.args):
            sign = signs[node] * (i > 0 if node.op is op.where else slope_sign(node, arg))
            signs[arg] = sign if signs.get(arg, sign) == sign else 0
    return {node: signs[node] for node in nodes}


def _split_weights(term: Node) -> tuple[Floats, Node]:
    for data, rest in (term.args, term.args[::-1]) if term.op is op.multiply else ():
        if data.op is CONSTANT and rest.rows == term.rows:
            return data.payload + np.zeros(term.rows), rest
    return np.ones(term.rows), term


def _tabulate(term: Node, weights: Floats, forms: Mapping[Node, Interval]) -> ConcaveSum | None:
    forms = {node: form for node, form in forms.items() if node.op is not op.negative and node.op is not CONSTANT}
    steps = walk([term], skip=forms)
    inputs = {arg for node in steps for arg in node.args if arg in forms}
    if len(inputs) != 1 or any(node.op.reduces or (not node.args and node.rows > 1) for node in steps):
        return None
    u = variable("u")
    function = substitute(term, dict.fromkeys(inputs, u))
    slope = differentiate(function, u)
    tangent, bend = Program([function, slope], [u]), Program([differentiate(slope, u)], [u])
    leaf = Affine(forms[inputs.pop()])
    if (grid := _grid(leaf, weights, bend)) is None:
        return None
    # Point k stands for the stretch between its neighbours, which allows for the rounding of a place on the grid.
    cells = iv.span(np.append([-np.inf] * 2, grid[:-2]), np.append(grid[2:], [np.inf] * 2))
    falls = -iv.blur(bend.enclose(cells)[0], DERIVATIVE_ULPS)[:, 0] / 2
    values, slopes = tangent.enclose(iv.point(grid))
    slopes = iv.blur(slopes, DERIVATIVE_ULPS)
    lines = np.concatenate([iv.subtract(values, iv.multiply(slopes, iv.point(grid))), slopes], axis=1)
    if (falls[1] < 0).any() or not np.isfinite(lines).all():
        return None
    # The greatest curvature up to a point, and from it on. The infinite stretches at the ends are kept apart.
    inner = np.pad(falls[0, 2:-2], 2)
    most = np.maximum.accumulate(inner), np.maximum.accumulate(inner[::-1])[::-1], np.zeros(len(grid))
    most[2][:2], most[2][-2:] = falls[0, :2].max(), falls[0, -2:].max()
    table = np.column_stack([*lines[0], -bend.values(grid)[0][0], *most])
    return ConcaveSum(leaf, weights, grid, table, (lines[1] - lines[0]).max(axis=1))


def _grid(leaf: Affine, weights: Floats, bend: Program) -> Floats | None:
    centres, spreads = leaf.middle[:, -1], _REACH * np.sqrt(leaf.squares.sum(axis=0))
    low, high = (centres - spreads).min(), (centres + spreads).max()
    points = (high - low) * np.sqrt(weights @ np.abs(bend.values(centres)[0][0]) / (24 * _LIFT))
    usable = points < _MOST_POINTS and high - low > 1e-6 * abs(high)
    return np.linspace(low, high, max(int(points), 256)) if usable else None
