"""Draws inside a user's compiled function."""

import numba
import numpy as np
import pytest
from fit import assert_fits, assert_fits_discrete
from hand_bands import JAGGED, STEPS, Triples

from hatbox import EnvelopeError, HatboxError
from hatbox.engine.drawing import Drawing
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.table import tabulate


@numba.njit(nogil=True)
def repeat(draw, rng, out):
    for i in range(len(out)):
        out[i] = draw(rng)
    return out


def test_a_coarse_table_is_exact_and_repeats():
    draw = JAGGED.sampler(0.1, 4).to_numba()
    draws = repeat(draw, np.random.default_rng(1), np.empty(100_000))
    assert_fits(draws, JAGGED.cdf)
    np.testing.assert_array_equal(repeat(draw, np.random.default_rng(1), np.empty(100)), draws[:100])
    assert_fits(repeat(draw, np.random.Generator(np.random.MT19937(2)), np.empty(20_000)), JAGGED.cdf)


def test_discrete():
    draws = repeat(STEPS.sampler(0.02, 6).to_numba(), np.random.default_rng(3), np.empty(100_000, np.int64))
    assert_fits_discrete(draws, STEPS.cdf)


def test_an_error_in_the_density_reaches_the_caller():
    def violated(cell, t, height):
        raise EnvelopeError("violated")

    draw = Drawing(TableSource(tabulate(JAGGED.bands(0.5)), violated)).to_numba()
    with pytest.raises(EnvelopeError, match="violated"):
        repeat(draw, np.random.default_rng(4), np.empty(100))


def test_a_table_is_never_frozen_into_the_disk_cache():
    draw = JAGGED.sampler().to_numba()
    with pytest.warns(numba.NumbaWarning, match="Cannot cache"):
        numba.njit(cache=True)(lambda rng: draw(rng))(np.random.default_rng(5))


def test_a_source_without_a_table_is_refused():
    with pytest.raises(HatboxError, match="one variable"):
        Drawing(Triples()).to_numba()
