"""Rows wait here for their labels, and leave in the order in which they came.

A rare label often comes before the common labels of its time. Learned at once, it would look like
a burst. So a labelled row is held until the rows before it have their labels, or are overdue.
"""

import numpy as np

from rbsrisea._loop import cooldown, outcomes, slots, store
from rbsrisea._loop.clock import Clock
from rbsrisea._loop.cooldown import Cooldown
from rbsrisea._loop.delays import Delays, note_delay, note_longest, restart
from rbsrisea._loop.example import NO_CLASS, Example
from rbsrisea._loop.ids import Hasher
from rbsrisea._loop.outcomes import Outcomes
from rbsrisea._loop.schedule import Schedule, pop
from rbsrisea._loop.slots import (
    CLOSED,
    FREE,
    HELD,
    LEARNED,
    NO_KEY,
    NO_SLOT,
    OPEN,
    OVERDUE,
    WAITING,
    WITHDRAWN,
)
from rbsrisea._loop.store import Store
from rbsrisea._loop.watch import Watch
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, link, links, roomy, scalar, scratch

MAX_LEARNED = 64  # rows in one call; a backlog goes on in the next ones
UNLIMITED = 2**60
FEW_ROWS = 50
# What the clock goes by.
ROWS, MACHINE, FEATURE = range(3)
# What `next_task` asks for.
NOTHING, TAKE_DEFAULT, TAKE_TURN, IMPUTE = range(4)
# What a label has done.
STATUSES = "taken", "corrected", "withdrawn", "repeated", "unknown", "too late"
TAKEN, CORRECTED, WITHDREW, REPEATED, UNKNOWN, TOO_LATE = range(len(STATUSES))


class Queue(Struct):
    source: int = scalar(ROWS)
    lacks_unit: int = scalar()  # whether Python must still find the unit of the clock's feature
    default_label: int = scalar(NO_CLASS)
    default_after: float = scalar(np.inf)
    max_rows: int = scalar(UNLIMITED)
    max_pages: int = scalar(UNLIMITED)
    keeps_rows: int = scalar(1)

    clock: Clock = link(Clock)
    store: Store = link(Store)
    hasher: Hasher = link(Hasher)
    schedule: Schedule = link(Schedule)
    delays: Delays = link(Delays)
    outcomes: Outcomes = link(Outcomes)
    cooldown: Cooldown = link(Cooldown)
    watches: tuple[Watch, ...] = links(Watch)  # one, from when it is due
    watched_from: int = scratch(fill=UNLIMITED)  # the row at which that is

    n_seen: int = scalar()  # by the model, as of the latest row
    ticked_serial: int = scalar(-1)  # the row that the clock last took
    ticked_time: float = scalar(0.0)
    frontier: int = scalar()  # the first slot of `OPEN` that isn't overdue
    urgent: int = scalar()  # a slot whose turn is over, to be learned at once, …
    corrected: int = scalar(NO_CLASS)  # … and the label that it was learned with, if it was
    allowance: int = scalar()  # the rows that this call may still learn
    first_label: int = scalar(NO_CLASS)
    has_classes: int = scalar()  # whether any other label has come
    is_thinning: int = scalar()
    kept_share: float = scalar(1.0)
    n_draws: int = scalar()

    n_waiting: int = scalar()
    n_held: int = scalar()
    n_queued: int = scalar()  # in all, as are the counts below
    n_labelled: int = scalar()
    n_defaulted: int = scalar()
    n_corrected: int = scalar()
    n_withdrawn: int = scalar()
    n_expired: int = scalar()
    n_chosen: np.ndarray = array("i8", "classes")  # answers, by code

    receipt: int = scratch()  # of the latest label
    has_warned: int = scratch()  # that rows are being dropped
    turns: np.ndarray = scratch("i1", "turns")  # the labels that were learned, as far as they fit
    turn_serials: np.ndarray = scratch("i8", "turns")  # their rows
    n_turns: int = scratch()

    def make_room(self, example: Example) -> None:
        n_classes, schedule = len(example.proba), self.schedule
        self.store.make_room(example)
        schedule.grow({"entries": roomy(schedule.size + 1, len(schedule.entries))})
        self.outcomes.make_room(n_classes)
        self.cooldown.make_room(n_classes, self.clock.latest)
        self.delays.grow({"classes": n_classes})
        if n_classes > len(self.n_chosen):
            self.n_chosen = np.pad(self.n_chosen, (0, n_classes - len(self.n_chosen)))


@inner
def has_room(queue: Queue, example: Example) -> bool:
    fits = store.has_room(queue.store, example) and outcomes.has_room(queue.outcomes, example)
    return (
        fits
        and cooldown.has_room(queue.cooldown, example)
        and queue.schedule.size < len(queue.schedule.entries)
        and len(queue.n_chosen) >= len(example.proba) == len(queue.delays.longest)
        and (queue.has_warned > 0 or queue.n_expired == 0)
    )


@inner
def at(queue: Queue, slot: int) -> np.void:
    return slots.at(queue.store.slots, slot)


@inner
def enqueue(queue: Queue, example: Example, key: int) -> int:
    slot = slots.take(queue.store.slots, OPEN)
    store.put(queue.store, slot, example)
    slots.add_key(queue.store.slots, slot, key)
    own = at(queue, slot)
    own["state"], own["label"], own["arrived"] = WAITING, NO_CLASS, queue.clock.now
    queue.frontier = queue.frontier if queue.frontier else slot
    queue.n_waiting += 1
    queue.n_queued += 1
    return slot


@inner
def restamp(queue: Queue, n_rows: int) -> None:
    """The latest rows came at the time that the clock has only now reached."""
    slot = at(queue, OPEN)["before"]
    while slot != OPEN and at(queue, slot)["serial"] >= queue.n_seen - n_rows:
        at(queue, slot)["arrived"], slot = queue.clock.now, at(queue, slot)["before"]


@inner
def _leave(queue: Queue, slot: int) -> None:
    own = at(queue, slot)
    queue.n_waiting -= own["state"] == WAITING or own["state"] == OVERDUE
    queue.n_held -= own["state"] == HELD
    queue.frontier = own["after"] if queue.frontier == slot else queue.frontier
    queue.urgent = NO_SLOT if queue.urgent == slot else queue.urgent


@inner
def discard(queue: Queue, slot: int) -> None:
    _leave(queue, slot)
    store.drop(queue.store, slot)


@inner
def _close(queue: Queue, slot: int, state: int) -> None:
    """Keep a row only if a label can still find it."""
    own = at(queue, slot)
    if own["key"] == NO_KEY and not own["scheduled"]:
        discard(queue, slot)
        return
    _leave(queue, slot)
    own["state"] = state
    slots.move(queue.store.slots, slot, CLOSED)
    if not queue.keeps_rows:
        store.strip(queue.store, slot)


@inner
def disown(queue: Queue, slot: int) -> None:
    """A new row takes this one's id. It goes, unless it has its label and waits for its turn."""
    slots.remove_key(queue.store.slots, slot)
    if at(queue, slot)["state"] != HELD:
        discard(queue, slot)


@inner
def resolve(queue: Queue, slot: int, label: int) -> int:
    """Give a row a label, or with `NO_CLASS` withdraw it. Return the receipt."""
    own = at(queue, slot)
    before, state, age = int(own["label"]), own["state"], queue.n_seen - own["serial"] - 1
    if label == before and (label != NO_CLASS or state == WITHDRAWN):
        return REPEATED
    if own["stripped"]:
        return TOO_LATE
    own["label"] = label
    if state == LEARNED:
        queue.urgent, queue.corrected = slot, before
    if label == NO_CLASS:
        queue.n_withdrawn += 1
        queue.n_labelled += before == NO_CLASS
        if state != LEARNED:
            _close(queue, slot, WITHDRAWN)
        return WITHDREW
    queue.first_label = label if queue.first_label == NO_CLASS else queue.first_label
    if not queue.has_classes and label != queue.first_label:
        queue.has_classes = True
        is_slower = queue.clock.now - own["arrived"] > queue.delays.patience
        if is_slower and 2 * queue.n_labelled < queue.n_queued:  # those that wait may be like it
            restart(queue.delays, label)
    note_longest(queue.delays, label, age)
    if before != NO_CLASS:
        queue.n_corrected += 1
        return CORRECTED
    if state == WITHDRAWN:
        slots.move(queue.store.slots, slot, OPEN)
    else:
        wait = max(0.0, queue.clock.now - own["arrived"])
        note_delay(queue.delays, label, own["serial"], age, wait)
        queue.n_waiting -= 1
        queue.n_labelled += 1
    queue.urgent, queue.corrected = NO_SLOT if state == WAITING else slot, NO_CLASS
    own["state"] = HELD
    queue.n_held += 1
    return TAKEN


@inner
def unlabel(queue: Queue, slot: int) -> None:
    """A row that is held waits again."""
    at(queue, slot)["state"], at(queue, slot)["label"] = WAITING, NO_CLASS
    queue.n_held -= 1
    queue.n_labelled -= 1
    queue.n_waiting += 1


@inner
def next_due(queue: Queue, time: float) -> tuple[int, int]:
    """Take a scheduled label that is due, with its slot; or else `NO_SLOT`."""
    schedule = queue.schedule
    while schedule.size and schedule.entries[0]["due"] <= time:
        serial, slot, label = pop(schedule)
        own = at(queue, slot)
        if FREE < own["state"] <= WITHDRAWN and own["serial"] == serial:
            own["scheduled"] = False
            if own["state"] != LEARNED or own["key"] != NO_KEY or own["label"] != label:
                return slot, label
            discard(queue, slot)
    return NO_SLOT, NO_CLASS


@inner
def _patience(queue: Queue) -> float:
    """How long a row without a label holds later ones up."""
    if not queue.has_classes and queue.n_queued - queue.n_labelled > FEW_ROWS:
        return np.inf  # one class alone is likely the one that comes early
    if queue.default_label != NO_CLASS and 2 * queue.n_labelled < queue.n_queued:
        return queue.default_after  # so far the early labels are all that is known of delays
    return queue.delays.patience


@inner
def next_task(queue: Queue, is_patient: bool) -> tuple[int, int]:
    """What to do next, and with which slot. After `TAKE_TURN`, call `finish`."""
    if queue.urgent:
        return TAKE_TURN, queue.urgent
    patience, now = _patience(queue) if is_patient else -np.inf, queue.clock.now
    while queue.allowance > 0 and queue.store.slots.lengths[OPEN]:
        first, slot = slots.oldest(queue.store.slots, OPEN), queue.frontier
        own = at(queue, first)
        if own["state"] != HELD and now - own["arrived"] >= queue.default_after:
            return TAKE_DEFAULT, first
        own = at(queue, slot)
        if own["state"] == HELD:
            return TAKE_TURN, slot
        if not queue.n_held or now - own["arrived"] < patience:
            break
        if is_patient and own["serial"] > queue.delays.newest:
            break  # the clock has leapt, and the labels of that time are yet to come
        own["state"], queue.frontier = OVERDUE, own["after"]
        if own["key"] != NO_KEY or own["scheduled"] or queue.default_label != NO_CLASS:
            return IMPUTE, slot
        discard(queue, slot)  # no label can find it
    queue.allowance = 0
    return NOTHING, NO_SLOT


@inner
def finish(queue: Queue, slot: int, example: Example) -> None:
    """The slot's example, which is the current one, has been learned."""
    own = at(queue, slot)
    outcomes.note_outcome(queue.outcomes, example, own["label"], own["state"] == LEARNED)
    cooldown.note_label(queue.cooldown, own["label"])
    if own["label"] != NO_CLASS:
        if queue.n_turns < len(queue.turns):
            queue.turns[queue.n_turns] = own["label"]
            queue.turn_serials[queue.n_turns] = own["serial"]
        queue.n_turns += 1
    queue.allowance -= 1
    queue.urgent, queue.corrected = NO_SLOT, NO_CLASS
    _close(queue, slot, WITHDRAWN if own["label"] == NO_CLASS else LEARNED)
