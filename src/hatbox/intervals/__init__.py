"""Vectorised interval arithmetic.

An interval array has shape ``(2, rows, cells)``: lower and upper ends, a data axis, and one entry per cell. Either of
the last two axes may have length 1 and broadcast. It never holds NaN: "unknown" is ``[-inf, inf]``. An overflowed
number lies in ``[max, inf]``, so ``[-inf, -inf]`` is a true infinity, such as the logarithm of an exact zero.

Callers silence NumPy's floating-point warnings.
"""
