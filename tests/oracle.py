"""The exact meaning of every operation, in python-flint's ball arithmetic, and of graphs built from them.

A ball that is not finite means "undefined, or not decided at this precision".
"""

import functools
import math

import numpy as np
from flint import acb, arb, ctx

from hatbox.graph.nodes import CONSTANT, walk

UNKNOWN = arb("nan")
PRECISIONS = (160, 1300)
words = str.split


def real(z):
    return z.real if z.imag.contains(0) else UNKNOWN


def step(true, false):
    return arb(1) if true else arb(0) if false else UNKNOWN


def power(x, exponent):
    if exponent.is_integer() and abs(exponent) < 1e6:
        return x ** int(exponent.unique_fmpz())
    if exponent.is_integer() and x < 0:
        return (-x) ** exponent * exponent.cos_pi()
    return x**exponent


def logaddexp(a, b):
    return a.max(b) + (-abs(a - b)).exp().log1p()


def piecewise(table, x):
    first, last = (int(table.piece(float(end))) for end in (x.lower(), x.upper()))
    on_a_break = not x.is_exact() or arb(float(x)) != x
    if first != last or (on_a_break and float(x) in table.breaks):
        return UNKNOWN
    return functools.reduce(
        lambda y, c: y * (x - table.origins[first]) + c, table.coefficients[:, first].tolist(), 0 * x
    )


def polygamma(order, x):
    if x < 0:
        past = x - x.floor()
        return polygamma(order, past) + (polygamma(order, 1 - x) - polygamma(order, 1 - past)) * (-1) ** (order % 2)
    if not x > 0:
        return UNKNOWN
    if order < 1:
        return x.lgamma() if order else x.digamma()
    return (-1) ** (order + 1) * math.factorial(order) * arb(order + 1).zeta(x)


def ndtr(x):
    return (-x / arb(2).sqrt()).erfc() / 2


def log_mills(x):
    if x < -1:
        return ((x * x / 2).hypgeom_u(0.5, 0.5) / arb(2).sqrt()).log()
    return ndtr(x).log() + x * x / 2 + (2 * arb.pi()).log() / 2


def log_ndtr(x):
    return (-ndtr(-x)).log1p() if x > 0 else log_mills(x) - x * x / 2 - (2 * arb.pi()).log() / 2


def owens_t(h, a):
    if not (abs(h) < 30 and abs(a) < 30):
        return UNKNOWN
    with ctx.workprec(160):
        integral = acb.integral(lambda t, _: (-((h * t) ** 2) / 2).exp() / (1 + t * t), 0, a)
    return integral.real * (-h * h / 2).exp() / (2 * arb.pi())


def log_bessel_i(v, x):
    if not (-0.5 <= v < 1e5 and x >= 0):
        return UNKNOWN
    if x < 1:
        return (x * x / 4).hypgeom_0f1(v + 1).log() - x
    return x.bessel_i(v, scaled=True).log() + (v + 1).lgamma() - v * (x / 2).log()


def log_kve(v, x):
    if not (abs(v) < 1e3 and x > 0 and (v.is_integer() or abs(v.sin_pi()) > 1e-20)):
        return UNKNOWN
    # Where its series cancel, bessel_k falls back on a quadrature that can take minutes.
    return (acb(2 * x).hypgeom_u(abs(v) + 0.5, 2 * abs(v) + 1).real * arb.pi().sqrt()).log() + abs(v) * (2 * x).log()


def smaller_tail(upper, lower_tail, upper_tail):
    wanted, other = (upper_tail, lower_tail) if upper else (lower_tail, upper_tail)
    return (-other).log1p() if other < 0.5 and other.rel_accuracy_bits() > 50 else wanted.log()


def continued_fraction(term):
    """``1 + term(1) / (1 + term(2) / ...)``, deepened until it settles. Arb's own methods are slow for large shapes."""
    before = UNKNOWN
    for depth in 32, 128, 512, 2048:
        y = arb(1)
        for k in range(depth, 0, -1):
            y = (1 + term(k) / y).mid()
        if abs(y / before - 1) < 1e-40:
            return y * arb(1, 1e-40)
        before = y
    return UNKNOWN


def log_gamma_tail(upper, a, x):
    if not (0 < a < 1e10 and x > 0):
        return UNKNOWN
    if a < 50:
        return smaller_tail(upper, x.gamma_lower(a, regularized=1), x.gamma_upper(a, regularized=1))
    front = (a * x.log() - x - a.lgamma()).exp()
    if x > a:
        tail = front / (x - a + 1) / continued_fraction(lambda k: k * (a - k) / ((x - a + 2 * k) ** 2 - 1))
        return smaller_tail(upper, 1 - tail, tail)
    tail = front / a / continued_fraction(lambda k: (-a - k // 2 if k % 2 else k // 2) * x / (a + k - 1) / (a + k))
    return smaller_tail(upper, tail, 1 - tail)


def beta_lower(a, b, x):
    def term(k):
        m = k // 2
        return (-(a + m) * (a + b + m) if k % 2 else m * (b - m)) * x / (a + k - 1) / (a + k)

    front = a * x.log() + b * (-x).log1p() + (a + b).lgamma() - a.lgamma() - b.lgamma()
    return front.exp() / a / continued_fraction(term)


def log_beta_tail(upper, a, b, x):
    if not (1e-60 < a < 1e10 and 1e-60 < b < 1e10 and 0 < x < 1):
        return UNKNOWN
    if a + b < 50:
        return smaller_tail(upper, x.beta_lower(a, b, regularized=1), (1 - x).beta_lower(b, a, regularized=1))
    if x < (a + 1) / (a + b + 2):
        return smaller_tail(upper, tail := beta_lower(a, b, x), 1 - tail)
    return smaller_tail(upper, 1 - (tail := beta_lower(b, a, 1 - x)), tail)


def faddeeva(a, u):
    z = acb(a, -u)
    return (z * z).hypgeom_u(0.5, 0.5) / arb.pi().sqrt() if abs(u) < 1e150 else acb(UNKNOWN, UNKNOWN)


def voigt_slope(a, u):
    w = faddeeva(a, u)
    return 2 * (a * w.imag / w.real - u)


def oscillating(function, limit):
    """Ball arithmetic would take long to reduce an argument far beyond the floats."""
    return lambda *args: function(*args) if abs(args[-1]) < limit else UNKNOWN


#: Each takes the payload, if there is one, and then a ball per argument.
ELEMENTWISE = {
    "add": lambda a, b: a + b,
    "negative": lambda x: -x,
    "absolute": abs,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "power": lambda exponent, x: power(x, arb(exponent)),
    "raised": power,
    **{name: getattr(arb, name) for name in words("exp expm1 log log1p sin cos tan sinh cosh tanh floor erf erfinv")},
    **{f"arc{name}": getattr(arb, f"a{name}") for name in words("sin cos tan sinh cosh tanh")},
    "log_size": lambda x: abs(x).log(),
    "anchored": lambda fixed, plain, t, coefficient: plain,
    "log2": lambda x: x.log_base(2),
    "log10": lambda x: x.log_base(10),
    "cbrt": lambda x: x.sgn() * abs(x).root(3),
    "logaddexp": logaddexp,
    "logistic": lambda x: 1 / (1 + (-x).exp()),
    "positive": lambda x: step(x > 0, x <= 0),
    "zero": lambda x: step(x == 0, x != 0),
    "where": lambda condition, a, b: a if condition > 0 else b if condition <= 0 else UNKNOWN,
    "maximum": arb.max,
    "piecewise": piecewise,
    "jump": lambda level: 0 * level,
    "mix": lambda weight, a, b: weight * a + (1 - weight) * b,
    "somewhere": lambda x: x / 2,
    "between": lambda a, b: (a + b) / 2,
    "either": lambda a, b: a,
    "with_magnitude": lambda x, magnitude: x,
    "unknown": lambda x: UNKNOWN,
    "count": lambda x: x,
    "polygamma": polygamma,
    "polygamma_gap": lambda order, x, step: polygamma(order, x + step) - polygamma(order, x),
    "x_log_x": lambda x: x if x == 0 else x * x.log(),
    "log_exprel": lambda x: x if x == 0 else x.max(0) + (-(-abs(x)).expm1() / abs(x)).log(),
    "lambertw": lambda branch, x: real(acb(x).lambertw(branch)),
    "ndtr": ndtr,
    "log_ndtr": log_ndtr,
    "log_mills": log_mills,
    "mills_slope": lambda x: x + (-log_mills(x)).exp(),
    "ndtri": lambda p: -arb(2).sqrt() * (2 * p).erfcinv(),
    "dawsn": lambda x: x * (-x * x).hypgeom_1f1(1, 1.5),
    "owens_t": owens_t,
    "log_bessel_i": log_bessel_i,
    "bessel_i_ratio": lambda v, x: x / (2 * v + 2) * (log_bessel_i(v + 1, x) - log_bessel_i(v, x)).exp(),
    "log_kve": log_kve,
    "bessel_k_ratio": lambda v, x: (log_kve(v - 1, x) - log_kve(v, x)).exp(),
    "bessel_j": lambda v, x: real(acb(x).bessel_j(v)),
    "bessel_y": lambda v, x: real(acb(x).bessel_y(v)) if x > 0 else UNKNOWN,
    "airy": oscillating(lambda kind, x: x.airy()[kind], 1e200),
    "log_gamma_tail": log_gamma_tail,
    "log_beta_tail": log_beta_tail,
    "log_expn": lambda n, x: (x.hypgeom_u(1, 2 - n) if x > 1e6 else x.expint(n) * x.exp()).log() if x > 0 else UNKNOWN,
    "scaled_expi": lambda x: x.ei() * (-x).exp() if x > 0 else UNKNOWN,
    "sine_integral": arb.si,
    "cosine_integral": arb.ci,
    "fresnel": oscillating(lambda kind, x: x.fresnel_c() if kind else x.fresnel_s(), 1e150),
    "ellipkm1": lambda p: arb.pi() / 2 / p.sqrt().agm(1),
    "ellipe": lambda m: acb(m).elliptic_e().real if m <= 1 else UNKNOWN,
    "log_voigt": lambda a, u: faddeeva(a, u).real.log(),
    "voigt_slope": voigt_slope,
}
#: Each takes a list of balls per argument.
REDUCTIONS = {
    "total": sum,
    "logsumexp": lambda x: functools.reduce(logaddexp, x),
    "greatest": lambda x: functools.reduce(arb.max, x),
    "average": lambda weights, x: sum(w * each for w, each in zip(weights, x, strict=True)),
}


def evaluate(root, point):
    """The first row of `root` at the current precision. `point` maps each variable to a ball."""
    rows = {variable: [x] for variable, x in point.items()}
    for node in walk([root]):
        if node.op is CONSTANT:
            rows[node] = [arb(each) for each in np.ravel(node.payload).tolist()]
        elif node.args:
            length = max(arg.rows for arg in node.args)
            args = [rows[arg] * (length // arg.rows) for arg in node.args]
            if node.op.reduces:
                rows[node] = [REDUCTIONS[node.op.name](*args)]
            else:
                rows[node] = [_apply(node, each) for each in zip(*args, strict=True)]
    return rows[root][0]


def _apply(node, args):
    needed = args[:1] if node.op.name == "where" else args
    if not all(arg.is_finite() for arg in needed):
        return UNKNOWN
    return ELEMENTWISE[node.op.name](*(() if node.payload is None else (node.payload,)), *args)


def settle(compute):
    """Raise the precision until `compute()` is good to a float's."""
    for precision in PRECISIONS:
        with ctx.workprec(precision):
            y = compute()
        if y.is_finite() and y.rel_accuracy_bits() > 56:
            break
    return y


def exact(root, point):
    """`root` at a point given in floats."""
    return settle(lambda: evaluate(root, {variable: arb(float(x)) for variable, x in point.items()}))


def escapes(y, low, high):
    """Whether the ball `y` lies outside an enclosure for certain."""
    return bool(math.isnan(low) or math.isnan(high) or low > high or y < float(low) or y > float(high))
