"""The normal law of unit variance, centred on `mean` and cut to (low, high), for use in kernels.

Everything is measured from the peak, the point of the interval nearest to the mean. So nothing is lost when the
interval is very narrow, or a billion standard deviations away.
"""

import math

from hatbox.engine.bits import SPARE, philox, unit
from hatbox.jit import step

_ROOT_HALF = math.sqrt(0.5)
_ROOT_HALF_PI = math.sqrt(math.pi / 2)
_NARROW = 0.02  # the change in log-density, across half the interval, below which a series is the more accurate
_FAR = 20.0


@step
def peak(mean: float, low: float, high: float) -> float:
    return min(max(mean, low), high)


@step
def log_mass(mean: float, low: float, high: float) -> float:
    """The logarithm of the integral of the density, when its value at the peak is 1. Its error is below 1e-11."""
    near, far, width = low - mean, high - mean, high - low
    if near + far < 0:
        near, far = -far, -near
    half = width / 2
    middle = near + half
    if half * (1 + middle) < _NARROW:
        m, h = middle * half * middle * half, half * half
        series = (
            (m - h) / 6 + (m * (m - 6 * h) + 3 * h * h) / 120 + (m * (m * (m - 15 * h) + 45 * h * h) - 15 * h**3) / 5040
        )
        fall = half * (near + half / 2) if near > 0 else middle * middle / 2
        return math.log(width * (1 + series)) - fall
    if near > _FAR:
        return math.log(_mills(near) - math.exp(-width * middle) * _mills(far))
    beyond = math.erfc(far * _ROOT_HALF) if far < 2 * _FAR else 0.0
    return math.log(_ROOT_HALF_PI * (math.erfc(near * _ROOT_HALF) - beyond)) + (near * near / 2 if near > 0 else 0.0)


@step
def _mills(x: float) -> float:
    """Mills' ratio beyond _FAR, by Laplace's continued fraction."""
    fraction = x
    for k in range(8, 0, -1):
        fraction = x + k / fraction
    return 1 / fraction


@step
def draw(mean: float, low: float, high: float, key: int, index: int, attempt: int, block: int) -> tuple[float, int]:
    """One exact draw, from the random blocks after `block`, and the last block that it used.

    Proposals are normal or, as in Robert, "Simulation of truncated normal variables", Statistics and Computing 5
    (1995), exponential. More than half are accepted for any interval.
    """
    near, far, width, sign, edge = low - mean, high - mean, high - low, 1.0, low
    if near + far < 0:
        near, far, sign, edge = -far, -near, -1.0, high
    if near < -0.5 and width > 2.5:
        while True:
            block += 1
            first, second = philox(key, index, attempt, block)
            u, v = 2 * unit(first, SPARE) - 1, 2 * unit(second, SPARE) - 1
            square = u * u + v * v
            if square < 1:  # Marsaglia's polar method, which gives two
                scale = math.sqrt(-2 * math.log(square) / square)
                if near <= u * scale <= far:
                    return mean + sign * u * scale, block
                if near <= v * scale <= far:
                    return mean + sign * v * scale, block
    # The exponential touches the normal at this distance from the edge.
    touch = min(2 / (near + math.sqrt(near * near + 4)), width / 2)
    rate = near + touch
    reach = -math.expm1(-rate * width) if rate * width < 40 else 1.0
    while True:
        block += 1
        first, second = philox(key, index, attempt, block)
        u = unit(first, SPARE)
        step_in = -math.log1p(-u * reach) / rate if reach > 1e-17 else u * width
        fall, height = (step_in - touch) ** 2 / 2, unit(second, SPARE)
        if height <= 1 - fall or height <= math.exp(-fall):
            return edge + sign * step_in, block
