"""A *screen*: finer bands than set-up can afford, which settle most of the proposals that an envelope's own leave open.

Both are proven, so these give the verdict that the density would, and no draw changes. A screen is built in short
stages, from the first band on, so that it takes little memory and never holds up Ctrl-C.
"""

from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.bounds import cells as cutting
from hatbox.bounds.charts import LOOSE, Chart
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.bands import Bands
from hatbox.envelope.envelope import Envelope
from hatbox.envelope.outline import Records, masses, record
from hatbox.envelope.refinement import TOLERANCE
from hatbox.intervals import arithmetic as iv

CELLS_PER_STAGE = 4096
_MOST_CELLS = 2**16  # besides one for each band
_MOST_BANDS = 2**15
_MOST_PIECES = 64  # of one band
_TOLERANCE = 1e-9  # the gap on one cell, as a share of the mass. Ten cells to a band leave a hundredth of its gap.
_SLACK = 1e-9  # covers the change of units
_UNROUND = 0.381966  # a place in a cell at which arithmetic is not exact by luck
_CELL = record(left="f8", right="f8", hat0="f8", hat1="f8", squeeze0="f8", squeeze1="f8")


class Screen(NamedTuple):
    #: Band b is cut into ``cells[starts[b] : starts[b + 1]]``, if the screen has got that far.
    starts: Ints
    #: In the units of the bands. A discrete one of several integers ends at the last of them.
    cells: Records
    #: Roughly the share of proposals that the bands leave open and these cells settle.
    settled: float


NO_SCREEN = Screen(np.zeros(1, np.int64), np.empty(0, _CELL), 0.0)


@np.errstate(all="ignore")
def extend_screen(envelope: Envelope, screen: Screen) -> Screen | None:
    """The screen after one more stage, or None if it is complete. An estimated or costly envelope gets no stages."""
    bands, atlas, first = envelope.bands, envelope.target, len(screen.starts) - 1
    if not isinstance(atlas, Atlas) or atlas.costly or not first < len(bands.left) <= _MOST_BANDS:
        return None
    mass, gaps = bands.hat_masses.sum(), (bands.right - bands.left) * (bands.hat - bands.squeeze).mean(axis=0)
    pieces = _pieces(gaps / mass)[first:]
    pieces = pieces[: np.searchsorted(np.cumsum(pieces), CELLS_PER_STAGE)]
    stage = slice(first, first + len(pieces))

    edges, parents = cutting.split(np.array([bands.left[stage], bands.right[stage]]), pieces, bands.discrete)
    charts, cells = bands.chart[stage][parents], np.empty(len(parents), _CELL)
    for chart in np.unique(charts).tolist():
        cells[charts == chart] = _bounded(atlas, chart, edges[:, charts == chart], bands, envelope.log_normalizer[1])
    left_open = np.fmin(np.bincount(parents, masses(cells, "hat") - masses(cells, "squeeze")), gaps[stage])
    return Screen(
        np.append(screen.starts, len(screen.cells) + np.cumsum(np.bincount(parents))),
        np.concatenate([screen.cells, cells], dtype=_CELL),
        screen.settled + float((gaps[stage] - left_open).sum() / mass),
    )


def _pieces(gaps: Floats) -> Ints:
    """Into how many cells to cut each band. The gap on a cell shrinks with the cube of its width."""
    wanted = np.minimum(np.cbrt(gaps / _TOLERANCE), _MOST_PIECES)
    pieces: Ints = 1 + (wanted * (_MOST_CELLS / max(wanted.sum(), _MOST_CELLS))).astype(np.int64)
    return pieces


def _bounded(atlas: Atlas, chart: int, edges: Floats, bands: Bands, log_mass: float) -> Records:
    """The cells with these edges, which are in order, in one chart."""
    found = atlas.assess(chart, edges, log_mass + np.log(_TOLERANCE / TOLERANCE)).in_order()
    left, last = cutting.last_points(edges, bands.discrete)
    inside = left + (last - left) * _UNROUND
    # The bounds hold for the real function. Where its value in floats might disagree, that still has to decide.
    margin = _SLACK + 2 * _rounding_error(atlas.charts[chart], np.floor(inside) if bands.discrete else inside)
    cells = np.empty(len(left), _CELL)
    cells["left"], cells["right"] = left, np.where(last > left, last, edges[1])
    cells["hat0"], cells["hat1"] = np.exp(found.hat + margin - bands.log_scale)
    cells["squeeze0"], cells["squeeze1"] = np.exp(found.squeeze - margin - bands.log_scale)
    return cells


def _rounding_error(chart: Chart, t: Floats) -> Floats:
    """How far the log-density in floats may be from its real value, at some points."""
    (y,) = chart.enclose(iv.point(t))
    if (loose := y[1] - y[0] > LOOSE).any():
        (y[:, loose],) = chart.enclose(iv.point(t[loose]), wide=True)
    widths: Floats = np.fmax(y[1] - y[0], 0.0)
    return widths
