"""Single draws inside a user's own Numba functions."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.np.random.generator_core import next_uint64

from hatbox.engine.lanes import FLOAT, WORD, emitted, on_stack
from hatbox.engine.propose import ACCEPTED, MAX_ATTEMPTS, UNDECIDED, WAITING, place, propose
from hatbox.engine.source import Source
from hatbox.engine.tabled import TOO_LOOSE, TableSource
from hatbox.errors import EnvelopeError, HatboxError


def drawer(source: Source) -> Callable[[np.random.Generator], Any]:
    """A compiled ``draw(rng)``. The table is a constant in it, and leading words come straight from the Generator."""
    if type(source) is not TableSource:
        raise HatboxError(
            "Only a Sampler of one variable can be compiled in. Draw a batch and pass that array instead."
        )
    slot_bits, slots, origins, bases, aliases, pieces, guide, guide_shift, cells = source.arguments
    kind = numba.from_dtype(source.dtype)

    @emitted(numba.types.CPointer(kind))
    def scalar(builder: Any) -> Any:
        return on_stack(builder, 1, FLOAT if source.dtype.kind == "f" else WORD)

    # Numba's disk cache would keep a user's function, and so this table, after the density had changed. It refuses to
    # keep one that reads a strided array, which it holds by address.
    attempts = np.full(4, MAX_ATTEMPTS)[::2]

    def rejects(band: int, t: float, height: float) -> bool:
        return bool(source.settle(np.array([(0, 0, band, t, height)], WAITING)))

    @numba.njit  # type: ignore[untyped-decorator]
    def accepts(band: int, t: float, height: float) -> bool:
        with numba.objmode(rejected="boolean"):
            rejected = rejects(band, t, height)
        return not rejected

    @numba.njit(error_model="numpy")  # type: ignore[untyped-decorator]
    def finish(bits: Any, word: Any) -> Any:
        out = scalar()
        for _ in range(attempts[0]):
            key: Any = np.int64(next_uint64(bits))
            verdict, band, t, height = propose(word, key, 0, 0, bases, pieces, guide, guide_shift, cells, out, 0)
            if verdict == ACCEPTED or (verdict == UNDECIDED and accepts(band, t, height)):
                return out[0]
            word = next_uint64(bits)
            if place(word, slot_bits, slots, origins, bases, aliases, out, 0):
                return out[0]
        raise EnvelopeError(TOO_LOOSE)

    @numba.njit(forceinline=True)  # type: ignore[untyped-decorator]
    def draw(rng: np.random.Generator) -> Any:
        out, bits = scalar(), rng.bit_generator
        word = next_uint64(bits)
        return out[0] if place(word, slot_bits, slots, origins, bases, aliases, out, 0) else finish(bits, word)

    return draw  # type: ignore[no-any-return]
