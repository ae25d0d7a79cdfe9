"""Hold the rows on which a model is compared with a logged score."""

import numpy as np

from rbsrisea._base.against import Paired
from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._base.spans import parse_budget
from rbsrisea._base.stakes import period_starts
from rbsrisea.evaluate.scorer import Predictions

MAX_ROWS = 2**21
STRETCH = 1_000  # rows that are kept or dropped together, where a budget has no periods
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, whatever rhythm the periods have


class Pairs:
    """Past `MAX_ROWS`, it keeps an even sample of whole periods."""

    def __init__(self, budget: str) -> None:
        self.budget = budget
        self._seconds = parse_budget(budget).seconds if "/" in budget else 0
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._share, self._n_rows, self._n_held = 1.0, 0, 0
        self._first: float | None = None

    def add(
        self, rows: Predictions, theirs: np.ndarray, times: np.ndarray, values: np.ndarray
    ) -> None:
        if self._seconds:
            periods = period_starts(times, self._seconds) // self._seconds
        else:
            periods = (self._n_rows + np.arange(len(times))) // STRETCH
        self._n_rows += len(times)
        if not (scored := rows.truth != NO_CLASS).any():
            return
        self._first = periods[scored][0] if self._first is None else self._first
        draws = (periods - self._first) * GOLDEN % 1
        kept = scored & (draws < self._share)
        part = draws, rows.truth, rows.scores, theirs, times, values
        self._parts.append(tuple(each[..., kept] for each in part))
        self._n_held += int(kept.sum())
        if self._n_held > MAX_ROWS:
            self._share /= 2
            self._parts = [tuple(a[..., p[0] < self._share] for a in p) for p in self._parts]
            self._n_held = sum(len(part[0]) for part in self._parts)

    def finish(self, code: int) -> Paired:
        parts = [
            (truth == code, scores[code] if code < len(scores) else np.zeros(len(truth)), *rest)
            for _, truth, scores, *rest in self._parts
        ]
        return Paired(*map(np.concatenate, zip(*parts, strict=True)))
