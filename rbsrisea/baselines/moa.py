"""The learners of CapyMOA and MOA, as River classifiers."""

import math
import pkgutil
from collections.abc import Mapping
from typing import Any

from rbsrisea._base.params import require, require_int
from rbsrisea.baselines.adapters import Adapter, Header


class CapyMOA(Adapter):
    """Runs a learner of CapyMOA, which needs that package and Java.

    Parameters
    ----------
    learner
        A class of `capymoa.classifier`, or its name. Or a MOA class with its options, as on MOA's
        command line: `"meta.imbalanced.OnlineRUSBoost -s 5"`.
    seed
        The learner's `random_seed`.
    options
        Further arguments of a CapyMOA class, such as `ensemble_size=10`.
    """

    _gap = math.nan

    def __init__(self, learner: Any, seed: int = 1, **options: Any) -> None:
        require("learner", learner, isinstance(learner, str | type), "a class, or a name")
        require_int("seed", seed, 0, 2**31 - 1)
        self.learner = learner
        self.seed = seed
        self.options = options

    def __str__(self) -> str:
        return getattr(self.learner, "__name__", None) or self.learner.split()[0].split(".")[-1]

    def __getstate__(self) -> dict[str, Any]:
        if self.header is not None:
            raise TypeError("a learner that has started lives in Java, and can't be copied")
        return vars(self)

    def _start(self, header: Header) -> None:
        try:
            from capymoa.core import Instance, LabeledInstance
            from capymoa.stream import Schema
        except ImportError as error:
            raise ImportError(f"{self} needs CapyMOA: pip install capymoa ({error})") from error

        self._codes = {label: code for code, label in enumerate(header.classes)}
        names = [f"x{column}" for column in header.columns.values()]
        labels = {"class": [str(code) for code in self._codes.values()]}
        self._schema = Schema.from_custom([*names, "class"], "class", labels)
        self._unlabelled, self._labelled = Instance.from_array, LabeledInstance.from_array
        self.fitted = self._build(
            {"schema": self._schema, "random_seed": self.seed, **self.options}
        )

    def _build(self, arguments: dict[str, Any]) -> Any:
        import jpype
        from capymoa.base import MOAClassifier

        if isinstance(self.learner, type):
            return self.learner(**arguments)
        name, _, line = self.learner.strip().partition(" ")
        try:
            if "." in name:
                kind = jpype.JClass(f"moa.classifiers.{name.removeprefix('moa.classifiers.')}")
            else:
                kind = pkgutil.resolve_name(f"capymoa.classifier:{name}")
        except AttributeError, TypeError:
            raise ValueError(f"neither CapyMOA nor MOA has a learner {name!r}") from None
        if line:
            arguments["CLI"] = line
        return MOAClassifier(kind(), **arguments) if "." in name else kind(**arguments)

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        vector = self._vector(x)
        self.fitted.train(self._labelled(self._schema, vector, self._codes[y]))

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        vector = self._vector(x)
        proba = self.fitted.predict_proba(self._unlabelled(self._schema, vector))
        return {} if proba is None else dict(zip(self._codes, proba.tolist(), strict=False))
