"""Compilation with Numba, configured in one place."""

import contextlib
import functools
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    return _compiled(function)


def lean_kernel(function: F) -> F:
    """A kernel that makes no arrays. Without reference counts, it compiles sooner and costs less to call."""
    return _compiled(function, _nrt=False)


def step(function: F) -> F:
    """Mark a small function that kernels call. LLVM inlines it, and it stays callable as plain Python."""
    return cast(F, numba.extending.register_jitable(error_model="numpy", forceinline=True)(function))


def _compiled(function: F, **options: bool) -> F:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with contextlib.suppress(RuntimeError, OSError):  # there is no folder to write to, or no source to read
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, made to notice changes to the modules that a kernel draws on, and to survive a bad disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _fingerprint(function.__module__)

    def _index_key(self, *arguments: Any) -> Any:
        return super()._index_key(*arguments), self._sources

    def load_overload(self, types: Any, context: Any) -> Any:
        # Numba would first load all of its compiler, which doubles the time of a short script. Machine code needs only
        # the runtime.
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            compiled = self._load_overload(types, context)
            # Two processes that save different signatures at once can pick the same file name.
            if compiled is not None and compiled.signature.args == tuple(types):
                return compiled
        return None

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(*arguments)


@functools.cache
def _fingerprint(name: str) -> int:
    """A checksum of a module and of those of its package that it takes modules, classes or functions from."""
    package, found, pending = name.partition(".")[0] + ".", {name}, [name]
    while pending:
        for value in list(vars(sys.modules[pending.pop()]).values()):
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if isinstance(home, str) and home.startswith(package) and home not in found:
                found.add(home)
                if not hasattr(sys.modules[home], "__path__"):  # what a package holds depends on what else is imported
                    pending.append(home)
    return zlib.crc32(b"".join(Path(sys.modules[home].__file__ or "").read_bytes() for home in sorted(found)))
