"""Exact, independent draws from a density, under an envelope that is proven rather than guessed."""

from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.sampler import Sampler, sample

__all__ = ["EnvelopeError", "HatboxError", "Sampler", "UnprovableError", "sample"]
