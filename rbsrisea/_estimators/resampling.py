"""Rebalance a member's rows, by Random Balance or a user's imbalanced-learn sampler."""

from typing import Any

import numpy as np
lazy from sklearn.utils import get_tags

from rbsrisea._base.params import is_number, require
from rbsrisea._estimators.libraries import (
    check_parameters,
    column_means,
    parameters_named,
    seeded_clone,
    warn_of_failure,
)
from rbsrisea.sampling._smote import random_balance

_SMOTE_NEIGHBOURS = 5


def check_sampler(sampler: Any) -> None:
    """Refuse a `sampler` that is not None or an imbalanced-learn sampler."""
    if sampler is None:
        return
    holds = hasattr(sampler, "fit_resample") and not isinstance(sampler, type)
    require("sampler", sampler, holds, "an instance of an imbalanced-learn sampler, or None")
    check_parameters("sampler", sampler, by_label="sampling_strategy")


def resample(
    sampler: Any, X: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Resample by a fresh, seeded copy of `sampler`, or by Random Balance for None.

    Where `sampler` can't handle these rows, a warning says so and Random Balance takes its place.
    """
    if (y == y[0]).all() or np.isnan(X).all():
        return X, y
    if sampler is not None:
        try:
            return _resample_given(seeded_clone(sampler, rng), X, y)
        except (ValueError, RuntimeError, ArithmeticError) as error:
            warn_of_failure(sampler, error, "Random Balance")
    return random_balance(X, y, rng)


def _resample_given(sampler: Any, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if get_tags(sampler).input_tags.allow_nan:
        new_X, new_y = sampler.fit_resample(X, y)
    else:
        rows = _with_enough_neighbours(sampler, y)
        new_X, new_y = _resample_filled(sampler, X[rows], y[rows])
    if not len(new_y):
        raise ValueError("it removed every row")
    return np.ascontiguousarray(new_X, np.float64), np.asarray(new_y, np.int64)


def _with_enough_neighbours(sampler: Any, y: np.ndarray) -> np.ndarray:
    """Number all rows, repeating those of a class that is smaller than a neighbourhood."""
    sizes = parameters_named(sampler, "k_neighbors", "n_neighbors", "smote").values()
    least = 1 + max((k if is_number(k) else _SMOTE_NEIGHBOURS for k in sizes), default=0)
    classes = [np.flatnonzero(y == code) for code in np.unique(y)]
    copies = [np.resize(rows, max(least - len(rows), 0)) for rows in classes]
    return np.concatenate([np.arange(len(y)), *copies])


def _resample_filled(sampler: Any, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill and flag the gaps. A new row has a gap where the nearer of its parents has one."""
    gaps, width = np.isnan(X), X.shape[1]
    flagged = np.flatnonzero(gaps.any(axis=0))
    table, y = sampler.fit_resample(
        np.hstack([np.where(gaps, column_means(X), X), gaps[:, flagged]]), y
    )
    table[:, flagged] = np.where(table[:, width:] > 0.5, np.nan, table[:, flagged])
    return table[:, :width], y
