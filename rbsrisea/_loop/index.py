"""From ids to the slots of their rows.

A dict would stall a request every so often, to sweep out the ids that have left it.
"""

import secrets
from collections.abc import Hashable
from typing import Any

import numpy as np

from rbsrisea._native import objects
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, record, scratch

LINK = record(digest="u4", next="i4")  # the digest is 0 for a slot without an id
_SALT = secrets.randbits(63) | 1  # so that nobody can choose ids that share a bucket


class Index(Struct):
    """A hash table with chains. Only `remove` may be called without the GIL."""

    ids_address: int = scratch()
    salt: int = scratch(fill=_SALT)
    links: np.ndarray = scratch(LINK, "slots")
    buckets: np.ndarray = scratch("i4", "buckets")

    def __init__(self, *args: Any, **values: Any) -> None:
        super().__init__(*args, **values)
        self.ids: list[Hashable] = []  # by slot; one that was removed stays until it is replaced
        self.ids_address = objects.address(self.ids)

    @classmethod
    def of(cls, ids: list[Hashable], slots: np.ndarray, n_slots: int) -> "Index":
        """Index the ids in some slots."""
        index = cls({"slots": n_slots, "buckets": 1 << n_slots.bit_length()})
        index.ids += ids
        index.ids += [None] * (n_slots - len(ids))
        if len(slots):
            _add_all(index, slots)
        return index

    def widened(self, n_slots: int) -> "Index":
        return self.of(self.ids, np.flatnonzero(self.links["digest"]), n_slots)

    def sweep(self) -> list[Hashable]:
        """Let go of the ids that were removed, and give what is left."""
        for slot in np.flatnonzero(self.links["digest"] == 0).tolist():
            self.ids[slot] = None
        return self.ids


@inner
def _digest(index: Index, id: int) -> int:
    return int(np.uint64(objects.hash_of(id)) * np.uint64(index.salt) >> np.uint64(32)) | 1


@inner
def _bucket(index: Index, digest: int) -> int:
    return digest * len(index.buckets) >> 32


@inner
def find(index: Index, id: int) -> int:
    """The slot of the id at an address, or 0."""
    digest = _digest(index, id)
    slot = index.buckets[_bucket(index, digest)]
    while slot and not (
        index.links[slot]["digest"] == digest
        and objects.equals(objects.list_item(index.ids_address, slot), id)
    ):
        slot = index.links[slot]["next"]
    return int(slot)


@inner
def add(index: Index, slot: int, id: int) -> None:
    objects.set_list_item(index.ids_address, slot, id)
    digest, own = _digest(index, id), index.links[slot]
    bucket = _bucket(index, digest)
    own["digest"], own["next"], index.buckets[bucket] = digest, index.buckets[bucket], slot


@entry
def _add_all(index: Index, slots: np.ndarray) -> None:
    for slot in slots:
        add(index, slot, objects.list_item(index.ids_address, slot))


@inner
def remove(index: Index, slot: int) -> None:
    if slot >= len(index.links) or not index.links[slot]["digest"]:
        return
    own = index.links[slot]
    bucket, own["digest"] = _bucket(index, int(own["digest"])), 0
    before = index.buckets[bucket]
    if before == slot:
        index.buckets[bucket] = own["next"]
        return
    while index.links[before]["next"] != slot:
        before = index.links[before]["next"]
    index.links[before]["next"] = own["next"]
