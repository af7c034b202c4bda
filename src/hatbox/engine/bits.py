"""Random bits that depend only on a key and on where they are used.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", SC 2011).
Its counter is (index, attempt, block), with 64, 32 and 32 bits, and each counter gives two 64-bit words. Block 0 of
index j holds the *leading* words of draws 2j and 2j + 1, which is all that most draws need. The later blocks of index i
belong to draw i alone.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import uint64

from hatbox.arrays import Floats, Ints
from hatbox.errors import HatboxError
from hatbox.jit import kernel, step

Seed: TypeAlias = Any  # whatever np.random.default_rng takes
Word: TypeAlias = Any  # a uint64

_LOW = uint64(0xFFFFFFFF)
_HALF = uint64(32)
_MULTIPLIERS = uint64(0xD2511F53), uint64(0xCD9E8D57)
_KEY_STEPS = uint64(0x9E3779B9), uint64(0xBB67AE85)
_ONE = uint64(0x3FF0000000000000)  # the bits of 1.0
_RAW_IS_64_BITS = frozenset({np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64})


def key_from(rng: Seed) -> int:
    """Take 64 bits from `rng`, as a signed integer. A Generator is advanced."""
    if type(rng) is not np.random.Generator:
        try:
            rng = np.random.default_rng(rng)
        except (TypeError, ValueError) as error:
            raise HatboxError(
                f"rng={rng!r} is no seed. Pass a whole number from 0 up, a numpy.random.Generator, or None."
            ) from error
    source = rng.bit_generator
    word = source.random_raw() if type(source) in _RAW_IS_64_BITS else int(rng.integers(2**64, dtype=uint64))
    return word - 2**63  # type: ignore[no-any-return]


@step
def philox(key: int, index: Word, attempt: int, block: int) -> tuple[Word, Word]:
    """The two words at one counter. Each 32-bit value sits in a uint64, where the products need no widening."""
    k0, k1 = uint64(key & 0xFFFFFFFF), uint64(key >> 32 & 0xFFFFFFFF)
    c0, c1, c2, c3 = index, index >> _HALF, uint64(attempt), uint64(block)
    for _ in range(10):
        p0, p1 = (c0 & _LOW) * _MULTIPLIERS[0], (c2 & _LOW) * _MULTIPLIERS[1]
        c0, c1, c2, c3 = (p1 >> _HALF) ^ (c1 ^ k0), p1, (p0 >> _HALF) ^ (c3 ^ k1), p0
        k0, k1 = k0 + _KEY_STEPS[0], k1 + _KEY_STEPS[1]
    return (c0 & _LOW) | (c1 << _HALF), (c2 & _LOW) | (c3 << _HALF)


@step
def leading_word(key: int, draw: int, attempt: int) -> Word:
    """The first word of one attempt at one draw."""
    even, odd = philox(key, uint64(draw >> 1), attempt, 0)
    return odd if draw & 1 else even


@step
def unit(word: Word) -> Any:
    """The top 52 bits of a word as a uniform number, strictly between 0 and 1."""
    return uint64(word >> uint64(12) | _ONE).view(np.float64) - (1 - 2.0**-53)


def uniforms(key: int, draws: Ints, attempt: int | Ints, count: int) -> Floats:
    """Uniform numbers strictly between 0 and 1, of shape (count, len(draws)), for methods written as array code.

    Each depends only on the key, the draw, its attempt (below 2**32) and the row.
    """
    draws = np.ascontiguousarray(draws, np.int64)
    out = np.empty((count + count % 2, len(draws)))
    _fill_uniforms(key, draws, np.full(len(draws), attempt, np.int64), out)
    return out[:count]


@kernel
def _fill_uniforms(key: int, draws: Ints, attempts: Ints, out: Floats) -> None:
    for block in range(len(out) // 2):
        first, second = out[2 * block], out[2 * block + 1]
        for i in range(len(draws)):
            a, b = philox(key, uint64(draws[i]), attempts[i], block + 1)
            first[i], second[i] = unit(a), unit(b)
