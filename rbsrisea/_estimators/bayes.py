"""Gaussian naive Bayes, fitted by scikit-learn and frozen into arrays.

On a chunk, scikit-learn's checks of its input cost many times the arithmetic of a prediction.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.naive_bayes import GaussianNB

from rbsrisea._estimators._bayes import fill_likelihoods


class Bayes(NamedTuple):
    """For each class: the log of its density at its mean times its prior, and its moments."""

    classes_: np.ndarray
    offsets: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        out = np.empty((len(X), len(self.classes_)))
        fill_likelihoods(self.offsets, self.means, self.variances, np.ascontiguousarray(X), out)
        return out / out.sum(axis=1, keepdims=True)


def frozen(fitted: Any) -> Any:
    """Freeze a plain `GaussianNB`, and return any other classifier as it is."""
    if type(fitted) is not GaussianNB:
        return fitted
    with np.errstate(divide="ignore"):
        offsets = np.log(fitted.class_prior_) - np.log(2 * np.pi * fitted.var_).sum(axis=1) / 2
    return Bayes(fitted.classes_, offsets, fitted.theta_, fitted.var_)
