"""Random bits that depend only on a key and on where they are used.

Philox4x32-7 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", SC 2011) gives two 64-bit
words for each counter. A counter is (index, attempt, block), with 64, 32 and 32 bits, and the index is that of a draw.

Most draws from a table need one word and no more. Those *leading* words come from SFC64 (Doty-Humphrey, in PractRand
and NumPy), which takes a third of the work. Each RUN of draws is dealt in turn to LANES short streams of it, and Philox
gives each stream the whole of its state, so any draw can still be reached at once.

The steps that use nothing but operators serve for scalars, on a GPU, and for `lanes.Lanes`.
"""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy import int64, uint64
from numpy.random import Generator

from hatbox.arrays import Floats, Ints
from hatbox.errors import HatboxError
from hatbox.jit import lean_kernel, step

Seed: TypeAlias = Any  # whatever np.random.default_rng takes
Word: TypeAlias = Any  # a uint64
State: TypeAlias = tuple[Word, Word, Word, Word]

ROUNDS = 7
LANES = 8  # the width of the vectors that make words
STEPS = 64  # the words of one stream
RUN = LANES * STEPS
SPARE = uint64(12)  # the bits of a word that a float has no room for

_LOW = uint64(0xFFFFFFFF)
_ONE = uint64(1)
_HALF = uint64(32)
_MULTIPLIERS = uint64(0xD2511F53), uint64(0xCD9E8D57)
_KEY_STEPS = uint64(0x9E3779B9), uint64(0xBB67AE85)
_ALL = uint64(2**64 - 1)
_RAW_IS_64_BITS = frozenset({np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64})


def key_from(rng: Seed) -> int:
    """Take 64 bits from `rng`, as a signed integer. A Generator is advanced."""
    if type(rng) is not Generator:
        if rng is None:  # the entropy that would seed a fresh Generator, without the 20 microseconds of making one
            return int.from_bytes(os.urandom(8), signed=True)
        try:
            rng = np.random.default_rng(rng)
        except (TypeError, ValueError) as error:
            quasi = " Only Inversion takes a quasi-random engine." * hasattr(rng, "fast_forward")
            raise HatboxError(
                f"rng={rng!r} is no seed. Pass a whole number from 0 up, a numpy.random.Generator, or None.{quasi}"
            ) from error
    source = rng.bit_generator
    word = source.random_raw() if type(source) in _RAW_IS_64_BITS else int(rng.integers(2**64, dtype=uint64))
    return word - 2**63


@step
def as_word(key: int) -> Word:
    return int64(key).view(uint64)


@step
def words_at(key: Word, index: Word, attempt: Word, block: Word) -> tuple[Word, Word]:
    """The two words at one counter. Each of its parts is the low half of a uint64, where products need no widening."""
    c0, c1, c2, c3 = index, index >> _HALF, attempt, block
    for round in range(ROUNDS):
        k0, k1 = (key & _LOW) + uint64(round) * _KEY_STEPS[0], (key >> _HALF) + uint64(round) * _KEY_STEPS[1]
        p0, p1 = (c0 & _LOW) * _MULTIPLIERS[0], (c2 & _LOW) * _MULTIPLIERS[1]
        c0, c1, c2, c3 = (p1 >> _HALF) ^ (c1 ^ k0), p1, (p0 >> _HALF) ^ (c3 ^ k1), p0
    # The words c0:c1 and c2:c3, written so that most of the work cancels against the last round's.
    return c1 ^ ((c0 ^ (c1 >> _HALF)) << _HALF), c3 ^ ((c2 ^ (c3 >> _HALF)) << _HALF)


@step
def philox(key: int, index: int, attempt: int, block: int) -> tuple[Word, Word]:
    """`words_at` for signed integers."""
    return words_at(as_word(key), uint64(index), uint64(attempt), uint64(block))


@step
def seeded(key: Word, draw: Word) -> State:
    """The state of the stream that starts at a draw. It comes from the last attempt, which no draw gets as far as."""
    zero = draw ^ draw
    a, b = words_at(key, draw, zero | _LOW, zero)
    c, count = words_at(key, draw, zero | _LOW, zero | _ONE)
    return a, b, c, count


@step
def sfc64(state: State) -> tuple[Word, State]:
    """A stream's next word, and its state after that."""
    a, b, c, count = state
    word = a + b + count
    rotated = c << uint64(24) | c >> uint64(40)
    return word, (b ^ (b >> uint64(11)), c + (c << uint64(3)), rotated + word, count + _ONE)


@step
def unit(word: Word, taken: Word) -> Any:
    """A uniform number strictly between 0 and 1, from all but the top `taken` bits, which are at least SPARE."""
    number, offset = unit_terms(word, taken)
    return uint64(number).view(np.float64) - uint64(offset).view(np.float64)


@step
def unit_terms(word: Word, taken: Word) -> tuple[Word, Word]:
    """The bits of the two floats whose difference is `unit`."""
    power = (taken + uint64(1011)) << uint64(52)  # the power of two at which the free bits are a float's fraction
    return word & (_ALL >> taken) | power, power - uint64(1)


def uniforms(key: int, draws: Ints, attempt: int | Ints, count: int) -> Floats:
    """Uniform numbers strictly between 0 and 1, of shape (count, len(draws)), for methods written as array code.

    Each depends only on the key, the draw, its attempt (below 2**32) and the row.
    """
    draws = np.ascontiguousarray(draws, np.int64)
    out = np.empty((count + count % 2, len(draws)))
    _fill_uniforms(key, draws, np.full(len(draws), attempt, np.int64), out)
    return out[:count]


@lean_kernel
def _fill_uniforms(key: int, draws: Ints, attempts: Ints, out: Floats) -> None:
    for block in range(len(out) // 2):
        first, second = out[2 * block], out[2 * block + 1]
        for i in range(len(draws)):
            a, b = philox(key, draws[i], attempts[i], block + 1)
            first[i], second[i] = unit(a, SPARE), unit(b, SPARE)
