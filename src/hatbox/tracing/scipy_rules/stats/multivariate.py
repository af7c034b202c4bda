"""Rules for SciPy's multivariate distributions and kernel density estimates."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special, stats

from hatbox.tracing.numpy_rules import linalg
from hatbox.tracing.numpy_rules.elementwise import where
from hatbox.tracing.numpy_rules.reductions import reduce
from hatbox.tracing.scipy_rules.stats.univariate import Law
from hatbox.tracing.symbolic.conversions import holds_traced, lift, operand
from hatbox.tracing.symbolic.registry import RULES, rule
from hatbox.tracing.symbolic.session import Blocked

_NORMAL, _STUDENT = type(stats.multivariate_normal()), type(stats.multivariate_t())
_DIRICHLET = type(stats.dirichlet([1, 1]))


def describe(distribution: Any) -> Law | None:
    """The law of a distribution that lives on the whole of space, and None for anything else."""
    if isinstance(distribution, stats.gaussian_kde):
        dimension = distribution.d
    elif isinstance(distribution, _NORMAL | _STUDENT):
        dimension = distribution.dim
    else:
        return None
    line = (-math.inf, math.inf)
    name = type(distribution).__name__.removesuffix("_frozen")
    return Law(distribution.logpdf, line if dimension == 1 else [line] * dimension, True, False, name)


def _whitened(x: Any, centre: Any, spread: Any) -> tuple[Any, Any, int]:
    """The squared Mahalanobis distance of each point, the logarithm of the volume element, and the dimension."""
    if isinstance(spread, stats.Covariance):
        spread = spread.covariance
    spread = operand(1.0 if spread is None else spread)
    d = (spread.shape or (1,))[0] if centre is None else operand(centre).size
    matrix: Any = spread if spread.ndim == 2 else spread * np.eye(d)
    if not holds_traced(matrix) and np.linalg.eigvalsh(matrix)[0] <= 0:
        raise Blocked("a singular covariance matrix")
    factor = np.linalg.cholesky(matrix)
    x = lift(x)
    offsets = (x[..., None] if d == 1 and x.ndim < 2 else x) - operand(0.0 if centre is None else centre)
    white = linalg.solve(factor, offsets.reshape(-1, d).T)
    distance = np.squeeze(reduce(np.add, white**2, 0).reshape(offsets.shape[:-1]))[()]
    return distance, np.sum(np.log(np.diagonal(factor))), d


def _normal(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    distance, volume, d = _whitened(x, mean, cov)
    return -0.5 * distance - (volume + d / 2 * math.log(2 * math.pi))


def _student(x: Any, loc: Any = None, shape: Any = 1, df: Any = 1, allow_singular: bool = False) -> Any:
    if not holds_traced(df) and df == math.inf:
        return _normal(x, loc, shape)
    distance, volume, d = _whitened(x, loc, shape)
    scale = special.gammaln((df + d) / 2) - special.gammaln(df / 2) - d / 2 * np.log(df * math.pi) - volume
    return scale - (df + d) / 2 * np.log1p(distance / df)


def _dirichlet(x: Any, alpha: Any) -> Any:
    x, alpha = lift(x), lift(alpha)
    if len(x) == len(alpha) - 1:
        x = np.concatenate([x, 1 - np.sum(x, axis=0, keepdims=True)])
    scale = special.gammaln(np.sum(alpha)) - np.sum(special.gammaln(alpha))
    density = scale + np.sum(special.xlogy(alpha - 1, x.T), axis=-1)
    return where(np.all(x >= 0, axis=0), density, np.nan)


def _exponential_of(logpdf: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **options: np.exp(logpdf(*args, **options))


def _register(family: Any, frozen: Any, logpdf: Callable[..., Any], parameters: Callable[[Any], Any]) -> None:
    def freeze(*args: Any, seed: Any = None, **options: Any) -> Any:
        def bound(x: Any) -> Any:
            return logpdf(x, *args, **options)

        return SimpleNamespace(logpdf=bound, pdf=_exponential_of(bound))

    RULES[family] = freeze
    RULES[type(family).logpdf] = lambda _, *args, **options: logpdf(*args, **options)
    RULES[frozen.logpdf] = lambda instance, x: logpdf(x, *parameters(instance))
    for cls in type(family), frozen:
        RULES[cls.pdf] = _exponential_of(RULES[cls.logpdf])


_register(stats.multivariate_normal, _NORMAL, _normal, lambda law: (law.mean, law.cov))
_register(stats.multivariate_t, _STUDENT, _student, lambda law: (law.loc, law.shape, law.df))
_register(stats.dirichlet, _DIRICHLET, _dirichlet, lambda law: (law.alpha,))


@rule(type(stats.multinomial)._process_parameters)  # type: ignore[attr-defined]
def _multinomial_parameters(_family: Any, n: Any, p: Any) -> tuple[Any, Any, Any]:
    """The last probability is what the others leave. SciPy tests whether it is, which rounding leaves undecided."""
    given, n = lift(p)[..., :-1], lift(n)
    p = np.concatenate([given, 1 - np.sum(given, axis=-1, keepdims=True)], axis=-1)
    return n, p, np.any(p < 0, axis=-1) | (n < 0)


@rule(stats.gaussian_kde.logpdf)
def _kernel_estimate(kde: Any, x: Any) -> Any:
    points = np.atleast_2d(lift(x))
    points = points if len(points) == kde.d else points.reshape(kde.d, 1)
    whitening = np.linalg.inv(kde.cho_cov)
    # Whitening about the mean keeps the data's precision when they lie far from the origin.
    middle = kde.dataset.mean(axis=1, keepdims=True)
    used = kde.weights > 0
    centres = whitening @ (kde.dataset[:, used] - middle)
    distances = np.sum(((whitening @ (points - middle))[:, :, None] - centres[:, None, :]) ** 2, axis=0)
    scale = np.sum(np.log(np.diag(whitening))) - kde.d / 2 * math.log(2 * math.pi)
    return reduce(np.logaddexp, np.log(kde.weights[used]) - 0.5 * distances, -1) + scale


RULES[stats.gaussian_kde.evaluate] = RULES[stats.gaussian_kde.pdf] = _exponential_of(_kernel_estimate)
