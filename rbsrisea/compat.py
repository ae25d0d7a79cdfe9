"""The stream models as scikit-learn classifiers."""

from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import _safe_indexing, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import (
    _check_sample_weight,
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from rbsrisea._base.learner import ChunkLearner
from rbsrisea._base.params import require
from rbsrisea.ensemble import RBSRISEA


class SKLearnClassifier(ClassifierMixin, BaseEstimator):
    """Use a stream model in scikit-learn's pipelines, searches and cross-validation.

    `fit` learns a table afresh, last partial chunk included. `partial_fit` continues a stream.

    Parameters
    ----------
    model
        Any of this package's stream models, which is copied. The default is `RBSRISEA()`. Its
        parameters are reached as `model__chunk_size` and so on.
    shuffle
        Whether `fit` mixes the rows, so that a table sorted by class doesn't look like drift.
        Turn it off for rows in time order. `partial_fit` always keeps the order, and while this
        is on it refuses to start on a sorted table.
    random_state
        Replaces the model's seed, which also drives the shuffling.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> search = GridSearchCV(SKLearnClassifier(random_state=1), {"model__chunk_size": [20, 50]})
    >>> bool(search.fit(*load_iris(return_X_y=True)).best_score_ > 0.9)
    True
    """

    def __init__(self, model: Any = None, shuffle: bool = True, random_state: Any = None) -> None:
        self.model = model
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn a table. A model that takes no weights gets rows repeated or left out by them."""
        model = self._new_model()
        X, y = self._read_labelled(X, y, reset=True)
        rng = np.random.default_rng(model.seed)
        rows, weights = _weigh(model, X, sample_weight, rng)
        if self.shuffle:
            # RBSRISEA would learn from an even spread that a rare row never follows another.
            is_main = isinstance(model, RBSRISEA)
            rows = rng.permutation(rows) if is_main else rows[_spread_classes(y[rows], rng)]
        # The rows are now mixed, or in their true order.
        model.learn_many(_safe_indexing(X, rows), y[rows], weights[rows], allow_sorted=True)
        model.flush()
        self.model_, self.classes_ = model, np.unique(y)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. `classes` gives columns to labels that have yet to appear."""
        first = not hasattr(self, "model_")
        model = self._new_model() if first else self.model_
        X, y = self._read_labelled(X, y, reset=first)
        known = [getattr(self, "classes_", y), y if classes is None else classes]
        classes = unique_labels(y, *known)
        weights = None
        if sample_weight is not None:
            rng = np.random.default_rng([model.seed or 0, model.n_learned])
            rows, weights = _weigh(model, X, sample_weight, rng)
            X, y, weights = _safe_indexing(X, rows), y[rows], weights[rows]
        model.learn_many(X, y, weights, allow_sorted=not self.shuffle)
        self.model_, self.classes_ = model, classes
        return self

    def predict_proba(self, X: Any, calibrated: bool = False) -> np.ndarray:
        """Give probabilities that are reweighted by the model's `threshold`, or `calibrated`."""
        check_is_fitted(self, "model_")
        known = np.asarray(self.model_.predict_proba_many(self._read(X, reset=False), calibrated))
        proba = np.zeros((len(known), len(self.classes_)))
        proba[:, self.classes_.searchsorted(self.model_.classes)] = known
        return proba

    def predict(self, X: Any) -> np.ndarray:
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if deep and isinstance(model := self._model(), ChunkLearner):
            nested = _Parameters(model).get_params()
            params.update({f"model__{name}": value for name, value in nested.items()})
        return params

    def set_params(self, **params: Any) -> Self:
        names = [name for name in params if name.startswith("model__")]
        nested = {name.removeprefix("model__"): params.pop(name) for name in names}
        super().set_params(**params)
        if nested:
            self.model = _Parameters(self._model()).changed(nested)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _model(self) -> Any:
        return RBSRISEA() if self.model is None else self.model

    def _new_model(self) -> ChunkLearner:
        model = self._model()
        require("model", model, isinstance(model, ChunkLearner), "one of rbsrisea's, or None")
        require("shuffle", self.shuffle, isinstance(self.shuffle, bool | np.bool_), "a bool")
        if self.random_state is None:
            return model.clone()
        return model.clone({"seed": check_random_state(self.random_state).randint(2**31 - 1)})

    def _read_labelled(self, X: Any, y: Any, reset: bool) -> tuple[Any, np.ndarray]:
        X, y = self._read(X, reset), column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        check_consistent_length(X, y)
        return X, y

    def _read(self, X: Any, reset: bool) -> Any:
        """Give `X` the form it had at first, as the model goes by names and by absent cells."""
        if nw.dependencies.is_into_dataframe(X) and len(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if not hasattr(self, "feature_names_in_"):
                X = np.asarray(X)
        else:
            rules = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": "allow-nan"}
            X = validate_data(self, _keep_types(X), reset=reset, **rules)
            if hasattr(self, "feature_names_in_"):
                return pd.DataFrame(_dense(X), columns=self.feature_names_in_)
        if reset:
            self._sparse = sparse.issparse(X)
        if not self._sparse:
            return _dense(X)
        X = sparse.csr_array(X, copy=True)
        X.eliminate_zeros()  # equal matrices must give equal answers, whichever zeros they store
        return X


class _Parameters:
    """A stream model's parameters under scikit-learn's names, down into its own estimators."""

    def __init__(self, model: ChunkLearner) -> None:
        self.kind = type(model)
        self.values = {
            name: getattr(model, name) if type(value) is tuple else value  # River's form of a model
            for name, value in model._get_params().items()
        }

    def get_params(self) -> dict[str, Any]:
        params = dict(self.values)
        for name, value in self.values.items():
            if isinstance(value, BaseEstimator):
                params.update({f"{name}__{key}": v for key, v in value.get_params().items()})
        return params

    def changed(self, changes: dict[str, Any]) -> ChunkLearner:
        values = dict(self.values)
        for path in sorted(changes):  # an estimator comes before its parameters
            name, _, rest = path.partition("__")
            if name not in values or (rest and not isinstance(values[name], BaseEstimator)):
                raise ValueError(f"Invalid parameter {path!r} for {self.kind.__name__}")
            value = changes[path]
            values[name] = clone(values[name]).set_params(**{rest: value}) if rest else value
        return self.kind(**values)


def _keep_types(X: Any) -> Any:
    """Stop NumPy from turning the numbers of a list into text when it also holds text."""
    return np.array(X, object) if isinstance(X, list | tuple) else X


def _dense(X: Any) -> Any:
    return X.toarray() if sparse.issparse(X) else X


def _weigh(
    model: ChunkLearner, X: Any, sample_weight: Any, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The places of the rows to learn, in order, and the weight to give each row of `X`."""
    weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
    if not weights.any():
        raise ValueError("sample_weight must hold a weight that is not zero")
    if model._takes_weights or sample_weight is None:
        return np.flatnonzero(weights), weights
    # Systematic resampling: a row comes as often as its share of the weights says, rounded.
    ends = np.floor(np.cumsum(weights / weights.mean()) + rng.random()).astype(int)
    return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0)), np.ones(len(ends))


def _spread_classes(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which each class is spread evenly, so that all chunks are alike."""
    places = np.empty(len(y))
    for label in np.unique(y):
        size = np.count_nonzero(y == label)
        places[y == label] = (rng.permutation(size) + rng.random(size)) / size
    return places.argsort()
