"""Draws on an NVIDIA GPU. CuPy holds the memory, and `mirrors` fill it."""

from typing import Any

from numpy.typing import DTypeLike

from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.engine.source import Source
from hatbox.errors import HatboxError


def sample(
    source: Source,
    shape: tuple[int, ...],
    rng: Seed,
    out: Any,
    dtype: DTypeLike | None,
    workers: int | None,
) -> Any:
    """`Drawing.sample` on the current device, or on that of `out`. The draws are complete when it returns."""
    cupy = _cupy()
    from numba import cuda

    from hatbox.engine.gpu.device import Device
    from hatbox.engine.gpu.mirrors import mirror_of

    if out is None:
        try:
            draws = cupy.empty(shape + source.event_shape, request.output_type(source, dtype))
        except (MemoryError, OverflowError) as error:
            raise HatboxError(f"Draws of shape {shape} do not fit on the GPU. Take them in parts.") from error
    else:
        draws = _borrowed(cupy, out)
        request.fitted(source, shape, dtype, draws)

    key = key_from(rng)
    with draws.device, cuda.gpus[draws.device.id]:
        stream = cupy.cuda.get_current_stream()
        contiguous = draws if draws.flags.c_contiguous else cupy.empty(draws.shape, draws.dtype)
        rows = contiguous.reshape(-1, *source.event_shape)
        mirror_of(source, Device(draws.device.id, stream.ptr, workers), len(rows)).fill_all(key, rows)
        if contiguous is not draws:
            draws[...] = contiguous
        stream.synchronize()
    return draws if out is None else out


def _cupy() -> Any:
    """CuPy, once it is clear that there is a GPU to use it on."""
    try:
        import cupy
        from numba import cuda
    except ImportError as error:
        raise HatboxError(
            "device='cuda' needs CuPy and numba-cuda. Install them with: "
            "pip install 'numba-cuda[cu12]' cupy-cuda12x 'numpy<2.5'"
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
