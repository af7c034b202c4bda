"""The draw kernels for the CPU."""

from typing import Any

from numpy import uint64

from hatbox.engine.bits import RUN, as_word, seeded, sfc64
from hatbox.engine.tables.propose import ATTEMPT, INDEX, enqueue, place, resume
from hatbox.engine.tables.sweep import sweep
from hatbox.jit import lean_kernel

_RETRIED_TOGETHER = 1024  # enough to keep the pieces in the cache, while the draws that they replace are still there


@lean_kernel
def place_first(key: int, out: Any, layout: Any) -> bool:
    """Make the first attempt at draw 0, and say whether that settled it."""
    slot_bits, slots, origins, bases, aliases = layout
    word, _ = sfc64(seeded(as_word(key), uint64(0)))
    return place(word, slot_bits, slots, origins, bases, aliases, out, 0)


@lean_kernel
def advance(
    key: int, start: int, out: Any, done: int, queue: Any, waiting: int, layout: Any, remainder: Any
) -> tuple[int, int, int]:
    """Retry the first `waiting` draws of the queue, then fill `out` from `done` on, until it or the queue is full.

    Returns the new `done`, the number of draws that now wait in the queue, and the number of proposals rejected.
    """
    held = rejected = 0
    while True:
        size = min(len(out) - done, RUN - (start + done) % RUN)
        if size and waiting + size <= len(queue) and waiting - held < _RETRIED_TOGETHER:
            waiting = sweep(key, start + done, size, layout, out, done, queue, waiting)
            done += size
            continue
        if held == waiting:
            return done, held, rejected
        for row in range(held, waiting):
            i, earlier = queue[row, INDEX], queue[row, ATTEMPT]
            final, attempt, band, t, height = resume(key, start + i, earlier, layout, remainder, out, i)
            rejected += attempt - earlier
            if not final:
                enqueue(queue, held, i, attempt, band, t, height)
                held += 1
        waiting = held
