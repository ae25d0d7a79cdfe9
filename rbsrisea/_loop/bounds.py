"""Keep the store within its bounds, without regard to class.

Dropping the oldest rows would keep the class whose labels come first. So each row draws a number
that has nothing to do with its label, and a full store keeps the rows with the lowest: as many as
it can hold until the slowest class's labels have come. Past that age few rows stay, but enough to
notice labels that come later still.
"""

import numpy as np

from rbsrisea._loop import slots, store
from rbsrisea._loop.example import NO_CLASS
from rbsrisea._loop.queue import Queue, at, discard
from rbsrisea._loop.slots import ANONYMOUS, CLOSED, EARLY, FREE, LEARNED, OPEN, UNMATCHED
from rbsrisea._native.jit import inner
from rbsrisea._native.random import mix

MAX_CLOSED = 100_000  # unless they may have taken a default label, which a report must find
MAX_ANONYMOUS = 10_000
MAX_EARLY = 100_000
FEW_ANONYMOUS = 100  # for a model that keeps no rows
FILL = 0.8  # of a full store is for rows within that age, and the rest for the older ones
SENTINELS = 0.005  # the share that stays beyond it, and then thins out slowly
MAX_MISSES = 256


@inner
def _draw(number: int) -> float:
    return (
        np.int64(mix(np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(11))
        / 2**53
    )


@inner
def _capacity(queue: Queue) -> float:
    """In rows."""
    pages_each = (queue.store.pages.n_used + 1) / (store.n_rows(queue.store) + 1)
    return min(queue.max_rows, queue.max_pages / pages_each)


@inner
def _longest_wait(queue: Queue) -> float:
    """In rows. While the slowest labels may be yet to come, it is as long as any row has waited."""
    longest, first = 0.0, slots.oldest(queue.store.slots, OPEN)
    for rows in queue.delays.longest:
        longest = max(longest, rows)
    has_all = queue.n_defaulted > 0 if queue.default_label != NO_CLASS else queue.has_classes > 0
    if first and not has_all:
        longest = max(longest, queue.n_seen - at(queue, first)["serial"])
    return longest


@inner
def is_kept(queue: Queue, serial: int) -> bool:
    return queue.kept_share == 1 or _draw(serial) < queue.kept_share


@inner
def trim(queue: Queue) -> None:
    """Drop the rows that are least likely to be needed, and then thin the others."""
    rows, lengths = queue.store.slots, queue.store.slots.lengths
    has_default = queue.default_label != NO_CLASS
    while lengths[EARLY] > min(MAX_EARLY, queue.max_rows):
        discard(queue, slots.oldest(rows, EARLY))
    while lengths[ANONYMOUS] > (MAX_ANONYMOUS if queue.keeps_rows else FEW_ANONYMOUS):
        discard(queue, slots.oldest(rows, ANONYMOUS))
    while store.n_rows(queue.store) > 1:
        spare = slots.oldest(rows, CLOSED) * (not has_default)
        spare *= spare != queue.urgent
        if spare and lengths[CLOSED] > MAX_CLOSED:
            discard(queue, spare)
        elif (
            store.n_rows(queue.store) <= queue.max_rows
            and queue.store.pages.n_used <= queue.max_pages
        ):
            break
        elif lengths[ANONYMOUS] or spare:
            discard(queue, slots.oldest(rows, ANONYMOUS) if lengths[ANONYMOUS] else spare)
        else:
            queue.is_thinning = True
            expire(queue, _victim(queue))
    if queue.is_thinning:
        capacity = _capacity(queue)
        queue.is_thinning = store.n_rows(queue.store) >= queue.kept_share * capacity / 2 - 1
        share = FILL * capacity / max(_longest_wait(queue), 1.0)
        queue.kept_share = min(share, 1.0) if queue.is_thinning else 1.0


@inner
def expire(queue: Queue, slot: int) -> None:
    own = at(queue, slot)
    queue.n_expired += own["state"] < LEARNED
    queue.n_queued -= own["state"] < LEARNED
    queue.n_labelled -= own["state"] < LEARNED and own["label"] != NO_CLASS
    discard(queue, slot)


@inner
def _victim(queue: Queue) -> int:
    """Try slots at random, until one holds a row whose draw is too high for its age."""
    room, longest, n_misses = FILL * _capacity(queue), _longest_wait(queue), 0
    while True:
        queue.n_draws += 1
        slot = int(_draw(-queue.n_draws) * queue.store.slots.n_slots)
        own = at(queue, slot)
        if FREE < own["state"] < UNMATCHED and slot != queue.urgent:
            horizon = max(room, longest)
            youth = min(horizon / max(queue.n_seen - own["serial"], 1), 1.0)
            if _draw(own["serial"]) >= room / horizon * max(youth**8, SENTINELS * youth):
                return slot
            n_misses += 1
            room *= (
                0.9 if n_misses % MAX_MISSES == 0 else 1.0
            )  # chance has overfilled a small store
