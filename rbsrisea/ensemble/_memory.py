"""The rows that a concept remembers."""

from typing import Any

import numpy as np

from rbsrisea._jit import inner
from rbsrisea._random import below
from rbsrisea._struct import Struct, array, scalar
from rbsrisea.schema.rows import Rows


class Memory(Struct):
    """A bounded store in which the largest class makes room, so rare rows stay longest."""

    size: int = scalar(limit="slots")
    lengths: np.ndarray = array("i8", "slots", below="cells")
    columns: np.ndarray = array("u4", "slots cells", below="columns")
    values: np.ndarray = array("f8", "slots cells")
    counts: np.ndarray = array("i8", "classes", below="rows")
    slots: np.ndarray = array("u4", "classes slots", below="slots")  # of each class's rows

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, n_classes: int) -> "Memory":
        """Hold the rows of a dense table."""
        columns = np.argsort(np.isnan(X), axis=1, kind="stable")
        return cls(
            {},
            size=len(y),
            lengths=(~np.isnan(X)).sum(axis=1),
            columns=columns,
            values=np.take_along_axis(X, columns, axis=1),
            counts=np.bincount(y, minlength=n_classes),
            slots=np.argsort(y != np.arange(n_classes)[:, None], axis=1, kind="stable"),
        )

    def read(self, most: int | None = None) -> tuple[Rows, np.ndarray]:
        """Give the rows and their labels, with up to `most` of each class."""
        slots = [own[:count][:most] for own, count in zip(self.slots, self.counts, strict=True)]
        labels = np.repeat(np.arange(len(slots)), [len(own) for own in slots])
        return gather(self, np.concatenate(slots)), labels

    def clear(self) -> None:
        self.size = 0
        for each in (self.lengths, self.columns, self.values, self.counts):
            each[:] = 0


def gather(store: Any, slots: np.ndarray | slice) -> Rows:
    """Copy rows out of a struct that keeps `lengths`, `columns` and `values` by slot."""
    lengths = store.lengths[slots]
    used = np.arange(store.values.shape[1]) < lengths[:, None]
    starts = np.concatenate([[0], lengths.cumsum()])
    return Rows(starts, store.columns[slots][used].view(np.int32), store.values[slots][used])


@inner
def remember(
    memory: Memory, columns: np.ndarray, values: np.ndarray, label: int, random: np.ndarray
) -> None:
    if memory.size < len(memory.lengths):
        slot = memory.size
        memory.size += 1
    else:
        slot = _evict(memory, random)
    memory.slots[label, memory.counts[label]] = slot
    memory.counts[label] += 1
    memory.lengths[slot] = len(columns)
    for cell in range(len(columns)):
        memory.columns[slot, cell] = columns[cell]
        memory.values[slot, cell] = values[cell]


@inner
def _evict(memory: Memory, random: np.ndarray) -> int:
    """Free a random slot of the largest class, so that old rows thin out rather than end."""
    largest = 0
    for label in range(len(memory.counts)):
        if memory.counts[label] > memory.counts[largest]:
            largest = label
    slots, count = memory.slots[largest], memory.counts[largest]
    at = below(random, count)
    slot = slots[at]
    slots[at] = slots[count - 1]
    memory.counts[largest] -= 1
    return int(slot)
