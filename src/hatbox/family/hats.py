"""A hat made of pieces, and attempts at draws under it. Every compiled path ends here.

A path chooses a piece for each query, and leaves it in the rows of `work` from TOP on. From TOP towards FAR, the log
of the hat falls from HEIGHT at RATE, and FALL is the share of a whole exponential that the piece holds.
"""

import math
from typing import Any

import numpy as np
from numba import types

from hatbox.arrays import Floats, Ints
from hatbox.engine.bits import LANES
from hatbox.engine.lanes import WORD, Lanes, emitted
from hatbox.family.routines import (
    AGAIN,
    DISCRETE,
    HIGH,
    INDEX,
    LEVEL,
    LOW,
    OUTCOME,
    PASSING,
    POINT,
    POSITION,
    SHIFT,
    STEPPED,
    VALUE,
    T,
    reach,
    sift,
    widened,
)
from hatbox.graph.compiling.exponentials import exp, log
from hatbox.graph.compiling.loops import OWNER, WIDTH, run
from hatbox.intervals.rounding import EPSILON
from hatbox.jit import lean_kernel, step

#: The uniform number ACROSS places a point across the piece. UP first chooses the piece, and what is left of it is then
#: the point's share of the hat's height, or 0 if that is known to lie under the density.
TOP, FAR, HEIGHT, RATE, FALL, ACROSS, UP = range(PASSING, PASSING + 7)

#: The rows of the array in which paths report: a state, the draw, for an UNSURE one its t and the log of its height,
#: and the number of the hat under which to make it, where that is built beforehand.
STATE, DRAW, UNSURE_T, UNSURE_LEVEL, HAT = range(REPORT_ROWS := 5)
#: A draw is UNSURE if plain intervals cannot judge its proposal.
PENDING, DONE, UNSURE = range(3)

#: The widest enclosure of the log-density at a point that counts as a value.
NOISE = 0.02
# In judging a proposal where the formula has steps. A wider enclosure may then be a step that is undecided.
_NOISE_BESIDE_STEPS = 1e-9
#: The log of the largest share of the mass that may lie beyond a kernel's reach.
LOG_NEGLIGIBLE = -30.0
_GENTLE = 0.05


@step
def raised(height: float, size: float) -> float:
    """A height, raised enough to absorb the rounding of a few sums of terms of this size."""
    return height + 4 * EPSILON * size if abs(height) < np.inf else height


@step
def cut(a: float, b: float) -> float:
    """A point between a and b, such that a few cuts reach any place and scale."""
    if a < 0 < b:
        return 0.0
    sign, near, far = (1.0, a, b) if a >= 0 else (-1.0, -b, -a)
    if far == np.inf:
        return sign * max(1.0, near * min(max(near, 2.0), 1e30))
    if near == 0:
        return sign * (math.sqrt(far) if far > 4 else far / 2 if far > 1 / 16 else 8 * far * far)
    return sign * (math.sqrt(near) * math.sqrt(far) if far > 8 * near else near / 2 + far / 2)


@step
def resolves(place: float, scale: float, discrete: int) -> bool:
    """Whether floats are fine enough for mass of this scale, and one uniform number for this many integers."""
    return scale < 2.0**32 if discrete else (scale > 1e-11 * abs(place)) & (scale > 1e-290)


@step
def shape(width: float, rate: float, discrete: int) -> tuple[float, float, float]:
    """The rate and fall of an exponential piece, or a flat one if that is nearly as good, and its mass over height."""
    if not rate * width > _GENTLE:
        return 0.0, 0.0, width
    rate = min(rate, 1e300)
    fall = 1 - exp(-min(rate * width, 40.0))
    if not discrete:
        return rate, fall, fall / rate
    first_step = 1 - exp(-min(rate, 40.0)) if rate > 1e-4 else rate * (1 - rate * (0.5 - rate / 6))
    return rate, fall, fall / first_step


@step
def log_share_beyond(top: float, far: float, rate: float, limits: tuple[float, float]) -> float:
    """The log of the share of an exponential piece's mass that lies beyond the kernel's reach."""
    return rate * (top - limits[1] if far > 0 else limits[0] - top) if (abs(far) == np.inf) & (rate > 0) else -np.inf


@step
def roll(work: Floats, count: int, key: int, attempt: int, stream: int) -> None:
    """Give each query the uniform numbers of one attempt."""
    for j in range(0, count, LANES):
        _roll_lanes(work, j, key, attempt, stream)


@emitted(types.void)
def _roll_lanes(builder: Any, work: Any, j: Any, key: Any, attempt: Any, stream: Any) -> None:
    columns, rows_apart = builder.gep(work, [j]), WIDTH // LANES
    index = Lanes.load(builder, columns, int(INDEX) * rows_apart).view(WORD)
    for word, row in zip(index.philox(key, attempt, stream), (UP, ACROSS), strict=True):
        word.unit().store(columns, row * rows_apart)


@lean_kernel
def attempt(code: Ints, work: Floats, count: int, carried: int) -> int:
    """Propose a point in each query's piece. `sift` out those that are rejected, and return their number.

    A query whose piece is NaN is given up.
    """
    work, discrete, (lowest, highest) = widened(work), code[DISCRETE], reach(code)
    for j in range(count):
        t, log_hat = _propose(work[TOP, j], work[FAR, j], work[RATE, j], work[FALL, j], work[ACROSS, j], discrete)
        work[T, j] = work[T + 1, j] = t
        work[LEVEL, j], work[OUTCOME, j] = work[HEIGHT, j] + log_hat + log(work[UP, j]), DONE if t == t else PENDING
        work[AGAIN, j] = (work[UP, j] > 0) & (t == t)
    count = sift(work, count, carried)
    run(code, work, code[POINT], count)
    noise = _NOISE_BESIDE_STEPS if code[STEPPED] else NOISE
    for j in range(count):
        t, level, low, high = work[T, j], work[LEVEL, j], work[VALUE, j], work[VALUE + 1, j]
        sharp = high - low < noise
        under = (lowest <= t) & (t <= highest) & (level < (low / 2 + high / 2 if sharp else high))
        work[OUTCOME, j] = PENDING if not under else DONE if sharp | (level < low) else UNSURE
        work[AGAIN, j] = not under
    return sift(work, count, carried)


@step
def _propose(top: float, far: float, rate: float, fall: float, v: float, discrete: int) -> tuple[float, float]:
    """A point of a piece, and the log of the hat there over its height."""
    offset = -log(1 - v * fall) / rate if rate else v * (abs(far - top) + discrete)
    offset = np.floor(offset) if discrete else offset
    t = top + offset if far > top else top - offset
    t = far if (t > far if far > top else t < far) else t
    return t, -rate * abs(t - top)


@step
def deliver(code: Ints, work: Floats, count: int, start: int, report: Floats) -> None:
    """Report the outcome of each query, in a report that begins with draw number `start`."""
    run(code, work, code[POSITION], count)
    for j in range(count):
        row, i = int(work[OWNER, j]), np.float64(work[INDEX, j]).view(np.int64) - start
        x, outcome = min(max(work[VALUE, j], work[LOW + 1, row]), work[HIGH, row]), work[OUTCOME, j]
        report[STATE, i], report[DRAW, i] = outcome, 0.0 if outcome == PENDING else x
        if outcome == UNSURE:
            report[UNSURE_T, i], report[UNSURE_LEVEL, i] = work[T, j], work[LEVEL, j] + work[SHIFT, row]


@step
def unfinished(report: Floats, begin: int, end: int) -> int:
    left = 0
    for i in range(begin, end):
        left += report[STATE, i] != DONE
    return left
