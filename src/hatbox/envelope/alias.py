"""A plain vector of weights as a table, by the alias method of Walker (1977), built as in Vose (1991)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hatbox.arrays import Floats
from hatbox.envelope.table import Table
from hatbox.errors import HatboxError
from hatbox.jit import lean_kernel

MAX_WEIGHTS = 2**27  # a table of 1 GB


def tabulate_weights(weights: ArrayLike, first: int = 0) -> Table:
    """A table that gives ``first + i`` with a probability in proportion to ``weights[i]``. It has no slow slots."""
    weights = _checked(weights)
    if not -(2**63) <= first <= 2**63 - len(weights):
        raise HatboxError(f"{len(weights)} integers from {first} on do not fit in int64. Start nearer to 0.")
    slot_bits = max((len(weights) - 1).bit_length(), 1)
    size = 2**slot_bits
    shares = np.zeros(size)
    with np.errstate(under="ignore"):
        np.divide(weights, weights.max(), out=shares[: len(weights)])
        shares *= size / shares.sum()
    aliases = np.full(size, np.argmax(shares), np.uint64)
    _pair_up(shares, aliases)

    aliases <<= np.uint64(64 - slot_bits)
    aliases |= (np.minimum(shares, 1 - 2.0**-53) * 2.0 ** (64 - slot_bits)).astype(np.uint64)
    positive = np.flatnonzero(weights)
    support = first + int(positive[0]), first + int(positive[-1])
    return Table(slot_bits, size, support, bases=np.array([first], np.int64), aliases=aliases)


def as_floats(weights: ArrayLike) -> Floats:
    if hasattr(weights, "mask") and np.ma.is_masked(weights):
        raise HatboxError("Some weights are masked. Give them a value, as with weights.filled(0).")
    try:
        values = np.asarray(weights)
        if values.dtype.kind not in "biufO":
            raise TypeError(f"their type is {values.dtype}")
        return values.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise HatboxError(f"Weights must be real numbers, but {error}.") from error


def _checked(weights: ArrayLike) -> Floats:
    values = as_floats(weights)
    if values.ndim != 1 or not 1 <= len(values) <= MAX_WEIGHTS:
        raise HatboxError(f"Weights must be a vector of 1 to {MAX_WEIGHTS} numbers, not of shape {values.shape}.")
    bad = np.flatnonzero(~((values >= 0) & (values < np.inf)))
    if len(bad):
        raise HatboxError(f"Weight {bad[0]} is {values[bad[0]]}. Weights must be finite and not negative.")
    if not values.any():
        raise HatboxError("All the weights are zero. At least one must be positive.")
    return values


@lean_kernel
def _pair_up(shares: Floats, aliases: NDArray[np.uint64]) -> None:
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
