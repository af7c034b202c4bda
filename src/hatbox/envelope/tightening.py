"""A closer envelope than set-up can afford, for uses in which each evaluation of the density is very slow."""

import dataclasses

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.envelope import Envelope, finish
from hatbox.envelope.refinement import HAT, Budget, Cells, refine

# The gap on each cell shrinks by this factor. That takes 10 times the cells, and leaves a hundredth of the whole gap.
_LOG_FACTOR = np.log(1000.0)
_BUDGET = Budget(round=4096, total=100_000)


@np.errstate(all="ignore")
def tightened(envelope: Envelope) -> Envelope:
    """Refine a proven envelope further. One that is estimated, or costly to bound, is returned as it is."""
    atlas, bands = envelope.target, envelope.bands
    if not isinstance(atlas, Atlas) or atlas.costly or len(bands.left) > _BUDGET.total // 4:
        return envelope

    def assess(chart: int, edges: Floats, log_reference: float) -> Cells:
        cells = atlas.assess(chart, edges, log_reference - _LOG_FACTOR)
        return cells._replace(log_excess=cells.log_excess + _LOG_FACTOR)

    edges, log_mass = np.array([bands.left, bands.right]), envelope.log_normalizer[1]
    cells = Cells.join([assess(chart, edges[:, bands.chart == chart], log_mass) for chart in np.unique(bands.chart)])
    cells = refine(cells, assess, _BUDGET, bands.discrete, lambda _: None)
    if not cells.log_total(HAT) < log_mass:
        return envelope
    charts = list(zip(bands.origin, bands.direction, strict=True))
    return dataclasses.replace(envelope, bands=finish(cells, charts, [], atlas, "proven", bands.discrete).bands)
