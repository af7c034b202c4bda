"""A plain vector of weights as a table, by the alias method of Walker (1977), built as in Vose (1991)."""

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Floats, Ints
from hatbox.envelope.outline import CELL
from hatbox.envelope.table import Table
from hatbox.envelope.walk import PIECE
from hatbox.errors import HatboxError
from hatbox.jit import kernel

MAX_WEIGHTS = 2**27  # a table of 4 GB


def tabulate_weights(weights: ArrayLike, first: int = 0) -> Table:
    """A table that gives ``first + i`` with a probability in proportion to ``weights[i]``. It has no slow slots."""
    weights = _checked(weights)
    slot_bits = max((len(weights) - 1).bit_length(), 1)
    size = 2**slot_bits
    shares = np.zeros(size)
    with np.errstate(under="ignore"):
        shares[: len(weights)] = weights / weights.max()
        mass = float(shares.sum())
        shares *= size / mass
    aliases = np.full(size, np.argmax(shares))
    _pair_up(shares, aliases)

    # floor(share + u) is 1, which stands for the slot's own value, with probability `share`.
    slots = np.column_stack([np.minimum(shares, 1 - 2.0**-53), np.ones(size)])
    lattice = np.column_stack([aliases + first, np.arange(size) - aliases])
    low, high = (first + int(index) for index in np.flatnonzero(weights)[[0, -1]])
    pieces, guide, cells = np.empty(0, PIECE), np.empty(0, np.int32), np.empty(0, CELL)
    return Table(slot_bits, size, slots, None, lattice, pieces, guide, 0, cells, (low, high), 1.0, mass)


def _checked(weights: ArrayLike) -> Floats:
    try:
        values = np.asarray(weights)
        if values.dtype.kind not in "biufO":
            raise TypeError(f"their type is {values.dtype}")
        values = values.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise HatboxError(f"Weights must be real numbers, but {error}.") from error
    if values.ndim != 1 or not 1 <= len(values) <= MAX_WEIGHTS:
        raise HatboxError(f"Weights must be a vector of 1 to {MAX_WEIGHTS} numbers, not of shape {values.shape}.")
    bad = np.flatnonzero(~((values >= 0) & (values < np.inf)))
    if len(bad):
        raise HatboxError(f"Weight {bad[0]} is {values[bad[0]]}. Weights must be finite and not negative.")
    if not values.any():
        raise HatboxError("All the weights are zero. At least one must be positive.")
    return values


@kernel
def _pair_up(shares: Floats, aliases: Ints) -> None:
    """Top up each share below 1 from one above. A donor that drops below 1 is topped up in its turn."""
    donor = 0
    for scanned in range(len(shares)):
        poor = scanned
        while poor <= scanned and shares[poor] < 1:
            while donor < len(shares) and shares[donor] < 1:
                donor += 1
            if donor == len(shares):  # the rest lack only rounding errors, which go to the largest weight
                return
            aliases[poor] = donor
            shares[donor] -= 1 - shares[poor]
            poor = donor
