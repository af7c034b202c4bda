"""Evaluation of a graph over many cells at once: in floats, in intervals, or in wide intervals."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.graph.nodes import CONSTANT, Node, walk
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.arithmetic import Interval
from hatbox.intervals.wide import Wide, is_saturated

# Cells are taken in chunks of about this many numbers per node, which bounds memory and stays in the cache.
_CHUNK = 1 << 14
#: A constant that was computed in floats is taken to be off by up to this many units in the last place.
BLUR_ULPS = 8


class Program:
    """The nodes behind some `roots`, in order of evaluation, as functions of `variables`.

    Each method takes one array per variable, with an entry per cell, and returns one per root. Floats come back with
    shape (rows, cells), and intervals with shape (2, rows, cells).

    With `blurred`, enclosures allow for rounding in the constants, so that ``0.1**2 - x**2`` holds zero at 0.1.
    """

    def __init__(self, roots: Sequence[Node], variables: Sequence[Node], *, blurred: bool = False) -> None:
        self.roots, self.variables, self.blurred = tuple(roots), tuple(variables), blurred
        nodes = walk([*variables, *roots])
        self._constants = [node for node in nodes if node.op is CONSTANT]
        computed = [node for node in nodes if node.args]
        slot = {node: i for i, node in enumerate([*variables, *self._constants, *computed])}
        last_use = {arg: node for node in computed for arg in node.args} | dict.fromkeys(roots)
        self._steps = [
            (node, [slot[arg] for arg in node.args], [slot[arg] for arg in node.args if last_use[arg] is node])
            for node in computed
        ]
        self._results = [slot[root] for root in roots]
        self._chunk = max(1, _CHUNK // max(node.rows for node in nodes))
        #: Operations on single numbers per cell.
        self.cost = sum(max(node.rows, node.args[-1].rows) for node in computed)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Program, blurred=self.blurred), (self.roots, self.variables)

    def values(self, *inputs: Floats, strict: bool = False) -> list[Floats]:
        """Evaluate in floats. If `strict`, any overflow or underflow raises `FloatingPointError`."""
        rows = [np.asarray(x, dtype=float).reshape(1, -1) for x in inputs]
        return self._in_chunks(rows, lambda part: self._run(self._float_plan, [x[..., part] for x in rows]), strict)

    def enclose(self, *inputs: Interval) -> list[Interval]:
        return self._in_chunks(inputs, lambda part: self._run(self._interval_plan, [x[..., part] for x in inputs]))

    def enclose_wide(self, *inputs: Wide) -> list[Interval]:
        """Enclose through overflow and underflow. Best used on roots from `logarithms.with_magnitudes`."""
        return self._in_chunks(
            [x.value for x in inputs],
            lambda part: [y.value for y in self._run(self._wide_plan, [x.cells(part) for x in inputs])],
        )

    @cached_property
    def _float_plan(self) -> tuple[list[Any], list[Callable[..., Any]]]:
        constants = [np.reshape(node.payload, (-1, 1)) for node in self._constants]
        return constants, [_bind(node, node.op.value) for node, _, _ in self._steps]

    @cached_property
    def _interval_plan(self) -> tuple[list[Any], list[Callable[..., Any]]]:
        constants = [_constant_interval(node, self.blurred) for node in self._constants]
        return constants, [_bind(node, node.op.enclose) for node, _, _ in self._steps]

    @cached_property
    def _wide_plan(self) -> tuple[list[Any], list[Callable[..., Any]]]:
        constants, enclosures = self._interval_plan
        rules = [node.op.wide and _bind(node, node.op.wide) for node, _, _ in self._steps]
        return [Wide(each) for each in constants], [
            partial(_wide_step, *pair) for pair in zip(enclosures, rules, strict=True)
        ]

    def _run(self, plan: tuple[list[Any], list[Callable[..., Any]]], inputs: list[Any]) -> list[Any]:
        constants, functions = plan
        slots = inputs + constants
        for function, (_, args, finished) in zip(functions, self._steps, strict=True):
            slots.append(function(*[slots[i] for i in args]))
            for i in finished:
                slots[i] = None
        return [slots[i] for i in self._results]

    def _in_chunks(
        self, inputs: Sequence[Floats], evaluate: Callable[[slice], list[Floats]], strict: bool = False
    ) -> list[Floats]:
        cells = inputs[0].shape[-1]
        outputs = [np.empty((*inputs[0].shape[:-2], root.rows, cells)) for root in self.roots]
        extremes: Any = "raise" if strict else "ignore"
        with np.errstate(all="ignore", over=extremes, under=extremes):
            for start in range(0, cells, self._chunk):
                part = slice(start, start + self._chunk)
                for output, result in zip(outputs, evaluate(part), strict=True):
                    output[..., part] = result
        return outputs


class Ranges:
    """Enclosures of any node, computed on demand and kept, given those of the variables."""

    def __init__(self, known: Mapping[Node, Interval], *, blurred: bool = False) -> None:
        self._known, self._blurred = dict(known), blurred

    @classmethod
    def over(cls, variables: Iterable[Node], sides: Iterable[Any]) -> "Ranges":
        """For variables that each lie within a (low, high) pair."""
        return cls({x: iv.span(*side) for x, side in zip(variables, sides, strict=True)})

    def __getitem__(self, root: Node) -> Interval:
        known = self._known
        if root not in known:
            with np.errstate(all="ignore"):
                for node in walk([root], skip=known):
                    if node.args:
                        known[node] = _bind(node, node.op.enclose)(*[known[arg] for arg in node.args])
                    else:
                        known[node] = _constant_interval(node, self._blurred)
        return known[root]

    def __setitem__(self, node: Node, enclosure: Interval) -> None:
        self._known[node] = enclosure

    def never_negative(self, node: Node) -> bool:
        return bool(self[node][0].min() >= 0)


def _constant_interval(node: Node, blurred: bool) -> Interval:
    x = np.array([node.payload, node.payload]).reshape(2, -1, 1)
    if node.rows > 1 or node.payload != node.payload:
        x = np.where(np.isnan(x), iv.ENTIRE, x)
    return np.where(x == np.floor(x), x, iv.blur(x, BLUR_ULPS)) if blurred else x


def _bind(node: Node, rule: Callable[..., Any]) -> Callable[..., Any]:
    return rule if node.payload is None else partial(rule, node.payload)


def _wide_step(enclose: Callable[..., Interval], rule: Callable[..., Wide] | None, *args: Wide) -> Wide:
    y = enclose(*[arg.value for arg in args])
    return rule(y, *args) if rule and is_saturated(y) else Wide(y)
