"""Copy a store of gigabytes while requests go on changing it.

Kernels note the epoch in which they last touched each stretch of a block. So the blocks are copied
without the lock, then again where they have changed meanwhile, and only the last changes with it.
"""

from contextlib import AbstractContextManager
from typing import Any

from rbsrisea._loop.pages import BLOCK, STRETCH, Block, Pages, block_sizes
from rbsrisea._loop.slots import Shelf, Slots
from rbsrisea._loop.store import Store
from rbsrisea._native import lanes
from rbsrisea._native.entry import batch_entry
from rbsrisea._native.struct import Struct, links

MAX_PASSES = 8
FEW = 2_000  # stretches, which take about a millisecond to copy


class _Blocks(Struct):
    shelves: tuple[Shelf, ...] = links(Shelf)
    blocks: tuple[Block, ...] = links(Block)


class Copy:
    """Make one without the lock, and then call `finish` with it."""

    def __init__(self, store: Store, lock: AbstractContextManager[Any]) -> None:
        self._store, self._copies, self._epoch = store, _Blocks(), 0
        for _ in range(MAX_PASSES):
            with lock:
                shelves, blocks, epoch = store.slots.shelves, store.pages.blocks, self._begin()
                # A block that isn't whole may yet be replaced by a longer one.
                shelves = shelves * (len(shelves[0].slots) == BLOCK)
                blocks = blocks * (len(blocks[0].pages) == BLOCK)
            if self._update(shelves, blocks, epoch) < FEW:
                break

    def finish(self) -> Store:
        slots, pages = self._store.slots, self._store.pages
        self._update(slots.shelves, pages.blocks, self._begin())
        own = {"shelves": self._copies.shelves, "lengths": slots.lengths.copy()}
        return Store(
            slots=Slots(None, **slots.__getstate__() | own),
            pages=Pages(None, **pages.__getstate__() | {"blocks": self._copies.blocks}),
        )

    def _begin(self) -> int:
        self._store.slots.epoch = self._store.pages.epoch = self._store.slots.epoch + 1
        return self._store.slots.epoch

    def _update(self, shelves: tuple, blocks: tuple, epoch: int) -> int:
        copies = self._copies
        n_old = len(copies.shelves), len(copies.blocks)
        copies.shelves += tuple(Shelf(block_sizes(len(each.slots))) for each in shelves[n_old[0] :])
        copies.blocks += tuple(Block(block_sizes(len(each.pages))) for each in blocks[n_old[1] :])
        since, self._epoch = self._epoch, epoch
        if not (shelves or blocks):
            return 0
        return _copy_changes(_Blocks(shelves=shelves, blocks=blocks), copies, since, *n_old)


@batch_entry
def _copy_changes(
    source: _Blocks, copies: _Blocks, since: int, n_shelves: int, n_blocks: int
) -> int:
    """Return how many stretches were copied. Those past `n_shelves` and `n_blocks` are new."""
    n_copied = 0
    for at in range(len(source.shelves)):
        shelf, twin = source.shelves[at], copies.shelves[at]
        for stretch in range(len(shelf.touched)):
            if at >= n_shelves or shelf.touched[stretch] >= since:
                n_copied += 1
                for slot in range(
                    STRETCH * stretch, min(STRETCH * (stretch + 1), len(shelf.slots))
                ):
                    twin.slots[slot] = shelf.slots[slot]
    for at in range(len(source.blocks)):
        block, copy = source.blocks[at], copies.blocks[at]
        for stretch in range(len(block.touched)):
            if at >= n_blocks or block.touched[stretch] >= since:
                n_copied += 1
                for page in range(
                    STRETCH * stretch, min(STRETCH * (stretch + 1), len(block.pages))
                ):
                    start = lanes.LANES * page
                    lanes.store(copy.pages, start, lanes.load(block.pages, start))
                    copy.next_pages[page] = block.next_pages[page]
    return n_copied
