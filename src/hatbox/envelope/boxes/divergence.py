"""The search for a divergence too faint to put any mass within the floats, as that of an improper posterior may be.

By Fubini's theorem, an integrable density is integrable along almost every line of a given direction, and along almost
every ray from a given centre. So one such path, taken at random, on which the mass does not fall off refutes it.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.envelope.boxes.frames import Frame
from hatbox.envelope.boxes.validity import describe
from hatbox.errors import HatboxError
from hatbox.graph.logarithms import with_magnitudes
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv
from hatbox.intervals.wide import Wide

_STARTS, _RAYS, _MOST_SPECKS = 2, 8, 64
# Where a path is probed: as shares of the way along a stretched side, as distances along an infinite one, and in widths
# of the speck around a pole.
_SHARES, _DISTANCES, _WIDTHS = np.linspace(0.4, 0.99, 4), np.geomspace(1e120, 1e305, 4), np.geomspace(2**30, 2**12, 4)
# A fall this small from one probe to the next, in the logarithm, counts as none.
_LEVEL = 1e-2


class _Path(NamedTuple):
    """Probes as rows, in order, and the logarithms of the volumes that they stand for, up to a constant."""

    points: Floats
    log_volumes: Floats


def refuse_faint_divergence(frame: Frame, proposals: Floats, specks: Floats) -> None:
    """Given random points of the frame's chart as rows, and the edges of the specks around its poles."""
    chart, (low, high) = frame.chart, frame.chart.full_limits
    # A proposal that was clipped is not random.
    starts = proposals[((chart.limits[0] < proposals) & (proposals < chart.limits[1])).all(axis=1)][:_STARTS]
    rays = np.random.default_rng(0).uniform(-1, 1, (_RAYS, len(low)))
    paths = list(_inward_paths(frame, specks[..., :_MOST_SPECKS], rays))
    for start in starts:
        paths += [*_stretched_paths(chart, start), *_outward_paths(chart, start, rays)]
    if not (paths := [path for path in paths if ((low <= path.points) & (path.points <= high)).all()]):
        return
    points, log_volumes = map(np.array, zip(*paths, strict=True))
    least, most = _enclose(chart, np.concatenate(points).T).reshape(2, *log_volumes.shape) + log_volumes
    if (is_level := (least[:, 1:] > most[:, :-1] - _LEVEL).all(axis=1) & (least[:, 0] > -np.inf)).any():
        place = np.ravel(Program(chart.outputs, chart.variables).values(*points[np.argmax(is_level), -1]))
        raise HatboxError(
            f"The density does not appear to be integrable: however faint towards {describe(place, digits=6)}, its "
            "mass does not fall off there, so its integral diverges. Check the formula (a prior may be improper), or "
            "keep the domain away from there."
        )


def _stretched_paths(chart: Chart, start: Floats) -> Iterator[_Path]:
    """Along each stretched side, each diagonal of two, and the diagonals of them all."""
    limits = chart.full_limits
    sides = np.flatnonzero(chart.is_cut_short(limits).all(axis=0)).tolist()
    groups = [*itertools.combinations(sides, 1), *itertools.combinations(sides, 2)]
    moves = [(list(each), ends) for each in groups for ends in itertools.product((0, 1), repeat=len(each))]
    for moved, ends in moves + [(sides, (end,) * len(sides)) for end in (0, 1) if len(sides) > 2]:
        room, step = limits[list(ends), moved] - start[moved], np.zeros_like(start)
        step[moved] = np.sign(room) * np.abs(room).min()
        yield _Path(start + np.outer(_SHARES, step), np.zeros_like(_SHARES))


def _outward_paths(chart: Chart, start: Floats, rays: Floats) -> Iterator[_Path]:
    """Along each infinite side, and along rays in all of them."""
    is_infinite, axes = np.isinf(chart.full_limits), np.eye(len(start))
    inside = np.where(is_infinite.all(axis=0), rays, np.abs(rays) * (1.0 * is_infinite[1] - is_infinite[0]))
    for step in (*-axes[is_infinite[0]], *axes[is_infinite[1]], *inside[inside.any(axis=1)]):
        yield _Path(start + np.outer(_DISTANCES, step), np.count_nonzero(step) * np.log(_DISTANCES))


def _inward_paths(frame: Frame, specks: Floats, rays: Floats) -> Iterator[_Path]:
    """Along rays into each pole, from the side on which the domain has more room."""
    matrix, (low, high) = frame.placement[:, :-1], frame.chart.full_limits
    for first, last in specks.transpose(2, 0, 1):
        centre = matrix @ (first / 2 + last / 2) + frame.placement[:, -1]
        width = (np.abs(matrix) @ (last - first)).max() + 1e-14 * np.abs(centre).max()
        for step in (*rays, np.abs(rays[0]) * np.where(high - centre < centre - low, -1, 1)):
            yield _Path(centre + np.outer(width * _WIDTHS, step), len(step) * np.log(_WIDTHS))


def _enclose(chart: Chart, points: Floats) -> Floats:
    program = Program([with_magnitudes(chart.root)], chart.variables)
    found: Floats = program.enclose_wide(*[Wide(iv.point(y)) for y in points])[0][:, 0]
    return found
