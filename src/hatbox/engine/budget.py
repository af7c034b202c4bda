"""When a rejection loop gives up."""

from hatbox.errors import EnvelopeError

MAX_ATTEMPTS = 20_000
TOO_LOOSE = (
    f"No proposal was accepted in {MAX_ATTEMPTS} attempts at a draw, so the hat is far above the density. "
    "Narrow the domain to where the mass lies."
)


def check_budget(rejected: int, accepted: int) -> None:
    """Give up on a batch as a whole, long before each of its draws has used all its attempts."""
    if rejected > MAX_ATTEMPTS * (accepted + 100):
        raise EnvelopeError(TOO_LOOSE)
