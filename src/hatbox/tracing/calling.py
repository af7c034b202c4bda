"""Calling the real function: finding the form in which it takes its arguments, and checking what it returns."""

import inspect
import math
import numbers
import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hatbox.arrays import Floats
from hatbox.domain import Domain
from hatbox.errors import HatboxError

#: What float arithmetic raises where the formula itself may be sound.
FLOAT_ERRORS = OverflowError, ZeroDivisionError, FloatingPointError
_FRACTIONS = 0.381966, 0.723607, 0.145898, 0.552786, 0.909830, 0.034442, 0.271322, 0.986844
_SPOT_CHECKS = 8


def is_arithmetic(error: BaseException | None) -> bool:
    """Whether Python's floats raised this, as math.log does for a number that underflowed."""
    from_math = isinstance(error, ValueError) and str(error).startswith(("math domain", "expected a"))
    return from_math or isinstance(error, FLOAT_ERRORS)


@dataclass(frozen=True)
class Form:
    """How coordinates are passed: in one array of some shape, or apart, each as a scalar or an array of length 1."""

    together: bool
    shape: tuple[int, ...] | None = None
    #: Whether whole numbers are passed as floats.
    floats: bool = False

    def arguments(self, coordinates: Sequence[Any], stack: Callable[..., Any] = np.array) -> list[Any]:
        if self.together:
            return [stack(list(coordinates)).reshape(self.shape)]
        return list(coordinates) if self.shape is None else [stack([each]) for each in coordinates]


class Caller:
    """The real function, on plain numbers. A point has the coordinates, followed by the parameters."""

    def __init__(self, function: Callable[..., Any], domain: Domain, parameters: tuple[str, ...]) -> None:
        self.function, self.domain, self.parameters = function, domain, parameters
        self._vectorises = True

    @cached_property
    def form(self) -> Form:
        """The first form in which the function returns a number at some point of the domain."""
        failures: list[HatboxError] = []
        for point in self.spread:
            for form in self._forms():
                try:
                    self._value(point, form)
                except HatboxError as failure:
                    failures.append(failure)
                else:
                    return form
        # Overflow at every probe says nothing against the formula.
        for error, form in zip(failures, self._forms(), strict=False):
            if isinstance(error.__cause__, FLOAT_ERRORS):
                return form
        # These are the signs of a wrong form, so another failure is more likely the real one.
        raise min(failures, key=lambda failure: isinstance(failure.__cause__, TypeError | IndexError | AttributeError))

    @cached_property
    def spread(self) -> list[list[float]]:
        """Probes of the whole domain."""
        return list(self.probes(self.domain.sides))

    def probes(self, sides: Sequence[tuple[float, float]]) -> Iterator[list[float]]:
        """Yield unremarkable points of a box, with a positive value for each parameter."""
        # Far out, an exact factorial or power would take for ever.
        near = [_near_zero(*side) if self.domain.discrete else side for side in sides]
        sides = [*near, *[(0.0, math.inf)] * len(self.parameters)]
        for i in range(len(_FRACTIONS)):
            point = [inside(*side, _FRACTIONS[(i + j) % len(_FRACTIONS)]) for j, side in enumerate(sides)]
            if self.domain.discrete:
                point[: self.domain.dimension] = map(round, point[: self.domain.dimension])
            yield point

    def value(self, point: Sequence[float]) -> float:
        """The function at one point. Whatever goes wrong is a `HatboxError`, with the user's exception as cause."""
        return self._value(point, self.form)

    def value_on_floats(self, point: Sequence[float]) -> float:
        """As `value`, with NumPy's floats for whole numbers too, or NaN. On Python's ints, ``~(k > 2)`` is never 0."""
        try:
            return self._value(point, Form(self.form.together, self.form.shape, floats=True))
        except HatboxError:
            return math.nan

    def values(self, points: Floats) -> Floats:
        """The function at many points, with NaN where float arithmetic raises."""
        if len(points) > 4 * _SPOT_CHECKS and self._vectorises:
            if (values := self._all_at_once(points)) is not None:
                return values
            self._vectorises = False
        return np.array([self._value_or_nan(point) for point in points.tolist()], dtype=float)

    def on_arrays(self, points: Floats) -> Floats | None:
        """What one call on arrays of floats gives, if that is a number for each point."""
        d, form = self.domain.dimension, self.form
        columns = list(points.T.copy())
        arguments: list[Any] = columns[:d]
        if form.together:
            arguments = [points[:, :d].copy() if form.shape == (1, d) else np.array(arguments)]
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.function(*arguments, **dict(zip(self.parameters, columns[d:], strict=True))))
        except Exception:
            return None
        return result.astype(float).ravel() if result.size == len(points) and result.dtype.kind in "biuf" else None

    def describe(self, point: Sequence[float]) -> str:
        d = self.domain.dimension
        texts = [str(int(each)) if self.domain.discrete else repr(float(each)) for each in point[:d]]
        named = [f", {name} = {value:.10g}" for name, value in zip(self.parameters, point[d:], strict=True)]
        return f"x = {texts[0] if d == 1 else '(' + ', '.join(texts) + ')'}{''.join(named)}"

    def _forms(self) -> list[Form]:
        d = self.domain.dimension
        apart = [Form(False), Form(False, (1,))]
        together = [Form(True, (d,)), Form(True, (1, d)), Form(True, (d, 1))]
        if d == 1:
            forms = apart + together[1:2]
        else:
            required, allowed = self._arity()
            forms = apart + together if required > 1 else together if allowed < d else together + apart
        return forms + [Form(form.together, form.shape, True) for form in forms if self.domain.discrete]

    def _arity(self) -> tuple[float, float]:
        """How many coordinates the signature requires and allows. One that does not say is taken to want them all."""
        try:
            declared = inspect.signature(self.function).parameters.values()
        except (TypeError, ValueError):
            return math.inf, math.inf
        if any(each.kind is each.VAR_POSITIONAL for each in declared):
            return math.inf, math.inf
        free = [each for each in declared if each.kind < each.VAR_POSITIONAL and each.name not in self.parameters]
        return sum(each.default is each.empty for each in free), len(free)

    def _value(self, point: Sequence[float], form: Form) -> float:
        d = self.domain.dimension
        number = int if self.domain.discrete and not form.floats else np.float64
        named = {name: np.float64(value) for name, value in zip(self.parameters, point[d:], strict=True)}
        try:
            with np.errstate(all="ignore"):
                result = self.function(*form.arguments([number(each) for each in point[:d]]), **named)
            return float(result) if isinstance(result, float) else _as_float(result)
        except _NotANumber as fault:
            raise HatboxError(
                f"the density returns {fault.args[0]} at {self.describe(point)}; {fault.args[1]}"
            ) from None
        except Exception as error:
            raise HatboxError(
                f"the density raises {type(error).__name__}: {error} at {self.describe(point)}; "
                "mend the function, or narrow the domain to where it works"
            ) from error

    def _value_or_nan(self, point: Sequence[float]) -> float:
        try:
            return self.value(point)
        except HatboxError as error:
            if isinstance(error.__cause__, FLOAT_ERRORS):
                return math.nan
            raise

    def _all_at_once(self, points: Floats) -> Floats | None:
        """One call on arrays, if it gives what single calls give at a spread of points and at its own extremes."""
        # Fixed-width integers overflow silently, and Python's do not.
        if self.domain.discrete or (values := self.on_arrays(points)) is None:
            return None
        spots = [*np.linspace(0, len(points) - 1, _SPOT_CHECKS - 2, dtype=int), values.argmax(), values.argmin()]
        singly = [self._value_or_nan(point) for point in points[spots].tolist()]
        return values if np.allclose(values[spots], singly, rtol=1e-10, atol=0, equal_nan=True) else None


class _NotANumber(Exception):
    """What was returned, and the remedy."""


def _as_float(result: Any) -> float:
    if result is None:
        raise _NotANumber("None", "is a `return` missing?")
    if isinstance(result, numbers.Real):
        return float(result)
    array = np.asarray(result, dtype=object if isinstance(result, list | tuple) else None)
    if array.size != 1:
        raise _NotANumber(f"an array of shape {array.shape}", "it must return one number for one point")
    number = array.item()
    if isinstance(number, complex):
        raise _NotANumber(f"the complex number {number}", "take its real part, or abs(...)**2 of an amplitude")
    if isinstance(number, str | bytes) or not hasattr(number, "__float__"):
        raise _NotANumber(reprlib.repr(result), "it must return a real number")
    return float(number)


def _near_zero(low: float, high: float) -> tuple[float, float]:
    nearest = min(max(0, low), high)
    return max(low, nearest - 20), min(high, nearest + 20)


def inside(low: float, high: float, fraction: float = _FRACTIONS[0]) -> float:
    """A point of an interval, which may be unbounded."""
    if math.isfinite(low) and math.isfinite(high):
        return low * (1 - fraction) + high * fraction
    reach = 2 * fraction / (1 - fraction)
    if math.isfinite(low):
        return low + reach * max(1.0, abs(low) / 16)
    return high - reach * max(1.0, abs(high) / 16) if math.isfinite(high) else math.tan(math.pi * (fraction - 0.45))
