"""One draw from each of many densities that share a formula."""

import math
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.engine.request import Shape
from hatbox.errors import HatboxError
from hatbox.family.model import trace
from hatbox.family.rows import BadRow, Rows

_RESERVED = "shape", "rng", "workers", "parameters"
_SCALARS = frozenset({float, int, np.float64, np.int64})


class Family:
    """Exact draws from ``f(x, a, b, ...)``, with different parameters for every draw.

    Parameters
    ----------
    f
        The density, which need not be normalised: a function of x and of the parameters, a formula such as
        ``"x^(a-1) * exp(-b*x)"``, or a family from `scipy.stats`. It is read once.
    domain
        ``(low, high)``. Each end is a number, an infinity, the name of a parameter, or a formula or function of
        parameters.
    log
        Whether `f` gives the logarithm of the density.
    discrete
        Whether to draw the integers of the domain, both ends included.
    parameters
        The names of the parameters of `f`, if they are not all its arguments after the first.

    Raises
    ------
    UnprovableError
        If `f` cannot be traced.

    Examples
    --------
    >>> gamma = Family(lambda x, a, b: (a - 1) * np.log(x) - b * x, (0, np.inf), log=True)
    >>> gamma.sample(5, a=[0.5, 2.0, 30.0], b=1.0, rng=1).shape
    (5, 3)
    >>> truncated = Family(lambda x: np.exp(-x * x / 2), ("low", "high"))
    >>> bool(100 < truncated.sample(low=100, high=np.inf, rng=1) < 101)
    True
    """

    guarantee = "proven"

    def __init__(
        self, f: Any, domain: Any, *, log: bool = False, discrete: bool = False, parameters: Iterable[str] | None = None
    ) -> None:
        self._rows = Rows(trace(f, domain, log, discrete, parameters))

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names that `sample` takes."""
        return self._rows.model.names

    def sample(
        self,
        /,
        shape: Shape | None = (),
        *,
        rng: Seed = None,
        workers: int | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        **named: ArrayLike,
    ) -> Any:
        """Return independent draws, of shape ``shape +`` the shape to which the parameters broadcast.

        For one seed, a draw depends only on its flat index and on its own parameters.

        Parameters
        ----------
        shape
            How many draws to make for each row of parameters.
        rng
            Whatever `numpy.random.default_rng` takes. A Generator is advanced.
        workers
            The most threads to use. By default, large requests use every available core.
        parameters
            Parameters by name, for those whose names this method has taken.
        **named
            The other parameters, as numbers or arrays.

        Raises
        ------
        HatboxError
            If some row is NaN, or its density is negative, undefined, zero everywhere or not integrable.
        """
        values, rows = self._values(named, parameters), self._rows
        if type(shape) is tuple and not shape and workers is None and _SCALARS.issuperset(map(type, values)):
            return self._one(key_from(rng), values)[0]
        lengths, arrays = request.axes(shape), list(map(_numbers, self.parameters, values))
        workers = None if workers is None else request.whole(workers, "workers", 1)
        inner = self._broadcast(arrays)
        out = request.allocate(request.axes(lengths + inner), rows.dtype)
        try:
            rows.fill(key_from(rng), [_column(each, out.shape) for each in arrays], out.reshape(-1), workers)
        except BadRow as bad:
            raise self._refusal(bad, inner) from None
        return out if out.ndim else out[()]

    def method(self, /, parameters: Mapping[str, float] | None = None, **named: float) -> str:
        """A few words on how one row is drawn, which decides only how fast."""
        arrays = list(map(_numbers, self.parameters, self._values(named, parameters)))
        if self._broadcast(arrays):
            raise HatboxError("method describes one row. Give one number for each parameter.")
        return self._one(0, arrays)[1]

    def _one(self, key: int, values: list[Any]) -> tuple[Any, str]:
        try:
            return self._rows.one(key, values)
        except BadRow as bad:
            raise self._refusal(bad, ()) from None

    def _values(self, named: Mapping[str, Any], more: Mapping[str, Any] | None) -> list[Any]:
        """The parameters, in the model's order."""
        model = self._rows.model
        if more is not None:
            if not isinstance(more, Mapping) or not named.keys().isdisjoint(more):
                raise HatboxError(f"parameters is {reprlib.repr(more)}. Give a dict of those that no keyword gives.")
            named = {**named, **more}
        given = {**model.defaults, **named} if model.defaults else named
        try:
            if len(given) == len(model.names):
                return [given[name] for name in model.names]
        except KeyError:
            pass
        raise self._mismatch(given)

    def _mismatch(self, given: Mapping[str, Any]) -> HatboxError:
        known = f"Its parameters are {', '.join(self.parameters) or 'none'}."
        if unknown := [name for name in given if name not in self.parameters]:
            return HatboxError(f"The family has no parameter {unknown[0]!r}. {known}")
        missing = next(name for name in self.parameters if name not in given)
        if missing in _RESERVED:
            return HatboxError(
                f"The parameter {missing!r} has the name of an argument of sample. "
                f"Pass it as parameters={{{missing!r}: ...}}."
            )
        return HatboxError(f"The family needs a value for {missing!r}. {known}")

    def _broadcast(self, arrays: list[NDArray[Any]]) -> tuple[int, ...]:
        try:
            return np.broadcast_shapes(*[each.shape for each in arrays])
        except ValueError:
            shapes = ", ".join(f"{name} has {each.shape}" for name, each in zip(self.parameters, arrays, strict=True))
            raise HatboxError(f"The shapes of the parameters do not broadcast together: {shapes}.") from None

    def _refusal(self, bad: BadRow, shape: tuple[int, ...]) -> HatboxError:
        flat, row, error = bad.args
        index = tuple(map(int, np.unravel_index(flat % math.prod(shape), shape)))
        place = f"row {index[0] if len(index) == 1 else index}" if index else "the row"
        values = ", ".join(f"{name} = {value!r}" for name, value in zip(self.parameters, row.tolist(), strict=True))
        cause = str(error)
        refusal: HatboxError = type(error)(f"There is no draw for {place} with {values}. {cause[0].upper()}{cause[1:]}")
        return refusal

    def __repr__(self) -> str:
        return f"<Family of {self._rows.model.name} with parameters ({', '.join(self.parameters)})>"


def _numbers(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf" and not np.ma.is_masked(value):
            return array
    except ValueError:
        pass
    raise HatboxError(f"The parameter {name} is {reprlib.repr(value)}. Give a real number or an array of them.")


def _column(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """A view with an entry for each draw, flat where that needs no copy."""
    if array.size == 1 or (array.size == math.prod(shape) and (array.ndim == 1 or array.flags.c_contiguous)):
        return np.broadcast_to(array.reshape(-1), math.prod(shape))
    return np.broadcast_to(array, shape)
