"""Rows wait here for their labels, and leave in the order of their events.

A rare label often comes before the common labels of its time. Learned at once, it would look like
a burst. So a labelled row is held until the rows before it have their labels, or are overdue.
"""

import numpy as np

from rbsrisea._loop import index, outcomes, store
from rbsrisea._loop.delays import Delays, note_delay
from rbsrisea._loop.example import NO_CLASS, Example, time_of
from rbsrisea._loop.index import Index
from rbsrisea._loop.outcomes import Outcomes
from rbsrisea._loop.schedule import Schedule, pop
from rbsrisea._loop.store import CLOSED, FREE, HELD, LEARNED, OPEN, PASSED, WAITING, Store
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, link, roomy, scalar, scratch

MAX_LEARNED = 64  # rows in one call; a backlog goes on in the next ones
UNLIMITED = 2**60
FEW_ROWS = 50
SEVERAL = -2
# What `next_task` asks of the model.
NOTHING, TAKE_DEFAULT, TAKE_TURN = range(3)


class Queue(Struct):
    max_waiting: int = scalar(UNLIMITED)
    max_pages: int = scalar(UNLIMITED)
    default_label: int = scalar(NO_CLASS)
    default_after: float = scalar(np.inf)
    has_clock: int = scalar()  # whether every row must show its time

    store: Store = link(Store)
    index: Index = link(Index, saved=False)
    schedule: Schedule = link(Schedule)
    delays: Delays = link(Delays)
    outcomes: Outcomes = link(Outcomes)
    now: float = scalar(-np.inf)
    horizon: float = scratch(fill=-np.inf)  # Python must check a later time than this
    ticked: int = scalar(-1)  # the serial of the row for which the clock last moved
    frontier: int = scalar()  # the first slot of `OPEN` that isn't passed
    urgent: int = scalar()  # a slot whose turn is over, to be learned at once, …
    corrected: int = scalar(NO_CLASS)  # … and the label that it was learned with, if it was
    allowance: int = scalar()  # the rows that this call may still learn
    first_label: int = scalar(NO_CLASS)  # the only class that has come, or `SEVERAL`
    n_waiting: int = scalar()
    n_held: int = scalar()
    n_queued: int = scalar()  # in all, as are the counts below
    n_labelled: int = scalar()
    n_defaulted: int = scalar()
    n_corrected: int = scalar()
    n_expired: int = scalar()
    n_chosen: np.ndarray = array("i8", "classes")  # answers, by code

    def make_room(self, example: Example) -> None:
        n_classes, schedule = len(example.proba), self.schedule
        self.store.make_room(example)
        if len(self.index.links) < len(self.store.slots):
            self.index = self.index.widened(len(self.store.slots))
        schedule.grow({"entries": roomy(schedule.size + 1, len(schedule.entries))})
        self.outcomes.make_room(n_classes)
        self.grow({"classes": n_classes})


@inner
def has_room(queue: Queue, example: Example) -> bool:
    fits = store.has_room(queue.store, example) and outcomes.has_room(queue.outcomes, example)
    scheduled = queue.schedule.size < len(queue.schedule.entries)
    indexed = len(queue.index.links) == len(queue.store.slots)
    return fits and scheduled and indexed and len(queue.n_chosen) == len(example.proba)


@inner
def tick(queue: Queue, serial: int, now: float) -> None:
    """Move the clock on for a row. It never runs backwards."""
    queue.ticked, queue.now, queue.allowance = serial, max(queue.now, now), MAX_LEARNED


@inner
def takes_time(queue: Queue, shown: float) -> bool:
    """Whether a row needs no check of the time that it shows, which is NaN if it has none."""
    return not queue.has_clock or shown <= queue.horizon


@inner
def note_served(queue: Queue, example: Example) -> None:
    outcomes.note_answer(queue.outcomes, example)
    if example.chosen != NO_CLASS:
        queue.n_chosen[example.chosen] += 1


@inner
def note_taught(queue: Queue, example: Example, label: int) -> bool:
    """Note the answer to a row that came with its label. False asks for a check, and for room."""
    shown = time_of(example.columns[: example.size], example.values[: example.size], np.nan)
    if not (takes_time(queue, shown) and has_room(queue, example)):
        return False
    queue.now = max(queue.now, shown) if queue.has_clock else queue.now
    outcomes.note_answer(queue.outcomes, example)
    outcomes.note_outcome(queue.outcomes, example, label, False)
    return True


@inner
def enqueue(queue: Queue, example: Example, named: bool, scheduled: bool) -> int:
    slot = store.put(queue.store, example)
    own = queue.store.slots[slot]
    own["state"], own["label"], own["arrived"] = WAITING, NO_CLASS, queue.now
    own["named"], own["scheduled"] = named, scheduled
    store.append(queue.store, OPEN, slot)
    queue.frontier = queue.frontier if queue.frontier else slot
    queue.n_waiting += 1
    queue.n_queued += 1
    trim(queue)
    return slot


@inner
def repeat(queue: Queue, slot: int) -> None:
    """A row was sent again. If it still waits, it is now the last to expire."""
    own = queue.store.slots[slot]
    if own["state"] < HELD and not queue.has_clock:
        queue.frontier = own["after"] if queue.frontier == slot else queue.frontier
        store.unlink(queue.store, slot)
        store.append(queue.store, OPEN, slot)
        own["state"], own["arrived"] = WAITING, queue.now
        queue.frontier = queue.frontier if queue.frontier else slot


@inner
def trim(queue: Queue) -> None:
    """Keep to the limits: drop rows that were learned, and then the oldest that wait."""
    rows = queue.store
    while rows.size > queue.max_waiting or rows.n_used > queue.max_pages:
        slot = rows.slots[CLOSED]["after"]
        if slot == CLOSED or slot == queue.urgent:
            slot = rows.slots[OPEN]["after"]
            over = queue.n_waiting > queue.max_waiting or rows.n_used > queue.max_pages
            if not over or queue.n_waiting < 2:
                return
            while rows.slots[slot]["state"] == HELD:
                slot = rows.slots[slot]["after"]
            queue.n_expired += 1
        discard(queue, slot)


@inner
def discard(queue: Queue, slot: int) -> None:
    own = queue.store.slots[slot]
    queue.n_waiting -= own["state"] == WAITING or own["state"] == PASSED
    queue.n_held -= own["state"] == HELD
    queue.frontier = own["after"] if queue.frontier == slot else queue.frontier
    queue.urgent = 0 if queue.urgent == slot else queue.urgent
    index.remove(queue.index, slot)
    store.drop(queue.store, slot)


@inner
def disown(queue: Queue, slot: int) -> None:
    """A new row takes this one's id. It goes, unless it has its label and waits for its turn."""
    queue.store.slots[slot]["named"] = False
    index.remove(queue.index, slot)
    if queue.store.slots[slot]["state"] != HELD:
        discard(queue, slot)


@inner
def name(queue: Queue, slot: int, id: int) -> None:
    """Give a row the id at an address."""
    earlier = index.find(queue.index, id)
    if earlier:
        disown(queue, earlier)
    index.add(queue.index, slot, id)


@inner
def resolve(queue: Queue, slot: int, label: int, n_seen: int) -> int:
    """Give a row its label, or another one. Return the label that it had."""
    own = queue.store.slots[slot]
    before, own["label"] = int(own["label"]), label
    queue.first_label = label if queue.first_label in (NO_CLASS, label) else SEVERAL
    if before == NO_CLASS:
        note_delay(queue.delays, label, n_seen - own["serial"] - 1, queue.now - own["arrived"])
        queue.urgent = slot if own["state"] == PASSED else 0
        queue.corrected, own["state"] = NO_CLASS, HELD
        queue.n_waiting -= 1
        queue.n_held += 1
        queue.n_labelled += 1
    elif before != label:
        queue.n_corrected += 1
        if own["state"] == LEARNED:
            queue.urgent, queue.corrected = slot, before
    return before


@inner
def next_due(queue: Queue, now: float) -> tuple[int, int]:
    """Take a scheduled label that is due, with its slot; or else the slot 0."""
    schedule = queue.schedule
    while schedule.size and schedule.entries[0]["due"] <= now:
        serial, slot, label = pop(schedule)
        own = queue.store.slots[slot]
        if own["state"] and own["serial"] == serial:
            own["scheduled"] = False
            if own["state"] != LEARNED or own["named"] or own["label"] != label:
                return slot, label
            discard(queue, slot)
    return 0, NO_CLASS


@inner
def _make_way(queue: Queue) -> bool:
    """Make room for the next row, or else say that the oldest must take the default early.

    If `trim` dropped such rows, only those that were reported would be learned.
    """
    rows = queue.store
    if queue.default_label == NO_CLASS:
        return True
    while rows.n_used + len(rows.words) // store.PAGE > queue.max_pages:
        if rows.slots[CLOSED]["after"] == CLOSED:
            return False
        discard(queue, rows.slots[CLOSED]["after"])
    return queue.n_waiting < queue.max_waiting


@inner
def next_task(queue: Queue) -> tuple[int, int]:
    """What to do next, and with which slot. After `TAKE_TURN`, call `finish`."""
    slots = queue.store.slots
    if queue.urgent:
        return TAKE_TURN, queue.urgent
    patience = queue.delays.patience
    if queue.default_label != NO_CLASS and 2 * queue.n_labelled < queue.n_queued and patience >= 0:
        patience = queue.default_after  # so far the early labels are all that is known of delays
    if queue.first_label >= 0 and queue.n_queued - queue.n_labelled > FEW_ROWS and patience >= 0:
        patience = np.inf  # one class alone is likely the one that comes early
    while queue.allowance > 0:
        first, slot = slots[OPEN]["after"], queue.frontier
        overdue = first != OPEN and queue.now - slots[first]["arrived"] >= queue.default_after
        if FREE < slots[first]["state"] < HELD and (overdue or not _make_way(queue)):
            queue.n_expired += not overdue
            return TAKE_DEFAULT, first
        own = slots[slot]
        if own["state"] == HELD:
            return TAKE_TURN, slot
        if not queue.n_held or queue.now - own["arrived"] < patience:
            break
        own["state"], queue.frontier = PASSED, own["after"]
        if not (own["named"] or own["scheduled"] or queue.default_label != NO_CLASS):
            discard(queue, slot)
    queue.allowance = 0
    return NOTHING, 0


@inner
def finish(queue: Queue, slot: int, example: Example) -> None:
    """The slot's example, which is in hand, has been learned."""
    own = queue.store.slots[slot]
    outcomes.note_outcome(queue.outcomes, example, own["label"], own["state"] == LEARNED)
    queue.allowance -= 1
    queue.urgent, queue.corrected = 0, NO_CLASS
    if not (own["named"] or own["scheduled"]):
        discard(queue, slot)
    elif own["state"] == HELD:
        queue.frontier = own["after"] if queue.frontier == slot else queue.frontier
        queue.n_held -= 1
        own["state"] = LEARNED
        store.unlink(queue.store, slot)
        store.append(queue.store, CLOSED, slot)
