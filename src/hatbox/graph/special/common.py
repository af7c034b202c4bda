"""What the families of special functions share."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.errors import UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, Operand, Operation, as_node
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.rounding import EPSILON, Accuracy, pad
from hatbox.intervals.shapes import Enclosure, Function
from hatbox.intervals.wide import Wide

#: Every special function that can be traced, under its name in `scipy.special`.
FUNCTIONS: dict[str, Callable[..., Any]] = {}

#: Beyond these, a function with a power-law limit has reached it to far better than rounding.
TINY, HUGE = 1e-50, 1e50
NON_NEGATIVE = iv.span(0.0, np.inf)
NON_POSITIVE = iv.span(-np.inf, 0.0)
_NEGLIGIBLE = iv.span(-1e-13, 1e-13)


class _LazySciPy:
    """`scipy.special`, imported when one of its functions is first called."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            return getattr(importlib.import_module("scipy.special"), name)(*args)

        setattr(self, name, call)
        return call


sc = _LazySciPy()


def define(names: str, build: Callable[..., Any]) -> None:
    """Enter a function of nodes in `FUNCTIONS`, under each of the space-separated names."""
    for name in names.split():
        FUNCTIONS[name] = lambda *operands, **options: build(*map(as_node, operands), **options)


def fixed(operand: Operand, what: str) -> float:
    """The value of a parameter that must be one finite number."""
    node = as_node(operand)
    if node.op is not CONSTANT or node.rows > 1 or not math.isfinite(node.payload):
        raise UnprovableError(f"{what} must be one fixed, finite number, and is {node}")
    return float(node.payload)


def whole(operand: Operand, what: str, limit: int) -> int:
    value = fixed(operand, what)
    if not (value.is_integer() and 0 <= value <= limit):
        raise UnprovableError(f"{what} must be a whole number from 0 to {limit}, and is {value:g}")
    return int(value)


def choose(condition: Node, a: Operand, b: Operand) -> Node:
    """Like `where`, but a condition on data that comes out the same in every row leaves no trace."""
    if condition.op is CONSTANT and np.ptp(condition.payload) == 0:
        taken = as_node(a if np.all(condition.payload) else b)
        if taken.rows >= condition.rows:
            return taken
    return op.where(condition, a, b)


def clip(x: Operand, low: Operand, high: Operand) -> Node:
    return op.minimum(op.maximum(x, low), high)


def is_whole(x: Node) -> Node:
    return op.zero(x - op.floor(x))


#: A slope for which there is no formula, such as that of a Bessel function in its order.
unknown = Operation(
    "unknown",
    lambda x: np.full_like(x, np.nan),
    lambda x: np.broadcast_to(iv.ENTIRE, x.shape).copy(),
    lambda y, x, dx: y * dx,
)


def unknown_slope(parameter: Node, slope: Node) -> Operand:
    """The term of the chain rule for a parameter in which the function is only known to be monotone."""
    return 0.0 if slope.is_constant(0) else unknown(parameter) * slope


def around(y: Floats, error: Floats) -> Interval:
    """Enclose a number, given a value and a bound on its error."""
    size = np.where(np.isinf(y), 0.0, error)
    return pad(np.array([y - size, y + size]), Accuracy(2 * EPSILON))


def corners(function: Callable[..., tuple[Floats, Floats]], *args: Interval) -> Interval:
    """Enclose a function that returns a value and its error, given the corners at which it is least and greatest."""
    least, greatest = around(*function(*np.broadcast_arrays(*args)))
    return np.array([least[0], greatest[1]])


def at_ends(enclose: Enclosure, x: Interval) -> Interval:
    """Enclose a monotone function, given an enclosure that is tight only at points."""
    return iv.hull(enclose(x[[0, 0]]), enclose(x[[1, 1]]))


def in_two_parts(x: Interval, at: float, left: Enclosure, right: Enclosure) -> Interval:
    """Enclose a function that has one enclosure up to a point and another from there on."""
    only_left, only_right = (x[1] <= at) & (x[0] < at), x[0] >= at
    if only_right.all():
        return right(x)
    if only_left.all():
        return left(x)
    a, b = left(np.minimum(x, at)), right(np.maximum(x, at))
    return np.where(only_left, a, np.where(only_right, b, iv.hull(a, b)))


def odd(right_half: Enclosure) -> Enclosure:
    return lambda x: in_two_parts(x, 0.0, lambda left: iv.negate(right_half(iv.negate(left))), right_half)


def symmetric(size: Floats) -> Interval:
    return np.array([-size, size])


def between_ends(ends: Floats, error: Floats, x: Interval, curvature: Floats) -> Interval:
    """Enclose a function from its values at both ends and a bound on its second derivative."""
    bulge = np.where(iv.is_point(x) | (curvature == 0), 0.0, curvature * (x[1] - x[0]) ** 2 * 0.126)
    low, high = around(ends, error + bulge)
    return np.array([low.min(axis=0), high.max(axis=0)])


@dataclass(frozen=True)
class Hump:
    """A function on [0, inf] that is monotone on either side of `turn`, where it is too flat for rounding to matter."""

    function: Function
    turn: float
    accuracy: Accuracy

    def __call__(self, x: Interval) -> Interval:
        x = np.maximum(x, 0.0)
        values = self.function(np.array([*x, np.minimum(np.maximum(self.turn, x[0]), x[1])]))
        return pad(np.array([values.min(axis=0), values.max(axis=0)]), self.accuracy)


def continued(y: Interval, x: Wide, anchor: float, at_anchor: Interval, rate: Interval) -> Interval:
    """Tighten `y`, given that it is linear in log|x| from the tiny or huge `anchor` outwards."""
    start = elementary.log(iv.point(abs(anchor)))
    beyond = x.magnitude[0] >= start[1] if abs(anchor) > 1 else x.magnitude[1] <= start[0]
    beyond = beyond & (x.value[0] >= 0 if anchor > 0 else x.value[1] <= 0)
    if not beyond.any():
        return y
    line = iv.add(iv.add(at_anchor, _NEGLIGIBLE), iv.multiply(rate, iv.subtract(x.magnitude, start)))
    return np.where(beyond, iv.meet(y, line), y)


def power_laws(
    enclose: Enclosure, powers: dict[float, float], logarithms: dict[float, float] | None = None
) -> Callable[[Interval, Wide], Wide]:
    """A wide rule for a function that, beyond each anchor, goes as a power of x or as a multiple of log|x|."""

    def rule(y: Interval, x: Wide) -> Wide:
        for anchor, rate in (logarithms or {}).items():
            y = continued(y, x, anchor, enclose(iv.point(anchor)), iv.point(rate))
        magnitude = Wide(y).magnitude
        for anchor, rate in powers.items():
            magnitude = continued(magnitude, x, anchor, Wide(enclose(iv.point(anchor))).magnitude, iv.point(rate))
        return Wide.of(y, magnitude)

    return rule
