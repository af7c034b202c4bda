"""Measure how much of its padding each function uses. Prints the table in docs/accuracy.md.

python tests/accuracy.py [points per row]
"""

import sys

import numpy as np
from flint import arb
from oracle import exact

from hatbox.graph.nodes import OPERATIONS, variable
from hatbox.graph.program import Program
from hatbox.intervals import arithmetic as iv

rng = np.random.default_rng(1)


def decades(low, high):
    return 10 ** rng.uniform(low, high)


def signed(low, high):
    return rng.choice([-1, 1]) * decades(low, high)


def near(mean, deviation):
    """Half of the time in the body of a law, and otherwise out to where its tails underflow."""
    return abs(mean + deviation * rng.uniform(-1, 1) * rng.choice([6, 60]))


def gamma_arguments():
    a = decades(-3, 9.9)
    return a, near(a, a**0.5 + 1) if rng.uniform() < 0.8 else a * decades(-30, 3)


def beta_arguments():
    a, b = decades(-2, 9), decades(-2, 9)
    x = near(a / (a + b), (a * b / (a + b + 1)) ** 0.5 / (a + b))
    return a, b, x if x < 1 else decades(-30, 0)


def anywhere():
    return (signed(-3, 3) if rng.uniform() < 0.8 else signed(-300, 300),)


def below_one():
    return (rng.choice([-1, 1, 1]) * rng.choice([rng.uniform(), decades(-300, 0), 1 - decades(-16, 0)]),)


def order_and_argument():
    return rng.choice([decades(-3, 2.9), rng.integers(60)]), decades(-4, 4) if rng.uniform() < 0.8 else decades(
        -300, 300
    )


#: Operations, their payloads, and a way to draw their arguments.
ROWS = [
    ("exp expm1 log log1p log2 log10 cbrt sin cos tan sinh cosh tanh arctan arcsinh arccosh", [None], anywhere),
    ("arcsin arccos arctanh", [None], below_one),
    ("logistic x_log_x log_exprel", [None], anywhere),
    ("polygamma", [-1, 0, 1, 2, 7, 20], anywhere),
    ("polygamma_gap", [-1, 0, 1], lambda: (decades(-3, 18), decades(-3, 4))),
    ("erf", [None], anywhere),
    ("ndtr log_ndtr", [None], lambda: (rng.uniform(-40, 40),)),
    ("log_mills mills_slope", [None], anywhere),
    ("ndtri erfinv", [None], below_one),
    ("dawsn", [None], anywhere),
    ("owens_t", [None], lambda: (rng.uniform(0, 12), decades(-6, 1.4))),
    ("log_gamma_tail", [False, True], gamma_arguments),
    ("log_beta_tail", [False, True], beta_arguments),
    ("log_expn", [1, 2, 10, 50, 51, 1000], anywhere),
    ("scaled_expi", [None], anywhere),
    ("log_bessel_i", [None], order_and_argument),
    ("log_kve", [None], order_and_argument),
    ("bessel_j bessel_y", [0.0, 1.0, 0.3, 2.5, 17.0, 30.5, 85.0, 300.0], lambda: (decades(-3, 8),)),
    ("bessel_j bessel_y", [100.25, 500.5], lambda: (rng.uniform(50, 800),)),
    ("airy", [0, 1, 2, 3], lambda: (signed(-2, 2) if rng.uniform() < 0.8 else -decades(2, 5),)),
    ("log_voigt", [1e-12, 1e-6, 0.01, 0.5, 7.0, 1e4], lambda: (rng.choice([rng.uniform(0, 12), decades(-3, 10)]),)),
    ("sine_integral cosine_integral", [None], anywhere),
    ("fresnel", [0, 1], anywhere),
    ("ellipkm1 ellipe", [None], anywhere),
    ("lambertw", [0, -1], lambda: rng.choice([anywhere(), (decades(-16, -0.5) - np.exp(-1),)])),
]


def share_of_padding(name, payload, draw, n):
    """At each point the oracle can settle: the error of the value, over half the width of the enclosure."""
    points = np.array([draw() for _ in range(n)], dtype=float).T
    variables = [variable(letter) for letter in "xyz"[: len(points)]]
    root = OPERATIONS[name](*variables, payload=payload)
    program = Program([root], variables)
    values, (lows, highs) = program.values(*points)[0][0], program.enclose(*map(iv.point, points))[0][:, 0]
    for point, value, low, high in zip(points.T, values.tolist(), lows.tolist(), highs.tolist(), strict=True):
        # Where a known limit clips the enclosure, its width says nothing of the padding.
        if 1e-280 < abs(value) < 1e300 and low < value < high and not {abs(low), abs(high)} & {0.0, 1.0}:
            truth = exact(root, dict(zip(variables, point, strict=True)))
            if truth.is_finite() and truth.rel_accuracy_bits() > 56:
                yield float(abs(truth - arb(value))) / ((high - low) / 2), (name, payload, *point.tolist())


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    print("| Operations | Points | Largest share of the padding used | Where |\n|---|---|---|---|")
    for names, payloads, draw in ROWS:
        each = count // len(payloads)
        found = [s for name in names.split() for p in payloads for s in share_of_padding(name, p, draw, each)]
        share, (name, payload, *point) = max(found, key=lambda pair: pair[0])
        where = ", ".join(f"{value:.4g}" for value in ([] if payload is None else [payload]) + point)
        print(f"| {', '.join(names.split())} | {len(found)} | {share:.2g} | {name}({where}) |", flush=True)
