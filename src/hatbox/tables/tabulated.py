"""Densities that are given by a table: a measured spectrum, or a histogram."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.errors import HatboxError
from hatbox.tables.columns import Columns, read_columns

# Centres that were rounded for printing may be off by this share of a bin.
_UNEVEN = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated:
    """A density that is linear between points, and zero beyond them. A repeated x is a jump."""

    x: Floats
    y: Floats
    name: str

    @property
    def domain(self) -> tuple[float, float]:
        return float(self.x[0]), float(self.x[-1])

    def __call__(self, x: Any) -> Any:
        return np.interp(x, self.x, self.y, left=0.0, right=0.0)

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.x):,} points from {self.x[0]:g} to {self.x[-1]:g}>"


class Histogram(Tabulated):
    """A density that is constant from each x to the next. The first and last y are the zeros beyond the ends."""

    def __call__(self, x: Any) -> Any:
        return self.y[np.searchsorted(self.x, x, side="right")]


def read_table(
    file: Any,
    columns: Sequence[str | int] | None = None,
    *,
    histogram: bool = False,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Tabulated:
    """Read a density from a text file. The result stands for `f` anywhere, and brings its own domain.

    Parameters
    ----------
    file
        A path or an open file. Commas, semicolons, tabs or spaces separate the cells. It may have a title, a header,
        ``#`` comments and empty rows, and x may rise or fall.
    columns
        The names, or the positions from 0, of x and y. They are needed if more columns than those hold numbers.
    histogram
        Whether the columns are the lower edge, upper edge and count of each bin. Two columns are evenly spaced centres
        and counts or, if the last row has no count, edges and counts.
    decimal
        "." or ",". It is needed only where a cell such as 1,234 could mean either.
    encoding
        It is needed only for UTF-16, or to choose a column by a name that is neither ASCII nor in UTF-8.

    Raises
    ------
    HatboxError
        With the number of the line, if a cell is missing, negative, out of order or ambiguous. No row is ever skipped.

    Examples
    --------
    >>> lamp = read_table(io.StringIO("nm;power\\n400;0,5\\n500;2,5\\n"))
    >>> Sampler(lamp).support()
    (400.0, 500.0)
    """
    table = read_columns(file, columns, (2, 3) if histogram else (2,), decimal, encoding)
    missing = np.isnan(table.values)
    edged = histogram and len(table.values) == 2 and bool(missing[1, -1])
    missing[1, -1] &= not edged
    table.refuse_missing(missing)
    table.refuse_first(np.isinf(table.values).any(axis=0), "A number is too large for a float. Change the units.")
    last = len(table.values) - 1
    table.refuse_first(table.values[-1] < 0, f"The value {{{last}}} is negative. Correct it, or set it to 0.")
    with np.errstate(all="ignore"):
        x, y = _steps(_bins(table, edged)) if histogram else np.ascontiguousarray(_ascending(table).values)
    if not x[0] < x[-1]:
        raise HatboxError(f"{table.source} has only one value of x. A table needs at least two.")
    return (Histogram if histogram else Tabulated)(x, y, PurePath(table.source).name)


def _ascending(table: Columns) -> Columns:
    x = table.values[0]
    steps = np.diff(x, prepend=x[0])
    direction = np.sign(np.sign(steps).sum()) or 1
    table.refuse_first(steps * direction < 0, "x = {0} is out of order. Sort the rows, or check the columns.")
    return table if direction > 0 else replace(table, values=table.values[:, ::-1], lines=table.lines[::-1])


def _bins(table: Columns, edged: bool) -> Columns:
    """The lower edge, the upper edge and the count of each bin, in ascending order."""
    if len(table.lines) < 2 and len(table.values) == 2:
        raise HatboxError(f"{table.source} has only one row, so its bin has no width. Give both edges.")
    if edged:
        x, counts = table.values
        table = replace(table, values=np.array([x[:-1], x[1:], counts[:-1]]), lines=table.lines[:-1])
    if len(table.values) == 3:
        ends = table.values[:2] if table.values[0, 0] < table.values[1, 0] else table.values[1::-1]
        return _ascending(replace(table, values=np.array([*ends, table.values[2]])))
    table = _ascending(table)
    centres, counts = table.values
    width = (centres[-1] - centres[0]) / (len(centres) - 1)
    edges = centres[0] + width * (np.arange(len(centres) + 1) - 0.5)
    gaps = np.diff(centres)
    uneven = np.append(False, abs(gaps - np.median(gaps)) > _UNEVEN * width)
    uneven = uneven if uneven.any() else abs(centres - edges[:-1] - width / 2) > _UNEVEN * width
    table.refuse_first(uneven, "The centre {0} is not evenly spaced. Give the two edges of each bin instead.")
    return replace(table, values=np.array([edges[:-1], edges[1:], counts]))


def _steps(bins: Columns) -> tuple[Floats, Floats]:
    """The edges and heights of a `Histogram`. A gap between two bins becomes an empty bin."""
    low, high, counts = bins.values
    bins.refuse_first(low >= high, "The bin from {0} to {1} has no width. Check its edges and the columns.")
    # Edges that were computed as centre plus or minus half a width may differ by rounding.
    touching = np.append(abs(low[1:] - high[:-1]) < 1e-9 * np.minimum(np.diff(low), (high - low)[:-1]), False)
    high = np.where(touching, np.roll(low, -1), high)
    bins.refuse_first(np.append(False, low[1:] < high[:-1]), "The bin from {0} to {1} overlaps another. Correct it.")
    gaps = np.flatnonzero(~touching)
    edges, heights = np.insert(low, gaps + 1, high[gaps]), np.insert(counts / (high - low), gaps + 1, 0.0)
    return edges, np.append(0.0, heights)
