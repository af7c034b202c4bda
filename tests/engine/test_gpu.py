"""Draws on a GPU: the logic in a simulator, the compiled code as text, and the real thing where there is hardware."""

import importlib
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hand_bands import JAGGED, SAMPLERS
from numba import cuda, typeof

from hatbox import HatboxError
from hatbox.engine.propose import WAITING

HERE = Path(__file__).parent


@pytest.fixture
def cupy():
    if not cuda.is_available():
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


def test_in_the_simulator():
    paths = os.pathsep.join([str(HERE.parent), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-W", "error::RuntimeWarning", HERE / "simulated_gpu.py"]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": paths}, capture_output=True, text=True)
    assert done.stdout == "7 checks passed\n", done.stderr


@pytest.mark.parametrize("kind", SAMPLERS)
def test_the_kernels_compile_and_fuse_no_product_in_a_rectangle(kind, monkeypatch):
    pytest.importorskip("numba_cuda")
    from hatbox.engine.gpu_kernel import kernels, packed

    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))
    source = SAMPLERS[kind]()._source
    layout, table = packed(source)
    out, queue = np.empty(1, np.float32 if kind == "shifted" else source.dtype), np.empty(1, WAITING)
    for kernel, arguments in zip(kernels(layout), [(0, 0, 0), (0, queue)], strict=True):
        types = typeof((*arguments, out, queue, np.zeros(1, np.int64), table))
        ptx, _ = cuda.compile_ptx(kernel.py_func, tuple(types), cc=(9, 0))
        assert "mul.rn.f64" in ptx or kind == "weights"
        assert "call" not in ptx


def test_on_hardware(cupy, monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    assert importlib.import_module("gpu_checks").run(3_000_000) == 7
    with cupy.cuda.Stream():
        assert importlib.import_module("gpu_checks").run(100_000) == 7


def test_a_pytorch_tensor_is_filled_in_place(cupy):
    torch = pytest.importorskip("torch")
    sampler = JAGGED.sampler()
    with torch.cuda.stream(torch.cuda.Stream()):
        out = torch.zeros(1_000_000, device="cuda")
        assert sampler.sample(out=out, rng=1) is out
        np.testing.assert_array_equal(out.cpu().numpy(), sampler.sample(1e6, rng=1, dtype=np.float32))


def test_without_the_extra_or_a_gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(HatboxError, match=r"pip install .numba-cuda"):
        JAGGED.sampler().sample(3, device="cuda")
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace())
    monkeypatch.setattr(cuda, "is_available", lambda: False)
    with pytest.raises(HatboxError, match="NVIDIA GPU"):
        JAGGED.sampler().sample(3, device="cuda")
    with pytest.raises(HatboxError, match="not an array on that device"):
        JAGGED.sampler().sample(out=np.empty(3), device="cuda")
