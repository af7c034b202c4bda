"""Choosing a frame for a density, by refining a little in each and keeping the one with the lightest hat."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from hatbox.arrays import Floats
from hatbox.envelope.boxes.charts.chart import Chart
from hatbox.envelope.boxes.charts.confinement import confined
from hatbox.envelope.boxes.charts.poles import without_pole
from hatbox.envelope.boxes.charts.straightening import straightened
from hatbox.envelope.boxes.charts.stretching import stretched
from hatbox.envelope.boxes.frames import Frame
from hatbox.envelope.boxes.modes import laplace, rough_bell
from hatbox.envelope.boxes.partition import Partition
from hatbox.graph.program import Ranges
from hatbox.progress import Progress

MOST_BOXES = 300_000  # ever bounded in one frame, of which half remain; fewer beyond ten dimensions
MOST_WORK = 5 * 10**7  # boxes times the operations for one, unless that leaves fewer than _FEWEST_BOXES
#: Each whole line doubles the number of first boxes, and every frame but the plain one has only whole lines.
MOST_INFINITE_SIDES = 14
_FEWEST_BOXES = 1000
# The share of rejected proposals that is low enough, by dimension. Boxes cost ever more to buy less.
_GOALS = {1: 0.002, 2: 0.006, 3: 0.023, 4: 0.06, 5: 0.12, 6: 0.23}
_GOAL_BEYOND = 0.3
_FIRST_TRIAL = 1 / 64
# A hat within this distance of its squeeze, in the logarithm, rules out the frames that are as far behind it.
_PROMISING = 30.0


class Trial:
    """The refinement of one frame."""

    def __init__(self, frame: Frame) -> None:
        self.frame, model, d = frame, frame.model, len(frame.chart.variables)
        cost = model.cost + 3 * d
        self._enclosing_cost = cost / (cost + 100)
        self.budget = int(np.clip(MOST_WORK // cost, _FEWEST_BOXES, MOST_BOXES * min(1, 10 / d) ** 2))
        self.goal = _GOALS.get(d, _GOAL_BEYOND)
        overhead = int(np.clip(400 * (model.size + 20) // cost, 2, 256))
        self.partition = Partition(frame, *frame.cover(), overhead)

    @property
    def log_mass(self) -> float:
        """The hat's mass in the user's coordinates, raised for any doubt about the mass beyond the floats."""
        return max(self.partition.log_mass, self.partition.log_priority) + self.frame.log_volume

    @property
    def share(self) -> float:
        """How much of the budget is spent."""
        return (self.partition.spent + self._enclosing_cost * self.frame.enclosed) / self.budget

    @property
    def finished(self) -> bool:
        """A looser hat will do after much work."""
        waste, share = self.partition.waste, self.share
        return waste < self.goal or (waste < 0.05 and share > 0.05) or (waste < 0.15 and share > 0.25)

    def advance(self, share: float, report: Callable[[int], None]) -> None:
        self.partition.refine(lambda _: self.finished or self.share >= share, report)


def best_partition(chart: Chart) -> Trial:
    trials: list[Trial] = []
    with _Meter() as meter:
        for frame in _frames(chart, trials):
            trials.append(Trial(frame))
            trials[-1].advance(_FIRST_TRIAL, meter.add)
            if trials[-1].partition.waste < trials[-1].goal + 0.1 or frame.is_ideal():
                break
        share = _FIRST_TRIAL
        # While every hat is still far too high, their order says little.
        while (best := min(trials[::-1], key=lambda trial: trial.log_mass)).partition.waste > 0.98 and share < 1 / 8:
            share *= 3
            promising = best.partition.log_mass < best.partition.log_squeezed + _PROMISING
            for trial in [each for each in trials if not promising or each.log_mass < best.log_mass + _PROMISING]:
                trial.advance(share, meter.add)
        best.advance(1.0, meter.add)
    return best


class _Meter(Progress):
    def __init__(self) -> None:
        super().__init__(2 * MOST_BOXES, "boxes")
        self._done = 0

    def add(self, boxes: int) -> None:
        self._done += boxes
        self.update(self._done)


def _frames(chart: Chart, trials: list[Trial]) -> Iterator[Frame]:
    """Frames to try, the most promising first. The later ones draw on the `trials` so far."""
    if len(chart.variables) > MOST_INFINITE_SIDES:
        yield Frame(chart)
        return
    is_bounded = np.isfinite(chart.limits)
    far = stretched(chart) if is_bounded.any() else chart
    if straight := straightened(far):
        if found := _whitened(straight):
            yield found
        yield Frame(straight)
    # A scale on a half-line leaves the plain range unbounded, and its logarithm is the better coordinate.
    is_unbounded = Ranges.over(chart.variables, chart.limits.T)[chart.root][1].item() == np.inf
    if is_unbounded and (is_bounded.sum(axis=0) == 1).any():
        yield (found := _confined_frame(far))
        if not found.chart.is_confined:
            yield from _own_frames(chart, trials)
    else:
        yield from _own_frames(chart, trials)
        if is_bounded.any():
            # Confining is worth its cost only where the stretched chart may be the one way to a finite hat.
            has_hat = any(trial.log_mass < np.inf for trial in trials)
            yield (_whitened(far) or Frame(far)) if has_hat else _confined_frame(far)
    if smooth := without_pole(chart):
        yield Frame(smooth)


def _own_frames(chart: Chart, trials: list[Trial]) -> Iterator[Frame]:
    found = _whitened(chart)
    if found and np.isfinite(chart.limits).all() and not found.holds_bulk():
        found = None
    if found:
        yield found
    yield Frame(chart)
    boxes = trials[-1].partition.boxes
    best = int(np.argmax(np.nan_to_num(boxes.value, nan=-np.inf)))
    origin = np.zeros((len(chart.variables), 1))
    higher = not found or boxes.value[best] > found.expand(np.array([origin] * 2), origin).value[0] + 1
    if higher and (found := _whitened(chart, boxes.point[:, best])):
        yield found


def _confined_frame(chart: Chart) -> Frame:
    found = _whitened(chart)
    if not found and (rough := rough_bell(chart.root, chart.variables, chart.limits)) is not None:
        found = _whitened(chart, rough[:, -1]) or Frame(chart, rough)
    return Frame(confined(chart, found.placement), found.placement) if found else Frame(chart)


def _whitened(chart: Chart, hint: Floats | None = None) -> Frame | None:
    with suppress(np.linalg.LinAlgError):
        if (placement := laplace(chart.root, chart.variables, chart.limits, hint)) is not None:
            return Frame(chart, placement)
    return None
