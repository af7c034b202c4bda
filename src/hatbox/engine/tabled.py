"""Draws from a table."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats, Ints
from hatbox.engine.kernel import BLOCK, MAX_ATTEMPTS, WAITING, advance
from hatbox.engine.source import Counts, Source
from hatbox.envelope.outline import Records
from hatbox.envelope.table import Table
from hatbox.errors import EnvelopeError

Accept: TypeAlias = Callable[[Ints, Floats, Floats], Bools]

_QUEUE = 2**14


class TableSource(Source):
    """Rejection sampling under a table.

    ``accept(cell, t, height)`` says where ``height <= density``, in the cells, coordinates and units of the Bands. It
    gets only the proposals between squeeze and hat, in batches. A table of weights has none and needs no `accept`.
    """

    def __init__(self, table: Table, accept: Accept | None = None) -> None:
        self.table, self.accept = table, accept
        self.dtype = np.dtype(np.float64 if table.lattice is None else np.int64)
        self.cost = 1.5 + 40 * table.slow_share + 250 * (1 - table.squeezed) / max(table.squeezed, 0.01)
        self.support = table.support
        self.arguments = (
            *(table.slot_bits, len(table.slots) - table.rectangles, table.slots, table.origins, table.lattice),
            *(table.pieces, table.guide, table.guide_shift, table.cells),
        )

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        queue, words = np.empty(min(len(out), _QUEUE), WAITING), np.empty(BLOCK + 2, np.uint64)
        done = waiting = evaluations = 0
        proposals = len(out)
        while waiting or done < len(out):
            done, undecided, rejected = advance(key, start, out, done, queue, waiting, words, *self.arguments)
            waiting = self.settle(queue[:undecided]) if undecided else 0
            proposals += rejected + waiting
            evaluations += undecided
        return Counts(proposals, evaluations)

    def settle(self, queue: Records) -> int:
        """Test undecided proposals. The rejected move to the front, ready for their next attempt; return how many."""
        if self.accept is None or queue["attempt"].max() >= MAX_ATTEMPTS:
            raise EnvelopeError(
                f"A draw found no accepted proposal in {MAX_ATTEMPTS} attempts, so the hat is far above the density. "
                "Narrow the domain to where the mass lies."
            )
        rejected = queue[~self.accept(queue["band"].copy(), queue["t"].copy(), queue["height"].copy())]
        rejected["attempt"] += 1
        queue[: len(rejected)] = rejected
        return len(rejected)

    def mass_beyond(self, limit: float) -> float:
        share = self.table.share_beyond(limit)
        return share and share / max(self.table.squeezed, share)
