"""The box on which a density lives."""

import math
import numbers
import reprlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats
from hatbox.errors import HatboxError

MAX_DIMENSION = 1000
_FORM = "give (low, high), with infinities allowed, or one such pair per coordinate"


@dataclass(frozen=True)
class Domain:
    """One (low, high) pair per coordinate. A discrete domain includes both ends, and its finite ends are ints."""

    sides: tuple[tuple[float, float], ...]
    discrete: bool = False
    #: The shape of one draw: () for a single pair, (d,) for a sequence of d pairs.
    event_shape: tuple[int, ...] = ()

    @classmethod
    def parse(cls, domain: Any, discrete: bool = False) -> "Domain":
        try:
            entries = list(domain)
            nested = bool(entries) and all(hasattr(entry, "__len__") and _number(entry) is None for entry in entries)
        except TypeError:
            raise HatboxError(f"the domain is {reprlib.repr(domain)}; {_FORM}") from None
        if not nested:
            return cls((_side(entries, discrete),), discrete)
        if len(entries) > MAX_DIMENSION:
            raise HatboxError(f"the domain has {len(entries)} coordinates, and the limit is {MAX_DIMENSION}")
        return cls(tuple(_side(entry, discrete) for entry in entries), discrete, (len(entries),))

    @property
    def dimension(self) -> int:
        return len(self.sides)

    def contains(self, x: NDArray[Any]) -> Bools:
        """Which of an array of points are finite and lie in the box."""
        low, high = self._finite_ends
        inside: Bools = (low <= x) & (x <= high)
        return np.asarray(inside.all(axis=-1)) if self.event_shape else inside

    def intersection(self, other: "Domain") -> "Domain | None":
        """What two domains of one kind have in common, if anything."""
        sides = tuple((max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(self.sides, other.sides, strict=True))
        if any(low > high or (low == high and not self.discrete) for low, high in sides):
            return None
        return replace(self, sides=sides)

    @cached_property
    def _finite_ends(self) -> tuple[Floats, Floats]:
        low, high = np.nan_to_num(np.array(self.sides, float)).T.reshape(2, *self.event_shape)
        return low, high

    def __str__(self) -> str:
        pairs = [f"({low:.10g}, {high:.10g})" for low, high in self.sides]
        return f"{pairs[0]}^{len(pairs)}" if len(pairs) > 1 and len(set(pairs)) == 1 else " x ".join(pairs)


def _number(end: Any) -> float | None:
    if getattr(end, "shape", None) == ():
        end = end.item()
    if isinstance(end, numbers.Integral) and abs(int(end)) < 2**64:
        return int(end)
    try:
        return float(end) if isinstance(end, numbers.Real) else None
    except OverflowError:
        return None


def _side(pair: Any, discrete: bool) -> tuple[float, float]:
    ends = [end for end in map(_number, pair) if end is not None]
    if not len(pair) == len(ends) == 2:
        raise HatboxError(f"the domain holds {reprlib.repr(pair)}, which is not a pair of real numbers; {_FORM}")
    low, high = ends
    if math.isnan(low) or math.isnan(high):
        raise HatboxError(f"the domain ({low}, {high}) has NaN for an end; for an open end use inf or -inf")
    if low > high:
        raise HatboxError(f"the domain ({low}, {high}) is reversed; give the lower end first")
    if low == high and not (discrete and math.isfinite(low)):
        raise HatboxError(f"the domain ({low}, {high}) is empty; the upper end must exceed the lower")
    if not discrete:
        return float(low), float(high)
    for end in ends:
        if math.isfinite(end) and not (end == int(end) and -(2**63) <= end < 2**63):
            raise HatboxError(f"the discrete domain has the end {end}; use a whole number that int64 holds, or inf")
    return (int(low) if math.isfinite(low) else low), (int(high) if math.isfinite(high) else high)
