"""The commands, run in this process."""

import io
import json
import math
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import hatbox as hb
from hatbox.cli import main, output

BETA = "x*(1-x)^4", "--domain", "0", "1"
PLANE = "exp(-x^2-y^2+x*y)", "--domain", "-inf", "inf", "--domain", "0", "inf"
MODEL = "from helper import RATE\nprint('loading')\ndef density(x):\n    print('called')\n    return -RATE * x\n"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize(
    ("arguments", "f", "domain", "options"),
    [
        (BETA, "x*(1-x)^4", (0, 1), {}),
        (("-x^2", "--log", "--domain", "-inf", "-pi/2"), "-x^2", (-np.inf, -np.pi / 2), {"log": True}),
        (("--domain", "1", "inf", "--discrete", "k^-2.5"), "k^-2.5", (1, np.inf), {"discrete": True}),
        (("-n^2", "--log", "--domain", "0", "1"), "-n^2", (0, 1), {"log": True}),
        (("-hypot(x, 1)", "--log", "--domain", "0", "1"), "-hypot(x, 1)", (0, 1), {"log": True}),
        (PLANE, PLANE[0], [(-np.inf, np.inf), (0, np.inf)], {}),
    ],
)
def test_every_format_holds_the_draws_of_the_library(arguments, f, domain, options):
    expected = hb.sample(f, domain, 40_000, rng=1, **options)
    command = "sample", *arguments, "-n", "4e4", "--seed", "1"
    for name in "x.npy", "x.csv", "x.tsv":
        assert not run(*command, "-o", name).stdout
    for found in (
        np.load("x.npy"),
        np.load(io.BytesIO(run(*command, "--format", "npy").stdout_bytes)),
        np.loadtxt("x.csv", expected.dtype, delimiter=","),
        np.loadtxt("x.tsv", expected.dtype, delimiter="\t"),
        np.loadtxt(io.StringIO(run(*command).stdout), expected.dtype, delimiter=","),
    ):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_text_round_trips_any_bit_pattern(dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(400_000), dtype)
    values, stream = values[np.isfinite(values)], io.BytesIO()
    output.write_text(stream, ",", [values])
    assert np.array(stream.getvalue().split(), dtype).tobytes() == values.tobytes()


def test_no_draws():
    assert not run("sample", *BETA, "-n", "0").stdout
    run("sample", *PLANE, "-n", "0", "-o", "x.npy", "--dtype", "float32")
    assert (np.load("x.npy").shape, np.load("x.npy").dtype) == ((0, 2), np.float32)


def test_a_function_in_a_file_may_import_and_print(tmp_path):
    (tmp_path / "helper.py").write_text("RATE = 2\n")
    (tmp_path / "model.py").write_text(MODEL)
    result = run("sample", "model.py:density", "--log", "--domain", "0", "inf", "--seed", "2")
    assert list(map(float, result.stdout.split())) == hb.sample("-2*x", (0, np.inf), 10, log=True, rng=2).tolist()
    assert "It defines density" in run("sample", "model.py:densty", "--domain", "0", "1", status=1).stderr


def test_a_table_from_standard_input():
    text = "a;b;c\n9;0,5;1\n9;2;3\n"
    result = run("sample", "--table", "-", "--columns", "b,3", "--seed", "3", input=text)
    assert (
        list(map(float, result.stdout.split()))
        == hb.sample(hb.read_table(io.StringIO("0.5,1\n2,3")), None, 10, rng=3).tolist()
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("sin(x)", "--domain", "0", "4"), 1, "negative at x = "),
        (("-x", "--domain", "0", "1"), 1, "pass --log"),
        (("__import__('os')", "--domain", "0", "1"), 1, "Error: "),
        (("x", "--domain", "1", "0"), 1, "reversed"),
        (("x", "--domain", "0", "one"), 2, "--domain"),
        (("x",), 2, "Give --domain"),
        ((), 2, "either DENSITY or --table"),
        (("lamp.csv",), 1, "give it as --table lamp.csv"),
        (("stats.normal(0, 1)",), 1, "such as norm"),
        (("none.py:f", "--domain", "0", "1"), 1, "no file none.py"),
        ((*BETA, "-n", "1.5"), 2, "whole number"),
        ((*BETA, "-n", "-1"), 2, "whole number"),
        ((*BETA, "-o", "x.xlsx"), 1, "no format"),
        ((*BETA, "-o", "none/x.npy"), 1, "no folder"),
        ((*BETA, "-n", "1e18", "-o", "x.npy"), 1, "GB free"),
        ((*BETA, "-M", "2"), 2, "give --proposal too"),
        ((*BETA, "--histogram"), 2, "describe a --table"),
        ((*BETA, "--proposal", "normal(0, 1)"), 1, "such as norm"),
        ((*BETA, "--proposal", "t"), 1, "It takes df, loc, scale"),
        (("30*x*(1-x)^4", "--proposal", "uniform", "-M", "2"), 1, "2.45"),
    ],
)
def test_a_refusal_is_one_message(arguments, status, message, tmp_path):
    result = run("sample", *arguments, status=status)
    assert message in result.stderr
    assert result.stderr.count("Error:") == 1
    assert not result.stdout
    assert not list(tmp_path.iterdir())


def test_inspect():
    facts = json.loads(run("inspect", "30*x*(1-x)^4", "--proposal", "uniform(0, scale=1)", "-M", "3", "--json").stdout)
    assert facts["guarantee"] == "proven"
    assert facts["acceptance"] == pytest.approx(1 / 3, abs=0.006)  # seven standard deviations
    assert facts["log_normalizer"][0] <= 0 <= facts["log_normalizer"][1]
    report = run("inspect", "-x - 1000*log(10)", "--log", "--domain", "0", "inf").stdout
    low, _, high = next(line for line in report.splitlines() if line.startswith("normalizer")).split()[1:]
    assert low.startswith("9.9") and low.endswith("e-1001") and high.startswith("1.0") and high.endswith("e-1000")


@pytest.mark.parametrize("problem", [BETA, PLANE])
def test_plot(problem, tmp_path):
    run("plot", *problem, "-n", "500", "-o", "x.png")
    assert (tmp_path / "x.png").read_bytes().startswith(b"\x89PNG")
    assert "no format" in run("plot", *problem, "-o", "x.pgf", status=1).stderr


def test_compare():
    rows = run("compare", *BETA, "--proposal", "uniform", "-M", "0.1", "-n", "2000", "--seed", "1").stdout.splitlines()
    rejection = next(row for row in rows if row.startswith("Rejection")).split()
    assert math.isclose(float(rejection[2]), 1 / 3, abs_tol=0.05)  # eight standard deviations


@pytest.mark.parametrize("problem", [BETA, PLANE])
def test_check_passes_right_draws_in_any_format(problem):
    """These draws are seeded; others would fail once in a thousand times."""
    for name in "x.npy", "x.csv":
        run("sample", *problem, "-n", "2000", "--seed", "4", "-o", name)
        assert "consistent" in run("check", name, *problem).stdout


def test_check_of_one_column_against_a_scipy_law():
    draws = run("sample", "stats.gamma(2, scale=3)", "-n", "500", "--seed", "6").stdout.split()
    text = "id,seconds\n" + "".join(f"{i},{x}\n" for i, x in enumerate(draws))
    command = "check", "-", "x*exp(-x/3)", "--domain", "0", "inf"
    assert "Choose with --draw-columns" in run(*command, input=text, status=1).stderr
    assert "consistent" in run(*command, "--draw-columns", "seconds", input=text).stdout


def test_check_cannot_read_standard_input_twice():
    assert "Only one of" in run("check", "-", "--table", "-", input="0,1\n1,1\n", status=2).stderr


def test_check_fails_wrong_draws():
    draws = run("sample", "x*(1-x)^3", "--domain", "0", "1", "-n", "5000", "--seed", "5").stdout
    assert "DO NOT FIT" in run("check", "-", *BETA, input="x\n" + draws, status=3).stdout


def test_check_names_a_damaged_file(tmp_path):
    assert "line 2: 'NaN'" in run("check", "-", *BETA, input="x\nNaN\n0.5\n", status=1).stderr
    assert "line 2: 'about 1'" in run("check", "-", *BETA, input="x\nabout 1\n0.5\n0.2\n", status=1).stderr
    np.save("x.npy", np.zeros(100))
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-8])
    assert "cannot be read" in run("check", "x.npy", *BETA, status=1).stderr


def test_a_failure_part_way_leaves_the_old_file(tmp_path, monkeypatch):
    def failing(*_, **__):
        yield np.zeros(5)
        raise hb.EnvelopeError("The envelope is violated.")

    (tmp_path / "x.csv").write_text("old")
    monkeypatch.setattr(hb.Sampler, "batches", failing)
    run("sample", *BETA, "-o", "x.csv", status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_one_proposal_serves_every_coordinate():
    command = "sample", "x*y", *BETA[1:], *BETA[1:], "--seed", "1", "-n3", "--proposal", "uniform"
    assert run(*command).stdout == run(*command, "--proposal", "uniform").stdout


def test_positions_count_from_one():
    assert "count from 1" in run("sample", "--table", "-", "--columns", "0,1", status=2).output


def test_a_sampler_in_a_file_is_drawn_from_and_truncated(tmp_path):
    (tmp_path / "built.py").write_text("import hatbox\nramp = hatbox.Ziggurat('x', (0, 1))")
    ramp = hb.Ziggurat("x", (0, 1))
    for domain, sampler in ((), ramp), (("--domain", "0.5", "9"), ramp.truncate(0.5)):
        result = run("sample", "built.py:ramp", *domain, "-n", "3", "--seed", "2")
        assert [float(line) for line in result.stdout.split()] == sampler.sample(3, rng=2).tolist()
