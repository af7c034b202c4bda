"""What ``hatbox inspect`` says of a sampler."""

import decimal
import json
import math

from hatbox.distribution import Distribution
from hatbox.engine.measurement import Measurement


def as_json(sampler: Distribution, run: Measurement, setup_seconds: float) -> str:
    facts = {
        "sampler": repr(sampler),
        "guarantee": sampler.guarantee,
        "acceptance": run.acceptance,
        "evaluations_per_draw": run.evaluations / run.draws,
        "log_normalizer": [end if math.isfinite(end) else None for end in sampler.log_normalizer],
        "omitted_mass": sampler.omitted._asdict(),
        "setup_seconds": setup_seconds,
        "draws_per_second": run.draws / run.seconds,
    }
    return json.dumps(facts)


def as_text(sampler: Distribution, run: Measurement, setup_seconds: float) -> str:
    (low, high), (omitted, proven) = sampler.log_normalizer, sampler.omitted
    facts = {
        "sampler": repr(sampler)[1:-1],
        "guarantee": sampler.guarantee,
        "acceptance": f"{run.acceptance:.6g}, in {run.proposals:,} proposals",
        "evaluations per draw": f"{run.evaluations / run.draws:.3g}",
        "normalizer": f"{_exp(low, decimal.ROUND_FLOOR)} to {_exp(high, decimal.ROUND_CEILING)}",
        "log normalizer": f"{low!r} to {high!r}",
        "omitted mass": "none" if proven and not omitted else f"{'at most' if proven else 'about'} {omitted:.2g}",
        "setup seconds": f"{setup_seconds:.3g}, with the loading of compiled code",
        "draws per second": f"{run.draws / run.seconds:.3g}, on one thread",
    }
    return "\n".join(f"{name:22}{text}" for name, text in facts.items())


def _exp(log: float, rounding: str) -> str:
    """An exponential that may lie far outside the range of floats, rounded outwards."""
    wide = decimal.Context(prec=30, rounding=rounding, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
    value, wide.prec = wide.exp(decimal.Decimal(log)), 7
    return f"{wide.plus(value):g}"
