"""Finer bands, with which a GPU settles most of the proposals that a table's own bands leave open.

Both are proven, so these give the verdict that the density would, and the draws do not change.
"""

from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Ints
from hatbox.engine.propose import ACCEPTED, REJECTED, UNDECIDED
from hatbox.envelope.envelope import Envelope
from hatbox.envelope.outline import Records, height_at, masses, record
from hatbox.envelope.tightening import tightened
from hatbox.jit import step

_CELL = record(left="f8", right="f8", hat0="f8", hat1="f8", squeeze0="f8", squeeze1="f8")
_SLACK = 1e-9  # covers the change of units, and leaves the closest calls to the host


class Screen(NamedTuple):
    #: For each of the table's bands, the first of the `cells` that meet it and the one after the last.
    spans: Ints
    #: In the units of the table's bands. A discrete one ends at its last integer.
    cells: Records
    #: Roughly the share of proposals that these leave open.
    open_share: float


NO_SCREEN = Screen(np.empty((0, 2), np.int64), np.empty(0, _CELL), 1.0)


@np.errstate(under="ignore")
def screen_for(envelope: Envelope) -> Screen:
    coarse, fine = envelope.bands, tightened(envelope).bands
    if fine is coarse:
        return NO_SCREEN
    cells, scale = np.empty(len(fine.left), _CELL), np.exp(fine.log_scale - coarse.log_scale)
    cells["left"], cells["right"] = fine.left, fine.right
    cells["hat0"], cells["hat1"] = fine.hat * (scale * (1 + _SLACK))
    cells["squeeze0"], cells["squeeze1"] = fine.squeeze * (scale * (1 - _SLACK))
    open_share = 1 - masses(cells, "squeeze").sum() / masses(cells, "hat").sum()
    if fine.discrete:
        cells["right"] = np.where(fine.right - fine.left > 1, fine.right - 1, np.nextafter(fine.left + 0.5, np.inf))

    spans = np.empty((len(coarse.left), 2), np.int64)
    for chart in np.unique(coarse.chart):
        bands, (first, last) = coarse.chart == chart, np.searchsorted(fine.chart, [chart, chart + 1])
        spans[bands, 0] = first + np.searchsorted(fine.right[first:last], coarse.left[bands], side="right")
        spans[bands, 1] = first + np.searchsorted(fine.left[first:last], coarse.right[bands])
    return Screen(spans, cells, float(open_share))


@step
def screened(spans: Any, cells: Any, band: int, t: float, height: float) -> int:
    """The verdict on a proposal that `propose.resume` has left open."""
    if not 0 <= band < len(spans) or spans[band, 0] >= spans[band, 1]:
        return UNDECIDED
    low, high = spans[band, 0], spans[band, 1]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if cells[middle].left <= t else (low, middle)
    cell = cells[low]
    if not cell.left <= t <= cell.right:
        return UNDECIDED
    if height < height_at(cell, cell.squeeze0, cell.squeeze1, t):
        return ACCEPTED
    return REJECTED if height > height_at(cell, cell.hat0, cell.hat1, t) else UNDECIDED
