"""Arrays that share memory in NumPy change together in a trace, or the trace is refused. Nothing is verified here."""

import itertools

import numpy as np
import pytest

import hatbox as hb
from hatbox.graph.program import Program
from hatbox.tracing.density import Density

VIEWS = {
    "slice": lambda a: a[1:],
    "row": lambda a: a[1],
    "column": lambda a: a[:, 1],
    "slice_of_slice": lambda a: a[::-1][1:, 1][::2],
    "transpose": lambda a: a.T,
    "moved_axis": lambda a: np.moveaxis(a[None], 0, 2),
    "new_axis": lambda a: np.expand_dims(a, 1),
    "split_axis": lambda a: a[:, 0].reshape(2, -1),
    "flip": np.flip,
    "flipud": np.flipud,
    "rot90": np.rot90,
    "split": lambda a: np.split(a, 2)[0],
    "real": np.real,
    "einsum": lambda a: np.einsum("ij->ji", a),
    "taken_row": lambda a: np.take(a, 0, axis=0),
    "conjugate": lambda a: a.conj(),
    "same_type": np.float64,
    "unclipped": lambda a: np.clip(a, -np.inf, None),
    "padded": lambda a: np.pad(a, 1),
    "grid": lambda a: np.meshgrid(a[0], a[1])[0],
    "slice_of_flat": lambda a: a.flat[:4],
    "copy": lambda a: a.copy(),
    "chosen_rows": lambda a: a[[0, 1]],
    "flattened": lambda a: a.flatten(),
}
#: Some are views only in one order of memory, and the others cannot be written back.
DOUBTFUL = {
    "ravel": np.ravel,
    "ravel_of_transpose": lambda a: a.T.ravel(),
    "ravel_of_column": lambda a: a[:, 1].ravel(),
    "joined_axes": lambda a: (a.T).reshape(-1),
    "contiguous": lambda a: np.ascontiguousarray(a.T),
    "diagonal": lambda a: np.einsum("ii->i", a[:2, :2]),
    "broadcast": lambda a: np.broadcast_arrays(a, 1.0)[0],
}


def weighted(a):
    return np.sum(a * np.arange(1, a.size + 1).reshape(a.shape) ** 2)


def scale(a, x):
    a *= 1 + x


def set_entry(a, x):
    a[(-1,) * a.ndim] = 7 * x


def changing(make, change, rows, to_base, starts_plain):
    def f(x):
        base = np.arange(3.0 * rows).reshape(rows, 3).copy()
        base = np.array(base) if starts_plain else base + x
        other = make(base)
        for _ in range(2):
            change(base if to_base else other, x)
        return weighted(other if to_base else base) + weighted(base if to_base else other)

    return f


def assert_agrees(f):
    density, points = Density.of(f, (0, 1)), np.array([0.2, 0.7])
    traced = Program([density.trace()], density.variables).values(points)[0][0]
    np.testing.assert_allclose(traced, density.evaluate(points), rtol=1e-12)


@pytest.mark.parametrize("to_base", [True, False])
@pytest.mark.parametrize("name", VIEWS | DOUBTFUL)
def test_view_follows_its_base(name, to_base):
    for rows, change, starts_plain in itertools.product([4, 10], [scale, set_entry], [False, True]):
        try:
            assert_agrees(changing((VIEWS | DOUBTFUL)[name], change, rows, to_base, starts_plain))
        except hb.UnprovableError as error:
            if name in VIEWS or "share its memory" not in str(error):
                raise


def writes_through_flat(x):
    a = np.zeros((3, 3))
    a.flat[::4] = x
    return weighted(a)


def writes_through_ravel(x):
    column = np.ones((3, 1))
    column.ravel()[1] = x
    return weighted(column)


def writes_a_part(x):
    z = x * np.array([1 + 2j, 3 - 1j])
    real, imaginary = z.real, z.imag
    imaginary[0] = 5
    z *= 1j
    return weighted(real) + 2 * weighted(imaginary)


DATA = np.arange(12.0)


def adds_to_computed_data(x):
    doubled = 2 * DATA
    head = doubled[:3]
    doubled += x
    return np.nansum(head)


def fills_in_branches(x):
    a = x * np.ones(12)
    head = a[:9]
    for i in range(6):
        if np.sin(9 * i * x) > 0:
            a[i] = 3.0
    return weighted(head)


@pytest.mark.parametrize(
    "f", [writes_through_flat, writes_through_ravel, writes_a_part, adds_to_computed_data, fills_in_branches]
)
def test_other_ways_to_write(f):
    assert_agrees(f)


def test_views_made_outside_the_function_are_refused_only_if_written_to():
    buffer = np.ones(4)
    head = buffer[:2]

    def f(x):
        buffer[0] = x
        return head.sum()

    masked = np.ma.masked_less(DATA, 3)
    assert_agrees(lambda x: x * buffer.sum() + head.sum() + masked.compressed().sum())
    with pytest.raises(hb.UnprovableError, match="is a view"):
        Density.of(f, (0, 1)).trace()
