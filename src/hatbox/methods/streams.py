"""Streams of random numbers with keys of their own, for methods that work on whole arrays."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from hatbox.arrays import Floats
from hatbox.engine.bits import LANES, ROUNDS, SPARE, mix, pack, philox, unit
from hatbox.engine.lanes import WORD, Lanes, emitted, on_stack
from hatbox.jit import lean_kernel, step

# Blocks of Philox's counter that no other use of a key reaches.
_KEYS, _WORDS = 2**32 - 1, 2**32 - 2
_GROUP = 2 * LANES


@lean_kernel
def subkey(key: int, index: int, part: int) -> Any:
    return np.int64(philox(key, index, part, _KEYS)[0])


@lean_kernel
def fill_uniform(key: int, out: Floats) -> None:
    """Fill a contiguous vector, of fewer than 2**32 entries, with uniform numbers strictly between 0 and 1."""
    words = out.view(np.uint64)
    fill_words(key, words)
    for i in range(len(words)):
        words[i] = np.float64(unit(words[i], SPARE)).view(np.uint64)


@step
def fill_words(key: int, words: Any) -> None:
    whole, last = len(words) - len(words) % _GROUP, _spare_group()
    for i in range(0, whole, _GROUP):
        _group(key, i, words, i)
    _group(key, whole, last, 0)
    for i in range(whole, len(words)):
        words[i] = last[i - whole]


@emitted(types.none)
def _group(builder: ir.IRBuilder, key: ir.Value, index: ir.Value, out: ir.Value, i: ir.Value) -> None:
    zero, block = Lanes.repeat(builder, WORD(0)), Lanes.repeat(builder, WORD(_WORDS))
    state = mix((Lanes.count(builder, index), zero, zero, block), Lanes.repeat(builder, key), 0, ROUNDS)
    for half, words in enumerate(pack(state)):
        words.store(builder.gep(out, [i]), half)


@emitted(types.CPointer(types.uint64))
def _spare_group(builder: ir.IRBuilder) -> ir.Value:
    return on_stack(builder, _GROUP)
