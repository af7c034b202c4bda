"""Draws from a table."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.engine.kernel import advance, place_first
from hatbox.engine.propose import MAX_ATTEMPTS, WAITING
from hatbox.engine.source import Counts, Source
from hatbox.engine.sweep import RUN
from hatbox.envelope.outline import Records
from hatbox.envelope.table import Table
from hatbox.errors import EnvelopeError

Accept: TypeAlias = Callable[[Ints, Floats, Floats], Bools]

_QUEUE = 2 * RUN
TOO_LOOSE = (
    f"No proposal was accepted in {MAX_ATTEMPTS} attempts at a draw, so the hat is far above the density. "
    "Narrow the domain to where the mass lies."
)


class TableSource(Source):
    """Rejection sampling under a table.

    ``accept(cell, t, height)`` says where ``height <= density``, in the cells, coordinates and units of the Bands. It
    gets only the proposals between squeeze and hat, in batches. A table of weights has none and needs no `accept`.
    `accept_cost` is its rough time for one point, in nanoseconds. `support` is the domain, if wider than the cells.
    """

    def __init__(
        self,
        table: Table,
        accept: Accept | None = None,
        accept_cost: float = 200.0,
        support: tuple[float, float] | None = None,
    ) -> None:
        self.table, self.accept = table, accept
        self.dtype = np.dtype(np.float64 if table.bases is None else np.int64)
        self.cost = 1.5 + 40 * table.slow_share + (50 + accept_cost) * (1 - table.squeezed) / max(table.squeezed, 0.01)
        self.support = table.support if support is None else support
        self._slow_slots = 2**table.slot_bits - table.rectangles
        # As kernels take them. Numba would need a microsecond to work out the type of an object that held them.
        self.rectangles = table.slot_bits, table.slots, table.origins, table.bases, table.aliases
        self.arguments = *self.rectangles, table.pieces, table.guide, table.guide_shift, table.cells

    def first(self, key: int) -> Any:
        out = np.empty(1, self.dtype)
        if not place_first(key, out, *self.rectangles):
            self.fill(key, 0, out)
        return out[0]

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        queue = np.empty(min(len(out), _QUEUE), WAITING)
        done = waiting = evaluations = 0
        proposals = len(out)
        while waiting or done < len(out):
            done, undecided, rejected = advance(
                key, start, out, done, queue, waiting, self._slow_slots, *self.arguments
            )
            waiting = self.settle(queue[:undecided]) if undecided else 0
            proposals += rejected + waiting
            evaluations += undecided
            if waiting:
                check_budget(proposals - len(out), done - waiting)
        return Counts(proposals, evaluations)

    def settle(self, queue: Records) -> int:
        """Test undecided proposals. The rejected move to the front, ready for their next attempt; return how many."""
        if self.accept is None or queue["attempt"].max() >= MAX_ATTEMPTS:
            raise EnvelopeError(TOO_LOOSE)
        accepted = self.accept(queue["band"].copy(), queue["t"].copy(), queue["height"].copy())
        rejected = queue.take(np.flatnonzero(~accepted))
        rejected["attempt"] += 1
        queue[: len(rejected)] = rejected
        return len(rejected)

    def mass_beyond(self, limit: float) -> tuple[float, float]:
        least, most = self.table.share_beyond(limit)
        return least, most and most / max(self.table.squeezed, most)


def check_budget(rejected: int, accepted: int) -> None:
    """Give up on a batch as a whole, long before each of its draws has used all its attempts."""
    if rejected > MAX_ATTEMPTS * (accepted + 100):
        raise EnvelopeError(TOO_LOOSE)
