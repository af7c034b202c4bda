"""From the graph of a density of several variables to its proven boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds.validity import Condition, open_conditions
from hatbox.envelope.boxes import validity
from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.envelope.boxes.frames import Frame
from hatbox.envelope.boxes.landscape import Boxes, is_speck
from hatbox.envelope.boxes.search import best_partition
from hatbox.envelope.boxes.table import BoxTable, tabulate_boxes
from hatbox.envelope.envelope import MOST_OMITTED, Omitted
from hatbox.envelope.refinement import log_sum
from hatbox.errors import EnvelopeError, HatboxError, UnprovableError
from hatbox.graph import operations as op
from hatbox.graph.nodes import Node
from hatbox.graph.program import Ranges
from hatbox.graph.rewriting import simplify

_MOST_SUSPECTS = 1000


class BoxEnvelope(NamedTuple):
    """Masses are logarithms, in the user's coordinates."""

    frame: Frame
    table: BoxTable
    log_hat: float
    log_squeezed: float
    #: The hat's mass beyond the float range, and whether that is a proven bound.
    log_beyond: float
    proven_beyond: bool
    #: The edges of the boxes that are left out around poles.
    specks: Floats
    #: The box with the heaviest hat, in words.
    heaviest: str


def guard(root: Node, variables: Sequence[Node], limits: Floats, *, is_log: bool) -> tuple[Chart, list[Condition]]:
    """Refuse an invalid density. Return its chart, and the conditions that the search could not settle."""
    root = simplify(root)
    conditions = open_conditions(root, Ranges.over(variables, limits.T), is_log=is_log)
    unsettled = [each for each in conditions if not validity.check(each, variables, limits)]
    for condition in unsettled:
        # Whatever failure the search may have missed gets no draws.
        root = op.where(op.at_least(condition.slack, 0.0), root, -np.inf if is_log else 0.0)
    return Chart.plain(root, variables, limits, is_log=is_log), unsettled


def prove_boxes(chart: Chart) -> BoxEnvelope:
    """Refine boxes and make a table of them, or refuse them if they leave the density unbounded."""
    trial = best_partition(chart)
    frame, boxes = trial.frame, trial.partition.boxes
    if boxes.log_mass.max() == -np.inf:
        raise HatboxError("The density is zero everywhere on its domain. Check the formula and the domain.")
    drawn = boxes.is_drawn
    log_hat, log_beyond = log_sum(boxes.log_mass[drawn]), log_sum(boxes.log_beyond)
    log_beyond = np.logaddexp(log_beyond, frame.chart.log_outside - frame.log_volume)
    if (boxes.peak == np.inf).any():
        # The point of a speck may miss its mass. The boxes around it do not, so they count as well.
        log_beyond = np.logaddexp(log_beyond, log_sum(boxes.log_mass[is_speck(boxes.edges, 32.0)]))
    bounded = boxes.log_mass.max() < np.inf and log_beyond < log_hat + np.log(MOST_OMITTED)
    if not bounded or trial.partition.waste > 0.999:
        _refuse_infinite(frame, boxes)
        _refuse_divergence(frame, boxes)
    if not bounded:
        raise UnprovableError(
            f"No finite bound was found for the density's mass near "
            f"{_place(frame, boxes, int(np.argmax(boxes.log_priority)))}, with {boxes.size} boxes. It may not be "
            "integrable there, have a pole along a curve, or have terms that cancel. Give the domain finite ends, "
            "move the pole to an end by a change of variables, or rewrite the formula."
        )
    table = tabulate_boxes(boxes, frame.placement, frame.chart.limits)
    hat, squeezed, beyond = (each + frame.log_volume for each in (log_hat, trial.partition.log_squeezed, log_beyond))
    proven = not (frame.chart.is_stretched or (~drawn & (boxes.peak > -np.inf)).any())
    specks, heaviest = boxes.edges[..., boxes.peak == np.inf], _place(frame, boxes, int(np.argmax(boxes.log_mass)))
    return BoxEnvelope(frame, table, hat, squeezed, beyond, proven, specks, heaviest)


def omitted(envelope: BoxEnvelope, log_estimate: float) -> Omitted:
    """The share of the mass beyond the float range, given an estimate of the whole."""
    proven = envelope.proven_beyond and envelope.log_beyond <= envelope.log_squeezed + np.log(MOST_OMITTED)
    log_mass = envelope.log_squeezed if proven else log_estimate
    fraction = float(np.exp(envelope.log_beyond - log_mass)) if envelope.log_beyond > -np.inf else 0.0
    if fraction > MOST_OMITTED:
        raise EnvelopeError(
            f"As much as {fraction:.2g} of the mass may lie beyond the range of float64, and the limit is "
            f"{MOST_OMITTED:g}. Give the domain finite ends."
        )
    return Omitted(fraction, bool(proven))


def _place(frame: Frame, boxes: Boxes, index: int) -> str:
    return validity.describe(frame.position(boxes.point[:, index]), digits=6)


def _refuse_infinite(frame: Frame, boxes: Boxes) -> None:
    suspects = np.flatnonzero(boxes.value == np.inf)[:_MOST_SUSPECTS]
    if suspects.size and (infinite := frame.enclose(boxes.edges[..., suspects])[0] == np.inf).any():
        place = _place(frame, boxes, int(suspects[infinite][0]))
        raise HatboxError(f"The density is +inf around {place}. Correct the formula or narrow the domain.")


def _refuse_divergence(frame: Frame, boxes: Boxes) -> None:
    """Tell a density that is at fault from bounds that are, by its values in the boxes that reach out of the floats."""
    volumes = np.log(np.fmin(boxes.edges[1] - boxes.edges[0], np.abs(boxes.point).max(axis=0) + 1)).sum(axis=0)
    # An infinite box that begins nearby has its point among the mass, which says nothing of the far field.
    is_remote = (np.abs(boxes.point).max(axis=0) > 100) | (boxes.edges[1] - boxes.edges[0] < 1e-13).all(axis=0)
    outer = (boxes.log_beyond >= boxes.log_mass) & (boxes.log_mass > -np.inf) & is_remote
    suspects = np.flatnonzero(outer)[np.argsort(-boxes.log_mass[outer], kind="stable")[:_MOST_SUSPECTS]]
    if not suspects.size:
        return
    guesses = frame.enclose(np.array([boxes.point[:, suspects]] * 2))[0] + volumes[suspects]
    within = log_sum(np.nan_to_num(boxes.value + volumes, nan=-np.inf, posinf=-np.inf)[~outer])
    if guesses.max() > within + np.log(MOST_OMITTED):
        raise HatboxError(
            f"The density does not appear to be integrable: it still has mass towards "
            f"{_place(frame, boxes, int(suspects[np.argmax(guesses)]))}, so its integral diverges, or more than "
            f"{MOST_OMITTED:g} of it lies beyond the range of float64. Check the formula, or truncate the domain."
        )
