"""Finer bands than set-up can afford, which settle most of the proposals that an envelope's own bands leave open.

Both are proven, so these give the verdict that the density would, and no draw changes.
"""

from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.bands import Bands
from hatbox.envelope.envelope import Envelope, finish
from hatbox.envelope.outline import Records, masses, record
from hatbox.envelope.refinement import HAT, Budget, Cells, refine
from hatbox.errors import HatboxError

# The gap on each cell shrinks by this factor. That takes 10 times the cells, and leaves a hundredth of the whole gap.
_LOG_FACTOR = np.log(1000.0)
_BUDGET = Budget(round=4096, total=100_000)
_SLACK = 1e-9  # covers the change of units, and leaves the closest calls to the density
_CELL = record(left="f8", right="f8", hat0="f8", hat1="f8", squeeze0="f8", squeeze1="f8")


class Screen(NamedTuple):
    #: For each of the envelope's bands, the first of the `cells` that meet it and the one after the last.
    spans: Ints
    #: In the units of the envelope's bands. A discrete one ends at its last integer.
    cells: Records
    #: Roughly the share of proposals that these leave open.
    open_share: float


NO_SCREEN = Screen(np.empty((0, 2), np.int64), np.empty(0, _CELL), 1.0)


@np.errstate(all="ignore")
def screen_for(envelope: Envelope) -> Screen:
    """An envelope that is estimated, or costly to bound, gets none."""
    coarse, atlas = envelope.bands, envelope.target
    if not isinstance(atlas, Atlas) or atlas.costly or len(coarse.left) > _BUDGET.total // 4:
        return NO_SCREEN
    try:
        fine = _refined(coarse, atlas, envelope.log_normalizer[1])
    except HatboxError:  # the envelope is sound without one
        return NO_SCREEN
    cells, scale = np.empty(len(fine.left), _CELL), np.exp(fine.log_scale - coarse.log_scale)
    cells["left"], cells["right"] = fine.left, fine.right
    cells["hat0"], cells["hat1"] = fine.hat * (scale * (1 + _SLACK))
    cells["squeeze0"], cells["squeeze1"] = fine.squeeze * (scale * (1 - _SLACK))
    open_share = 1 - masses(cells, "squeeze").sum() / masses(cells, "hat").sum()
    if fine.discrete:
        cells["right"] = np.where(fine.right - fine.left > 1, fine.right - 1, np.nextafter(fine.left + 0.5, np.inf))
    return Screen(_spans(coarse, fine), cells, float(open_share))


def _refined(bands: Bands, atlas: Atlas, log_mass: float) -> Bands:
    def assess(chart: int, edges: Floats, log_reference: float) -> Cells:
        cells = atlas.assess(chart, edges, log_reference - _LOG_FACTOR)
        return cells._replace(log_excess=cells.log_excess + _LOG_FACTOR)

    edges = np.array([bands.left, bands.right])
    cells = Cells.join([assess(chart, edges[:, bands.chart == chart], log_mass) for chart in np.unique(bands.chart)])
    cells = refine(cells, assess, _BUDGET, bands.discrete)
    if not cells.log_total(HAT) < log_mass:
        return bands
    charts = list(zip(bands.origin, bands.direction, strict=True))
    return finish(cells, charts, [], atlas, "proven", bands.discrete).bands


def _spans(coarse: Bands, fine: Bands) -> Ints:
    spans = np.empty((len(coarse.left), 2), np.int64)
    for chart in np.unique(coarse.chart):
        bands, (first, last) = coarse.chart == chart, np.searchsorted(fine.chart, [chart, chart + 1])
        spans[bands, 0] = first + np.searchsorted(fine.right[first:last], coarse.left[bands], side="right")
        spans[bands, 1] = first + np.searchsorted(fine.left[first:last], coarse.right[bands])
    return spans
