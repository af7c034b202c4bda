"""One draw from each of many densities that share a formula."""

import reprlib
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hatbox.engine import request
from hatbox.engine.bits import Seed, key_from
from hatbox.engine.request import Shape
from hatbox.errors import HatboxError
from hatbox.family.model import trace
from hatbox.family.rows import Rows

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
        self._model = trace(f, domain, log, discrete, parameters)
        self._variants: dict[tuple[str, ...], Rows] = {}

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names that `sample` takes."""
        return self._model.names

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
        # Keywords in the family's own order need no arranging, which is a fifth of a scalar call.
        rows = self._variants.get(tuple(named)) if parameters is None else None
        rows, values = (rows, named.values()) if rows else self._arrange(named, parameters)
        if type(shape) is tuple and not shape and workers is None and _SCALARS.issuperset(map(type, values)):
            try:
                return rows.one(key_from(rng), values)[0]
            except (OverflowError, struct.error):  # an int beyond the floats, which the checks below refuse
                pass
        lengths, (arrays, inner) = request.axes(shape), _broadcast(rows.model.names, values)
        workers = None if workers is None else request.whole(workers, "workers", 1)
        out = _allocate(lengths + inner, rows.dtype)
        rows.fill(key_from(rng), arrays, inner, out, workers)
        return out if out.ndim else out[()]

    def method(self, /, parameters: Mapping[str, float] | None = None, **named: float) -> str:
        """A few words on how one row is drawn, which decides only how fast."""
        rows, values = self._arrange(named, parameters)
        arrays, shape = _broadcast(rows.model.names, values)
        if shape:
            raise HatboxError("method describes one row. Give one number for each parameter.")
        return rows.one(0, arrays)[1]

    def _arrange(self, named: Mapping[str, Any], more: Mapping[str, Any] | None) -> tuple[Rows, Iterable[Any]]:
        """What draws with these parameters, and their values in its order."""
        if more is not None:
            if not isinstance(more, Mapping) or not named.keys().isdisjoint(more):
                raise HatboxError(f"parameters is {reprlib.repr(more)}. Give a dict of those that no keyword gives.")
            named = {**named, **more}
        given = tuple(filter(named.__contains__, self._model.names))
        if len(given) < len(named):
            unknown = next(name for name in named if name not in given)
            raise HatboxError(f"The family has no parameter {unknown!r}. {self._listing()}")
        rows = self._variants.get(given) or self._variants.setdefault(given, self._variant(given))
        return rows, tuple(map(named.__getitem__, given))

    def _variant(self, given: tuple[str, ...]) -> Rows:
        """A default that is left alone becomes a constant, so that ``loc=0`` hides nothing from the proofs."""
        model = self._model
        absent = [name for name in model.names if name not in given]
        for name in absent:
            if name in _RESERVED and name not in model.defaults:
                raise HatboxError(
                    f"The parameter {name!r} has the name of an argument of sample. "
                    f"Pass it as parameters={{{name!r}: ...}}."
                )
            if name not in model.defaults:
                raise HatboxError(f"The family needs a value for {name!r}. {self._listing()}")
        return Rows(model.with_defaults(absent))

    def _listing(self) -> str:
        return f"Its parameters are {', '.join(self.parameters)}." if self.parameters else "It has no parameters."

    def __repr__(self) -> str:
        return f"<Family of {self._model.name} with parameters ({', '.join(self.parameters)})>"


def _allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    try:
        return request.allocate(shape, dtype)
    except HatboxError as error:
        raise HatboxError(f"Draws of shape {shape} need more memory than there is. Take the rows in parts.") from error


def _broadcast(names: Sequence[str], values: Iterable[Any]) -> tuple[list[NDArray[Any]], tuple[int, ...]]:
    arrays = list(map(_numbers, names, values))
    try:
        distinct = {each.shape for each in arrays} - {()}
        return arrays, distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
    except ValueError:
        shapes = ", ".join(f"{name} has {each.shape}" for name, each in zip(names, arrays, strict=True))
        raise HatboxError(f"The shapes of the parameters do not broadcast together: {shapes}.") from None


def _numbers(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf" and not np.ma.is_masked(value):
            return array
    except ValueError:
        pass
    raise HatboxError(f"The parameter {name} is {reprlib.repr(value)}. Give a real number or an array of them.")
