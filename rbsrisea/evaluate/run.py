"""Take a stream through a model's label loop, as a `Service` would live through it."""

import bisect
import itertools
import math
import time
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rbsrisea._base.learner import ChunkLearner
from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._loop import replay
from rbsrisea._loop.clock import MAX_WITNESSES
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.river import RiverLearner, RiverModel
from rbsrisea._loop.times import read_times
from rbsrisea._schema.batches import column, cut, names, without
from rbsrisea.evaluate.arrival import Arrival
from rbsrisea.evaluate.classes import Classes
from rbsrisea.evaluate.feed import Feed, Keyed
from rbsrisea.evaluate.scorer import Predictions
from rbsrisea.evaluate.scoring import Scoring
from rbsrisea.evaluate.thresholds import OnlineThreshold


class Block(NamedTuple):
    """What a run hands to the scoring, for consecutive rows."""

    predictions: Predictions
    learned: np.ndarray  # how many labels the run had taught before each row was predicted
    taught: np.ndarray  # the next labels' codes, in the order of learning; may run ahead of that
    seconds: float
    times: np.ndarray | None  # the clock at each row, if the run has one; it never falls
    unit: float | None  # the seconds that 1 on that clock stands for
    drifts: Sequence[int]  # the rows before which `drift_detected` was true
    seen_before: int  # the rows that the model saw before the run
    numbers: dict[Hashable, np.ndarray]  # the columns `value` and `against`
    groups: np.ndarray  # a key for each row's `cooldown_by`, if that is given


class Run:
    """The model can be looked at between blocks. A block ends at each of the rows `pauses`."""

    def __init__(
        self,
        model: Any,
        arrival: Arrival,
        scoring: Scoring,
        classes: Classes,
        pauses: Sequence[int],
    ) -> None:
        self.arrival, self.classes, self.pauses = arrival, classes, pauses
        self.scoring, self._unseen = scoring, scoring.columns
        self.hidden = [*arrival.columns, *scoring.hidden_from(model)]
        self.row = self._n_taught = 0
        self._rng, self._steady = np.random.default_rng(arrival.seed), -math.inf
        self._is_ours = isinstance(model, ChunkLearner)
        if self._is_ours:
            model._release()
        self._loop = loop = Loop(model if self._is_ours else RiverModel(model))
        if arrival.time is None and loop.learner.has_budget:
            raise ValueError(f"threshold={model.threshold!r} needs a clock: give time=")
        needs_unit = scoring.budget is not None or arrival.has_durations
        default = arrival.default_label, arrival.default_after
        quiet, loop.positive = (scoring.cooldown, scoring.cooldown_by), scoring.positive
        loop.configure(arrival.time, *default, arrival.time_unit, needs_unit, *quiet)
        self._before = loop.n_seen, loop.n_learned
        rule = scoring.threshold_rule
        self._threshold = None if rule is None else OnlineThreshold(rule)

    @property
    def n_labels_used(self) -> int:
        return self._loop.n_learned - self._before[1]

    @property
    def n_strays(self) -> int:
        return self._loop.queue.clock.n_strays

    def blocks(self, feed: Feed) -> Iterator[Block]:
        """A block's last times may be strays, which the first ones of the next block tell."""
        parts = itertools.chain(self._parts(feed), [None])
        pairs = (
            itertools.pairwise(parts) if self.arrival.time else zip(parts, itertools.repeat(None))
        )
        for part, following in pairs:
            if part is not None:
                with self._loop.model._lock:
                    block = self._test(*part, following and following[0])
                yield block
        for option, name in self._unseen.items() if self.row else ():
            raise ValueError(f"{option} is {name!r}, but no row has a value in that column")
        with self._loop.model._lock:
            self._loop.finish()

    def _parts(self, feed: Feed) -> Iterator[Keyed]:
        """Blocks grow with the stream. Each has a fixed cost, which counts with our own models."""
        growth, row = 3 if self._loop.learner.takes_weights and self._is_ours else 25, 0
        for X, y, keywords in feed.batches() if self._is_ours else feed.row_batches():
            start = 0
            while start < len(y):
                pause = bisect.bisect_right(self.pauses, row)
                size = min(max(250, row // growth), len(y) - start)
                size = min(size, self.pauses[pause] - row) if pause < len(self.pauses) else size
                part = slice(start, start + size)
                yield cut(X, start, part.stop), y[part], keywords and keywords[part]
                start, row = part.stop, row + size

    def _test(self, X: Any, y: Any, keywords: Any, X_next: Any) -> Block:
        loop, arrival, classes = self._loop, self.arrival, self.classes
        replay.find_unit(loop, X)
        waits, label_times = arrival.read(X, y, loop.unit)
        truth, labels = self._read_labels(y, np.isnan(waits + label_times))
        following = np.full(1, math.inf)
        if X_next is not None:
            shown = column(cut(X_next, 0, MAX_WITNESSES), arrival.time)
            following = read_times(arrival.time, shown, loop.unit)
        numbers = self._read_numbers(X)
        X = without(X, [name for name in self.hidden if name != arrival.time])
        w = keywords and [own.get("w", 1.0) for own in keywords]
        drifts: list[int] = []
        if isinstance(loop.learner, RiverLearner):
            loop.learner.keywords, loop.learner.drifts, w = keywords, drifts, None
        queue, context = loop.queue, replay.Context(self.row, self._steady, following)
        room = 2 * (len(y) + int(queue.store.slots.lengths.sum()))  # for labels and corrections
        queue.update(turns=np.zeros(room, np.int8), turn_serials=np.zeros(room, int), n_turns=0)

        began = time.perf_counter()
        late = {"waits": waits, "label_times": label_times, "every": arrival.chunk}
        table = replay.replay(loop, X, labels, w=w, context=context, **late)
        seconds = time.perf_counter() - began

        if table.groups.any():
            self._unseen.pop("cooldown_by", None)
        codes = classes.encode([*loop.labels.names, None])
        scores = np.zeros((len(classes), len(y)))
        scores[codes[:-1]] = table.proba.T
        scores[:, table.chosen == NO_CLASS] = 0
        learned = self._n_taught + table.n_turns
        self.row, self._n_taught = self.row + len(y), self._n_taught + queue.n_turns
        self._steady = table.steady[-1]
        predictions = Predictions(truth, codes[table.chosen], scores)
        taught = codes[queue.turns[: queue.n_turns]]
        return Block(
            self._decided(predictions, learned, taught),
            learned,
            taught,
            seconds,
            None if arrival.time is None else table.steady,
            loop.unit,
            drifts,
            self._before[0],
            numbers,
            table.groups,
        )

    def _decided(self, rows: Predictions, learned: np.ndarray, taught: np.ndarray) -> Predictions:
        """With a `threshold_rule`, its decisions take the place of the model's."""
        if self._threshold is None:
            return rows
        queue, first = self._loop.queue, self._before[0]
        slots = queue.store.slots.table()
        waiting = slots["serial"][slots["state"] > 0] - first
        taught_rows = queue.turn_serials[: len(taught)] - first
        self._threshold.remember(rows.scores, taught, taught_rows, waiting)
        positive = self.classes.get(self.scoring.positive)
        return rows._replace(chosen=self._threshold.decide(rows, learned, positive))

    def _read_numbers(self, X: Any) -> dict[Hashable, np.ndarray]:
        numbers = {}
        for option, name in self.scoring.columns.items():
            if not isinstance(X, list | tuple) and name not in names(X):
                raise ValueError(f"{option} is {name!r}, but the stream has no such column")
            if option != "cooldown_by":
                try:
                    numbers[name] = read_times(name, column(X, name), None)
                except ValueError:
                    raise ValueError(
                        f"{option} is {name!r}, which must hold finite numbers"
                    ) from None
                if not np.isnan(numbers[name]).all():
                    self._unseen.pop(option, None)
        return numbers

    def _read_labels(self, y: Any, never_come: Any) -> tuple[np.ndarray, np.ndarray]:
        """The codes that rows are scored against, and the labels that the model is to get."""
        given = self.classes.encode_truth(y)
        given[never_come] = NO_CLASS
        default = self.classes.encode_truth([self.arrival.default_label])[0]
        truth = np.where(given == NO_CLASS, default, given)
        if self.arrival.label_share < 1:
            given[self._rng.random(len(y)) >= self.arrival.label_share] = NO_CLASS
        return truth, np.fromiter([*self.classes.spelled(), None], object)[given]
