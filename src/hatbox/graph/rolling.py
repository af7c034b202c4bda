"""Rolling up loops.

A Python loop over data leaves one subgraph per datum. Terms that differ only in their constants become one term on a
data axis, which costs a few array operations rather than thousands.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, Operation, constant, walk

_REDUCTIONS: dict[Operation, Callable[[Node], Node]] = {
    op.add: op.total,
    op.multiply: op.product,
    op.logaddexp: op.logsumexp,
    op.maximum: op.greatest,
}
_FEWEST_TERMS = 8
_DEEPEST_TERM = 100


def roll(root: Node) -> Node:
    nodes = walk([root])
    if sum(node.op in _REDUCTIONS for node in nodes) < _FEWEST_TERMS:
        return root
    uses = Counter(arg for node in nodes for arg in node.args)
    # A link is an inner step of a chain such as a + b + c, whose value nothing else needs.
    links = {
        arg for node in nodes if node.op in _REDUCTIONS for arg in node.args if arg.op is node.op and uses[arg] == 1
    }
    shapes = _shapes(nodes)
    new: dict[Node, Node] = {}
    for node in nodes:
        new[node] = node.with_args(*[new[arg] for arg in node.args])
        if node.op in _REDUCTIONS and node.rows == 1 and node not in links:
            groups = defaultdict(list)
            for term in _terms(node, links):
                groups[shapes[term]].append(term)
            if any(len(group) >= _FEWEST_TERMS for group in groups.values()):
                new[node] = _join(node.op, list(groups.values()), new)
    return new[root]


def _terms(chain: Node, links: set[Node]) -> list[Node]:
    terms, pending = [], list(chain.args)
    while pending:
        node = pending.pop()
        if node in links:
            pending += node.args
        else:
            terms.append(node)
    return terms[::-1]


def _shapes(nodes: list[Node]) -> dict[Node, int]:
    """Number the nodes, giving one number to those that differ only in their constants."""
    numbers: dict[Hashable, int] = {}
    shapes: dict[Node, int] = {}
    depths: dict[Node, int] = {}
    for node in nodes:
        depths[node] = 1 + max([depths[arg] for arg in node.args], default=0)
        key: Hashable = (node.op, None if node.op is CONSTANT else node.payload, *[shapes[arg] for arg in node.args])
        if node.rows > 1 or depths[node] > _DEEPEST_TERM:
            key = node
        shapes[node] = numbers.setdefault(key, len(numbers))
    return shapes


def _join(chain: Operation, groups: list[list[Node]], new: dict[Node, Node]) -> Node:
    stacked: dict[tuple[Node, ...], Node] = {}

    def stack(nodes: tuple[Node, ...]) -> Node:
        first = nodes[0]
        if nodes.count(first) == len(nodes):
            return new[first]
        if first.op is CONSTANT:
            return constant([node.payload for node in nodes])
        if nodes not in stacked:
            stacked[nodes] = first.with_args(*map(stack, zip(*[node.args for node in nodes], strict=True)))
        return stacked[nodes]

    parts = []
    for group in groups:
        if len(group) >= _FEWEST_TERMS and (column := stack(tuple(group))).rows == len(group):
            parts.append(_REDUCTIONS[chain](column))
        else:
            parts += [new[term] for term in group]
    result = parts[0]
    for part in parts[1:]:
        result = chain(result, part)
    return result
