"""Draws on an NVIDIA GPU. CuPy holds the memory, and the kernels are in `gpu_kernel`."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.engine.filling import fill, scratch_draws
from hatbox.engine.source import Source
from hatbox.engine.tabled import TableSource
from hatbox.errors import HatboxError
from hatbox.progress import Progress


def sample(
    source: Source, shape: tuple[int, ...], rng: Seed, out: Any, dtype: DTypeLike | None, workers: int | None
) -> Any:
    """`Drawing.sample` on the current device, or on that of `out`. The draws are complete when it returns."""
    cupy = _cupy()
    if out is None:
        try:
            draws = cupy.empty(shape + source.event_shape, request.output_type(source, dtype))
        except (MemoryError, OverflowError) as error:
            raise HatboxError(f"Draws of shape {shape} do not fit on the GPU. Take them in parts.") from error
    else:
        draws = _borrowed(cupy, out)
        request.fitted(source, shape, dtype, draws)

    key = key_from(rng)
    with draws.device, Progress(draws.size // math.prod(source.event_shape)) as progress:
        stream = cupy.cuda.get_current_stream()
        rows = (draws if draws.flags.c_contiguous else cupy.empty(draws.shape, draws.dtype)).reshape(
            -1, *source.event_shape
        )
        if type(source) is TableSource:
            from hatbox.engine.gpu_kernel import fill_from_table

            fill_from_table(source, key, rows, draws.device.id, stream.ptr, progress)
            if rows.dtype != source.dtype:
                source.narrowing.check(rows)
                cupy.clip(rows, float(source.narrowing.low), float(source.narrowing.high), out=rows)
        else:
            _copy_from_host(source, key, rows, workers, progress)
        if not draws.flags.c_contiguous:
            draws[...] = rows.reshape(draws.shape)
        stream.synchronize()
    return draws if out is None else out


def _cupy() -> Any:
    """CuPy, once it is clear that there is a GPU to use it on."""
    try:
        import cupy
        from numba import cuda
    except ImportError as error:
        raise HatboxError(
            "device='cuda' needs CuPy and numba-cuda. Install them with: pip install 'numba-cuda[cu12]' cupy-cuda12x"
        ) from error
    if not cuda.is_available():
        raise HatboxError("device='cuda' needs an NVIDIA GPU and its driver, and none was found. Use device='cpu'.")
    return cupy


def _borrowed(cupy: Any, out: Any) -> Any:
    """A CuPy view of another library's array. DLPack makes CuPy's stream wait for that library's current one."""
    try:
        return out if isinstance(out, cupy.ndarray) else cupy.from_dlpack(out)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise HatboxError(f"out cannot be written to in place: {error}") from error


def _copy_from_host(source: Source, key: int, rows: Any, workers: int | None, progress: Progress) -> None:
    step = scratch_draws(source, 1)
    for start in range(0, len(rows), step):
        batch = np.empty((min(step, len(rows) - start), *source.event_shape), rows.dtype)
        fill(source, key, start, batch, workers)
        rows[start : start + step].set(batch)
        progress.update(start + len(batch))
