"""Code of the user's own that is not thread-safe gives the same draws from many threads as from one."""

import multiprocessing
import struct
import threading
import time

import numpy as np
import pytest
from scipy import stats

import hatbox as hb
from hatbox.tracing.turns import turn


class Scratchpad:
    """Keeps its argument in an attribute, and lets other threads run before it reads that back."""

    def recall(self, value):
        self.value = value
        time.sleep(0)
        return self.value

    def __call__(self, x):
        x = self.recall(struct.unpack("d", struct.pack("d", x))[0])
        return 30 * x * (1 - x) ** 4

    def rvs(self, size, random_state):
        return np.concatenate([self.recall(random_state).random(len(part)) for part in np.array_split(range(size), 7)])

    def pdf(self, x):
        return float(self.recall(struct.pack("d", x)) == struct.pack("d", x))

    def support(self):
        return 0, 1


@pytest.mark.parametrize(
    ("build", "n"),
    [
        (lambda: hb.Sampler(Scratchpad(), (0, 1), allow_estimate=True), 10**6),
        (lambda: hb.Rejection(Scratchpad(), stats.uniform(), 2.5), 1000),
        (lambda: hb.Rejection("x*(1-x)^4", Scratchpad(), 0.1, domain=(0, 1)), 1000),
    ],
    ids=["estimated", "target", "proposal"],
)
def test_threads_take_turns(build, n):
    sampler = build()
    draws = sampler.sample(n, rng=1, workers=1)
    np.testing.assert_array_equal(sampler.sample(n, rng=1, workers=4), draws)
    pytest.importorskip("dask.array")
    np.testing.assert_array_equal(sampler.to_dask(n, chunks=n // 4, rng=1).compute(num_workers=4), draws)


def test_the_users_code_may_itself_draw_from_a_black_box():
    inner, threads = hb.Sampler(Scratchpad(), (0, 1), allow_estimate=True), []
    fill = inner._source.fill
    inner._source.fill = lambda *arguments: threads.append(threading.current_thread()) or fill(*arguments)
    with turn():
        inner.sample(10**6, rng=1, workers=4)
    assert set(threads) == {threading.current_thread()}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_the_turn_of_another_thread_can_draw():
    sampler = hb.Rejection(Scratchpad(), stats.uniform(), 2.5)
    child = multiprocessing.get_context("fork").Process(target=sampler.sample, daemon=True)
    with turn():
        forking = threading.Thread(target=child.start)
        forking.start()
        forking.join()
    child.join(60)
    assert child.exitcode == 0
