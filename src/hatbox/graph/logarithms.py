"""The log form of a density, in which products are sums and exponentials cancel."""

from hatbox.graph import operations as op
from hatbox.graph.derivatives import slope_of
from hatbox.graph.nodes import Node, as_node, transform
from hatbox.graph.program import Ranges
from hatbox.graph.special.gamma_ratios import cancel_gammas

_EXPONENTIALS = (op.exp, op.raised, op.cosh, op.logistic)
_FACTORED = (op.multiply, op.divide, op.power, op.negative, op.where, op.add, op.total)
# Deeper than this, a logarithm is simply taken. That is just as right, and keeps clear of Python's recursion limit.
_DEEPEST = 120


def log_form(root: Node, ranges: Ranges, *, is_log: bool) -> Node:
    """The graph of log f, from that of f or, if `is_log`, of log f itself. It holds where f is not negative."""
    logs: dict[Node, Node] = {}
    exponential: set[Node] = set()

    def log_abs(node: Node, depth: int = 0) -> Node:
        if node not in logs:
            logs[node] = expand(node, depth + 1) if depth < _DEEPEST else op.log_size(node)
        return logs[node]

    def expand(node: Node, depth: int) -> Node:
        if node.op.log_form:
            return as_node(node.op.log_form(node, lambda arg: log_abs(arg, depth), *node.args))
        if node.op in (op.add, op.total) and node in exponential and all(map(ranges.never_negative, node.args)):
            combine = op.logaddexp if node.op is op.add else op.logsumexp
            return combine(*[log_abs(arg, depth) for arg in node.args])
        if node.op is op.add:
            for one, other in node.args, node.args[::-1]:
                if one.is_constant(1) and ranges.never_negative(node):
                    return op.log1p(other)
        return op.log_size(node)

    def rewrite(node: Node) -> Node:
        if node.op in _EXPONENTIALS or (node.op in _FACTORED and not exponential.isdisjoint(node.args)):
            exponential.add(node)
        if node.op is op.log1p and node.args[0] in exponential and ranges.never_negative(node.args[0]):
            return op.logaddexp(0.0, log_abs(node.args[0]))
        return log_abs(node.args[0]) if node.op in (op.log, op.log_size) else node

    root = transform(root, rewrite)
    return cancel_gammas(root if is_log else log_abs(root), ranges)


def with_magnitudes(root: Node) -> Node:
    """Prepare a graph for wide intervals, by telling each function's size where its value over- or underflows."""

    def annotate(node: Node) -> Node:
        result = node
        if node.op.log_form and not node.op.wide:
            result = op.with_magnitude(result, node.op.log_form(node, op.log_size, *node.args))
        if node.op.vanishes:
            # The mean value theorem, from the origin.
            x = node.args[0]
            result = op.with_magnitude(result, op.log_size(x * slope_of(node, op.somewhere(x))))
        return result

    return transform(root, annotate)
