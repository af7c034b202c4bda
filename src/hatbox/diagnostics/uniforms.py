"""Draws of one variable as uniform numbers, which is what the distribution function makes of right ones.

A draw that was rounded, or is an integer, is spread at random over all the probability that it stands for.
"""

from typing import Any, NamedTuple

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.diagnostics.resolution import Resolution, find_resolution
from hatbox.distribution import Distribution
from hatbox.envelope.bands import Bands
from hatbox.quadrature.laws import Integrated, Law

# A float64 that is this far from its neighbours, relative to its size, stands for a millionth of the room around it.
_APART = 2.0**-32


class Uniforms(NamedTuple):
    ascending: Floats
    #: The index of the draw behind each.
    origins: Ints
    #: Which of the draws, in their own order, cannot occur.
    impossible: Bools
    #: How the draws were rounded, in words.
    rounding: str


def to_uniforms(draws: Floats, target: Distribution, step: float | None, rng: np.random.Generator) -> Uniforms:
    origins = np.argsort(draws)
    x, law = draws[origins], target._law
    continuous = isinstance(law, Integrated) and not law.table.discrete
    resolution = find_resolution(x, step) if continuous else Resolution()
    # Most unrounded draws need one evaluation of the cdf. The others are spread.
    if continuous and not resolution.description:
        u, spread = target.cdf(x), np.flatnonzero(_crowded(x) | ~_under_squeeze(x, target._envelope.bands))
    else:
        u, spread = np.empty(len(x)), np.arange(len(x))

    values, counts = np.unique_counts(x[spread])
    below, upto, doubtful = _rounded(values, law, resolution) if continuous else _whole(values, law)
    if doubtful.any():
        doubtful[doubtful] = target._log_normalized(values[doubtful]) == -np.inf
    impossible = np.zeros(len(x), bool)
    impossible[origins[spread[doubtful.repeat(counts)]]] = True

    scattered = below.repeat(counts) + rng.random(len(spread)) * (upto - below).repeat(counts)
    order = np.argsort(scattered)
    u[spread], origins[spread] = scattered[order], origins[spread[order]]
    return Uniforms(u, origins, impossible, resolution.description)


def _rounded(x: Floats, law: Any, resolution: Resolution) -> tuple[Floats, Floats, Bools]:
    """The cdf at both ends of what each value stands for, and whether it is flat for some way around."""
    down, up = resolution.gaps(x)
    below, upto = law.probabilities(x, False, -down), law.probabilities(x, False, up)
    flat = upto <= below
    flat[flat] = np.equal(*(law.probabilities(x[flat] * nudge, False) for nudge in (1 - 1e-9, 1 + 1e-9)))
    return below, upto, flat


def _whole(k: Floats, law: Law) -> tuple[Floats, Floats, Bools]:
    """The same for a law of integers, to which a fraction is as doubtful as a flat cdf."""
    below, upto = law.probabilities(k - 1, False), law.probabilities(k, False)
    return below, upto, (upto <= below) | (k != np.floor(k))


def _crowded(x: Floats) -> Bools:
    """The ascending draws whose rounding to float64 may matter, as at a pole. The two outermost always count."""
    close = np.diff(x) <= _APART * np.abs(x[1:]) + np.finfo(float).tiny
    crowded: Bools = np.append(True, close) | np.append(close, True)
    return crowded


def _under_squeeze(x: Floats, bands: Bands) -> Bools:
    """The ascending draws at which the envelope shows the density to be positive."""
    in_x = (bands.origin == 0) & (bands.direction == 0)
    cells = in_x[bands.chart] & (np.minimum(*bands.squeeze) > 0)
    left, right = bands.left[cells], bands.right[cells]
    ends = np.searchsorted(x, np.setxor1d(left, right, assume_unique=True))  # the ends of cells that touch cancel
    return np.repeat(np.arange(len(ends) + 1) % 2 == 1, np.diff(ends, prepend=0, append=len(x)))
