"""Checks of a graph's values, enclosures and derivatives against the oracle. Each returns the faults it finds."""

import itertools
import sys

import numpy as np
from flint import arb
from oracle import escapes, evaluate, exact, settle

from hatbox.graph.definedness import requirements
from hatbox.graph.derivatives import differentiate
from hatbox.graph.nodes import VARIABLE, walk
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.wide import Wide
from hatbox.tracing.symbolic.facts import Facts

LARGEST = sys.float_info.max
LANDMARKS = [
    0.0,
    5e-324,
    1e-310,
    2.3e-308,
    1e-160,
    0.5,
    1.0,
    2.0,
    3.0,
    np.pi / 2,
    np.pi,
    709.9,
    745.2,
    2.0**53,
    1e155,
    LARGEST,
]


def numbers(rng, n):
    """Floats of every size, with the awkward ones over-represented."""
    kinds = [
        rng.choice(LANDMARKS, n),
        rng.uniform(0, 1, n),
        rng.uniform(0, 8, n),
        10 ** rng.uniform(-3, 3, n),
        10 ** rng.uniform(-20, 20, n),
        10 ** rng.uniform(-323, 308, n),
        1 - 10 ** rng.uniform(-16, 0, n),
    ]
    return np.choose(rng.integers(len(kinds), size=n), kinds) * rng.choice([-1.0, 1.0, 1.0], n) + 0.0


def cells(rng, n, draw=numbers):
    """Points, narrow cells, wide cells and half-lines."""
    start = draw(rng, n)
    with np.errstate(over="ignore"):
        kinds = [
            start,
            start * (1 + 10 ** rng.uniform(-16, 0, n)),
            start + rng.uniform(-1, 1, n) * 10 ** rng.uniform(-2, 1, n),
            draw(rng, n),
            rng.choice([-np.inf, 0.0, np.inf], n),
        ]
    end = np.choose(rng.choice(len(kinds), n, p=[0.2, 0.3, 0.25, 0.15, 0.1]), kinds)
    return iv.span(np.minimum(start, end), np.maximum(start, end))


def points_in(rng, x):
    """Three points of each cell, in order: its finite ends, and one between."""
    low, high = np.clip(x[:, 0], -LARGEST, LARGEST)
    share = rng.uniform(size=low.shape) ** rng.choice([1, 1, 30], low.shape)
    with np.errstate(over="ignore"):
        return np.array([low, np.clip(low * (1 - share) + high * share, low, high), high])


def both_enclosures(root, box, blurred=False):
    program = Program([root], list(box), blurred=blurred)
    with np.errstate(all="ignore"):
        return program.enclose(*box.values())[0][:, 0], program.enclose_wide(*map(Wide, box.values()))[0][:, 0]


def _compare(root, box, i, y, enclosures):
    cell = {str(variable): x[:, 0, i].tolist() for variable, x in box.items()}
    return [
        f"{kind} enclosure {bounds[:, i].tolist()} of {root} on {cell} misses {y.str(17)}"
        for kind, bounds in zip(["plain", "wide"], enclosures, strict=True)
        if escapes(y, *bounds[:, i])
    ]


def enclosure_faults(rng, root, box, meaning=None):
    """`box` maps each variable to its cells. `meaning` is another graph that `root` must equal."""
    enclosures = both_enclosures(root, box)
    points = {variable: rng.permuted(points_in(rng, x), axis=0) for variable, x in box.items()}
    faults = []
    for i in range(enclosures[0].shape[-1]):
        for point in {tuple(x[k, i] for x in points.values()) for k in range(3)}:
            y = exact(meaning or root, dict(zip(box, point, strict=True)))
            faults += _compare(root, box, i, y, enclosures)
    return faults


def _divided_difference(root, point, variable, nodes):
    values = [evaluate(root, {**point, variable: x}) for x in nodes]
    for order in range(1, len(nodes)):
        values = [
            order * (b - a) / (nodes[k + order] - nodes[k]) for k, (a, b) in enumerate(itertools.pairwise(values))
        ]
    return values[0]


def derivative_faults(rng, root, box, variable, order):
    """A divided difference must lie in the derivative's enclosure, across a jump or a pole too."""
    derivative = root
    for _ in range(order):
        derivative = differentiate(derivative, variable)
    # Differentiation folds constants, and so rounds them.
    with np.errstate(all="ignore"):
        enclosures = [iv.blur(each[:, None], 4)[:, 0] for each in both_enclosures(derivative, box, blurred=True)]
    defined = np.isfinite(enclosures[1]).any(axis=0)
    for requirement in requirements(root):
        defined &= both_enclosures(requirement.slack, box)[0][0] >= 0
    points = {each: points_in(rng, x) for each, x in box.items()}
    faults = []
    for i in np.flatnonzero(defined):
        low, middle, high = points[variable][:, i].tolist()
        point = {each: arb(float(x[1, i])) for each, x in points.items()}
        for ends in {(low, high), (low, middle)}:
            if ends[0] < ends[1]:
                y = settle(lambda p=point, e=ends: _divided_difference(root, p, variable, _nodes(*e, order)))
                faults += _compare(derivative, box, i, y, enclosures)
    return faults


def _nodes(low, high, order):
    return [arb(low), (arb(low) + high) / 2, arb(high)] if order == 2 else [arb(low), arb(high)]


def looseness(root, points):
    """At each point: the error of the float value, and the width of the enclosure, both relative to 1 + |result|."""
    values = Program([root], list(points)).values(*points.values())[0][0]
    bounds = both_enclosures(root, {variable: iv.point(x) for variable, x in points.items()})[0]
    truths = [exact(root, dict(zip(points, point, strict=True))) for point in zip(*points.values(), strict=True)]
    truths = np.array([float(y) if y.is_finite() and y.rel_one_accuracy_bits() > 50 else np.nan for y in truths])
    known = np.abs(truths) < 1e300
    scale = 1 + np.abs(truths[known])
    return np.abs(values[known] - truths[known]) / scale, (bounds[1, known] - bounds[0, known]) / scale


def is_defined(root):
    """The truth value that tracing gives to ``~np.isnan(root)``."""
    return Facts({node: (-np.inf, np.inf) for node in walk([root]) if node.op is VARIABLE}).is_defined(root)
