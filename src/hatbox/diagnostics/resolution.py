"""How finely some draws were stored. A value stands for every number that rounds to it."""

from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats

_MOST_DIGITS = 13
# Fewer distinct values than this look rounded whatever made them, and would fit almost any density if taken to be.
_FEWEST_VALUES = 8
_GLANCE = 200


class Resolution(NamedTuple):
    down: Floats  # from each value to the next lower one that could have been stored
    up: Floats
    #: In words, or empty for float64.
    description: str


def find_resolution(x: Floats, step: float | None = None) -> Resolution:
    """Recognise float32, fixed decimals and significant digits, unless the `step` between values is given."""
    plain = Resolution(*_float_gaps(x), "")
    if step is not None:
        return _coarser(plain, _even(x, step, f"multiples of {step:g}"))
    if len(np.unique(x)) < _FEWEST_VALUES:
        return plain
    if (x.astype(np.float32) == x).all():
        plain = Resolution(*_float_gaps(x.astype(np.float32)), "float32")
    found, size = plain, np.abs(x)
    unit_away, unit_back = (10 ** np.floor(np.log10(size * nudge)) for nudge in (1 + 1e-14, 1 - 1e-14))
    if (digits := _decimals(np.nan_to_num(x / unit_away), plain.up / unit_away)) is not None:
        away, back = unit_away / 10**digits, unit_back / 10**digits
        gaps = np.where(x > 0, back, away), np.where(x > 0, away, back)
        found = _coarser(found, Resolution(*gaps, f"{digits + 1} significant digits"))
    if (places := _decimals(x, plain.up)) is not None:
        found = _coarser(found, _even(x, 10.0**-places, f"{places} decimals"))
    return found


def decimals(x: Floats) -> int | None:
    """The number of decimals to which every value was rounded, if there is one."""
    return _decimals(x, np.spacing(np.abs(x))) if len(np.unique(x)) >= _FEWEST_VALUES else None


def _decimals(x: Floats, spacing: Floats) -> int | None:
    slack = 2 * spacing
    for places in range(_MOST_DIGITS):
        if np.median(slack[:_GLANCE]) > 10.0**-places / 16:  # the floats themselves are about as coarse
            break
        if not any((np.abs(np.round(x[:n], places) - x[:n]) > slack[:n]).any() for n in (_GLANCE, len(x))):
            return places
    return None


def _float_gaps(x: np.ndarray) -> tuple[Floats, Floats]:
    limit = np.finfo(x.dtype).max
    return (x - np.nextafter(x, -limit)).astype(float), (np.nextafter(x, limit) - x).astype(float)


def _even(x: Floats, step: float, description: str) -> Resolution:
    gaps = np.full(len(x), float(step))
    return Resolution(gaps, gaps, description)


def _coarser(a: Resolution, b: Resolution) -> Resolution:
    description = b.description if (b.up >= a.up * (1 - 1e-9)).all() else a.description or b.description
    return Resolution(np.maximum(a.down, b.down), np.maximum(a.up, b.up), description)
