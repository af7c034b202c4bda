"""Columns of numbers from a text file, as people and spreadsheets save them. `numpy.loadtxt` is the reader.

The decimal mark is the one under which the cells are numbers, and a file that can be read in two ways is refused.
"""

import contextlib
import math
import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.errors import HatboxError
from hatbox.tables.layout import Layout, find_layout
from hatbox.tables.text import contents, is_number, load, number, read_lines, respelled, split

_BLOCK_ROWS = 4096
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    source: str
    values: Floats  # (columns, rows), with NaN for an empty cell
    lines: Ints  # of each row, from 1

    def refuse(self, row: int, complaint: str) -> HatboxError:
        return HatboxError(f"{self.source}, line {self.lines[row]}: {complaint}")

    def refuse_first(self, faulty: Bools | np.bool, complaint: str) -> None:
        """Raise about the first of some rows. The complaint may show its values, as ``{0}``, ``{1}`` and so on."""
        if faulty.any():
            row = int(faulty.argmax())
            raise self.refuse(row, complaint.format(*self.values[:, row].tolist()))

    def refuse_missing(self, missing: Bools) -> None:
        self.refuse_first(missing.any(axis=0), "A cell is missing. Fill it in, or remove the row.")


class _Reading(NamedTuple):
    """The rows under one decimal mark, as far as the first that is at fault."""

    values: Floats  # (columns, rows)
    fault: str


def read_columns(
    file: Any, wanted: Sequence[str | int] | None, counts: Sequence[int], decimal: str | None, encoding: str
) -> Columns:
    """Read the `wanted` columns, or else all that hold numbers. Their number must be one of `counts`."""
    if decimal not in (None, ".", ","):
        raise HatboxError(f"The decimal mark is {decimal!r}. Give '.' or ',', or leave it out.")
    source, lines = read_lines(file, encoding)
    rows = contents(lines)
    if not (layout := find_layout(lines, rows, min(*counts, 2))):
        remedy = "Save it as text, with commas, semicolons, tabs or spaces between the columns."
        if any("\0" in line for line in lines[:2]):
            remedy += " If it is text in UTF-16, give encoding='utf-16'."
        raise HatboxError(f"{source} has no row with {'two numbers' if min(counts) > 1 else 'a number'}. {remedy}")
    chosen = layout.choose(source, wanted, counts)
    line_numbers = np.flatnonzero(np.fromiter(map(bool, rows), bool)[layout.start :]) + layout.start + 1
    rows = list(filter(None, rows[layout.start :]))

    readings = [_read(rows, layout, chosen, mark) for mark in decimal or _possible_marks(rows, layout.separator)]
    values, fault = max(readings, key=lambda reading: reading.values.size)
    table = Columns(source, values, line_numbers)
    if fault:
        raise table.refuse(values.shape[1], fault)
    if any(map(_SUMMARY.fullmatch, split(rows[-1], layout.separator))):
        raise table.refuse(-1, "The last row sums up the others. Remove it, or start the line with #.")
    if len(readings) == 2 and not any(reading.fault for reading in readings):
        _refuse_ambiguity(table, readings[1].values, rows, layout.separator, chosen)
    return table


def _possible_marks(rows: list[str], separator: str) -> str:
    sign_of_commas = '"' if separator == "," else ","
    return ".," if separator in ";\t" or sign_of_commas in "".join(rows) else "."


def _refuse_ambiguity(table: Columns, rival: Floats, rows: list[str], separator: str, chosen: list[int]) -> None:
    """Compare a table under decimal points with its `rival` under decimal commas."""
    for column, with_point, with_comma in zip(chosen, table.values, rival, strict=True):
        if (differing := np.abs(with_point - with_comma) > 0).any():
            row = int(differing.argmax())
            cell = split(rows[row], separator)[column]
            # A point is a decimal point, unless semicolons or some whole numbers suggest that it groups thousands.
            if "," in cell or separator == ";" or (separator == "\t" and not differing.all()):
                meanings = f"{cell!r} may mean {with_point[row]:g} or {with_comma[row]:g}"
                raise table.refuse(row, f"{meanings}. Say which with decimal='.' or decimal=','.")


def _read(rows: list[str], layout: Layout, chosen: list[int], mark: str) -> _Reading:
    values = np.empty((len(chosen), len(rows)))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        if (plain := _read_plain(block, layout, chosen, mark)) is not None:
            values[:, start : start + len(block)] = plain
            continue
        for i, row in enumerate(block, start):
            try:
                values[:, i] = _read_row(row, layout, chosen, mark)
            except HatboxError as fault:
                return _Reading(values[:, :i], str(fault))
    return _Reading(values, "")


def _read_plain(rows: list[str], layout: Layout, chosen: list[int], mark: str) -> Floats | None:
    """Many rows at once, if each has all its cells and the chosen ones are plain numbers."""
    fields = [(str(i), float if i in chosen else "U1") for i in range(layout.width)]
    with contextlib.suppress(ValueError):
        records = load(*respelled(rows, layout.separator, mark), fields)
        values = np.array([records[str(i)] for i in chosen])
        if len(records) == len(rows) and np.isfinite(values).all():
            return values
    return None


def _read_row(row: str, layout: Layout, chosen: list[int], mark: str) -> list[float]:
    if '"' in row and "\n" in load([row + "\n"], layout.separator, object)[-1]:
        raise HatboxError("A quote is still open at the end of the line. Close it, and keep each row on one line.")
    cells = split(row, layout.separator)
    # Between aligned spaces, a missing cell moves the later ones.
    if any(cells[layout.width :]) or (layout.separator == " " and max(chosen) < len(cells) < layout.width):
        raise HatboxError(
            f"There are {len(cells)} cells where {layout.width} were expected. "
            "Mend the row; a decimal comma needs quotes if commas also separate the cells."
        )
    values = []
    for cell in (cells[i] if i < len(cells) else "" for i in chosen):
        if (value := number(cell, mark) if cell else math.nan) is None:
            qualified = " with the same decimal mark as the rest" * is_number(cell)
            raise HatboxError(f"{reprlib.repr(cell)} is not a number{qualified}. Mend it, or start the line with #.")
        values.append(value)
    return values
