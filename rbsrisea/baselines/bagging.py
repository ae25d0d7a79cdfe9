"""Oversampling and undersampling online bagging, by Wang, Minku and Yao (2015)."""

import abc
import collections
import inspect
import math
from typing import Any

import numpy as np
from river.base import Classifier
lazy from river.tree import HoeffdingTreeClassifier

from rbsrisea._base.params import is_number, require, require_int
from rbsrisea._schema.values import read_cell


class _ResampledBagging(Classifier):
    """Each member learns each row a Poisson number of times, at a rate that evens the classes."""

    def __init__(
        self, model: Any = None, n_models: int = 10, decay: float = 0.99, seed: int | None = None
    ) -> None:
        usable = model is None or (hasattr(model, "learn_one") and not isinstance(model, type))
        require("model", model, usable, "a River classifier, or None")
        require_int("n_models", n_models, 1)
        require("decay", decay, is_number(decay) and 0 < decay < 1, "a number between 0 and 1")
        require_int("seed", seed, 0, optional=True)
        self.model = model
        self.n_models = n_models
        self.decay = decay
        self.seed = seed
        template = HoeffdingTreeClassifier() if model is None else model
        self.members = [template.clone() for _ in range(n_models)]
        self.class_sizes: dict[Any, float] = {}
        self._rng = np.random.default_rng(seed)
        self._usable: set[type] = {float, int}  # as they are; none once strings have come
        self._weighs = "w" in inspect.signature(template.learn_one).parameters

    @abc.abstractmethod
    def _rate(self, y: Any) -> float: ...

    @property
    def _multiclass(self) -> bool:
        return bool(self.members[0]._multiclass)

    def _plain(self, x: dict[Any, Any], learn: bool) -> dict[Any, Any]:
        """A row as the default trees can read it. River's quick ones take only numbers."""
        if self.model is not None or {*map(type, x.values())} <= self._usable:
            return x
        cells = filter(None, (read_cell(name, value) for name, value in x.items()))
        plain = {name: string or number for (name, string), number in cells}
        strings = [name for name, value in plain.items() if isinstance(value, str)]
        if learn and strings and self._usable:
            self.members = [each.clone({"nominal_attributes": strings}) for each in self.members]
            self._usable = set()
        if not self._usable:
            return plain
        return {name: math.nan if name in strings else plain.get(name, math.nan) for name in x}

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        x = self._plain(x, learn=True)
        self.class_sizes = {label: self.decay * size for label, size in self.class_sizes.items()}
        self.class_sizes[y] = self.class_sizes.get(y, 0) + 1 - self.decay
        counts = self._rng.poisson(self._rate(y), self.n_models).tolist()
        for member, count in zip(self.members, counts, strict=True):
            if count and self._weighs:
                member.learn_one(x, y, w=count)
            else:
                for _ in range(count):
                    member.learn_one(x, y)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        x = self._plain(x, learn=False)
        votes: dict[Any, float] = collections.defaultdict(float)
        for member in self.members:
            for label, share in member.predict_proba_one(x).items():
                votes[label] += share
        total = sum(votes.values())
        return {label: vote / total for label, vote in votes.items()} if total else {}


class OOB(_ResampledBagging):
    """Online bagging that shows a row (largest class's size / its own class's size) times.

    Parameters
    ----------
    model
        A River classifier. The default is a Hoeffding tree, which takes strings as categories.
        If the first rows hold no string, the trees start afresh at the first that does.
    n_models
        The members, whose probabilities are averaged.
    decay
        Class sizes fade by this factor with each row. The common 0.9 remembers about ten rows, too
        few to measure a rare class, which is then oversampled too little.
    seed
        Makes the results repeatable.
    """

    def _rate(self, y: Any) -> float:
        return max(self.class_sizes.values()) / self.class_sizes[y]


class UOB(_ResampledBagging):
    """Online bagging that shows a row (smallest class's size / its own class's size) times.

    The parameters are those of `OOB`.
    """

    def _rate(self, y: Any) -> float:
        return min(self.class_sizes.values()) / self.class_sizes[y]
