"""Rebalance a member's rows, by Random Balance or a user's imbalanced-learn sampler."""

from typing import Any

import numpy as np

from rbsrisea.members.libraries import (
    check_parameters,
    column_means,
    parameters_named,
    seeded_clone,
    warn_of_failure,
)
from rbsrisea.params import is_number, require
from rbsrisea.sampling._smote import random_balance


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
    from sklearn.utils import get_tags

    if get_tags(sampler).input_tags.allow_nan:
        new_X, new_y = sampler.fit_resample(X, y)
    else:
        new_X, new_y = _resample_filled(sampler, *_fit_to_small_classes(sampler, X, y))
    if not len(new_y):
        raise ValueError("it removed every row")
    return np.ascontiguousarray(new_X, np.float64), np.asarray(new_y, np.int64)


def _fit_to_small_classes(
    sampler: Any, X: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Copy a class's only row, and shrink SMOTE's neighbourhood to fit the smallest class."""
    names = ["k_neighbors"] + ["n_neighbors"] * (type(sampler).__name__ == "ADASYN")
    sizes = {key: k for key, k in parameters_named(sampler, *names).items() if is_number(k)}
    if not sizes:
        return X, y
    counts = np.bincount(y)[y]
    most = max(int(counts.min()) - 1, 1)
    sampler.set_params(**{key: min(k, most) for key, k in sizes.items()})
    rows = np.concatenate([np.arange(len(y)), np.flatnonzero(counts == 1)])
    return X[rows], y[rows]


def _resample_filled(sampler: Any, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill and flag the gaps. A new row has a gap where the nearer of its parents has one."""
    gaps, width = np.isnan(X), X.shape[1]
    flagged = np.flatnonzero(gaps.any(axis=0))
    table, y = sampler.fit_resample(
        np.hstack([np.where(gaps, column_means(X), X), gaps[:, flagged]]), y
    )
    table[:, flagged] = np.where(table[:, width:] > 0.5, np.nan, table[:, flagged])
    return table[:, :width], y
