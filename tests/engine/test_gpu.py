"""Draws on a GPU: in a simulator, compiled but run on the CPU, and for real where there is hardware."""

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
from hatbox.engine.tables.propose import FIELDS

HERE = Path(__file__).parent


@pytest.fixture
def cupy():
    if not cuda.is_available():
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("way", ["simulator", "compiled"])
def test_without_hardware(way):
    if way == "compiled":
        pytest.importorskip("numba_cuda")
    paths = os.pathsep.join([str(HERE.parent), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-W", "error::RuntimeWarning", HERE / "simulated_gpu.py", way]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": paths}, capture_output=True, text=True)
    assert done.stdout == "11 checks passed\n", done.stderr


@pytest.fixture
def to_ptx(monkeypatch):
    pytest.importorskip("numba_cuda")
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))
    return lambda kernel, *arguments: cuda.compile_ptx(kernel.py_func, tuple(typeof(arguments)), cc=(9, 0))[0]


@pytest.mark.parametrize("kind", SAMPLERS)
def test_the_kernels_compile_and_fuse_no_product_in_a_rectangle(kind, to_ptx):
    from hatbox.engine.gpu.kernels import packed, table_kernels

    source = SAMPLERS[kind]()._source
    layout, table = packed(source)
    out, queue = np.empty(1, np.float32 if kind == "shifted" else source.dtype), np.empty((1, len(FIELDS)), np.int64)
    for kernel, arguments in zip(table_kernels(layout), [(0, 0), (0, 0, queue)], strict=True):
        ptx = to_ptx(kernel, *arguments, out, table, source.remainder, queue, np.zeros(1, np.int64))
        assert "mul.rn.f64" in ptx or kind == "weights"
        assert "call" not in ptx


def test_the_kernel_for_gaussians_compiles_and_fuses_nothing(to_ptx):
    from hatbox.engine.gpu.kernels import correlate

    floats, ints = np.empty((3, 3)), np.empty(3, np.int64)
    ptx = to_ptx(correlate, floats, floats, (floats, ints, floats[0], floats[0], ints))
    assert "mul.rn.f64" in ptx
    assert "fma" not in ptx


def test_on_hardware(cupy, monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    assert importlib.import_module("gpu_checks").run(3_000_000) == 11
    with cupy.cuda.Stream():
        assert importlib.import_module("gpu_checks").run(100_000) == 11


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
