"""Samplers as random variables of scipy.stats, whose `truncate` and `Mixture` refuse mere look-alikes.

`make_distribution` takes a custom object only if it is continuous and has a parameter. It takes the older kind of
distribution with neither condition, so a sampler is first dressed as one of those.
"""

from typing import Any

import numpy as np
from scipy import stats

from hatbox.variable import RandomVariable


def random_variable(sampler: RandomVariable, discrete: bool) -> Any:
    low, high = sampler.support()
    law: Any = (_Discrete if discrete else _Continuous)(a=low, b=high, name="hatbox")
    law.sampler = sampler
    return stats.make_distribution(law)()


class _Shared:
    sampler: RandomVariable

    def _shape_info(self) -> list[Any]:
        return []

    def _cdf(self, x: Any) -> Any:
        return self.sampler.cdf(x)

    def _sf(self, x: Any) -> Any:
        return self.sampler.ccdf(x)

    def _ppf(self, p: Any) -> Any:
        return self.sampler.icdf(p)

    def _isf(self, p: Any) -> Any:
        return self.sampler.iccdf(p)

    def _stats(self) -> tuple[float, float, None, None]:
        return self.sampler.mean(), self.sampler.variance(), None, None

    def _rvs(self, size: Any = (), random_state: Any = None) -> Any:
        return np.asarray(self.sampler.sample(size, rng=random_state))


class _Continuous(_Shared, stats.rv_continuous):  # type: ignore[misc]
    def _pdf(self, x: Any, *_: Any) -> Any:
        return self.sampler.pdf(x)

    def _logpdf(self, x: Any, *_: Any) -> Any:
        return self.sampler.logpdf(x)


class _Discrete(_Shared, stats.rv_discrete):  # type: ignore[misc]
    def _pmf(self, k: Any) -> Any:
        return self.sampler.pmf(k)

    def _logpmf(self, k: Any) -> Any:
        return self.sampler.logpmf(k)
