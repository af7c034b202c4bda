"""Refusing sources of values that differ from call to call, which a trace would freeze."""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

from hatbox.tracing.symbolic.registry import module_of, name_of
from hatbox.tracing.symbolic.session import Unsteady

_RANDOM = ("numpy.random", "random", "_random", "secrets", "uuid")
_CLOCKS = {"time", "time_ns", "perf_counter", "perf_counter_ns", "monotonic", "process_time", "now", "today", "urandom"}
_SEEDED = {"default_rng", "RandomState", "Random", "Generator", "PCG64", "MT19937", "Philox", "SFC64", "SeedSequence"}


class Forbidden:
    """Stands for a source of changing values. It may lie about among the data, but must not be used."""

    def __init__(self, description: str) -> None:
        self._description = description

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Unsteady(self._description)

    __getattr__ = __call__ = __iter__ = __next__ = _refuse


def describe(value: Any) -> str | None:
    """Name a generator that outlives a call. One that the function makes and seeds for itself never comes here."""
    owner = getattr(value, "__self__", value)
    if isinstance(owner, random.Random) or type(owner).__module__.startswith("numpy.random"):
        return "a random number generator"
    if isinstance(owner, Iterator) and not hasattr(owner, "write"):
        return f"an iterator ({type(owner).__name__}) that keeps its place between calls"
    return None


def check_call(function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> None:
    name, module = getattr(function, "__name__", ""), module_of(function)
    seeded = any(each is not None for each in (*args, *options.values())) and name in _SEEDED
    if (
        (module.startswith(_RANDOM) and not seeded)
        or (name in _CLOCKS and not module.startswith(("numpy", "scipy")))
        or (name in ("rvs", "resample") and not isinstance(options.get("random_state", options.get("seed")), int))
    ):
        raise Unsteady(f"a call of {name_of(function)}")
