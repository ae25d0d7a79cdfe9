"""One threshold rule for any model, fitted to the labels that the model has been given."""

from typing import Any

import numpy as np

from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._base.params import is_number, require
from rbsrisea.evaluate.scorer import Predictions

GOALS = {"gmean": "G-mean", "f1": "F1"}
N_LABELS = 10_000  # the latest ones, to which a threshold is fitted
LEAST_STEP, MOST_STEP = 10, 500  # labels between fits: a twentieth of those so far, within these


def check_rule(rule: Any) -> None:
    usable = rule in GOALS if isinstance(rule, str) else is_number(rule) and 0 < rule < 1
    expected = '"gmean", "f1", or a probability between 0 and 1'
    require("threshold_rule", rule, rule is None or usable, expected)


def describe_rule(rule: str | float | None) -> str:
    if rule is None:
        return "by each model's own threshold"
    if isinstance(rule, str):
        return f"by a shared rule, which fits the threshold online to {GOALS[rule]}"
    return f"by a shared threshold, at a probability of {rule:g}"


def best_threshold(scores: np.ndarray, is_positive: np.ndarray, goal: str) -> float:
    """The threshold with the best G-mean or F1 on these rows, halfway between two scores."""
    own, others = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    if not (len(own) and len(others)):
        return 0.5
    candidates = np.unique(own)  # the lowest score that is called positive
    hits = len(own) - own.searchsorted(candidates)
    quiet = others.searchsorted(candidates)
    merits = hits * quiet if goal == "gmean" else hits / (hits + len(others) - quiet + len(own))
    lowest = candidates[merits.argmax()]
    return float(lowest + scores[scores < lowest].max(initial=0)) / 2


class OnlineThreshold:
    """Decides each row from its probabilities, using only labels that came before the row."""

    def __init__(self, rule: str | float) -> None:
        self.rule = rule
        self._rows, self._scores = np.zeros(0, np.int64), np.zeros((0, 0))  # waiting for labels
        self._labels, self._answers = np.zeros(0, np.int8), np.zeros((0, 0))  # in learning order
        self._n_rows = self._n_dropped = self._fitted_at = 0
        self._thresholds: dict[int, float] = {}
        self._rarer = NO_CLASS

    def decide(self, predictions: Predictions, learned: np.ndarray, positive: Any) -> np.ndarray:
        """`learned` counts the labels before each row. `positive` is a class's code, or None."""
        _, chosen, scores = predictions
        decisions, start = np.empty_like(chosen), 0
        while start < len(chosen):
            while (due := self._next_fit()) <= learned[start]:
                self._fitted_at = due
                if self._next_fit() > learned[start]:
                    self._fit()
            stop = int(learned.searchsorted(due))
            decisions[start:stop] = self._apply(scores[:, start:stop], positive)
            start = stop
        return np.where(chosen == NO_CLASS, chosen, decisions)

    def remember(
        self, scores: np.ndarray, labels: np.ndarray, rows: np.ndarray, waiting: np.ndarray
    ) -> None:
        """Take the next rows' scores, and the `labels` that came meanwhile for these `rows`."""
        width, size = scores.shape
        known = np.append(self._rows, self._n_rows + np.arange(size))
        scores = np.hstack([_widen(self._scores, width), scores])
        places = known.searchsorted(rows)
        answers = scores[:, places] * (known[places] == rows)
        surplus = max(self._fitted_at - N_LABELS - self._n_dropped, 0)
        self._labels = np.append(self._labels[surplus:], labels)
        self._answers = np.hstack([_widen(self._answers[:, surplus:], width), answers])
        kept = np.isin(known, waiting)
        self._rows, self._scores = known[kept], scores[:, kept]
        self._n_rows, self._n_dropped = self._n_rows + size, self._n_dropped + surplus

    def _next_fit(self) -> int:
        return self._fitted_at + min(max(self._fitted_at // 20, LEAST_STEP), MOST_STEP)

    def _fit(self) -> None:
        stop = self._fitted_at - self._n_dropped
        latest = slice(max(stop - N_LABELS, 0), stop)
        labels, answers = self._labels[latest], self._answers[:, latest]
        answered = answers.any(axis=0)
        codes, counts = np.unique(labels, return_counts=True)
        self._rarer = int(codes[counts.argmin()]) if len(codes) == 2 else NO_CLASS
        if isinstance(self.rule, str):
            self._thresholds = {
                code: best_threshold(answers[code, answered], labels[answered] == code, self.rule)
                for code in codes.tolist()
            }

    def _apply(self, scores: np.ndarray, positive: int | None) -> np.ndarray:
        usual = 0.5 if isinstance(self.rule, str) else self.rule
        thresholds = np.array([self._thresholds.get(code, usual) for code in range(len(scores))])
        code = self._rarer if positive is None else positive
        if code == NO_CLASS:  # no class is the one to find, so each is held to its own threshold
            return (scores / thresholds.clip(1e-300)[:, None]).argmax(axis=0)
        others = np.where(np.arange(len(scores))[:, None] == code, -1, scores).argmax(axis=0)
        return np.where(scores[code] > thresholds[code], code, others)


def _widen(scores: np.ndarray, n_classes: int) -> np.ndarray:
    return np.pad(scores, [(0, n_classes - len(scores)), (0, 0)])
