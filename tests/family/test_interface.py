"""Arguments, repeatability and refusals."""

import itertools
import os
import pickle
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from numpy import inf, nan, pi
from scipy import stats

import hatbox as hb
from hatbox.family import general, routines, tables
from hatbox.graph.compiling import machine


@pytest.fixture(scope="module")
def gamma():
    return hb.Family(lambda x, a, b=1.0: (a - 1) * np.log(x) - b * x, (0, inf), log=True)


@pytest.fixture(scope="module")
def ramp():
    return hb.Family(lambda x, c, slope: c * (1 + slope * x), (0, "high"))


def make_wavy():
    """Depending on the row it is concave, tabled, bisected, or beyond every compiled path."""
    return hb.Family(lambda x, a, b: a * np.cos(x) + b * np.log(abs(x - 2)) * (b < 0), (-pi / 2, pi), log=True)


@pytest.fixture(scope="module")
def wavy():
    return make_wavy()


def test_the_result_has_the_shape_and_then_that_of_the_parameters(gamma):
    assert gamma.parameters == ("a", "b")
    assert gamma.sample((4, 5), a=np.ones((2, 1)), b=[1, 2, 3]).shape == (4, 5, 2, 3)
    assert gamma.sample(0, a=[1, 2]).shape == (0, 2)
    assert gamma.sample(a=[]).shape == (0,)
    assert type(gamma.sample(a=2)) is type(gamma.sample(a=np.array(2.0))) is np.float64


def test_each_draw_gets_its_own_parameters_in_any_layout(gamma):
    a = np.asfortranarray(10.0 ** np.arange(6, 12).reshape(2, 3))
    np.testing.assert_allclose(gamma.sample(20_000, a=a, b=[[1], [10]], rng=0) / a * [[1], [10]], 1, rtol=0.01)


def test_a_draw_depends_only_on_the_seed_its_index_and_its_parameters(wavy):
    rng = np.random.default_rng(0)
    a, b = rng.choice([0.0, 0.5, 3.0, -20.0, 1e5], 3000), rng.choice([0.0, 1.0, -0.5], 3000, p=[0.6, 0.39, 0.01])
    assert len({wavy.method(a=each, b=other) for each, other in set(zip(a, b, strict=True))}) >= 3
    x = wavy.sample(a=a, b=b, rng=1, workers=1)
    assert np.array_equal(make_wavy().sample(a=a[:100], b=b[:100], rng=1), x[:100])
    assert np.array_equal(wavy.sample(a=a, b=b, rng=1, workers=4), x)
    assert wavy.sample(a=a[0], b=b[0], rng=1) == x[0]
    kept = rng.random(3000) < 0.5
    assert np.array_equal(wavy.sample(a=np.where(kept, a, 2.0), b=np.where(kept, b, 0.0), rng=1)[kept], x[kept])


@pytest.mark.parametrize("a", [0.3, 1e6])
def test_a_draw_is_the_same_among_equal_rows_and_among_others(gamma, a):
    mixed = gamma.sample(a=np.where(np.arange(200_000) % 2, a, 7 * a), rng=2, workers=2)
    assert np.array_equal(gamma.sample(len(mixed), a=a, rng=2, workers=1)[1::2], mixed[1::2])


def test_a_table_is_the_same_whether_it_is_built_alone_or_with_others():
    data, a = np.random.default_rng(0).normal(size=40), np.geomspace(0.1, 10, 100)
    data = np.append(data, -data)  # symmetry ties the cells, so that the last bit decides which is cut
    alone, together = (
        hb.Family(lambda x, a: -np.sum(np.log1p(a * (x - data) ** 2)) / 20, (-6, 6), log=True) for _ in range(2)
    )
    assert "tables" in {alone.method(a=each).split()[0] for each in a}
    assert np.array_equal(alone.sample(200, a=a, rng=1), together.sample(200, a=a, rng=1))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_can_draw_though_it_was_forked_while_a_table_was_being_built(monkeypatch):
    family, building, forked = hb.Family("a * cos(x)", (-3, 3), log=True), threading.Event(), threading.Event()
    family.sample(a=1.0)
    with monkeypatch.context() as patch:
        patch.setattr(tables.Tables, "_build", lambda *_: (building.set(), forked.wait()))
        thread = threading.Thread(target=family.sample, kwargs={"a": 2.0})
        thread.start()
        building.wait()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            os._exit(0 if abs(family.sample(a=2.0)) < 3 else 1)
        finally:
            os._exit(1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


def test_a_call_from_within_another_is_refused_and_does_no_harm(monkeypatch):
    def interrupt(_):
        with pytest.raises(hb.HatboxError, match="interrupted another"):
            family.sample(a=1e3)
        interruptions.append(1)

    expected, interruptions = long_sum().sample(a=1.0, rng=1), []
    monkeypatch.setattr(machine, "_pause", interrupt)
    family = long_sum()
    assert family.sample(a=1.0, rng=1) == expected
    assert interruptions


def test_an_error_in_a_call_back_to_python_passes_through_and_leaves_the_family_whole(monkeypatch):
    def from_table(*arguments, real=machine._from_table):
        if next(calls) == 30:
            raise MemoryError
        real(*arguments)

    def make():
        return hb.Family(lambda x, a: np.interp(x, [0, 1, 2], [1, 3, 2]) ** a, (0, 2))

    monkeypatch.setattr(machine, "_from_table", from_table)
    family, calls = make(), itertools.count()
    with pytest.raises(MemoryError):
        family.sample(50, a=[1, 2], rng=1)
    assert np.array_equal(family.sample(50, a=[1, 2], rng=1), make().sample(50, a=[1, 2], rng=1))


def test_single_calls_reuse_what_python_has_enclosed_and_draw_the_same(monkeypatch):
    calls, real = [], machine._from_table
    monkeypatch.setattr(machine, "_from_table", lambda *arguments: calls.append(1) or real(*arguments))
    family = hb.Family(
        lambda x, a, b, c: np.interp(x, [0, 1, 2], [1, 3, 2]) * np.exp(-a * (x - b) ** 2 - c * x), (0, 2)
    )
    rows = np.random.default_rng(0).uniform(1, 2, (3, 100))
    singles = [family.sample(a=a, b=b, c=c, rng=1) for a, b, c in rows.T]
    assert 0 < len(calls) < 3 * len(singles)
    for i in range(0, 100, 20):
        assert family.sample(parameters=dict(zip("abc", rows[:, i:], strict=True)), rng=1)[0] == singles[i]


def test_a_generator_is_advanced_and_a_copy_gives_the_same_draws(gamma):
    rng = np.random.default_rng(3)
    first = gamma.sample(a=2.0, rng=rng)
    assert gamma.sample(a=2.0, rng=rng) != first
    assert pickle.loads(pickle.dumps(gamma)).sample(a=2.0, rng=3) == first


def test_a_loop_of_scalar_calls_neither_compiles_nor_proves_again(gamma, wavy, monkeypatch):
    gamma.sample(a=[1.0, 1e9], b=1.0), wavy.sample(a=1e5, b=1.0)
    monkeypatch.setattr(routines, "Machine", None)
    monkeypatch.setattr(general, "prove", None)
    rng = np.random.default_rng(4)
    for a, b in 10 ** rng.uniform(-2, 4, (500, 2)):
        assert gamma.sample(a=a, b=b, rng=rng) >= 0
        assert -pi / 2 <= wavy.sample(a=a, b=b, rng=rng) <= pi


def test_a_location_or_scale_that_a_table_leaves_out_is_still_checked():
    student = hb.Family(stats.t, (-inf, inf))
    assert student.method(df=3, loc=1, scale=2) == "tables in z"
    bad = (3, 0, -1), (3, 0, 0), (3, 0, nan), (3, nan, 1), (3, inf, 1), (3, 0, inf), (0, 0, 1), (-3, 0, 1)
    for df, loc, scale in bad:
        with pytest.raises(hb.HatboxError, match="no draw for the row"):
            student.sample(df=df, loc=loc, scale=scale)


def test_no_table_is_built_for_a_long_sum_that_tangents_serve():
    assert long_sum().method(a=1.0) == "adaptive rejection in x"


def long_sum():
    data = np.linspace(0, 1, 300_000)
    return hb.Family(lambda x, a: -a * np.sum(np.logaddexp(x - data, data - x)), (-inf, inf), log=True)


def test_ctrl_c_reaches_a_row_in_the_middle_of_its_data(monkeypatch):
    monkeypatch.setattr(machine, "_pause", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        long_sum().sample(a=1.0)


def test_a_row_is_abandoned_in_the_middle_of_its_data_once_another_thread_has_failed():
    with pytest.raises(MemoryError), machine.watching([MemoryError()]):
        long_sum().sample(a=1.0)


def test_memory_is_the_output_and_a_constant(gamma):
    a, b = np.full((1000, 1), 2, np.int32), np.ones(2000, np.float32)
    gamma.sample(a=1, b=1)
    tracemalloc.start()
    x = gamma.sample(a=a, b=b, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes + 4e6


def test_parameters_may_have_the_names_of_arguments():
    family = hb.Family(lambda x, shape, rng, self: x ** (shape - 1) * np.exp(-x * rng * self), (0, inf))
    with pytest.raises(hb.HatboxError, match=r"parameters=\{'shape': \.\.\.\}"):
        family.sample(shape=2, rng=1, self=1)
    assert family.sample(3, parameters={"shape": 1e8, "rng": 1e4}, self=1e4) == pytest.approx([1, 1, 1], rel=1e-3)


def test_the_parameters_come_from_the_function_and_from_the_ends():
    assert hb.Family("x^a * exp(-pi * b)", (0, "c")).parameters == ("a", "b", "c")
    assert hb.Family(stats.norm(), (lambda m, w: m - w, "m")).parameters == ("m", "w")
    assert hb.Family(stats.gamma, ("loc", inf)).parameters == ("a", "loc", "scale")
    assert hb.Family(lambda x, **rest: x ** rest["a"], (0, 1), parameters=["a"]).parameters == ("a",)
    assert hb.Family(lambda x, a, n=3, y=(1, 2): sum(a * y[0] * x**i for i in range(n)), (0, 1)).parameters == ("a",)


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [(nan, 1.0, "NaN"), (0.0, 1.0, "not integrable"), (2.0, -1.0, "not integrable"), (2.0, inf, "zero everywhere")],
)
def test_a_bad_row_is_named_with_its_values(gamma, a, b, cause):
    rows = np.ones((2, 3, 400))
    rows[:, 2, 17] = a, b
    with pytest.raises(hb.HatboxError, match=rf"row \(2, 17\) \(a = {a}, b = {b}\).*{cause}"):
        gamma.sample(5, a=rows[0], b=rows[1])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"slope": -1.5}, "negative"),
        ({"c": -1}, "negative"),
        ({"c": 0}, "zero everywhere"),
        ({"high": 0}, "empty"),
        ({"high": -1}, "reversed"),
        ({"high": nan}, "NaN"),
    ],
)
def test_a_row_that_is_negative_or_empty_is_refused(ramp, row, cause):
    with pytest.raises(hb.HatboxError, match=cause):
        ramp.sample(**{"c": 1, "slope": 1, "high": 1} | row)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a value for 'a'"),
        ({"a": 1, "c": 1}, "no parameter 'c'"),
        ({"a": "one"}, "real number"),
        ({"a": 1j}, "real number"),
        ({"a": 10**400}, "real number"),
        ({"a": np.ma.masked_equal([1, 2], 2)}, "real number"),
        ({"a": [1, 2], "b": [1, 2, 3]}, r"a has \(2,\), b has \(3,\)"),
        ({"a": 1, "parameters": {"a": 2}}, "no keyword"),
        ({"a": 1, "shape": -1}, "shape"),
        ({"a": 1, "shape": 10**14}, "memory"),
        ({"a": 1, "workers": 0}, "workers"),
        ({"a": 1, "rng": "seed"}, "rng"),
    ],
)
def test_bad_arguments_are_refused(gamma, arguments, message):
    with pytest.raises(hb.HatboxError, match=message):
        gamma.sample(**arguments)


@pytest.mark.parametrize(
    ("f", "domain", "error", "message"),
    [
        (lambda x, a: x, None, hb.HatboxError, "low, high"),
        (lambda x, a: x, (1, 0), hb.HatboxError, "reversed"),
        (lambda x, a: x, [(0, 1), (0, 1)], hb.HatboxError, "one variable"),
        (lambda x, a: a * float(str(x)), (0, 1), hb.UnprovableError, "traced"),
    ],
)
def test_a_bad_family_is_refused_when_it_is_made(f, domain, error, message):
    with pytest.raises(error, match=message):
        hb.Family(f, domain)


def test_a_continuous_distribution_cannot_be_made_discrete():
    with pytest.raises(hb.HatboxError, match="norm is continuous"):
        hb.Family(stats.norm, (-inf, inf), discrete=True)


def test_a_trace_that_differs_from_the_function_is_refused():
    def two_faced(x, a):
        return a * x if type(x).__module__ == "numpy" else a

    with pytest.raises(hb.UnprovableError):
        hb.Family(two_faced, (0, 1))
