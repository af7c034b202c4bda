"""Compiled graphs against interpreted ones and against ball arithmetic, for every entry of the table of operations."""

import math
import pickle
import runpy
from pathlib import Path

import flint
import numpy as np
import pytest
from enclosures import cells, points_in
from oracle import escapes, exact

from hatbox.graph import operations as op
from hatbox.graph.compiling import CompiledProgram, UncompilableError
from hatbox.graph.compiling.loops import FIRST_REGISTER, WIDTH, run
from hatbox.graph.compiling.machine import Machine, Routine
from hatbox.graph.nodes import constant, variable
from hatbox.graph.program import Program
from hatbox.intervals.rounding import ELEMENTARY

TABLE = runpy.run_path(str(Path(__file__).with_name("test_operations.py")))
x, y, z = VARIABLES = [variable(name) for name in "xyz"]
#: Each payload compiles apart, so these get only some of their calls.
SOME = {"polygamma": slice(3), "polygamma_gap": slice(-2, -1)}
CALLS = {name: TABLE["calls"](name)[SOME.get(name, slice(None))] for name in TABLE["NAMES"]}
RESULTS = FIRST_REGISTER + 6


def machine_for(roots, spans):
    inputs = {each: FIRST_REGISTER + 2 * j for j, each in enumerate(VARIABLES)}
    results = {RESULTS + 2 * j: root for j, root in enumerate(roots)}
    return Machine([Routine(results, inputs, spans=spans)], RESULTS + 2 * len(roots))


def evaluate(roots, boxes, spans=True):
    """From bounds of shape (variables, 2, cells) to those of shape (roots, 2, cells)."""
    machine, count = machine_for(roots, spans), boxes.shape[-1]
    machine.work[FIRST_REGISTER:RESULTS, :count] = boxes.reshape(6, count)
    run(machine.code, machine.work, machine.code[Machine.HEADER], count)
    return machine.work[RESULTS : RESULTS + 2 * len(roots), :count].reshape(-1, 2, count)


def some_boxes(rng, n):
    wide = [np.concatenate([cells(rng, n), cells(rng, n, TABLE["ordinary"])], axis=-1) for _ in VARIABLES]
    inside = [points_in(rng, each)[rng.integers(3, size=2 * n), np.arange(2 * n)] for each in wide]
    return np.array(wide)[:, :, 0], np.transpose(inside).tolist()


def assert_same_values(roots):
    rng = np.random.default_rng(0)
    points = np.hstack([[TABLE["ordinary"](rng, WIDTH - 30) for _ in VARIABLES], rng.integers(-3, 4, (3, 30)) / 2])
    compiled = evaluate(roots, np.stack([points, points], axis=1), spans=False)
    for root, actual, expected in zip(roots, compiled, Program(roots, VARIABLES).values(*points), strict=True):
        np.testing.assert_allclose(actual[0], expected[0], rtol=1e-11, atol=1e-13, err_msg=str(root))


def test_every_operation_gives_the_values_of_the_interpreter():
    assert_same_values([root for roots in CALLS.values() for root in roots])


def test_every_rule_encloses_the_exact_value_and_is_tight_at_points():
    roots = [root for name in CALLS.keys() - TABLE["VAGUE"] for root in CALLS[name]]
    roots = [root for root in roots if not machine_for([root], spans=True).calls_python]
    assert {root.op.name for root in roots} >= {"exp", "log", "raised", "power", "sin", "total", "polygamma", "ndtr"}
    rng = np.random.default_rng(0)
    (boxes, inside), tame = some_boxes(rng, 60), rng.uniform(0.1, 0.9, (3, 1, 1)) + np.zeros((2, 1))
    faults = []
    for root, found in zip(roots, evaluate(roots, np.concatenate([boxes, tame], axis=-1)), strict=True):
        for i, point in enumerate(inside):
            if escapes(exact(root, dict(zip(VARIABLES, point, strict=True))), *found[:, i]):
                faults.append(f"{found[:, i]} misses {root} at {point}")
        low, high = found[:, -1]
        if exact(root, dict(zip(VARIABLES, tame[:, 0, 0].tolist(), strict=True))) is not None:
            faults += [f"{root} is loose: {low, high}"] * (not high - low <= 1e-8 * (1 + abs(high)))
    assert not faults, "\n".join(faults[:20])


@pytest.mark.parametrize("spans", [True, False])
def test_a_result_does_not_depend_on_the_rest_of_its_batch(spans):
    roots, (boxes, _) = [root for roots in CALLS.values() for root in roots], some_boxes(np.random.default_rng(1), 10)
    together, ends = evaluate(roots, boxes, spans), slice(1 + spans)
    for i in range(0, 20, 3):
        for root, alone, among in zip(roots, evaluate(roots, boxes[..., [i]], spans), together, strict=True):
            np.testing.assert_array_equal(alone[ends, 0], among[ends, i], err_msg=str(root))


@pytest.mark.parametrize("name", ["exp", "log", "log1p"])
def test_the_vectorised_functions_keep_half_of_the_accuracy_that_is_assumed_in_hand(name):
    rng = np.random.default_rng(2)
    sizes = 10 ** np.append(rng.uniform(-323, 308, 2000), rng.uniform(-17, 2.85, 2000))
    points = np.concatenate([sizes, -sizes, 1 + sizes, 1 - sizes, rng.uniform(0.5, 2, 4000)])
    points = points[abs(points) < 746 if name == "exp" else points > (0 if name == "log" else -1)]
    program = CompiledProgram([getattr(op, name)(x)], [x])
    with flint.ctx.workprec(100):
        for point, value in zip(points.tolist(), program.values(points)[0][0].tolist(), strict=True):
            expected = float(getattr(flint.arb(point), name)())
            assert value == expected or abs(value - expected) <= ELEMENTARY.relative / 2 * abs(expected) + 1e-323
    edges = np.array([-math.inf, -1e300, -1.0, -0.0, 0.0, 1e300, math.inf, math.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(program.values(edges)[0][0], getattr(np, name)(edges), rtol=1e-15)


def test_reductions_may_nest_and_differ_in_length():
    short, long = constant([1.0, -2.0, 0.5]), constant(np.linspace(-1, 1, 2 * WIDTH + 40))
    centred = long * x - op.logsumexp(long * x)
    roots = [op.total(centred**2 * op.total(short * y)) + op.greatest(short + z), x, constant(np.inf)]
    assert_same_values(roots)
    points = np.random.default_rng(3).normal(size=(3, 50))
    found, expected = evaluate(roots, np.stack([points, points], axis=1))[0], Program(roots, VARIABLES).values(*points)
    np.testing.assert_allclose(found, np.tile(expected[0], (2, 1)), rtol=1e-9)


def test_a_program_takes_any_number_of_points_and_can_be_pickled():
    program, points = pickle.loads(pickle.dumps(CompiledProgram([x * y, x], [x, y]))), np.arange(3.0 * WIDTH + 5)
    assert np.array_equal(program.values(points, np.array(2.0)), [[2 * points], [points]])


def test_a_program_that_would_call_python_is_refused():
    with pytest.raises(UncompilableError):
        CompiledProgram(CALLS["airy"][:1], VARIABLES)
