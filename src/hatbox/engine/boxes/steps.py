"""The arithmetic of one proposal from a box. It uses nothing but operators, so it serves for `Lanes` and on a GPU."""

from typing import Any

import numpy as np
from numba.extending import overload
from numpy import float64, uint64

from hatbox.engine.lanes import FLOAT, WORD, Lanes
from hatbox.jit import step

#: Covers the rounding of the hat's height at a proposal.
SLACK = 1e-12

_LOG_2 = float(np.log(2.0))
_SERIES = tuple(2 / k for k in range(1, 20, 2))  # of 2 * arctanh(s) / s
_FRACTION = uint64(52)
_BELOW_ROOT_2, _TWO_TO_52 = float64(np.sqrt(2)).view(uint64) - uint64(1), float64(2.0**52).view(uint64)


def _bits_of(x: Any) -> Any:
    return x.view(WORD) if isinstance(x, Lanes) else float64(x).view(uint64)


def _float_of(bits: Any) -> Any:
    return bits.view(FLOAT) if isinstance(bits, Lanes) else uint64(bits).view(float64)


overload(_bits_of, strict=False)(lambda x: lambda x: float64(x).view(uint64))
overload(_float_of, strict=False)(lambda bits: lambda bits: uint64(bits).view(float64))


@step
def fall(v: Any) -> Any:
    """``-log1p(-v)`` for 0 <= v < 1, to a few units in the last place."""
    rest = 1.0 - v
    bits = _bits_of(rest)
    doublings = (_BELOW_ROOT_2 - bits) >> _FRACTION  # which bring the rest to within a factor sqrt(2) of 1
    # The second term restores the digits of a small v.
    short = (1.0 - _float_of(bits + (doublings << _FRACTION))) + (v - (1.0 - rest))
    s = short / (2.0 - short)
    # Two short chains of arithmetic overlap, where one long one would wait.
    square = s * s
    even, odd = square * square * _SERIES[-2] + _SERIES[-4], square * square * _SERIES[-1] + _SERIES[-3]
    for k in range(len(_SERIES) - 6, -1, -2):
        even, odd = even * (square * square) + _SERIES[k], odd * (square * square) + _SERIES[k + 1]
    return s * (even + square * odd) + (_float_of(doublings | _TWO_TO_52) - 2.0**52) * _LOG_2


@step
def along_side(fallen: Any, corner: Any, length: Any, share: Any, point: Any, sag: Any) -> tuple[Any, Any]:
    """Where the hat has ``fallen = fall(u * share)`` along one side, and how much further the squeeze has."""
    z = corner + length * (fallen / share)
    return z, sag * (z - point) * (z - point)


@step
def is_squeezed(u: float, gap: float) -> bool:
    """Whether the height ``hat - fall(u)`` lies below the squeeze. As fall(u) >= u, most need no logarithm."""
    return u > gap + SLACK or fall(u) > gap + SLACK
