"""A slot for each stored row. Slots stand in linked lists, and are found by their keys.

The index is a linear hash table: it gains a bucket with each slot, and so never stops to rehash.
"""

import numpy as np

from rbsrisea._loop.pages import BLOCK, STRETCH, Block, lengthened
from rbsrisea._native.entry import batch_entry
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, links, record, scalar, scratch

# The first slots head the lists, each of which runs from old to new.
OPEN = 0  # rows that are not yet learned
CLOSED = 1  # rows that are kept for a correction or a retry
ANONYMOUS = 2  # rows that were predicted without an id, and may come again with their label
EARLY = 3  # labels that came before their rows
N_LISTS = 4
NO_SLOT = NO_KEY = 0
# What has become of a slot's row. One that is `OVERDUE` still waits, but holds no later row up.
FREE, WAITING, OVERDUE, HELD, LEARNED, WITHDRAWN, UNMATCHED = range(7)

SLOT = record(
    serial="i8",
    key="i8",  # a hash of its id
    arrived="f8",  # the clock's `now`
    time="f8",
    weight="f4",
    nth="u4",
    digest="u4",
    before="i4",
    after="i4",
    page="i4",
    leader="i4",
    vote="i4",
    place="u2",
    size="u2",
    n_signals="u2",
    n_copies="u2",  # of an anonymous row, that have yet to come with a label
    n_inputs="u1",
    n_classes="u1",
    n_codes="u1",
    list="u1",
    state="u1",
    chosen="i1",
    label="i1",
    scheduled="?",  # its label is in the schedule
    is_imputed="?",
    stripped="?",  # only its answer is left
)


class Shelf(Struct):
    slots: np.ndarray = array(SLOT, "items")
    buckets: np.ndarray = scratch("i4", "items")
    chains: np.ndarray = scratch("i4", "items")  # each slot's next one in its bucket
    touched: np.ndarray = scratch("i4", "stretches")
    __del__ = Block.__del__


class Slots(Struct):
    shelves: tuple[Shelf, ...] = links(Shelf)  # all are whole, unless there is only one
    n_slots: int = scalar(N_LISTS)  # ever used
    free_slot: int = scalar()
    lengths: np.ndarray = array("i8", str(N_LISTS))
    n_buckets: int = scratch()  # it is `n_slots` once the index has been built
    mask: int = scratch()
    epoch: int = scratch()  # see `copying`

    def make_room(self) -> None:
        length = capacity(self)
        if self.n_slots + 2 >= length:
            self.n_buckets *= length >= BLOCK  # a shelf that grows loses its part of the index
            self.shelves = lengthened(self.shelves, Shelf, length, self.n_slots + 3)
        heads = self.shelves[0].slots[:N_LISTS]
        for name in ("before", "after"):
            heads[name] = np.where(self.lengths, heads[name], np.arange(N_LISTS))
        if self.n_buckets != self.n_slots:
            _build_index(self, (1 << self.n_slots.bit_length()) - 1)

    def table(self) -> np.ndarray:
        """A copy of all the slots."""
        return np.concatenate([shelf.slots for shelf in self.shelves])[: self.n_slots]


@inner
def capacity(slots: Slots) -> int:
    return len(slots.shelves) * len(slots.shelves[0].slots) if len(slots.shelves) else 0


@inner
def has_room(slots: Slots) -> bool:
    return slots.n_buckets == slots.n_slots and slots.n_slots + 2 < capacity(slots)


@inner
def at(slots: Slots, slot: int) -> np.void:
    shelf, place = slots.shelves[slot // BLOCK], slot % BLOCK
    shelf.touched[place // STRETCH] = slots.epoch
    return shelf.slots[place]


@inner
def oldest(slots: Slots, head: int) -> int:
    return int(at(slots, head)["after"]) if slots.lengths[head] else NO_SLOT


@inner
def take(slots: Slots, head: int) -> int:
    """A free slot, at the end of a list."""
    slot = slots.free_slot
    if slot:
        slots.free_slot = at(slots, slot)["after"]
    else:
        slot = slots.n_slots
        slots.n_slots += 1
        _add_bucket(slots)
    _append(slots, slot, head)
    return slot


@inner
def give_back(slots: Slots, slot: int) -> None:
    own = at(slots, slot)
    _unlink(slots, slot)
    remove_key(slots, slot)
    own["state"], own["after"], slots.free_slot = FREE, slots.free_slot, slot
    own["time"] = own["arrived"] = own["weight"] = own["label"] = own["digest"] = own["page"] = 0
    own["size"] = own["scheduled"] = own["stripped"] = 0


@inner
def move(slots: Slots, slot: int, head: int) -> None:
    _unlink(slots, slot)
    _append(slots, slot, head)


@inner
def _append(slots: Slots, slot: int, head: int) -> None:
    own, last = at(slots, slot), at(slots, head)["before"]
    own["before"], own["after"], own["list"] = last, head, head
    at(slots, last)["after"] = at(slots, head)["before"] = slot
    slots.lengths[head] += 1


@inner
def _unlink(slots: Slots, slot: int) -> None:
    own = at(slots, slot)
    at(slots, own["before"])["after"] = own["after"]
    at(slots, own["after"])["before"] = own["before"]
    slots.lengths[own["list"]] -= 1


@inner
def _bucket(slots: Slots, key: int) -> tuple[Shelf, int]:
    bucket = key & slots.mask
    bucket = bucket if bucket < slots.n_buckets else bucket & (slots.mask >> 1)
    return slots.shelves[bucket // BLOCK], bucket % BLOCK


@inner
def _next(slots: Slots, slot: int) -> int:
    return int(slots.shelves[slot // BLOCK].chains[slot % BLOCK])


@inner
def _key(slots: Slots, slot: int) -> int:
    return slots.shelves[slot // BLOCK].slots[slot % BLOCK]["key"]


@inner
def find(slots: Slots, key: int) -> int:
    shelf, place = _bucket(slots, key)
    slot = int(shelf.buckets[place])
    while slot and _key(slots, slot) != key:
        slot = _next(slots, slot)
    return slot


@inner
def _index(slots: Slots, slot: int) -> None:
    shelf, place = _bucket(slots, _key(slots, slot))
    slots.shelves[slot // BLOCK].chains[slot % BLOCK] = shelf.buckets[place]
    shelf.buckets[place] = slot


@inner
def add_key(slots: Slots, slot: int, key: int) -> None:
    if key != NO_KEY:
        at(slots, slot)["key"] = key
        _index(slots, slot)


@inner
def remove_key(slots: Slots, slot: int) -> None:
    own = at(slots, slot)
    if own["key"] == NO_KEY:
        return
    shelf, place = _bucket(slots, own["key"])
    own["key"], before = NO_KEY, int(shelf.buckets[place])
    if before == slot:
        shelf.buckets[place] = _next(slots, slot)
        return
    while _next(slots, before) != slot:
        before = _next(slots, before)
    slots.shelves[before // BLOCK].chains[before % BLOCK] = _next(slots, slot)


@inner
def _add_bucket(slots: Slots) -> None:
    """Split the bucket whose keys the new one takes half of."""
    slots.mask = slots.mask if slots.n_buckets <= slots.mask else 2 * slots.mask + 1
    shelf, place = _bucket(slots, slots.n_buckets)
    slots.n_buckets += 1
    slot, shelf.buckets[place] = int(shelf.buckets[place]), NO_SLOT
    while slot:
        following = _next(slots, slot)
        _index(slots, slot)
        slot = following


@batch_entry
def _build_index(slots: Slots, mask: int) -> None:
    slots.n_buckets, slots.mask = slots.n_slots, mask
    for bucket in range(slots.n_slots):
        slots.shelves[bucket // BLOCK].buckets[bucket % BLOCK] = NO_SLOT
    for slot in range(N_LISTS, slots.n_slots):
        if _key(slots, slot) != NO_KEY:
            _index(slots, slot)
