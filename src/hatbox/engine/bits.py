"""Random bits that depend only on a key and on where they are used.

The generator is Philox4x32-7 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", SC 2011),
which its authors found to pass BigCrush. Their default of ten rounds adds a margin, and a fifth to the time of a draw.
Its counter is (index, attempt, block), with 64, 32 and 32 bits, and each counter gives two 64-bit words. Block 0 holds
the *leading* words, which are all that most draws need, and draws i and i + 8 of each run of 16 share it. The later
blocks of index i belong to draw i alone.

`mix`, `pack` and `unit_terms` use nothing but operators, so they serve for scalars, on a GPU, and for `lanes.Lanes`.
"""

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
LANES = 8  # how far apart the draws that share a block are, and so the width of the vectors that make them
SPARE = uint64(12)  # the bits of a word that a float has no room for

_LOW = uint64(0xFFFFFFFF)
_HALF = uint64(32)
_MULTIPLIERS = uint64(0xD2511F53), uint64(0xCD9E8D57)
_KEY_STEPS = uint64(0x9E3779B9), uint64(0xBB67AE85)
_ALL = uint64(2**64 - 1)
_RAW_IS_64_BITS = frozenset({np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64})


def key_from(rng: Seed) -> int:
    """Take 64 bits from `rng`, as a signed integer. A Generator is advanced."""
    if type(rng) is not Generator:
        try:
            rng = np.random.default_rng(rng)
        except (TypeError, ValueError) as error:
            raise HatboxError(
                f"rng={rng!r} is no seed. Pass a whole number from 0 up, a numpy.random.Generator, or None."
            ) from error
    source = rng.bit_generator
    word = source.random_raw() if type(source) in _RAW_IS_64_BITS else int(rng.integers(2**64, dtype=uint64))
    return word - 2**63


@step
def mix(state: State, key: Word, first: int, last: int) -> State:
    """Rounds `first` to `last` - 1. Each value is the low half of a uint64, where products need no widening."""
    c0, c1, c2, c3 = state
    for round in range(first, last):
        k0, k1 = (key & _LOW) + uint64(round) * _KEY_STEPS[0], (key >> _HALF) + uint64(round) * _KEY_STEPS[1]
        p0, p1 = (c0 & _LOW) * _MULTIPLIERS[0], (c2 & _LOW) * _MULTIPLIERS[1]
        c0, c1, c2, c3 = (p1 >> _HALF) ^ (c1 ^ k0), p1, (p0 >> _HALF) ^ (c3 ^ k1), p0
    return c0, c1, c2, c3


@step
def pack(state: State) -> tuple[Word, Word]:
    """The words c0:c1 and c2:c3, written so that most of the work cancels against the last round's."""
    c0, c1, c2, c3 = state
    return c1 ^ ((c0 ^ (c1 >> _HALF)) << _HALF), c3 ^ ((c2 ^ (c3 >> _HALF)) << _HALF)


@step
def philox(key: int, index: int, attempt: int, block: int) -> tuple[Word, Word]:
    """The two words at one counter."""
    counter = uint64(index), uint64(index) >> _HALF, uint64(attempt), uint64(block)
    return pack(mix(counter, int64(key).view(uint64), 0, ROUNDS))


@step
def leading_word(key: int, draw: int, attempt: int) -> Word:
    """The first word of one attempt at one draw."""
    early, late = philox(key, draw & ~LANES, attempt, 0)
    return late if draw & LANES else early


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
