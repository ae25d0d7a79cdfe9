"""Turn `threshold` and `positive` into the cut that the kernels decide by."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np

from rbsrisea._base.params import is_number, require
from rbsrisea._base.saved import Saved
from rbsrisea._base.spans import Budget, alert_rate, parse_budget
from rbsrisea._schema import Labels
from rbsrisea.ensemble._state import State

PROVISIONAL = 100  # rows in which the positive class follows the counts without a word
SETTLED = 1_000  # rows after which it stays
REFIT = 500  # rows between fits of the cut, once settled


def check_threshold(threshold: Any) -> None:
    if budget(threshold).alerts:
        return
    if isinstance(threshold, str):
        holds = threshold in ("balanced", "f1") or 0 < alert_rate(threshold) < 1
    else:
        holds = is_number(threshold) and 0 < threshold < 1
    expected = (
        '"balanced", "f1", an alert rate such as "1%", a budget such as "100/day", or a '
        "probability between 0 and 1"
    )
    require("threshold", threshold, holds, expected)


def budget(threshold: Any) -> Budget:
    return parse_budget(threshold, "threshold") if "/" in str(threshold) else Budget(0, 1)


def best_f1(scores: np.ndarray, hits: np.ndarray) -> float:
    """The F1 of the best cut on `scores`."""
    order = np.argsort(-scores, kind="stable")
    f1 = 2 * hits[order].cumsum() / (np.arange(len(order)) + 1 + hits.sum())
    return float(f1[np.diff(scores[order], append=-1) != 0].max(initial=0))


class Threshold(Saved):
    value: Hashable = None  # the feature that a rate or a budget weighs rows by

    def __init__(self, state: State, labels: Labels) -> None:
        self.state, self.labels = state, labels
        self.rule: float | str = "balanced"
        self.named: Any = None
        self.rarer = 1  # the rank of the positive class if none is named: at first, the newcomer
        self.settled = False
        self.fitted_at = 0
        self.warnings: list[str] = []  # each is given once

    @property
    def code(self) -> int:
        """The positive class's code, or −1 until it and another class have been learned."""
        learned = self.state.codes[: self.state.tracker.n_classes].tolist()
        if len(learned) < 2:
            return -1
        code = learned[self.rarer] if self.named is None else self.labels.codes.get(self.named, -1)
        return code if code in learned else -1

    def change(self, rule: float | str, positive: Any) -> None:
        if (rule, positive) != (self.rule, self.named):
            self.rule, self.named = rule, positive
            self._aim()

    def weigh_by(self, value: Hashable) -> None:
        if value != self.value:
            self.value = value
            self.state.alerts.update(weighs=value is not None, n_values=0)
            self.state.outcomes.stakes["value"] = np.nan
            if value is not None:
                self.state.outcomes.keep_stakes()
            self._aim()

    def follow(self) -> None:
        """Follow the stream: when a chunk ends, a class is new, or the alerts are due a refit."""
        tracker = self.state.tracker
        is_due = tracker.n_rows <= SETTLED or tracker.n_rows - self.fitted_at >= REFIT
        if is_due and tracker.n_classes > 1 and not tracker.chunk.size:
            self.fitted_at = tracker.n_rows
            self._watch_classes(tracker.shares.counts[: tracker.n_classes], tracker.n_rows)
            if self.rule == "f1":
                self._aim()
        if self.rule != "balanced" and self.code != self.state.alerts.positive:
            self._aim()
        if self.value is not None and self.settled and self.state.reader.value_column < 0:
            self._warn_once(f"value={self.value!r} has held no number, so all rows weigh the same")

    def _watch_classes(self, counts: np.ndarray, n_rows: int) -> None:
        names = [self.labels.names[code] for code in self.state.codes[: len(counts)]]
        rarest = int(counts.argmin())
        outgrown = counts[self.rarer] > 1.5 * counts[rarest] + 10
        if self.settled:
            if outgrown and self.named is None:
                self._warn(f"the positive class stays {names[self.rarer]!r}, no longer the rarest")
            elif self.code < 0:
                self._warn(f"positive={self.named!r} is not among the labels {self.labels.classes}")
            return
        self.settled = n_rows >= SETTLED
        if rarest != self.rarer and (outgrown or self.settled or n_rows <= PROVISIONAL):
            self.rarer = rarest
            if n_rows > PROVISIONAL and self.named is None:
                self._warn(f"the positive class is now {names[rarest]!r}, which proved the rarest")

    def _warn(self, message: str) -> None:
        if self.rule != "balanced":
            self._warn_once(message, "; set positive= to choose it")

    def _warn_once(self, message: str, advice: str = "") -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            warnings.warn(message + advice, stacklevel=3)

    def _aim(self) -> None:
        alerts, code = self.state.alerts, -1 if self.rule == "balanced" else self.code
        rows, proba = self.state.outcomes.latest()
        scores = proba[:, code] if code >= 0 else np.zeros(0, np.float32)
        alerts.cut = 0.5 if isinstance(self.rule, str) else float(self.rule)
        if self.rule == "f1" and code >= 0:
            # On calibrated probabilities, the best cut is half of the best F1.
            hits = rows["truth"] == code
            alerts.cut = max(best_f1(scores, hits) / 2, 1e-9) if hits.sum() >= 5 else 0.25
        values = self.state.outcomes.latest_stakes()["value"][: len(scores)]
        scores = alerts.scores_of(scores[scores > 0], values[scores > 0])
        alerts.aim(code, alert_rate(self.rule), *budget(self.rule), scores)
