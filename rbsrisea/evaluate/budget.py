"""Score each period's highest scores as alerts."""

import math

import numpy as np

from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._base.spans import Budget
from rbsrisea._base.stakes import at_stake, catch, expected_values, period_starts, value_scores
from rbsrisea.evaluate.scorer import Predictions


class Periods:
    """Holds the open period's rows. Any class may prove the positive one, so all are counted.

    If it `weighs` rows, it ranks them by probability times value.
    """

    def __init__(self, budget: Budget, weighs: bool) -> None:
        self.budget, self.weighs = budget, weighs
        self._open = -math.inf
        self._held: list[tuple[np.ndarray, ...]] = []
        self._closed: list[tuple[float, int, int, np.ndarray]] = []

    def add(self, rows: Predictions, times: np.ndarray, values: np.ndarray) -> None:
        scored = np.flatnonzero(rows.truth != NO_CLASS)
        starts = period_starts(times[scored], self.budget.seconds)
        periods, firsts = np.unique(starts, return_index=True)
        for start, part in zip(periods.tolist(), np.split(scored, firsts)[1:], strict=True):
            if start > self._open:
                self._close()
                self._open = start
            self._held.append(tuple(array[..., part] for array in (*rows, values)))

    def finish(self, code: int) -> list[dict[str, float]]:
        """Each period's counts and scores, for one class."""
        self._close()
        periods = []
        for start, n_rows, alerts, totals in self._closed:
            positives, caught, *value = totals[code].tolist() if code < len(totals) else [0.0] * 4
            line = {"start": start, "rows": n_rows, "positives": int(positives), "alerts": alerts}
            line |= {"caught": caught} | _shares(caught, alerts, positives)
            periods.append(
                line | {"value": value[0], "value_caught": value[1]} if self.weighs else line
            )
        return periods

    def _close(self) -> None:
        if not self._held:
            return
        truth, chosen, parts, stakes = zip(*self._held, strict=True)
        labels, answered = np.concatenate(truth), np.concatenate(chosen) != NO_CLASS
        scores = np.hstack([np.pad(p, [(0, len(parts[-1]) - len(p)), (0, 0)]) for p in parts])
        alerts, values = min(self.budget.alerts, int(answered.sum())), np.concatenate(stakes)
        scores = expected_values(scores, values) if self.weighs else scores
        totals = []
        for code, line in enumerate(scores[:, answered]):
            own = labels == code
            gains = [own, own * at_stake(values)] if self.weighs else [own]
            totals.append([(each.sum(), catch(line, each[answered], alerts)) for each in gains])
        self._closed.append(
            (self._open, len(labels), alerts, np.reshape(totals, (len(totals), -1)))
        )
        self._held = []


def pool(periods: list[dict[str, float]]) -> dict[str, float]:
    def total(name: str) -> float:
        return sum(period[name] for period in periods)

    scores = _shares(*map(total, ("caught", "alerts", "positives")))
    if "value" in periods[0]:
        scores |= value_scores(total("value_caught"), total("value"))
    return {f"budget_{name}": score for name, score in scores.items()}


def _shares(caught: float, alerts: float, positives: float) -> dict[str, float]:
    return {"precision": caught / (alerts or math.nan), "recall": caught / (positives or math.nan)}
