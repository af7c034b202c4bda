"""Ratios of gamma functions. For a large x, ``gammaln(x + a) - gammaln(x + b)`` cancels to far less than rounding."""

from collections import defaultdict
from typing import TypeAlias

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, constant, walk
from hatbox.graph.program import Ranges
from hatbox.graph.special.gamma import affine, polygamma, polygamma_gap

#: A node as a remainder plus constant multiples of some gammaln nodes.
Split: TypeAlias = tuple[Node, dict[Node, Node]]
# Below this argument the plain difference loses little, and is cheaper.
_LARGE = 1e3


def cancel_gammas(root: Node, ranges: Ranges) -> Node:
    """Express gammaln terms whose arguments differ by constants through one of them, and collect its multiples."""
    nodes = walk([root])
    if not (anchors := _anchors(nodes, ranges)):
        return root
    splits: dict[Node, Split] = {}
    for node in nodes:
        args = [splits[arg] for arg in node.args]
        if node in anchors:
            anchor, step = anchors[node]
            splits[node] = -polygamma_gap(node.args[0], step, payload=-1), {anchor: constant(np.ones(node.rows))}
        elif not any(multiples for _, multiples in args) or (split := _linear(node, args)) is None:
            whole = [arg if arg.op is op.anchored and splits[arg][1] else _joined(splits[arg]) for arg in node.args]
            splits[node] = node.with_args(*whole), {}
        else:
            splits[node] = split
    return _joined(splits[root])


def _anchors(nodes: list[Node], ranges: Ranges) -> dict[Node, tuple[Node, Node]]:
    """For each gammaln that has kin: the one with the greatest argument, and the step up to that argument."""
    kin: dict[tuple[Node, float], list[tuple[Node, Node]]] = defaultdict(list)
    for node in nodes:
        if node.op is polygamma and node.payload == -1:
            base, scale, offset = affine(node.args[0])
            if base.rows == 1:
                kin[base, scale].append((node, offset))
    anchors = {}
    for (base, scale), members in kin.items():
        top = max(float(np.max(offset.payload)) for _, offset in members)
        argument = base * scale + top
        if len(members) > 1 and ranges.never_negative(argument) and ranges[argument].max() > _LARGE:
            anchors.update({node: (polygamma(argument, payload=-1), top - offset) for node, offset in members})
    return anchors


def _linear(node: Node, args: list[Split]) -> Split | None:
    """Carry the multiples through an operation that is linear in them."""
    rests = [rest for rest, _ in args]
    if node.op is op.add:
        (_, first), (_, second) = args
        zero = constant(np.zeros(node.rows))
        return node.with_args(*rests), {
            key: zero + first.get(key, 0.0) + second.get(key, 0.0) for key in first | second
        }
    if node.op is op.anchored and args[0][1]:  # gammaln(1 + x) vanishes at 0, but matters more far out
        return args[0]
    factor = node.args[-1].op is CONSTANT and node.op in (op.multiply, op.divide)
    if node.op in (op.negative, op.total) or factor:
        return node.with_args(*rests), {key: node.op(each, *node.args[1:]) for key, each in args[0][1].items()}
    if node.op is op.multiply and node.args[0].op is CONSTANT:
        return node.with_args(*rests), {key: node.args[0] * each for key, each in args[1][1].items()}
    return None


def _joined(split: Split) -> Node:
    total, multiples = split
    for anchor, multiple in multiples.items():
        if np.any(multiple.payload):
            total += multiple * anchor
    return total
