"""Rules for `scipy.special`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

from hatbox.graph.nodes import Node
from hatbox.graph.special import FUNCTIONS
from hatbox.tracing.elementwise import as_ufunc, elementwise, kind
from hatbox.tracing.proxy import Traced, lift
from hatbox.tracing.reductions import reduce
from hatbox.tracing.session import Blocked
from hatbox.tracing.standins import RULES, rule


def _rule_for(name: str, function: Callable[..., Node]) -> Callable[..., Traced]:
    def call(*args: Any, **options: Any) -> Traced:
        if any(kind(arg) == "c" for arg in args):
            raise Blocked(f"a call of scipy.special.{name} with a complex argument")
        options.pop("exact", None)  # the graph is exact in any case
        return elementwise(lambda *nodes: function(*nodes, **options), *args)

    return call


for _name, _function in FUNCTIONS.items():
    if (_original := getattr(scipy.special, _name, None)) is not None:
        _call = _rule_for(_name, _function)
        RULES[_original] = as_ufunc(_call, _original.nin) if isinstance(_original, np.ufunc) else _call

RULES[np.i0] = RULES[scipy.special.i0]


@rule(scipy.special.logsumexp)
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = lift(a)
    if b is not None:
        if isinstance(b, np.ndarray | list | tuple) and lift(b).numbers() is not None and np.any(np.less(b, 0)):
            return np.log(reduce(np.add, np.exp(a) * b, axis, keepdims=keepdims))
        a = a + np.log(lift(b))
    return reduce(np.logaddexp, a, axis, keepdims=keepdims)


@rule(scipy.special.log_softmax)
def _log_softmax(x: Any, axis: Any = None) -> Any:
    return lift(x) - logsumexp(x, axis, keepdims=True)


RULES[scipy.special.softmax] = lambda x, axis=None: np.exp(_log_softmax(x, axis))
