"""A 1-D envelope: a row of cells, each with one straight line above the density and one below."""

from dataclasses import dataclass

from hatbox.arrays import Floats, Ints


@dataclass(frozen=True)
class Bands:
    """Hat and squeeze as trapezoids.

    Each cell lies in a chart, whose coordinate t resolves what x cannot: ``x = origin + t`` in a linear chart, and
    ``x = origin + direction * exp(t)`` in a logarithmic one. Heights are densities with respect to t, in units of
    ``exp(log_scale)``, and are finite. Cells are sorted by chart, then by t; they never overlap, and where they do not
    touch the density is zero or negligible.

    A discrete envelope has one linear chart at origin 0. Its cell holds the integers ``left <= k < right``, and the
    heights are those at the first and the last of them.
    """

    left: Floats
    right: Floats
    hat: Floats  # (2, cells): the height at each end
    squeeze: Floats  # likewise
    chart: Ints  # per cell, an index into `origin` and `direction`
    origin: Floats
    direction: Floats  # 0 for a linear chart, +1 or -1 for a logarithmic one
    log_scale: float
    discrete: bool
