"""Fusing look-ups that share an index.

In ``edges[i + 1] - edges[i]`` the two terms jump together, which interval arithmetic cannot see: across a jump the
difference seems to reach zero. As one table of differences, it is enclosed exactly.
"""

from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, transform
from hatbox.intervals.piecewise import Piecewise


class _Steps(NamedTuple):
    """A node as a step function of `source`."""

    source: Node
    table: Piecewise


def fuse(root: Node) -> Node:
    known: dict[Node, _Steps] = {}

    def visit(node: Node) -> Node:
        if node in known or not node.args or node.op.reduces:
            return node
        varying = [arg for arg in node.args if arg.op is not CONSTANT or arg.rows > 1]
        if all(arg in known for arg in varying) and (steps := _combined(node, known)):
            if len(varying) > 1 or node.op is op.piecewise:
                node = op.piecewise(steps.source, payload=steps.table)
            known[node] = steps
        elif node.op is op.piecewise and len(node.payload.coefficients) == 1:
            known[node] = _unshifted(node.args[0], node.payload)
        return node

    return transform(root, visit)


def _unshifted(source: Node, table: Piecewise) -> _Steps:
    """See a table of ``i + 1`` as one of i, if moving the breaks is exact."""
    if source.op is op.add and (shift := source.args[1]).op is CONSTANT and shift.rows == 1:
        halves = 2 * np.append(table.breaks, shift.payload)
        if np.all((halves == np.round(halves)) & (abs(halves) < 2**52)):
            return _unshifted(
                source.args[0], Piecewise(table.breaks - shift.payload, table.coefficients, side=table.side)
            )
    return _Steps(source, table)


def _combined(node: Node, known: dict[Node, _Steps]) -> _Steps | None:
    first, *others = (known[arg] for arg in node.args if arg in known)
    side = first.table.side
    if any(other.source is not first.source or other.table.side != side for other in others):
        return None
    breaks = np.unique(np.concatenate([each.table.breaks for each in (first, *others)]))
    inside = np.append(-np.inf, breaks) if side == "right" else np.append(breaks, np.inf)
    args: list[Floats] = [known[arg].table(inside) if arg in known else np.array(arg.payload) for arg in node.args]
    with np.errstate(all="ignore"):
        values = node.op.value(*([] if node.payload is None else [node.payload]), *[arg.reshape(1, -1) for arg in args])
    # Outside this range the graph knows more than a float does.
    faithful = (abs(values) < 1e300) & ((abs(values) > 1e-300) | (node.op in _EXACT_ZEROS))
    return _Steps(first.source, Piecewise(breaks, values, side=side)) if faithful.all() else None


_EXACT_ZEROS = op.add, op.negative, op.maximum, op.where, op.positive, op.zero, op.floor, op.piecewise
