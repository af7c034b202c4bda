"""Random-walk Metropolis, as a baseline. Many chains step together, so that the density is evaluated on arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Bools, Floats
from hatbox.domain import Domain
from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.errors import HatboxError
from hatbox.methods.chains import Chains
from hatbox.methods.inputs.evaluation import LogTarget
from hatbox.methods.inputs.targets import density_of
from hatbox.methods.refusals import place
from hatbox.progress import Progress
from hatbox.tracing.density import Density

MOST_CHAINS = 2**16
_CANDIDATES = 64  # from which each chain picks its start
_TUNING_SHARES = 0.3, 0.15, 0.15, 0.2, 0.2  # of the burn-in; the shape of the moves is renewed between them


def metropolis(
    f: Any,
    domain: Any,
    n: float,
    *,
    log: bool = False,
    discrete: bool = False,
    chains: int | None = None,
    burn_in: int = 500,
    step: Any = None,
    start: Any = None,
    rng: Seed = None,
) -> Chains:
    """Propose ``y = x + step * normal``, and move there with probability ``min(1, f(y) / f(x))``.

    Parameters
    ----------
    f, domain, log, discrete
        As for `Sampler`, except that f need not be traceable.
    n
        The number of states to keep, from all the chains together.
    chains
        By default one for every 500 states, from 4 to 1024.
    burn_in
        The steps of each chain that are discarded.
    step
        A number, or one for each coordinate. By default the size and the correlations of the moves are tuned during
        burn-in, and fixed after it.
    start
        A point, or one for each chain. By default each chain takes the best of some points scattered over the domain.

    Examples
    --------
    >>> run = metropolis("x*(1-x)^4", (0, 1), 20_000, rng=1)
    >>> run.draws.shape, run.effective_size < 20_000
    ((20000,), True)

    Notes
    -----
    Tuning aims at the acceptance rates of Gelman, Roberts and Gilks, "Efficient Metropolis jumping rules" (1996).
    """
    n, burn_in = request.whole(n, "n", 1), request.whole(burn_in, "burn_in")
    count = min(max(n // 500, 4), 1024) if chains is None else request.whole(chains, "chains", 1)
    if count > MOST_CHAINS:
        raise HatboxError(f"chains={count} is above the limit of {MOST_CHAINS}. Use fewer and longer ones.")
    density = density_of(f, domain, log=log, discrete=discrete)
    event, steps = density.domain.event_shape, max(-(-n // count), 2)
    states = request.allocate((count, steps, density.domain.dimension), np.dtype(float))

    with Progress(burn_in + steps, "steps") as progress, np.errstate(all="ignore"):
        walk = _Walk(density, count, start, np.random.default_rng(key_from(rng) % 2**64), progress)
        if step is None:
            walk.tune(burn_in)
        else:
            walk.shape = np.diag(_lengths(step, density.domain))
            for _ in range(burn_in):
                walk.advance()
        moves = 0
        for i in range(steps):
            moves += int(np.count_nonzero(walk.advance()))
            states[:, i] = walk.x
    kept = states.reshape(count, steps, *event).astype(np.int64 if density.domain.discrete else float, copy=False)
    lengths = (walk.scale[0] * np.linalg.norm(walk.shape, axis=1)).reshape(event)[()]
    return Chains(kept, kept.reshape(-1, *event)[:n], moves / (count * steps), lengths, walk.evaluations)


class _Walk:
    """Chain i is at ``x[i]``, and moves by ``scale[i] * shape @ normal``."""

    def __init__(self, density: Density, count: int, start: Any, rng: np.random.Generator, progress: Progress) -> None:
        self.domain, self.rng, self.progress = density.domain, rng, progress
        self.scale: Floats = np.ones((count, 1))
        self.shape: NDArray[Any] = np.eye(self.domain.dimension)
        self.evaluations = self.steps = 0
        candidates = _scattered(self.domain, count, rng) if start is None else _given(start, self.domain, count)[None]
        self.target = LogTarget(density, candidates[0].reshape(-1, *self.domain.event_shape))
        heights = np.array([self._log_density(each) for each in candidates])
        best = heights.argmax(axis=0), np.arange(count)
        self.x, self.height = candidates[best], heights[best]
        if not len(alive := np.flatnonzero(self.height > -np.inf)) or (start is not None and len(alive) < count):
            raise HatboxError(
                "The density is zero where the chains start. Pass a point where it is positive as start=."
            )
        donors = np.where(self.height > -np.inf, np.arange(count), rng.choice(alive, count))
        self.x, self.height = self.x[donors], self.height[donors]

    def _log_density(self, rows: Floats) -> Floats:
        x, y = rows.reshape(-1, *self.domain.event_shape), np.full(len(rows), -np.inf)
        if len(inside := np.flatnonzero(self.domain.contains(x))):
            y[inside] = self.target(x[inside])
        if np.isnan(y).any():
            raise HatboxError(
                f"The density is undefined (NaN) at x = {place(x[np.isnan(y)][0])}. Narrow the domain, or pass start=."
            )
        self.evaluations += len(inside)
        return np.where(y < np.inf, y, -np.inf)  # a chain would never leave a pole

    def advance(self) -> Bools:
        """Take one step, and say which chains accepted theirs."""
        move = self.scale * (self.rng.standard_normal(self.x.shape) @ self.shape.T)
        proposed = self.x + (np.rint(move) if self.domain.discrete else move)
        height = self._log_density(proposed)
        accepted: Bools = self.height - self.rng.standard_exponential(len(height)) < height
        self.x, self.height = np.where(accepted[:, None], proposed, self.x), np.where(accepted, height, self.height)
        self.steps += 1
        self.progress.update(self.steps)
        return accepted

    def tune(self, steps: int) -> None:
        """Each chain finds its own scale, since they may start far apart. In the end all take the median."""
        d = self.domain.dimension
        goal, edges = 0.234 + 0.206 / d, np.round(np.cumsum([0, *_TUNING_SHARES]) * steps).astype(int)
        for window, length in enumerate(np.diff(edges)):
            origin, first, second = self.x, np.zeros_like(self.x), np.zeros((d, d))
            for i in range(length):
                # On a slope, half of all small moves are accepted. A low aim at first lets a distant chain speed up.
                gain, aim = (1 / math.sqrt(1 + i), goal) if window else (1.0, 0.2)
                self.scale = np.clip(self.scale * np.exp(gain * (self.advance()[:, None] - aim)), 1e-300, 1e300)
                offset = self.x - origin
                first, second = first + offset, second + offset.T @ offset
            if d > 1 and 0 < window < len(_TUNING_SHARES) - 1 and length > 1:
                self._reshape((second - first.T @ first / length) / (length * len(self.x)))
        self.scale[:] = np.median(self.scale)

    def _reshape(self, covariance: Floats) -> None:
        """Give the moves the covariance seen within the chains, unless some coordinate has not moved."""
        if np.isfinite(covariance).all() and (variances := np.diag(covariance)).min() > 0:
            self.shape = np.linalg.cholesky(covariance + np.diag(variances) * 1e-6)
            self.scale[:] = 2.38 / math.sqrt(len(covariance))


def _scattered(domain: Domain, count: int, rng: np.random.Generator) -> Floats:
    """Points that are even across a finite side, and at sizes from about 0.01 to 100 on an infinite one."""
    low, high = np.array(domain.sides, float).T
    shape = _CANDIDATES, count, domain.dimension
    u, z = rng.random(shape), rng.standard_normal(shape) * 10 ** rng.uniform(-2, 2, (*shape[:2], 1))
    closed = [np.isfinite(low) & np.isfinite(high), np.isfinite(low), np.isfinite(high)]
    x: Floats = np.select(closed, [low * (1 - u) + high * u, low + np.abs(z), high - np.abs(z)], z)
    return np.rint(x) if domain.discrete else x


def _given(start: Any, domain: Domain, count: int) -> Floats:
    try:
        x = np.broadcast_to(np.asarray(start, float), (count, *domain.event_shape))
    except (TypeError, ValueError) as error:
        raise HatboxError(f"start must be a point of the domain, or one for each of the {count} chains.") from error
    if not domain.contains(x).all() or (domain.discrete and (x % 1).any()):
        raise HatboxError(f"start must lie in the domain {domain}, and be whole if that is discrete.")
    return x.reshape(count, -1)


def _lengths(step: Any, domain: Domain) -> Floats:
    try:
        lengths = np.broadcast_to(np.asarray(step, float), domain.dimension)
        if np.all((lengths > 0) & (lengths < np.inf)):
            return lengths
    except (TypeError, ValueError):
        pass
    raise HatboxError(f"step must be a positive number, or one for each coordinate, not {step!r}.")
