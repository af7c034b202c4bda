"""The interface that all samplers share."""

import _thread
import io
import multiprocessing
import os
import pickle
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hand_bands import Polyline, Staircase, Triples, bell
from numpy.testing import assert_array_equal

from hatbox import HatboxError, progress
from hatbox.engine.drawing import Drawing
from hatbox.engine.source import Counts, Source

N = 2_000_003


@pytest.fixture(scope="module")
def sampler():
    return bell().sampler(0.005)


@pytest.fixture(scope="module")
def stream(sampler):
    return sampler.sample(N, rng=1, workers=1)


@pytest.mark.parametrize("workers", [None, 2, 3, 7.0])
def test_threads_do_not_change_the_draws(sampler, stream, workers):
    assert_array_equal(sampler.sample(N, rng=1, workers=workers), stream)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (0, (0,)),
        (1, (1,)),
        (1e3, (1000,)),
        (np.int8(5), (5,)),
        ((2, 0), (2, 0)),
        ([2, 3.0], (2, 3)),
        (np.ones(2), (1, 1)),
    ],
)
def test_every_shape_is_a_prefix(sampler, stream, shape, expected):
    draws = sampler.sample(shape, rng=1)
    assert draws.shape == expected
    assert_array_equal(draws.ravel(), stream[: draws.size])


def test_one_draw_is_a_scalar(sampler, stream):
    for draw in sampler.sample(rng=1), sampler.sample(None, rng=1), sampler.sample(rng=1, device="cpu"):
        assert type(draw) is np.float64
        assert draw == stream[0]
    assert type(sampler.sample(rng=1, dtype="float32")) is np.float32


def test_a_generator_moves_on_by_the_same_step_for_any_request(sampler):
    first, second = np.random.default_rng(1), np.random.default_rng(1)
    assert sampler.sample(rng=first) == sampler.sample(1000, rng=second)[0] != sampler.sample(rng=first)
    assert sampler.sample(rng=np.random.default_rng(1)) != sampler.sample(rng=second)
    assert first.random() == second.random()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a.T, lambda a: a[:, ::2], lambda a: a[::-1, 0], lambda a: a[0, 0, ...]]
)
def test_out_of_any_layout(sampler, stream, dtype, view):
    out = view(np.zeros((1000, 600), dtype))
    assert sampler.sample(out=out, rng=1) is out
    assert_array_equal(out.ravel(), stream[: out.size].astype(dtype))


def test_out_that_is_not_aligned(sampler, stream):
    out = np.zeros(801, np.uint8)[1:].view(np.float64)
    assert_array_equal(sampler.sample(100, out=out, rng=1), stream[:100])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"shape": shape}, "whole number") for shape in (-1, 2.5, np.nan, np.inf, "3", True, (2, -1), 2**63, 1j)),
        ({"shape": (2**40, 2**40)}, "more than"),
        ({"shape": (1,) * 70}, "axes"),
        ({"shape": 1e15}, "more memory"),
        *(({"workers": workers}, "workers") for workers in (0, -1, 1.5, "2")),
        ({"dtype": int}, "float64 or float32"),
        ({"dtype": "nonsense"}, "no NumPy type"),
        ({"device": "tpu"}, "device"),
        ({"rng": -1}, "no seed"),
        ({"out": [0.0]}, "not a list"),
        ({"out": np.broadcast_to(0.0, 3)}, "read-only"),
        ({"out": np.empty(3, int)}, "float64 or float32"),
        ({"out": np.empty(3), "shape": 4}, "out has shape"),
        ({"out": np.empty(3), "dtype": np.float32}, "out has type"),
    ],
)
def test_bad_arguments(sampler, arguments, message):
    with pytest.raises(HatboxError, match=message):
        sampler.sample(**arguments)


def test_discrete_draws_are_int64():
    sampler = Staircase([0, 5], [[1], [2]]).sampler()
    assert sampler.sample(3, dtype=np.int64).dtype == np.int64
    assert type(sampler.sample()) is np.int64
    with pytest.raises(HatboxError, match="int64"):
        sampler.sample(3, dtype=np.float32)


def test_float32_stays_within_the_support():
    low, high = 1 + 1e-8, 1 + 1e-6
    draws = Polyline([low, high], [1, 1]).sampler().sample(10_000, rng=2, dtype=np.float32).astype(float)
    assert low <= draws.min() < draws.max() <= high


def test_float32_is_refused_where_the_mass_does_not_fit():
    assert np.isfinite(Polyline([0, 1, 1e39], [1, 1e-60, 0]).sampler().sample(10, dtype=np.float32)).all()
    with pytest.raises(HatboxError, match="of the mass lies beyond"):
        Polyline([0, 1, 1e39], [1, 1e-45, 0]).sampler().sample(10, dtype=np.float32)
    assert Polyline([0, 1, 1e39], [1, 1e-45, 0]).sampler(1.0).sample(10, rng=1, dtype=np.float32).max() < 1  # in doubt
    with pytest.raises(HatboxError, match="No float32"):
        Polyline([1e-60, 1e-50], [1, 1]).sampler().sample(10, dtype=np.float32)
    with pytest.raises(HatboxError, match="A draw of size"):
        Drawing(Triples(1e39)).sample(100, rng=1, dtype=np.float32)


def test_vector_draws():
    sampler = Drawing(Triples())
    whole = sampler.sample(30_000, rng=1, workers=2)
    assert_array_equal(sampler.sample(rng=1), whole[0])
    assert_array_equal(sampler.sample((2, 5), rng=1), whole[:10].reshape(2, 5, 3))
    assert_array_equal(sampler.sample(out=np.empty((3, 30_000), np.float32).T, rng=1), whole.astype(np.float32))
    for shape in (), (4, 2):
        with pytest.raises(HatboxError, match="out has shape"):
            sampler.sample(out=np.empty(shape))


def test_batches_are_the_same_stream(sampler, stream):
    assert_array_equal(np.concatenate(list(sampler.batches(N, rng=1))), stream)
    assert [len(batch) for batch in sampler.batches(25, size=10)] == [10, 10, 5]
    with pytest.raises(HatboxError, match="whole number"):
        sampler.batches(-1)


def test_measure_counts_proposals_and_evaluations():
    measured = bell().sampler(0.25).measure(200_000, rng=3)
    low, high = measured.acceptance_interval(1 - 1e-6)
    assert measured.draws == 200_000
    assert low < 0.8 < high < low + 0.01
    assert measured.evaluations / measured.proposals == pytest.approx(0.4, abs=0.005)  # five standard deviations


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_memory_is_the_output_and_little_more(sampler, dtype):
    out = np.empty(20_000_000, dtype)
    tracemalloc.start()
    try:
        sampler.sample(out=out, rng=4, workers=8)
        sampler.measure(len(out), rng=4)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_pickling(sampler, stream):
    assert_array_equal(pickle.loads(pickle.dumps(sampler)).sample(50_000, rng=1), stream[:50_000])


def test_several_callers_at_once(sampler, stream):
    with ThreadPoolExecutor(4) as pool:
        for draws in pool.map(lambda _: sampler.sample(N, rng=1, workers=2), range(4)):
            assert_array_equal(draws, stream)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_drawing_after_a_fork(sampler, stream):
    sampler.sample(N, workers=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(sampler.sample(N, rng=1, workers=2), stream), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


class Eventful(Source):
    """Calls `event` in each chunk from the third on, and counts the draws made."""

    cost = 1e6

    def __init__(self, event):
        self.event, self.chunks = event, []

    def fill(self, key, start, out):
        self.chunks.append(len(out))
        time.sleep(1e-3 * len(out))
        if len(self.chunks) > 2:
            self.event()
        return Counts(len(out), 0)


@pytest.mark.parametrize("workers", [1, 3])
def test_an_interrupt_stops_every_thread(workers):
    once = threading.Semaphore()
    source = Eventful(lambda: once.acquire(blocking=False) and _thread.interrupt_main())
    with pytest.raises(KeyboardInterrupt):
        Drawing(source).sample(30_000, workers=workers)
    assert sum(source.chunks) < 3000
    assert "hatbox" not in [thread.name for thread in threading.enumerate()]


def test_an_error_in_a_helper_reaches_the_caller():
    source = Eventful(lambda: threading.current_thread().name == "hatbox" and 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Drawing(source).sample(30_000, workers=2)
    assert sum(source.chunks) < 3000


@pytest.mark.parametrize(("terminal", "patience", "shown"), [(True, 0, True), (False, 0, False), (True, 600, False)])
def test_progress_shows_for_long_work_on_a_terminal(monkeypatch, terminal, patience, shown):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    Drawing(Eventful(lambda: None)).sample(60, workers=1)
    assert ("draws" in screen.getvalue()) == shown
