"""The ways in which hatbox refuses."""


class HatboxError(ValueError):
    """Base of every refusal. The message gives the cause, the offending value and a remedy."""


class UnprovableError(HatboxError):
    """The density could not be traced or bounded, so there is no proven envelope."""


class EnvelopeError(HatboxError):
    """An envelope is violated, or too loose to draw under."""
