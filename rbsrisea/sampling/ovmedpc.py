"""OVMEDPC (Zhang): a noise filter and oversampling, both led by density peaks."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from rbsrisea.cluster import DensityPeaks
from rbsrisea.cluster.base import COUNT
from rbsrisea.sampling._smote import Plan
from rbsrisea.sampling.base import SAMPLING_STRATEGY, Sampler, spare_classes
from rbsrisea.sampling.tables import Table
from rbsrisea.sampling.tables.kinds import filled


class OVMEDPC(Sampler):
    """Drop rows outvoted by their neighbours, and grow small classes towards dense centres.

    Parameters
    ----------
    sampling_strategy
        The classes to grow and their sizes, as in imbalanced-learn's `SMOTE`, counted after the
        noise is dropped.
    n_clusters
        The clusters among all rows, or as many as there are rows.
    categorical_features
        Names, positions or a mask of columns whose numbers are category codes.
    standardize
        Whether distances count each feature in its standard deviations, not its own unit.
    random_state
        A seed, `RandomState` or `Generator`.

    Attributes
    ----------
    sample_indices_, synthetic_
        For each row returned, the input row that it is or starts from, and whether it is new.
    removed_indices_
        The input rows that were dropped as noise.
    clusterer_
        The fitted `DensityPeaks`, whose row numbers are the input's.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([200, 20], centers=[[0, 0], [3, 3]], random_state=1)
    >>> sampler = OVMEDPC(random_state=1)
    >>> np.bincount(sampler.fit_resample(X, y)[1])
    array([200, 200])
    >>> sampler.removed_indices_
    array([126, 180])
    """

    _parameter_constraints: ClassVar[dict] = {
        **Sampler._parameter_constraints,
        "sampling_strategy": SAMPLING_STRATEGY,
        "n_clusters": COUNT,
    }

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        n_clusters: int = 5,
        categorical_features: Any = None,
        standardize: bool = False,
        random_state: Any = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.n_clusters = n_clusters
        self.categorical_features = categorical_features
        self.standardize = standardize
        self.random_state = random_state

    def _fit_resample(
        self, table: Table, y: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, Plan]:
        points = filled(table.embed(table.values, self.standardize))
        self.clusterer_ = DensityPeaks(min(self.n_clusters, len(y))).fit(points)
        kept = np.flatnonzero(~spare_classes(outvoted(self.clusterer_.parent_, y), y))
        self._recount(y[kept])
        pairs = [
            self._pair(kept[y[kept] == code], quota, rng)
            for code, quota in enumerate(self._quotas())
        ]
        bases, anchors = np.concatenate(pairs, axis=1)
        plan = Plan(kept, bases, anchors, independent_steps=True)
        return table.synthesise(plan, rng), plan

    def _recount(self, y: np.ndarray) -> None:
        """Set the quotas by the rows that are left."""
        if isinstance(self.sampling_strategy, Real):  # the filter may have passed the ratio
            sizes = np.bincount(y)
            lacking = int(sizes.max() * float(self.sampling_strategy) - sizes.min())
            self.sampling_strategy_ = {self._classes[sizes.argmin()]: max(lacking, 0)}
        else:
            self.sampling_strategy_ = self._strategy(self._classes, y)

    def _pair(self, rows: np.ndarray, quota: int, rng: np.random.Generator) -> np.ndarray:
        """Cycle through one class's rows, pairing each with the densest of them in its cluster."""
        clusters = self.clusterer_.labels_
        by_density = rows[np.argsort(-self.clusterer_.density_[rows], kind="stable")]
        present, densest = np.unique(clusters[by_density], return_index=True)
        bases = np.resize(rng.permutation(rows), quota)
        anchors = by_density[densest][np.searchsorted(present, clusters[bases])]
        return np.stack([bases, anchors])


def outvoted(parents: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Flag the rows whose label has fewer votes than another, among self, parent and children."""
    rows, children = np.arange(len(y)), np.flatnonzero(parents >= 0)
    judged = np.concatenate([rows, children, parents[children]])
    voters = np.concatenate([rows, parents[children], children])
    votes = sparse.csr_array((np.ones(len(voters)), (judged, y[voters])))
    return votes[rows, y] < votes.max(axis=1).toarray().ravel()
