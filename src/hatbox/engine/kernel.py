"""The draw kernel for the CPU."""

from typing import Any

import numpy as np
from numpy import uint64

from hatbox.engine.bits import leading_word, philox
from hatbox.engine.propose import ACCEPTED, UNDECIDED, place, propose
from hatbox.jit import kernel

# A draw that is not yet settled, with the proposal on which it waits.
WAITING = np.dtype([("index", "i8"), ("attempt", "i8"), ("band", "i8"), ("t", "f8"), ("height", "f8")], align=True)

BLOCK = 512
MAX_ATTEMPTS = 20_000


@kernel
def advance(
    key: int, start: int, out: Any, done: int, queue: Any, waiting: int, words: Any,
    slot_bits: int, slow_slots: int, slots: Any, origins: Any, lattice: Any,
    pieces: Any, guide: Any, guide_shift: int, cells: Any,
) -> tuple[int, int, int]:  # fmt: skip
    """Retry the first `waiting` draws of the queue, then fill `out` from `done` on, until it or the queue is full.

    Returns the new `done`, the number of draws that now wait in the queue, and the number of proposals rejected.
    """
    held = rejected = 0
    shift, slow = uint64(64 - slot_bits), uint64(slow_slots)
    while True:
        for q in range(held, waiting):
            i, attempt = queue[q].index, queue[q].attempt
            verdict, band, t, height = UNDECIDED, -1, 0.0, 0.0
            while attempt < MAX_ATTEMPTS:
                word = leading_word(key, start + i, attempt)
                if word >> shift >= slow:
                    place(word, slot_bits, slots, origins, lattice, out, i)
                    verdict = ACCEPTED
                    break
                p = guide[word >> uint64(guide_shift)]
                while pieces[p].end < word:
                    p += 1
                if pieces[p].cell >= 0:
                    cell = cells[pieces[p].cell]
                    verdict, t, height = propose(key, start + i, attempt, pieces[p], cell, lattice, out, i)
                    band = cell.band
                    if verdict == ACCEPTED or verdict == UNDECIDED:
                        break
                attempt += 1
                rejected += 1
            if verdict != ACCEPTED:
                entry = queue[held]
                entry.index, entry.attempt, entry.band, entry.t, entry.height = i, attempt, band, t, height
                held += 1
        waiting = held
        size = BLOCK if len(out) - done > BLOCK else len(out) - done
        if size == 0 or held + size > len(queue):
            return done, held, rejected

        odd, pair = (start + done) & 1, uint64((start + done) >> 1)
        for j in range((size + odd + 1) >> 1):
            words[uint64(2 * j)], words[uint64(2 * j + 1)] = philox(key, pair + uint64(j), 0, 0)
        for j in range(size):
            word = words[uint64(j + odd)]
            place(word, slot_bits, slots, origins, lattice, out, uint64(done + j))
            if word >> shift < slow:
                queue[waiting].index, queue[waiting].attempt = done + j, 0
                waiting += 1
        done += size
