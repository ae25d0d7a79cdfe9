"""The ids of rows, and the keys of models."""

import hashlib
import uuid
from collections.abc import Hashable
from typing import Any

import numpy as np

LONGEST, LARGEST = 64, 2**64  # of the strings and integers that are kept as they are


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


def short_id(value: Any) -> Hashable:
    """An id as it is stored: a short string or a small integer, or else a digest of it."""
    id = value if type(value) in (str, int) else read_id("id", value)
    if (type(id) is str and len(id) <= LONGEST) or (type(id) is int and abs(id) < LARGEST):
        return id
    return LARGEST + int.from_bytes(hashlib.blake2b(repr(id).encode(), digest_size=16).digest())
