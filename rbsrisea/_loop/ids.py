"""The ids of rows, and the keys of models. A store keeps only a 63-bit hash of an id."""

import hashlib
import uuid
from collections.abc import Hashable
from typing import Any

import numpy as np

from rbsrisea._loop.slots import NO_KEY
from rbsrisea._native import objects
from rbsrisea._native.entry import Object, entry
from rbsrisea._native.jit import inner
from rbsrisea._native.random import mix
from rbsrisea._native.struct import Struct, scalar, scratch

LONGEST, LARGEST = 64, 2**64  # past which format 2 stored a digest in the place of an id


def read_id(name: str, value: Any) -> Hashable:
    """Give an equal id that can be saved, and matched again after a restart."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, uuid.UUID):
        return uuid.UUID(int=value.int)
    if isinstance(value, tuple):
        return tuple(read_id(name, part) for part in value)
    kinds = "a string, an integer, a UUID or a tuple of them"
    raise ValueError(f"{name} must be {kinds}, not {value!r:.60}")


class Hasher(Struct):
    salt: int = scalar()  # a secret, so that nobody can choose ids that share a key or a bucket
    length: np.ndarray = scratch("i8", "1")

    def plain(self, value: Any) -> str | int:
        """An id in a form that `key_of` takes."""
        id: Any = read_id("id", value)
        if not (
            (type(id) is str and len(id) <= LONGEST) or (type(id) is int and abs(id) < LARGEST)
        ):
            id = LARGEST + int.from_bytes(_digest(id))
        return self.spelled(id)

    def spelled(self, id: str | int) -> str | int:
        return id if _key_of.compiled(self, id) != NO_KEY else f"\0{_digest(id).hex()}"

    def key(self, value: Any) -> int:
        return _key_of.compiled(self, value) or _key_of.compiled(self, self.plain(value))


def _digest(id: Hashable) -> bytes:
    return hashlib.blake2b(repr(id).encode(), digest_size=16).digest()


@inner
def key_of(hasher: Hasher, id: Object) -> int:
    """The key of a short string or a small integer, or else `NO_KEY`."""
    if not id:
        return NO_KEY
    if objects.is_small_int(id):
        return keyed(hasher, objects.as_int(id), 0)
    start = objects.utf8(id, hasher.length) if objects.is_text(id) else 0
    if not start or hasher.length[0] > LONGEST:
        return NO_KEY
    key, word = keyed(hasher, hasher.length[0], 1), 0
    for at in range(hasher.length[0]):
        word = word << 8 | objects.byte_at(start + at)
        if at % 8 == 7:
            key, word = keyed(hasher, word, key), 0
    return keyed(hasher, word, key)


@inner
def keyed(hasher: Hasher, first: int, second: int) -> int:
    """The key of two numbers."""
    mixed = mix(mix(np.uint64(second ^ hasher.salt)) ^ np.uint64(first))
    return int(np.int64(mixed >> np.uint64(1))) | (1 << 62)


_key_of = entry(key_of)
