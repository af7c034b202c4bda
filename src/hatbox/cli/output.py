"""Writing draws as they are made, without ever leaving half a file."""

import contextlib
import io
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from hatbox.errors import HatboxError

_SUFFIXES = {".npy": "npy", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", "": "csv"}
_DEVICES = Path("/dev"), Path("/dev/fd")  # /dev/stdout may lead to a file, which the shell has opened
_TEXT_NUMBERS = 2**14  # at a time, so that the text stays in the cache


def format_of(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    if suffix not in _SUFFIXES:
        raise HatboxError(
            f"{path} names no format that can be written. End it in .npy, .csv or .tsv, or give --format."
        )
    return _SUFFIXES[suffix]


def write_npy(stream: BinaryIO, like: NDArray[Any], n: int, batches: Iterable[NDArray[Any]]) -> None:
    """Write n draws, with the type and the later axes of `like`."""
    header = io.BytesIO()
    layout = {"descr": like.dtype.str, "fortran_order": False, "shape": (n, *like.shape[1:])}
    np.lib.format.write_array_header_1_0(header, layout)
    _write_all(stream, header.getvalue())
    for batch in batches:
        _write_all(stream, batch.data.cast("B"))


def write_text(stream: BinaryIO, separator: str, batches: Iterable[NDArray[Any]]) -> None:
    """Write a line for each draw, with the fewest digits that read back as the same number."""
    for batch in batches:
        width = batch[0].size
        for part in np.array_split(batch, min(batch.size // _TEXT_NUMBERS + 1, len(batch))):
            # A JSON array of numbers is nearly this format, and orjson writes one fifteen times as fast as repr.
            text = np.frombuffer(bytearray(orjson.dumps(part.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)), np.uint8)
            text[-1] = ord(",")
            ends = np.flatnonzero(text == ord(",")).reshape(-1, width)
            text[ends[:, :-1]], text[ends[:, -1]] = ord(separator), ord("\n")
            _write_all(stream, text[1:].data)


def _write_all(stream: BinaryIO, data: bytes | memoryview) -> None:
    """Standard output is a raw stream under PYTHONUNBUFFERED, and may then take only part of a write."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]


@contextlib.contextmanager
def opened(path: Path, least_size: int = 0) -> Iterator[BinaryIO]:
    """A device or pipe, or else a new file that takes the place of `path` only if all goes well."""
    if path.exists() and (not path.is_file() or path.parent in _DEVICES):
        with path.open("ab") as stream:
            yield stream
    else:
        with _stopping_cleanly(), _replacing(path.resolve(), least_size) as stream:
            yield stream


@contextlib.contextmanager
def _replacing(path: Path, least_size: int) -> Iterator[BinaryIO]:
    if not path.parent.is_dir():
        raise HatboxError(f"There is no folder {path.parent}. Make it, or write somewhere else.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise HatboxError(f"There is no permission to write {path}. Write somewhere else.")
    if least_size > (free := shutil.disk_usage(path.parent).free):
        raise HatboxError(
            f"The draws need {least_size / 1e9:,.1f} GB or more, and {path.parent} has {free / 1e9:,.1f} GB free. "
            "Ask for fewer."
        )
    draft = path.with_name(f".hatbox-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Let a request to terminate unwind the stack, as Ctrl-C does."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
