"""River classifiers around learners that must be told their classes and columns first."""

import abc
import copy
import inspect
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from river.base import Classifier
lazy from sklearn.base import clone

from rbsrisea._base.params import require, require_int
from rbsrisea._estimators.libraries import parameters_named
from rbsrisea._schema.labels import check_classes
from rbsrisea._schema.values import Key, is_missing, natural_order, read_cell

MAX_CATEGORIES = 256  # a feature's later categories get no column
MAX_COLUMNS = 20_000


class Header(NamedTuple):
    classes: list[Any]
    columns: dict[Key, int]


class Adapter(Classifier):
    """Lays rows out as vectors: a column for each number, and one of 1 or 0 for each category."""

    header: Header | None = None
    _gap = 0.0  # stands for a number that is None or NaN; one that is left out is always 0

    @property
    def _multiclass(self) -> bool:
        return True

    @abc.abstractmethod
    def _start(self, header: Header) -> None: ...

    def declare(self, rows: Iterable[tuple[Any, Any]], skip: Collection[Hashable] = ()) -> None:
        """Take the names of the classes and columns from `(x, y)` rows. `prequential` calls it."""
        classes: dict[Any, None] = {}
        features: dict[Hashable, dict[str | None, None]] = {}
        for x, y in rows:
            if not is_missing(y) and y not in classes:
                classes[y] = None
                check_classes(list(classes))
            for name, value in x.items():
                if name not in skip and (cell := read_cell(name, value)):
                    kinds = features.setdefault(name, {})
                    if len(kinds) < MAX_CATEGORIES:
                        kinds[cell[0][1]] = None
        keys = [(name, kind) for name, kinds in features.items() for kind in kinds]
        if len(keys) > MAX_COLUMNS:
            raise ValueError(
                f"{self} would get {len(keys):,} columns; the limit is {MAX_COLUMNS:,}"
            )
        self.header = Header(sorted(classes, key=natural_order), {k: n for n, k in enumerate(keys)})
        self._start(self.header)

    def _declared(self) -> Header:
        if self.header is None:
            raise ValueError(f"{self} needs its classes and columns: call declare(rows) first")
        return self.header

    def _vector(self, x: Mapping[Any, Any]) -> np.ndarray:
        columns = self._declared().columns
        vector = np.zeros(len(columns))
        for name, value in x.items():
            key, number = read_cell(name, value) or ((name, None), self._gap)
            if key in columns:
                vector[columns[key]] = number
        return vector


class PartialFit(Adapter):
    """Updates a learner with scikit-learn's `partial_fit`. `prequential` wraps those by itself.

    Labels that come between two predictions go to it in one call, so `chunk=` gives it chunks.

    Parameters
    ----------
    estimator
        Is copied, and the copy, `fitted`, is trained.
    seed
        Replaces every `random_state` in the copy.
    """

    def __init__(self, estimator: Any, seed: int | None = None) -> None:
        require("estimator", estimator, hasattr(estimator, "partial_fit"), "one with partial_fit")
        require_int("seed", seed, 0, optional=True)
        self.estimator = estimator
        self.seed = seed
        self._pending: list[tuple[np.ndarray, Any, float]] = []
        self._trained = False

    def __str__(self) -> str:
        return type(self.estimator).__name__

    @property
    def fitted(self) -> Any:
        """The trained copy."""
        classes = self._declared().classes
        if self._pending:
            X, y, weights = map(np.array, zip(*self._pending, strict=True))
            names = inspect.signature(self._copy.partial_fit).parameters
            extra = {"classes": np.array(classes)} if "classes" in names else {}
            if "sample_weight" in names and (weights != 1).any():
                extra["sample_weight"] = weights
            self._copy.partial_fit(X, y, **extra)
            self._pending, self._trained = [], True
        return self._copy

    def _start(self, header: Header) -> None:
        if not hasattr(self.estimator, "get_params"):
            self._copy = copy.deepcopy(self.estimator)
            return
        self._copy = clone(self.estimator)
        if self.seed is not None:
            names = parameters_named(self._copy, "random_state")
            self._copy.set_params(**dict.fromkeys(names, self.seed))

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        self._pending.append((self._vector(x), y, w))

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        learner, X = self.fitted, self._vector(x)[None]
        if not self._trained:
            return {}
        if not hasattr(learner, "predict_proba"):
            return {np.asarray(learner.predict(X)).tolist()[0]: 1.0}
        classes = np.asarray(getattr(learner, "classes_", self._declared().classes)).tolist()
        with np.errstate(all="ignore"):  # naive Bayes gives NaN until it has seen some spread
            return dict(zip(classes, learner.predict_proba(X)[0].tolist(), strict=True))
