"""Nodes of an expression graph, and the ways to walk one.

A node is a real number or, if it depends on data, a vector of `rows` numbers. Truth values are 0 and 1. Nodes are
immutable and interned, so two expressions with the same structure are the same object. Nothing here recurses: a loop
in the user's code can make a graph very deep.
"""

import contextlib
import math
import os
import threading
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from hatbox.errors import UnprovableError

OPERATIONS: dict[str, "Operation"] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Operation:
    """All that hatbox knows of one operation. Creating one enters it in `OPERATIONS`; calling it builds a node.

    If the operation has a fixed parameter, such as an exponent, `value`, `enclose` and `wide` take that first, and
    the other rules find it as ``y.payload``.
    """

    name: str
    #: Float evaluation, on arrays of shape (rows, cells).
    value: Callable[..., Any]
    #: Interval evaluation. Arguments outside the domain may be ignored.
    enclose: Callable[..., Any]
    #: ``(y, *arguments, *their derivatives)`` to the derivative of the result y. Where y may jump, its enclosure must
    #: be the whole line.
    derivative: Callable[..., "Operand"]
    #: ``(y, log_abs, *arguments)`` to log|y|, if there is a form that neither overflows nor underflows.
    log_form: Callable[..., "Operand"] | None = None
    #: A rule from `intervals.wide`.
    wide: Callable[..., Any] | None = None
    #: ``(y, *arguments)`` to a margin that is negative exactly where y is undefined.
    margin: Callable[..., "Operand"] | None = None
    #: ``(*arguments)`` to a simpler expression for the result, or to None.
    shortcut: Callable[..., "Operand | None"] | None = None
    #: ``(sign, x)`` to ``1 + sign * y`` in a form free of cancellation, or to None.
    complement: Callable[..., "Operand | None"] | None = None
    #: Whether this smooth function of one argument passes through the origin.
    vanishes: bool = False
    #: Whether it collapses the data axis.
    reduces: bool = False
    #: `value` on single numbers, where Numba cannot compile that as it is. For a reduction it takes one row and the
    #: result so far, whose default is the start.
    scalar: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        OPERATIONS[self.name] = self

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _operation_named, (self.name,)

    def __call__(self, *operands: "Operand", payload: Hashable = None) -> "Node":
        args = tuple([each if type(each) is Node else constant(each) for each in operands])  # type: ignore[arg-type]
        if (known := _interned.get((self, args, payload))) is not None:
            return known
        rows = 1
        for arg in args:
            if arg.rows not in (1, rows):
                if rows > 1:
                    raise UnprovableError(f"{self.name} combines data of lengths {rows} and {arg.rows}")
                rows = arg.rows
        if self.reduces and rows == 1:
            return args[-1]
        fixed = () if payload is None else (payload,)
        if all(arg.op is CONSTANT for arg in args):
            # A result beyond the range of floats stays a formula, if wide intervals can follow it there.
            extremes: Any = "raise" if self.wide and self.log_form else "ignore"
            with contextlib.suppress(FloatingPointError), np.errstate(all="ignore", over=extremes, under=extremes):
                return constant(np.ravel(self.value(*fixed, *(np.reshape(arg.payload, (-1, 1)) for arg in args))))
        if self.shortcut and (simpler := self.shortcut(*fixed, *args)) is not None:
            simpler = as_node(simpler)
            # A sum over the data would miscount a result that had lost its rows.
            if simpler.rows == rows:
                return simpler
        return _intern((self, args, payload), self, args, payload, 1 if self.reduces else rows)


class Node:
    __slots__ = ("__weakref__", "args", "op", "payload", "rows")

    op: Operation
    args: tuple["Node", ...]
    payload: Any  # a constant's value, a variable's name, or an operation's fixed parameter
    rows: int

    def with_args(self, *args: "Operand") -> "Node":
        return self if args == self.args else self.op(*args, payload=self.payload)

    def is_constant(self, value: float) -> bool:
        return self.op is CONSTANT and self.rows == 1 and self.payload == value

    def __add__(self, other: "Operand") -> "Node":
        return OPERATIONS["add"](self, other)

    def __mul__(self, other: "Operand") -> "Node":
        return OPERATIONS["multiply"](self, other)

    def __radd__(self, other: float) -> "Node":
        return OPERATIONS["add"](other, self)

    def __rmul__(self, other: float) -> "Node":
        return OPERATIONS["multiply"](other, self)

    def __neg__(self) -> "Node":
        return constant(-self.payload) if self.op is CONSTANT else OPERATIONS["negative"](self)

    def __abs__(self) -> "Node":
        return OPERATIONS["absolute"](self)

    def __sub__(self, other: "Operand") -> "Node":
        return self + -other

    def __rsub__(self, other: float) -> "Node":
        return other + -self

    def __truediv__(self, other: "Operand") -> "Node":
        return OPERATIONS["divide"](self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return OPERATIONS["divide"](other, self)

    def __pow__(self, other: "Operand") -> "Node":
        return OPERATIONS["raised"](self, other)

    def __repr__(self) -> str:
        return self._describe(depth=6)

    def _describe(self, depth: int) -> str:
        if not self.args:
            return str(self.payload) if self.rows == 1 else f"data[{self.rows}]"
        fixed = [f"{self.payload:g}"] if isinstance(self.payload, float | int) else []
        return f"{self.op}({', '.join([arg._describe(depth - 1) for arg in self.args] + fixed) if depth else '...'})"

    def __reduce__(self) -> tuple[Any, ...]:
        index = {node: i for i, node in enumerate(walk([self]))}
        return _unflatten, ([(node.op, [index[arg] for arg in node.args], node.payload) for node in index],)


Operand: TypeAlias = Node | float
_interned: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()
_interning = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_interning.acquire, after_in_parent=_interning.release, after_in_child=_interning.release
    )


def _leaf_rule(*_: Any) -> Any:
    raise TypeError("a leaf is looked up, never computed")


CONSTANT = Operation("constant", _leaf_rule, _leaf_rule, _leaf_rule)
VARIABLE = Operation("variable", _leaf_rule, _leaf_rule, _leaf_rule)


def constant(value: ArrayLike) -> Node:
    """A number, or a snapshot of a vector of data."""
    if type(value) is not float:
        data = np.asarray(value, dtype=float)
        if data.size > 1:
            raw = data.tobytes()
            return _interned.get(raw) or _intern(raw, CONSTANT, (), np.frombuffer(raw), data.size)
        value = float(data.item())
    key = math.nan if value != value else value
    return _interned.get(key) or _intern(key, CONSTANT, (), value + 0.0, 1)


def variable(name: str) -> Node:
    return _interned.get(name) or _intern(name, VARIABLE, (), name, 1)


def as_node(operand: Operand) -> Node:
    return operand if isinstance(operand, Node) else constant(operand)


def walk(roots: Iterable[Node], skip: Container[Node] = ()) -> list[Node]:
    """List every node that the roots depend on, once each, arguments first, leaving out those in `skip`."""
    done: dict[Node, None] = {}
    pending = list(roots)[::-1]
    while pending:
        node = pending[-1]
        if missing := [arg for arg in node.args if arg not in done and arg not in skip]:
            pending += missing[::-1]
        else:
            done[pending.pop()] = None
    return list(done)


def transform(root: Node, rule: Callable[[Node], Node]) -> Node:
    """Rebuild a graph from the leaves up, passing each rebuilt node through `rule`."""
    new: dict[Node, Node] = {}
    for node in walk([root]):
        new[node] = rule(node.with_args(*[new[arg] for arg in node.args]))
    return new[root]


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """Replace nodes all at once. What a replacement holds, or simplifies to, is never replaced in turn."""
    new = dict(replacements)
    for node in walk([root], skip=replacements):
        if node not in new:
            new[node] = node.with_args(*[new[arg] for arg in node.args])
    return new[root]


def _intern(key: Hashable, op: Operation, args: tuple[Node, ...], payload: Any, rows: int) -> Node:
    node = Node()
    node.op, node.args, node.payload, node.rows = op, args, payload, rows
    with _interning:
        return _interned.setdefault(key, node)


def _operation_named(name: str) -> Operation:
    return OPERATIONS[name]


def _unflatten(steps: list[tuple[Operation, list[int], Any]]) -> Node:
    nodes: list[Node] = []
    for op, args, payload in steps:
        if args:
            nodes.append(op(*[nodes[i] for i in args], payload=payload))
        else:
            nodes.append(constant(payload) if op is CONSTANT else variable(payload))
    return nodes[-1]
