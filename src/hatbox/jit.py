"""Compilation with Numba, configured in one place."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no folder that it may write to
        return cast(F, numba.njit(**options)(function))


def step(function: F) -> F:
    """Mark a small function that kernels call. LLVM inlines it, and it stays callable as plain Python."""
    return cast(F, numba.extending.register_jitable(error_model="numpy", forceinline=True)(function))
