"""What the samplers share: reading and restoring containers, and telling what became of rows."""

import abc
from typing import Any, ClassVar, Self

import numpy as np
from imblearn.base import BaseSampler
from imblearn.over_sampling.base import BaseOverSampler
from imblearn.utils import check_sampling_strategy
from sklearn.utils.validation import validate_data

from rbsrisea.cluster.base import RANDOM_STATE, generator
from rbsrisea.sampling._smote import Plan
from rbsrisea.sampling.tables import Table, read_table
from rbsrisea.sampling.targets import read_target, restore_target

SAMPLING_STRATEGY = BaseOverSampler._parameter_constraints["sampling_strategy"]


class Sampler(BaseSampler):
    """A subclass chooses the rows to keep and the pairs to interpolate. This class does the rest.

    Like `SMOTETomek`, it doesn't derive from `BaseOverSampler`, because a class may shrink.
    """

    _sampling_type = "over-sampling"
    _parameter_constraints: ClassVar[dict] = {
        "categorical_features": ["array-like", None],
        "standardize": ["boolean"],
        "random_state": RANDOM_STATE,
    }
    categorical_features: Any
    standardize: bool
    random_state: Any

    def fit(self, X: Any, y: Any) -> Self:
        """Check the input and the parameters, without resampling."""
        self._read(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the kept rows in their order, then the new ones, in the containers given."""
        table, codes = self._read(X, y)
        values, plan = self._fit_resample(table, codes, generator(self.random_state))
        self.sample_indices_ = plan.sources
        self.synthetic_ = np.arange(len(self.sample_indices_)) >= len(plan.kept)
        self.removed_indices_ = np.delete(np.arange(len(codes)), plan.kept)
        X = table.restore(values, plan)
        return X, restore_target(y, plan, X)

    @abc.abstractmethod
    def _fit_resample(
        self, table: Table, y: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, Plan]:
        """Return a plan, after the values that `table.synthesise` makes of it."""

    def _read(self, X: Any, y: Any) -> tuple[Table, np.ndarray]:
        self._validate_params()
        table = read_table(X)
        if self.categorical_features is not None:
            table.declare_categories(self.categorical_features)
        classes, codes = read_target(y, table.values.shape[0])
        self.sampling_strategy_ = self._strategy(classes, codes)
        self._classes = classes
        validate_data(self, X if hasattr(X, "shape") else table.values, skip_check_array=True)
        return table, codes

    def _strategy(self, classes: np.ndarray, y: np.ndarray) -> Any:
        return check_sampling_strategy(self.sampling_strategy, classes[y], self._sampling_type)

    def _quotas(self) -> list[int]:
        """The number of new rows for each class code."""
        return [int(self.sampling_strategy_.get(label, 0)) for label in self._classes]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.sampler_tags.sample_indices = True
        return tags


def spare_classes(removed: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Don't remove rows from a class that would then be empty."""
    return removed & (np.bincount(y, weights=~removed) > 0)[y]
