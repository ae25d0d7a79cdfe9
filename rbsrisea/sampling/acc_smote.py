"""ACC-SMOTE (Gao, Liu and Mu): SMOTE inside ant colony clusters, then Tomek cleaning."""

from typing import Any, ClassVar

import numpy as np
from imblearn.under_sampling import TomekLinks
from sklearn.neighbors import NearestNeighbors
from sklearn.utils._param_validation import StrOptions

from rbsrisea.cluster import AntColonyClustering
from rbsrisea.cluster.base import COUNT
from rbsrisea.sampling._smote import Plan, plan_smote
from rbsrisea.sampling.base import SAMPLING_STRATEGY, Sampler, spare_classes
from rbsrisea.sampling.tables import Table
from rbsrisea.sampling.tables.kinds import filled


class ACCSMOTE(Sampler):
    """Cluster each small class, give its small clusters the most new rows, and clean the borders.

    Parameters
    ----------
    sampling_strategy
        The classes to grow and their sizes before cleaning, as in imbalanced-learn's `SMOTE`.
    n_clusters
        The clusters in each class that grows, or as many as it has rows.
    k_neighbors
        The neighbours that SMOTE chooses among, or all that a smaller cluster has.
    clean
        Which row of a Tomek link to drop: "majority", the row of the class that was larger in
        the input, or "synthetic", any new row.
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
        The input rows that were left out.
    cluster_labels_
        Each input row's cluster within its class, or −1 where the class did not grow.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([200, 20], centers=[[0, 0], [2, 2]], random_state=1)
    >>> sampler = ACCSMOTE(random_state=1)
    >>> np.bincount(sampler.fit_resample(X, y)[1])
    array([194, 200])
    >>> int(sampler.synthetic_.sum()), len(sampler.removed_indices_)
    (180, 6)
    """

    _parameter_constraints: ClassVar[dict] = {
        **Sampler._parameter_constraints,
        "sampling_strategy": SAMPLING_STRATEGY,
        "n_clusters": COUNT,
        "k_neighbors": COUNT,
        "clean": [StrOptions({"majority", "synthetic"})],
    }

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        n_clusters: int = 3,
        k_neighbors: int = 5,
        clean: str = "majority",
        categorical_features: Any = None,
        standardize: bool = False,
        random_state: Any = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.n_clusters = n_clusters
        self.k_neighbors = k_neighbors
        self.clean = clean
        self.categorical_features = categorical_features
        self.standardize = standardize
        self.random_state = random_state

    def _fit_resample(
        self, table: Table, y: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, Plan]:
        plan = self._oversample(table.embed(table.values, self.standardize), y, rng)
        values = table.synthesise(plan, rng)
        stays = ~self._to_clean(filled(table.embed(values, self.standardize)), y, plan)
        old, new = stays[: len(y)], stays[len(y) :]
        return values[stays], Plan(plan.kept[old], plan.bases[new], plan.partners[new])

    def _oversample(self, points: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Plan:
        self.cluster_labels_ = np.full(len(y), -1)
        groups, quotas = [], []
        for code, quota in enumerate(self._quotas()):
            if quota:
                rows = np.flatnonzero(y == code)
                colony = AntColonyClustering(min(self.n_clusters, len(rows)), random_state=rng)
                labels = self.cluster_labels_[rows] = colony.fit_predict(filled(points[rows]))
                groups += [rows[labels == cluster] for cluster in range(colony.n_clusters)]
                quotas += share_out(quota, np.bincount(labels)).tolist()
        return plan_smote(points, groups, quotas, np.arange(len(y)), rng, int(self.k_neighbors))

    def _to_clean(self, points: np.ndarray, y: np.ndarray, plan: Plan) -> np.ndarray:
        labels = y[plan.sources]
        nearest = NearestNeighbors(n_neighbors=1).fit(points).kneighbors()[1][:, 0]
        linked = TomekLinks.is_tomek(labels, nearest, np.unique(y))
        if self.clean == "synthetic":
            return linked & (np.arange(len(labels)) >= len(y))
        sizes = np.bincount(y)[labels]
        return spare_classes(linked & (sizes > sizes[nearest]), labels)


def share_out(total: int, sizes: np.ndarray) -> np.ndarray:
    """Split `total` among clusters by the rows outside each, rounding by largest remainder."""
    weights = sizes.sum() - sizes if len(sizes) > 1 else sizes
    quotas, remainders = np.divmod(total * weights, weights.sum())
    quotas[np.argsort(-remainders, kind="stable")[: total - quotas.sum()]] += 1
    return quotas
