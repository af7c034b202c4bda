"""From a file to lines, from a line to cells, and from a cell to a number."""

import os
import re
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from hatbox.errors import HatboxError

MOST_BYTES = 2**28
#: In order of preference. A space stands for any run of white space.
SEPARATORS = "\t;,| "
_FILLER = SEPARATORS + "\x1a"  # the last is the end-of-file mark of DOS
_HASH = r"#(?!N/A|[A-Z/0]+[!?])"  # a spreadsheet's #N/A or #DIV/0! is a cell, not a comment
# A line of comment, a comment after a number, or a row of empty cells in quotes.
_IGNORED = re.compile(rf'^[\s"]*{_HASH}.*|(?<=\d)\s+{_HASH}[^"]{{0,1000}}$|^""([{SEPARATORS}]+"")+$')
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?)")
_GROUPED_CELL = re.compile(r'(?<![^\s;|"])[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?(?![^\s;|"])')
_UNGROUPED = str.maketrans("", "", ",' ")
# Fortran's exponent, and the minus signs, points and narrow spaces of typesetters.
_VARIANTS = str.maketrans("dD\u2212\uff0d\uff0e\u00a0\u202f\u2009\u2019", "ee--.   '")
# For each decimal mark, the translation into numbers as Python spells them.
_RESPELLING = {".": _VARIANTS, ",": _VARIANTS | str.maketrans(",.", ".,")}


def read_lines(file: Any, encoding: str) -> tuple[str, list[str]]:
    """The name and the lines of a path or an open file."""
    if isinstance(file, str | os.PathLike):
        try:
            with Path(file).open("rb") as stream:
                return read_lines(stream, encoding)
        except OSError as error:
            raise HatboxError(f"{file} cannot be read: {error.strerror}. Check the path.") from error
    if not hasattr(file, "read"):
        raise HatboxError(f"The table is {reprlib.repr(file)}. Give a path or an open file.")
    source, data = str(getattr(file, "name", "the table")), file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise HatboxError(f"{source} is larger than the limit of {MOST_BYTES:,} bytes. Use fewer rows.")
    try:
        # A byte that is replaced can spoil a name, or make a cell no number. It cannot change a number.
        text = data if isinstance(data, str) else data.decode(encoding, "replace")
    except (LookupError, UnicodeError):
        raise HatboxError(f"The encoding {encoding!r} is unknown. Give one such as 'utf-16' or 'cp1252'.") from None
    return source, text.removeprefix("\ufeff").splitlines()


def contents(lines: list[str]) -> list[str]:
    """Each line without its comment, and without empty cells at its end. An empty row becomes an empty string."""
    return [(_IGNORED.sub("", line) if "#" in line or '""' in line else line).rstrip(_FILLER) for line in lines]


def load(rows: list[str], separator: str, dtype: Any) -> Any:
    """The one call of the reader. Comments are gone by now, since it would also take #N/A for one."""
    return np.loadtxt(rows, dtype, comments=None, delimiter=separator.strip(" ") or None, quotechar='"', ndmin=1)


def respelled(rows: list[str], separator: str, mark: str) -> tuple[list[str], str]:
    """Rows and their separator, changed so that the reader takes most numbers under a decimal mark as they are."""
    text, separator = "\n".join(rows).translate(_RESPELLING[mark]), separator.translate(_RESPELLING[mark])
    if separator not in ",." and "," in text:
        text = _GROUPED_CELL.sub(lambda cell: cell[0].replace(",", ""), text)
    return text.split("\n"), separator


def split(row: str, separator: str) -> list[str]:
    cells = load([row], separator, object) if row.strip() else []
    return [cell.strip().strip('"') for cell in cells]


def number(cell: str, mark: str) -> float | None:
    """The value of a cell under a decimal mark, if it has one. Thousands may be grouped."""
    text = cell.translate(_RESPELLING[mark])
    return float(text.translate(_UNGROUPED)) if _NUMBER.fullmatch(text) else None


def is_number(cell: str) -> bool:
    return any(number(cell, mark) is not None for mark in _RESPELLING)
