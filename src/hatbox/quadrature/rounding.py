"""Two remedies for panels whose error is that of floats, which no splitting removes."""

import numpy as np

from hatbox.arrays import Floats
from hatbox.bounds import cells as cutting
from hatbox.bounds.charts import Chart
from hatbox.envelope.atlas import Atlas
from hatbox.envelope.refinement import log_sum
from hatbox.graph import operations as op
from hatbox.graph.nodes import CONSTANT, substitute, walk
from hatbox.graph.program import Program
from hatbox.intervals.rounding import EPSILON
from hatbox.quadrature import chebyshev
from hatbox.quadrature.panels import Integrand, Panels

_LOG_NOTICEABLE = np.log(2e-12)  # an error, as a share of the whole mass
_LOG_FAINT = np.log(1e-13)  # a mass whose rounding does not matter
_MOST_JUMPS, _PARTS = 64, 4096


def with_jumps_placed(integrand: Integrand, panels: Panels) -> Panels:
    """Weigh anew each panel that lies between neighbouring floats and holds a jump, in a coordinate of its own."""
    doubtful = panels.log_error > log_sum(panels.log_mass) + _LOG_NOTICEABLE
    jumps = np.flatnonzero(doubtful & ~cutting.divisible(panels.edges, False))
    if not isinstance(integrand.target, Atlas) or integrand.discrete or not 0 < len(jumps) <= _MOST_JUMPS:
        return panels
    log_mass, log_error = panels.log_mass.copy(), panels.log_error.copy()
    for i in jumps:
        chart, (left, right) = integrand.target.charts[panels.chart[i]], panels.edges[:, i].tolist()
        if not chart.direction:
            t = np.linspace(0, right - left, _PARTS + 1)
            (heights,) = _shifted(chart, left).enclose(np.array([t[:-1], t[1:]])[:, None])
            least, most = (log_sum(row) + np.log(t[1]) - integrand.bands.log_scale for row in heights)
            if (error := most + np.log(-np.expm1(least - most) / 2)) < log_error[i]:
                log_mass[i], log_error[i] = np.logaddexp(least, most) - np.log(2), error
    return panels._replace(log_mass=log_mass, log_error=log_error)


def _shifted(chart: Chart, origin: float) -> Chart:
    """The chart with its variable measured from `origin`. A difference from a nearby constant stays exact."""
    x = chart.variable
    shifts = {x: x + origin}
    for node in walk([chart.root]):
        if node.op is op.add and node.rows == 1:
            for term, other in node.args, node.args[::-1]:
                sign = 1.0 if term is x else -1.0 if term is -x else None
                if sign and other.op is CONSTANT and abs(level := sign * origin + other.payload) <= abs(origin) / 2:
                    shifts[node] = term + level
    return Chart(substitute(chart.root, shifts), x)


def steadied(integrand: Integrand, panels: Panels) -> tuple[Panels, float]:
    """Where the terms of a smooth log-density cancel, integrate its slope, whose terms are far smaller.

    That fixes the density up to a factor, which the noisy values supply. Return also the factor's relative error.
    """
    log_total = log_sum(panels.log_mass)
    heavy = np.flatnonzero(panels.log_mass > log_total + _LOG_FAINT)
    if log_sum(2 * panels.log_error[panels.noisy]) / 2 < log_total + _LOG_NOTICEABLE:
        return panels, 0.0
    run = panels.take(np.arange(heavy[0], heavy[-1] + 1))
    if (chart := _smooth_chart(integrand, run)) is None:
        return panels, 0.0

    t, width = integrand.nodes(run.edges), run.edges[1] - run.edges[0]
    rise, rise_errors = _integrated_slope(chart, run.edges, (t - run.edges[0]) / width)
    residuals = integrand.log_density(run.chart[0], t.ravel()).reshape(t.shape) - rise
    shares = np.exp(run.log_mass - log_total)
    level = residuals.mean(axis=0) @ shares / shares.sum()
    scatter = np.sqrt(((residuals - level) ** 2).mean(axis=0) @ shares)

    steady = integrand.through(run.edges, run.chart[0], t, rise + level)
    # An error in the rise across one panel tilts all the mass on one side of it. The slope's terms, about the square
    # root of the log-density's in size, may also be rounded alike everywhere.
    before = np.cumsum(shares)
    tilts = rise_errors * np.minimum(before, 1 - before + shares).clip(0) + np.sqrt(EPSILON * scatter * shares) / 8
    steady = steady._replace(
        log_error=np.logaddexp(steady.log_error, log_total + np.log(tilts)), noisy=run.noisy, log_unseen=run.log_unseen
    )
    if not log_sum(2 * steady.log_error) < log_sum(2 * run.log_error):
        return panels, 0.0
    outside = panels.take(np.arange(heavy[0])), panels.take(np.arange(heavy[-1] + 1, panels.size))
    return Panels.join([outside[0], steady, outside[1]]), float(np.exp(log_sum(2 * run.log_error) / 2 - log_total))


def _smooth_chart(integrand: Integrand, run: Panels) -> Chart | None:
    """The one linear chart in which these panels lie end to end, if there is one and the density cannot jump there."""
    if not isinstance(integrand.target, Atlas) or (run.chart != run.chart[0]).any():
        return None
    chart: Chart = integrand.target.charts[run.chart[0]]
    touching = run.edges[0, 1:] - run.edges[1, :-1] <= 2 * cutting.SLIVER
    if chart.direction or not touching.all() or not np.isfinite(chart.enclose(run.edges[:, None], 1)).all():
        return None
    return chart


def _integrated_slope(chart: Chart, edges: Floats, z: Floats) -> tuple[Floats, Floats]:
    """The rise of the chart's function from the first edge to the shares z of each panel, and each panel's error."""
    width, slope = edges[1] - edges[0], Program(chart.programs.up_to(1).roots[1:], [chart.variable])
    t = edges[0] + width * chebyshev.lobatto(chebyshev.TERMS)[:, None]
    series = chebyshev.interpolate(slope.values(t.ravel())[0].reshape(t.shape)) * width
    across = chebyshev.mean(series)
    return np.cumsum(across) - across + chebyshev.integral(series, z), np.abs(series[-2:]).sum(axis=0)
