"""Checks of what a caller asks for."""

import math
import numbers
import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hatbox.engine.source import Source
from hatbox.errors import HatboxError

Shape: TypeAlias = float | np.integer[Any] | Sequence[float]

MAX_DRAWS = 2**62
_MAX_AXES = 32
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_MAX_LOST_MASS = 1e-9


def whole(value: Any, name: str, least: int = 0) -> int:
    """A count, which may be written as a float such as 1e6."""
    if type(value) is int and least <= value <= MAX_DRAWS:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not least <= value <= MAX_DRAWS or value % 1:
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
    if np.abs(source.support).max() > _FLOAT32_MAX and (lost := source.mass_beyond(_FLOAT32_MAX)) > _MAX_LOST_MASS:
        raise HatboxError(f"Up to {lost:.2g} of the mass lies beyond the range of float32. Use float64.")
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
    size = math.prod(shape) * dtype.itemsize
    try:
        if size > 2**28 and hasattr(os, "sysconf") and size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            raise MemoryError
        return np.empty(shape, dtype)
    except (MemoryError, ValueError) as error:
        raise HatboxError(
            f"Draws of shape {shape} need {size / 1e9:,.1f} GB, which is more memory than there is. "
            "Take them in parts with batches() or to_dask(), or pass a memory-mapped file as out."
        ) from error


def float32_range(source: Source) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The lowest and highest float32 within the support."""
    low, high = (np.clip(np.asarray(end, float), -_FLOAT32_MAX, _FLOAT32_MAX) for end in source.support)
    with np.errstate(under="ignore", over="ignore"):
        low32, high32 = low.astype(np.float32), high.astype(np.float32)
        low32 = np.where(low32 < low, np.nextafter(low32, np.float32(np.inf)), low32)
        high32 = np.where(high32 > high, np.nextafter(high32, np.float32(-np.inf)), high32)
    if (low32 > high32).any():
        raise HatboxError(f"No float32 lies between {low} and {high}, where the mass is. Use float64.")
    return low32, high32


def narrowed(draws: NDArray[Any], low: NDArray[np.float32], high: NDArray[np.float32]) -> NDArray[np.float32]:
    """Draws rounded to float32 and clamped into `float32_range`."""
    try:
        with np.errstate(over="raise", under="ignore"):
            rounded = draws.astype(np.float32)
    except FloatingPointError:
        raise HatboxError(f"A draw of size {np.abs(draws).max():.3g} does not fit in float32. Use float64.") from None
    return np.clip(rounded, low, high, out=rounded)
