"""Random programs of array operations give the same numbers on traced arrays as on NumPy's."""

import numpy as np
import pytest

from hatbox.graph.program import Program
from hatbox.tracing.density import Density


def assigned(a, key, value):
    a = a.copy()
    a[key] = value
    return a


def shuffled_axes(a, rng):
    return a.transpose(rng.permutation(a.ndim))


def some_index(a, rng):
    def part(n):
        return [int(rng.integers(-n, n)), slice(None), slice(None, None, -1), slice(n // 3, None, 2)][rng.integers(4)]

    key = [part(n) for n in a.shape[: rng.integers(1, a.ndim + 1)]]
    if rng.random() < 0.4:
        axis = rng.integers(len(key))
        key[axis] = rng.integers(0, a.shape[axis], rng.choice([2, 9]))
    if rng.random() < 0.3:
        key.insert(rng.integers(len(key) + 1), None)
    return tuple(key)


STEPS = [
    shuffled_axes,
    lambda a, rng: np.sin(a) + rng.normal(size=a.shape[rng.integers(a.ndim) :]),
    lambda a, rng: a[..., None] * rng.normal(size=rng.choice([2, 9])) if a.size < 100 else a,
    lambda a, rng: a[some_index(a, rng)],
    lambda a, rng: a.sum(axis=rng.integers(a.ndim), keepdims=rng.random() < 0.5),
    lambda a, rng: np.cos(a).prod(axis=rng.integers(a.ndim)),
    lambda a, rng: a.max(axis=rng.integers(a.ndim)) - a.mean(),
    lambda a, rng: a.reshape(-1, a.shape[rng.integers(a.ndim)]),
    lambda a, rng: a.ravel(),
    lambda a, rng: a @ rng.normal(size=(a.shape[-1], rng.choice([1, 3, 8]))),
    lambda a, rng: np.concatenate([a, np.ones_like(a), a**2], axis=rng.integers(a.ndim)) if a.size < 100 else a,
    lambda a, rng: np.stack([a, rng.normal(size=a.shape)], axis=rng.integers(a.ndim + 1)) if a.size < 100 else a,
    lambda a, rng: np.roll(a, 2, axis=rng.integers(a.ndim)) - np.flip(a),
    lambda a, rng: np.einsum("...i,...i->...", a, np.cos(a)),
    lambda a, rng: assigned(a, a > 0.3, np.sqrt(a[a > 0.3])),
    lambda a, rng: assigned(a, (mask := rng.random(a.shape) < 0.6), -a[mask]),
    lambda a, rng: assigned(a, some_index(a, rng), a.sum()),
    lambda a, rng: abs(np.exp(1j * a).sum(axis=-1) / (2 + 1j * a[..., 0])) ** 2,
]


@pytest.mark.parametrize("seed", range(150))
def test_random_program(seed):
    def f(x):
        rng = np.random.default_rng(seed)
        a = x * rng.normal(size=rng.choice([1, 3, 8, 11, 40], rng.integers(1, 3)))
        for i in rng.integers(len(STEPS), size=5):
            a = np.atleast_1d(STEPS[i](a, rng))
        return np.sum(a * rng.normal(size=a.shape))

    density, x = Density.of(f, (-1, 1)), np.array([-0.7, 0.2, 0.9])
    traced = Program([density.trace()], density.variables).values(x)[0][0]
    np.testing.assert_allclose(traced, density.evaluate(x), rtol=1e-8, atol=1e-10)
