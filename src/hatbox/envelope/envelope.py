"""A finished 1-D envelope: its bands, and the test of proposals that fall between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from hatbox.arrays import Bools, Floats, Ints
from hatbox.bounds.ends import Remainder
from hatbox.envelope.bands import Bands
from hatbox.envelope.refinement import Cells, log_sum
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
    least, guess, most = (cells.log_total(row) for row in range(3))
    if guess == -np.inf:
        raise HatboxError(
            f"The density {'is' if most == -np.inf else 'appears to be'} zero everywhere on its domain. "
            "Check the formula and the domain."
        )
    beyond = log_sum(np.array([each.log_mass for each in remainders]))
    omitted = Omitted(
        float(np.exp(min(beyond - (least if least > guess - 1 else guess), 0.0))),
        all(each.proven for each in remainders),
    )
    if omitted.fraction > MOST_OMITTED:
        raise _out_of_range(max(remainders), omitted.fraction, discrete)
    origin, direction = np.array(charts).T
    if guess - most < np.log(LEAST_ACCEPTANCE):
        worst = int(np.argmax(cells.log_masses[2]))
        low, high = cells.edges[:, worst] + origin[cells.chart[worst]]
        raise EnvelopeError(
            f"No usable envelope was found with {cells.size} cells: about {np.exp(guess - most):.1g} of the proposals "
            f"would be accepted, and the bound is loosest from x = {low:.6g} to {high:.6g}. "
            "Narrow the domain, or rewrite the formula so that its terms do not cancel there."
        )
    cells = cells.take(cells.log_masses[2] > -np.inf).in_order()
    log_scale = max(most - _LOG_MASS, cells.hat.max() - _LOG_TALLEST)
    hat, squeeze = np.exp(cells.hat - log_scale) * (1 + _SLACK), np.exp(cells.squeeze - log_scale) * (1 - _SLACK)
    bands = Bands(*cells.edges, hat, np.minimum(squeeze, hat), cells.chart, origin, direction, log_scale, discrete)
    rounding = _SLACK * (1 + 1e-3 * abs(most))
    log_normalizer = least - rounding, float(np.logaddexp(most, beyond)) + rounding
    return Envelope(bands, target, guarantee, log_normalizer, omitted)


def _out_of_range(worst: Remainder, fraction: float, discrete: bool) -> HatboxError:
    beyond = f"beyond the range of {'int64' if discrete else 'float64'} towards {worst.place}"
    if worst.log_mass == np.inf:
        return UnprovableError(
            f"Nothing bounds the mass {beyond}: either the density is not integrable there, or its terms cancel. "
            "Truncate the domain, or rewrite the formula."
        )
    return HatboxError(
        f"{'Up to' if worst.proven else 'An estimated'} {fraction:.2g} of the mass lies {beyond}, and the limit is "
        f"{MOST_OMITTED:g}: the density is not integrable there, or only just. Truncate the domain, or sample log(x)."
    )
