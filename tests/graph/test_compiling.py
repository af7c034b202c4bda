"""Compiled graphs against interpreted ones, for every entry of the table of operations."""

import pickle
import runpy
from pathlib import Path

import numba
import numpy as np
import pytest

from hatbox.graph import operations as op
from hatbox.graph.compiling import MOST_OPERATIONS, CompiledProgram, UncompilableError, compile_scalar
from hatbox.graph.nodes import constant, variable
from hatbox.graph.program import Program

TABLE = runpy.run_path(str(Path(__file__).with_name("test_operations.py")))
x, y, z = VARIABLES = [variable(name) for name in "xyz"]
#: These are written with masks, polynomials or complex numbers, and have no scalar spelling.
INTERPRETED = {
    "airy", "log_gamma_tail", "log_beta_tail",
    "log_expn", "lambertw", "scaled_expi", "sine_integral", "cosine_integral", "fresnel", "log_voigt", "voigt_slope",
}  # fmt: skip


def assert_same_values(roots):
    rng = np.random.default_rng(0)
    points = np.hstack([[TABLE["ordinary"](rng, 500) for _ in VARIABLES], rng.integers(-3, 4, (3, 50)) / 2])
    compiled, interpreted = (kind(roots, VARIABLES).values(*points) for kind in (CompiledProgram, Program))
    for root, actual, expected in zip(roots, compiled, interpreted, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-13, err_msg=str(root), strict=True)


def test_every_operation_gives_the_values_of_the_interpreter():
    assert_same_values([root for name in TABLE["NAMES"] if name not in INTERPRETED for root in TABLE["calls"](name)])


@pytest.mark.parametrize("name", sorted(INTERPRETED))
def test_an_operation_without_a_compiled_form_is_reported(name):
    with pytest.raises(UncompilableError):
        compile_scalar(TABLE["calls"](name)[:1], VARIABLES)


def test_reductions_may_nest_and_differ_in_length():
    short, long = constant([1.0, -2.0, 0.5]), constant(np.linspace(-1, 1, 40))
    centred = long * x - op.logsumexp(long * x)
    assert_same_values([op.total(centred**2 * op.total(short * y)) + op.greatest(short + z), x, constant(np.inf)])


def test_kernels_can_call_a_graph():
    function = compile_scalar([x * y, x - y], [x, y])
    assert numba.njit(lambda: function(3.0, 2.0))() == (6.0, 1.0)


def test_the_names_of_variables_are_not_source():
    odd = variable("not valid) Python\n")
    program = pickle.loads(pickle.dumps(CompiledProgram([odd + 1], [odd])))
    assert program.values(np.array([1.0]))[0].tolist() == [[2.0]]


def test_a_huge_graph_is_reported():
    root = x
    for _ in range(MOST_OPERATIONS + 1):
        root = op.sin(root)
    with pytest.raises(UncompilableError, match="operations"):
        compile_scalar([root], [x])
