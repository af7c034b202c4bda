"""Draws from a table."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.engine.budget import MAX_ATTEMPTS, TOO_LOOSE, check_budget
from hatbox.engine.source import Counts, Source
from hatbox.engine.tables.kernel import advance, place_first
from hatbox.engine.tables.propose import ATTEMPT, BAND, FIELDS, HEIGHT, T
from hatbox.envelope.screen import CELLS_PER_STAGE, NO_SCREEN, Screen
from hatbox.envelope.table import Table
from hatbox.errors import EnvelopeError

Accept: TypeAlias = Callable[[Ints, Floats, Floats], Bools]

_LEAST_QUEUE, _MOST_QUEUE = 2**11, 2**14
# Work is counted in evaluations of the density.
_WORK_OF_A_STAGE = 5 * CELLS_PER_STAGE
_WORK_OF_A_CALL = 100  # of `accept`, besides its points


class TableSource(Source):
    """Rejection sampling under a table.

    ``accept(cell, t, height)`` says where ``height <= density``, in the cells, coordinates and units of the Bands. It
    gets only the proposals between squeeze and hat, in batches. A table of weights has none and needs no `accept`.
    `accept_cost` is its rough time for one point, in nanoseconds. `support` is the domain, if wider than the cells.

    `extend_screen` adds a stage to a `Screen`. It is called whenever `accept` has taken about as long as that will.
    """

    def __init__(
        self,
        table: Table,
        accept: Accept | None = None,
        accept_cost: float = 200.0,
        support: tuple[float, float] | None = None,
        extend_screen: Callable[[Screen], Screen | None] | None = None,
    ) -> None:
        self.table, self.accept = table, accept
        self.dtype = np.dtype(np.float64 if table.bases is None else np.int64)
        self.cost = 1.0 + 40 * table.slow_share + (50 + accept_cost) * (1 - table.squeezed) / max(table.squeezed, 0.01)
        self.support = table.support if support is None else support
        # As kernels take them. Numba works out the type of a plain tuple a microsecond sooner than that of a named one.
        self.layout = table.slot_bits, table.slots, table.origins, table.bases, table.aliases
        self._use(NO_SCREEN)
        self._extend_screen, self._unscreened_work = extend_screen, 0

    def _use(self, screen: Screen) -> None:
        table, self._screen = self.table, screen
        self.remainder = table.guide_shift, table.guide, table.pieces, table.cells, screen.starts, screen.cells
        #: Roughly the share of proposals that go to `accept`.
        self.open_share = max(1 - table.squeezed - screen.settled, 0.0)

    def complete_screen(self) -> None:
        """From now on, spare `accept` most of its work, where that is possible."""
        while self._add_stage():
            pass

    def _add_stage(self) -> bool:
        """Extend the screen, and say whether it could be. Threads that do so at once only repeat some work."""
        self._unscreened_work = 0
        if self._extend_screen is None or (longer := self._extend_screen(self._screen)) is None:
            return False
        self._use(longer)
        return True

    def first(self, key: int) -> Any:
        out = np.empty(1, self.dtype)
        if not place_first(key, out, self.layout):
            self.fill(key, 0, out)
        return out[0]

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        n = proposals = len(out)
        length = n if n < _LEAST_QUEUE else min(_LEAST_QUEUE + int(n * self.open_share), _MOST_QUEUE)
        queue = np.empty((length, len(FIELDS)), np.int64)
        done = waiting = evaluations = 0
        while waiting or done < n:
            done, undecided, rejected = advance(key, start, out, done, queue, waiting, self.layout, self.remainder)
            waiting = self.settle(queue[:undecided]) if undecided else 0
            proposals += rejected + waiting
            evaluations += undecided
            if waiting:
                check_budget(proposals - n, done - waiting)
        return Counts(proposals, evaluations)

    def settle(self, queue: Ints) -> int:
        """Test undecided proposals. The rejected move to the front, ready for their next attempt; return how many."""
        fields = queue.T.copy()
        if self.accept is None or fields[ATTEMPT].max() >= MAX_ATTEMPTS:
            raise EnvelopeError(TOO_LOOSE)
        rejected = queue[~self.accept(fields[BAND], fields[T].view(float), fields[HEIGHT].view(float))]
        rejected[:, ATTEMPT] += 1
        queue[: len(rejected)] = rejected
        self._unscreened_work += len(queue) + _WORK_OF_A_CALL
        if self._unscreened_work > _WORK_OF_A_STAGE:
            self._add_stage()
        return len(rejected)

    def mass_beyond(self, limit: float) -> tuple[float, float]:
        least, most = self.table.share_beyond(limit)
        return least, most and most / max(self.table.squeezed, most)
