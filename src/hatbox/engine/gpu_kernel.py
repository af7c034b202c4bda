"""The draw kernels for CUDA. They run the steps that the CPU runs, so the draws are the same."""

import functools
from typing import Any

import numpy as np
from numba import cuda
from numba.extending import overload

from hatbox.engine.bits import LANES, philox
from hatbox.engine.propose import WAITING, place, product, resume
from hatbox.engine.tabled import TableSource, check_budget
from hatbox.progress import Progress

_QUEUE = 2**16
_MAX_CHUNK = 2**30
_GRID = 2048, 256  # blocks and threads: enough for the largest GPU, with each thread taking many draws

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
def kernels(present: tuple[int, ...]) -> tuple[Any, Any]:
    """The kernel that begins draws and the one that retries them, for one of the _LAYOUTS."""
    spread = cuda.jit(device=True)(_LAYOUTS[present])

    def finish(key: int, i: int, attempt: int, out: Any, queue: Any, count: Any, table: Any) -> None:
        """Settle draw i, or put it in the queue. The count goes on when that is full, which tells the host."""
        slot_bits, first, second, pieces, guide, guide_shift, cells = table
        slots, origins, bases, aliases = spread(first, second)
        final, attempt, band, t, height = resume(
            key, i, attempt, slot_bits, slots, origins, bases, aliases, pieces, guide, guide_shift, cells, out, i
        )
        if not final:
            position = cuda.atomic.add(count, 0, 1)
            if position < len(queue):
                entry = queue[position]
                entry.index, entry.attempt, entry.band, entry.t, entry.height = i, attempt, band, t, height

    settle = cuda.jit(device=True)(finish)

    def begin(key: int, start: int, stop: int, out: Any, queue: Any, count: Any, table: Any) -> None:
        """Make the draws from `start`, a multiple of 2 * LANES, to `stop`. A thread takes two that share a counter."""
        slots, origins, bases, aliases = spread(table[1], table[2])
        for pair in range(cuda.grid(1), (stop - start) // 2 + LANES, cuda.gridsize(1)):
            i = start + pair + (pair & -LANES)
            for word in philox(key, i, 0, 0):
                if i < stop and not place(word, table[0], slots, origins, bases, aliases, out, i):
                    settle(key, i, 0, out, queue, count, table)
                i += LANES

    def retry(key: int, rejected: Any, out: Any, queue: Any, count: Any, table: Any) -> None:
        """Go on with draws whose proposals the host has rejected."""
        for n in range(cuda.grid(1), len(rejected), cuda.gridsize(1)):
            settle(key, rejected[n].index, rejected[n].attempt, out, queue, count, table)

    return cuda.jit(begin), cuda.jit(retry)


def packed(source: TableSource) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """The layout of a table, and the table as the kernels take it."""
    slot_bits, *arrays = source.rectangles
    present = tuple(n for n, array in enumerate(arrays) if array is not None)
    return present, (slot_bits, arrays[present[0]], arrays[present[-1]], *source.arguments[len(source.rectangles) :])


def fill_from_table(source: TableSource, key: int, out: Any, device: int, stream: int, progress: Progress) -> None:
    """Fill a vector on the GPU. The few proposals that the bands leave open are tested on the host."""
    with cuda.gpus[device]:
        launcher = _Launcher(source, cuda.external_stream(stream) if stream else 0)
        open_share = max(1 - source.table.squeezed, _QUEUE / _MAX_CHUNK)
        start, groups = 0, int(_QUEUE / 2 / open_share) // (2 * LANES) + 1
        while start < len(out):
            stop = min(start + groups * 2 * LANES, len(out))
            if launcher.draw(key, start, stop, out):
                start = stop
                progress.update(stop)
            else:
                groups = max(groups // 2, 1)


class _Launcher:
    """A table and a queue on the GPU."""

    def __init__(self, source: TableSource, stream: Any) -> None:
        self.source, self.stream = source, stream
        layout, table = packed(source)
        self.begin, self.retry = kernels(layout)
        self.table = tuple(self.upload(part) if isinstance(part, np.ndarray) else part for part in table)
        self.queue = cuda.device_array(_QUEUE, WAITING, stream=stream)

    def upload(self, array: Any) -> Any:
        return cuda.to_device(array, stream=self.stream)

    def download(self, array: Any) -> Any:
        copy = array.copy_to_host(stream=self.stream)
        if self.stream:  # on the default stream, copies are synchronous
            self.stream.synchronize()
        return copy

    def launch(self, kernel: Any, *arguments: Any) -> int:
        """Run a kernel, and return how many draws it left waiting."""
        count = self.upload(np.zeros(1, np.int64))
        kernel[*_GRID, self.stream](*arguments, self.queue, count, self.table)
        return int(self.download(count)[0])

    def draw(self, key: int, start: int, stop: int, out: Any) -> bool:
        """Make a stretch of draws, unless more of them have to wait than the queue holds."""
        waiting, rejections = self.launch(self.begin, key, start, stop, out), 0
        if waiting > _QUEUE:
            return False
        while waiting:
            queue = self.download(self.queue[:waiting])
            rejected = self.source.settle(queue)
            rejections += rejected
            check_budget(rejections, stop - start - rejected)
            waiting = rejected and self.launch(self.retry, key, self.upload(queue[:rejected]), out)
        return True
