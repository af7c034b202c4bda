"""Short ways to enter a smooth function of one argument."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hatbox.graph.nodes import Node, Operand, Operation
from hatbox.intervals.shapes import Enclosure, Monotone


def function(
    name: str, value: Callable[..., Any], enclose: Enclosure, slope: Callable[[Node, Node], Operand], **facts: Any
) -> Operation:
    """Enter a continuous function of one argument x, given its slope in terms of the result y and of x."""
    return Operation(name, value, enclose, lambda y, x, dx: slope(y, x) * dx, **facts)


def monotone(ufunc: np.ufunc, pins: dict[float, float], slope: Callable[..., Operand], **facts: Any) -> Operation:
    return function(ufunc.__name__, ufunc, Monotone(ufunc, pins), slope, vanishes=pins.get(0) == 0, **facts)
