"""From the graph of a density of one variable to its proven envelope."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from hatbox.arrays import Bools
from hatbox.bounds import validity
from hatbox.bounds.ends import DivergenceError
from hatbox.bounds.peaks import expand_about
from hatbox.envelope import refusals, singularities
from hatbox.envelope.covering import Covering, cover
from hatbox.envelope.envelope import Envelope, finish, omitted_share
from hatbox.envelope.problem import Problem
from hatbox.envelope.refinement import GUESS, HAT, SQUEEZE, Cells
from hatbox.errors import HatboxError
from hatbox.graph import operations as op
from hatbox.graph.differences import sharpen_differences
from hatbox.graph.nodes import Node, walk
from hatbox.graph.periodic import bound_periodic, mark_gamma_poles
from hatbox.graph.program import Ranges
from hatbox.graph.rewriting import simplify
from hatbox.intervals import arithmetic as iv

MOST_SINGULAR_POINTS = 256
_MOST_RESTARTS = 8
_STEPS = (op.floor, op.positive, op.zero)
# A density that is unbounded only further out than this has a tail that overflows, not a pole.
_REMOTE = 1e9
# The search for negative values puts any that are this small, in the logarithm, down to underflow.
_LOG_FAINT = -500.0


@np.errstate(all="ignore")
def prove(root: Node, x: Node, low: float, high: float, *, is_log: bool = False, discrete: bool = False) -> Envelope:
    """Bound `root`, a density or log-density of `x`, on a domain. Refuse one that is invalid or cannot be bounded."""
    problem = Problem(bound_periodic(simplify(root)), x, low, high, is_log, discrete)
    conditions = _open_conditions(problem)
    unsettled = [each for each in conditions if not validity.check(each, x, *problem.reach, discrete)]
    root = sharpen_differences(problem.root, is_log=is_log)
    if discrete:
        root = mark_gamma_poles(root, x, low, high)
    for condition in unsettled:
        # Whatever failure the search may have missed gets no draws.
        root = op.where(op.at_least(condition.slack, 0.0), root, -np.inf if is_log else 0.0)
    envelope = _bound(replace(problem, root=root))

    # Search again, now that it is known where the mass lies and how much there is.
    if (log_mass := envelope.log_normalizer[1]) < _LOG_FAINT:
        signs = (each for each in conditions if each.culprit is None)
        unsettled += [each._replace(slack=each.slack * op.exp(-log_mass)) for each in signs]
    for condition in unsettled:
        validity.check(condition, x, *envelope.bands.bulk(), discrete)
    return envelope


def _open_conditions(problem: Problem) -> list[validity.Condition]:
    ranges = Ranges({problem.x: iv.span(problem.low, problem.high)})
    validity.refuse_indeterminate(problem.root, problem.x, ranges, *problem.reach, problem.discrete)
    conditions = validity.open_conditions(problem.root, ranges, is_log=problem.is_log)
    return [each._replace(slack=sharpen_differences(each.slack, is_log=False)) for each in conditions]


def _bound(problem: Problem) -> Envelope:
    covering, singular = _cover_singularities(problem)
    doubt = 0.0
    if (noisy := _noisy(problem, covering.cells)).any() and (remedy := _cover_peak(problem, covering, noisy)):
        covering, doubt = remedy
    elif noisy.any() or covering.cells.unbounded.any():
        _refuse(problem, covering, noisy, singular)
    atlas, cells, beyond = covering
    if problem.discrete:
        omitted_share(beyond, cells.log_total(HAT), discrete=True)  # the better explanation, if both apply
        refusals.refuse_coarse_integers(cells, atlas.charts[0])
    places = [(chart.origin, chart.direction) for chart in atlas.charts]
    envelope = finish(atlas.finished(cells), places, beyond, atlas, "proven", problem.discrete)
    low, high = envelope.log_normalizer
    return replace(envelope, log_normalizer=(low - doubt, high + doubt))


def _cover_singularities(problem: Problem) -> tuple[Covering, set[float]]:
    """Cover the domain, starting again with a local chart at each point that floats turn out too coarse for."""
    if problem.discrete:
        return cover(problem, problem.plain, ()), set()
    origins = singularities.obvious(problem.plain, *problem.reach)
    for _ in range(_MOST_RESTARTS):
        covering = atlas, cells, _ = cover(problem, problem.main_chart(origins), origins)
        found = singularities.snapped(singularities.found_in(cells, atlas.charts), problem.root) - origins
        if not found and (noisy := _noisy(problem, cells)).any():
            found = singularities.nearest_to(cells, noisy, atlas.charts, *problem.reach)
            found = singularities.snapped(found, problem.root) - origins
        origins |= found
        if not found or len(origins) > MOST_SINGULAR_POINTS:
            break
    return covering, origins


def _cover_peak(problem: Problem, failed: Covering, noisy: Bools) -> tuple[Covering, float] | None:
    """Try a series about the place that rounding swamps. Also return the doubt that this leaves in the whole mass."""
    if peak := expand_about(problem.plain, failed.atlas.position(failed.cells, failed.cells.heaviest(noisy))):
        covering = _, cells, _ = cover(problem, peak.chart, ())
        if cells.log_total(SQUEEZE) > cells.log_total(HAT) - 1 and not _noisy(problem, cells).any():
            return covering, peak.doubt
    return None


def _noisy(problem: Problem, cells: Cells) -> Bools:
    noisy = cells.noisy()
    if problem.discrete and noisy.any() and any(node.op in _STEPS for node in walk([problem.root])):
        # At a single integer this is a step that rounding leaves undecided, and floats decide it.
        several = cells.edges[1] - cells.edges[0] > 1
        return cells._replace(noise=np.where(several, cells.noise, 0)).noisy()
    return noisy


def _refuse(problem: Problem, covering: Covering, noisy: Bools, singular: set[float]) -> NoReturn:
    """Explain cells that are unbounded or noisy. A divergent integral often has such cells, so it comes first."""
    atlas, cells, beyond = covering
    overflows = cells.unbounded.any() and np.abs(cells.edges[:, cells.unbounded]).min() > _REMOTE
    omitted_share(beyond, cells.log_total(GUESS if overflows else HAT), problem.discrete)
    if len(singular) > MOST_SINGULAR_POINTS:
        _refuse_divergence_at(problem, min(singular - {0.0}, key=abs))
    if cells.unbounded.any():
        refusals.refuse_unbounded(cells, atlas, len(singular))
    refusals.refuse_noise(cells, noisy, atlas)


def _refuse_divergence_at(problem: Problem, pole: float) -> None:
    """Of more singular points than can be charted, look closely at one."""
    low, high = max(pole - abs(pole) / 100, problem.low), min(pole + abs(pole) / 100, problem.high)
    try:
        _cover_singularities(replace(problem, low=low, high=high))
    except DivergenceError:
        raise
    except HatboxError:
        return
