"""The ``hatbox`` command."""

from hatbox.cli.commands import main

__all__ = ["main"]
