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
# With k pieces, the search for a share between i / k and (i + 1) / k of the mass starts at the `guide` of piece i.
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
    piece.top, piece.far, piece.height, piece.squeezed, piece.guide = top, far, height, 0.0, 0
    if not rate * width > _GENTLE:
        piece.rate, piece.fall = 0.0, 0.0
        return width
    piece.rate = rate = min(rate, 1e300)
    piece.fall = fall = 1 - math.exp(-rate * width) if rate * width < 40 else 1.0
    return fall / (-math.expm1(-rate) if discrete else rate)


@step
def log_share_beyond(code: Ints, piece: Any) -> float:
    """The log of the share of a piece's mass that lies beyond the kernel's reach."""
    if abs(piece.far) < np.inf or not piece.rate:
        return -np.inf
    lowest, highest = reach(code)
    if piece.fall == POWER:
        return float((1 - piece.rate) * math.log(highest / abs(piece.top)))
    return float(piece.rate * (piece.top - highest if piece.far > 0 else lowest - piece.top))


@step
def _propose(piece: Any, v: float, discrete: int) -> tuple[float, float]:
    """A point of the piece, and the log of the hat there."""
    top, far = piece.top, piece.far
    if piece.fall == POWER:
        # An integer k stands for the stretch from k - 1 to k, all of which has a higher hat than k has.
        depth = -math.log(v) / (piece.rate - 1)
        size = abs(top) * math.exp(depth)
        return math.copysign(np.floor(size) + 1 if discrete else size, top), piece.height - piece.rate * depth
    offset = math.log(1 - v * piece.fall) * (-1 / piece.rate) if piece.rate else v * (abs(far - top) + discrete)
    if discrete:
        offset = np.floor(offset)
    t = min(top + offset, far) if far > top else max(top - offset, far)
    return t, piece.height - piece.rate * abs(t - top)


@step
def enclose(code: Ints, work: Floats, t: float) -> tuple[float, float]:
    """The log-density at a point. The routine after POINT gives it too, and may cope where POINT does not."""
    run(code[POINT], work, t, t)
    if not work[1] - work[0] < NOISE:
        run(code[POINT + 1], work, t, t)
    return work[0], work[1]


@step
def point_under(code: Ints, pieces: Any, count: int, key: int, index: int, attempt: int) -> tuple[float, float]:
    """A uniform point under the hat: its coordinate, and the log of its height or -inf if that is under the squeeze."""
    first, second = philox(key, index, attempt, code[STREAM])
    u, v = unit(first, SPARE), unit(second, SPARE)
    # The leading bits of u pick a piece, and what is left of it picks the height.
    target, chosen = u * pieces[count - 1].end, pieces[int(u * count)].guide
    while chosen < count - 1 and target >= pieces[chosen].end:
        chosen += 1
    piece = pieces[chosen]
    w = (target - piece.start) / (piece.end - piece.start)
    t, log_hat = _propose(piece, v, code[DISCRETE])
    return t, -np.inf if w < piece.squeezed else log_hat + math.log(max(w, EPSILON / 4))


@step
def decide(code: Ints, work: Floats, t: float, level: float, report: Floats, i: int) -> bool:
    """Report a point as draw i, unless it lies above the density. Return whether it is reported."""
    state, (lowest, highest) = DONE, reach(code)
    if level != -np.inf:
        if not lowest <= t <= highest:
            return False
        low, high = enclose(code, work, t)
        if low <= level < high and not high - low < NOISE:
            state, report[PLACE, i], report[LEVEL, i] = UNSURE, t, level + work[SHIFT]
        elif not (level < low or level < low / 2 + high / 2 < np.inf):
            return False
    report[STATE, i], report[DRAW, i] = state, position(code[COORDINATE], t, work[LOW + 1], work[HIGH])
    return True
