"""Members that hold a user's scikit-learn or River classifier."""

import itertools
from typing import Any

import numpy as np

from rbsrisea._estimators._table import HUGE, fill_table
from rbsrisea._estimators.bayes import frozen
from rbsrisea._estimators.libraries import column_means, draw_seed
from rbsrisea._schema import Schema

_NARROW = 1e-3  # float32 blurs a column whose spread is below this share of its size


class SklearnMember:
    """A fitted scikit-learn classifier, with the filling and scaling that its chunk needed.

    A category becomes 1 and 0. Other gaps get the column's mean, and a flag in an extra column.
    Only columns that float32 would blur or overflow are scaled, to the range from 0 to 1.
    """

    def __init__(self, estimator: Any, X: np.ndarray, y: np.ndarray) -> None:
        low, high = np.nan_to_num(np.fmin.reduce(X)), np.nan_to_num(np.fmax.reduce(X))
        size, spread = np.maximum(-low, high), high - low
        narrow = (spread > 0) & (spread < _NARROW * np.maximum(size, 0.1))
        scaled = narrow | (size > HUGE)
        self.origin = np.where(scaled, low, 0.0)
        self.unit = np.where(scaled & (spread > 0), spread, 1)
        category = (low == 1) & (high == 1)
        self.fill = np.where(category, 0, column_means((X - self.origin) / self.unit))
        gaps = np.isnan(X)
        self.flagged = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0) & ~category)
        self.estimator = frozen(estimator.fit(self._prepare(X), y))
        self.proba(X[:1], y.max() + 1)  # some, such as nearest neighbours, fail only here

    def proba(self, X: np.ndarray, n_classes: int) -> np.ndarray:
        classes = self.estimator.classes_
        if not len(X):
            return np.zeros((0, n_classes))
        if hasattr(self.estimator, "predict_proba"):
            # Matrix products differ in their last bits with the number of rows.
            scores = self.estimator.predict_proba(self._prepare(X)).astype(np.float32)
        else:
            scores = self.estimator.predict(self._prepare(X))[:, None] == classes
        return _by_code(scores, classes, n_classes)

    def _prepare(self, X: np.ndarray) -> np.ndarray:
        table = np.empty((len(X), len(self.fill) + len(self.flagged)))
        fill_table(np.ascontiguousarray(X), self.origin, self.unit, self.fill, self.flagged, table)
        return table


class RiverMember:
    """A River classifier after one shuffled pass. A binary one is trained once for each class.

    One that can't take strings gets a feature of 1 or 0 for each category.
    """

    def __init__(
        self, model: Any, X: np.ndarray, y: np.ndarray, schema: Schema, rng: np.random.Generator
    ) -> None:
        self.schema = schema
        self.seen = ~np.isnan(X).all(axis=0)
        self.classes = np.unique(y)
        self.multiclass = bool(model._multiclass)
        self.one_hot = False
        order = rng.permutation(len(y))
        try:
            self._train(model, X[order], y[order], rng)
        except TypeError:  # how River's models meet a string that they weren't told of
            self.one_hot = True
            self._train(model, X[order], y[order], rng)

    def _train(self, model: Any, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        positives = self.classes[1:] if len(self.classes) == 2 else self.classes
        targets = [y] if self.multiclass else [y == code for code in positives]
        rows = self._rows(X)
        self.models = [_trained(model, rows, labels.tolist(), rng) for labels in targets]
        self.proba(X[:1], y.max() + 1)

    def _rows(self, X: np.ndarray) -> list[dict[Any, Any]]:
        rows = self.schema.decode(np.where(self.seen, X[:, : len(self.seen)], np.nan))
        if not self.one_hot:
            return rows
        keys = itertools.compress(self.schema.columns, self.seen)
        zeros = {f"{name}={value}": 0.0 for name, value in keys if isinstance(value, str | int)}
        return [zeros | dict(itertools.starmap(_as_number, x.items())) for x in rows]

    def proba(self, X: np.ndarray, n_classes: int) -> np.ndarray:
        rows = self._rows(X)
        scores = [self._scores([_answer(model, x) for model in self.models]) for x in rows]
        return _by_code(np.reshape(scores, (-1, len(self.classes))), self.classes, n_classes)

    def _scores(self, answers: list[dict[Any, float]]) -> list[float]:
        if self.multiclass:
            return [answers[0].get(code, 0) for code in self.classes.tolist()]
        if len(answers) == 1:
            return [answers[0].get(False, 0), answers[0].get(True, 0)]
        return [answer.get(True, 0) for answer in answers]


def _as_number(name: Any, value: Any) -> tuple[str, float]:
    """All names become text, since some models sort them."""
    return (f"{name}={value}", 1.0) if isinstance(value, str) else (str(name), value)


def _trained(model: Any, rows: list[dict], labels: list[Any], rng: np.random.Generator) -> Any:
    model = model.clone(_with_seeds(model._get_params(), rng))
    for x, label in zip(rows, labels, strict=True):
        model.learn_one(x, label)
    return model


def _with_seeds(params: Any, rng: np.random.Generator) -> Any:
    """Draw every seed in River's nested parameters anew."""
    if type(params) is tuple:
        return tuple(_with_seeds(part, rng) for part in params)
    if type(params) is dict:
        return {
            name: draw_seed(rng) if name == "seed" else _with_seeds(value, rng)
            for name, value in params.items()
        }
    return params


def _answer(model: Any, x: dict[Any, Any]) -> dict[Any, float]:
    try:
        return model.predict_proba_one(x)
    except NotImplementedError:
        return {model.predict_one(x): 1.0}


def _by_code(scores: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
    """Give each class code a column, in rows that sum to 1. Invalid answers become uniform."""
    scores = np.array(scores, np.float64, order="C")
    scores[~(scores.sum(axis=1) > 0)] = 1
    proba = np.zeros((len(scores), n_classes))
    proba[:, classes] = scores / scores.sum(axis=1, keepdims=True)
    return proba
