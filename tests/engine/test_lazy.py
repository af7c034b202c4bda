"""Draws as Dask arrays."""

import os
import sys

import numpy as np
import pytest
from hand_bands import JAGGED, STEPS, Triples
from numpy.testing import assert_array_equal

from hatbox import HatboxError
from hatbox.engine.drawing import Drawing
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.table import tabulate

dask = pytest.importorskip("dask")


@pytest.mark.parametrize("make", [JAGGED.sampler, STEPS.sampler, lambda: Drawing(Triples())])
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [
        (1e4, "auto"),
        (10_000, 999),
        (100, ((1, 0, 98, 1),)),
        ((30, 50), (7, -1)),
        ((30, 50), (-1, 7)),
        ((3, 40_000), (2, 15_001)),
        ((5, 6, 7), {0: 2, 1: 6, 2: 3}),
        ((200, 200), "100 kB"),
        ((4, 0), "auto"),
        ((), "auto"),
    ],
)
def test_any_chunks_give_the_draws_of_sample(make, shape, chunks):
    sampler = make()
    lazy = sampler.to_dask(shape, chunks=chunks, rng=1)
    assert_array_equal(lazy.compute(), sampler.sample(shape, rng=1), strict=True)


def test_the_seed_is_taken_at_once():
    sampler, rng = JAGGED.sampler(), np.random.default_rng(2)
    first, second = sampler.to_dask(10, rng=rng, dtype=np.float32), sampler.to_dask(10, rng=rng)
    assert (first != second).all().compute()
    assert_array_equal(first.compute(), sampler.sample(10, rng=2, dtype=np.float32), strict=True)


def test_automatic_chunks_are_stretches_of_the_stream():
    with dask.config.set({"array.chunk-size": "8 MB"}):
        assert JAGGED.sampler().to_dask((10**4, 10**4)).chunksize == (100, 10**4)
        assert JAGGED.sampler().to_dask((3, 10**7)).chunksize == (1, 10**6)


@pytest.mark.parametrize(
    ("shape", "chunks"), [(10, 0), (10, (2, 2, -3)), (10, "x"), (10, -3), (1e18, "auto"), (1e12, 1e3)]
)
def test_bad_chunks(shape, chunks):
    with pytest.raises(HatboxError, match="chunks"):
        JAGGED.sampler().to_dask(shape, chunks=chunks)


def test_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.array", None)
    with pytest.raises(HatboxError, match=r"pip install .dask"):
        JAGGED.sampler().to_dask(3)


def test_a_cluster_on_which_a_worker_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    edges, heights, fuse, calls = JAGGED.edges, JAGGED.heights, tmp_path / "fuse", []

    def accept(cell, t, height):  # a closure, which has to travel by value
        calls.append(None)
        if len(calls) == 3 and os.getpid() != home:
            try:
                fuse.unlink()
                os._exit(1)
            except FileNotFoundError:
                pass
        return height <= np.interp(t, edges, heights)

    home = os.getpid()
    fuse.touch()
    sampler = Drawing(TableSource(tabulate(JAGGED.bands()), accept))
    lazy = sampler.to_dask(2e6, chunks=100_000, rng=3)
    assert sum(str(key).startswith("hatbox-source") for key in lazy.dask) == 1
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, cluster.get_client():
        draws = lazy.compute()
    assert not fuse.exists()
    assert_array_equal(draws, sampler.sample(2e6, rng=3))
