"""Keep an alert rate on the rows that are served.

A model fits its cut on the rows that it learns. Those misjudge today's traffic if labels come very
late, or mostly for the alerts.
"""

from typing import Any

import numpy as np

from rbsrisea.ensemble.threshold import alert_rate
from rbsrisea.serving.prediction import Prediction

HISTORY = 4_000  # scores that the cut is fitted on
REFIT = 100  # predictions between fits
PAYBACK = 10  # alerts: a surplus of this many stops them, and a lack of as many doubles them
MOST_OWED = 10  # times that


class AlertRate:
    def __init__(self) -> None:
        self._start(None, None)

    def _start(self, threshold: Any, positive: Any) -> None:
        self._aim = threshold, positive
        self.rate = alert_rate(threshold) if isinstance(threshold, str) else 0.0
        self._scores = np.zeros(HISTORY if self.rate else 0)
        self._payback = max(PAYBACK, 5 * REFIT * self.rate)
        self._count = 0
        self._surplus = 0.0
        self._cut: float | None = None  # until there is one, the model's own decides

    def decide(self, model: Any, answer: Prediction, served: bool) -> Prediction:
        """Decide anew if the model's `threshold` is a rate. Only `served` rows move the cut."""
        threshold = getattr(model, "threshold", None)
        if not self.rate and threshold == self._aim[0]:
            return answer
        if (threshold, positive := model.positive_class) != self._aim:
            self._start(threshold, positive)
        proba = answer.proba
        if not self.rate or positive not in proba or len(proba) < 2:
            return answer
        if self._cut is not None and (proba[positive] > self._cut) != (answer.label == positive):
            other = max((label for label in proba if label != positive), key=proba.__getitem__)
            label = other if answer.label == positive else next(k for k in proba if k == positive)
            answer = Prediction(label, proba)
        if served:
            self._observe(proba[positive], answer.label == positive)
        return answer

    def _observe(self, score: float, alert: bool) -> None:
        self._scores[self._count % HISTORY] = score
        self._count += 1
        # Equal scores can hold alerts back for long, and that debt must not come due as a flood.
        self._surplus = max(self._surplus + bool(alert) - self.rate, -MOST_OWED * self._payback)
        if self._count % REFIT == 0:
            share = min(self.rate * (1 - self._surplus / self._payback), 1)
            scores = self._scores[: self._count]
            self._cut = float(np.quantile(scores, 1 - share)) if share > 0 else 1.0
