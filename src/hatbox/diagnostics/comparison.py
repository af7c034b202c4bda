"""Every method on one density, side by side."""

import html
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hatbox.diagnostics.checks import autocorrelations
from hatbox.distribution import Distribution
from hatbox.domain import Domain
from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.errors import HatboxError
from hatbox.methods.chains import Chains
from hatbox.methods.importance import Weighted, importance
from hatbox.methods.inputs.targets import brings_domain, density_of
from hatbox.methods.inversion import TOLERANCE, Inversion
from hatbox.methods.metropolis import metropolis
from hatbox.methods.ratio_of_uniforms import RatioOfUniforms
from hatbox.methods.rejection import Rejection
from hatbox.methods.ziggurat import Ziggurat
from hatbox.sampler import Sampler

_SECONDS = 0.25  # after which a slow sampler makes do with fewer draws
_MOST_DRAWS = 10**7
_HEADINGS = "method", "set-up (ms)", "acceptance", "evaluations/draw", "effective draws/s", "lag-1", "guarantee"


class Row(NamedTuple):
    """What one method achieved. A figure that it does not have is NaN, and `reason` says why a method was refused."""

    setup_seconds: float = math.nan
    acceptance: float = math.nan
    evaluations_per_draw: float = math.nan
    effective_draws_per_second: float = math.nan
    #: Of the ranks of neighbouring draws, in the worst coordinate.
    autocorrelation: float = math.nan
    guarantee: str = ""
    reason: str = ""

    def cells(self) -> list[str]:
        figures = self.setup_seconds * 1e3, *self[1:5]
        specs = ",.0f", ".4g", ".3g", ",.0f", "+.3f"
        texts = ["-" if math.isnan(each) else format(each, spec) for each, spec in zip(figures, specs, strict=True)]
        return [*texts, self.guarantee]


class Comparison(Mapping[str, Row]):
    """A `Row` for each method, by name. It prints as a table, and shows as one in a notebook."""

    def __init__(self, title: str, rows: dict[str, Row]) -> None:
        self.title, self._rows = title, rows

    def __getitem__(self, method: str) -> Row:
        return self._rows[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        table = [list(_HEADINGS), *([name, *row.cells()] for name, row in self.items())]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [self.title]
        for (name, *figures, guarantee), reason in zip(
            table, ["", *(row.reason for row in self.values())], strict=True
        ):
            rest = [f"does not apply: {reason}"] if reason else [*map(str.rjust, figures, widths[1:]), guarantee]
            lines.append("  ".join([name.ljust(widths[0]), *rest]))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        lines = [f"<caption>{html.escape(self.title)}</caption>", f"<tr>{_tagged('th', list(_HEADINGS))}</tr>"]
        for name, row in self.items():
            refused = f'<td colspan="6" style="text-align: left">does not apply: {html.escape(row.reason)}</td>'
            lines.append(f"<tr>{_tagged('th', [name])}{refused if row.reason else _tagged('td', row.cells())}</tr>")
        return "\n".join(["<table>", *lines, "</table>"])


def _tagged(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def compare(
    f: Any,
    domain: Any = None,
    *,
    log: bool = False,
    discrete: bool = False,
    proposal: Any = None,
    M: float | None = None,
    allow_estimate: bool = False,
    n: float = 100_000,
    rng: Seed = None,
) -> Comparison:
    """Run every method on a density, on one thread, for up to n draws each.

    `proposal` and `M` go to `Rejection`, and the proposal to `importance` too. The default is uniform on each finite
    side of the domain, and on the others a heavy-tailed law at the density's own location and scale. The other
    arguments are as for `Sampler`. The times of `metropolis` and `importance` include their set-up and burn-in.
    """
    n, seed = request.whole(n, "n", 100), key_from(rng) % 2**64
    if n > _MOST_DRAWS:
        raise HatboxError(f"n={n} is above the limit of {_MOST_DRAWS} draws for a comparison. Ask for fewer.")
    if isinstance(f, Distribution):
        raise HatboxError("A comparison builds each sampler anew. Give it the density, not a sampler of it.")
    density = density_of(f, domain, log=log, discrete=discrete)
    sides, domain = density.domain, domain if brings_domain(f) else density.domain
    sampler = partial(Sampler, f, domain, log=log, discrete=sides.discrete, allow_estimate=allow_estimate)
    origin = "the given proposal"
    if proposal is None:
        proposal, origin = _default_proposal(sides, sampler), "a default proposal"

    runs = {
        "Sampler": partial(_exact, sampler),
        "Rejection": partial(_exact, partial(Rejection, f, proposal, M, log=log, domain=domain)),
        "RatioOfUniforms": partial(_exact, partial(RatioOfUniforms, f, domain, log=log)),
        "Ziggurat": partial(_exact, partial(Ziggurat, f, domain, log=log)),
        "Inversion": partial(_inversion, partial(Inversion, f, domain, log=log, allow_estimate=allow_estimate)),
        "metropolis": partial(_metropolis, partial(metropolis, f, domain, log=log)),
        "importance": partial(_importance, partial(importance, f, proposal, log=log, domain=domain)),
    }
    rows = {}
    for name, run in runs.items():
        try:
            rows[name] = run(n, seed)
        except HatboxError as error:
            rows[name] = Row(reason=str(error))
    if all(row.reason for row in rows.values()):
        raise HatboxError(rows["Sampler"].reason)
    kind = "the integers of " * sides.discrete
    return Comparison(f"{density.name} on {kind}{sides}, with {origin} for Rejection and importance", rows)


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """Quick work is timed a second time, since the first may have gone on loading compiled code."""
    times: list[float] = []
    while not times or (len(times) == 1 and times[0] < 10 * _SECONDS):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return result, min(times)


def _exact(build: Callable[[], Distribution], n: int, seed: int) -> Row:
    sampler, setup = _timed(build)
    run = sampler.measure(3, rng=seed)
    while run.draws < n and run.seconds < _SECONDS / 2:
        run = sampler.measure(min(run.draws * min(_SECONDS / run.seconds, 30) // 1, n), rng=seed)
    lag = _lag_one(sampler.sample(run.draws, rng=seed))
    run = min(run, sampler.measure(run.draws, rng=seed), key=lambda each: each.seconds)
    return Row(setup, run.acceptance, run.evaluations / run.draws, run.draws / run.seconds, lag, sampler.guarantee)


def _inversion(build: Callable[[], Inversion], n: int, seed: int) -> Row:
    return _exact(build, n, seed)._replace(guarantee=f"approximate: error in u <= {TOLERANCE:g}")


def _metropolis(walk: Callable[..., Chains], n: int, seed: int) -> Row:
    run, seconds = _timed(partial(walk, n, rng=seed))
    verdict = f"none: correlated, R-hat {run.r_hat:.2f}"
    return Row(
        math.nan, run.acceptance, run.evaluations / n, run.effective_size / seconds, _lag_one(run.draws), verdict
    )


def _importance(weigh: Callable[..., Weighted], n: int, seed: int) -> Row:
    run, seconds = _timed(partial(weigh, n, rng=seed))
    speed = run.effective_size / seconds
    return Row(math.nan, math.nan, run.evaluations / n, speed, _lag_one(run.draws), "none: weighted")


def _lag_one(draws: NDArray[Any]) -> float:
    from scipy.stats import rankdata

    with np.errstate(invalid="ignore"):
        (lags,) = autocorrelations(rankdata(draws.reshape(len(draws), -1).T, axis=1), [1])
    return float(lags[np.argmax(np.abs(lags))])


def _default_proposal(domain: Domain, build: Callable[[], Distribution]) -> Any:
    from scipy import stats

    centres, spreads = np.clip(0.0, *np.array(domain.sides, float).T), np.ones(domain.dimension)
    if np.isinf(domain.sides).any():
        with suppress(HatboxError):
            low, centres, high = np.quantile(build().sample(1000, rng=0).reshape(1000, -1), [0.2, 0.5, 0.8], axis=0)
            spreads = np.maximum((high - low) / 2, domain.discrete)
    parts: list[Any] = []
    for (low, high), centre, spread in zip(domain.sides, centres.tolist(), spreads.tolist(), strict=True):
        if math.isfinite(high - low):
            parts.append(stats.randint(low, high + 1) if domain.discrete else stats.uniform(low, high - low))
        elif domain.discrete:
            parts.append(Sampler(partial(_discrete_cauchy, centre, spread), (low, high), discrete=True))
        else:
            parts.append(stats.cauchy(centre, spread))
    return parts if domain.event_shape else parts[0]


def _discrete_cauchy(centre: float, spread: float, k: Any) -> Any:
    return 1 / (1 + ((k - centre) / spread) ** 2)
