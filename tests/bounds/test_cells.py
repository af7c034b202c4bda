import numpy as np
import pytest

from hatbox.bounds import cells


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("domain", [(-np.inf, np.inf), (0, 1), (-7, -2), (3, 10**12), (10**9, 10**9 + 1)])
def test_cells_tile_the_domain_however_they_are_split(domain, discrete):
    rng = np.random.default_rng(1)
    low, high = cells.reach(*domain, discrete)
    edges = cells.cover(low, high, discrete)
    for _ in range(4):
        parents = edges
        edges, parent = cells.split(parents, rng.integers(2, 5, parents.shape[1]), discrete)
        assert (edges[0, 0], edges[1, -1]) == (low, high)
        assert np.array_equal(edges[0, 1:], edges[1, :-1])
        assert (edges[0] < edges[1]).all()
        assert not ((edges[0] < 0) & (edges[1] > 0)).any()
        assert np.array_equal(np.bincount(parent) > 1, cells.divisible(parents, discrete))
        assert not discrete or np.array_equal(edges, np.floor(edges))
