"""Copies to the current GPU, and launches on it."""

from typing import Any

import cupy
import numpy as np
from numba import cuda

THREADS = 128  # in a block
BLOCKS = 4096  # enough for the largest GPU, with each thread taking many draws
_FEWEST_BLOCKS = 128  # below which Numba warns


class Device:
    """One request's way to the current GPU, through a stream of CuPy's. `workers` limits its threads on the host."""

    def __init__(self, number: int, stream: int, workers: int | None) -> None:
        self.number, self.workers = number, workers
        self._stream: Any = cuda.external_stream(stream) if stream else 0

    def upload(self, value: Any) -> Any:
        """A copy of an array, or of those in a tuple, which any stream may then read."""
        if isinstance(value, tuple):
            return tuple(map(self.upload, value))
        if not isinstance(value, np.ndarray):
            return value
        copy = cuda.to_device(value, stream=self._stream)
        if self._stream:  # on the default stream, copies are synchronous
            self._stream.synchronize()
        return copy

    def launch(self, kernel: Any, *arguments: Any, threads: int | None = None) -> None:
        """Start at least so many `threads`, or enough to fill the GPU for a kernel that loops over its work."""
        blocks = BLOCKS if threads is None else max(-(-threads // THREADS), _FEWEST_BLOCKS)
        kernel[blocks, THREADS, self._stream](*arguments)

    def count(self, kernel: Any, *arguments: Any, threads: int | None = None) -> int:
        """Run a kernel whose last argument counts the draws that it leaves waiting, and return that."""
        count = cupy.zeros(1, np.int64)
        self.launch(kernel, *arguments, count, threads=threads)
        return int(count.get()[0])
