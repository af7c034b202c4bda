"""The sampling interface that every method shares."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.engine.chunks import Chunks
from hatbox.engine.filling import BRIEF, fill, scratch_draws
from hatbox.engine.measurement import Measurement
from hatbox.engine.request import Shape
from hatbox.engine.source import Source
from hatbox.errors import HatboxError
from hatbox.progress import Progress


class Drawing:
    """Base of every sampler. For one seed, draw i is the same however it is asked for."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def sample(
        self,
        shape: Shape | None = (),
        *,
        rng: Seed = None,
        out: Any = None,
        dtype: DTypeLike | None = None,
        workers: int | None = None,
        device: str | None = None,
    ) -> Any:
        """Return independent draws.

        Parameters
        ----------
        shape
            A count, such as 1000 or 1e6, or a tuple of counts. The default gives one draw, or fills `out`.
        rng
            Whatever `numpy.random.default_rng` takes. A Generator is advanced.
        out
            An array to fill and return: NumPy's, or on a GPU CuPy's or PyTorch's.
        dtype
            float64 or float32 for a continuous density. A discrete one gives int64.
        workers
            The most threads to use. By default, large requests use every available core.
        device
            "cpu", or "cuda" for a CuPy array.
        """
        source = self._source
        if out is None and workers is None and device is None:  # small requests skip what they can
            if type(shape) is tuple and not shape and dtype is None:
                return source.first(key_from(rng))
            if type(shape) is int and 0 < shape < BRIEF / source.cost:
                chosen, draws = request.output_type(source, dtype), np.empty((shape, *source.event_shape), source.dtype)
                source.fill(key_from(rng), 0, draws)
                return draws if chosen is source.dtype else source.narrowing.narrowed(draws)
        lengths = request.axes(shape)
        if workers is not None:
            workers = request.whole(workers, "workers", 1)
        if request.on_gpu(device, out):
            from hatbox.engine.gpu import sampling

            return sampling.sample(source, lengths, rng, out, dtype, workers)

        if out is None:
            draws = request.allocate(lengths + source.event_shape, request.output_type(source, dtype))
        elif isinstance(out, np.ndarray) and out.flags.writeable:
            request.fitted(source, lengths, dtype, out)
            draws = np.asarray(out)
        else:
            kind = "a read-only one" if isinstance(out, np.ndarray) else f"a {type(out).__name__}"
            raise HatboxError(f"out must be a NumPy array that can be written to, not {kind}.")
        fill(source, key_from(rng), 0, draws, workers, show_progress=True)
        return out if out is not None else draws if draws.ndim else draws[()]

    def batches(
        self,
        n: float,
        *,
        rng: Seed = None,
        size: int | None = None,
        dtype: DTypeLike | None = None,
        workers: int | None = None,
    ) -> Iterator[NDArray[Any]]:
        """The draws of ``sample(n)``, as arrays of at most `size` draws (by default 8 MB of float64)."""
        source = self._source
        n, chosen = request.whole(n, "n"), request.output_type(source, dtype)
        size = scratch_draws(source, 2) if size is None else request.whole(size, "size", 1)
        workers = None if workers is None else request.whole(workers, "workers", 1)
        return _batches(source, key_from(rng), n, size, chosen, workers)

    def to_dask(self, shape: Shape, *, chunks: Any = "auto", rng: Seed = None, dtype: DTypeLike | None = None) -> Any:
        """A lazy Dask array of the draws of ``sample(shape)``, whatever the `chunks`, which divide `shape` only."""
        from hatbox.engine import lazy

        source = self._source
        return lazy.dask_array(source, request.axes(shape), chunks, rng, request.output_type(source, dtype))

    def to_numba(self) -> Callable[[np.random.Generator], Any]:
        """A function ``draw(rng)`` that makes one draw from a NumPy Generator inside a `numba.njit` function.

        The draws are exact, and repeat for a seed, but they are not those of `sample`.
        """
        from hatbox.engine.tables import embedded

        return embedded.drawer(self._source)

    def measure(self, n: float = 100_000, rng: Seed = None) -> Measurement:
        """Make n draws on one thread, without keeping them, and report what they took."""
        source, n, key = self._source, request.whole(n, "n", 1), key_from(rng)
        scratch = np.empty((min(n, scratch_draws(source, 1)), *source.event_shape), source.dtype)
        source.fill(key, 0, scratch[:1])  # so that compiling is not timed
        chunks = Chunks(
            lambda begin, end: source.fill(key, begin, scratch[: end - begin]), n, source.cost, len(scratch)
        )
        with Progress(n) as progress:
            began = time.perf_counter()
            counts = chunks.run(1, progress.update)
            seconds = time.perf_counter() - began
        return Measurement(n, counts.proposals, counts.evaluations, seconds, self._expected_acceptance())

    def _expected_acceptance(self) -> tuple[float, float] | None:
        """Bounds on the rate of acceptance. A method overrides this where its theory gives them."""
        return None


def _batches(
    source: Source, key: int, n: int, size: int, dtype: np.dtype[Any], workers: int | None
) -> Iterator[NDArray[Any]]:
    with Progress(n) as progress:
        for start in range(0, n, size):
            batch = request.allocate((min(size, n - start), *source.event_shape), dtype)
            fill(source, key, start, batch, workers)
            yield batch
            progress.update(start + len(batch))
