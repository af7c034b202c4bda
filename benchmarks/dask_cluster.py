"""The mean of 1e10 draws on a cluster, beside the same in one process. Run: python benchmarks/dask_cluster.py [n]"""

import os
import sys

import numpy as np
from distributed import LocalCluster
from timing import duration, header, row, timed

import hatbox as hb


def main(n):
    sampler, cores = hb.Sampler(lambda x: x**3 / np.expm1(x), (0, np.inf)), os.cpu_count()
    sampler.sample(1000)
    mean, alone = timed(lambda: sum(batch.sum() for batch in sampler.batches(n, rng=1, size=2**24)) / n)
    header(f"The mean of {n:.0e} draws", "Mean", "Time", "Overhead")
    row(f"One process, {cores} threads", f"{mean:.6f}", duration(alone), "")

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "1 GB"}
    with LocalCluster(n_workers=cores, threads_per_worker=1, **options) as cluster, cluster.get_client():
        sampler.to_dask(100 * cores, chunks=10).mean().compute()  # so that starting the workers is not timed
        mean, shared = timed(lambda: sampler.to_dask(n, rng=1).mean().compute())
    row(f"{cores} workers of 1 GB", f"{mean:.6f}", duration(shared), f"{shared / alone - 1:.0%}")


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if sys.argv[1:] else 10**10)
