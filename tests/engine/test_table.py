"""Tables, checked by their geometry rather than by drawing."""

import dataclasses
from fractions import Fraction

import numpy as np
import pytest
from hand_bands import Polyline, bands_around, bell

from hatbox import EnvelopeError, HatboxError
from hatbox.envelope.alias import tabulate_weights
from hatbox.envelope.table import tabulate


def ragged(seed):
    """Random cells at a random scale, some of them empty and some with hardly any squeeze."""
    rng = np.random.default_rng(seed)
    cells, scale = rng.integers(1, 60), 10.0 ** rng.uniform(-280, 300)
    edges = np.cumsum(10.0 ** rng.uniform(-6, 0, cells + 1)) - rng.integers(2)
    heights = rng.random((2, cells)) ** 4 * (rng.random((2, cells)) > 0.15)
    heights[0, 0] += 0.01
    return bands_around(edges * scale, heights * (2.0**40 / scale), rng.choice([0, 1e-3, 0.9], cells))


def line(bands, heights, cell, t):
    along = (t - bands.left[cell]) / (bands.right[cell] - bands.left[cell])
    return heights[0, cell] * (1 - along) + heights[1, cell] * along


@pytest.mark.parametrize("seed", range(40))
def test_rectangles_lie_under_the_squeeze(seed):
    bands = ragged(seed)
    table = tabulate(bands, 8)
    slots, counts = np.unique(table.slots[table.slots[:, 1] >= 0], axis=0, return_counts=True)
    left, right = slots[:, 0], slots.sum(axis=1)
    assert counts.sum() == table.rectangles
    assert (left[1:] >= right[:-1] - np.spacing(np.abs(right[:-1]) + slots[:-1, 1])).all()
    for a, b, height in zip(left, right, counts * table.mass / 256 / slots[:, 1], strict=True):
        cells = np.flatnonzero((bands.left < b) & (bands.right > a))
        for t in np.maximum(bands.left[cells], a), np.minimum(bands.right[cells], b):
            assert (line(bands, bands.squeeze, cells, t) >= height * (1 - 1e-12)).all()


@pytest.mark.parametrize("seed", range(40))
def test_rectangles_and_pieces_add_up_to_the_hat(seed):
    bands = ragged(seed)
    table = tabulate(bands, 8)
    used = int(table.pieces["end"][-2]) / 2**64 if len(table.pieces) > 1 else 0
    hat = bands.hat.mean(axis=0) @ (bands.right - bands.left)
    assert used * table.slow_share + (1 - table.slow_share) == pytest.approx(hat / table.mass, abs=1e-12)


@pytest.mark.parametrize(
    "density",
    [
        bell(),
        bell(200_000),
        Polyline([0, 1], [0, 1]),
        Polyline([0, 1], [1, 0]),
        Polyline([0, 1], [1, 1]),
        Polyline(x := np.sinh(np.linspace(-30, 30, 2000)), 1 / (1 + x**2)),
        Polyline(x := np.geomspace(1e-290, 1, 5000), x**-0.5),
        Polyline(x := np.linspace(0, 1, 3001), np.sin(50 * np.pi * x) ** 2),
    ],
    ids=["bell", "many cells", "rising", "falling", "flat", "heavy tails", "pole", "many modes"],
)
def test_few_draws_are_slow(density):
    assert tabulate(density.bands()).slow_share < 0.02


def test_noisy_cells_get_rectangles_that_span_many_of_them():
    heights = np.random.default_rng(1).poisson(20, 100_000)
    bands = Polyline(np.arange(len(heights)), heights).bands(0)
    assert tabulate(bands, 10).slow_share < 0.65  # the least of a hundred such heights is about half their mean
    assert tabulate(bands).slow_share < 0.2


def test_rectangles_stack_where_floats_are_coarse():
    edges = 1e15 + np.arange(-40, 41) / 8  # consecutive floats
    heights = np.exp(-((edges[:-1] - 1e15) ** 2) / 2)
    assert tabulate(bands_around(edges, [heights, heights], 0)).slow_share < 0.02


def test_more_slots_are_taken_only_where_they_help():
    x = np.linspace(0, 1, 3001)
    assert tabulate(bell().bands()).slot_bits == tabulate(bell().bands(0.5)).slot_bits == 12
    assert tabulate(Polyline(x, np.sin(50 * np.pi * x) ** 2).bands()).slot_bits > 12


def test_impossible_bands_are_refused():
    bands = bell().bands()
    for hat in bands.hat / 2, bands.hat * np.nan, bands.hat * np.inf:
        with pytest.raises(EnvelopeError):
            tabulate(dataclasses.replace(bands, hat=hat))


@pytest.mark.parametrize(
    "weights",
    [[1], [0, 0, 5], [1, 2, 3], [1e308, 1e308, 0, 1e300], [5e-324, 1e-323], np.random.default_rng(1).random(1000) ** 9],
)
def test_alias_tables_hold_the_weights(weights):
    table = tabulate_weights(weights)
    words = 2 ** (64 - table.slot_bits)
    held = [0] * len(table.aliases)
    for slot, entry in enumerate(table.aliases.tolist()):
        held[slot] += entry % words
        held[entry // words] += words - entry % words
    total = sum(map(Fraction, weights))
    expected = [float(Fraction(weight) / total) for weight in weights] + [0] * (len(held) - len(weights))
    np.testing.assert_allclose([count / 2**64 for count in held], expected, rtol=1e-12, atol=2e-16)
    assert all(count == 0 for count, share in zip(held, expected, strict=True) if share == 0)


@pytest.mark.parametrize("weights", [[], [[1, 2]], 3, [1, -1], [1, np.nan], [np.inf], [0, 0], [1j], ["1"], [1, [2]]])
def test_bad_weights(weights):
    with pytest.raises(HatboxError, match=r"[Ww]eight"):
        tabulate_weights(weights)
