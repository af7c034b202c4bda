"""A proposal that is an object of the user's own, or of SciPy's, and makes its own draws."""

import itertools
import math
import reprlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.engine.product import subkey
from hatbox.engine.source import Counts, Source
from hatbox.errors import HatboxError
from hatbox.tracing.turns import turn

KINDS = (
    "Give a scipy.stats distribution, a hatbox sampler, an object with rvs(size, random_state) or sample(n, rng) and "
    "with pdf, logpdf, pmf or logpmf, or a list of these with one for each coordinate."
)
_TRIAL_DRAWS = 7
_GROUP = 2048  # draws to a call; how a longer or a shorter call would begin is the object's own affair
# The names under which an object may take the count and the Generator. An empty one means by position.
_SIGNATURES = [*((size, seed) for seed in ("random_state", "rng", "seed") for size in ("size", "")), ("", "")]


class Foreign(Source):
    """Its draws come in groups, each from a Generator that the key seeds. Without a `domain`, it is asked or probed."""

    threaded = False

    def __init__(self, given: Any, domain: Domain | None = None) -> None:
        names = ["logpmf", "pmf"] if domain and domain.discrete else ["logpdf", "pdf", "logpmf", "pmf"]
        name = next((each for each in names if callable(getattr(given, each, None))), None)
        if name is None:
            raise HatboxError(f"The proposal {reprlib.repr(given)} does not give its density. {KINDS}")
        self.density, self.log = getattr(given, name), name.startswith("log")
        self._draw, self.trial = _repeatable_call(given)
        self.domain = domain or _support(given, self.trial, discrete=name.endswith("pmf"))
        self.event_shape = self.domain.event_shape
        self.dtype = np.dtype(np.int64 if self.domain.discrete else np.float64)
        self._latest: tuple[int | None, NDArray[Any]] = None, self.trial
        self._vectorises = False
        with suppress(Exception), np.errstate(all="ignore"):
            self._vectorises = np.allclose(np.reshape(self.density(self.trial), _TRIAL_DRAWS), self._singly(self.trial))
        if not (domain or hasattr(given, "support") or self.domain.event_shape):
            draws = self._group(0)
            low, high = draws.min().item(), draws.max().item()
            reach = high - low + self.domain.discrete
            ends = self._edge(low, low - reach), self._edge(high, high + reach)
            self.domain = Domain.parse(ends, self.domain.discrete)

    def _edge(self, inside: float, outside: float) -> float:
        """Where the density stops, by bisection. If it goes on so far beyond the draws, it is taken never to."""

        def positive(x: float) -> bool:
            with suppress(Exception):
                return bool(self.log_density(np.array([x], self.dtype))[0] > -np.inf)
            return False

        if positive(outside):
            return math.copysign(math.inf, outside - inside)
        for _ in range(100):
            middle = (inside + outside) // 2 if self.domain.discrete else inside / 2 + outside / 2
            inside, outside = (middle, outside) if positive(middle) else (inside, middle)
        return inside if self.domain.discrete else 0.0 if inside * outside <= 0 else min(inside, outside, key=_digits)

    def fill(self, key: int, start: int, out: NDArray[Any]) -> Counts:
        for first in range(-(start % _GROUP), len(out), _GROUP):
            draws = self._group(subkey(key, (start + first) // _GROUP))
            out[max(first, 0) : first + _GROUP] = draws[max(-first, 0) : len(out) - first]
        return Counts(len(out), 0)

    def _group(self, key: int) -> NDArray[Any]:
        """The latest is kept, since the next request often goes on with it."""
        latest_key, draws = self._latest
        if key == latest_key:
            return draws
        with turn():
            draws = np.array(self._draw(_GROUP, np.random.default_rng(key % 2**64)))
        if draws.size != _GROUP * self.domain.dimension:
            raise HatboxError(f"Asked for {_GROUP} draws, the proposal gave an array of shape {draws.shape}.")
        if (bad := np.isnan(draws) | (self.domain.discrete and draws != np.floor(draws))).any():
            kind = "whole numbers" if self.domain.discrete else "real numbers"
            raise HatboxError(f"The proposal drew {draws[bad][0]}, but it must draw {kind}.")
        draws = draws.reshape(_GROUP, *self.event_shape).astype(self.dtype, copy=False)
        self._latest = key, draws
        return draws

    def log_density(self, x: NDArray[Any]) -> Floats:
        with turn(), np.errstate(all="ignore"):
            y = np.array(self.density(x), float).reshape(len(x)) if self._vectorises else self._singly(x)
            return y if self.log else np.log(y)

    def _singly(self, x: NDArray[Any]) -> Floats:
        try:
            return np.array([self.density(point) for point in x], float).reshape(len(x))
        except Exception as error:
            raise HatboxError(f"The proposal's density fails on its own draws, with {error!r}. Mend it.") from error


def _digits(x: float) -> int:
    return len(repr(x))


def _repeatable_call(given: Any) -> tuple[Callable[[int, np.random.Generator], Any], NDArray[Any]]:
    """The first way of asking for draws that works and that obeys the Generator, with some draws."""
    failure = None
    methods = filter(callable, [getattr(given, name, None) for name in ("rvs", "sample")])
    for method, (size, seed) in itertools.product(methods, _SIGNATURES):
        call = partial(_call, method, size, seed)
        try:
            first, again = (np.asarray(call(_TRIAL_DRAWS, np.random.default_rng(0))) for _ in range(2))
        except Exception as error:
            failure = failure or error
            continue
        shaped = first.dtype.kind in "biuf" and first.ndim in (1, 2) and len(first) == _TRIAL_DRAWS
        if shaped and np.array_equal(first, again):
            return call, first
    raise HatboxError(
        f"The proposal {reprlib.repr(given)} does not make n repeatable draws from a NumPy Generator. {KINDS}"
    ) from failure


def _call(method: Callable[..., Any], size: str, seed: str, n: int, rng: np.random.Generator) -> Any:
    arguments = [(size, n), (seed, rng)]
    return method(
        *[value for name, value in arguments if not name], **{name: value for name, value in arguments if name}
    )


def _support(given: Any, draws: NDArray[Any], discrete: bool) -> Domain:
    stated = getattr(given, "support", (-math.inf, math.inf))
    try:
        low, high = (np.broadcast_to(end, draws.shape[1:]) for end in (stated() if callable(stated) else stated))
    except (TypeError, ValueError) as error:
        raise HatboxError(
            "The proposal's support must give (low, high), each a number or one per coordinate."
        ) from error
    return Domain.parse(np.stack([low, high], axis=-1), discrete)
