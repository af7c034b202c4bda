"""Timing and tables, shared by the benchmarks."""

import math
import subprocess
import time


def timed(work, clock=time.perf_counter):
    """The result of one call, and its time."""
    began = clock()
    return work(), clock() - began


def seconds(work, repeats=5, clock=time.perf_counter):
    """The least time of one call, after one to warm up. Quick work is repeated until the clock can resolve it."""

    def mean_of(number):
        began = clock()
        for _ in range(number):
            work()
        return (clock() - began) / number

    first, second = mean_of(1), mean_of(1)
    if second > 2:
        return min(first, second)
    number = max(1, int(0.005 / max(second, 1e-7)))
    return min(mean_of(number) for _ in range(repeats if second < 0.3 else 2))


def process_seconds(*command, repeats=5, **options):
    """The least time of a whole process."""
    return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options), repeats)


def figure(value):
    """Three significant digits, with no exponent."""
    if isinstance(value, str | int):
        return str(value)
    if not math.isfinite(value):
        return "-"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value) or 1)))}f}"


def duration(value):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if value >= size:
            return f"{figure(value / size)} {unit}"
    return f"{figure(value * 1e9)} ns" if value == value else "-"


def header(*columns):
    print(f"\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


def row(*cells):
    print(f"| {' | '.join(map(figure, cells))} |", flush=True)
