"""What tracing promises beyond the right values: small graphs, no side effects, and clear refusals."""

import itertools
import math
import pickle
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, interpolate, optimize, special

from hatbox import HatboxError, UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import variable, walk
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.tracing.density import Density
from hatbox.tracing.symbolic import session

inf = math.inf
UNIT, REAL = (0, 1), (-inf, inf)
X = variable("x")


def traced_values(density, *columns):
    return Program([density.trace()], density.variables).values(*columns)[0][0]


def trace_and_verify(f, domain=UNIT, points=(0.1, 0.5, 0.9), **options):
    density = Density.of(f, domain, **options)
    density.verify(density.trace(), points)


def test_graph_is_the_formula():
    assert Density.of(lambda x: x**3 / np.expm1(x), (0, inf)).trace() is X**3 / op.expm1(X)


def test_parameters_stay_symbolic_and_apart_from_coordinates():
    density = Density.of(lambda t, x, a=1.0: math.sqrt(a - 3) * t + x, UNIT, parameters=["x", "a"])
    assert len(set(density.variables)) == 3
    assert traced_values(density, [0.5], [2.0], [7.0]) == density.evaluate([[0.5, 2.0, 7.0]]) == 3.0


def test_density_pickles():
    density = pickle.loads(pickle.dumps(Density.of("exp(-x^2)", REAL)))
    assert density.trace() is op.exp(-(X**2))


def test_data_stay_on_one_axis():
    rng = np.random.default_rng(0)
    design, outcome = rng.normal(size=(100_000, 3)), rng.random(100_000) < 0.5

    def posterior(beta):
        p = special.expit(design @ beta)
        terms = np.log(1 - p)
        terms[outcome] = np.log(p[outcome])
        return sum(terms[1:]) + np.einsum("ij,j->i", design, beta).max()

    density = Density.of(posterior, [REAL] * 3, log=True)
    assert len(walk([density.trace()])) < 100
    density.verify(density.trace(), [0.1, 0.2, -0.3])


def test_independent_branches_give_a_linear_graph():
    def f(x):
        total = 0.0
        for i in range(1, 41):
            if math.sin(i * x) > 0:
                total += x / i
        return total

    density = Density.of(f, (0, 10))
    assert len(walk([density.trace()])) < 40 * 12
    x = np.linspace(0.01, 10, 200)
    np.testing.assert_allclose(traced_values(density, x), density.evaluate(x))


def test_branch_outside_the_domain_is_not_followed():
    assert Density.of(lambda x: x if x < 2 else integrate.quad(math.exp, 0, x)[0], UNIT).trace() is X


def test_comparison_with_nan_is_false_and_leaves_no_trace_when_needless():
    f = lambda x: np.where(np.log(np.sqrt(x)) < 1, 2.0, 3.0) + 10 * (np.sqrt(x) != 5)
    assert traced_values(Density.of(f, (-1, 1)), [-0.5, 0.5]).tolist() == [13.0, 12.0]
    assert Density.of(lambda x: np.sqrt(x) > 0.5, UNIT).trace() is op.positive(X**0.5 - 0.5)


@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_grid_is_enclosed_tightly_across_its_lines(method):
    axis = np.arange(40.0)
    values = np.random.default_rng(0).uniform(1, 2, (40, 40))
    grid = interpolate.RegularGridInterpolator((axis, axis), values, method)
    density = Density.of(grid, [(0, 39)] * 2)
    low, high = Program([density.trace()], density.variables).enclose(iv.span(15.999, 16.001), iv.span(6.999, 7.001))[0]
    assert low <= grid([16, 7]) <= high < low + 0.03


def test_spline_that_ends_at_zero_is_not_negative_by_rounding():
    spline = interpolate.PchipInterpolator([0, 0.3, 0.7, 1.1], [0, 1.7, 0.9, 0])
    assert traced_values(Density.of(spline, (0, 1.1)), [0.0, 1.1]).tolist() == [0.0, 0.0]


def test_nothing_of_the_users_is_changed_and_the_graph_is_a_snapshot():
    data, seen, exp = np.arange(10.0), [], math.exp

    def f(x):
        seen.append(x)
        return np.sum(data * math.exp(x))

    density = Density.of(f, UNIT)
    root = density.trace()
    data[:] = 0
    assert all(isinstance(each, float) for each in seen)
    assert math.exp is exp
    assert Program([root], density.variables).values([0.0])[0].item() == 45


def test_data_frame_is_left_without_traced_values():
    frame = pd.DataFrame({"t": [1.0, 2.0]})

    def f(x):
        frame["model"] = x * frame.t
        return frame.model.sum()

    assert traced_values(Density.of(f, UNIT), [0.5]) == 1.5
    assert frame.model.dtype == float


def test_threads_trace_independently():
    def trace(a):
        return Density.of(lambda x: math.exp(a * x) if x > 0.5 else min(x, a), UNIT).trace()

    shapes = [2.0 + i for i in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(trace, shapes)) == list(map(trace, shapes))


def test_plain_functions_need_no_scipy_subpackage():
    program = (
        "import sys, math; from hatbox.tracing.density import Density;"
        "[Density.of(f, (0, 1)).trace() for f in (lambda x: math.exp(-x), 'sin(x)^2')];"
        "sys.exit(any(name in sys.modules for name in ('scipy.special', 'scipy.stats', 'scipy.interpolate')))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def swallows_everything(x):
    try:
        return integrate.quad(math.exp, 0, x)[0]
    except:  # noqa: E722
        return 1.0


def halves_for_ever(x):
    while x > 1:
        x /= 1.5
    return x


@pytest.mark.parametrize(
    ("f", "culprit"),
    [
        (lambda x: integrate.quad(math.cos, 0, x)[0], r"scipy.integrate.quad \(test_density.py, line"),
        (lambda x: integrate.quad(lambda t: math.exp(-x * t), 0, 1)[0], "scipy.integrate.quad"),
        (lambda x: optimize.minimize_scalar(lambda t: (t - x) ** 2 + t * t).fun, "scipy.optimize.minimize_scalar"),
        (lambda x: np.linalg.eigvalsh([[1, x], [x, 2]])[1], "numpy.linalg.eigvalsh"),
        (lambda x: abs(special.wofz(x + 1j)), "imaginary part"),
        (lambda x: np.interp(x, [0, 2, 1], [1, 2, 3]), "ascending"),
        (lambda x: np.sum((np.ma.masked_invalid([1, inf]) - x) ** 2), "masked array"),
        (lambda x: (column := pd.Series([1.0, 2.0]))[column < x].sum(), "pandas"),
        (lambda x: (pd.Series([1.0, 2.0]) * x + pd.Series([1.0])).sum(), "labels differ"),
        (swallows_everything, "scipy.integrate.quad"),
        (halves_for_ever, "limit of 1024 ways"),
    ],
)
def test_obstacle_is_named(f, culprit):
    with pytest.raises(UnprovableError, match=f"{culprit}.*allow_estimate=True"):
        Density.of(f, (0, inf)).trace()


def test_size_is_limited(monkeypatch):
    monkeypatch.setattr(session, "MAX_OPERATIONS", 2000)
    with pytest.raises(UnprovableError, match="2,000 operations"):
        Density.of(lambda x: sum(x * i for i in range(5000)), UNIT).trace()


GENERATOR, COUNTER, VALUES = np.random.default_rng(0), itertools.count(), iter(range(10**6))


@pytest.mark.parametrize(
    "noise",
    [
        lambda: GENERATOR.random(),
        lambda: np.random.default_rng().random(),
        lambda: random.random() > 2,
        lambda: time.time(),
        lambda: 1e12 * next(COUNTER),
        lambda: next(VALUES),
    ],
)
def test_changing_values_are_never_frozen(noise):
    with pytest.raises(UnprovableError, match="randomness or hidden state"):
        trace_and_verify(lambda x: x + 1e-25 * noise())


def test_function_that_knows_the_proxy_is_refused():
    with pytest.raises(UnprovableError, match="formula traced from it"):
        trace_and_verify(lambda x: x if x.__class__.__name__ == "float64" else 2 * x)


def checks_mass(x):
    if 0.5 < x < 0.5001:
        raise ValueError("forbidden mass")
    return x


@pytest.mark.parametrize(
    ("f", "message", "cause"),
    [
        (lambda x: None, "returns None at x = ", None),
        (lambda x: x if x < 0.9 else None, "returns None at x = 0.9", None),
        (lambda x: x + 1j, "complex", None),
        (lambda x: x if x < 0.9 else 1j * x, "complex", None),
        (lambda x: np.array([x, x]), r"shape \(2,\)", None),
        (lambda x: "x", "real number", None),
        (lambda x: {}["mass"], "KeyError: 'mass' at x = ", KeyError),
        (lambda x, y: x, "missing 1 required", TypeError),
        (checks_mass, "forbidden mass at x = 0.5000", ValueError),
    ],
)
def test_fault_of_the_function_is_not_blamed_on_tracing(f, message, cause):
    with pytest.raises(HatboxError, match=message) as caught:
        Density.of(f, UNIT).trace()
    assert type(caught.value) is HatboxError
    assert isinstance(caught.value.__cause__, cause or type(None))


def test_not_a_density():
    with pytest.raises(HatboxError, match="give a function"):
        Density.of(3.0, UNIT)


@pytest.mark.parametrize(
    ("f", "points", "options"),
    [
        (lambda x: math.exp(-x) * math.sinh(math.sqrt(x)), [1.0, 1e7], {}),
        (lambda x: math.log(math.exp(-x * x)), [1.0, 27.0, 40.0], {"log": True}),
        (lambda x: np.log(np.exp(-x * x)), [1.0, 27.2, 40.0], {"log": True}),
        (lambda x: math.sin(x) / float(x), [0.0, 1.0], {}),
        (lambda x: np.sum(np.float32([0.1, 0.7] * 50) - float(x)), [0.9, 3.3], {"log": True}),
        (lambda k: 2.5**k / math.factorial(k), [3, 500, 1e15], {"discrete": True}),
        (lambda k: np.where(~(k > 2), 1, 2) * 0.5**k, [1, 5], {"discrete": True}),
    ],
)
@pytest.mark.filterwarnings("ignore:Bitwise inversion")
def test_verify_tolerates_floats_but_not_another_graph(f, points, options):
    density = Density.of(f, (0, inf), **options)
    density.verify(density.trace(), points)
    with pytest.raises(UnprovableError):
        density.verify(density.trace() * 1.0001, points)


def test_evaluate_is_vectorised_only_where_that_agrees():
    calls, x = [], np.linspace(0, 1, 500)

    def f(x):
        calls.append(x)
        return np.exp(x)

    np.testing.assert_allclose(Density.of(f, UNIT).evaluate(x), np.exp(x))
    assert len(calls) < 20
    assert Density.of(lambda x: x + np.mean(x), UNIT).evaluate(x).tolist() == (2 * x).tolist()


def test_evaluate_passes_python_ints_and_gives_nan_for_overflow():
    values = Density.of(lambda k: 2**k / math.factorial(k) * 2.0**k, (0, inf), discrete=True).evaluate([70, 2000])
    assert values[0] == pytest.approx(4**70 / math.factorial(70), abs=0, rel=1e-12)
    assert np.isnan(values[1])


def test_running_out_of_time_never_selects_a_table(monkeypatch):
    monkeypatch.setattr(session, "MAX_SECONDS", -1.0)
    with pytest.raises(UnprovableError, match="seconds"):
        Density.of(lambda k: sum(k * i for i in range(2000)), (0, 3), discrete=True).trace()
