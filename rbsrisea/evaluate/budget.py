"""Score each period's highest scores as alerts."""

import math

import numpy as np

from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._base.spans import Budget
from rbsrisea.evaluate.scorer import Predictions

MONDAY = 4 * 86_400  # the first of 1970, in seconds: weeks begin on it, and so hours and days do


class Periods:
    """Holds the open period's rows. Any class may prove the positive one, so all are counted."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._open = -math.inf
        self._held: list[Predictions] = []
        self._closed: list[tuple[float, int, int, np.ndarray, np.ndarray]] = []

    def add(self, rows: Predictions, times: np.ndarray) -> None:
        scored = np.flatnonzero(rows.truth != NO_CLASS)
        starts = times[scored] - (times[scored] - MONDAY) % self.budget.seconds
        periods, firsts = np.unique(starts.round(), return_index=True)
        for start, part in zip(periods.tolist(), np.split(scored, firsts)[1:], strict=True):
            if start > self._open:
                self._close()
                self._open = start
            self._held.append(Predictions(*(array[..., part] for array in rows)))

    def finish(self, code: int) -> list[dict[str, float]]:
        """Each period's counts and scores, for one class."""
        self._close()
        periods = []
        for start, n_rows, alerts, counts, catches in self._closed:
            positives, caught = (
                float(a[code]) if code < len(a) else 0.0 for a in (counts, catches)
            )
            line = {"start": start, "rows": n_rows, "positives": int(positives), "alerts": alerts}
            periods.append(line | {"caught": caught} | _shares(caught, alerts, positives))
        return periods

    def _close(self) -> None:
        if not self._held:
            return
        width = len(self._held[-1].scores)
        truth, chosen, parts = zip(*self._held, strict=True)
        labels, answered = np.concatenate(truth), np.concatenate(chosen) != NO_CLASS
        scores = np.hstack([np.pad(part, [(0, width - len(part)), (0, 0)]) for part in parts])
        alerts = min(self.budget.alerts, int(answered.sum()))
        caught = [
            catch(line[answered], labels[answered] == code, alerts)
            for code, line in enumerate(scores)
        ]
        self._closed.append(
            (self._open, len(labels), alerts, np.bincount(labels), np.array(caught))
        )
        self._held = []


def catch(scores: np.ndarray, positive: np.ndarray, alerts: int) -> float:
    """The positives among the highest scores. Rows tied for the last places share them."""
    if not alerts:
        return 0.0
    last = np.partition(scores, -alerts)[-alerts]
    above = scores > last
    return float(positive[above].sum() + (alerts - above.sum()) * positive[scores == last].mean())


def pool(periods: list[dict[str, float]]) -> dict[str, float]:
    totals = (sum(period[name] for period in periods) for name in ("caught", "alerts", "positives"))
    return {f"budget_{name}": share for name, share in _shares(*totals).items()}


def _shares(caught: float, alerts: float, positives: float) -> dict[str, float]:
    return {"precision": caught / (alerts or math.nan), "recall": caught / (positives or math.nan)}
