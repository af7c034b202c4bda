"""Reading a file of draws."""

import io
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hatbox.errors import HatboxError
from hatbox.tables.columns import read_columns


def read_draws(
    file: BinaryIO, event: tuple[int, ...], columns: list[str | int] | None, decimal: str | None, encoding: str
) -> NDArray[Any]:
    """A .npy array, or text with a draw on each line."""
    if not file.seekable():
        name, file = file.name, io.BytesIO(file.read())
        file.name = name
    is_array = file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX
    file.seek(0)
    if not is_array:
        try:
            table = read_columns(file, columns, event or (1,), decimal, encoding)
        except HatboxError as error:  # --columns is the table's option
            raise HatboxError(str(error).replace("with columns=", "with --draw-columns")) from error
        table.refuse_missing(np.isnan(table.values))
        return table.values.T.reshape(-1, *event)
    if columns:
        raise HatboxError(f"{file.name} is a .npy array, which is read whole. Leave out the columns.")
    try:
        draws: NDArray[Any] = np.load(file, allow_pickle=False)
    except (ValueError, MemoryError, EOFError) as error:
        raise HatboxError(f"{file.name} cannot be read as an array of numbers: {error}") from error
    return draws
