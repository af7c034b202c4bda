"""The draw kernels for the CPU."""

from typing import Any

from numba.cpython.unsafe.numbers import trailing_zeros

from hatbox.engine.bits import leading_word
from hatbox.engine.propose import place, resume
from hatbox.engine.sweep import GROUP, RUN, slow_list, sweep
from hatbox.jit import lean_kernel


@lean_kernel
def place_first(key: int, out: Any, slot_bits: int, slots: Any, origins: Any, bases: Any, aliases: Any) -> bool:
    """Make the first attempt at draw 0, and say whether that settled it."""
    return place(leading_word(key, 0, 0), slot_bits, slots, origins, bases, aliases, out, 0)


@lean_kernel
def advance(
    key: int, start: int, out: Any, done: int, queue: Any, waiting: int, slow_slots: int,
    slot_bits: int, slots: Any, origins: Any, bases: Any, aliases: Any,
    pieces: Any, guide: Any, guide_shift: int, cells: Any,
) -> tuple[int, int, int]:  # fmt: skip
    """Retry the first `waiting` draws of the queue, then fill `out` from `done` on, until it or the queue is full.

    Returns the new `done`, the number of draws that now wait in the queue, and the number of proposals rejected.
    """
    slow = slow_list()
    held = rejected = 0
    while True:
        for q in range(held, waiting):
            i, earlier = queue[q].index, queue[q].attempt
            final, attempt, band, t, height = resume(
                key, start + i, earlier, slot_bits, slots, origins, bases, aliases,
                pieces, guide, guide_shift, cells, out, i,
            )  # fmt: skip
            rejected += attempt - earlier
            if not final:
                entry = queue[held]
                entry.index, entry.attempt, entry.band, entry.t, entry.height = i, attempt, band, t, height
                held += 1
        waiting = held

        draw = start + done
        size = min(len(out) - done, RUN - draw % RUN)
        if draw % GROUP or size < GROUP:  # the ragged ends take the scalar path
            size = min(size, GROUP - draw % GROUP)
        if size == 0 or held + size > len(queue):
            return done, held, rejected
        if size < GROUP:
            slow[0], listed = (1 << size) - 1, 1
        else:
            size -= size % GROUP
            groups = size // GROUP
            listed = sweep(key, draw, groups, slot_bits, slots, origins, bases, aliases, slow_slots, out, done, slow)
        for n in range(listed):
            group, missed = done + (slow[n] >> GROUP) * GROUP, slow[n] & (2**GROUP - 1)
            while missed:
                queue[waiting].index, queue[waiting].attempt = group + trailing_zeros(missed), 0
                waiting += 1
                missed &= missed - 1
        done += size
