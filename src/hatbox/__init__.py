"""Exact, independent draws from a density, under an envelope that is proven rather than guessed."""

from hatbox import plotting
from hatbox.comparison import compare
from hatbox.diagnostics import goodness_of_fit
from hatbox.distribution import Distribution
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.family import Family
from hatbox.methods.importance import importance
from hatbox.methods.inversion import Inversion
from hatbox.methods.metropolis import metropolis
from hatbox.methods.ratio_of_uniforms import RatioOfUniforms
from hatbox.methods.rejection import Rejection
from hatbox.methods.ziggurat import Ziggurat
from hatbox.sampler import Sampler, sample
from hatbox.tabulated import read_table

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
