"""Proposals of every kind, behind one interface: draw from a key, and give the normalised log-density."""

import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hatbox.arrays import Floats
from hatbox.distribution import Distribution
from hatbox.domain import MAX_DIMENSION, Domain
from hatbox.errors import HatboxError, UnprovableError
from hatbox.graph.nodes import Node, constant, substitute
from hatbox.methods.curves import logarithm
from hatbox.methods.streams import subkey
from hatbox.methods.targets import log_root
from hatbox.plans import Graph, Plan, plan_density
from hatbox.tracing.density import Density

_KINDS = (
    "Give a scipy.stats distribution, a hatbox sampler, an object with rvs(size, random_state) or sample(n, rng) and "
    "with pdf, logpdf, pmf or logpmf, or a list of these with one for each coordinate."
)
# Right draws differ by this much less than once in 1e9 times, with room for the error of an estimated envelope.
_AUDIT_DRAWS, _MOST_GAP = 16_384, 0.05
_TRIAL_DRAWS, _EDGE_DRAWS = 7, 1024


class Proposal(ABC):
    domain: Domain
    #: The rough time of one draw, in nanoseconds.
    cost: float
    #: Whether drawing runs the user's own code.
    foreign = False

    @abstractmethod
    def fill(self, key: int, out: NDArray[Any]) -> None:
        """Write independent draws, which depend only on the key and on their number."""

    @abstractmethod
    def log_density(self, x: NDArray[Any]) -> Floats:
        """At points of its domain."""

    @abstractmethod
    def root(self, variables: Sequence[Node]) -> Node | None:
        """The graph of `log_density`, if it is known."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int64 if self.domain.discrete else np.float64)

    def draw(self, key: int, n: int) -> NDArray[Any]:
        self.fill(key, points := np.empty((n, *self.domain.event_shape), self.dtype))
        return points


def as_proposal(given: Any, domain: Any = None) -> Proposal:
    """Adapt what the user gave. The target's `domain` helps with an object that does not state its support."""
    if isinstance(given, list | tuple):
        return _Product(given)
    if isinstance(given, Distribution):
        return _Planned(given._plan, given._normalizer[0])
    if any(base.__module__.startswith("scipy.stats") for base in type(given).__mro__):
        return _from_scipy(given)
    foreign = _Foreign(given)
    if foreign.domain.event_shape:
        return foreign
    # A traced density of total mass 1 says all there is to know, and hatbox's own table draws from it faster.
    for support in foreign.domain, foreign.domain if domain is None else domain:
        try:
            density = Density.of(foreign.density, support, log=foreign.log, discrete=foreign.domain.discrete)
            plan = plan_density(density)
        except UnprovableError:
            _refuse_mismatch(foreign, density)
            return foreign
        except HatboxError:
            continue
        if _has_unit_mass(plan) and foreign.lies_in(plan.domain):
            return _Planned(plan, 0.0)
    raise HatboxError(
        f"The proposal's density does not have a total mass of 1 on {foreign.domain}. "
        "Normalise it, or give the proposal a support() method that returns (low, high)."
    )


def _has_unit_mass(plan: Plan) -> bool:
    return max(map(abs, plan.log_normalizer)) < 0.01


def _refuse_mismatch(foreign: "_Foreign", density: Density) -> None:
    """Compare a black box's draws with those from its density, by Smirnov's statistic, if that can be estimated."""
    try:
        plan = plan_density(density, allow_estimate=True)
        theirs, ours = (np.sort(each.draw(0, _AUDIT_DRAWS)) for each in (foreign, _Planned(plan, 0.0)))
    except HatboxError:
        return
    x = np.concatenate([theirs, ours])
    gaps = np.abs(np.searchsorted(theirs, x, "right") - np.searchsorted(ours, x, "right")) / _AUDIT_DRAWS
    if _has_unit_mass(plan) and gaps.max() > _MOST_GAP:
        raise HatboxError(
            f"The proposal's draws do not follow its own density: at x = {x[gaps.argmax()]:.6g} their distribution "
            f"function is off by {gaps.max():.2g}. Check that both use the same parameters."
        )


def _from_scipy(distribution: Any) -> Proposal:
    if not hasattr(distribution, "support") and not hasattr(distribution, "dim") and not hasattr(distribution, "d"):
        return _Foreign(distribution)
    density = Density.of(distribution, None)
    with suppress(HatboxError):
        if not density.domain.event_shape:
            return _Planned(plan_density(density), 0.0)
    foreign = _Foreign(distribution, density.domain)
    with suppress(HatboxError):
        if density.domain.event_shape:
            density.verify(root := density.trace(), foreign.draw(0, _TRIAL_DRAWS))
            foreign.traced = logarithm(Graph(root, density.variables[0], density.log)), density.variables
    return foreign


class _Planned(Proposal):
    def __init__(self, plan: Plan, log_normalizer: float) -> None:
        self.plan, self.log_normalizer, self.domain, self.cost = plan, log_normalizer, plan.domain, plan.source.cost

    def fill(self, key: int, out: NDArray[Any]) -> None:
        self.plan.source.fill(key, 0, out)

    def log_density(self, x: NDArray[Any]) -> Floats:
        return self.plan.probe(x.astype(float)) - self.log_normalizer

    def root(self, variables: Sequence[Node]) -> Node | None:
        root = log_root(self.plan, variables[0])
        return None if root is None else root - self.log_normalizer


class _Product(Proposal):
    """Independent coordinates."""

    def __init__(self, given: Sequence[Any]) -> None:
        if not 0 < len(given) <= MAX_DIMENSION or any(isinstance(each, list | tuple) for each in given):
            raise HatboxError(f"A list of proposals must be flat, and hold from 1 to {MAX_DIMENSION}. {_KINDS}")
        adapted = {name: as_proposal(each) for name, each in {id(each): each for each in given}.items()}
        self.parts = [adapted[id(each)] for each in given]
        domains = [part.domain for part in self.parts]
        if any(each.event_shape or each.discrete != domains[0].discrete for each in domains):
            raise HatboxError(
                "The proposals in a list must each have one variable, and be all continuous or all discrete."
            )
        self.domain = Domain(tuple(each.sides[0] for each in domains), domains[0].discrete, (len(domains),))
        self.cost = sum(part.cost + 2 for part in self.parts)
        self.foreign = any(part.foreign for part in self.parts)

    def fill(self, key: int, out: NDArray[Any]) -> None:
        for i, part in enumerate(self.parts):
            out[:, i] = part.draw(subkey(key, i, 0), len(out))

    def log_density(self, x: NDArray[Any]) -> Floats:
        return sum((part.log_density(x[:, i]) for i, part in enumerate(self.parts)), np.zeros(len(x)))

    def root(self, variables: Sequence[Node]) -> Node | None:
        total = constant(0.0)
        for part, x in zip(self.parts, variables, strict=True):
            if (root := part.root([x])) is None:
                return None
            total += root
        return total


class _Foreign(Proposal):
    """An object that makes its own draws, from a Generator that the key seeds."""

    cost, foreign = 100.0, True

    def __init__(self, given: Any, domain: Domain | None = None) -> None:
        names = ["logpmf", "pmf"] if domain and domain.discrete else ["logpdf", "pdf", "logpmf", "pmf"]
        name = next((each for each in names if callable(getattr(given, each, None))), None)
        if name is None:
            raise HatboxError(f"The proposal {reprlib.repr(given)} does not give its density. {_KINDS}")
        self.density, self.log = getattr(given, name), name.startswith("log")
        self.traced: tuple[Node, Sequence[Node]] | None = None
        self._draw, self._trial = _repeatable_call(given)
        self.domain = domain or _support(given, self._trial, discrete=name.endswith("pmf"))
        self._vectorises = False
        with suppress(Exception), np.errstate(all="ignore"):
            self._vectorises = np.allclose(
                np.reshape(self.density(self._trial), _TRIAL_DRAWS), self._singly(self._trial)
            )
        if not (domain or hasattr(given, "support") or self.domain.event_shape):
            draws = self.draw(0, _EDGE_DRAWS)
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

    def lies_in(self, domain: Domain) -> bool:
        return (
            not domain.event_shape
            and domain.sides[0][0] <= self._trial.min() <= self._trial.max() <= domain.sides[0][1]
        )

    def fill(self, key: int, out: NDArray[Any]) -> None:
        draws = np.asarray(self._draw(len(out), np.random.default_rng(key % 2**64)))
        if draws.size != out.size:
            raise HatboxError(f"Asked for {len(out)} draws, the proposal gave an array of shape {draws.shape}.")
        if (bad := np.isnan(draws) | (self.domain.discrete and draws != np.floor(draws))).any():
            kind = "whole numbers" if self.domain.discrete else "real numbers"
            raise HatboxError(f"The proposal drew {draws[bad][0]}, but it must draw {kind}.")
        out[...] = draws.reshape(out.shape)

    def log_density(self, x: NDArray[Any]) -> Floats:
        with np.errstate(all="ignore"):
            y = np.asarray(self.density(x), float).reshape(len(x)) if self._vectorises else self._singly(x)
            return y if self.log else np.log(y)

    def _singly(self, x: NDArray[Any]) -> Floats:
        try:
            return np.array([self.density(point) for point in x], float).reshape(len(x))
        except Exception as error:
            raise HatboxError(f"The proposal's density fails on its own draws, with {error!r}. Mend it.") from error

    def root(self, variables: Sequence[Node]) -> Node | None:
        return self.traced and substitute(self.traced[0], dict(zip(self.traced[1], variables, strict=True)))


def _digits(x: float) -> int:
    return len(repr(x))


def _repeatable_call(given: Any) -> tuple[Callable[[int, np.random.Generator], Any], NDArray[Any]]:
    """The first way of asking for draws that works and that obeys the Generator, with some draws."""
    failure = None
    for method in filter(callable, [getattr(given, name, None) for name in ("rvs", "sample")]):
        for size, seed in [(size, seed) for seed in ("random_state", "rng", "seed") for size in ("size", "")] + [
            ("", "")
        ]:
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
        f"The proposal {reprlib.repr(given)} does not make n repeatable draws from a NumPy Generator. {_KINDS}"
    ) from failure


def _call(method: Callable[..., Any], size: str, seed: str, n: int, rng: np.random.Generator) -> Any:
    """Pass each of the two arguments by its name, or by position if that is empty."""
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
