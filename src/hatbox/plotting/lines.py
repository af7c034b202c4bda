"""The hat and the squeeze of an envelope as functions of x."""

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.bands import Bands


def log_lines(bands: Bands, x: Floats) -> tuple[Floats, Floats]:
    """Their logarithms, in the units of the density. They are NaN where no linear chart has a cell."""
    lines = np.full((2, len(x)), np.nan)
    for chart in np.unique(bands.chart[bands.direction[bands.chart] == 0]):
        cells, t = np.flatnonzero(bands.chart == chart), x - bands.origin[chart]
        cell = cells[np.maximum(np.searchsorted(bands.left[cells], t, side="right") - 1, 0)]
        first, last = bands.left[cell], bands.right[cell] - bands.discrete
        along, covered = np.nan_to_num((t - first) / (last - first)), (first <= t) & (t <= last)
        for line, ends in zip(lines, (bands.hat, bands.squeeze), strict=True):
            line[covered] = (ends[0, cell] * (1 - along) + ends[1, cell] * along)[covered]
    hat, squeeze = np.log(lines) + bands.log_scale
    return hat, squeeze
