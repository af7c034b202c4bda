"""Compilation with Numba, configured in one place."""

import contextlib
import functools
import pickle
import re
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

    _cache_file: Any

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self._cache_file)
        self._version = numba.__version__, _fingerprint(function.__module__)

    def _index_key(self, *arguments: Any) -> Any:
        return super()._index_key(*arguments), self._version

    def load_overload(self, types: Any, context: Any) -> Any:
        # Numba would first load all of its compiler, which doubles the time of a short script. Machine code needs only
        # the runtime.
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            return self._load_overload(types, context)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(*arguments)


class _CheckedFiles:
    """The files of a cache, each of which holds its own key, and is passed over if it is not what the index says.

    Numba numbers them, and writes the index first. Processes that save at once, such as those of a cluster with one
    home folder, could otherwise leave it pointing at code for other types, another processor or an older source.
    """

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, code: Any) -> None:
        self._files.save(key, (key, code))

    def load(self, key: Any) -> Any:
        try:
            stored = self._files.load(key)
        except (EOFError, pickle.UnpicklingError):  # cut short, as by a power failure
            self.flush()
            return None
        return stored[1] if stored is not None and stored[0] == key else None


@functools.cache
def _fingerprint(name: str) -> int:
    """A checksum of a module and of those of its package that it draws on."""
    package, found, pending = name.partition(".")[0] + ".", {name}, [name]
    while pending:
        for value in list(vars(sys.modules[pending.pop()]).values()):
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if isinstance(home, str) and home.startswith(package) and home not in found:
                found.add(home)
                if not hasattr(sys.modules[home], "__path__"):  # what a package holds depends on what else is imported
                    pending.append(home)
    # A constant does not know its module, so those are found in the text.
    text = _sources(found)
    named = {home.decode() for home in re.findall(rb"\nfrom ([\w.]+) import", text)} & sys.modules.keys()
    return zlib.crc32(text + _sources({home for home in named - found if home.startswith(package)}))


def _sources(names: set[str]) -> bytes:
    return b"\n".join(Path(sys.modules[name].__file__ or "").read_bytes() for name in sorted(names))
