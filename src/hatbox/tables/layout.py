"""Where the numbers are in a file: its separator, its first row of data, and the names of its columns.

These are what the reader must be told. They are those under which the most rows are rows of numbers.
"""

import itertools
import re
import reprlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hatbox.errors import HatboxError
from hatbox.tables.text import SEPARATORS, contents, is_number, split

_SAMPLE_ROWS = 100
_HEADER_LINES = 1000
# What stands in for a number that was lost or mistyped. No column has such a name.
_DAMAGED = re.compile(r"(.*\W)?\d+[.,]\d.*|\?*|#.+|n/?a|nan|null|none|[-+]?inf", re.IGNORECASE)
_COORDINATE = re.compile(r"[xyz]|x\d", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    #: The index of the first line of data.
    start: int
    #: The most cells that a row may have.
    width: int
    #: The columns that hold numbers.
    numeric: list[int]
    #: The lines above the data that could name the columns, nearest first.
    headers: list[list[str]]

    def choose(self, source: str, wanted: Sequence[str | int] | None, counts: Sequence[int]) -> list[int]:
        """The positions of the `wanted` columns, or else of all that hold numbers. They must be one of `counts`."""
        names = self.headers[0] if self.headers else []
        found = f"{source} has {self.width} column{'s' * (self.width > 1)}{f', {reprlib.repr(names)}' * bool(names)}"
        if wanted is None:
            indexed = names[:1] == [""] and len(self.numeric) > min(counts)  # as pandas writes its index
            if len(chosen := [i for i in self.numeric if i or not indexed]) not in counts:
                raise HatboxError(f"{found}, and it is not clear which to read. Choose with columns=.")
            if names and all(_COORDINATE.fullmatch(names[i]) for i in chosen):
                chosen.sort(key=lambda i: names[i].lower())
            return chosen
        if isinstance(wanted, str) or len(wanted) not in counts:
            raise HatboxError(f"The columns are {wanted!r}. Give {' or '.join(map(str, counts))} names or positions.")
        chosen = []
        for column in wanted:
            places = self._named(column) if isinstance(column, str) else [column]
            if len(places) != 1:
                raise HatboxError(f"{found}, with {len(places) or 'none'} named {column!r}. Choose another.")
            if places[0] not in range(self.width):
                raise HatboxError(f"{found}, and a position that was chosen is beyond them. Choose another.")
            if places[0] in chosen:
                raise HatboxError(f"{found}, and one of them was chosen twice. Choose different ones.")
            chosen.append(int(places[0]))
        return chosen

    def _named(self, name: str) -> list[int]:
        for fold in str.strip, lambda text: text.casefold().split():
            for names in self.headers:
                if places := [i for i, each in enumerate(names) if fold(each) == fold(name)]:
                    return places
        return []


class _Shape(NamedTuple):
    """What a row looks like under one separator."""

    separator: str
    numeric: frozenset[int]
    width: int


def find_layout(lines: list[str], rows: list[str], fewest: int) -> Layout | None:
    """The layout of some lines, whose `contents` are `rows`. None if no row has the `fewest` numbers."""
    filled = list(filter(None, rows))
    votes: defaultdict[_Shape, float] = defaultdict(float)
    for separator, row in itertools.product(SEPARATORS, filled[:: len(filled) // _SAMPLE_ROWS + 1]):
        if len(numeric := _numeric(cells := split(row, separator))) >= fewest:
            votes[_Shape(separator, numeric, len(cells))] += len(numeric) / sum(map(bool, cells))
    if not votes:
        return None
    most = max(votes.values())
    layouts = [_layout(lines, rows, shape) for shape in votes if votes[shape] == most]
    # Only a header tells that 3,17 is two numbers and not one.
    return max(
        layouts, key=lambda each: each.start > 0 and 1 < len(split(lines[each.start - 1], each.separator)) == each.width
    )


def _numeric(cells: list[str]) -> frozenset[int]:
    return frozenset(i for i, cell in enumerate(cells) if is_number(cell))


def _layout(lines: list[str], rows: list[str], usual: _Shape) -> Layout:
    separator, numeric, width = usual
    start = next(i for i, row in enumerate(rows) if numeric <= _numeric(split(row, separator)))
    for above in (i for i in reversed(range(start)) if rows[i]):
        if not _is_damaged(lines[above], rows[above], usual, topmost=not (above and rows[above - 1])):
            # A header may name columns that most rows leave empty. Between spaces, it may have names of two words.
            width = width if separator == " " else max(width, len(split(rows[above], separator)))
            break
        start = above
    # np.savetxt writes the header as a comment.
    texts = contents([line.lstrip("# ") for line in lines[max(start - _HEADER_LINES, 0) : start]])
    headers = [
        names
        for text in filter(None, reversed(texts))
        for names in (split(text, separator), re.split(r"\s{2,}|\t", text))
        if len(names) == width or (len(names) > width and separator != " ")
    ]
    sometimes = [_numeric(split(row, separator)[:width]) for row in rows[start : start + _SAMPLE_ROWS]]
    return Layout(separator, start, width, sorted(numeric.union(*sometimes)), headers)


def _is_damaged(line: str, row: str, usual: _Shape, topmost: bool) -> bool:
    """Whether a line just above the data is one of them. It must not pass for a title or a header."""
    numbers = list(map(is_number, re.findall(rf'[^{SEPARATORS}"]+', row)))
    # With one column there is no second cell to go by, but "about 5" is no second header.
    if any(numbers) and (all(numbers) or (usual.width == 1 and not topmost)):
        return True
    cells = split(row, usual.separator)
    placed = [cells[i] if i < len(cells) else "" for i in usual.numeric]
    as_wide = len(cells) <= usual.width <= len(split(line, usual.separator))
    has_no_name = all(is_number(cell) or _DAMAGED.fullmatch(cell) for cell in placed)
    return sum(map(is_number, placed)) + as_wide + has_no_name >= 2
