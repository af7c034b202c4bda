"""Columns of numbers from a text file, as people and spreadsheets save them.

The standard library's `csv` does the reading. Nothing is guessed from the look of the text: the separator and the
decimal mark are those under which the cells are numbers, and a file that can be read in two ways is refused.
"""

import contextlib
import csv
import io
import itertools
import json
import os
import re
import reprlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.errors import HatboxError

MOST_BYTES = 2**28
_SEPARATORS = "\t;,| "
_SAMPLE_ROWS = 1000
# A spreadsheet's #N/A or #DIV/0! is a cell, not a comment.
_REMARK = r"#(?!N/A|[A-Z/0]+[!?])"
_COMMENT_LINE = re.compile(rf'[ \t]*"?{_REMARK}+(.*)')
_TRAILING_COMMENT = re.compile(rf'(?<=\d)[ \t]+{_REMARK}[^"]*$')
_NUMBERS = {
    mark: re.compile(rf"[-+]?(?=\{mark}?\d)(\d*|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+)(\{mark}\d*)?([eEdD][-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_SIMPLE = re.compile(r"[-+.0-9eE]*")
_DAMAGED = re.compile(r"(.*\W)?\d+[.,]\d.*|\?*|#.+|n/?a|nan|null|none|[-+]?inf", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_PLAIN = str.maketrans("\u2212\uff0d\uff0e\u00a0\u202f\u2009\u2019", "--.   '", "\x1a")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Columns:
    source: str
    values: Floats  # (columns, rows), with NaN for an empty cell
    lines: Ints

    def refuse_first(self, faulty: Any, complaint: str) -> None:
        """Raise about the first of some rows. The complaint may show its values, as ``{0}``, ``{1}`` and so on."""
        if np.any(faulty):
            row = int(np.argmax(faulty))
            raise _refusal(self.source, self.lines[row], complaint.format(*self.values[:, row].tolist()))


def read_columns(file: Any, wanted: Sequence[str | int] | None, counts: Sequence[int], decimal: str | None) -> Columns:
    """Read the `wanted` columns, or else all that hold numbers. Their number must be one of `counts`."""
    if decimal not in (None, ".", ","):
        raise HatboxError(f"The decimal mark is {decimal!r}. Give '.' or ',', or leave it out.")
    source, lines = _read_lines(file)
    sheet = max(
        (_Sheet(source, lines, separator, min(*counts, 2)) for separator in _SEPARATORS), key=lambda each: each.score
    )
    if not sheet.score:
        raise HatboxError(
            f"{source} has no row with {'two numbers' if min(counts) > 1 else 'a number'}. "
            "Save it as text, with commas, semicolons, tabs or spaces between the columns."
        )
    numbers, texts = sheet.cells(sheet.choose(wanted, counts))
    return Columns(source, _convert(source, numbers, texts, decimal, sheet.separator), np.array(numbers))


def _read_lines(file: Any) -> tuple[str, list[str]]:
    if isinstance(file, str | os.PathLike):
        try:
            with Path(file).open("rb") as stream:
                return _read_lines(stream)
        except OSError as error:
            raise HatboxError(f"{file} cannot be read: {error.strerror}. Check the path.") from error
    if not hasattr(file, "read"):
        raise HatboxError(f"The table is {reprlib.repr(file)}. Give a path or an open file.")
    source, data = str(getattr(file, "name", "The table")), file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise HatboxError(f"{source} is larger than the limit of {MOST_BYTES:,} bytes. Use fewer rows.")
    # The numbers are ASCII in any 8-bit encoding, so a stray byte can only spoil a name.
    text = data.decode(json.detect_encoding(data), "replace") if isinstance(data, bytes) else data.lstrip("\ufeff")
    return source, io.StringIO(text.translate(_PLAIN), newline=None).readlines()


class _Sheet:
    """A file under one separator, and how well that turns its first rows into numbers."""

    def __init__(self, source: str, lines: list[str], separator: str, fewest: int) -> None:
        self.source, self.lines, self.separator = source, lines, separator
        self.sample: list[Row] = []
        with contextlib.suppress(HatboxError):  # it is raised again if the file is read with this separator
            self.sample.extend(itertools.islice(self.rows(), _SAMPLE_ROWS))
        patterns = [tuple(i for i, cell in enumerate(row.cells) if _is_number(cell)) for row in self.sample]
        shapes = [
            (each, len(row.cells)) for each, row in zip(patterns, self.sample, strict=True) if len(each) >= fewest
        ]
        self.score = 0.0
        if shapes:
            self.numeric, self.width = Counter(shapes[::-1]).most_common(1)[0][0]
            usual = [row for each, row in zip(patterns, self.sample, strict=True) if each == self.numeric]
            self.score = sum(len(self.numeric) / sum(map(bool, row.cells)) for row in usual)
            self.first = self._first_line()

    def rows(self, start: int = 1) -> Iterator[Row]:
        """From a line on, the rows that are neither empty nor comments, without any empty cells at their end."""
        lines = (_uncommented(line) if "#" in line else line for line in itertools.islice(self.lines, start - 1, None))
        reader = self._reader(lines)
        line = start
        try:
            for cells in reader:
                cells = list(map(str.strip, cells))
                while cells and not cells[-1]:
                    cells.pop()
                if start + reader.line_num > line + 1 and any(map(self._holds_rows, cells)):
                    raise _refusal(self.source, line, "A quote opens here and takes in later rows. Close it.")
                if cells:
                    yield Row(line, cells)
                line = start + reader.line_num
        except csv.Error as error:
            raise _refusal(self.source, line, f"The row cannot be read ({error}). Check its quotes.") from error

    def _holds_rows(self, cell: str) -> bool:
        """Whether the later lines of a quoted cell look like rows of their own."""
        return any(any(map(_is_number, line.split(self.separator))) for line in cell.splitlines()[1:])

    def _reader(self, lines: Any) -> Any:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    def _first_line(self) -> int:
        """Where the data begin. A damaged row there must not pass for a title or a header."""
        found = [[row.cells[i] if i < len(row.cells) else "" for i in self.numeric] for row in self.sample]
        first = next(i for i, cells in enumerate(found) if all(map(_is_number, cells)))
        while first:
            cells, whole = found[first - 1], len(self.sample[first - 1].cells) == self.width
            damaged = all(_is_number(cell) or _DAMAGED.fullmatch(cell) for cell in cells)
            if sum(map(_is_number, cells)) + whole + damaged < 2:
                break
            first -= 1
        return self.sample[first].line

    def headers(self) -> list[list[str]]:
        """Each line above the data, nearest first, as a row of names. A header may be a comment, as NumPy writes it."""
        headers = [row.cells for row in self.sample if row.line < self.first][::-1]
        for line in self.lines[max(self.first - 1 - _SAMPLE_ROWS, 0) : self.first - 1][::-1]:
            text = (comment[1] if (comment := _COMMENT_LINE.match(line)) else line).strip()[:10_000]
            spaced = re.split(r"\s{2,}|\t", text)
            headers += [[cell.strip() for cell in next(self._reader([text]), [])], spaced]
        return [names for names in headers if len(names) == self.width or (self.separator != " " and names[1:])]

    def choose(self, wanted: Sequence[str | int] | None, counts: Sequence[int]) -> list[int]:
        names = next((names for names in self.headers() if len(names) >= self.width), [])
        listed = f"The file has {self.width} columns{': ' + reprlib.repr(names) if names else ''}"
        if wanted is None:
            # A first column that alone has no name is an index, as pandas writes it.
            chosen = [i for i in self.numeric if not (i == 0 and len(self.numeric) > min(counts) and names[:1] == [""])]
            if len(chosen) in counts:
                return chosen
            raise HatboxError(
                f"It is not clear which columns of {self.source} to read. {listed}. Choose with columns=."
            )
        if isinstance(wanted, str) or len(wanted) not in counts:
            raise HatboxError(f"The columns are {wanted!r}. Give {' or '.join(map(str, counts))} names or positions.")
        chosen = []
        for column in wanted:
            places = self._places(column) if isinstance(column, str) else [column]
            if len(places) != 1 or places[0] not in range(max(self.width, len(names))) or places[0] in chosen:
                shown = f"named {column!r}" if isinstance(column, str) else "at one of those positions"
                raise HatboxError(f"{self.source} has no column {shown}, or it is there twice. {listed}.")
            chosen.append(int(places[0]))
        return chosen

    def _places(self, name: str) -> list[int]:
        for fold in str.strip, lambda text: " ".join(text.casefold().split()):
            for names in self.headers():
                if len(names) >= self.width and (
                    found := [i for i, each in enumerate(names) if fold(each) == fold(name)]
                ):
                    return found
        return []

    def cells(self, chosen: list[int]) -> tuple[list[int], list[list[str]]]:
        """The number of each line of data, and the text of each chosen column."""
        above = [row.cells for row in self.sample if row.line < self.first]
        aligned, most = self.separator == " ", self.width
        if above and not aligned and len(above[-1]) > 1:
            most = len(above[-1])
        numbers: list[int] = []
        texts: list[list[str]] = [[] for _ in chosen]
        for line, cells in self.rows(self.first):
            if len(cells) > most or (aligned and max(chosen) < len(cells) < most):
                remedy = "Mend the row; a decimal comma needs quotes if commas also separate the cells."
                raise _refusal(self.source, line, f"There are {len(cells)} cells where {most} were expected. {remedy}")
            numbers.append(line)
            for column, i in zip(texts, chosen, strict=True):
                column.append(cells[i] if i < len(cells) else "")
        if any(map(_SUMMARY.fullmatch, cells)):
            raise _refusal(self.source, line, "The last row sums up the others. Remove it, or start the line with #.")
        return numbers, texts


def _uncommented(line: str) -> str:
    return "\n" if _COMMENT_LINE.match(line) else _TRAILING_COMMENT.sub("", line)


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def _convert(source: str, lines: list[int], texts: list[list[str]], decimal: str | None, separator: str) -> Floats:
    """Read all the cells under one decimal mark."""
    cells = [cell for row in zip(*texts, strict=True) for cell in row]
    readings = {mark: _leading_numbers(cells, mark) for mark in decimal or ".,"}
    best, *others = sorted(readings.values(), key=len, reverse=True)
    if len(best) < len(cells):
        complaint = f"{reprlib.repr(cells[len(best)])} is not a number"
        if _is_number(cells[len(best)]):
            complaint += " with the same decimal mark as the rest"
        raise _refusal(source, lines[len(best) // len(texts)], f"{complaint}. Mend the cell, or start the line with #.")
    rivalled = others and len(others[0]) == len(cells)
    if rivalled and (differing := np.flatnonzero((best != others[0]) & ~np.isnan(best))).size:
        row, column = divmod(int(differing[0]), len(texts))
        # A point is a decimal point, unless semicolons or some whole numbers suggest that it groups thousands.
        if (
            "," in texts[column][row]
            or separator == ";"
            or (separator == "\t" and any(map(str.isdigit, texts[column])))
        ):
            meanings = f"{texts[column][row]!r} may mean {best[differing[0]]:g} or {others[0][differing[0]]:g}"
            raise _refusal(source, lines[row], f"{meanings}. Say which with decimal='.' or decimal=','.")
    return best.reshape(-1, len(texts)).T


def _leading_numbers(cells: list[str], mark: str) -> Floats:
    """The values of the cells, up to the first that is neither empty nor a number."""
    if mark == "." and _SIMPLE.fullmatch("".join(cells)):
        with contextlib.suppress(ValueError):
            return np.array(cells, dtype=float)
    matches, values = _NUMBERS[mark].fullmatch, []
    plain = str.maketrans(f"{mark}dD", ".ee", " '" + ".,".replace(mark, ""))
    for cell in cells:
        if cell and not matches(cell):
            break
        values.append(float(cell.translate(plain) or "nan"))
    return np.array(values)


def _refusal(source: str, line: int, complaint: str) -> HatboxError:
    return HatboxError(f"{source}, line {line}: {complaint}")
