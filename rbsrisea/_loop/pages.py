"""The stored rows' numbers, in chains of pages.

Pages let rows of any width share their memory, and be dropped in any order without moving the rest.
"""

import numpy as np

from rbsrisea._native import lanes
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, links, roomy, scalar, scratch

PAGE = lanes.LANES  # words of four bytes
PAGE_BYTES = 4 * PAGE
BLOCK = 16_384  # pages, or slots. A request would have to wait while one large array was copied
STRETCH = 16  # of those, which share a note of when they were last touched


class Block(Struct):
    pages: np.ndarray = array("f4", f"items {PAGE}")
    next_pages: np.ndarray = array("i4", "items")  # page 0 stands for none
    touched: np.ndarray = scratch("i4", "stretches")

    def __del__(self) -> None:
        """Any Python code here lets requests run, while a copy's thousands of blocks are freed."""


class Pages(Struct):
    blocks: tuple[Block, ...] = links(Block)  # all are whole, unless there is only one
    n_pages: int = scalar(1)  # ever used
    free_page: int = scalar()
    n_used: int = scalar()
    epoch: int = scratch()  # see `copying`

    def make_room(self, n_pages: int) -> None:
        self.blocks = lengthened(self.blocks, Block, capacity(self), self.n_used + n_pages + 2)


def lengthened(blocks: tuple, kind: type, length: int, needed: int) -> tuple:
    """Blocks with room for `needed` items. The first one grows until it is whole."""
    if needed <= length:
        return blocks
    doubled = 2 * length if length >= BLOCK // 8 else 0  # a small store stays tight
    sizes = block_sizes(min(max(roomy(needed, length), doubled), BLOCK))
    first = blocks[0].grow(sizes) if blocks else kind(sizes)
    more = range(max(len(blocks), 1), -(-needed // BLOCK))
    return first, *blocks[1:], *(kind(sizes) for _ in more)


def block_sizes(n_items: int) -> dict[str, int]:
    return {"items": n_items, "stretches": -(-n_items // STRETCH)}


@inner
def capacity(pages: Pages) -> int:
    return len(pages.blocks) * len(pages.blocks[0].pages) if len(pages.blocks) else 0


@inner
def _touch(pages: Pages, page: int) -> tuple[Block, int]:
    block, place = pages.blocks[page // BLOCK], page % BLOCK
    block.touched[place // STRETCH] = pages.epoch
    return block, place


@inner
def write(pages: Pages, words: np.ndarray, n_pages: int) -> int:
    """Return the first page of a new chain."""
    following = 0
    for at in range(n_pages - 1, -1, -1):
        page = pages.free_page if pages.free_page else pages.n_pages
        block, place = _touch(pages, page)
        if pages.free_page:
            pages.free_page = block.next_pages[place]
        else:
            pages.n_pages += 1
        lanes.store(block.pages, PAGE * place, lanes.load(words, PAGE * at))
        block.next_pages[place], following = following, page
    pages.n_used += n_pages
    return following


@inner
def read(pages: Pages, page: int, words: np.ndarray) -> None:
    end = 0
    while page:
        block, place = pages.blocks[page // BLOCK], page % BLOCK
        lanes.store(words, end, lanes.load(block.pages, PAGE * place))
        page, end = block.next_pages[place], end + PAGE


@inner
def free(pages: Pages, page: int) -> None:
    """Wipe a chain, so that no checkpoint holds its row."""
    while page:
        block, place = _touch(pages, page)
        lanes.store(block.pages, PAGE * place, lanes.spread(0))
        following = block.next_pages[place]
        block.next_pages[place], pages.free_page = pages.free_page, page
        page = following
        pages.n_used -= 1
