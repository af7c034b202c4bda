"""Gamma functions whose arguments differ by whole numbers, as in a beta-binomial or negative binomial likelihood.

``gammaln(x + k) - gammaln(x)`` is the sum of ``log(x + j)`` for j below k. So written, it neither cancels at a large x
nor meets two poles at a small one, and each term is convex in log(x).
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.boxes.formulas.squares import complete_squares
from hatbox.envelope.boxes.formulas.terms import joined, terms_of
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, Node, constant
from hatbox.graph.special.gamma import gammaln, polygamma, polygamma_gap

MOST_COUNT = 5000
# Weights whose sum is this much smaller than they are have cancelled, but for rounding.
_CANCELLED = 1e-13


class _Gammas(NamedTuple):
    """``sum(weights * gammaln(base + offsets))``"""

    base: Node
    offsets: Floats
    weights: Floats


def with_rising_factorials(root: Node, variables: Sequence[Node]) -> Node:
    """Rewrite such terms of a sum."""
    others, kin = [], defaultdict(list)
    for scale, term in terms_of(root):
        if found := _read(scale, term, variables):
            kin[frozenset(terms_of(found.base))].append((scale, term, found))
        else:
            others.append((scale, term))
    changed = False
    for members in kin.values():
        offsets = np.concatenate([found.offsets for *_, found in members])
        weights = np.concatenate([found.weights for *_, found in members])
        counts = offsets - offsets.min()
        if offsets.min() >= 0 and 0 < counts.max() <= MOST_COUNT and (counts % 1 == 0).all():
            first, changed = members[0][2].base + float(offsets.min()), True
            whole, *above = np.cumsum(np.bincount(counts.astype(np.int64), weights)[::-1])[::-1]
            # Far out, the least remainder of a gamma function would outweigh all the logarithms.
            whole = whole if abs(whole) > _CANCELLED * np.abs(weights).sum() else 0.0
            logs = constant(above) * op.log_size(first + constant(np.arange(len(above))))
            others += [(float(whole), gammaln(first)), (1.0, op.total(logs))]
        else:
            others += [(scale, term) for scale, term, _ in members]
    return joined(others) if changed else root


def _read(scale: float, term: Node, variables: Sequence[Node]) -> _Gammas | None:
    term = term.args[0] if term.op is op.total else term
    weights = np.full(term.rows, scale)
    for data, rest in (term.args, term.args[::-1]) if term.op is op.multiply else ():
        if data.op is CONSTANT:
            term, weights = rest, weights * data.payload
    if term.op not in (polygamma, polygamma_gap) or term.payload != -1:
        return None
    parts = terms_of(term.args[0])
    base = joined(part for part in parts if part[1].op is not CONSTANT)
    offsets = joined(part for part in parts if part[1].op is CONSTANT).payload + np.zeros_like(weights)
    if base.rows > 1 or base.op is CONSTANT:
        return None
    base = complete_squares(base, variables)  # which sees that m * k + (1 - m) * k is k
    if term.op is polygamma:
        return _Gammas(base, offsets, weights)
    if term.args[1].op is not CONSTANT:
        return None
    return _Gammas(base, np.append(offsets + term.args[1].payload, offsets), np.append(weights, -weights))
