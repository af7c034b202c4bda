"""What only a real process shows: pipes, signals and links."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")
SAMPLE = sys.executable, "-m", "hatbox", "sample", "x", "--domain", "0", "1", "--seed", "1"


def test_a_closed_pipe_ends_the_run_quietly():
    with subprocess.Popen([*SAMPLE, "-n", "1e15"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert 0 < float(process.stdout.readline()) < 1
        process.stdout.close()
        assert process.stderr.read() == b""


def test_standard_output_may_be_closed():
    run = subprocess.run(SAMPLE, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    assert (run.returncode, run.stderr) == (0, b"")


def test_standard_input_may_be_closed():
    run = subprocess.run([*SAMPLE[:4], "--table", "-"], stderr=subprocess.PIPE, preexec_fn=lambda: os.close(0))
    assert b"no row with two numbers" in run.stderr


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_old_file(interruption, tmp_path):
    (path := tmp_path / "x.csv").write_text("old")
    # A test run in the background may have inherited an ignored SIGINT.
    listening = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*SAMPLE, "-n", "1e8", "-o", path], stderr=subprocess.PIPE, preexec_fn=listening) as process:
        while process.poll() is None and not any(draft.stat().st_size for draft in tmp_path.glob(".*")):
            time.sleep(0.01)
        process.send_signal(interruption)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_link_and_the_permissions_of_its_file_survive(tmp_path):
    (target := tmp_path / "target.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(target)
    subprocess.run([*SAMPLE, "-o", link], check=True)
    assert link.is_symlink()
    assert (len(target.read_text().split()), target.stat().st_mode & 0o777) == (10, 0o600)


def test_help_loads_neither_numpy_nor_numba():
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "hatbox", "sample", "--help"], capture_output=True)
    assert b"Examples:" in run.stdout
    assert b"numpy" not in run.stderr
