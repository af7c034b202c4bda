"""Compiled intervals and balls against ball arithmetic, for every entry of the table that has a rule."""

import runpy
from pathlib import Path

import numba
import numpy as np
import pytest
from enclosures import cells, points_in
from oracle import escapes, exact

from hatbox.family.balls import BallWriter
from hatbox.family.enclosing import SpanWriter, has_rule
from hatbox.graph.nodes import variable, walk

TABLE = runpy.run_path(str(Path(__file__).parents[1] / "graph" / "test_operations.py"))
VARIABLES = [variable(name) for name in "xyz"]
CALLS = {name: TABLE["calls"](name) for name in TABLE["NAMES"] if name not in TABLE["VAGUE"]}
#: Each payload compiles apart, so most operations get only their last two calls.
SOME = {"power": slice(1, 10), "polygamma": slice(3), "polygamma_gap": slice(-2, -1), "log_kve": slice(-1, None)}
ROOTS = [
    root
    for name, roots in CALLS.items()
    for root in roots[SOME.get(name, slice(-2, None))]
    if all(has_rule(node) for node in walk([root]) if node.args)
]
CELLS = 30


def enclosures(writer, boxes):
    """The bounds on each root in each box, with shape (roots, 2, boxes)."""
    inputs = {each: writer.load(f"(box[{j}, 0, i], box[{j}, 1, i])") for j, each in enumerate(VARIABLES)}
    lines, results = writer.statements(ROOTS, inputs)
    lines += [f"out[{j}, 0, i], out[{j}, 1, i] = {writer.store(each)}" for j, each in enumerate(results)]
    fill = numba.njit(writer.define(["box", "out", "i"], lines), error_model="numpy")
    out = np.empty((len(ROOTS), 2, boxes.shape[-1]))
    for i in range(boxes.shape[-1]):
        fill(boxes, out, i)
    return out


@pytest.mark.parametrize("writer", [SpanWriter, BallWriter])
def test_every_rule_encloses_the_exact_value_and_is_tight_at_points(writer):
    rng = np.random.default_rng(0)
    ordinary = TABLE["ordinary"]
    wide = [np.concatenate([cells(rng, CELLS), cells(rng, CELLS, ordinary)], axis=-1) for _ in VARIABLES]
    inside = [points_in(rng, each)[rng.integers(3, size=2 * CELLS), np.arange(2 * CELLS)] for each in wide]
    tame = rng.uniform(0.1, 0.9, (3, 1, 1)) + np.zeros((2, 1))
    bounds = enclosures(writer(), np.concatenate([np.array(wide)[:, :, 0], tame], axis=-1))
    faults = []
    for root, found in zip(ROOTS, bounds, strict=True):
        for i, point in enumerate(np.transpose(inside).tolist()):
            if escapes(exact(root, dict(zip(VARIABLES, point, strict=True))), *found[:, i]):
                faults.append(f"{found[:, i]} misses {root} at {point}")
        low, high = found[:, -1]
        if exact(root, dict(zip(VARIABLES, tame[:, 0, 0].tolist(), strict=True))) is not None:
            faults += [f"{root} is loose: {low, high}"] * (not high - low <= 1e-8 * (1 + abs(high)))
    assert not faults, "\n".join(faults[:20])


def test_the_common_operations_have_rules():
    names = {root.op.name for root in ROOTS}
    assert names >= {"exp", "log", "raised", "sin", "total", "piecewise", "polygamma", "log_ndtr", "log_bessel_i"}
