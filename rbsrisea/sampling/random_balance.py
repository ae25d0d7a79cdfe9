"""Random Balance (Díez-Pastor and colleagues, 2015)."""

from typing import Any, ClassVar

import numpy as np

from rbsrisea.cluster.base import COUNT
from rbsrisea.sampling._smote import Plan, plan_random_balance
from rbsrisea.sampling.base import Sampler
from rbsrisea.sampling.tables import Table


class RandomBalance(Sampler):
    """Give the classes random sizes with the same total, by SMOTE and by dropping rows.

    It makes the members of an ensemble differ. A single draw can be very imbalanced.

    Parameters
    ----------
    k_neighbors
        The neighbours that SMOTE chooses among, or all that a smaller class has.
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
    sampling_strategy_
        The size drawn for each class.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs([95, 5], random_state=1)
    >>> for seed in (1, 2):
    ...     print(np.bincount(RandomBalance(random_state=seed).fit_resample(X, y)[1]))
    [52 48]
    [64 36]
    """

    _sampling_type = "bypass"
    _parameter_constraints: ClassVar[dict] = {
        **Sampler._parameter_constraints,
        "k_neighbors": COUNT,
    }

    def __init__(
        self,
        *,
        k_neighbors: int = 5,
        categorical_features: Any = None,
        standardize: bool = False,
        random_state: Any = None,
    ) -> None:
        self.k_neighbors = k_neighbors
        self.categorical_features = categorical_features
        self.standardize = standardize
        self.random_state = random_state

    def _strategy(self, classes: np.ndarray, y: np.ndarray) -> dict[Any, int]:
        return dict(zip(classes.tolist(), np.bincount(y).tolist(), strict=True))

    def _fit_resample(
        self, table: Table, y: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, Plan]:
        points = table.embed(table.values, self.standardize)
        plan = plan_random_balance(points, y, rng, int(self.k_neighbors))
        self.sampling_strategy_ = self._strategy(self._classes, y[plan.sources])
        return table.synthesise(plan, rng), plan
