"""Why a proposal or a constant M will not do, in words."""

import math
from typing import Any

import numpy as np

from hatbox.domain import Domain
from hatbox.errors import EnvelopeError, UnprovableError

#: Below this rate of acceptance, a single draw would take about a second or more.
LEAST_ACCEPTANCE = 1e-7
COME_CLOSER = "Choose a proposal that is closer to the target, or use Sampler, which builds its own."
_MOST_SHOWN = 12
_FAR = 1e300


def unprovable(error: UnprovableError, remedy: str) -> UnprovableError:
    """With another remedy than its last sentence, if that offers `allow_estimate`, which these methods do not take."""
    reason, offered, _ = str(error).partition("allow_estimate")
    return UnprovableError(f"{(reason.rpartition('. ')[0] if offered else reason).rstrip('.')}. {remedy}")


def missed(point: Any, support: Domain) -> EnvelopeError:
    return EnvelopeError(
        f"The proposal misses part of the target's support: the target is positive at x = {place(point)}, where the "
        f"proposal, on {support}, never draws. Choose a wider proposal, or pass domain= to truncate on purpose."
    )


def too_small(log_m: float, point: Any, log_ratio: float, advice: str) -> EnvelopeError:
    return EnvelopeError(
        f"M = {in_digits(log_m, 10)} is too small: at x = {place(point)} the target is {in_digits(log_ratio, 10)} "
        f"times the proposal, so the draws would be biased. {advice}"
    )


def unbounded(point: Any) -> EnvelopeError:
    if np.abs(point).max() > _FAR:
        return light_tails(point)
    return EnvelopeError(
        f"No M will do: the proposal misses part of the target's support, or is too light, at x = {place(point)}, "
        "where the ratio of target to proposal is unbounded. Choose a proposal with more mass there, or pass domain=."
    )


def light_tails(point: Any) -> EnvelopeError:
    point = np.where(np.abs(point) > _FAR, np.copysign(np.inf, point), point)
    return EnvelopeError(
        "The proposal's tails are too light: the ratio of target to proposal grows beyond any usable M towards "
        f"x = {place(point)}. Choose a proposal with heavier tails, or pass domain= to truncate on purpose."
    )


def usable_acceptance(log_acceptance: float, remedy: str = COME_CLOSER) -> float:
    """A rate of acceptance, from its logarithm. Refuse one that is hopeless."""
    if log_acceptance < math.log(LEAST_ACCEPTANCE):
        raise EnvelopeError(
            f"The acceptance rate is about {in_digits(log_acceptance, 2)}, and the limit is {LEAST_ACCEPTANCE:g}: "
            f"drawing would take too long. {remedy}"
        )
    return math.exp(min(log_acceptance, 0.0))


def place(point: Any) -> str:
    texts = [f"{each:.10g}" for each in np.ravel(point)]
    texts[_MOST_SHOWN:] = ["..."] if texts[_MOST_SHOWN:] else []
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def in_digits(log_value: float, digits: int = 6) -> str:
    """A number that may be beyond floats, from its logarithm."""
    return f"{math.exp(log_value):.{digits}g}" if abs(log_value) < 700 else f"exp({log_value:.10g})"
