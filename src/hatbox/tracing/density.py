"""A density as the user gave it: a function, a formula or a SciPy distribution, on a domain."""

import functools
import reprlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.errors import HatboxError
from hatbox.graph.nodes import Node, variable
from hatbox.tables.tabulated import Tabulated
from hatbox.tracing import tracer
from hatbox.tracing.calling import Caller
from hatbox.tracing.formula import Formula
from hatbox.tracing.symbolic.session import Blocked
from hatbox.tracing.turns import turn
from hatbox.tracing.verification import Hints, Verifier

_NAME_LENGTH = 60


class Density:
    """Make one with `Density.of`.

    `variables` has a node for each coordinate, followed by one for each parameter. Points have as many columns.
    """

    def __init__(
        self, function: Callable[..., Any], domain: Domain, log: bool, name: str, parameters: tuple[str, ...] = ()
    ) -> None:
        self.function, self.domain, self.log, self.parameters = function, domain, log, parameters
        self.name = name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 3] + "..."
        coordinates = ["x"] if domain.dimension == 1 else [f"x{i}" for i in range(domain.dimension)]
        labels = [f"{label}'" if label in coordinates else label for label in parameters]
        self.variables = tuple(map(variable, coordinates + labels))
        self._caller = Caller(function, domain, parameters)
        self._hints = Hints()

    @classmethod
    def of(
        cls, f: Any, domain: Any, *, log: bool = False, discrete: bool = False, parameters: Iterable[str] = ()
    ) -> "Density":
        """Take a callable, a formula, or a SciPy distribution, which brings its own domain, `log` and `discrete`.

        The `parameters` are passed to `f` by keyword, and stay symbolic in the graph.
        """
        parameters, name = tuple(parameters), None
        if is_from_scipy_stats(f):
            from hatbox.tracing.scipy_rules.stats import describe

            if law := describe(f):
                if discrete and not law.discrete:
                    raise HatboxError(f"{law.name} is continuous; leave out discrete=True, or pass its pdf")
                f, log, discrete, name = law.function, law.log, law.discrete, law.name
                domain = law.support if domain is None else domain
        if isinstance(f, Tabulated):
            name, domain = f.name, f.domain if domain is None else domain
        if not (callable(f) or isinstance(f, str)):
            raise HatboxError(
                f"the density is {reprlib.repr(f)}; give a function, a formula such as 'exp(-x^2)', "
                "or a scipy.stats distribution"
            )
        parsed = domain if isinstance(domain, Domain) else Domain.parse(domain, discrete)
        if isinstance(f, str):
            f, name = Formula(f, parsed.dimension, parameters), " ".join(f.split())
        return cls(f, parsed, bool(log), name or _name_of(f), parameters)

    def trace(self) -> Node:
        """The graph of the function's own value. It is NaN on a path where the function raises.

        Raises `UnprovableError` if the function is sound but cannot be traced, and a plain `HatboxError` if it fails
        on plain numbers too.
        """
        _ = self._caller.form  # a function that fails on plain numbers is refused for that
        try:
            root, self._hints = tracer.trace(self._caller, self.variables)
        except Blocked as blocked:
            raise tracer.refusal(blocked) from blocked.__cause__
        return root

    def evaluate(self, points: ArrayLike) -> Floats:
        """The real function at each row of `points`: NaN where it overflows, a `HatboxError` if it raises otherwise."""
        with turn():
            return self._caller.values(self._rows(points))

    def verify(self, root: Node, points: ArrayLike) -> None:
        """Refuse a graph that differs from the real function at some row of `points` by more than floats explain."""
        vectorised = len(self.variables) == 1 and is_from_scipy_stats(getattr(self.function, "__self__", None))
        Verifier(self._caller, root, self.variables, self.log, self._hints, vectorised).verify(self._rows(points))

    def _rows(self, points: ArrayLike) -> Floats:
        return np.asarray(points, dtype=float).reshape(-1, len(self.variables))

    def __repr__(self) -> str:
        return f"Density({self.name} on {self.domain})"


def is_from_scipy_stats(instance: Any) -> bool:
    return any(base.__module__.startswith("scipy.stats") for base in type(instance).__mro__)


def _name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))
