"""Formulas given as text: what their names mean, and their evaluation on plain or traced numbers."""

import difflib
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hatbox.errors import HatboxError
from hatbox.tracing.parsing import Step, complain, parse
from hatbox.tracing.symbolic import reals
from hatbox.tracing.symbolic.conversions import holds_traced
from hatbox.tracing.symbolic.registry import stand_in
from hatbox.tracing.symbolic.session import current

_PREFIXES = "np.", "numpy.", "math.", "scipy.special.", "special.", "sp."
_CONSTANTS = {"pi": math.pi, "\N{GREEK SMALL LETTER PI}": math.pi, "e": math.e, "inf": math.inf, "infinity": math.inf}
_ALIASES = {"ln": "log", "abs": "absolute", "pow": "power", "mod": "remainder", "round": "rint", "lgamma": "gammaln"}
_ALIASES |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.remainder,
    "^": np.power,
    "and": np.logical_and,
    "or": np.logical_or,
    "if": lambda a, condition, b: np.where(condition, a, b),
    "unary -": np.negative,
    "unary +": np.positive,
    "unary not": np.logical_not,
}
#: Each function, with the least and the greatest number of its arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int, float]] = {
    **{
        ufunc.__name__: (ufunc, ufunc.nin, ufunc.nin)
        for ufunc in (*reals.PREDICATES, *reals.LOGIC, *reals.ARITHMETIC, *reals.ANALYSIS)
        if "d" in "".join(ufunc.types) and ufunc is not np.ldexp
    },
    "where": (np.where, 3, 3),
    "clip": (np.clip, 3, 3),
    "sinc": (np.sinc, 1, 1),
    "max": (lambda *values: functools.reduce(np.maximum, values), 2, math.inf),
    "min": (lambda *values: functools.reduce(np.minimum, values), 2, math.inf),
    "sec": (lambda x: 1 / np.cos(x), 1, 1),
    "csc": (lambda x: 1 / np.sin(x), 1, 1),
    "cot": (lambda x: np.cos(x) / np.sin(x), 1, 1),
    "sech": (lambda x: 1 / np.cosh(x), 1, 1),
    "csch": (lambda x: 1 / np.sinh(x), 1, 1),
    "coth": (lambda x: 1 / np.tanh(x), 1, 1),
}


class Formula:
    """A function of `dimension` coordinates, and of `parameters` given by keyword.

    One coordinate may have any name. Several are x, y, z, or x0, x1, ..., or x1, x2, ...

    >>> float(Formula("x^2 if x > 1 else 0")(3.0))
    9.0
    """

    def __init__(self, text: str, dimension: int = 1, parameters: Sequence[str] = ()) -> None:
        self.text, self.dimension, self.parameters = text, dimension, tuple(parameters)
        steps = parse(text)
        free = [step for step in steps if step.kind == "name" and step.text not in parameters]
        self.coordinates = self._coordinates([step for step in free if _constant(step.text) is None])
        self._program = [(self._meaning(step), step.arity) for step in steps]

    def __call__(self, /, *coordinates: Any, **parameters: Any) -> Any:
        values = {name: 1.0 * value for name, value in zip(self.coordinates, coordinates, strict=True)} | parameters
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for meaning, arity in self._program:
                if not arity:
                    stack.append(values[meaning] if isinstance(meaning, str) else meaning)
                    continue
                result = meaning(*stack[-arity:])
                # Truth values count as 0 and 1, whatever follows.
                stack[-arity:] = [result if result.dtype.kind == "f" else 1.0 * result]
        return stack[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.text, self.dimension, self.parameters)

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def _coordinates(self, free: list[Step]) -> list[str]:
        d, names = self.dimension, [step.text for step in free]
        schemes = [[f"x{i + first}" for i in range(d)] for first in (0, 1)]
        if d == 1:
            schemes = [["x"], ["k"], *[[name] for name in names if _is_variable(name)][:1]]
        elif d <= 3:
            schemes.insert(0, list("xyz"[:d]))
        scheme = max(schemes, key=lambda each: len(set(each) & set(names)))
        for step in free:
            if step.text not in scheme:
                complain(self.text, step.position, _unknown_name(step.text, scheme))
        return scheme

    def _meaning(self, step: Step) -> Any:
        if step.kind == "number":
            return float(step.text)
        if step.kind == "name":
            return step.text if step.text in (*self.coordinates, *self.parameters) else _constant(step.text)
        if step.kind == "chain":
            return functools.partial(_compare, [_COMPARISONS[symbol] for symbol in step.text.split()])
        return _OPERATORS[step.text] if step.kind == "operator" else self._function(step)

    def _function(self, step: Step) -> Callable[..., Any]:
        name = _ALIASES.get(_bare(step.text), _bare(step.text))
        if step.text in (*self.coordinates, *self.parameters) or name in _CONSTANTS:
            complain(self.text, step.position, f"{step.text} is not a function; to multiply, write {step.text}*(...)")
        known = _FUNCTIONS if name in _FUNCTIONS else _special_functions() | _FUNCTIONS
        if name not in known:
            guesses = difflib.get_close_matches(name.lower(), [*known, *_ALIASES], n=1)
            hint = f"did you mean {guesses[0]}?" if guesses else "use the names of NumPy and scipy.special"
            complain(self.text, step.position, f"the function {step.text!r} is unknown; {hint}")
        function, least, most = known[name]
        if not least <= step.arity <= most:
            wanted = f"{least} argument{'s' * (least > 1)}{' or more' * (most > least)}"
            complain(self.text, step.position, f"{step.text} takes {wanted}, not {step.arity}")
        return function


stand_in(Formula)(lambda formula: formula)  # it needs no re-binding


def parse_number(text: str) -> float:
    """The value of a constant formula, such as ``-pi/2``, ``1e6`` or ``-inf``."""
    value = float(Formula(text, dimension=0)())
    if math.isnan(value):
        raise HatboxError(f"{text!r} is undefined (NaN); give a number, such as 2.5, -pi/2 or inf")
    return value


def _bare(name: str) -> str:
    return next((name.removeprefix(prefix) for prefix in _PREFIXES if name.startswith(prefix)), name)


def _constant(name: str) -> float | None:
    bare = _bare(name)
    return _CONSTANTS.get(bare.lower() if len(bare) > 2 else bare)


def _is_variable(name: str) -> bool:
    return "." not in name and name not in _FUNCTIONS and name.isidentifier() and name.lower() not in ("nan", "pi")


def _unknown_name(name: str, coordinates: list[str]) -> str:
    if _ALIASES.get(_bare(name), _bare(name)) in _FUNCTIONS:
        return f"{name} is a function; write {name}(...)"
    if len(name) > 1 and set(name) <= set(coordinates):
        return f"the name {name!r} is unknown; to multiply, write {'*'.join(name)}"
    if not coordinates:
        return f"the name {name!r} is unknown; give a number, which may use pi, e and inf"
    listed = ", ".join(coordinates if len(coordinates) < 5 else [*coordinates[:2], "...", coordinates[-1]])
    verb = "variable is" if len(coordinates) == 1 else "variables are"
    another = ", or give the domain another side for it" * (name in ("y", "z"))
    return f"the name {name!r} is unknown; the {verb} {listed}, so put a number in its place{another}"


def _compare(comparisons: list[np.ufunc], *values: Any) -> Any:
    return functools.reduce(np.logical_and, map(lambda test, a, b: test(a, b), comparisons, values, values[1:]))


def _special_functions() -> dict[str, tuple[Callable[..., Any], int, float]]:
    import scipy.special

    from hatbox.graph.special import FUNCTIONS

    def entry(function: Any) -> tuple[Callable[..., Any], int, float]:
        if isinstance(function, np.ufunc):
            return function, function.nin, function.nin
        declared = inspect.signature(function).parameters.values()
        required = sum(each.default is each.empty for each in declared)
        return functools.partial(_call, function), required, required

    return {name: entry(getattr(scipy.special, name)) for name in FUNCTIONS if hasattr(scipy.special, name)}


def _call(function: Callable[..., Any], *args: Any) -> Any:
    return current().rebinder.call(function, args, {}) if holds_traced(args) else np.asarray(function(*args))
