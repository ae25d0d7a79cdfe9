"""Clustering by density peaks (Rodriguez and Laio, 2014), in memory linear in the rows."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.utils._param_validation import Interval

from rbsrisea.cluster._peaks import count_within, find_parents
from rbsrisea.cluster.base import COUNT, Clusterer, unit

MAX_ROWS = 1_000_000
ROWS_FOR_EXACT_CUTOFF = 4_000
SAMPLED_PAIRS = 1_000_000
ROUNDING = 1e-12  # on a grid, many pairs lie exactly at the cut-off


class DensityPeaks(Clusterer):
    """Take dense rows far from any denser row as centres, and follow the density up to them.

    Parameters
    ----------
    n_clusters
        The number of centres.
    quantile
        The cut-off distance, as a quantile of the distances between all pairs of rows.

    Attributes
    ----------
    labels_
        Each row's cluster.
    center_indices_, cluster_centers_
        The rows that are centres, densest first, and their values.
    cutoff_
        The cut-off distance.
    density_
        Each row's count of other rows within `cutoff_`.
    parent_, delta_
        Each row's nearest denser row and the distance to it. The densest row has the parent −1,
        and its distance to the farthest row.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs([300, 40], centers=[[0, 0], [9, 9]], random_state=1)
    >>> np.bincount(DensityPeaks(n_clusters=2).fit_predict(X))
    array([300,  40])
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_clusters": COUNT,
        "quantile": [Interval(Real, 0, 1, closed="neither")],
    }

    def __init__(self, n_clusters: int = 2, *, quantile: float = 0.02) -> None:
        self.n_clusters = n_clusters
        self.quantile = quantile

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._training_rows(X)
        if len(X) > MAX_ROWS:
            raise ValueError(
                f"Density peaks compares all pairs of rows, and takes at most {MAX_ROWS:,} rows; "
                f"got {len(X):,}."
            )
        scale = unit(X)
        table = np.divide(X.T, scale, order="C")
        cutoff = _cutoff(table, self.quantile)
        self.density_ = np.zeros(len(X), dtype=np.intp)
        count_within(table, cutoff**2 * (1 + ROUNDING), self.density_)
        order = np.argsort(-self.density_, kind="stable")
        self.parent_, delta = _link(table, order)
        self.cutoff_, self.delta_ = cutoff * scale, delta * scale

        prominence = (self.density_ * delta)[order]
        prominence[0] = np.inf
        leaders = np.argsort(-prominence, kind="stable")[: self.n_clusters]
        self.center_indices_ = order[np.sort(leaders)]
        self.cluster_centers_ = X[self.center_indices_]
        self.labels_ = _follow(self.parent_, self.center_indices_)
        return self


def _cutoff(table: np.ndarray, quantile: float) -> float:
    n_rows = table.shape[1]
    if n_rows == 1:
        return 0.0
    if n_rows <= ROWS_FOR_EXACT_CUTOFF:
        distances = pdist(np.ascontiguousarray(table.T))
    else:
        rng = np.random.default_rng(0)  # fixed, so that the same rows give the same clusters
        first = rng.integers(n_rows, size=SAMPLED_PAIRS)
        second = (first + rng.integers(1, n_rows, size=SAMPLED_PAIRS)) % n_rows
        distances = np.sqrt(sum((line[first] - line[second]) ** 2 for line in table))
    return float(np.quantile(distances, quantile, overwrite_input=True))


def _link(table: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's parent and its distance, given the rows in order of falling density."""
    parents, nearest = np.zeros_like(order), np.full(len(order), np.inf)
    find_parents(table.take(order, axis=1), parents, nearest)
    parents = order[parents]
    parents[0] = -1
    nearest[0] = np.max(sum((line - line[order[0]]) ** 2 for line in table))
    ranks = np.argsort(order)
    return parents[ranks], np.sqrt(nearest[ranks])


def _follow(parents: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Number each row by the first centre among its ancestors."""
    roots = parents.copy()
    roots[centres] = centres
    for _ in range(len(roots).bit_length()):  # each jump doubles the reach
        roots = roots[roots]
    numbers = np.empty_like(roots)
    numbers[centres] = np.arange(len(centres))
    return numbers[roots]
