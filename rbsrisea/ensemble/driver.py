"""Call the kernels, and between the calls do what they ask of Python."""

import math
import time
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rbsrisea._base.learner import NO_WEIGHTS, Batch
from rbsrisea._loop import queue as queueing
from rbsrisea._loop import store
from rbsrisea._loop.example import NO_CLASS
from rbsrisea._loop.ids import LARGEST, LONGEST, short_id
from rbsrisea._loop.loop import Loop, Replay
from rbsrisea._native.entry import entry
from rbsrisea._native.objects import address
from rbsrisea._schema import Rows
from rbsrisea.ensemble import erasure
from rbsrisea.ensemble._entries import (
    ASK,
    DECLINED,
    LEARN,
    PREDICT,
    TEACH,
    TEND,
    step_row,
    step_rows,
)
from rbsrisea.ensemble._queued import CHANGED, CLASS, UNFINISHED, replay_rows, serve_row
from rbsrisea.ensemble.ensemble import Ensemble

if TYPE_CHECKING:
    from rbsrisea.ensemble.model import RBSRISEA

_note_taught = entry(queueing.note_taught)
_NO_CODES, _NO_PROBA = np.zeros(0, np.int64), np.zeros((0, 0))
FEW_LABELS = 50
PREFETCH = 1_000  # rows that a user's estimators are asked about at once, when none is learned


def predict_row(ensemble: Ensemble, x: Mapping[Any, Any], calibrated: bool) -> dict[Any, float]:
    answer: dict[Any, float] = {}
    state, flag, status = ensemble.state, 1 if calibrated else 0, DECLINED
    if type(x) is dict:
        status = step_row.compiled(state, address(x), address(answer), PREDICT, flag, 1.0)
    while status < 0:
        ensemble.schema.read(x) if status == DECLINED else _help(ensemble, status)
        status = step_row.compiled(state, 0, address(answer), PREDICT, flag, 1.0)
    return answer


def learn_row(ensemble: Ensemble, x: dict[Any, Any] | None, code: int, weight: float) -> bool:
    """Learn `x`, or else the row that the schema last read. False declines `x`."""
    status = step_row.compiled(
        ensemble.state, 0 if x is None else address(x), 0, LEARN, code, weight
    )
    while status:
        if status == DECLINED:
            return False
        _help(ensemble, status)
        status = step_row.compiled(ensemble.state, 0, 0, LEARN, code, weight) if status < 0 else 0
    return True


def _help(ensemble: Ensemble, status: int) -> None:
    ensemble.ask() if status == ASK else ensemble.tend()


def predict_rows(ensemble: Ensemble, rows: Rows, calibrated: bool) -> tuple[np.ndarray, np.ndarray]:
    """Answer a table without the latest labels' evidence, unless there is little else yet."""
    batch = Batch(rows, _NO_CODES, NO_WEIGHTS)
    return run_rows(ensemble, batch, PREDICT, calibrated, ensemble.state.n_labels >= FEW_LABELS)


def run_rows(
    ensemble: Ensemble, batch: Batch, task: int, calibrated: bool | None, settled: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Do a task with each row. They are answered too, unless `calibrated` is None."""
    rows, state, size, row = batch.rows, ensemble.state, batch.rows.size, 0
    answers = _NO_PROBA, _NO_CODES
    if calibrated is not None:
        answers = np.zeros((size, len(ensemble.labels))), np.zeros(size, np.int64)
    if len(state.ranks) < len(ensemble.labels):
        ensemble.tend()
    arguments = state, _arrays(rows), batch[1:], answers, task, bool(calibrated), settled
    while (row := step_rows.compiled(*arguments, row)) < size:
        ensemble.tend()
        if not state.tracker.reads_features:
            chunk = state.tracker.chunk
            n_rows = PREFETCH if task == PREDICT else chunk.due - chunk.size
            ensemble.ask(rows.cut(row, min(row + n_rows, size)))
    if task != PREDICT and ensemble.is_due():
        ensemble.tend()
    return answers


def _arrays(rows: Rows) -> tuple[np.ndarray, ...]:
    return rows.starts, rows.columns.view(np.uint32), rows.values


class CompiledLoop(Loop):
    _working = (*Loop._working, "schema", "labels", "example", "state")

    def __init__(self, ensemble: Ensemble, model: "RBSRISEA | None" = None) -> None:
        """A loop outside a model is saved with the `model`, since a pickle holds a copy of that."""
        self.ensemble, self.model = ensemble, model
        super().__init__()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | ({"ensemble": None} if self.model else {})

    def _attach(self) -> None:
        super()._attach()
        self.ensemble = self.model._ensemble if self.model else self.ensemble
        self.schema, self.labels = self.ensemble.schema, self.ensemble.labels
        self.state, self.example = self.ensemble.state, self.ensemble.state.example
        self.queue.make_room(self.example)
        self._make_room()

    @property
    def n_seen(self) -> int:
        return self.state.n_seen

    @property
    def n_learned(self) -> int:
        return self.state.n_labels

    def _help(self, status: int) -> None:
        self.eventful = True
        _help(self.ensemble, status)
        self._make_room()

    # `serve` and `label` are a service's whole cost, so their usual path calls only the kernel.
    def serve(
        self, x: Mapping[Any, Any], id: Hashable = None, weight: float = 1.0
    ) -> tuple[Any, dict[Any, float]]:
        if type(id) is not int or not 0 <= id < LARGEST:
            id = id if id is None or (type(id) is str and len(id) <= LONGEST) else short_id(id)
        answer: dict[Any, float] = {}
        state, queue, result = self.state, self.queue, DECLINED
        name, now = 0 if id is None else address(id), time.time() if self.wall_clock else math.nan
        if type(x) is dict:
            result = serve_row.compiled(
                state, queue, address(x), address(answer), name, NO_CLASS, now, weight
            )
        while result < 0:
            self.read_slowly(x, id is not None) if result == DECLINED else self._help(result)
            result = serve_row.compiled(
                state, queue, 0, address(answer), name, NO_CLASS, now, weight
            )
        if result & UNFINISHED:
            self._help(TEND)
        return self.labels.names[result // CLASS - 1] if answer else None, answer

    def label(self, id: Hashable, y: Any) -> bool:
        if self.wall_clock:
            self.queue.now = max(self.queue.now, time.time())
        try:
            code = self.labels.codes[y]
        except (KeyError, TypeError):
            return self._label_slowly(id, y)
        if type(id) is not int or not 0 <= id < LARGEST:
            id = id if type(id) is str and len(id) <= LONGEST else short_id(id)
        result = serve_row.compiled(self.state, self.queue, 0, 0, address(id), code, math.nan, 1.0)
        return result == CHANGED or self._go_on(address(id), code, result)

    def _label(self, slot: int, code: int) -> bool:
        result = serve_row.compiled(self.state, self.queue, 0, 0, -slot, code, math.nan, 1.0)
        return self._go_on(-slot, code, result)

    def _go_on(self, name: int, code: int, result: int) -> bool:
        while result < 0:
            self._help(result)
            result = serve_row.compiled(self.state, self.queue, 0, 0, name, code, math.nan, 1.0)
        if result & UNFINISHED:
            self._catch_up(math.nan)
        return result >= CHANGED

    def _catch_up(self, now: float) -> None:
        while result := serve_row.compiled(self.state, self.queue, 0, 0, 0, NO_CLASS, now, 1.0):
            self._help(result)

    def run(self, replay: Replay, calibrated: bool = True) -> tuple[np.ndarray, np.ndarray]:
        rows, size, row, ensemble = replay.rows, replay.rows.size, 0, self.ensemble
        answers = np.zeros((size, len(self.labels))), np.zeros(size, np.int64)
        arguments = _arrays(rows), replay[1:5], (*answers, replay.slots), replay.every, calibrated
        while True:
            self._help(TEND)
            if not self.state.tracker.reads_features:
                n_rows = ensemble.settings.chunk_size
                ensemble.ask(rows.cut(row, min(row + n_rows, size)), self._next_rows(n_rows))
            if (row := replay_rows.compiled(self.state, self.queue, *arguments, row)) > size:
                return answers

    def _next_rows(self, n_rows: int) -> Rows:
        """The rows that are likely to be learned next."""
        slots: list[int] = []
        following = self.queue.store.slots["after"]
        slot = self.queue.frontier
        while slot != store.OPEN and len(slots) < n_rows:
            slots.append(slot)
            slot = following[slot]
        return self.queue.store.read(np.array(slots, np.int64))[1]

    def teach(self, model: "RBSRISEA", X: Any, y: Any, w: Any = 1.0) -> None:
        batch = self._encode_taught(model, X, y, w)
        self.eventful = True
        proba, chosen = run_rows(self.ensemble, batch, TEACH, True)
        self._make_room()
        self.queue.outcomes.extend(self.n_seen, batch.codes, chosen, proba)

    def teach_one(self, model: "RBSRISEA", x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        state = self.state
        if type(x) is dict and w == 1 and y.__hash__ and y in self.labels.codes:
            code = self.labels.codes[y]
            self.schema.read(x, learn=True)
        else:
            code = model._encode_one(x, y, w)
        while status := step_row.compiled(state, 0, 0, PREDICT, code, 1.0):
            self._help(status)
        while not _note_taught.compiled(self.queue, self.example, code):
            self._times(self.schema.last_row())
            self._make_room()
        while (status := step_row.compiled(state, 0, 0, TEACH, code, float(w))) < 0:
            self._help(status)
        if status:
            self._help(TEND)

    def adopt(self, model: "RBSRISEA") -> None:
        before, self.ensemble = self.state, model._ensemble
        state = self.ensemble.state
        state.n_seen = before.n_seen
        if state.alerts.span == before.alerts.span:  # alerts that were raised stay spent
            state.alerts.update(periods=before.alerts.periods, spent=before.alerts.spent)
        self._attach()

    def forget(self, feature: Hashable, value: Any) -> int:
        self.eventful = True
        return erasure.forget(self.ensemble, [self], feature, value)
