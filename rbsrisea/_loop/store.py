"""Examples as arrays: a slot each, in linked lists, with their numbers in chains of pages.

Pages let rows of any width share their memory, and be dropped in any order without moving the rest.
"""

import numpy as np

from rbsrisea._loop.example import Example
from rbsrisea._native import lanes
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, links, record, roomy, scalar, scratch
from rbsrisea._schema.rows import CLOCK, Rows

PAGE = lanes.LANES  # words of four bytes
BLOCK = 16_384  # pages
OPEN, CLOSED = 0, 1  # the slots that head the two lists
# What has become of a slot's row. One that is `PASSED` still waits, but holds no later row up.
FREE, WAITING, PASSED, HELD, LEARNED = range(5)

SLOT = record(
    serial="i8",
    arrived="f8",  # on the queue's clock
    time="f8",
    weight="f4",
    nth="u4",
    before="i4",
    after="i4",
    page="i4",
    leader="i4",
    vote="i4",
    size="u2",
    n_signals="u2",
    n_inputs="u1",
    n_classes="u1",
    n_codes="u1",
    state="u1",
    chosen="i1",
    label="i1",
    named="?",  # it has an id
    scheduled="?",  # its label is in the schedule
)


class Block(Struct):
    """A store grows by blocks, since a request would have to wait while one array was copied."""

    pages: np.ndarray = array("f4", f"pages {PAGE}")
    next_pages: np.ndarray = array("i4", "pages")  # page 0 stands for none


class Store(Struct):
    """`OPEN` lists the rows not yet learned, in order; `CLOSED` those kept for a correction."""

    slots: np.ndarray = array(SLOT, "slots")
    n_slots: int = scalar(2)  # ever used
    free_slot: int = scalar()
    size: int = scalar()
    blocks: tuple[Block, ...] = links(Block)  # all are whole, unless there is only one
    n_pages: int = scalar(1)  # ever used
    free_page: int = scalar()
    n_used: int = scalar()
    words: np.ndarray = scratch("f4", "words")

    def make_room(self, example: Example) -> None:
        """For one more example of the largest size."""
        n_pages, is_new = pages_needed(example), not len(self.slots)
        needed, length = self.n_used + 2 * n_pages + 1, _capacity(self)
        sizes = {
            "slots": roomy(self.size + 8, len(self.slots)),
            "pages": min(roomy(needed, length), BLOCK),
            "words": max(PAGE * n_pages, len(self.words)),
        }
        self.grow(sizes)
        while _capacity(self) < needed:
            self.blocks += (Block(sizes),)
        if is_new:
            self.slots["before"][CLOSED] = self.slots["after"][CLOSED] = CLOSED

    def read(self, slots: np.ndarray | None = None) -> tuple[np.ndarray, Rows]:
        """Some slots, by default all in use, and their rows' cells."""
        slots = np.flatnonzero(self.slots["state"]) if slots is None else slots
        starts = np.concatenate([[0], self.slots["size"][slots].cumsum(dtype=np.int64)])
        columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        _read_cells(self, slots, starts, columns, values)
        return slots, Rows(starts, columns, values)

    @property
    def sound(self) -> bool:
        """Whether the links stay within the arrays."""
        slots, n_pages = self.slots, max(_capacity(self), 1)
        if len(self.blocks) > 1 and any(len(block.pages) != BLOCK for block in self.blocks):
            return False
        links = np.concatenate([slots["before"], slots["after"], [self.free_slot]])
        chains = (block.next_pages for block in self.blocks)
        pages = np.concatenate([slots["page"], *chains, [self.free_page]])
        inside = min(links.min(), pages.min()) >= 0 and pages.max() < n_pages
        return bool(inside and links.max() < max(len(slots), 1) and self.n_pages <= n_pages)


@inner
def _capacity(store: Store) -> int:
    return len(store.blocks) * len(store.blocks[0].pages) if len(store.blocks) else 0


@inner
def _find(store: Store, page: int) -> tuple[Block, int]:
    return store.blocks[page // BLOCK], page % BLOCK


@inner
def pages_needed(example: Example) -> int:
    n_classes = len(example.proba)
    n_words = 3 * len(example.columns) + len(example.signals)
    return (n_words + (len(example.inputs) + 2) * n_classes) // PAGE + 1


@inner
def has_room(store: Store, example: Example) -> bool:
    n_pages = pages_needed(example)
    fits = store.n_used + n_pages < _capacity(store) and PAGE * n_pages <= len(store.words)
    return fits and store.size + 2 < len(store.slots)


@inner
def append(store: Store, head: int, slot: int) -> None:
    last = store.slots[head]["before"]
    store.slots[slot]["before"], store.slots[slot]["after"] = last, head
    store.slots[last]["after"] = store.slots[head]["before"] = slot


@inner
def unlink(store: Store, slot: int) -> None:
    before, after = store.slots[slot]["before"], store.slots[slot]["after"]
    store.slots[before]["after"], store.slots[after]["before"] = after, before


@inner
def put(store: Store, example: Example) -> int:
    """Give an example a slot, in no list yet."""
    slot = store.free_slot
    if slot:
        store.free_slot = store.slots[slot]["after"]
    else:
        slot = store.n_slots
        store.n_slots += 1
    store.size += 1
    own, size, n_codes = store.slots[slot], example.size, len(example.proba)
    own["serial"], own["time"], own["weight"] = example.serial, example.time, example.weight
    own["leader"], own["vote"], own["chosen"] = example.leader, example.vote, example.chosen
    own["size"], own["n_signals"], own["n_codes"] = size, example.n_signals, n_codes
    own["n_inputs"], own["n_classes"] = len(example.inputs), example.n_classes
    own["nth"] = example.nth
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
    own["page"] = _write_pages(store, (end + PAGE - 1) // PAGE)
    return slot


@inner
def _write_pages(store: Store, n_pages: int) -> int:
    following = 0
    for at in range(n_pages - 1, -1, -1):
        page = store.free_page if store.free_page else store.n_pages
        block, place = _find(store, page)
        if store.free_page:
            store.free_page = block.next_pages[place]
        else:
            store.n_pages += 1
        lanes.store(block.pages, PAGE * place, lanes.load(store.words, PAGE * at))
        block.next_pages[place], following = following, page
    store.n_used += n_pages
    return following


@inner
def _read_pages(store: Store, page: int) -> None:
    end = 0
    while page:
        block, place = _find(store, page)
        lanes.store(store.words, end, lanes.load(block.pages, PAGE * place))
        page, end = block.next_pages[place], end + PAGE


@entry
def _read_cells(
    store: Store, slots: np.ndarray, starts: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> None:
    for at in range(len(slots)):
        own = store.slots[slots[at]]
        _read_pages(store, own["page"])
        for cell in range(own["size"]):
            values[starts[at] + cell] = store.words.view(np.float64)[cell]
            columns[starts[at] + cell] = store.words[2 * (own["size"] + own["n_codes"]) + cell]


@inner
def get(store: Store, slot: int, example: Example) -> None:
    """Put a slot's example in hand."""
    own, words, exact = store.slots[slot], store.words, store.words.view(np.float64)
    _read_pages(store, own["page"])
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


@inner
def drop(store: Store, slot: int) -> None:
    """Free a slot, and wipe its row so that no checkpoint holds it."""
    own = store.slots[slot]
    unlink(store, slot)
    page = own["page"]
    while page:
        block, place = _find(store, page)
        lanes.store(block.pages, PAGE * place, lanes.spread(0))
        following = block.next_pages[place]
        block.next_pages[place], store.free_page = store.free_page, page
        page = following
        store.n_used -= 1
    own["state"], own["page"], own["after"], store.free_slot = FREE, 0, store.free_slot, slot
    own["time"] = own["arrived"] = own["weight"] = own["label"] = 0
    store.size -= 1
