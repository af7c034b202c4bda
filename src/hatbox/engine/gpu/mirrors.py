"""*Mirrors*: sources that fill CuPy arrays with the draws of a source on the host. None counts its work."""

import math
from typing import Any
from weakref import WeakKeyDictionary

import cupy
import numpy as np

from hatbox.engine.bits import LANES, RUN
from hatbox.engine.boxes.source import BoxSource
from hatbox.engine.budget import check_budget
from hatbox.engine.filling import fill, scratch_draws
from hatbox.engine.gaussians.whole import GaussianSource
from hatbox.engine.gpu import kernels
from hatbox.engine.gpu.device import BLOCKS, THREADS, Device
from hatbox.engine.product import ProductSource, fill_copies, subkey
from hatbox.engine.source import Counts, Source
from hatbox.engine.tables.propose import FIELDS
from hatbox.engine.tables.source import TableSource
from hatbox.progress import Progress

_QUEUE = 2**16  # draws that wait for the host
_MOST_AT_ONCE = 2**31  # draws from a table, so that Ctrl-C and the progress bar get their turn
_SCRATCH = 2**24  # numbers
_WORTH_A_SCREEN = 2**26  # draws
_WORTH_A_LAUNCH = 2**12  # proposals from boxes
_JUDGED_TOGETHER = 2**15  # points, which stay in the host's cache
_UNCOUNTED = Counts(0, 0)

# Tables stay on each device for as long as their source lives. They are kept here, as a source has to be picklable.
_UPLOADED: WeakKeyDictionary[Source, dict[int, tuple[Any, Any]]] = WeakKeyDictionary()


def mirror_of(source: Source, device: Device, draws: int) -> "Mirror":
    """The source on a device, ready for about so many draws."""
    if type(source) is TableSource:
        return _Table(source, device, draws)
    if type(source) is ProductSource:
        return _Product(source, device, draws)
    if type(source) is GaussianSource:
        return _Gaussian(source, device, draws)
    # Only the host can take points out of a curved chart.
    if type(source) is BoxSource and source.outputs is None:
        return _Boxes(source, device)
    return _Copied(source, device)


class Mirror(Source):
    def __init__(self, source: Any, device: Device) -> None:
        self.source, self.device = source, device
        self.event_shape, self.dtype = source.event_shape, source.dtype
        #: How many draws to ask for at a time. Scratch memory grows with the number asked for.
        self.batch = max(_SCRATCH // math.prod(self.event_shape), 1)

    def fill_all(self, key: int, out: Any) -> None:
        """Write the draws from the first on into contiguous rows, however many, which may be of float32."""
        fill_batch, batch = self.fill if out.dtype == self.dtype else self._fill_rounded, self.batch
        with Progress(len(out)) as progress:
            for start in range(0, len(out), batch):
                fill_batch(key, start, out[start : start + batch])
                progress.update(min(start + batch, len(out)))
        if out.dtype != self.dtype:
            narrowing = self.source.narrowing
            narrowing.check(out)
            cupy.clip(out, *(cupy.asarray(end, out.dtype) for end in (narrowing.low, narrowing.high)), out=out)

    def _fill_rounded(self, key: int, start: int, out: Any) -> None:
        draws = cupy.empty(out.shape, self.dtype)
        self.fill(key, start, draws)
        out[...] = draws


class _Copied(Mirror):
    def __init__(self, source: Source, device: Device) -> None:
        super().__init__(source, device)
        self.batch = scratch_draws(source, 1)

    def fill(self, key: int, start: int, out: Any) -> Counts:
        draws = np.empty(out.shape, self.dtype)
        fill(self.source, key, start, draws, self.device.workers)
        out.set(draws)
        return _UNCOUNTED


class _Table(Mirror):
    """The few proposals that the bands and the screen leave open are tested on the host."""

    def __init__(self, source: TableSource, device: Device, draws: int) -> None:
        super().__init__(source, device)
        if draws >= _WORTH_A_SCREEN:
            source.complete_screen()
        (layout, table), remainder = kernels.packed(source), source.remainder
        original, copies = _UPLOADED.setdefault(source, {}).get(device.number, (None, ()))
        if original is not remainder:  # it changes as the screen grows
            copies = device.upload((table, remainder))
            _UPLOADED[source][device.number] = remainder, copies
        self.begin, self.retry = kernels.table_kernels(layout)
        self.queue = cupy.empty((_QUEUE, len(FIELDS)), np.int64)
        self.arguments = *copies, self.queue
        self.batch = int(_QUEUE / 2 / max(source.open_share, _QUEUE / 2 / _MOST_AT_ONCE))  # half fills the queue

    def fill(self, key: int, start: int, out: Any) -> Counts:
        done = 0
        while done < len(out):
            if self._draw(key, start + done, out[done : done + self.batch]):
                done += self.batch
            else:
                self.batch //= 2
        return _UNCOUNTED

    def _fill_rounded(self, key: int, start: int, out: Any) -> None:
        self.fill(key, start, out)  # the kernels round as they write

    def _draw(self, key: int, start: int, out: Any) -> bool:
        """Make a stretch of draws, unless more of them have to wait than the queue holds."""
        device, rejections = self.device, 0
        runs = (start % RUN + len(out) - 1) // RUN + 1
        waiting = device.count(self.begin, key, start, out, *self.arguments, threads=runs * LANES)
        if waiting > _QUEUE:
            return False
        while waiting:
            queue = self.queue[:waiting].get()
            rejected = self.source.settle(queue)
            if not rejected:
                break
            rejections += rejected
            check_budget(rejections, len(out) - rejected)
            waiting = device.count(self.retry, key, start, cupy.asarray(queue[:rejected]), out, *self.arguments)
        return True


class _Product(Mirror):
    def __init__(self, source: ProductSource, device: Device, draws: int) -> None:
        super().__init__(source, device)
        self.groups = [
            (mirror_of(factor, device, draws * len(columns)), cupy.asarray(columns))
            for factor, columns in source.groups
        ]
        for factor, columns in self.groups:  # one that is drawn on the host has little room
            self.batch = min(self.batch, max(factor.batch * math.prod(factor.event_shape) // len(columns), 1))

    def fill(self, key: int, start: int, out: Any) -> Counts:
        for stream, (factor, columns) in enumerate(self.groups):
            part = out if self.source.in_order else cupy.empty((len(out), len(columns)), self.dtype)
            fill_copies(factor, subkey(key, stream), start, part)
            if part is not out:
                out[:, columns] = part
        return _UNCOUNTED


class _Gaussian(Mirror):
    def __init__(self, source: GaussianSource, device: Device, draws: int) -> None:
        super().__init__(source, device)
        self.normal = mirror_of(source.normal, device, draws * self.event_shape[0])
        self.frame = device.upload(source.arguments)

    def fill(self, key: int, start: int, out: Any) -> Counts:
        fill_copies(self.normal, key, start, out)
        scratch = cupy.empty((out.shape[1], min(len(out), BLOCKS * THREADS)), self.dtype)
        self.device.launch(kernels.correlate, out, scratch, self.frame)
        return _UNCOUNTED


class _Boxes(Mirror):
    """Proposals above the squeeze are judged on the host, which also makes the last few draws."""

    def __init__(self, source: BoxSource, device: Device) -> None:
        super().__init__(source, device)
        self.propose, self.table = kernels.box_kernel(*self.event_shape), device.upload(tuple(source.table))

    def fill(self, key: int, start: int, out: Any) -> Counts:
        waiting, attempt, rejections = cupy.arange(len(out)), 0, 0
        while len(waiting) >= _WORTH_A_LAUNCH:
            waiting, attempt = self._rejected(key, start, attempt, waiting, out), attempt + 1
            rejections += len(waiting)
            check_budget(rejections, len(out) - len(waiting))
        points = np.empty((len(waiting), *self.event_shape))
        self.source.fill_points(key, start, waiting.get(), attempt, points)
        out[waiting] = cupy.asarray(points)
        cupy.clip(out, *map(cupy.asarray, self.source.support), out=out)
        return _UNCOUNTED

    def _rejected(self, key: int, start: int, attempt: int, rows: Any, out: Any) -> Any:
        """Make one attempt at some rows, and return those at which it fails."""
        undecided, heights = cupy.empty(len(rows), np.int64), cupy.empty((len(rows), 3), np.float64)
        listed = self.device.count(self.propose, key, start, attempt, rows, out, self.table, undecided, heights)
        undecided, reached = undecided[:listed], np.empty(listed, bool)
        points, heights = out[undecided].get(), heights[:listed].get()
        for begin in range(0, listed, _JUDGED_TOGETHER):
            part = slice(begin, begin + _JUDGED_TOGETHER)
            reached[part] = self.source.judge.reaches(points[part], heights[part])
        return undecided[cupy.asarray(~reached)]
