"""Keep examples until their labels come, and give them back as they were."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rbsrisea._loop import pages, slots
from rbsrisea._loop.example import Example
from rbsrisea._loop.pages import BLOCK, PAGE, Pages, block_sizes
from rbsrisea._loop.slots import ANONYMOUS, CLOSED, N_LISTS, OPEN, Slots
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, link, scratch
from rbsrisea._schema.rows import CLOCK, Rows


class Store(Struct):
    slots: Slots = link(Slots)
    pages: Pages = link(Pages)
    words: np.ndarray = scratch("f4", "words")  # one row's pages

    def make_room(self, example: Example) -> None:
        """For one more example of the largest size."""
        n_pages = _pages_needed(example)
        if len(self.words) < PAGE * n_pages:
            self.words = np.zeros(PAGE * n_pages, np.float32)
        self.pages.make_room(n_pages)
        self.slots.make_room()

    def read(self, places: np.ndarray) -> Rows:
        """The cells of the rows in some slots."""
        starts = np.zeros(len(places) + 1, np.int64)
        _count_cells(self, places, starts)
        columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        _read_cells(self, places, starts, columns, values)
        return Rows(starts, columns, values)

    def shelves(self) -> Iterator[np.ndarray]:
        """The slots that hold a row's cells, some thousands at a time."""
        for at, shelf in enumerate(self.slots.shelves):
            yield at * BLOCK + np.flatnonzero(shelf.slots["size"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Check that the links stay within the arrays, since kernels don't."""
        super().__setstate__(state)
        shelves, blocks = self.slots.shelves, self.pages.blocks
        n_slots, n_pages = max(slots.capacity(self.slots), N_LISTS), pages.capacity(self.pages)
        lengths = [len(each.slots) for each in shelves], [len(each.pages) for each in blocks]
        indices: list[Any] = [([self.slots.free_slot, self.slots.n_slots - 1], n_slots)]
        indices += [([self.pages.free_page, self.pages.n_pages - 1], max(n_pages, 1))]
        indices += [(block.next_pages, n_pages) for block in blocks]
        limits = {"before": n_slots, "after": n_slots, "page": n_pages, "list": N_LISTS}
        indices += [(shelf.slots[name], limits[name]) for shelf in shelves for name in limits]
        if any(len(each) > 1 and {*each} != {BLOCK} for each in lengths) or not all(
            np.min(own) >= 0 and np.max(own) < limit for own, limit in indices
        ):
            raise ValueError("the waiting rows don't fit the rest of the model")
        for part, length in zip((*shelves, *blocks), lengths[0] + lengths[1], strict=True):
            part.grow(block_sizes(length))


@inner
def _pages_needed(example: Example) -> int:
    n_classes = len(example.proba)
    n_words = 3 * len(example.columns) + len(example.signals)
    return (n_words + (len(example.inputs) + 2) * n_classes) // PAGE + 1


@inner
def has_room(store: Store, example: Example) -> bool:
    n_pages = _pages_needed(example)
    fits = store.pages.n_used + n_pages < pages.capacity(store.pages)
    return fits and PAGE * n_pages <= len(store.words) and slots.has_room(store.slots)


@inner
def n_rows(store: Store) -> int:
    lengths = store.slots.lengths
    return lengths[OPEN] + lengths[CLOSED] + lengths[ANONYMOUS]


@inner
def put(store: Store, slot: int, example: Example) -> None:
    """Write an example into a slot that has none."""
    own, size, n_codes = slots.at(store.slots, slot), example.size, len(example.proba)
    own["serial"], own["time"], own["weight"] = example.serial, example.time, example.weight
    own["leader"], own["vote"], own["chosen"] = example.leader, example.vote, example.chosen
    own["size"], own["n_signals"], own["n_codes"] = size, example.n_signals, n_codes
    own["n_inputs"], own["n_classes"] = len(example.inputs), example.n_classes
    own["nth"], own["digest"], own["is_imputed"] = example.nth, example.digest, False
    words, exact = store.words, store.words.view(np.float64)
    end = 2 * (size + n_codes)
    for code in range(n_codes):
        exact[size + code] = example.proba[code]
    for cell in range(size):
        exact[cell], words[end + cell] = example.values[cell], example.columns[cell]
    end += size
    for at in range(example.n_signals):
        words[end + at] = example.signals[at]
    end += example.n_signals
    for at in range(len(example.inputs)):
        for label in range(example.n_classes):
            words[end] = example.inputs[at, label]
            end += 1
    for word in range(end, (end + PAGE - 1) // PAGE * PAGE):
        words[word] = 0
    own["page"] = pages.write(store.pages, words, (end + PAGE - 1) // PAGE)


@inner
def get(store: Store, slot: int, example: Example) -> None:
    """Make a slot's example the current one."""
    own, words, exact = slots.at(store.slots, slot), store.words, store.words.view(np.float64)
    pages.read(store.pages, own["page"], words)
    example.serial, example.time, example.weight = own["serial"], own["time"], own["weight"]
    example.leader, example.vote, example.chosen = own["leader"], own["vote"], own["chosen"]
    size, n_codes, n_plain = int(own["size"]), int(own["n_codes"]), 0
    end = 2 * (size + n_codes)
    for code in range(len(example.proba)):
        example.proba[code] = exact[size + code] if code < n_codes else 0
    for cell in range(size):
        example.values[cell], example.columns[cell] = exact[cell], words[end + cell]
        n_plain += words[end + cell] < CLOCK
    end += size
    for at in range(own["n_signals"]):
        example.signals[at] = words[end + at]
    end += own["n_signals"]
    for at in range(len(example.inputs)):
        for label in range(own["n_classes"]):
            example.inputs[at, label] = words[end] if at < own["n_inputs"] else 0
            end += at < own["n_inputs"]
    example.size, example.n_plain, example.nth = size, n_plain, own["nth"]
    example.n_signals, example.n_classes = own["n_signals"], own["n_classes"]
    example.digest, example.place = own["digest"], own["place"]
    example.is_imputed = own["is_imputed"]


@inner
def strip(store: Store, slot: int) -> None:
    """Wipe all of a row but its answer, which a retry needs."""
    own, exact = slots.at(store.slots, slot), store.words.view(np.float64)
    pages.read(store.pages, own["page"], store.words)
    pages.free(store.pages, own["page"])
    n_pages = (2 * own["n_codes"] + PAGE - 1) // PAGE
    for at in range(n_pages * PAGE // 2):
        exact[at] = exact[own["size"] + at] if at < own["n_codes"] else 0
    own["size"] = own["n_signals"] = own["n_classes"] = 0
    own["page"], own["stripped"] = pages.write(store.pages, store.words, n_pages), True


@inner
def drop(store: Store, slot: int) -> None:
    pages.free(store.pages, slots.at(store.slots, slot)["page"])
    slots.give_back(store.slots, slot)


@entry
def _count_cells(store: Store, places: np.ndarray, starts: np.ndarray) -> None:
    for at in range(len(places)):
        starts[at + 1] = starts[at] + slots.at(store.slots, places[at])["size"]


@entry
def _read_cells(
    store: Store, places: np.ndarray, starts: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> None:
    for at in range(len(places)):
        own = slots.at(store.slots, places[at])
        pages.read(store.pages, own["page"], store.words)
        for cell in range(own["size"]):
            values[starts[at] + cell] = store.words.view(np.float64)[cell]
            columns[starts[at] + cell] = store.words[2 * (own["size"] + own["n_codes"]) + cell]
