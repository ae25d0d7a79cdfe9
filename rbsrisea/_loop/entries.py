"""The kernels of a loop: each takes a row, a label or a table through the model's steps."""

import numpy as np

from rbsrisea._loop import bounds, clock, cooldown, outcomes, slots, store, watch
from rbsrisea._loop.example import NO_CLASS, digest_of, time_of
from rbsrisea._loop.ids import key_of, keyed
from rbsrisea._loop.prompt import learn_now
from rbsrisea._loop.queue import (
    FEATURE,
    IMPUTE,
    MACHINE,
    MAX_LEARNED,
    NOTHING,
    REPEATED,
    ROWS,
    TAKE_DEFAULT,
    UNKNOWN,
    Queue,
    at,
    discard,
    disown,
    enqueue,
    finish,
    has_room,
    next_due,
    next_task,
    resolve,
    restamp,
)
from rbsrisea._loop.schedule import push
from rbsrisea._loop.slots import (
    ANONYMOUS,
    CLOSED,
    EARLY,
    HELD,
    NO_KEY,
    NO_SLOT,
    OPEN,
    OVERDUE,
    UNMATCHED,
)
from rbsrisea._loop.steps import (
    ASK,
    DECLINED,
    DONE,
    EARLIER,
    NEW_WORDS,
    NOW,
    TEND,
    UNFINISHED,
    Steps,
    fill_answer,
    set_weight,
    write_answer,
)
from rbsrisea._loop.table import Table
from rbsrisea._loop.times import FIRST_DATE, LAST_DATE
from rbsrisea._native import objects
from rbsrisea._native.entry import Object, batch_entry, row_entry
from rbsrisea._native.jit import inner
from rbsrisea._schema.cells import LEARNING

MAX_COPIES = 60_000
RECENT = 1_000  # rows of each list, among which `fetch_row` looks for one without its id


@inner
def is_ready(queue: Queue, steps: Steps) -> bool:
    if not (steps.is_ready() and has_room(queue, steps.example)):
        return False
    if len(queue.watches):
        return watch.knows(queue.watches[0], steps.reader)
    return queue.n_seen < queue.watched_from


@inner
def _watch_row(queue: Queue, steps: Steps) -> None:
    if len(queue.watches):
        has_seconds = queue.source == MACHINE or (queue.source == FEATURE and not queue.lacks_unit)
        now = queue.clock.now * _unit(queue, steps) if has_seconds else np.nan
        watch.note_row(queue.watches[0], steps.example, now, queue.clock.n_strays, queue.n_expired)


@inner
def _take_label(queue: Queue, steps: Steps, slot: int, code: int) -> None:
    """Give a label that has come from outside, and is no default."""
    _give_label(queue, steps, slot, code)
    if len(queue.watches):
        watch.note_label(queue.watches[0])


@inner
def _give_label(queue: Queue, steps: Steps, slot: int, code: int) -> None:
    before = int(at(queue, slot)["label"])
    store.get(queue.store, slot, steps.example)
    queue.receipt = resolve(queue, slot, code)
    if queue.receipt < REPEATED and code != before:
        steps.hear(code, before)
        if queue.delays.n_noted:
            steps.expect(queue.delays.median)


@inner
def _learn_ready(queue: Queue, steps: Steps, is_patient: bool) -> int:
    """Give overdue rows the default label, and learn rows, as far as the queue allows."""
    while is_ready(queue, steps):
        task, slot = next_task(queue, is_patient)
        if task == NOTHING:
            return DONE
        own = at(queue, slot)
        if task == TAKE_DEFAULT:
            _give_label(queue, steps, slot, queue.default_label)
            queue.n_defaulted += 1
        elif task == IMPUTE:
            store.get(queue.store, slot, steps.example)
            steps.impute()
            own["is_imputed"], own["place"] = steps.example.is_imputed, steps.example.place
        elif own["state"] == HELD and not bounds.is_kept(queue, own["serial"]):
            bounds.expire(queue, slot)  # as it would have, had its label been slower
        else:
            store.get(queue.store, slot, steps.example)
            if not steps.learn(own["label"], queue.corrected):
                return ASK
            finish(queue, slot, steps.example)
    return TEND


@inner
def _give_due(queue: Queue, steps: Steps, time: float) -> int:
    """Give the scheduled labels that are due by a time."""
    while True:
        status = _learn_ready(queue, steps, True)
        if status != DONE:
            return status
        slot, code = next_due(queue, time)
        if slot == NO_SLOT:
            return DONE
        _take_label(queue, steps, slot, code)
        queue.allowance = MAX_LEARNED


@inner
def _arrive(queue: Queue, steps: Steps, time: float, known: float, gives: bool) -> int:
    """Do all that comes before a row's answer. Time is `known` to have come at least so far."""
    own, is_trusted = queue.clock, queue.source != FEATURE
    queue.n_seen = steps.n_seen()
    while True:
        reached = max(known, own.latest, time if is_trusted or clock.believes(own, time) else known)
        status = _give_due(queue, steps, reached if gives else -np.inf)
        if status != DONE or (queue.ticked_serial == queue.n_seen and queue.ticked_time == time):
            return status
        queue.ticked_serial, queue.ticked_time, queue.allowance = queue.n_seen, time, MAX_LEARNED
        is_first = own.now == -np.inf
        n_witnesses = clock.tick(own, time, is_trusted)
        if n_witnesses or is_first:
            restamp(queue, queue.n_seen if is_first else n_witnesses)


@inner
def _unit(queue: Queue, steps: Steps) -> float:
    return steps.reader.clock_unit if queue.source == FEATURE else 1.0


@inner
def _seconds(queue: Queue, steps: Steps) -> float:
    """The time that a budget goes by."""
    by_feature = queue.source == FEATURE
    return queue.clock.latest * steps.reader.clock_unit if by_feature else steps.example.time


@inner
def _is_retry(queue: Queue, slot: int, digest: int) -> bool:
    own = at(queue, slot)
    is_unique = queue.source == FEATURE or queue.default_label != NO_CLASS  # else ids are reused
    may_be = own["list"] != EARLY and (is_unique or own["state"] < HELD)
    return slot != NO_SLOT and may_be and own["digest"] == np.uint32(digest)


@inner
def _anonymous_key(queue: Queue, digest: int, columns: np.ndarray, values: np.ndarray) -> int:
    time = np.float64(time_of(columns, values, 1.0, 0.0))
    return keyed(queue.hasher, digest, time.view(np.int64) ^ 2)


@inner
def _answer(
    queue: Queue, steps: Steps, columns: np.ndarray, values: np.ndarray, weight: float
) -> bool:
    example, unit = steps.example, _unit(queue, steps)
    if not steps.score(columns, values, queue.ticked_time * unit, NOW):
        return False
    set_weight(example, weight)
    example.is_quiet = cooldown.apply(queue.cooldown, example, queue.ticked_time)
    steps.observe(True, _seconds(queue, steps), clock.lead(queue.clock) * unit)
    example.is_quiet = False
    queue.n_seen += 1
    outcomes.note_answer(queue.outcomes, example)
    _watch_row(queue, steps)
    if example.chosen != NO_CLASS:
        queue.n_chosen[example.chosen] += 1
    return True


@inner
def _serve_anonymous(queue: Queue, steps: Steps, columns: np.ndarray, values: np.ndarray) -> bool:
    """Answer a row, and remember it for a while in case it comes again with its label."""
    if not _answer(queue, steps, columns, values, 1.0):
        return False
    rows, steps.example.digest = queue.store.slots, digest_of(steps.reader, columns, values)
    key, n_copies = _anonymous_key(queue, steps.example.digest, columns, values), 1
    earlier = slots.find(rows, key)
    if earlier:
        n_copies = min(at(queue, earlier)["n_copies"] + 1, MAX_COPIES)
        discard(queue, earlier)
    slot = slots.take(rows, ANONYMOUS)
    store.put(queue.store, slot, steps.example)
    slots.add_key(rows, slot, key)
    own = at(queue, slot)
    own["state"], own["n_copies"], own["arrived"] = UNMATCHED, n_copies, queue.clock.now
    bounds.trim(queue)
    return True


@inner
def _serve(
    queue: Queue,
    steps: Steps,
    columns: np.ndarray,
    values: np.ndarray,
    key: int,
    weight: float,
    code: int,
    due: float,
) -> bool:
    """Answer a row, and let it wait. Its label is scheduled, unless `code` is `NO_CLASS`."""
    example, slot, digest = steps.example, NO_SLOT, digest_of(steps.reader, columns, values)
    earlier = slots.find(queue.store.slots, key) if key != NO_KEY else NO_SLOT
    if _is_retry(queue, earlier, digest):
        slot = earlier
        store.get(queue.store, slot, example)
    elif not _answer(queue, steps, columns, values, weight):
        return False
    else:
        has_label = earlier != NO_SLOT and at(queue, earlier)["list"] == EARLY
        label, example.digest = int(at(queue, earlier)["label"]), digest
        if earlier:
            disown(queue, earlier)
        if bounds.is_kept(queue, example.serial):
            slot = enqueue(queue, example, key)
        queue.n_expired += slot == NO_SLOT
        if slot and has_label:
            _take_label(queue, steps, slot, label)
            queue.allowance = MAX_LEARNED
    if slot and code != NO_CLASS:
        schedule_label(queue, slot, code, due)
    bounds.trim(queue)
    return True


@inner
def schedule_label(queue: Queue, slot: int, code: int, due: float) -> None:
    at(queue, slot)["scheduled"] = True
    push(queue.schedule, due, at(queue, slot)["serial"], slot, code)


@inner
def _teach(
    queue: Queue,
    steps: Steps,
    columns: np.ndarray,
    values: np.ndarray,
    time: float,
    code: int,
    weight: float,
) -> int:
    """Learn a row with its label. If it was predicted without an id, it is no new row."""
    example, digest = steps.example, digest_of(steps.reader, columns, values)
    status = _learn_ready(queue, steps, True)
    if status != DONE:
        return status
    served = slots.find(queue.store.slots, _anonymous_key(queue, digest, columns, values))
    if served:
        store.get(queue.store, served, example)
        set_weight(example, weight)
        slot, own = enqueue(queue, example, NO_KEY), at(queue, served)
        at(queue, slot)["arrived"], at(queue, slot)["state"] = own["arrived"], OVERDUE
        own["n_copies"] -= 1
        if not own["n_copies"]:
            discard(queue, served)
        _take_label(queue, steps, slot, code)
        return DONE
    status = _arrive(queue, steps, time, -np.inf, True)
    if status != DONE:
        return status
    unit = _unit(queue, steps)
    if not steps.score(columns, values, time * unit, NOW):
        return ASK
    outcomes.note_answer(queue.outcomes, example)
    outcomes.note_outcome(queue.outcomes, example, code, False)
    cooldown.note_label(queue.cooldown, code)
    _watch_row(queue, steps)
    if len(queue.watches):
        queue.watches[0].silence -= 1  # it waits for no label
    steps.score(columns, values, time * unit, EARLIER)
    learn_now(steps, code, weight, False, _seconds(queue, steps))
    queue.n_seen += 1
    return DONE


@inner
def _read(queue: Queue, steps: Steps, x: Object) -> int:
    """Decline a row that has anything new or odd, its time included."""
    reader = steps.reader
    status = DONE if steps.read(x, LEARNING) else NEW_WORDS
    is_odd = status == NEW_WORDS and not objects.list_size(reader.new_words)
    if is_odd or reader.n_unknown or queue.lacks_unit:
        return DECLINED
    unit, latest = reader.clock_unit, queue.clock.latest * reader.clock_unit
    time = time_of(reader.columns[: reader.size], reader.values[: reader.size], unit, np.nan)
    is_usual = FIRST_DATE <= time < LAST_DATE or not FIRST_DATE <= latest < LAST_DATE
    return status if queue.source != FEATURE or (time == time and is_usual) else DECLINED


@inner
def _time(queue: Queue, steps: Steps, wall_time: float) -> float:
    """Of the row that was read."""
    reader = steps.reader
    if queue.source == FEATURE:
        return time_of(reader.columns[: reader.size], reader.values[: reader.size], 1.0, 0.0)
    return wall_time if queue.source == MACHINE else float(steps.n_seen())


@row_entry
def serve_row(
    queue: Queue, steps: Steps, x: Object, id: Object, weight: float, now: float, answer: Object
) -> int:
    """Predict `x`, or without it the row that Python has read. `now` is the machine's time."""
    key, reader = key_of(queue.hasher, id), steps.reader
    if id and key == NO_KEY:
        return DECLINED
    status = _read(queue, steps, x) if x else DONE
    if status == DONE:
        status = _arrive(queue, steps, _time(queue, steps, now), -np.inf, True)
    if status != DONE:
        return status
    columns, values = reader.columns[: reader.size], reader.values[: reader.size]
    if not (
        _serve(queue, steps, columns, values, key, weight, NO_CLASS, 0.0)
        if id
        else _serve_anonymous(queue, steps, columns, values)
    ):
        return ASK
    fill_answer(steps, answer, True)
    return DONE if is_ready(queue, steps) else UNFINISHED


@row_entry
def teach_row(queue: Queue, steps: Steps, x: Object, code: int, weight: float, now: float) -> int:
    reader, status = steps.reader, _read(queue, steps, x) if x else DONE
    if status != DONE:
        return status
    if code >= len(steps.example.proba):
        return TEND
    columns, values = reader.columns[: reader.size], reader.values[: reader.size]
    status = _teach(queue, steps, columns, values, _time(queue, steps, now), code, weight)
    if status != DONE:
        return status
    return DONE if _learn_ready(queue, steps, True) == DONE else UNFINISHED


@row_entry
def label_row(queue: Queue, steps: Steps, id: Object, code: int) -> int:
    """Give a row its label, or keep the label until the row comes. The queue gets the receipt."""
    rows, key = queue.store.slots, key_of(queue.hasher, id)
    if key == NO_KEY:
        return DECLINED
    if code >= len(steps.example.proba):
        return TEND
    status = _learn_ready(queue, steps, True)
    if status != DONE:
        return status
    slot, queue.n_seen = slots.find(rows, key), steps.n_seen()
    if slot and at(queue, slot)["list"] != EARLY:
        _take_label(queue, steps, slot, code)
        queue.allowance = MAX_LEARNED
        return DONE if _learn_ready(queue, steps, True) == DONE else UNFINISHED
    if slot == NO_SLOT:
        slot = slots.take(rows, EARLY)
        slots.add_key(rows, slot, key)
    at(queue, slot)["state"], at(queue, slot)["label"], queue.receipt = UNMATCHED, code, UNKNOWN
    bounds.trim(queue)
    return DONE


@row_entry
def catch_up(queue: Queue, steps: Steps, time: float, is_patient: bool) -> int:
    """Give the labels that are due by a time, or else learn all that are held."""
    return _give_due(queue, steps, time) if is_patient else _learn_ready(queue, steps, False)


@row_entry
def set_time(queue: Queue, time: float) -> None:
    """Move the clock on without a row."""
    is_first = queue.clock.now == -np.inf
    clock.move(queue.clock, time, 0)
    if is_first:
        restamp(queue, queue.n_seen)


@row_entry
def fetch_row(queue: Queue, steps: Steps, key: int) -> bool:
    """Make a served row the current example: the one with a key, or else the last that was read."""
    reader, rows = steps.reader, queue.store.slots
    columns, values = reader.columns[: reader.size], reader.values[: reader.size]
    digest, found = np.uint32(digest_of(reader, columns, values)), NO_SLOT
    time = time_of(columns, values, reader.clock_unit, np.nan)
    for head in (OPEN, CLOSED, ANONYMOUS):
        slot = int(at(queue, head)["before"])
        for _ in range(min(rows.lengths[head], RECENT) * (key == NO_KEY)):
            own = at(queue, slot)
            is_same = own["digest"] == digest and (own["time"] == time or time != time)
            if is_same and (found == NO_SLOT or own["serial"] > at(queue, found)["serial"]):
                found = slot
            slot = int(own["before"])
    found = found if key == NO_KEY else slots.find(rows, key)
    own = at(queue, found)
    if found == NO_SLOT or own["list"] == EARLY or own["stripped"] or own["digest"] != digest:
        return False
    store.get(queue.store, found, steps.example)
    return True


@batch_entry
def serve_rows(queue: Queue, steps: Steps, table: Table) -> int:
    """Go on through a table from its `row`. Labels come before every `every`-th row."""
    example = steps.example
    while table.row < len(table.times):
        row, time = table.row, table.times[table.row]
        gives = (table.n_before + row) % table.every == 0
        status = _arrive(queue, steps, time, table.steady[row], gives)
        if status != DONE:
            return status
        cells = slice(table.starts[row], table.starts[row + 1])
        columns, values = table.columns[cells], table.values[cells]
        if len(table.groups):
            queue.cooldown.group = table.groups[row]
        if table.rows_wait:
            key = table.keys[row] if len(table.keys) else NO_KEY
            weight = table.weights[row] if len(table.weights) else 1.0
            # A row that is dated too early mustn't get its label at once.
            start = queue.clock.latest if queue.clock.n_behind else time
            due = max(start + table.waits[row], table.label_times[row])
            if not _serve(queue, steps, columns, values, key, weight, table.codes[row], due):
                return ASK
        elif not _serve_anonymous(queue, steps, columns, values):
            return ASK
        write_answer(example, table.proba[row], table.calibrated)
        table.chosen[row], table.n_turns[row] = example.chosen, queue.n_turns
        table.row += 1
    gives = (table.n_before + table.row) % table.every == 0
    return _give_due(queue, steps, max(table.end, queue.clock.latest) if gives else -np.inf)


@batch_entry
def teach_rows(queue: Queue, steps: Steps, table: Table) -> int:
    while table.row < len(table.times):
        row, cells = table.row, slice(table.starts[table.row], table.starts[table.row + 1])
        columns, values = table.columns[cells], table.values[cells]
        weight = table.weights[row] if len(table.weights) else 1.0
        time = table.times[row] if queue.source != ROWS else float(steps.n_seen())
        status = _teach(queue, steps, columns, values, time, table.codes[row], weight)
        if status != DONE:
            return status
        table.row += 1
    return _learn_ready(queue, steps, True)
