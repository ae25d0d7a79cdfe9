"""The rows that a concept remembers."""

import numpy as np

from rbsrisea._native.entry import row_entry
from rbsrisea._native.jit import inner
from rbsrisea._native.random import below
from rbsrisea._native.struct import Struct, array, scalar
from rbsrisea._schema.rows import CLOCK, Rows


class Memory(Struct):
    """A bounded store in which the largest class makes room, so rare rows stay longest.

    The rows' cells lie end to end, so one wide row costs only its own width.
    """

    capacity: int = scalar()
    size: int = scalar(limit="slots")
    starts: np.ndarray = array("u4", "slots")
    lengths: np.ndarray = array("u2", "slots")
    end: int = scalar(limit="cells")  # of the cells in use
    columns: np.ndarray = array("u2", "cells")
    values: np.ndarray = array("f8", "cells")
    counts: np.ndarray = array("i8", "classes", below="count")
    slots: np.ndarray = array("u4", "classes slots", below="slots")  # of each class's rows

    @classmethod
    def of(cls, rows: Rows, labels: np.ndarray, n_classes: int, capacity: int) -> Memory:
        return cls(
            capacity=capacity,
            size=rows.size,
            starts=rows.starts[:-1],
            lengths=np.diff(rows.starts),
            end=len(rows.values),
            columns=rows.columns,
            values=rows.values,
            counts=np.bincount(labels, minlength=n_classes),
            slots=np.argsort(labels != np.arange(n_classes)[:, None], axis=1, kind="stable"),
        )

    def is_sound(self, n_columns: int) -> bool:
        """Whether the parts agree, beyond what `check` can see."""
        end = (self.starts + self.lengths.astype(int)).max(initial=0)
        known = ((self.columns < n_columns) | (self.columns >= CLOCK)).all()
        return bool(self.counts.sum() == self.size and end <= len(self.values) and known)

    def read(self, most: int | None = None) -> tuple[Rows, np.ndarray]:
        """Give the rows and their labels, with up to `most` of each class."""
        slots = [own[:count][:most] for own, count in zip(self.slots, self.counts, strict=True)]
        labels = np.repeat(np.arange(len(slots)), [len(own) for own in slots])
        return self._gather(np.concatenate(slots)), labels

    def make_room(self, n_rows: int, n_cells: int, tight: bool = False) -> None:
        """Make room for more rows. Unless `tight`, much is spared, as each growth copies all."""
        spare = self.size // 8 if tight else max(3 * self.size, 400)
        n_slots = max(min(self.size + n_rows + spare, self.capacity), len(self.starts))
        self.grow({"slots": n_slots})
        length = int(self.lengths.sum()) + n_cells
        length += max(n_slots - self.size - n_rows, 0) * length // max(self.size + n_rows, 1)
        self._repack(length if tight else length + length // 8)

    def _repack(self, length: int) -> None:
        """Move the cells to arrays of this length, closing the holes that rows have left."""
        starts, columns = np.zeros_like(self.starts), np.zeros(length, "u2")
        end = _pack(self, starts, columns, values := np.zeros(length))
        self.update(starts=starts, end=end, columns=columns, values=values)

    def _gather(self, slots: np.ndarray) -> Rows:
        lengths = self.lengths[slots].astype(np.int64)
        starts = np.concatenate([[0], lengths.cumsum()])
        cells = np.repeat(self.starts[slots] - starts[:-1], lengths) + np.arange(starts[-1])
        return Rows(starts, self.columns[cells].astype(np.int32), self.values[cells])


@row_entry
def _pack(memory: Memory, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> int:
    """Copy the rows end to end. Return the number of their cells."""
    end = 0
    for slot in range(len(starts)):
        own_columns, own_values = cells(memory, slot)
        starts[slot] = end
        for cell in range(len(own_columns)):
            columns[end + cell], values[end + cell] = own_columns[cell], own_values[cell]
        end += len(own_columns)
    return end


@inner
def has_room(memory: Memory, n_rows: int, n_cells: int) -> bool:
    fits = min(memory.size + n_rows, memory.capacity) <= len(memory.starts)
    return fits and memory.end + n_cells <= len(memory.values)


@inner
def cells(memory: Memory, slot: int) -> tuple[np.ndarray, np.ndarray]:
    """Give a row's columns and values."""
    start = np.int64(memory.starts[slot])
    stop = start + memory.lengths[slot]
    return memory.columns[start:stop], memory.values[start:stop]


@inner
def plain_cells(memory: Memory, slot: int) -> tuple[np.ndarray, np.ndarray]:
    """The same without its clock and ids, which are kept only to erase it by."""
    columns, values = cells(memory, slot)
    stop = len(columns)
    while stop and columns[stop - 1] >= CLOCK:
        stop -= 1
    return columns[:stop], values[:stop]


@inner
def remember(
    memory: Memory, columns: np.ndarray, values: np.ndarray, label: int, random: np.ndarray
) -> None:
    """Store a row. The caller has made sure that there is room."""
    if memory.size < memory.capacity:
        slot = memory.size
        memory.size += 1
    else:
        slot = _evict(memory, random)
    memory.slots[label, memory.counts[label]] = slot
    memory.counts[label] += 1
    if len(columns) > memory.lengths[slot]:
        memory.starts[slot] = memory.end
        memory.end += len(columns)
    memory.lengths[slot] = len(columns)
    own_columns, own_values = cells(memory, slot)
    for cell in range(len(columns)):
        own_columns[cell], own_values[cell] = columns[cell], values[cell]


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
