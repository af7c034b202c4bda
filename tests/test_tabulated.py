"""Tables read from files. Each check of fit has a false-alarm rate of 1e-6; see fit.py."""

import io
import math
import pickle

import numpy as np
import pytest
from fit import assert_fits, assert_share, failures
from scipy import stats

import hatbox as hb

X, Y = [380, 412.5, 1020.75], [0.25, 1250.5, 0]
SAVED = {
    "clean": "nm,power\n380,0.25\n412.5,1250.5\n1020.75,0\n",
    "no header": "380,0.25\n412.5,1250.5\n1020.75,0",
    "semicolons and decimal commas": "nm;power\n380;0,25\n412,5;1250,5\n1020,75;0\n",
    "quoted decimal commas": '"nm","power"\n"380","0,25"\n"412,5","1250,5"\n"1020,75","0"\n',
    "thousands": "nm\tpower\n380\t0.25\n412.5\t1,250.5\n1,020.75\t0\n",
    "European thousands": "380;0,25\n412,5;1.250,5\n1\u00a0020,75;0\n",
    "aligned": "  wave length   power\n      380      0.25\n    412.5 \t 1250.5\n  1020.75         0\n",
    "aligned decimal commas": "380  0,25\n412,5  1250,5\n1020,75  0\n",
    "Windows": "\ufeffnm,power\r\n380,0.25\r\n412.5,1250.5\r\n1020.75,0\r\n",
    "old Mac": "nm,power\r380,0.25\r412.5,1250.5\r1020.75,0\r",
    "comments": "# lamp 1, 2, 3\n# nm power\n380 0.25  # first\n# 400 7\n412.5 1250.5\n1020.75 0\n# end\n",
    "title and units": "Lamp spectrum, 2024\nExposure,100\n\nnm,power\n(nm),(W)\n380,0.25\n412.5,1250.5\n1020.75,0\n",
    "title with a comma": "Lamp 7, warm, second run\n380,0.25\n412.5,1250.5\n1020.75,0\n",
    "notes on some rows": "nm,power,note\n380,0.25\n412.5,1250.5,peak\n1020.75,0\n",
    "all in quotes": '"nm", "power"\n"380", "0.25"\n"",""\n"412.5", "1250.5"\n"1020.75", "0"\n',
    "tabs that align": "nm\t\tpower\n380\t\t0.25\n412.5\t1250.5\n1020.75\t0\n",
    "no units": "nm,power\n-,-\n380,0.25\n412.5,1250.5\n1020.75,0\n",
    "empty rows and columns": ",nm,power,\n\n,380,0.25,\n,,,\n,412.5,1250.5,\n  \n,1020.75,0,\n\n",
    "descending": "nm,power\n1020.75,0\n412.5,1250.5\n380,0.25\n",
    "index": ",nm,power\n0,380,0.25\n1,412.5,1250.5\n2,1020.75,0\n",
    "labels": 'id,nm,note,power\na,380,"x, y",0.25\nb,412.5,,1250.5\nc,1020.75,#3,0\n',
    "y before x": "y,x\n0.25,380\n1250.5,412.5\n0,1020.75\n",
    "Fortran": "3.8D+02 2.5D-01\n4.125D+02 1.2505D+03\n1.02075D+03 0.0D+00\n",
}


def read(text, *columns, **options):
    return hb.read_table(io.BytesIO(text.encode()), columns or None, **options)


@pytest.mark.parametrize("style", SAVED)
def test_files_as_people_save_them(style):
    table = read(SAVED[style])
    assert (table.x.tolist(), table.y.tolist()) == (X, Y)


@pytest.mark.parametrize("encoding", ["latin-1", "shift-jis"])
def test_a_header_in_another_encoding_does_no_harm(encoding, tmp_path):
    (path := tmp_path / "lamp.txt").write_text("angle (\N{DEGREE SIGN})\tpower\n380\t0.25\n412.5\t2\n", encoding)
    assert hb.read_table(path).y.tolist() == [0.25, 2]


def test_utf_16_is_read_when_named():
    data = SAVED["clean"].encode("utf-16")
    assert hb.read_table(io.BytesIO(data), encoding="utf-16").y.tolist() == Y
    with pytest.raises(hb.HatboxError, match="encoding='utf-16'"):
        hb.read_table(io.BytesIO(data))
    with pytest.raises(hb.HatboxError, match="'utf-17' is unknown"):
        hb.read_table(io.BytesIO(data), encoding="utf-17")


@pytest.mark.parametrize("style", ["{},{}", "{};{},0", "{}\t{}.0  # fine", '"{:,}.0","{}"'])
def test_a_fault_far_down_a_long_file_has_the_right_line(style):
    lines = [style.format(i, i % 7) if i % 100 else "" for i in range(10_000)]
    assert read("\n".join(lines)).x.tolist() == [i for i in range(10_000) if i % 100]
    lines[9050] = style.format(9050, "oops")
    with pytest.raises(hb.HatboxError, match=r"line 9051: 'oops"):
        read("\n".join(lines))


@pytest.mark.parametrize("text", ["Error,Power,nm\n1,2,3\n4,5,6\n", "# Error Power nm\n1 2 3\n4 5 6\n"])
def test_columns_by_name_or_position(text):
    for columns in ("nm", "power"), (2, 1):
        assert read(text, *columns)(np.array([3, 4.5, 7])).tolist() == [2, 3.5, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n2,\n3,4\n", "line 3: A cell is missing"),
        ("1,\n2,3\n3,4\n", "line 1: A cell is missing"),
        (",1\n2,3\n3,4\n", "line 1: A cell is missing"),
        ("id,x,y\na,,\nb,1,2\nc,2,2\n", "line 2: A cell is missing"),
        ("x,y\n1 2\n2,3\n3,4\n", "line 2: '1 2' is not a number"),
        ("x y\n1 2\n\n2\n3 4\n", "line 4: A cell is missing"),
        ("x,y\nabout 1,2\n2,3\n3,4\n", "line 2: 'about 1' is not a number"),
        ("x,y\nn/a,n/a\n2,3\n3,4\n", "line 2: 'n/a' is not a number"),
        ("x,y\n1,2\n#N/A,3\n3,4\n", "line 3: '#N/A' is not a number"),
        ("x,y\n1,2\nx,y\n3,4\n", "line 3: 'x' is not a number"),
        ("x,y\n1,2\n2,nan\n", "line 3: 'nan' is not a number"),
        ("x,y\n1,2\n2,1e999\n", "line 3: A number is too large"),
        ("# title\nx,y\n1,2\n2,-0.5\n", "line 4: The value -0.5 is negative"),
        ("x,y\n1,2\n2,2\n0,2\n4,2\n", "line 4: x = 0.0 is out of order"),
        ("x,y\n1,2\n2,2\n3,5,2\n", "line 4: There are 3 cells where 2"),
        ("x;y\n1;950\n2;1,234\n", "line 3: '1,234' may mean 1234 or 1.234"),
        ("x;y\n1;950\n2;1.234\n", "line 3: '1.234' may mean 1.234 or 1234"),
        ("x;y\n1;0.5\n2;0,5\n", "line 3: '0,5' is not a number with the same decimal mark"),
        ("id,x,y\na,1,2\nb,2,2\nTotal,3,4\n", "line 4: The last row sums up"),
        ("x,y,error\n1,2,3\n4,5,6\n", "'error'.*not clear which"),
        ("x,y\n1,2\n", "only one value of x"),
        ("x,y\n", "no row with two numbers"),
        ("", "no row with two numbers"),
    ],
)
def test_faults_are_named_with_their_line(text, message):
    with pytest.raises(hb.HatboxError, match=message):
        read(text)


def test_an_unclosed_quote_swallows_no_rows():
    with pytest.raises(hb.HatboxError, match=r"line 3.*quote"):
        read('x,y,note\n1,2,a\n2,2,"b\n3,2,c\n4,2,d\n')


def test_a_number_with_an_exponent_has_no_groups():
    assert read("1;950\n2;1.234E+03\n").y[1] == 1234


def test_the_decimal_mark_settles_an_ambiguous_file():
    assert [read("1;950\n2;1,234\n", decimal=mark).y[1] for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize("columns", [("x", "z"), (0, 5), (0, 0), (0, -1), ("x",)])
def test_wrong_columns(columns):
    with pytest.raises(hb.HatboxError, match="column"):
        read("x,y\n1,2\n3,4\n", *columns)


def test_a_missing_file(tmp_path):
    with pytest.raises(hb.HatboxError, match="cannot be read"):
        hb.read_table(tmp_path / "none.csv")


def test_a_spectrum_is_linear_between_its_points():
    sampler = hb.Sampler(read("0,0\n1,6\n4,0\n"))
    x = pickle.loads(pickle.dumps(sampler)).sample(100_000, rng=1)
    assert_fits(x, stats.triang(0.25, scale=4).cdf)
    assert failures(stats.triang(0.28, scale=4).cdf(x))
    assert sampler.log_normalizer[0] <= math.log(12) <= sampler.log_normalizer[1]
    assert sampler.cdf(1) == pytest.approx(0.25)
    assert sampler.truncate(0, 1).cdf(0.5) == pytest.approx(0.25)


def test_a_table_is_zero_beyond_its_ends():
    for domain in (-5, 5), (-np.inf, np.inf):
        assert_fits(hb.Sampler(read("0,1\n1,1\n"), domain).sample(10_000, rng=2), stats.uniform.cdf)


@pytest.mark.parametrize(
    "text",
    ["0,2,5\n2,4,0\n4,6,15\n", "4,6,15\n0,2,5\n", "1,5\n3,0\n5,15\n", "0,5\n2,0\n4,15\n6,\n", "6,15\n4,0\n2,5\n0,\n"],
)
def test_histograms(text):
    x = hb.Sampler(read(text, histogram=True)).sample(20_000, rng=3)
    assert_fits(x, lambda x: np.interp(x, [0, 2, 4, 6], [0, 0.25, 0.25, 1]))


def test_a_count_is_spread_over_its_bin():
    assert_share(hb.Sampler(read("0,1,1\n1,10,1\n", histogram=True)).sample(20_000, rng=4) < 1, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,2,5\n1,3,5\n", "line 2.*overlaps"),
        ("0,1,5\n2,2,5\n", "line 2.*no width"),
        ("1,5\n2,5\n3,5\n5,5\n", "line 4.*not evenly spaced"),
        ("low,high,count\n0,1,5\n1,2,\n2,3,\n", "line 3: A cell is missing"),
        ("1,5\n", "only one row"),
    ],
)
def test_faulty_histograms(text, message):
    with pytest.raises(hb.HatboxError, match=message):
        read(text, histogram=True)


def test_a_histogram_is_its_own_envelope_on_any_domain():
    low, high = hb.Sampler(read("0,1,2\n3,5,7\n", histogram=True), (-np.inf, np.inf)).log_normalizer
    assert low <= math.log(9) <= high < low + 1e-10


def test_a_multiple_of_a_table_is_its_own_envelope():
    knots, counts = np.arange(5000), np.random.default_rng(6).poisson(2, 5000)
    low, high = hb.Sampler(lambda x: 3 * np.interp(x, knots, counts) / 7, (0, 4999)).log_normalizer
    assert low <= math.log(3 * np.trapezoid(counts) / 7) <= high < low + 1e-10


def test_a_table_with_one_negative_entry_is_refused():
    counts = np.where(np.arange(50_000) == 40_000, -1.0, 1.0)
    with pytest.raises(hb.HatboxError, match="negative"):
        hb.Sampler(lambda x: np.interp(x, np.arange(50_000), counts), (0, 49_999))


def test_a_long_noisy_table_is_its_own_envelope():
    counts = np.random.default_rng(5).poisson(2, 30_000)
    sampler = hb.Sampler(read("".join(f"{i},{count}\n" for i, count in enumerate(counts))))
    assert sampler.measure(100_000, rng=5).acceptance > 0.999
    cumulative = np.append(0, np.cumsum(counts[1:] + counts[:-1]) / 2)

    def cdf(x):
        i, t = x.astype(int), x % 1
        return (cumulative[i] + t * (counts[i] + t / 2 * (counts[i + 1] - counts[i]))) / cumulative[-1]

    x = sampler.sample(200_000, rng=5)
    assert_fits(x, cdf)
    rising = x[(counts[x.astype(int)] == 0)]
    assert_fits(rising % 1, np.square)
