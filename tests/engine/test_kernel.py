"""Draws from tables. Each check of fit has the false-alarm rate that fit.py states."""

import dataclasses

import numpy as np
import pytest
from fit import assert_fits, assert_fits_discrete, assert_share, failures
from hand_bands import JAGGED, SAMPLERS, STEPS, Polyline, bands_around, bell

from hatbox import EnvelopeError
from hatbox.engine.bits import LANES, RUN, as_word, seeded, sfc64
from hatbox.engine.drawing import Drawing
from hatbox.engine.tables.propose import place
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.alias import tabulate_weights
from hatbox.envelope.table import tabulate


def test_an_ordinary_table():
    density = bell()
    assert_fits(density.sampler().sample(4e6, rng=1), density.cdf)


@pytest.mark.parametrize(("gap", "slot_bits"), [(0, 1), (0.05, 4), (0.5, 3), (0.9, 12), (3, 6), (1e-3, 16)])
def test_coarse_tables_and_loose_bands(gap, slot_bits):
    assert_fits(JAGGED.sampler(gap, slot_bits).sample(500_000, rng=2), JAGGED.cdf)


def test_retrying_inside_the_slow_path_would_be_caught():
    """Rejected proposals retried among the pieces give the slow slots all their share, of which half is empty."""
    table = tabulate(JAGGED.bands(0.5), 5)
    first, n = TableSource(table, JAGGED.accept), 200_000
    only_pieces = dataclasses.replace(table, rectangles=0, slots=-np.ones((32, 2)))
    retried = Drawing(TableSource(only_pieces, JAGGED.accept)).sample(n, rng=3)

    rng = np.random.default_rng(4)
    left, width = table.slots[rng.integers(32, size=n)].T
    assert failures(JAGGED.cdf(np.where(width >= 0, left + width * rng.random(n), retried)))
    assert not failures(JAGGED.cdf(Drawing(first).sample(n, rng=3)))


@pytest.mark.parametrize("lag", [1, 2, 3, 32])
def test_draws_of_one_stream_are_independent(lag):
    density = bell()
    draws = density.sampler().sample((50_000 // lag, 2, lag * LANES), rng=5)
    assert_fits(draws.transpose(0, 2, 1), density.cdf)


@pytest.mark.parametrize("scale", [1e-290, 1e306])
def test_extreme_scales(scale):
    density = Polyline(JAGGED.edges * scale, JAGGED.heights * (2.0**40 / scale))
    assert_fits(density.sampler(0.01, 6).sample(200_000, rng=6), density.cdf)


def test_a_draw_is_rounded_once():
    """Next to the origin 1, each float gets the mass that is nearest to it."""
    ulp = np.spacing(1.0)
    density = Polyline([0, 4 * ulp], [1, 3])
    steps = (density.sampler(0.01, 7, origin=1.0).sample(200_000, rng=7) - 1) / ulp
    assert_fits_discrete(steps.astype(int), lambda k: density.cdf(np.clip(k + 0.5, 0, 4) * ulp))


def test_an_origin_is_folded_into_wide_rectangles():
    sampler = JAGGED.sampler(0.01, origin=3.0)
    assert sampler._source.table.origins is None
    assert_fits(sampler.sample(200_000, rng=16) - 3, JAGGED.cdf)


@pytest.mark.parametrize(("origin", "direction"), [(0.0, 1.0), (2.0, -1.0)])
def test_logarithmic_charts(origin, direction):
    density = Polyline([-3000, -700, -20, 0], [1, 1, 30, 2])
    sampler = density.sampler(0.01, origin=origin, direction=direction)
    distance = direction * (sampler.sample(300_000, rng=8) - origin)
    assert_share(distance == 0, density.cdf(np.log(np.spacing(origin) / 4 if origin else 5e-324) - 0.69 * (not origin)))
    far = distance[distance > np.exp(-15)]
    assert_fits(np.log(far), lambda t: (density.cdf(t) - density.cdf(-15)) / (1 - density.cdf(-15)))


def test_rectangles_do_not_join_two_charts():
    one = bands_around([0, 1, 2], np.ones((2, 2)), 0)
    bands = dataclasses.replace(one, chart=np.array([0, 1]), origin=np.array([0.0, 10.0]), direction=np.zeros(2))
    draws = Drawing(TableSource(tabulate(bands, 2), lambda cell, t, height: height <= 1)).sample(100_000, rng=9)
    assert_fits(draws, lambda x: (np.clip(x, 0, 1) + np.clip(x - 11, 0, 1)) / 2)


@pytest.mark.parametrize(("gap", "slot_bits"), [(1e-3, None), (0, 2), (0.3, 6), (0.01, 16)])
def test_discrete(gap, slot_bits):
    assert_fits_discrete(STEPS.sampler(gap, slot_bits).sample(500_000, rng=10), STEPS.cdf)


@pytest.mark.parametrize(
    ("low", "high"), [(-(2**63), 2**63), (1, 3 * 2**60), (0, 2**33), (2**62, 2**62 + 2**12), (2**63 - 2**36, 2**63)]
)
def test_huge_integers_are_even_in_their_last_digits(low, high):
    def accept(cell, t, height):
        return height <= 1 + 2 * (t - low) / (high - low)

    table = tabulate(bands_around([low, high], [[1], [3]], 1e-3, discrete=True))
    draws = Drawing(TableSource(table, accept)).sample(200_000, rng=11)
    assert low <= int(draws.min()) and int(draws.max()) < high
    offsets = draws.view(np.uint64) - np.uint64(low % 2**64)
    assert_fits_discrete((offsets % np.uint64(16)).astype(int), lambda k: (k + 1) / 16)
    if high - low > 2**32:
        assert_fits(offsets / float(high - low), lambda u: (u + u**2) / 2)


@pytest.mark.parametrize("count", [1, 3, 1000, 100_000])
def test_weights(count):
    weights = np.random.default_rng(12).random(count) ** 3 * (np.arange(count) % 3 != 1)
    cumulative = np.concatenate([[0], np.cumsum(weights)]) / weights.sum()
    draws = Drawing(TableSource(tabulate_weights(weights, -7))).sample(300_000, rng=13)
    assert_fits_discrete(draws, lambda k: cumulative[k + 8])


@np.errstate(over="ignore")
def leading_word(key, draw):
    state = seeded(as_word(key), np.uint64(draw - draw % RUN + draw % LANES))
    for _ in range(draw % RUN // LANES + 1):
        word, state = sfc64(state)
    return word


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize("start", [0, 5, 2**32 - 300, 2**62 - 600])
def test_vectors_agree_with_the_steps_run_as_plain_python(kind, start):
    source = SAMPLERS[kind]()._source
    draws, expected = np.empty((2, 600), source.dtype)
    source.fill(-77, start, draws)
    final = [place(leading_word(-77, start + i), *source.layout, expected, i) for i in range(600)]
    assert np.mean(final) > 0.8
    np.testing.assert_array_equal(draws[final], expected[final])


@pytest.mark.parametrize("kind", SAMPLERS)
def test_any_stretch_is_part_of_one_stream(kind):
    source = SAMPLERS[kind]()._source
    whole = np.empty(20_000, source.dtype)
    source.fill(1, 0, whole)
    for start, n in (0, 1), (1, 14), (15, 2), (16, 16), (7, 300), (511, 514), (8000, 9001):
        padded = np.full(n + 32, -99, source.dtype)
        source.fill(1, start, padded[16:-16])
        np.testing.assert_array_equal(padded, np.pad(whole[start : start + n], 16, constant_values=-99))
    for key in range(200):
        source.fill(key, 0, whole[:32])
        assert source.first(key) == whole[0]


@pytest.mark.parametrize(
    ("kind", "pinned"),
    [
        ("plain", [0.136652128718, -1.39518288061, 0.0785357618252]),
        ("many slots", [0.138904162835, -1.38188785574, 0.0804946608368]),
        ("shifted", [1073741824.1366522, 1073741822.6048172, 1073741824.0785358]),
        ("discrete", [405, 0, 279]),
        ("wide discrete", [1100144, 3, 983062]),
        ("weights", [50, 47, 64]),
    ],
)
def test_pinned_draws(kind, pinned):
    """A change here changes users' results, and belongs in the release notes."""
    assert SAMPLERS[kind]().sample(1000, rng=1)[[0, 8, 999]] == pytest.approx(pinned, abs=1e-6)


def test_the_density_is_asked_only_between_squeeze_and_hat():
    bands, asked = JAGGED.bands(0.2), []

    def accept(cell, t, height):
        assert ((bands.left[cell] <= t) & (t <= bands.right[cell])).all()
        asked.append(height / np.interp(t, JAGGED.edges, JAGGED.heights))
        return JAGGED.accept(cell, t, height)

    Drawing(TableSource(tabulate(bands), accept)).sample(50_000, rng=14)
    assert_fits(np.concatenate(asked), lambda ratio: (ratio - 0.8) / 0.4)


@pytest.mark.parametrize("n", [1, 10**6])
def test_a_hopeless_envelope_gives_up(n):
    source = TableSource(tabulate(JAGGED.bands(1.0)), lambda cell, t, height: height < 0)
    with pytest.raises(EnvelopeError, match="attempts"):
        Drawing(source).sample(n, rng=15)
