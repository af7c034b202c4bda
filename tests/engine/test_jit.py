"""The disk cache of compiled kernels."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from hatbox.jit import kernel
from toy.constants import TENS
from toy.steps import units

@kernel
def ask():
    return 10 * TENS + units()
"""
STEP = """
from hatbox.jit import step

@step
def units():
    return {}
"""


def printed(script, folder):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=folder, env=environment, text=True).strip()


@pytest.fixture
def ask(tmp_path):
    """Write a package whose kernel gives a number, and run it. Returns that number and the hits in the cache."""

    def run(answer):
        (tmp_path / "toy" / "constants.py").write_text(f"TENS = {answer // 10}")
        (tmp_path / "toy" / "steps.py").write_text(STEP.format(answer % 10))
        return printed("from toy.main import ask; print(ask(), len(ask.stats.cache_hits))", tmp_path)

    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "main.py").write_text(KERNEL)
    return run


def test_the_cache_is_used_until_a_step_or_a_constant_in_another_file_changes(ask):
    assert [ask(11), ask(11), ask(12), ask(22)] == ["11 0", "11 1", "12 0", "22 0"]


def test_files_that_are_mixed_up_or_cut_short_are_replaced(ask, tmp_path):
    assert [ask(11), ask(12)] == ["11 0", "12 0"]
    first, second = sorted(tmp_path.rglob("*.nbc"))
    first.replace(second)
    assert ask(12) == "12 0"
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert [ask(12), ask(12)] == ["12 0", "12 1"]


def test_a_cached_kernel_that_makes_arrays_runs_without_loading_the_compiler(tmp_path):
    (tmp_path / "toy.py").write_text("import numpy, hatbox.jit\nones = hatbox.jit.kernel(lambda n: numpy.ones(n))")
    script = "import sys, toy; print(toy.ones(3).sum(), 'numba.np.arraymath' in sys.modules)"
    assert [printed(script, tmp_path), printed(script, tmp_path)] == ["3.0 True", "3.0 False"]
