"""Checks of what a caller asks for."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hatbox.engine.source import Source
from hatbox.errors import HatboxError

Shape: TypeAlias = float | np.integer[Any] | Sequence[float]

MAX_DRAWS = 2**62
_MAX_AXES = 32
_CUDA_MEMORY = 2, 13  # DLPack's codes for plain and managed memory


def whole(value: Any, name: str, least: int = 0) -> int:
    """A count, which may be written as a float such as 1e6."""
    if type(value) is int and least <= value <= MAX_DRAWS:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    number = isinstance(value, (int, float, np.integer, np.floating)) and not isinstance(value, bool)
    if not number or not least <= value <= MAX_DRAWS or value % 1:
        raise HatboxError(f"{name} must be a whole number from {least} to 2**62, not {value!r}.")
    return int(value)


def axes(shape: Any) -> tuple[int, ...]:
    """A shape as a tuple. None stands for one draw, as in NumPy."""
    if shape is None:
        return ()
    if not isinstance(shape, (tuple, list)) and not (isinstance(shape, np.ndarray) and shape.ndim):
        return (whole(shape, "shape"),)
    if len(shape) > _MAX_AXES:
        raise HatboxError(f"shape has {len(shape)} axes, and at most {_MAX_AXES} are allowed.")
    lengths = tuple(whole(length, "Each length in shape") for length in shape)
    if math.prod(length or 1 for length in lengths) > MAX_DRAWS:
        raise HatboxError(f"shape={lengths} is more than 2**62 draws. Ask for fewer.")
    return lengths


def on_gpu(device: Any, out: Any) -> bool:
    """Whether the draws are to be on a GPU. Where no device is named, `out` decides."""
    if device is not None and not (isinstance(device, str) and device in ("cpu", "cuda")):
        raise HatboxError(f"device must be 'cpu' or 'cuda', not {device!r}.")
    if out is None:
        return bool(device == "cuda")
    there = hasattr(out, "__dlpack_device__") and out.__dlpack_device__()[0] in _CUDA_MEMORY
    if device is not None and there != (device == "cuda"):
        raise HatboxError(f"device is {device!r}, but out is not an array on that device. Leave device out.")
    return there


def output_type(source: Source, dtype: DTypeLike | None) -> np.dtype[Any]:
    """The type of the draws: the source's own, or float32 for a continuous density that fits in it."""
    if dtype is None:
        return source.dtype
    allowed = "float64 or float32" if source.dtype.kind == "f" else "int64"
    try:
        chosen = np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise HatboxError(f"dtype={dtype!r} is no NumPy type. Use {allowed}.") from error
    if chosen == source.dtype:
        return source.dtype
    if chosen != np.float32 or source.dtype.kind != "f":
        raise HatboxError(f"These draws can be {allowed}, not {chosen}. Convert them afterwards with astype.")
    _ = source.narrowing  # refuses now what would be refused later
    return chosen


def fitted(source: Source, shape: tuple[int, ...], dtype: DTypeLike | None, out: Any) -> np.dtype[Any]:
    """Check that `out`, on any device, suits the other arguments, and return its type. An empty shape suits any."""
    event = source.event_shape
    if tuple(out.shape[out.ndim - len(event) :]) != event or (shape and tuple(out.shape) != shape + event):
        wanted = shape + event if shape else f"(..., {', '.join(map(str, event))})"
        raise HatboxError(f"out has shape {tuple(out.shape)}, but the draws have shape {wanted}.")
    if dtype is not None and output_type(source, dtype) != out.dtype:
        raise HatboxError(f"out has type {out.dtype}, but dtype is {np.dtype(dtype)}. Leave dtype out.")
    return output_type(source, out.dtype)


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An empty array. One that the system would promise, only to kill the process that fills it, is refused."""
    try:
        draws = np.empty(shape, dtype)
        if draws.nbytes > 2**28 and draws.nbytes > _memory():
            raise MemoryError
        return draws
    except (MemoryError, ValueError) as error:
        size = math.prod(shape) * dtype.itemsize
        raise HatboxError(
            f"Draws of shape {shape} need {size / 1e9:,.1f} GB, which is more memory than there is. "
            "Take them in parts with batches() or to_dask(), or pass a memory-mapped file as out."
        ) from error


def _memory() -> float:
    """The bytes of memory in this machine, or in this container, where the system says."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    try:
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total
