"""Exact, independent draws from a density, under an envelope that is proven rather than guessed."""

import importlib
from typing import TYPE_CHECKING

from hatbox.errors import EnvelopeError, HatboxError, UnprovableError

if TYPE_CHECKING:
    from hatbox import plotting
    from hatbox.diagnostics.audit import goodness_of_fit
    from hatbox.diagnostics.comparison import compare
    from hatbox.distribution import Distribution
    from hatbox.family import Family
    from hatbox.methods.importance import importance
    from hatbox.methods.inversion import Inversion
    from hatbox.methods.metropolis import metropolis
    from hatbox.methods.ratio_of_uniforms import RatioOfUniforms
    from hatbox.methods.rejection import Rejection
    from hatbox.methods.ziggurat import Ziggurat
    from hatbox.sampler import Sampler, sample
    from hatbox.tables.tabulated import read_table

__all__ = [
    "Distribution",
    "EnvelopeError",
    "Family",
    "HatboxError",
    "Inversion",
    "RatioOfUniforms",
    "Rejection",
    "Sampler",
    "UnprovableError",
    "Ziggurat",
    "compare",
    "goodness_of_fit",
    "importance",
    "metropolis",
    "plotting",
    "read_table",
    "sample",
]

# Each name is imported on first use, so that a short script pays only for what it needs.
_HOMES = {
    "Distribution": "distribution",
    "Family": "family",
    "Inversion": "methods.inversion",
    "RatioOfUniforms": "methods.ratio_of_uniforms",
    "Rejection": "methods.rejection",
    "Sampler": "sampler",
    "Ziggurat": "methods.ziggurat",
    "compare": "diagnostics.comparison",
    "goodness_of_fit": "diagnostics.audit",
    "importance": "methods.importance",
    "metropolis": "methods.metropolis",
    "plotting": "plotting",
    "read_table": "tables.tabulated",
    "sample": "sampler",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'hatbox' has no attribute {name!r}")
        module = importlib.import_module(f"hatbox.{_HOMES[name]}")
        return globals().setdefault(name, getattr(module, name, module))


def __dir__() -> list[str]:
    return __all__
