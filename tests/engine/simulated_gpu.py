"""Runs gpu_checks.py without a GPU, with NumPy standing in for CuPy. It needs a process of its own.

With the argument "simulator", the kernels run as plain Python in Numba's CUDA simulator, which ignores their types.
With "compiled", numba-cuda compiles them for the arguments of each launch, and its LLVM code runs on this processor.
"""

import contextlib
import ctypes
import functools
import os
import re
import sys
import warnings
from types import SimpleNamespace

import llvmlite.binding as llvm
import numpy as np

# Without these, the code calls the C library for its mathematics, and asks `use_compiled_kernels` which thread it is.
NVIDIAS_OWN = r'__nv_|llvm\.nvvm\.read\.ptx\.sreg\.|target \w+ = ".*"|!nvvm.*'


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


CUPY = SimpleNamespace(
    ndarray=Array,
    empty=lambda shape, dtype=float: np.full(shape, 77, dtype).view(Array),
    zeros=lambda shape, dtype: np.zeros(shape, dtype).view(Array),
    arange=lambda n: np.arange(n).view(Array),
    asarray=lambda values, dtype=None: np.array(values, dtype).view(Array),
    clip=np.clip,
    cuda=SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=0, synchronize=lambda: None)),
)


def use_the_simulator():
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    warnings.filterwarnings("ignore", "overflow encountered in scalar add")  # words are meant to wrap around


def use_compiled_kernels():
    from numba import cuda, typeof

    registers = {}
    real, short = ctypes.c_double, ctypes.c_int32
    functions = {
        "dmul_rn": ctypes.CFUNCTYPE(real, real, real)(lambda a, b: a * b),
        **{
            f"{name}.x": ctypes.CFUNCTYPE(short)(lambda name=name: registers[name])
            for name in ("tid", "ntid", "ctaid", "nctaid")
        },
    }
    for name, function in functions.items():
        llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)

    def launch(kernel, shape, *arguments):
        arguments = tuple(np.asarray(each) if isinstance(each, Array) else each for each in arguments)
        _, run = for_this_processor(kernel.py_func, tuple(typeof(arguments)))
        parameters, (registers["nctaid"], registers["ntid"], _) = list(flattened(arguments)), shape
        for registers["ctaid"], registers["tid"] in np.ndindex(shape[:2]):
            run(*parameters)

    launch.functions = functions  # they have to outlive this call
    cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
    cuda.dispatcher.CUDADispatcher.__getitem__ = lambda kernel, shape: functools.partial(launch, kernel, shape)
    vars(cuda).update(is_available=lambda: True, gpus=[Device()], to_device=lambda values, stream: values.copy())


@functools.cache
def for_this_processor(function, types):
    """The engine that holds a kernel's code, and the code."""
    from numba.cuda import compiler

    library, _ = compiler._compile_pyfunc_with_fixup(function, types, device=False, abi="numba", cc=(9, 0))
    assert ".entry" in library.get_asm_str(cc=(9, 0))  # NVIDIA's compiler takes it too
    texts = (re.sub(NVIDIAS_OWN, "", each) for each in library.llvm_strs)
    module, *others = map(llvm.parse_assembly, texts)
    for other in others:
        module.link_in(other)
    engine = llvm.create_mcjit_compiler(module, llvm.Target.from_default_triple().create_target_machine())
    return engine, ctypes.CFUNCTYPE(None)(engine.get_function_address(library._entry_name))


def flattened(value):
    """The parameters of a launch, as numba-cuda lays them out."""
    if isinstance(value, tuple):
        for each in value:
            yield from flattened(each)
    elif isinstance(value, np.ndarray):
        yield from flattened((0, 0, value.size, value.itemsize, value.ctypes.data, value.shape, value.strides))
    else:
        yield ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)


if __name__ == "__main__":
    prepare, draws = {"simulator": (use_the_simulator, 1000), "compiled": (use_compiled_kernels, 100_000)}[sys.argv[1]]
    prepare()
    sys.modules["cupy"] = CUPY
    from hatbox.engine.gpu import device

    vars(device).update(BLOCKS=2, _FEWEST_BLOCKS=1, THREADS=8)  # each thread is slow here
    import gpu_checks

    print(gpu_checks.run(draws), "checks passed")
