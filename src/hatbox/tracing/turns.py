"""Threads take turns in the user's own code, which need not be thread-safe.

There is one lock for the whole process, since several samplers may share a function, and several functions a solver.
"""

import os
import threading
from contextlib import AbstractContextManager

_lock = threading.RLock()


def turn() -> AbstractContextManager[bool]:
    """Hold this while calling the user's code, and until what it returned has been copied."""
    return _lock


def is_my_turn() -> bool:
    """Whether the user's code has called this. Threads that it then waited for could never get their turn."""
    return bool(_lock._is_owned())  # type: ignore[attr-defined]


def _renew() -> None:
    """A forked child lacks the thread that may have held the lock."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
