"""An endless row of uniform numbers for each key, for methods that work on whole arrays."""

from llvmlite import ir
from numba import types

from hatbox.arrays import Floats
from hatbox.engine.bits import LANES
from hatbox.engine.lanes import FLOAT, WORD, Lanes, emitted, on_stack
from hatbox.jit import lean_kernel

_BLOCK = 2**32 - 2  # a block of Philox's counter that no other use of a key reaches
_GROUP = 2 * LANES  # numbers that are made together


@lean_kernel
def fill_uniform(key: int, start: int, out: Floats) -> None:
    """Fill a contiguous vector with the numbers from `start` on. They lie strictly between 0 and 1."""
    spare = _spare_group()
    for i in range(-(start % _GROUP), len(out), _GROUP):
        if 0 <= i <= len(out) - _GROUP:
            _write_group(key, start + i, out, i)
        else:
            _write_group(key, start + i, spare, 0)
            for j in range(max(i, 0), min(i + _GROUP, len(out))):
                out[j] = spare[j - i]


@emitted(types.none)
def _write_group(builder: ir.IRBuilder, key: ir.Value, first: ir.Value, out: ir.Value, i: ir.Value) -> None:
    for half, words in enumerate(Lanes.count(builder, first).philox(key, WORD(0), WORD(_BLOCK))):
        words.unit().store(builder.gep(out, [i]), half)


@emitted(types.CPointer(types.float64))
def _spare_group(builder: ir.IRBuilder) -> ir.Value:
    return on_stack(builder, _GROUP, FLOAT)
