"""Splitting panels until they are accurate.

The cells of the envelope are the first panels, so no mode can be lost. Each stage then has a budget of its own, which
keeps a density that can never be fully resolved, such as sinc squared, from starving the other stages.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds import cells as cutting
from hatbox.envelope.refinement import log_sum
from hatbox.progress import Progress
from hatbox.quadrature.chebyshev import TERMS
from hatbox.quadrature.panels import Integrand, Panels

#: Tail probabilities keep their relative accuracy down to this size.
DEEPEST_TAIL = 1e-300
MOST_PANELS = 300_000  # for the main stage; the others get a part of that
_FEWEST_PANELS = 1200
_NANOSECONDS = 4e9  # of evaluations, by the rough cost of one, so that results do not depend on the machine's speed
_MOST_ROUNDS = 100

# What one panel may have, as a share of the whole.
_GAP = 1e-9
_ERROR = 1e-14
# Its error as a share of the tail beyond it. That also keeps its mass within 1000 times the tail's.
_TAIL_ERROR = 1e-11

#: From panels to the logarithms of each one's doubt and of what is allowed.
Judge = Callable[[Panels], tuple[Floats, Floats | float]]


def resolve(integrand: Integrand, deepest: float) -> Panels:
    """Panels, in order of x, that give the distribution function, and both its tails down to the `deepest`."""
    panels = integrand.first_panels()
    panels = _refine(integrand, panels, _judge_gaps, order=3, share=0.05)
    panels = _refine(integrand, panels, _judge_body, order=8, share=1.0)
    return _refine(integrand, panels, partial(_judge_tails, deepest), order=8, share=0.25)


def resolve_moment(integrand: Integrand, panels: Panels, centre: float, power: int) -> Panels:
    """Refine further where the weight ``|x - centre| ** power`` makes a light panel matter."""

    def judge(panels: Panels) -> tuple[Floats, float]:
        log_weight = power * np.log(np.abs(integrand.offsets(panels.chart, panels.edges, centre)).max(axis=0))
        return _doubt(panels) + log_weight, log_sum(panels.log_mass + log_weight) + np.log(_TAIL_ERROR / 10)

    return _refine(integrand, panels, judge, order=8, share=0.1)


def _judge_gaps(panels: Panels) -> tuple[Floats, float]:
    """A feature that the nodes miss has room for only a small part of the gap."""
    return panels.log_gap, log_sum(panels.log_mass) + np.log(_GAP)


def _judge_body(panels: Panels) -> tuple[Floats, float]:
    return np.where(panels.noisy, -np.inf, panels.log_error), log_sum(panels.log_mass) + np.log(_ERROR)


def _judge_tails(deepest: float, panels: Panels) -> tuple[Floats, Floats]:
    total = log_sum(panels.log_mass)
    masses = np.exp(panels.log_mass - total)
    below, above = np.append(0.0, np.cumsum(masses)[:-1]), np.append(np.cumsum(masses[::-1])[-2::-1], 0.0)
    tail = np.maximum(np.minimum(below, above), deepest)
    return _doubt(panels), total + np.minimum(np.log(tail) + np.log(_TAIL_ERROR), np.log(_ERROR))


def _doubt(panels: Panels) -> Floats:
    """The error, or the rounding of the mass, or the gap if the hat is far above what the nodes have seen."""
    error = np.maximum(np.where(panels.noisy, -np.inf, panels.log_error), panels.log_mass + np.log(_ERROR / 2))
    doubt: Floats = np.maximum(np.where(panels.log_gap > panels.log_mass + 1, panels.log_gap, -np.inf), error)
    return doubt


def _refine(integrand: Integrand, panels: Panels, judge: Judge, order: int, share: float) -> Panels:
    """Split the most doubtful panels first. Doubt is expected to shrink with this `order` of the width."""
    affordable = _NANOSECONDS / (TERMS * max(integrand.target.cost, 1.0))
    budget, spent = int(share * np.clip(affordable, _FEWEST_PANELS, MOST_PANELS)), 0
    with Progress(budget, "panels") as progress:
        for _ in range(_MOST_ROUNDS):
            doubt, allowed = judge(panels)
            excess = doubt - allowed
            chosen = np.flatnonzero((excess > 0) & cutting.divisible(panels.edges, integrand.discrete))
            if spent >= budget or not len(chosen):
                break
            chosen = chosen[np.argsort(-doubt[chosen], kind="stable")]
            pieces = np.clip(np.ceil(np.exp(excess[chosen] / order)), 2, 16).astype(np.int64)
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
