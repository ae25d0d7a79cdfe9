"""How well the latest predictions did."""

import math
from typing import Any

import numpy as np

from rbsrisea.evaluate import metrics
from rbsrisea.serving.prediction import Prediction

WINDOW = 1_000  # labelled rows
TRUTH, CHOSEN, FIRST_CLASS = range(3)  # the columns of the table


class RecentScores:
    def __init__(self) -> None:
        self._codes: dict[Any, int] = {}
        self._table = np.zeros((WINDOW, FIRST_CLASS))
        self._count = 0

    def __len__(self) -> int:
        return min(self._count, WINDOW)

    def add(self, y: Any, answer: Prediction) -> None:
        codes, proba = self._codes, answer.proba
        if not proba:
            return
        if y not in codes or not proba.keys() <= codes.keys():
            self._add_classes([y, *proba])
        line = [codes[y], codes[answer.label], *[proba.get(label, 0) for label in codes]]
        self._table[self._count % WINDOW] = line
        self._count += 1

    def measure(self, positive: Any) -> dict[str, float | None]:
        """Score `positive` against the rest, or else all classes. Undefined scores are None."""
        if not self._count:
            return dict.fromkeys(metrics.METRICS)
        columns = self._table[: len(self)].T
        truth, chosen = columns[:FIRST_CLASS].astype(np.intp)
        tally = metrics.tally_rows(truth, chosen, columns[FIRST_CLASS:])
        scores = metrics.measure(tally, self._codes.get(positive))
        return {name: None if math.isnan(score) else float(score) for name, score in scores.items()}

    def _add_classes(self, labels: list[Any]) -> None:
        for label in labels:
            self._codes.setdefault(label, len(self._codes))
        n_new = FIRST_CLASS + len(self._codes) - self._table.shape[1]
        self._table = np.pad(self._table, [(0, 0), (0, n_new)])

    @property
    def rarest(self) -> Any:
        counts = np.bincount(self._table[: len(self), TRUTH].astype(int), None, len(self._codes))
        return list(self._codes)[counts.argmin()] if self._codes else None
