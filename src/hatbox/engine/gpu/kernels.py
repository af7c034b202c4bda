"""The draw kernels for CUDA. They run the steps that the CPU runs, so the draws are the same."""

import functools
from typing import Any

from numba import cuda
from numba.extending import overload
from numpy import float64, int64, uint64

from hatbox.engine.bits import LANES, RUN, SPARE, as_word, philox, seeded, sfc64, unit
from hatbox.engine.boxes.steps import along_side, fall, is_squeezed
from hatbox.engine.tables.propose import ATTEMPT, INDEX, enqueue, place, product, resume
from hatbox.engine.tables.source import TableSource
from hatbox.envelope.boxes.table import GAP, PEAK, PER_SIDE, SAGS

# A CUDA kernel cannot be passed None. These put it back among slots, origins, bases and aliases, by which are present.
_LAYOUTS: dict[tuple[int, ...], Any] = {
    (0,): lambda slot_bits, a, b: (slot_bits, a, None, None, None),
    (0, 1): lambda slot_bits, a, b: (slot_bits, a, b, None, None),
    (0, 2): lambda slot_bits, a, b: (slot_bits, a, None, b, None),
    (2, 3): lambda slot_bits, a, b: (slot_bits, None, None, a, b),
}


@overload(product, target="cuda")  # type: ignore[untyped-decorator]
def _unfused_product(a: Any, b: Any) -> Any:
    def multiply(a: Any, b: Any) -> Any:
        return cuda.libdevice.dmul_rn(a, b)

    return multiply


@functools.cache
def table_kernels(present: tuple[int, ...]) -> tuple[Any, Any]:
    """The kernel that begins draws and the one that retries them, for one of the _LAYOUTS. Row 0 is draw `start`."""
    spread = cuda.jit(device=True)(_LAYOUTS[present])

    def finish(
        key: int, start: int, i: int, attempt: int, out: Any, table: Any, remainder: Any, queue: Any, count: Any
    ) -> None:
        """Settle row i, or put it in the queue. The count goes on when that is full, which tells the host."""
        layout = spread(table[0], table[1], table[2])
        final, attempt, band, t, height = resume(key, start + i, attempt, layout, remainder, out, i)
        if not final:
            row = cuda.atomic.add(count, 0, 1)
            if row < len(queue):
                enqueue(queue, row, i, attempt, band, t, height)

    settle = cuda.jit(device=True)(finish)

    def begin(key: int, start: int, out: Any, table: Any, remainder: Any, queue: Any, count: Any) -> None:
        """Make a draw for each row. A thread takes those of one stream.

        A slow draw holds up all the threads of its warp. So each marks its own in a mask, and they do them together.
        """
        slot_bits, slots, origins, bases, aliases = spread(table[0], table[1], table[2])
        thread = cuda.grid(1)
        i = thread // LANES * RUN + thread % LANES - start % RUN
        end, state, slow = min(i + RUN, len(out)), seeded(as_word(key), uint64(start + i)), uint64(0)
        while i < 0:
            _, state = sfc64(state)
            i += LANES
        while i < end:
            word, state = sfc64(state)
            row: Any = uint64(i)  # Numba would test a signed index for being negative
            final = place(word, slot_bits, slots, origins, bases, aliases, out, row)
            slow = slow << uint64(1) | uint64(not final)
            i += LANES
        while slow:
            lowest: Any = int64(cuda.popc((slow - uint64(1)) & ~slow))  # the place of the lowest mark
            settle(key, start, i - (lowest + 1) * LANES, 0, out, table, remainder, queue, count)
            slow &= slow - uint64(1)

    def retry(key: int, start: int, rows: Any, out: Any, table: Any, remainder: Any, queue: Any, count: Any) -> None:
        """Go on with the rows of a queue, whose proposals the host has rejected."""
        for n in range(cuda.grid(1), len(rows), cuda.gridsize(1)):
            settle(key, start, rows[n, INDEX], rows[n, ATTEMPT], out, table, remainder, queue, count)

    return cuda.jit(begin), cuda.jit(retry)


def packed(source: TableSource) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """Which of the _LAYOUTS a table has, and what the kernels take for it."""
    slot_bits, *arrays = source.layout
    present = tuple(n for n, array in enumerate(arrays) if array is not None)
    return present, (slot_bits, arrays[present[0]], arrays[present[-1]])


@cuda.jit  # type: ignore[untyped-decorator]
def correlate(draws: Any, scratch: Any, frame: Any) -> None:
    """Map standard normal draws in place, as `gaussians.whole` does. Each thread has a column of `scratch`."""
    factor, firsts, slope, origin, order = frame
    thread = cuda.grid(1)
    for i in range(thread, len(draws), cuda.gridsize(1)):
        for k in range(len(order)):
            scratch[k, thread] = draws[i, k] + slope[k]
        for k in range(len(order)):
            total = 0.0
            for j in range(firsts[k], k + 1):
                total += product(factor[k, j], scratch[j, thread])
            draws[i, order[k]] = origin[k] + total


@functools.cache
def box_kernel(d: int) -> Any:
    """One attempt of `boxes.kernel.propose`, in d dimensions. Points are not clipped."""
    header, n_words = PER_SIDE * d, d + 2 + d % 2

    def propose(
        key: int, start: int, attempt: int, rows: Any, out: Any, table: Any, undecided: Any, heights: Any, count: Any
    ) -> None:
        slot_bits, aliases, boxes, placement, _ = table
        words, z, chosen = cuda.local.array(n_words, uint64), cuda.local.array(d, float64), cuda.local.array(1, int64)
        for n in range(cuda.grid(1), len(rows), cuda.gridsize(1)):
            i = rows[n]
            for k in range(0, n_words, 2):
                words[k], words[k + 1] = philox(key, start + i, attempt, k // 2 + 1)
            place(words[0], slot_bits, None, None, (0,), aliases, chosen, 0)
            box = boxes[chosen[0]]
            hat, gap = box[header + PEAK], box[header + GAP]
            for side in range(d):
                k = PER_SIDE * side
                corner, length, share, point = box[k], box[k + 1], box[k + 2], box[k + 3]
                fallen = fall(unit(words[2 + side], SPARE) * share)
                z[side], sagged = along_side(fallen, corner, length, share, point, box[header + SAGS + side])
                hat, gap = hat - fallen, gap + sagged
                y = z[side] * placement[side, side] + placement[side, d]
                for other in range(side):
                    y += z[other] * placement[side, other]
                out[i, side] = y
            u = unit(words[1], SPARE)
            if not is_squeezed(u, gap):
                position = cuda.atomic.add(count, 0, 1)
                undecided[position] = i
                heights[position, 0], heights[position, 1], heights[position, 2] = hat - fall(u), hat, hat - gap

    return cuda.jit(propose)
