"""Score any number of predictions, overall and per window, in bounded memory."""

from typing import NamedTuple

import numpy as np

from rbsrisea._base import metrics

EXACT_SCORES = 2**21  # rows × classes held, and so ranked exactly
MAX_WINDOWS = 10_000
BINS = 2**15
LOGIT_RANGE = 32.0  # the bins cover probabilities from 1e-14 to 1 − 1e-14


class Predictions(NamedTuple):
    """Consecutive rows: true and chosen class codes, and a line of scores per class."""

    truth: np.ndarray
    chosen: np.ndarray
    scores: np.ndarray


class Scored(NamedTuple):
    """Predictions, and a line each for the decisions of the no-change and majority baselines."""

    truth: np.ndarray
    chosen: np.ndarray
    scores: np.ndarray
    naive: np.ndarray

    def cut(self, start: int, stop: int | None) -> Scored:
        return Scored(*(array[..., start:stop] for array in self))


class Window(NamedTuple):
    start: int
    stop: int
    tally: np.ndarray
    faded: np.ndarray  # the tally of all rows up to `stop`, the older ones counting less


class Scorer:
    """Holds predictions while they are few. Past that, it keeps windows' tallies and histograms."""

    def __init__(self, window: int | None, fading: float) -> None:
        self.fading = fading
        self.window = window or 0  # 0 until it is chosen to suit the stream's length
        self.windows: list[Window] = []
        self._held: list[Scored] = []
        self._n_held = 0
        self._n_classes = 0
        self._histograms: list[np.ndarray] = []  # per class: bins × (other rows, own rows)

    @property
    def exact(self) -> bool:
        return not self._histograms

    def add(self, predictions: Scored) -> None:
        self._held.append(predictions)
        self._n_held += len(predictions.truth)
        self._n_classes = max(self._n_classes, len(predictions.scores))
        room = EXACT_SCORES if self.exact else EXACT_SCORES // 16
        if self._n_held * self._n_classes > room and self._n_held >= self.window:
            rows = self._take()
            closed = self._n_held - self._n_held % self.window
            self._bin(rows.cut(0, closed))
            self._close_windows(rows.cut(0, closed))
            self._held, self._n_held = [rows.cut(closed, None)], self._n_held - closed

    def finish(self) -> np.ndarray:
        """Close the last windows, and return the tally of the whole stream."""
        rows = self._take()
        if self.exact:
            self._close_windows(rows)
            tally = metrics.tally_rows(*rows[:3])
            tally[metrics.LOSS :] = self.tallies().sum(axis=0)[metrics.LOSS :]
            return tally
        self._bin(rows)
        self._close_windows(rows)
        tally = self.tallies().sum(axis=0)
        for code in metrics.rankable(tally):
            others, own = self._histograms[code].T
            upto, used = np.cumsum(others), own > 0
            metrics.set_areas(tally, code, own[used], (upto - others)[used], upto[used])
        return tally

    def tallies(self) -> np.ndarray:
        return np.array([metrics.widen(window.tally, self._n_classes) for window in self.windows])

    def _take(self) -> Scored:
        """Join the held rows, and settle the size of their windows."""
        self.window = self.window or _round_up(self._n_held / 50)
        while len(self.windows) + self._n_held / self.window > MAX_WINDOWS:
            self._double_windows()
        scores, start = np.zeros((self._n_classes, self._n_held)), 0
        for part in self._held:
            scores[: len(part.scores), start : start + len(part.truth)] = part.scores
            start += len(part.truth)
        truth, chosen, _, naive = zip(*self._held, strict=True)
        self._held = []
        return Scored(np.concatenate(truth), np.concatenate(chosen), scores, np.hstack(naive))

    def _close_windows(self, rows: Scored) -> None:
        offset = self.windows[-1].stop if self.windows else 0
        fade = self.fading ** np.arange(min(self.window, len(rows.truth)))[::-1]
        for start in range(0, len(rows.truth), self.window):
            truth, chosen, scores, naive = rows.cut(start, start + self.window)
            size, lines = len(truth), metrics.further_lines(truth, chosen, scores, naive)
            tally = metrics.add_further(metrics.tally_rows(truth, chosen, scores), truth, lines)
            faded = metrics.count(truth, chosen, len(scores), fade[-size:])
            metrics.add_further(faded, truth, lines * fade[-size:])
            if self.windows:
                faded += self.fading**size * metrics.widen(self.windows[-1].faded, len(scores))
            self.windows.append(Window(offset + start, offset + start + size, tally, faded))

    def _double_windows(self) -> None:
        self.window *= 2
        tallies, old = self.tallies(), self.windows
        self.windows = [
            Window(old[at].start, last.stop, tallies[at : at + 2].sum(axis=0), last.faded)
            for at in range(0, len(old), 2)
            for last in old[at : at + 2][-1:]
        ]

    def _bin(self, rows: Scored) -> None:
        while len(self._histograms) < self._n_classes:
            histogram = np.zeros((BINS, 2))
            # Rows from before a class appeared gave it no probability.
            histogram[0, 0] = self._histograms[0].sum() if self._histograms else 0
            self._histograms.append(histogram)
        labelled = rows.truth != metrics.NO_CLASS
        for code, scores in enumerate(rows.scores):
            cells = (2 * _bins(scores) + (rows.truth == code)).compress(labelled)
            self._histograms[code] += np.bincount(cells, minlength=2 * BINS).reshape(BINS, 2)


def _bins(probabilities: np.ndarray) -> np.ndarray:
    """Bins of equal width in log-odds, which keep tiny probabilities apart."""
    least = np.exp(-LOGIT_RANGE)
    odds = np.clip(probabilities, least, 1 - least)
    odds /= 1 - odds
    places = (np.log(odds, out=odds) + LOGIT_RANGE) * (BINS / (2 * LOGIT_RANGE))
    return places.astype(np.int32).clip(0, BINS - 1)


def _round_up(size: float) -> int:
    """The first of 100, 200, 500, 1,000 … that reaches `size`."""
    sizes = (step * 10**power for power in range(2, 19) for step in (1, 2, 5))
    return next(candidate for candidate in sizes if candidate >= size)
