"""Splitting panels until they are accurate.

The cells of the envelope are the first panels, so no mode can be lost. The work has a budget, which a density that can
never be fully resolved, such as sinc squared, spends on its most doubtful panels.
"""

from collections.abc import Callable

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds import cells as cutting
from hatbox.envelope.refinement import log_sum
from hatbox.progress import Progress
from hatbox.quadrature.chebyshev import TERMS
from hatbox.quadrature.panels import Integrand, Panels

MOST_PANELS = 300_000  # for the distribution function; its far tails and each moment get a part of that
_FEWEST_PANELS = 1200
_NANOSECONDS = 4e9  # of evaluations, by the rough cost of one, so that results do not depend on the machine's speed
_MOST_ROUNDS = 100

_MOST_PIECES = 32
_ROUND_NANOSECONDS, _ROUND_PANELS = 1e6, 256  # what a round may as well do, since its overhead is as much
_ORDER = 8  # doubt is expected to shrink with this power of the width

# What one panel may have, as a share of the whole.
_UNSEEN = 1e-10
_ERROR = 1e-14
#: Its error as a share of the tail beyond it. That also keeps its mass within 1000 times the tail's.
TAIL_ERROR = 1e-11

#: From panels to the logarithms of each one's doubt and of what is allowed.
Judge = Callable[[Panels], tuple[Floats, Floats | float]]


def resolve(integrand: Integrand, panels: Panels, deepest: float, share: float = 1.0) -> Panels:
    """Panels that give the distribution function and its tails down to the `deepest`, on a share of the budget."""

    def judge(panels: Panels) -> tuple[Floats, Floats]:
        total = log_sum(panels.log_mass)
        masses = np.exp(panels.log_mass - total)
        below, above = np.append(0.0, np.cumsum(masses)[:-1]), np.append(np.cumsum(masses[::-1])[-2::-1], 0.0)
        tail = np.maximum(np.minimum(below, above), deepest)
        return _doubt(panels, total), total + np.minimum(np.log(tail) + np.log(TAIL_ERROR), np.log(_ERROR))

    return _refine(integrand, panels, judge, share)


def resolve_moment(integrand: Integrand, panels: Panels, centre: float, power: int) -> Panels:
    """Refine further where the weight ``|x - centre| ** power`` makes a light panel matter."""

    def judge(panels: Panels) -> tuple[Floats, float]:
        log_weight = power * np.log(np.abs(integrand.offsets(panels.chart, panels.edges, centre)).max(axis=0))
        doubt = _doubt(panels, log_sum(panels.log_mass)) + log_weight
        return doubt, log_sum(panels.log_mass + log_weight) + np.log(TAIL_ERROR / 10)

    return _refine(integrand, panels, judge, share=0.1)


def _doubt(panels: Panels, log_total: float) -> Floats:
    """The error, or the rounding of the mass, or what is unseen if that is much beside the panel or the whole."""
    error = np.maximum(np.where(panels.noisy, -np.inf, panels.log_error), panels.log_mass + np.log(_ERROR / 2))
    suspect = panels.log_unseen > np.minimum(panels.log_mass - 1, log_total + np.log(_UNSEEN))
    doubt: Floats = np.maximum(np.where(suspect, panels.log_unseen, -np.inf), error)
    return doubt


def _refine(integrand: Integrand, panels: Panels, judge: Judge, share: float) -> Panels:
    """Split the most doubtful panels first."""
    cost = TERMS * max(integrand.target.cost, 1.0)
    budget, spent = int(share * np.clip(_NANOSECONDS / cost, _FEWEST_PANELS, MOST_PANELS)), 0
    room = min(_ROUND_NANOSECONDS // cost, _ROUND_PANELS)
    with Progress(budget, "panels") as progress:
        for _ in range(_MOST_ROUNDS):
            doubt, allowed = judge(panels)
            excess = doubt - allowed
            chosen = np.flatnonzero((excess > 0) & cutting.divisible(panels.edges, integrand.discrete))
            if spent >= budget or not len(chosen):
                break
            chosen = chosen[np.argsort(-doubt[chosen], kind="stable")]
            pieces = np.clip(np.ceil(np.exp(excess[chosen] / _ORDER)), 2, _MOST_PIECES)
            # At a jump, doubt shrinks only as the width does. Spare room saves rounds there.
            pieces = np.maximum(pieces, np.minimum(4 * np.exp(excess[chosen]), room // len(chosen))).astype(np.int64)
            # Part of the budget at a time, since the pieces may deserve it more than the panels that wait.
            count = np.searchsorted(np.cumsum(pieces), max((budget - spent) // 3, budget // 20)) + 1
            chosen, pieces = chosen[:count], pieces[:count]
            edges, parent = cutting.split(panels.edges[:, chosen], pieces, integrand.discrete)
            children = integrand.fit(edges, panels.chart[chosen][parent])
            kept = np.delete(np.arange(panels.size + children.size), chosen)
            panels = Panels.join([panels, children])
            panels = integrand.in_order(panels, kept)
            progress.update(min(spent := spent + children.size, budget))
    return panels
