"""A cache from words to their columns, which kernels read without making a Python object."""

import secrets

import numpy as np

from rbsrisea._native import objects
from rbsrisea._native.entry import Object, row_entry
from rbsrisea._native.jit import inner
from rbsrisea._native.random import mix
from rbsrisea._native.struct import Struct, record, scratch

FIRST_SLOTS, MAX_SLOTS, GROWTH = 2**8, 2**16, 2**4
SLOT = record(key="u8", column="u2")  # an empty one has the key 0
_SALT = secrets.randbits(62)  # so that nobody can choose two words that share a key


class Vocabulary(Struct):
    """A hash table with linear probing. It starts again when it is full, with more slots."""

    slots: np.ndarray = scratch(SLOT, "slots")
    room: int = scratch()  # for more words
    salt: int = scratch()
    length: np.ndarray = scratch("i8", "1")

    def add(self, place: int, word: str, column: int) -> None:
        """Note the column of a word of the feature at `place`."""
        while not _add.compiled(self, place, word, column):
            self.clear(min(max(GROWTH * len(self.slots), FIRST_SLOTS), MAX_SLOTS))

    def clear(self, n_slots: int = 1) -> None:
        self.update(slots=np.zeros(n_slots, SLOT), room=n_slots * 3 // 4, salt=_SALT)


@inner
def _key(vocabulary: Vocabulary, place: int, start: int, length: int) -> np.uint64:
    key = mix(np.uint64(vocabulary.salt + place))
    for at in range(length):  # FNV-1a
        key = (key ^ np.uint64(objects.byte_at(start + at))) * np.uint64(0x100000001B3)
    return mix(key) | np.uint64(2**63)


@inner
def _slot(vocabulary: Vocabulary, key: np.uint64) -> np.void:
    """The slot that holds a key, or else the empty one where it belongs."""
    slots, last = vocabulary.slots, np.uint64(len(vocabulary.slots) - 1)
    at = key & last
    while slots[at]["key"] != key and slots[at]["key"]:
        at = (at + np.uint64(1)) & last
    return slots[at]


@inner
def find(vocabulary: Vocabulary, place: int, start: int, length: int) -> int:
    """The column of the word whose UTF-8 bytes are at `start`, or −1 if it isn't cached."""
    slot = _slot(vocabulary, _key(vocabulary, place, start, length))
    return int(slot["column"]) if slot["key"] else -1


@row_entry
def _add(vocabulary: Vocabulary, place: int, word: Object, column: int) -> bool:
    if not vocabulary.room:
        return False
    start = objects.utf8(word, vocabulary.length)
    key = _key(vocabulary, place, start, vocabulary.length[0])
    slot = _slot(vocabulary, key)
    vocabulary.room -= slot["key"] == 0
    slot["key"], slot["column"] = key, column
    return True
