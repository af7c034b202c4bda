"""One draw inside a Numba loop, beside the Generator's own random() there. Run: python benchmarks/compiled_loop.py"""

import numba
import numpy as np
from timing import header, row, seconds

import hatbox as hb

N = 2_000_000
DENSITIES = {
    "normal": ("exp(-x^2/2)", (-np.inf, np.inf)),
    "Beta(2, 5)": ("x*(1-x)^4", (0, 1)),
    "Planck": ("x^3/expm1(x)", (0, np.inf)),
    "Cauchy": ("1/(1+x^2)", (-np.inf, np.inf)),
}


@numba.njit
def sum_uniforms(rng):
    total = 0.0
    for _ in range(N):
        total += rng.random()
    return total


def summing(draw):
    @numba.njit
    def sum_draws(rng):
        total = 0.0
        for _ in range(N):
            total += draw(rng)
        return total

    return sum_draws


def nanoseconds(loop):
    rng = np.random.default_rng(1)
    return seconds(lambda: loop(rng), 10) / N * 1e9


if __name__ == "__main__":
    uniform = nanoseconds(sum_uniforms)
    header("Inside `numba.njit`", "ns a draw", "Times `rng.random()`")
    row("`rng.random()`", uniform, 1)
    for name, (formula, domain) in DENSITIES.items():
        cost = nanoseconds(summing(hb.Sampler(formula, domain).to_numba()))
        row(name, cost, cost / uniform)
