"""On a small discrete domain, a function that cannot be traced is still known exactly: by its value at every point."""

import itertools
import math
import time
from collections.abc import Sequence

import numpy as np

from hatbox.errors import HatboxError
from hatbox.graph.nodes import Node
from hatbox.tracing.calling import FLOAT_ERRORS, Caller
from hatbox.tracing.numpy_rules import tables
from hatbox.tracing.rebinding.rebinder import Rebinder
from hatbox.tracing.symbolic.conversions import node_of
from hatbox.tracing.symbolic.proxy import scalar
from hatbox.tracing.symbolic.session import MAX_SECONDS, OutOfTime, Session

MAX_POINTS = 200_000


def tabulate(caller: Caller, variables: Sequence[Node]) -> Node | None:
    """A table of the function, unless the domain is too large or the function overflows."""
    sides = caller.domain.sides
    if not caller.domain.discrete or caller.parameters or math.prod(b - a + 1 for a, b in sides) > MAX_POINTS:
        return None
    axes = [range(int(low), int(high) + 1) for low, high in sides]
    values, deadline = [], time.thread_time() + MAX_SECONDS
    for point in itertools.product(*axes):
        try:
            values.append(caller.value(point))
        except HatboxError as error:
            if isinstance(error.__cause__, FLOAT_ERRORS):
                return None
            raise
        if time.thread_time() > deadline:
            raise OutOfTime(f"the limit of {MAX_SECONDS:g} seconds to evaluate it at every point of the domain")
    with Session(dict(zip(variables, sides, strict=True)), discrete=True).active() as session:
        session.rebinder = Rebinder()
        indices = [scalar(variable - axis[0], "i") for variable, axis in zip(variables, axes, strict=True)]
        return node_of(tables.entry(np.reshape(values, [len(axis) for axis in axes]), indices))
