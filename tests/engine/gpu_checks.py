"""What a GPU has to get right. test_gpu.py runs these on hardware where there is some, and always in the simulator."""

from dataclasses import replace
from functools import partial
from unittest.mock import Mock, patch

import cupy
import numpy as np
import pytest
from hand_bands import JAGGED, SAMPLERS, Polyline, Triples
from numpy.testing import assert_allclose, assert_array_equal

from hatbox import EnvelopeError, HatboxError, Sampler
from hatbox.engine.drawing import Drawing
from hatbox.engine.gaussians.whole import Frame, GaussianSource
from hatbox.engine.gpu import mirrors
from hatbox.engine.product import ProductSource
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.boxes.table import GAP, PEAK, PER_SIDE
from hatbox.envelope.screen import extend_screen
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


def check_stretches_that_start_within_a_run(n):
    source, device = JAGGED.sampler(0.05)._source, mirrors.Device(0, cupy.cuda.get_current_stream().ptr, None)
    for key, start, size in (-(2**63), 511, 2), (-1, 2**32 - 300, 600), (2**63 - 1, 2**62 - 600, 513):
        padded, expected = cupy.zeros(size + 16, float), np.zeros(size + 16)
        mirrors.mirror_of(source, device, size).fill(key, start, padded[8:-8])
        source.fill(key, start, expected[8:-8])
        assert_array_equal(padded.get(), expected)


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
    source.open_share = 0.0  # so that the first chunk is far too long
    with patch.object(mirrors, "_QUEUE", 64):
        assert_array_equal(Drawing(source).sample(500, rng=5, device="cuda").get(), Drawing(source).sample(500, rng=5))


def check_a_screen_spares_the_host_and_changes_no_draw(n):
    for formula, domain, discrete in ("exp(-x^2/2)", (-9, 9), False), ("exp(-(x/3000)^2)", (-9000, 9000), True):
        sampler = Sampler(formula, domain, discrete=discrete)
        envelope = sampler._plan.envelope
        loose = replace(envelope.bands, hat=envelope.bands.hat * 1.3, squeeze=envelope.bands.squeeze * 0.7)
        accept = Mock(wraps=envelope.accept)
        sampler._source = TableSource(tabulate(loose), accept, extend_screen=partial(extend_screen, envelope))
        expected = Drawing(TableSource(tabulate(loose), envelope.accept)).sample(n, rng=8)
        with patch.object(mirrors, "_WORTH_A_SCREEN", n):
            assert_array_equal(sampler.sample(n, rng=8, device="cuda").get(), expected)
        assert sum(len(call.args[0]) for call in accept.call_args_list) < n / 500  # it would be over n / 2


def check_products_and_gaussians_give_the_draws_of_the_cpu(n):
    rng, table = np.random.default_rng(0), JAGGED.sampler(0.05)._source
    frame = Frame(rng.permutation(7), rng.random(7), np.tril(rng.random((7, 7))), rng.random(7), 0.0)
    gaussian = GaussianSource(frame, table)
    mixed = ProductSource([(table, [11, 0]), (gaussian, range(1, 8)), (Triples(), [8, 10, 9])])
    with patch.object(mirrors, "_SCRATCH", n // 3):  # so that batches begin within a run of draws
        for source, dtype in (gaussian, float), (ProductSource([(table, range(3))]), float), (mixed, np.float32):
            draws = Drawing(source).sample(n // 10, rng=9, dtype=dtype, device="cuda")
            assert_array_equal(draws.get(), Drawing(source).sample(n // 10, rng=9, dtype=dtype), strict=True)


def check_boxes_give_the_draws_of_the_cpu_to_within_rounding(n):
    sampler = Sampler("2 + sin(x*y)", [(0, 3), (-1, 2)])
    rows = sampler._source.table.rows
    rows[:, 2 * PER_SIDE :][:, [PEAK, GAP]] += 0.5  # so that many are rejected
    sampler._source.acceptance = 0.6
    assert type(mirrors.mirror_of(sampler._source, mirrors.Device(0, 0, None), n)) is mirrors._Boxes
    with patch.object(mirrors, "_WORTH_A_LAUNCH", n // 50), patch.object(mirrors, "_SCRATCH", n // 2):
        draws = sampler.sample(n // 2, rng=10, device="cuda")
    assert_allclose(draws.get(), sampler.sample(n // 2, rng=10), rtol=0, atol=1e-14)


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
