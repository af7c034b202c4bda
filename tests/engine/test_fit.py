"""The goodness-of-fit checks pass right draws and catch wrong ones."""

import numpy as np
import pytest
from fit import assert_fits_discrete, assert_share, failures
from scipy import stats


@pytest.fixture
def u():
    return np.random.default_rng(1).random(400_000)


def test_uniform_numbers_pass(u):
    assert not failures(u)


def test_a_slight_shift_is_caught(u):
    assert "Kolmogorov-Smirnov" in failures(u**1.02)


def test_a_narrow_hole_is_caught(u):
    assert "equal bins" in failures(u[(u < 0.5) | (u > 0.502)])


def test_a_missing_tail_is_caught_by_its_count_alone(u):
    assert set(failures(u[u < 1 - 1e-4])) == {"upper tail 1e-4"}


def test_dependent_neighbours_are_caught(u):
    u[1::100] = u[::100]
    assert set(failures(u)) == {"neighbouring pairs"}


def test_discrete_draws():
    draws = np.random.default_rng(2).poisson(3, 100_000)
    assert_fits_discrete(draws, stats.poisson(3).cdf)
    with pytest.raises(AssertionError, match="do not fit"):
        assert_fits_discrete(draws, stats.poisson(3.06).cdf)
    with pytest.raises(AssertionError, match="no probability"):
        assert_fits_discrete(np.append(draws, -1), stats.poisson(3).cdf)


def test_shares(u):
    assert_share(u < 0.3, 0.3)
    with pytest.raises(AssertionError):
        assert_share(u < 0.305, 0.3)
