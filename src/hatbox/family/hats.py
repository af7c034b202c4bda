"""A hat made of pieces, and one attempt at a draw under it. Every compiled path ends here."""

import math
from typing import Any

import numpy as np

from hatbox.arrays import Floats, Ints
from hatbox.engine.bits import SPARE, philox, unit
from hatbox.envelope.outline import record
from hatbox.family.coordinates import position
from hatbox.family.routines import COORDINATE, DISCRETE, HIGH, LOW, POINT, SHIFT, STREAM, reach, run
from hatbox.intervals.rounding import EPSILON
from hatbox.jit import step

# From `top` towards `far`, the log of the hat falls from `height` at `rate`: per unit of t or, if `fall` is POWER, per
# unit of log|t|. Otherwise `fall` is the share of a whole exponential that the piece holds. The piece owns the stretch
# from `start` to `end` of the hat's mass, and the share `squeezed` of that is proven to lie under the density.
PIECE = record(top="f8", far="f8", height="f8", rate="f8", fall="f8", start="f8", end="f8", squeezed="f8", guide="i8")
POWER = -1.0

#: The rows of the array in which paths report: a state, the draw, and for an UNSURE one its coordinate and height.
STATE, DRAW, PLACE, LEVEL = range(4)
#: A draw is UNSURE if plain intervals cannot judge its proposal, and is MISSING if its table is yet to be built.
PENDING, DONE, UNSURE, MISSING = range(4)

#: The widest enclosure of the log-density at a point that counts as a value.
NOISE = 0.02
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
def resolves(code: Ints, place: float, scale: float) -> bool:
    """Whether floats are fine enough for mass of this scale, and one uniform number for this many integers."""
    return scale < 2.0**32 if code[DISCRETE] else scale > 1e-11 * abs(place) and scale > 1e-290


@step
def shape(piece: Any, top: float, far: float, height: float, rate: float, discrete: int) -> float:
    """Make an exponential piece, or a flat one if that is nearly as good. Return its mass over its height."""
    width = abs(far - top) + discrete
    piece.top, piece.far, piece.height, piece.squeezed = top, far, height, 0.0
    if not rate * width > _GENTLE:
        piece.rate, piece.fall = 0.0, 0.0
        return width
    piece.rate = rate = min(rate, 1e300)
    piece.fall = fall = 1 - math.exp(-rate * width) if rate * width < 40 else 1.0
    return fall / (-math.expm1(-rate) if discrete else rate)


@step
def uniforms(code: Ints, key: int, index: int, attempt: int) -> tuple[float, float]:
    first, second = philox(key, index, attempt, code[STREAM])
    return unit(first, SPARE), unit(second, SPARE)


@step
def choose(pieces: Any, first: int, count: int, u: float) -> tuple[int, float]:
    """The piece that u picks, looking from `first` on, and what is left of u: a uniform number for the height."""
    target = u * pieces[count - 1].end
    while first < count - 1 and target >= pieces[first].end:
        first += 1
    piece = pieces[first]
    return first, (target - piece.start) / (piece.end - piece.start)


@step
def propose(piece: Any, v: float, discrete: int) -> tuple[float, float]:
    """A point of the piece, and the log of the hat there."""
    top, far = piece.top, piece.far
    if piece.fall == POWER:
        # An integer k stands for the stretch from k - 1 to k, all of which has a higher hat than k has.
        depth = -math.log(v) / (piece.rate - 1)
        size = abs(top) * math.exp(depth)
        return math.copysign(np.floor(size) + 1 if discrete else size, top), piece.height - piece.rate * depth
    offset = -math.log(1 - v * piece.fall) / piece.rate if piece.rate else v * (abs(far - top) + discrete)
    if discrete:
        offset = np.floor(offset)
    t = min(top + offset, far) if far > top else max(top - offset, far)
    return t, piece.height - piece.rate * abs(t - top)


@step
def judge(code: Ints, work: Floats, t: float, level: float) -> int:
    """DONE if the log-density at t is above `level`, and PENDING if it is not."""
    lowest, highest = reach(code)
    if not lowest <= t <= highest:
        return PENDING
    run(code[POINT], work, t, t)
    low, high = work[0], work[1]
    if low <= level < high and not high - low < NOISE:
        return UNSURE
    return DONE if level < low or level < low / 2 + high / 2 < np.inf else PENDING


@step
def attempt_draw(
    code: Ints, work: Floats, pieces: Any, count: int, key: int, index: int, attempt: int, report: Floats, i: int
) -> tuple[int, float]:
    """Make one proposal, and report it unless it is rejected. Return the state and the coordinate."""
    u, v = uniforms(code, key, index, attempt)
    chosen, w = choose(pieces, 0, count, u)
    t, log_hat = propose(pieces[chosen], v, code[DISCRETE])
    level = 0.0
    if w < pieces[chosen].squeezed:
        state = DONE
    else:
        level = log_hat + math.log(w)
        state = judge(code, work, t, level)
    if state != PENDING:
        settle(code, work, state, t, level, report, i)
    return state, t


@step
def settle(code: Ints, work: Floats, state: int, t: float, level: float, report: Floats, i: int) -> None:
    report[STATE, i], report[DRAW, i] = state, position(code[COORDINATE], t, work[LOW + 1], work[HIGH])
    if state == UNSURE:
        report[PLACE, i], report[LEVEL, i] = t, level + work[SHIFT]
