"""Compiled functions that are linear in an array: transforms, filters, weighted counts and least squares.

Such a function is its matrix, which is found by calling it on each unit vector.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hatbox.tracing.numpy_rules.linalg import matmul
from hatbox.tracing.symbolic.conversions import holds_traced, lift, plain
from hatbox.tracing.symbolic.proxy import TracedArray
from hatbox.tracing.symbolic.registry import name_of, rule
from hatbox.tracing.symbolic.session import Blocked, Unwritable

MAX_ENTRIES = 2000

_TRANSFORMS = "fft ifft rfft irfft"
_FILTERS = "convolve convolve1d correlate correlate1d gaussian_filter gaussian_filter1d uniform_filter uniform_filter1d"
#: The positions and keywords of the arguments in which a function is linear, while the others are fixed. The keys
#: are names, so that no part of SciPy need be imported.
_LINEAR_IN: dict[str, tuple[int | str, ...]] = {
    **{f"{library}.fft.{name}": (0, "a", "x") for library in ("numpy", "scipy") for name in _TRANSFORMS.split()},
    **{f"scipy.ndimage.{name}": (0, "input") for name in _FILTERS.split()},
    **dict.fromkeys(["scipy.signal.convolve", "scipy.signal.fftconvolve"], (0, 1, "in1", "in2")),
    "numpy.convolve": (0, 1, "a", "v"),
    "numpy.bincount": (1, "weights"),
    "numpy.polyfit": (1, "y"),
    "scipy.signal.savgol_filter": (0, "x"),
    **{f"scipy.sparse._spbase.{name}": (0,) for name in ("__matmul__", "dot")},
    "scipy.spatial.Rotation.apply": (0, "vectors"),
}


def image(function: Callable[[Any], Any], value: Any) -> Any:
    """``function(value)``, for a function of plain arrays that is linear over the reals but for a constant."""
    value = lift(value)
    if value.size > MAX_ENTRIES:
        raise Blocked(f"a transform or filter of more than {MAX_ENTRIES} numbers that depend on the variable")
    parts = {1 + 0j: value.real, 1j: value.imag} if value.kind == "c" else {1.0: value}
    result = offset = np.asarray(function(np.zeros(value.shape, complex if value.kind == "c" else float)))
    for unit, part in parts.items():
        columns = [np.ravel(function(unit * row.reshape(value.shape)) - offset) for row in np.eye(value.size)]
        result = result + matmul(np.transpose(columns), part.ravel()).reshape(offset.shape)[()]
    return result


def rule_for(function: Any, args: Any, options: Any) -> Callable[..., Any] | None:
    """A rule for this call, if the only traced argument is one in which the function is linear."""
    traced = [key for key, value in [*enumerate(args), *options.items()] if holds_traced(value)]
    is_linear = len(traced) == 1 and traced[0] in _LINEAR_IN.get(name_of(function), ())
    return partial(_call_linear, function, traced[0]) if is_linear else None


def _call_linear(function: Callable[..., Any], key: int | str, /, *args: Any, **options: Any) -> Any:
    """Call a function that is linear in the argument with that position or keyword."""

    array = lift(options[key] if isinstance(key, str) else args[key])
    if array.kind in "bi" and name_of(function).startswith("scipy.ndimage"):
        raise Blocked(f"{name_of(function)} of whole numbers, which it rounds (make them floats first)")

    def of_plain(value: Any) -> Any:
        if isinstance(key, str):
            return function(*args, **options | {key: value})
        return function(*args[:key], value, *args[key + 1 :], **options)

    return image(of_plain, array)


@rule(np.histogram)
def _histogram(a: Any, bins: Any = 10, range: Any = None, *, weights: Any = None) -> tuple[Any, Any]:
    if holds_traced((a, bins, range)):
        raise Blocked("a histogram in which more than the weights depend on the variable")
    edges = np.histogram_bin_edges(a, bins, range)
    return image(lambda values: np.histogram(a, edges, weights=values)[0], weights), edges


@rule(np.add.at)
def _add_at(a: Any, indices: Any, b: Any) -> None:
    if not isinstance(a, TracedArray):
        raise Unwritable
    places = tuple(plain(each, "an index of np.add.at") for each in (indices if type(indices) is tuple else [indices]))

    def scattered(values: Any) -> Any:
        np.add.at(totals := np.zeros(a.shape, values.dtype), places, values)
        return totals

    a[...] = a + image(scattered, b)
