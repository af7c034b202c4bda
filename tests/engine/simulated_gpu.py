"""Runs gpu_checks.py in Numba's CUDA simulator, with NumPy standing in for CuPy. It needs a process of its own."""

import contextlib
import os
import sys
import warnings
from types import SimpleNamespace

import numpy as np


class Device(contextlib.nullcontext):
    id = 0


class Array(np.ndarray):
    device = Device()

    def __dlpack_device__(self):
        return 2, 0

    def get(self):
        return np.array(self)

    def set(self, values):
        self[...] = values


if __name__ == "__main__":
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    warnings.filterwarnings("ignore", "overflow encountered in scalar add")  # words are meant to wrap around
    stream = SimpleNamespace(ptr=0, synchronize=lambda: None)
    sys.modules["cupy"] = SimpleNamespace(
        ndarray=Array,
        empty=lambda shape, dtype=float: np.zeros(shape, dtype).view(Array),
        zeros=lambda shape, dtype: np.zeros(shape, dtype).view(Array),
        arange=lambda n: np.arange(n).view(Array),
        asarray=lambda values, dtype=None: np.array(values, dtype).view(Array),
        clip=np.clip,
        cuda=SimpleNamespace(get_current_stream=lambda: stream),
    )
    import gpu_checks

    vars(gpu_checks.mirrors).update(_BLOCKS=2, _FEWEST_BLOCKS=1, _THREADS=8)  # each is a Python thread here
    print(gpu_checks.run(1000), "checks passed")
