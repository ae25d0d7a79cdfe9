"""Choose how to train a member."""

from typing import Any, Protocol

import numpy as np
from river.base import Classifier, Estimator
from river.base.estimator import unwrap_estimator

from rbsrisea.members import trees
from rbsrisea.members.libraries import check_parameters, draw_seed, seeded_clone, warn_of_failure
from rbsrisea.members.wrapped import RiverMember, SklearnMember
from rbsrisea.params import require
from rbsrisea.schema import Schema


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
    from sklearn.base import BaseEstimator, is_classifier

    require("model", model, isinstance(model, BaseEstimator) and is_classifier(model), expected)
    check_parameters("model", model, by_label="class_weight")


def fit_member(
    model: Any, X: np.ndarray, y: np.ndarray, schema: Schema, rng: np.random.Generator
) -> Member:
    """Train a fresh, seeded copy of `model`, or a CART tree for None.

    Where `model` can't learn these rows, a warning says so and the tree takes its place.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    if (y == y[0]).all() or np.isnan(X).all():
        return trees.leaf(y)
    if model is not None:
        try:
            return _fit_given(model, X, y, schema, rng)
        except (ValueError, TypeError, ArithmeticError) as error:
            warn_of_failure(model, error, "a CART tree")
    with config_context(skip_parameter_validation=True):
        return trees.grow(DecisionTreeClassifier(random_state=draw_seed(rng)), X, y)


def _fit_given(
    model: Any, X: np.ndarray, y: np.ndarray, schema: Schema, rng: np.random.Generator
) -> Member:
    from sklearn.tree import DecisionTreeClassifier

    if isinstance(model, Estimator):
        return RiverMember(model, X, y, schema, rng)
    clone = seeded_clone(model, rng)
    is_cart = type(clone) is DecisionTreeClassifier and clone.splitter == "best"
    if is_cart and clone.monotonic_cst is None:
        return trees.grow(clone, X, y)
    return SklearnMember(clone, X, y)
