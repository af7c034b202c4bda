"""Classic rejection. Each check of draws has the false-alarm rate of tests/fit.py."""

import io
import math
import re
import struct
import threading

import numpy as np
import pytest
from fit import FALSE_ALARM, assert_fits, assert_fits_discrete, assert_share, failures
from scipy import stats

import hatbox as hb

INF = np.inf
UNIFORM, BETA = stats.uniform(), stats.beta(2, 5)


def beta(x):
    return 30 * x * (1 - x) ** 4


def opaque(x):
    return struct.unpack("d", struct.pack("d", x))[0]


def normal(x):
    return np.exp(-np.sum(x**2) / 2)


class Untraceable:
    """An exponential of mean 2."""

    def sample(self, n, rng):
        return rng.exponential(2, n)

    def logpdf(self, x):
        x = np.frombuffer(np.array(x, float).tobytes()).reshape(np.shape(x))
        return np.where(x >= 0, -x / 2 - math.log(2), -INF)


class Homemade:
    """A uniform on (0, 1) that does not state its support."""

    def rvs(self, size, random_state):
        return random_state.random(size)

    def pdf(self, x):
        return np.where((x >= 0) & (x <= 1), 1.0, 0.0)


SMALLEST = {
    "beta": (BETA, UNIFORM, 2.4576),
    "normal under Cauchy": (stats.norm(), stats.cauchy(), math.sqrt(2 * math.pi / math.e)),
    "normal under Laplace": (stats.norm(), stats.laplace(), math.sqrt(2 * math.e / math.pi)),
    "wider normal": (stats.norm(), stats.norm(0, 2), 2.0),
    "shared pole": (stats.gamma(0.5), stats.gamma(0.5, scale=2), math.sqrt(2)),
    "shared poles at both ends": (stats.beta(0.5, 1.5), stats.beta(0.5, 0.5), 2.0),
    "shared zeros": (BETA, stats.beta(2, 2), 5.0),
    "Student under Cauchy": (stats.t(3), stats.cauchy(), 3 * math.sqrt(3) / 4),
    "equal tails": (stats.cauchy(), stats.cauchy(1, 2), (3 + math.sqrt(5)) / 2),
    "reached only at infinity": (stats.cauchy(0, 3), stats.cauchy(), 3.0),
    "the same law, written otherwise": (stats.t(1), stats.cauchy(), 1.0),
    "ends that round": (stats.uniform(0.2, 0.6), stats.uniform(0.1, 0.7), 7 / 6),
    "far and narrow": (stats.norm(1e6, 1e-3), stats.cauchy(1e6, 1e-3), math.sqrt(2 * math.pi / math.e)),
}


@pytest.mark.parametrize("name", SMALLEST)
def test_the_smallest_constant_is_proven_and_the_draws_fit(name):
    target, proposal, smallest = SMALLEST[name]
    sampler = hb.Rejection(target, proposal)
    assert sampler.guarantee == "proven"
    assert smallest * (1 - 1e-12) <= sampler.M <= smallest * 1.001
    assert_fits(sampler.sample(100_000, rng=1), target.cdf)


@pytest.mark.parametrize(
    ("target", "proposal"),
    [
        (stats.poisson(4), stats.geom(0.2, loc=-1)),
        (stats.binom(10, 0.3), stats.randint(0, 11)),
        (stats.nbinom(30, 0.001), stats.geom(3e-5, loc=-1)),
    ],
)
def test_discrete(target, proposal):
    sampler, k = hb.Rejection(target, proposal), np.arange(min(target.support()[1], 10**5) + 1)
    assert pytest.approx(np.exp(target.logpmf(k) - proposal.logpmf(k)).max(), rel=1e-3) == sampler.M
    draws = sampler.sample(100_000, rng=2)
    assert draws.dtype == np.int64
    assert_fits_discrete(draws, target.cdf)


def test_every_kind_of_proposal():
    for proposal, smallest in [
        (stats.Uniform(a=0, b=1), 2.4576),
        (Homemade(), 2.4576),
        (hb.Sampler("1 - x", (0, 1)), 15 * 27 / 256),
        (hb.Rejection("1 - x", UNIFORM, domain=(0, 1)), 15 * 27 / 256),
    ]:
        sampler = hb.Rejection(beta, proposal)
        assert pytest.approx(smallest, rel=1e-3) == sampler.M
        assert_fits(sampler.sample(50_000, rng=3), BETA.cdf)
    weights = hb.Rejection(stats.binom(4, 0.5), hb.Sampler([1, 2, 3, 2, 1]))
    assert pytest.approx(9 / 8, rel=1e-3) == weights.M
    assert_fits_discrete(weights.sample(50_000, rng=3), stats.binom(4, 0.5).cdf)


def test_a_log_density_beyond_the_range_of_floats():
    sampler = hb.Rejection(lambda x: -x * x / 2 - 1e5, stats.cauchy(), log=True)
    assert sampler.log_M == pytest.approx(math.log(2 * math.pi) - 0.5 - 1e5, abs=1e-3)
    assert_fits(sampler.sample(50_000, rng=4), stats.norm.cdf)


def test_rates_that_cancel_only_to_within_rounding():
    assert pytest.approx(1 / 3, rel=1e-3) == hb.Rejection(lambda x: np.exp(-3 * x), stats.expon(scale=1 / 3)).M


def test_the_float_at_a_pole_gets_the_mass_that_rounds_to_it():
    draws = hb.Rejection(stats.beta(1, 0.1), stats.beta(1, 0.05)).sample(200_000, rng=5)
    assert_share(draws == 1, 2.0 ** (-54 * 0.1))


def test_a_needle_is_not_missed():
    needle = lambda x: 1 + 9 * np.exp(-(((x - 0.7) / 1e-9) ** 2))
    assert pytest.approx(10, rel=1e-3) == hb.Rejection(needle, UNIFORM, domain=(0, 1)).M


def test_a_peak_that_floats_barely_resolve_gets_no_false_constant():
    target, proposal = stats.norm(1e6, 2e-9), stats.cauchy(1e6, 2e-9)
    with pytest.raises(hb.HatboxError):
        hb.Rejection(target, proposal, M=1.0)


def test_too_small_a_constant_is_refused_with_a_witness_and_a_remedy():
    with pytest.raises(hb.EnvelopeError) as refusal:
        hb.Rejection(beta, UNIFORM, M=2.0)
    x, enough = map(float, re.search(r"x = (\S+) .* M = (\S+) would do", str(refusal.value)).groups())
    assert beta(x) > 2
    assert hb.Rejection(beta, UNIFORM, M=enough).guarantee == "proven"


def test_a_constant_is_verified_to_its_last_digits():
    sampler = hb.Rejection(beta, UNIFORM, M=2.4576)
    assert (sampler.M, sampler.guarantee) == (2.4576, "proven")
    with pytest.raises(hb.EnvelopeError, match="too small"):
        hb.Rejection(beta, UNIFORM, M=2.457599)


def test_the_fit_check_would_catch_that_constant():
    x, u = np.random.default_rng(6).random((2, 100_000))
    assert failures(BETA.cdf(x[2 * u < beta(x)]))


@pytest.mark.parametrize(
    ("target", "proposal", "reason"),
    [
        (stats.cauchy(), stats.norm(), "tails are too light"),
        (stats.norm(), stats.norm(0, 0.99), "tails are too light"),
        (stats.norm(), stats.norm(0.1, 1), "tails are too light"),
        (stats.t(2), stats.t(2.01), "tails are too light"),
        (stats.zipf(2), stats.geom(0.1), "tails are too light"),
        (stats.gamma(1.1), stats.expon(), "tails are too light"),
        (stats.nbinom(1.2, 0.3), stats.geom(0.3, loc=-1), "tails are too light"),
        ("abs(x)^0.2 * exp(-x^2/2)", stats.norm(), "tails are too light"),
        ("(x + y)^0.1 * exp(-x - y) * (x > 0) * (y > 0)", [stats.expon()] * 2, "tails are too light"),
        (lambda x: np.exp(-np.sqrt(np.sum(x * x))), [stats.norm()] * 5, "tails are too light"),
        (lambda x: np.sum(x * x) < 1, [stats.uniform(-1, 2)] * 25, "acceptance rate"),
        (hb.read_table(io.StringIO("0,1\n1,1\n3,1")), stats.uniform(0, 2), "misses part"),
        (stats.gamma(0.5), stats.expon(0, 2), "unbounded"),
        (stats.expon(), stats.gamma(1.01), "unbounded"),
        (UNIFORM, stats.beta(1, 1.1), "unbounded"),
        (UNIFORM, hb.Sampler(lambda x: 1.0 * (abs(x - 0.3) > 1e-6), (0, 1)), "misses part"),
        (stats.norm(), stats.uniform(-50, 100), "misses part"),
        (stats.poisson(3), stats.binom(40, 0.1), "misses part"),
        (normal, stats.expon(), "misses part"),
        (beta, stats.uniform(0, 0.5), "misses part"),
        (lambda x: 1.0 * (abs(x - 0.5) < 0.5) + (abs(x - 77.7) < 0.01), UNIFORM, "misses part"),
        (normal, [stats.uniform(-3, 6)] * 2, "misses part"),
        (lambda x, y: np.exp(-(x * x - 1.6 * x * y + y * y)), [stats.norm()] * 2, "tails are too light"),
        (stats.norm(0, 1e-9), stats.cauchy(), "acceptance rate"),
        (normal, [stats.norm(0, 3)] * 20, "acceptance rate"),
    ],
)
def test_an_unfit_proposal_is_refused_with_the_reason(target, proposal, reason):
    with pytest.raises(hb.EnvelopeError, match=reason):
        hb.Rejection(target, proposal)


@pytest.mark.parametrize(
    ("target", "proposal", "smallest"),
    [
        (stats.gamma(1.1), stats.expon(scale=1 + 1e-6), (1e5 / math.e) ** 0.1 / math.gamma(1.1)),
        ("x / (1 + x) * exp(-x)", stats.expon(), 1.0),
        ("exp(-(x - 1e6)^2 / 2) * expit(x - 1e6)", stats.norm(1e6, 1.001), None),
    ],
)
def test_a_ratio_that_levels_off_far_away_has_a_constant(target, proposal, smallest):
    sampler = hb.Rejection(target, proposal, domain=proposal.support())
    assert sampler.guarantee == "proven"
    assert smallest is None or pytest.approx(smallest, rel=2e-3) == sampler.M


@pytest.mark.parametrize("target", [stats.gamma(2.5), stats.gumbel_r(), stats.maxwell()])
def test_the_farthest_proposals_are_tested_like_the_rest(target):
    sampler = hb.Rejection(target, stats.cauchy(1, 2))
    x, log_heights, accepted = sampler.darts(200_000, rng=20)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(accepted, log_heights < target.logpdf(x))


def test_a_periodic_staircase_lives_on_the_proposal():
    sampler = hb.Rejection("floor(x) % 3", stats.uniform(0, 9))
    assert pytest.approx(18, rel=1e-3) == sampler.M
    assert_share(sampler.sample(20_000, rng=17) % 3 >= 2, 2 / 3)


def test_what_the_proof_leaves_out_is_counted():
    alone, sampler = hb.Sampler("1 + floor(x)", (0, 5)), hb.Rejection("1 + floor(x)", stats.uniform(0, 5))
    assert alone.omitted.fraction < sampler.omitted.fraction < 1e-12


def test_samplers_and_weights_as_targets():
    sampler = hb.Rejection(hb.Sampler("x*(1-x)^4", (0, 1)), UNIFORM)
    assert pytest.approx(2.4576, rel=1e-3) == sampler.M
    assert_fits(sampler.sample(20_000, rng=18), BETA.cdf)
    half = hb.Rejection(hb.Sampler(stats.norm()), stats.expon(), domain=(0, INF))
    assert_fits(half.sample(20_000, rng=18), stats.halfnorm.cdf)
    die = hb.Rejection([1, 2, 3], stats.randint(4, 7), domain=(4, 6))
    assert pytest.approx(9, rel=1e-3) == die.M
    assert_share(die.sample(20_000, rng=18) == 6, 1 / 2)


def test_many_tied_coordinates_need_no_boxes(monkeypatch):
    monkeypatch.setattr("hatbox.structure.boxes.plan_boxes", lambda *_, **__: pytest.fail("boxes were built"))
    ball = hb.Rejection(lambda x: np.sum(x * x) < 1, [stats.uniform(-1, 2)] * 7)
    assert ball.guarantee == "proven" and pytest.approx(2**7, rel=1e-3) == ball.M
    assert_fits(np.linalg.norm(ball.sample(10_000, rng=19), axis=1) ** 7, UNIFORM.cdf)


def test_a_domain_truncates_on_purpose():
    assert_fits(hb.Rejection(normal, stats.expon(), domain=(0, INF)).sample(50_000, rng=7), stats.halfnorm.cdf)
    tail = hb.Rejection(stats.norm(), stats.norm(2), domain=(2, INF))
    assert_fits(tail.sample(50_000, rng=7), stats.truncnorm(2, INF).cdf)
    with pytest.raises(hb.EnvelopeError, match="misses part"):
        hb.Rejection(lambda x: x * x, UNIFORM, domain=(0, 2))


def test_an_asserted_constant():
    for target, proposal, M, law in [
        (lambda x: beta(opaque(x)), UNIFORM, 2.5, BETA),
        (stats.gamma(2), Untraceable(), 1.5, stats.gamma(2)),
    ]:
        with pytest.raises(hb.UnprovableError, match="Pass M"):
            hb.Rejection(target, proposal)
        with pytest.raises(hb.EnvelopeError, match="too small"):
            hb.Rejection(target, proposal, 0.9 * M)
        sampler = hb.Rejection(target, proposal, M)
        assert sampler.guarantee == "asserted"
        assert_fits(sampler.sample(10_000, rng=8), law.cdf)
        run = sampler.measure(1000, rng=8)
        assert run.evaluations == run.proposals


def test_no_draws_follow_a_violation():
    height = [1.0]
    sampler = hb.Rejection(lambda x: height[0] + 0 * opaque(x), UNIFORM, 1.5, domain=(0, 1))
    assert len(sampler.sample(10, rng=9)) == 10
    for height[0] in 2.0, 1.0:
        with pytest.raises(hb.EnvelopeError, match="too small"):
            sampler.sample(10, rng=9)


def test_small_batches_of_a_black_box_repeat_no_work():
    calls = []
    sampler = hb.Rejection(lambda x: calls.append(None) or beta(opaque(x)), UNIFORM, 2.5)
    calls.clear()
    assert sum(map(len, sampler.batches(2000, size=10, rng=10))) == 2000
    assert len(calls) < 2 * 2.5 * 2000


def test_a_black_box_runs_on_the_calling_thread_and_any_chunks_give_the_same_draws():
    threads = set()
    sampler = hb.Rejection(lambda x: threads.add(threading.get_ident()) or beta(opaque(x)), UNIFORM, 2.5)
    draws = sampler.sample(4000, rng=21, workers=4)
    assert threads == {threading.get_ident()}
    ours, others = (sampler.batches(4000, size=size, rng=seed) for size, seed in [(37, 21), (37, 22)])
    np.testing.assert_array_equal(np.concatenate([batch for batch, _ in zip(ours, others, strict=True)]), draws)
    np.testing.assert_array_equal(np.concatenate(list(sampler.batches(4000, size=7, rng=21))), draws)


def test_trials_are_geometric_with_mean_m_over_z():
    sampler = hb.Rejection(lambda x: x * (1 - x) ** 4, UNIFORM, M=0.2)
    trials = sampler.trials(200_000, rng=11)
    assert_fits_discrete(trials, stats.geom(1 / 30 / 0.2).cdf)
    run = sampler.measure(200_000, rng=11)
    assert trials.sum() == run.proposals
    assert run.evaluations < 0.01 * run.proposals
    assert run.expected_acceptance[0] <= 1 / 6 <= run.expected_acceptance[1]


def test_trials_that_span_many_rounds():
    assert_fits_discrete(hb.Rejection(beta, UNIFORM, M=3e4).trials(400, rng=12), stats.geom(1 / 3e4).cdf)


def test_darts_are_accepted_exactly_under_the_density():
    sampler = hb.Rejection(normal, stats.cauchy())
    x, log_heights, accepted = sampler.darts(200_000, rng=13)
    np.testing.assert_array_equal(accepted, log_heights < -x * x / 2)
    np.testing.assert_allclose(sampler.log_hat(x), stats.cauchy.logpdf(x) + sampler.log_M, atol=1e-9)
    assert_fits(np.exp(log_heights - sampler.log_hat(x)), UNIFORM.cdf)


@pytest.mark.parametrize("d", [1, 3, 6])
def test_the_normal_in_a_box(d):
    sampler = hb.Rejection(normal, [stats.uniform(-2, 4)] * d, domain=[(-2, 2)] * d)
    assert pytest.approx(4**d, rel=1e-3) == sampler.M
    low, high = sampler.measure(20_000, rng=14).acceptance_interval(1 - FALSE_ALARM)
    assert low < (math.sqrt(math.pi / 2) * math.erf(math.sqrt(2)) / 2) ** d < high
    draws = sampler.sample(20_000, rng=14)
    assert draws.shape == (20_000, d)
    assert_fits(draws, stats.truncnorm(-2, 2).cdf)


@pytest.mark.parametrize("proposal", [[stats.norm(0, 2)] * 2, stats.multivariate_normal([0, 0], 4 * np.eye(2))])
def test_tied_coordinates(proposal):
    covariance = np.array([[1, 0.5], [0.5, 1]])
    sampler = hb.Rejection(stats.multivariate_normal([0, 0], covariance), proposal)
    assert 1 - 1e-12 <= sampler.M * math.sqrt(0.75) / 4 <= 1.001
    assert_fits(sampler.sample(30_000, rng=15) @ np.linalg.inv(np.linalg.cholesky(covariance)).T, stats.norm.cdf)


def test_tied_integers():
    f = lambda i, j: np.exp(-((i - j) ** 2) / 4)
    draws = hb.Rejection(f, [stats.randint(0, 6)] * 2, domain=[(0, 5)] * 2).sample(50_000, rng=16)
    upto = np.append(0, np.cumsum(f(*np.indices((6, 6)))))
    assert_fits_discrete(draws @ [6, 1], lambda k: upto[k + 1] / upto[-1])


class Unseeded(Homemade):
    def rvs(self, size, random_state):
        return np.random.default_rng().random(size)


class Mistaken(Untraceable):
    def sample(self, n, rng):
        return rng.exponential(1 / 2, n)


class Endless(Homemade):
    def pdf(self, x):
        return np.ones_like(x)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *[((beta, UNIFORM, M), "positive, finite") for M in (0, -1, INF, np.nan, "2", True)],
        ((beta, None), "does not give its density"),
        ((beta, []), "list of proposals"),
        ((beta, [UNIFORM, stats.poisson(1)]), "all continuous or all discrete"),
        ((beta, Unseeded()), "repeatable"),
        ((stats.gamma(2), Mistaken(), 1.5), "do not follow its own density"),
        ((normal, Endless(), 9.0), "total mass of 1"),
        ((stats.poisson(3), stats.norm()), "same kind"),
        ((lambda x: x - 0.5, UNIFORM), "negative"),
        ((lambda x: opaque(x) - 0.5, UNIFORM, 1.0), "negative"),
        ((beta, UNIFORM, 1e12), "acceptance rate"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(hb.HatboxError, match=cause):
        hb.Rejection(*arguments)


@pytest.mark.parametrize(
    "side", [(0.0779191396, 1.8800879725690003), *np.sort(np.random.default_rng(5).normal(size=(5, 2)))]
)
def test_hit_and_miss_is_proven_however_the_ends_of_the_box_round(side):
    low, high = side
    sampler = hb.Rejection("exp(-(x - y)^2) + 1", [stats.uniform(low, high - low)] * 2, domain=[side] * 2)
    assert (sampler.guarantee, sampler.M) == ("proven", pytest.approx(2 * (high - low) ** 2, rel=1e-3))


def test_a_callable_target_may_have_the_attributes_of_a_distribution():
    class Model:
        support = logpdf = None
        __call__ = staticmethod(beta)

    assert hb.Rejection(Model(), UNIFORM).support() == (0, 1)


@pytest.mark.parametrize("method", [hb.RatioOfUniforms, hb.Ziggurat])
def test_the_relatives_send_a_black_box_to_sampler(method):
    with pytest.raises(hb.UnprovableError, match=r"can be proven\. \w+ needs a proof; use Sampler with allow_estimate"):
        method(lambda x: beta(opaque(x)), (0, 1))
