"""Upgrade the waiting rows of format 2, which had one array of slots and kept ids whole."""

import math
import secrets
from typing import Any

import numpy as np

from rbsrisea._loop import slots
from rbsrisea._loop.clock import Clock
from rbsrisea._loop.example import NO_CLASS, digest_of
from rbsrisea._loop.ids import Hasher
from rbsrisea._loop.pages import BLOCK, Pages, block_sizes
from rbsrisea._loop.queue import FEATURE, MACHINE, ROWS, Queue
from rbsrisea._loop.slots import CLOSED, FREE, LEARNED, N_LISTS, OPEN, SLOT, Shelf, Slots
from rbsrisea._loop.store import Store
from rbsrisea._native.entry import entry

OLD_LISTS = 2
SEVERAL = -2  # in the place of the first label, once another had come
_digest_of = entry(digest_of)


def upgrade_loop(queue: Queue, loop: Any) -> None:
    old, model = loop.queue, loop.model
    ensemble = getattr(model, "_ensemble", getattr(loop, "ensemble", None))
    schema = ensemble.schema if ensemble else model._schema
    same = {name: value for name, value in vars(old).items() if name in Queue.fields}
    hasher, source = Hasher(salt=secrets.randbits(63)), FEATURE if old.has_clock else ROWS
    table = _renumbered(old.store)
    table["weight"] *= ensemble.state.mean_weight if ensemble else 1  # they were relative to it
    for slot, id in enumerate(loop.ids, N_LISTS - OLD_LISTS):
        table["key"][slot] = slots.NO_KEY if id is None else hasher.key(hasher.spelled(id))
    old.schedule.entries["slot"] = _new_slot(old.schedule.entries["slot"])
    new = {
        "source": MACHINE if getattr(loop, "wall_clock", False) else source,
        "clock": Clock(latest=old.now, now=old.now, n_rows=int(old.now > -math.inf)),
        "store": _store(old.store, table),
        "hasher": hasher,
        "n_seen": ensemble.n_seen if ensemble else getattr(loop, "n_served", 0),
        "frontier": int(_new_slot(old.frontier)),
        "urgent": int(_new_slot(old.urgent)),
        "first_label": 0 if old.first_label == SEVERAL else old.first_label,
        "has_classes": old.first_label == SEVERAL,
    }
    queue.__setstate__(same | new)
    store = queue.store
    store.words = np.zeros(16 * (int(table["size"].max()) + 100), np.float32)
    for places in store.shelves():
        starts, columns, values = store.read(places)
        for at, slot in enumerate(places.tolist()):
            cells = slice(starts[at], starts[at + 1])
            digest = _digest_of(schema.reader, columns[cells], values[cells])
            store.slots.shelves[slot // BLOCK].slots["digest"][slot % BLOCK] = digest % 2**32


def _new_slot(slot: Any) -> Any:
    return slot + (N_LISTS - OLD_LISTS) * (slot >= OLD_LISTS)


def _renumbered(old: Any) -> np.ndarray:
    length = len(old.slots) + N_LISTS - OLD_LISTS
    table = np.zeros(length if length <= BLOCK else -(-length // BLOCK) * BLOCK, SLOT)
    places = _new_slot(np.arange(len(old.slots)))
    for name in {*old.slots.dtype.names} & {*SLOT.fields}:  # type: ignore[misc]
        table[name][places] = old.slots[name]
    table["before"], table["after"] = _new_slot(table["before"]), _new_slot(table["after"])
    table["list"] = np.where(table["state"] == LEARNED, CLOSED, OPEN)
    table["label"][table["state"] == FREE] = NO_CLASS
    return table


def _store(old: Any, table: np.ndarray) -> Store:
    parts = [table[at : at + BLOCK] for at in range(0, len(table), BLOCK)]
    rows = Slots(
        shelves=tuple(Shelf(block_sizes(len(part)), slots=part) for part in parts),
        n_slots=old.n_slots + N_LISTS - OLD_LISTS,
        free_slot=int(_new_slot(old.free_slot)),
        lengths=np.bincount(table["list"][table["state"] != FREE], minlength=N_LISTS),
    )
    pages = Pages(
        **{name: getattr(old, name) for name in ("blocks", "n_pages", "free_page", "n_used")}
    )
    store = object.__new__(Store)
    store.__setstate__({"slots": rows, "pages": pages})
    return store
