"""The draw kernels for CUDA. They run the steps that the CPU runs, so the draws are the same."""

import functools
from typing import Any

from numba import cuda
from numba.extending import overload
from numpy import float64, int64, uint64

from hatbox.engine.bits import LANES, philox
from hatbox.engine.boxes.kernel import locate, squeeze
from hatbox.engine.gaussians.whole import correlate_tile
from hatbox.engine.gpu_screen import screened
from hatbox.engine.propose import ACCEPTED, REJECTED, place, product, resume
from hatbox.engine.tabled import TableSource
from hatbox.envelope.boxes.table import GAP, PEAK, PER_BOX, PER_SIDE

PER_THREAD = 62  # draws from a table, whose marks fit in one int64

# A CUDA kernel cannot be passed None. These put it back among slots, origins, bases and aliases, by which are present.
_LAYOUTS: dict[tuple[int, ...], Any] = {
    (0,): lambda a, b: (a, None, None, None),
    (0, 1): lambda a, b: (a, b, None, None),
    (0, 2): lambda a, b: (a, None, b, None),
    (2, 3): lambda a, b: (None, None, a, b),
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
        key: int, start: int, i: int, attempt: int, out: Any, table: Any, screen: Any, queue: Any, count: Any
    ) -> None:
        """Settle row i, or put it in the queue. The count goes on when that is full, which tells the host."""
        slot_bits, first, second, pieces, guide, guide_shift, cells = table
        slots, origins, bases, aliases = spread(first, second)
        while True:
            final, attempt, band, t, height = resume(
                key, start + i, attempt, slot_bits, slots, origins, bases, aliases,
                pieces, guide, guide_shift, cells, out, i,
            )  # fmt: skip
            verdict = ACCEPTED if final else screened(screen[0], screen[1], band, t, height)
            if verdict != REJECTED:
                break
            attempt += 1
        if verdict != ACCEPTED:
            position = cuda.atomic.add(count, 0, 1)
            if position < len(queue):
                # A WAITING entry as a row of words, since CuPy has no records.
                entry = queue[position]
                entry[0], entry[1], entry[2] = i, attempt, band
                entry[3], entry[4] = float64(t).view(int64), float64(height).view(int64)

    settle = cuda.jit(device=True)(finish)

    def begin(key: int, start: int, out: Any, table: Any, screen: Any, queue: Any, count: Any) -> None:
        """Make a draw for each row. A thread takes up to PER_THREAD of them, in pairs that share a counter.

        A slow draw holds up all the threads of its warp. So each marks its own in a mask, and they do them together.
        """
        slots, origins, bases, aliases = spread(table[1], table[2])
        thread, size = cuda.threadIdx.x, cuda.blockDim.x
        first = cuda.blockIdx.x * size * PER_THREAD + thread + (thread & -LANES) - (start & (2 * LANES - 1))
        slow, bit, i = 0, 1, first
        for _ in range(PER_THREAD // 2):
            row = i
            for word in philox(key, start + i, 0, 0):
                if 0 <= row < len(out) and not place(word, table[0], slots, origins, bases, aliases, out, row):
                    slow |= bit
                row, bit = row + LANES, bit << 1
            i += 2 * size
        while slow:
            n = cuda.popc((slow - 1) & ~slow)  # the place of the lowest mark
            settle(key, start, first + (n & -2) * size + (n & 1) * LANES, 0, out, table, screen, queue, count)
            slow &= slow - 1

    def retry(key: int, start: int, rejected: Any, out: Any, table: Any, screen: Any, queue: Any, count: Any) -> None:
        """Go on with draws whose proposals the host has rejected."""
        for n in range(cuda.grid(1), len(rejected), cuda.gridsize(1)):
            settle(key, start, rejected[n, 0], rejected[n, 1], out, table, screen, queue, count)

    return cuda.jit(begin), cuda.jit(retry)


def packed(source: TableSource) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """The layout of a table, and the table as the kernels take it."""
    slot_bits, *arrays = source.rectangles
    present = tuple(n for n, array in enumerate(arrays) if array is not None)
    return present, (slot_bits, arrays[present[0]], arrays[present[-1]], *source.arguments[len(source.rectangles) :])


@cuda.jit  # type: ignore[untyped-decorator]
def correlate(draws: Any, scratch: Any, frame: Any) -> None:
    """Map standard normal draws in place, as tiles of one. Each thread has a column of `scratch`."""
    factor, firsts, slope, origin, order = frame
    thread = cuda.grid(1)
    z, y = scratch[1:, thread : thread + 1], scratch[0, thread : thread + 1]
    for i in range(thread, len(draws), cuda.gridsize(1)):
        correlate_tile(draws[i : i + 1], z, y, factor, firsts, slope, origin, order)


@functools.cache
def box_kernel(d: int) -> Any:
    """`boxed_kernel.propose` in d dimensions, with a batch of one for each thread."""
    blocks, width = (d + 3) // 2, PER_BOX + PER_SIDE * d
    n_words = 2 * blocks

    def propose(
        key: int, start: int, attempt: int, rows: Any, out: Any, table: Any, undecided: Any, heights: Any, count: Any
    ) -> None:
        slot_bits, aliases, boxes, placement = table
        words, fields = cuda.local.array((n_words, 1), uint64), cuda.local.array((width, 1), float64)
        z, y = cuda.local.array((d, 1), float64), cuda.local.array(1, float64)
        box, row = cuda.local.array(1, int64), cuda.local.array(1, int64)
        logarithms = cuda.local.array((1, 3), float64)
        for n in range(cuda.grid(1), len(rows), cuda.gridsize(1)):
            i = rows[n]
            for block in range(blocks):
                words[2 * block, 0], words[2 * block + 1, 0] = philox(key, start + i, attempt, block + 1)
            place(words[0, 0], slot_bits, None, None, (0,), aliases, box, 0)
            for field in range(width):
                fields[field, 0] = boxes[box[0], field]
            locate(1, d, words, fields, placement, z, y, out[i:])
            if squeeze(1, i, words[1], fields[PEAK], fields[GAP], row, logarithms):
                position = cuda.atomic.add(count, 0, 1)
                undecided[position] = row[0]
                for k in range(3):
                    heights[position, k] = logarithms[0, k]

    return cuda.jit(propose)
