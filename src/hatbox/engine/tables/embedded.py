"""Single draws inside a user's own Numba functions."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.np.random.generator_core import next_uint64

from hatbox.engine.lanes import FLOAT, WORD, emitted, on_stack
from hatbox.engine.source import Source
from hatbox.engine.tables.propose import FIELDS, enqueue, place, resume
from hatbox.engine.tables.source import TableSource
from hatbox.errors import HatboxError


def drawer(source: Source) -> Callable[[np.random.Generator], Any]:
    """A compiled ``draw(rng)``. The table is a constant in it, and leading words come straight from the Generator."""
    if type(source) is not TableSource:
        raise HatboxError(
            "Only a Sampler of one variable can be compiled in. Draw a batch and pass that array instead."
        )
    source.complete_screen()  # each evaluation of the density is a slow call into Python here
    layout, remainder = source.layout, source.remainder
    slot_bits, slots, origins, bases, aliases = layout
    kind = numba.from_dtype(source.dtype)

    @emitted(numba.types.CPointer(kind))
    def scalar(builder: Any) -> Any:
        return on_stack(builder, 1, FLOAT if source.dtype.kind == "f" else WORD)

    # Numba's disk cache would keep a user's function, and so this table, after the density had changed. It refuses to
    # keep one that reads a strided array, which it holds by address.
    first_attempt = np.zeros(4, np.int64)[::2]

    def rejects(attempt: int, band: int, t: float, height: float) -> bool:
        queue = np.empty((1, len(FIELDS)), np.int64)
        enqueue(queue, 0, 0, attempt, band, t, height)
        return bool(source.settle(queue))

    @numba.njit  # type: ignore[untyped-decorator]
    def accepts(attempt: int, band: int, t: float, height: float) -> bool:
        with numba.objmode(rejected="boolean"):
            rejected = rejects(attempt, band, t, height)
        return not rejected

    @numba.njit(error_model="numpy")  # type: ignore[untyped-decorator]
    def finish(key: int) -> Any:
        out, attempt = scalar(), first_attempt[0]
        while True:
            final, attempt, band, t, height = resume(key, 0, attempt, layout, remainder, out, 0)
            if final or accepts(attempt, band, t, height):
                return out[0]
            attempt += 1

    @numba.njit(forceinline=True)  # type: ignore[untyped-decorator]
    def draw(rng: np.random.Generator) -> Any:
        out, bits = scalar(), rng.bit_generator
        if place(next_uint64(bits), slot_bits, slots, origins, bases, aliases, out, 0):
            return out[0]
        return finish(np.int64(next_uint64(bits)))

    return draw  # type: ignore[no-any-return]
