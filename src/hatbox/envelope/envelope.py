"""A finished 1-D envelope: its bands, and the test of proposals that fall between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds.ends import Remainder
from hatbox.envelope.bands import Bands
from hatbox.envelope.refinement import GUESS, HAT, SQUEEZE, Cells, log_sum
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError

#: The largest share of the mass that may lie beyond the range of the output type.
MOST_OMITTED = 1e-9
LEAST_ACCEPTANCE = 1e-3
# Covers the rounding of exponentials, of sums of masses, and of the lines between the ends of a band.
_SLACK = 1e-12
# The bands' total mass. A height then fits in a float for any width from the sliver to the whole line.
_LOG_MASS = 40 * np.log(2.0)
_LOG_TALLEST = 690.0


class Omitted(NamedTuple):
    """The share of the mass that lies beyond the range of the output type, and is never drawn."""

    fraction: float
    #: Whether `fraction` is a proven upper bound, rather than an estimate.
    proven: bool


class Target(Protocol):
    """A density in the coordinates of its charts."""

    #: The rough time of one evaluation, in nanoseconds.
    cost: float

    def log_density(self, chart: Ints, t: Floats) -> Floats: ...

    def reaches(self, bands: Bands, cell: Ints, t: Floats, log_height: Floats) -> Bools:
        """Whether the log-density is at least so high."""


@dataclass(frozen=True)
class Envelope:
    bands: Bands
    target: Target
    guarantee: Literal["proven", "estimated"]
    log_normalizer: tuple[float, float]
    omitted: Omitted

    def log_density(self, x: Floats) -> Floats:
        """The unnormalised log-density at points of the domain."""
        return self.target.log_density(np.zeros(len(x), np.int64), x)

    def accept(self, cell: Ints, t: Floats, height: Floats) -> Bools:
        with np.errstate(all="ignore"):
            return self.target.reaches(self.bands, cell, t, np.log(height) + self.bands.log_scale)


def finish(
    cells: Cells,
    charts: Sequence[tuple[float, float]],
    remainders: Sequence[Remainder],
    target: Target,
    guarantee: Literal["proven", "estimated"],
    discrete: bool,
) -> Envelope:
    """Make an envelope of refined cells, given each chart's origin and direction, or refuse one that will not do."""
    least, guess, most = (cells.log_total(row) for row in (SQUEEZE, GUESS, HAT))
    if guess == -np.inf:
        raise HatboxError(
            f"The density {'is' if most == -np.inf else 'appears to be'} zero everywhere on its domain. "
            "Check the formula and the domain."
        )
    # Where the squeeze is poor, only the guess gives a useful figure.
    squeezed, proven = least > guess - 5, guarantee == "proven" and all(each.proven for each in remainders)
    fraction = omitted_share(remainders, least if squeezed else guess, discrete)
    omitted = Omitted(fraction, proven and (squeezed or fraction == 0))
    origin, direction = np.array(charts).T
    if guess - most < np.log(LEAST_ACCEPTANCE):
        worst = int(np.argmax(cells.log_masses[HAT]))
        low, high = cells.edges[:, worst] + origin[cells.chart[worst]]
        raise EnvelopeError(
            f"No usable envelope was found with {cells.size} cells: about {np.exp(guess - most):.1g} of the proposals "
            f"would be accepted, and the bound is loosest from x = {low:.6g} to {high:.6g}. "
            "Narrow the domain, or rewrite the formula so that its terms do not cancel there."
        )
    cells = cells.take(cells.log_masses[HAT] > -np.inf).in_order()
    log_scale = max(most - _LOG_MASS, cells.hat.max() - _LOG_TALLEST)
    hat, squeeze = np.exp(cells.hat - log_scale) * (1 + _SLACK), np.exp(cells.squeeze - log_scale) * (1 - _SLACK)
    left, right = cells.edges
    bands = Bands(left, right, hat, np.minimum(squeeze, hat), cells.chart, origin, direction, log_scale, discrete)
    rounding = _SLACK * (1 + 1e-3 * abs(most))
    log_normalizer = least - rounding, most + float(np.log1p(fraction)) + rounding
    return Envelope(bands, target, guarantee, log_normalizer, omitted)


def omitted_share(remainders: Sequence[Remainder], log_mass: float, discrete: bool) -> float:
    """The remainders as a share of a mass. Refuse the density if that is too large."""
    beyond = log_sum(np.array([each.log_mass for each in remainders]))
    share = float(np.exp(min(beyond - log_mass, 0.0))) if beyond > -np.inf else 0.0
    if not share > MOST_OMITTED:
        return share
    worst = max(remainders)
    where = f"of the mass lies beyond the range of {'int64' if discrete else 'float64'} towards {worst.place}"
    if worst.proven:
        raise HatboxError(
            f"Up to {share:.2g} {where}, and the limit is {MOST_OMITTED:g}: the density is only just integrable. "
            "Truncate the domain, or sample log(x)."
        )
    raise UnprovableError(
        f"{'Most' if share > 0.5 else f'Some {share:.2g}'} {where}, by estimate, and the limit is {MOST_OMITTED:g}. "
        "Either the density is not integrable, or only just, or its terms cancel out there. Truncate the domain."
    )
