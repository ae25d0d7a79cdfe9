"""K-means under the chi-square dissimilarity (Liu and Hu, 2019)."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from rbsrisea.cluster._chi_square import assign, move_means, tiled
from rbsrisea.cluster.base import COUNT, RANDOM_STATE, Clusterer, generator

FLOOR = 1e-3  # of a feature's mean over all rows


class Run(NamedTuple):
    cost: float
    labels: np.ndarray
    means: np.ndarray
    rounds: int


class ChiSquareKMeans(Clusterer):
    """K-means by Σ (x − v)² / v, which lets clusters far from the origin be wide and large.

    A feature with negative values is shifted to start at zero; the others are used as they are.

    Parameters
    ----------
    n_clusters
        The number of clusters.
    n_init
        The number of starts from random rows. The one with the lowest objective is kept.
    max_iter
        The most rounds from one start.
    random_state
        A seed, `RandomState` or `Generator`.

    Attributes
    ----------
    labels_, cluster_centers_
        Each row's cluster, and the clusters' means in the units of the input.
    inertia_
        The objective: the sum of each row's dissimilarity to its cluster's mean.
    n_iter_
        The number of rounds from the start that was kept.
    shift_, floor_
        What is added to each feature, and the least that it is divided by.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> X = np.vstack([rng.normal(8, 2, (2000, 2)), rng.normal(2, 0.5, (100, 2))])
    >>> labels = ChiSquareKMeans(n_clusters=2, random_state=1).fit_predict(X)
    >>> np.sort(np.bincount(labels)).round(-2)
    array([ 100, 2000])
    """

    _parameter_constraints: ClassVar[dict] = {
        **dict.fromkeys(["n_clusters", "n_init", "max_iter"], COUNT),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_init: int = 10,
        max_iter: int = 300,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._training_rows(X)
        rng = generator(self.random_state)
        self.shift_ = np.maximum(-X.min(axis=0), 0)
        X = X + self.shift_
        overall = X.mean(axis=0)
        self.floor_ = FLOOR * np.where(overall > 0, overall, 1)
        tiles = tiled(X)
        starts = (rng.choice(len(X), self.n_clusters, replace=False) for _ in range(self.n_init))
        best = min((self._run(X, tiles, X[rows]) for rows in starts), key=lambda run: run.cost)
        self.inertia_, self.labels_, means, self.n_iter_ = best
        self.cluster_centers_ = means - self.shift_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster with the least dissimilar mean."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        return self._assign(tiled(X + self.shift_), self.cluster_centers_ + self.shift_, len(X))[0]

    def _run(self, X: np.ndarray, tiles: np.ndarray, means: np.ndarray) -> Run:
        labels, costs = self._assign(tiles, means, len(X))
        rounds, moved = 0, True
        while moved and rounds < self.max_iter:
            before = means.copy()
            move_means(X, labels, costs, means)
            assign(tiles, means, self.floor_, labels, costs)
            rounds, moved = rounds + 1, not np.array_equal(before, means)
        return Run(float(costs.sum()), labels, means, rounds)

    def _assign(
        self, tiles: np.ndarray, means: np.ndarray, n_rows: int
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, costs = np.zeros(n_rows, dtype=np.intp), np.zeros(n_rows)
        assign(tiles, means, self.floor_, labels, costs)
        return labels, costs
