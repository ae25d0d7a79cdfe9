"""What the no-change and majority baselines decide, given the labels that the model was given."""

import numpy as np

from rbsrisea._base.metrics import NO_CLASS


class Naive:
    def __init__(self) -> None:
        self._n_known = 0
        self._coming = np.zeros(0, np.int8)  # labels handed over that no row has known yet
        self._counts = np.zeros(0, np.int64)
        self._latest = np.full((2, 1), NO_CLASS, np.int8)

    def decide(self, learned: np.ndarray, taught: np.ndarray, n_classes: int) -> np.ndarray:
        """A line of the latest label known at each row, and one of the most frequent."""
        known = learned - self._n_known
        new, self._coming = np.split(np.concatenate([self._coming, taught]), [known[-1]])
        self._counts = np.pad(self._counts, (0, n_classes - len(self._counts)))
        commonest, most = np.zeros(len(new), np.int8), np.zeros(len(new), np.int64)
        for code in range(n_classes if len(new) else 0):  # of equals, the class that came first
            counts = self._counts[code] + np.cumsum(new == code)
            commonest[counts > most] = code
            most, self._counts[code] = np.maximum(most, counts), counts[-1]
        steps = np.hstack([self._latest, [new, commonest]])
        self._n_known, self._latest = self._n_known + len(new), steps[:, -1:]
        return steps.take(known, axis=1)
