"""How finely some draws were stored. A value stands for every number that rounds to it."""

from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats

_PLACES = np.arange(13)
# Fewer distinct values than this look rounded whatever made them, and would fit almost any density if taken to be.
_FEWEST_VALUES = 8
_GLANCE = 64  # so many values rule out most kinds of rounding


class Resolution(NamedTuple):
    """The roundings that values have been through. By default, only that to float64."""

    dtype: type[np.floating] = np.float64
    #: The number of significant digits, or 0.
    digits: int = 0
    #: That of which every value is a multiple, or 0.
    step: float = 0.0
    #: In words, or empty for float64.
    description: str = ""

    def gaps(self, x: Floats) -> tuple[Floats, Floats]:
        """From each value to the next lower one that could have been stored, and to the next higher."""
        stored, limit = x.astype(self.dtype), np.finfo(self.dtype).max
        down, up = stored - np.nextafter(stored, -limit), np.nextafter(stored, limit) - stored
        if self.digits:
            # At a power of ten, the gap towards zero is a tenth of the other.
            away, back = (_leading_unit(x, nudge) / 10 ** (self.digits - 1) for nudge in (1e-14, -1e-14))
            down, up = np.maximum(down, np.where(x > 0, back, away)), np.maximum(up, np.where(x > 0, away, back))
        return np.maximum(down, self.step, dtype=float), np.maximum(up, self.step, dtype=float)


def find_resolution(ascending: Floats, step: float | None) -> Resolution:
    """Recognise float32, fixed decimals and significant digits, unless the `step` between values is given."""
    if step is not None:
        return Resolution(step=float(step), description=f"multiples of {step:g}")
    values = ascending[np.append(True, ascending[1:] != ascending[:-1])]
    if len(values) < _FEWEST_VALUES or not _recognise(_glance(values)).description:
        return Resolution()
    return _recognise(values)


def _recognise(x: Floats) -> Resolution:
    found = Resolution(np.float32, description="float32") if (x.astype(np.float32) == x).all() else Resolution()
    spacing, unit = found.gaps(x)[1], _leading_unit(x, 1e-14)
    if (places := _places(np.where(unit > 0, x / unit, 0.0), spacing / unit)) is not None:
        found = _both(found, Resolution(digits=places + 1, description=f"{places + 1} significant digits"), x)
    if (places := _places(x, spacing)) is not None:
        found = _both(found, Resolution(step=10.0**-places, description=f"{places} decimals"), x)
    return found


def _both(first: Resolution, second: Resolution, x: Floats) -> Resolution:
    """Two roundings together. The second gives the description if it is the coarser everywhere."""
    coarser = (second.gaps(x)[1] >= first.gaps(x)[1] * (1 - 1e-9)).all()
    description = second.description if coarser else first.description or second.description
    return Resolution(first.dtype, first.digits or second.digits, second.step, description)


def decimals(x: Floats) -> int | None:
    """The number of decimals to which every value was rounded, if there is one."""
    places = _places(x, np.spacing(np.abs(x)))
    return places if places is None or len(np.unique(x)) >= _FEWEST_VALUES else None


def _places(x: Floats, spacing: Floats) -> int | None:
    """The fewest decimals that give every value to within two `spacing`, unless the floats are about as coarse."""
    few, slack, scale = _glance(x), 2 * _glance(spacing), 10.0 ** _PLACES[:, None]
    fitting = ~(np.abs(np.rint(few * scale) / scale - few) > slack).any(axis=1)
    for places in _PLACES[fitting & (np.sort(slack)[len(slack) // 2] <= 10.0**-_PLACES / 16)].tolist():
        if not (np.abs(np.round(x, places) - x) > 2 * spacing).any():
            return int(places)
    return None


def _glance(x: Floats) -> Floats:
    return x[:: len(x) // _GLANCE + 1]


def _leading_unit(x: Floats, nudge: float) -> Floats:
    """The power of ten of each value's first digit."""
    unit: Floats = 10 ** np.floor(np.log10(np.abs(x) * (1 + nudge)))
    return unit
