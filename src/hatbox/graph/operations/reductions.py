"""Operations that collapse the data axis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import inf

from hatbox.graph.nodes import Node, Operation
from hatbox.graph.operations.choices import at_least, maximum, minimum, positive, remainder
from hatbox.graph.operations.exponentials import (
    exp,
    log_size,
)
from hatbox.intervals import arithmetic as iv
from hatbox.intervals import elementary, wide


def _over_rows(reduce: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: reduce(x, axis=0, keepdims=True)


total: Operation = Operation(
    "total",
    _over_rows(np.sum),
    iv.total,
    lambda y, x, dx: total(dx) if dx.rows > 1 else x.rows * dx,
    wide=wide.total,
    reduces=True,
    scalar=lambda x, so_far=0.0: so_far + x,
)
logsumexp: Operation = Operation(
    "logsumexp",
    _over_rows(np.logaddexp.reduce),
    elementary.logsumexp,
    lambda y, x, dx: average(exp(minimum(x - y, 0.0)), dx) if dx.rows > 1 else dx,
    reduces=True,
    scalar=lambda x, so_far=-inf: np.logaddexp(so_far, x),
)
greatest: Operation = Operation(
    "greatest",
    _over_rows(np.max),
    iv.greatest,
    lambda y, x, dx: average((leads := at_least(x, y)) / maximum(total(leads), 1.0), dx) if dx.rows > 1 else dx,
    reduces=True,
    scalar=lambda x, so_far=-inf: np.maximum(so_far, x),
)
#: A mean over the data axis, with weights that sum to one.
average: Operation = Operation(
    "average",
    lambda weights, x: np.sum(np.where(weights == 0, 0.0, weights * x), axis=0, keepdims=True),
    iv.average,
    lambda y, weights, x, dweights, dx: average(weights, dx) + total(dweights * (x - y)),
    reduces=True,
    scalar=lambda weight, x, so_far=0.0: so_far + weight * x if weight else so_far,
)


def product(x: Node) -> Node:
    """The product over the data axis, which may lie far outside the range of floats."""
    return exp(total(log_size(x))) * (1 - 2 * remainder(total(positive(-x)), 2.0))
