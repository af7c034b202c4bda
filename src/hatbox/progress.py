"""A progress bar that appears only for long work, and only where someone is watching."""

import sys
import time
from typing import Any, Self

_PATIENCE = 1.0  # seconds of work before a bar appears


class Progress:
    """Reports how much of `total` is done. Use it as a context manager, from one thread."""

    def __init__(self, total: int, unit: str = "draws") -> None:
        self._total, self._unit = total, unit
        self._due = time.monotonic() + _PATIENCE
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, done: int) -> None:
        """Say how much is done in all."""
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif done < self._total and time.monotonic() >= self._due and _watched():
            from tqdm import tqdm  # its notebook widget needs ipywidgets, whereas text works everywhere

            self._bar = tqdm(total=self._total, initial=done, unit=f" {self._unit}", unit_scale=True, leave=False)


def _watched() -> bool:
    """Whether standard error is a terminal or a notebook."""
    stream = sys.stderr
    return stream is not None and (type(stream).__module__.startswith("ipykernel") or stream.isatty())
