"""What a service answers."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from rbsrisea._base.params import require
from rbsrisea._schema import Labels
from rbsrisea.ensemble.reasons import Explanation


class _Answer(NamedTuple):
    label: Any
    proba: dict[Any, float]


class Prediction(_Answer):
    """The class that the model's `threshold` chooses, and each class's calibrated probability.

    It unpacks as `(label, proba)`, which are None and empty until a label has been learned.

    Attributes
    ----------
    version
        The service's `version` when it gave this answer.
    """

    version: str | None = None


class Reproduced(NamedTuple):
    """A past request, its answer, and its reasons if the model could give any."""

    x: dict[Any, Any]
    id: Hashable
    answer: Prediction
    explanation: Explanation | None


def check_served(model: Any) -> None:
    is_classifier = hasattr(model, "learn_one") and not isinstance(model, type)
    require("model", model, is_classifier, "one of rbsrisea's stream models, or a River classifier")


def as_predictions(labels: Labels, proba: np.ndarray, chosen: np.ndarray) -> list[Prediction]:
    return [
        Prediction(labels.names[code], dict(zip(labels.classes, line, strict=True)))
        if code >= 0
        else Prediction(None, {})
        for code, line in zip(chosen.tolist(), proba[:, labels.order].tolist(), strict=True)
    ]
