"""Rules for `scipy.spatial`."""

from typing import Any

import numpy as np
from scipy.spatial import distance

from hatbox.tracing.symbolic.conversions import lift
from hatbox.tracing.symbolic.registry import rule
from hatbox.tracing.symbolic.session import Blocked

_METRICS = {
    "euclidean": lambda offsets: np.sqrt(np.sum(offsets**2, axis=-1)),
    "sqeuclidean": lambda offsets: np.sum(offsets**2, axis=-1),
    "cityblock": lambda offsets: np.sum(abs(offsets), axis=-1),
}


def _length(offsets: Any, metric: str) -> Any:
    if metric not in _METRICS:
        raise Blocked(f"distances in the metric {metric!r}")
    return _METRICS[metric](offsets)


@rule(distance.cdist)
def _cdist(XA: Any, XB: Any, metric: str = "euclidean") -> Any:
    return _length(lift(XA)[:, None] - lift(XB)[None, :], metric)


@rule(distance.pdist)
def _pdist(X: Any, metric: str = "euclidean") -> Any:
    first, second = np.triu_indices(len(X), 1)
    return _length(lift(X)[first] - lift(X)[second], metric)
