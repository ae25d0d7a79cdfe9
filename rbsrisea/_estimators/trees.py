"""CART trees, grown by scikit-learn and frozen into arrays."""

import copy
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn import config_context
lazy from sklearn.tree import DecisionTreeClassifier

from rbsrisea._estimators import _walk


class Tree(NamedTuple):
    """A tree's nodes, and for each of them the share of every class code."""

    nodes: np.ndarray
    shares: np.ndarray

    def proba(self, X: np.ndarray, n_classes: int) -> np.ndarray:
        out = np.zeros((len(X), max(n_classes, self.shares.shape[1])))
        _walk.fill_shares(self.nodes, self.shares, np.ascontiguousarray(X), out)
        return out


def leaf(y: np.ndarray) -> Tree:
    """A tree without a split, which answers with the class shares of `y`."""
    nodes = np.array([(np.inf, -1, -1, -1, -1)], _walk.NODE)
    return Tree(nodes, np.bincount(y)[None] / len(y))


def is_cart(model: Any) -> bool:
    """Whether `grow` can train this model: a plain tree whose splits depend on order alone."""
    plain = type(model) is DecisionTreeClassifier
    return plain and model.splitter == "best" and model.monotonic_cst is None


def grow(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> Tree:
    """Fit a copy of `model`, or a default tree, with cuts as fine as float64 allows.

    scikit-learn rounds to float32, so it is given ranks, which order the rows in the same way.
    """
    tree = DecisionTreeClassifier() if model is None else copy.copy(model)
    tree.random_state = seed
    gaps = np.isnan(X)
    used = np.flatnonzero(~gaps.all(axis=0))
    X, gaps = X.take(used, axis=1), gaps.take(used, axis=1)
    ranks = _ranks(X)
    ranks[gaps] = np.nan
    with config_context(skip_parameter_validation=True):
        grown = tree.fit(ranks, y, check_input=bool(gaps.any())).tree_  # the check finds the gaps
    nodes = np.empty(grown.node_count, _walk.NODE)
    nodes["cut"], nodes["column"] = grown.threshold, grown.feature.clip(0)
    nodes["left"], nodes["right"] = grown.children_left, grown.children_right
    nodes["gap"] = np.where(grown.missing_go_to_left, nodes["left"], nodes["right"])
    _walk.restore_cuts(nodes, ranks, X)
    nodes["column"] = used[nodes["column"]]
    shares = np.zeros((len(nodes), tree.classes_[-1] + 1))
    shares[:, tree.classes_] = grown.value[:, 0]
    return Tree(nodes, shares)


def _ranks(X: np.ndarray) -> np.ndarray:
    """Number each column's distinct values in rising order."""
    places = X.argsort(axis=0), np.arange(X.shape[1])
    ordered = X[places]
    steps = np.zeros(X.shape, np.float32)
    steps[1:] = ordered[1:] != ordered[:-1]
    ranks = np.empty_like(steps)
    ranks[places] = steps.cumsum(axis=0)
    return ranks
