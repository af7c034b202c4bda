"""Run every benchmark, each in a fresh process, and write docs/benchmarks.md.

With names as arguments, run only those, and keep the other sections of the page.
"""

import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"
SECTIONS = {
    "every_feature": "Every feature",
    "one_dimension": "One dimension",
    "real_code": "Real code, weights and data",
    "methods": "Classic methods",
    "distribution": "Distribution functions and inversion",
    "structured": "Products and Gaussians",
    "multivariate": "Several dimensions",
    "family": "Families",
    "compiled_loop": "Inside compiled loops",
    "dask_cluster": "Dask",
    "command_line": "The command line",
}


def processor():
    cpuinfo = Path("/proc/cpuinfo")
    found = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    return found[1] if found else platform.processor()


def introduction():
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Numba"))
    return f"""# Benchmarks

`python benchmarks/run.py` writes this page. Times are the least of several runs, with the peer timed in the same
process. Machines differ, so trust the ratios more than the times. Requests are repeated on one sampler, so small ones
may show it with its [screen](architecture.md#one-sampler-from-start-to-finish),
which it gets after some hundreds of calls.
The figures of `benchmarks/gpu.py` are with [the GPU's page](gpu-and-dask.md#speed).

Measured on {os.cpu_count()} cores of an {processor()}, with Python {platform.python_version()}, {libraries}.
"""


def section(name):
    print(name, file=sys.stderr)
    output = subprocess.run([sys.executable, HERE / f"{name}.py"], check=True, stdout=subprocess.PIPE, text=True).stdout
    return f"`python benchmarks/{name}.py`\n\n{output.strip()}\n"


def main(chosen):
    page = PAGE.read_text("utf-8") if PAGE.exists() else ""
    bodies = dict(re.findall(r"^## (.*?)\n\n(.*?\n)(?=\n## |\Z)", page, re.MULTILINE | re.DOTALL))
    for name in chosen or SECTIONS:
        bodies[SECTIONS[name]] = section(name)
        parts = [f"## {title}\n\n{bodies[title]}" for title in SECTIONS.values() if title in bodies]
        PAGE.write_text("\n".join([introduction(), *parts]), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
