"""Choose how to train a member."""

from typing import Any, Protocol

import numpy as np
from river.base import Classifier, Estimator
from river.base.estimator import unwrap_estimator
lazy from sklearn.base import BaseEstimator, is_classifier

from rbsrisea._base.params import require
from rbsrisea._estimators import trees
from rbsrisea._estimators.libraries import (
    check_parameters,
    draw_seed,
    seeded_clone,
    warn_of_failure,
)
from rbsrisea._estimators.wrapped import RiverMember, SklearnMember
from rbsrisea._schema import Schema


class Member(Protocol):
    """A trained model, which never changes."""

    def proba(self, X: np.ndarray, n_classes: int) -> np.ndarray:
        """Give a column for each class code. `X` has at least the columns it had in training."""


def check_model(model: Any) -> None:
    """Refuse a `model` that is not None or a classifier."""
    if model is None:
        return
    expected = "an instance of a River or scikit-learn classifier, or None"
    if isinstance(model, Estimator):
        require("model", model, isinstance(unwrap_estimator(model), Classifier), expected)
        return
    require("model", model, isinstance(model, BaseEstimator) and is_classifier(model), expected)
    check_parameters("model", model, by_label="class_weight")


def fit_member(
    model: Any, X: np.ndarray, y: np.ndarray, schema: Schema, rng: np.random.Generator
) -> Member:
    """Train a fresh, seeded copy of `model`, or a CART tree for None.

    Where `model` can't learn these rows, a warning says so and the tree takes its place.
    """
    if (y == y[0]).all() or np.isnan(X).all():
        return trees.leaf(y)
    if model is None:
        return trees.grow(None, X, y, draw_seed(rng))
    try:
        if isinstance(model, Estimator):
            return RiverMember(model, X, y, schema, rng)
        if trees.is_cart(model):
            return trees.grow(model, X, y, draw_seed(rng))
        return SklearnMember(seeded_clone(model, rng), X, y)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        warn_of_failure(model, error, "a CART tree")
        return fit_member(None, X, y, schema, rng)
