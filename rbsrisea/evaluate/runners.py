"""The two test-then-train loops: through a model's own batch loop, or row by row."""

import bisect
import collections
import heapq
import inspect
import itertools
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rbsrisea.evaluate.arrival import Arrival
from rbsrisea.evaluate.classes import Classes
from rbsrisea.evaluate.feed import Feed, Row, cut, pick
from rbsrisea.evaluate.metrics import NO_CLASS
from rbsrisea.evaluate.scorer import Predictions

WATCHED_DELAYS = 100  # `label_delay` follows the median of the latest delays


class Block(NamedTuple):
    predictions: Predictions
    learned: np.ndarray  # how many labels the run had taught before each row was predicted
    seconds: float


def final_step(model: Any) -> Any:
    """The classifier at the end of a River pipeline, or the model itself."""
    steps = getattr(model, "steps", None)
    return final_step([*steps.values()][-1]) if isinstance(steps, Mapping) else model


class Runner:
    """Runs a model over a feed, pausing between blocks so that its state can be looked at."""

    def __init__(self, model: Any, arrival: Arrival, classes: Classes, pauses: Sequence[int]):
        self.model, self.arrival, self.classes, self.pauses = model, arrival, classes, pauses
        self.row = 0
        self.n_taught = 0
        self.sets_delay = getattr(final_step(model), "label_delay", 0) is None
        if arrival.by_rows:
            self._report_delay(arrival.delay + arrival.chunk // 2)

    def _report_delay(self, rows: int) -> None:
        core = final_step(self.model)
        if self.sets_delay and rows != (core.label_delay or 0):
            core.label_delay = rows

    def _block_size(self, most: int) -> int:
        """Blocks grow with the stream, and end at the rows in `pauses`."""
        size = min(max(250, self.row // 25), most)
        at = bisect.bisect_right(self.pauses, self.row)
        return min(size, self.pauses[at] - self.row) if at < len(self.pauses) else size


class BatchRunner(Runner):
    """For models with `test_then_train`, which holds late labels back by itself."""

    @staticmethod
    def suits(model: Any, feed: Feed, arrival: Arrival) -> bool:
        if not (hasattr(model, "test_then_train") and arrival.by_rows):
            return False
        # The model counts a delay in the rows that it is given, and it takes only labelled ones.
        return not arrival.delay or (arrival.chunk == 1 and feed.all_labelled())

    def run(self, feed: Feed) -> Iterator[Block]:
        chunk = self.arrival.chunk
        self._n_given = 0
        self._trained = self.model.n_learned > 0
        for X, y in feed.batches():
            truth, start = self.classes.encode_truth(y), 0
            while start < len(y):
                size = self._block_size(len(y) - start)
                stop = start + (size if chunk == 1 else min(size, chunk - self.row % chunk))
                yield self._test(cut(X, start, stop), y[start:stop], truth[start:stop])
                start = stop
        self._release()

    def _test(self, X: Any, y: Any, truth: np.ndarray) -> Block:
        chunk, labelled = self.arrival.chunk, truth != NO_CLASS
        delay = self.arrival.delay if chunk == 1 else chunk
        rows: Any = slice(None)
        if not labelled.all():  # predicting the others would change neither model nor scores
            rows = np.flatnonzero(labelled)
            X, y = pick(X, rows), pick(y, rows)
        began = time.perf_counter()
        proba, labels = self.model.test_then_train(X, y, delay=delay, calibrated=True)
        before = self._n_given + np.cumsum(labelled) - labelled
        learned = np.maximum(before - delay, self.n_taught)
        self.row += len(truth)
        self._n_given += len(y)
        if chunk > 1 and self.row % chunk == 0:
            self._release()
        seconds = time.perf_counter() - began

        chosen = np.full(len(truth), NO_CLASS, np.int8)
        chosen[rows] = self.classes.encode(labels)
        codes = self.classes.encode(self.model.classes)
        scores = np.zeros((len(self.classes), len(truth)))
        for code, column in zip(codes, proba.T, strict=True):
            scores[code, rows] = column
        if not self._trained:
            blind = learned.searchsorted(1)
            chosen[:blind], scores[:, :blind] = NO_CLASS, 0
        return Block(Predictions(truth, chosen, scores), learned, seconds)

    def _release(self) -> None:
        if self._n_given > self.n_taught:
            self.model.test_then_train([], [])
            self.n_taught = self._n_given


class RowRunner(Runner):
    """For any River classifier, and any way in which labels arrive."""

    def run(self, feed: Feed) -> Iterator[Block]:
        self._waiting: list[tuple[float, int, dict[Any, Any], Any]] = []
        self._delays: collections.deque[int] = collections.deque(maxlen=WATCHED_DELAYS)
        self._now = -np.inf
        self._predict = self._choose_predict()
        rows = feed.rows()
        while batch := list(itertools.islice(rows, self._block_size(1_000))):
            yield self._test(batch)
        self.sets_delay = False  # the stream's end cuts the last waits short
        self._teach(np.inf)

    def _test(self, batch: list[Row]) -> Block:
        truth = self.classes.encode_truth([y for _, y in batch])
        times = [self.arrival.read(row, x, y) for row, (x, y) in enumerate(batch, self.row)]
        truth[[due is None for _, due in times]] = NO_CLASS
        answers, learned = [], []
        began = time.perf_counter()
        for (x, y), (now, due), code in zip(batch, times, truth.tolist(), strict=True):
            self._now = max(self._now, now)
            if self.row % self.arrival.chunk == 0:
                self._teach(self._now)
            learned.append(self.n_taught)
            answers.append(self._predict(x))
            if due is not None and code != NO_CLASS:
                heapq.heappush(self._waiting, (due, self.row, x, y))
            self.row += 1
        if self.arrival.time is None and self.row % self.arrival.chunk == 0:
            self._teach(self.row)
        seconds = time.perf_counter() - began
        return Block(self._encode(truth, answers), np.array(learned), seconds)

    def _teach(self, now: float) -> None:
        """Learn the labels that have arrived, in the order of their arrival."""
        while self._waiting and self._waiting[0][0] <= now:
            _, row, x, y = heapq.heappop(self._waiting)
            if self.sets_delay and not self.arrival.by_rows:
                self._delays.append(self.row - row - 1)
                if self.n_taught % WATCHED_DELAYS == 0:
                    self._report_delay(statistics.median_low(self._delays))
            self.model.learn_one(x, y)
            self.n_taught += 1

    def _choose_predict(self) -> Any:
        method = getattr(final_step(self.model), "predict_proba_one", None)
        if method is None:
            return self._label_only
        calibrates = "calibrated" in inspect.signature(method).parameters
        return self._calibrated if calibrates else self._most_probable

    def _calibrated(self, x: dict[Any, Any]) -> tuple[Any, dict[Any, float]]:
        return self.model.predict_one(x), self.model.predict_proba_one(x, calibrated=True)

    def _most_probable(self, x: dict[Any, Any]) -> tuple[Any, dict[Any, float]]:
        try:
            proba = self.model.predict_proba_one(x) or {}
        except NotImplementedError:  # River's way of saying that a model gives labels only
            self._predict = self._label_only
            return self._label_only(x)
        return max(proba, key=proba.__getitem__, default=None), proba

    def _label_only(self, x: dict[Any, Any]) -> tuple[Any, dict[Any, float]]:
        label = self.model.predict_one(x)
        return label, {} if label is None else {label: 1.0}

    def _encode(self, truth: np.ndarray, answers: list[Any]) -> Predictions:
        chosen = self.classes.encode([label for label, _ in answers])
        self.classes.encode([*{label: None for _, proba in answers for label in proba}])
        lines = [[proba.get(label, 0) for _, proba in answers] for label in self.classes]
        scores = np.array(lines, float).reshape(len(lines), len(truth))
        broken = np.isnan(scores).any(axis=0)
        chosen[broken], scores[:, broken] = NO_CLASS, 0
        return Predictions(truth, chosen, scores)
