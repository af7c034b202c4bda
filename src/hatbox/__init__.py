"""Exact, independent draws from a density, under an envelope that is proven rather than guessed."""

from hatbox.errors import EnvelopeError, HatboxError, UnprovableError

__all__ = ["EnvelopeError", "HatboxError", "UnprovableError"]
