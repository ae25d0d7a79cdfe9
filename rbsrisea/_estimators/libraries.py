"""Helpers for other libraries' estimators: seeds, filling missing values, and failures."""

import warnings
from typing import Any

import numpy as np
lazy from sklearn.base import clone

from rbsrisea._base.params import require


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def parameters_named(estimator: Any, *names: str) -> dict[str, Any]:
    """Find a scikit-learn estimator's parameters with these names, nested ones too."""
    params = estimator.get_params().items()
    return {key: value for key, value in params if key.rpartition("__")[2] in names}


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    seeds = {key: draw_seed(rng) for key in parameters_named(estimator, "random_state")}
    return clone(estimator).set_params(**seeds)


def check_parameters(name: str, estimator: Any, by_label: str) -> None:
    """Refuse now what scikit-learn would at the first chunk, and settings that name labels."""
    for key, value in parameters_named(estimator, by_label).items():
        holds = not isinstance(value, dict | list)
        require(f"{name}'s {key}", value, holds, "a rule that names no labels, as chunks lack some")
    if hasattr(estimator, "_parameter_constraints"):
        try:
            estimator._validate_params()
        except ValueError as error:
            raise ValueError(f"{name} is not usable: {error}") from None


def column_means(X: np.ndarray) -> np.ndarray:
    """The mean of the values that are present, or 0 where there are none."""
    return np.nansum(X, axis=0) / np.count_nonzero(X == X, axis=0).clip(1)


def warn_of_failure(estimator: Any, error: Exception, stand_in: str) -> None:
    message = f"{type(estimator).__name__} failed on a chunk, so {stand_in} stood in: {error}"
    warnings.warn(message, RuntimeWarning, stacklevel=2)
