"""What a GPU has to get right. test_gpu.py runs these on hardware where there is some, and always in the simulator."""

import cupy
import numpy as np
import pytest
from hand_bands import JAGGED, SAMPLERS, Polyline, Triples
from numpy.testing import assert_array_equal

from hatbox import EnvelopeError, HatboxError
from hatbox.engine import gpu_kernel
from hatbox.engine.drawing import Drawing
from hatbox.engine.tabled import TableSource
from hatbox.envelope.table import tabulate


def check_every_kind_of_table_gives_the_draws_of_the_cpu(n):
    for make in SAMPLERS.values():
        sampler = make()
        draws = sampler.sample(n + 3, rng=1, device="cuda")
        assert isinstance(draws, cupy.ndarray)
        assert_array_equal(draws.get(), sampler.sample(n + 3, rng=1), strict=True)


def check_a_logarithmic_chart_differs_in_the_last_bits_at_most(n):
    sampler = Polyline([-600, -3, 0], [1, 30, 2]).sampler(0.01, direction=1.0)
    np.testing.assert_array_max_ulp(sampler.sample(n, rng=2, device="cuda").get(), sampler.sample(n, rng=2), 2)


def check_small_and_empty_shapes(n):
    sampler = JAGGED.sampler()
    for shape in (), 0, 1, 9, (2, 0), (3, 7):
        assert_array_equal(sampler.sample(shape, rng=3, device="cuda").get(), sampler.sample(shape, rng=3))


def check_float32_into_a_strided_array(n):
    sampler = Polyline([1 + 1e-8, 1 + 1e-6], [1, 2]).sampler(0.1)
    out = cupy.empty((n // 4, 4), np.float32)[:, ::2]
    assert sampler.sample(out=out, rng=4) is out
    assert_array_equal(out.get(), sampler.sample(out.shape, rng=4, dtype=np.float32))


def check_a_queue_that_overflows(n):
    source = TableSource(tabulate(JAGGED.bands(0.5)), JAGGED.accept)
    object.__setattr__(source.table, "squeezed", 1.0)  # so that the first chunk is far too long
    queue, gpu_kernel._QUEUE = gpu_kernel._QUEUE, 64
    try:
        assert_array_equal(Drawing(source).sample(500, rng=5, device="cuda").get(), Drawing(source).sample(500, rng=5))
    finally:
        gpu_kernel._QUEUE = queue


def check_a_source_without_a_kernel_is_copied_from_the_host(n):
    sampler = Drawing(Triples())
    assert_array_equal(sampler.sample((n, 2), rng=6, device="cuda").get(), sampler.sample((n, 2), rng=6))


def check_refusals(n):
    def violated(cell, t, height):
        raise EnvelopeError("violated")

    with pytest.raises(EnvelopeError, match="violated"):
        Drawing(TableSource(tabulate(JAGGED.bands(0.5)), violated)).sample(n, rng=7, device="cuda")
    with pytest.raises(HatboxError, match="out has shape"):
        JAGGED.sampler().sample(3, out=cupy.empty(4))
    with pytest.raises(HatboxError, match="not an array on that device"):
        JAGGED.sampler().sample(out=cupy.empty(4), device="cpu")


def run(n):
    """Run every check with about n draws, and return how many there were."""
    return len([check(n) for name, check in globals().items() if name.startswith("check_")])
