"""The loop for a published ensemble: the same queue, with the model called from Python."""

import math
import time
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rbsrisea._loop import queue as queueing
from rbsrisea._loop import store
from rbsrisea._loop.example import NO_CLASS, Example, has_cells
from rbsrisea._loop.ids import short_id
from rbsrisea._loop.loop import NO_WAIT, Loop, Replay, push
from rbsrisea._loop.queue import MAX_LEARNED, NOTHING, TAKE_TURN, tick
from rbsrisea._native.entry import entry
from rbsrisea._schema import Rows
from rbsrisea._schema.rows import CLOCK

if TYPE_CHECKING:
    from rbsrisea.baselines.learner import RunLearner

_enqueue, _resolve, _get = entry(queueing.enqueue), entry(queueing.resolve), entry(store.get)
_next_due, _next_task = entry(queueing.next_due), entry(queueing.next_task)
_finish = entry(queueing.finish)
_note_served, _repeat = entry(queueing.note_served), entry(queueing.repeat)


class RowLoop(Loop):
    """A correction is learned as one more row, since these models can't take a label back."""

    _working = (*Loop._working, "schema", "labels", "example")
    n_served = 0

    def __init__(self, model: "RunLearner") -> None:
        self.model = model
        super().__init__()

    def _attach(self) -> None:
        super()._attach()
        self.schema, self.labels, self.example = self.model._schema, self.model._labels, Example()
        self._make_room()

    @property
    def n_seen(self) -> int:
        return self.n_served

    @property
    def n_learned(self) -> int:
        return self.model.n_learned + self.queue.n_held

    def _make_room(self) -> None:
        sizes = len(self.schema.reader.spread), max(len(self.labels), 2)
        if sizes != (len(self.example.columns), len(self.example.proba)):
            self.example.grow({"spread": sizes[0], "classes": sizes[1]})
        super()._make_room()

    def serve(
        self, x: Mapping[Any, Any], id: Hashable = None, weight: float = 1.0
    ) -> tuple[Any, dict[Any, float]]:
        id = None if id is None else short_id(id)
        self.read_slowly(x, id is not None)
        row = self.schema.last_row()
        now = float(self._times(row)[0])
        self._catch_up(now)
        if not self._is_retry(0 if id is None else self._slot_of_short(id), row):
            self._answer(row, now)
            if id is not None:
                self._name(_enqueue(self.queue, self.example, True, False), id)
                self._make_room()
        chosen, proba, labels = self.example.chosen, self.example.proba.tolist(), self.labels
        if chosen == NO_CLASS:
            return None, {}
        return labels.names[chosen], {label: proba[labels.codes[label]] for label in labels.classes}

    def _is_retry(self, slot: int, row: Rows) -> bool:
        """If so, its example is left in hand."""
        queue, state = self.queue, self.queue.store.slots["state"][slot]
        is_unique = queue.has_clock or queue.default_label != NO_CLASS
        if state == store.FREE or not (is_unique or state < store.HELD):
            return False
        _get(queue.store, slot, self.example)
        if is_same := bool(has_cells(self.example, row.columns, row.values)):
            _repeat(queue, slot)
        return is_same

    def label(self, id: Hashable, y: Any) -> bool:
        if self.wall_clock:
            self.queue.now = max(self.queue.now, time.time())
        return self._label_slowly(id, y)

    def _answer(self, row: Rows, now: float) -> None:
        tick(self.queue, self.n_served, now)
        self._learn_ready()
        self._score(row)
        _note_served(self.queue, self.example)

    def _score(self, row: Rows) -> None:
        self._make_room()
        example, size, (proba, chosen) = (
            self.example,
            len(row.values),
            self.model._predict(row, True),
        )
        example.columns[:size], example.values[:size] = row.columns, row.values
        example.size, example.serial, example.chosen = size, self.n_served, int(chosen[0])
        example.proba[:] = 0
        example.proba[: proba.shape[1]] = proba[0]
        self.n_served += 1

    def _label(self, slot: int, code: int) -> bool:
        self._learn_ready()
        if self.queue.store.slots["state"][slot] == store.FREE:
            return False
        before = _resolve(self.queue, slot, code, self.n_served)
        self.queue.allowance = MAX_LEARNED
        self._learn_ready()
        return before != code

    def _learn_ready(self) -> None:
        queue, example = self.queue, self.example
        self.eventful = True
        while True:
            self._make_room()
            task, slot = _next_task(queue)
            if task == NOTHING:
                return
            if task == TAKE_TURN:
                _get(queue.store, slot, example)
                plain = example.columns[: example.size] < CLOCK
                cells = (each[: example.size][plain] for each in (example.columns, example.values))
                row = Rows(np.array([0, plain.sum()]), next(cells).astype(np.int32), next(cells))
                self.model._learn_row(row, int(queue.store.slots["label"][slot]))
                _finish(queue, slot, example)
            else:
                _resolve(queue, slot, queue.default_label, self.n_served)
                queue.n_defaulted += 1

    def _catch_up(self, now: float) -> None:
        self._learn_ready()
        while (due := _next_due(self.queue, float(max(now, self.queue.now))))[0]:
            self._label(*due)

    def run(self, replay: Replay, calibrated: bool = True) -> tuple[np.ndarray, np.ndarray]:
        rows, codes, weights, nows, dues, slots, every = replay
        self.model._read_weights(weights if len(weights) else None, rows.size)
        proba, chosen = np.zeros((rows.size, len(self.labels))), np.zeros(rows.size, np.int64)
        for at, now in enumerate(nows.tolist()):
            self._catch_up(-math.inf if self.queue.n_queued % every else now)
            if at < rows.size:
                self._answer(rows.cut(at, at + 1), now)
                proba[at], chosen[at] = self.example.proba[: len(self.labels)], self.example.chosen
                if slots[at] != NO_WAIT:
                    code, serial = int(codes[at]), self.example.serial
                    slots[at] = _enqueue(
                        self.queue, self.example, bool(slots[at]), code != NO_CLASS
                    )
                    if code != NO_CLASS:
                        push(self.queue.schedule, float(dues[at]), serial, int(slots[at]), code)
        return proba, chosen

    def teach(self, model: Any, X: Any, y: Any, w: Any = 1.0) -> None:
        batch = self._encode_taught(model, X, y, w)
        proba, chosen = model._test_then_train(batch, 0, True)
        self.n_served += len(chosen)
        self.eventful = True
        self._make_room()
        self.queue.outcomes.extend(self.n_served, batch.codes, chosen, proba)

    def adopt(self, model: "RunLearner") -> None:
        self.model = model
        self._attach()

    def forget(self, feature: Hashable, value: Any) -> int:
        raise ValueError(f"{type(self.model).__name__} can't erase rows; only RBSRISEA can")
