"""The command line from a cold start, beside the shortest script that does the same with NumPy or SciPy."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import process_seconds

HATBOX = sys.executable, "-m", "hatbox"
BETA = *HATBOX, "sample", "x*(1-x)^4", "--domain", "0", "1", "--seed", "1", "--workers", "1"
PINV = """
import numpy as np
from scipy.stats.sampling import NumericalInversePolynomial
class Beta:
    def pdf(self, x): return x * (1 - x) ** 4
x = NumericalInversePolynomial(Beta(), domain=(0, 1), random_state=1).rvs({})
"""
INTERPOLATE = """
import numpy as np
x, y = np.loadtxt("{}", delimiter=",", unpack=True)
cdf = np.append(0, np.cumsum(np.diff(x) * (y[1:] + y[:-1])))
np.save("x.npy", np.interp(np.random.default_rng(1).random(10**6), cdf / cdf[-1], x))
"""
APPROXIMATE = "loadtxt and interp (approximate)"
TABLES = {
    "a smooth spectrum": ["smooth.csv"],
    "a noisy spectrum": ["noisy.csv"],
    "a histogram": ["noisy.csv", "--histogram"],
}


def main():
    save, text = "np.save('x.npy', x)", "np.savetxt('x.csv', x, '%.17g')"
    table = *HATBOX, "sample", "-n", "1e6", "-o", "x.npy", "--table"
    jobs = [
        ("`--help`", (*HATBOX, "--help"), "importing NumPy", "import numpy"),
        ("1e3 draws to .npy", (*BETA, "-n", "1e3", "-o", "x.npy"), "SciPy's PINV", PINV.format(10**3) + save),
        ("1e8 draws to .npy", (*BETA, "-n", "1e8", "-o", "x.npy"), "SciPy's PINV", PINV.format(10**8) + save),
        ("3e6 draws to .csv", (*BETA, "-n", "3e6", "-o", "x.csv"), "PINV and savetxt", PINV.format(3 * 10**6) + text),
        *(
            (f"1e6 draws from {name} of 1e6 rows", (*table, *given), APPROXIMATE, INTERPOLATE.format(given[0]))
            for name, given in TABLES.items()
        ),
    ]
    print("| Job | hatbox, s | Peer | Peer, s | Ratio |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        x, counts = np.arange(10**6) / 100, np.random.default_rng(0).poisson(20, 10**6)
        for name, y in ("smooth.csv", x * np.exp(-x / 1000)), ("noisy.csv", counts):
            np.savetxt(Path(folder, name), np.column_stack([x, y]), ["%.2f", "%.6g"], ",")
        for name, command, peer, script in jobs:
            ours, theirs = (
                process_seconds(*each, cwd=folder, repeats=2) for each in (command, (sys.executable, "-c", script))
            )
            print(f"| {name} | {ours:.2f} | {peer} | {theirs:.2f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
