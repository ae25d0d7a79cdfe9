"""What the clusterers share: their checks of input, and the handling of `random_state`."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import validate_data

COUNT = [Interval(Integral, 1, None, closed="left")]
RANDOM_STATE = ["random_state", np.random.Generator]


def generator(random_state: Any) -> np.random.Generator:
    """Read `random_state` as scikit-learn does, except that None leaves global state alone."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    return np.random.default_rng(random_state)


class Clusterer(ClusterMixin, BaseEstimator):
    n_clusters: int

    def _training_rows(self, X: Any) -> np.ndarray:
        self._validate_params()
        X = validate_data(self, X, dtype=np.float64, order="C")
        if len(X) < self.n_clusters:
            raise ValueError(f"n_samples={len(X)} should be >= n_clusters={self.n_clusters}.")
        return X


def unit(X: np.ndarray) -> float:
    """A power of two near the largest value. Dividing by it is exact, and keeps squares finite."""
    return float(np.ldexp(0.5, np.frexp(max(X.max(), -X.min()))[1]))
