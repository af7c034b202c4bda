"""The hat and the squeeze of a sampler as functions of x."""

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.bands import Bands
from hatbox.variable import RandomVariable


def lines(sampler: RandomVariable, x: Floats) -> dict[str, Floats]:
    """Those that the method has to show, on the scale of the normalised density."""
    logs: dict[str, Floats] = {}
    if hasattr(sampler, "log_hat"):
        logs = {"hat": sampler.log_hat(x)}
    elif envelope := sampler._table_envelope():
        logs = dict(zip(["hat", "squeeze"], _log_bands(envelope.bands, x), strict=True))
    return {name: np.exp(y - sampler._normalizer[0]) for name, y in logs.items()}


def _log_bands(bands: Bands, x: Floats) -> Floats:
    """A row for the hat and one for the squeeze. They are NaN where no linear chart has a cell."""
    heights = np.full((2, len(x)), np.nan)
    for chart in np.unique(bands.chart[bands.direction[bands.chart] == 0]):
        cells, t = np.flatnonzero(bands.chart == chart), x - bands.origin[chart]
        cell = cells[np.maximum(np.searchsorted(bands.left[cells], t, side="right") - 1, 0)]
        first, last = bands.left[cell], bands.right[cell] - bands.discrete
        along, covered = np.nan_to_num((t - first) / (last - first)), (first <= t) & (t <= last)
        for line, ends in zip(heights, (bands.hat, bands.squeeze), strict=True):
            line[covered] = (ends[0, cell] * (1 - along) + ends[1, cell] * along)[covered]
    logs: Floats = np.log(heights) + bands.log_scale
    return logs
