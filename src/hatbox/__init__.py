"""Exact, independent draws from a density, under an envelope that is proven rather than guessed."""

from hatbox import plotting
from hatbox.diagnostics import goodness_of_fit
from hatbox.distribution import Distribution
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.family import Family
from hatbox.methods.inversion import Inversion
from hatbox.sampler import Sampler, sample
from hatbox.tabulated import read_table

__all__ = [
    "Distribution",
    "EnvelopeError",
    "Family",
    "HatboxError",
    "Inversion",
    "Sampler",
    "UnprovableError",
    "goodness_of_fit",
    "plotting",
    "read_table",
    "sample",
]
