"""The ways in for rows that wait for their labels: one at a time, or replayed from a table."""

import numpy as np

from rbsrisea._loop import index, store
from rbsrisea._loop.example import NO_CLASS, has_cells, time_of
from rbsrisea._loop.queue import (
    MAX_LEARNED,
    NOTHING,
    TAKE_TURN,
    Queue,
    enqueue,
    finish,
    has_room,
    name,
    next_due,
    next_task,
    note_served,
    repeat,
    resolve,
    takes_time,
    tick,
)
from rbsrisea._loop.schedule import push
from rbsrisea._native.entry import batch_entry, row_entry
from rbsrisea._native.jit import inner
from rbsrisea._schema.cells import LEARNING, PREDICTING, read_dict
from rbsrisea.ensemble._entries import ASK, DECLINED, TEND, fill_answer, write_answer
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble._steps import (
    hear,
    is_scored,
    learn,
    needs_tending,
    observe,
    score,
    silence,
)
from rbsrisea.ensemble.output._output import note_moment

DONE = 0
# A result of `serve_row` is a sum, as one number is far cheaper to return than several.
UNFINISHED = 1  # Python has more to do
CHANGED = 2  # after a label: it was news
CLASS = 2  # after a prediction: times its code plus one


@inner
def _fetch(state: State, queue: Queue, slot: int) -> None:
    if not (is_scored(state) and state.example.serial == queue.store.slots[slot]["serial"]):
        store.get(queue.store, slot, state.example)
        # After a rollback, a row may have been served by a model that knew more classes.
        state.example.n_classes = min(state.example.n_classes, state.tracker.n_classes)
        state.version += 1  # the scores in hand are another row's


@inner
def _take_label(state: State, queue: Queue, slot: int, code: int) -> None:
    before = resolve(queue, slot, code, state.n_seen)
    if before != code:
        _fetch(state, queue, slot)
        hear(state, code, before)
        if state.follows_delay and state.tracker.delay != queue.delays.median >= 0:
            state.tracker.delay = queue.delays.median
            state.tracker.stay = state.tracker.stay if state.tracker.delay else 1.0
            note_moment(state.output, state.tracker)


@inner
def _learn_ready(state: State, queue: Queue) -> int:
    """Apply deadlines and learn rows, as far as the queue allows."""
    while True:
        if needs_tending(state) or not has_room(queue, state.example):
            return TEND
        task, slot = next_task(queue)
        if task == NOTHING:
            return DONE
        if task == TAKE_TURN:
            _fetch(state, queue, slot)
            if not learn(state, int(queue.store.slots[slot]["label"]), queue.corrected):
                return ASK
            finish(queue, slot, state.example)
        else:
            _take_label(state, queue, slot, queue.default_label)
            queue.n_defaulted += 1


@inner
def _catch_up(state: State, queue: Queue, now: float, delivers: bool, ticks: bool) -> int:
    """Give the scheduled labels that are due by `now`, and then move the clock there."""
    while True:
        status = _learn_ready(state, queue)
        if status != DONE:
            return status
        slot, code = next_due(queue, max(now, queue.now)) if delivers else (0, NO_CLASS)
        if slot:
            _take_label(state, queue, slot, code)
            queue.allowance = MAX_LEARNED
        elif ticks and (queue.ticked != state.n_seen or now > queue.now):
            tick(queue, state.n_seen, now)
        else:
            return DONE


@inner
def _answer(
    state: State, queue: Queue, columns: np.ndarray, values: np.ndarray, now: float, weight: float
) -> bool:
    if not score(state, columns, values, now, silence(state), 0):
        return False
    observe(state, weight, True)
    note_served(queue, state.example)
    return True


@inner
def _label(state: State, queue: Queue, slot: int, code: int, now: float) -> int:
    if code >= len(state.ranks):
        return TEND
    if queue.store.slots[slot]["state"] == store.FREE:
        return DONE
    changed = queue.store.slots[slot]["label"] != code
    _take_label(state, queue, slot, code)
    queue.allowance = MAX_LEARNED
    return CHANGED * changed + UNFINISHED * (_catch_up(state, queue, now, False, False) != DONE)


@inner
def _is_retry(state: State, queue: Queue, slot: int, is_clocked: bool) -> bool:
    """Whether the row that was read is the one in `slot`, which is then in hand."""
    reader, earlier = state.reader, queue.store.slots[slot]["state"]
    is_unique = is_clocked or queue.default_label != NO_CLASS  # else an id may be used again
    if not slot or not (is_unique or earlier < store.HELD):
        return False
    _fetch(state, queue, slot)
    return has_cells(state.example, reader.columns[: reader.size], reader.values[: reader.size])


@inner
def _serve(state: State, queue: Queue, answer: int, id: int, now: float, weight: float) -> int:
    reader, example, n_expired = state.reader, state.example, queue.n_expired
    columns, values = reader.columns[: reader.size], reader.values[: reader.size]
    shown = time_of(columns, values, np.nan)
    if not takes_time(queue, shown):
        return DECLINED
    now = shown if shown == shown else now if now == now else float(state.n_seen)
    status = _catch_up(state, queue, now, True, True)
    if status != DONE:
        return status
    slot = index.find(queue.index, id) if id else 0
    if _is_retry(state, queue, slot, shown == shown):
        repeat(queue, slot)
    elif not _answer(state, queue, columns, values, now, weight):
        return ASK
    elif id:
        name(queue, enqueue(queue, example, True, False), id)
    fill_answer(state, answer, example.proba)
    is_unfinished = state.cued or queue.n_expired > n_expired == 0
    return CLASS * (example.chosen + 1) + UNFINISHED * bool(is_unfinished)


@row_entry
def serve_row(
    state: State, queue: Queue, x: int, answer: int, id: int, code: int, now: float, weight: float
) -> int:
    """Predict a row, give one its label, or else catch up. As three entries they compile slowly.

    With an `answer`, predict the row as `step_row` reads it. It waits if `id` is the address of
    one. `now` stands in for a clock in the row, and NaN for the count of rows. With a `code`, label
    the row that has that id, or whose slot is minus `id`.
    """
    reader = state.reader
    if x and (not read_dict(reader, x, LEARNING if id else PREDICTING) or reader.n_unknown):
        return DECLINED
    if answer:
        return _serve(state, queue, answer, id, now, weight)
    status = _catch_up(state, queue, now, now == now, False)
    if status != DONE or code == NO_CLASS:
        return status
    return _label(state, queue, index.find(queue.index, id) if id > 0 else -id, code, now)


@batch_entry
def replay_rows(
    state: State,
    queue: Queue,
    rows: tuple[np.ndarray, ...],
    labels: tuple[np.ndarray, ...],
    answers: tuple[np.ndarray, ...],
    every: int,
    calibrated: bool,
    row: int,
) -> int:
    """Serve rows from `row` on, until Python is needed, and return how far it came.

    Labels are given when they are due, before every `every`-th row. `nows` ends with the time up
    to which they are given after the last row, and then the result is one more than the rows.
    A row waits unless its entry in `slots` is negative, and has an id if that is positive.
    """
    (starts, columns, values), (codes, weights, nows, dues) = rows, labels
    (proba, chosen, slots), example = answers, state.example
    while row < len(starts):
        is_row = row < len(starts) - 1
        if _catch_up(state, queue, nows[row], queue.n_queued % every == 0, is_row) != DONE:
            break
        if is_row:
            cells = slice(starts[row], starts[row + 1])
            weight = weights[row] if len(weights) else 1.0
            if not _answer(state, queue, columns[cells], values[cells], nows[row], weight):
                break
            write_answer(state, proba[row], calibrated)
            chosen[row], scheduled = example.chosen, codes[row] != NO_CLASS
            if slots[row] >= 0:
                slots[row] = enqueue(queue, example, slots[row] > 0, scheduled)
                if scheduled:
                    push(queue.schedule, dues[row], example.serial, slots[row], codes[row])
        row += 1
    return row
