"""Draws on a GPU, beside CuPy's uniform numbers and its interp on an inverse-CDF grid. Run: python benchmarks/gpu.py"""

import time

import cupy
import numpy as np

import hatbox as hb

N = 2**28
DENSITIES = {
    "normal": ("exp(-x^2/2)", (-np.inf, np.inf)),
    "Beta(2, 5)": ("x*(1-x)^4", (0, 1)),
    "Planck": ("x^3/expm1(x)", (0, np.inf)),
}
JOINT = {
    "product": ("x*(1-x)^4 * exp(-y)", [(0, 1), (0, np.inf)]),
    "Gaussian": ("exp(-x^2 + x*y - y^2)", [(-np.inf, np.inf)] * 2),
    "boxes": ("2 + sin(x*y)", [(0, 3), (-1, 2)]),
}


def report(name, job, draws=N):
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        job()
        cupy.cuda.Device().synchronize()
        seconds.append(time.perf_counter() - began)
    print(f"{name:34}{draws / min(seconds) / 1e9:8.2f} billion draws a second")


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())
    rng, out = cupy.random.default_rng(1), cupy.empty(N)
    large = cupy.empty(min(2**32, cupy.cuda.Device().mem_info[0] // 16))  # where the cost of a call no longer shows
    report("CuPy random", lambda: rng.random(out=out))
    for name, (formula, domain) in DENSITIES.items():
        sampler = hb.Sampler(formula, domain)
        on_cpu = sampler.sample(10**7, rng=1)
        report(f"{name}, hatbox", lambda sampler=sampler: sampler.sample(out=out, rng=1))
        report(
            f"{name}, hatbox, {len(large):.0e}", lambda sampler=sampler: sampler.sample(out=large, rng=1), len(large)
        )
        print(f"{'':34}{np.count_nonzero(out[: len(on_cpu)].get() != on_cpu):8} of the first 1e7 differ from the CPU's")
        levels = np.linspace(0, 1, 4096)
        grid = cupy.asarray(levels), cupy.asarray(np.quantile(on_cpu, levels))
        report(f"{name}, CuPy interp", lambda grid=grid: cupy.interp(rng.random(out=out), *grid))
    pairs = out[: N // 8].reshape(-1, 2)
    for name, (formula, domain) in JOINT.items():
        sampler = hb.Sampler(formula, domain)
        report(f"{name} in 2-D, hatbox", lambda sampler=sampler: sampler.sample(out=pairs, rng=1), len(pairs))
        difference = np.abs(pairs[: 10**6].get() - sampler.sample(10**6, rng=1)).max()
        print(f"{'':34}{difference:8.1g} is the most that the first 1e6 differ from the CPU's")
