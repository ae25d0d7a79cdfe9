"""Score episodes: runs of positive rows, such as one fault of one machine."""

import collections
import dataclasses
import math

import numpy as np

from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._base.spans import SECONDS
from rbsrisea.evaluate.scorer import Predictions


@dataclasses.dataclass(slots=True)
class _Runs:
    """A group's open run of equal labels, and its open run of equal answers."""

    truth: int = NO_CLASS
    start: float = 0.0
    is_found: bool = False
    chosen: int = NO_CLASS
    has_hit: bool = False


class Episodes:
    """Any class may prove the positive one, so all are counted."""

    def __init__(self) -> None:
        self._groups: dict[int, _Runs] = collections.defaultdict(_Runs)
        self._n_episodes, self._n_found, self._n_false, self._waited = (
            collections.defaultdict[int, float](float) for _ in range(4)
        )
        self._first, self._last = math.inf, -math.inf

    def add(self, rows: Predictions, times: np.ndarray, groups: np.ndarray) -> None:
        scored = rows.truth != NO_CLASS
        self._first = float(times[scored].min(initial=self._first))
        self._last = float(times[scored].max(initial=self._last))
        columns = (each[scored].tolist() for each in (rows.truth, rows.chosen, times, groups))
        for truth, chosen, time, group in zip(*columns, strict=True):
            runs = self._groups[group]
            if truth != runs.truth:
                runs.truth, runs.start, runs.is_found = truth, time, False
                self._n_episodes[truth] += 1
            if chosen != runs.chosen:
                runs.chosen, runs.has_hit = chosen, False
                self._n_false[chosen] += 1  # until it hits
            if chosen == truth:
                self._n_false[chosen] -= not runs.has_hit
                if not runs.is_found:
                    self._n_found[truth] += 1
                    self._waited[truth] += time - runs.start
                runs.has_hit = runs.is_found = True

    def finish(self, code: int, is_in_seconds: bool) -> dict[str, float]:
        n_episodes, n_found = self._n_episodes[code], self._n_found[code]
        days = (self._last - self._first) / SECONDS["d"] if is_in_seconds else 0
        return {
            "episodes": int(n_episodes),
            "episode_recall": n_found / (n_episodes or math.nan),
            "false_episodes": int(self._n_false[code]),
            "false_episodes_per_day": self._n_false[code] / (days or math.nan),
            "time_to_alert": self._waited[code] / (n_found or math.nan),
        }
