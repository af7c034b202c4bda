"""The generator, and the keys taken from seeds."""

import numpy as np
import pytest
from fit import failures
from scipy.stats import qmc

from hatbox import HatboxError
from hatbox.engine.bits import SPARE, key_from, philox, seeded, sfc64, uniforms, unit

# Counter, key and output, from the known-answer tests of Random123.
KNOWN_ANSWERS = [
    ("00000000 00000000 00000000 00000000", "00000000 00000000", "5f6fb709 0d893f64 4f121f81 4f730a48"),
    ("ffffffff ffffffff ffffffff ffffffff", "ffffffff ffffffff", "5207ddc2 45165e59 4d8ee751 8c52f662"),
    ("243f6a88 85a308d3 13198a2e 03707344", "a4093822 299f31d0", "4dfccaba 190a87f0 c47362ba b6b5242a"),
]


@pytest.mark.parametrize("answer", KNOWN_ANSWERS)
def test_known_answers(answer):
    counter, key, output = ([int(part, 16) for part in text.split()] for text in answer)
    signed_key = np.uint64(key[1] << 32 | key[0]).view(np.int64)
    words = philox(signed_key, counter[1] << 32 | counter[0], counter[2], counter[3])
    assert words == (output[0] << 32 | output[1], output[2] << 32 | output[3])


def test_compiled_uniforms_are_those_of_plain_python():
    draws, attempts = np.array([0, 9, 2**40, 2**62]), np.array([0, 1, 2, 2**32 - 1])
    expected = [
        [unit(word, SPARE) for block in (1, 2) for word in philox(-5, draw, attempt, block)][:3]
        for draw, attempt in zip(draws, attempts, strict=True)
    ]
    np.testing.assert_array_equal(uniforms(-5, draws, attempts, 3).T, expected)


@np.errstate(over="ignore")
def test_a_stream_is_numpys_sfc64():
    state, oracle = seeded(np.uint64(3), np.uint64(2**40)), np.random.SFC64()
    oracle.state = oracle.state | {"state": {"state": np.array(state)}}
    for expected in oracle.random_raw(64):
        word, state = sfc64(state)
        assert word == expected


def test_no_two_streams_draws_or_attempts_share_a_word():
    words = [word for draw in (0, 1, 2**32) for word in seeded(np.uint64(3), np.uint64(draw))]
    words += [word for draw in (0, 1, 2**32) for n in range(9) for word in philox(3, draw, *divmod(n, 3))]
    assert len(set(words)) == len(words)


def test_uniforms_are_independent_across_draws_rows_and_attempts():
    draws = np.arange(100_000)
    first, second = uniforms(1, draws, 0, 4), uniforms(1, draws, 1, 4)
    assert not failures(first)
    assert not failures(first.T)
    assert not failures(np.stack([first, second], axis=-1))


@pytest.mark.parametrize("taken", [12, 16, 27])
def test_unit_is_symmetric_and_never_reaches_its_ends(taken):
    half_step = 2.0 ** (taken - 65)
    assert unit(np.uint64(0), np.uint64(taken)) == half_step
    assert unit(np.uint64(2**64 - 1), np.uint64(taken)) == 1 - half_step


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64])
def test_a_generator_is_advanced_and_gives_64_bits(bits):
    rng = np.random.Generator(bits(1))
    keys = np.array([key_from(rng) for _ in range(64)], np.int64)
    assert np.bitwise_or.reduce(keys) == -1
    assert np.bitwise_and.reduce(keys) == 0


def test_seeds_mean_what_they_mean_to_numpy():
    assert key_from(7) == key_from(np.random.default_rng(7)) == key_from(np.random.SeedSequence(7)) != key_from(8)
    assert key_from(None) != key_from(None)


@pytest.mark.parametrize("seed", [-1, 1.5, "seed", object()])
def test_bad_seeds(seed):
    with pytest.raises(HatboxError, match="no seed"):
        key_from(seed)


def test_a_quasi_random_engine_is_sent_to_inversion():
    with pytest.raises(HatboxError, match="Inversion"):
        key_from(qmc.Sobol(1))
