"""Draw i depends only on the seed and i, for every structured method."""

import pickle

import numpy as np
import pytest

import hatbox as hb

LINE = (-np.inf, np.inf)


def bowl(x, y, z):
    return -(x * x + y * y + z * z + x * y + y * z)


CASES = {
    "identical factors": (lambda x, y, z: -abs(x) - abs(y) - abs(z), [LINE] * 3, False),
    "mixed factors": (lambda x, y, z: -(x * x + x * z + z * z) - abs(y), [LINE] * 3, False),
    "Gaussian": (bowl, [LINE] * 3, False),
    "screened": (bowl, [(-3, 3)] * 3, False),
    "tilted": (bowl, [(300, 500)] * 3, False),
    "elliptical": (lambda *x: -np.sqrt(1 - bowl(*x)), [LINE] * 3, False),
    "lattice": (bowl, [(-3, 3)] * 3, True),
}


@pytest.mark.parametrize("case", CASES)
def test_draws_do_not_depend_on_how_they_are_asked_for(case):
    f, domain, discrete = CASES[case]
    sampler = hb.Sampler(f, domain, log=True, discrete=discrete)
    x = sampler.sample(100_000, rng=1, workers=1)
    np.testing.assert_array_equal(sampler.sample(100_000, rng=1, workers=3), x)
    np.testing.assert_array_equal(np.concatenate(list(sampler.batches(1000, rng=1, size=37))), x[:1000])
    np.testing.assert_array_equal(sampler.sample(rng=1), x[0])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(sampler)).sample(50, rng=1), x[:50])
    assert sampler.sample(0).shape == (0, 3)
    if not discrete:
        np.testing.assert_array_equal(sampler.sample(50, rng=1, dtype="float32"), x[:50].astype(np.float32))


@pytest.mark.parametrize("case", CASES)
def test_the_last_draws_of_the_longest_request(case):
    f, domain, discrete = CASES[case]
    source = hb.Sampler(f, domain, log=True, discrete=discrete)._source
    both, last = np.empty((20, 3), source.dtype), np.empty((8, 3), source.dtype)
    source.fill(1, 2**62 - 10, both)
    source.fill(1, 2**62 + 2, last)
    np.testing.assert_array_equal(both[12:], last)
