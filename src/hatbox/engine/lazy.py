"""Draws as a Dask array."""

import math
import uuid
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.engine.bits import Seed, key_from
from hatbox.engine.filling import fill, scratch_draws
from hatbox.engine.source import Source
from hatbox.errors import HatboxError

MAX_CHUNKS = 10**6  # each takes about a kilobyte in Dask's graph
_CALL_COST = 2e4  # nanoseconds


def dask_array(source: Source, shape: tuple[int, ...], chunks: Any, rng: Seed, dtype: np.dtype[Any]) -> Any:
    """The source is one node of the graph, on which every chunk depends, so it travels to each worker once."""
    try:
        import dask.array
    except ImportError as error:
        raise HatboxError("to_dask needs Dask. Install it with: pip install 'dask[array]'") from error
    library: Any = dask

    event = source.event_shape
    grid = _grid(library, shape, chunks, dtype.itemsize * math.prod(event)) + tuple((length,) for length in event)
    task, token = partial(_chunk, key=key_from(rng), shape=shape, kind=dtype), uuid.uuid4().hex
    if not grid:
        return library.array.from_delayed(library.delayed(task)(source, {None: {"array-location": []}}), (), dtype)
    shared = library.delayed(source, name=f"hatbox-source-{token}", traverse=False)
    meta = np.empty((0,) * len(grid), dtype)
    return library.array.map_blocks(task, shared, name=f"hatbox-{token}", chunks=grid, dtype=dtype, meta=meta)


def _grid(dask: Any, shape: tuple[int, ...], chunks: Any, draw_bytes: int) -> tuple[tuple[int, ...], ...]:
    """The lengths of the chunks along each axis. Automatic chunks are stretches of the stream, the fastest kind."""
    if isinstance(chunks, str) and chunks == "auto":
        room = dask.utils.parse_bytes(dask.config.get("array.chunk-size")) // draw_bytes
        chunks = tuple(max(room // max(math.prod(shape[axis + 1 :]), 1), 1) for axis in range(len(shape)))
    # Dask lists every chunk, so count them first where that can be done.
    sizes = chunks if isinstance(chunks, (tuple, list)) else [chunks] * len(shape)
    count = math.prod(
        n / size for n, size in zip(shape, sizes, strict=False) if isinstance(size, (int, float)) and 0 < size < n
    )
    try:
        if count <= MAX_CHUNKS:
            grid = dask.array.core.normalize_chunks(chunks, shape, dtype=np.dtype(f"V{draw_bytes}"))
            count = math.prod(map(len, grid))
            if tuple(map(sum, grid)) != shape or any(min(lengths) < 0 for lengths in grid):
                raise ValueError("their lengths must not be negative")
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise HatboxError(f"chunks={chunks!r} does not divide up the shape {shape}: {error}") from error
    if count > MAX_CHUNKS:
        raise HatboxError(f"That makes {count:.3g} chunks, and at most {MAX_CHUNKS} are allowed. Pass larger chunks.")
    return tuple(grid)


def _chunk(source: Source, block_info: Any = None, *, key: int, shape: tuple[int, ...], kind: np.dtype[Any]) -> Any:
    spans = [slice(*span) for span in block_info[None]["array-location"][: len(shape)]]
    out = np.empty((*(span.stop - span.start for span in spans), *source.event_shape), kind)
    if out.size:
        _fill_box(source, key, 0, shape or (1,), spans or [slice(0, 1)], out if shape else out[None])
    return out


def _fill_box(
    source: Source, key: int, start: int, shape: tuple[int, ...], spans: list[slice], out: NDArray[Any]
) -> None:
    """Fill `out` with a box cut from the array of the given shape that holds the draws from `start` on."""
    row = math.prod(shape[1:])
    start += spans[0].start * row
    if out.shape[1 : len(shape)] == shape[1:]:
        fill(source, key, start, out, workers=1)
    elif row * source.cost > _CALL_COST:
        for i in range(len(out)):
            _fill_box(source, key, start + i * row, shape[1:], spans[1:], out[i])
    else:  # drawing whole rows and keeping parts of them is cheaper than a call for each part
        step = max(scratch_draws(source, 2) // row, 1)
        for i in range(0, len(out), step):
            rows = np.empty((min(step, len(out) - i), *shape[1:], *source.event_shape), out.dtype)
            fill(source, key, start + i * row, rows, workers=1)
            out[i : i + step] = rows[:, *spans[1:]]
