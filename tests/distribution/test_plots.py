import sys

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hatbox as hb
from hatbox.engine.measurement import Measurement

matplotlib.use("Agg")
import matplotlib.pyplot as plt

REAL = (-np.inf, np.inf)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def curves(ax):
    ax.figure.canvas.draw()
    return {line.get_label(): line.get_ydata() for line in ax.lines}


@pytest.mark.parametrize(
    ("f", "domain", "discrete", "scale"),
    [
        ("x*(1-x)^4", (0, 1), False, "linear"),
        ("1/sqrt(x*(1-x))", (0, 1), False, "linear"),
        ("1/(1+x^2)", REAL, False, "asinh"),
        ("x^-0.9", (0, 1), False, "log"),
        ("1 + 4e5*exp(-((x-0.3)/1e-6)^2)", (0, 1), False, "function"),
        ("exp(-x^2) + exp(-(x-1e6)^2)", REAL, False, "function"),
        ("0.7^x", (0, np.inf), True, "linear"),
        ("x^-1.5", (1, np.inf), True, "log"),
    ],
)
def test_the_mass_is_spread_over_the_picture(f, domain, discrete, scale):
    s = hb.Sampler(f, domain, discrete=discrete)
    ax = s.plot()
    lines = curves(ax)
    assert ax.get_xscale() == scale
    assert not (lines["density"] > lines["hat"] * (1 + 1e-9)).any()
    assert not (lines["density"] < lines["squeeze"] * (1 - 1e-9)).any()

    x = s.icdf(np.linspace(0.01, 0.99, 500))
    across, up = (ax.transData - ax.transAxes).transform(np.column_stack([x, (s.pmf if discrete else s.pdf)(x)])).T
    assert 0 <= across.min() <= across.max() <= 1
    assert len(np.unique(np.round(across * 50))) >= 10
    assert np.mean((up > 0.02) & (up < 1)) > 0.85


@pytest.mark.parametrize(
    ("f", "domain"),
    [
        ([1.0], None),
        ("x^-0.9999", (0, 1)),
        ("(1-x)^-0.99", (0, 1)),
        ("x^-1.04", (1, np.inf)),
        ("x^-0.99 * exp(-x)", (0, np.inf)),
        ("1/x", (1e-300, 1e300)),
        ("1", (0, 1e-310)),
    ],
)
def test_extreme_laws_can_be_drawn(f, domain):
    ax = hb.Sampler(f, domain).plot(n=1000)
    assert "density" in curves(ax)
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


def test_integers_have_whole_ticks():
    assert all(tick % 1 == 0 for tick in hb.Sampler([1, 0, 5, 2]).plot(n=100).get_xticks())


def test_a_long_title_stays_in_the_picture():
    ax = hb.Sampler("+".join(f"exp(-(x-{i})^2)" for i in range(6)), (-1.23456e7, 1.23456e7)).plot(n=100)
    curves(ax)
    (title,) = [each for each in ax.get_children() if isinstance(each, plt.Text) and each.get_text()]
    assert title.get_window_extent().x1 <= ax.figure.bbox.x1


def test_the_hat_of_a_rejection_is_m_times_g():
    classic, (_, given) = hb.Rejection("x*(1-x)^4", stats.uniform(), M=0.1), plt.subplots()
    assert classic.plot(given) is given
    assert_allclose(curves(given)["hat"], 3.0)

    rejected, accepted = (each.get_offsets().T for each in hb.plotting.dartboard(classic, n=500).collections)
    assert rejected.shape[1] + accepted.shape[1] == 500
    assert (accepted[1] <= classic.pdf(accepted[0])).all()
    assert ((rejected[1] >= classic.pdf(rejected[0])) & (rejected[1] <= 3)).all()


@pytest.mark.parametrize("method", [hb.RatioOfUniforms, hb.Ziggurat])
@pytest.mark.parametrize(("f", "domain"), [("x^2*exp(-x)", (0, np.inf)), ("exp(-x)", (0, np.inf))])
def test_the_hat_of_a_relative_is_the_one_it_draws_under(method, f, domain):
    s = method(f, domain)
    lines = curves(s.plot())
    assert np.isfinite(lines["hat"]).mean() > 0.9 and not (lines["hat"] < lines["density"])[1:].any()
    if method is hb.RatioOfUniforms and f == "exp(-x)":  # otherwise the hat is a table's, or leaves the domain
        x = np.geomspace(1e-6, 1e6, 200_000)
        area = np.trapezoid(np.exp(s.log_hat(x) - s.log_normalizer[0]), x)
        assert_allclose(1 / area, s.measure(10).expected_acceptance[0], rtol=5e-3)


def test_acceptance_against_dimension():
    runs = {d: Measurement(100, 100 * 2**d, 0, 1.0) for d in (1, 2, 3)}
    ax = hb.plotting.acceptance_by_dimension({"$box": runs}, theory=lambda d: 0.5**d)
    assert_allclose(ax.containers[0].lines[0].get_ydata().astype(float), curves(ax)["theory"])


def test_a_name_is_not_read_as_mathematics():
    f = lambda x: x
    f.__name__ = r"$\nonsense{$"
    assert "density" in curves(hb.Sampler(f, (0, 1)).plot())


def test_refusals(monkeypatch):
    s = hb.Sampler("x", (0, 1))
    for call, words in [
        (lambda: s.plot("left"), "Axes"),
        (lambda: s.plot(n=1e9), "at most"),
        (lambda: hb.plotting.dartboard(s), "needs a Rejection"),
        (lambda: hb.plotting.acceptance_by_dimension({"box": [0.5]}), "by dimension"),
    ]:
        with pytest.raises(hb.HatboxError, match=words):
            call()
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(hb.HatboxError, match="pip install matplotlib"):
        s.plot()
