"""The disk cache of compiled kernels."""

import os
import subprocess
import sys

KERNEL = """
from hatbox.jit import kernel
from toy.steps import answer

@kernel
def ask():
    return answer()
"""
STEP = """
from hatbox.jit import step

@step
def answer():
    return {}
"""


def test_the_cache_is_used_until_a_step_in_another_file_changes(tmp_path):
    def run(answer):
        (tmp_path / "toy" / "steps.py").write_text(STEP.format(answer))
        script = "from toy.main import ask; print(ask(), len(ask.stats.cache_hits))"
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment).split()

    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "main.py").write_text(KERNEL)
    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


def test_a_cached_kernel_that_makes_arrays_runs_without_loading_the_compiler(tmp_path):
    (tmp_path / "toy.py").write_text("import numpy, hatbox.jit\nones = hatbox.jit.kernel(lambda n: numpy.ones(n))")
    script = "import sys, toy; print(toy.ones(3).sum(), 'numba.np.arraymath' in sys.modules)"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment) for _ in range(2)]
    assert [run.split() for run in runs] == [[b"3.0", b"True"], [b"3.0", b"False"]]
